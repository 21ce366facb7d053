//! Multi-valued decision diagrams: sets of states, relations on them, and saturation. Nothing here knows of CSP.
//!
//! A state has a value at each level, from 1 at the bottom. A set has a node at every level, and a relation skips
//! those that it leaves alone. Nodes are never freed, so whatever an operation has finished when it is stopped is
//! found again when it is repeated.

mod pairs;
mod relation;
mod saturation;
mod set;
mod table;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub use pairs::Side;
pub use relation::Relation;
pub use set::Set;

use crate::budget::{Budget, Spent};
use relation::Relations;
use saturation::Draft;
use set::Edge;
use table::{Cache, Unique};

/// The value at level `k` is at index `k - 1`.
pub type State = Vec<u32>;

/// The work between two looks at the limits.
const POLL_INTERVAL: u64 = 1 << 12;
/// Edges are numbered in 32 bits, with room for the last nodes before a poll.
const CELL_LIMIT: usize = 3 << 30;

/// An operation was left unfinished. [`Forest::cause`] says why.
#[derive(Debug)]
pub struct Stopped;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    OutOfWork,
    /// This forest can grow no further, though others may.
    Full(Spent),
    Spent(Spent),
}

/// The nodes of any number of diagrams, which share what they can.
pub struct Forest {
    /// Each node of a set is a header and then its edges.
    cells: Vec<Edge>,
    unique: Unique,
    relations: Relations,
    /// For the operations on two sets.
    combinations: Cache<3>,
    /// For images and saturation.
    images: Cache<4>,
    /// The edges of the nodes under construction.
    stack: Vec<Edge>,
    /// For each level.
    drafts: Vec<Draft>,
    /// One unit is about one node looked up.
    work: u64,
    limit: u64,
    next_poll: u64,
    /// The size in bytes up to which memory has been granted.
    reserved: usize,
    budget: Budget,
    /// Once another thread sets this, the work is no longer wanted.
    pub is_dismissed: Arc<AtomicBool>,
    pub cause: Cause,
}

impl Forest {
    pub fn new(budget: &Budget) -> Forest {
        Forest {
            cells: set::terminals(),
            unique: Unique::default(),
            relations: Relations::default(),
            combinations: Cache::default(),
            images: Cache::default(),
            stack: Vec::new(),
            drafts: Vec::new(),
            work: 0,
            limit: u64::MAX,
            next_poll: 0,
            reserved: 0,
            budget: budget.clone(),
            is_dismissed: Arc::default(),
            cause: Cause::OutOfWork,
        }
    }

    pub fn work(&self) -> u64 {
        self.work
    }

    /// Of sets.
    pub fn node_count(&self) -> usize {
        self.unique.len()
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// Allows so much more work.
    pub fn allow(&mut self, units: u64) {
        self.limit = self.work.saturating_add(units);
        self.next_poll = self.work;
        self.stack.clear();
    }

    /// Tries some work on at most `units` of what is allowed. Running out of those gives `None`.
    pub fn attempt<T>(
        &mut self,
        units: u64,
        work: impl FnOnce(&mut Forest) -> Result<T, Stopped>,
    ) -> Result<Option<T>, Stopped> {
        let limit = self.limit;
        self.allow(units.min(limit.saturating_sub(self.work)));
        let result = work(self);
        self.limit = limit;
        match result {
            Ok(found) => Ok(Some(found)),
            Err(Stopped) if self.cause == Cause::OutOfWork => self.poll().map(|()| None),
            Err(Stopped) => Err(Stopped),
        }
    }

    #[inline]
    pub fn spend(&mut self, units: usize) -> Result<(), Stopped> {
        self.work += units as u64;
        if self.work >= self.next_poll { self.poll() } else { Ok(()) }
    }

    pub fn stop(&mut self, cause: Cause) -> Stopped {
        self.cause = cause;
        Stopped
    }

    #[cold]
    fn poll(&mut self) -> Result<(), Stopped> {
        if let Err(spent) = self.budget.poll() {
            return Err(self.stop(Cause::Spent(spent)));
        }
        if self.work >= self.limit || self.is_dismissed.load(Relaxed) {
            return Err(self.stop(Cause::OutOfWork));
        }
        self.make_room().map_err(|spent| self.stop(Cause::Full(spent)))?;
        self.next_poll = self.limit.min(self.work + POLL_INTERVAL);
        Ok(())
    }

    /// A node counts as a state. The tables double as they grow, so memory is asked for well ahead.
    fn make_room(&mut self) -> Result<(), Spent> {
        self.budget.count_states(self.node_count() as u64)?;
        if self.cells.len() > CELL_LIMIT {
            return Err(Spent::Numbers);
        }
        let bytes = size_of_val(&self.cells[..])
            + self.unique.bytes()
            + self.relations.bytes()
            + self.combinations.bytes()
            + self.images.bytes();
        if bytes > self.reserved {
            self.budget.reserve(bytes)?;
            self.reserved = bytes + bytes / 8;
            self.cells.reserve(self.cells.len() / 2);
            crate::cpu::prefer_huge_pages(&self.cells);
        }
        Ok(())
    }
}
