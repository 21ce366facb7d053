//! An exact set of keys for some consecutive shards: open addressing over buckets of one cache line.
//!
//! A slot omits the key's top byte, which its shard implies, and holds a tag there that tells in which
//! level the state was found. That replaces parent pointers. Words after the first lie in a second array.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use memmap2::MmapMut;

use super::key::{Keys, shard};
use super::{Hint, Parcel};
use crate::budget::Spent;
use crate::cpu::{prefetch, vectorised};

/// Never zero, which marks an empty slot.
pub type Tag = u8;

const BUCKET_BYTES: usize = 64;
/// How many probes ahead a bucket is fetched.
const LOOK_AHEAD: usize = 24;
/// The keys that go through both passes together.
const BLOCK: usize = 128;
const HUGE_PAGE: usize = 2 << 20;
/// Below this size a table doubles. Above it, it grows by a third, to keep the load high.
const SMALL_BYTES: usize = 256 << 10;
/// Above this size memory matters more than the time to grow, so it grows by a fifth.
const LARGE_BYTES: usize = 8 << 20;

trait Slot: Pod + Eq {
    const PER_BUCKET: usize = BUCKET_BYTES / size_of::<Self>();
    fn pack(key: u64, tag: Tag) -> Self;
    /// The key without its top byte, shifted up, and the tag.
    fn unpack(self) -> (u64, Tag);
    /// Whether it has some tag, and otherwise equals `untagged`.
    fn holds(self, untagged: Self) -> bool;
}

impl Slot for u64 {
    #[inline(always)]
    fn pack(key: u64, tag: Tag) -> u64 {
        key << 8 | u64::from(tag)
    }

    #[inline(always)]
    fn unpack(self) -> (u64, Tag) {
        (self & !0xff, self as Tag)
    }

    #[inline(always)]
    fn holds(self, untagged: u64) -> bool {
        (self ^ untagged).wrapping_sub(1) < 0xff
    }
}

impl Slot for u32 {
    #[inline(always)]
    fn pack(key: u64, tag: Tag) -> u32 {
        (key >> 24) as u32 | u32::from(tag)
    }

    #[inline(always)]
    fn unpack(self) -> (u64, Tag) {
        (u64::from(self & !0xff) << 32, self as Tag)
    }

    #[inline(always)]
    fn holds(self, untagged: u32) -> bool {
        (self ^ untagged).wrapping_sub(1) < 0xff
    }
}

pub struct Table {
    keys: Keys,
    first_shard: usize,
    /// The keys in each shard.
    counts: Vec<usize>,
    /// The buckets of each shard.
    buckets: usize,
    /// The slots, and then the further words of each.
    memory: MmapMut,
}

/// Asked for so many bytes more, before a table grows.
pub type Reserve<'a> = &'a (dyn Fn(usize) -> Result<(), Spent> + Sync);

/// Which of `buckets` a key starts in, given its bits below the top byte. It keeps the order of keys,
/// so growing a table reads and writes in sequence.
#[inline(always)]
fn home(remainder: u64, buckets: usize) -> usize {
    (((remainder >> 32) * buckets as u64) >> 32) as usize
}

