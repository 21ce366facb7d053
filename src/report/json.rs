//! The JSON report, which docs/cli.md describes. Keys may be added, never renamed or removed.

use serde_json::{Value, json};

use super::{Checked, FileReport, Printed, Status, reason};
use crate::check::{Analysis, Counterexample, Doubt, NearMiss, Outcome, Place, Step, Verdict, Violation};
use crate::diagnostic::Diagnostic;
use crate::network::{Reduction, Size};
use crate::source::Sources;

const SCHEMA: u32 = 1;

pub fn document(files: &[FileReport]) -> Value {
    json!({ "schema": SCHEMA, "files": all(files, file) })
}

fn all<T>(items: impl IntoIterator<Item = T>, each: impl FnMut(T) -> Value) -> Value {
    items.into_iter().map(each).collect()
}

/// Adds the keys of `more` that have values.
fn with(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more.into_iter().filter(|entry| !entry.1.is_null()));
    }
    object
}

fn file(file: &FileReport) -> Value {
    let print = |Printed { text, line, value }: &Printed| {
        with(
            json!({ "text": text, "line": line }),
            json!({ "value": value.as_ref().ok(), "error": value.as_ref().err().map(|error| diagnostic(error, file)) }),
        )
    };
    json!({
        "path": file.path,
        "errors": all(&file.errors, |error| diagnostic(error, file)),
        "notes": all(&file.notes, |note| diagnostic(note, file)),
        "prints": all(&file.prints, print),
        "assertions": all(&file.assertions, |checked| assertion(checked, file)),
    })
}

fn diagnostic(diagnostic: &Diagnostic, file: &FileReport) -> Value {
    let position = diagnostic.span().map(|span| file.sources.position(span));
    let located = json!({
        "message": diagnostic.message,
        "path": diagnostic.span().map_or(file.path.as_str(), |span| file.sources.path(span.file)),
        "line": position.map_or(0, |position| position.line),
        "column": position.map_or(0, |position| position.column),
    });
    with(
        located,
        json!({ "notes": Some(&diagnostic.notes).filter(|notes| !notes.is_empty()), "help": diagnostic.help }),
    )
}

fn assertion(checked: &Checked, file: &FileReport) -> Value {
    let listed = json!({ "index": checked.index, "text": checked.text, "line": checked.line });
    checked.outcome.iter().fold(listed, |listed, result| with(listed, outcome(result, file)))
}

fn outcome(outcome: &Outcome, file: &FileReport) -> Value {
    let (reason, cause) = match &outcome.verdict {
        Verdict::Error(error) => (Some(error.message.clone()), Some(error)),
        Verdict::Unknown(doubt @ Doubt::Limit { runaway: Some(runaway), .. }) => {
            (Some(format!("{}: {}", reason(doubt), runaway.message)), Some(runaway))
        }
        Verdict::Unknown(doubt) => (Some(reason(doubt)), None),
        Verdict::Pass | Verdict::Fail => (None, None),
    };
    let mut counterexamples =
        outcome.counterexamples.iter().map(|found| counterexample(found, &file.sources));
    let size = |size: Size| json!({ "states": size.states, "transitions": size.transitions });
    let reduction = |Reduction { method, subject, automatic, sizes }: &Reduction| {
        with(
            json!({ "method": method, "subject": subject, "automatic": automatic }),
            json!({ "before": sizes.map(|sizes| size(sizes.0)), "after": sizes.map(|sizes| size(sizes.1)) }),
        )
    };
    let summary = json!({ "verdict": Status::of(&outcome.verdict).word(),
        "reason": reason,
        "cause": cause.map(|cause| diagnostic(cause, file)),
        "states": outcome.states,
        "transitions": outcome.transitions,
        "depth": outcome.depth,
        "seconds": outcome.elapsed.as_micros() as f64 / 1e6,
        "counterexample": counterexamples.next(),
        "more_counterexamples": Some(counterexamples.collect::<Vec<_>>()).filter(|more| !more.is_empty()),
        "reductions": all(&outcome.reductions, reduction),
        "notes": outcome.notes, });
    outcome
        .analysis
        .iter()
        .fold(with(json!({}), summary), |summary, found| with(summary, analysis(found, file)))
}

fn analysis(found: &Analysis, file: &FileReport) -> Value {
    let miss = |miss: &NearMiss| {
        with(
            json!({ "rule": miss.rule, "component": miss.component, "why": miss.why }),
            place(&miss.place, &file.sources),
        )
    };
    json!({
        "method": found.method,
        "largest_group": found.largest_group,
        "components": found.components,
        "explanation": found.explanation,
        "near_misses": all(&found.near_misses, miss),
        "cycles": all(&found.cycles, |(kind, components)| json!({ "kind": kind, "components": components })),
        "obligations": all(&found.obligations, |obligation| with(json!({ "text": obligation.text }), outcome(&obligation.outcome, file))),
    })
}

fn place(place: &Place, sources: &Sources) -> Value {
    let variables: serde_json::Map<_, _> =
        place.variables.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
    let source = place
        .span
        .map(|span| json!({ "path": sources.path(span.file), "line": sources.position(span).line }));
    with(json!({ "call": place.call, "variables": variables }), source.unwrap_or_default())
}

fn counterexample(found: &Counterexample, sources: &Sources) -> Value {
    let place = |at: &Place| place(at, sources);
    let step = |step: &Step| {
        let parties =
            all(&step.parties, |(component, after)| with(json!({ "component": component }), place(after)));
        with(
            json!({ "event": step.event, "hidden": step.hidden, "parties": parties }),
            json!({ "stable_offers": step.stable_offers }),
        )
    };
    let (kind, details) = match &found.violation {
        Violation::Trace { event, allowed } => ("trace", json!({ "event": event, "allowed": allowed })),
        Violation::Refusal { demanded } => ("refusal", json!({ "demanded": demanded })),
        Violation::Revival { event } => ("refusal", json!({ "revived": event })),
        Violation::Missing { event, possible: None } => {
            ("refusal", json!({ "event": event, "demanded": [[event]] }))
        }
        Violation::Missing { event, possible } => ("trace", json!({ "event": event, "possible": possible })),
        Violation::Divergence { loop_start } => ("divergence", json!({ "loop_start": loop_start })),
        Violation::Deadlock { terminated } => ("deadlock", json!({ "terminated": terminated })),
        Violation::Starvation { reader, event } => ("refusal", json!({ "vital": event, "reader": reader })),
        Violation::Nondeterminism { event, accepting } => {
            ("nondeterminism", json!({ "event": event, "accepting_steps": all(accepting, step) }))
        }
    };
    let components = all(&found.components, |component| {
        let end = component.end.as_ref().map(|end| with(place(end), json!({ "offers": end.offers })));
        json!({ "name": component.name, "start": place(&component.start), "end": end })
    });
    let summary = with(json!({ "kind": kind, "trace": found.trace().collect::<Vec<_>>() }), details);
    with(
        summary,
        json!({ "offers": found.offers, "steps": all(&found.steps, step), "components": components }),
    )
}
