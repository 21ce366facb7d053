//! Reduction that nobody asks for: components are minimised, and then merged two at a time and minimised
//! again (after Crouzen and Lang, *Smart reduction*).
//!
//! Within a merge, a hidden rule that involves nobody else becomes a τ, which pushes hiding inward; and
//! moves that look the same to the rest of the network share an event.

use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::graph::NetworkGraph;
use super::{
    Component, ComponentId, LeafId, Machine, Network, Origin, Party, Reduction, Rider, Rule, Size, Thresholds,
};
use crate::budget::{Budget, Phase};
use crate::compress::Compression;
use crate::event::{Event, Model};
use crate::lts::{Edge, Lts};
use crate::process::Halt;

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
    /// Components that have been merged into others stay in place, with no rule.
    network: Network,
    is_merged: Vec<bool>,
    observed: Observed,
    has_minimised_singles: bool,
    /// The limit at which each pair was given up, or `u64::MAX` if it gained nothing.
    failures: FxHashMap<[ComponentId; 2], u64>,
    allowance: u64,
    is_paying: bool,
    /// The factor by which minimisation has shrunk products, since [`Reducer::take`] last gave a network.
    gain: f64,
    steps: usize,
    largest: (Size, Size),
}

impl Reducer {
    pub fn new(network: &Network, observed: Observed) -> Reducer {
        let mut network = network.clone();
        for party in network.groups.iter().flatten().flat_map(|rule| &rule.parties) {
            network.components[party.component.index()].is_pinned = true;
        }
        if observed == Observed::Deadlocks {
            network
                .rules
                .iter_mut()
                .filter(|rule| rule.event != Event::FAULT)
                .for_each(|rule| rule.event = Event::TAU);
        }
        let (failures, largest) = Default::default();
        let is_merged = vec![false; network.components.len()];
        Reducer {
            network,
            is_merged,
            observed,
            has_minimised_singles: false,
            failures,
            allowance: 0,
            is_paying: false,
            gain: 1.0,
            steps: 0,
            largest,
        }
    }

    /// Works for a small part of the time that `transitions` took to search, or for longer while it pays.
    pub fn work(&mut self, transitions: u64, thresholds: &Thresholds, budget: &Budget) -> Result<(), Halt> {
        budget.enter(Phase::Compressing);
        if !std::mem::replace(&mut self.has_minimised_singles, true) {
            let mut rules_of = vec![Vec::new(); self.network.components.len()];
            self.network.rules.iter().enumerate().for_each(|(number, rule)| {
                rule.parties.iter().for_each(|party| rules_of[party.component.index()].push(number))
            });
            for (component, rules) in (0..).map(ComponentId).zip(rules_of) {
                if !self.network.components[component.index()].is_pinned {
                    self.merge(&[component], rules, u64::MAX, thresholds, budget)?;
                }
            }
        }
        let mut bonus = Some(transitions / 2);
        self.allowance += transitions / 80 + if thresholds.force_reductions { 1 << 20 } else { 0 };
        loop {
            if std::mem::take(&mut self.is_paying) {
                self.allowance += bonus.take().unwrap_or(0);
            }
            let Some(left) = self.allowance.checked_sub(OVERHEAD + self.network.rules.len() as u64 / 4)
            else {
                break;
            };
            self.allowance = left;
            self.network.rules.retain(|rule| *rule != Rule::default());
            let Some(pair) = self.best_pair() else { break };
            let touches = |rule: &Rule| rule.parties.iter().any(|party| pair.contains(&party.component));
            let rules = (0..self.network.rules.len())
                .filter(|&number| touches(&self.network.rules[number]))
                .collect();
            let cost = self.merge(&pair, rules, self.allowance, thresholds, budget)?;
            self.allowance = self.allowance.saturating_sub(cost);
        }
        // What paid in this round earns the bonus in the next.
        self.is_paying = self.gain >= 1.5;
        Ok(())
    }

