//! What checking one assertion gives, in the user's terms.

mod stored;
mod waits;

use std::time::Duration;

use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

use crate::budget::{Phase, Spent};
use crate::diagnostic::{Diagnostic, Span};
use crate::label::{self, Label};
use crate::network::Reduction;
use crate::picture::Picture;
use crate::process::TermId;
use crate::source::Sources;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    /// The time in each phase that was entered. A [`crate::task::Task`] fills it in.
    #[serde(skip)]
    pub phases: Vec<(Phase, Duration)>,
    /// What the parts of the script cost, in any order.
    #[serde(skip)]
    pub profile: Vec<Cost>,
    pub reductions: Vec<Reduction>,
    pub notes: Vec<String>,
    /// A [`crate::task::Task`] adds these to the others, with their lines.
    pub placed_notes: Vec<Note>,
    pub analysis: Option<Analysis>,
    /// Why a pass may mean little.
    pub warnings: Vec<String>,
    /// The formula that a pattern stands for.
    pub formula: Option<String>,
    /// Runs that bear the answer out, each with a title.
    pub witnesses: Vec<(String, Counterexample)>,
    pub bounds: Option<Bounds>,
    /// The one that settled it.
    #[serde(deserialize_with = "label::optional")]
    pub engine: Option<Label>,
    pub diagram: Option<Diagram>,
    pub observed: Option<Observed>,
    pub is_cached: bool,
}

/// What was seen of a real system.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Observed {
    Log {
        /// Those that the specification allowed.
        events: u64,
        lines: u64,
        skipped: u64,
    },
    Tests {
        runs: u64,
        offers: u64,
        /// No program of at most so many states passes them unless it refines the specification.
        complete_for: Option<u64>,
        coverage: Option<Coverage>,
    },
}

/// Of a normal form: what random tests have met, and what lies within one event of that.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Coverage {
    pub nodes_visited: u64,
    pub nodes_known: u64,
    pub transitions_taken: u64,
    pub transitions_known: u64,
}

/// With the place that it is about, if there is one.
pub type Note = (String, Option<Span>);

/// The reachable states, as the symbolic engine has held them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diagram {
    pub states: BigUint,
    pub nodes: u64,
}

/// The work that went into one part of a script.
#[derive(Clone, Debug)]
pub struct Cost {
    pub kind: CostKind,
    pub name: String,
    pub span: Option<Span>,
    /// The evaluations of a definition, or the states of a component.
    pub count: u64,
    pub time: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CostKind {
    Definition,
    Component,
}

impl CostKind {
    pub fn word(self) -> &'static str {
        match self {
            CostKind::Definition => "definition",
            CostKind::Component => "component",
        }
    }

    /// What [`Cost::count`] counts.
    pub fn unit(self) -> &'static str {
        match self {
            CostKind::Definition => "evaluation",
            CostKind::Component => "state",
        }
    }
}

/// The ticks from one event to the next of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    /// `None` if the second event never follows.
    pub least: Option<u64>,
    /// `None` if there is no bound.
    pub greatest: Option<u64>,
}

/// What compositional deadlock analysis found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Analysis {
    /// What settled the question, unless that was the exact search.
    #[serde(deserialize_with = "label::optional")]
    pub method: Option<Label>,
    /// For a proof, the most components that it composed at once.
    pub largest_group: Option<usize>,
    pub components: usize,
    pub explanation: Vec<String>,
    pub near_misses: Vec<NearMiss>,
    /// How many links would have to go for no cycle to be left.
    pub independent_cycles: usize,
    /// Some of them, each with its kind.
    #[serde(deserialize_with = "label::with_lists")]
    pub cycles: Vec<(Label, Vec<String>)>,
    pub obligations: Vec<Obligation>,
    /// Of a question about every size, the least for which it fails.
    pub size: Option<i64>,
    /// The communication graph.
    pub graph: Picture,
}

/// Where a network breaks a design rule that it otherwise keeps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NearMiss {
    #[serde(deserialize_with = "label::one")]
    pub rule: Label,
    pub component: String,
    pub place: Place,
    pub why: String,
}

/// That a component refines its template.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Obligation {
    pub text: String,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Verdict {
    Pass,
    Fail,
    #[serde(skip)]
    Unknown(Doubt),
    #[serde(skip)]
    Error(Diagnostic),
}

#[derive(Clone, Debug)]
pub enum Doubt {
    /// `runaway` points at a process that seems to have no end of states.
    Limit { spent: Spent, phase: Phase, runaway: Option<Box<Diagnostic>> },
    /// A fault of cspcheck's, such as a counterexample that the plain firing rules did not confirm.
    Internal(String),
    /// The methods that were allowed do not settle it.
    Unproved(String),
}

impl Doubt {
    pub fn limit(spent: Spent, phase: Phase) -> Doubt {
        Doubt::Limit { spent, phase, runaway: None }
    }
}

impl From<Doubt> for Outcome {
    fn from(doubt: Doubt) -> Outcome {
        Outcome { verdict: Verdict::Unknown(doubt), ..Outcome::default() }
    }
}

