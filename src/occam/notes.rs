//! What is said beside a verdict: why there is none, what was kept, and what was assumed.

use std::collections::BTreeSet;

use super::abstraction::{Abstraction, Precision};
use super::ir::NodeId;
use super::refine::Refiner;
use super::variable_names;
use crate::engines::local::Property;
use crate::outcome::{Doubt, Outcome, Verdict};

impl Refiner<'_> {
    pub(super) fn doubt(&self, precision: &Precision, abstraction: &Abstraction) -> Doubt {
        let names = |variables| variable_names(self.program, variables, Some(self.sources));
        let lost = precision.dropped.union(&abstraction.widened).copied().collect();
        let cause = match (names(&lost), names(&precision.tracked)) {
            (lost, _) if !lost.is_empty() => format!("these variables have too many values to keep: {lost}"),
            (_, kept) if !kept.is_empty() => {
                let outside = if self.program.externals.is_empty() { "inputs" } else { "external routines" };
                format!("priority, time, reals or {outside} may rule it out, through {kept}")
            }
            _ => "priority, time or a run-time error may rule it out".to_owned(),
        };
        let arrays = match self.program.has_unknown_elements {
            true => {
                "; the contents of MOBILE arrays that change size, and of arrays of over 256 scalars, are not kept"
            }
            false => "",
        };
        let fault = if self.request.property == Property::Livelock { "livelock" } else { "deadlock" };
        Doubt::Unproved(format!(
            "the model can {fault}, but no run of the program was found that does; {cause}{arrays}"
        ))
    }

    pub(super) fn note_assumptions(&self, outcome: &mut Outcome) {
        let stand_ins = self.program.stand_ins.iter();
        outcome.notes.extend(stand_ins.map(|name| format!("{name} is taken to behave as its stand-in")));
        outcome.notes.extend(self.program.assumptions.iter().cloned());
    }

    pub(super) fn annotate(
        &self,
        outcome: &mut Outcome,
        precision: &Precision,
        abstraction: &Abstraction,
        false_alarms: usize,
    ) {
        let program = self.program;
        let notes = &mut outcome.notes;
        let kept = variable_names(program, &precision.tracked, None);
        let after = match false_alarms {
            0 => String::new(),
            1 => ", after 1 false alarm".to_owned(),
            count => format!(", after {count} false alarms"),
        };
        notes.extend((!kept.is_empty()).then(|| format!("variables kept{after}: {kept}")));
        self.note_assumptions(outcome);
        if matches!(outcome.verdict, Verdict::Pass) {
            outcome.warnings = self.warnings(abstraction);
        }
    }

    /// Of the run-time errors that a proof assumes away.
    fn warnings(&self, abstraction: &Abstraction) -> Vec<String> {
        let place = |node: NodeId| self.sources.place(self.program[node].span);
        if let Some((error, lost)) = abstraction.fatal_error(self.program) {
            return vec![format!(
                "{} has a run-time error whenever it is reached, so the proof says nothing of what follows, such as {}",
                place(error),
                place(lost)
            )];
        }
        let spans = BTreeSet::from_iter(abstraction.errors.iter().map(|node| self.program[*node].span));
        let warning = |span| {
            let place = self.sources.place(span);
            format!("{place} may overflow or use a bad subscript, and the proof assumes that it does not")
        };
        spans.into_iter().take(3).map(warning).collect()
    }
}
