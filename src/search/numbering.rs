//! Numbers states in order of arrival.

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

pub struct Numbering {
    words: usize,
    states: Vec<u64>,
    index: HashTable<u32>,
}

#[inline]
fn hash(state: &[u64]) -> u64 {
    state.iter().fold(0, |hash: u64, &word| {
        let product = u128::from(hash ^ word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    })
}

impl Numbering {
    pub fn new(words: usize) -> Numbering {
        Numbering { words, states: Vec::new(), index: HashTable::new() }
    }

    /// The number of `state`, and whether it is new.
    #[inline]
    pub fn insert(&mut self, state: &[u64]) -> (u32, bool) {
        let states = &self.states;
        let words = self.words;
        let next = self.index.len() as u32;
        let get = |&number: &u32| &states[number as usize * words..][..words];
        match self.index.entry(hash(state), |number| get(number).iter().eq(state), |number| hash(get(number)))
        {
            Entry::Occupied(entry) => (*entry.get(), false),
            Entry::Vacant(entry) => {
                entry.insert(next);
                self.states.extend_from_slice(state);
                (next, true)
            }
        }
    }

    #[inline]
    pub fn find(&self, state: &[u64]) -> Option<u32> {
        self.index.find(hash(state), |&number| self.get(number).iter().eq(state)).copied()
    }

    #[inline]
    pub fn get(&self, number: u32) -> &[u64] {
        &self.states[number as usize * self.words..][..self.words]
    }

    pub fn range(&self, numbers: std::ops::Range<u32>) -> &[u64] {
        &self.states[numbers.start as usize * self.words..numbers.end as usize * self.words]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u64]> {
        self.states.chunks_exact(self.words)
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }
}
