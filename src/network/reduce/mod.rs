//! Reduction that nobody asks for: components are minimised, and then merged two at a time and minimised
//! again (after Crouzen and Lang, *Smart reduction*).
//!
//! It works from the inside out. Components merge with others beneath the same control and priorities, and
//! an operator that is left with single components is merged into them.

mod choice;
mod cut;
mod trim;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::NetworkGraph;
use super::{
    Component, ComponentId, Machine, Network, Origin, Party, Reduction, Rider, Rule, Size, Thresholds,
};
use crate::budget::{Allowance, Budget, Phase};
use crate::compress::Compression;
use crate::event::{Event, Model};
use crate::lts::{Edge, Lts};
use crate::process::Halt;
use choice::Survey;
use cut::{Cut, Place, Rest, cut};

/// The work that a merge costs however small it is, in edges.
const OVERHEAD: u64 = 200;
/// Merges that leave no more states than this are kept even if they gain nothing, since the next one may.
const SMALL: u64 = 300;

/// What a reduction has to preserve.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Observed {
    Everything,
    Traces,
    Deadlocks,
}

pub struct Reducer {
    /// Components that have been merged into others stay in place, with no rule and beneath no operator.
    network: Network,
    is_merged: Vec<bool>,
    observed: Observed,
    /// Whether to stop short of one component, which the caller is tabulating anyway.
    pub spares_last_step: bool,
    has_trimmed: bool,
    /// The components that have yet to be minimised.
    singles: Vec<ComponentId>,
    /// The limit at which each merge was given up, or `u64::MAX` if it gained nothing.
    failures: FxHashMap<Vec<ComponentId>, u64>,
    allowance: Allowance,
    is_paying: bool,
    /// The factor by which minimisation has shrunk products, since [`Reducer::take`] last gave a network.
    gain: f64,
    steps: usize,
    largest: (Size, Size),
}

impl Reducer {
    pub fn new(network: &Network, mut observed: Observed, budget: &Budget) -> Reducer {
        let survey = Survey::new(network);
        let components = (0..network.components.len()).map(ComponentId::new);
        let singles = components.filter(|&component| survey.is_free(component)).collect();
        let mut network = network.clone();
        if observed == Observed::Deadlocks {
            for rule in network.rules.iter_mut().filter(|rule| rule.event != Event::FAULT) {
                rule.event = Event::TAU;
            }
        }
        // Beneath priority, a hidden cycle holds events back and so shows in the traces.
        let has_priority = network.components.iter().any(|component| !component.priorities.is_empty());
        if observed == Observed::Traces && has_priority {
            observed = Observed::Everything;
        }
        Reducer {
            is_merged: vec![false; network.components.len()],
            network,
            observed,
            spares_last_step: false,
            has_trimmed: false,
            singles,
            failures: FxHashMap::default(),
            allowance: Allowance::new(0, budget),
            is_paying: false,
            gain: 1.0,
            steps: 0,
            largest: Default::default(),
        }
    }

    /// Works for a small part of the time that `transitions` took to search, or for longer while it pays.
    pub fn work(&mut self, transitions: u64, thresholds: &Thresholds, budget: &Budget) -> Result<(), Halt> {
        budget.enter(Phase::Compressing);
        let forced = if thresholds.force_reductions { 1 << 20 } else { 0 };
        if !std::mem::replace(&mut self.has_trimmed, true) {
            for place in trim::dead_rules(&self.network, budget)? {
                *place.rule_mut(&mut self.network) = Rule::default();
            }
        }
        self.minimise_singles(transitions / 40 + forced, thresholds, budget)?;
        let mut bonus = Some(transitions / 2);
        self.allowance.grant(transitions / 80 + forced);
        loop {
            if std::mem::take(&mut self.is_paying) {
                self.allowance.grant(bonus.take().unwrap_or(0));
            }
            let rules = self.network.rules.len() + self.network.groups.iter().map(Vec::len).sum::<usize>();
            if !self.allowance.take(OVERHEAD + rules as u64 / 4) {
                break;
            }
            drop_spare_rules(&mut self.network);
            let Some(members) = self.best_merge() else { break };
            let places: Vec<Place> = Place::all(&self.network)
                .filter(|(_, rule)| rule.parties.iter().any(|party| members.contains(&party.component)))
                .map(|(place, _)| place)
                .collect();
            let cost = self.merge(&members, &places, self.allowance.left(), thresholds, budget)?;
            self.allowance.charge(cost);
        }
        // What paid in this round earns the bonus in the next.
        self.is_paying = self.gain >= 1.5;
        Ok(())
    }

