//! The visited states on disk, with duplicates detected late (Korf, *Linear-time disk-based implicit graph
//! search*). A level's successors are appended to a file for each shard; then each shard's are read into a
//! table, and struck out as that shard's visited keys stream past.
//!
//! The files have no names, so the system removes them however the process ends.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bitvec::bitvec;
use bytemuck::{cast_slice, cast_slice_mut};

use super::Parcel;
use super::key::SHARDS;
use super::numbering::Numbering;
use super::store::Store;
use super::worker::{Context, Level, Worker};
use crate::budget::Spent;
use crate::parallel::lock;

/// The keys that are read at once.
const BLOCK: usize = 1 << 15;

fn failed(error: io::Error) -> Spent {
    Spent::Disk(error.to_string())
}

/// A file of words.
struct Tape {
    file: File,
    length: usize,
}

impl Tape {
    fn new(folder: &Path) -> Result<Tape, Spent> {
        Ok(Tape { file: tempfile::tempfile_in(folder).map_err(failed)?, length: 0 })
    }

    fn append(&mut self, words: &[u64]) -> Result<(), Spent> {
        self.file
            .seek(SeekFrom::Start(8 * self.length as u64))
            .and_then(|_| self.file.write_all(cast_slice(words)))
            .map_err(failed)?;
        self.length += words.len();
        Ok(())
    }

    fn stream(
        &mut self,
        range: Range<usize>,
        context: &Context,
        mut visit: impl FnMut(&[u64]),
    ) -> Result<(), Spent> {
        let size = BLOCK.div_ceil(context.keys.words) * context.keys.words;
        let mut block = vec![0; range.len().min(size)];
        self.file.seek(SeekFrom::Start(8 * range.start as u64)).map_err(failed)?;
        for start in range.clone().step_by(size) {
            context.budget.poll()?;
            block.truncate(range.end - start);
            self.file.read_exact(cast_slice_mut(&mut block)).map_err(failed)?;
            visit(&block);
        }
        Ok(())
    }
}

struct Shard {
    /// The visited keys, level by level, and after them the candidates for the next level.
    tape: Tape,
    /// Where each level starts, and where the last one ends.
    starts: Vec<usize>,
}

pub struct OnDisk {
    shards: Vec<Mutex<Shard>>,
    depth: usize,
}

impl OnDisk {
    /// Takes over the first `levels` levels.
    pub fn new(
        folder: &Path,
        levels: usize,
        level: impl Fn(usize, usize) -> Vec<u64>,
        context: &Context,
    ) -> Result<OnDisk, Spent> {
        let shard = |shard: usize| {
            let mut tape = Tape::new(folder)?;
            let mut starts = vec![0];
            for depth in 0..levels {
                context.budget.poll()?;
                let mut keys = level(depth, shard);
                context.keys.encode(&mut keys);
                tape.append(&keys)?;
                starts.push(tape.length);
            }
            Ok(Mutex::new(Shard { tape, starts }))
        };
        Ok(OnDisk { shards: (0..SHARDS).map(shard).collect::<Result<_, Spent>>()?, depth: levels - 1 })
    }

    /// The states of one level in one shard.
    fn level(&self, depth: usize, shard: usize, context: &Context) -> Result<Vec<u64>, Spent> {
        let Shard { tape, starts } = &mut *lock(&self.shards[shard]);
        let mut keys = Vec::new();
        tape.stream(starts[depth]..starts[depth + 1], context, |block| keys.extend_from_slice(block))?;
        context.keys.decode(&mut keys);
        Ok(keys)
    }
}

impl Store for OnDisk {
    fn advance(&mut self, level: &Level) -> Result<(), Spent> {
        let Level { context, tally, threads, .. } = *level;
        let mut workers: Vec<_> =
            (0..threads).map(|_| Worker::new(SHARDS, 8 * context.options.grain)).collect();
        let claim = |next: &AtomicUsize| Some(next.fetch_add(1, Relaxed)).filter(|&shard| shard < SHARDS);
        let [to_expand, to_sift] = [0, 0].map(AtomicUsize::new);
        tally.share(&mut workers, |worker| {
            let mut deliver = |shard: usize, keys: &Parcel, _| {
                lock(&self.shards[shard]).tape.append(&keys.words).map(|()| true)
            };
            let mut take = || {
                let Some(shard) = claim(&to_expand) else { return Ok(None) };
                Ok(Some(Parcel { words: self.level(self.depth, shard, context)?, hints: Vec::new() }))
            };
            worker.run(level, &mut take, &mut deliver)
        })?;
        tally.share(&mut workers, |_| {
            while let Some(shard) = claim(&to_sift) {
                let count = lock(&self.shards[shard]).sift(context)?;
                tally.add_states(count, &context.budget)?;
            }
            Ok(())
        })?;
        self.depth += 1;
        Ok(())
    }

    fn frontier_parts(&self) -> usize {
        SHARDS
    }

    fn frontier_part(&self, part: usize, context: &Context) -> Result<Cow<'_, [u64]>, Spent> {
        self.level_part(self.depth, part, context)
    }

    fn level_parts(&self, _: usize) -> usize {
        SHARDS
    }

    fn level_part(&self, depth: usize, part: usize, context: &Context) -> Result<Cow<'_, [u64]>, Spent> {
        self.level(depth, part, context).map(Cow::Owned)
    }

    fn can_spill(&self, _: &Context) -> bool {
        false
    }

    fn spill(&mut self, levels: usize, _: &Context) -> Result<Option<Box<dyn Store>>, Spent> {
        for shard in &self.shards {
            let Shard { tape, starts } = &mut *lock(shard);
            starts.truncate(levels + 1);
            tape.length = starts[levels];
        }
        self.depth = levels - 1;
        Ok(None)
    }
}

impl Shard {
    /// Replaces the candidates by those that are new, and counts them.
    fn sift(&mut self, context: &Context) -> Result<usize, Spent> {
        let words = context.keys.words;
        let visited = self.starts[self.starts.len() - 1];
        let mut candidates = Numbering::new(words);
        self.tape.stream(visited..self.tape.length, context, |block| {
            for key in block.chunks_exact(words) {
                candidates.insert(key);
            }
        })?;
        // Most visited keys are not candidates, and one bit is enough to show it.
        let bits = (16 * candidates.len()).next_power_of_two().max(64);
        let bit = |key: &[u64]| (key[0] << 8).rotate_left(bits.trailing_zeros()) as usize & (bits - 1);
        let mut filter = bitvec![0; bits];
        for bit in candidates.iter().map(bit) {
            filter.set(bit, true);
        }
        let mut is_old = bitvec![0; candidates.len()];
        self.tape.stream(0..if is_old.is_empty() { 0 } else { visited }, context, |block| {
            let suspects = block.chunks_exact(words).filter(|key| filter[bit(key)]);
            for number in suspects.filter_map(|key| candidates.find(key)) {
                is_old.set(number as usize, true);
            }
        })?;
        let fresh: Vec<u64> =
            candidates.iter().zip(is_old).filter(|pair| !pair.1).flat_map(|pair| pair.0).copied().collect();
        self.tape.length = visited;
        self.tape.append(&fresh)?;
        self.starts.push(self.tape.length);
        Ok(fresh.len() / words)
    }
}
