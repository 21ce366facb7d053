//! Sequences, sets and maps that fit in a word, as a row of cells. No such collection is ever a node.
//!
//! A sequence has the code of each item in turn. A set has a bit for each code, and a map a cell for the code of
//! each key, with one more than the code of its value. Cells are as narrow as they can be.

use std::ops::Range;

use smallvec::SmallVec;

use super::dictionary::{CODE_BITS, FAMILY_BITS, Family};
use super::store::Store;
use super::word::{Kind, Sort, Word};

// From the lowest bit up: the kind, the width, the family, for a map that of its keys, and the cells.
const KINDS: [Kind; 4] = [Kind::Seq, Kind::Set, Kind::Map, Kind::Map];
const WIDTH_SHIFT: u32 = 2;
const FAMILY_SHIFT: u32 = WIDTH_SHIFT + CODE_BITS.ilog2();
const CELLS_SHIFT: u32 = FAMILY_SHIFT + FAMILY_BITS;
/// One more bit marks the end of a sequence.
const ROOM: u32 = Word::PAYLOAD_BITS - CELLS_SHIFT - 1;
const MAP_ROOM: u32 = Word::PAYLOAD_BITS - CELLS_SHIFT - FAMILY_BITS;

/// For each width, the top bit of every cell.
const TOPS: [u64; CODE_BITS as usize + 1] = {
    let mut tops = [0; CODE_BITS as usize + 1];
    let mut width = 1;
    while width < tops.len() {
        let mut top = width - 1;
        while top < 64 {
            tops[width] |= 1 << top;
            top += width;
        }
        width += 1;
    }
    tops
};

pub type Items = SmallVec<[Word; 16]>;

#[inline(always)]
fn ones(count: u32) -> u64 {
    (1 << count) - 1
}

#[inline(always)]
fn width_of(cell: u64) -> u32 {
    (cell | 1).ilog2() + 1
}

#[derive(Clone, Copy)]
struct Cells {
    bits: u64,
    width: u32,
}

impl Cells {
    #[inline(always)]
    fn get(self, position: u32) -> u64 {
        self.bits.unbounded_shr(position * self.width) & ones(self.width)
    }

    /// `None` if they would not fit in `room` bits.
    #[inline(always)]
    fn with_width(self, width: u32, room: u32) -> Option<Cells> {
        if width == self.width {
            return Some(self);
        }
        let mut rest = self.bits;
        let mut bits = 0;
        let mut shift = 0;
        while rest != 0 {
            if shift + width > room {
                return None;
            }
            bits |= (rest & ones(self.width)) << shift;
            rest >>= self.width;
            shift += width;
        }
        Some(Cells { bits, width })
    }

    #[inline(always)]
    fn narrowed(self) -> Cells {
        if self.bits & TOPS[self.width as usize] != 0 {
            return self;
        }
        let mut any = 0;
        let mut rest = self.bits;
        while rest != 0 {
            any |= rest;
            rest >>= self.width;
        }
        self.with_width(width_of(any & ones(self.width)), u64::BITS).expect("narrower cells fit")
    }
}

/// The parts that all three kinds have.
#[inline(always)]
fn split(word: Word, kind: Kind) -> Option<(Family, Cells)> {
    let payload = word.payload();
    if word.sort() != Sort::Inline || KINDS[(payload & 3) as usize] != kind {
        return None;
    }
    let width = (payload >> WIDTH_SHIFT) as u32 % CODE_BITS + 1;
    let family = Family((payload >> FAMILY_SHIFT & ones(FAMILY_BITS)) as u32);
    Some((family, Cells { bits: payload >> CELLS_SHIFT, width }))
}

#[inline(always)]
fn join(kind: u64, family: Family, Cells { bits, width }: Cells) -> Word {
    let heading = kind | u64::from(width - 1) << WIDTH_SHIFT | u64::from(family.0) << FAMILY_SHIFT;
    Word::new(Sort::Inline, heading | bits << CELLS_SHIFT)
}

