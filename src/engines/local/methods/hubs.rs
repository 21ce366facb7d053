//! A hub that remembers which of its many partners it is serving, as a small hub and a flag in each partner.
//!
//! A state of the hub is *owned* by a partner if only that partner's actions lead into it from the common states.
//! Owners whose states have the same edges for everybody else's actions share one copy of those states, and the flag says
//! whose turn it is. The two nets are bisimilar, and no pair of the new one grows with the number of partners.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::net::{Net, Node, Rule, RuleId};
use super::walk::Firing;
use crate::event::Event;
use crate::lts::{Edge, Lts, StateId};
use crate::network::{ComponentId, Party};

/// The most hubs that one partner has flags for.
const FLAG_LIMIT: usize = 8;

pub struct Folded {
    /// Its components keep their numbers, and its origins are states of the net that it was made from.
    pub net: Net,
    rules: Vec<RuleId>,
    hubs: BTreeMap<ComponentId, Hub>,
}

/// Whether an edge of a hub starts and ends in states that its partner owns.
type Passage = [bool; 2];

struct Hub {
    /// For each old state.
    owners: Vec<Option<ComponentId>>,
    classes: Vec<StateId>,
    /// For each old action, its new ones.
    actions: Vec<Vec<(Passage, Event)>>,
    lts: Lts,
}

/// An action of an owner, with the flag that it tests and sets.
type Flagged = (Event, Option<(usize, Passage)>);

#[derive(Default)]
struct Owner {
    hubs: IndexSet<ComponentId, FxBuildHasher>,
    actions: IndexSet<Flagged, FxBuildHasher>,
}

/// For each action, the one partner that all its rules have, unless that is a hub too.
fn partners(net: &Net, hub: ComponentId, is_hub: &[bool]) -> Vec<Option<ComponentId>> {
    let only = |rules: &Vec<RuleId>| {
        let partner = net[*rules.first()?].partner_of(hub).filter(|partner| !is_hub[partner.index()])?;
        rules.iter().all(|&rule| net[rule].partner_of(hub) == Some(partner)).then_some(partner)
    };
    net[hub].rules.iter().map(only).collect()
}

fn owners(node: &Node, partners: &[Option<ComponentId>]) -> Vec<Option<ComponentId>> {
    // The outer `None` is a state that has not been reached.
    let mut owners = vec![None; node.lts.state_count()];
    owners[0] = Some(None);
    let mut pending = std::collections::VecDeque::from([Lts::INITIAL]);
    while let Some(state) = pending.pop_front() {
        for edge in node.lts.edges(state) {
            let heir = owners[state.index()].flatten().or(partners[edge.event.index()]);
            let known = &mut owners[edge.target.index()];
            let joined = Some(heir.filter(|_| known.is_none_or(|known| known == heir)));
            if std::mem::replace(known, joined) != joined {
                pending.push_back(edge.target);
            }
        }
    }
    owners.into_iter().map(Option::flatten).collect()
}

/// For each of an owner's states, the edges of others' actions, with their targets as positions. `None` if one leads out.
fn shape(
    node: &Node,
    partners: &[Option<ComponentId>],
    owner: ComponentId,
    states: &[StateId],
) -> Option<Vec<Vec<(Event, usize)>>> {
    let foreign = |&state: &StateId| {
        let edges = node.lts.edges(state).iter().filter(|edge| partners[edge.event.index()] != Some(owner));
        edges.map(|edge| Some((edge.event, states.binary_search(&edge.target).ok()?))).collect()
    };
    states.iter().map(foreign).collect()
}