    /// The pair with the smallest product, for the share of their rules that they have in common.
    fn best_pair(&self) -> Option<[ComponentId; 2]> {
        let components = &self.network.components;
        let (mut counts, mut bonds) =
            (vec![0.0; components.len()], FxHashMap::<[ComponentId; 2], f64>::default());
        for rule in &self.network.rules {
            rule.parties.iter().for_each(|party| counts[party.component.index()] += 1.0);
            let is_private = rule.parties.len() == 2 && rule.event == Event::TAU && rule.riders.is_empty();
            let free: Vec<ComponentId> = rule
                .parties
                .iter()
                .map(|party| party.component)
                .filter(|id| !components[id.index()].is_pinned)
                .collect();
            for pair in free.windows(2) {
                *bonds.entry([pair[0].min(pair[1]), pair[0].max(pair[1])]).or_default() +=
                    if is_private { 1.0 } else { 0.3 / rule.parties.len() as f64 };
            }
        }
        // Components that offer the same partners the same things, such as interleaved copies, have many
        // states that differ only in which of them is where.
        let (mut twins, mut likenesses) =
            (FxHashMap::default(), FxHashMap::<[ComponentId; 2], f64>::default());
        let spread = |party: &Party| FxBuildHasher.hash_one(party).wrapping_pow(2);
        for rule in self.network.rules.iter().filter(|rule| rule.parties.len() > 1 || rule.event.is_named()) {
            let whole = rule
                .parties
                .iter()
                .fold(FxBuildHasher.hash_one(rule.event), |sum, party| sum.wrapping_add(spread(party)));
            for party in rule.parties.iter().filter(|party| !components[party.component.index()].is_pinned) {
                if let Some(twin) = twins.insert(whole.wrapping_sub(spread(party)), party.component)
                    && twin != party.component
                {
                    *likenesses.entry([twin.min(party.component), twin.max(party.component)]).or_default() +=
                        1.0;
                }
            }
        }
        let alike = likenesses
            .into_iter()
            .filter(|(pair, count)| pair.iter().all(|id| 2.0 * count >= counts[id.index()]));
        alike.for_each(|(pair, count)| *bonds.entry(pair).or_default() += count);
        let score = |(pair, bond): ([ComponentId; 2], f64)| {
            let [one, other] = pair.map(|id| Size::of(components[id.index()].lts()));
            let product =
                one.states as f64 * other.transitions as f64 + other.states as f64 * one.transitions as f64;
            let share = bond / f64::min(counts[pair[0].index()], counts[pair[1].index()]);
            (product / share.powi(3), pair)
        };
        let is_worth_trying =
            |pair: &[ComponentId; 2]| self.failures.get(pair).is_none_or(|&limit| limit < self.allowance / 2);
        bonds
            .into_iter()
            .filter(|bond| is_worth_trying(&bond.0))
            .map(score)
            .min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))
            .map(|best| best.1)
    }

    /// Replaces the members by their minimised product if that is worth it, and gives the cost. `rules` are
    /// the positions of all those that involve a member.
    fn merge(
        &mut self,
        members: &[ComponentId],
        rules: Vec<usize>,
        limit: u64,
        thresholds: &Thresholds,
        budget: &Budget,
    ) -> Result<u64, Halt> {
        let (inner, outsides) = self.cut(members, &rules);
        let mut graph = NetworkGraph::new(&inner, thresholds, budget)?;
        let is_whole = graph.tabulate(limit)?;
        let before = Size::of(graph.table());
        let sizes =
            members.iter().map(|member| self.network.components[member.index()].lts().state_count() as u64);
        let (separate, largest) = (sizes.clone().product::<u64>(), sizes.max().unwrap_or(0));
        let lts = if is_whole {
            self.observed.minimise(graph.table(), Compression::Bbisim, budget)?
        } else {
            Lts::default()
        };
        let after = Size::of(&lts);
        let gain = before.states as f64 / after.states as f64;
        let is_useful = thresholds.force_reductions
            || gain >= 1.1
            || after.states <= SMALL.max(2 * largest)
            || 4 * after.states <= separate;
        if let &[one, other] = members
            && !(is_whole && is_useful)
        {
            self.failures.insert([one, other], if is_whole { u64::MAX } else { limit });
            return Ok(before.transitions);
        }
        if members.len() == 1
            && after == Size::of(self.network.components[members[0].index()].lts())
            && !thresholds.force_reductions
        {
            return Ok(before.transitions);
        }

        // The rules keep their positions, and the spare ones are emptied.
        let events: FxHashSet<Event> = lts.events().into_iter().collect();

        let mut kept = FxHashMap::default();
        for (mut rule, event, position) in outsides.into_iter().filter(|entry| events.contains(&entry.1)) {
            rule.parties.push(Party { component: members[0], event });
            rule.parties.sort_unstable();
            kept.insert(position, rule);
        }
        rules
            .iter()
            .for_each(|position| self.network.rules[*position] = kept.remove(position).unwrap_or_default());
        let leaves = members
            .iter()
            .flat_map(|member| self.network.components[member.index()].leaves.clone())
            .collect();
        let machine = Machine {
            lts: Arc::new(lts),
            origin: Origin::Compressed { network: inner, is_pruned: false, is_bisimilar: true },
        };
        self.network.components[members[0].index()] = Component::new(Rc::new(machine), leaves);
        members[1..].iter().for_each(|member| self.is_merged[member.index()] = true);
        self.failures.retain(|pair, _| !pair.contains(&members[0]));
        self.gain *= gain;
        self.is_paying |= gain >= 1.2;
        self.steps += 1;
        if before.states > self.largest.0.states {
            self.largest = (before, after);
        }
        Ok(before.transitions)
    }

    /// The members as a network of their own, and each rest of a rule outside them, with an event of that
    /// network and the position of the first rule that had it. Rests that go with the same moves share an event.
    fn cut(&self, members: &[ComponentId], rules: &[usize]) -> (Network, Vec<(Rule, Event, usize)>) {
        let mut inner = Network::default();
        for member in members {
            let machine = self.network.components[member.index()].machine.clone();
            let first = inner.start.len();
            inner.start.extend_from_slice(machine.start());
            inner
                .components
                .push(Component::new(machine, (first..inner.start.len()).map(LeafId::new).collect()));
        }
        let mut outsides: IndexMap<Rule, (Vec<Rule>, usize), FxBuildHasher> = IndexMap::default();
        for &position in rules.iter().filter(|&&position| self.network.rules[position] != Rule::default()) {
            let (mut outside, mut inside) = (self.network.rules[position].clone(), Rule::default());
            outside.parties.retain(|party| {
                let member = members.iter().position(|&member| member == party.component);
                inside.parties.extend(
                    member.map(|member| Party { component: ComponentId::new(member), event: party.event }),
                );
                member.is_none()
            });
            outside.parties.sort_unstable();
            inside.parties.sort_unstable();
            outsides.entry(outside).or_insert((Vec::new(), position)).0.push(inside);
        }
        let mut events: IndexMap<(Vec<Rule>, Option<Event>), Event, FxBuildHasher> = IndexMap::default();
        let label = |(outside, (mut insides, position)): (Rule, (Vec<Rule>, usize))| {
            insides.sort_unstable_by(|a, b| a.parties.cmp(&b.parties));
            insides.dedup();
            let is_own = outside.parties.is_empty()
                && outside.riders.is_empty()
                && matches!(outside.event, Event::TAU | Event::FAULT);
            let (own, fresh) =
                (is_own.then_some(outside.event), Event::new(Event::FIRST.index() + events.len()));
            (outside, *events.entry((insides, own)).or_insert(own.unwrap_or(fresh)), position)
        };
        let outsides = outsides.into_iter().map(label).collect();
        inner.rules.extend(events.into_iter().flat_map(|((insides, _), event)| {
            insides.into_iter().map(move |inside| Rule { event, ..inside })
        }));
        (inner, outsides)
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
        network
            .components
            .iter_mut()
            .flat_map(|component| &mut component.gate)
            .for_each(|gate| gate.0.0 = numbers[gate.0.index()]);
        network.rules.retain(|rule| *rule != Rule::default());
        for rule in network.rules.iter_mut().chain(network.groups.iter_mut().flatten()) {
            rule.parties.iter_mut().for_each(|party| party.component.0 = numbers[party.component.index()]);
            for rider in &mut rule.riders {
                if let Rider::Reset(range) = rider {
                    *range = numbers[range.start as usize]..numbers[range.end as usize];
                }
            }
        }
        Some(network)
    }

    pub fn report(&self) -> Reduction {
        let (before, after) =
            (self.is_merged.len(), self.is_merged.iter().filter(|&&is_merged| !is_merged).count());
        let subject = match self.steps {
            1 if before == 1 => "the one component".to_owned(),
            1 => format!("{before} components, made {after} in one step"),
            steps => format!("{before} components, made {after} in {steps} steps; the largest step"),
        };
        Reduction { method: "bbisim", subject, automatic: true, sizes: Some(self.largest) }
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
