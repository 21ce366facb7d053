//! Who talks to whom: the communication graph, its channels, and the direction in which data flows.

use indexmap::{IndexMap, IndexSet};
use petgraph::algo::{connected_components, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex, UnGraph};
use petgraph::unionfind::UnionFind;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::net::{Net, RuleId};
use crate::lts::StateId;
use crate::lts::shortest_cycle;
use crate::network::ComponentId;

id!(ChannelId);

pub struct Topology {
    /// Each edge has a rule that its ends share. The parties of a larger rule are joined in a ring.
    pub graph: UnGraph<(), RuleId>,
    pub channels: Vec<Channel>,
    /// For each component and action, its channels.
    pub channels_of: Vec<Vec<Vec<ChannelId>>>,
}

/// Rules between two components that one of them always offers together, as the values of an input are.
pub struct Channel {
    pub ends: [ComponentId; 2],
    pub rules: Vec<RuleId>,
    /// The end that takes any value, if the other chooses one.
    pub reader: Option<ComponentId>,
}

impl Channel {
    pub fn other(&self, end: ComponentId) -> ComponentId {
        self.ends[usize::from(self.ends[0] == end)]
    }
}

fn vertex(component: ComponentId) -> NodeIndex {
    NodeIndex::new(component.index())
}

fn component(vertex: NodeIndex) -> ComponentId {
    ComponentId::new(vertex.index())
}

impl Topology {
    pub fn new(net: &Net) -> Topology {
        let mut links: IndexMap<[ComponentId; 2], RuleId, FxBuildHasher> = IndexMap::default();
        for (id, rule) in net.rule_ids().zip(&net.rules).filter(|entry| entry.1.parties.len() > 1) {
            let ends =
                |first: usize, second: usize| [rule.parties[first].component, rule.parties[second].component];
            let count = rule.parties.len();
            for ends in (1..count).map(|next| ends(next - 1, next)).chain([ends(0, count - 1)]) {
                links.entry(ends).or_insert(id);
            }
        }
        let mut graph = UnGraph::default();
        for _ in &net.nodes {
            graph.add_node(());
        }
        graph.extend_with_edges(
            links.into_iter().map(|([one, other], rule)| (vertex(one), vertex(other), rule)),
        );

        // Two actions of a component are of one kind if the same states offer them.
        let kinds: Vec<Vec<usize>> = net
            .nodes
            .iter()
            .map(|node| {
                let mut sets: IndexSet<Vec<StateId>, FxBuildHasher> = IndexSet::default();
                let sources = |edges: Vec<(StateId, StateId)>| {
                    edges.chunk_by(|a, b| a.0 == b.0).map(|run| run[0].0).collect()
                };
                node.edges_by_action().into_iter().map(|edges| sets.insert_full(sources(edges)).0).collect()
            })
            .collect();
        let kind = |rule: RuleId, end: usize| {
            let party = net[rule].parties[end];
            kinds[party.component.index()][party.event.index()]
        };
        let binary = || net.rule_ids().filter(|&rule| net[rule].parties.len() == 2);
        let ends = |rule: RuleId| [0, 1].map(|end| net[rule].parties[end].component);
        let mut classes = UnionFind::new(net.rules.len());
        let mut first = FxHashMap::default();
        for (rule, end) in binary().flat_map(|rule| [(rule, 0), (rule, 1)]) {
            classes.union(rule.0, *first.entry((ends(rule), end, kind(rule, end))).or_insert(rule.0));
        }
        let mut grouped: IndexMap<u32, Vec<RuleId>, FxBuildHasher> = IndexMap::default();
        for rule in binary() {
            grouped.entry(classes.find_mut(rule.0)).or_default().push(rule);
        }
        let channel = |rules: Vec<RuleId>| {
            let takes_all =
                [0, 1].map(|end| rules.iter().all(|&rule| kind(rule, end) == kind(rules[0], end)));
            let ends = ends(rules[0]);
            Channel {
                ends,
                reader: (takes_all[0] != takes_all[1]).then(|| ends[usize::from(takes_all[1])]),
                rules,
            }
        };
        let channels: Vec<Channel> = grouped.into_values().map(channel).collect();
        let mut channels_of: Vec<Vec<Vec<ChannelId>>> =
            net.nodes.iter().map(|node| vec![Vec::new(); node.rules.len()]).collect();
        for (id, channel) in (0..).map(ChannelId).zip(&channels) {
            for party in channel.rules.iter().flat_map(|&rule| &net[rule].parties) {
                let list = &mut channels_of[party.component.index()][party.event.index()];
                list.extend((list.last() != Some(&id)).then_some(id));
            }
        }
        Topology { graph, channels, channels_of }
    }

