//! A proof that no rule which counts as progress lies on a cycle of such rules.

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Flaw, Group, Tuple, require};
use crate::budget::Budget;
use crate::engines::local::methods::livelock::Strike;
use crate::engines::local::methods::net::{Net, Role, RuleId};
use crate::lts::Lts;

pub fn check(net: &Net, strikes: &[Strike], budget: &Budget) -> Result<(), Flaw> {
    let mut alive = FxHashSet::from_iter(net.rule_ids().filter(|&rule| net[rule].role == Role::Progress));
    for (members, struck) in strikes {
        let actions =
            |&rule: &RuleId| smallvec::SmallVec::from_iter(members.iter().map(|&it| net[rule].action_of(it)));
        let own = members.iter().flat_map(|&member| net[member].rules.iter().flatten());
        let live = FxHashSet::from_iter(own.filter(|rule| alive.contains(rule)).map(actions));
        let doomed = FxHashSet::from_iter(struck.iter().map(actions));
        require(doomed.is_subset(&live), "a rule is struck out by a group that has no part in it")?;

        let group = Group::new(net, members);
        let mut tuples = indexmap::IndexSet::from([Tuple::from_elem(Lts::INITIAL, members.len())]);
        let mut graph = DiGraphMap::<usize, ()>::new();
        let mut doomed_edges = Vec::new();
        let mut source = 0;
        while let Some(tuple) = tuples.get_index(source).cloned() {
            budget.poll()?;
            group.successors(&tuple, |rule, next| {
                let target = tuples.insert_full(next.clone()).0;
                if live.contains(&rule.actions) {
                    graph.add_edge(source, target, ());
                    doomed_edges.extend(doomed.contains(&rule.actions).then_some((source, target)));
                }
            });
            source += 1;
        }
        let mut class_of = FxHashMap::default();
        for (class, states) in kosaraju_scc(&graph).into_iter().enumerate() {
            class_of.extend(states.into_iter().map(|state| (state, class)));
        }
        let is_cyclic = |(source, target): &(usize, usize)| class_of[source] == class_of[target];
        require(!doomed_edges.iter().any(is_cyclic), "a rule that is struck out lies on a cycle")?;
        for rule in struck {
            alive.remove(rule);
        }
    }
    require(alive.is_empty(), "a hidden rule is left")
}
