//! Explicit transition systems, on flat arrays.

use crate::event::Event;

id!(StateId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Edge {
    pub event: Event,
    pub target: StateId,
}

/// State 0 is the initial one. Each state's edges are sorted and distinct, so hidden ones come first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lts {
    starts: Vec<u32>,
    edges: Vec<Edge>,
}

impl Default for Lts {
    fn default() -> Self {
        Lts { starts: vec![0], edges: Vec::new() }
    }
}

impl Lts {
    pub const INITIAL: StateId = StateId(0);

    /// Adds the next state. Its edges may be in any order, repeat, and lead to states yet to be added.
    pub fn push_state(&mut self, edges: &mut Vec<Edge>) {
        edges.sort_unstable();
        edges.dedup();
        self.edges.append(edges);
        self.starts.push(self.edges.len() as u32);
    }

    pub fn state_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn edge_count(&self) -> usize {
        self.edges.len()
    }

    pub fn states(&self) -> impl DoubleEndedIterator<Item = StateId> + use<> {
        (0..self.state_count()).map(StateId::new)
    }

    #[inline]
    pub fn edges(&self, state: StateId) -> &[Edge] {
        &self.edges[self.starts[state.index()] as usize..self.starts[state.index() + 1] as usize]
    }
}
