//! A network as diagrams: a level for each component, and a relation for each rule.

use std::cell::Cell;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::graph::{Move, Walk};
use super::order::Order;
use crate::diagram::{Forest, Relation, Set, State, Stopped};
use crate::event::Event;
use crate::network::{ComponentId, Network, Party, Rider, Rule};

/// The lowest level is for the node of a normal form or of an automaton. It is 0 if there is none.
pub const OBSERVER: u32 = 1;

/// The edges that each party can take.
pub struct Parties(FxHashMap<Party, Vec<(u32, u32)>>);

impl Parties {
    pub fn new(network: &Network) -> Parties {
        let mut all: FxHashMap<Party, Vec<(u32, u32)>> = FxHashMap::default();
        for (component, compiled) in (0..).map(ComponentId).zip(&network.components) {
            for state in compiled.lts().states() {
                for edge in compiled.lts().edges(state) {
                    all.entry(Party { component, event: edge.event })
                        .or_default()
                        .push((state.0, edge.target.0));
                }
            }
        }
        Parties(all)
    }
}

pub struct Encoding {
    /// For each component.
    levels: Vec<u32>,
    /// The number of values at each level from 1. That of the observer is never asked for.
    sizes: Vec<u32>,
    /// For each of the network's rules.
    pub rules: Vec<Relation>,
    /// For each event but τ and [`Event::FAULT`], in order.
    pub visible: Vec<Move>,
    pub hidden: Relation,
    pub fault: Relation,
    /// The size of the diagram of the reachable states, once that is known.
    pub reached_nodes: Cell<Option<usize>>,
}

/// A path, with the state of each component at each point.
#[derive(Default)]
pub struct Trace {
    pub states: Vec<Vec<u32>>,
    pub events: Vec<Event>,
}

impl Encoding {
    /// The network has no programs and no `chase`.
    pub fn new(
        network: &Network,
        parties: &Parties,
        order: &Order,
        forest: &mut Forest,
    ) -> Result<Self, Stopped> {
        let mut encoding = Encoding {
            levels: vec![0; order.len()],
            sizes: vec![1],
            rules: Vec::new(),
            visible: Vec::new(),
            hidden: Relation::NONE,
            fault: Relation::NONE,
            reached_nodes: Cell::new(None),
        };
        for &component in order {
            encoding.sizes.push(network.components[component as usize].lts().state_count() as u32);
            encoding.levels[component as usize] = encoding.sizes.len() as u32;
        }
        let mut groups = Vec::new();
        for group in network.groups_in_use() {
            let members = group.iter().map(|rule| encoding.rule(rule, parties, &groups, forest));
            let members = members.collect::<Result<Vec<_>, _>>()?;
            groups.push(forest.any_of(members)?);
        }
        let mut by_event = BTreeMap::<Event, Vec<Relation>>::new();
        for rule in &network.rules {
            let relation = encoding.rule(rule, parties, &groups, forest)?;
            encoding.rules.push(relation);
            by_event.entry(rule.event).or_default().push(relation);
        }
        for (event, rules) in by_event {
            let relation = forest.any_of(rules)?;
            match event {
                Event::TAU => encoding.hidden = relation,
                Event::FAULT => encoding.fault = relation,
                _ => encoding.visible.push(Move { event, relation }),
            }
        }
        Ok(encoding)
    }

    /// The members of an `AnyOf` come from another operand than the rule's own parties, so their conditions see the
    /// same whether those have moved or not.
    fn rule(
        &self,
        rule: &Rule,
        parties: &Parties,
        groups: &[Relation],
        forest: &mut Forest,
    ) -> Result<Relation, Stopped> {
        let mut ordered = rule.parties.clone();
        ordered.sort_unstable_by_key(|party| self.levels[party.component.index()]);
        let mut relation = Relation::IDENTITY;
        for party in ordered {
            let pairs = parties.0.get(&party).map_or(&[][..], Vec::as_slice);
            relation = self.above(party.component, pairs, relation, forest)?;
        }
        for rider in &rule.riders {
            relation = match rider {
                Rider::Unless(group) => {
                    let guard = self.unless(groups[group.index()], forest)?;
                    forest.then(guard, relation)?
                }
                Rider::AnyOf(group) => forest.then(relation, groups[group.index()])?,
                Rider::Reset(range) => {
                    let mut components = Vec::from_iter(range.clone().map(ComponentId));
                    components.sort_unstable_by_key(|component| self.levels[component.index()]);
                    let mut reset = Relation::IDENTITY;
                    for component in components {
                        let pairs = Vec::from_iter((0..self.size(component)).map(|state| (state, 0)));
                        reset = self.above(component, &pairs, reset, forest)?;
                    }
                    forest.then(relation, reset)?
                }
                Rider::Chase(_) => unreachable!("the network has no chase"),
            };
        }
        Ok(relation)
    }

    fn size(&self, component: ComponentId) -> u32 {
        self.sizes[self.level(component) as usize - 1]
    }

    pub fn level(&self, component: ComponentId) -> u32 {
        self.levels[component.index()]
    }

    /// A component that always goes along, and never moves, needs no node.
    fn above(
        &self,
        component: ComponentId,
        pairs: &[(u32, u32)],
        below: Relation,
        forest: &mut Forest,
    ) -> Result<Relation, Stopped> {
        if pairs.len() == self.size(component) as usize && pairs.iter().all(|(from, to)| from == to) {
            return Ok(below);
        }
        forest.local(self.level(component), pairs, below)
    }

    /// Keeps the states from which the relation has no step. It must leave the observer alone.
    pub fn unless(&self, relation: Relation, forest: &mut Forest) -> Result<Relation, Stopped> {
        forest.unless(relation, &self.sizes)
    }

    /// Keeps the states in which the component is in one of those that are marked.
    pub fn guard(
        &self,
        component: ComponentId,
        marks: &[bool],
        forest: &mut Forest,
    ) -> Result<Relation, Stopped> {
        forest.guard(self.level(component), (0..).zip(marks).filter(|entry| *entry.1).map(|entry| entry.0))
    }

    pub fn initial_state(&self) -> State {
        vec![0; self.sizes.len()]
    }

    pub fn initial(&self, forest: &mut Forest) -> Set {
        forest.single(&self.initial_state())
    }

    /// Every step but an error.
    pub fn moves(&self) -> Vec<Move> {
        let mut moves = vec![Move { event: Event::TAU, relation: self.hidden }];
        moves.extend_from_slice(&self.visible);
        moves
    }

    pub fn of_event(&self, event: Event) -> Relation {
        let found = self.visible.binary_search_by_key(&event, |known| known.event);
        found.map_or(Relation::NONE, |position| self.visible[position].relation)
    }

    pub fn trace(&self, walk: &Walk) -> Trace {
        let by_component =
            |state: &State| self.levels.iter().map(|&level| state[level as usize - 1]).collect();
        Trace { states: walk.states.iter().map(by_component).collect(), events: walk.events.clone() }
    }
}
