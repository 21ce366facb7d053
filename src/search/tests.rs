use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;
use crate::budget::Limits;
use crate::lts::random::config;

/// A pseudo-random graph on numbers, each spread over `bits` bits.
struct Scrambled {
    nodes: u64,
    seed: u64,
    bits: usize,
}

impl Scrambled {
    fn state(&self, node: u64) -> Vec<u64> {
        match words_for(self.bits) {
            1 => vec![node << (self.bits - 12)],
            // Many states share their first word.
            words => (0..words).map(|word| if word == 0 { node % 3 } else { node }).collect(),
        }
    }

    fn node(&self, state: &[u64]) -> u64 {
        if let [word] = state { word >> (self.bits - 12) } else { state[1] }
    }

    fn next(&self, node: u64) -> Vec<u64> {
        let hash = |salt: u64| {
            (node + 1).wrapping_mul(self.seed | 1).wrapping_add(salt).wrapping_mul(0x9e37_79b9_7f4a_7c15)
                >> 40
        };
        (0..1 + hash(9) % 3).map(|edge| hash(edge) % self.nodes).collect()
    }

    fn depths(&self) -> BTreeMap<u64, usize> {
        let mut depths = BTreeMap::from([(0, 0)]);
        let mut level = vec![0];
        for depth in 1..self.nodes as usize {
            level = level.iter().flat_map(|&node| self.next(node)).collect();
            level.retain(|&node| !depths.contains_key(&node) && depths.insert(node, depth).is_none());
        }
        depths
    }
}

impl Portable for Scrambled {}

impl Space for Scrambled {
    fn expand(&self, states: &[u64], out: &mut Batch) {
        for state in states.chunks(words_for(self.bits)) {
            let next = self.next(self.node(state));
            out.transitions += next.len() as u64;
            out.successors.extend(next.into_iter().flat_map(|node| self.state(node)));
            out.flagged.extend(state.iter().filter(|_| self.node(state).is_multiple_of(97)));
        }
    }
}

/// The counts, and the path to each flagged state.
fn explore(graph: &Scrambled, options: &Options) -> (u64, u64, Vec<Vec<u64>>) {
    let mut search = Search::new(graph.bits, &graph.state(0), options, &Budget::unlimited()).unwrap();
    let mut paths = Vec::new();
    while !search.is_done() {
        let shares = search.share_frontier(|count: &mut usize, states| {
            *count += states.len() / words_for(graph.bits);
            Ok(())
        });
        assert_eq!(shares.unwrap().iter().sum::<usize>() as u64, search.frontier());
        for state in search.advance(graph).unwrap().chunks(words_for(graph.bits)) {
            let path = search.path_to(graph, state, search.depth() - 1).unwrap();
            paths.push(path.chunks(state.len()).map(|state| graph.node(state)).collect());
        }
    }
    (search.states(), search.transitions(), paths)
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn every_store_agrees_with_a_plain_search(nodes in 1..4000u64, seed: u64, bits in prop::sample::select(vec![12, 32, 33, 64, 100, 400])) {
        let graph = Scrambled { nodes, seed, bits };
        let depths = graph.depths();
        let expected = explore(&graph, &Options::new(1));
        prop_assert_eq!(expected.0, depths.len() as u64);
        prop_assert_eq!(expected.1, depths.keys().map(|&node| graph.next(node).len() as u64).sum::<u64>());
        for path in &expected.2 {
            prop_assert_eq!(path.len(), depths[&path[path.len() - 1]] + 1);
            prop_assert!(path.windows(2).all(|pair| graph.next(pair[0]).contains(&pair[1])));
        }
        for threads in [1, 2, 8] {
            prop_assert_eq!(&explore(&graph, &Options { grain: 1, ..Options::new(threads) }), &expected);
        }
        let folder = tempfile::tempdir().unwrap();
        let capacity = Some((17 << 10) * words_for(bits));
        prop_assert_eq!(&explore(&graph, &Options { threads: 2, grain: 1, spill: Some(folder.path().into()), capacity }), &expected);
        prop_assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn cycles_are_found_exactly_where_paths_are_endless(nodes in 1..60u64, seed: u64) {
        let graph = Scrambled { nodes, seed, bits: 12 };
        let next = |node: u64| -> Vec<u64> { graph.next(node).into_iter().filter(|next| (next + node).is_multiple_of(2)).collect() };
        let mut cycles = Cycles::new(1);
        for start in 0..nodes {
            let mut ends = std::collections::BTreeSet::from([start]);
            (0..nodes).for_each(|_| ends = ends.iter().flat_map(|&node| next(node)).collect());
            let lasso = cycles.reaches_cycle(&[start], &Budget::unlimited(), |state, out| {
                out.extend(next(state[0]));
                true
            }).unwrap();
            prop_assert_eq!(lasso.is_some(), !ends.is_empty());
            if let Some(Lasso { mut states, loop_start }) = lasso {
                states.push(states[loop_start]);
                prop_assert!(states[0] == start && states.windows(2).all(|pair| next(pair[0]).contains(&pair[1])));
            }
        }
    }
}

fn failure(options: &Options, limits: &Limits) -> Option<Spent> {
    let graph = Scrambled { nodes: 4000, seed: 0x1234_5678_9abc_def1, bits: 64 };
    let mut search = Search::new(64, &graph.state(0), options, &Budget::new(limits)).unwrap();
    (0..4000).find_map(|_| search.advance(&graph).err())
}

#[test]
fn a_spent_budget_stops_the_search() {
    assert_eq!(
        failure(&Options::new(2), &Limits { states: Some(100), ..Limits::default() }),
        Some(Spent::States)
    );
    assert_eq!(
        failure(&Options { capacity: Some(1), ..Options::new(2) }, &Limits::default()),
        Some(Spent::Memory)
    );
}

#[test]
fn a_disk_that_fails_is_named_as_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let options =
        Options { capacity: Some(1), spill: Some(folder.path().join("missing")), ..Options::new(1) };
    assert!(matches!(failure(&options, &Limits::default()), Some(Spent::Disk(_))));
}
