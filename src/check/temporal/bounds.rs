//! The `bounds` question.

use super::Searched;
use super::system::{Events, Packed};
use crate::budget::Budget;
use crate::check::{Bounds, Checker, Job, Outcome, Stop, Verdict};
use crate::cspm::program::ExprId;
use crate::logic::Fairness;
use crate::logic::bounds::{Witness, measure};

impl Checker<'_> {
    /// The events are the sets to measure from, to and by. It fails if nothing in the first ever happens.
    pub fn bounds(&self, process: ExprId, events: [ExprId; 3], budget: &Budget) -> Outcome {
        let mut outcome = self.temporal_job((process, None), false, budget, |job| job.measure(events));
        if let (Verdict::Pass, None) = (&outcome.verdict, outcome.bounds) {
            outcome.verdict = Verdict::Fail;
            outcome.bounds = Some(Bounds { least: None, greatest: None });
            outcome.notes.push("the first event never happens".to_owned());
        }
        outcome
    }
}

impl Job<'_, '_> {
    fn measure(&mut self, events: [ExprId; 3]) -> Result<(), Stop> {
        let sets: Vec<Events> =
            events.iter().map(|&set| self.events(set, false)).collect::<Result<_, _>>()?;
        let compiled = self.compile(self.process)?;
        let Searched { found, system, fault } =
            self.search(&compiled, &sets, &Fairness::default(), measure)?;
        if let Some(path) = fault {
            return self.face_fault(&system, &path);
        }
        let Some(delays) = found else { return Ok(()) };
        if let Some(least) = &delays.least {
            self.witness(&system, "Least", least)?;
        }
        let title = if delays.greatest.ticks.is_some() { "Greatest" } else { "Unbounded" };
        self.witness(&system, title, &delays.greatest)?;
        self.outcome.bounds = Some(Bounds {
            least: delays.least.and_then(|least| least.ticks),
            greatest: delays.greatest.ticks,
        });
        if delays.can_stall {
            self.outcome
                .warnings
                .push("a cycle without a tick can put the second event off for ever".to_owned());
        }
        Ok(())
    }

    fn witness(&mut self, system: &Packed, title: &str, witness: &Witness) -> Result<(), Stop> {
        let replay = self.replay_run(system, &witness.run)?;
        let place = witness.run.steps[..witness.start].iter().filter(|step| !step.is_hidden()).count();
        let first = format!("{} (event {place})", self.checker.name(replay.events[witness.start - 1]));
        let sentence = match witness.ticks {
            Some(1) => format!("From {first} to the end is 1 tick."),
            Some(ticks) => format!("From {first} to the end is {ticks} ticks."),
            None => format!("The second event does not follow {first}."),
        };
        let found = self.present(&replay, &witness.run, vec![sentence])?;
        self.outcome.witnesses.push((title.to_owned(), found));
        Ok(())
    }
}
