//! Results as FDR's `refines` writes them, for the programs that read those.

pub mod text;
pub mod xml;

use std::collections::BTreeSet;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::json::with;
use super::{Checked, FileReport, Printed, reason_undecided};
use crate::diagnostic::Diagnostic;
use crate::outcome::{Counterexample, Division, Step, Verdict, Violation};
use crate::stack::deeper;

/// Clients look in this for the version whose format they are reading.
pub const NOTICE: &str =
    concat!("cspcheck ", env!("CARGO_PKG_VERSION"), ", writing the formats of FDR Version 4.2.7");

/// FDR's text starts with two lines about itself, which users cut off with `tail -n +3`.
pub const BANNER: &str = concat!(
    "Welcome to cspcheck ",
    env!("CARGO_PKG_VERSION"),
    ", writing the formats of FDR Version 4.2.7\nLicense: ",
    env!("CARGO_PKG_LICENSE"),
    "\n"
);

#[derive(Clone, Copy)]
pub struct Style {
    pub is_brief: bool,
    pub divides: bool,
    pub reveals_taus: bool,
}

/// The events of a whole run, numbered as they are first mentioned. 0 stands for taking no part.
pub struct EventNumbers(IndexSet<String>);

impl Default for EventNumbers {
    fn default() -> Self {
        EventNumbers(["0", "τ", "✓"].map(str::to_owned).into())
    }
}

pub struct Document<'r> {
    file: &'r FileReport,
    style: Style,
    numbers: &'r mut EventNumbers,
    mentioned: BTreeSet<usize>,
}

pub fn message(error: &Diagnostic, file: &FileReport) -> String {
    let Some(span) = error.span() else { return format!("<unknown location>: {}", error.message) };
    let start = file.sources.position(span);
    let length = file.sources.text(span).lines().next().map_or(0, |line| line.chars().count());
    format!(
        "{}:{}:{}-{}:\n    {}",
        file.sources.path(span.file),
        start.line,
        start.column,
        start.column + length,
        error.message
    )
}

/// In FDR's spelling.
fn assertion_string(checked: &Checked) -> String {
    let spellings = [
        ("deadlock-free", "deadlock free"),
        ("divergence-free", "divergence free"),
        ("livelock-free", "divergence free"),
        ("livelock free", "divergence free"),
    ];
    spellings.iter().fold(checked.text.clone(), |text, (written, usual)| text.replace(written, usual))
}

/// The two sides of an assertion, as far as its text shows them.
fn machine_names(checked: &Checked) -> (Option<&str>, &str) {
    let claim = checked.text.strip_prefix("not ").unwrap_or(&checked.text);
    let claim = claim.split(":[").next().unwrap_or(claim).split("|=").next().unwrap_or(claim);
    let sides =
        crate::event::Model::ALL.iter().find_map(|model| claim.split_once(&format!("[{}=", model.letters())));
    sides.map_or((None, claim.trim()), |(spec, implementation)| (Some(spec.trim()), implementation.trim()))
}

impl<'r> Document<'r> {
    pub fn new(file: &'r FileReport, style: Style, numbers: &'r mut EventNumbers) -> Self {
        Document { file, style, numbers, mentioned: BTreeSet::new() }
    }

    fn event(&mut self, name: &str) -> usize {
        let number = self.numbers.0.insert_full(name.to_owned()).0;
        self.mentioned.insert(number);
        number
    }

    /// In a trace, an event or else 0.
    fn place(&mut self, name: Option<&str>) -> usize {
        self.event(name.unwrap_or("0"))
    }

    fn events(&mut self, names: &[String]) -> Vec<usize> {
        names.iter().map(|name| self.event(name)).collect()
    }

    fn trace(&mut self, steps: &[Step], length: usize) -> Vec<usize> {
        let shown =
            |position| steps.get(position).map(|step: &Step| if step.hidden { "τ" } else { &step.event });
        (0..length).map(|position| self.place(shown(position))).collect()
    }