#[derive(Clone, Copy)]
pub struct Sequence {
    family: Family,
    cells: Cells,
    pub length: u32,
}

impl Sequence {
    const EMPTY: Sequence =
        Sequence { family: Family::NUMBERS, cells: Cells { bits: 0, width: 1 }, length: 0 };

    #[inline(always)]
    pub fn of(word: Word) -> Option<Sequence> {
        let (family, Cells { bits, width }) = split(word, Kind::Seq)?;
        let end = (bits | 1).ilog2();
        Some(Sequence { family, cells: Cells { bits: bits & ones(end), width }, length: end / width })
    }

    #[inline(always)]
    pub fn singleton(item: Word, store: &Store) -> Option<Sequence> {
        let (family, code) = store.code(item)?;
        Some(Sequence { family, cells: Cells { bits: code, width: width_of(code) }, length: 1 })
    }

    #[inline(always)]
    pub fn word(self) -> Word {
        let Cells { bits, width } = self.cells;
        join(0, self.family, Cells { bits: bits | 1 << (self.length * width), width })
    }

    #[inline(always)]
    pub fn get(self, position: u32, store: &Store) -> Word {
        store.dictionary.value(self.family, self.cells.get(position))
    }

    #[inline(always)]
    pub fn slice(self, range: Range<u32>) -> Sequence {
        if range.is_empty() {
            return Sequence::EMPTY;
        }
        let Cells { bits, width } = self.cells;
        let length = range.end - range.start;
        let cells = Cells { bits: bits >> (range.start * width) & ones(length * width), width };
        Sequence { cells: cells.narrowed(), length, ..self }
    }

    /// `None` if the result is a node.
    #[inline(always)]
    pub fn append(self, other: Sequence) -> Option<Sequence> {
        if self.length == 0 || other.length == 0 {
            return Some(if self.length == 0 { other } else { self });
        }
        let width = self.cells.width.max(other.cells.width);
        let length = self.length + other.length;
        if self.family != other.family || length * width > ROOM {
            return None;
        }
        let front = self.cells.with_width(width, ROOM)?.bits;
        let back = other.cells.with_width(width, ROOM)?.bits;
        Some(Sequence { cells: Cells { bits: front | back << (self.length * width), width }, length, ..self })
    }
}

/// Small sets of numbers have a sort of their own, with room for more.
#[derive(Clone, Copy)]
pub struct Set {
    pub family: Family,
    pub bits: u64,
}

impl Set {
    #[inline(always)]
    pub fn of(word: Word) -> Option<Set> {
        if word.sort() == Sort::Small {
            return Some(Set { family: Family::NUMBERS, bits: word.payload() });
        }
        split(word, Kind::Set).map(|(family, cells)| Set { family, bits: cells.bits })
    }

    #[inline(always)]
    pub fn singleton(member: Word, store: &Store) -> Option<Set> {
        let (family, code) = store.code(member)?;
        let room = if family == Family::NUMBERS { Word::PAYLOAD_BITS } else { ROOM };
        (code < room.into()).then(|| Set { family, bits: 1 << code })
    }

    #[inline(always)]
    pub fn word(self) -> Word {
        if self.family == Family::NUMBERS || self.bits == 0 {
            Word::new(Sort::Small, self.bits)
        } else {
            join(1, self.family, Cells { bits: self.bits, width: 1 })
        }
    }

    /// The family in which the bits of both can be combined.
    #[inline(always)]
    pub fn shared_family(self, other: Set) -> Option<Family> {
        match (self.bits, other.bits) {
            (0, _) => Some(other.family),
            (_, 0) => Some(self.family),
            _ => (self.family == other.family).then_some(self.family),
        }
    }

    #[inline(always)]
    pub fn contains(self, member: Word, store: &Store) -> bool {
        Set::singleton(member, store).is_some_and(|it| it.family == self.family && it.bits & self.bits != 0)
    }

    /// Takes out the member with the least code.
    #[inline(always)]
    pub fn pop(&mut self, store: &Store) -> Option<Word> {
        if self.bits == 0 {
            return None;
        }
        let code = self.bits.trailing_zeros();
        self.bits &= self.bits - 1;
        Some(store.dictionary.value(self.family, code.into()))
    }
}

