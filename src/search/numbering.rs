//! Numbers states in order of arrival.

use crate::cpu::{prefer_huge_pages, prefetch};

pub struct Numbering {
    words: usize,
    states: Vec<u64>,
    count: usize,
    /// A state's hash, and one more than its number. With linear probing from the hash's high bits.
    slots: Vec<[u32; 2]>,
}

impl Numbering {
    pub fn new(words: usize) -> Numbering {
        Numbering { words, states: Vec::new(), count: 0, slots: vec![[0; 2]; 16] }
    }

    #[inline(always)]
    pub fn hash(state: &[u64]) -> u32 {
        let hash = state.iter().fold(0, |hash: u64, &word| {
            let product = u128::from(hash ^ word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
            product as u64 ^ (product >> 64) as u64
        });
        (hash.wrapping_mul(0xa076_1d64_78bd_642f) >> 32) as u32
    }

    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }

    /// Asks for the slot that a look-up will start at.
    #[inline(always)]
    pub fn prefetch(&self, hash: u32) {
        prefetch(self.slots.as_ptr().wrapping_add(self.home(hash)));
    }

    /// The number of the state, or else the slot that it would have.
    #[inline(always)]
    fn probe(&self, hash: u32, state: &[u64]) -> Result<u32, usize> {
        let mut position = self.home(hash);
        loop {
            match self.slots[position] {
                [_, 0] => return Err(position),
                [known, next]
                    if known == hash
                        && self.states[(next - 1) as usize * state.len()..]
                            .iter()
                            .zip(state)
                            .all(|(a, b)| a == b) =>
                {
                    return Ok(next - 1);
                }
                _ => position = (position + 1) & (self.slots.len() - 1),
            }
        }
    }

    /// The number of `state`, and whether it is new.
    #[inline]
    pub fn insert(&mut self, state: &[u64]) -> (u32, bool) {
        self.insert_hashed(Numbering::hash(state), state)
    }

    #[inline(always)]
    pub fn insert_hashed(&mut self, hash: u32, state: &[u64]) -> (u32, bool) {
        let position = match self.probe(hash, state) {
            Ok(number) => return (number, false),
            Err(position) => position,
        };
        self.states.extend_from_slice(state);
        self.count += 1;
        self.slots[position] = [hash, self.count as u32];
        if 2 * self.count > self.slots.len() && self.slots.len() <= u32::MAX as usize {
            self.grow();
        }
        (self.count as u32 - 1, true)
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![[0; 2]; 2 * self.slots.len()];
        prefer_huge_pages(&larger);
        for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot[1] != 0) {
            let mut position = self.home(slot[0]);
            while self.slots[position][1] != 0 {
                position = (position + 1) & (self.slots.len() - 1);
            }
            self.slots[position] = slot;
        }
        self.states.reserve(self.states.len());
        prefer_huge_pages(&self.states);
    }

    #[inline]
    pub fn find(&self, state: &[u64]) -> Option<u32> {
        self.find_hashed(Numbering::hash(state), state)
    }

    #[inline(always)]
    pub fn find_hashed(&self, hash: u32, state: &[u64]) -> Option<u32> {
        self.probe(hash, state).ok()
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
        self.count
    }
}
