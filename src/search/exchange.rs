//! The states of one level, on their way to the ranks that own them.
//!
//! A message is the level's topic, a count, so many hints, and the states. One with only the topic says that its sender
//! has no more. A thread that may not send yet takes in what others have sent, so no two wait for each other.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use bytemuck::{cast_slice, cast_slice_mut};

use super::codec::Codec;
use super::worker::Context;
use super::{Hint, Parcel};
use crate::budget::Spent;
use crate::cluster::{Backoff, Cluster, Rank};

/// The size of a message, in units of `Options::grain` words. With many ranks it is smaller, down to the least, so that
/// one thread's buffers stay within the third.
const MESSAGE: usize = 16;
const LEAST_MESSAGE: usize = 2;
const BUFFERS: usize = 512;
/// The messages that a rank may have under way, unless it has more than half as many peers.
const BACKLOG: usize = 128;
/// The most that a thread takes in between two batches of its own.
const INTAKE: usize = 8;

const HINTS_IN_WORD: usize = size_of::<u64>() / size_of::<Hint>();

/// Takes states that this rank owns, and may change them.
pub(super) type Keep<'a> = &'a mut dyn FnMut(&mut Parcel) -> Result<(), Spent>;

pub struct Exchange<'a> {
    cluster: &'a Cluster,
    topic: u64,
    /// The threads that may still send.
    senders: AtomicUsize,
    has_ended: AtomicBool,
    /// The ranks that may.
    awaited: AtomicUsize,
    words_sent: AtomicU64,
}

impl<'a> Exchange<'a> {
    /// A round of the same topic must follow.
    pub fn new(cluster: &'a Cluster, topic: u64) -> Exchange<'a> {
        Exchange {
            cluster,
            topic,
            senders: 0.into(),
            has_ended: false.into(),
            awaited: (cluster.size - 1).into(),
            words_sent: 0.into(),
        }
    }

    pub fn bytes_sent(&self) -> u64 {
        8 * self.words_sent.load(Relaxed)
    }

    /// A thread must open one before it takes any work.
    pub(super) fn mailbox<'m>(&'m self, codec: Box<dyn Codec + 'm>, context: &Context) -> Mailbox<'m> {
        self.senders.fetch_add(1, SeqCst);
        let size = self.cluster.size;
        Mailbox {
            exchange: self,
            codec,
            words: context.keys.words,
            limit: context.options.grain * (BUFFERS / size).clamp(LEAST_MESSAGE, MESSAGE),
            parcels: vec![Parcel::default(); size],
            hashes: Vec::new(),
            received: Parcel::default(),
        }
    }

    fn end(&self) {
        if self.has_ended.swap(true, SeqCst) {
            return;
        }
        for rank in (0..self.cluster.size).map(Rank::new).filter(|&rank| rank != self.cluster.rank) {
            self.cluster.try_send(rank, vec![self.topic], usize::MAX);
        }
    }

    /// A message with states, if one has come.
    fn receive(&self) -> Result<Option<Vec<u64>>, Spent> {
        while self.awaited.load(SeqCst) > 0 {
            let Some(message) = self.cluster.try_receive() else { break };
            if message[0] != self.topic {
                return Err(Cluster::out_of_step());
            } else if message.len() > 1 {
                return Ok(Some(message));
            }
            self.awaited.fetch_sub(1, SeqCst);
        }
        Ok(None)
    }

    fn wait(&self, backoff: &mut Backoff) -> Result<(), Spent> {
        backoff.wait();
        self.cluster.check_step(self.topic)
    }

    /// Lets the others finish a level that this rank has given up.
    pub fn abandon(&self) -> Result<(), Spent> {
        self.end();
        let mut backoff = Backoff::default();
        while self.awaited.load(SeqCst) > 0 {
            if self.receive()?.is_none() {
                self.wait(&mut backoff)?;
            }
        }
        Ok(())
    }
}

/// One thread's end of an exchange.
pub(super) struct Mailbox<'a> {
    exchange: &'a Exchange<'a>,
    codec: Box<dyn Codec + 'a>,
    words: usize,
    /// The words at which a parcel is sent.
    limit: usize,
    /// For each rank.
    parcels: Vec<Parcel>,
    hashes: Vec<u64>,
    received: Parcel,
}

