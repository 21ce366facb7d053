//! Digests by which ranks, and runs with a checkpoint, make sure that they search the same graph.

use std::collections::BTreeSet;

use super::observer::{Product, Table};
use crate::digest::Digest;
use crate::event::Event;
use crate::lts::normal::NodeId;
use crate::network::{Network, Origin};
use crate::session::Session;

/// Of all that decides the successors of a pair, but for what [`of_level`] has. It seals the session's numbers.
pub fn of_search(session: &Session, network: &Network, product: &Product) -> u64 {
    let seal = session.reference().seal();
    let mut digest = Digest::default();
    let mut events = BTreeSet::new();
    for component in &network.components {
        let lts = component.lts();
        for state in lts.states() {
            let edges = lts.edges(state);
            digest.add(edges.len());
            edges.iter().for_each(|edge| digest.add((edge.event, edge.target)));
        }
        digest.add((&component.gate, &component.priorities, &component.passive));
        match &component.machine.origin {
            Origin::Terms { ranks, .. } => digest.add(ranks),
            Origin::Program { horizon, .. } => {
                digest.add(horizon);
                events.extend(lts.events());
            }
            Origin::Words { .. } | Origin::Compressed { .. } => {}
        }
    }
    digest.add((&network.rules, &network.groups, product.expander.digest()));
    events.extend(network.rules.iter().map(|rule| rule.event));
    // The labels of tables only have to agree with the rules, but these events are also met by their values.
    let unsealed = seal.event..session.processes().definitions.horizon();
    for event in events.into_iter().filter(|event| unsealed.contains(event)) {
        digest.add(session.name(event));
    }
    digest.add(of_nodes(session, product.table, product.table.nodes()));
    digest.finish()
}

pub fn of_level(product: &Product) -> u64 {
    let Product { expander, forbids_deadlock, seeks_fault, is_whole, .. } = product;
    Digest::of((forbids_deadlock, seeks_fault, is_whole, expander.stubborn.is_some()))
}

pub fn of_nodes(session: &Session, table: &Table, nodes: impl Iterator<Item = NodeId>) -> u64 {
    let seal = session.reference().seal();
    let of_event = |event: Event| match event < seal.event {
        true => Digest::of(event),
        false => Digest::of(session.name(event)),
    };
    // Events that are not sealed may come in any order.
    let sum = |digests: &mut dyn Iterator<Item = u64>| digests.fold(0, u64::wrapping_add);
    let of_set = |set: &[Event]| Digest::of(sum(&mut set.iter().map(|&event| of_event(event))));
    let mut digest = Digest::default();
    for node in nodes {
        let mut edges = table.edges(node).iter().map(|&(event, next)| Digest::of((of_event(event), next)));
        let acceptances = sum(&mut table.acceptances(node).map(of_set));
        digest.add((node, table.mode(node) as u8, sum(&mut edges), acceptances));
    }
    digest.finish()
}
