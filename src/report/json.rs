//! The JSON report, which docs/reports.md describes. Keys may be added, never renamed or removed.

use std::time::Duration;

use serde_json::{Value, json};

use super::sweep::Sweep;
use super::{Checked, Entry, FileReport, Printed, Status, profile, reason_undecided};
use crate::diagnostic::{Diagnostic, Span};
use crate::network::{Reduction, Size};
use crate::outcome::{
    Analysis, Cost, Counterexample, Doubt, NearMiss, Observed, Outcome, Place, Step, Verdict, Violation, Wait,
};
use crate::source::Sources;

const SCHEMA: u32 = 1;

pub fn document(files: &[FileReport]) -> Value {
    let sweep = |sweep: &Sweep| json!({ "name": sweep.name(), "settings": sweep.rows.len(), "smallest_failing": sweep.smallest_failing().map(|row| pairs(&row.entry.setting)) });
    with(
        json!({ "schema": SCHEMA, "files": all(files, file) }),
        json!({ "sweeps": some(all(&Sweep::all(files), sweep)) }),
    )
}

fn pairs(pairs: &[(String, String)]) -> Value {
    pairs.iter().cloned().collect()
}

/// Unless the list is empty.
fn some(list: Value) -> Option<Value> {
    Some(list).filter(|list| list.get(0).is_some())
}

fn all<T>(items: impl IntoIterator<Item = T>, each: impl FnMut(T) -> Value) -> Value {
    items.into_iter().map(each).collect()
}

/// Adds the keys of `more` that have values.
pub(super) fn with(mut object: Value, more: Value) -> Value {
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
    let entry = |entry: &Entry| json!({ "path": entry.suite, "line": entry.line, "name": entry.name, "setting": pairs(&entry.setting) });
    let report = json!({
        "path": file.path,
        "errors": all(&file.errors, |error| diagnostic(error, file)),
        "notes": all(&file.notes, |note| diagnostic(note, file)),
        "prints": all(&file.prints, print),
        "assertions": all(&file.assertions, |checked| assertion(checked, file)),
    });
    let states = || file.assertions.first()?.outcome.as_ref().and_then(super::exact_count);
    let count = file.is_count.then(|| json!({ "states": states() }));
    with(report, json!({ "suite": file.entry.as_ref().map(entry), "count": count }))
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
    let listed = with(listed, json!({ "path": checked.path.as_ref().filter(|path| **path != file.path) }));
    let Some(result) = &checked.outcome else { return listed };
    let judged = checked.expectation.as_ref().map(|expectation| {
        json!({
            "verdict": checked.status().map(Status::word),
            "expected": expectation.expected.word(),
            "found": Status::of(&result.verdict).word(),
            "surprise": expectation.surprise,
        })
    });
    with(with(listed, outcome(result, file)), judged.unwrap_or_default())
}

fn outcome(outcome: &Outcome, file: &FileReport) -> Value {
    let cause = match &outcome.verdict {
        Verdict::Error(error) => Some(error),
        Verdict::Unknown(Doubt::Limit { runaway, .. }) => runaway.as_deref(),
        _ => None,
    };
    let mut counterexamples =
        outcome.counterexamples.iter().map(|found| counterexample(found, &file.sources));
    let size = |size: Size| json!({ "states": size.states, "transitions": size.transitions });
    let reduction = |Reduction { method, subject, automatic, sizes, symmetry }: &Reduction| {
        with(
            json!({ "method": method, "subject": subject, "automatic": automatic }),
            json!({
                "before": sizes.map(|sizes| size(sizes.0)),
                "after": sizes.map(|sizes| size(sizes.1)),
                "types": symmetry.as_ref().map(|symmetry| {
                    all(&symmetry.classes, |(name, size, values)| json!({ "name": name, "size": size, "values": values }))
                }),
                "group_size": symmetry.as_ref().map(|symmetry| symmetry.order.to_string()),
            }),
        )
    };
    let phases = outcome.phases.iter().map(|&(phase, time)| (phase.word(), seconds(time)));
    let summary = json!({
        "verdict": Status::of(&outcome.verdict).word(),
        "reason": reason_undecided(&outcome.verdict),
        "cause": cause.map(|cause| diagnostic(cause, file)),
        "cached": outcome.is_cached.then_some(true),
        "engine": outcome.engine,
        "diagram": outcome.diagram.as_ref().map(|diagram| json!({ "states": diagram.states.to_string(), "nodes": diagram.nodes })),
        "states": outcome.states,
        "transitions": outcome.transitions,
        "depth": outcome.depth,
        "seconds": seconds(outcome.elapsed),
        "phases": (!outcome.phases.is_empty()).then(|| Value::from_iter(phases)),
        "profile": file.shows_profile.then(|| all(profile::costliest_first(outcome), |each| cost(each, &file.sources))),
        "counterexample": counterexamples.next(),
        "more_counterexamples": Some(counterexamples.collect::<Vec<_>>()).filter(|more| !more.is_empty()),
        "reductions": all(&outcome.reductions, reduction),
        "notes": outcome.notes,
        "warnings": outcome.warnings,
        "formula": outcome.formula,
        "bounds": outcome.bounds.map(|bounds| json!({ "least": bounds.least, "greatest": bounds.greatest })),
        "witnesses": some(all(&outcome.witnesses, |(title, run)| with(json!({ "title": title }), counterexample(run, &file.sources)))),
    });
    let summary = with(summary, outcome.observed.as_ref().map(observed).unwrap_or_default());
    outcome
        .analysis
        .iter()
        .fold(with(json!({}), summary), |summary, found| with(summary, analysis(found, file)))
}

