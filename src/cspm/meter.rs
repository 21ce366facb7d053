//! Where evaluation spends its time. It is cheap enough to be always on, so a time-out can say.

use std::hash::Hash;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::compiled::Word;
use super::compiled::code::{Entry, Source};
use super::program::{Program, SymbolId};
use crate::process::TermId;

/// The clock is read for this many uses of anything, and then for one in every [`PERIOD`].
pub const EXACT: u64 = 1000;
/// A prime, so that it does not fall in step with a loop.
pub const PERIOD: u32 = 61;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub count: u64,
    pub time: Duration,
}

impl Tally {
    pub fn add(&mut self, other: Tally) {
        self.count += other.count;
        self.time += other.time;
    }
}

/// The largest thing so far in the states of a component.
#[derive(Clone, Copy)]
pub struct Peak {
    pub size: u64,
    /// The part of the state that holds it.
    pub state: Word,
    /// Of the value among that part's, unless it is the operators that are many.
    pub position: Option<usize>,
    /// If the component has more states than this and none is larger, it has stopped growing.
    pub lasts_until: u64,
    pub is_recent: bool,
}

#[derive(Default)]
pub struct Meter {
    /// The time of each leaves out that of the others that it calls.
    entries: FxHashMap<Entry, Tally>,
    /// By their initial states.
    pub components: FxHashMap<TermId, Tally>,
    pub peaks: FxHashMap<TermId, Peak>,
    /// What is being evaluated, and when the clock was last read.
    running: Option<(Entry, Instant)>,
    /// How many more evaluations each that is measured stands for.
    pub unmeasured: u32,
}

/// What was running before.
pub struct Caller(Option<Entry>, bool);

impl Meter {
    pub fn enter(&mut self, entry: Entry) -> Caller {
        let tally = self.entries.entry(entry).or_default();
        tally.count += u64::from(self.unmeasured + 1);
        let is_timed =
            tally.count <= EXACT || tally.count.is_multiple_of(PERIOD.into()) || self.unmeasured > 0;
        let caller = self.running.map(|running| running.0);
        let is_timed = is_timed || caller.is_none();
        self.switch(Some(entry), is_timed);
        Caller(caller, is_timed)
    }

    pub fn leave(&mut self, Caller(caller, is_timed): Caller) {
        self.switch(caller, is_timed);
    }

    fn switch(&mut self, next: Option<Entry>, reads_clock: bool) {
        let since = match self.running {
            Some((_, since)) if !reads_clock => since,
            Some((entry, since)) => {
                let now = Instant::now();
                self.entries.entry(entry).or_default().time += (now - since) * (self.unmeasured + 1);
                now
            }
            None => Instant::now(),
        };
        self.running = next.map(|entry| (entry, since));
    }

    pub fn absorb(&mut self, other: Meter) {
        merge(&mut self.entries, other.entries);
        for (component, peak) in other.peaks {
            // The worker that saw the most of a component knows best.
            let states =
                |meter: &FxHashMap<TermId, Tally>| meter.get(&component).map_or(0, |tally| tally.count);
            if !self.peaks.contains_key(&component)
                || 4 * states(&other.components) > states(&self.components)
            {
                self.peaks.insert(component, peak);
            }
        }
        merge(&mut self.components, other.components);
    }

    /// `owners` is from [`Program::owners`].
    pub fn by_definition(
        &self,
        program: &Program,
        owners: &[Option<SymbolId>],
    ) -> FxHashMap<SymbolId, Tally> {
        let mut tallies = FxHashMap::<SymbolId, Tally>::default();
        for (&entry, &tally) in &self.entries {
            let definition = match program.source(entry) {
                Source::Definition(symbol) => Some(symbol),
                Source::Expr(expr) => owners[expr.index()],
            };
            if let Some(definition) = definition {
                tallies.entry(definition).or_default().add(tally);
            }
        }
        tallies
    }
}

fn merge<Key: Eq + Hash>(into: &mut FxHashMap<Key, Tally>, from: FxHashMap<Key, Tally>) {
    for (key, tally) in from {
        into.entry(key).or_default().add(tally);
    }
}
