//! What all the work on one script shares: its evaluated terms and its compiled machines.
//!
//! The interpreter fills these in as it is asked, so they are in cells. Borrow them for one statement at a time.

mod costs;
pub mod division;
mod faults;
mod stepper;
pub mod tracker;

use std::cell::{OnceCell, Ref, RefCell, RefMut};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use rustc_hash::FxHashMap;

pub use stepper::Stepper;

use crate::budget::{Budget, Phase, Spent};
use crate::compress::Compression;
use crate::cspm::Script;
use crate::cspm::compiled::{Reference, Runtime};
use crate::cspm::eval::{Bridge, Evaluator};
use crate::cspm::program::{ExprId, SymbolId, Temporal};
use crate::event::{Event, Model};
use crate::front_end::SourceMap;
use crate::lts::Lts;
use crate::network::compile::{Compiled, Compiler, Machines, Remarks};
use crate::network::expander::Expander;
use crate::network::graph::NetworkGraph;
use crate::network::{Network, Thresholds};
use crate::outcome::{Doubt, Outcome, Verdict};
use crate::process::{Definitions, Halt, Operator, Priority, Processes, TermGraph, TermId};
use crate::search;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum EngineChoice {
    /// Share the work among the engines that suit the question
    #[default]
    Auto,
    /// Visit states one by one, and for deadlock try local proofs
    Explicit,
    /// Hold the states in decision diagrams
    Symbolic,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub engine: EngineChoice,
    pub threads: usize,
    /// Whether to apply reductions that the script did not ask for.
    pub reduce: bool,
    /// The most to find for one assertion.
    pub counterexamples: usize,
    pub spill: Option<PathBuf>,
    /// With whom an explicit search is shared, and where it is saved.
    pub sharing: Option<Arc<search::Sharing>>,
    pub thresholds: Thresholds,
    /// Whether a counterexample says what each component offers at every step.
    pub notes_offers: bool,
    /// Whether it has a [`crate::outcome::Division`].
    pub divides: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            engine: EngineChoice::Auto,
            threads: 1,
            reduce: true,
            counterexamples: 1,
            spill: None,
            sharing: None,
            thresholds: Thresholds::default(),
            notes_offers: false,
            divides: false,
        }
    }
}

impl Settings {
    pub fn search_options(&self) -> search::Options {
        search::Options {
            spill: self.spill.clone(),
            grain: self.thresholds.grain,
            capacity: self.thresholds.resident,
            ..search::Options::new(self.threads)
        }
    }
}

/// How hard a flat network is worked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Care {
    Quick,
    /// For whole components, each with no network inside.
    Thorough,
    /// The same, for a reader that knows of [`crate::network::Machine::aliases`].
    ThoroughWithAliases,
}

pub struct Session<'s> {
    pub script: &'s Script,
    pub settings: Settings,
    /// If the script was generated from another language.
    pub source_map: Option<&'s dyn SourceMap>,
    processes: RefCell<Processes<Evaluator<'s>>>,
    runtime: Runtime,
    machines: RefCell<Machines>,
    /// The definition that each expression is written in.
    owners: OnceCell<Vec<Option<SymbolId>>>,
    /// Minimised, for each model.
    specifications: RefCell<FxHashMap<(TermId, Model), (Network, Remarks)>>,
}

fn is_fair_to_components(temporal: &Temporal) -> bool {
    temporal.property.fairness.components.is_some()
}

/// Places need their marks, which only terms have. Fairness to components needs each rule to name every process
/// that it moves.
fn thresholds_for(temporal: &Temporal, usual: &Thresholds) -> Thresholds {
    if is_fair_to_components(temporal) {
        Thresholds { interpreted: u64::MAX, flat: 0, product: usize::MAX, ..*usual }
    } else if !temporal.watches.is_empty() {
        Thresholds { interpreted: u64::MAX, ..*usual }
    } else {
        usual.clone()
    }
}