impl Hub {
    fn new(node: &Node, partners: &[Option<ComponentId>], least: usize) -> Option<Hub> {
        let mut owned = BTreeMap::<ComponentId, Vec<StateId>>::new();
        for (state, owner) in node.lts.states().zip(owners(node, partners)) {
            if let Some(owner) = owner {
                owned.entry(owner).or_default().push(state);
            }
        }
        let mut alike = BTreeMap::<_, Vec<ComponentId>>::new();
        for (&owner, states) in &owned {
            if let Some(shape) = shape(node, partners, owner, states) {
                alike.entry(shape).or_default().push(owner);
            }
        }
        alike.retain(|_, members| members.len() >= least);
        if alike.is_empty() {
            return None;
        }
        let mut owners = vec![None; node.lts.state_count()];
        for owner in alike.values().flatten() {
            for state in &owned[owner] {
                owners[state.index()] = Some(*owner);
            }
        }
        let mut classes = vec![Lts::INITIAL; owners.len()];
        let mut count = 0;
        for state in node.lts.states().filter(|state| owners[state.index()].is_none()) {
            classes[state.index()] = StateId::new(count);
            count += 1;
        }
        for (shape, members) in &alike {
            for (position, state) in members.iter().flat_map(|owner| owned[owner].iter().enumerate()) {
                classes[state.index()] = StateId::new(count + position);
            }
            count += shape.len();
        }

        let mut lists = IndexSet::<Vec<(StateId, StateId)>, FxBuildHasher>::default();
        let mut actions = Vec::new();
        for (edges, partner) in node.edges_by_action().into_iter().zip(partners) {
            let mut by_passage = BTreeMap::<Passage, Vec<_>>::new();
            for (source, target) in edges {
                let passage =
                    [source, target].map(|end| partner.is_some() && owners[end.index()] == *partner);
                by_passage
                    .entry(passage)
                    .or_default()
                    .push((classes[source.index()], classes[target.index()]));
            }
            let mut own = Vec::new();
            for (passage, mut edges) in by_passage {
                edges.sort_unstable();
                edges.dedup();
                own.push((passage, Event::new(lists.insert_full(edges).0)));
            }
            actions.push(own);
        }
        Some(Hub { owners, classes, actions, lts: super::net::graph_of_actions(count, lists) })
    }

    /// For each new state, one that it stands for.
    fn origins(&self) -> Vec<StateId> {
        let mut origins = vec![Lts::INITIAL; self.lts.state_count()];
        for (state, class) in self.classes.iter().enumerate().rev() {
            origins[class.index()] = StateId::new(state);
        }
        origins
    }
}

impl Owner {
    /// The product with its flags, and the origin of each state.
    fn graph(&self, node: &Node) -> (Lts, Vec<StateId>) {
        let mut variants = vec![Vec::new(); node.rules.len()];
        for (number, &(action, effect)) in self.actions.iter().enumerate() {
            variants[action.index()].push((Event::new(number), effect));
        }
        let mut states = IndexSet::<_, FxBuildHasher>::from_iter([(Lts::INITIAL, [false; FLAG_LIMIT])]);
        let mut lts = Lts::default();
        let mut row = Vec::new();
        while let Some(&(state, flags)) = states.get_index(lts.state_count()) {
            for edge in node.lts.edges(state) {
                for &(event, effect) in &variants[edge.event.index()] {
                    let mut next = flags;
                    match effect {
                        Some((flag, [before, _])) if flags[flag] != before => continue,
                        Some((flag, [_, after])) => next[flag] = after,
                        None => {}
                    }
                    row.push(Edge { event, target: StateId::new(states.insert_full((edge.target, next)).0) });
                }
            }
            lts.push_state(&mut row);
        }
        (lts, states.into_iter().map(|state| state.0).collect())
    }
}