impl Default for Verdict {
    fn default() -> Self {
        Verdict::Unknown(Doubt::Internal("the check did not finish".to_owned()))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counterexample {
    /// The implementation's way to the violation, hidden steps included.
    pub steps: Vec<Step>,
    pub violation: Violation,
    /// What the implementation offers after the steps.
    pub offers: Vec<String>,
    /// Every sequential process that ran at some point.
    pub components: Vec<Component>,
    /// In a deadlock, who waits for whom.
    pub waits: Vec<Wait>,
    pub division: Option<Division>,
}

/// What a process, or one operand in it, does in the steps of a counterexample.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Division {
    pub name: Option<String>,
    /// Its own name for each step that it takes part in.
    pub trace: Vec<Option<String>>,
    /// At the start and after each such step, the name of its state if that has one.
    pub states: Vec<Option<String>>,
    /// What it offers at the end, if it is stable there.
    pub acceptance: Option<Vec<String>>,
    pub operands: Vec<Division>,
}

/// Components are given by index in [`Counterexample::components`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wait {
    pub component: usize,
    pub partner: usize,
    /// One that the component offers and the partner does not.
    pub event: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Step {
    /// For a hidden step, the event before it was hidden; `τ` if it never had a name.
    pub event: String,
    pub hidden: bool,
    /// In the refusal-testing models, what was offered where the state before this step was seen stable.
    pub stable_offers: Option<Vec<String>>,
    /// Who took part, by index in [`Counterexample::components`], and where each came to.
    pub parties: Vec<(usize, Place)>,
    /// In a program of another language, the statements that were carried out.
    pub statements: Vec<Span>,
    /// Whether a statement is quoted as just its span, and not as its whole line.
    pub has_exact_spans: bool,
    /// In a program of tasks, the variables that it changed.
    pub values: Vec<(String, String)>,
    /// Whether it left its task waiting.
    pub blocks: bool,
    /// Whether the fault does not depend on it.
    pub is_aside: bool,
    /// The hidden steps that a `chase` took straight after this one. They have none of their own.
    pub chased: Vec<Step>,
}

impl Step {
    pub fn visible(event: &str) -> Step {
        Step { event: event.to_owned(), ..Step::default() }
    }

    /// The text of one of its statements.
    pub fn quote<'s>(&self, statement: Span, sources: &'s Sources) -> &'s str {
        if self.has_exact_spans { sources.first_line(statement) } else { sources.line_text(statement) }
    }

    /// This step, and then those that were chased.
    pub fn with_chased(&self) -> impl Iterator<Item = &Step> {
        std::iter::once(self).chain(&self.chased)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Violation {
    /// The implementation can do `event`, and the specification only those in `allowed`.
    Trace { event: String, allowed: Vec<String> },
    /// The same for a line of a log. So many events come before the steps.
    Logged { event: String, allowed: Vec<String>, log: String, line: u64, omitted: u64 },
    /// What a program of tasks has run into.
    Fault {
        /// `assertion`, `overflow`, `race` or `deadlock`.
        #[serde(deserialize_with = "label::one")]
        kind: Label,
        sentences: Vec<String>,
    },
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
    /// These components, by index in [`Counterexample::components`], can never move again.
    Stuck { members: Vec<usize> },
    /// Only inputs can happen, and the reader of a vital event does not offer it.
    Starvation { reader: Option<String>, event: String },
    /// The steps lead to a refusal of `event`, and `accepting`, with the same trace, to an offer of it.
    Nondeterminism { event: String, accepting: Vec<Step> },
    /// A run that decides a temporal property.
    Run {
        /// `lasso` or `path`.
        #[serde(deserialize_with = "label::one")]
        kind: Label,
        /// The steps from here on repeat. If there are none, the run idles.
        loop_start: Option<usize>,
        /// After this many steps it does not matter how the run goes on.
        decided: Option<usize>,
        sentences: Vec<String>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Component {
    /// The call that started it, such as `PHIL(0)`.
    pub name: String,
    pub start: Place,
    /// `None` once it has been discarded.
    pub end: Option<Place>,
}

/// The state of a component.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The last named call that it entered, with its arguments.
    pub call: String,
    /// Its live variables, if it is past the start of that call.
    pub variables: Vec<(String, String)>,
    pub span: Option<Span>,
    /// What it is ready for, under its own names for the events. Before the end, only if [`crate::session::Settings::notes_offers`].
    pub offers: Vec<String>,
    #[serde(skip)]
    pub state: Option<TermId>,
}

impl Violation {
    pub fn kind(&self) -> &'static str {
        match self {
            Violation::Trace { .. }
            | Violation::Logged { .. }
            | Violation::Missing { possible: Some(_), .. } => "trace",
            Violation::Refusal { .. }
            | Violation::Revival { .. }
            | Violation::Missing { .. }
            | Violation::Starvation { .. } => "refusal",
            Violation::Divergence { .. } => "divergence",
            Violation::Deadlock { .. } | Violation::Stuck { .. } => "deadlock",
            Violation::Nondeterminism { .. } => "nondeterminism",
            Violation::Run { kind, .. } | Violation::Fault { kind, .. } => kind,
        }
    }

    /// The event that follows the trace and is in question.
    pub fn event(&self) -> Option<&str> {
        match self {
            Violation::Trace { event, .. }
            | Violation::Logged { event, .. }
            | Violation::Missing { event, .. }
            | Violation::Nondeterminism { event, .. } => Some(event),
            _ => None,
        }
    }

    /// The position of the first step that repeats for ever.
    pub fn loop_start(&self) -> Option<usize> {
        match *self {
            Violation::Divergence { loop_start } => Some(loop_start),
            Violation::Run { loop_start, .. } => loop_start,
            _ => None,
        }
    }
}

impl Counterexample {
    /// Of a system whose insides are not known.
    pub fn of_trace(steps: Vec<Step>, violation: Violation) -> Counterexample {
        Counterexample {
            steps,
            violation,
            offers: Vec::new(),
            components: Vec::new(),
            waits: Vec::new(),
            division: None,
        }
    }

    /// The visible events.
    pub fn trace(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter(|step| !step.hidden).map(|step| step.event.as_str())
    }
}
