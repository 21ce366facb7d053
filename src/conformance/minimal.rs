//! The whole normal form of a small specification, with equivalent nodes merged.

use std::collections::VecDeque;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::tester::Specification;
use crate::budget::{Budget, Spent};
use crate::event::Event;
use crate::lts::normal::{Node, NodeId, minimal_sets};
use crate::process::Halt;

/// The most nodes before and after they are merged.
const RAW_LIMIT: usize = 50_000;
pub const NODE_LIMIT: usize = 2000;
/// The most sets that a node can demand an event from.
const SET_LIMIT: usize = 10_000;

pub struct Minimal {
    /// In order of their distance from the first.
    pub nodes: Vec<Node>,
}

fn classes<K: std::hash::Hash + Eq>(keys: impl Iterator<Item = K>) -> (Vec<NodeId>, usize) {
    let mut seen = IndexSet::<K, FxBuildHasher>::default();
    let classes = keys.map(|key| NodeId::new(seen.insert_full(key).0)).collect();
    (classes, seen.len())
}

pub fn initials(node: &Node) -> Vec<Event> {
    node.edges.iter().map(|edge| edge.0).collect()
}

/// The least sets that meet every acceptance: a system must take some event of each. `None` if they are too many.
pub fn hitting_sets(node: &Node, budget: &Budget) -> Result<Option<Vec<Vec<Event>>>, Spent> {
    let mut sets = vec![Vec::new()];
    for acceptance in &node.acceptances {
        let mut larger = Vec::new();
        for set in sets {
            if set.iter().any(|event| acceptance.contains(event)) {
                larger.push(set);
                continue;
            }
            for &event in acceptance {
                let mut set = set.clone();
                set.insert(set.partition_point(|&other| other < event), event);
                larger.push(set);
            }
            if larger.len() > SET_LIMIT {
                return Ok(None);
            }
        }
        sets = minimal_sets(larger, budget)?;
    }
    Ok(Some(sets))
}

/// `None` if there are too many.
fn all_nodes(specification: &mut Specification) -> Result<Option<Vec<Node>>, Halt> {
    let mut parents = IndexMap::<NodeId, Option<(usize, Event)>, FxBuildHasher>::default();
    parents.insert(NodeId::INITIAL, None);
    let mut nodes = Vec::new();
    while let Some((&id, &parent)) = parents.get_index(nodes.len()) {
        let mut node = specification.expand(id)?.clone();
        if node.after(Event::FAULT).is_some() {
            let mut trace =
                Vec::from_iter(std::iter::successors(parent, |step| parents[step.0]).map(|step| step.1));
            trace.reverse();
            specification.node_after(id, &trace)?;
        }
        for (event, target) in &mut node.edges {
            let entry = parents.entry(*target);
            *target = NodeId::new(entry.index());
            entry.or_insert(Some((nodes.len(), *event)));
        }
        if parents.len() > RAW_LIMIT {
            return Ok(None);
        }
        nodes.push(node);
    }
    Ok(Some(nodes))
}

impl Minimal {
    /// `None` if it is too large.
    pub fn of(specification: &mut Specification) -> Result<Option<Minimal>, Halt> {
        let Some(raw) = all_nodes(specification)? else { return Ok(None) };
        let (mut class, mut count) = classes(raw.iter().map(|node| (initials(node), &node.acceptances)));
        loop {
            specification.budget.poll()?;
            if count > NODE_LIMIT {
                return Ok(None);
            }
            let targets = |node: &Node| Vec::from_iter(node.edges.iter().map(|edge| class[edge.1.index()]));
            let (finer, more) = classes(raw.iter().zip(&class).map(|(node, &own)| (own, targets(node))));
            class = finer;
            if std::mem::replace(&mut count, more) == more {
                break;
            }
        }
        let mut nodes = Vec::new();
        for (mut node, own) in raw.into_iter().zip(&class) {
            if own.index() == nodes.len() {
                node.edges.iter_mut().for_each(|edge| edge.1 = class[edge.1.index()]);
                nodes.push(node);
            }
        }
        Ok(Some(Minimal { nodes }))
    }

    pub fn after(&self, node: NodeId, event: Event) -> Option<NodeId> {
        self.nodes[node.index()].after(event)
    }

    /// How many of the events a node can perform in a row.
    pub fn prefix(&self, mut node: NodeId, trace: &[Event]) -> usize {
        trace.iter().map_while(|&event| self.after(node, event).inspect(|&next| node = next)).count()
    }

    /// A shortest trace that just one of the two has.
    pub fn separator(&self, pair: [NodeId; 2], budget: &Budget) -> Result<Option<Vec<Event>>, Spent> {
        let mut parents = IndexMap::<[NodeId; 2], Option<(usize, Event)>, FxBuildHasher>::default();
        parents.insert(pair, None);
        let mut next = 0;
        while let Some((&pair, _)) = parents.get_index(next) {
            budget.poll()?;
            for &(event, _) in pair.iter().flat_map(|node| &self.nodes[node.index()].edges) {
                let [Some(one), Some(other)] = pair.map(|node| self.after(node, event)) else {
                    let mut trace = VecDeque::new();
                    for step in std::iter::successors(Some((next, event)), |step| parents[step.0]) {
                        trace.push_front(step.1);
                    }
                    return Ok(Some(trace.into()));
                };
                if one != other {
                    parents.entry([one, other]).or_insert(Some((next, event)));
                }
            }
            next += 1;
        }
        Ok(None)
    }
}
