//! LTL on one lasso, straight from the definitions. It shares nothing with the tableau, whose counterexamples
//! it confirms.

use rustc_hash::FxHashMap;

use super::Property;
use super::formula::{Atom, Deadline, Formula, FormulaId, Formulas};
use crate::event::Event;

/// The positions of a lasso.
pub struct Word {
    /// Each has the steps taken before it, and whether the next one is its event rather than idling.
    pub positions: Vec<(usize, bool)>,
    /// The position that follows the last.
    pub repeat: usize,
}

impl Word {
    /// The events from `start` on repeat.
    pub fn new(events: &[Event], start: usize) -> Word {
        let visible = (0..events.len()).filter(|&step| events[step] != Event::TAU);
        let mut positions: Vec<(usize, bool)> = visible.map(|step| (step, true)).collect();
        let repeat = positions.partition_point(|position| position.0 < start);
        positions.extend((repeat == positions.len()).then_some((start, false)));
        Word { positions, repeat }
    }

    /// Solves `value[i] = step(i, value[i + 1])` from `seed`. Twice round the loop is enough to settle it.
    fn solve<T: Copy>(&self, seed: T, step: impl Fn(usize, T) -> T) -> Vec<T> {
        let mut values = vec![seed; self.positions.len()];
        let mut next = seed;
        for position in (self.repeat..values.len()).rev().chain((0..values.len()).rev()) {
            next = step(position, next);
            values[position] = next;
        }
        values
    }

    pub(super) fn satisfies(
        &self,
        formulas: &Formulas,
        root: FormulaId,
        holds: impl Fn(Atom, usize) -> bool,
    ) -> bool {
        let mut values = FxHashMap::<FormulaId, Vec<bool>>::default();
        let count = self.positions.len();
        for id in formulas.parts(root) {
            let at = |id: FormulaId, position: usize| values[&id][position];
            let comes_in_time = |Deadline { count, ticks }, a, wanted: bool| {
                let delays = self.solve(None, |i, later: Option<u64>| match at(a, i) == wanted {
                    true => Some(0),
                    false => later.map(|delay| delay + u64::from(holds(Atom::Does(ticks), i))),
                });
                delays.iter().map(|delay| delay.is_some_and(|delay| delay <= count) == wanted).collect()
            };
            let value = match formulas[id] {
                Formula::Atom(atom) => (0..count).map(|i| holds(atom, i)).collect(),
                Formula::Next(a) => (1..count).chain([self.repeat]).map(|i| at(a, i)).collect(),
                Formula::Finally(a) => self.solve(false, |i, later| at(a, i) || later),
                Formula::Globally(a) => self.solve(true, |i, later| at(a, i) && later),
                Formula::Until(a, b) => self.solve(false, |i, later| at(b, i) || at(a, i) && later),
                Formula::WeakUntil(a, b) => self.solve(true, |i, later| at(b, i) || at(a, i) && later),
                Formula::Release(a, b) => self.solve(true, |i, later| at(b, i) && (at(a, i) || later)),
                Formula::Within(deadline, a) => comes_in_time(deadline, a, true),
                Formula::Throughout(deadline, a) => comes_in_time(deadline, a, false),
                other => (0..count).map(|i| other.combine(|a| at(a, i)) == Some(true)).collect(),
            };
            values.insert(id, value);
        }
        values[&root][0]
    }
}

impl Property {
    /// Whether the LTL formula is true of the lasso, given the values of atoms at its positions.
    pub fn holds_on(&self, word: &Word, holds: impl Fn(Atom, usize) -> bool) -> bool {
        word.satisfies(&self.formulas, self.root, holds)
    }
}
