//! State dependence digraphs, after Martin. If every waiting state asks some partner for something, a stuck
//! state holds a cycle of ungranted requests; these tests show that no such cycle can occur.

use std::collections::VecDeque;

use super::Method;
use super::certificate::{Rank, Ranking};
use super::net::{Net, Node};
use super::topology::Topology;
use super::view::{View, requests};
use crate::budget::{Allowance, GaveUp};
use crate::event::Event;
use crate::lts::shortest_cycle;
use crate::lts::{Edge, Lts, StateId};
use crate::network::ComponentId;

/// The channels of one component that are tried as its marker.
const MARKER_TRIALS: usize = 12;

/// What holds on every path to a state of a pair.
#[derive(Clone, Copy, PartialEq, Eq)]
struct History {
    /// For each choice of markers, the first member's rounds less the second's.
    lead: [Option<i32>; 2],
    /// For each member, whether its last meeting with one other component was with this one.
    met_last: [bool; 2],
}

impl History {
    fn meet(self, other: History) -> History {
        History {
            lead: [0, 1].map(|choice| self.lead[choice].filter(|_| self.lead[choice] == other.lead[choice])),
            met_last: [0, 1].map(|member| self.met_last[member] && other.met_last[member]),
        }
    }
}

/// An ungranted request.
#[derive(Clone, Copy)]
struct Arc {
    lead: [Option<i32>; 2],
    /// The request flashes, and is not half of a conflict.
    flashes: bool,
}

pub struct Digraph {
    /// Where each component's states start among the vertices, and then their number.
    starts: Vec<u32>,
    /// An edge's event is its position in `arcs`.
    graph: Lts,
    arcs: Vec<Arc>,
    markers: [Vec<Vec<bool>>; 2],
}

/// A waiting state that asks no single partner for anything, if there is one.
pub fn without_request(net: &Net) -> Option<(ComponentId, StateId)> {
    net.components().find_map(|component| {
        let node = &net[component];
        let asks: Vec<bool> = node
            .rules
            .iter()
            .map(|rules| rules.iter().any(|&rule| net[rule].parties.len() == 2 && net[rule].is_way_out()))
            .collect();
        node.waiting()
            .find(|&state| !node.actions(state).any(|action| asks[action.index()]))
            .map(|state| (component, state))
    })
}

/// Each pair goes through all the edges of both its members.
pub fn least_work(net: &Net, topology: &Topology) -> u64 {
    topology.links().flat_map(|link| link.0).map(|member| net[member].lts.edge_count() as u64).sum()
}

/// The edges of a channel that the component uses once in each round, or as nearly so as any.
fn channel_marker(node: &Node, component: ComponentId, topology: &Topology) -> Vec<bool> {
    let channels = &topology.channels_of[component.index()];
    let mut best = (usize::MAX, None);
    for channel in topology.channels_at(component).into_iter().take(MARKER_TRIALS) {
        let is_marked: Vec<bool> = channels.iter().map(|list| list.binary_search(&channel).is_ok()).collect();
        let cycles = node.lts.components(|edge| !is_marked[edge.event.index()]);
        let is_left = |(source, edge): &(StateId, Edge)| {
            !is_marked[edge.event.index()]
                && !channels[edge.event.index()].is_empty()
                && cycles.of(*source) == cycles.of(edge.target)
        };
        best = best.min((node.all_edges().filter(is_left).count(), Some(channel)));
        if best.0 == 0 {
            break;
        }
    }
    node.all_edges()
        .map(|(_, edge)| {
            best.1.is_some_and(|channel| channels[edge.event.index()].binary_search(&channel).is_ok())
        })
        .collect()
}

