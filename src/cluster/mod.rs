//! The processes that run one command together. Nothing here knows of searches.
//!
//! Every rank runs the same program, and meets the others in *rounds*, in which each hears what all have to say. A
//! *job* is the rounds of one question. A rank that cannot go on leaves the job, which ends it for all.

#[cfg_attr(not(any(test, feature = "mpi")), allow(dead_code, reason = "without MPI there is one rank"))]
mod link;
#[cfg(feature = "mpi")]
mod mpi;
#[cfg(test)]
pub mod simulated;
#[cfg(test)]
mod tests;
#[cfg_attr(not(any(test, feature = "mpi")), allow(dead_code, reason = "without MPI there is one rank"))]
mod transport;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::budget::{Budget, Spent};
use crate::digest::Digest;
use crate::parallel::lock;
use link::{Job, Link, Message};
use transport::Lane;

id!(Rank);

impl Rank {
    /// The one that reports.
    pub const FIRST: Rank = Rank(0);
}

/// How often a rank listens to the others, whatever else it is doing.
#[cfg(any(test, feature = "mpi"))]
const TICK: Duration = Duration::from_millis(10);

/// Why a job cannot begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discord {
    /// That rank has another question.
    Differs(Rank),
    /// It has ended, or fallen silent.
    Gone(Rank),
}

pub struct Cluster {
    pub rank: Rank,
    pub size: usize,
    /// The ranks on this machine, itself included.
    pub neighbours: usize,
    link: Arc<Mutex<Link>>,
    jobs: AtomicU64,
}

/// Waits briefly at first, since most waits are short, and then leaves the core to others.
#[derive(Default)]
pub struct Backoff(u32);

impl Backoff {
    pub fn wait(&mut self) {
        self.0 = self.0.saturating_add(1);
        match self.0 {
            ..2000 => thread::yield_now(),
            2000..7000 => thread::sleep(Duration::from_micros(100)),
            _ => thread::sleep(Duration::from_millis(2)),
        }
    }
}

impl Cluster {
    pub fn alone() -> Cluster {
        Cluster { rank: Rank::FIRST, size: 1, neighbours: 1, link: Arc::default(), jobs: 0.into() }
    }

