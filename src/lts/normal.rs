//! Normal forms, by the subset construction on demand.
//!
//! A node is the τ-closed set of states that a graph can be in after some trace. Nodes are not merged by
//! behaviour here: the `normal` compression does that.

pub use super::Graph;
use super::components::Components;
use super::sets::{SetTable, StateSet};
use super::{Edge, Lts, StateId, is_stable, is_subset, offers};
use crate::budget::{Budget, Spent};
use crate::event::{Event, Model};

id!(NodeId);

impl NodeId {
    pub const INITIAL: NodeId = NodeId(0);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// One edge for each visible event, sorted.
    pub edges: Vec<(Event, NodeId)>,
    /// The minimal acceptances of the stable members, each sorted, shortest first. None in the traces model.
    pub acceptances: Vec<Vec<Event>>,
    /// A divergent node keeps its real edges and acceptances, in every model.
    pub divergent: bool,
}

impl Node {
    #[inline]
    pub fn after(&self, event: Event) -> Option<NodeId> {
        self.edges.binary_search_by_key(&event, |edge| edge.0).ok().map(|index| self.edges[index].1)
    }

    /// Whether some stable member offers nothing outside the sorted `acceptance`.
    #[inline]
    pub fn allows(&self, acceptance: &[Event]) -> bool {
        self.acceptances.iter().any(|minimal| is_subset(minimal, acceptance))
    }
}

pub struct Normaliser<G: Graph> {
    graph: G,
    model: Model,
    budget: Budget,
    work: u64,
    /// `None` until expanded.
    nodes: Vec<Option<Node>>,
    members: SetTable,
    /// The closures of single states, which spare deterministic graphs most of the hashing.
    state_closures: Vec<Option<NodeId>>,
    /// Larger sets whose closures were costly, and those closures.
    kernels: SetTable,
    kernel_closures: Vec<NodeId>,
    hidden_cycles: Components,
    set: StateSet,
    moves: Vec<Edge>,
}

impl<G: Graph> Normaliser<G> {
    /// Looks at nothing yet.
    pub fn new(graph: G, model: Model, budget: Budget) -> Self {
        Normaliser {
            graph,
            model,
            budget,
            work: 0,
            nodes: Vec::new(),
            members: SetTable::default(),
            state_closures: Vec::new(),
            kernels: SetTable::default(),
            kernel_closures: Vec::new(),
            hidden_cycles: Components::default(),
            set: StateSet::default(),
            moves: Vec::new(),
        }
    }

    pub fn graph(&self) -> &G {
        &self.graph
    }

    pub fn into_graph(self) -> G {
        self.graph
    }

    pub fn graph_mut(&mut self) -> &mut G {
        &mut self.graph
    }

    /// The nodes discovered so far, expanded or not. The initial node always counts.
    pub fn node_count(&self) -> usize {
        self.nodes.len().max(1)
    }

    /// About the number of edges visited so far.
    pub fn work(&self) -> u64 {
        self.work
    }

    /// The states of a node, τ-closed and sorted. Those of the initial node are known once it is expanded.
    #[inline]
    pub fn members(&self, node: NodeId) -> &[StateId] {
        self.members.get(node.index())
    }

    /// The node, if it has been expanded.
    #[inline]
    pub fn node(&self, node: NodeId) -> Option<&Node> {
        self.nodes.get(node.index())?.as_ref()
    }

    #[inline]
    pub fn expand(&mut self, node: NodeId) -> Result<&Node, G::Error> {
        if self.node(node).is_none() {
            let built = self.build(node)?;
            return Ok(self.nodes[node.index()].insert(built));
        }
        Ok(self.node(node).expect("the node is expanded"))
    }

    /// The node for starting in any state.
    pub fn node_of(&mut self, state: StateId) -> Result<NodeId, G::Error> {
        if self.nodes.is_empty() {
            self.close_state(Lts::INITIAL)?;
        }
        self.close_state(state)
    }

    /// The node of those stable members that offer nothing outside the sorted `acceptance`, if there are any.
    pub fn settle(&mut self, node: NodeId, acceptance: &[Event]) -> Result<Option<NodeId>, G::Error> {
        self.node_of(Lts::INITIAL)?;
        self.set.clear();
        for &state in self.members.get(node.index()) {
            self.work += 1;
            if offers(self.graph.edges(state)?).all(|event| acceptance.binary_search(&event).is_ok()) {
                self.set.insert(state);
            }
        }
        if self.set.states().is_empty() { Ok(None) } else { self.close_set().map(Some) }
    }

