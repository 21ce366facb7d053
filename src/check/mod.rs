//! Takes one assertion, chooses a strategy, and returns an outcome.

mod confirm;
mod costs;
mod deadlock;
mod division;
mod explicit;
mod explore;
mod observer;
mod outcome;
mod replay;
mod schedule;
mod specification;
mod stepper;
mod temporal;
#[cfg(test)]
mod tests;
mod tracker;
mod warnings;

use std::cell::{Cell, OnceCell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Instant;

use rustc_hash::FxHashMap;

pub use deadlock::Request;
pub use explicit::compare;
pub use outcome::*;
pub use stepper::Stepper;

use crate::budget::{Budget, Phase, Spent};
use crate::compress::Compression;
use crate::cspm::Script;
use crate::cspm::compiled::{Reference, Runtime};
use crate::cspm::eval::Evaluator;
use crate::cspm::program::{self, Assertion, ExprId, SymbolId};
use crate::diagnostic::Diagnostic;
use crate::event::{Event, Model};
use crate::lts::Lts;
use crate::network::compile::{Compiled, Compiler, Machines, Remarks};
use crate::network::expander::Expander;
use crate::network::graph::NetworkGraph;
use crate::network::minimise::{EFFORT_LIMIT, Tabulation};
use crate::network::{Network, Thresholds};
use crate::process::{Definitions, Halt, Operator, Priority, Processes, TermId};

#[derive(Clone, Debug)]
pub struct Settings {
    pub threads: usize,
    /// Whether to apply reductions that the script did not ask for.
    pub reduce: bool,
    /// The most to find for one assertion.
    pub counterexamples: usize,
    pub spill: Option<PathBuf>,
    pub thresholds: Thresholds,
    /// Whether a counterexample says what each component offers at every step.
    pub notes_offers: bool,
    /// Whether it has a [`Division`].
    pub divides: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            threads: 1,
            reduce: true,
            counterexamples: 1,
            spill: None,
            thresholds: Thresholds::default(),
            notes_offers: false,
            divides: false,
        }
    }
}

/// A panic is a fault of cspcheck's, and must cost no more than the one result.
pub fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, Doubt> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let message = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or_else(|| panic.downcast_ref::<&str>().copied());
        Doubt::Internal(message.unwrap_or("a panic").to_owned())
    })
}

type Minimised = Rc<(Network, Remarks)>;

/// Checks the assertions of one script, which share evaluated and compiled processes.
pub struct Checker<'s> {
    script: &'s Script,
    processes: RefCell<Processes<Evaluator<'s>>>,
    runtime: Runtime,
    machines: RefCell<Machines>,
    /// The definition that each expression is written in.
    owners: OnceCell<Vec<Option<SymbolId>>>,
    /// Minimised, for each model.
    specifications: RefCell<FxHashMap<(TermId, Model), Minimised>>,
    settings: Settings,
}

enum Claim {
    Refines(TermId),
    DeadlockFree,
    DivergenceFree,
    Deterministic,
    HasTrace(Vec<Event>),
    /// A temporal property or a bound, which brings its own strategy.
    Temporal,
}

/// One assertion being checked.
struct Job<'c, 's> {
    checker: &'c Checker<'s>,
    budget: &'c Budget,
    claim: Claim,
    model: Model,
    process: TermId,
    wants_partial_order: bool,
    /// The most edges to tabulate in order to compress a process. It grows while the check goes on without.
    effort: u64,
    /// For a specification that was too large: how many edges may be read before a greater effort is made.
    allowance: Rc<Cell<u64>>,
    /// Whether the specification has had its share of the effort. A tiny check never asks for that.
    needs_specification: bool,
    /// The table of a specification that was too large.
    unfinished: Option<Box<Tabulation<'c>>>,
    outcome: Outcome,
    remarks: Remarks,
    /// The first error that the processes can run into. A counterexample outranks it.
    fault: Option<Diagnostic>,
    local: deadlock::Local,
    signs: warnings::Signs,
}