impl<'s> Session<'s> {
    pub fn new(script: &'s Script, settings: &Settings) -> Session<'s> {
        let budget = Budget::unlimited();
        let mut evaluator = Evaluator::new(script, budget.clone());
        evaluator.wide = settings.thresholds.wide;
        Session {
            script,
            settings: settings.clone(),
            source_map: None,
            processes: RefCell::new(Processes::new(evaluator, budget)),
            runtime: Runtime::new(&script.program),
            machines: RefCell::default(),
            owners: OnceCell::new(),
            specifications: RefCell::default(),
        }
    }

    pub fn with_source_map(mut self, source_map: Option<&'s dyn SourceMap>) -> Session<'s> {
        if source_map.is_some() {
            // Calls are the keys of the map.
            self.processes.get_mut().definitions.call_width = usize::MAX;
        }
        Session { source_map, ..self }
    }

    /// One whose terms keep all that the property can see.
    pub fn for_property(script: &'s Script, settings: &Settings, temporal: &Temporal) -> Session<'s> {
        let mut session = Session::new(script, settings);
        session.processes.get_mut().definitions.watches.clone_from(&temporal.watches);
        session.processes.get_mut().keeps_networks = is_fair_to_components(temporal);
        session.runtime.keeps_networks = is_fair_to_components(temporal);
        session.settings.thresholds = thresholds_for(temporal, &settings.thresholds);
        session
    }

    /// Whether [`Session::for_property`] would give one like this.
    pub fn suits(&self, temporal: &Temporal) -> bool {
        self.processes().definitions.watches == temporal.watches
            && self.keeps_networks() == is_fair_to_components(temporal)
            && thresholds_for(temporal, &self.settings.thresholds) == self.settings.thresholds
    }

    /// Whether `P ||| SKIP` stays a network.
    pub fn keeps_networks(&self) -> bool {
        self.runtime.keeps_networks
    }

    pub fn processes(&self) -> Ref<'_, Processes<Evaluator<'s>>> {
        self.processes.borrow()
    }

    pub fn processes_mut(&self) -> RefMut<'_, Processes<Evaluator<'s>>> {
        self.processes.borrow_mut()
    }

    pub fn machines_mut(&self) -> RefMut<'_, Machines> {
        self.machines.borrow_mut()
    }

    pub fn reference(&self) -> Reference<'_> {
        Reference::new(&self.processes, &self.runtime)
    }

    /// For work that turns compiled states back into terms.
    pub fn with_bridge<T>(&self, work: impl FnOnce(Bridge) -> T) -> T {
        work(Bridge { processes: &mut self.processes_mut(), store: &self.runtime.store })
    }

    /// Runs the work on one question under its budget.
    pub fn timed(&self, budget: &Budget, work: impl FnOnce() -> Result<Outcome, Halt>) -> Outcome {
        let started = Instant::now();
        self.processes_mut().set_budget(budget);
        budget.enter(Phase::Compiling);
        let outcome = work().unwrap_or_else(|halt| self.failed(halt, budget));
        Outcome { elapsed: started.elapsed(), ..outcome }
    }

    pub fn failed(&self, halt: Halt, budget: &Budget) -> Outcome {
        let meter = self.take_meter();
        let progress = budget.progress();
        let verdict = match halt {
            Halt::Error(error) => Verdict::Error(Rc::unwrap_or_clone(error)),
            Halt::Spent(spent) => {
                let runaway = self.advice(&meter, progress.elapsed).map(Box::new);
                Verdict::Unknown(Doubt::Limit { spent, phase: progress.phase, runaway })
            }
        };
        Outcome { verdict, profile: self.costs(&meter), ..Outcome::default() }
    }

    /// The value of a closed expression, as FDR prints it.
    pub fn show(&self, expr: ExprId, budget: &Budget) -> Result<String, Halt> {
        let mut processes = self.processes_mut();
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
        self.processes_mut().set_budget(budget);
        let mut lts = self.tabulate(self.state(process, None)?, budget)?;
        let last = lts.events().last().map_or(0, |last| last.0);
        if let Some(method) = compression {
            lts = method.apply(&lts, Model::Failures, budget)?;
        }
        Ok((lts, (0..=last).map(|event| self.name(Event(event))).collect()))
    }

    pub fn tabulate(&self, state: TermId, budget: &Budget) -> Result<Lts, Halt> {
        let network = self.compile(state, Model::Failures, u64::MAX, budget)?.network;
        let mut graph = self.graph_of(&network, budget)?;
        graph.tabulate(u64::MAX)?;
        let lts = graph.into_table();
        if lts.events().contains(&Event::FAULT) {
            return Err(self.error_after(state, &lts.trace_to(Event::FAULT), budget)?.into());
        }
        Ok(lts)
    }

    /// The first state of a process.
    pub fn state(&self, process: ExprId, tau_priority: Option<ExprId>) -> Result<TermId, Halt> {
        let processes = &mut *self.processes_mut();
        let mut term = processes.terms.call(processes.definitions.process(process)?);
        if let Some(set) = tau_priority {
            let levels = vec![processes.definitions.no_events()?, processes.definitions.event_set(set)?];
            let operator = Operator::Prioritise(processes.terms.priority(Priority::Levels(levels)));
            term = processes.terms.make(operator, &[term]);
        }
        processes.normal(term)
    }

    /// A compression is left out if it needs a table of more than `limit` edges.
    pub fn compile(
        &self,
        state: TermId,
        model: Model,
        limit: u64,
        budget: &Budget,
    ) -> Result<Compiled, Halt> {
        budget.enter(Phase::Compiling);
        Compiler {
            allows_aliases: false,
            processes: &mut self.processes_mut(),
            runtime: Some(&self.runtime),
            machines: &mut self.machines_mut(),
            thresholds: &self.settings.thresholds,
            reduce: self.settings.reduce,
            limit,
        }
        .compile(state, model)
    }

    /// With tables of terms, and no compression.
    pub fn compile_flat(&self, state: TermId, care: Care, budget: &Budget) -> Result<Compiled, Halt> {
        let is_thorough = care != Care::Quick;
        let allows_aliases = care == Care::ThoroughWithAliases;
        budget.enter(Phase::Compiling);
        let processes = &mut *self.processes_mut();
        let machines = &mut *self.machines_mut();
        let usual = &self.settings.thresholds;
        let patient = Thresholds { flat: 10 * usual.flat, ..usual.clone() };
        let mut compiler = Compiler {
            processes,
            runtime: None,
            machines,
            thresholds: usual,
            reduce: false,
            limit: 0,
            allows_aliases,
        };
        let mut compiled = compiler.compile(state, Model::Failures)?;
        if is_thorough && compiled.network.components.iter().any(|component| component.gate.is_some()) {
            compiler.thresholds = &patient;
            compiled = compiler.compile(state, Model::Failures)?;
        }
        if is_thorough && compiler.machines.leaves.complete(&compiled.network, compiler.processes)? {
            compiled = compiler.compile(state, Model::Failures)?;
        }
        Ok(compiled)
    }

    pub fn minimised(&self, key: (TermId, Model)) -> Option<(Network, Remarks)> {
        self.specifications.borrow().get(&key).cloned()
    }

    pub fn remember_minimised(&self, key: (TermId, Model), network: &Network, remarks: &Remarks) {
        self.specifications.borrow_mut().insert(key, (network.clone(), remarks.clone()));
    }

    /// Its states have `spare` bits for the caller's own use.
    pub fn expander(&self, network: &Network, spare: u32, budget: &Budget) -> Result<Expander<'_>, Spent> {
        Expander::with_programs(network, spare, self.reference(), &self.settings.thresholds, budget)
    }

