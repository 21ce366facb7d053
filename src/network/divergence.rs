//! Which hidden rules could lie on a cycle. Most networks turn out to have none, and then no check needs to
//! look for divergence.
//!
//! In a cycle of the network each component goes round a cycle of its own. So a rule is struck out when one
//! of its parties lies on no cycle of the events that the remaining rules use, until nothing changes.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{ComponentId, Network, Party, Rider, Rule};
use crate::budget::{Budget, Spent};
use crate::event::Event;

/// How many of the remaining rules may do each thing. A group counts once, however many rules use it.
struct Uses<'a> {
    network: &'a Network,
    parties: FxHashMap<Party, isize>,
    /// For each component.
    resets: Vec<isize>,
    groups: Vec<isize>,
    /// The components to look at again, since their counts have changed.
    pending: IndexSet<ComponentId, FxBuildHasher>,
}

impl Uses<'_> {
    /// Counts a rule in, with a `change` of 1, or out, with -1.
    fn count(&mut self, rule: &Rule, change: isize) {
        for &party in &rule.parties {
            *self.parties.entry(party).or_default() += change;
            self.pending.insert(party.component);
        }
        for rider in &rule.riders {
            match rider {
                Rider::AnyOf(group) | Rider::Chase(group) => {
                    let before = self.groups[group.index()];
                    self.groups[group.index()] += change;
                    if before == 0 || before + change == 0 {
                        for member in &self.network.groups[group.index()] {
                            self.count(member, change);
                        }
                    }
                }
                Rider::Reset(components) => {
                    for component in components.clone().map(ComponentId) {
                        self.resets[component.index()] += change;
                        self.pending.insert(component);
                    }
                }
                Rider::Unless(_) => {}
            }
        }
    }

    /// The events on the cycles that the component can go round by the remaining rules.
    fn cyclic_events(&self, component: ComponentId) -> FxHashSet<Event> {
        let lts = self.network.components[component.index()].lts();
        let is_used = |event| self.parties.get(&Party { component, event }).is_some_and(|&count| count > 0);
        let cycles = lts.components(|edge| is_used(edge.event));
        let mut events = FxHashSet::default();
        for state in lts.states() {
            let on_cycle = lts.edges(state).iter().filter(|edge| cycles.of(edge.target) == cycles.of(state));
            events.extend(on_cycle.map(|edge| edge.event));
        }
        events
    }
}

/// For each rule, whether it is hidden and might lie on a hidden cycle.
pub fn cyclic_rules(network: &Network, budget: &Budget) -> Result<Vec<bool>, Spent> {
    let mut alive: Vec<bool> = network.rules.iter().map(|rule| rule.event == Event::TAU).collect();
    let mut rules_of = vec![Vec::new(); network.components.len()];
    let mut uses = Uses {
        network,
        parties: FxHashMap::default(),
        resets: vec![0; network.components.len()],
        groups: vec![0; network.groups.len()],
        pending: IndexSet::default(),
    };
    for (number, rule) in network.rules.iter().enumerate().filter(|entry| alive[entry.0]) {
        budget.poll()?;
        uses.count(rule, 1);
        for party in &rule.parties {
            rules_of[party.component.index()].push((number, party.event));
        }
    }
    while let Some(component) = uses.pending.pop() {
        budget.poll()?;
        let rules = &mut rules_of[component.index()];
        rules.retain(|&(number, _)| alive[number]);
        if uses.resets[component.index()] > 0 || rules.is_empty() {
            continue;
        }
        let cyclic = uses.cyclic_events(component);
        for &(number, _) in rules.iter().filter(|(_, event)| !cyclic.contains(event)) {
            alive[number] = false;
            uses.count(&network.rules[number], -1);
        }
    }
    Ok(alive)
}

/// The network with only the rules that a hidden cycle could use, if there are any.
pub fn cyclic_part(network: &Network, budget: &Budget) -> Result<Option<Network>, Spent> {
    let cyclic = network.rules.iter().zip(cyclic_rules(network, budget)?).filter(|entry| entry.1);
    let rules: Vec<Rule> = cyclic.map(|entry| entry.0.clone()).collect();
    Ok((!rules.is_empty()).then(|| Network {
        rules,
        components: network.components.clone(),
        groups: network.groups.clone(),
        start: Vec::new(),
    }))
}
