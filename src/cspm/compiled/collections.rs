//! Sets, sequences and maps as words.

use super::Worker;
use super::word::{Header, Kind, Sort, Word};
use crate::cspm::builtin::Builtin;
use crate::lts::is_subset;

/// Longer sequences are left to the interpreter. Every tail would be a copy here.
pub const SEQUENCE_LIMIT: usize = 2048;

/// The members of a set, in the order of their words.
#[derive(Clone)]
pub enum Members<'r> {
    Small(u64),
    Listed(std::slice::Iter<'r, Word>),
}

impl Iterator for Members<'_> {
    type Item = Word;

    #[inline(always)]
    fn next(&mut self) -> Option<Word> {
        match self {
            Members::Small(0) => None,
            Members::Small(bits) => {
                let least = bits.trailing_zeros();
                *bits &= *bits - 1;
                Some(Word::count(least as usize))
            }
            Members::Listed(members) => members.next().copied(),
        }
    }
}

/// Its bit in a small set.
#[inline(always)]
fn bit(member: Word) -> Option<u64> {
    let number = member.0.rotate_right(3);
    (number < Word::PAYLOAD_BITS.into()).then(|| 1 << number)
}

/// The set, if it is one of the small ones.
pub fn small_set(members: &[Word]) -> Option<Word> {
    let mut bits = 0;
    for &member in members {
        bits |= bit(member)?;
    }
    Some(Word::new(Sort::Small, bits))
}

fn operation(builtin: Builtin) -> Word {
    Word::new(Sort::Tag, builtin as u64)
}

