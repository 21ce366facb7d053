//! A compiled state as some bits of a network's state.
//!
//! The plainest way is the offset of the interned state. But where a process has about as many states as the
//! whole search, that stores each twice. Its values are then laid out in the bits themselves, by plans made
//! from a sample. A state that does not fit its plan is interned after all, so each has one packed form.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::firing::Listing;
use super::store::{Store, mix};
use super::word::{Header, Kind, Sort, Word};
use super::{Draft, Input, Speller, Worker};
use crate::budget::Spent;
use crate::digest::Digest;

const SAMPLE: usize = 1000;
const OFFSET_BITS: u32 = 32;
/// How far into a state's values a fingerprint looks.
const FINGERPRINT_DEPTH: u32 = 6;

/// Where one item of a state lies.
#[derive(Clone, Copy, Debug, Hash)]
struct Lane {
    word: usize,
    shift: u32,
    bits: u32,
    /// What is taken off first: the sort, and the least number. Without one, the sort is kept.
    base: Option<u64>,
}

impl Lane {
    /// It has more than the lane's bits if the item does not fit.
    #[inline(always)]
    fn code(&self, item: Word) -> u64 {
        match self.base {
            Some(base) => item.0.wrapping_sub(base).rotate_right(3),
            None => item.shortened(),
        }
    }

    /// An interned one lacks its hash.
    #[inline(always)]
    fn item(&self, bits: &[u64]) -> Word {
        let code = bits[self.word] >> self.shift & ((1 << self.bits) - 1);
        self.base.map_or(Word(code), |base| Word((code << 3).wrapping_add(base)))
    }
}

#[derive(Debug, Hash)]
struct Plan {
    header: Header,
    lanes: Vec<Lane>,
}

#[derive(Debug, Default)]
pub struct Packing {
    plans: Vec<Plan>,
    numbers: FxHashMap<Header, usize>,
    /// The lowest bits hold the number of the plan, or one more than the last for an offset.
    plan_bits: u32,
    /// The width of the first word. Any others are whole.
    pub first_bits: u32,
    pub words: usize,
}

/// The lanes that each kind of state in a sample needs.
#[derive(Debug)]
pub struct Survey(IndexMap<Header, Vec<Lane>, FxBuildHasher>);

/// The values that a sample has in one position of one kind of state.
type Column = FxHashSet<Word>;

/// With a base, any higher bit shows a value of another sort. Without, one is left for the number of the plan.
fn widest(base: Option<u64>) -> u32 {
    if base.is_some() { Word::PAYLOAD_BITS } else { u64::BITS - 1 }
}

/// It does not depend on the order in which threads have interned things or given them codes.
fn fingerprint(header: Header, items: &[Word], store: &Store, depth: u32) -> u64 {
    let of_item = |item: &Word| match store.spelled_out(*item) {
        None if !item.is_interned() => item.0,
        _ if depth == 0 => 0,
        Some((kind, items)) => fingerprint(Header::new(kind, 0, items.len()), &items, store, depth - 1),
        None => fingerprint(store.node(*item).header, store.node(*item).items, store, depth - 1),
    };
    let of_group = |group: &[Word]| group.iter().map(of_item).fold(header.0, mix);
    items.chunks(header.unordered_group()).map(of_group).fold(header.0, u64::wrapping_add)
}

/// A lane that is wide enough for the column and a good deal more.
fn lane_for(column: &Column, states: usize) -> Lane {
    let sort = column.iter().next().map_or(Sort::Int, |word| word.sort());
    let length = |number: u64| u64::BITS - number.leading_zeros();
    let is_mixed = |word: &Word| word.sort() != sort || word.is_interned() || sort == Sort::Inline;
    let (bits, base) = if column.iter().any(is_mixed) {
        let for_offsets = if 8 * column.len() > states { OFFSET_BITS + 3 } else { 27 };
        let bits = |word: &Word| if word.is_interned() { for_offsets } else { length(word.0) + 3 };
        (column.iter().map(bits).max().unwrap_or(0), None)
    } else if sort == Sort::Int {
        let numbers = || column.iter().filter_map(|word| word.as_int());
        let least = numbers().min().unwrap_or(0);
        let least = if least < -1 { least.saturating_mul(16).max(-1 << 59) } else { -1 };
        (length(numbers().max().unwrap_or(0).abs_diff(least)) + 2, Some((least << 3) as u64))
    } else {
        let greatest = column.iter().map(|word| word.payload()).max().unwrap_or(0);
        let margin = if sort == Sort::Scalar && greatest < 2 { 0 } else { 1 };
        (length(greatest | 1) + margin, Some(sort as u64))
    };
    Lane { word: 0, shift: 0, bits: bits.min(widest(base)), base }
}

