//! The transition system of a term under the plain rules, explored on demand.

use std::cell::RefCell;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Definitions, Halt, Processes, TermId};
use crate::budget::{Allowance, GaveUp};
use crate::lts::rows::Rows;
use crate::lts::{Edge, Graph, StateId};

pub struct TermGraph<'a, D> {
    processes: &'a RefCell<Processes<D>>,
    states: IndexSet<TermId, FxBuildHasher>,
    rows: Rows<Edge>,
}

/// A [`TermGraph`] that gives up after some work.
pub struct Limited<'a, D> {
    graph: TermGraph<'a, D>,
    allowance: Allowance,
}

impl<'a, D> TermGraph<'a, D> {
    pub fn new(processes: &'a RefCell<Processes<D>>, initial: TermId) -> Self {
        TermGraph { processes, states: IndexSet::from_iter([initial]), rows: Rows::default() }
    }

    pub fn within(self, allowance: Allowance) -> Limited<'a, D> {
        Limited { graph: self, allowance }
    }

    pub fn term(&self, state: StateId) -> TermId {
        self.states[state.index()]
    }

    /// The states found so far.
    #[cfg(test)]
    pub fn state_count(&self) -> usize {
        self.states.len()
    }
}

impl<D: Definitions> Graph for TermGraph<'_, D> {
    type Error = Halt;

    fn edges(&mut self, state: StateId) -> Result<&[Edge], Halt> {
        if !self.rows.has(state) {
            let mut row = Vec::new();
            for &(event, term) in self.processes.borrow_mut().edges(self.term(state))?.iter() {
                row.push(Edge { event, target: StateId::new(self.states.insert_full(term).0) });
            }
            self.rows.insert(state, &mut row)?;
        }
        Ok(self.rows.row(state))
    }
}

impl<D: Definitions> Graph for Limited<'_, D> {
    type Error = GaveUp<Halt>;

    fn edges(&mut self, state: StateId) -> Result<&[Edge], GaveUp<Halt>> {
        if !self.graph.rows.has(state) {
            let processes = self.graph.processes;
            let before = processes.borrow().terms.work();
            if processes.borrow_mut().unlisted(self.graph.term(state)) > self.allowance.left() {
                return Err(GaveUp::OutOfAllowance);
            }
            let count = self.graph.edges(state)?.len() as u64;
            if !self.allowance.take(processes.borrow().terms.work() - before + count) {
                return Err(GaveUp::OutOfAllowance);
            }
        }
        Ok(self.graph.rows.row(state))
    }
}

impl From<Halt> for GaveUp<Halt> {
    fn from(halt: Halt) -> Self {
        GaveUp::Halted(halt)
    }
}
