//! The components that a group of rules depends on.

use rustc_hash::FxHashSet;

use crate::network::{ComponentId, GroupId, Network, Rider};

/// Every component that the group's rules may look at or move, through their riders too, in order.
pub fn footprint(group: GroupId, network: &Network) -> Vec<ComponentId> {
    let mut components = FxHashSet::default();
    let mut seen = FxHashSet::from_iter([group]);
    let mut pending = vec![group];
    while let Some(group) = pending.pop() {
        for rule in &network.groups[group.index()] {
            components.extend(rule.parties.iter().map(|party| party.component));
            for rider in &rule.riders {
                match *rider {
                    Rider::Reset(ref range) => components.extend(range.clone().map(ComponentId)),
                    Rider::AnyOf(inner) | Rider::Unless(inner) | Rider::Chase(inner) => {
                        if seen.insert(inner) {
                            pending.push(inner);
                        }
                    }
                }
            }
        }
    }
    let mut components = Vec::from_iter(components);
    components.sort_unstable();
    components
}