    /// Joins the others that the launcher has started. The same thread must call [`Cluster::close`].
    #[cfg(feature = "mpi")]
    pub fn join() -> Result<Cluster, &'static str> {
        Ok(Cluster::over(Box::new(mpi::Mpi::start()?)))
    }

    #[cfg(not(feature = "mpi"))]
    pub fn join() -> Result<Cluster, &'static str> {
        Err("this cspcheck was built without MPI, which --cluster needs\n\
             help: install Open MPI or MPICH and libclang, and then build it with \
             `cargo install --path . --features mpi`")
    }

    #[cfg(any(test, feature = "mpi"))]
    fn over(transport: Box<dyn transport::Transport>) -> Cluster {
        let cluster = Cluster {
            rank: transport.rank(),
            size: transport.size(),
            neighbours: transport.neighbours(),
            link: Arc::new(Mutex::new(Link::new(transport))),
            jobs: 0.into(),
        };
        let watched = Arc::downgrade(&cluster.link);
        thread::spawn(move || {
            while let Some(link) = watched.upgrade() {
                lock(&link).tick();
                thread::sleep(TICK);
            }
        });
        cluster
    }

    pub fn is_first(&self) -> bool {
        self.rank == Rank::FIRST
    }

    fn wait_for<T>(&self, mut look: impl FnMut(&mut Link) -> Option<T>) -> T {
        let mut backoff = Backoff::default();
        loop {
            let mut link = lock(&self.link);
            link.listen();
            if let Some(found) = look(&mut link) {
                return found;
            }
            drop(link);
            backoff.wait();
        }
    }

    /// Waits for the others, which must all have the same digest of the question.
    pub fn begin(&self, digest: u64) -> Result<(), Discord> {
        self.jobs.fetch_add(1, Relaxed);
        lock(&self.link).broadcast(&Message::Round { topic: digest, words: Vec::new() });
        self.wait_for(|link| {
            link.discard_states();
            if let Some(peer) = link.peers.iter().find(|peer| peer.inbox.is_empty() && peer.is_gone()) {
                return Some(Err(Discord::Gone(peer.rank)));
            }
            if link.peers.iter().any(|peer| peer.inbox.is_empty()) {
                return None;
            }
            let mut result = Ok(());
            for peer in &mut link.peers {
                if !matches!(peer.inbox.pop_front(), Some(Message::Round { topic, .. }) if topic == digest) {
                    result = result.and(Err(Discord::Differs(peer.rank)));
                }
            }
            link.job = result.is_ok().then(Job::default);
            Some(result)
        })
    }

    /// The budget is interrupted if the job is cut short.
    pub fn watch(&self, budget: &Budget) {
        if let Some(job) = &mut lock(&self.link).job {
            job.budget = Some(budget.clone());
            if job.has_left {
                budget.interrupt();
            }
        }
    }

    /// Does nothing until the first rank has finished the job, or the budget is spent.
    pub fn idle(&self, budget: &Budget) -> Spent {
        self.wait_for(|_| budget.poll().err())
    }

    /// What ranks at the same step of the present job call it.
    pub fn topic(&self, step: impl std::hash::Hash) -> u64 {
        Digest::of((self.jobs.load(Relaxed), step))
    }

    /// What each rank gives, in their order.
    pub fn gather(&self, topic: u64, words: Vec<u64>) -> Result<Vec<Vec<u64>>, Spent> {
        if self.size == 1 {
            return Ok(vec![words]);
        }
        {
            let link = &mut lock(&self.link);
            self.check(link, topic)?;
            link.broadcast(&Message::Round { topic, words: words.clone() });
        }
        let mut all = self.wait_for(|link| {
            if let Err(spent) = self.check(link, topic) {
                return Some(Err(spent));
            }
            if link.peers.iter().any(|peer| peer.inbox.is_empty()) {
                return None;
            }
            let words = link.peers.iter_mut().map(|peer| match peer.inbox.pop_front() {
                Some(Message::Round { words, .. }) => words,
                _ => unreachable!("all are in step"),
            });
            Some(Ok(Vec::from_iter(words)))
        })?;
        all.insert(self.rank.index(), words);
        Ok(all)
    }

    /// Fails if the job is over, or cannot come to the step of this topic.
    fn check(&self, link: &mut Link, topic: u64) -> Result<(), Spent> {
        link.heed();
        let job = link.job.as_ref().expect("a job has begun");
        if let Some(Err(spent)) = job.budget.as_ref().map(Budget::poll) {
            link.stop(self.signed(spent));
        } else if link.is_out_of_step(topic) {
            link.stop(Cluster::out_of_step());
        }
        link.job.as_ref().and_then(|job| job.cause.clone()).map_or(Ok(()), Err)
    }

    pub fn out_of_step() -> Spent {
        Spent::Unshared("the ranks numbered the process or its values differently".to_owned())
    }

    /// A cause, with this rank's number if it may be this rank's alone.
    fn signed(&self, spent: Spent) -> Spent {
        match spent {
            Spent::Time | Spent::Memory | Spent::Interrupt | Spent::Disk(_) if !self.is_first() => {
                Spent::OnRank(self.rank.0, Box::new(spent))
            }
            _ => spent,
        }
    }

    /// Cuts the job short, since the others cannot go on without this rank.
    pub fn fail(&self, spent: Spent) -> Spent {
        if self.size > 1 {
            lock(&self.link).stop(self.signed(spent.clone()));
        }
        spent
    }

    /// Gives the words back if too many of its messages are yet to be taken.
    pub fn try_send(&self, to: Rank, words: Vec<u64>, backlog: usize) -> Option<Vec<u64>> {
        let link = &mut *lock(&self.link);
        if link.has_backlog(Lane::States, backlog) {
            return Some(words);
        }
        link.transport.as_mut().expect("there are other ranks").send(to, Lane::States, words);
        None
    }

    /// Gives nothing if another thread is at the transport.
    pub fn try_receive(&self) -> Option<Vec<u64>> {
        Some(self.link.try_lock().ok()?.receive(Lane::States)?.1)
    }

    /// For a rank that waits for states, until a round of this topic.
    pub fn check_step(&self, topic: u64) -> Result<(), Spent> {
        self.check(&mut lock(&self.link), topic)
    }

    /// Leaves the job, and waits until all have. Gives the cause for which it was cut short on the first rank.
    pub fn end(&self, cause: Option<Spent>) -> Option<Spent> {
        lock(&self.link).leave(cause.map(|spent| self.signed(spent)));
        self.wait_for(|link| {
            link.discard_states();
            let is_hopeless = link.peers.iter().any(|peer| peer.is_lost());
            let have_left = link.peers.iter().all(|peer| peer.parting().is_some() || peer.is_gone());
            if !is_hopeless && (!have_left || link.has_backlog(Lane::States, 1)) {
                return None;
            }
            let mut cause = link.job.take().and_then(|job| job.cause);
            for peer in &mut link.peers {
                if peer.rank == Rank::FIRST {
                    cause = peer.parting().cloned().flatten();
                }
                while let Some(Message::Round { .. }) = peer.inbox.pop_front() {}
            }
            Some(cause)
        })
    }

    /// Waits until all have finished. If one has been lost, it ends them all with a failure status.
    pub fn close(&self) {
        {
            let link = &mut lock(&self.link);
            link.is_closing = true;
            link.broadcast(&Message::Close);
        }
        let (transport, is_whole) = self.wait_for(|link| {
            link.discard_states();
            let is_whole = !link.peers.iter().any(|peer| peer.is_lost());
            let is_over = link.peers.iter().all(|peer| peer.is_gone()) && !link.has_backlog(Lane::Control, 1);
            (is_over || !is_whole).then(|| (link.transport.take(), is_whole))
        });
        if let Some(transport) = transport.filter(|_| !is_whole) {
            transport.abort();
        }
    }
}
