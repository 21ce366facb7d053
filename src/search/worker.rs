//! What each thread does with a level, wherever the states are stored: it expands some, deals the keys of
//! their successors into one buffer for each partition, and hands over full buffers. No lock is taken
//! for a single state. In a cluster, the successors that other ranks own go there first.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use super::checkpoint::{Block, SavedLevel};
use super::exchange::{Exchange, Mailbox};
use super::key::Keys;
use super::{Batch, Options, Parcel, Space};
use crate::budget::{Budget, Spent};
use crate::cpu::vectorised;
use crate::parallel::lock;

pub struct Context {
    pub keys: Keys,
    pub options: Options,
    pub budget: Budget,
}

/// The work of adding one level.
pub struct Level<'a> {
    pub space: &'a dyn Space,
    pub context: &'a Context,
    pub tally: &'a Tally,
    pub threads: usize,
    /// About how many states of the frontier this rank has.
    pub size: u64,
    pub exchange: Option<&'a Exchange<'a>>,
    /// Whether every rank has all of the frontier, and so must expand only its own part.
    pub is_replicated: bool,
    /// If an earlier run has done the work, what it found.
    pub saved: Option<&'a SavedLevel>,
}

/// What the threads have found in one level.
pub struct Tally {
    states: AtomicU64,
    transitions: AtomicU64,
    flagged: Mutex<Vec<u64>>,
    failure: OnceLock<Spent>,
}

impl Tally {
    pub fn new(states: u64) -> Tally {
        Tally {
            states: states.into(),
            transitions: 0.into(),
            flagged: Mutex::default(),
            failure: OnceLock::new(),
        }
    }

