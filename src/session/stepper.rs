//! A walk through a process by the plain firing rules, a chosen step at a time.

use super::Session;
use super::tracker::{Tracker, parts};
use crate::budget::Budget;
use crate::cspm::program::ExprId;
use crate::diagnostic::Diagnostic;
use crate::event::Event;
use crate::outcome::{Component, Counterexample, Step};
use crate::process::{self, Definitions, Halt, TermId};

pub struct Stepper<'c, 's> {
    session: &'c Session<'s>,
    state: TermId,
    /// Each step, with the state that it left.
    history: Vec<(TermId, process::Step)>,
}

impl Session<'_> {
    /// The steps of a state: the visible ones first, in the language's order.
    pub fn choices(&self, state: TermId) -> Result<Vec<process::Step>, Halt> {
        let processes = &mut *self.processes_mut();
        let mut steps = processes.steps(state)?.to_vec();
        // An input fails only once it is listed.
        if let Some(error) = processes.error_in(state) {
            return Err(Halt::Error(error));
        }
        steps.sort_by(|a, b| {
            (a.event == Event::TAU)
                .cmp(&(b.event == Event::TAU))
                .then_with(|| processes.definitions.compare_events(a.shown, b.shown))
        });
        Ok(steps)
    }
}

impl<'c, 's> Stepper<'c, 's> {
    pub fn new(
        session: &'c Session<'s>,
        process: ExprId,
        tau_priority: Option<ExprId>,
        budget: &Budget,
    ) -> Result<Self, Halt> {
        session.processes_mut().set_budget(budget);
        Ok(Stepper { session, state: session.state(process, tau_priority)?, history: Vec::new() })
    }

    pub fn set_budget(&self, budget: &Budget) {
        self.session.processes_mut().set_budget(budget);
    }

    fn steps(&self) -> Result<Vec<process::Step>, Halt> {
        self.session.choices(self.state)
    }

    fn told(&self, step: &process::Step) -> Step {
        Step { event: self.session.name(step.shown), hidden: step.event == Event::TAU, ..Step::default() }
    }

    pub fn offers(&self) -> Result<Vec<Step>, Halt> {
        Ok(self.steps()?.iter().map(|step| self.told(step)).collect())
    }

    pub fn trace(&self) -> Vec<Step> {
        self.history.iter().map(|entry| self.told(&entry.1)).collect()
    }

    /// Takes the step that `choose` picks, given how many there are. Says whether it picked one.
    pub fn take(&mut self, choose: impl FnOnce(usize) -> Option<usize>) -> Result<bool, Halt> {
        let steps = self.steps()?;
        let Some(step) = choose(steps.len()).and_then(|position| steps.get(position)) else {
            return Ok(false);
        };
        let target = self.session.processes_mut().target(self.state, step)?;
        self.history.push((std::mem::replace(&mut self.state, target), step.clone()));
        Ok(true)
    }

    pub fn back(&mut self, count: usize) {
        let kept = self.history.len().saturating_sub(count);
        self.state = self.history.drain(kept..).next().map_or(self.state, |entry| entry.0);
    }

    /// Takes the steps of a counterexample that this session found for this process.
    pub fn follow(&mut self, found: &Counterexample) -> Result<(), Halt> {
        for wanted in &found.steps {
            let mut best = None;
            for (position, step) in self.steps()?.iter().enumerate() {
                let told = self.told(step);
                if (told.hidden, &told.event) == (wanted.hidden, &wanted.event) {
                    let processes = &mut *self.session.processes_mut();
                    let target = processes.target(self.state, step)?;
                    let after = parts(processes, target);
                    let arrived = wanted
                        .with_chased()
                        .flat_map(|step| &step.parties)
                        .filter(|party| party.1.state.is_some_and(|state| after.contains(&state)));
                    best = best.max(Some((arrived.count(), std::cmp::Reverse(position))));
                }
            }
            if !self.take(|_| best.map(|best| best.1.0))? {
                return Err(Diagnostic::new(format!(
                    "the counterexample could not be followed past step {}",
                    self.history.len()
                ))
                .into());
            }
        }
        Ok(())
    }

    pub fn components(&self) -> Result<Vec<Component>, Halt> {
        let states: Vec<TermId> = self.history.iter().map(|entry| entry.0).chain([self.state]).collect();
        let mut tracker = Tracker::new(self.session, states[0]);
        for ((state, step), &target) in self.history.iter().zip(&states[1..]) {
            tracker.follow(*state, step, target)?;
        }
        tracker.finish()
    }
}
