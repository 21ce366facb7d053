//! The rules of a network as a graph, and the automorphism of it that goes with a permutation of events.
//!
//! Colour refinement suggests where each vertex goes, and every edge is then checked. Vertices of one colour keep their
//! order, so the automorphisms compose as the permutations do.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::naming::bears_events;
use super::scramble;
use crate::budget::{Allowance, GaveUp};
use crate::event::Event;
use crate::lts::Lts;
use crate::network::{GroupId, Network, Party, Rider, Rule};

/// The most rounds of refinement.
const ROUNDS: usize = 24;
/// The most rules that groups of alternatives are multiplied out to.
const RULE_LIMIT: usize = 200_000;

id!(
    /// The components come first, in order.
    Vertex
);

/// The events that a permutation moves.
pub type EventMap = FxHashMap<Event, Event>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    /// With its states, up to bisimulation.
    Table(usize),
    Program,
    /// With the edges that bear it.
    Label(usize),
    Rule,
    Group,
    Reset,
}

#[derive(Clone, Copy)]
enum Link {
    Label,
    Party,
    AnyOf,
    Unless,
    Member,
    Resets,
    IsReset,
}

pub struct RuleGraph {
    vertices: Vec<(Kind, Option<Event>)>,
    /// For each vertex, in order, its neighbours with the kind and direction of the link.
    neighbours: Vec<Vec<(u8, Vertex)>>,
    /// For each component, its labels.
    pub labels: Vec<Vec<(Event, Vertex)>>,
    /// For each vertex that is a label, that label.
    pub label_of: FxHashMap<Vertex, Event>,
    /// Those that some rule sends back to their initial states.
    pub reset: FxHashSet<usize>,
    link_count: usize,
}

/// The vertices with their colours, in order.
pub struct Colouring {
    rounds: usize,
    sorted: Vec<(u64, Vertex)>,
}

struct Builder<'n> {
    network: &'n Network,
    graph: RuleGraph,
    parties: FxHashMap<Party, Vertex>,
    groups: FxHashMap<GroupId, Vertex>,
    resets: FxHashMap<std::ops::Range<u32>, Vertex>,
}

impl Builder<'_> {
    fn add(&mut self, kind: Kind, event: Option<Event>) -> Vertex {
        self.graph.vertices.push((kind, event));
        self.graph.neighbours.push(Vec::new());
        Vertex::new(self.graph.vertices.len() - 1)
    }

    fn link(&mut self, from: Vertex, link: Link, to: Vertex) {
        self.graph.neighbours[from.index()].push((2 * link as u8, to));
        self.graph.neighbours[to.index()].push((2 * link as u8 + 1, from));
        self.graph.link_count += 2;
    }

    /// The event of a group's member means nothing.
    fn rule(&mut self, rule: &Rule, event: Option<Event>) -> Vertex {
        let vertex = self.add(Kind::Rule, event);
        for party in &rule.parties {
            match self.parties.get(party) {
                Some(&label) => self.link(vertex, Link::Party, label),
                // Without an edge for it, the rule never fires.
                None => self.link(vertex, Link::Party, Vertex(party.component.0)),
            }
        }
        for rider in &rule.riders {
            let (link, other) = match rider {
                Rider::AnyOf(group) => (Link::AnyOf, self.group(*group)),
                Rider::Unless(group) => (Link::Unless, self.group(*group)),
                Rider::Reset(range) => (Link::Resets, self.range(range)),
                Rider::Chase(_) => unreachable!("a network with a chase has no symmetries"),
            };
            self.link(vertex, link, other);
        }
        vertex
    }

    fn group(&mut self, group: GroupId) -> Vertex {
        if let Some(&known) = self.groups.get(&group) {
            return known;
        }
        let vertex = self.add(Kind::Group, None);
        for member in &self.network.groups[group.index()] {
            let member = crate::stack::deeper(|| self.rule(member, None));
            self.link(vertex, Link::Member, member);
        }
        self.groups.insert(group, vertex);
        vertex
    }

    fn range(&mut self, range: &std::ops::Range<u32>) -> Vertex {
        if let Some(&known) = self.resets.get(range) {
            return known;
        }
        let vertex = self.add(Kind::Reset, None);
        for component in range.clone() {
            self.link(vertex, Link::IsReset, Vertex(component));
            self.graph.reset.insert(component as usize);
        }
        self.resets.insert(range.clone(), vertex);
        vertex
    }
}

/// How many plain rules one stands for, at most.
fn alternatives(rule: &Rule, of_groups: &[usize]) -> usize {
    let count = |rider: &Rider| if let Rider::AnyOf(group) = rider { of_groups[group.index()] } else { 1 };
    rule.riders.iter().map(count).fold(1, usize::saturating_mul)
}

