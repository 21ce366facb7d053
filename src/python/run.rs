//! From a counterexample, which is told in names, back to states that can be explored.

use std::cmp::Reverse;
use std::sync::Arc;

use pyo3::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::Graph;
use crate::budget::Budget;
use crate::cspm::eval::Evaluator;
use crate::event::Event;
use crate::outcome::{self, Counterexample, Violation};
use crate::process::{Definitions, Focus, Halt, Processes, Step, TermId};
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
        let Counterexample { violation, offers, .. } = &*self.found;
        let end = path.state(path.moves.len());
        let closes = violation.loop_start().is_none_or(|start| path.state(start) == end);
        Ok(match violation {
            Violation::Trace { .. } => true,
            Violation::Divergence { .. }
            | Violation::Run { .. }
            | Violation::Stuck { .. }
            | Violation::Missing { possible: Some(_), .. } => {
                closes && session.names(session.offers(end)?) == *offers
            }
            _ => settles(session, end, offers)?,
        })
    }

    /// A depth-first search. The parties of each step nearly always lead it straight there.
    pub fn path(&self, session: &Session, is_accepting: bool, budget: &Budget) -> Result<Option<Path>, Halt> {
        let assertion = &session.script.program.assertions[self.assertion];
        let steps = self.steps(is_accepting);
        let start = session.state(assertion.process, assertion.tau_priority)?;
        let mut path = Path { start, moves: Vec::new() };
        let mut untried: Vec<Vec<(Step, Focus)>> = Vec::new();
        let mut seen = FxHashSet::default();
        loop {
            budget.poll()?;
            let taken = path.moves.len();
            let state = path.state(taken);
            // Whether a loop closes depends on where it began.
            let loop_state = self.found.violation.loop_start().map(|start| path.state(start.min(taken)));
            untried.push(match steps.get(taken) {
                None if is_accepting || self.is_shown_by(&path, session)? => return Ok(Some(path)),
                Some(wanted) if seen.insert((taken, state, loop_state)) => {
                    candidates(session, state, wanted)?
                }
                _ => Vec::new(),
            });
            while untried.pop_if(|candidates| candidates.is_empty()).is_some() {}
            let Some((step, focus)) = untried.last_mut().and_then(Vec::pop) else { return Ok(None) };
            path.moves.truncate(untried.len() - 1);
            let source = path.state(path.moves.len());
            let target = session
                .processes_mut()
                .focused(focus.clone(), |processes| processes.target(source, &step))?;
            path.moves.push(Move { step, focus, target });
        }
    }
}

/// Whether a state is stable, and offers just these events.
fn settles(session: &Session, state: TermId, wanted: &[String]) -> Result<bool, Halt> {
    let offers = session.offers(state)?;
    Ok(!offers.contains(&Event::TAU) && session.names(offers) == wanted)
}

/// The steps that could be the wanted one, the likeliest last.
fn candidates(session: &Session, state: TermId, wanted: &outcome::Step) -> Result<Vec<(Step, Focus)>, Halt> {
    if let Some(offers) = &wanted.stable_offers
        && !settles(session, state, offers)?
    {
        return Ok(Vec::new());
    }
    let processes = &mut *session.processes_mut();
    // The check has met every event that the counterexample needs.
    let met = || (Event::FIRST.0..processes.definitions.horizon().0).map(Event).collect();
    let focus = (processes.unlisted(state) > LISTING_LIMIT).then(met);
    processes.focused(focus.clone(), |processes| {
        let mut steps = processes.steps(state)?.to_vec();
        steps.retain(|step| {
            (step.event == Event::TAU) == wanted.hidden
                && processes.definitions.event_name(step.shown) == wanted.event
        });
        let is_choice = steps.len() > 1;
        let mut judge = Judge { wanted, offsets: FxHashMap::default() };
        let mut ranked = Vec::new();
        for step in steps {
            ranked.push((if is_choice { judge.misfit(processes, state, &step)? } else { (0, 0) }, step));
        }
        ranked.sort_by_key(|entry| Reverse(entry.0));
        Ok(ranked.into_iter().map(|entry| (entry.1, focus.clone())).collect())
    })
}

/// Holds the steps of one state against the parties of the wanted step. It builds no target of a whole network,
/// since a large one has many steps with one name.
struct Judge<'a> {
    wanted: &'a outcome::Step,
    /// For each term, how many sequential parts come before each running operand. A sequential term has none.
    offsets: FxHashMap<TermId, Vec<usize>>,
}

impl Judge<'_> {
    /// How far the parts that move differ from the parties: in their number and new states, and then in their places.
    fn misfit(
        &mut self,
        processes: &mut Processes<Evaluator>,
        state: TermId,
        step: &Step,
    ) -> Result<(usize, usize), Halt> {
        let (mut moved, mut strange, mut misplaced) = (0, 0, 0);
        let mut pending = vec![(state, step.clone(), 0)];
        while let Some((term, step, place)) = pending.pop() {
            let offsets = self.offsets.entry(term).or_insert_with(|| offsets(processes, term));
            if offsets.is_empty() {
                let target = processes.target(term, &step)?;
                let arrival = Some(parts(processes, target)[0]);
                let alike = || self.wanted.parties.iter().filter(|party| party.1.state == arrival);
                moved += 1;
                strange += usize::from(alike().next().is_none());
                misplaced += usize::from(alike().all(|party| party.0 != place));
                continue;
            }
            for &(position, index) in &step.moves {
                let operand = processes.terms[term].operands[position as usize];
                let share = processes.steps(operand)?[index as usize].clone();
                pending.push((operand, share, place + offsets[position as usize]));
            }
        }
        Ok((strange + self.wanted.parties.len().abs_diff(moved), misplaced))
    }
}

fn offsets(processes: &Processes<Evaluator>, term: TermId) -> Vec<usize> {
    if parts(processes, term) == [term] {
        return Vec::new();
    }
    let sizes = processes.terms[term].running().map(|operand| parts(processes, operand.1).len());
    sizes.scan(0, |total, size| Some(std::mem::replace(total, *total + size))).collect()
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
