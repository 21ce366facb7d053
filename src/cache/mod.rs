//! Outcomes that are kept, by what their questions mean.

mod folder;
mod key;
mod outline;
#[cfg(test)]
mod tests;

use std::hash::Hash;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use indexmap::IndexMap;

pub use key::{Dependencies, Key};

use crate::budget::Budget;
use crate::digest::{BUILD, Digest};
use crate::outcome::{Outcome, Verdict};
use crate::parallel::lock;
use folder::Folder;

/// What is kept in memory, in [`weight`]. It comes to some tens of megabytes.
const MEMORY_LIMIT: usize = 1 << 17;

pub struct Cache {
    shelf: Shelf,
    /// Whether reports say which outcomes came from it.
    is_shown: bool,
}

enum Shelf {
    Memory(Mutex<Memory>),
    Folder(Folder),
}

/// The oldest come first.
#[derive(Default)]
struct Memory {
    outcomes: IndexMap<u128, Outcome>,
    weight: usize,
}

/// About as many as its steps and components.
fn weight(outcome: &Outcome) -> usize {
    let runs = outcome.counterexamples.iter().chain(outcome.witnesses.iter().map(|titled| &titled.1));
    let components = outcome.analysis.as_ref().map_or(0, |analysis| analysis.graph.vertices.len());
    8 + components + runs.map(|run| run.steps.len() + run.components.len()).sum::<usize>()
}

impl Memory {
    fn insert(&mut self, key: u128, outcome: Outcome) {
        self.weight += weight(&outcome);
        self.outcomes.insert(key, outcome);
        if self.weight > MEMORY_LIMIT {
            let mut old = 0;
            while self.weight > MEMORY_LIMIT / 2 && old < self.outcomes.len() {
                self.weight -= weight(&self.outcomes[old]);
                old += 1;
            }
            self.outcomes.drain(..old);
        }
    }
}

/// A cache, as work with certain options sees it.
#[derive(Clone)]
pub struct Recall {
    cache: Arc<Cache>,
    options: u128,
}

impl Recall {
    pub fn new(cache: Arc<Cache>, options: impl Hash) -> Recall {
        let mut digest = Digest::default();
        digest.add((BUILD, options));
        Recall { cache, options: digest.finish_wide() }
    }

    pub fn or_work<E>(
        &self,
        mut key: Key,
        budget: &Budget,
        work: impl FnOnce() -> Result<Outcome, E>,
    ) -> Result<Outcome, E> {
        let mut digest = Digest::default();
        digest.add([self.options, key.digest]);
        key.digest = digest.finish_wide();
        if let Some(known) = self.cache.find(&key) {
            return Ok(known);
        }
        let outcome = work()?;
        self.cache.keep(&key, &outcome, budget);
        Ok(outcome)
    }
}

impl std::fmt::Debug for Recall {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Recall({:x})", self.options)
    }
}

impl Cache {
    /// It only saves a run from doing the same work twice.
    pub fn for_one_run() -> Cache {
        Cache { shelf: Shelf::Memory(Mutex::default()), is_shown: false }
    }

    /// For a process that checks a script again as it is edited.
    pub fn in_memory() -> Cache {
        Cache { is_shown: true, ..Cache::for_one_run() }
    }

    pub fn in_folder(path: &Path, limit: u64) -> io::Result<Cache> {
        Ok(Cache { shelf: Shelf::Folder(Folder::open(path, limit)?), is_shown: true })
    }

    /// With its spans in the present text.
    fn find(&self, key: &Key) -> Option<Outcome> {
        let started = Instant::now();
        let mut outcome = match &self.shelf {
            Shelf::Memory(memory) => lock(memory).outcomes.get(&key.digest)?.clone(),
            Shelf::Folder(folder) => serde_json::from_slice(&folder.read(key.digest)?).ok()?,
        };
        outcome.map_spans(&|span| key.places.restored(span))?;
        Some(Outcome { is_cached: self.is_shown, elapsed: started.elapsed(), ..outcome })
    }

    /// Only a pass or a failure is kept, and only if no limit can have cut its details short.
    fn keep(&self, key: &Key, outcome: &Outcome, budget: &Budget) {
        if !matches!(outcome.verdict, Verdict::Pass | Verdict::Fail) || budget.poll().is_err() {
            return;
        }
        let mut outcome = outcome.clone();
        if outcome.map_spans(&|span| key.places.stored(span)).is_none() {
            return;
        }
        match &self.shelf {
            Shelf::Memory(memory) => lock(memory).insert(key.digest, outcome),
            // A cache that cannot be written only costs time.
            Shelf::Folder(folder) => {
                _ = serde_json::to_vec(&outcome).map(|json| folder.write(key.digest, &json))
            }
        }
    }
}