#[derive(Clone, Copy)]
pub struct Map {
    keys: Family,
    values: Family,
    cells: Cells,
}

impl Map {
    const EMPTY: Map =
        Map { keys: Family::NUMBERS, values: Family::NUMBERS, cells: Cells { bits: 0, width: 1 } };

    #[inline(always)]
    pub fn of(word: Word) -> Option<Map> {
        let (values, Cells { bits, width }) = split(word, Kind::Map)?;
        let keys = Family((bits & ones(FAMILY_BITS)) as u32);
        Some(Map { keys, values, cells: Cells { bits: bits >> FAMILY_BITS, width } })
    }

    #[inline(always)]
    pub fn word(self) -> Word {
        let bits = self.cells.bits << FAMILY_BITS | u64::from(self.keys.0);
        join(2, self.values, Cells { bits, ..self.cells })
    }

    /// The position of the key's cell, if that is in use.
    #[inline(always)]
    fn position(self, key: Word, store: &Store) -> Option<u32> {
        let (family, code) = store.code(key)?;
        (family == self.keys && self.cells.get(code as u32) != 0).then_some(code as u32)
    }

    #[inline(always)]
    pub fn get(self, key: Word, store: &Store) -> Option<Word> {
        Some(store.dictionary.value(self.values, self.cells.get(self.position(key, store)?) - 1))
    }

    #[inline(always)]
    pub fn without(self, key: Word, store: &Store) -> Map {
        let Some(position) = self.position(key, store) else { return self };
        let Cells { bits, width } = self.cells;
        match bits & !(ones(width) << (position * width)) {
            0 => Map::EMPTY,
            bits => Map { cells: Cells { bits, width }.narrowed(), ..self },
        }
    }

    /// `None` if the result is a node.
    #[inline(always)]
    pub fn with(self, key: Word, value: Word, store: &Store) -> Option<Map> {
        let others = self.without(key, store);
        let (keys, position) = store.code(key)?;
        let (values, code) = store.code(value)?;
        let width = others.cells.width.max(width_of(code + 1));
        let is_alike = others.cells.bits == 0 || (keys, values) == (others.keys, others.values);
        if !is_alike || width > CODE_BITS || (position as u32 + 1) * width > MAP_ROOM {
            return None;
        }
        let bits = others.cells.with_width(width, MAP_ROOM)?.bits | (code + 1) << (position as u32 * width);
        Some(Map { keys, values, cells: Cells { bits, width } })
    }
}

impl Store {
    /// The word for a collection with these items, if it is not a node. No key may come twice.
    #[inline(always)]
    pub fn inline(&self, kind: Kind, items: &[Word]) -> Option<Word> {
        let is_collection = matches!(kind, Kind::Seq | Kind::Set | Kind::Map);
        if is_collection && items.len() <= 2 * MAP_ROOM as usize { self.fit(kind, items) } else { None }
    }

    fn fit(&self, kind: Kind, items: &[Word]) -> Option<Word> {
        if kind == Kind::Seq {
            let mut sequence = Sequence::EMPTY;
            for &item in items {
                sequence = sequence.append(Sequence::singleton(item, self)?)?;
            }
            Some(sequence.word())
        } else if kind == Kind::Set {
            let mut set = Set { family: Family::NUMBERS, bits: 0 };
            for &member in items {
                let one = Set::singleton(member, self)?;
                set = Set { family: set.shared_family(one)?, bits: set.bits | one.bits };
            }
            Some(set.word())
        } else {
            let mut map = Map::EMPTY;
            for &[key, value] in items.as_chunks().0 {
                map = map.with(key, value, self)?;
            }
            Some(map.word())
        }
    }

