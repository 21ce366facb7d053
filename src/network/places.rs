//! Where the components of a network are at the places that a property names with `at`.

use rustc_hash::FxHashMap;

use super::{Network, Origin};
use crate::budget::{Budget, Spent};
use crate::cspm::eval::Evaluator;
use crate::process::Processes;

/// The components that can be at a place, each with whether it is there in each of its states.
pub type Visitors = Vec<(usize, Vec<bool>)>;

/// For each place. It looks only at tables of terms.
pub fn places(
    network: &Network,
    processes: &Processes<Evaluator>,
    budget: &Budget,
) -> Result<Vec<Visitors>, Spent> {
    let mut places = vec![Vec::new(); processes.definitions.watches.len()];
    if places.is_empty() {
        return Ok(places);
    }
    for (number, component) in network.components.iter().enumerate() {
        let Origin::Terms { states, .. } = &component.machine.origin else { continue };
        let mut found = FxHashMap::default();
        for (state, &term) in states.iter().enumerate() {
            budget.poll()?;
            for mark in processes.marks(term) {
                found.entry(mark).or_insert_with(|| vec![false; states.len()])[state] = true;
            }
        }
        for (mark, states) in found {
            places[mark].push((number, states));
        }
    }
    Ok(places)
}