fn observed(observed: &Observed) -> Value {
    match observed {
        Observed::Log { events, lines, skipped } => {
            json!({ "log": { "events": events, "lines": lines, "skipped": skipped } })
        }
        Observed::Tests { runs, offers, complete_for, coverage } => {
            let counts = json!({ "runs": runs, "offers": offers });
            json!({ "tests": with(counts, json!({ "complete_for": complete_for, "coverage": coverage })) })
        }
    }
}

fn seconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e6
}

fn cost(cost: &Cost, sources: &Sources) -> Value {
    let figures = json!({ "kind": cost.kind.word(), "name": cost.name, "count": cost.count, "seconds": seconds(cost.time) });
    with(figures, source(cost.span, sources))
}

fn source(span: Option<Span>, sources: &Sources) -> Value {
    span.map(|span| json!({ "path": sources.path(span.file), "line": sources.position(span).line }))
        .unwrap_or_default()
}

fn analysis(found: &Analysis, file: &FileReport) -> Value {
    let miss = |miss: &NearMiss| {
        with(
            json!({ "rule": miss.rule, "component": miss.component, "why": miss.why }),
            place(&miss.place, &file.sources),
        )
    };
    let findings = json!({
        "method": found.method,
        "largest_group": found.largest_group,
        "components": found.components,
        "explanation": found.explanation,
        "near_misses": all(&found.near_misses, miss),
        "cycles": all(&found.cycles, |(kind, components)| json!({ "kind": kind, "components": components })),
        "obligations": all(&found.obligations, |obligation| with(json!({ "text": obligation.text }), outcome(&obligation.outcome, file))),
    });
    with(findings, found.size.map(|size| json!({ "size": size })).unwrap_or_default())
}

fn place(place: &Place, sources: &Sources) -> Value {
    with(json!({ "call": place.call, "variables": pairs(&place.variables) }), source(place.span, sources))
}

fn step(taken: &Step, sources: &Sources) -> Value {
    let statement =
        |&span: &Span| with(source(Some(span), sources), json!({ "text": taken.quote(span, sources) }));
    let parties = all(&taken.parties, |(component, after)| {
        with(json!({ "component": component }), place(after, sources))
    });
    with(
        json!({ "event": taken.event, "hidden": taken.hidden, "parties": parties }),
        json!({
            "aside": taken.is_aside.then_some(true),
            "stable_offers": taken.stable_offers,
            "statements": some(all(&taken.statements, statement)),
            "values": (!taken.values.is_empty()).then(|| pairs(&taken.values)),
            "blocks": taken.blocks.then_some(true),
            "chased": some(all(&taken.chased, |chased| step(chased, sources))),
        }),
    )
}

fn counterexample(found: &Counterexample, sources: &Sources) -> Value {
    let place = |at: &Place| place(at, sources);
    let step = |taken: &Step| step(taken, sources);
    let details = match &found.violation {
        Violation::Trace { allowed, .. } => json!({ "allowed": allowed }),
        Violation::Logged { allowed, log, line, omitted, .. } => {
            json!({ "allowed": allowed, "log": log, "line": line, "omitted": omitted })
        }
        Violation::Fault { kind, sentences } => {
            json!({ "terminated": (*kind == "deadlock").then_some(false), "explanation": sentences })
        }
        Violation::Refusal { demanded } => json!({ "demanded": demanded }),
        Violation::Revival { event } => json!({ "revived": event }),
        Violation::Missing { event, possible: None } => json!({ "demanded": [[event]] }),
        Violation::Missing { possible, .. } => json!({ "possible": possible }),
        Violation::Divergence { loop_start } => json!({ "loop_start": loop_start }),
        Violation::Deadlock { terminated } => json!({ "terminated": terminated }),
        Violation::Stuck { members } => json!({ "terminated": false, "stuck": members }),
        Violation::Starvation { reader, event } => json!({ "vital": event, "reader": reader }),
        Violation::Nondeterminism { accepting, .. } => json!({ "accepting_steps": all(accepting, step) }),
        Violation::Run { loop_start, decided, sentences, .. } => {
            json!({ "loop_start": loop_start, "decided": decided, "explanation": sentences })
        }
    };
    let wait =
        |wait: &Wait| json!({ "component": wait.component, "partner": wait.partner, "event": wait.event });
    let details = with(
        with(json!({}), json!({ "event": found.violation.event(), "waits": some(all(&found.waits, wait)) })),
        details,
    );
    let components = all(&found.components, |component| {
        let end = component.end.as_ref().map(|end| with(place(end), json!({ "offers": end.offers })));
        json!({ "name": component.name, "start": place(&component.start), "end": end })
    });
    let summary =
        with(json!({ "kind": found.violation.kind(), "trace": found.trace().collect::<Vec<_>>() }), details);
    with(
        summary,
        json!({ "offers": found.offers, "steps": all(&found.steps, step), "components": components }),
    )
}
