//! Refinement straight from the observations that each model makes, as a reference for tests.
//!
//! The models are those of Roscoe's *Understanding Concurrent Systems*, with ✓ refusable like any event.
//! Whether an observation can be extended depends only on the states that it can end in, so it is enough
//! to visit each pair of such sets once.

use std::collections::BTreeSet;

use super::{Lts, StateId};
use crate::event::{Event, Model};

pub type States = BTreeSet<StateId>;
pub type Events = BTreeSet<Event>;

/// Where exactly one step with this event leads.
pub fn step(lts: &Lts, states: &States, event: Event) -> States {
    let edges = states.iter().flat_map(|&state| lts.edges(state));
    edges.filter(|edge| edge.event == event).map(|edge| edge.target).collect()
}

pub fn closure(lts: &Lts, mut states: States) -> States {
    let mut new = states.clone();
    while !new.is_empty() {
        new = &step(lts, &new, Event::TAU) - &states;
        states.extend(&new);
    }
    states
}

pub fn start(lts: &Lts) -> States {
    closure(lts, States::from([Lts::INITIAL]))
}

pub fn after(lts: &Lts, states: &States, event: Event) -> States {
    closure(lts, step(lts, states, event))
}

/// The events of a state's edges, τ included.
pub fn initials(lts: &Lts, state: StateId) -> Events {
    lts.edges(state).iter().map(|edge| edge.event).collect()
}

/// Whether hidden steps can go on for ever from one of the states.
pub fn diverges(lts: &Lts, states: &States) -> bool {
    // The ends of ever longer hidden paths in a closed set shrink to nothing, or stop shrinking.
    let mut ends = closure(lts, states.clone());
    loop {
        let next = step(lts, &ends, Event::TAU);
        if next == ends {
            return !ends.is_empty();
        }
        ends = next;
    }
}

/// The stable states that refuse every event outside `acceptance`.
pub fn refusing(lts: &Lts, states: &States, acceptance: &Events) -> States {
    let refuses = |&state: &StateId| lts.is_stable(state) && initials(lts, state).is_subset(acceptance);
    states.iter().copied().filter(refuses).collect()
}

/// Whether every observation of `implementation` is one of `spec`.
pub fn refines(spec: &Lts, implementation: &Lts, model: Model) -> bool {
    let mut seen = BTreeSet::new();
    let mut pending = vec![(start(spec), start(implementation))];
    while let Some((allowed, actual)) = pending.pop() {
        if !seen.insert((allowed.clone(), actual.clone())) {
            continue;
        }
        if model.sees_divergence() && diverges(spec, &allowed) {
            continue;
        }
        if allowed.is_empty() || model.sees_divergence() && diverges(implementation, &actual) {
            return false;
        }
        let extensions = |allowed: &States, actual: &States| -> Vec<(States, States)> {
            let events: Events = actual.iter().flat_map(|&state| initials(implementation, state)).collect();
            let visible = events.into_iter().filter(|&event| event != Event::TAU);
            visible.map(|event| (after(spec, allowed, event), after(implementation, actual, event))).collect()
        };
        pending.extend(extensions(&allowed, &actual));
        if model == Model::Traces {
            continue;
        }
        // Refusals are closed under subsets, so only the greatest of each stable state matters.
        for &state in actual.iter().filter(|&&state| implementation.is_stable(state)) {
            let acceptance = initials(implementation, state);
            let allowed = refusing(spec, &allowed, &acceptance);
            if allowed.is_empty() {
                return false;
            }
            let revived = extensions(&allowed, &refusing(implementation, &actual, &acceptance));
            match model {
                Model::Traces | Model::Failures | Model::FailuresDivergences => {}
                Model::Revivals | Model::RevivalsDivergences => {
                    if revived.iter().any(|(allowed, _)| allowed.is_empty()) {
                        return false;
                    }
                }
                Model::RefusalTesting | Model::RefusalTestingDivergences => pending.extend(revived),
            }
        }
    }
    true
}

pub fn equivalent(one: &Lts, other: &Lts, model: Model) -> bool {
    refines(one, other, model) && refines(other, one, model)
}
