//! Each kind of claim as a deterministic observer of the implementation, worked out a node at a time.

use std::cell::Cell;
use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Checker, Claim, EFFORT_LIMIT, Job};
use crate::budget::{Budget, Spent};
use crate::compress::Compression;
use crate::event::{Event, Model};
use crate::lts::normal::{NodeId, Normaliser};
use crate::lts::{Edge, Graph, Lts, StateId};
use crate::network::divergence::cyclic_part;
use crate::network::graph::NetworkGraph;
use crate::network::minimise::{Minimised, Minimiser};
use crate::network::{Network, Reduction, Size};
use crate::process::{Halt, TermId};

/// What a node makes of an event for which it has no edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Forbid,
    /// The event is not followed.
    Ignore,
    /// The event leaves the node as it is.
    Allow,
    /// Nothing from here on matters, hidden steps included.
    Done,
    /// The specification failed to evaluate.
    Faulty,
}

#[derive(Default)]
pub struct Description {
    pub mode: Mode,
    /// Sorted.
    pub edges: Vec<(Event, NodeId)>,
    /// If given, a stable state must offer all of one of these.
    pub acceptances: Option<Vec<Vec<Event>>>,
}

pub struct SpecGraph<'c> {
    graph: NetworkGraph<'c>,
    /// The job's.
    allowance: Rc<Cell<u64>>,
}

impl Graph for SpecGraph<'_> {
    type Error = Halt;

    #[inline]
    fn edges(&mut self, state: StateId) -> Result<&[Edge], Halt> {
        let edges = self.graph.edges(state)?;
        self.allowance.set(self.allowance.get().saturating_sub(edges.len() as u64));
        if self.allowance.get() == 0 { Err(Spent::States.into()) } else { Ok(edges) }
    }
}

impl SpecGraph<'_> {
    pub fn state_count(&self) -> usize {
        self.graph.states.len()
    }
}