    /// One that the script has compressed has less to gain, and waits until it has at most `limit` edges.
    fn minimise_singles(&mut self, limit: u64, thresholds: &Thresholds, budget: &Budget) -> Result<(), Halt> {
        let is_due = |single: &mut ComponentId| {
            let machine = &self.network.components[single.index()].machine;
            !matches!(machine.origin, Origin::Compressed { .. }) || machine.lts.edge_count() as u64 <= limit
        };
        let due: Vec<ComponentId> = self.singles.extract_if(.., is_due).collect();
        if due.is_empty() {
            return Ok(());
        }
        let mut places = vec![Vec::new(); self.network.components.len()];
        for (place, rule) in Place::all(&self.network) {
            for party in &rule.parties {
                places[party.component.index()].push(place);
            }
        }
        for single in due {
            self.merge(&[single], &places[single.index()], u64::MAX, thresholds, budget)?;
        }
        Ok(())
    }

    fn best_merge(&self) -> Option<Vec<ComponentId>> {
        let mut candidates = Survey::new(&self.network).candidates();
        let left = self.components_left();
        candidates.retain(|candidate| {
            !(self.spares_last_step && candidate.members.len() == left)
                && self
                    .failures
                    .get(&candidate.members)
                    .is_none_or(|&limit| limit < self.allowance.left() / 2)
        });
        let best =
            candidates.into_iter().min_by(|a, b| a.score.total_cmp(&b.score).then(a.members.cmp(&b.members)));
        best.map(|best| best.members)
    }

    fn components_left(&self) -> usize {
        self.is_merged.iter().filter(|&&is_merged| !is_merged).count()
    }

    /// Replaces the members by their minimised product if that is worth it, and gives the cost. `places` are
    /// those of all the rules that involve a member.
    fn merge(
        &mut self,
        members: &[ComponentId],
        places: &[Place],
        limit: u64,
        thresholds: &Thresholds,
        budget: &Budget,
    ) -> Result<u64, Halt> {
        let Some(cut) = cut(&self.network, members, places) else {
            self.failures.insert(members.to_vec(), u64::MAX);
            return Ok(places.len() as u64);
        };
        let mut graph = NetworkGraph::new(&cut.inner, thresholds, budget)?;
        let is_whole = graph.tabulate(limit)?;
        let before = Size::of(graph.table());
        if !is_whole {
            self.failures.insert(members.to_vec(), limit);
            return Ok(before.transitions);
        }
        let lts = self.observed.minimise(graph.table(), Compression::Bbisim, budget)?;
        let after = Size::of(&lts);
        let gain = before.states as f64 / after.states as f64;
        let sizes: Vec<Size> = cut.inner.components.iter().map(|member| Size::of(member.lts())).collect();
        let is_useful = if let [single] = sizes[..] {
            after != single || cut.priorities != self.network.components[members[0].index()].priorities
        } else {
            let separate = sizes.iter().map(|size| size.states).fold(1, u64::saturating_mul);
            let largest = sizes.iter().map(|size| size.states).max().unwrap_or(0);
            gain >= 1.1 || after.states <= SMALL.max(2 * largest) || 4 * after.states <= separate
        };
        if !is_useful && !thresholds.force_reductions {
            self.failures.insert(members.to_vec(), u64::MAX);
            return Ok(before.transitions);
        }
        self.replace(members, places, cut, lts);
        self.gain *= gain;
        self.is_paying |= gain >= 1.2;
        self.steps += 1;
        if before.states > self.largest.0.states {
            self.largest = (before, after);
        }
        Ok(before.transitions)
    }