impl Digraph {
    /// The net has no state [`without_request`].
    pub fn new(net: &Net, topology: &Topology, allowance: &Allowance) -> Result<Digraph, GaveUp> {
        allowance.spend(net.size() as usize)?;
        let markers = [
            net.components().map(|component| channel_marker(&net[component], component, topology)).collect(),
            net.nodes
                .iter()
                .map(|node| {
                    node.all_edges()
                        .map(|(source, edge)| edge.target == Lts::INITIAL && source != Lts::INITIAL)
                        .collect()
                })
                .collect(),
        ];
        let mut starts = vec![0];
        for node in &net.nodes {
            starts.push(starts[starts.len() - 1] + node.lts.state_count() as u32);
        }
        let mut digraph = Digraph { starts, graph: Lts::default(), arcs: Vec::new(), markers };
        let mut sources = Vec::new();
        let mut edges = Vec::new();
        let pairs: std::collections::BTreeSet<[ComponentId; 2]> =
            topology.channels.iter().map(|channel| channel.ends).collect();
        if least_work(net, topology) > allowance.left() / 4 {
            return Err(GaveUp::OutOfAllowance);
        }
        for pair in pairs {
            let asks = [requests(net, pair[0], pair[1]), requests(net, pair[1], pair[0])];
            for (states, history) in digraph.blocked(net, pair, allowance)? {
                let asking = [0, 1].map(|member| asks[member][states[member].index()]);
                let vertices =
                    [0, 1].map(|member| StateId(digraph.starts[pair[member].index()] + states[member].0));
                for (from, to, sign) in [(0, 1, 1), (1, 0, -1)].into_iter().filter(|arc| asking[arc.0]) {
                    sources.push(vertices[from]);
                    edges.push(Edge { event: Event::new(digraph.arcs.len()), target: vertices[to] });
                    digraph.arcs.push(Arc {
                        lead: history.lead.map(|lead| Some(sign * lead?)),
                        flashes: history.met_last[to] && !asking[to],
                    });
                }
            }
        }
        digraph.graph = Lts::from_edges(digraph.starts[net.nodes.len()] as usize, &sources, edges);
        Ok(digraph)
    }

    /// The states of a pair in which the two can do nothing on their own.
    fn blocked(
        &self,
        net: &Net,
        pair: [ComponentId; 2],
        allowance: &Allowance,
    ) -> Result<Vec<([StateId; 2], History)>, GaveUp> {
        let (view, mut tuples) = View::new(net, &pair, allowance)?;
        let mut histories = vec![History { lead: [Some(0); 2], met_last: [false; 2] }];
        let mut queue = VecDeque::from([0]);
        let mut is_queued = vec![true];
        let mut can_move = vec![false];
        while let Some(number) = queue.pop_front() {
            is_queued[number] = false;
            let before = histories[number];
            let work = view.fire_all(&tuples.get(number), &mut |firing| {
                can_move[number] |= firing.kind.is_way_out;
                let mut after = before;
                for &(member, edge) in firing.edges {
                    for (lead, markers) in after.lead.iter_mut().zip(&self.markers) {
                        *lead = lead.map(|lead| {
                            lead + [1, -1][member] * i32::from(markers[pair[member].index()][edge])
                        });
                    }
                    match firing.edges.len() {
                        1 => after.met_last[member] &= !firing.kind.is_binary,
                        _ => after.met_last[member] |= firing.kind.is_inner,
                    }
                }
                let next = tuples.number(firing.target);
                if next == histories.len() {
                    histories.push(after);
                    is_queued.push(false);
                    can_move.push(false);
                } else if histories[next].meet(after) == histories[next] {
                    return;
                }
                histories[next] = histories[next].meet(after);
                queue.extend((!std::mem::replace(&mut is_queued[next], true)).then_some(next));
            });
            allowance.spend(work)?;
        }
        let states = |number: usize| [0, 1].map(|member| tuples.get(number)[member]);
        Ok((0..histories.len())
            .filter(|&number| !can_move[number])
            .map(|number| (states(number), histories[number]))
            .collect())
    }

