//! The one order by which `chase` and `deter` choose among steps.
//!
//! Steps compare as the lists of sequential steps that they are made of, leftmost process first. A network
//! can therefore follow the same order knowing only each component's own ranking.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Definitions, Halt, Processes, Step, TermId};
use crate::diagnostic::Diagnostic;
use crate::event::Event;
use crate::stack::deeper;

/// Marks the end of a list, and sorts after every position.
const END: u32 = u32::MAX;

pub fn endless_chase() -> Diagnostic {
    Diagnostic::new("`chase` or `deter` was applied to a process that can diverge")
}

impl<D: Definitions> Processes<D> {
    fn sort_key(&mut self, state: TermId, index: u32, key: &mut Vec<u32>) -> Result<(), Halt> {
        let steps = self.steps(state)?;
        let moves = &steps[index as usize].moves;
        for &(position, inner) in moves {
            key.push(position);
            deeper(|| self.sort_key(self.terms[state].operands[position as usize], inner, key))?;
        }
        key.push(END);
        key.extend(moves.is_empty().then_some(index));
        Ok(())
    }

    /// The place of each step in the order. Steps made of the same sequential steps share one.
    pub fn ranks(&mut self, state: TermId) -> Result<Vec<u32>, Halt> {
        let mut keys = vec![Vec::new(); self.steps(state)?.len()];
        (0..).zip(&mut keys).try_for_each(|(index, key)| self.sort_key(state, index, key))?;
        let mut sorted: Vec<&Vec<u32>> = keys.iter().collect();
        sorted.sort_unstable();
        Ok(keys.iter().map(|key| sorted.partition_point(|other| *other < key) as u32).collect())
    }

    /// The first τ of a state, if it has any.
    fn first_hidden(&mut self, state: TermId) -> Result<Option<Step>, Halt> {
        let steps = self.steps(state)?;
        let mut first = None;
        for (index, _) in
            (0..).zip(steps.iter()).filter(|entry| entry.1.event == Event::TAU && !entry.1.is_label)
        {
            let mut key = Vec::new();
            self.sort_key(state, index, &mut key)?;
            first = first.into_iter().chain([(key, index)]).min();
        }
        Ok(first.map(|(_, index)| steps[index as usize].clone()))
    }

    /// Follows the first τ until there is none.
    pub(super) fn chase(&mut self, mut state: TermId) -> Result<TermId, Halt> {
        let mut seen = FxHashSet::default();
        state = self.with_labels(state)?;
        while let Some(step) = self.first_hidden(state)? {
            if !seen.insert(state) {
                let fault = self.endless.unwrap_or_else(|| self.fault(Rc::new(endless_chase())));
                self.endless = Some(fault);
                return self.normal(fault);
            }
            let target = self.target(state, &step)?;
            state = self.with_labels(target)?;
        }
        Ok(state)
    }

    /// The steps that a chase takes from a state, each with its source and target. An endless one takes none.
    pub fn chased_steps(&mut self, mut state: TermId) -> Result<Vec<(TermId, Step, TermId)>, Halt> {
        let mut seen = FxHashSet::default();
        let mut taken = Vec::new();
        state = self.with_labels(state)?;
        while let Some(step) = self.first_hidden(state)? {
            if !seen.insert(state) {
                return Ok(Vec::new());
            }
            let target = self.target(state, &step)?;
            taken.push((state, step, target));
            state = self.with_labels(target)?;
        }
        Ok(taken)
    }

    /// Of the operand's steps with each event, only the first.
    pub(super) fn one_of_each(&mut self, operand: TermId, steps: Vec<Step>) -> Result<Vec<Step>, Halt> {
        let mut first: FxHashMap<Event, (u32, usize)> = FxHashMap::default();
        for (index, (step, rank)) in steps.iter().zip(self.ranks(operand)?).enumerate() {
            let best = first.entry(step.event).or_insert((rank, index));
            *best = (rank, index).min(*best);
        }
        Ok(steps
            .into_iter()
            .enumerate()
            .filter(|(index, step)| first[&step.event].1 == *index && !step.is_label)
            .map(|entry| entry.1)
            .collect())
    }
}
