//! Which hidden rules could lie on a cycle. Most networks turn out to have none, and then no check needs to
//! look for divergence.
//!
//! In a cycle of the network each component goes round a cycle of its own. So a rule is struck out when one
//! of its parties lies on no cycle of the events that the remaining rules use, until nothing changes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{ComponentId, Network, Party, Rider, Rule};
use crate::budget::{Budget, Spent};
use crate::event::Event;

/// Everything that a rule may move.
#[derive(Default)]
struct Footprint {
    parties: Vec<Party>,
    /// Components that it may reset.
    jumps: Vec<ComponentId>,
}

fn footprint(rule: &Rule, network: &Network, found: &mut Footprint) {
    found.parties.extend(&rule.parties);
    for rider in &rule.riders {
        match rider {
            Rider::AnyOf(group) | Rider::Chase(group) => {
                network.groups[group.index()].iter().for_each(|member| footprint(member, network, found))
            }
            Rider::Reset(components) => found.jumps.extend(components.clone().map(ComponentId)),
            Rider::Unless(_) => {}
        }
    }
}

/// For each rule, whether it is hidden and might lie on a hidden cycle.
pub fn cyclic_rules(network: &Network, budget: &Budget) -> Result<Vec<bool>, Spent> {
    let mut alive: Vec<bool> = network.rules.iter().map(|rule| rule.event == Event::TAU).collect();
    let count = network.components.len();
    let (mut uses, mut jumps, mut rules_of) =
        (FxHashMap::<Party, isize>::default(), vec![0isize; count], vec![Vec::new(); count]);
    let tally = |rule: &Rule, change: isize, uses: &mut FxHashMap<Party, isize>, jumps: &mut [isize]| {
        let mut found = Footprint::default();
        footprint(rule, network, &mut found);
        found.parties.iter().for_each(|&party| *uses.entry(party).or_default() += change);
        found.jumps.iter().for_each(|component| jumps[component.index()] += change);
        found.jumps.extend(found.parties.iter().map(|party| party.component));
        budget.poll().map(|()| found.jumps)
    };
    for (number, rule) in network.rules.iter().enumerate().filter(|entry| alive[entry.0]) {
        tally(rule, 1, &mut uses, &mut jumps)?;
        rule.parties.iter().for_each(|party| rules_of[party.component.index()].push((number, party.event)));
    }
    let mut pending: indexmap::IndexSet<ComponentId> = (0..count).map(ComponentId::new).collect();
    while let Some(component) = pending.pop() {
        budget.poll()?;
        rules_of[component.index()].retain(|entry| alive[entry.0]);
        if jumps[component.index()] > 0 || rules_of[component.index()].is_empty() {
            continue;
        }
        let lts = network.components[component.index()].lts();
        let is_used = |event| uses.get(&Party { component, event }).is_some_and(|&count| count > 0);
        let cycles = lts.components(|edge| is_used(edge.event));
        let on_cycle = |state| {
            let cycles = &cycles;
            lts.edges(state)
                .iter()
                .filter(move |edge| cycles.of(edge.target) == cycles.of(state))
                .map(|edge| edge.event)
        };
        let cyclic: FxHashSet<Event> = lts.states().flat_map(on_cycle).collect();
        for &(number, _) in rules_of[component.index()].iter().filter(|entry| !cyclic.contains(&entry.1)) {
            alive[number] = false;
            pending.extend(tally(&network.rules[number], -1, &mut uses, &mut jumps)?);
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
