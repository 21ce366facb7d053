//! Partial order reduction by stubborn sets (Valmari).
//!
//! A set of rules is closed when nothing outside it can enable one of its disabled rules, or fail to
//! commute with one of its enabled ones. If those enabled ones are all hidden and lie on no hidden cycle,
//! firing only them keeps traces, stable failures and divergences; no cycle can consist of such states, so
//! nothing is put off for ever. To find deadlocks alone, any closed set will do.

use super::sparse::Index;
use super::{Layout, RuleId, Sparse};
use crate::budget::{Budget, Spent};
use crate::event::Event;
use crate::network::divergence::cyclic_rules;
use crate::network::{ComponentId, Network};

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
}

pub struct Stubborn {
    offers: Index,
    /// Each component's place in `offers`.
    places: Vec<usize>,
    is_eligible: Vec<bool>,
}

impl Stubborn {
    /// About how many states are sampled to see what the reduction would do.
    pub const SAMPLE: usize = 200;
    /// The share of rules that it must get below to be switched on, and above which it is switched off.
    pub const WORTH_STARTING: f64 = 0.55;
    pub const WORTH_KEEPING: f64 = 0.9;

    /// `None` if riders make rules depend on more than their parties, or no rule may be preferred.
    pub fn new(
        network: &Network,
        layout: &Layout,
        only_deadlocks: bool,
        budget: &Budget,
    ) -> Result<Option<Stubborn>, Spent> {
        if network.has_riders() {
            return Ok(None);
        }
        let is_eligible: Vec<bool> = if only_deadlocks && !network.can_do(Event::FAULT) {
            vec![true; network.rules.len()]
        } else {
            network
                .rules
                .iter()
                .zip(cyclic_rules(network, budget)?)
                .map(|(rule, is_cyclic)| rule.event == Event::TAU && !is_cyclic)
                .collect()
        };
        let mut filed: Vec<_> = (0..)
            .map(RuleId)
            .zip(&network.rules)
            .flat_map(|(id, rule)| rule.parties.iter().map(move |&party| (party, id)))
            .collect();
        filed.sort_unstable();
        let offers = Index::new(&filed, network, layout, budget)?;
        let mut places = vec![0; network.components.len()];
        offers.components.iter().enumerate().for_each(|(place, entry)| places[entry.0.index()] = place);
        Ok(is_eligible.contains(&true).then_some(Stubborn { offers, places, is_eligible }))
    }

    /// Cuts the enabled rules down to those of a small stubborn set.
    pub fn select(&self, sparse: &Sparse, state: &[u64], enabled: &mut Vec<RuleId>, scratch: &mut Scratch) {
        scratch.holds.resize(self.places.len(), Hold::Free);
        scratch.is_futile.clear();
        scratch.is_futile.resize(self.places.len(), false);
        scratch.best.clone_from(enabled);
        for &seed in enabled.iter().filter(|seed| self.is_eligible[seed.index()]) {
            if scratch.best.len() == 1 {
                break;
            }
            if self.close(seed, sparse, state, scratch).is_some() {
                std::mem::swap(&mut scratch.best, &mut scratch.chosen);
            }
            scratch.queue.drain(..).for_each(|(component, _)| scratch.holds[component.index()] = Hold::Free);
            // A set that holds one of these whole includes the seed, so it would do no better.
            sparse.seats(seed).iter().for_each(|seat| scratch.is_futile[seat.party.component.index()] = true);
        }
        std::mem::swap(enabled, &mut scratch.best);
    }

    /// `None` if the set around `seed` is not allowed, or no smaller than the best.
    fn close(&self, seed: RuleId, sparse: &Sparse, state: &[u64], scratch: &mut Scratch) -> Option<()> {
        scratch.chosen.clear();
        self.choose(seed, sparse, state, scratch)?;
        let mut next = 0;
        while let Some(&(component, hold)) = scratch.queue.get(next) {
            next += 1;
            'rules: for &rule in
                self.offers.at(&self.offers.components[self.places[component.index()]], state)
            {
                let mut blocker = None;
                for seat in sparse.seats(rule) {
                    let other = seat.party.component;
                    if other == component {
                        if hold == Hold::Still && sparse.only_reads(seat, state) {
                            continue 'rules;
                        }
                    } else if !sparse.is_ready(seat, state) {
                        if scratch.holds[other.index()] != Hold::Free {
                            continue 'rules;
                        }
                        blocker = Some(other);
                    }
                }
                match blocker {
                    Some(blocker) => scratch.hold(blocker, Hold::Still)?,
                    None if scratch.chosen.contains(&rule) => {}
                    None => self.choose(rule, sparse, state, scratch)?,
                }
            }
        }
        Some(())
    }

    fn choose(&self, rule: RuleId, sparse: &Sparse, state: &[u64], scratch: &mut Scratch) -> Option<()> {
        scratch.chosen.push(rule);
        if !self.is_eligible[rule.index()] || scratch.chosen.len() >= scratch.best.len() {
            return None;
        }
        sparse.seats(rule).iter().try_for_each(|seat| {
            scratch.hold(
                seat.party.component,
                if sparse.only_reads(seat, state) { Hold::Still } else { Hold::Whole },
            )
        })
    }
}

impl Scratch {
    fn hold(&mut self, component: ComponentId, hold: Hold) -> Option<()> {
        if self.holds[component.index()] < hold {
            self.holds[component.index()] = hold;
            self.queue.push((component, hold));
        }
        (hold != Hold::Whole || !self.is_futile[component.index()]).then_some(())
    }
}
