//! Numbers states in order of arrival.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

pub struct Numbering {
    words: usize,
    states: IndexSet<Box<[u64]>, FxBuildHasher>,
}

impl Numbering {
    pub fn new(words: usize) -> Numbering {
        Numbering { words, states: IndexSet::default() }
    }

    /// The number of `state`, and whether it is new.
    pub fn insert(&mut self, state: &[u64]) -> (u32, bool) {
        let (number, new) = self.states.insert_full(state.into());
        (number as u32, new)
    }

    /// Appends the number of each of `states` to `numbers`.
    pub fn insert_all(&mut self, states: &[u64], numbers: &mut Vec<u32>) {
        numbers.extend(states.chunks(self.words).map(|state| self.insert(state).0));
    }

    pub fn get(&self, number: u32) -> &[u64] {
        &self.states[number as usize]
    }

    pub fn len(&self) -> usize {
        self.states.len()
    }
}
