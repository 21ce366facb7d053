use std::collections::BTreeMap;
use std::path::Path;

use proptest::prelude::*;

use super::*;
use crate::budget::Limits;
use crate::cluster::simulated::on_ranks;
use crate::lts::random::config;
use crate::parallel::lock;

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
type Found = (u64, u64, Vec<Vec<u64>>);

fn explore(graph: &Scrambled, options: &Options) -> Found {
    explore_to(usize::MAX, graph, options, None)
}

fn explore_to(depth: usize, graph: &Scrambled, options: &Options, sharing: Option<Arc<Sharing>>) -> Found {
    let search = Search::new(graph.bits, &graph.state(0), options, &Budget::unlimited()).unwrap();
    let mut search = search.shared_by(sharing);
    let mut paths = Vec::new();
    while !search.is_done() && search.depth() < depth {
        let shares = search.share_frontier(|count: &mut usize, states| {
            *count += states.len() / words_for(graph.bits);
            Ok(())
        });
        let counts = search.gather("count", vec![shares.unwrap().iter().sum::<usize>() as u64]).unwrap();
        assert_eq!(counts.concat().iter().sum::<u64>(), search.frontier());
        if search.is_due_to_spread() {
            search.spread(graph, 0).unwrap();
        }
        for state in search.advance(graph).unwrap().chunks(words_for(graph.bits)) {
            let path = search.path_to(graph, state, search.depth() - 1).unwrap();
            paths.push(path.chunks(state.len()).map(|state| graph.node(state)).collect());
        }
    }
    paths.sort();
    (search.states(), search.transitions(), paths)
}

/// With a rank for each of the options. Gives what the first finds, its notes, and how many levels it resumed.
fn explore_together(
    depth: usize,
    graph: &Scrambled,
    options: &[Options],
    checkpoint: Option<&Path>,
) -> (Found, Vec<String>, u64) {
    let mut results = on_ranks(options.len(), |cluster| {
        let checkpoint = checkpoint.map(|root| Checkpoint::new(root, Path::new("graph"), &[], 0));
        let sharing = Arc::new(Sharing { cluster: cluster.clone(), checkpoint, log: Default::default() });
        cluster.begin(0).unwrap();
        let found = explore_to(depth, graph, &options[cluster.rank.index()], Some(sharing.clone()));
        assert_eq!(cluster.end(None), None);
        let log = lock(&sharing.log);
        (found, log.notes.clone(), log.resumed_levels)
    });
    results.swap_remove(0)
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    glob::glob(&format!("{}/**/*.levels", folder.display())).unwrap().flatten().collect()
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
    fn ranks_agree_with_one_process(nodes in 1..2000u64, seed: u64, bits in prop::sample::select(vec![12, 64, 100]), grain in 1..6usize, ranks in prop::collection::vec((1..4usize, any::<bool>()), 1..5)) {
        let graph = Scrambled { nodes, seed, bits };
        let folder = tempfile::tempdir().unwrap();
        let options = Vec::from_iter(ranks.into_iter().map(|(threads, is_small)| {
            Options { threads, grain, spill: Some(folder.path().into()), capacity: is_small.then_some((17 << 10) * words_for(bits)) }
        }));
        prop_assert_eq!(explore_together(usize::MAX, &graph, &options, None).0, explore(&graph, &Options::new(1)));
    }

    #[test]
    fn a_search_resumes_on_any_ranks_whatever_befalls_its_files(nodes in 500..2000u64, seed: u64, runs in prop::collection::vec((1..4usize, 3..20usize, 0..4, any::<usize>()), 1..5)) {
        let graph = Scrambled { nodes, seed, bits: 100 };
        let folder = tempfile::tempdir().unwrap();
        let options = Options { grain: 2, ..Options::new(2) };
        for (ranks, depth, mishap, place) in runs {
            explore_together(depth, &graph, &vec![options.clone(); ranks], Some(folder.path()));
            let files = files_in(folder.path());
            let Some(file) = files.get(place % files.len().max(1)) else { continue };
            let mut bytes = std::fs::read(file).unwrap();
            let place = place % bytes.len().max(1);
            match mishap {
                0 => bytes.truncate(place),
                1 if !bytes.is_empty() => bytes[place] ^= 4,
                _ => {}
            }
            if mishap == 2 { std::fs::remove_file(file) } else { std::fs::write(file, bytes) }.unwrap();
        }
        let expected = explore(&graph, &Options::new(1));
        for ranks in [2, 1] {
            let (found, notes, _) = explore_together(usize::MAX, &graph, &vec![options.clone(); ranks], Some(folder.path()));
            prop_assert_eq!(&found, &expected);
            prop_assert!(ranks == 2 || notes.is_empty(), "{:?}", notes);
        }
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

#[test]
fn a_damaged_file_is_named_and_the_levels_before_the_damage_are_kept() {
    let graph = Scrambled { nodes: 4000, seed: 0x1234_5678_9abc_def1, bits: 64 };
    let folder = tempfile::tempdir().unwrap();
    let options = vec![Options { grain: 2, ..Options::new(1) }; 2];
    let run = || explore_together(usize::MAX, &graph, &options, Some(folder.path()));
    let expected = run().0;
    let (_, _, all) = run();
    let file = &files_in(folder.path())[1];
    let mut bytes = std::fs::read(file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    std::fs::write(file, bytes).unwrap();
    let (found, notes, resumed) = run();
    assert_eq!(found, expected);
    assert!(0 < resumed && resumed < all);
    assert!(
        matches!(&notes[..], [note] if note.contains(&format!("{} is damaged", file.display()))),
        "{notes:?}"
    );
}
