//! Watches the largest value in a component's states, to tell a process without end from one that is only large.

use super::Worker;
use super::word::{Header, Kind, Sort, Word};
use crate::cspm::meter::Peak;

/// With so many operators in one state, they are the likely cause.
const MANY_OPERATORS: u64 = 12;
/// The most parts of a state that are looked at.
const MOST_PARTS: u64 = 10_000;
/// A component that has had fewer states than this is not to blame.
const FEW_STATES: u64 = 100;

impl Worker<'_> {
    /// A number counts for its size, and a collection for its length.
    fn magnitude(&self, word: Word, depth: u32) -> u64 {
        match word.sort() {
            Sort::Int => (word.0 as i64 >> 3).unsigned_abs(),
            Sort::Small | Sort::Inline => self.store().spelled_out(word).map_or(0, |it| it.1.len() as u64),
            // Each is new, and mostly too long to be compiled.
            Sort::Foreign => word.payload() + super::SEQUENCE_LIMIT as u64 * u64::from(word.payload() > 100),
            Sort::Node if depth < 4 => {
                let items = self.node(word).items;
                let largest = items.iter().rev().take(16).map(|&item| self.magnitude(item, depth + 1)).max();
                (items.len() as u64).max(largest.unwrap_or(0))
            }
            _ => 0,
        }
    }

    pub(super) fn note_growth(&mut self, header: Header, items: &[Word]) -> Option<()> {
        let mut operators = 0;
        let mut largest = (0, header, items, 0);
        let mut pending = vec![(header, items)];
        while let Some((header, items)) = pending.pop().filter(|_| operators < MOST_PARTS) {
            operators += if header.kind().is_operator() { items.len() as u64 } else { 0 };
            for (position, &item) in items.iter().enumerate() {
                let size = self.magnitude(item, 0);
                if item.sort() == Sort::Process {
                    pending.push((self.node(item).header, self.node(item).items));
                    operators += u64::from(!header.kind().is_operator());
                } else if size > largest.0 && !header.kind().is_operator() {
                    largest = (size, header, items, position);
                }
            }
        }
        if header.kind() == Kind::Term {
            let term = crate::process::TermId(header.detail());
            operators = self.reference.with(|processes| processes.operator_count(term, MOST_PARTS));
        }
        let (size, header, items, position) = largest;
        let position = (operators < MANY_OPERATORS.max(size)).then_some(position);
        let size = if position.is_some() { size } else { operators };
        if size > self.meter.peaks.get(&self.component).map_or(0, |peak| peak.size) {
            let state = self.store().intern(header, items)?;
            let is_number = position.is_some_and(|position| items[position].sort() == Sort::Int);
            let states = self.meter.components.get(&self.component)?.count;
            // Collections and operators branch out, so each size has several times the states of the one before.
            let lasts_until = if is_number { 2 * states } else { 30 * states };
            self.meter
                .peaks
                .insert(self.component, Peak { size, state, position, lasts_until, is_recent: false });
        }
        Some(())
    }

    pub(super) fn judge_growth(&mut self) {
        for (component, peak) in &mut self.meter.peaks {
            peak.is_recent =
                (FEW_STATES..=peak.lasts_until).contains(&self.meter.components[component].count);
        }
    }
}
