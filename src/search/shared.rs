//! A search that is shared among ranks, or saved in a checkpoint, or both.
//!
//! Every rank does the first levels alone and alike, so that a small search costs no message. Then it *spreads*: each new
//! state goes to the rank that owns it, and each level ends with a round in which all learn the counts.

use std::sync::{Arc, Mutex};

use super::checkpoint::{Checkpoint, Journal};
use super::exchange::Exchange;
use super::worker::{Level, Tally};
use super::{Lasso, Portable, Search, Space};
use crate::budget::Spent;
use crate::cluster::Cluster;
use crate::digest::Digest;
use crate::parallel::lock;

/// A search spreads when its states reach the square of `Options::grain`, or when the next level is expected to have this
/// many times as many transitions.
const WIDE_LEVEL: u64 = 64;

/// What the searches for one question share.
pub struct Sharing {
    pub cluster: Arc<Cluster>,
    pub checkpoint: Option<Checkpoint>,
    pub log: Mutex<Log>,
}

/// The numbers and the states of one rank.
type Gathered<const N: usize> = ([u64; N], Vec<u64>);

impl std::fmt::Debug for Sharing {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "rank {} of {}", self.cluster.rank.0, self.cluster.size)
    }
}

/// What has come of sharing.
#[derive(Default)]
pub struct Log {
    pub has_spread: bool,
    /// By all ranks.
    pub bytes_sent: u64,
    /// What came from the checkpoint.
    pub resumed_levels: u64,
    pub resumed_states: u64,
    pub notes: Vec<String>,
}

pub(super) enum Stage {
    Private,
    Replicated(Arc<Sharing>),
    Spread(Share),
}

pub(super) struct Share {
    sharing: Arc<Sharing>,
    /// A digest of all that has decided the levels so far.
    history: u64,
    /// Whether the frontier is still the one that all ranks have.
    is_replicated: bool,
    journal: Option<Journal>,
}

/// What one rank, or all, found in a level.
#[derive(Default)]
pub(super) struct Yield {
    pub states: u64,
    pub transitions: u64,
    pub flagged: Vec<u64>,
}

impl Share {
    fn topic(&self, step: &str) -> u64 {
        self.sharing.cluster.topic((self.history, step))
    }
}

impl Search {
    fn share(&self) -> Option<&Share> {
        if let Stage::Spread(share) = &self.stage { Some(share) } else { None }
    }

    pub(super) fn has_spread(&self) -> bool {
        self.share().is_some()
    }

    /// Whether it is the first rank's search, or nobody else's.
    pub fn is_first(&self) -> bool {
        self.share().is_none_or(|share| share.sharing.cluster.is_first())
    }

    pub fn is_due_to_spread(&self) -> bool {
        let least = (self.context.options.grain as u64).pow(2);
        matches!(self.stage, Stage::Replicated(_))
            && (self.states >= least || self.expected_transitions() >= WIDE_LEVEL * least)
    }

    /// `identity` is a digest of all that decides the successors of a state. A level must follow at once.
    pub fn spread(&mut self, space: &dyn Space, identity: u64) -> Result<(), Spent> {
        let Stage::Replicated(sharing) = &self.stage else { return Ok(()) };
        let sharing = sharing.clone();
        let mut codec = space.codec(self.context.keys.words);
        let mut hashes = Vec::new();
        if let Err(spent) = self.visit_frontier(|states| codec.hash(states, &mut hashes)) {
            return self.give_up_sharing(&sharing, spent);
        }
        let frontier = hashes.into_iter().fold(0, u64::wrapping_add);
        let history = Digest::of([identity, self.depth as u64, self.states, self.transitions, frontier]);
        let journal = sharing.checkpoint.as_ref().map(|checkpoint| checkpoint.journal(history));
        lock(&sharing.log).has_spread = true;
        self.stage = Stage::Spread(Share { sharing, history, is_replicated: true, journal });
        self.agree()
    }

    /// A search that only has to be saved can go on without that.
    fn give_up_sharing(&mut self, sharing: &Sharing, spent: Spent) -> Result<(), Spent> {
        match spent {
            Spent::Unshared(why) if sharing.cluster.size == 1 => {
                let note = format!("the search is not saved from depth {} on, since {why}", self.depth);
                lock(&sharing.log).notes.push(note);
                self.stage = Stage::Private;
                Ok(())
            }
            _ => Err(sharing.cluster.fail(spent)),
        }
    }

    /// Notes a change in the space. Ranks go on, and a checkpoint is read, only if it is the same there.
    pub fn revise(&mut self, change: impl FnOnce() -> u64) {
        if let Stage::Spread(share) = &mut self.stage {
            share.history = Digest::of([share.history, change()]);
        }
    }

    /// Succeeds once every rank has come this far with nothing amiss.
    pub fn agree(&self) -> Result<(), Spent> {
        self.gather("agree", Vec::new()).map(drop)
    }

    /// The words of each rank, in their order.
    pub fn gather(&self, step: &str, words: Vec<u64>) -> Result<Vec<Vec<u64>>, Spent> {
        match self.share() {
            Some(share) => share.sharing.cluster.gather(share.topic(step), words),
            None => Ok(vec![words]),
        }
    }

