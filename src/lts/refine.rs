//! Refinement between two graphs in any model, breadth first over pairs of a set of specification states
//! and an implementation state.
//!
//! Whatever goes wrong from a set also goes wrong from its subsets, so a pair is skipped when one with a
//! smaller set came before it (Wang and others, *More anti-chain based refinement checking*).

use rustc_hash::FxHashMap;

use super::antichain::Antichain;
use super::components::Components;
use super::follow::hidden_cycle;
use super::normal::{Node, NodeId, Normaliser};
use super::{Edge, Graph, Lts, StateId, is_stable, offers};
use crate::budget::{Budget, Spent};
use crate::event::{Event, Model};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Comparison {
    /// The pairs visited.
    pub states: u64,
    pub transitions: u64,
    pub counterexample: Option<Counterexample>,
    /// Without a counterexample: the path to the first implementation state found to offer [`Event::FAULT`].
    pub implementation_fault: Option<Vec<Edge>>,
    /// Without a counterexample: the first specification state found to offer [`Event::FAULT`]. The search
    /// does not go on from there. One that lies beyond skipped pairs goes unseen, and cannot alter the verdict.
    pub specification_fault: Option<SpecificationFault>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecificationFault {
    /// A path of the implementation, with a trace that leads the specification to `state`.
    pub path: Vec<Edge>,
    pub state: StateId,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counterexample {
    /// A shortest path from the implementation's initial state to a violation, τs included.
    pub path: Vec<Edge>,
    /// For each edge of the path, whether its source was observed to be stable, refusing all that it does
    /// not offer. Only refusal testing observes that.
    pub observed_stable: Vec<bool>,
    pub violation: Violation,
}

/// What the implementation does at the end of the path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Violation {
    /// It takes an edge whose event is forbidden.
    Event { edge: Edge, allowed: Vec<Event> },
    /// It offers only `acceptance`, which includes none of the specification's minimal acceptances.
    Refusal { acceptance: Vec<Event>, allowed: Vec<Vec<Event>> },
    /// It offers only `acceptance` and then takes `edge`. The specification can do either, but not both.
    Revival { acceptance: Vec<Event>, edge: Edge },
    /// It goes round these hidden edges for ever.
    Divergence { cycle: Vec<Edge> },
}

/// Compares two graphs, such as two `&Lts`.
pub fn refines<S: Graph<Error: From<I::Error>>, I: Graph>(
    spec: S,
    implementation: I,
    model: Model,
    budget: &Budget,
) -> Result<Comparison, S::Error> {
    let search = Search {
        spec: Normaliser::new(spec, model, budget.clone()),
        implementation,
        model,
        budget,
        pairs: Vec::new(),
        antichain: Antichain::default(),
        hidden_cycles: Components::default(),
        settled: FxHashMap::default(),
        acceptance: Vec::new(),
        transitions: 0,
        first_implementation_fault: None,
        first_specification_fault: None,
    };
    search.run()
}

id!(PairId);

#[derive(Clone, Copy)]
struct Pair {
    node: NodeId,
    state: StateId,
    parent: PairId,
    /// On the edge from the parent.
    event: Event,
}

struct Search<'a, S: Graph, I> {
    spec: Normaliser<S>,
    implementation: I,
    model: Model,
    budget: &'a Budget,
    /// In breadth-first order.
    pairs: Vec<Pair>,
    antichain: Antichain,
    hidden_cycles: Components,
    /// Remembers [`Normaliser::settle`].
    settled: FxHashMap<NodeId, FxHashMap<Vec<Event>, Option<NodeId>>>,
    acceptance: Vec<Event>,
    transitions: u64,
    first_implementation_fault: Option<PairId>,
    first_specification_fault: Option<PairId>,
}

