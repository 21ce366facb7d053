//! Chases that compute a closure under Horn clauses, as a spy's deductions do.
//!
//! Each component is a fact, unknown in state 0 and known in state 1, and each rule makes one fact known if
//! some others are. Whatever the order, such a chase ends in the least closed set. So steps that only make
//! facts known commute with each other, though each may change any fact.

use super::build::{Choices, Edges};
use crate::lts::StateId;
use crate::network::{Network, Party, Rule};

const UNKNOWN: StateId = StateId(0);
const KNOWN: StateId = StateId(1);

fn state_count(party: &Party, network: &Network) -> usize {
    network.components[party.component.index()].lts().state_count()
}

/// Whether the rule is a Horn clause, or can never fire.
pub fn is_clause(rule: &Rule, network: &Network, choices: &Choices) -> bool {
    let mut conclusions = 0;
    for party in &rule.parties {
        let Some(lists) = choices.get(party) else { return true };
        match (state_count(party, network), &lists[..]) {
            (1, _) => {}
            (2, [edges]) if *edges == [(KNOWN, KNOWN)] => {}
            (2, [edges]) if *edges == [(UNKNOWN, KNOWN)] => conclusions += 1,
            _ => return false,
        }
    }
    conclusions == 1 && rule.riders.is_empty()
}

/// Whether the party is always ready to take these edges, and they leave its fact known.
pub fn only_learns(party: &Party, edges: &Edges, network: &Network) -> bool {
    match state_count(party, network) {
        1 => true,
        2 => *edges == [(UNKNOWN, KNOWN), (KNOWN, KNOWN)],
        _ => false,
    }
}