    /// The same for some states of so many words, with a few numbers beside them.
    fn gather_with_states<const N: usize>(
        &self,
        step: &str,
        space: &dyn Portable,
        words: usize,
        numbers: [u64; N],
        states: Vec<u64>,
    ) -> Result<Vec<Gathered<N>>, Spent> {
        let Some(cluster) = self.share().map(|share| &share.sharing.cluster).filter(|it| it.size > 1) else {
            return Ok(vec![(numbers, states)]);
        };
        let mut codec = space.codec(words);
        let mut message = numbers.to_vec();
        message.push((states.len() / words) as u64);
        codec.write(&states, &mut message).map_err(|spent| cluster.fail(spent))?;
        let mut all = Vec::new();
        for message in self.gather(step, message)? {
            let mut states = Vec::new();
            let count = message[N] as usize;
            codec.read(count, &message[N + 1..], &mut states).map_err(|spent| cluster.fail(spent))?;
            all.push((std::array::from_fn(|position| message[position]), states));
        }
        Ok(all)
    }

    /// The states of all ranks.
    pub fn gather_states(
        &self,
        step: &str,
        space: &dyn Portable,
        states: Vec<u64>,
    ) -> Result<Vec<u64>, Spent> {
        let parts = self.gather_with_states(step, space, self.context.keys.words, [], states)?;
        Ok(parts.into_iter().flat_map(|part| part.1).collect())
    }

    /// Of the ways round a cycle that the ranks have found, the one from the least state. The states on the way
    /// have so many words.
    pub fn least_lasso(
        &self,
        space: &dyn Portable,
        found: Option<(Vec<u64>, Lasso)>,
        words: usize,
        key: impl Fn(&[u64]) -> Vec<u64>,
    ) -> Result<Option<(Vec<u64>, Lasso)>, Spent> {
        let (state, Lasso { states, loop_start }) = found.unwrap_or_default();
        let starts = self.gather_with_states("divergence", space, self.context.keys.words, [], state)?;
        let found = starts.into_iter().map(|part| part.1).enumerate().filter(|entry| !entry.1.is_empty());
        let Some((rank, state)) = found.min_by_key(|entry| key(&entry.1)) else { return Ok(None) };
        let ([loop_start], states) =
            self.gather_with_states("lasso", space, words, [loop_start as u64], states)?.swap_remove(rank);
        Ok(Some((state, Lasso { states, loop_start: loop_start as usize })))
    }

    pub(super) fn advance_together(&mut self, space: &dyn Space) -> Result<Vec<u64>, Spent> {
        let Stage::Spread(share) = &mut self.stage else { unreachable!("it has spread") };
        let sharing = share.sharing.clone();
        let history = share.history;
        let mut journal = share.journal.take();
        let (own, all) =
            self.add_level(space, &sharing, journal.as_mut()).map_err(|spent| sharing.cluster.fail(spent))?;
        self.depth += 1;
        let saved = match &mut journal {
            Some(journal) => journal.save(self, space, &sharing.cluster, history, &own),
            None => Ok(()),
        };
        let history = Digest::of([history, all.states, all.transitions]);
        self.stage =
            Stage::Spread(Share { sharing: sharing.clone(), history, is_replicated: false, journal });
        saved.or_else(|spent| self.give_up_sharing(&sharing, spent))?;
        Ok(all.flagged)
    }

    /// Gives what this rank found, and what all did.
    fn add_level(
        &mut self,
        space: &dyn Space,
        sharing: &Sharing,
        mut journal: Option<&mut Journal>,
    ) -> Result<(Yield, Yield), Spent> {
        let share = self.share().expect("it has spread");
        let cluster = &*sharing.cluster;
        let topic = share.topic("level");
        let is_replicated = share.is_replicated;
        let saved = match &mut journal {
            Some(journal) => journal.find(self, sharing, share.history)?,
            None => None,
        };
        let exchange = (cluster.size > 1).then(|| Exchange::new(cluster, topic));
        let tally = Tally::new(self.states);
        let level = Level {
            space,
            context: &self.context,
            tally: &tally,
            threads: self.context.options.threads,
            size: self.frontier / cluster.size as u64,
            exchange: exchange.as_ref(),
            is_replicated,
            saved: saved.as_ref(),
        };
        let result = self.store.advance(&level);
        let must_spill = self.should_spill(&result);
        match must_spill {
            true => exchange.as_ref().map_or(Ok(()), Exchange::abandon)?,
            false => result.and_then(|()| space.check())?,
        }
        let (states, transitions, flagged) = tally.finish();
        let own = Yield { states: states - self.states, transitions, flagged };
        let bytes = exchange.as_ref().map_or(0, Exchange::bytes_sent);
        let numbers = [must_spill.into(), own.states, own.transitions, bytes];
        let parts =
            self.gather_with_states("level", space, self.context.keys.words, numbers, own.flagged.clone())?;
        if parts.iter().any(|([must_spill, ..], _)| *must_spill == 1) {
            self.spill()?;
            return self.add_level(space, sharing, journal);
        }
        let mut all = Yield::default();
        let log = &mut *lock(&sharing.log);
        for ([_, states, transitions, bytes], flagged) in parts {
            all.states += states;
            all.transitions += transitions;
            all.flagged.extend(flagged);
            log.bytes_sent += bytes;
        }
        if saved.is_some() {
            log.resumed_levels += 1;
            log.resumed_states += all.states;
        }
        self.frontier = all.states;
        self.states += all.states;
        self.transitions += all.transitions;
        self.context.budget.count_states(self.states)?;
        Ok((own, all))
    }
}
