//! Temporal logics, fairness and time, on any graph that implements [`System`].
//!
//! Hidden steps are not positions of a run. A position is the state from which the next visible event fires,
//! and a run that stops or diverges idles for ever at a position without an event.

pub mod bounds;
mod ctl;
mod cycles;
mod fairness;
mod formula;
mod kripke;
pub mod lasso;
mod ltl;
mod mu;
mod overlay;
mod parity;
mod positions;
mod show;
mod syntax;
mod tableau;
#[cfg(test)]
mod tests;
mod vacuity;

pub use fairness::{Fairness, Strength};
pub use formula::{Atom, PlaceId};
pub use kripke::{Kripke, Label, LabelId, Run, System, Transition};
pub use syntax::{Grouping, parse};

use crate::diagnostic::Span;
use crate::process::Halt;
use formula::{FormulaId, Formulas};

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
    formulas: Formulas,
    root: FormulaId,
    /// What a pattern is about, apart from the antecedents in its formula.
    triggers: Vec<FormulaId>,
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

/// A verdict, which stands only if the graph met no faulty state or `run` refutes an LTL formula.
pub struct Answer {
    pub holds: bool,
    /// The counterexample, which is always there, or a witness.
    pub run: Option<Run>,
}

impl Property {
    pub fn ambiguity(&self) -> Option<String> {
        let theirs = self.show(self.in_prob?);
        let ours = self.show(self.root);
        Some(format!("this is read as `{ours}`, and ProB reads it as `{theirs}`; add parentheses"))
    }

    pub fn check(&self, kripke: &mut Kripke) -> Result<Answer, Halt> {
        self.logic.check(&self.formulas, self.root, kripke)
    }
}

impl Logic {
    fn check(self, formulas: &Formulas, root: FormulaId, kripke: &mut Kripke) -> Result<Answer, Halt> {
        if self != Logic::Ltl {
            kripke.explore()?;
            if kripke.fault().is_some() {
                return Ok(Answer { holds: true, run: None });
            }
        }
        match self {
            Logic::Ltl => ltl::refute(formulas, root, kripke).map(|run| Answer { holds: run.is_none(), run }),
            Logic::Ctl => ctl::check(formulas, root, kripke),
            Logic::Mu => Ok(mu::check(formulas, root, kripke)?),
        }
    }
}
