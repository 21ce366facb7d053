//! Which components to merge next.

use std::hash::BuildHasher;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::event::Event;
use crate::network::{ComponentId, Network, Party, Size};

type Pair = [ComponentId; 2];

pub struct Candidate {
    /// Sorted.
    pub members: Vec<ComponentId>,
    /// The lower, the more promising.
    pub score: f64,
}

pub struct Survey<'a> {
    network: &'a Network,
    /// For each control, the components that it runs.
    children: FxHashMap<ComponentId, Vec<ComponentId>>,
    /// Components can be paired if they have the same scope: the same control, and the same priorities.
    scopes: Vec<Option<usize>>,
}

impl<'a> Survey<'a> {
    pub fn new(network: &'a Network) -> Survey<'a> {
        let mut children: FxHashMap<ComponentId, Vec<ComponentId>> = FxHashMap::default();
        for (id, component) in (0..).map(ComponentId).zip(&network.components) {
            if let Some((control, _)) = component.gate {
                children.entry(control).or_default().push(id);
            }
        }
        let mut known = IndexSet::<_, FxBuildHasher>::default();
        let mut scopes = Vec::new();
        for (id, component) in (0..).map(ComponentId).zip(&network.components) {
            let slot = component.gate.as_ref().map(|gate| Arc::as_ptr(&gate.1));
            let is_free = !component.is_opaque && !children.contains_key(&id);
            scopes.push(is_free.then(|| known.insert_full((slot, &component.priorities)).0));
        }
        Survey { network, children, scopes }
    }

    /// Whether the component can be minimised by itself.
    pub fn is_free(&self, component: ComponentId) -> bool {
        self.scopes[component.index()].is_some()
    }

    pub fn candidates(&self) -> Vec<Candidate> {
        let mut candidates = self.pairs();
        candidates.extend(self.children.keys().filter_map(|&control| self.family(control)));
        candidates
    }

    fn size(&self, component: ComponentId) -> Size {
        Size::of(self.network.components[component.index()].lts())
    }

    /// A control with all that it runs, once each of its networks is down to one component.
    fn family(&self, control: ComponentId) -> Option<Candidate> {
        let components = &self.network.components;
        let mut members = self.children[&control].clone();
        let mut scopes = IndexSet::<_, FxBuildHasher>::default();
        for child in &members {
            let is_alone = scopes.insert(self.scopes[child.index()]?);
            if !is_alone || components[child.index()].priorities != components[control.index()].priorities {
                return None;
            }
        }
        let transitions: u64 = members.iter().map(|&child| self.size(child).transitions).sum();
        members.push(control);
        Some(Candidate { members, score: transitions as f64 * self.size(control).states as f64 })
    }

    /// Scored by the size of their product, for the share of their rules that they have in common.
    fn pairs(&self) -> Vec<Candidate> {
        let mut counts = vec![0.0; self.scopes.len()];
        let mut bonds = FxHashMap::<Pair, f64>::default();
        let mut parties = Vec::new();
        for rule in &self.network.rules {
            parties.clear();
            parties.extend(rule.parties.iter().map(|party| party.component));
            parties.retain(|party| !self.children.contains_key(party));
            let is_private = parties.len() == 2 && rule.event == Event::TAU && rule.riders.is_empty();
            let strength = if is_private { 1.0 } else { 0.3 / parties.len() as f64 };
            for party in &parties {
                counts[party.index()] += 1.0;
            }
            parties.sort_by_key(|party| self.scopes[party.index()]);
            for pair in parties.windows(2).filter_map(|pair| self.pair(pair[0], pair[1])) {
                *bonds.entry(pair).or_default() += strength;
            }
        }
        for (pair, likeness) in self.likenesses() {
            if pair.iter().all(|member| 2.0 * likeness >= counts[member.index()]) {
                *bonds.entry(pair).or_default() += likeness;
            }
        }
        let candidate = |(pair, bond): (Pair, f64)| {
            let [one, other] = pair.map(|member| self.size(member));
            let product =
                one.states as f64 * other.transitions as f64 + other.states as f64 * one.transitions as f64;
            let share = bond / f64::min(counts[pair[0].index()], counts[pair[1].index()]);
            Candidate { members: pair.to_vec(), score: product / share.powi(3) }
        };
        bonds.into_iter().map(candidate).collect()
    }

    fn pair(&self, one: ComponentId, other: ComponentId) -> Option<Pair> {
        let shares_scope = self.scopes[one.index()]? == self.scopes[other.index()]?;
        (shares_scope && one != other).then_some([one.min(other), one.max(other)])
    }

    /// Components that offer the same partners the same things, such as interleaved copies, have many states
    /// that differ only in which of them is where. This counts the rules in which one could replace the other.
    fn likenesses(&self) -> FxHashMap<Pair, f64> {
        let mut twins = FxHashMap::default();
        let mut likenesses = FxHashMap::<Pair, f64>::default();
        let spread = |party: &Party| FxBuildHasher.hash_one(party).wrapping_pow(2);
        for rule in self.network.rules.iter().filter(|rule| rule.parties.len() > 1 || rule.event.is_named()) {
            let whole =
                rule.parties.iter().map(spread).fold(FxBuildHasher.hash_one(rule.event), u64::wrapping_add);
            for party in rule.parties.iter().filter(|party| self.is_free(party.component)) {
                if let Some(twin) = twins.insert(whole.wrapping_sub(spread(party)), party.component)
                    && let Some(pair) = self.pair(twin, party.component)
                {
                    *likenesses.entry(pair).or_default() += 1.0;
                }
            }
        }
        likenesses
    }
}
