//! From a counterexample, which is told in names, back to states that can be explored.

use std::cmp::Reverse;
use std::sync::Arc;

use pyo3::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::Graph;
use crate::budget::Budget;
use crate::event::Event;
use crate::outcome::{self, Counterexample, Violation};
use crate::process::{Definitions, Focus, Halt, Step, TermId};
use crate::session::tracker::parts;
use crate::session::{Session, division};

/// The most values of inputs that are listed in order to find one step.
const LISTING_LIMIT: u64 = 100_000;

#[pyclass(frozen, module = "cspcheck._native")]
#[derive(Clone)]
pub struct Run {
    /// Its position in the script, from 0.
    assertion: usize,
    found: Arc<Counterexample>,
}

#[derive(Clone)]
struct Move {
    step: Step,
    focus: Focus,
    target: TermId,
}

pub struct Path {
    start: TermId,
    /// If the violation is an event, the last of them is that event.
    moves: Vec<Move>,
}

/// What a process, or one operand in it, does along a path.
#[derive(IntoPyObject)]
pub struct Operand {
    name: Option<String>,
    /// Its own name for each step that it takes part in.
    trace: Vec<Option<String>>,
    /// At the start, and after each step.
    nodes: Vec<u32>,
    /// What it offers at the end, if it is stable there.
    acceptance: Option<Vec<String>>,
    /// How many it has. Each comes after it in the list, followed by its own.
    operands: usize,
}

impl Run {
    pub fn new(assertion: usize, found: Counterexample) -> Run {
        Run { assertion, found: Arc::new(found) }
    }

    fn steps(&self, is_accepting: bool) -> Vec<outcome::Step> {
        match &self.found.violation {
            Violation::Nondeterminism { accepting, .. } if is_accepting => accepting.clone(),
            Violation::Trace { event, .. } => {
                let forbidden = outcome::Step { event: event.clone(), ..outcome::Step::default() };
                self.found.steps.iter().cloned().chain([forbidden]).collect()
            }
            _ => self.found.steps.clone(),
        }
    }

    /// Whether a path with the right events shows what the counterexample does.
    fn is_shown_by(&self, path: &Path, session: &Session) -> Result<bool, Halt> {
        let end = path.state(path.moves.len());
        Ok(match self.found.violation {
            Violation::Trace { .. } => true,
            Violation::Divergence { loop_start } => path.state(loop_start) == end,
            _ => session.names(session.offers(end)?) == self.found.offers,
        })
    }

    /// A depth-first search. The parties of each step nearly always lead it straight there.
    pub fn path(&self, session: &Session, is_accepting: bool, budget: &Budget) -> Result<Option<Path>, Halt> {
        let assertion = &session.script.program.assertions[self.assertion];
        let steps = self.steps(is_accepting);
        let mut path =
            Path { start: session.state(assertion.process, assertion.tau_priority)?, moves: Vec::new() };
        let mut untried: Vec<Vec<Move>> = Vec::new();
        let mut seen = FxHashSet::default();
        loop {
            budget.poll()?;
            let taken = path.moves.len();
            let state = path.state(taken);
            // Whether a loop closes depends on where it began.
            let loop_state = self.found.violation.loop_start().map(|start| path.state(start.min(taken)));
            untried.push(match steps.get(taken) {
                None if is_accepting || self.is_shown_by(&path, session)? => return Ok(Some(path)),
                Some(wanted) if seen.insert((taken, state, loop_state)) => moves(session, state, wanted)?,
                _ => Vec::new(),
            });
            while untried.pop_if(|moves| moves.is_empty()).is_some() {}
            let Some(next) = untried.last_mut().and_then(Vec::pop) else { return Ok(None) };
            path.moves.truncate(untried.len() - 1);
            path.moves.push(next);
        }
    }
}

/// Those that could be the wanted step, the likeliest last.
fn moves(session: &Session, state: TermId, wanted: &outcome::Step) -> Result<Vec<Move>, Halt> {
    let processes = &mut *session.processes_mut();
    // The check has met every event that the counterexample needs.
    let met = || (Event::FIRST.0..processes.definitions.horizon().0).map(Event).collect();
    let focus = (processes.unlisted(state) > LISTING_LIMIT).then(met);
    let mut moves = Vec::new();
    processes.focused(focus.clone(), |processes| {
        for step in processes.steps(state)?.iter() {
            if (step.event == Event::TAU) == wanted.hidden
                && processes.definitions.event_name(step.shown) == wanted.event
            {
                let target = processes.target(state, step)?;
                moves.push(Move { step: step.clone(), focus: focus.clone(), target });
            }
        }
        Ok::<_, Halt>(())
    })?;
    if moves.len() > 1 {
        let before = parts(processes, state);
        moves.sort_by_cached_key(|each| Reverse(misfit(&before, &parts(processes, each.target), wanted)));
    }
    Ok(moves)
}

/// How many parts have come to a state that no party came to, and how many parties are not in their places.
fn misfit(before: &[TermId], after: &[TermId], wanted: &outcome::Step) -> (usize, usize) {
    let parties = wanted.with_chased().flat_map(|step| &step.parties);
    let arrivals: FxHashMap<usize, TermId> =
        parties.filter_map(|(component, place)| Some((*component, place.state?))).collect();
    let mut surplus = FxHashMap::<TermId, isize>::default();
    for &part in after {
        *surplus.entry(part).or_default() += 1;
    }
    for &part in before.iter().chain(arrivals.values()) {
        *surplus.entry(part).or_default() -= 1;
    }
    let misplaced = arrivals.iter().filter(|&(&component, state)| after.get(component) != Some(state));
    (surplus.values().filter(|&&count| count > 0).count(), misplaced.count())
}

impl Path {
    /// After so many moves.
    fn state(&self, count: usize) -> TermId {
        count.checked_sub(1).map_or(self.start, |last| self.moves[last].target)
    }

    pub fn whole(&self, session: &Session, graph: &mut Graph) -> Operand {
        let nodes: Vec<_> = (0..=self.moves.len()).map(|count| graph.node(self.state(count))).collect();
        Operand {
            name: graph.name(session, nodes[0]),
            trace: self.moves.iter().map(|each| Some(session.name(each.step.event))).collect(),
            nodes: nodes.iter().map(|node| node.0).collect(),
            acceptance: None,
            operands: 0,
        }
    }

    pub fn divided(
        &self,
        session: &Session,
        graph: &mut Graph,
        budget: &Budget,
    ) -> Result<Vec<Operand>, Halt> {
        let mut whole = division::Operand::new(&session.processes(), self.start);
        let mut states = Vec::new();
        whole.list_states(&mut states);
        let count = states.len();
        for each in &self.moves {
            budget.poll()?;
            let processes = &mut *session.processes_mut();
            processes.focused(each.focus.clone(), |processes| whole.follow(processes, Some(&each.step)))?;
            whole.list_states(&mut states);
        }
        let mut operands = Vec::new();
        let mut pending = vec![whole.finish(session)?];
        while let Some(told) = pending.pop() {
            let own = states[operands.len()..].iter().step_by(count);
            operands.push(Operand {
                name: told.name,
                trace: told.trace,
                nodes: own.map(|&state| graph.node(state).0).collect(),
                acceptance: told.acceptance,
                operands: told.operands.len(),
            });
            pending.extend(told.operands.into_iter().rev());
        }
        Ok(operands)
    }
}
