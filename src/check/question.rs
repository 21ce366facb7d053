//! An assertion, once its expressions have been evaluated.

use crate::budget::Budget;
use crate::cspm::program::{self, Assertion, ExprId, Temporal};
use crate::diagnostic::Diagnostic;
use crate::event::{Event, Model};
use crate::logic::Property;
use crate::logic::formula::SetId;
use crate::lts::normal::NodeId;
use crate::process::{EventSetId, Halt, TermId};
use crate::session::Session;

/// What every engine is given, beside a network.
#[derive(Clone, Copy)]
pub struct Problem<'p, 's> {
    pub session: &'p Session<'s>,
    pub question: &'p Question,
    pub budget: &'p Budget,
}

pub struct Question {
    pub claim: Claim,
    pub model: Model,
    pub process: TermId,
    pub ending: Ending,
    pub is_negated: bool,
    pub wants_partial_order: bool,
    pub symmetry: Option<DeclaredSymmetry>,
}

pub struct DeclaredSymmetry {
    /// Each with its text.
    pub sets: Vec<(String, ExprId)>,
    /// Both sides, as they are written.
    pub processes: Vec<ExprId>,
}

pub enum Claim {
    Refines(TermId),
    DeadlockFree,
    DivergenceFree,
    Deterministic,
    HasTrace(Vec<Event>),
    Satisfies(Box<Formula>),
    /// The sets to measure from, to and by.
    Bounds([Events; 3]),
    /// Every trace is one of the monitor's.
    Monitored(Monitor),
    /// Nothing but that there is no error. The point is the number of states.
    Count,
}

impl Claim {
    /// The numbers of the sets of [`Claim::Bounds`].
    pub const BOUND_SETS: [SetId; 3] = [SetId(0), SetId(1), SetId(2)];
}

/// What termination counts as, for [`Claim::DeadlockFree`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Allowed,
    Deadlock,
}

/// A deterministic automaton over events, which starts at node 0.
pub struct Monitor {
    /// For each node, in order, the events that it allows.
    pub nodes: Vec<Vec<(Event, NodeId)>>,
    /// The events that it takes no notice of, in order. They are hidden from it.
    pub hidden: Vec<Event>,
}

/// A temporal property, with the values of its sets.
pub struct Formula {
    pub property: Property,
    /// Those that depend on data are empty here.
    pub sets: Vec<Events>,
    /// All of it, if it has data.
    pub open: Option<Temporal>,
}

#[derive(Clone, Copy)]
pub struct Events {
    named: EventSetId,
    has_termination: bool,
}

impl Events {
    pub fn new(set: ExprId, has_termination: bool, session: &Session) -> Result<Events, Halt> {
        Ok(Events { named: session.processes_mut().definitions.event_set(set)?, has_termination })
    }

    pub fn contains(self, event: Event, session: &Session) -> Result<bool, Halt> {
        Ok(event == Event::TICK && self.has_termination
            || session.processes_mut().contains(self.named, event)?)
    }
}

impl Question {
    pub fn new(claim: Claim, model: Model, process: TermId) -> Question {
        Question {
            claim,
            model,
            process,
            ending: Ending::Deadlock,
            is_negated: false,
            wants_partial_order: false,
            symmetry: None,
        }
    }

    pub fn of(assertion: &Assertion, session: &Session) -> Result<Question, Halt> {
        let state = |process| session.state(process, assertion.tau_priority);
        let claim = match &assertion.claim {
            program::Claim::Refines(spec) => Claim::Refines(state(*spec)?),
            program::Claim::DeadlockFree => Claim::DeadlockFree,
            program::Claim::DivergenceFree => Claim::DivergenceFree,
            program::Claim::Deterministic => Claim::Deterministic,
            program::Claim::Faulty(error) => return Err(error.clone().into()),
            program::Claim::HasTrace(events) => {
                let definitions = &mut session.processes_mut().definitions;
                Claim::HasTrace(
                    events.iter().map(|&event| definitions.event(event)).collect::<Result<_, _>>()?,
                )
            }
            program::Claim::Satisfies(temporal) => {
                // Events are numbered as they are met, and the process's own come first.
                state(assertion.process)?;
                Claim::Satisfies(Box::new(Formula::new(temporal, session)?))
            }
        };
        let model = model_for(&claim, assertion)?;
        let mut processes = vec![assertion.process];
        if let program::Claim::Refines(spec) = assertion.claim {
            processes.push(spec);
        }
        Ok(Question {
            symmetry: assertion.symmetry.clone().map(|sets| DeclaredSymmetry { sets, processes }),
            is_negated: assertion.negated,
            wants_partial_order: assertion.partial_order,
            ..Question::new(claim, model, state(assertion.process)?)
        })
    }
}

impl Formula {
    fn new(temporal: &Temporal, session: &Session) -> Result<Formula, Halt> {
        let mut sets = Vec::new();
        for (set, written) in temporal.sets.iter().zip(&temporal.property.sets) {
            sets.push(match set.uses.is_empty() {
                true => Events::new(set.expr, written.has_termination, session)?,
                false => Events {
                    named: session.processes_mut().definitions.no_events()?,
                    has_termination: written.has_termination,
                },
            });
        }
        let open = (!temporal.property.data.is_empty()).then(|| temporal.clone());
        Ok(Formula { property: temporal.property.clone(), sets, open })
    }
}

/// The coarsest model in which the claim means the same.
fn model_for(claim: &Claim, assertion: &Assertion) -> Result<Model, Diagnostic> {
    match (claim, assertion.model) {
        (Claim::Satisfies(_), _) => Ok(Model::Failures),
        (Claim::Refines(_), model) | (Claim::HasTrace(_), model @ Model::Traces) => Ok(model),
        (Claim::DivergenceFree, model) if !model.sees_divergence() => {
            let message = format!("the model {} cannot see divergence", model.letters());
            Err(Diagnostic::at(assertion.span, message).help("use `[FD]`"))
        }
        (_, Model::Traces) => {
            Err(Diagnostic::at(assertion.span, "the model T cannot see refusals").help("use `[F]` or `[FD]`"))
        }
        (_, model) if model.sees_divergence() => Ok(Model::FailuresDivergences),
        _ => Ok(Model::Failures),
    }
}
