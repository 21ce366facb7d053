//! Sequential components. A small one is explored through the plain rules, a larger one is tabulated by compiled
//! code, and one that outgrows that too stays a program.
//!
//! Local proofs need tables of terms, so for them a large component is instead left with open states.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::cspm::compiled::Worker;
use crate::cspm::eval::Evaluator;
use crate::cspm::meter::Tally;
use crate::event::Event;
use crate::lts::{Edge, Lts, StateId};
use crate::network::program::{Program, Table};
use crate::network::{Machine, Network, Origin, Thresholds};
use crate::process::{Halt, TermId};

type Processes<'s> = crate::process::Processes<Evaluator<'s>>;

/// The work for which a process is explored further because a local proof needs all of it.
const COMPLETION_WORK: u64 = 10_000_000;

/// The most values of inputs in a state that is learned.
const WIDEST_LEARNED: u64 = 100_000;

#[derive(Default)]
pub struct Leaves {
    explorations: FxHashMap<TermId, Exploration>,
    compilations: FxHashMap<TermId, Compilation>,
    /// The states of networks that are cheaper to keep flat.
    small: FxHashSet<TermId>,
    /// How many components have been too large. Each halves the patience for the next.
    too_large: u32,
}

pub enum Compilation {
    Table(Arc<Machine>),
    /// With its table so far.
    Program(Arc<Program>, Box<Table>),
}

/// A breadth-first search through the plain rules.
struct Exploration {
    states: IndexSet<TermId, FxBuildHasher>,
    /// The others are open, unless they have been learned.
    expanded: usize,
    learned: FxHashSet<usize>,
    work: u64,
    is_composite: bool,
    is_settled: bool,
    was_completed: bool,
    /// Without and with ranks.
    machines: [Option<Arc<Machine>>; 2],
}

impl Exploration {
    /// Expands states while the work stays below the limit, which is another once a network is running. Says
    /// whether none is left.
    fn run(&mut self, processes: &mut Processes, limit: u64, composite_limit: u64) -> Result<bool, Halt> {
        let first = self.expanded;
        let started = Instant::now();
        let outcome = self.expand(processes, limit, composite_limit);
        if self.expanded > first {
            let tally = Tally { count: (self.expanded - first) as u64, time: started.elapsed() };
            processes.definitions.meter.components.entry(self.states[0]).or_default().add(tally);
        }
        outcome
    }

    fn expand(&mut self, processes: &mut Processes, limit: u64, composite_limit: u64) -> Result<bool, Halt> {
        while let Some(&term) = self.states.get_index(self.expanded) {
            self.is_composite |= processes.is_composite(term);
            let limit = if self.is_composite { composite_limit } else { limit };
            if self.work.saturating_add(processes.unlisted(term)) >= limit
                || !processes.budget.allows_states(self.states.len() as u64)?
            {
                return Ok(false);
            }
            let before = processes.terms.work();
            // Each target may have as many steps again, so one wide state can pass the limit.
            let Some(edges) = processes.edges_within(term, (limit - self.work).saturating_mul(4))? else {
                self.work = limit;
                return Ok(false);
            };
            self.work += 1 + edges.len() as u64 + (processes.terms.work() - before) / 4;
            self.states.extend(edges.iter().map(|edge| edge.1));
            self.expanded += 1;
            self.machines = [None, None];
        }
        Ok(true)
    }

    fn machine(&mut self, is_ranked: bool, processes: &mut Processes) -> Result<Arc<Machine>, Halt> {
        if let Some(machine) = &self.machines[usize::from(is_ranked)] {
            return Ok(machine.clone());
        }
        let mut lts = Lts::default();
        let mut ranks = Vec::new();
        let mut row = Vec::new();
        for (state, &term) in self.states.iter().enumerate() {
            processes.budget.poll()?;
            let is_expanded = state < self.expanded || self.learned.contains(&state);
            let edges = if is_expanded { processes.edges(term)? } else { Rc::from([(Event::FAULT, term)]) };
            for &(event, target) in edges.iter() {
                let target = self.states.get_index_of(&target).expect("targets are added with their source");
                row.push(Edge { event, target: StateId::new(target) });
            }
            if is_ranked {
                let order = if is_expanded { processes.ranks(term)? } else { vec![0] };
                let mut ranked: Vec<(Edge, u32)> = row.iter().copied().zip(order).collect();
                ranked.sort_unstable();
                ranked.dedup_by_key(|entry| entry.0);
                ranks.extend(ranked.iter().map(|entry| entry.1));
            }
            lts.push_state(&mut row);
        }
        let origin = Origin::Terms {
            states: self.states.iter().copied().collect(),
            open: (self.expanded..self.states.len())
                .filter(|state| !self.learned.contains(state))
                .map(StateId::new)
                .collect(),
            ranks: ranks.into(),
            aliases: FxHashMap::default(),
        };
        Ok(self.machines[usize::from(is_ranked)]
            .insert(Arc::new(Machine { lts: Arc::new(lts), origin }))
            .clone())
    }
}

impl Leaves {
    fn exploration(&mut self, root: TermId) -> &mut Exploration {
        self.explorations.entry(root).or_insert_with(|| Exploration {
            states: IndexSet::from_iter([root]),
            expanded: 0,
            learned: FxHashSet::default(),
            work: 0,
            is_composite: false,
            is_settled: false,
            was_completed: false,
            machines: [None, None],
        })
    }

