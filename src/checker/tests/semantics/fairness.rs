//! Fairness to components, from its definition.

use std::collections::BTreeSet;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::rules::{Component, Graph};
use crate::event::Event;

/// Whether some fair run has the event only finitely often.
pub fn can_avoid(graph: &Graph, event: Event, is_strong: bool) -> bool {
    let can_stop = graph.steps.iter().any(Vec::is_empty);
    can_stop || has_fair_cycle(graph, &(0..graph.steps.len()).collect(), event, is_strong)
}

fn enabled(graph: &Graph, state: usize) -> BTreeSet<Component> {
    graph.steps[state].iter().flat_map(|(step, _)| step.movers()).collect()
}

fn has_fair_cycle(graph: &Graph, states: &BTreeSet<usize>, avoided: Event, is_strong: bool) -> bool {
    let steps_within = |states: &BTreeSet<usize>| {
        let mut found = Vec::new();
        for &source in states {
            for (step, target) in &graph.steps[source] {
                if step.event != avoided && states.contains(target) {
                    found.push((source, *target, step.movers()));
                }
            }
        }
        found
    };
    let arcs = steps_within(states).into_iter().map(|step| (step.0, step.1));
    kosaraju_scc(&DiGraph::<(), (), usize>::from_edges(arcs)).into_iter().any(|members| {
        let mut members = BTreeSet::from_iter(members.iter().map(|member| member.index()));
        let steps = steps_within(&members);
        if steps.is_empty() {
            return false;
        }
        let moved: BTreeSet<Component> = steps.into_iter().flat_map(|step| step.2).collect();
        let starved = |state: &usize| &enabled(graph, *state) - &moved;
        if !is_strong {
            return members.iter().map(starved).reduce(|one, other| &one & &other).unwrap().is_empty();
        }
        let count = members.len();
        members.retain(|state| starved(state).is_empty());
        members.len() == count || has_fair_cycle(graph, &members, avoided, is_strong)
    })
}