impl Folded {
    /// `None` unless some hub has at least so many like owners.
    pub fn new(net: &Net, least: usize) -> Option<Folded> {
        let is_hub = Vec::from_iter(net.components().map(|component| {
            let rules = net[component].rules.iter().flatten();
            let partners = rules.filter_map(|&rule| net[rule].partner_of(component));
            net[component].lts.state_count() > least
                && rustc_hash::FxHashSet::from_iter(partners).len() >= least
        }));
        let mut hubs = BTreeMap::new();
        for component in net.components().filter(|component| is_hub[component.index()]) {
            let hub = Hub::new(&net[component], &partners(net, component, &is_hub), least);
            hubs.extend(hub.map(|hub| (component, hub)));
        }
        // Whether the net's parts are stuck depends on whom a hub is waiting for.
        for (component, state) in net.suspects.iter().flatten() {
            if hubs.get(component).is_some_and(|hub| hub.owners[state.index()].is_some()) {
                hubs.remove(component);
            }
        }
        if hubs.is_empty() || net.resting.is_some() {
            return None;
        }
        let mut owners = FxHashMap::<ComponentId, Owner>::default();
        for (&component, hub) in &hubs {
            for &owner in hub.owners.iter().flatten() {
                owners.entry(owner).or_default().hubs.insert(component);
            }
        }
        if owners.values().any(|owner| owner.hubs.len() > FLAG_LIMIT) {
            return None;
        }
        let mut rules = Vec::new();
        let mut sources = Vec::new();
        for id in net.rule_ids() {
            rules.extend(variants(&net[id], &hubs, &mut owners));
            sources.resize(rules.len(), id);
        }
        let (graphs, origins): (Vec<Lts>, Vec<Vec<StateId>>) = net
            .components()
            .map(|component| match (hubs.get(&component), owners.get(&component)) {
                (Some(hub), _) => (hub.lts.clone(), hub.origins()),
                (_, Some(owner)) => owner.graph(&net[component]),
                _ => (net[component].lts.clone(), net[component].lts.states().collect()),
            })
            .unzip();
        let mut folded = Net::new(graphs, rules);
        for (node, origins) in folded.nodes.iter_mut().zip(origins) {
            node.origins = origins;
        }
        folded.suspects = net.suspects.as_ref().map(|suspects| folded.states_from(suspects));
        Some(Folded { net: folded, rules: sources, hubs })
    }

    pub fn rule(&self, rule: RuleId) -> RuleId {
        self.rules[rule.index()]
    }

    /// The same run in the net that this was made from.
    pub fn lift(&self, net: &Net, trace: &[Firing]) -> Option<Vec<Firing>> {
        let mut state = vec![Lts::INITIAL; net.nodes.len()];
        let mut lifted = Vec::new();
        for firing in trace {
            let rule = self.rule(firing.rule);
            let mut targets = firing.targets.clone();
            for (party, target) in net[rule].parties.iter().zip(&mut targets) {
                let own = &mut state[party.component.index()];
                *own = match self.hubs.get(&party.component) {
                    Some(hub) => {
                        let mut edges = net[party.component].lts.after(*own, party.event).iter();
                        edges.find(|edge| hub.classes[edge.target.index()] == *target)?.target
                    }
                    None => self.net[party.component].origins[target.index()],
                };
                *target = *own;
            }
            lifted.push(Firing { rule, targets });
        }
        Some(lifted)
    }
}

/// One for each way in which the rule takes a hub into or out of its partner's states.
fn variants(
    rule: &Rule,
    hubs: &BTreeMap<ComponentId, Hub>,
    owners: &mut FxHashMap<ComponentId, Owner>,
) -> Vec<Rule> {
    let mut all = vec![(rule.clone(), None)];
    for (position, party) in rule.parties.iter().enumerate() {
        let Some(hub) = hubs.get(&party.component) else { continue };
        for (rule, effect) in std::mem::take(&mut all) {
            for &(passage, event) in &hub.actions[party.event.index()] {
                let mut rule = rule.clone();
                rule.parties[position].event = event;
                all.push((rule, effect.or(passage.contains(&true).then_some((party.component, passage)))));
            }
        }
    }
    let flagged = |(mut rule, effect): (Rule, Option<(ComponentId, Passage)>)| {
        for Party { component, event } in &mut rule.parties {
            if let Some(owner) = owners.get_mut(component) {
                let effect =
                    effect.and_then(|(hub, passage)| Some((owner.hubs.get_index_of(&hub)?, passage)));
                *event = Event::new(owner.actions.insert_full((*event, effect)).0);
            }
        }
        rule
    };
    all.into_iter().map(flagged).collect()
}
