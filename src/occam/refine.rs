//! Counterexample-guided refinement: check a model, run its deadlock concretely, and keep more data if that fails.

use std::collections::BTreeSet;
use std::path::Path;

use super::Failure;
use super::abstraction::{Abstraction, Precision, Relevance, try_abstraction};
use super::concrete::{Machine, Users};
use super::confirm::{Confirmed, Confirmer, Effort};
use super::ir::{Program, VariableId};
use super::model::{Model, Translation};
use crate::budget::{Budget, Phase, Spent};
use crate::diagnostic::Diagnostic;
use crate::engines::local::{Property, Request, who_loops};
use crate::outcome::{Doubt, Outcome, Verdict};
use crate::session::Settings;
use crate::source::Sources;

/// A model with at most 2 to this many combinations of states is searched at once if local rules fail.
const SMALL_MODEL_BITS: f64 = 24.0;
/// A larger one is searched this far before it is refined for a local proof.
const QUICK_SEARCH_STATES: u64 = 100_000;
/// How many refinements are tried for a local proof of a larger one, before it is searched.
const LOCAL_ROUNDS: usize = 4;

/// A first model with more states than this is made again without its counters, which may not matter.
const FIRST_MODEL_STATES: usize = 1000;

/// A model with more states than this is so slow to check that a real run is first sought without it.
const LARGE_MODEL_STATES: usize = 10_000;
/// A program with more statements than this is taken to have such a model.
const LARGE_PROGRAM_NODES: usize = 50_000;
/// The time limit does not stop the reading of a model, so a longer one is made again with a variable less.
const MODEL_BYTES: usize = 32 << 20;

pub struct Refiner<'r> {
    pub path: &'r Path,
    pub program: &'r Program,
    pub request: &'r Request,
    pub settings: &'r Settings,
    pub sources: &'r mut Sources,
    pub budget: &'r Budget,
}

impl<'r> Refiner<'r> {
    pub fn run(&mut self, chosen: BTreeSet<VariableId>) -> Result<Outcome, Failure> {
        let mut gap = None;
        let outcome = self.refine(chosen, &mut gap);
        let Some(cause) = gap else { return outcome };
        match &outcome {
            Ok(Outcome { verdict: Verdict::Fail | Verdict::Error(_), .. }) | Err(Failure::Rejected(_)) => {
                outcome
            }
            _ if self.budget.poll() == Err(Spent::Interrupt) => Err(Spent::Interrupt.into()),
            _ => Err(cause.clone().note("no fault was found in the runs that avoid this").into()),
        }
    }

