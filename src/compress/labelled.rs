//! `normal` and `diamond`, whose states carry acceptances and divergence in place of hidden steps.
//!
//! The labels are written back as a hidden branch for each acceptance and a hidden loop for divergence,
//! so that the result is an ordinary graph.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::budget::{Budget, Spent};
use crate::event::{Event, Model};
use crate::lts::normal::{NodeId, Normaliser, minimal_sets};
use crate::lts::sets::StateSet;
use crate::lts::{Edge, Lts, StateId, offers};

struct Labelled {
    /// Sorted, and all visible.
    edges: Vec<Edge>,
    acceptances: Vec<Vec<Event>>,
    divergent: bool,
}

fn unlabel(states: &[Labelled], model: Model) -> Lts {
    let mut branches: IndexSet<Vec<Edge>, FxBuildHasher> = IndexSet::default();
    let mut lts = Lts::default();
    for (number, state) in states.iter().enumerate() {
        let mut edges = state.edges.clone();
        let is_plain = !state.divergent
            && matches!(&state.acceptances[..], [only] if offers(&edges).eq(only.iter().copied()));
        if model != Model::Traces && !is_plain {
            edges.extend(state.divergent.then_some(Edge { event: Event::TAU, target: StateId::new(number) }));
            for acceptance in &state.acceptances {
                let branch = state
                    .edges
                    .iter()
                    .filter(|edge| acceptance.binary_search(&edge.event).is_ok())
                    .copied()
                    .collect();
                edges.push(Edge {
                    event: Event::TAU,
                    target: StateId::new(states.len() + branches.insert_full(branch).0),
                });
            }
        }
        lts.push_state(&mut edges);
    }
    for mut edges in branches {
        lts.push_state(&mut edges);
    }
    lts
}

/// `None` if the normal form is too large to be worth having.
pub fn normal(lts: &Lts, model: Model, limit: u64, budget: &Budget) -> Result<Option<Lts>, Spent> {
    let mut normaliser = Normaliser::new(lts, model, budget.clone());
    let mut states = Vec::new();
    while states.len() < normaliser.node_count() {
        if normaliser.work() > limit {
            return Ok(None);
        }
        let node = normaliser.expand(NodeId::new(states.len()))?;
        let edges =
            node.edges.iter().map(|&(event, target)| Edge { event, target: StateId(target.0) }).collect();
        states.push(Labelled { edges, acceptances: node.acceptances.clone(), divergent: node.divergent });
    }
    Ok(Some(unlabel(&states, model)))
}

/// Gives each state the visible edges of its τ-closure, less those whose target is a hidden step away from
/// that of another (Roscoe and others, *Hierarchical compression for model-checking CSP*).
pub fn diamond(lts: &Lts, model: Model, limit: u64, budget: &Budget) -> Result<Lts, Spent> {
    let divergent = lts.divergent_states();
    let mut order: IndexSet<StateId, FxBuildHasher> = IndexSet::from_iter([Lts::INITIAL]);
    let mut states = Vec::new();
    let mut set = StateSet::default();
    let mut work = 0;
    let mut close = |set: &mut StateSet, from: &mut dyn Iterator<Item = StateId>| {
        set.clear();
        for state in from {
            set.insert(state);
        }
        let mut next = 0;
        while let Some(&state) = set.states().get(next) {
            next += 1;
            work += 1 + lts.edges(state).len() as u64;
            for edge in lts.after(state, Event::TAU) {
                set.insert(edge.target);
            }
        }
        budget.poll().map(|()| work <= limit)
    };
    while let Some(&state) = order.get_index(states.len()) {
        if !close(&mut set, &mut std::iter::once(state))? {
            return Ok(lts.clone());
        }
        let stable = set.states().iter().filter(|&&member| lts.is_stable(member) && model != Model::Traces);
        let acceptances =
            minimal_sets(stable.map(|&member| offers(lts.edges(member)).collect()).collect(), budget)?;
        let mut visible: Vec<Edge> = set
            .states()
            .iter()
            .flat_map(|&member| lts.edges(member))
            .filter(|edge| !edge.is_hidden())
            .copied()
            .collect();
        visible.sort_unstable();
        visible.dedup();
        let mut edges = Vec::new();
        for run in visible.chunk_by(|a, b| a.event == b.event) {
            // The only hidden cycles left are self-loops, so no two targets cover each other.
            let beyond = |source: &Edge| {
                lts.after(source.target, Event::TAU)
                    .iter()
                    .map(|edge| edge.target)
                    .filter(|&next| next != source.target)
                    .collect::<Vec<_>>()
            };
            close(&mut set, &mut run.iter().filter(|_| run.len() > 1).flat_map(beyond))?;
            let kept = run.iter().filter(|edge| !set.contains(edge.target));
            edges.extend(kept.map(|edge| Edge {
                event: edge.event,
                target: StateId::new(order.insert_full(edge.target).0),
            }));
        }
        states.push(Labelled { edges, acceptances, divergent: divergent[state.index()] });
    }
    let result = unlabel(&states, model);
    Ok(if result.state_count() <= lts.state_count() { result } else { lts.clone() })
}
