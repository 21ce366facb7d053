//! Explicit search: every state of the implementation is visited, beside the normal form of the specification.

mod antichains;
mod compression;
mod divergence;
pub mod identity;
mod observer;
mod potential;
mod product;
mod reductions;
mod renumbering;
mod specification;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use antichains::compare;
pub use observer::{Finding, Product, Scratch, Table};
pub use specification::{Description, Mode, Specification};

use crate::budget::GaveUp;
use crate::check::{Account, Answer, Claim, Ending, Engine, Problem, Stop, Turn, Wrong};
use crate::event::Event;
use crate::lts::{Edge, Lts, StateId};
use crate::network::compile::Compiled;
use crate::network::lift::Path;
use crate::network::{
    Component, ComponentId, LeafId, Machine, Network, Origin, Party, Reduction, Rule, Shape,
};
use crate::process::{Halt, TermId};
use antichains::Antichains;
use compression::Effort;
use product::ProductSearch;

pub struct Explicit<'p, 's> {
    problem: Problem<'p, 's>,
    effort: Effort<'p>,
    /// Until the first attempt takes it.
    compiled: Option<Compiled>,
    attempt: Option<Attempt<'p, 's>>,
}

/// The work on one compilation of the process.
struct Attempt<'p, 's> {
    method: Method<'p, 's>,
    shape: Shape,
    /// Whether an error was known when it began.
    had_fault: bool,
}

enum Method<'p, 's> {
    Product(Box<ProductSearch<'p, 's>>),
    Antichains(Box<Antichains<'p, 's>>),
}

/// A witness, without the network that its paths are in.
enum Found {
    Path(Path, Wrong),
    /// The first path is the search's, and the second the observer's.
    Nondeterminism {
        paths: [Path; 2],
        is_first_refusing: bool,
        event: Event,
    },
}

/// What a method has come to.
enum Progress {
    Found(Found),
    /// One that has no witness.
    Answer(Answer<'static>),
    /// The normal form of the specification is exploding, and antichains should take over.
    Explodes,
}

/// Why an attempt ends early.
enum Break {
    Stop(Stop),
    /// The programs have turned out small enough to be tables, which can be reduced.
    Tabulated,
    /// The search is long enough for a compression that was left out to deserve a greater effort.
    Uncompressed,
}

impl<E: Into<Stop>> From<E> for Break {
    fn from(stop: E) -> Self {
        Break::Stop(stop.into())
    }
}

/// Only a specification that has yet to be minimised has an allowance.
impl From<GaveUp<Halt>> for Break {
    fn from(gave_up: GaveUp<Halt>) -> Self {
        match gave_up {
            GaveUp::OutOfAllowance => Break::Uncompressed,
            GaveUp::Halted(halt) => halt.into(),
        }
    }
}

/// The network to begin with. It has only those of the script's compressions that are cheap.
pub fn compile(problem: Problem) -> Result<Compiled, Halt> {
    Effort::new(&problem.session.settings).compile(problem, problem.question.process)
}

impl<'p, 's> Explicit<'p, 's> {
    /// Without a network, it compiles one in its first turn.
    pub fn new(problem: Problem<'p, 's>, compiled: Option<Compiled>) -> Self {
        Explicit { problem, effort: Effort::new(&problem.session.settings), compiled, attempt: None }
    }

    fn begin(&mut self, turn: &Turn, account: &mut Account) -> Result<Attempt<'p, 's>, Break> {
        let problem = self.problem;
        let question = problem.question;
        account.remarks = Default::default();
        let compiled = match self.compiled.take() {
            Some(compiled) => compiled,
            None => {
                let compiled = self.effort.compile(problem, question.process)?;
                account.signs.see_implementation(&compiled);
                compiled
            }
        };
        let Compiled { mut network, shape, remarks } = compiled;
        account.remarks.extend(&remarks);
        if question.ending == Ending::Allowed {
            go_on_after_termination(&mut network, question.process);
        }
        if let Claim::Monitored(monitor) = &question.claim {
            network.hide(&monitor.hidden);
        }
        let spec = match question.claim {
            Claim::Refines(spec) => Some(self.effort.specification(problem, spec, account)?),
            _ => None,
        };
        let method = match spec {
            Some(spec) if question.model.is_finer_than_failures() => {
                Method::Antichains(Box::new(Antichains::new(problem, spec, network)?))
            }
            spec => Method::Product(Box::new(ProductSearch::new(problem, spec, network, turn, account)?)),
        };
        Ok(Attempt { method, shape, had_fault: turn.has_fault })
    }

