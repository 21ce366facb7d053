//! Representatives against orbits that are found by trying every permutation.

use std::collections::BTreeSet;
use std::path::Path;

use super::*;
use crate::budget::{Allowance, Budget};
use crate::cspm::{self, Additions};
use crate::event::Model;
use crate::network::Thresholds;
use crate::network::expander::Moves;
use crate::session::{Session, Settings};
use crate::source::Sources;

/// Each is a script whose first assertion is about the network, with the order of its group.
const MODELS: [(&str, u32); 7] = [
    (include_str!("../../csp_models/lock_free/stack.csp"), 2 * 2 * 6),
    (include_str!("../../csp_models/lock_free/queue.csp"), 2 * 2 * 6),
    (include_str!("../../csp_models/lock_free/queue_lock.csp"), 6 * 24),
    (
        "datatype T = A | B | C | D
         channel point : T.T
         P(t, to) = point.t?next -> P(t, next) [] point.t.to -> P(t, t)
         assert ||| t : T @ P(t, t) :[deadlock free]",
        24,
    ),
    (
        "channel put, get : {1..3}.{1..3}
         M(m) = put?k?v -> M(mapUpdate(m, k, v)) [] get?k:{k | k <- {1..3}, mapMember(m, k)}!mapLookup(m, k) -> M(mapDelete(m, k))
         assert M(emptyMap) :[deadlock free]",
        36,
    ),
    (
        "channel join, serve, rest : {1..4}
         Q(queue, served) = join?t:diff({1..4}, set(queue)) -> Q(queue ^ <t>, served) [] rest?t:served -> Q(queue, diff(served, {t}))
           [] not null(queue) & serve!head(queue) -> Q(tail(queue), union(served, {head(queue)}))
         assert Q(<>, {}) :[deadlock free]",
        24,
    ),
    (
        "channel a, b, c
         P = a -> b -> P
         Q = b -> c -> Q
         assert ||| i : {1..4} @ ((P [| {b} |] Q) \\ {b}) :[deadlock free]",
        24,
    ),
];

fn permutations(group: &Group) -> Vec<Vec<NameId>> {
    let mut all = vec![group.identity()];
    for class in &group.ranges {
        for last in class.clone() {
            let exchanged = |permutation: &Vec<NameId>, other| {
                let mut permutation = permutation.clone();
                permutation.swap(other, last);
                permutation
            };
            all = all
                .iter()
                .flat_map(|permutation| (class.start..=last).map(|other| exchanged(permutation, other)))
                .collect();
        }
    }
    all
}

/// The order of the group, the orbits of the reachable states, and their representatives.
fn count(text: &str, thresholds: Thresholds) -> (BigUint, usize, usize) {
    let sizes = [("Threads", "2"), ("Nodes", "3"), ("N", "3")];
    let sizes = sizes.iter().filter(|size| text.contains(&format!("\n{} = ", size.0)));
    let additions = Additions {
        defines: sizes.map(|&(name, value)| (name.into(), value.into())).collect(),
        ..Additions::default()
    };
    let text = text.replace("\n         assert", "\nassert");
    let Ok(script) = cspm::load(Path::new("test.csp"), text, &additions, &mut Sources::default()) else {
        panic!("it loads")
    };
    let session = Session::new(&script, &Settings { thresholds, ..Settings::default() });
    let budget = &Budget::unlimited();
    let allowance = &Allowance::unlimited(budget);
    let store = &session.reference().runtime.store;
    let process = session.state(script.program.assertions[0].process, None).unwrap();
    let compile = || session.compile(process, Model::Failures, 0, budget).unwrap().network;
    let name = |network| {
        let evaluator = &mut session.processes_mut().definitions;
        Naming::new(network, &script.program, Sorts::infer(&script.program), evaluator, store, allowance)
            .unwrap()
    };
    let first = compile();
    name(&first).close_labels(&first, &mut session.processes_mut().definitions, allowance).unwrap();
    let network = compile();
    let naming = name(&network);
    let mut finder = Finder::new(&network, naming, &session.processes().definitions, 0, allowance).unwrap();
    let group =
        finder.group(None, &session.processes().definitions, allowance).unwrap().expect("it is symmetric");
    let permutations = permutations(&group);
    let expander = &session.expander(&network, 0, budget).unwrap();
    let representatives = Representatives::new(group, &network, expander, store);
    let image = |state: &[u64], permutation: &Permutation| {
        let mut state = state.to_vec();
        representatives.permute(&mut state, permutation, expander, false);
        state
    };
    let successors = |state: &[u64], permutation: &Permutation| {
        let mut moves = Moves::default();
        expander.expand(state, &mut moves);
        BTreeSet::from_iter(moves.iter(state.len()).map(|step| image(step.1, permutation)))
    };
    let identity = &permutations.iter().find(|permutation| permutation.is_sorted()).unwrap();
    let mut seen = BTreeSet::new();
    let mut found = BTreeSet::new();
    let mut orbits = 0;
    let mut pending = vec![image(&expander.initial(), identity)];
    while let Some(state) = pending.pop() {
        if seen.contains(&state) {
            continue;
        }
        let orbit = BTreeSet::from_iter(permutations.iter().map(|permutation| image(&state, permutation)));
        for member in &orbit {
            let mut representative = member.clone();
            representatives.represent(&mut representative, expander, false, &mut Scratch::default());
            assert!(orbit.contains(&representative));
            found.insert(representative);
        }
        let permutation = &permutations[orbits % permutations.len()];
        assert_eq!(successors(&state, permutation), successors(&image(&state, permutation), identity));
        pending.extend(successors(&state, identity));
        seen.extend(orbit);
        orbits += 1;
    }
    assert!(!representatives.has_failed());
    (representatives.group.order(), orbits, found.len())
}

#[test]
fn there_is_about_one_representative_for_each_orbit() {
    for (text, order) in MODELS {
        for eager in [Thresholds::default().eager, 0] {
            let (found, orbits, representatives) =
                count(text, Thresholds { eager, flat: 0, ..Thresholds::default() });
            // Programs whose labels are the same can change places too.
            assert!(
                found == order.into() || eager == 0 && &found % order == BigUint::ZERO,
                "{found} with {eager} in {text}"
            );
            assert!(
                10 * representatives <= 11 * orbits,
                "{representatives} for {orbits} with {eager} in {text}"
            );
        }
    }
}

#[test]
fn the_maps_of_four_points_have_nineteen_orbits() {
    let text = "datatype T = A | B | C | D
        channel point, look : T.T
        P(t, to) = point.t?next -> P(t, next) [] look.t.to -> P(t, to)\nassert ||| t : T @ P(t, t) :[deadlock free]";
    assert_eq!(count(text, Thresholds::default()).1, 19);
}