    pub fn add_states(&self, count: usize, budget: &Budget) -> Result<(), Spent> {
        budget.count_states(self.states.fetch_add(count as u64, Relaxed) + count as u64)?;
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub fn finish(self) -> (u64, u64, Vec<u64>) {
        (self.states.into_inner(), self.transitions.into_inner(), std::mem::take(&mut lock(&self.flagged)))
    }

    /// Runs `work` on a thread for each worker. The first failure stops them all.
    pub fn share<W: Send>(
        &self,
        workers: &mut [W],
        work: impl Fn(&mut W) -> Result<(), Spent> + Sync,
    ) -> Result<(), Spent> {
        let run = |worker: &mut W| work(worker).unwrap_or_else(|spent| _ = self.failure.set(spent));
        match workers {
            [] => {}
            [only] => run(only),
            [first, others @ ..] => std::thread::scope(|scope| {
                // If the system has no more threads, those that did start do all the work.
                for worker in others.iter_mut() {
                    _ = std::thread::Builder::new().spawn_scoped(scope, || run(worker));
                }
                run(first);
            }),
        }
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}

/// Takes the keys for a partition. Unless the flag insists, it may decline, and then it returns false.
pub(super) type Deliver<'a> = &'a mut dyn FnMut(usize, &Parcel, bool) -> Result<bool, Spent>;

/// Gives the next part of the frontier. It has a hint for each state, or none.
pub(super) type Take<'a> = &'a mut dyn FnMut() -> Result<Option<Parcel>, Spent>;

pub struct Worker {
    batch: Batch,
    dealer: Dealer,
}

struct Dealer {
    buffers: Vec<Parcel>,
    /// The words at which a buffer is full.
    limit: usize,
}

impl Worker {
    /// The number of partitions is a power of two.
    pub fn new(partitions: usize, limit: usize) -> Worker {
        Worker {
            batch: Batch::default(),
            dealer: Dealer { buffers: vec![Parcel::default(); partitions], limit },
        }
    }

    pub(super) fn run(&mut self, level: &Level, take: Take, deliver: Deliver) -> Result<(), Spent> {
        let Level { space, context, .. } = *level;
        let keys = context.keys;
        let mut mailbox = level.exchange.map(|exchange| exchange.mailbox(space.codec(keys.words), context));
        let Worker { batch, dealer } = self;
        let mut keep = |states: &mut Parcel| dealer.deal(states, keys, deliver);
        let mut pass_on = |states: &mut Parcel, mailbox: &mut Option<Mailbox>| match mailbox {
            Some(mailbox) => mailbox.route(states, &mut keep),
            None => keep(states),
        };
        while let Some(mut states) = take()? {
            if level.saved.is_some() {
                continue;
            }
            if let Some(mailbox) = mailbox.as_mut().filter(|_| level.is_replicated) {
                states = mailbox.own_part(&states)?;
            }
            expand(level, &states, batch, |successors| pass_on(successors, &mut mailbox))?;
        }
        if let Some(saved) = level.saved {
            load(level, saved, |states| pass_on(states, &mut mailbox))?;
        }
        if let Some(mailbox) = mailbox {
            mailbox.close(&mut keep)?;
        }
        dealer.flush(deliver)
    }
}

fn expand(
    level: &Level,
    states: &Parcel,
    batch: &mut Batch,
    mut pass_on: impl FnMut(&mut Parcel) -> Result<(), Spent>,
) -> Result<(), Spent> {
    let Level { space, context, tally, .. } = *level;
    let words = context.keys.words;
    let mut rest = &states.words[..];
    let mut hints = &states.hints[..];
    let mut count = 16.min(context.options.grain);
    while !rest.is_empty() {
        context.budget.poll()?;
        let some;
        (some, rest) = rest.split_at(rest.len().min(count * words));
        batch.successors.clear();
        batch.hints.clear();
        hints.split_off(..some.len() / words).unwrap_or_default().clone_into(&mut batch.arrivals);
        space.expand(some, batch);
        batch.hints.resize(batch.successors.len() / words, 0);
        // The successors of one batch should stay in the first-level cache.
        count = (count * 2048 / batch.successors.len().max(1)).clamp(1, context.options.grain);
        let mut successors =
            Parcel { words: std::mem::take(&mut batch.successors), hints: std::mem::take(&mut batch.hints) };
        pass_on(&mut successors)?;
        Parcel { words: batch.successors, hints: batch.hints } = successors;
    }
    tally.transitions.fetch_add(std::mem::take(&mut batch.transitions), Relaxed);
    if !batch.flagged.is_empty() {
        lock(&tally.flagged).append(&mut batch.flagged);
    }
    Ok(())
}

fn load(
    level: &Level,
    saved: &SavedLevel,
    mut pass_on: impl FnMut(&mut Parcel) -> Result<(), Spent>,
) -> Result<(), Spent> {
    let Level { space, context, tally, .. } = *level;
    let mut codec = space.codec(context.keys.words);
    let mut states = Parcel::default();
    while let Some(block) = saved.next_block()? {
        context.budget.poll()?;
        match block {
            Block::Transitions(count) => _ = tally.transitions.fetch_add(count, Relaxed),
            Block::Flagged(count, message) => {
                codec.read(count, &message, &mut states.words)?;
                lock(&tally.flagged).append(&mut states.words);
            }
            Block::States(count, message) => {
                codec.read(count, &message, &mut states.words)?;
                states.hints.resize(count, 0);
                pass_on(&mut states)?;
            }
        }
    }
    Ok(())
}

impl Dealer {
    /// Turns the states into keys.
    fn deal(&mut self, states: &mut Parcel, keys: Keys, deliver: Deliver) -> Result<(), Spent> {
        let buffers = &mut self.buffers[..];
        let shift = 64 - buffers.len().trailing_zeros();
        vectorised(
            #[inline(always)]
            || keys.encode(&mut states.words),
        );
        match keys.words {
            1 => deal(states, 1, shift, buffers),
            2 => deal(states, 2, shift, buffers),
            3 => deal(states, 3, shift, buffers),
            4 => deal(states, 4, shift, buffers),
            words => deal(states, words, shift, buffers),
        }
        for (partition, buffer) in buffers.iter_mut().enumerate() {
            if buffer.words.len() >= self.limit
                && deliver(partition, buffer, buffer.words.len() >= 16 * self.limit)?
            {
                buffer.clear();
            }
        }
        Ok(())
    }

    fn flush(&mut self, deliver: Deliver) -> Result<(), Spent> {
        for (partition, buffer) in
            self.buffers.iter_mut().enumerate().filter(|entry| !entry.1.words.is_empty())
        {
            deliver(partition, buffer, true)?;
            buffer.clear();
        }
        Ok(())
    }
}

#[inline(always)]
fn deal(keys: &Parcel, words: usize, shift: u32, buffers: &mut [Parcel]) {
    for (key, &hint) in keys.words.chunks_exact(words).zip(&keys.hints) {
        buffers[(key[0] >> shift) as usize].push(key, hint);
    }
}
