//! Each kind of claim as a deterministic observer of the implementation, worked out a node at a time.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::compression::Effort;
use crate::budget::{Allowance, Budget, GaveUp};
use crate::check::{Account, Claim, Monitor, Problem, Signs};
use crate::event::{Event, Model};
use crate::lts::follow::{Want, follow};
use crate::lts::normal::{NodeId, Normaliser};
use crate::lts::{Edge, Graph, Lts, StateId};
use crate::network::Network;
use crate::network::divergence::cyclic_part;
use crate::network::expander::Expander;
use crate::network::graph::NetworkGraph;
use crate::network::lift::Path;
use crate::process::Halt;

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

#[derive(Clone, Default)]
pub struct Description {
    pub mode: Mode,
    /// Sorted.
    pub edges: Vec<(Event, NodeId)>,
    /// If given, a stable state must offer all of one of these.
    pub acceptances: Option<Vec<Vec<Event>>>,
}

pub struct SpecGraph<'c> {
    graph: NetworkGraph<'c>,
    /// The edges that may be read before it is worth a greater effort to minimise it.
    allowance: Allowance,
}

impl Graph for SpecGraph<'_> {
    type Error = GaveUp<Halt>;

    #[inline]
    fn edges(&mut self, state: StateId) -> Result<&[Edge], GaveUp<Halt>> {
        let edges = self.graph.edges(state)?;
        if self.allowance.charge(edges.len() as u64) { Ok(edges) } else { Err(GaveUp::OutOfAllowance) }
    }
}

impl<'c> SpecGraph<'c> {
    pub fn new(graph: NetworkGraph<'c>, allowance: Allowance) -> Self {
        SpecGraph { graph, allowance }
    }

    pub fn state_count(&self) -> usize {
        self.graph.states.len()
    }
}

pub enum Specification<'c> {
    Anything,
    Trace(Vec<Event>),
    Monitor(&'c Monitor),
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
fn settle(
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

impl<'c> Specification<'c> {
    /// A refinement comes with the graph of its specification.
    pub fn new(
        problem: Problem<'c, '_>,
        graph: Option<SpecGraph<'c>>,
        implementation: &Network,
        has_fault: bool,
    ) -> Result<Self, Halt> {
        let Problem { session, question, budget } = problem;
        Ok(match (graph, &question.claim) {
            (Some(graph), _) => Specification::Normal(Normaliser::new(graph, question.model, budget.clone())),
            (None, Claim::HasTrace(events)) => Specification::Trace(events.clone()),
            (None, Claim::Monitored(monitor)) => Specification::Monitor(monitor),
            (None, Claim::Deterministic) => {
                let graph = session.graph_of(implementation, budget)?;
                let can_settle =
                    question.model.sees_divergence() || cyclic_part(implementation, budget)?.is_none();
                if can_settle && !has_fault {
                    Specification::Representative(graph, IndexSet::from_iter([Lts::INITIAL]))
                } else {
                    Specification::Possibilities(Normaliser::new(graph, Model::Traces, budget.clone()))
                }
            }
            (None, Claim::DeadlockFree | Claim::DivergenceFree | Claim::Count) => Specification::Anything,
            (None, _) => unreachable!("the claim has a graph, or is not for this engine"),
        })
    }

    /// For a refinement or a trace, with no allowance.
    pub fn whole(problem: Problem<'c, '_>, signs: &mut Signs) -> Result<Self, Halt> {
        let mut graph = None;
        if let Claim::Refines(spec) = problem.question.claim {
            let mut effort = Effort::new(&problem.session.settings);
            let mut account = Account { signs: signs.clone(), ..Account::default() };
            let limited = effort.specification(problem, spec, &mut account)?;
            *signs = account.signs;
            graph = Some(SpecGraph::new(limited.graph, Allowance::unlimited(problem.budget)));
        }
        Specification::new(problem, graph, &Network::default(), false)
    }

    /// For determinism, the observer's own way along a trace. It then takes the event, or else refuses it.
    pub fn own_path(
        &mut self,
        trace: &[Event],
        event: Event,
        takes_event: bool,
        budget: &Budget,
    ) -> Result<Path, Halt> {
        let (graph, edges) = match self {
            Specification::Representative(graph, _) => {
                let mut edges = Vec::new();
                let mut state = Lts::INITIAL;
                for event in trace.iter().copied().map(Some).chain([takes_event.then_some(event)]) {
                    let (hidden, stable) = settle(graph, state, budget)?.unwrap_or_default();
                    edges.extend(hidden);
                    edges.extend(graph.edges(stable)?.iter().find(|edge| Some(edge.event) == event));
                    state = edges.last().map_or(state, |edge| edge.target);
                }
                (graph, edges)
            }
            Specification::Possibilities(normaliser) => {
                let wants: Vec<Want> =
                    trace.iter().chain([&event]).map(|&event| Want::Event(event)).collect();
                let walk = follow(normaliser.graph_mut(), &wants, budget)?;
                (normaliser.graph_mut(), walk.map(|walk| walk.edges).unwrap_or_default())
            }
            _ => unreachable!("determinism has one of these observers"),
        };
        let mut path = Path::along(&edges, graph);
        if !takes_event {
            path.rests.push(edges.len());
        }
        Ok(path)
    }

    /// For the states of [`Specification::own_path`].
    pub fn expander(&self) -> &Expander<'c> {
        match self {
            Specification::Representative(graph, _) => &graph.expander,
            Specification::Possibilities(normaliser) => &normaliser.graph().expander,
            _ => unreachable!("determinism has one of these observers"),
        }
    }

    /// The nodes discovered so far.
    pub fn node_count(&self) -> usize {
        match self {
            Specification::Anything => 1,
            Specification::Trace(events) => events.len() + 1,
            Specification::Monitor(monitor) => monitor.nodes.len(),
            Specification::Normal(normaliser) => normaliser.node_count(),
            Specification::Representative(_, states) => states.len(),
            Specification::Possibilities(normaliser) => normaliser.node_count(),
        }
    }

    pub fn work(&self) -> u64 {
        match self {
            Specification::Anything | Specification::Trace(_) | Specification::Monitor(_) => 0,
            Specification::Normal(normaliser) => normaliser.work(),
            Specification::Representative(graph, _) => 4 * graph.states.len() as u64,
            Specification::Possibilities(normaliser) => normaliser.work(),
        }
    }

    pub fn describe(
        &mut self,
        node: NodeId,
        model: Model,
        budget: &Budget,
    ) -> Result<Description, GaveUp<Halt>> {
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
            Specification::Monitor(monitor) => {
                Description { edges: monitor.nodes[node.index()].clone(), ..only(Mode::Forbid) }
            }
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
