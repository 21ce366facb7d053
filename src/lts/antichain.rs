//! The pairs that a refinement search has met, for skipping those that an earlier one makes needless.

use rustc_hash::{FxHashMap, FxHashSet};

use super::normal::{NodeId, Normaliser};
use super::{Graph, StateId, is_subset};

/// Only this many of a state's smallest sets are tried as subsets, which bounds the cost of a pair.
const WIDTH: usize = 1024;

const NO_NODE: NodeId = NodeId(u32::MAX);

#[derive(Default)]
pub struct Antichain {
    /// The first node met with each implementation state. Most states never meet another.
    first: Vec<NodeId>,
    others: FxHashSet<(StateId, NodeId)>,
    /// For the states that do, their sets in order of size.
    smallest: FxHashMap<StateId, Vec<Summary>>,
    /// For each node, a bit for each member modulo 64, or zero until needed.
    filters: Vec<u64>,
}

#[derive(Clone, Copy)]
struct Summary {
    node: NodeId,
    size: u32,
    filter: u64,
}

impl Antichain {
    /// Records a pair, and tells whether it has to be explored.
    #[inline]
    pub fn insert<G: Graph>(&mut self, state: StateId, node: NodeId, spec: &Normaliser<G>) -> bool {
        if state.index() >= self.first.len() {
            self.first.resize((state.index() + 1).next_power_of_two(), NO_NODE);
        }
        match self.first[state.index()] {
            first if first == node => false,
            NO_NODE => {
                self.first[state.index()] = node;
                true
            }
            _ => self.others.insert((state, node)) && self.insert_other(state, node, spec),
        }
    }

    fn insert_other<G: Graph>(&mut self, state: StateId, node: NodeId, spec: &Normaliser<G>) -> bool {
        self.filters.resize(spec.node_count(), 0);
        let mut summarise = |node: NodeId| {
            let members = spec.members(node);
            let filter = &mut self.filters[node.index()];
            if *filter == 0 {
                *filter = members.iter().fold(0, |filter, member| filter | 1 << (member.0 % 64));
            }
            Summary { node, size: members.len() as u32, filter: *filter }
        };
        let new = summarise(node);
        let sets = self.smallest.entry(state).or_insert_with(|| vec![summarise(self.first[state.index()])]);
        let subsumes = |old: &Summary| {
            old.filter & !new.filter == 0 && is_subset(spec.members(old.node), spec.members(node))
        };
        if sets.iter().take_while(|old| old.size < new.size).any(subsumes) {
            return false;
        }
        sets.insert(sets.partition_point(|old| old.size <= new.size), new);
        sets.truncate(WIDTH);
        true
    }
}