/// Places the lanes in words that have so many bits `used` of their `sizes`, and shares out what is left.
fn place(lanes: &mut [Lane], mut used: Vec<u32>, sizes: &[u32]) -> Option<()> {
    let starts = used.clone();
    let mut widest_first: Vec<&mut Lane> = lanes.iter_mut().collect();
    widest_first.sort_by_key(|lane| std::cmp::Reverse(lane.bits));
    for lane in &mut widest_first {
        lane.word = (0..sizes.len()).max_by_key(|&word| sizes[word].saturating_sub(used[word]))?;
        used[lane.word] += lane.bits;
        if used[lane.word] > sizes[lane.word] {
            return None;
        }
    }
    for (word, mut shift) in starts.into_iter().enumerate() {
        let is_boolean = |lane: &Lane| lane.base == Some(Sort::Scalar as u64) && lane.bits == 1;
        let growing = lanes.iter().filter(|lane| lane.word == word && !is_boolean(lane)).count() as u32;
        for lane in lanes.iter_mut().filter(|lane| lane.word == word) {
            if !is_boolean(lane) {
                lane.bits = (lane.bits + (sizes[word] - used[word]) / growing).min(widest(lane.base));
            }
            lane.shift = shift;
            shift += lane.bits;
        }
    }
    Some(())
}

impl Packing {
    pub const MOST_WORDS: usize = 6;

    pub fn by_offset() -> Packing {
        Packing { first_bits: OFFSET_BITS, words: 1, ..Packing::default() }
    }

    /// `room` is what the rest of the network leaves free in some word.
    pub fn by_values(Survey(kinds): &Survey, room: u32) -> Packing {
        let plan_bits = usize::BITS - kinds.len().leading_zeros();
        let first_bits = if room >= plan_bits + OFFSET_BITS { room } else { u64::BITS };
        for words in 1..=Packing::MOST_WORDS {
            let mut sizes = vec![u64::BITS; words];
            let mut used = vec![0; words];
            sizes[0] = first_bits;
            used[0] = plan_bits;
            let plan = |(&header, lanes): (&Header, &Vec<Lane>)| {
                let mut lanes = lanes.clone();
                place(&mut lanes, used.clone(), &sizes)?;
                Some(Plan { header, lanes })
            };
            if let Some(plans) = kinds.iter().map(plan).collect::<Option<Vec<Plan>>>() {
                let numbers = kinds.keys().copied().zip(0..).collect();
                return Packing { plans, numbers, plan_bits, first_bits, words };
            }
        }
        Packing::by_offset()
    }

    pub fn plan_count(&self) -> usize {
        self.plans.len()
    }

    /// The number of the plan by which a state is packed, unless it is interned.
    #[inline(always)]
    pub fn plan_of(&self, bits: &[u64]) -> Option<usize> {
        Some((bits[0] & ((1 << self.plan_bits) - 1)) as usize).filter(|&plan| plan < self.plans.len())
    }

    pub fn header(&self, plan: usize) -> Header {
        self.plans[plan].header
    }

    /// Inverts the lanes of a set of items.
    pub fn flip_lanes(&self, plan: usize, items: u64, bits: &mut [u64]) {
        for (position, lane) in self.plans[plan].lanes.iter().enumerate() {
            if items >> position & 1 == 1 {
                bits[lane.word] ^= ((1 << lane.bits) - 1) << lane.shift;
            }
        }
    }

    #[inline(always)]
    fn by_plan(&self, header: Header, items: &[Word], bits: &mut [u64]) -> bool {
        let number = match self.plans.first() {
            None => return false,
            Some(plan) if plan.header == header => 0,
            Some(_) => match self.numbers.get(&header) {
                Some(&number) => number,
                None => return false,
            },
        };
        let mut first = number as u64;
        let mut excess = 0;
        for (lane, item) in self.plans[number].lanes.iter().zip(items) {
            let code = lane.code(*item);
            excess |= code >> lane.bits;
            if lane.word == 0 {
                first |= code << lane.shift;
            } else {
                bits[lane.word] |= code << lane.shift;
            }
        }
        bits[0] = first;
        excess == 0
    }

    /// As [`Packing::pack`], where a state takes one word.
    #[inline(always)]
    pub fn pack_one(&self, state: Draft, worker: &mut Worker) -> Result<u64, Spent> {
        if let Some(plan) = self.plans.first().filter(|plan| plan.header == state.header) {
            let mut bits = 0;
            let mut excess = 0;
            for (lane, &item) in plan.lanes.iter().zip(worker.items(state)) {
                let code = lane.code(item);
                excess |= code >> lane.bits;
                bits |= code << lane.shift;
            }
            if excess == 0 {
                return Ok(bits);
            }
        }
        let mut bits = [0];
        self.pack(state, worker, &mut bits)?;
        Ok(bits[0])
    }

    /// The bits must be zero.
    #[inline(always)]
    pub fn pack(&self, state: Draft, worker: &mut Worker, bits: &mut [u64]) -> Result<(), Spent> {
        if !self.by_plan(state.header, worker.items(state), bits) {
            let state = worker.intern(state).ok_or(Spent::Memory)?;
            self.by_word(state, bits);
        }
        Ok(())
    }

    pub fn pack_word(&self, state: Word, store: &Store, bits: &mut [u64]) {
        let node = store.node(state);
        if !self.by_plan(node.header, node.items, bits) {
            self.by_word(state, bits);
        }
    }