    /// `gap` is kept as the cause of one that the latest model reaches.
    fn refine(
        &mut self,
        chosen: BTreeSet<VariableId>,
        gap: &mut Option<&'r Diagnostic>,
    ) -> Result<Outcome, Failure> {
        let program = self.program;
        let budget = self.budget;
        let relevance = Relevance::of(program, budget)?;
        let machine = Machine::new(program, &relevance, budget);
        let confirmer = Confirmer::new(&machine, &relevance, self.request, self.sources);
        let mut precision = Precision::coarse(program, &relevance, chosen);
        precision.most_values = self.settings.thresholds.values;
        precision.most_places = self.settings.thresholds.places;
        // The precisions since the last false alarm for which the local rules had no answer.
        let mut unproved: Vec<Precision> = Vec::new();
        let mut must_search = !self.settings.reduce;
        let mut false_alarms = 0;
        let mut has_been_large = false;
        loop {
            budget.enter(Phase::Compiling);
            let is_put_off = program.nodes.len() > LARGE_PROGRAM_NODES && !has_been_large;
            let abstraction =
                if is_put_off { None } else { try_abstraction(program, &relevance, &mut precision, budget)? };
            let is_large = abstraction.as_ref().is_none_or(|it| it.states.len() > LARGE_MODEL_STATES);
            if is_large
                && !std::mem::replace(&mut has_been_large, true)
                && let Some(found) = confirmer.without_model()
            {
                let mut outcome = Outcome { verdict: Verdict::Fail, ..Outcome::default() };
                add_run(&mut outcome, found);
                self.note_assumptions(&mut outcome);
                return Ok(outcome);
            }
            budget.enter(Phase::Compiling);
            let Some(mut abstraction) = abstraction else { continue };
            *gap = abstraction.gap(program);
            let is_first = false_alarms == 0 && unproved.is_empty() && !must_search;
            if is_first
                && abstraction.states.len() > FIRST_MODEL_STATES
                && precision.forget_counters(program, &relevance)
            {
                continue;
            }
            // A proof is hardly to be had, and the refusal should not be long in coming.
            if let Some(cause) = gap.filter(|_| is_large) {
                return Err(cause.clone().into());
            }
            let property = self.request.property;
            if property == Property::Livelock {
                abstraction.drop_silent_steps(budget)?;
            }
            let model = Model::of(program, &abstraction, &precision, property, self.sources, budget)?;
            if model.text.len() > MODEL_BYTES
                && let Some(costliest) = abstraction.costliest
            {
                precision.give_up(costliest);
                continue;
            }
            let is_local = self.request.is_local_only || !must_search && !self.is_small(&abstraction);
            let mut outcome = self.ask(&model, is_local, budget)?;
            if matches!(outcome.verdict, Verdict::Unknown(Doubt::Unproved(_)))
                && !self.request.is_local_only
                && is_local
                && unproved.is_empty()
            {
                let searched = self.ask(&model, false, &budget.with_most_states(QUICK_SEARCH_STATES))?;
                if matches!(searched.verdict, Verdict::Pass | Verdict::Fail) {
                    outcome = searched;
                }
            }
            let alarm = std::mem::take(&mut outcome.counterexamples).into_iter().next();
            if let Some(cause) = *gap
                && matches!(outcome.verdict, Verdict::Pass | Verdict::Unknown(Doubt::Unproved(_)))
            {
                if precision.explain(&Vec::from_iter(abstraction.gaps.clone()), program, &relevance) {
                    continue;
                }
                return Err(cause.clone().into());
            }
            match (&outcome.verdict, alarm) {
                (Verdict::Fail, Some(alarm)) => {
                    budget.enter(Phase::Explaining);
                    let users = (property == Property::Partial).then(|| Users::of(program, &abstraction));
                    let confirm = |effort| confirmer.confirm(&model, &alarm, users.as_ref(), effort);
                    let mut found = confirm(Effort::Round(false_alarms));
                    if let Err(suspects) = &found {
                        budget.poll()?;
                        precision.class(&abstraction.widened, program, &relevance);
                        if precision.explain(&model.stops(&alarm, program), program, &relevance)
                            || precision.deepen(suspects, program, &relevance)
                            || precision.exhaust(&abstraction.widened, program, &relevance)
                        {
                            false_alarms += 1;
                            unproved.clear();
                            continue;
                        }
                        found = confirm(Effort::Last);
                    }
                    budget.poll()?;
                    if let Ok(found) = found {
                        add_run(&mut outcome, found);
                    }
                    if let Some(line) = outcome.counterexamples.first().and_then(who_loops) {
                        outcome.analysis.get_or_insert_default().explanation = vec![line];
                    }
                    if outcome.counterexamples.is_empty() {
                        outcome.verdict = Verdict::Unknown(self.doubt(&precision, &abstraction));
                        outcome.analysis = None;
                    }
                }
                (Verdict::Unknown(Doubt::Unproved(_)), _) if is_local => {
                    unproved.push(precision.clone());
                    if unproved.len() <= LOCAL_ROUNDS
                        && (precision.add_modes(program, &relevance)
                            || precision.deepen(&[], program, &relevance))
                    {
                        continue;
                    }
                    if !self.request.is_local_only {
                        precision = unproved.swap_remove(0);
                        must_search = true;
                        continue;
                    }
                }
                _ => {}
            }
            self.annotate(&mut outcome, &precision, &abstraction, false_alarms);
            return Ok(outcome);
        }
    }

    fn is_small(&self, abstraction: &Abstraction) -> bool {
        let mut counts = vec![0.0; self.program.threads.len()];
        for state in &abstraction.states {
            counts[self.program[state.node].thread.index()] += 1.0;
        }
        counts.into_iter().map(|count: f64| count.max(1.0).log2()).sum::<f64>() <= SMALL_MODEL_BITS
    }

    fn ask(&mut self, model: &Model, is_local_only: bool, budget: &Budget) -> Result<Outcome, Failure> {
        let set = |text: &Option<String>| text.as_ref().map(|text| model.ports.set(text, self.program));
        let request = Request {
            is_local_only,
            vital: set(&self.request.vital),
            inputs: set(&self.request.inputs),
            ..self.request.clone()
        };
        let has_templates = !request.abstractions.is_empty();
        let translation = Translation { path: self.path, program: self.program, model, has_templates };
        let settings = &Settings { counterexamples: 1, ..self.settings.clone() };
        let ask =
            |sources: &mut Sources| request.ask(&translation, &model.process, settings, sources, budget);
        if has_templates {
            return ask(self.sources).map_err(Failure::Rejected);
        }
        // Models are many and large, so one joins the user's sources only if a message has to point into it.
        match ask(&mut Sources::default()) {
            Err(_) | Ok(Outcome { verdict: Verdict::Error(_), .. }) => {
                ask(self.sources).map_err(Failure::Rejected)
            }
            Ok(mut outcome) => {
                if let Verdict::Unknown(Doubt::Limit { runaway, .. }) = &mut outcome.verdict {
                    *runaway = None;
                }
                Ok(outcome)
            }
        }
    }
}

fn add_run(outcome: &mut Outcome, Confirmed { run, notes }: Confirmed) {
    outcome.counterexamples.push(run);
    outcome.notes.extend(notes.into_iter().map(str::to_owned));
}
