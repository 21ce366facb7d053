//! What checking one assertion gives, in the user's terms.

use std::time::Duration;

use crate::budget::{Phase, Spent};
use crate::diagnostic::{Diagnostic, Span};
use crate::network::Reduction;

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// After any `not`.
    pub verdict: Verdict,
    /// To the claim itself, so a passing `assert not` has some and a failing one has none.
    pub counterexamples: Vec<Counterexample>,
    pub states: u64,
    pub transitions: u64,
    /// The breadth-first levels that were completed.
    pub depth: usize,
    pub elapsed: Duration,
    pub reductions: Vec<Reduction>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Verdict {
    Pass,
    Fail,
    Unknown(Doubt),
    Error(Diagnostic),
}

#[derive(Clone, Debug)]
pub enum Doubt {
    /// `runaway` points at a process that seems to have no end of states.
    Limit { spent: Spent, phase: Phase, runaway: Option<Diagnostic> },
    /// A fault of cspcheck's, such as a counterexample that the plain firing rules did not confirm.
    Internal(String),
}

impl Default for Verdict {
    fn default() -> Self {
        Verdict::Unknown(Doubt::Internal("the check did not finish".to_owned()))
    }
}

#[derive(Clone, Debug)]
pub struct Counterexample {
    /// The implementation's way to the violation, hidden steps included.
    pub steps: Vec<Step>,
    pub violation: Violation,
    /// What the implementation offers after the steps.
    pub offers: Vec<String>,
    /// Every sequential process that ran at some point.
    pub components: Vec<Component>,
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    /// For a hidden step, the event before it was hidden; `τ` if it never had a name.
    pub event: String,
    pub hidden: bool,
    /// In the refusal-testing models, what was offered where the state before this step was seen stable.
    pub stable_offers: Option<Vec<String>>,
    /// Who took part, by index in [`Counterexample::components`], and where each came to.
    pub parties: Vec<(usize, Place)>,
}

#[derive(Clone, Debug)]
pub enum Violation {
    /// The implementation can do `event`, and the specification only those in `allowed`.
    Trace { event: String, allowed: Vec<String> },
    /// The implementation is stable, and the specification must offer all of one of the `demanded` sets.
    Refusal { demanded: Vec<Vec<String>> },
    /// The specification cannot refuse as much as the implementation does and then do `event`.
    Revival { event: String },
    /// For `has trace`: the next event is refused, or is not among those `possible` after the steps.
    Missing { event: String, possible: Option<Vec<String>> },
    /// The steps from `loop_start` on can repeat for ever.
    Divergence { loop_start: usize },
    /// `terminated`: the last step is `✓`.
    Deadlock { terminated: bool },
    /// The steps lead to a refusal of `event`, and `accepting`, with the same trace, to an offer of it.
    Nondeterminism { event: String, accepting: Vec<Step> },
}

#[derive(Clone, Debug)]
pub struct Component {
    /// The call that started it, such as `PHIL(0)`.
    pub name: String,
    pub start: Place,
    /// `None` once it has been discarded.
    pub end: Option<Place>,
}

/// The state of a component.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The last named call that it entered, with its arguments.
    pub call: String,
    /// Its live variables, if it is past the start of that call.
    pub variables: Vec<(String, String)>,
    pub span: Option<Span>,
    /// What it is ready for, under its own names for the events.
    pub offers: Vec<String>,
}

impl Counterexample {
    /// The visible events.
    pub fn trace(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter(|step| !step.hidden).map(|step| step.event.as_str())
    }
}