    /// Tries the allowed tests on each strongly connected part. Failing that, gives a cycle that is left.
    pub fn rank(
        &self,
        allows: impl Fn(Method) -> bool,
        allowance: &Allowance,
    ) -> Result<Result<(Method, Ranking), Vec<ComponentId>>, GaveUp> {
        let classes = self.graph.components(|_| true);
        let mut left = Vec::new();
        'choices: for (choice, markers) in self.markers.iter().enumerate() {
            let mut ranks: Vec<Rank> = self
                .graph
                .states()
                .map(|vertex| Rank { class: classes.of(vertex).0, ..Rank::default() })
                .collect();
            let mut method = Method::Sdd;
            for class in classes
                .states()
                .chunk_by(|&a, &b| classes.of(a) == classes.of(b))
                .filter(|class| class.len() > 1)
            {
                let mut class = class.to_vec();
                class.sort_unstable();
                let inner = self.within(&class);
                let arcs = || {
                    inner
                        .states()
                        .flat_map(|vertex| inner.edges(vertex))
                        .map(|edge| self.arcs[edge.event.index()])
                };
                if allows(Method::FlashingSdd) && arcs().all(|arc| arc.flashes) {
                    method = method.max(Method::FlashingSdd);
                    continue;
                }
                let mut found = None;
                for sign in [1, -1]
                    .into_iter()
                    .filter(|_| allows(Method::WeightedSdd) && arcs().all(|arc| arc.lead[choice].is_some()))
                {
                    if found.is_none() {
                        let weight = |edge: &Edge| {
                            sign * i64::from(self.arcs[edge.event.index()].lead[choice].unwrap_or_default())
                        };
                        found = heights(&inner, weight, allowance)?
                            .map(|heights| (sign * class.len() as i64, heights));
                    }
                }
                let Some((scale, heights)) = found else {
                    let cycle = shortest_cycle(Lts::INITIAL, |vertex| {
                        inner.edges(vertex).iter().map(|edge| edge.target).collect()
                    });
                    let owner = |vertex: &StateId| {
                        ComponentId::new(
                            self.starts.partition_point(|&start| start <= class[vertex.index()].0) - 1,
                        )
                    };
                    left = cycle.iter().flatten().map(owner).collect();
                    continue 'choices;
                };
                method = method.max(Method::WeightedSdd);
                for (vertex, height) in class.iter().zip(heights) {
                    ranks[vertex.index()] = Rank { scale: Some(scale), height, ..ranks[vertex.index()] };
                }
            }
            let ranks = self
                .starts
                .windows(2)
                .map(|range| ranks[range[0] as usize..range[1] as usize].to_vec())
                .collect();
            return Ok(Ok((method, Ranking { ranks, markers: markers.clone() })));
        }
        Ok(Err(left))
    }

    /// The graph on some sorted vertices, which are numbered by position.
    fn within(&self, class: &[StateId]) -> Lts {
        let mut inner = Lts::default();
        let mut row = Vec::new();
        for &vertex in class {
            let kept = |edge: &Edge| {
                Some(Edge { target: StateId::new(class.binary_search(&edge.target).ok()?), ..*edge })
            };
            row.extend(self.graph.edges(vertex).iter().filter_map(kept));
            inner.push_state(&mut row);
        }
        inner
    }
}

/// If every cycle has a positive weight: heights such that each edge ends below its source's height plus its
/// weight times the number of vertices. By Bellman and Ford, then an order on the edges that have no slack.
fn heights(
    graph: &Lts,
    weight: impl Fn(&Edge) -> i64,
    allowance: &Allowance,
) -> Result<Option<Vec<i64>>, GaveUp> {
    let count = graph.state_count();
    let mut distances = vec![0; count];
    let mut parents = vec![None; count];
    let mut queue = VecDeque::from_iter(graph.states());
    let mut is_queued = vec![true; count];
    let mut changes = 0;
    while let Some(vertex) = queue.pop_front() {
        allowance.spend(1 + graph.edges(vertex).len() / 4)?;
        is_queued[vertex.index()] = false;
        for edge in graph.edges(vertex) {
            let through = distances[vertex.index()] + weight(edge);
            let target = edge.target.index();
            if through < distances[target] {
                distances[target] = through;
                parents[target] = Some(vertex);
                changes += 1;
                queue.extend((!std::mem::replace(&mut is_queued[target], true)).then_some(edge.target));
            }
        }
        // A cycle among the parents is a negative one, and shows long before the textbook bound is reached.
        if changes > count {
            changes = 0;
            if order(graph, |source, edge| parents[edge.target.index()] == Some(source)).is_none() {
                return Ok(None);
            }
        }
    }
    let tight = order(graph, |source, edge| {
        distances[source.index()] + weight(edge) == distances[edge.target.index()]
    });
    Ok(tight.map(|order| {
        distances.iter().zip(order).map(|(distance, position)| distance * count as i64 + position).collect()
    }))
}

/// Positions such that each kept edge leads to a lower one, unless those edges form a cycle.
fn order(graph: &Lts, keep: impl Fn(StateId, &Edge) -> bool) -> Option<Vec<i64>> {
    let mut kept = Lts::default();
    let mut row = Vec::new();
    for source in graph.states() {
        row.extend(graph.edges(source).iter().filter(|edge| keep(source, edge)));
        kept.push_state(&mut row);
    }
    let classes = kept.components(|_| true);
    kept.states().map(|vertex| (!classes.is_on_cycle(vertex)).then(|| classes.of(vertex).0.into())).collect()
}
