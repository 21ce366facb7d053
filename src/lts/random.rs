//! Graphs for tests, written out or random.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Edge, Lts, StateId};
use crate::event::Event;

/// A seeded run of property tests. `PROPTEST_CASES` lengthens it.
pub fn config(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").ok().and_then(|text| text.parse().ok()).unwrap_or(cases);
    ProptestConfig {
        cases,
        max_global_rejects: cases / 4,
        rng_seed: RngSeed::Fixed(1978),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Takes another case in place of this one, and says so. A test fails if it does that for one case in five.
pub fn skip(reason: &'static str) -> Result<(), TestCaseError> {
    let thread = std::thread::current();
    let line = format!("{} skips a case: {reason}\n", thread.name().unwrap_or_default());
    std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes())?;
    Err(TestCaseError::reject(reason))
}

/// The named event with this number, from 0.
pub const fn event(number: u32) -> Event {
    Event(Event::FIRST.0 + number)
}

/// The graph with these edges, given as source, event and target.
pub fn graph(edges: &[(u32, Event, u32)]) -> Lts {
    let count = edges.iter().map(|&(source, _, target)| source.max(target) + 1).max().unwrap_or(1);
    let mut states = vec![Vec::new(); count as usize];
    for &(source, event, target) in edges {
        states[source as usize].push(Edge { event, target: StateId(target) });
    }
    let mut lts = Lts::default();
    for edges in &mut states {
        lts.push_state(edges);
    }
    lts
}

/// Graphs of up to `states` states over τ, ✓ and the first `events` named events. Some states may be
/// unreachable. Half of the graphs cannot diverge, and nothing follows a ✓.
pub fn lts(states: u32, events: u32) -> impl Strategy<Value = Lts> {
    let label = prop_oneof![5 => Just(Event::TAU), 1 => Just(Event::TICK), 8 => (0..events).prop_map(event)];
    lts_over(states, label)
}

/// As [`lts`], with any choice of labels.
pub fn lts_over(states: u32, label: impl Strategy<Value = Event>) -> impl Strategy<Value = Lts> {
    let rows = vec(vec((label, 0..states * 64), 0..4), 1..states.max(2) as usize);
    (rows, any::<bool>()).prop_map(|(rows, may_diverge)| {
        let last = rows.len() as u32;
        let mut edges = Vec::new();
        for (source, row) in (0..).zip(rows) {
            edges.extend(row.into_iter().map(|(event, choice)| match event {
                Event::TICK => (source, event, last),
                Event::TAU if !may_diverge => (source, event, source + 1 + choice % (last - source)),
                _ => (source, event, choice % last),
            }));
        }
        graph(&edges)
    })
}

/// A graph and a variant of it with a few edges dropped or copied, so that refinement often holds,
/// or fails in only the finer models.
pub fn similar_pair(states: u32, events: u32) -> impl Strategy<Value = (Lts, Lts)> {
    (lts(states, events), vec((any::<bool>(), 0..4096usize, 0..4096usize), 0..3)).prop_map(
        |(lts, changes)| {
            let triples = |s: StateId| lts.edges(s).iter().map(move |edge| (s.0, edge.event, edge.target.0));
            let mut edges: Vec<_> = lts.states().flat_map(triples).collect();
            for (drop, one, other) in changes {
                match edges.len() {
                    0 => {}
                    count if drop => _ = edges.swap_remove(one % count),
                    count => edges.push((edges[other % count].0, edges[one % count].1, edges[one % count].2)),
                }
            }
            let variant = graph(&edges);
            (lts, variant)
        },
    )
}