    pub fn graph_of(&self, network: &Network, budget: &Budget) -> Result<NetworkGraph<'_>, Spent> {
        NetworkGraph::with_programs(network, self.reference(), &self.settings.thresholds, budget)
    }

    /// By the plain firing rules.
    pub fn term_graph(&self, state: TermId) -> TermGraph<'_, Evaluator<'s>> {
        TermGraph::new(&self.processes, state)
    }

    pub fn name(&self, event: Event) -> String {
        self.processes().definitions.event_name(event)
    }

    /// In the language's order, without repeats or τ.
    pub fn names(&self, events: impl IntoIterator<Item = Event>) -> Vec<String> {
        let mut events: Vec<Event> = events.into_iter().filter(|&event| event != Event::TAU).collect();
        let definitions = &self.processes().definitions;
        events.sort_by(|&a, &b| definitions.compare_events(a, b));
        events.dedup();
        events.into_iter().map(|event| definitions.event_name(event)).collect()
    }

    /// What a state offers by the plain rules. Sorted, τ included.
    pub fn offers(&self, state: TermId) -> Result<Vec<Event>, Halt> {
        let mut events: Vec<Event> = self.steps_shown(state)?.iter().map(|step| step.event).collect();
        events.sort_unstable();
        events.dedup();
        Ok(events)
    }
}
