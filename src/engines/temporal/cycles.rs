//! Fair cycles, by Emerson and Lei's refinement of strongly connected components.
//!
//! A component that breaks a weak duty has no fair cycle. One that breaks a strong duty may have one that
//! avoids the links which owe it, so those are deleted and what is left is split again.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::fairness::{Duty, Ledger, served};
use super::kripke::Kripke;
use super::overlay::{NodeId, Step};
use super::sets::{Bits, has};
use crate::budget::Spent;
use crate::event::Event;
use crate::logic::tableau::{GoalId, GoalsId, Tableau};
use crate::lts::components::Components;
use crate::lts::{Edge, Graph, StateId};

/// The nodes that the first look for a lasso takes in.
const FIRST_NEIGHBOURHOOD: usize = if cfg!(test) { 2 } else { 1 << 14 };

#[derive(Clone, Copy)]
pub struct Link {
    /// A transition, or idling.
    pub step: Step,
    pub target: NodeId,
    pub promises: GoalsId,
}

/// A graph whose paths are runs of a system. It need not store its links.
pub trait Runs<'k> {
    /// Whether a cycle of hidden steps is no run.
    const NEEDS_POSITIONS: bool = true;

    fn kripke(&self) -> &Kripke<'k>;

    fn node_count(&self) -> usize;

    fn state(&self, node: NodeId) -> StateId;

    fn links(&self, node: NodeId, visit: impl FnMut(Link));

    fn promised(&self, _promises: GoalsId) -> &[GoalId] {
        &[]
    }
}

impl Link {
    #[inline]
    pub fn plain(step: Step, target: NodeId) -> Link {
        Link { step, target, promises: Tableau::NO_GOALS }
    }
}

/// A shortest path, which may be empty, along links that are kept. Each comes with its source.
pub fn path<'k, G: Runs<'k>>(
    graph: &G,
    start: NodeId,
    keeps: impl Fn(NodeId, Link) -> bool,
    mut is_goal: impl FnMut(NodeId) -> bool,
) -> Result<Option<Vec<(NodeId, Link)>>, Spent> {
    let mut parents = FxHashMap::from_iter([(start, None)]);
    let mut queue = VecDeque::from([start]);
    while let Some(node) = queue.pop_front() {
        graph.kripke().budget.poll()?;
        if is_goal(node) {
            let mut path =
                Vec::from_iter(std::iter::successors(parents[&node], |(source, _)| parents[source]));
            path.reverse();
            return Ok(Some(path));
        }
        graph.links(node, |link| {
            if keeps(node, link) {
                parents.entry(link.target).or_insert_with(|| {
                    queue.push_back(link.target);
                    Some((node, link))
                });
            }
        });
    }
    Ok(None)
}

/// Where a path from `start` ends.
pub fn end(start: NodeId, path: &[(NodeId, Link)]) -> NodeId {
    path.last().map_or(start, |(_, link)| link.target)
}

pub fn steps(path: &[(NodeId, Link)]) -> Vec<Step> {
    path.iter().map(|(_, link)| link.step).collect()
}

/// The parts of a graph in which a tour of all links is fair. Every fair cycle lies in one.
#[derive(Default)]
pub struct Regions {
    /// For each node, the number of its region from 1, or 0. It is empty while there is none.
    numbers: Vec<u32>,
    count: u32,
    /// The nodes whose positions, and whose transitions, have been deleted. Both are empty while there is none.
    deleted: [Bits; 2],
}

/// The links that are left among some nodes, as [`Components`] reads them.
struct Remainder<'a, G> {
    graph: &'a G,
    regions: &'a Regions,
    is_open: &'a Bits,
    edges: Vec<Edge>,
}

impl<'k, G: Runs<'k>> Graph for Remainder<'_, G> {
    type Error = Spent;

    #[inline]
    fn edges(&mut self, node: StateId) -> Result<&[Edge], Spent> {
        let node = NodeId(node.0);
        self.edges.clear();
        self.graph.links(node, |link| {
            if has(self.is_open, link.target.index()) && self.regions.is_left(self.graph, node, link) {
                self.edges.push(Edge { event: Event::TAU, target: StateId(link.target.0) });
            }
        });
        Ok(&self.edges)
    }
}

impl Regions {
    /// Among the nodes that are kept.
    pub fn find<'k, G: Runs<'k>>(graph: &G, keeps: impl Fn(NodeId) -> bool) -> Result<Regions, Spent> {
        Regions::among(graph, (0..graph.node_count()).map(NodeId::new).map(keeps).collect())
    }

    pub fn among<'k, G: Runs<'k>>(graph: &G, mut is_open: Bits) -> Result<Regions, Spent> {
        let budget = graph.kripke().budget;
        let count = graph.node_count();
        let mut regions = Regions::default();
        let mut ledger = Ledger::default();
        while is_open.any() {
            budget.reserve(12 * count)?;
            let mut components = Components::with_states(count);
            let mut remainder = Remainder { graph, regions: &regions, is_open: &is_open, edges: Vec::new() };
            for node in is_open.iter_ones() {
                components.visit(&mut remainder, StateId::new(node), |_| true, || budget.poll())?;
            }
            let mut still_open = Bits::repeat(false, count);
            for members in components.states().chunk_by(|&a, &b| components.of(a) == components.of(b)) {
                if !components.is_on_cycle(members[0]) {
                    continue;
                }
                let is_member = |node: NodeId| {
                    is_open[node.index()] && components.of(StateId(node.0)) == components.of(members[0])
                };
                regions.audit(graph, members, is_member, &mut ledger)?;
                if ledger.broken::<G>().next().is_none() {
                    regions.add(members, count);
                } else if ledger.broken::<G>().all(Duty::is_strong) {
                    for member in members {
                        budget.poll()?;
                        regions.delete_debts(graph, NodeId(member.0), &ledger);
                        still_open.set(member.index(), true);
                    }
                }
            }
            is_open = still_open;
        }
        Ok(regions)
    }