impl Table {
    pub fn new(keys: Keys, shards: std::ops::Range<usize>, buckets: usize) -> Result<Table, Spent> {
        let memory =
            MmapMut::map_anon(Table::bytes_for(keys, shards.len() * buckets)).map_err(|_| Spent::Memory)?;
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::HugePage);
        Ok(Table { keys, first_shard: shards.start, counts: vec![0; shards.len()], buckets, memory })
    }

    fn bytes_for(keys: Keys, buckets: usize) -> usize {
        buckets * BUCKET_BYTES * keys.words
    }

    pub fn bytes(&self) -> usize {
        self.memory.len()
    }

    /// Adds the keys, and appends the new ones to `fresh`.
    pub(super) fn insert(
        &mut self,
        parcel: &Parcel,
        tag: Tag,
        fresh: &mut Parcel,
        reserve: Reserve,
    ) -> Result<(), Spent> {
        let mut keys = &parcel.words[..];
        let mut hints = &parcel.hints[..];
        loop {
            let done = vectorised(
                #[inline(always)]
                || match (self.keys.narrow, self.keys.words) {
                    (true, _) => self.probe::<u32>(keys, hints, 1, tag, fresh),
                    (_, 1) => self.probe::<u64>(keys, hints, 1, tag, fresh),
                    (_, 2) => self.probe::<u64>(keys, hints, 2, tag, fresh),
                    (_, 3) => self.probe::<u64>(keys, hints, 3, tag, fresh),
                    (_, 4) => self.probe::<u64>(keys, hints, 4, tag, fresh),
                    (_, words) => self.probe::<u64>(keys, hints, words, tag, fresh),
                },
            );
            keys = &keys[done..];
            hints = &hints[done / self.keys.words..];
            if keys.is_empty() {
                return Ok(());
            }
            if self.keys.narrow { self.grow::<u32>(reserve) } else { self.grow::<u64>(reserve) }?;
        }
    }

    fn split<S: Slot>(memory: &mut [u8], words: usize) -> (&mut [S], &mut [u64]) {
        let (slots, tails) = memory.split_at_mut(memory.len() / words);
        (cast_slice_mut(slots), cast_slice_mut(tails))
    }

    /// Stops before a key whose shard is full, and gives the number of words dealt with.
    ///
    /// Most keys are already in their home bucket. A first pass weeds those out without a branch, so that
    /// nothing interrupts the stream of prefetches; a second deals with the rest while they are in the cache.
    #[inline(always)]
    fn probe<S: Slot>(
        &mut self,
        keys: &[u64],
        hints: &[Hint],
        words: usize,
        tag: Tag,
        fresh: &mut Parcel,
    ) -> usize {
        let buckets = self.buckets;
        let first_shard = self.first_shard;
        let extra = words - 1;
        let limit = buckets * S::PER_BUCKET * 7 / 8;
        let (slots, tails) = Table::split::<S>(&mut self.memory, words);
        let slots_at = slots.as_ptr();
        let tails_at = tails.as_ptr();
        let first_slot =
            |key: u64| ((shard(key) - first_shard) * buckets + home(key << 8, buckets)) * S::PER_BUCKET;
        let fetch = |slot: usize| {
            prefetch(slots_at.wrapping_add(slot));
            if extra == 1 {
                prefetch(tails_at.wrapping_add(slot));
            }
        };
        for key in keys.chunks_exact(words).take(LOOK_AHEAD) {
            fetch(first_slot(key[0]));
        }
        let mut doubtful = [0; BLOCK];
        for block in (0..keys.len()).step_by(BLOCK * words) {
            let mut count = 0;
            for at in (block..keys.len().min(block + BLOCK * words)).step_by(words) {
                if let Some(&ahead) = keys.get(at + LOOK_AHEAD * words) {
                    fetch(first_slot(ahead));
                }
                let start = first_slot(keys[at]);
                let wanted = S::pack(keys[at], 0);
                let line = &slots[start..start + S::PER_BUCKET];
                let is_there = match extra {
                    0 => line.iter().fold(false, |any, slot| any | slot.holds(wanted)),
                    1 => line
                        .iter()
                        .zip(&tails[start..start + S::PER_BUCKET])
                        .fold(false, |any, (slot, &tail)| any | slot.holds(wanted) & (tail == keys[at + 1])),
                    _ => {
                        // A bucket's longer tails fill several lines, so only the one that matters is fetched.
                        let stops = (0..).zip(line).fold(1u32 << S::PER_BUCKET, |bits, (place, &slot)| {
                            bits | u32::from(slot.holds(wanted) | (slot == S::zeroed())) << place
                        });
                        let tail = tails_at.wrapping_add((start + stops.trailing_zeros() as usize) * extra);
                        prefetch(tail);
                        prefetch(tail.wrapping_add(extra - 1));
                        false
                    }
                };
                fetch(
                    start + S::PER_BUCKET * usize::from(!is_there & (line[S::PER_BUCKET - 1] != S::zeroed())),
                );
                doubtful[count % BLOCK] = at;
                count += usize::from(!is_there);
            }
            'keys: for &at in &doubtful[..count] {
                let key = &keys[at..at + words];
                let part = shard(key[0]) - first_shard;
                let wanted = S::pack(key[0], 0);
                let mut bucket = home(key[0] << 8, buckets);
                loop {
                    let start = (part * buckets + bucket) * S::PER_BUCKET;
                    let line = &mut slots[start..start + S::PER_BUCKET];
                    let is_whole = |(slot, found): (usize, &S)| {
                        found.holds(wanted) && tails[slot * extra..][..extra].iter().eq(&key[1..])
                    };
                    if line.iter().fold(false, |any, slot| any | slot.holds(wanted))
                        && (extra == 0 || (start..).zip(&*line).any(is_whole))
                    {
                        continue 'keys;
                    }
                    if line[S::PER_BUCKET - 1] == S::zeroed() {
                        if self.counts[part] >= limit {
                            return at;
                        }
                        let position = line.iter().filter(|&&slot| slot != S::zeroed()).count();
                        line[position] = S::pack(key[0], tag);
                        tails[(start + position) * extra..][..extra].copy_from_slice(&key[1..]);
                        self.counts[part] += 1;
                        fresh.push(key, hints[at / words]);
                        continue 'keys;
                    }
                    bucket = if bucket + 1 == buckets { 0 } else { bucket + 1 };
                }
            }
        }
        keys.len()
    }

    fn grow<S: Slot>(&mut self, reserve: Reserve) -> Result<(), Spent> {
        let words = self.keys.words;
        let shards = self.counts.len();
        // Tables that start alike drift apart, so that they are not all at their emptiest together.
        let step = if self.bytes() < SMALL_BYTES {
            self.buckets + self.buckets * self.first_shard / 4096
        } else if self.bytes() < LARGE_BYTES {
            self.buckets / 3
        } else {
            self.buckets / 5
        };
        let mut buckets = self.buckets + step.max(1);
        // Only whole huge pages spare the address translations, which otherwise cost as much as the misses.
        let per_page = (HUGE_PAGE / Table::bytes_for(self.keys, shards)).max(1);
        if 4 * buckets >= 3 * per_page {
            buckets = ((buckets + per_page / 2) / per_page).max(self.buckets / per_page + 1) * per_page;
        }
        reserve(Table::bytes_for(self.keys, shards * buckets))?;
        let mut grown = Table::new(self.keys, self.first_shard..self.first_shard + shards, buckets)?;
        let (old_slots, old_tails) = Table::split::<S>(&mut self.memory, words);
        let (slots, tails) = Table::split::<S>(&mut grown.memory, words);
        let extra = words - 1;
        let old_length = self.buckets * S::PER_BUCKET;
        let mut filled = vec![0u8; buckets];
        for part in 0..shards {
            filled.fill(0);
            for (old, &slot) in (part * old_length..).zip(&old_slots[part * old_length..][..old_length]) {
                if slot == S::zeroed() {
                    continue;
                }
                let mut bucket = home(slot.unpack().0, buckets);
                while usize::from(filled[bucket]) == S::PER_BUCKET {
                    bucket = if bucket + 1 == buckets { 0 } else { bucket + 1 };
                }
                let new = (part * buckets + bucket) * S::PER_BUCKET + usize::from(filled[bucket]);
                filled[bucket] += 1;
                slots[new] = slot;
                if extra > 0 {
                    tails[new * extra..][..extra].copy_from_slice(&old_tails[old * extra..][..extra]);
                }
            }
        }
        self.memory = grown.memory;
        self.buckets = buckets;
        Ok(())
    }

    /// Appends the keys of one shard that have the tag.
    pub fn tagged(&self, shard: usize, tag: Tag, keys: &mut Vec<u64>) {
        if self.keys.narrow { self.scan::<u32>(shard, tag, keys) } else { self.scan::<u64>(shard, tag, keys) }
    }

    fn scan<S: Slot>(&self, shard: usize, tag: Tag, keys: &mut Vec<u64>) {
        let (slots, tails) = self.memory.split_at(self.memory.len() / self.keys.words);
        let (slots, tails): (&[S], &[u64]) = (cast_slice(slots), cast_slice(tails));
        let length = self.buckets * S::PER_BUCKET;
        let extra = self.keys.words - 1;
        let start = (shard - self.first_shard) * length;
        for (position, slot) in (start..).zip(&slots[start..start + length]) {
            if let (remainder, found) = slot.unpack()
                && found == tag
            {
                keys.push((shard as u64) << 56 | remainder >> 8);
                keys.extend_from_slice(&tails[position * extra..][..extra]);
            }
        }
    }
}
