//! What an outcome needs in order to be kept, and shown with another text of the same meaning.

use super::{Counterexample, Outcome, Place, Step, Verdict, Violation};
use crate::diagnostic::Span;

type Map<'m> = &'m dyn Fn(Span) -> Option<Span>;

fn map_all<'s>(spans: impl IntoIterator<Item = &'s mut Span>, map: Map) -> Option<()> {
    for span in spans {
        *span = map(*span)?;
    }
    Some(())
}

impl Outcome {
    /// Drops what holds only of one run: the times, and the terms of a session. `None` if some span has no image, or if
    /// a part of it has no verdict.
    pub fn map_spans(&mut self, map: Map) -> Option<()> {
        matches!(self.verdict, Verdict::Pass | Verdict::Fail).then_some(())?;
        self.elapsed = Default::default();
        self.phases.clear();
        self.profile.clear();
        map_all(self.placed_notes.iter_mut().flat_map(|note| &mut note.1), map)?;
        for run in
            self.counterexamples.iter_mut().chain(self.witnesses.iter_mut().map(|titled| &mut titled.1))
        {
            run.map_spans(map)?;
        }
        let Some(analysis) = &mut self.analysis else { return Some(()) };
        analysis.near_misses.iter_mut().try_for_each(|miss| miss.place.map_spans(map))?;
        analysis.obligations.iter_mut().try_for_each(|obligation| obligation.outcome.map_spans(map))
    }
}

impl Counterexample {
    fn map_spans(&mut self, map: Map) -> Option<()> {
        self.steps.iter_mut().try_for_each(|step| step.map_spans(map))?;
        if let Violation::Nondeterminism { accepting, .. } = &mut self.violation {
            accepting.iter_mut().try_for_each(|step| step.map_spans(map))?;
        }
        for component in &mut self.components {
            component.start.map_spans(map)?;
            component.end.iter_mut().try_for_each(|end| end.map_spans(map))?;
        }
        Some(())
    }
}

impl Step {
    fn map_spans(&mut self, map: Map) -> Option<()> {
        map_all(&mut self.statements, map)?;
        self.parties.iter_mut().try_for_each(|party| party.1.map_spans(map))?;
        self.chased.iter_mut().try_for_each(|step| step.map_spans(map))
    }
}

impl Place {
    fn map_spans(&mut self, map: Map) -> Option<()> {
        self.state = None;
        map_all(&mut self.span, map)
    }
}
