//! Sets of states: one under construction, and a table of finished ones.

use hashbrown::HashTable;

use super::StateId;

/// An unsorted set that is cleared in constant time. Its hash does not depend on the order of insertion,
/// so it can be looked up without being sorted.
pub struct StateSet {
    stamps: Vec<u32>,
    stamp: u32,
    states: Vec<StateId>,
    hash: u64,
}

impl Default for StateSet {
    fn default() -> Self {
        StateSet { stamps: Vec::new(), stamp: 1, states: Vec::new(), hash: 0 }
    }
}

impl StateSet {
    pub fn clear(&mut self) {
        if self.stamp == u32::MAX {
            self.stamps.clear();
            self.stamp = 0;
        }
        self.stamp += 1;
        self.states.clear();
        self.hash = 0;
    }

    /// Whether the state is new.
    #[inline]
    pub fn insert(&mut self, state: StateId) -> bool {
        if state.index() >= self.stamps.len() {
            self.stamps.resize(state.index() + 1, 0);
        }
        let new = std::mem::replace(&mut self.stamps[state.index()], self.stamp) != self.stamp;
        if new {
            self.states.push(state);
            let spread = (u64::from(state.0) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            self.hash = self.hash.wrapping_add((spread ^ spread >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93));
        }
        new
    }

    #[inline]
    pub fn contains(&self, state: StateId) -> bool {
        self.stamps.get(state.index()) == Some(&self.stamp)
    }

    /// The members, in order of insertion.
    #[inline]
    pub fn states(&self) -> &[StateId] {
        &self.states
    }

    pub(super) fn key(&self) -> SetKey {
        SetKey { len: self.states.len(), hash: self.hash ^ self.hash >> 32 }
    }
}

/// Stands for the members that a [`StateSet`] had at one moment, until it is cleared.
#[derive(Clone, Copy)]
pub(super) struct SetKey {
    pub len: usize,
    hash: u64,
}

/// Distinct sets, each sorted, numbered in order of arrival.
#[derive(Default)]
pub(super) struct SetTable {
    members: Vec<StateId>,
    ends: Vec<usize>,
    index: HashTable<(u64, usize)>,
}

impl SetTable {
    #[inline]
    pub fn get(&self, number: usize) -> &[StateId] {
        &self.members[number.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[number]]
    }

    pub fn find(&self, set: &StateSet) -> Option<usize> {
        let key = set.key();
        let same = |members: &[StateId]| members.len() == key.len && members.iter().all(|&s| set.contains(s));
        self.index.find(key.hash, |&(hash, number)| hash == key.hash && same(self.get(number))).map(|it| it.1)
    }

    /// Adds what `set` held when `key` was taken, which must not be in the table.
    pub fn add(&mut self, set: &StateSet, key: SetKey) -> usize {
        let number = self.ends.len();
        let start = self.members.len();
        self.members.extend_from_slice(&set.states[..key.len]);
        self.members[start..].sort_unstable();
        self.ends.push(self.members.len());
        self.index.insert_unique(key.hash, (key.hash, number), |entry| entry.0);
        number
    }
}
