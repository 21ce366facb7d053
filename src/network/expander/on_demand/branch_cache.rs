//! The steps of one branch of a choice, remembered by the bits of the state that it reads.

use hashbrown::HashTable;

use crate::cspm::compiled::store::mix;
use crate::event::Event;
use crate::network::expander::Moves;

/// The misses after which a cache has to show some hits.
const PROBATION: usize = 1 << 15;

pub struct BranchCache {
    /// The branch's place in its choice.
    pub number: usize,
    /// Masks, as long as a state.
    reads: Vec<u64>,
    writes: Vec<u64>,
    /// Where each entry starts.
    index: HashTable<u32>,
    /// An entry is its key, a count, and then for each step the event and the bits that it writes.
    entries: Vec<u64>,
    /// The most words of entries.
    limit: usize,
    hits: usize,
    misses: usize,
}

#[inline(always)]
fn hash(state: &[u64], reads: &[u64]) -> u64 {
    state.iter().zip(reads).fold(0, |hash, (word, mask)| mix(hash, word & mask))
}

impl BranchCache {
    pub fn new(number: usize, reads: Vec<u64>, writes: Vec<u64>, limit: usize) -> BranchCache {
        BranchCache {
            number,
            reads,
            writes,
            index: HashTable::new(),
            entries: Vec::new(),
            limit,
            hits: 0,
            misses: 0,
        }
    }

    /// Adds the branch's steps from the state, if they are known.
    #[inline(always)]
    pub fn replay(&mut self, state: &[u64], moves: &mut Moves) -> bool {
        let words = state.len();
        let reads = &self.reads[..words];
        let writes = &self.writes[..words];
        let has_key = |&start: &u32| {
            let key = &self.entries[start as usize..][..words];
            (0..words).all(|word| key[word] == state[word] & reads[word])
        };
        let Some(&start) = self.index.find(hash(state, reads), has_key) else { return false };
        let entry = &self.entries[start as usize + words..];
        for step in entry[1..][..entry[0] as usize * (1 + words)].chunks_exact(1 + words) {
            moves.events.push(Event(step[0] as u32));
            for word in 0..words {
                moves.successors.push(state[word] & !writes[word] | step[1 + word]);
            }
        }
        self.hits += 1;
        true
    }

    /// Takes the moves from `first` on as the branch's steps. It gives false once the cache is not worth keeping.
    pub fn remember(&mut self, state: &[u64], moves: &Moves, first: usize) -> bool {
        self.misses += 1;
        if self.misses >= PROBATION.min(self.limit) && 4 * self.hits < self.misses {
            return false;
        }
        if self.entries.len() > self.limit {
            self.index.clear();
            self.entries.clear();
            self.hits = 0;
            self.misses = 0;
        }
        let words = state.len();
        let successors = moves.successors[first * words..].chunks_exact(words);
        // Such a target is another kind of state, or its values do not fit their lanes.
        let changes_more =
            |next: &[u64]| (0..words).any(|word| (next[word] ^ state[word]) & !self.writes[word] != 0);
        if successors.clone().any(changes_more) {
            return true;
        }
        let start = self.entries.len() as u32;
        self.entries.extend(state.iter().zip(&self.reads).map(|(word, mask)| word & mask));
        self.entries.push(successors.len() as u64);
        for (event, next) in moves.events[first..].iter().zip(successors) {
            self.entries.push(event.0.into());
            self.entries.extend(next.iter().zip(&self.writes).map(|(word, mask)| word & mask));
        }
        let rehash = |&start: &u32| hash(&self.entries[start as usize..], &self.reads);
        self.index.insert_unique(hash(state, &self.reads), start, rehash);
        true
    }
}
