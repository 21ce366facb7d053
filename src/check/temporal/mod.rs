//! Temporal properties and time bounds. They are decided on the network as it is, since a reduction would have
//! to preserve every atom.

mod bounds;
mod confirm;
mod movers;
mod system;

use std::time::Instant;

use super::{Checker, Claim, Job, Outcome, Settings, Stop};
use crate::budget::{Budget, Phase};
use crate::cspm::Script;
use crate::cspm::program::{self, Assertion, ExprId, Temporal};
use crate::event::Model;
use crate::logic::{Fairness, Kripke, Logic, Run};
use crate::network::Thresholds;
use crate::network::compile::Compiled;
use crate::process::Halt;
use movers::Credits;
use system::{Events, Packed};

/// What a search found, with the graph that its runs are in.
struct Searched<'n, 's, T> {
    found: T,
    system: Packed<'n, 's>,
    /// A path to a state that is in error.
    fault: Option<Run>,
}

fn is_fair_to_components(temporal: &Temporal) -> bool {
    temporal.property.fairness.components.is_some()
}

/// Places need their marks, which only terms have. Fairness to components needs each rule to name every process
/// that it moves.
fn thresholds_for(temporal: &Temporal, usual: &Thresholds) -> Thresholds {
    if is_fair_to_components(temporal) {
        Thresholds { interpreted: u64::MAX, flat: 0, product: usize::MAX, ..*usual }
    } else if !temporal.watches.is_empty() {
        Thresholds { interpreted: u64::MAX, ..*usual }
    } else {
        usual.clone()
    }
}

impl<'s> Checker<'s> {
    /// A checker whose own terms are those in the assertion's counterexample.
    pub fn for_assertion(script: &'s Script, settings: &Settings, assertion: &Assertion) -> Checker<'s> {
        let mut checker = Checker::new(script, settings);
        if let program::Claim::Satisfies(temporal) = &assertion.claim {
            checker.processes.get_mut().definitions.watches.clone_from(&temporal.watches);
            checker.runtime.keeps_networks = is_fair_to_components(temporal);
            checker.processes.get_mut().keeps_networks = checker.runtime.keeps_networks;
            checker.settings.thresholds = thresholds_for(temporal, &settings.thresholds);
        }
        checker
    }

    fn suits(&self, temporal: &Temporal) -> bool {
        self.processes.borrow().definitions.watches == temporal.watches
            && self.runtime.keeps_networks == is_fair_to_components(temporal)
            && thresholds_for(temporal, &self.settings.thresholds) == self.settings.thresholds
    }

    pub(super) fn satisfies(&self, assertion: &Assertion, temporal: &Temporal, budget: &Budget) -> Outcome {
        let own =
            (!self.suits(temporal)).then(|| Checker::for_assertion(self.script, &self.settings, assertion));
        let mut outcome = own.as_ref().unwrap_or(self).temporal_job(
            (assertion.process, assertion.tau_priority),
            assertion.negated,
            budget,
            |job| job.decide(temporal, assertion.negated),
        );
        outcome.warnings.extend(temporal.property.ambiguity());
        Outcome { formula: temporal.property.is_pattern.then(|| temporal.property.formula()), ..outcome }
    }

    fn temporal_job(
        &self,
        (process, tau_priority): (ExprId, Option<ExprId>),
        is_negated: bool,
        budget: &Budget,
        attempt: impl FnMut(&mut Job) -> Result<(), Stop>,
    ) -> Outcome {
        let started = Instant::now();
        self.processes.borrow_mut().set_budget(budget);
        budget.enter(Phase::Compiling);
        let outcome = match self.state(process, tau_priority) {
            Ok(state) => {
                let job = self.job_on(Claim::Temporal, Model::Failures, state, budget);
                Job { effort: 0, ..job }.run(is_negated, attempt)
            }
            Err(halt) => self.failed(halt, budget),
        };
        Outcome { elapsed: started.elapsed(), ..outcome }
    }
}

impl<'c, 's> Job<'c, 's> {
    fn events(&self, set: ExprId, has_termination: bool) -> Result<Events, Halt> {
        Ok(Events { named: self.checker.processes.borrow_mut().definitions.event_set(set)?, has_termination })
    }

    fn search<'n, T>(
        &mut self,
        compiled: &'n Compiled,
        sets: &[Events],
        fairness: &Fairness,
        work: impl FnOnce(&mut Kripke) -> Result<T, Halt>,
    ) -> Result<Searched<'n, 's, T>, Stop>
    where
        'c: 'n,
    {
        self.signs.see_implementation(compiled);
        let mut system = Packed::new(self, compiled, sets, fairness.components.is_some())?;
        self.budget.enter(Phase::Searching);
        let mut kripke = Kripke::new(&mut system, fairness, self.budget);
        let found = work(&mut kripke);
        self.outcome.states = kripke.state_count() as u64;
        self.outcome.transitions = kripke.transition_count() as u64;
        let fault = kripke.fault();
        Ok(Searched { found: found?, system, fault })
    }

    /// Notes the script's error at the end of the path.
    fn face_fault(&mut self, system: &Packed, path: &Run) -> Result<(), Stop> {
        let replay = self.replay_run(system, path)?;
        // An input fails only once it is listed.
        self.checker.processes.borrow_mut().steps(replay.last())?;
        let error = self.checker.processes.borrow().error_in(replay.last());
        let error = error.ok_or(Stop::Unconfirmed("an error in the script was lost"))?;
        self.fault.get_or_insert_with(|| self.checker.after_trace((*error).clone(), &replay.trace()));
        Ok(())
    }

    fn decide(&mut self, temporal: &Temporal, is_negated: bool) -> Result<(), Stop> {
        let property = &temporal.property;
        let sets = temporal
            .sets
            .iter()
            .zip(&property.sets)
            .map(|(&set, text)| self.events(set, text.has_termination));
        let sets: Vec<Events> = sets.collect::<Result<_, _>>()?;
        let compiled = self.compile(self.process)?;
        let mut warnings = Vec::new();
        let mut is_unfinished = false;
        let Searched { found: (answer, is_complete), system, fault } =
            self.search(&compiled, &sets, &property.fairness, |kripke| {
                let answer = property.check(kripke)?;
                let is_complete = kripke.fault().is_none();
                if is_complete {
                    warnings = property.blind_spots(kripke);
                    // The verdict stands, whatever becomes of these further checks.
                    is_unfinished =
                        answer.holds && !is_negated && property.warn(kripke, &mut warnings).is_err();
                }
                Ok((answer, is_complete))
            })?;
        if let Some(path) = fault.filter(|_| answer.holds && !is_complete) {
            return self.face_fault(&system, &path);
        }
        let is_sound = match system.movers.as_ref().map_or(Credits::Exact, |movers| movers.credits) {
            Credits::Exact => true,
            // What holds of more runs than the fair ones holds of those too.
            Credits::TooFew => answer.holds && property.logic == Logic::Ltl,
            Credits::Merged => false,
        };
        if !is_sound {
            let why = "fairness to components needs a fixed set of them, outside `chase`";
            return Err(Stop::Unproved(why.to_owned()));
        }
        if let Some(run) = &answer.run {
            let found = self.confirm_answer(&system, &sets, property, run, answer.holds)?;
            match answer.holds {
                true => self.outcome.witnesses.push(("Witness".to_owned(), found)),
                false => self.outcome.counterexamples.push(found),
            }
        }
        if is_unfinished {
            self.remarks.note("the search for triggers that never happen did not finish".to_owned());
        }
        self.outcome.warnings = warnings;
        Ok(())
    }
}