    /// The work for which the next process is explored before its context has asked for anything.
    pub(super) fn allowance(&self, thresholds: &Thresholds) -> u64 {
        thresholds.eager >> self.too_large.min(4)
    }

    /// Says whether the plain rules finish the process within the limit.
    pub(super) fn explore(
        &mut self,
        root: TermId,
        limit: u64,
        processes: &mut Processes,
    ) -> Result<bool, Halt> {
        self.exploration(root).run(processes, limit, limit)
    }

    /// Whether a state that has been explored has a compression that `chase` would see.
    pub(super) fn has_labels(&self, root: TermId, processes: &Processes) -> bool {
        self.explorations[&root].states.iter().any(|&state| processes.has_labels(state))
    }

    /// Whether the process starts networks within the limit, and is too large to flatten.
    pub(super) fn needs_control(
        &mut self,
        root: TermId,
        limit: u64,
        processes: &mut Processes,
        thresholds: &Thresholds,
    ) -> Result<bool, Halt> {
        let exploration = self.exploration(root);
        Ok(!exploration.run(processes, limit, thresholds.flat)? && exploration.is_composite)
    }

    pub(super) fn is_small(
        &mut self,
        root: TermId,
        processes: &mut Processes,
        thresholds: &Thresholds,
    ) -> Result<bool, Halt> {
        if !self.small.contains(&root) && self.explore(root, thresholds.flat / 50, processes)? {
            self.small.extend(&self.explorations[&root].states);
        }
        Ok(self.small.contains(&root))
    }

    /// The table of terms, in which the states beyond the allowance are open.
    pub(super) fn machine(
        &mut self,
        root: TermId,
        is_ranked: bool,
        processes: &mut Processes,
        thresholds: &Thresholds,
    ) -> Result<Arc<Machine>, Halt> {
        let allowance = self.allowance(thresholds);
        let is_settled = std::mem::replace(&mut self.exploration(root).is_settled, true);
        if !is_settled && !self.explore(root, allowance, processes)? {
            self.too_large += 1;
        }
        self.exploration(root).machine(is_ranked, processes)
    }

    /// Makes one larger effort to finish the network's open components, and says whether it tried any.
    pub fn complete(&mut self, network: &Network, processes: &mut Processes) -> Result<bool, Halt> {
        let mut has_tried = false;
        for component in network.components.iter().filter(|component| component.machine.is_partial()) {
            let root = component.machine.start()[0];
            let is_first = !std::mem::replace(&mut self.exploration(root).was_completed, true);
            has_tried |= is_first;
            if !self.explore(root, if is_first { COMPLETION_WORK } else { 0 }, processes)? {
                break;
            }
        }
        Ok(has_tried)
    }

    /// Explores some open states, and what follows them for the given work. Fails if one has too many steps.
    pub fn learn(
        &mut self,
        root: TermId,
        states: &[StateId],
        lookahead: u64,
        processes: &mut Processes,
    ) -> Result<bool, Halt> {
        let exploration = self.exploration(root);
        exploration.machines = [None, None];
        let mut wanted: Vec<usize> = states.iter().map(|state| state.index()).collect();
        let mut work = 0;
        let mut next = 0;
        while next < wanted.len() && (next < states.len() || work < lookahead) {
            let term = exploration.states[wanted[next]];
            processes.budget.count_states(exploration.states.len() as u64)?;
            let before = processes.terms.work();
            let is_narrow = processes.unlisted(term) <= WIDEST_LEARNED;
            match if is_narrow { processes.edges_within(term, COMPLETION_WORK)? } else { None } {
                Some(edges) => {
                    work += 1 + edges.len() as u64 + (processes.terms.work() - before) / 4;
                    let known = exploration.states.len();
                    exploration.states.extend(edges.iter().map(|edge| edge.1));
                    exploration.learned.insert(wanted[next]);
                    wanted.extend(known..exploration.states.len());
                }
                None => return Ok(next >= states.len()),
            }
            next += 1;
        }
        Ok(true)
    }

    pub(super) fn compilation(&self, root: TermId) -> Option<&Compilation> {
        self.compilations.get(&root)
    }

    /// Goes on tabulating the process with compiled code until its work has reached the limit. Says whether it
    /// is a table.
    pub fn tabulate(&mut self, root: TermId, limit: u64, worker: &mut Worker) -> Result<bool, Halt> {
        worker.component = root;
        let (program, mut table) = match self.compilations.remove(&root) {
            Some(table @ Compilation::Table(_)) => {
                self.compilations.insert(root, table);
                return Ok(true);
            }
            Some(Compilation::Program(program, table)) => (Some(program), table),
            None => (None, Box::new(Table::new(worker.start(root)?))),
        };
        let is_whole = table.extend(limit, worker)?;
        let compilation = match program {
            _ if is_whole => {
                let origin = Origin::Words { root, states: table.states.into_iter().collect() };
                Compilation::Table(Arc::new(Machine { lts: Arc::new(table.lts), origin }))
            }
            Some(program) => Compilation::Program(program, table),
            None => {
                self.too_large += 1;
                let alphabet =
                    worker.ask(|bridge| bridge.processes.definitions.alphabet(root, &bridge.processes.terms));
                let alphabet = alphabet.ok_or_else(|| worker.cause())?;
                Compilation::Program(Arc::new(Program::new(root, table.states[0], alphabet)), table)
            }
        };
        self.compilations.insert(root, compilation);
        Ok(is_whole)
    }
}