impl Mailbox<'_> {
    /// There is a hint for each state.
    fn sort(&mut self, states: &[u64], hints: &[Hint]) -> Result<(), Spent> {
        self.hashes.clear();
        self.codec.hash(states, &mut self.hashes)?;
        match self.words {
            1 => sort(states, hints, 1, &self.hashes, &mut self.parcels),
            2 => sort(states, hints, 2, &self.hashes, &mut self.parcels),
            words => sort(states, hints, words, &self.hashes, &mut self.parcels),
        }
        Ok(())
    }

    /// Those that this rank owns, of some states that all have.
    pub fn own_part(&mut self, states: &Parcel) -> Result<Parcel, Spent> {
        let waiting =
            std::mem::replace(&mut self.parcels, vec![Parcel::default(); self.exchange.cluster.size]);
        let mut hints = states.hints.clone();
        hints.resize(states.words.len() / self.words, 0);
        self.sort(&states.words, &hints)?;
        Ok(std::mem::replace(&mut self.parcels, waiting).swap_remove(self.exchange.cluster.rank.index()))
    }

    pub fn route(&mut self, states: &Parcel, keep: Keep) -> Result<(), Spent> {
        self.sort(&states.words, &states.hints)?;
        self.dispatch(self.limit, keep)?;
        self.take_in(keep).map(drop)
    }

    /// Sends what is left, and takes in states until no rank has more.
    pub fn close(mut self, keep: Keep) -> Result<(), Spent> {
        self.dispatch(1, keep)?;
        let exchange = self.exchange;
        if exchange.senders.fetch_sub(1, SeqCst) == 1 {
            exchange.end();
        }
        let mut backoff = Backoff::default();
        while exchange.awaited.load(SeqCst) > 0 {
            match self.take_in(keep)? {
                true => backoff = Backoff::default(),
                false => exchange.wait(&mut backoff)?,
            }
        }
        Ok(())
    }

    /// Keeps its own parcel, and sends those that have at least so many words.
    fn dispatch(&mut self, least: usize, keep: Keep) -> Result<(), Spent> {
        let own = self.exchange.cluster.rank.index();
        keep(&mut self.parcels[own])?;
        self.parcels[own].clear();
        for rank in 0..self.parcels.len() {
            if self.parcels[rank].words.len() >= least {
                self.send(Rank::new(rank), keep)?;
            }
        }
        Ok(())
    }

    fn send(&mut self, to: Rank, keep: Keep) -> Result<(), Spent> {
        let exchange = self.exchange;
        let parcel = &mut self.parcels[to.index()];
        let count = parcel.hints.len();
        let start = 2 + count.div_ceil(HINTS_IN_WORD);
        let mut message = Vec::with_capacity(start + parcel.words.len());
        message.extend([exchange.topic, count as u64]);
        message.resize(start, 0);
        cast_slice_mut(&mut message[2..])[..count].copy_from_slice(&parcel.hints);
        self.codec.write(&parcel.words, &mut message)?;
        parcel.clear();
        exchange.words_sent.fetch_add(message.len() as u64, Relaxed);
        let backlog = BACKLOG.max(2 * exchange.cluster.size);
        let mut backoff = Backoff::default();
        while let Some(unsent) = exchange.cluster.try_send(to, message, backlog) {
            message = unsent;
            if !self.take_in(keep)? {
                exchange.wait(&mut backoff)?;
            }
        }
        Ok(())
    }

    /// Says whether anything had come.
    fn take_in(&mut self, keep: Keep) -> Result<bool, Spent> {
        for taken in 0..INTAKE {
            let Some(message) = self.exchange.receive()? else { return Ok(taken > 0) };
            let count = message[1] as usize;
            let (hints, states) = message[2..].split_at(count.div_ceil(HINTS_IN_WORD));
            cast_slice::<u64, Hint>(hints)[..count].clone_into(&mut self.received.hints);
            self.codec.read(count, states, &mut self.received.words)?;
            keep(&mut self.received)?;
        }
        Ok(true)
    }
}

#[inline(always)]
fn sort(states: &[u64], hints: &[Hint], words: usize, hashes: &[u64], parcels: &mut [Parcel]) {
    let ranks = parcels.len() as u64;
    for ((state, &hint), hash) in states.chunks_exact(words).zip(hints).zip(hashes) {
        parcels[(((hash >> 32) * ranks) >> 32) as usize].push(state, hint);
    }
}
