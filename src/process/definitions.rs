//! What the firing rules need from a front end.

use std::cmp::Ordering;
use std::rc::Rc;

use super::{CallId, EventSetId, TermId, Terms};
use crate::budget::{Budget, GaveUp, Spent};
use crate::diagnostic::{Diagnostic, Span};
use crate::event::Event;

/// Why a piece of work gave no result.
#[derive(Clone, Debug)]
pub enum Halt {
    /// The script is at fault.
    Error(Rc<Diagnostic>),
    Spent(Spent),
}

impl Halt {
    /// With a note, if it is an error.
    pub fn noted(self, note: impl FnOnce() -> String) -> Halt {
        match self {
            Halt::Error(error) => Rc::unwrap_or_clone(error).note(note()).into(),
            spent => spent,
        }
    }
}

impl From<Spent> for Halt {
    fn from(spent: Spent) -> Self {
        Halt::Spent(spent)
    }
}

impl From<GaveUp> for GaveUp<Halt> {
    fn from(gave_up: GaveUp) -> Self {
        match gave_up {
            GaveUp::OutOfAllowance => GaveUp::OutOfAllowance,
            GaveUp::Halted(spent) => spent.into(),
        }
    }
}

impl From<Diagnostic> for Halt {
    fn from(diagnostic: Diagnostic) -> Self {
        Halt::Error(Rc::new(diagnostic))
    }
}

/// A call in the user's terms.
#[derive(Clone, Debug, Default)]
pub struct CallSite {
    /// The definition's name with its arguments, such as `FORK(3)`. The rest of a definition after a
    /// prefix has none.
    pub name: Option<String>,
    /// The parameters, or else the live variables, with their printed values.
    pub variables: Vec<(String, String)>,
    /// The definition, or else the suspended expression. A built-in process has none.
    pub span: Option<Span>,
}

/// The meaning of calls, events and event sets.
pub trait Definitions {
    fn set_budget(&mut self, budget: Budget);

    /// Evaluates a call as far as the next calls. It never looks inside another call, so it returns
    /// even for `P = P`, and the same call always gives the same term.
    fn unfold(&mut self, call: CallId, terms: &mut Terms) -> Result<TermId, Halt>;

    /// The choice of prefixes that an [`super::Operator::Input`] stands for, or `only` its branches with some events.
    fn list_input(
        &mut self,
        input: CallId,
        only: Option<&[Event]>,
        terms: &mut Terms,
    ) -> Result<TermId, Halt>;

    /// Whether it lacks fields, and so is a network's label for a class of events.
    fn is_class(&self, label: Event) -> bool;

    /// Only asked of events that a script can name.
    fn contains(&mut self, set: EventSetId, event: Event) -> Result<bool, Halt>;

    /// The members in the language's order, or `None` (quickly) if there are more than `limit`.
    fn members(&mut self, set: EventSetId, limit: usize) -> Result<Option<Rc<[Event]>>, Halt>;

    /// The language's order, which does not depend on what was evaluated first.
    fn compare_events(&self, left: Event, right: Event) -> Ordering;

    /// As the language prints it; `τ` and `✓` too.
    fn event_name(&self, event: Event) -> String;

    /// A number that the events of one channel share.
    fn channel(&self, event: Event) -> Option<usize>;

    fn describe(&self, call: CallId) -> CallSite;
}
