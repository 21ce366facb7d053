//! Which concrete searches are made for a fault, in what order and for how long.

use super::abstraction::Relevance;
use super::concrete::{Exchange, Goal, Machine, Move, Picks, Search, Users, counterexample, lasso};
use super::ir::{Action, NodeId, ThreadId};
use super::model::{self, Model};
use crate::budget::Phase;
use crate::engines::local::{Property, Request};
use crate::outcome::{Counterexample, Violation};
use crate::source::Sources;

/// The work for a concrete search in one round, and for the last before giving up.
const EFFORT: u64 = 1_000_000;
const LAST_EFFORT: u64 = 20_000_000;
/// For a search that picks the results of external routines, for each round so far, and for a last one.
const PICKING_EFFORT: u64 = 4_000_000;
const LAST_PICKING_EFFORT: u64 = 100_000_000;

const PICKED_RESULTS: &str =
    "the run needs external routines to give what is shown; they are taken to be able to give anything";
const PICKED_READINGS: &str = "the run needs the hardware to give what is shown; an address that it has not written is taken to be an input";
const SKIPPED_OUTPUT: &str =
    "the trace leaves out some output, whose length depends on a value that is not known";

const DEADLOCK: Violation = Violation::Deadlock { terminated: false };

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// After so many false alarms.
    Round(usize),
    Last,
}

/// A fault that the program has.
pub struct Confirmed {
    pub run: Counterexample,
    /// What the run takes on trust.
    pub notes: Vec<&'static str>,
}

pub struct Confirmer<'c> {
    machine: &'c Machine<'c>,
    relevance: &'c Relevance,
    request: &'c Request,
    /// If there are external routines, the STOPs that the source spells out, in order. A result of external code
    /// may be impossible, but hardly if its author provides a STOP for it.
    written_stops: Vec<NodeId>,
}

impl<'c> Confirmer<'c> {
    pub fn new(
        machine: &'c Machine<'c>,
        relevance: &'c Relevance,
        request: &'c Request,
        sources: &Sources,
    ) -> Self {
        let program = machine.program;
        let is_written_stop = |id: &NodeId| {
            matches!(&program[*id].action, Action::Alt(guards) if guards.is_empty())
                && sources.text(program[*id].span) == "STOP"
        };
        let nodes = (0..program.nodes.len()).map(NodeId::new).filter(|_| !program.externals.is_empty());
        Confirmer { machine, relevance, request, written_stops: nodes.filter(is_written_stop).collect() }
    }

