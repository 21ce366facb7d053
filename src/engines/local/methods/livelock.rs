//! Whether the rules that count as progress, which here are the hidden ones, can fire for ever.
//!
//! A cycle of the net takes every group of components round a cycle of its own. So a rule is struck out if it lies on no
//! cycle that the remaining rules make in one of its parties, or in a pair of them.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::net::{Net, Role, RuleId};
use super::topology::Topology;
use super::view::Tuple;
use super::walk::{Firing, Walk, causal_past};
use crate::budget::{Allowance, GaveUp};
use crate::event::Event;
use crate::lts::{Edge, Lts, StateId};
use crate::network::{ComponentId, Party};

/// A group, and rules that lie on none of its cycles once the earlier ones are struck out.
pub type Strike = (Vec<ComponentId>, Vec<RuleId>);

pub struct Striker<'n> {
    net: &'n Net,
    pub is_alive: Vec<bool>,
    pub strikes: Vec<Strike>,
}

/// The steps from `start` on come back to the same state.
pub struct Lasso {
    pub trace: Vec<Firing>,
    pub start: usize,
}

impl<'n> Striker<'n> {
    pub fn new(net: &'n Net) -> Self {
        let is_alive = net.rules.iter().map(|rule| rule.role == Role::Progress).collect();
        Striker { net, is_alive, strikes: Vec::new() }
    }

    pub fn is_done(&self) -> bool {
        !self.is_alive.contains(&true)
    }

    /// By single components, and by pairs too if there is a topology, until nothing changes.
    pub fn strike(&mut self, topology: Option<&Topology>, allowance: &Allowance) -> Result<(), GaveUp> {
        let net = self.net;
        let mut groups = Vec::from_iter(net.components().map(|component| vec![component]));
        groups.extend(topology.iter().flat_map(|topology| topology.links()).map(|link| link.0.to_vec()));
        let mut groups_of = vec![Vec::new(); net.nodes.len()];
        for (number, group) in groups.iter().enumerate() {
            for member in group {
                groups_of[member.index()].push(number);
            }
        }
        let mut pending = VecDeque::from_iter(0..groups.len());
        let mut is_pending = vec![true; groups.len()];
        while let Some(number) = pending.pop_front() {
            is_pending[number] = false;
            let struck = self.acyclic(&groups[number], allowance)?;
            let mut touched = IndexSet::<_, FxBuildHasher>::default();
            for &rule in &struck {
                self.is_alive[rule.index()] = false;
                touched.extend(net[rule].parties.iter().map(|party| party.component));
            }
            for &other in touched.iter().flat_map(|component| &groups_of[component.index()]) {
                if !std::mem::replace(&mut is_pending[other], true) {
                    pending.push_back(other);
                }
            }
            if !struck.is_empty() {
                self.strikes.push((groups[number].clone(), struck));
            }
        }
        Ok(())
    }

    /// The live rules of a group that lie on none of its cycles.
    fn acyclic(&self, group: &[ComponentId], allowance: &Allowance) -> Result<Vec<RuleId>, GaveUp> {
        let net = self.net;
        let mut alike = indexmap::IndexMap::<Vec<Option<Event>>, Vec<RuleId>, FxBuildHasher>::default();
        for (position, &member) in group.iter().enumerate() {
            for &rule in net[member].rules.iter().flatten() {
                allowance.spend(4)?;
                let actions = Vec::from_iter(group.iter().map(|&member| net[rule].action_of(member)));
                if actions[..position].iter().all(Option::is_none) {
                    let live = alike.entry(actions).or_default();
                    live.extend(self.is_alive[rule.index()].then_some(rule));
                }
            }
        }
        if alike.values().all(Vec::is_empty) {
            return Ok(Vec::new());
        }
        let graph = product(net, group, &Vec::from_iter(alike.keys()), allowance)?;
        let classes = graph.components(|edge| !alike[edge.event.index()].is_empty());
        let mut is_cyclic = vec![false; alike.len()];
        for state in graph.states() {
            for edge in graph.edges(state) {
                is_cyclic[edge.event.index()] |= classes.of(state) == classes.of(edge.target);
            }
        }
        let acyclic = alike.into_values().zip(is_cyclic).filter(|entry| !entry.1);
        Ok(acyclic.flat_map(|entry| entry.0).collect())
    }

