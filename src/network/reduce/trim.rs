//! Finds the rules that can never fire, by running each component against all that the others ever offer.
//!
//! An input lists every value of its channel, and a variable every value of its type. Once the rules for the
//! values that nobody sends are gone, so are the states that held them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::cut::Place;
use crate::budget::{Budget, Spent};
use crate::lts::{Lts, StateId};
use crate::network::{ComponentId, GroupId, Network, Party};

#[derive(Default)]
struct Offer {
    /// The rules that wait for a reachable state to make it.
    waiting: Vec<usize>,
    /// Whether it is part of a rule that may fire.
    is_accepted: bool,
    /// Where it leads from the states reached, until it is accepted.
    targets: Vec<StateId>,
}

pub fn dead_rules(network: &Network, budget: &Budget) -> Result<Vec<Place>, Spent> {
    let components = &network.components;
    let priorities: FxHashSet<GroupId> =
        components.iter().flat_map(|component| &component.priorities).copied().collect();
    let rules: Vec<_> = Place::all(network).collect();
    let mut offers: FxHashMap<Party, Offer> = FxHashMap::default();
    // For each rule, how many of its parties have not been offered. An opaque component may offer anything.
    let mut missing = vec![0; rules.len()];
    for (number, (_, rule)) in rules.iter().enumerate() {
        for &party in rule.parties.iter().filter(|party| !components[party.component.index()].is_opaque) {
            offers.entry(party).or_default().waiting.push(number);
            missing[number] += 1;
        }
    }

    let mut is_reached: Vec<Vec<bool>> =
        components.iter().map(|component| vec![false; component.lts().state_count()]).collect();
    let mut pending: Vec<(ComponentId, StateId)> = (0..components.len())
        .filter(|&number| !components[number].is_opaque)
        .map(|number| (ComponentId::new(number), Lts::INITIAL))
        .collect();
    while let Some((component, state)) = pending.pop() {
        if std::mem::replace(&mut is_reached[component.index()][state.index()], true) {
            continue;
        }
        budget.poll()?;
        for edge in components[component.index()].lts().edges(state) {
            let Some(offer) = offers.get_mut(&Party { component, event: edge.event }) else { continue };
            if !offer.is_accepted {
                offer.targets.push(edge.target);
            } else if !is_reached[component.index()][edge.target.index()] {
                pending.push((component, edge.target));
            }
            for number in std::mem::take(&mut offer.waiting) {
                missing[number] -= 1;
                let (place, rule) = rules[number];
                // A priority only asks whether its rules are enabled.
                if missing[number] > 0 || place.group.is_some_and(|group| priorities.contains(&group)) {
                    continue;
                }
                for party in &rule.parties {
                    if let Some(offer) = offers.get_mut(party) {
                        offer.is_accepted = true;
                        pending.extend(offer.targets.drain(..).map(|target| (party.component, target)));
                    }
                }
            }
        }
    }
    Ok(rules.iter().zip(missing).filter(|entry| entry.1 > 0).map(|(entry, _)| entry.0).collect())
}