    /// The kind and items that it would have as a node, unless it is one or is no collection.
    pub fn spelled_out(&self, word: Word) -> Option<(Kind, Items)> {
        if let Some(sequence) = Sequence::of(word) {
            return Some((
                Kind::Seq,
                (0..sequence.length).map(|position| sequence.get(position, self)).collect(),
            ));
        }
        let mut items = Items::new();
        if let Some(mut set) = Set::of(word) {
            items.extend(std::iter::from_fn(|| set.pop(self)));
            items.sort_unstable();
            return Some((Kind::Set, items));
        }
        let Map { keys, values, cells } = Map::of(word)?;
        for position in 0..width_of(cells.bits).div_ceil(cells.width) {
            if let Some(code) = cells.get(position).checked_sub(1) {
                items.push(self.dictionary.value(keys, position.into()));
                items.push(self.dictionary.value(values, code));
            }
        }
        items.as_chunks_mut::<2>().0.sort_unstable();
        Some((Kind::Map, items))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use proptest::prelude::*;

    use super::*;
    use crate::cspm::program::Program;
    use crate::lts::random::config;

    /// Numbers of every width, and characters, which need the dictionary.
    fn values(most: usize) -> impl Strategy<Value = Vec<Word>> {
        (0..18u32, any::<bool>()).prop_flat_map(move |(width, is_coded)| {
            let word = move |number: usize| match is_coded {
                true => Word::char(char::from_u32(number as u32 % 300).unwrap()),
                false => Word::count(number),
            };
            prop::collection::vec(
                (0..1usize << width, 0..3u32).prop_map(move |(n, less)| word(n >> less)),
                0..most,
            )
        })
    }

    fn items(word: Option<Word>, store: &Store) -> Option<Vec<Word>> {
        Some(store.spelled_out(word?).unwrap().1.to_vec())
    }

    proptest! {
        #![proptest_config(config(2000))]

        #[test]
        fn a_sequence_has_one_form(all in values(20), cut in 0..20usize) {
            let store = Store::new(&Program::default());
            let (front, back) = all.split_at(cut.min(all.len()));
            let fit = |items: &[Word]| store.inline(Kind::Seq, items);
            let whole = fit(&all);
            prop_assert!(whole.is_none() || items(whole, &store).as_ref() == Some(&all));
            let parts = fit(front).and_then(Sequence::of).zip(fit(back).and_then(Sequence::of));
            prop_assert_eq!(parts.and_then(|(front, back)| front.append(back)).map(Sequence::word), whole);
            if let Some(whole) = whole.and_then(Sequence::of) {
                prop_assert_eq!(Some(whole.slice(0..front.len() as u32).word()), fit(front));
                prop_assert_eq!(Some(whole.slice(front.len() as u32..whole.length).word()), fit(back));
            }
        }

        #[test]
        fn a_set_has_one_form(all in values(70)) {
            let store = Store::new(&Program::default());
            let word = store.inline(Kind::Set, &all);
            let sorted = Vec::from_iter(BTreeSet::from_iter(all));
            prop_assert_eq!(store.inline(Kind::Set, &sorted), word);
            prop_assert!(word.is_none() || items(word, &store) == Some(sorted));
        }

        #[test]
        fn a_map_has_one_form(keys in values(12), values in values(12)) {
            let store = Store::new(&Program::default());
            let flat = |map: &BTreeMap<Word, Word>| Vec::from_iter(map.iter().flat_map(|(&key, &value)| [key, value]));
            let mut plain = BTreeMap::new();
            let mut map = Map::EMPTY;
            for (number, (&key, &value)) in keys.iter().zip(&values).enumerate() {
                let next = if number % 4 == 3 {
                    plain.remove(&keys[number / 2]);
                    Some(map.without(keys[number / 2], &store))
                } else {
                    plain.insert(key, value);
                    map.with(key, value, &store)
                };
                prop_assert_eq!(next.map(Map::word), store.inline(Kind::Map, &flat(&plain)));
                let Some(next) = next else { break };
                map = next;
                prop_assert_eq!(items(Some(map.word()), &store), Some(flat(&plain)));
                prop_assert_eq!(map.get(key, &store), plain.get(&key).copied());
            }
        }
    }
}