/// Why a strategy stopped short of a verdict.
enum Stop {
    Halt(Halt),
    /// The programs have turned out small enough to be tables, which can be reduced.
    Tabulated,
    /// The search is long enough for a compression that was left out to deserve a greater effort.
    Uncompressed,
    /// A counterexample of compressed parts, or of templates, is none of the parts that they stand for.
    NotLifted,
    Unconfirmed(&'static str),
    /// With the reason.
    Unproved(String),
}

impl<E: Into<Halt>> From<E> for Stop {
    fn from(halt: E) -> Self {
        Stop::Halt(halt.into())
    }
}

impl<'s> Checker<'s> {
    pub fn new(script: &'s Script, settings: &Settings) -> Checker<'s> {
        let budget = Budget::unlimited();
        let mut evaluator = Evaluator::new(script, budget.clone());
        evaluator.wide = settings.thresholds.wide;
        Checker {
            script,
            processes: RefCell::new(Processes::new(evaluator, budget)),
            runtime: Runtime::new(&script.program),
            machines: RefCell::default(),
            owners: OnceCell::new(),
            specifications: RefCell::default(),
            settings: settings.clone(),
        }
    }

    pub fn check(&self, assertion: &Assertion, budget: &Budget) -> Outcome {
        let started = Instant::now();
        self.processes.borrow_mut().set_budget(budget);
        budget.enter(Phase::Compiling);
        let mut outcome = match &assertion.claim {
            program::Claim::Satisfies(temporal) => self.satisfies(assertion, temporal, budget),
            _ => self.job(assertion, budget).map_or_else(
                |halt| self.failed(halt, budget),
                |job| job.run(assertion.negated, Job::attempt),
            ),
        };
        if assertion.symmetry {
            outcome
                .notes
                .push("symmetry reduction is not applied, which does not change the verdict".to_owned());
        }
        outcome.elapsed = started.elapsed();
        outcome
    }

    /// The value of a closed expression, as FDR prints it.
    pub fn show(&self, expr: ExprId, budget: &Budget) -> Result<String, Halt> {
        let mut processes = self.processes.borrow_mut();
        processes.set_budget(budget);
        processes.definitions.print(expr)
    }

    /// The transition system of a process, with the name of each event by its index.
    pub fn graph(
        &self,
        process: ExprId,
        compression: Option<Compression>,
        budget: &Budget,
    ) -> Result<(Lts, Vec<String>), Halt> {
        self.processes.borrow_mut().set_budget(budget);
        let lts = self.tabulate(self.state(process, None)?, budget)?;
        let last = lts.events().last().map_or(0, |last| last.0);
        let lts = compression
            .map_or(Ok(None), |method| method.apply(&lts, Model::Failures, budget).map(Some))?
            .unwrap_or(lts);
        Ok((lts, (0..=last).map(|event| self.name(Event(event))).collect()))
    }

    fn tabulate(&self, state: TermId, budget: &Budget) -> Result<Lts, Halt> {
        let network = self.compile(state, Model::Failures, u64::MAX, budget)?.network;
        let mut graph = self.graph_of(&network, budget)?;
        graph.tabulate(u64::MAX)?;
        let lts = graph.into_table();
        if lts.events().contains(&Event::FAULT) {
            return Err(Halt::Error(Rc::new(self.error_after(
                state,
                &lts.trace_to(Event::FAULT),
                budget,
            )?)));
        }
        Ok(lts)
    }

    fn reference(&self) -> Reference<'_> {
        Reference::new(&self.processes, &self.runtime)
    }

    fn expander(&self, network: &Network, spare: u32, budget: &Budget) -> Result<Expander<'_>, Spent> {
        Expander::with_programs(network, spare, self.reference(), &self.settings.thresholds, budget)
    }