    /// A frame for an assertion has no list of prints.
    pub fn finish(mut self, assertions: &[Checked], prints: Option<&[Printed]>) -> Value {
        let file = self.file;
        let print = |print: &Printed| {
            let errors = Vec::from_iter(print.value.as_ref().err().map(|error| message(error, file)));
            with(
                json!({ "print_statement": print.text, "location": format!("{}:{}", file.path, print.line), "errors": errors }),
                json!({ "result": print.value.as_ref().ok() }),
            )
        };
        let results: Vec<Value> = assertions.iter().map(|checked| self.result(checked)).collect();
        let messages = |all: &[Diagnostic]| all.iter().map(|each| message(each, file)).collect::<Vec<_>>();
        with(
            json!({}),
            json!({
                "copyright_notice": NOTICE,
                "license_type": env!("CARGO_PKG_LICENSE"),
                "results": results,
                "print_statement_results": prints.map(|prints| prints.iter().map(print).collect::<Value>()),
                "file_name": file.path,
                "event_map": self.mentioned.iter().map(|&number| (number.to_string(), self.numbers.0[number].clone())).collect::<Value>(),
                "warnings": messages(&file.notes),
                "errors": messages(&file.errors),
            }),
        )
    }

    fn result(&mut self, checked: &Checked) -> Value {
        let errors = checked.outcome.iter().filter_map(|outcome| match &outcome.verdict {
            Verdict::Error(error) => Some(message(error, self.file)),
            verdict => reason_undecided(verdict),
        });
        let opening =
            json!({ "assertion_string": assertion_string(checked), "errors": errors.collect::<Value>() });
        let Some(outcome) =
            checked.outcome.as_ref().filter(|outcome| reason_undecided(&outcome.verdict).is_none())
        else {
            return opening;
        };
        let has_passed = matches!(outcome.verdict, Verdict::Pass);
        let is_brief = self.style.is_brief;
        let shown = outcome.counterexamples.iter().filter(|_| !is_brief);
        with(
            opening,
            json!({
                "is_negated": u8::from(has_passed != outcome.counterexamples.is_empty()),
                "result": u8::from(has_passed),
                "visited_states": outcome.states,
                "visited_transitions": outcome.transitions,
                "visited_plys": outcome.depth,
                "counterexamples": shown.map(|found| self.counterexample(found, checked)).collect::<Value>(),
            }),
        )
    }

    fn counterexample(&mut self, found: &Counterexample, checked: &Checked) -> Value {
        let (spec_name, name) = machine_names(checked);
        let other_steps = if let Violation::Nondeterminism { accepting, .. } = &found.violation {
            &accepting[..accepting.len().saturating_sub(1)]
        } else {
            &[]
        };
        let length = found.steps.len().max(other_steps.len());
        let trace = self.trace(&found.steps, length);
        let accepts = json!({ "type": "min_acceptance", "acceptance": self.events(&found.offers) });
        if spec_name.is_some() {
            self.place(None);
        }
        let spec_side = |details: Value| {
            let trace: Vec<usize> = trace.iter().map(|&event| if event == 1 { 0 } else { event }).collect();
            Some(with(
                with(json!({ "machine_name": format!("normal({})", spec_name?) }), details),
                json!({ "trace": trace }),
            ))
        };
        let (kind, specification, details) = match &found.violation {
            Violation::Trace { event, allowed } | Violation::Logged { event, allowed, .. } => (
                "trace",
                spec_side(
                    json!({ "type": "trace", "error_event": 0, "available_events": self.events(allowed) }),
                ),
                json!({ "type": "trace", "error_event": self.event(event) }),
            ),
            Violation::Missing { event, possible: Some(_) } => {
                ("trace", None, json!({ "type": "trace", "error_event": self.event(event) }))
            }
            Violation::Refusal { demanded } => {
                let sets: Vec<Vec<usize>> = demanded.iter().map(|set| self.events(set)).collect();
                let first = sets.first().cloned().unwrap_or_default();
                (
                    "failure",
                    spec_side(json!({ "type": "min_acceptance", "acceptance": first, "acceptances": sets })),
                    accepts,
                )
            }
            Violation::Divergence { loop_start } => {
                let kind = if spec_name.is_some() {
                    "refinement_divergence"
                } else if checked.text.contains(":[deadlock") {
                    "deadlock"
                } else if checked.text.contains(":[determ") {
                    "determinism"
                } else {
                    "divergence"
                };
                (
                    kind,
                    spec_side(json!({ "type": "trace", "error_event": 0 })),
                    json!({ "type": "loop", "loop_start": loop_start }),
                )
            }
            Violation::Deadlock { .. } | Violation::Stuck { .. } => ("deadlock", None, accepts),
            Violation::Nondeterminism { event, .. } => {
                let accepting = json!({ "machine_name": name, "type": "trace", "error_event": self.event(event), "trace": self.trace(other_steps, length) });
                ("determinism", Some(accepting), accepts)
            }
            Violation::Run { kind, loop_start: Some(start), .. } => {
                (*kind, None, json!({ "type": "loop", "loop_start": start }))
            }
            Violation::Run { kind, .. } | Violation::Fault { kind, .. } => (*kind, None, accepts),
            Violation::Revival { .. } | Violation::Missing { .. } | Violation::Starvation { .. } => {
                ("failure", None, accepts)
            }
        };
        let children: Vec<Value> = match &found.division {
            _ if !self.style.divides => Vec::new(),
            Some(whole) => {
                let has_refusal = details["type"] == "min_acceptance";
                whole.operands.iter().map(|operand| self.operand(operand, has_refusal, length)).collect()
            }
            None => {
                (0..found.components.len()).map(|component| self.child(found, component, length)).collect()
            }
        };
        let states = match &found.division {
            Some(whole) => whole.operands.is_empty().then(|| operand_states(whole, length)),
            None => (found.components.len() == 1).then(|| states(found, 0, length)),
        };
        let revealed = self
            .style
            .reveals_taus
            .then(|| found.steps.iter().map(|step| self.event(&step.event)).collect::<Vec<_>>());
        let implementation = with(
            with(json!({ "machine_name": name }), details),
            json!({
                "trace": trace,
                "states": states,
                "child_behaviours": self.style.divides.then_some(children),
                "revealed_trace": revealed,
            }),
        );
        with(
            json!({ "type": kind }),
            json!({ "specification_behaviour": specification, "implementation_behaviour": implementation }),
        )
    }