impl RuleGraph {
    /// Each component comes with its minimal table.
    pub fn new(network: &Network, tables: &[&Lts], allowance: &Allowance) -> Result<RuleGraph, GaveUp> {
        let graph = RuleGraph {
            vertices: Vec::new(),
            neighbours: Vec::new(),
            labels: Vec::new(),
            label_of: FxHashMap::default(),
            reset: FxHashSet::default(),
            link_count: 0,
        };
        let mut builder = Builder {
            network,
            graph,
            parties: FxHashMap::default(),
            groups: FxHashMap::default(),
            resets: FxHashMap::default(),
        };
        for (component, table) in network.components.iter().zip(tables) {
            builder.add(
                if component.machine.is_program() { Kind::Program } else { Kind::Table(table.state_count()) },
                None,
            );
        }
        for ((component, table), bears_events) in
            (0..).map(crate::network::ComponentId).zip(tables).zip(bears_events(network))
        {
            allowance.spend(table.edge_count())?;
            let mut events =
                Vec::from_iter(table.states().flat_map(|state| table.edges(state)).map(|edge| edge.event));
            events.sort_unstable();
            let mut labels = Vec::new();
            for run in events.chunk_by(|one, other| one == other) {
                let event = run[0];
                let label =
                    builder.add(Kind::Label(run.len()), (bears_events || !event.is_named()).then_some(event));
                builder.link(Vertex(component.0), Link::Label, label);
                builder.parties.insert(Party { component, event }, label);
                builder.graph.label_of.insert(label, event);
                labels.push((event, label));
            }
            builder.graph.labels.push(labels);
        }
        // Which operand's alternatives stay outside a group is an accident, so groups are multiplied out if they can be.
        let mut of_groups = Vec::new();
        for group in network.groups_in_use() {
            of_groups
                .push(group.iter().map(|rule| alternatives(rule, &of_groups)).fold(0, usize::saturating_add));
        }
        let count =
            network.rules.iter().map(|rule| alternatives(rule, &of_groups)).fold(0, usize::saturating_add);
        let multiplies = count > network.rules.len() && count <= RULE_LIMIT;
        allowance.spend(8 * if multiplies { count } else { network.rules.len() })?;
        let plain = if multiplies { network.plain_rules(&allowance.budget)? } else { None };
        for rule in plain.as_ref().unwrap_or(&network.rules) {
            builder.rule(rule, Some(rule.event));
        }
        for neighbours in &mut builder.graph.neighbours {
            neighbours.sort_unstable();
        }
        Ok(builder.graph)
    }

    /// Those of its labels and rules.
    pub fn events(&self) -> FxHashSet<Event> {
        self.vertices.iter().filter_map(|vertex| vertex.1).collect()
    }

    fn component_count(&self) -> usize {
        self.labels.len()
    }

    /// Refines for so many rounds, or else until nothing more splits. A mark sets a component apart from those with others.
    pub fn colouring(
        &self,
        events: &EventMap,
        mark: &dyn Fn(usize) -> usize,
        rounds: Option<usize>,
        allowance: &Allowance,
    ) -> Result<Colouring, GaveUp> {
        let mut colours = Vec::new();
        for (vertex, &(kind, event)) in self.vertices.iter().enumerate() {
            let event = event.map(|event| *events.get(&event).unwrap_or(&event));
            let mark = if vertex < self.component_count() { mark(vertex) } else { 0 };
            colours.push(scramble(FxBuildHasher.hash_one((kind, event, mark))));
        }
        let mut distinct = 0;
        let mut done = 0;
        while done < rounds.unwrap_or(ROUNDS) {
            allowance.spend((self.link_count + self.vertices.len()) / 8)?;
            if rounds.is_none() {
                allowance.spend(colours.len())?;
                let count = FxHashSet::from_iter(&colours).len();
                if std::mem::replace(&mut distinct, count) == count {
                    break;
                }
            }
            let refined = |(neighbours, &own): (&Vec<(u8, Vertex)>, &u64)| {
                let seen = neighbours
                    .iter()
                    .map(|&(link, other)| scramble(colours[other.index()] ^ u64::from(link)));
                scramble(seen.fold(own, u64::wrapping_add))
            };
            colours = self.neighbours.iter().zip(&colours).map(refined).collect();
            done += 1;
        }
        allowance.spend(2 * colours.len())?;
        let mut sorted = Vec::from_iter(colours.into_iter().zip((0..).map(Vertex)));
        sorted.sort_unstable();
        Ok(Colouring { rounds: done, sorted })
    }

    /// The sets of components that a colouring does not tell apart.
    pub fn like_components(&self, colouring: &Colouring) -> Vec<Vec<usize>> {
        let runs = colouring.sorted.chunk_by(|one, other| one.0 == other.0);
        let runs = runs.filter(|run| run.len() > 1 && run[0].1.index() < self.component_count());
        runs.map(|run| run.iter().map(|entry| entry.1.index()).collect()).collect()
    }

    /// Where each vertex goes if events are permuted and components marked, given the colouring that it must then match.
    pub fn matching(
        &self,
        events: &EventMap,
        mark: &dyn Fn(usize) -> usize,
        goal: &Colouring,
        allowance: &Allowance,
    ) -> Result<Option<Vec<Vertex>>, GaveUp> {
        let own = self.colouring(events, mark, Some(goal.rounds), allowance)?;
        let mut images = vec![Vertex(0); self.vertices.len()];
        for (&(colour, vertex), &(other_colour, image)) in own.sorted.iter().zip(&goal.sorted) {
            if colour != other_colour {
                return Ok(None);
            }
            images[vertex.index()] = image;
        }
        Ok(Some(images))
    }

    /// This trusts no hash.
    pub fn is_automorphism(&self, images: &[Vertex], events: &EventMap) -> bool {
        let mut mapped = Vec::new();
        self.vertices.iter().zip(&self.neighbours).zip(images).all(|((&(kind, event), neighbours), image)| {
            mapped.clear();
            mapped.extend(neighbours.iter().map(|&(link, other)| (link, images[other.index()])));
            mapped.sort_unstable();
            self.vertices[image.index()] == (kind, event.map(|event| *events.get(&event).unwrap_or(&event)))
                && self.neighbours[image.index()] == mapped
        })
    }
}