    /// The first member becomes the product. Other rules keep their places, since the spare ones are emptied.
    fn replace(&mut self, members: &[ComponentId], places: &[Place], cut: Cut, lts: Lts) {
        let Cut { inner, rests, priorities } = cut;
        for place in places {
            *place.rule_mut(&mut self.network) = Rule::default();
        }
        let events: FxHashSet<Event> = lts.events().into_iter().collect();
        for Rest { mut rule, event, place } in rests.into_iter().filter(|rest| events.contains(&rest.event)) {
            rule.parties.push(Party { component: members[0], event });
            rule.parties.sort_unstable();
            *place.rule_mut(&mut self.network) = rule;
        }
        let mut leaves = Vec::new();
        let mut gate = None;
        for member in members {
            let component = &mut self.network.components[member.index()];
            leaves.append(&mut component.leaves);
            component.priorities.clear();
            // A control comes last, and its gate is the one that counts.
            gate = component.gate.take();
            self.is_merged[member.index()] = *member != members[0];
        }
        let origin = Origin::Compressed { network: inner, is_pruned: false, is_bisimilar: true };
        let machine = Arc::new(Machine { lts: Arc::new(lts), origin });
        self.network.components[members[0].index()] =
            Component { gate, priorities, ..Component::new(machine, leaves) };
        if members.len() > 1 {
            self.singles.retain(|single| !members.contains(single));
        }
        self.failures.retain(|failed, _| !failed.contains(&members[0]));
    }

    /// The reduced network, if it has gained enough since last time to be worth starting again for.
    pub fn take(&mut self, thresholds: &Thresholds) -> Option<Network> {
        if self.gain < if thresholds.force_reductions { 1.0 } else { 2.0 } {
            return None;
        }
        self.gain = if thresholds.force_reductions { 0.0 } else { 1.0 };
        let numbers: Vec<u32> = self
            .is_merged
            .iter()
            .chain(&[false])
            .scan(0, |next, &is_merged| Some(std::mem::replace(next, *next + u32::from(!is_merged))))
            .collect();
        let mut network = self.network.clone();
        let mut is_merged = self.is_merged.iter();
        network.components.retain(|_| is_merged.next() == Some(&false));
        for gate in network.components.iter_mut().flat_map(|component| &mut component.gate) {
            gate.0.0 = numbers[gate.0.index()];
        }
        drop_spare_rules(&mut network);
        for rule in network.rules.iter_mut().chain(network.groups.iter_mut().flatten()) {
            for party in &mut rule.parties {
                party.component.0 = numbers[party.component.index()];
            }
            for rider in &mut rule.riders {
                if let Rider::Reset(range) = rider {
                    *range = numbers[range.start as usize]..numbers[range.end as usize];
                }
            }
        }
        Some(network)
    }

    pub fn report(&self) -> Reduction {
        let before = self.is_merged.len();
        let after = self.components_left();
        let subject = match self.steps {
            1 if before == 1 => "the one component".to_owned(),
            1 => format!("{before} components, made {after} in one step"),
            steps => format!("{before} components, made {after} in {steps} steps; the largest step"),
        };
        Reduction::new("bbisim", subject, true).sized(self.largest.0, self.largest.1)
    }
}

fn drop_spare_rules(network: &mut Network) {
    for rules in network.groups.iter_mut().chain([&mut network.rules]) {
        rules.retain(|rule| !rule.is_spare());
    }
}

impl Observed {
    fn minimise(self, lts: &Lts, method: Compression, budget: &Budget) -> Result<Lts, Halt> {
        let minimal = method.apply(lts, Model::Failures, budget)?;
        let is_loop = |state, edge: &Edge| edge.is_hidden() && edge.target == state;
        if self != Observed::Traces
            || !minimal.states().any(|state| minimal.edges(state).iter().any(|edge| is_loop(state, edge)))
        {
            return Ok(minimal);
        }
        let mut without_loops = Lts::default();
        for state in minimal.states() {
            without_loops.push_state(
                &mut minimal.edges(state).iter().filter(|edge| !is_loop(state, edge)).copied().collect(),
            );
        }
        Ok(method.apply(&without_loops, Model::Traces, budget)?)
    }
}