    fn operand(&mut self, operand: &Division, has_refusal: bool, length: usize) -> Value {
        let details = match operand.acceptance.as_ref().filter(|_| has_refusal) {
            Some(acceptance) => json!({ "type": "min_acceptance", "acceptance": self.events(acceptance) }),
            None => json!({ "type": "trace", "error_event": self.place(None) }),
        };
        let own = |position| operand.trace.get(position).and_then(Option::as_deref);
        let trace: Vec<usize> = (0..length).map(|position| self.place(own(position))).collect();
        let children: Vec<Value> = operand
            .operands
            .iter()
            .map(|inner| deeper(|| self.operand(inner, has_refusal, length)))
            .collect();
        let states = children.is_empty().then(|| operand_states(operand, length));
        with(
            with(with(json!({}), json!({ "machine_name": operand.name })), details),
            json!({ "trace": trace, "states": states, "child_behaviours": children }),
        )
    }

    /// For a deadlock that local analysis found, which is not divided by operators.
    fn child(&mut self, found: &Counterexample, number: usize, length: usize) -> Value {
        let component = &found.components[number];
        let own = |position| {
            found
                .steps
                .get(position)
                .filter(|step: &&Step| step.parties.iter().any(|party| party.0 == number))
        };
        let trace: Vec<usize> =
            (0..length).map(|position| self.place(own(position).map(|step| &*step.event))).collect();
        let mut acceptance = self.events(component.end.as_ref().map_or(&[], |end| &end.offers));
        acceptance.retain(|&event| event != 1);
        json!({
            "machine_name": component.name,
            "type": "min_acceptance",
            "acceptance": acceptance,
            "trace": trace,
            "states": states(found, number, length),
            "child_behaviours": [],
        })
    }
}

fn operand_states(operand: &Division, length: usize) -> Vec<&str> {
    let at = |position: usize| match position.checked_sub(1).map(|step| operand.trace.get(step)) {
        Some(None | Some(None)) => "<unchanged>",
        _ => operand.states[position].as_deref().unwrap_or("<unnamed>"),
    };
    (0..=length).map(at).collect()
}

fn states(found: &Counterexample, number: usize, length: usize) -> Vec<&str> {
    let after = |position: usize| {
        let party =
            found.steps.get(position).and_then(|step| step.parties.iter().find(|party| party.0 == number));
        party.map_or("<unchanged>", |party| {
            if party.1.variables.is_empty() { party.1.call.as_str() } else { "<unnamed>" }
        })
    };
    std::iter::once(found.components[number].start.call.as_str()).chain((0..length).map(after)).collect()
}