    fn advance(&mut self, turn: &Turn, account: &mut Account) -> Result<Progress, Break> {
        let attempt = match self.attempt.take() {
            Some(attempt) => attempt,
            None => self.begin(turn, account)?,
        };
        match &mut self.attempt.insert(attempt).method {
            Method::Product(search) => search.advance(turn, &self.effort, account),
            Method::Antichains(antichains) => antichains.advance(account),
        }
    }

    fn change_to_antichains(&mut self, account: &mut Account) -> Result<(), Halt> {
        let Some(Attempt { method: Method::Product(search), shape, had_fault }) = self.attempt.take() else {
            unreachable!("only a product search has a normal form")
        };
        let (spec, network) = search.into_graphs(account);
        account.remarks.reductions.push(Reduction::new("antichains", "the specification", true));
        let method = Method::Antichains(Box::new(Antichains::new(self.problem, spec, network)?));
        self.attempt = Some(Attempt { method, shape, had_fault });
        Ok(())
    }

    /// For determinism, the behaviour that stood for all others may have run into an error, and so hidden a failure.
    fn may_have_missed_failure(&self, turn: &Turn) -> bool {
        matches!(self.problem.question.claim, Claim::Deterministic)
            && turn.counterexamples == 0
            && turn.has_fault
            && self.attempt.as_ref().is_some_and(|attempt| !attempt.had_fault)
    }

    fn restart(&mut self) -> Answer<'static> {
        self.attempt = None;
        Answer::Restarted
    }
}

impl Engine for Explicit<'_, '_> {
    fn name(&self) -> &'static str {
        "explicit"
    }

    fn run(&mut self, turn: &Turn, account: &mut Account) -> Result<Answer<'_>, Stop> {
        let found = loop {
            match self.advance(turn, account) {
                Ok(Progress::Found(found)) => break found,
                Ok(Progress::Answer(Answer::Settled)) if self.may_have_missed_failure(turn) => {
                    return Ok(self.restart());
                }
                Ok(Progress::Answer(answer)) => return Ok(answer),
                Ok(Progress::Explodes) => self.change_to_antichains(account)?,
                Err(Break::Tabulated) => return Ok(self.restart()),
                Err(Break::Uncompressed) => {
                    self.effort.increase();
                    return Ok(self.restart());
                }
                Err(Break::Stop(stop)) => return Err(stop),
            }
        };
        let Attempt { method, shape, .. } = self.attempt.as_ref().expect("an attempt has found it");
        Ok(Answer::from(match method {
            Method::Product(search) => search.witness(found, shape),
            Method::Antichains(antichains) => antichains.witness(found, shape),
        }))
    }
}

/// Adds a component, which joins in termination and then repeats it for ever.
pub fn go_on_after_termination(network: &mut Network, any_term: TermId) {
    if !network.can_do(Event::TICK) {
        return;
    }
    let component = ComponentId::new(network.components.len());
    let again = Event::FIRST;
    let edges =
        vec![Edge { event: Event::TICK, target: StateId(1) }, Edge { event: again, target: StateId(1) }];
    let machine = Machine {
        lts: Arc::new(Lts::from_edges(2, &[StateId(0), StateId(1)], edges)),
        origin: Origin::Terms {
            states: vec![any_term; 2],
            open: Vec::new(),
            ranks: Arc::from([]),
            aliases: Default::default(),
        },
    };
    network.components.push(Component {
        is_opaque: true,
        ..Component::new(Arc::new(machine), vec![LeafId::new(network.start.len())])
    });
    network.start.push(any_term);
    for rule in network.rules.iter_mut().filter(|rule| rule.event == Event::TICK) {
        rule.parties.push(Party { component, event: Event::TICK });
    }
    network.rules.push(Rule { event: Event::TICK, ..Rule::alone(component, again) });
}
