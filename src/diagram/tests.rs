//! Holds each operation against sets of states that are written out.

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;
use crate::lts::random::config;

const SIZES: [u32; 4] = [2, 3, 2, 3];

type States = BTreeSet<State>;
/// For each level, the moves of its value, unless it is left alone.
type Rule = Vec<Option<Vec<(u32, u32)>>>;

fn states() -> impl Strategy<Value = States> {
    prop::collection::btree_set(SIZES.map(|size| 0..size).to_vec(), 0..24)
}

fn rules() -> impl Strategy<Value = Vec<Rule>> {
    let moves = |size| prop::option::of(prop::collection::vec((0..size, 0..size), 1..4));
    prop::collection::vec(SIZES.map(moves).to_vec(), 0..7)
}

fn every_state() -> Vec<State> {
    let mut all = vec![Vec::new()];
    for size in SIZES {
        all = all.iter().flat_map(|low| (0..size).map(move |value| [low, &[value][..]].concat())).collect();
    }
    all
}

fn steps(rules: &[Rule], from: &State, to: &State) -> bool {
    rules.iter().any(|rule| {
        (0..SIZES.len()).all(|level| match &rule[level] {
            Some(moves) => moves.contains(&(from[level], to[level])),
            None => from[level] == to[level],
        })
    })
}

fn image(set: &States, rules: &[Rule]) -> States {
    every_state().into_iter().filter(|to| set.iter().any(|from| steps(rules, from, to))).collect()
}

fn closure(mut set: States, rules: &[Rule], within: &States) -> States {
    loop {
        let next = &set | &(&image(&set, rules) & within);
        if next == set {
            return set;
        }
        set = next;
    }
}

impl Forest {
    fn of(&mut self, states: &States) -> Set {
        states.iter().fold(Set::EMPTY, |set, state| {
            let single = self.single(state);
            self.union(set, single).unwrap()
        })
    }

    fn of_rules(&mut self, rules: &[Rule]) -> Relation {
        let mut relations = Vec::new();
        for rule in rules {
            let mut relation = Relation::IDENTITY;
            for (level, moves) in (1..).zip(rule) {
                if let Some(moves) = moves {
                    relation = self.local(level, moves, relation).unwrap();
                }
            }
            relations.push(relation);
        }
        self.any_of(relations).unwrap()
    }

    fn members(&self, set: Result<Set, Stopped>) -> States {
        let set = set.unwrap();
        every_state().into_iter().filter(|state| self.contains(set, state)).collect()
    }
}

macro_rules! assert_members {
    ($forest:ident . $operation:ident $arguments:tt, $expected:expr) => {
        let found = $forest.$operation $arguments;
        prop_assert_eq!($forest.members(found), $expected);
    };
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn sets_combine_as_sets_do(one in states(), other in states()) {
        let mut forest = Forest::new(&Budget::unlimited());
        let [a, b] = [&one, &other].map(|states| forest.of(states));
        assert_members!(forest.union(a, b), &one | &other);
        assert_members!(forest.intersection(a, b), &one & &other);
        assert_members!(forest.difference(a, b), &one - &other);
        prop_assert_eq!(forest.union(a, b).unwrap(), forest.of(&(&one | &other)));
        prop_assert_eq!(forest.count(a).unwrap().0, one.len().into());
        prop_assert_eq!(forest.pick(a, &[1; 4]).is_some_and(|state| one.contains(&state)), !one.is_empty());
    }

    #[test]
    fn relations_step_as_their_rules_do(set in states(), first in rules(), second in rules()) {
        let mut forest = Forest::new(&Budget::unlimited());
        let start = forest.of(&set);
        let [a, b] = [&first, &second].map(|rules| forest.of_rules(rules));
        let both = forest.then(a, b).unwrap();
        assert_members!(forest.image(start, both, Set::ALL), image(&image(&set, &first), &second));
        let all = every_state();
        let stuck: States = set.iter().filter(|from| !all.iter().any(|to| steps(&first, from, to))).cloned().collect();
        assert_members!(forest.disabled(start, a), stuck.clone());
        let unless = forest.unless(a, &SIZES).unwrap();
        assert_members!(forest.image(start, unless, Set::ALL), stuck);
        let inverse = forest.inverse(a).unwrap();
        for from in &set {
            for to in &all {
                prop_assert_eq!(forest.relates(inverse, to, from), steps(&first, from, to));
            }
        }
    }

    #[test]
    fn saturation_is_closure_however_often_it_is_stopped(set in states(), bound in prop::option::of(states()), rules in rules()) {
        let mut forest = Forest::new(&Budget::unlimited());
        let set: States = set.into_iter().take(2).collect();
        let start = forest.of(&set);
        let within = bound.as_ref().map_or(Set::ALL, |bound| forest.of(bound));
        let bound = bound.unwrap_or_else(|| every_state().into_iter().collect());
        let relation = forest.of_rules(&rules);
        for units in (1..60).step_by(7) {
            forest.attempt(units, |forest| forest.saturate(start, relation, within)).unwrap();
        }
        let reached = closure(set.clone(), &rules, &bound);
        assert_members!(forest.saturate(start, relation, within), reached.clone());
        for state in reached {
            let mut path = vec![state];
            forest.trace_back(&mut path, start, relation, within).unwrap();
            prop_assert!(set.contains(&path[path.len() - 1]));
            prop_assert!(path.windows(2).all(|pair| steps(&rules, &pair[1], &pair[0]) && bound.contains(&pair[0])));
        }
    }

    #[test]
    fn pairs_remember_where_they_started(set in states(), goal in states(), rules in rules()) {
        let mut forest = Forest::new(&Budget::unlimited());
        let [start, end] = [&set, &goal].map(|states| forest.of(states));
        let relation = forest.of_rules(&rules);
        let second = forest.on_side(Side::Second, relation).unwrap();
        let pairs = forest.diagonal(start).unwrap();
        let moved = forest.image(pairs, second, Set::ALL).unwrap();
        let arrived = forest.with_second_in(moved, end).unwrap();
        let expected: States = set.iter().filter(|from| goal.iter().any(|to| steps(&rules, from, to))).cloned().collect();
        assert_members!(forest.firsts(arrived), expected);
    }
}