    /// Random walks, each followed by live rules in a fixed order of preference, which soon repeats or comes to an end.
    pub fn lasso(&self, allowance: &Allowance) -> Result<Lasso, GaveUp> {
        let net = self.net;
        let mut random = fastrand::Rng::with_seed(0);
        for round in 0u64.. {
            allowance.spend(10 + net.rules.len() + net.nodes.len())?;
            let mut walk = Walk::new(net);
            for _ in 0..random.u64(..=round * net.nodes.len() as u64) {
                let Some(firing) = walk.any_firing(false, &mut random) else { break };
                walk.fire(firing, allowance)?;
            }
            let mut trace = walk.trace().cloned().collect::<Vec<_>>();
            let mut seen = FxHashMap::default();
            while let Some(firing) = self.preferred(&walk, round, allowance)? {
                if let Some(start) = seen.insert(walk.hash, trace.len()) {
                    return Ok(trimmed(net, trace, start));
                }
                trace.push(firing.clone());
                walk.fire(firing, allowance)?;
            }
        }
        Err(GaveUp::OutOfAllowance)
    }

    fn preferred(&self, walk: &Walk, seed: u64, allowance: &Allowance) -> Result<Option<Firing>, GaveUp> {
        let rank = |key: [u32; 2]| fastrand::Rng::with_seed(FxBuildHasher.hash_one((seed, key))).u32(..);
        allowance.spend(walk.enabled().count())?;
        let live = walk.enabled().filter(|rule| self.is_alive[rule.index()]);
        let Some(rule) = live.min_by_key(|rule| rank([rule.0, 0])) else { return Ok(None) };
        let target = |party: &Party| {
            let state = walk.state[party.component.index()];
            let targets =
                self.net[party.component].lts.after(state, party.event).iter().map(|edge| edge.target);
            targets.min_by_key(|target| rank([state.0, target.0])).expect("the rule is enabled")
        };
        Ok(Some(Firing { rule, targets: self.net[rule].parties.iter().map(target).collect() }))
    }
}

/// Without the steps on which the loop does not depend.
fn trimmed(net: &Net, mut trace: Vec<Firing>, start: usize) -> Lasso {
    let cycle = trace.split_off(start);
    let mut is_needed = vec![false; net.nodes.len()];
    for party in cycle.iter().flat_map(|firing| &net[firing.rule].parties) {
        is_needed[party.component.index()] = true;
    }
    let mut trace = causal_past(net, trace, is_needed);
    let start = trace.len();
    trace.extend(cycle);
    Lasso { trace, start }
}

/// What a group can reach if all others agree. Each kind of rule has an action or none for each member, and the edges bear
/// its position.
fn product(
    net: &Net,
    group: &[ComponentId],
    kinds: &[&Vec<Option<Event>>],
    allowance: &Allowance,
) -> Result<Lts, GaveUp> {
    let mut led = FxHashMap::<(usize, Event), Vec<usize>>::default();
    for (number, actions) in kinds.iter().enumerate() {
        let first = actions.iter().enumerate().find_map(|(member, action)| Some((member, (*action)?)));
        led.entry(first.expect("a member takes part")).or_default().push(number);
    }
    let mut tuples = IndexSet::<_, FxBuildHasher>::from_iter([Tuple::from_elem(Lts::INITIAL, group.len())]);
    let mut graph = Lts::default();
    let mut row = Vec::new();
    while let Some(tuple) = tuples.get_index(graph.state_count()).cloned() {
        let offered = group.iter().enumerate().flat_map(|(position, &member)| {
            net[member].actions(tuple[position]).map(move |action| (position, action))
        });
        for &kind in offered.filter_map(|offer| led.get(&offer)).flatten() {
            let mut targets = vec![tuple.clone()];
            for (position, action) in kinds[kind].iter().enumerate() {
                let Some(action) = *action else { continue };
                for before in std::mem::take(&mut targets) {
                    for edge in net[group[position]].lts.after(tuple[position], action) {
                        let mut after = before.clone();
                        after[position] = edge.target;
                        targets.push(after);
                    }
                }
            }
            allowance.spend(4 + 4 * targets.len())?;
            for target in targets {
                row.push(Edge {
                    event: Event::new(kind),
                    target: StateId::new(tuples.insert_full(target).0),
                });
            }
        }
        graph.push_state(&mut row);
    }
    Ok(graph)
}
