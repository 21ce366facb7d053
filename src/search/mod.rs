//! Parallel exploration and the state store. Nothing here knows of CSP.
//!
//! A state is `bits` bits in `words_for(bits)` words, low word first. Slices of states are flat.

mod checkpoint;
mod codec;
mod cycles;
mod disk;
mod exchange;
mod key;
mod memory;
mod numbering;
mod shared;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod worker;

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub use checkpoint::Checkpoint;
pub use codec::{Codec, Portable, Verbatim};
pub use cycles::{Cycles, Lasso};
pub use numbering::Numbering;
pub use shared::Sharing;

use crate::budget::{Budget, Spent};
use key::Keys;
use memory::InMemory;
use shared::Stage;
use store::Store;
use worker::{Context, Level, Tally};

/// A graph of states, given by its successor function.
pub trait Space: Portable + Sync {
    /// Fills the batch with what follows from each of `states`.
    fn expand(&self, states: &[u64], out: &mut Batch);

    /// If the bits of states depend on the threads, a copy of one in bits that do not.
    fn canonical<'s>(&self, state: &'s [u64]) -> Cow<'s, [u64]> {
        Cow::Borrowed(state)
    }

    /// Fails if it has had to give up on some state.
    fn check(&self) -> Result<(), Spent> {
        Ok(())
    }
}

/// What a space notes about a transition. It gets the note back with the target, if that was the first to reach it.
pub type Hint = u16;

/// States or keys, each with a hint.
#[derive(Clone, Default)]
struct Parcel {
    words: Vec<u64>,
    hints: Vec<Hint>,
}

impl Parcel {
    fn single(words: &[u64]) -> Parcel {
        Parcel { words: words.to_vec(), hints: vec![0] }
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.words[..]) + size_of_val(&self.hints[..])
    }

    fn clear(&mut self) {
        self.words.clear();
        self.hints.clear();
    }

    #[inline(always)]
    fn push(&mut self, words: &[u64], hint: Hint) {
        self.words.extend_from_slice(words);
        self.hints.push(hint);
    }
}

#[derive(Default)]
pub struct Batch {
    /// The hint that came with each state to expand, where 0 says nothing. If it is empty, there are none.
    pub arrivals: Vec<Hint>,
    /// Given hints, a space may leave out a successor that another state of the level is sure to give.
    pub successors: Vec<u64>,
    /// One for each successor, or none.
    pub hints: Vec<Hint>,
    /// Those of the expanded states that the caller wants back.
    pub flagged: Vec<u64>,
    pub transitions: u64,
    /// Working memory for the space, kept by each thread from one call to the next.
    pub scratch: Option<Box<dyn std::any::Any + Send + Sync>>,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub threads: usize,
    /// The folder in which to go on past the memory limit.
    pub spill: Option<PathBuf>,
    /// The unit of work, in states. Tests shrink it so that small graphs take every path.
    pub grain: usize,
    /// The most bytes for the store before it spills, if not what the budget leaves.
    pub capacity: Option<usize>,
}

impl Options {
    pub fn new(threads: usize) -> Options {
        Options { threads, spill: None, grain: 256, capacity: None }
    }
}

pub fn words_for(bits: usize) -> usize {
    bits.div_ceil(64).max(1)
}

/// A breadth-first search that its caller advances level by level. What it reports does not depend on the
/// number of threads, nor on that of the ranks which share it.
pub struct Search {
    context: Context,
    stage: Stage,
    store: Box<dyn Store>,
    depth: usize,
    frontier: u64,
    states: u64,
    transitions: u64,
}

impl Search {
    pub fn new(bits: usize, initial: &[u64], options: &Options, budget: &Budget) -> Result<Search, Spent> {
        let context = Context { keys: Keys::new(bits), options: options.clone(), budget: budget.clone() };
        let store = Box::new(InMemory::new(initial, &context)?);
        Ok(Search { context, stage: Stage::Private, store, depth: 0, frontier: 1, states: 1, transitions: 0 })
    }

    /// All ranks must then make the same calls, among them [`Search::spread`] when it is due.
    pub fn shared_by(self, sharing: Option<Arc<Sharing>>) -> Search {
        Search { stage: sharing.map_or(Stage::Private, Stage::Replicated), ..self }
    }

    /// While ranks do the same work, they must number what they meet in the same order.
    fn threads(&self) -> usize {
        if matches!(self.stage, Stage::Replicated(_)) { 1 } else { self.context.options.threads }
    }

    pub fn is_done(&self) -> bool {
        self.frontier == 0
    }

    /// The levels expanded so far, which is also the depth of the frontier.
    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn frontier(&self) -> u64 {
        self.frontier
    }

    pub fn states(&self) -> u64 {
        self.states
    }

    pub fn transitions(&self) -> u64 {
        self.transitions
    }