    pub fn links(&self) -> impl Iterator<Item = ([ComponentId; 2], RuleId)> {
        self.graph
            .raw_edges()
            .iter()
            .map(|edge| ([component(edge.source()), component(edge.target())], edge.weight))
    }

    pub fn neighbours(&self, of: ComponentId) -> impl Iterator<Item = ComponentId> {
        self.graph.neighbors(vertex(of)).map(component)
    }

    /// The channels of one component, sorted.
    pub fn channels_at(&self, component: ComponentId) -> Vec<ChannelId> {
        let mut channels = self.channels_of[component.index()].concat();
        channels.sort_unstable();
        channels.dedup();
        channels
    }

    /// How many links would have to go for a forest to be left.
    pub fn independent_cycles(&self) -> usize {
        self.graph.edge_count() + connected_components(&self.graph) - self.graph.node_count()
    }

    /// The links that lie on no cycle.
    pub fn bridges(&self) -> Vec<[ComponentId; 2]> {
        use petgraph::visit::EdgeRef;
        petgraph::algo::bridges(&self.graph)
            .map(|edge| [component(edge.source()), component(edge.target())])
            .collect()
    }

    /// Up to `count` components, nearest first.
    pub fn ball(&self, centre: ComponentId, count: usize) -> Vec<ComponentId> {
        let mut ball = IndexSet::<_, FxBuildHasher>::from_iter([centre]);
        for position in 0..count {
            let Some(&next) = ball.get_index(position).filter(|_| ball.len() < count) else { break };
            ball.extend(self.neighbours(next).take(count));
        }
        ball.into_iter().take(count).collect()
    }

    /// Up to `most` cycles of the communication graph, each a shortest one through one of its links.
    pub fn cycles(&self, most: usize) -> Vec<Vec<ComponentId>> {
        let mut forest = UnionFind::new(self.graph.node_count());
        let mut seen = FxHashSet::default();
        let closing = self.links().map(|link| link.0).filter(|[one, other]| !forest.union(one.0, other.0));
        let around = |[one, other]: [ComponentId; 2]| {
            shortest_cycle(one, |at| {
                self.neighbours(at)
                    .filter(|&next| next != one || at == other)
                    .filter(|&next| at != one || next != other)
                    .collect()
            })
        };
        let is_new =
            |cycle: &Vec<ComponentId>| seen.insert(std::collections::BTreeSet::from_iter(cycle.clone()));
        closing.take(4 * most).filter_map(around).filter(is_new).take(most).collect()
    }

    /// Up to `most` cycles in the flow of data: one for each strongly connected part.
    pub fn data_cycles(&self, most: usize) -> Vec<Vec<ComponentId>> {
        let flows = self
            .channels
            .iter()
            .filter_map(|channel| Some((vertex(channel.other(channel.reader?)), vertex(channel.reader?))));
        let flow = DiGraph::<(), ()>::from_edges(flows);
        let parts = kosaraju_scc(&flow).into_iter().filter(|part| part.len() > 1);
        let around = |part: Vec<NodeIndex>| {
            shortest_cycle(component(*part.iter().min()?), |at| {
                flow.neighbors(vertex(at)).map(component).collect()
            })
        };
        parts.take(most).filter_map(around).collect()
    }
}