    /// A concrete run to the same kind of fault, or the threads that would not follow the alarm's trace.
    pub fn confirm(
        &self,
        model: &Model,
        alarm: &Counterexample,
        users: Option<&Users>,
        effort: Effort,
    ) -> Result<Confirmed, Vec<ThreadId>> {
        let program = self.machine.program;
        let (work, free_work) = match effort {
            Effort::Round(round) => (EFFORT, (round == 0).then_some(EFFORT)),
            Effort::Last => (LAST_EFFORT, Some(LAST_EFFORT)),
        };
        if self.request.property == Property::Livelock {
            // Any loop of the program will do, and no thread is more suspect than another.
            return self.livelock(model, work).ok_or_else(Vec::new);
        }
        let goal = Goal { ports: &model.ports, inputs: &[], refused: None, users, stops: &[] };
        let (goal, violation) = match &alarm.violation {
            Violation::Starvation { event, .. } => {
                (Goal { inputs: &alarm.offers, refused: Some(event), ..goal }, alarm.violation.clone())
            }
            _ => (goal, DEADLOCK),
        };
        let trace: Vec<Exchange> =
            alarm.steps.iter().filter_map(|step| model.exchange(&step.event)).collect();
        let mut suspects = Vec::new();
        let mut found = self.attempt(Picks::Nothing, &goal, &violation, |search| {
            let run = (search.follow(&trace, work))
                .or_else(|| search.breadth_first(free_work.filter(|_| !self.request.is_local_only)?))
                .or_else(|| search.wander(free_work.unwrap_or(work / 8)))
                .or_else(|| search.cover(free_work.unwrap_or(work / 8)));
            suspects = std::mem::take(&mut search.suspects);
            run
        });
        let mut stops = model.all_stops(program);
        stops.retain(|stop| self.written_stops.binary_search(stop).is_ok());
        if found.is_none() && !stops.is_empty() {
            // Each search starts afresh, so a few long ones get further than many short ones.
            let cover_work = match effort {
                Effort::Round(round) if (round + 1).is_power_of_two() => PICKING_EFFORT * (round as u64 + 1),
                Effort::Round(_) => EFFORT,
                Effort::Last => LAST_PICKING_EFFORT,
            };
            found = self.attempt(Picks::Results, &Goal { stops: &stops, ..goal }, &violation, |search| {
                search.follow(&trace, work).or_else(|| search.cover(cover_work))
            });
        }
        if found.is_none()
            && effort == Effort::Last
            && !program.readings.is_empty()
            && !program.has_unseen_writes
        {
            found = self.attempt(Picks::Readings, &goal, &violation, |search| {
                (search.follow(&trace, EFFORT))
                    .or_else(|| search.breadth_first(EFFORT))
                    .or_else(|| search.cover(work))
            });
        }
        found.ok_or(suspects)
    }

    /// A plain deadlock at a written STOP, if that answers the request.
    pub fn without_model(&self) -> Option<Confirmed> {
        let Request { property, vital, inputs, is_local_only, .. } = self.request;
        let is_plain =
            *property == Property::Deadlock && vital.is_none() && inputs.is_none() && !is_local_only;
        if !is_plain || self.written_stops.is_empty() {
            return None;
        }
        self.machine.budget.enter(Phase::Explaining);
        let ports = &model::ports(self.machine.program);
        let goal = Goal { ports, inputs: &[], refused: None, users: None, stops: &self.written_stops };
        let cover = |postpones_forks| {
            self.attempt(Picks::Results, &goal, &DEADLOCK, |search| {
                search.postpones_forks = postpones_forks;
                search.cover(LAST_PICKING_EFFORT)
            })
        };
        let has_forks = self.machine.program.threads.iter().any(|thread| thread.is_forked);
        has_forks.then(|| cover(true)).flatten().or_else(|| cover(false))
    }

    fn attempt(
        &self,
        picks: Picks,
        goal: &Goal,
        violation: &Violation,
        find: impl FnOnce(&mut Search) -> Option<Vec<Move>>,
    ) -> Option<Confirmed> {
        let machine = self.machine;
        machine.picks.set(picks);
        machine.is_hasty.set(picks == Picks::Results);
        let mut search = Search::new(machine, goal);
        let run = find(&mut search);
        let was_hasty = machine.is_hasty.replace(false);
        let run = run.filter(|run| !was_hasty || search.is_run(run));
        let skipped = run.as_ref().is_some_and(|run| search.skips_output(run)).then_some(SKIPPED_OUTPUT);
        let run =
            run.and_then(|run| counterexample(machine, goal.ports, &run, violation.clone(), goal.users));
        machine.picks.set(Picks::Nothing);
        let picked = match picks {
            Picks::Nothing => None,
            Picks::Results => Some(PICKED_RESULTS),
            Picks::Readings => Some(PICKED_READINGS),
        };
        Some(Confirmed { run: run?, notes: picked.into_iter().chain(skipped).collect() })
    }

    fn livelock(&self, model: &Model, work: u64) -> Option<Confirmed> {
        let (run, loop_start) = lasso(self.machine, self.relevance, work)?;
        let run =
            counterexample(self.machine, &model.ports, &run, Violation::Divergence { loop_start }, None)?;
        Some(Confirmed { run, notes: Vec::new() })
    }
}
