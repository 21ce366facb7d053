//! Sequences and maps as words, and the built-in functions on all collections.

use std::ops::{Deref, Range};

use super::Worker;
use super::inline::{Items, Map, Sequence};
use super::store::Store;
use super::word::{Header, Kind, Sort, Word};
use crate::cspm::builtin::Builtin;

/// Longer sequences are left to the interpreter. Every tail would be a copy here.
pub const SEQUENCE_LIMIT: usize = 2048;

/// The items of a collection, as a node has them.
pub enum Contents<'r> {
    Node(&'r [Word]),
    Inline(Items),
}

impl Deref for Contents<'_> {
    type Target = [Word];

    fn deref(&self) -> &[Word] {
        match self {
            Contents::Node(items) => items,
            Contents::Inline(items) => items,
        }
    }
}

/// A sequence whose items are read in place.
#[derive(Clone, Copy)]
pub enum Indexed<'r> {
    Node(&'r [Word]),
    Inline(Sequence, &'r Store),
}

impl Indexed<'_> {
    #[inline(always)]
    pub fn len(self) -> usize {
        match self {
            Indexed::Node(items) => items.len(),
            Indexed::Inline(sequence, _) => sequence.length as usize,
        }
    }

    #[inline(always)]
    pub fn at(self, position: usize) -> Word {
        match self {
            Indexed::Node(items) => items[position],
            Indexed::Inline(sequence, store) => sequence.get(position as u32, store),
        }
    }

    #[inline(always)]
    pub fn items(self) -> impl Iterator<Item = Word> {
        (0..self.len()).map(move |position| self.at(position))
    }
}

pub fn operation(builtin: Builtin) -> Word {
    Word::new(Sort::Tag, builtin as u64)
}