    fn graph_of(&self, network: &Network, budget: &Budget) -> Result<NetworkGraph<'_>, Spent> {
        NetworkGraph::with_programs(network, self.reference(), &self.settings.thresholds, budget)
    }

    pub fn halted(&self, halt: Halt, budget: &Budget) -> Verdict {
        self.failed(halt, budget).verdict
    }

    fn failed(&self, halt: Halt, budget: &Budget) -> Outcome {
        let meter = self.take_meter();
        let progress = budget.progress();
        let verdict = match halt {
            Halt::Error(error) => Verdict::Error(Rc::unwrap_or_clone(error)),
            Halt::Spent(spent) => {
                let runaway = self.advice(&meter, progress.elapsed);
                Verdict::Unknown(Doubt::Limit { spent, phase: progress.phase, runaway })
            }
        };
        Outcome { verdict, profile: self.costs(&meter), ..Outcome::default() }
    }

    fn job<'c>(&'c self, assertion: &Assertion, budget: &'c Budget) -> Result<Job<'c, 's>, Halt> {
        let claim = match &assertion.claim {
            program::Claim::Refines(spec) => Claim::Refines(self.state(*spec, assertion.tau_priority)?),
            program::Claim::DeadlockFree => Claim::DeadlockFree,
            program::Claim::DivergenceFree => Claim::DivergenceFree,
            program::Claim::Deterministic => Claim::Deterministic,
            program::Claim::Satisfies(_) => Claim::Temporal,
            program::Claim::Faulty(error) => return Err(error.clone().into()),
            program::Claim::HasTrace(events) => Claim::HasTrace(
                events
                    .iter()
                    .map(|&event| self.processes.borrow_mut().definitions.event(event))
                    .collect::<Result<_, _>>()?,
            ),
        };
        let model = match (&claim, assertion.model) {
            (Claim::Refines(_), model) | (Claim::HasTrace(_), model @ Model::Traces) => model,
            (Claim::DivergenceFree, model) if !model.sees_divergence() => {
                return Err(Diagnostic::at(
                    assertion.span,
                    format!("the model {} cannot see divergence", model.letters()),
                )
                .help("use `[FD]`")
                .into());
            }
            (_, Model::Traces) => {
                return Err(Diagnostic::at(assertion.span, "the model T cannot see refusals")
                    .help("use `[F]` or `[FD]`")
                    .into());
            }
            (_, model) if model.sees_divergence() => Model::FailuresDivergences,
            _ => Model::Failures,
        };
        let process = self.state(assertion.process, assertion.tau_priority)?;
        Ok(Job { wants_partial_order: assertion.partial_order, ..self.job_on(claim, model, process, budget) })
    }

    fn job_on<'c>(&'c self, claim: Claim, model: Model, process: TermId, budget: &'c Budget) -> Job<'c, 's> {
        Job {
            checker: self,
            budget,
            claim,
            model,
            process,
            wants_partial_order: false,
            effort: if self.settings.reduce {
                1 + 25 * self.settings.thresholds.patience
            } else {
                EFFORT_LIMIT
            },
            allowance: Rc::new(Cell::new(u64::MAX)),
            needs_specification: false,
            unfinished: None,
            outcome: Outcome::default(),
            remarks: Remarks::default(),
            fault: None,
            local: deadlock::Local::default(),
            signs: warnings::Signs::default(),
        }
    }

    fn state(&self, process: ExprId, tau_priority: Option<ExprId>) -> Result<TermId, Halt> {
        let processes = &mut *self.processes.borrow_mut();
        let mut term = processes.terms.call(processes.definitions.process(process)?);
        if let Some(set) = tau_priority {
            let levels = vec![processes.definitions.no_events()?, processes.definitions.event_set(set)?];
            let operator = Operator::Prioritise(processes.terms.priority(Priority::Levels(levels)));
            term = processes.terms.make(operator, &[term]);
        }
        processes.normal(term)
    }

    fn compile(&self, state: TermId, model: Model, limit: u64, budget: &Budget) -> Result<Compiled, Halt> {
        budget.enter(Phase::Compiling);
        let processes = &mut *self.processes.borrow_mut();
        let machines = &mut *self.machines.borrow_mut();
        Compiler {
            processes,
            runtime: Some(&self.runtime),
            machines,
            thresholds: &self.settings.thresholds,
            reduce: self.settings.reduce,
            limit,
        }
        .compile(state, model)
    }

    fn name(&self, event: Event) -> String {
        self.processes.borrow().definitions.event_name(event)
    }

    /// In the language's order, without repeats or τ.
    fn names(&self, events: impl IntoIterator<Item = Event>) -> Vec<String> {
        let mut events: Vec<Event> = events.into_iter().filter(|&event| event != Event::TAU).collect();
        let definitions = &self.processes.borrow().definitions;
        events.sort_by(|&a, &b| definitions.compare_events(a, b));
        events.dedup();
        events.into_iter().map(|event| definitions.event_name(event)).collect()
    }
}

