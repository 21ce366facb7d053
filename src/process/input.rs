//! Wide inputs, which the plain rules list late, or only in part.

use std::rc::Rc;

use super::{CallId, Definitions, Halt, Operator, Processes, TermId};
use crate::event::Event;

/// If there is one, wide inputs offer only these events, for the sake of following a step that is known.
/// A step has its meaning only under the focus with which it was found.
pub type Focus = Option<Rc<[Event]>>;

impl<D: Definitions> Processes<D> {
    /// The choice of prefixes that an input stands for, or a fault.
    pub fn listed(&mut self, input: CallId) -> Result<TermId, Halt> {
        let only = self.focus.clone();
        if let Some(&term) = self.inputs.get(&input)
            && (only.is_none() || matches!(self.terms[term].operator, Operator::Fault(_)))
        {
            return Ok(term);
        }
        let term = match self.definitions.list_input(input, only.as_deref(), &mut self.terms) {
            Err(Halt::Error(error)) => self.fault(error),
            Ok(term) if only.is_some() => return self.normal(term),
            term => term?,
        };
        let term = self.normal(term)?;
        self.inputs.insert(input, term);
        Ok(term)
    }

    /// The wide inputs that are running in a state, each with about how many values it has.
    fn wide_inputs(&self, state: TermId) -> impl Iterator<Item = (CallId, u64)> {
        self.sequential_parts(state, |_| true).into_iter().filter_map(|part| {
            match self.terms[part].operator {
                Operator::Input(input, width) => Some((input, width)),
                _ => None,
            }
        })
    }

    /// About how many steps the wide inputs of a state have.
    pub fn width(&self, state: TermId) -> u64 {
        self.wide_inputs(state).map(|input| input.1).fold(0, u64::saturating_add)
    }

    /// How many of those have yet to be listed.
    pub fn unlisted(&self, state: TermId) -> u64 {
        let unlisted = self.wide_inputs(state).filter(|input| !self.inputs.contains_key(&input.0));
        unlisted.map(|input| input.1).fold(0, u64::saturating_add)
    }

    /// Gives the focus before.
    pub fn set_focus(&mut self, focus: Focus) -> Focus {
        if focus.is_some() != self.focus.is_some() {
            std::mem::swap(&mut self.steps, &mut self.other_steps);
        }
        if focus.is_some() && focus != self.last_focus {
            self.steps.clear();
            self.last_focus.clone_from(&focus);
        }
        std::mem::replace(&mut self.focus, focus)
    }

    pub fn focused<T>(&mut self, focus: Focus, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.set_focus(focus);
        let result = work(self);
        self.set_focus(before);
        result
    }
}
