//! The visited states in memory, partitioned by key. Each partition grows alone, so there is no spike.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Parcel;
use super::disk::OnDisk;
use super::key::{SHARDS, shard};
use super::store::Store;
use super::table::{Table, Tag};
use super::worker::{Context, Level, Worker};
use crate::budget::Spent;
use crate::parallel::lock;

/// The tag of states in a level that is also kept as a list.
const KEPT: Tag = Tag::MAX;

/// How a level can be found again.
enum Place {
    /// By a scan of the tables, which is worth it only for large levels.
    Tagged(Tag),
    Kept(Range<usize>),
}

pub struct InMemory {
    tables: Vec<Mutex<Table>>,
    workers: Vec<Worker>,
    /// In pieces, each freed once it has been expanded.
    frontier: VecDeque<Parcel>,
    levels: Vec<Place>,
    kept: Vec<u64>,
    last_tag: Tag,
    /// Of tables and lists.
    bytes: AtomicUsize,
    capacity: usize,
}

impl InMemory {
    pub fn new(initial: &[u64], context: &Context) -> Result<InMemory, Spent> {
        let Context { keys, options, budget } = context;
        let partitions = (4 * options.threads).next_power_of_two().clamp(16, SHARDS);
        let shards = SHARDS / partitions;
        let table = |partition: usize| {
            Table::new(*keys, partition * shards..(partition + 1) * shards, options.grain.div_ceil(64))
        };
        let mut tables = (0..partitions).map(table).collect::<Result<Vec<_>, _>>()?;
        let mut key = Parcel::single(initial);
        keys.encode(&mut key.words);
        tables[shard(key.words[0]) / shards].insert(&key, KEPT, &mut Parcel::default(), &|_| Ok(()))?;
        // Spilling needs some room of its own, and must start before the budget is spent.
        let room =
            || options.spill.as_ref().and_then(|_| budget.memory_left()).map(|left| left as usize / 4 * 3);
        Ok(InMemory {
            bytes: (tables.iter().map(Table::bytes).sum::<usize>() + Parcel::single(initial).bytes()).into(),
            tables: tables.into_iter().map(Mutex::new).collect(),
            workers: (0..options.threads).map(|_| Worker::new(partitions, 4 * options.grain)).collect(),
            frontier: VecDeque::from([Parcel::single(initial)]),
            levels: vec![Place::Kept(0..initial.len())],
            kept: initial.to_vec(),
            last_tag: 0,
            capacity: options.capacity.or_else(room).unwrap_or(usize::MAX),
        })
    }

    fn is_kept(&self, depth: usize) -> bool {
        matches!(self.levels[depth], Place::Kept(_))
    }

    fn kept(&self, depth: usize) -> &[u64] {
        if let Place::Kept(range) = &self.levels[depth] { &self.kept[range.clone()] } else { &[] }
    }

    /// The states of one level in one shard.
    fn level(&self, depth: usize, wanted: usize, context: &Context) -> Vec<u64> {
        let mut keys = self.kept(depth).to_vec();
        context.keys.encode(&mut keys);
        let mut keys: Vec<u64> = keys
            .chunks(context.keys.words)
            .filter(|key| shard(key[0]) == wanted)
            .flatten()
            .copied()
            .collect();
        if let Place::Tagged(tag) = self.levels[depth] {
            lock(&self.tables[wanted * self.tables.len() / SHARDS]).tagged(wanted, tag, &mut keys);
        }
        context.keys.decode(&mut keys);
        keys
    }
}

impl Store for InMemory {
    fn advance(&mut self, level: &Level) -> Result<(), Spent> {
        let Level { context, tally, size: frontier, .. } = *level;
        let grain = context.options.grain;
        let is_large = frontier >= 16 * grain as u64;
        let tag = if is_large && self.last_tag < KEPT - 1 { self.last_tag + 1 } else { KEPT };
        let threads = level.threads.min(1 + frontier as usize / (4 * grain));
        let pending = Mutex::new(std::mem::take(&mut self.frontier));
        let next = Mutex::new(VecDeque::new());
        let tables = &self.tables;
        let bytes = &self.bytes;
        let capacity = self.capacity;
        let reserve = |more: usize| {
            if bytes.load(Relaxed) + more > capacity {
                Err(Spent::Memory)
            } else {
                context.budget.reserve(more)
            }
        };
        let publish = |fresh: &mut Parcel| {
            let mut states = fresh.clone();
            fresh.clear();
            context.keys.decode(&mut states.words);
            let count = states.hints.len();
            reserve(states.bytes())?;
            bytes.fetch_add(states.bytes(), Relaxed);
            lock(&next).extend((count > 0).then_some(states));
            tally.add_states(count, &context.budget)
        };
        tally.share(&mut self.workers[..threads], |worker| {
            let mut fresh = Parcel::default();
            let mut deliver = |partition: usize, keys: &Parcel, insists: bool| {
                let table =
                    if insists { Some(lock(&tables[partition])) } else { tables[partition].try_lock().ok() };
                let Some(mut table) = table else { return Ok(false) };
                let before = table.bytes();
                table.insert(keys, tag, &mut fresh, &reserve)?;
                if table.bytes() > before {
                    bytes.fetch_add(table.bytes() - before, Relaxed);
                }
                drop(table);
                if fresh.hints.len() >= 4 * grain {
                    publish(&mut fresh)?;
                }
                Ok(true)
            };
            let mut take = || {
                let states = lock(&pending).pop_front();
                bytes.fetch_sub(states.as_ref().map_or(0, Parcel::bytes), Relaxed);
                Ok(states)
            };
            worker.run(level, &mut take, &mut deliver)?;
            publish(&mut fresh)
        })?;
        self.frontier = std::mem::take(&mut lock(&next));
        if tag == KEPT {
            let start = self.kept.len();
            self.kept.extend(self.frontier.iter().flat_map(|parcel| &parcel.words));
            *self.bytes.get_mut() += size_of_val(&self.kept[start..]);
            self.levels.push(Place::Kept(start..self.kept.len()));
        } else {
            self.last_tag = tag;
            self.levels.push(Place::Tagged(tag));
        }
        Ok(())
    }

    fn frontier_parts(&self) -> usize {
        self.frontier.len()
    }

    fn frontier_part(&self, part: usize, _: &Context) -> Result<Cow<'_, [u64]>, Spent> {
        Ok(Cow::Borrowed(&self.frontier[part].words))
    }

    fn level_parts(&self, depth: usize) -> usize {
        if self.is_kept(depth) { 1 } else { SHARDS }
    }

    fn level_part(&self, depth: usize, part: usize, context: &Context) -> Result<Cow<'_, [u64]>, Spent> {
        Ok(if self.is_kept(depth) {
            self.kept(depth).into()
        } else {
            self.level(depth, part, context).into()
        })
    }

    fn can_spill(&self, context: &Context) -> bool {
        context.options.spill.is_some()
    }

    fn spill(&mut self, levels: usize, context: &Context) -> Result<Option<Box<dyn Store>>, Spent> {
        let folder = context.options.spill.as_ref().ok_or(Spent::Memory)?;
        self.frontier.clear();
        let level = |depth, shard| self.level(depth, shard, context);
        Ok(Some(Box::new(OnDisk::new(folder, levels, level, context)?)))
    }
}
