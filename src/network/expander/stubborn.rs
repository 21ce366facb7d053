//! Partial order reduction by stubborn sets (Valmari).
//!
//! A set of rules is closed when nothing outside it can enable one of its disabled rules, or fail to
//! commute with one of its enabled ones. If those enabled ones are all hidden and lie on no hidden cycle,
//! firing only them keeps traces, stable failures and divergences; no cycle can consist of such states, so
//! nothing is put off for ever. To find deadlocks alone, any closed set will do.
//!
//! A rule with riders may be in the set only while it is disabled. It belongs there if it would reset a
//! component that the set holds, or if priority makes it depend on one that the set moves.

use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::footprint::footprint;
use super::index::Index;
use super::{Field, Layout, RuleId, Sparse, sparse};
use crate::budget::{Budget, Spent};
use crate::event::Event;
use crate::network::divergence::cyclic_rules;
use crate::network::{ComponentId, GroupId, Network, Rider};

/// How much of what a component is ready for belongs to the set.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Hold {
    #[default]
    Free,
    /// Whatever would change its state.
    Still,
    Whole,
}

#[derive(Default)]
pub struct Scratch {
    holds: Vec<Hold>,
    /// The components whose `Whole` hold has already been tried and did no better than the best.
    is_futile: Vec<bool>,
    queue: Vec<(ComponentId, Hold)>,
    chosen: Vec<RuleId>,
    best: Vec<RuleId>,
    /// The groups that the set keeps enabled, and so whose rules of lower priority it keeps disabled.
    blocking: Vec<GroupId>,
    sparse: sparse::Scratch,
}

/// The ways in which rules depend on one component.
#[derive(Clone, Default)]
struct Dependants {
    field: Field,
    /// Its place in `offers`.
    place: Option<usize>,
    /// Places in `resetters`.
    resets: Vec<usize>,
    /// The groups that block other rules, and whose footprints have it.
    blockers: Vec<GroupId>,
}

pub struct Stubborn {
    /// The rules, under all their parties.
    offers: Index,
    dependants: Vec<Dependants>,
    /// The rules that reset each range of components.
    resetters: Vec<Vec<RuleId>>,
    is_eligible: Vec<bool>,
}

impl Stubborn {
    /// About how many states are sampled to see what the reduction would do.
    pub const SAMPLE: usize = 200;
    /// The share of rules that it must get below to be switched on, and above which it is switched off.
    pub const WORTH_STARTING: f64 = 0.55;
    pub const WORTH_KEEPING: f64 = 0.9;

    /// `None` if some rule fires others, by `AnyOf` or `chase`, or no rule may be preferred.
    pub fn new(
        network: &Network,
        layout: &Layout,
        only_deadlocks: bool,
        budget: &Budget,
    ) -> Result<Option<Stubborn>, Spent> {
        let mut filed = Vec::new();
        let mut resetters = IndexMap::<Range<u32>, Vec<RuleId>, FxBuildHasher>::default();
        let mut blockers = IndexSet::<GroupId, FxBuildHasher>::default();
        for (id, rule) in (0..).map(RuleId).zip(&network.rules) {
            filed.extend(rule.parties.iter().map(|&party| (party, id)));
            for rider in &rule.riders {
                match rider {
                    Rider::Reset(range) => resetters.entry(range.clone()).or_default().push(id),
                    Rider::Unless(group) => _ = blockers.insert(*group),
                    Rider::AnyOf(_) | Rider::Chase(_) => return Ok(None),
                }
            }
        }
        let is_eligible = eligible_rules(network, only_deadlocks, budget)?;
        if !is_eligible.contains(&true) {
            return Ok(None);
        }
        let offers = Index::new(filed, network, layout, budget)?;
        let mut dependants = Vec::new();
        for (component, &field) in (0..).map(ComponentId).zip(&layout.fields) {
            dependants.push(Dependants { field, place: offers.place(component), ..Dependants::default() });
        }
        for (place, range) in resetters.keys().enumerate() {
            for component in range.clone() {
                dependants[component as usize].resets.push(place);
            }
        }
        for group in blockers {
            budget.poll()?;
            for component in footprint(group, network) {
                dependants[component.index()].blockers.push(group);
            }
        }
        Ok(Some(Stubborn { offers, dependants, resetters: resetters.into_values().collect(), is_eligible }))
    }

    /// Cuts the enabled rules down to those of a small stubborn set.
    pub fn select(&self, sparse: &Sparse, state: &[u64], enabled: &mut Vec<RuleId>, scratch: &mut Scratch) {
        scratch.holds.resize(self.dependants.len(), Hold::Free);
        scratch.is_futile.clear();
        scratch.is_futile.resize(self.dependants.len(), false);
        scratch.best.clone_from(enabled);
        scratch.sparse.forget_state();
        for &seed in enabled.iter().filter(|seed| self.is_eligible[seed.index()]) {
            if scratch.best.len() == 1 {
                break;
            }
            if self.close(seed, sparse, state, scratch).is_some() {
                std::mem::swap(&mut scratch.best, &mut scratch.chosen);
            }
            for (component, _) in scratch.queue.drain(..) {
                scratch.holds[component.index()] = Hold::Free;
            }
            // A set that holds one of these whole includes the seed, so it would do no better.
            for participant in sparse.participants(seed) {
                scratch.is_futile[participant.party.component.index()] = true;
            }
        }
        std::mem::swap(enabled, &mut scratch.best);
    }

