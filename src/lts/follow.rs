//! Finds a path with a given sequence of observations.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::components::Components;
use super::{Edge, Graph, Lts, StateId, is_stable, is_subset, offers};
use crate::budget::Budget;
use crate::event::Event;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Want {
    Event(Event),
    /// A stable state that offers these sorted events, or some of them.
    Rest {
        offers: Vec<Event>,
        exactly: bool,
    },
    /// A state on a hidden cycle. It comes last.
    Divergence,
}

pub struct Walk {
    /// After a divergence they go once round the cycle.
    pub edges: Vec<Edge>,
    /// For each want, how many edges have been taken once it is met.
    pub ends: Vec<usize>,
}

/// Always goes on from the furthest want reached, so it backtracks only where the graph is nondeterministic.
pub fn follow<G: Graph>(graph: &mut G, wants: &[Want], budget: &Budget) -> Result<Option<Walk>, G::Error> {
    type Node = (usize, StateId);
    let mut parents: FxHashMap<Node, Option<(Node, Option<Event>)>> =
        FxHashMap::from_iter([((0, Lts::INITIAL), None)]);
    let mut queues = vec![VecDeque::from([Lts::INITIAL])];
    let mut cycles = Components::default();
    let end = loop {
        budget.poll()?;
        while queues.pop_if(|queue| queue.is_empty()).is_some() {}
        let Some(state) = queues.last_mut().and_then(VecDeque::pop_front) else { return Ok(None) };
        let position = queues.len() - 1;
        let Some(want) = wants.get(position) else { break state };
        let is_met = match want {
            Want::Event(_) => false,
            Want::Rest { offers: wanted, exactly } => {
                let edges = graph.edges(state)?;
                let offered = Vec::from_iter(offers(edges));
                is_stable(edges) && if *exactly { offered == *wanted } else { is_subset(&offered, wanted) }
            }
            Want::Divergence => {
                cycles.visit(graph, state, Edge::is_hidden, || budget.poll())?;
                cycles.is_on_cycle(state)
            }
        };
        queues.push(VecDeque::new());
        let edges =
            graph.edges(state)?.iter().filter(|edge| edge.is_hidden() || *want == Want::Event(edge.event));
        let moves =
            edges.map(|edge| ((position + usize::from(!edge.is_hidden()), edge.target), Some(edge.event)));
        for (next, event) in moves.chain(is_met.then_some(((position + 1, state), None))) {
            parents.entry(next).or_insert_with(|| {
                queues[next.0].push_back(next.1);
                Some(((position, state), event))
            });
        }
    };
    let mut nodes: Vec<Node> =
        std::iter::successors(Some((wants.len(), end)), |node| parents[node].map(|parent| parent.0))
            .collect();
    nodes.pop();
    let mut walk = Walk { edges: Vec::new(), ends: Vec::new() };
    for node in nodes.into_iter().rev() {
        walk.edges
            .extend(parents[&node].and_then(|parent| parent.1).map(|event| Edge { event, target: node.1 }));
        walk.ends.resize(node.0, walk.edges.len());
    }
    if wants.last() == Some(&Want::Divergence) {
        walk.edges.extend(hidden_cycle(graph, end, budget)?);
    }
    Ok(Some(walk))
}

/// A shortest hidden cycle through a state that is known to lie on one.
pub fn hidden_cycle<G: Graph>(graph: &mut G, start: StateId, budget: &Budget) -> Result<Vec<Edge>, G::Error> {
    let mut parents = FxHashMap::default();
    let mut queue = VecDeque::from([start]);
    while let Some(state) = queue.pop_front().filter(|_| !parents.contains_key(&start)) {
        budget.poll()?;
        for edge in graph.edges(state)?.iter().take_while(|edge| edge.is_hidden()) {
            parents.entry(edge.target).or_insert_with(|| {
                queue.push_back(edge.target);
                state
            });
        }
    }
    let backwards =
        std::iter::successors(Some(start), |state| Some(parents[state]).filter(|&parent| parent != start));
    let mut cycle: Vec<Edge> = backwards.map(|target| Edge { event: Event::TAU, target }).collect();
    cycle.reverse();
    Ok(cycle)
}
