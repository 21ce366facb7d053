//! Sets as words.

use super::Worker;
use super::collections::operation;
use super::inline::Set;
use super::store::Store;
use super::word::{Header, Kind, Sort, Word};
use crate::cspm::builtin::Builtin;
use crate::lts::is_subset;

/// The members of a set, in no particular order.
#[derive(Clone)]
pub enum Members<'r> {
    Inline(Set, &'r Store),
    Listed(std::slice::Iter<'r, Word>),
}

impl Iterator for Members<'_> {
    type Item = Word;

    #[inline(always)]
    fn next(&mut self) -> Option<Word> {
        match self {
            Members::Inline(set, store) => set.pop(store),
            Members::Listed(members) => members.next().copied(),
        }
    }
}

/// The union, intersection or difference of two bit masks.
#[inline(always)]
fn combine_bits(builtin: Builtin, left: u64, right: u64) -> u64 {
    match builtin {
        Builtin::Union => left | right,
        Builtin::Inter => left & right,
        _ => left & !right,
    }
}

impl<'r> Worker<'r> {
    #[inline(always)]
    pub(super) fn members(&self, set: Word) -> Option<Members<'r>> {
        match Set::of(set) {
            Some(set) => Some(Members::Inline(set, self.store())),
            None => Some(Members::Listed(self.items_of(set, Kind::Set)?.iter())),
        }
    }

    pub(super) fn size(&self, set: Word) -> Option<usize> {
        Some(match self.members(set)? {
            Members::Inline(set, _) => set.bits.count_ones() as usize,
            Members::Listed(members) => members.len(),
        })
    }

    #[inline(always)]
    pub(super) fn is_member(&self, member: Word, set: Word) -> Option<bool> {
        if !member.is_data() {
            return None;
        }
        Some(match self.members(set)? {
            Members::Inline(set, store) => set.contains(member, store),
            Members::Listed(members) => members.as_slice().binary_search(&member).is_ok(),
        })
    }

    pub(super) fn is_subset(&self, small: Word, large: Word) -> Option<bool> {
        Some(match (self.members(small)?, self.members(large)?) {
            (Members::Inline(small, _), Members::Inline(large, _)) => {
                small.shared_family(large).is_some() && small.bits & !large.bits == 0
            }
            (Members::Listed(small), Members::Listed(large)) => is_subset(small.as_slice(), large.as_slice()),
            (mut small, _) => small.all(|member| self.is_member(member, large) == Some(true)),
        })
    }

    /// The set of the words from `start` on, which it pops.
    pub(super) fn pop_set(&mut self, start: usize) -> Option<Word> {
        if let Some(set) = self.store().inline(Kind::Set, &self.stack[start..]) {
            self.stack.truncate(start);
            return Some(set);
        }
        self.stack[start..].sort_unstable();
        let mut end = start + 1;
        for position in start + 1..self.stack.len() {
            if self.stack[position] != self.stack[end - 1] {
                self.stack[end] = self.stack[position];
                end += 1;
            }
        }
        self.stack.truncate(end);
        self.pop_node(Header::new(Kind::Set, 0, end - start), start)
    }

    #[inline(always)]
    pub(super) fn singleton(&mut self, member: Word) -> Option<Word> {
        let number = member.0.rotate_right(3);
        if number < Word::PAYLOAD_BITS.into() {
            return Some(Word::new(Sort::Small, 1 << number));
        }
        self.other_singleton(member)
    }

    fn other_singleton(&mut self, member: Word) -> Option<Word> {
        if !member.is_data() {
            return None;
        }
        if let Some(set) = Set::singleton(member, self.store()) {
            return Some(set.word());
        }
        self.cached(operation(Builtin::PowerSet), member, member, |this| this.make(Kind::Set, &[&[member]]))
    }

    /// The union, intersection or difference.
    #[inline(always)]
    pub(super) fn combine(&mut self, builtin: Builtin, left: Word, right: Word) -> Option<Word> {
        if left.sort() == Sort::Small && right.sort() == Sort::Small {
            return Some(Word::new(Sort::Small, combine_bits(builtin, left.payload(), right.payload())));
        }
        self.combine_others(builtin, left, right)
    }

    fn combine_others(&mut self, builtin: Builtin, left: Word, right: Word) -> Option<Word> {
        if let (Some(left), Some(right)) = (Set::of(left), Set::of(right))
            && let Some(family) = left.shared_family(right)
        {
            return Some(Set { family, bits: combine_bits(builtin, left.bits, right.bits) }.word());
        }
        self.cached(operation(builtin), left, right, |this| this.merge(builtin, left, right))
    }

    fn merge(&mut self, builtin: Builtin, left: Word, right: Word) -> Option<Word> {
        let ours = self.contents(left, Kind::Set)?;
        let theirs = self.contents(right, Kind::Set)?;
        let mut theirs = theirs.iter().copied().peekable();
        let start = self.stack.len();
        for &member in ours.iter() {
            while let Some(earlier) = theirs.next_if(|&other| other < member) {
                if builtin == Builtin::Union {
                    self.stack.push(earlier);
                }
            }
            let is_shared = theirs.next_if_eq(&member).is_some();
            if builtin == Builtin::Union || is_shared == (builtin == Builtin::Inter) {
                self.stack.push(member);
            }
        }
        if builtin == Builtin::Union {
            self.stack.extend(theirs);
        }
        self.pop_node(Header::new(Kind::Set, 0, self.stack.len() - start), start)
    }
}