    /// The bits must be zero. `None` means that there is no memory.
    pub fn pack_items(&self, header: Header, items: &[Word], store: &Store, bits: &mut [u64]) -> Option<()> {
        if !self.by_plan(header, items, bits) {
            self.by_word(store.intern(header, items)?, bits);
        }
        Some(())
    }

    fn by_word(&self, state: Word, bits: &mut [u64]) {
        if bits.len() > 1 {
            bits.fill(0);
        }
        bits[0] = u64::from(state.offset()) << self.plan_bits | self.plans.len() as u64;
    }

    /// Gives the header, and replaces the items.
    #[inline(always)]
    pub fn unpack(&self, bits: &[u64], store: &Store, items: &mut Vec<Word>) -> Header {
        items.clear();
        let Some(plan) = self.plan_of(bits).map(|plan| &self.plans[plan]) else {
            let node = store.node(store.word_at((bits[0] >> self.plan_bits) as u32));
            items.extend_from_slice(node.items);
            return node.header;
        };
        items.extend(plan.lanes.iter().map(|lane| match lane.item(bits) {
            item if lane.base.is_none() && item.is_interned() => store.word_at(item.offset()),
            item => item,
        }));
        plan.header
    }

    /// The state, if it is packed by its offset.
    #[inline]
    pub fn interned(&self, bits: &[u64], store: &Store) -> Option<Word> {
        self.plan_of(bits).is_none().then(|| store.word_at((bits[0] >> self.plan_bits) as u32))
    }

    /// Whether these bits mean the same on every rank.
    #[inline(always)]
    pub fn is_sealed(&self, bits: &[u64], speller: &mut Speller) -> bool {
        let Some(plan) = self.plan_of(bits).map(|plan| &self.plans[plan]) else {
            return speller.is_sealed(Word::interned(Sort::Process, (bits[0] >> self.plan_bits) as u32, 0));
        };
        speller.is_sealed_header(plan.header)
            && plan.lanes.iter().all(|lane| speller.is_sealed(lane.item(bits)))
    }

    pub fn digest(&self) -> u64 {
        Digest::of((&self.plans, self.first_bits, self.words))
    }

    /// A hash that is the same on any number of threads.
    pub fn fingerprint(&self, bits: &[u64], store: &Store) -> u64 {
        let mut items = Vec::new();
        let header = self.unpack(bits, store, &mut items);
        fingerprint(header, &items, store, FINGERPRINT_DEPTH)
    }
}

impl Worker<'_> {
    pub fn survey(&mut self, start: Word) -> Result<Survey, Spent> {
        let sample = self.sample(start)?;
        let mut kinds = IndexMap::<Header, Vec<Column>, FxBuildHasher>::default();
        for &state in &sample {
            let node = self.node(state);
            let columns =
                kinds.entry(node.header).or_insert_with(|| vec![Column::default(); node.items.len()]);
            for (column, &item) in columns.iter_mut().zip(node.items) {
                column.insert(item);
            }
        }
        let lanes =
            |columns: Vec<Column>| columns.iter().map(|column| lane_for(column, sample.len())).collect();
        Ok(Survey(kinds.into_iter().map(|(header, columns)| (header, lanes(columns))).collect()))
    }

    /// Some states of a process on its own, from long random walks.
    fn sample(&mut self, start: Word) -> Result<IndexSet<Word, FxBuildHasher>, Spent> {
        let mut states = IndexSet::<_, FxBuildHasher>::from_iter([start]);
        let mut random = fastrand::Rng::with_seed(0);
        let mut state = start;
        let mut work = 0;
        while work < 20 * SAMPLE && states.len() < SAMPLE {
            let node = self.node(state);
            self.expand(node.header, node.items, Listing::Narrow)?;
            if let Some(&input) =
                random.choice(&self.inputs).filter(|_| random.bool() || self.steps.is_empty())
                && let Some(event) = self.some_completion(input, &mut random)
            {
                self.expand(node.header, node.items, Listing::Answers(event))?;
            }
            work += 10 + self.steps.len() / 8;
            // Alone it may go where no search would, so it keeps away from whatever could be costly.
            let target =
                random.choice(&self.steps).map(|step| step.target).filter(|&target| self.is_light(target));
            state = match target.filter(|_| random.u32(..200) > 0) {
                Some(target) => self.intern(target).ok_or(Spent::Memory)?,
                None => start,
            };
            states.insert(state);
        }
        Ok(states)
    }

    fn is_light(&self, state: Draft) -> bool {
        let is_small = |item: &Word| !item.is_interned() || self.node(*item).items.len() < 64;
        state.header.kind() != Kind::Term
            && state.header.length() < 64
            && self.items(state).iter().all(|item| item.sort() != Sort::Foreign && is_small(item))
    }

    fn some_completion(&mut self, input: Input, random: &mut fastrand::Rng) -> Option<Word> {
        let seed = random.u64(..);
        // The order of a restriction's members depends on the threads, so it is ignored.
        let event = self.ask(|bridge| bridge.some_completion(input.partial, seed));
        self.is_failing = false;
        event?
    }
}
