//! The transition system of a term under the plain rules, explored on demand.

use std::cell::RefCell;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Definitions, Halt, Processes, TermId};
use crate::budget::Spent;
use crate::lts::{Edge, Graph, StateId};

pub struct TermGraph<'a, D> {
    processes: &'a RefCell<Processes<D>>,
    states: IndexSet<TermId, FxBuildHasher>,
    edges: Vec<Option<Box<[Edge]>>>,
    /// The work after which it gives up, with [`Spent::States`].
    pub allowance: u64,
}

impl<'a, D> TermGraph<'a, D> {
    pub fn new(processes: &'a RefCell<Processes<D>>, initial: TermId) -> Self {
        TermGraph {
            processes,
            states: IndexSet::from_iter([initial]),
            edges: vec![None],
            allowance: u64::MAX,
        }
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
        if self.edges[state.index()].is_none() {
            let mut processes = self.processes.borrow_mut();
            let before = processes.terms.work();
            if processes.unlisted(self.term(state)) > self.allowance {
                return Err(Spent::States.into());
            }
            let found = processes.edges(self.term(state))?;
            self.allowance = self
                .allowance
                .checked_sub(processes.terms.work() - before + found.len() as u64)
                .ok_or(Spent::States)?;
            let mut edges: Vec<Edge> = found
                .iter()
                .map(|&(event, term)| Edge { event, target: StateId::new(self.states.insert_full(term).0) })
                .collect();
            edges.sort_unstable();
            edges.dedup();
            self.edges.resize(self.states.len(), None);
            self.edges[state.index()] = Some(edges.into());
        }
        Ok(self.edges[state.index()].as_deref().unwrap_or_default())
    }
}
