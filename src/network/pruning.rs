//! Chooses the hidden rules that stubborn sets may prefer.
//!
//! No cycle may consist of preferred rules alone, or something could be put off for ever. It is enough to give
//! up some rules of each cycle. Those in which components contend are seldom stubborn anyway, so they go
//! first, and the reads of values that can no longer change stay.

use rustc_hash::FxHashSet;

use super::divergence::cyclic_rules;
use super::engine::{Layout, Stubborn};
use super::{ComponentId, Network, Party};
use crate::budget::{Budget, Spent};
use crate::event::Event;

/// As [`Stubborn::new`].
pub fn stubborn(
    network: &Network,
    layout: &Layout,
    only_deadlocks: bool,
    budget: &Budget,
) -> Result<Option<Stubborn>, Spent> {
    let is_cyclic = cyclic_rules(network, budget)?;
    if !is_cyclic.contains(&true) {
        return Stubborn::new(network, layout, only_deadlocks, budget);
    }
    let restless = restless_parties(network, budget)?;
    // What is kept of a network is also kept once more of it is hidden.
    let mut exposed = network.clone();
    for (rule, is_cyclic) in exposed.rules.iter_mut().zip(is_cyclic) {
        if is_cyclic && rule.parties.iter().filter(|party| restless.contains(party)).count() > 1 {
            rule.event = Event::FIRST;
        }
    }
    Stubborn::new(&exposed, layout, only_deadlocks, budget)
}

/// Those that are offered in some state which their component can leave.
fn restless_parties(network: &Network, budget: &Budget) -> Result<FxHashSet<Party>, Spent> {
    let mut restless = FxHashSet::default();
    for (component, lts) in (0..).map(ComponentId).zip(network.components.iter().map(|it| it.lts())) {
        for state in lts.states() {
            budget.poll()?;
            let edges = lts.edges(state);
            if edges.iter().any(|edge| edge.target != state) {
                restless.extend(edges.iter().map(|edge| Party { component, event: edge.event }));
            }
        }
    }
    Ok(restless)
}