    /// A guess at those of the next level.
    pub fn expected_transitions(&self) -> u64 {
        self.frontier * (self.transitions / (self.states - self.frontier).max(1))
    }

    /// Shows the states that the next step will expand, some at a time and in no fixed order. Once it has
    /// spread, those are this rank's own.
    pub fn visit_frontier<E: From<Spent>>(
        &self,
        mut visit: impl FnMut(&[u64]) -> Result<(), E>,
    ) -> Result<(), E> {
        for part in 0..self.store.frontier_parts() {
            visit(&self.store.frontier_part(part, &self.context)?)?;
        }
        Ok(())
    }

    /// The same on all threads, each with a workspace of its own. Gives those back.
    pub fn share_frontier<W: Default + Send>(
        &self,
        visit: impl Fn(&mut W, &[u64]) -> Result<(), Spent> + Sync,
    ) -> Result<Vec<W>, Spent> {
        let context = &self.context;
        let threads = self.threads().min(1 + self.frontier as usize / (4 * context.options.grain));
        let mut workspaces: Vec<W> = std::iter::repeat_with(W::default).take(threads).collect();
        let next = AtomicUsize::new(0);
        Tally::new(0).share(&mut workspaces, |workspace| {
            loop {
                let part = next.fetch_add(1, Relaxed);
                if part >= self.store.frontier_parts() {
                    return Ok(());
                }
                visit(workspace, &self.store.frontier_part(part, context)?)?;
            }
        })?;
        Ok(workspaces)
    }

    /// Expands the frontier, and gives its flagged states in order.
    pub fn advance(&mut self, space: &dyn Space) -> Result<Vec<u64>, Spent> {
        if self.has_spread() {
            return self.advance_together(space);
        }
        let tally = Tally::new(self.states);
        let result = self.store.advance(&Level {
            space,
            context: &self.context,
            tally: &tally,
            threads: self.threads(),
            size: self.frontier,
            exchange: None,
            is_replicated: false,
            saved: None,
        });
        if self.should_spill(&result) {
            self.spill()?;
            return self.advance(space);
        }
        let (states, transitions, flagged) = tally.finish();
        self.frontier = states - self.states;
        self.states = states;
        self.transitions += transitions;
        result?;
        self.depth += 1;
        let mut flagged: Vec<_> = flagged.chunks(self.context.keys.words).collect();
        flagged.sort_unstable();
        Ok(flagged.concat())
    }

    fn should_spill(&self, result: &Result<(), Spent>) -> bool {
        *result == Err(Spent::Memory)
            && self.context.budget.poll().is_ok()
            && self.store.can_spill(&self.context)
    }

    /// Drops what it has of the next level.
    fn spill(&mut self) -> Result<(), Spent> {
        if let Some(larger) = self.store.spill(self.depth + 1, &self.context)? {
            self.store = larger;
        }
        Ok(())
    }

    /// A shortest path to a state at the given depth, found by expanding each level above it again.
    pub fn path_to(&self, space: &dyn Space, state: &[u64], depth: usize) -> Result<Vec<u64>, Spent> {
        let mut path = vec![state.to_vec()];
        let mut batch = Batch::default();
        let has_fixed_keys = matches!(space.canonical(state), Cow::Borrowed(_));
        for depth in (0..depth).rev() {
            let mut parents = Vec::new();
            for part in 0..self.store.level_parts(depth) {
                let states = self.store.level_part(depth, part, &self.context)?;
                parents.extend(self.parents(space, &states, &path[path.len() - 1], &mut batch)?);
                if !parents.is_empty() && has_fixed_keys {
                    break;
                }
            }
            space.check()?;
            let parents = self.gather_states("parents", space, parents)?;
            let keys = self.context.keys;
            // The least key, so that the choice is the same however the level is stored.
            let parent = parents.chunks(keys.words).map(<[u64]>::to_vec).min_by_key(|parent| {
                let mut key = space.canonical(parent).into_owned();
                keys.encode(if has_fixed_keys { &mut key } else { &mut [] });
                key
            });
            path.push(parent.expect("a state has a parent in the level above"));
        }
        Ok(path.into_iter().rev().flatten().collect())
    }

    fn parents(
        &self,
        space: &dyn Space,
        states: &[u64],
        child: &[u64],
        batch: &mut Batch,
    ) -> Result<Vec<u64>, Spent> {
        let keys = self.context.keys;
        let mut leads_there = |states: &[u64]| {
            batch.successors.clear();
            batch.flagged.clear();
            space.expand(states, batch);
            batch.successors.chunks_exact(keys.words).any(|next| next[0] == child[0] && next == child)
        };
        let mut parents = Vec::new();
        for some in states.chunks(self.context.options.grain * keys.words) {
            self.context.budget.poll()?;
            if leads_there(some) {
                parents.extend(some.chunks(keys.words).filter(|state| leads_there(state)).flatten());
            }
        }
        Ok(parents)
    }
}