    /// `None` if the set around `seed` is not allowed, or no smaller than the best.
    fn close(&self, seed: RuleId, sparse: &Sparse, state: &[u64], scratch: &mut Scratch) -> Option<()> {
        scratch.chosen.clear();
        scratch.blocking.clear();
        self.choose(seed, sparse, state, scratch)?;
        let mut next = 0;
        while let Some(&(component, hold)) = scratch.queue.get(next) {
            next += 1;
            let Dependants { field, place, resets, blockers } = &self.dependants[component.index()];
            let offered = place.map_or(&[][..], |place| self.offers.at(&self.offers.shelves[place], state));
            for &rule in offered {
                self.include(rule, Some((component, hold)), sparse, state, scratch)?;
            }
            // A reset does nothing to a component that is in its initial state and stays there.
            if hold == Hold::Whole || field.get(state) != 0 {
                for &rule in resets.iter().flat_map(|&place| &self.resetters[place]) {
                    self.include(rule, None, sparse, state, scratch)?;
                }
            }
            if hold == Hold::Whole {
                for &group in blockers {
                    scratch.keep_blocking(group, sparse, state)?;
                }
            }
        }
        Some(())
    }

    /// Keeps the rule disabled, or else chooses it. `offerer` is a held party that is known to be ready.
    #[inline(always)]
    fn include(
        &self,
        rule: RuleId,
        offerer: Option<(ComponentId, Hold)>,
        sparse: &Sparse,
        state: &[u64],
        scratch: &mut Scratch,
    ) -> Option<()> {
        let mut refuser = None;
        for participant in sparse.participants(rule) {
            let component = participant.party.component;
            if let Some((_, hold)) = offerer.filter(|offerer| offerer.0 == component) {
                if hold == Hold::Still && sparse.targets.only_reads(participant, state) {
                    return Some(());
                }
            } else if !sparse.targets.is_ready(participant, state) {
                if scratch.holds[component.index()] != Hold::Free {
                    return Some(());
                }
                refuser = Some(component);
            }
        }
        for rider in sparse.riders(rule) {
            if matches!(rider, Rider::Unless(group) if scratch.blocking.contains(group)) {
                return Some(());
            }
        }
        if let Some(refuser) = refuser {
            return scratch.hold(refuser, Hold::Still);
        }
        for rider in sparse.riders(rule) {
            if let Rider::Unless(group) = *rider
                && let Some(member) = scratch.blocker(group, sparse, state)
            {
                return scratch.keep_enabled(member, group, sparse);
            }
        }
        if scratch.chosen.contains(&rule) { Some(()) } else { self.choose(rule, sparse, state, scratch) }
    }

    fn choose(&self, rule: RuleId, sparse: &Sparse, state: &[u64], scratch: &mut Scratch) -> Option<()> {
        scratch.chosen.push(rule);
        if !self.is_eligible[rule.index()] || scratch.chosen.len() >= scratch.best.len() {
            return None;
        }
        for participant in sparse.participants(rule) {
            let hold = if sparse.targets.only_reads(participant, state) { Hold::Still } else { Hold::Whole };
            scratch.hold(participant.party.component, hold)?;
        }
        Some(())
    }
}

/// For each rule, whether it may be preferred to others.
fn eligible_rules(network: &Network, only_deadlocks: bool, budget: &Budget) -> Result<Vec<bool>, Spent> {
    let mut is_eligible: Vec<bool> = network.rules.iter().map(|rule| rule.riders.is_empty()).collect();
    if !only_deadlocks || network.can_do(Event::FAULT) {
        for (number, is_cyclic) in cyclic_rules(network, budget)?.into_iter().enumerate() {
            is_eligible[number] &= network.rules[number].event == Event::TAU && !is_cyclic;
        }
    }
    Ok(is_eligible)
}

impl Scratch {
    fn hold(&mut self, component: ComponentId, hold: Hold) -> Option<()> {
        if self.holds[component.index()] < hold {
            self.holds[component.index()] = hold;
            self.queue.push((component, hold));
        }
        (hold != Hold::Whole || !self.is_futile[component.index()]).then_some(())
    }

    /// An enabled member that depends on its parties alone. One whose parties are held already is best.
    fn blocker(&mut self, group: GroupId, sparse: &Sparse, state: &[u64]) -> Option<RuleId> {
        let mut found = None;
        sparse.any_member(group, state, &mut self.sparse, |member| {
            if sparse.riders(member).iter().any(|rider| matches!(rider, Rider::Unless(_) | Rider::AnyOf(_))) {
                return false;
            }
            found = Some(member);
            sparse
                .participants(member)
                .iter()
                .all(|participant| self.holds[participant.party.component.index()] != Hold::Free)
        });
        found
    }

    /// Makes sure that the group has an enabled rule until one of the set fires.
    fn keep_blocking(&mut self, group: GroupId, sparse: &Sparse, state: &[u64]) -> Option<()> {
        if self.blocking.contains(&group) {
            return Some(());
        }
        let member = self.blocker(group, sparse, state)?;
        self.keep_enabled(member, group, sparse)
    }

    fn keep_enabled(&mut self, member: RuleId, group: GroupId, sparse: &Sparse) -> Option<()> {
        self.blocking.push(group);
        sparse
            .participants(member)
            .iter()
            .try_for_each(|participant| self.hold(participant.party.component, Hold::Still))
    }
}