impl<'r> Worker<'r> {
    /// Of a node alone.
    #[inline(always)]
    pub(super) fn items_of(&self, word: Word, kind: Kind) -> Option<&'r [Word]> {
        if word.sort() != Sort::Node {
            return None;
        }
        let node = self.node(word);
        (node.header.kind() == kind).then_some(node.items)
    }

    pub(super) fn contents(&self, word: Word, kind: Kind) -> Option<Contents<'r>> {
        match self.store().spelled_out(word) {
            Some((found, items)) => (found == kind).then_some(Contents::Inline(items)),
            None => self.items_of(word, kind).map(Contents::Node),
        }
    }

    #[inline(always)]
    pub(super) fn sequence(&self, word: Word) -> Option<Indexed<'r>> {
        match Sequence::of(word) {
            Some(sequence) => Some(Indexed::Inline(sequence, self.store())),
            None => self.items_of(word, Kind::Seq).map(Indexed::Node),
        }
    }

    /// `word` and `sequence` are the same value.
    #[inline(always)]
    pub(super) fn slice(&mut self, word: Word, sequence: Indexed<'r>, range: Range<usize>) -> Option<Word> {
        match sequence {
            Indexed::Inline(sequence, _) => Some(sequence.slice(range.start as u32..range.end as u32).word()),
            Indexed::Node(items) => {
                let ends = Word::new(Sort::Small, (range.start as u64) << 30 | range.end as u64);
                self.cached(ends, word, word, |this| this.make(Kind::Seq, &[&items[range]]))
            }
        }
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

    #[inline(never)]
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
    pub(super) fn sequence_of_one(&mut self, item: Word) -> Option<Word> {
        match Sequence::singleton(item, self.store()) {
            Some(sequence) => Some(sequence.word()),
            None => self.make(Kind::Seq, &[&[item]]),
        }
    }

    pub(super) fn append(&mut self, left: Word, right: Word) -> Option<Word> {
        if let (Some(left), Some(right)) = (Sequence::of(left), Sequence::of(right))
            && let Some(both) = left.append(right)
        {
            return Some(both.word());
        }
        self.cached(operation(Builtin::AllSeqs), left, right, |this| {
            this.make(Kind::Seq, &[&this.contents(left, Kind::Seq)?, &this.contents(right, Kind::Seq)?])
        })
    }

    pub(super) fn updated(&mut self, map: Word, key: Word, value: Word) -> Option<Word> {
        if let Some(updated) = Map::of(map).and_then(|map| map.with(key, value, self.store())) {
            return Some(updated.word());
        }
        let contents = self.contents(map, Kind::Map)?;
        let entries = contents.as_chunks::<2>().0;
        let (before, after) = match entries.binary_search_by_key(&key, |entry| entry[0]) {
            Ok(position) if entries[position][1] == value => return Some(map),
            Ok(position) => (&entries[..position], &entries[position + 1..]),
            Err(position) => entries.split_at(position),
        };
        self.make(Kind::Map, &[before.as_flattened(), &[key, value], after.as_flattened()])
    }

    /// The inner `None` is a key that the map lacks.
    #[inline(always)]
    fn look_up(&self, map: Word, key: Word) -> Option<Option<Word>> {
        if let Some(map) = Map::of(map) {
            return Some(map.get(key, self.store()));
        }
        let entries = self.items_of(map, Kind::Map)?.as_chunks::<2>().0;
        Some(entries.binary_search_by_key(&key, |entry| entry[0]).ok().map(|position| entries[position][1]))
    }

    fn deleted(&mut self, map: Word, key: Word) -> Option<Word> {
        if let Some(map) = Map::of(map) {
            return Some(map.without(key, self.store()).word());
        }
        let entries = self.items_of(map, Kind::Map)?.as_chunks::<2>().0;
        let Ok(position) = entries.binary_search_by_key(&key, |entry| entry[0]) else { return Some(map) };
        self.make(Kind::Map, &[entries[..position].as_flattened(), entries[position + 1..].as_flattened()])
    }

    #[inline(always)]
    pub(super) fn unary(&mut self, builtin: Builtin, argument: Word) -> Option<Word> {
        match builtin {
            Builtin::Card => Some(Word::count(self.size(argument)?)),
            Builtin::Empty => argument.is_data().then(|| Word::bool(argument == Word::EMPTY_SET)),
            Builtin::Length => Some(Word::count(self.sequence(argument)?.len())),
            Builtin::Null => Some(Word::bool(self.sequence(argument)?.len() == 0)),
            Builtin::Head => self.sequence(argument)?.items().next(),
            Builtin::Tail => {
                let sequence = self.sequence(argument).filter(|sequence| sequence.len() > 0)?;
                self.slice(argument, sequence, 1..sequence.len())
            }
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
            Builtin::ToSet => {
                self.stack.extend(self.sequence(argument)?.items());
                self.pop_set(start)
            }
            Builtin::ToSeq => self.make(Kind::Seq, &[&self.ascending(argument)?]),
            Builtin::Concat => {
                for sequence in self.sequence(argument)?.items() {
                    self.stack.extend(self.sequence(sequence)?.items());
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
                sets.try_fold(first, |all, set| self.combine(Builtin::Inter, all, set))
            }
            Builtin::MapFromList => {
                for pair in self.sequence(argument)?.items() {
                    self.stack.extend_from_slice(self.items_of(pair, Kind::Tuple)?);
                }
                self.pop_map(start)
            }
            Builtin::MapToList => {
                let mut entries = self.contents(argument, Kind::Map)?.as_chunks::<2>().0.to_vec();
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
        match builtin {
            Builtin::Union | Builtin::Inter | Builtin::Diff => self.combine(builtin, left, right),
            _ => self.other_binary(builtin, left, right),
        }
    }

    fn other_binary(&mut self, builtin: Builtin, left: Word, right: Word) -> Option<Word> {
        if !left.is_data() || !right.is_data() {
            return None;
        }
        match builtin {
            Builtin::Member => self.is_member(left, right).map(Word::bool),
            Builtin::Elem => Some(Word::bool(self.sequence(right)?.items().any(|item| item == left))),
            Builtin::MapLookup => self.look_up(left, right)?,
            Builtin::MapMember => Some(Word::bool(self.look_up(left, right)?.is_some())),
            Builtin::MapDelete => self.deleted(left, right),
            Builtin::MapUpdateMultiple => self.sequence(right)?.items().try_fold(left, |map, pair| {
                let pair = self.items_of(pair, Kind::Tuple)?;
                self.updated(map, pair[0], pair[1])
            }),
            _ => None,
        }
    }
}
