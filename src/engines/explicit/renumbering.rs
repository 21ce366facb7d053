//! A specification numbers its nodes in the order of their events, in which ranks may differ. So the observer's table has
//! those that follow unsealed events in the order of the events' names.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::event::Event;
use crate::lts::normal::NodeId;
use crate::session::Session;

#[derive(Default)]
pub struct Renumbering {
    in_table: FxHashMap<NodeId, NodeId>,
    in_specification: FxHashMap<NodeId, NodeId>,
}

impl Renumbering {
    pub fn original(&self, node: NodeId) -> NodeId {
        self.in_specification.get(&node).copied().unwrap_or(node)
    }

    /// The nodes from `first_new` on are those that these edges have just discovered.
    pub fn apply(&mut self, edges: &mut [(Event, NodeId)], first_new: NodeId, session: &Session) {
        let Some(unsealed) = session.reference().first_unsealed_event() else { return };
        let mut new = Vec::from_iter(edges.iter().copied().filter(|edge| edge.1 >= first_new));
        if new.iter().any(|edge| edge.0 >= unsealed) {
            new.sort_by_cached_key(|&(event, _)| {
                (event.min(unsealed), (event >= unsealed).then(|| session.name(event)))
            });
            let nodes = IndexSet::<NodeId>::from_iter(new.iter().map(|edge| edge.1));
            let mut numbers = Vec::from_iter(nodes.iter().copied());
            numbers.sort_unstable();
            for (node, number) in nodes.into_iter().zip(numbers).filter(|pair| pair.0 != pair.1) {
                self.in_table.insert(node, number);
                self.in_specification.insert(number, node);
            }
        }
        for (_, next) in edges {
            *next = self.in_table.get(next).copied().unwrap_or(*next);
        }
    }
}
