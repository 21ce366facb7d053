//! The edges of a graph that is explored on demand, in any order of its states.

use std::ops::Range;

use super::StateId;
use crate::budget::Spent;
use crate::cpu::prefer_huge_pages;

/// Edges are numbered in 32 bits.
pub const EDGE_LIMIT: usize = 1 << 31;

const NO_ROW: Range<u32> = u32::MAX..u32::MAX;

pub struct Rows<T> {
    /// For each state, where its edges are.
    ranges: Vec<Range<u32>>,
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
        self.ranges.get(state.index()).is_some_and(|range| *range != NO_ROW)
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
            self.ranges.resize(state.index() + 1, NO_ROW);
        }
        self.ranges[state.index()] = start..self.edges.len() as u32;
        Ok(())
    }

    /// Takes the rows of some states as they are. `ends` has where each ends among the edges.
    pub fn extend(&mut self, states: &[StateId], edges: &[T], ends: &[u32]) -> Result<(), Spent>
    where
        T: Copy,
    {
        let first = self.edges.len() as u32;
        if self.edges.len() + edges.len() > EDGE_LIMIT {
            return Err(Spent::Numbers);
        }
        if self.edges.capacity() < self.edges.len() + edges.len() {
            self.edges.reserve(edges.len());
            prefer_huge_pages(&self.edges);
        }
        self.edges.extend_from_slice(edges);
        if let Some(last) = states.last().filter(|last| self.ranges.len() <= last.index()) {
            self.ranges.resize(last.index() + 1, NO_ROW);
        }
        let mut start = first;
        for (state, end) in states.iter().zip(ends) {
            self.ranges[state.index()] = start..first + end;
            start = first + end;
        }
        Ok(())
    }

    /// The positions of a state's edges among [`Rows::all`]. It has none until it is expanded.
    #[inline]
    pub fn range(&self, state: StateId) -> Range<u32> {
        self.ranges
            .get(state.index())
            .filter(|range| range.start != NO_ROW.start)
            .cloned()
            .unwrap_or_default()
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
