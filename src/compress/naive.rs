//! The bisimulations as greatest fixed points over all pairs of states, as a reference for tests.

use std::collections::BTreeSet;

use super::Compression;
use crate::event::Event;
use crate::lts::naive::{States, closure, diverges, step};
use crate::lts::{Edge, Lts, StateId};

type Relation = BTreeSet<(StateId, StateId)>;

fn answers(
    lts: &Lts,
    method: Compression,
    related: &Relation,
    source: StateId,
    edge: &Edge,
    other: StateId,
) -> bool {
    let mut before = States::from([other]);
    if method != Compression::Sbisim {
        before = closure(lts, before);
    }
    if method == Compression::Bbisim {
        before.retain(|&state| related.contains(&(source, state)));
    }
    let mut after = step(lts, &before, edge.event);
    if edge.is_hidden() && method != Compression::Sbisim {
        after.insert(other);
    }
    if method == Compression::Wbisim {
        after = closure(lts, after);
    }
    after.iter().any(|&state| related.contains(&(edge.target, state)))
}

/// The number of classes among the reachable states.
pub fn class_count(lts: &Lts, method: Compression) -> usize {
    // Branching bisimulation sees a hidden cycle as an event that its states can repeat.
    let mut marked = Lts::default();
    let mut row = Vec::new();
    for state in lts.states() {
        let on_cycle = closure(lts, step(lts, &States::from([state]), Event::TAU)).contains(&state);
        row.extend(lts.edges(state));
        row.extend(
            (on_cycle && method == Compression::Bbisim)
                .then_some(Edge { event: Event(u32::MAX), target: state }),
        );
        marked.push_state(&mut row);
    }
    let alike = |a, b| {
        matches!(method, Compression::Sbisim | Compression::Bbisim)
            || diverges(lts, &States::from([a])) == diverges(lts, &States::from([b]))
    };
    let mut related: Relation =
        lts.states().flat_map(|a| lts.states().map(move |b| (a, b))).filter(|&(a, b)| alike(a, b)).collect();
    loop {
        let follows =
            |a, b| marked.edges(a).iter().all(|edge| answers(&marked, method, &related, a, edge, b));
        let kept: Relation =
            related.iter().copied().filter(|&(a, b)| follows(a, b) && follows(b, a)).collect();
        if std::mem::replace(&mut related, kept).len() == related.len() {
            break;
        }
    }
    let mut reachable = States::from([Lts::INITIAL]);
    for _ in lts.states() {
        reachable
            .extend(reachable.clone().into_iter().flat_map(|state| lts.edges(state)).map(|edge| edge.target))
    }
    reachable
        .iter()
        .filter(|&&state| !reachable.range(..state).any(|&lower| related.contains(&(lower, state))))
        .count()
}
