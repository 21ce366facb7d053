//! Short codes for the values that go into collections, so that a small collection fits in a word.
//!
//! A value gets its code when one is first asked for. If its family is full by then it never gets one, so
//! every collection has a single form.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::store::{Store, mix};
use super::word::{Kind, Sort, Word};
use crate::cspm::program::{Declaration, Program};
use crate::parallel::lock;

pub const FAMILY_BITS: u32 = 4;
pub const CODE_BITS: u32 = 16;
const FAMILIES: usize = 1 << FAMILY_BITS;
/// The most codes of a family, numbers apart.
const FAMILY_SIZE: usize = 255;
const SLOTS: usize = 2 * FAMILIES * (FAMILY_SIZE + 1);

pub type Counts = [u32; FAMILIES];

/// Values of one type share a family. Types that happen to share one only get longer codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Family(pub u32);

impl Family {
    /// Each is its own code.
    pub const NUMBERS: Family = Family(0);
}

#[derive(Default)]
struct Slot {
    /// Zero while it is free.
    value: AtomicU64,
    /// In [`Dictionary::values`].
    position: AtomicU32,
}

pub struct Dictionary {
    slots: Box<[Slot]>,
    values: Box<[AtomicU64]>,
    counts: [AtomicU32; FAMILIES],
    writer: Mutex<()>,
    /// For each tag, the number of its datatype. Channels have 0.
    datatypes: Vec<u64>,
}

impl Dictionary {
    pub fn new(program: &Program) -> Dictionary {
        let mut datatypes = Vec::new();
        let mut count = 0;
        for declaration in &program.declarations {
            match declaration {
                Declaration::Channel { names, .. } => datatypes.extend(names.iter().map(|_| 0)),
                Declaration::Datatype { variants, .. } => {
                    count += 1;
                    datatypes.extend(variants.iter().map(|_| count));
                }
                _ => {}
            }
        }
        Dictionary {
            slots: (0..SLOTS).map(|_| Slot::default()).collect(),
            values: (0..FAMILIES * FAMILY_SIZE).map(|_| AtomicU64::new(0)).collect(),
            counts: Default::default(),
            writer: Mutex::new(()),
            datatypes,
        }
    }

    /// Its position, or else the slot in which it belongs.
    #[inline(always)]
    fn find(&self, value: Word) -> Result<usize, &Slot> {
        let mut number = mix(0, value.0) as usize;
        loop {
            let slot = &self.slots[number % SLOTS];
            match slot.value.load(Acquire) {
                0 => return Err(slot),
                known if known == value.0 => return Ok(slot.position.load(Relaxed) as usize),
                _ => number = number % SLOTS + 1,
            }
        }
    }

    fn add(&self, value: Word, family: usize) -> Option<usize> {
        if self.counts[family].load(Acquire) as usize == FAMILY_SIZE {
            // Another thread may just have given it the last code.
            return self.find(value).ok();
        }
        let _turn = lock(&self.writer);
        let slot = match self.find(value) {
            Ok(position) => return Some(position),
            Err(slot) => slot,
        };
        let count = self.counts[family].load(Relaxed);
        if count as usize == FAMILY_SIZE {
            return None;
        }
        let position = family * FAMILY_SIZE + count as usize;
        self.values[position].store(value.0, Release);
        slot.position.store(position as u32, Relaxed);
        slot.value.store(value.0, Release);
        self.counts[family].store(count + 1, Release);
        Some(position)
    }

    /// How many codes each family has given out.
    pub fn counts(&self) -> Counts {
        self.counts.each_ref().map(|count| count.load(Acquire))
    }

    #[inline(always)]
    pub fn value(&self, family: Family, code: u64) -> Word {
        match family {
            Family::NUMBERS => Word::new(Sort::Int, code),
            _ => Word(self.values[family.0 as usize * FAMILY_SIZE + code as usize].load(Acquire)),
        }
    }
}

impl Store {
    /// The value must be data.
    #[inline(always)]
    pub fn code(&self, value: Word) -> Option<(Family, u64)> {
        if value.sort() == Sort::Int {
            return (value.payload() >> CODE_BITS == 0).then(|| (Family::NUMBERS, value.payload()));
        }
        let position = self.dictionary.find(value).ok().or_else(|| self.new_code(value))?;
        Some((Family((position / FAMILY_SIZE) as u32), (position % FAMILY_SIZE) as u64))
    }

    #[inline(never)]
    fn new_code(&self, value: Word) -> Option<usize> {
        self.dictionary.add(value, 1 + self.type_number(value, 2) as usize % (FAMILIES - 1))
    }

    /// The same for all values of one type.
    fn type_number(&self, value: Word, depth: u32) -> u64 {
        let datatype = |tag: usize| 3 + self.dictionary.datatypes[tag];
        match value.sort() {
            Sort::Int => 0,
            Sort::Scalar => 1,
            Sort::Tag => datatype(value.payload() as usize),
            Sort::Node => {
                let node = self.node(value);
                match node.header.kind() {
                    Kind::Data => datatype(node.header.detail() as usize),
                    Kind::Tuple | Kind::Dot if depth > 0 => {
                        node.items.iter().fold(0, |hash, &item| mix(hash, self.type_number(item, depth - 1)))
                    }
                    _ => 2,
                }
            }
            _ => 2,
        }
    }
}