    fn build(&mut self, node: NodeId) -> Result<Node, G::Error> {
        self.node_of(Lts::INITIAL)?;
        let mut moves = std::mem::take(&mut self.moves);
        moves.clear();
        let mut acceptances: Vec<Vec<Event>> = Vec::new();
        let mut divergent = false;
        for &state in self.members.get(node.index()) {
            self.budget.poll()?;
            let edges = self.graph.edges(state)?;
            self.work += edges.len() as u64 + 1;
            moves.extend(edges.iter().skip_while(|edge| edge.is_hidden()));
            if is_stable(edges) {
                let repeats = |last: &Vec<Event>| offers(edges).eq(last.iter().copied());
                if self.model != Model::Traces && !acceptances.last().is_some_and(repeats) {
                    acceptances.push(offers(edges).collect());
                }
            } else if !divergent {
                self.hidden_cycles
                    .visit(&mut self.graph, state, Edge::is_hidden, || self.budget.poll())
                    .inspect_err(|_| self.hidden_cycles = Components::default())?;
                divergent = self.hidden_cycles.is_on_cycle(state);
            }
        }
        let acceptances = minimal_sets(acceptances, &self.budget)?;

        moves.sort_unstable_by_key(|edge| edge.event);
        let mut edges = Vec::with_capacity(offers(&moves).count());
        for run in moves.chunk_by(|a, b| a.event == b.event) {
            let target = if run.iter().all(|edge| edge.target == run[0].target) {
                self.close_state(run[0].target)?
            } else {
                self.set.clear();
                for edge in run {
                    self.set.insert(edge.target);
                }
                self.close_set()?
            };
            edges.push((run[0].event, target));
        }
        self.moves = moves;
        self.budget.count_states(self.nodes.len() as u64)?;
        Ok(Node { edges, acceptances, divergent })
    }

    #[inline]
    fn close_state(&mut self, state: StateId) -> Result<NodeId, G::Error> {
        if let Some(&Some(node)) = self.state_closures.get(state.index()) {
            return Ok(node);
        }
        self.set.clear();
        self.set.insert(state);
        let node = self.close()?;
        if state.index() >= self.state_closures.len() {
            self.state_closures.resize(state.index() + 1, None);
        }
        self.state_closures[state.index()] = Some(node);
        Ok(node)
    }

    fn close_set(&mut self) -> Result<NodeId, G::Error> {
        if let Some(number) = self.members.find(&self.set) {
            return Ok(NodeId::new(number));
        }
        if let Some(number) = self.kernels.find(&self.set) {
            return Ok(self.kernel_closures[number]);
        }
        let kernel = self.set.key();
        let node = self.close()?;
        if self.set.states().len() > 4 * kernel.len {
            self.kernels.add(&self.set, kernel);
            self.kernel_closures.push(node);
        }
        Ok(node)
    }

    /// Closes `self.set` under τ and names the result.
    fn close(&mut self) -> Result<NodeId, G::Error> {
        let mut next = 0;
        while let Some(&state) = self.set.states().get(next) {
            self.budget.poll()?;
            next += 1;
            self.work += 1;
            for edge in self.graph.edges(state)?.iter().take_while(|edge| edge.is_hidden()) {
                self.work += 1;
                self.set.insert(edge.target);
            }
        }
        Ok(NodeId::new(self.members.find(&self.set).unwrap_or_else(|| {
            self.nodes.push(None);
            self.members.add(&self.set, self.set.key())
        })))
    }
}

/// Those of some sorted sets that include no other, shortest first.
pub fn minimal_sets(mut sets: Vec<Vec<Event>>, budget: &Budget) -> Result<Vec<Vec<Event>>, Spent> {
    if sets.len() < 2 {
        return Ok(sets);
    }
    sets.sort_unstable_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    sets.dedup();
    let mut minimal: Vec<Vec<Event>> = Vec::new();
    let mut shorter = 0;
    for set in sets {
        budget.poll()?;
        // Sets of one length cannot include each other, and a wide internal choice has thousands of them.
        shorter += minimal[shorter..].partition_point(|kept| kept.len() < set.len());
        if !minimal[..shorter].iter().any(|kept| is_subset(kept, &set)) {
            minimal.push(set);
        }
    }
    Ok(minimal)
}
