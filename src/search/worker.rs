//! What each thread does with a level, wherever the states are stored: it expands some, deals the keys of
//! their successors into one buffer for each partition, and hands over full buffers. No lock is taken
//! for a single state.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::key::Keys;
use super::{Batch, Hint, Options, Parcel, Space};
use crate::budget::{Budget, Spent};
use crate::cpu::vectorised;

pub struct Context {
    pub keys: Keys,
    pub options: Options,
    pub budget: Budget,
}

/// What the threads have found in one level.
pub struct Tally {
    states: AtomicU64,
    transitions: AtomicU64,
    flagged: Mutex<Vec<u64>>,
    failure: OnceLock<Spent>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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

pub struct Worker {
    batch: Batch,
    buffers: Vec<Parcel>,
    /// The words at which a buffer is full.
    limit: usize,
}

impl Worker {
    /// The number of partitions is a power of two.
    pub fn new(partitions: usize, limit: usize) -> Worker {
        Worker { batch: Batch::default(), buffers: vec![Parcel::default(); partitions], limit }
    }

    /// There is a hint for each state, or none.
    pub(super) fn expand(
        &mut self,
        space: &dyn Space,
        (states, mut hints): (&[u64], &[Hint]),
        context: &Context,
        tally: &Tally,
        deliver: Deliver,
    ) -> Result<(), Spent> {
        let keys = context.keys;
        let shift = 64 - self.buffers.len().trailing_zeros();
        let mut rest = states;
        let mut count = 16.min(context.options.grain);
        while !rest.is_empty() {
            context.budget.poll()?;
            let some;
            (some, rest) = rest.split_at(rest.len().min(count * keys.words));
            let Worker { batch, buffers, .. } = self;
            batch.successors.clear();
            batch.hints.clear();
            hints.split_off(..some.len() / keys.words).unwrap_or_default().clone_into(&mut batch.arrivals);
            space.expand(some, batch);
            batch.hints.resize(batch.successors.len() / keys.words, 0);
            // The successors of one batch should stay in the first-level cache.
            count = (count * 2048 / batch.successors.len().max(1)).clamp(1, context.options.grain);
            vectorised(
                #[inline(always)]
                || keys.encode(&mut batch.successors),
            );
            match keys.words {
                1 => deal(batch, 1, shift, buffers),
                2 => deal(batch, 2, shift, buffers),
                3 => deal(batch, 3, shift, buffers),
                4 => deal(batch, 4, shift, buffers),
                words => deal(batch, words, shift, buffers),
            }
            for (partition, buffer) in buffers.iter_mut().enumerate() {
                if buffer.words.len() >= self.limit
                    && deliver(partition, buffer, buffer.words.len() >= 16 * self.limit)?
                {
                    buffer.clear();
                }
            }
        }
        tally.transitions.fetch_add(std::mem::take(&mut self.batch.transitions), Relaxed);
        if !self.batch.flagged.is_empty() {
            lock(&tally.flagged).append(&mut self.batch.flagged);
        }
        Ok(())
    }

    pub(super) fn flush(&mut self, deliver: Deliver) -> Result<(), Spent> {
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
fn deal(batch: &Batch, words: usize, shift: u32, buffers: &mut [Parcel]) {
    for (key, &hint) in batch.successors.chunks_exact(words).zip(&batch.hints) {
        buffers[(key[0] >> shift) as usize].push(key, hint);
    }
}