pub enum Specification<'c> {
    Anything,
    Trace(Vec<Event>),
    Normal(Normaliser<SpecGraph<'c>>),
    /// A process is deterministic if it refines one deterministic choice of its own behaviours (Lazić).
    /// Each node is a state from which the first τs are followed.
    Representative(NetworkGraph<'c>, IndexSet<StateId, FxBuildHasher>),
    /// Where divergence goes unseen, or there is an error, there may be no such choice.
    /// Then every stable state must offer all
    /// that the process can do after its trace.
    Possibilities(Normaliser<NetworkGraph<'c>>),
}

/// The first hidden edges from a state, as far as a stable one if they reach any.
pub fn settle(
    graph: &mut NetworkGraph,
    mut state: StateId,
    budget: &Budget,
) -> Result<Option<(Vec<Edge>, StateId)>, Halt> {
    let mut path = Vec::new();
    let mut seen = FxHashSet::default();
    while let Some(&edge) = graph.edges(state)?.first().filter(|edge| edge.is_hidden()) {
        budget.poll()?;
        if !seen.insert(state) {
            return Ok(None);
        }
        path.push(edge);
        state = edge.target;
    }
    Ok(Some((path, state)))
}

impl Specification<'_> {
    /// The nodes discovered so far.
    pub fn node_count(&self) -> usize {
        match self {
            Specification::Anything => 1,
            Specification::Trace(events) => events.len() + 1,
            Specification::Normal(normaliser) => normaliser.node_count(),
            Specification::Representative(_, states) => states.len(),
            Specification::Possibilities(normaliser) => normaliser.node_count(),
        }
    }

    pub fn work(&self) -> u64 {
        match self {
            Specification::Anything | Specification::Trace(_) => 0,
            Specification::Normal(normaliser) => normaliser.work(),
            Specification::Representative(graph, _) => 4 * graph.states.len() as u64,
            Specification::Possibilities(normaliser) => normaliser.work(),
        }
    }

    pub fn describe(&mut self, node: NodeId, model: Model, budget: &Budget) -> Result<Description, Halt> {
        let only = |mode| Description { mode, ..Description::default() };
        let all_of = |edges: Vec<(Event, NodeId)>| Description {
            mode: Mode::Forbid,
            acceptances: Some(vec![
                edges.iter().map(|edge| edge.0).filter(|&event| event != Event::FAULT).collect(),
            ]),
            edges,
        };
        Ok(match self {
            Specification::Anything => only(Mode::Allow),
            Specification::Trace(events) => {
                events.get(node.index()).map_or(only(Mode::Done), |&event| Description {
                    mode: Mode::Ignore,
                    edges: vec![(event, NodeId(node.0 + 1))],
                    acceptances: (model != Model::Traces).then(|| vec![vec![event]]),
                })
            }
            Specification::Normal(normaliser) => match normaliser.expand(node)? {
                node if node.divergent && model.sees_divergence() => only(Mode::Done),
                node if node.after(Event::FAULT).is_some() => only(Mode::Faulty),
                node => Description {
                    mode: Mode::Forbid,
                    edges: node.edges.clone(),
                    acceptances: (model != Model::Traces).then(|| node.acceptances.clone()),
                },
            },
            Specification::Representative(graph, states) => {
                match settle(graph, states[node.index()], budget)? {
                    // The search finds this divergence for itself.
                    None => only(Mode::Ignore),
                    Some((_, stable)) => {
                        let is_faulty = graph.edges(stable)?.iter().any(|edge| edge.event == Event::FAULT);
                        let firsts =
                            graph.edges(stable)?.chunk_by(|a, b| a.event == b.event).map(|run| run[0]);
                        let edges = firsts
                            .map(|edge| (edge.event, NodeId::new(states.insert_full(edge.target).0)))
                            .collect();
                        // The search finds the fault for itself.
                        if is_faulty { Description { edges, ..only(Mode::Ignore) } } else { all_of(edges) }
                    }
                }
            }
            Specification::Possibilities(normaliser) => all_of(normaliser.expand(node)?.edges.clone()),
        })
    }
}

impl<'c> Job<'c, '_> {
    pub(super) fn specification(&mut self, implementation: &Network) -> Result<Specification<'c>, Halt> {
        Ok(match self.claim {
            Claim::DeadlockFree | Claim::DivergenceFree | Claim::Temporal => Specification::Anything,
            Claim::HasTrace(ref events) => Specification::Trace(events.clone()),
            Claim::Refines(spec) => Specification::Normal(Normaliser::new(
                self.specification_graph(spec)?,
                self.model,
                self.budget.clone(),
            )),
            Claim::Deterministic => {
                let graph = self.checker.graph_of(implementation, self.budget)?;
                let can_settle =
                    self.model.sees_divergence() || cyclic_part(implementation, self.budget)?.is_none();
                if can_settle && self.fault.is_none() {
                    Specification::Representative(graph, IndexSet::from_iter([Lts::INITIAL]))
                } else {
                    Specification::Possibilities(Normaliser::new(graph, Model::Traces, self.budget.clone()))
                }
            }
        })
    }

    pub(super) fn specification_graph(&mut self, spec: TermId) -> Result<SpecGraph<'c>, Halt> {
        let Checker { specifications, settings, .. } = self.checker;
        let key = (spec, if self.model == Model::FailuresDivergences { Model::Failures } else { self.model });
        let known = specifications.borrow().get(&key).cloned();
        let (mut network, mut remarks) = match &known {
            Some(prepared) => (**prepared).clone(),
            None => self.compile(spec).map(|compiled| (compiled.network, compiled.remarks))?,
        };
        self.signs.see_specification(&network);
        // It has already been too large for one table, and may have no end.
        let is_one_program = network.has_programs() && network.components.len() == 1;
        self.allowance.set(u64::MAX);
        if settings.reduce && known.is_none() && !is_one_program {
            let thresholds = &settings.thresholds;
            let is_settled = !remarks.has_skipped_compression || self.effort >= EFFORT_LIMIT;
            let limit = match (is_settled, self.needs_specification) {
                (true, true) => self.effort,
                (true, false) => thresholds.patience,
                // The script's own compression has just spent the effort.
                (false, _) => self.effort / 16,
            };
            let minimiser = Minimiser {
                method: Compression::Bbisim,
                model: self.model,
                reduce: true,
                limit,
                reference: self.checker.reference(),
                thresholds,
                budget: self.budget,
            };
            let minimised = match self.unfinished.take() {
                Some(tabulation) => minimiser.resume(tabulation)?,
                None => minimiser.run(network)?,
            };
            match minimised {
                Minimised::Whole(machine, before) => {
                    let subject = "the specification".to_owned();
                    let sizes = Some((before, Size::of(&machine.lts)));
                    let is_notable = before.states > 1000.max(machine.lts.state_count() as u64);
                    remarks.reductions.extend(is_notable.then_some(Reduction {
                        method: "bbisim",
                        subject,
                        automatic: true,
                        sizes,
                    }));
                    network = Network::of(machine);
                    remarks.has_skipped_compression = false;
                    remarks.has_skipped_part = false;
                    specifications.borrow_mut().insert(key, Rc::new((network.clone(), remarks.clone())));
                }
                Minimised::TooLarge(tabulation) => {
                    network = tabulation.network.clone();
                    if limit < EFFORT_LIMIT {
                        self.allowance.set(if is_settled { self.effort } else { 1 + self.effort / 8 });
                        self.unfinished = is_settled.then_some(tabulation);
                    }
                }
            }
        }
        self.remarks.extend(&remarks);
        Ok(SpecGraph {
            graph: self.checker.graph_of(&network, self.budget)?,
            allowance: self.allowance.clone(),
        })
    }
}