impl<S: Graph<Error: From<I::Error>>, I: Graph> Search<'_, S, I> {
    fn run(mut self) -> Result<Comparison, S::Error> {
        let node = self.spec.node_of(Lts::INITIAL)?;
        let state = Lts::INITIAL;
        self.antichain.insert(state, node, &self.spec);
        self.pairs.push(Pair { node, state, parent: PairId(0), event: Event::TAU });
        let mut comparison = Comparison::default();
        let mut next = 0;
        while next < self.pairs.len() && comparison.counterexample.is_none() {
            self.budget.count_states(self.pairs.len() as u64)?;
            if self.pairs.len() > u32::MAX as usize / 2 {
                return Err(Spent::Numbers.into());
            }
            if let Some(violation) = self.visit(PairId::new(next))? {
                comparison.counterexample = Some(self.counterexample(PairId::new(next), violation)?);
            }
            next += 1;
        }
        if comparison.counterexample.is_none() {
            comparison.implementation_fault = self.first_implementation_fault.map(|pair| self.path(pair));
            if let Some(pair) = self.first_specification_fault {
                comparison.specification_fault = self.specification_fault(pair)?;
            }
        }
        Ok(Comparison { states: next as u64, transitions: self.transitions, ..comparison })
    }

    /// Checks one pair and queues its successors.
    #[inline]
    fn visit(&mut self, pair: PairId) -> Result<Option<Violation>, S::Error> {
        let Pair { node, state, .. } = self.pairs[pair.index()];
        let normal = self.spec.expand(node)?;
        // Anything goes, whatever a faulty state beside the divergence would have done.
        if normal.divergent && self.model.sees_divergence() {
            return Ok(None);
        }
        if normal.after(Event::FAULT).is_some() {
            self.first_specification_fault.get_or_insert(pair);
            return Ok(None);
        }
        if self.model.sees_divergence() {
            self.hidden_cycles
                .visit(&mut self.implementation, state, Edge::is_hidden, || self.budget.poll())?;
            if self.hidden_cycles.is_on_cycle(state) {
                return Ok(Some(Violation::Divergence {
                    cycle: hidden_cycle(&mut self.implementation, state, self.budget)?,
                }));
            }
        }

        let edges = self.implementation.edges(state)?;
        self.transitions += edges.len() as u64;
        if offers_fault(edges) {
            self.first_implementation_fault.get_or_insert(pair);
        }
        // The node that visible events lead on from.
        let mut source = node;
        if self.model != Model::Traces && shows_refusal(edges) {
            if let Some(edge) = edges.iter().find(|edge| normal.after(edge.event).is_none()) {
                return Ok(Some(forbidden(*edge, normal)));
            }
            self.acceptance.clear();
            self.acceptance.extend(offers(edges));
            if !normal.allows(&self.acceptance) {
                let allowed = normal.acceptances.clone();
                return Ok(Some(Violation::Refusal { acceptance: self.acceptance.clone(), allowed }));
            }
            // A lone member has just been seen to offer exactly these events.
            if self.model.is_finer_than_failures() && self.spec.members(node).len() > 1 {
                let known = self.settled.entry(node).or_default();
                if !known.contains_key(&self.acceptance) {
                    known.insert(self.acceptance.clone(), self.spec.settle(node, &self.acceptance)?);
                }
                let settled = known[&self.acceptance].expect("the refusal is allowed");
                let revivals = self.spec.expand(settled)?;
                if let Some(&edge) = edges.iter().find(|edge| revivals.after(edge.event).is_none()) {
                    return Ok(Some(Violation::Revival { acceptance: self.acceptance.clone(), edge }));
                }
                if tests_refusals(self.model) {
                    source = settled;
                }
            }
        }

        let normal = self.spec.node(source).expect("the node was expanded above");
        for &edge in edges {
            let node = match edge.event {
                Event::TAU => node,
                Event::FAULT => continue,
                event => match normal.after(event) {
                    Some(node) => node,
                    None => return Ok(Some(forbidden(edge, normal))),
                },
            };
            if self.antichain.insert(edge.target, node, &self.spec) {
                self.pairs.push(Pair { node, state: edge.target, parent: pair, event: edge.event });
            }
        }
        Ok(None)
    }

    fn path(&self, mut pair: PairId) -> Vec<Edge> {
        let mut path = Vec::new();
        while pair != PairId(0) {
            let Pair { state, parent, event, .. } = self.pairs[pair.index()];
            path.push(Edge { event, target: state });
            pair = parent;
        }
        path.reverse();
        path
    }

    fn counterexample(&mut self, pair: PairId, violation: Violation) -> Result<Counterexample, S::Error> {
        let path = self.path(pair);
        let mut observed_stable = Vec::new();
        let mut source = Lts::INITIAL;
        for edge in &path {
            observed_stable
                .push(tests_refusals(self.model) && shows_refusal(self.implementation.edges(source)?));
            source = edge.target;
        }
        Ok(Counterexample { path, observed_stable, violation })
    }

    fn specification_fault(&mut self, pair: PairId) -> Result<Option<SpecificationFault>, S::Error> {
        for state in self.spec.members(self.pairs[pair.index()].node).to_vec() {
            if offers_fault(self.spec.graph_mut().edges(state)?) {
                return Ok(Some(SpecificationFault { path: self.path(pair), state }));
            }
        }
        Ok(None)
    }
}

fn forbidden(edge: Edge, node: &Node) -> Violation {
    Violation::Event { edge, allowed: node.edges.iter().map(|edge| edge.0).collect() }
}

fn tests_refusals(model: Model) -> bool {
    matches!(model, Model::RefusalTesting | Model::RefusalTestingDivergences)
}

#[inline]
fn offers_fault(edges: &[Edge]) -> bool {
    edges.iter().find(|edge| edge.event >= Event::FAULT).is_some_and(|edge| edge.event == Event::FAULT)
}

/// What a faulty state would have offered is unknown.
#[inline]
fn shows_refusal(edges: &[Edge]) -> bool {
    is_stable(edges) && !offers_fault(edges)
}
