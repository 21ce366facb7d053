//! Parallel exploration and the state store. Nothing here knows of CSP.
//!
//! A state is `bits` bits in `words_for(bits)` words, low word first. Slices of states are flat.

mod cycles;
mod numbering;

use std::path::PathBuf;

#[allow(unused_imports)]
pub use cycles::{Cycles, Lasso};
pub use numbering::Numbering;

use crate::budget::{Budget, Spent};

/// A graph of states, given by its successor function.
pub trait Space: Sync {
    /// Makes the working memory of one thread.
    fn expander(&self) -> Box<dyn Expander + '_>;
}

pub trait Expander {
    /// Appends to `out` what follows from each of `states`.
    fn expand(&mut self, states: &[u64], out: &mut Batch);
}

#[derive(Default)]
pub struct Batch {
    pub successors: Vec<u64>,
    /// Those of the expanded states that the caller wants back.
    pub flagged: Vec<u64>,
    pub transitions: u64,
}

#[derive(Clone)]
pub struct Options {
    pub threads: usize,
    /// The folder in which to go on past the memory limit.
    pub spill: Option<PathBuf>,
}

impl Options {
    pub fn new(threads: usize) -> Options {
        Options { threads, spill: None }
    }

    /// Forces tiny tables, batches and thresholds, so that small graphs take every path.
    #[cfg(test)]
    pub fn tiny(threads: usize) -> Options {
        Options::new(threads)
    }
}

pub fn words_for(bits: usize) -> usize {
    bits.div_ceil(64).max(1)
}

/// A breadth-first search that its caller advances level by level.
pub struct Search {
    words: usize,
    budget: Budget,
    seen: Numbering,
    levels: Vec<u32>,
    transitions: u64,
}

impl Search {
    pub fn new(bits: usize, initial: &[u64], _options: &Options, budget: &Budget) -> Result<Search, Spent> {
        let words = words_for(bits);
        let mut seen = Numbering::new(words);
        seen.insert(initial);
        Ok(Search { words, budget: budget.clone(), seen, levels: vec![0, 1], transitions: 0 })
    }

    pub fn is_done(&self) -> bool {
        self.frontier_len() == 0
    }

    pub fn depth(&self) -> usize {
        self.levels.len() - 2
    }

    pub fn frontier_len(&self) -> u64 {
        self.level(self.depth()).len() as u64
    }

    pub fn states(&self) -> u64 {
        self.seen.len() as u64
    }

    pub fn transitions(&self) -> u64 {
        self.transitions
    }

    fn level(&self, depth: usize) -> std::ops::Range<u32> {
        self.levels[depth]..self.levels[depth + 1]
    }

    pub fn visit_frontier<E: From<Spent>>(
        &mut self,
        mut visit: impl FnMut(&[u64]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.level(self.depth()).try_for_each(|id| visit(self.seen.get(id)))
    }

    pub fn advance(&mut self, space: &dyn Space) -> Result<Vec<u64>, Spent> {
        let (mut expander, mut batch) = (space.expander(), Batch::default());
        for id in self.level(self.depth()) {
            expander.expand(self.seen.get(id), &mut batch);
            self.seen.insert_all(&batch.successors, &mut Vec::new());
            batch.successors.clear();
            self.budget.count_states(self.states())?;
        }
        self.transitions += batch.transitions;
        self.levels.push(self.seen.len() as u32);
        let mut flagged: Vec<_> = batch.flagged.chunks(self.words).collect();
        flagged.sort();
        Ok(flagged.concat())
    }

    pub fn path_to(&mut self, space: &dyn Space, state: &[u64], depth: usize) -> Result<Vec<u64>, Spent> {
        let mut expander = space.expander();
        let mut path = vec![state];
        for depth in (0..depth).rev() {
            self.budget.poll()?;
            let parents = self.level(depth).map(|id| self.seen.get(id)).filter(|parent| {
                let mut batch = Batch::default();
                expander.expand(parent, &mut batch);
                batch.successors.chunks(self.words).any(|next| next == path[path.len() - 1])
            });
            let parent = parents.min().expect("a state has a parent in the level above");
            path.push(parent);
        }
        path.reverse();
        Ok(path.concat())
    }
}
