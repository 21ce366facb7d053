//! Temporal properties: their syntax, and all of their meaning that does not depend on how states are held.
//!
//! Hidden steps are not positions of a run. A position is the state from which the next visible event fires,
//! and a run that stops or diverges idles for ever at a position without an event.

pub mod automaton;
pub mod ctl;
pub mod data;
mod existential;
pub mod formula;
pub mod lasso;
pub mod mu;
#[cfg(test)]
pub mod random;
mod show;
pub mod structure;
mod syntax;
pub mod tableau;
mod vacuity;

pub use formula::{Atom, PlaceId};
pub use syntax::{Grouping, parse};
pub use vacuity::UNFINISHED_VACUITY;

use crate::diagnostic::Span;
use formula::{FormulaId, Formulas, SetId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Strength {
    Weak,
    Strong,
}

#[derive(Clone, Debug, Default)]
pub struct Fairness {
    pub sets: Vec<(Strength, SetId)>,
    /// Towards each event.
    pub events: Option<Strength>,
    /// Towards each component.
    pub components: Option<Strength>,
}

impl Fairness {
    pub fn is_empty(&self) -> bool {
        self.sets.is_empty() && self.events.is_none() && self.components.is_none()
    }

    pub fn has_strong(&self) -> bool {
        self.sets
            .iter()
            .map(|entry| entry.0)
            .chain(self.events)
            .chain(self.components)
            .any(|it| it == Strength::Strong)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logic {
    Ltl,
    Ctl,
    Mu,
}

/// What follows `|=`. The CSPm inside it is left to the front end, as spans.
#[derive(Clone, Debug)]
pub struct Property {
    /// For a pattern, the logic of the formula that it stands for.
    pub logic: Logic,
    pub is_pattern: bool,
    pub fairness: Fairness,
    pub sets: Vec<EventSet>,
    pub places: Vec<Place>,
    pub data: data::Data,
    pub formulas: Formulas,
    pub root: FormulaId,
    /// What a pattern is about, apart from the antecedents in its formula.
    pub triggers: Vec<FormulaId>,
    /// What ProB takes the same text for, if that is another formula.
    in_prob: Option<FormulaId>,
}

#[derive(Clone, Debug)]
pub struct EventSet {
    pub text: String,
    /// Each stands for its completions.
    pub events: Vec<Span>,
    pub has_termination: bool,
}

#[derive(Clone, Debug)]
pub struct Place {
    pub text: String,
    pub name: Span,
    /// Without any, every call matches.
    pub arguments: Vec<Span>,
    pub condition: Option<Span>,
}

impl Property {
    pub fn ambiguity(&self) -> Option<String> {
        let theirs = self.show(self.in_prob?);
        let ours = self.show(self.root);
        Some(format!("this is read as `{ours}`, and ProB reads it as `{theirs}`; add parentheses"))
    }
}
