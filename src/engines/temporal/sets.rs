//! Bit sets over the states of an explored graph, made on all threads.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use bitvec::vec::BitVec;

use super::kripke::{Kripke, Transition, TransitionId};
use super::overlay::Step;
use crate::budget::Spent;
use crate::logic::Atom;
use crate::lts::StateId;
use crate::parallel;

pub type Bits = BitVec<u64>;

/// The items that a thread takes at once. It is a whole number of words.
pub const BLOCK: usize = if cfg!(test) { 64 } else { 1 << 14 };
/// Sweeps may look at each transition so many times, before it pays to index the transitions by target.
const SWEEPS: usize = if cfg!(test) { 1 } else { 5 };

/// A bit set that all threads add to. One atomic operation both adds a member and tells whether it is new.
pub struct SharedBits(Vec<AtomicU64>);

#[inline(always)]
pub fn has(bits: &Bits, index: usize) -> bool {
    bits.as_raw_slice()[index / 64] >> (index % 64) & 1 == 1
}

impl SharedBits {
    pub fn new(bits: &Bits) -> SharedBits {
        SharedBits(bits.as_raw_slice().iter().map(|&word| AtomicU64::new(word)).collect())
    }

    #[inline(always)]
    pub fn has(&self, index: usize) -> bool {
        self.0[index / 64].load(Relaxed) >> (index % 64) & 1 == 1
    }

    /// Says whether it is new.
    #[inline(always)]
    pub fn insert(&self, index: usize) -> bool {
        !self.has(index) && self.0[index / 64].fetch_or(1 << (index % 64), Relaxed) >> (index % 64) & 1 == 0
    }

    pub fn into_bits(self, length: usize) -> Bits {
        let mut bits = Bits::from_vec(self.0.into_iter().map(AtomicU64::into_inner).collect());
        bits.truncate(length);
        bits
    }
}

impl Kripke<'_> {
    /// The numbers below `count` that pass the test.
    pub(super) fn tabulate(&self, count: usize, test: impl Fn(usize) -> bool + Sync) -> Result<Bits, Spent> {
        let budget = self.budget;
        budget.reserve(count / 8)?;
        let mut words = vec![0u64; count.div_ceil(64)];
        parallel::for_each(self.threads(), words.chunks_mut(BLOCK / 64).enumerate(), |(block, words)| {
            for (number, word) in words.iter_mut().enumerate() {
                let first = block * BLOCK + 64 * number;
                for index in first..count.min(first + 64) {
                    *word |= u64::from(test(index)) << (index - first);
                }
            }
            budget.poll()
        })?;
        let mut bits = Bits::from_vec(words);
        bits.truncate(count);
        Ok(bits)
    }

    /// The states with a transition that passes the test.
    pub(super) fn having(
        &self,
        test: impl Fn(TransitionId, &Transition) -> bool + Sync,
    ) -> Result<Bits, Spent> {
        let rows = self.rows();
        self.tabulate(self.state_count(), |state| {
            let state = StateId::new(state);
            rows.range(state).zip(rows.row(state)).any(|(id, transition)| test(TransitionId(id), transition))
        })
    }

    /// Where an atom about the state is true.
    pub(super) fn satisfying(&self, atom: Atom) -> Result<Bits, Spent> {
        match atom {
            Atom::Offers(set) | Atom::OffersOther(set) => {
                let is_wanted = atom == Atom::Offers(set);
                let fits =
                    Vec::from_iter(self.labels().iter().map(|label| label.sets[set.index()] == is_wanted));
                self.having(|_, transition| fits[transition.label.index()] && !transition.is_hidden())
            }
            _ => Ok(self.states().map(|state| self.holds(atom, state, Step::Pass)).collect()),
        }
    }

    /// The goal, and the states that reach it by transitions that are kept.
    ///
    /// States are numbered breadth first, so most steps lead to a later state, and a few sweeps from the last to the
    /// first settle nearly all.
    pub(super) fn reaching(
        &self,
        goal: &Bits,
        keeps: impl Fn(TransitionId, &Transition) -> bool + Sync,
    ) -> Result<Bits, Spent> {
        let rows = self.rows();
        let budget = self.budget;
        let count = self.state_count();
        let members = SharedBits::new(goal);
        let work = AtomicUsize::new(0);
        while work.load(Relaxed) <= SWEEPS * (count + self.transition_count()) {
            let added = AtomicUsize::new(0);
            parallel::for_each(self.threads(), parallel::blocks(count, BLOCK).rev(), |block| {
                let mut looked_at = block.len() / 8 + 1;
                let mut new = 0;
                for state in block.rev().filter(|&state| !members.has(state)).map(StateId::new) {
                    let mut row = rows.range(state).zip(rows.row(state));
                    looked_at += 1 + row.len();
                    if row.any(|(id, transition)| {
                        members.has(transition.target.index()) && keeps(TransitionId(id), transition)
                    }) {
                        new += usize::from(members.insert(state.index()));
                    }
                }
                work.fetch_add(looked_at, Relaxed);
                added.fetch_add(new, Relaxed);
                budget.poll()
            })?;
            if added.into_inner() == 0 {
                return Ok(members.into_bits(count));
            }
        }
        self.reaching_by_index(members.into_bits(count), keeps)
    }

    fn reaching_by_index(
        &self,
        mut members: Bits,
        keeps: impl Fn(TransitionId, &Transition) -> bool,
    ) -> Result<Bits, Spent> {
        // Each kept transition from a state that is not yet a member, as its target and its source.
        let mut arrivals = Vec::new();
        for state in members.iter_zeros().map(StateId::new) {
            self.budget.poll()?;
            let kept = self.ids(state).zip(self.row(state)).filter(|(id, transition)| keeps(*id, transition));
            arrivals.extend(kept.map(|(_, transition)| (transition.target, state)));
        }
        arrivals.sort_unstable();
        let mut pending = Vec::from_iter(
            arrivals.iter().filter(|(target, _)| members[target.index()]).map(|arrival| arrival.1),
        );
        while let Some(state) = pending.pop() {
            self.budget.poll()?;
            if !members.replace(state.index(), true) {
                let later = &arrivals[arrivals.partition_point(|arrival| arrival.0 < state)..];
                pending
                    .extend(later.iter().take_while(|arrival| arrival.0 == state).map(|arrival| arrival.1));
            }
        }
        Ok(members)
    }
}