impl Job<'_, '_> {
    fn run(mut self, is_negated: bool, mut attempt: impl FnMut(&mut Self) -> Result<(), Stop>) -> Outcome {
        let stop = loop {
            self.remarks = Remarks::default();
            let had_fault = self.fault.is_some();
            match attempt(&mut self) {
                // The behaviour that stood for all others may have run into the error, and so hidden a failure.
                Ok(())
                    if matches!(self.claim, Claim::Deterministic)
                        && !had_fault
                        && self.fault.is_some()
                        && self.outcome.counterexamples.is_empty() => {}
                Err(Stop::Tabulated) => {}
                Err(Stop::Uncompressed) => self.try_harder(),
                Err(Stop::Halt(_)) if self.allowance.replace(u64::MAX) == 0 => self.try_harder(),
                result => break result.err(),
            }
            self.outcome.counterexamples.clear();
        };
        self.unfinished = None;
        self.checker.machines.borrow_mut().drop_unfinished_tables();
        for note in self.checker.processes.borrow().definitions.notes() {
            self.remarks.note(note.clone());
        }

        let holds = self.outcome.counterexamples.is_empty();
        self.outcome.verdict = match (stop, self.fault.take()) {
            (_, Some(fault)) if holds => Verdict::Error(fault),
            (Some(Stop::Halt(halt)), _) if holds => {
                let failure = self.checker.failed(halt, self.budget);
                self.outcome.profile = failure.profile;
                failure.verdict
            }
            (Some(Stop::Unconfirmed(why)), _) if holds => Verdict::Unknown(Doubt::Internal(why.to_owned())),
            (Some(Stop::NotLifted), _) if holds => Verdict::Unknown(Doubt::Internal(
                "a counterexample did not pass back through a compression".to_owned(),
            )),
            (Some(Stop::Unproved(why)), _) if holds => Verdict::Unknown(Doubt::Unproved(why)),
            _ if holds != is_negated => Verdict::Pass,
            _ => Verdict::Fail,
        };
        if holds && matches!(self.outcome.verdict, Verdict::Pass) {
            self.warn();
        }
        if self.checker.settings.notes_offers {
            let witnesses = self.outcome.witnesses.iter_mut().map(|witness| &mut witness.1);
            _ = self
                .outcome
                .counterexamples
                .iter_mut()
                .chain(witnesses)
                .try_for_each(|found| self.checker.note_offers(found));
        }
        self.outcome.profile.extend(self.checker.costs(&self.checker.take_meter()));
        Outcome { reductions: self.remarks.reductions, notes: self.remarks.notes, ..self.outcome }
    }

    /// Whether the specification is being read on demand, although it may be small enough to minimise.
    fn has_put_off_specification(&self) -> bool {
        self.unfinished.is_some() && !self.needs_specification
    }

    fn try_harder(&mut self) {
        if !self.has_put_off_specification() {
            self.effort = EFFORT_LIMIT.min(4 * self.effort);
        }
        self.needs_specification = true;
    }

    fn compile(&self, state: TermId) -> Result<Compiled, Halt> {
        self.checker.compile(state, self.model, self.effort, self.budget)
    }

    fn attempt(&mut self) -> Result<(), Stop> {
        let compiled = self.compile(self.process)?;
        self.signs.see_implementation(&compiled);
        if self.try_locally(&compiled)? {
            return Ok(());
        }
        self.remarks.extend(&compiled.remarks);
        match self.claim {
            Claim::Refines(spec) if self.model.is_finer_than_failures() => {
                let spec = self.specification_graph(spec)?;
                self.refine_explicitly(spec, &compiled.network, &compiled.shape)
            }
            _ => self.explore(compiled.network, &compiled.shape),
        }
    }
}
