//! A graph laid over a system's: a product with a tableau, CTL's positions, or a game.

use std::collections::VecDeque;
use std::ops::{Index, Range};

use rustc_hash::FxHashMap;

use super::kripke::TransitionId;
use crate::budget::{Budget, Spent};
use crate::event::Event;
use crate::lts::components::Components;
use crate::lts::{Edge, Graph, StateId};

id!(NodeId);
id!(LinkId);

/// Links are numbered in 32 bits, and there are hardly more nodes than links.
const LINK_LIMIT: usize = 1 << 30;

/// What the system does along a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Take(TransitionId),
    /// A position of a run that has stopped or diverged.
    Idle,
    /// Nothing.
    Pass,
}

#[derive(Clone, Copy)]
pub struct Link {
    pub source: NodeId,
    pub step: Step,
}

#[derive(Default)]
pub struct Overlay {
    states: Vec<StateId>,
    rows: Vec<Range<u32>>,
    links: Vec<Link>,
    /// The links in the form that [`Components`] reads, with their numbers for events.
    edges: Vec<Edge>,
}

/// The strongly connected components.
pub struct Classes(Components);

/// The links that lead to each node.
pub struct Arrivals {
    starts: Vec<u32>,
    links: Vec<LinkId>,
}

impl Overlay {
    pub fn add_node(&mut self, state: StateId) -> NodeId {
        self.states.push(state);
        self.rows.push(0..0);
        NodeId::new(self.states.len() - 1)
    }

    /// The links of one node must be added together. The target may be added later.
    pub fn add_link(&mut self, source: NodeId, step: Step, target: NodeId) -> Result<(), Spent> {
        let next = self.links.len() as u32;
        let row = &mut self.rows[source.index()];
        *row = if row.start == row.end { next } else { row.start }..next + 1;
        self.links.push(Link { source, step });
        self.edges.push(Edge { event: Event(next), target: StateId(target.0) });
        if self.links.len() > LINK_LIMIT { Err(Spent::Numbers) } else { Ok(()) }
    }

    pub fn node_count(&self) -> usize {
        self.states.len()
    }

    pub fn link_count(&self) -> usize {
        self.links.len()
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.node_count()).map(NodeId::new)
    }

    pub fn state(&self, node: NodeId) -> StateId {
        self.states[node.index()]
    }

    pub fn links(&self, node: NodeId) -> impl ExactSizeIterator<Item = LinkId> + use<> {
        self.rows[node.index()].clone().map(LinkId)
    }

    pub fn target(&self, link: LinkId) -> NodeId {
        NodeId(self.edges[link.index()].target.0)
    }

    pub fn steps(&self, path: &[LinkId]) -> Vec<Step> {
        path.iter().map(|&link| self[link].step).collect()
    }

    /// Where a path from `start` ends.
    pub fn end(&self, start: NodeId, path: &[LinkId]) -> NodeId {
        path.last().map_or(start, |&link| self.target(link))
    }

    /// A shortest path, which may be empty, along links that are kept.
    pub fn path(
        &self,
        start: NodeId,
        keeps: impl Fn(LinkId) -> bool,
        mut is_goal: impl FnMut(NodeId) -> bool,
        budget: &Budget,
    ) -> Result<Option<Vec<LinkId>>, Spent> {
        let mut parents = FxHashMap::from_iter([(start, None)]);
        let mut queue = VecDeque::from([start]);
        while let Some(node) = queue.pop_front() {
            budget.poll()?;
            if is_goal(node) {
                let back = std::iter::successors(parents[&node], |&link| parents[&self[link].source]);
                let mut path: Vec<LinkId> = back.collect();
                path.reverse();
                return Ok(Some(path));
            }
            for link in self.links(node).filter(|&link| keeps(link)) {
                parents.entry(self.target(link)).or_insert_with(|| {
                    queue.push_back(self.target(link));
                    Some(link)
                });
            }
        }
        Ok(None)
    }

    pub fn classes(&self, keeps: impl Fn(LinkId) -> bool, budget: &Budget) -> Result<Classes, Spent> {
        let mut components = Components::with_states(self.node_count());
        for node in self.nodes() {
            let keeps = |edge: &Edge| keeps(LinkId(edge.event.0));
            components.visit(&mut &*self, StateId(node.0), keeps, || budget.poll())?;
        }
        Ok(Classes(components))
    }

    pub fn arrivals(&self, budget: &Budget) -> Result<Arrivals, Spent> {
        budget.reserve(4 * (self.node_count() + self.link_count()))?;
        let mut starts = vec![0; self.node_count() + 1];
        for edge in &self.edges {
            starts[edge.target.index()] += 1;
        }
        for node in 0..self.node_count() {
            starts[node + 1] += starts[node];
        }
        let mut links = vec![LinkId(0); self.link_count()];
        for edge in self.edges.iter().rev() {
            starts[edge.target.index()] -= 1;
            links[starts[edge.target.index()] as usize] = LinkId(edge.event.0);
        }
        Ok(Arrivals { starts, links })
    }
}

impl Index<LinkId> for Overlay {
    type Output = Link;

    fn index(&self, link: LinkId) -> &Link {
        &self.links[link.index()]
    }
}

impl Graph for &Overlay {
    type Error = Spent;

    fn edges(&mut self, node: StateId) -> Result<&[Edge], Spent> {
        let row = &self.rows[node.index()];
        Ok(&self.edges[row.start as usize..row.end as usize])
    }
}

impl Classes {
    pub fn are_together(&self, one: NodeId, other: NodeId) -> bool {
        self.0.of(StateId(one.0)) == self.0.of(StateId(other.0))
    }

    pub fn is_on_cycle(&self, node: NodeId) -> bool {
        self.0.is_on_cycle(StateId(node.0))
    }

    /// The members of each, after those of all that it reaches.
    pub fn iter(&self) -> impl Iterator<Item = impl Iterator<Item = NodeId> + Clone> {
        let classes = self.0.states().chunk_by(|&a, &b| self.0.of(a) == self.0.of(b));
        classes.map(|members| members.iter().map(|member| NodeId(member.0)))
    }
}

impl Arrivals {
    pub fn at(&self, node: NodeId) -> &[LinkId] {
        &self.links[self.starts[node.index()] as usize..self.starts[node.index() + 1] as usize]
    }

    /// Adds the nodes that reach a member through nodes that `passes` accepts.
    pub fn close(
        &self,
        overlay: &Overlay,
        members: &mut [bool],
        passes: impl Fn(NodeId) -> bool,
        budget: &Budget,
    ) -> Result<(), Spent> {
        let mut pending: Vec<NodeId> = overlay.nodes().filter(|node| members[node.index()]).collect();
        while let Some(node) = pending.pop() {
            budget.poll()?;
            let sources = self.at(node).iter().map(|&link| overlay[link].source).filter(|&node| passes(node));
            pending.extend(sources.filter(|node| !std::mem::replace(&mut members[node.index()], true)));
        }
        Ok(())
    }
}