impl<'r> Worker<'r> {
    #[inline(always)]
    pub(super) fn items_of(&self, word: Word, kind: Kind) -> Option<&'r [Word]> {
        if word.sort() != Sort::Node {
            return None;
        }
        let node = self.node(word);
        (node.header.kind() == kind).then_some(node.items)
    }

    #[inline(always)]
    pub(super) fn members(&self, set: Word) -> Option<Members<'r>> {
        if set.sort() == Sort::Small {
            return Some(Members::Small(set.payload()));
        }
        Some(Members::Listed(self.items_of(set, Kind::Set)?.iter()))
    }

    pub(super) fn size(&self, set: Word) -> Option<usize> {
        Some(match self.members(set)? {
            Members::Small(bits) => bits.count_ones() as usize,
            Members::Listed(members) => members.len(),
        })
    }

    #[inline(always)]
    pub(super) fn is_member(&self, member: Word, set: Word) -> Option<bool> {
        if !member.is_data() {
            return None;
        }
        Some(match self.members(set)? {
            Members::Small(bits) => bit(member).is_some_and(|bit| bits & bit != 0),
            Members::Listed(members) => members.as_slice().binary_search(&member).is_ok(),
        })
    }

    pub(super) fn is_subset(&self, small: Word, large: Word) -> Option<bool> {
        Some(match (self.members(small)?, self.members(large)?) {
            (Members::Small(small), Members::Small(large)) => small & !large == 0,
            (Members::Listed(small), Members::Listed(large)) => is_subset(small.as_slice(), large.as_slice()),
            (mut small, _) => small.all(|member| self.is_member(member, large) == Some(true)),
        })
    }

    /// The set of the words from `start` on, which it pops.
    pub(super) fn pop_set(&mut self, start: usize) -> Option<Word> {
        if let Some(set) = small_set(&self.stack[start..]) {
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

    pub(super) fn pop_sequence(&mut self, start: usize) -> Option<Word> {
        let length = self.stack.len() - start;
        if length > SEQUENCE_LIMIT {
            self.stack.truncate(start);
            return None;
        }
        self.pop_node(Header::new(Kind::Seq, 0, length), start)
    }

    /// From keys and values in turn. The last pair with a key wins.
    pub(super) fn pop_map(&mut self, start: usize) -> Option<Word> {
        let mut entries: Vec<[Word; 2]> = self.stack[start..].as_chunks().0.iter().rev().copied().collect();
        entries.sort_by_key(|entry| entry[0]);
        entries.dedup_by_key(|entry| entry[0]);
        self.stack.truncate(start);
        self.stack.extend_from_slice(entries.as_flattened());
        self.pop_node(Header::new(Kind::Map, 0, 2 * entries.len()), start)
    }

    pub(super) fn make(&mut self, kind: Kind, parts: &[&[Word]]) -> Option<Word> {
        let start = self.stack.len();
        for part in parts {
            self.stack.extend_from_slice(part);
        }
        match kind {
            Kind::Seq => self.pop_sequence(start),
            _ => self.pop_node(Header::new(kind, 0, self.stack.len() - start), start),
        }
    }

    #[inline(always)]
    pub(super) fn singleton(&mut self, member: Word) -> Option<Word> {
        if let Some(bit) = bit(member) {
            return Some(Word::new(Sort::Small, bit));
        }
        if !member.is_data() {
            return None;
        }
        self.cached(operation(Builtin::PowerSet), member, member, |this| this.make(Kind::Set, &[&[member]]))
    }

    pub(super) fn append(&mut self, left: Word, right: Word) -> Option<Word> {
        self.cached(operation(Builtin::AllSeqs), left, right, |this| {
            this.make(Kind::Seq, &[this.items_of(left, Kind::Seq)?, this.items_of(right, Kind::Seq)?])
        })
    }

    fn entries(&self, map: Word) -> Option<&'r [[Word; 2]]> {
        Some(self.items_of(map, Kind::Map)?.as_chunks().0)
    }

    pub(super) fn updated(&mut self, map: Word, key: Word, value: Word) -> Option<Word> {
        let entries = self.entries(map)?;
        let (before, after) = match entries.binary_search_by_key(&key, |entry| entry[0]) {
            Ok(position) if entries[position][1] == value => return Some(map),
            Ok(position) => (&entries[..position], &entries[position + 1..]),
            Err(position) => entries.split_at(position),
        };
        self.make(Kind::Map, &[before.as_flattened(), &[key, value], after.as_flattened()])
    }

    #[inline(always)]
    pub(super) fn unary(&mut self, builtin: Builtin, argument: Word) -> Option<Word> {
        match builtin {
            Builtin::Card => Some(Word::count(self.size(argument)?)),
            Builtin::Empty => argument.is_data().then(|| Word::bool(argument == Word::EMPTY_SET)),
            Builtin::Length => Some(Word::count(self.items_of(argument, Kind::Seq)?.len())),
            Builtin::Null => Some(Word::bool(self.items_of(argument, Kind::Seq)?.is_empty())),
            Builtin::Head => self.items_of(argument, Kind::Seq)?.first().copied(),
            _ => self.cached(operation(builtin), argument, argument, |this| {
                let start = this.stack.len();
                let result = this.convert(builtin, argument);
                this.stack.truncate(start);
                result
            }),
        }
    }

    /// The functions from one collection to another.
    fn convert(&mut self, builtin: Builtin, argument: Word) -> Option<Word> {
        let start = self.stack.len();
        match builtin {
            Builtin::Tail => self.make(Kind::Seq, &[self.items_of(argument, Kind::Seq)?.get(1..)?]),
            Builtin::ToSet => {
                self.stack.extend_from_slice(self.items_of(argument, Kind::Seq)?);
                self.pop_set(start)
            }
            Builtin::ToSeq => self.make(Kind::Seq, &[&self.ascending(argument)?]),
            Builtin::Concat => {
                for &sequence in self.items_of(argument, Kind::Seq)? {
                    self.stack.extend_from_slice(self.items_of(sequence, Kind::Seq)?);
                }
                self.pop_sequence(start)
            }
            Builtin::UnionAll => {
                for set in self.members(argument)? {
                    self.stack.extend(self.members(set)?);
                }
                self.pop_set(start)
            }
            Builtin::InterAll => {
                let mut sets = self.members(argument)?;
                let first = sets.next().unwrap_or(Word::EMPTY_SET);
                sets.try_fold(first, |all, set| self.binary(Builtin::Inter, all, set))
            }
            Builtin::MapFromList => {
                for &pair in self.items_of(argument, Kind::Seq)? {
                    self.stack.extend_from_slice(self.items_of(pair, Kind::Tuple)?);
                }
                self.pop_map(start)
            }
            Builtin::MapToList => {
                let mut entries = self.entries(argument)?.to_vec();
                entries.sort_unstable_by(|one, other| self.order(one[0], other[0]));
                for entry in entries {
                    let pair = self.make(Kind::Tuple, &[&entry])?;
                    self.stack.push(pair);
                }
                self.pop_sequence(start)
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn binary(&mut self, builtin: Builtin, left: Word, right: Word) -> Option<Word> {
        if left.sort() == Sort::Small && right.sort() == Sort::Small {
            match builtin {
                Builtin::Union => return Some(Word(left.0 | right.0)),
                Builtin::Diff => return Some(Word::new(Sort::Small, left.payload() & !right.payload())),
                Builtin::Inter => return Some(Word(left.0 & right.0)),
                _ => {}
            }
        }
        self.on_nodes(builtin, left, right)
    }

    fn on_nodes(&mut self, builtin: Builtin, left: Word, right: Word) -> Option<Word> {
        if !left.is_data() || !right.is_data() {
            return None;
        }
        match builtin {
            Builtin::Member => self.is_member(left, right).map(Word::bool),
            Builtin::Elem => Some(Word::bool(self.items_of(right, Kind::Seq)?.contains(&left))),
            Builtin::Union | Builtin::Inter | Builtin::Diff => {
                self.cached(operation(builtin), left, right, |this| this.merge(builtin, left, right))
            }
            Builtin::MapLookup | Builtin::MapMember | Builtin::MapDelete => {
                let entries = self.entries(left)?;
                match (builtin, entries.binary_search_by_key(&right, |entry| entry[0]).ok()) {
                    (Builtin::MapMember, position) => Some(Word::bool(position.is_some())),
                    (Builtin::MapLookup, position) => Some(entries[position?][1]),
                    (_, None) => Some(left),
                    (_, Some(position)) => {
                        let after = entries[position + 1..].as_flattened();
                        self.make(Kind::Map, &[entries[..position].as_flattened(), after])
                    }
                }
            }
            Builtin::MapUpdateMultiple => {
                self.items_of(right, Kind::Seq)?.iter().try_fold(left, |map, &pair| {
                    let pair = self.items_of(pair, Kind::Tuple)?;
                    self.updated(map, pair[0], pair[1])
                })
            }
            _ => None,
        }
    }

    fn merge(&mut self, builtin: Builtin, left: Word, right: Word) -> Option<Word> {
        let ours = self.members(left)?;
        let mut theirs = self.members(right)?.peekable();
        let start = self.stack.len();
        for member in ours {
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
        self.pop_set(start)
    }
}
