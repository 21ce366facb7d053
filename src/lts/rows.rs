//! The edges of a graph that is explored on demand, in any order of its states.

use std::ops::Range;

use super::StateId;
use crate::budget::Spent;

/// Edges are numbered in 32 bits.
pub const EDGE_LIMIT: usize = 1 << 31;

pub struct Rows<T> {
    /// For each state that has been expanded, where its edges are.
    ranges: Vec<Option<Range<u32>>>,
    edges: Vec<T>,
}

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Rows { ranges: Vec::new(), edges: Vec::new() }
    }
}

impl<T: Ord> Rows<T> {
    #[inline]
    pub fn has(&self, state: StateId) -> bool {
        self.ranges.get(state.index()).is_some_and(Option::is_some)
    }

    /// Takes the edges of a state, which may be in any order and repeat.
    pub fn insert(&mut self, state: StateId, row: &mut Vec<T>) -> Result<(), Spent> {
        row.sort_unstable();
        row.dedup();
        let start = self.edges.len() as u32;
        self.edges.append(row);
        if self.edges.len() > EDGE_LIMIT {
            return Err(Spent::Numbers);
        }
        if self.ranges.len() <= state.index() {
            self.ranges.resize(state.index() + 1, None);
        }
        self.ranges[state.index()] = Some(start..self.edges.len() as u32);
        Ok(())
    }

    /// The positions of a state's edges among [`Rows::all`]. It has none until it is expanded.
    #[inline]
    pub fn range(&self, state: StateId) -> Range<u32> {
        self.ranges.get(state.index()).cloned().flatten().unwrap_or_default()
    }

    #[inline]
    pub fn row(&self, state: StateId) -> &[T] {
        let range = self.range(state);
        &self.edges[range.start as usize..range.end as usize]
    }

    #[inline]
    pub fn all(&self) -> &[T] {
        &self.edges
    }
}