    /// Enters the links of a component, or enough of them to show that it is fair.
    fn audit<'k, G: Runs<'k>>(
        &self,
        graph: &G,
        members: &[StateId],
        is_member: impl Fn(NodeId) -> bool,
        ledger: &mut Ledger,
    ) -> Result<(), Spent> {
        let has_strong_duties = graph.kripke().fairness.has_strong();
        let mut links = Vec::new();
        ledger.clear();
        for (count, member) in (1usize..).zip(members) {
            graph.kripke().budget.poll()?;
            let node = NodeId(member.0);
            links.clear();
            graph.links(node, |link| {
                if is_member(link.target) && self.is_left(graph, node, link) {
                    links.push(link);
                }
            });
            ledger.enter(graph, node, &links);
            if !has_strong_duties && count.is_power_of_two() && ledger.keeps_weak_duties::<G>() {
                break;
            }
        }
        Ok(())
    }

    fn add(&mut self, members: &[StateId], node_count: usize) {
        self.numbers.resize(node_count, 0);
        self.count += 1;
        for member in members {
            self.numbers[member.index()] = self.count;
        }
    }

    /// Deletes the node's links that owe a duty which is broken.
    fn delete_debts<'k, G: Runs<'k>>(&mut self, graph: &G, node: NodeId, ledger: &Ledger) {
        for deleted in &mut self.deleted {
            deleted.resize(graph.node_count(), false);
        }
        for &transition in graph.kripke().row(graph.state(node)) {
            served(graph.kripke(), transition, |claimant| {
                if ledger.is_broken(claimant) {
                    self.deleted[usize::from(claimant.counts_hidden)].set(node.index(), true);
                }
            });
        }
    }

    #[inline]
    fn is_left<'k, G: Runs<'k>>(&self, graph: &G, node: NodeId, link: Link) -> bool {
        let [positions, transitions] = &self.deleted;
        positions.is_empty()
            || !(positions[node.index()] && link.is_position(graph.kripke())
                || transitions[node.index()] && link.step != Step::Idle)
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    #[inline]
    pub fn is_fair(&self, node: NodeId) -> bool {
        self.numbers.get(node.index()).is_some_and(|&number| number != 0)
    }

    /// A short fair cycle from a node of a region. It makes one detour for each duty that it would break.
    pub fn cycle<'k, G: Runs<'k>>(&self, graph: &G, start: NodeId) -> Result<Vec<Step>, Spent> {
        const WHOLE: &str = "a region is strongly connected, and keeps every duty";
        let is_inside = |node: NodeId, link: Link| {
            self.numbers[link.target.index()] == self.numbers[start.index()]
                && self.is_left(graph, node, link)
        };
        let mut outward = Vec::new();
        let mut ledger = Ledger::default();
        loop {
            let furthest = end(start, &outward);
            let back = path(graph, furthest, is_inside, |node| node == start)?.expect(WHOLE);
            let cycle = [&outward[..], &back].concat();
            ledger.clear();
            for &(node, link) in &cycle {
                ledger.enter(graph, node, &[link]);
            }
            let Some(duty) = ledger.broken::<G>().next() else { return Ok(steps(&cycle)) };
            let mut settling = None;
            let has_settling = |node| {
                graph.links(node, |link| {
                    if settling.is_none() && is_inside(node, link) && duty.is_settled_by(graph, node, link) {
                        settling = Some((node, link));
                    }
                });
                settling.is_some()
            };
            outward.extend(path(graph, furthest, is_inside, has_settling)?.expect(WHOLE));
            outward.extend(settling);
        }
    }
}

pub struct Lasso {
    pub stem: Vec<Step>,
    pub cycle: Vec<Step>,
}

/// The steps to a fair cycle and round it, or to a node that can idle. It looks among the nearest nodes first, since
/// in a large graph a cycle is seldom far away.
pub fn nearest_lasso<'k, G: Runs<'k>>(
    graph: &G,
    start: NodeId,
    can_idle: impl Fn(NodeId) -> bool,
) -> Result<Option<Lasso>, Spent> {
    let mut is_near = Bits::repeat(false, graph.node_count());
    is_near.set(start.index(), true);
    let mut queue = VecDeque::from([start]);
    let mut size = FIRST_NEIGHBOURHOOD;
    while !queue.is_empty() {
        for _ in 0..size {
            let Some(node) = queue.pop_front() else { break };
            graph.kripke().budget.poll()?;
            graph.links(node, |link| {
                if !is_near.replace(link.target.index(), true) {
                    queue.push_back(link.target);
                }
            });
        }
        let regions = Regions::among(graph, is_near.clone())?;
        if !regions.is_empty() || is_near.iter_ones().any(|node| can_idle(NodeId::new(node))) {
            let stem = path(graph, start, |_, _| true, |node| regions.is_fair(node) || can_idle(node))?;
            let stem = stem.expect("what is near can be reached");
            let entry = end(start, &stem);
            let cycle = if regions.is_fair(entry) { regions.cycle(graph, entry)? } else { vec![Step::Idle] };
            return Ok(Some(Lasso { stem: steps(&stem), cycle }));
        }
        size *= 8;
    }
    Ok(None)
}
