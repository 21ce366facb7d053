//! Deadlock freedom of every net that comes from one by repeating a block of its components.
//!
//! `layout` finds the block. `sweep` looks for a state, at any size, that is stuck and agrees with the views of all pairs.
//! Each such candidate is refuted by a trap or a conserved count that treats all blocks alike, and so holds at every size.

mod layout;
mod sweep;

pub use layout::{Family, Member, Zone};

use super::certificate::Fact;
use super::linear::Firings;
use super::net::Net;
use super::recheck::is_invariant;
use super::traps::Traps;
use crate::budget::{Allowance, GaveUp};
use crate::lts::StateId;
use crate::network::ComponentId;
use sweep::Sweep;

/// The most invariants that are tried.
const FACT_LIMIT: usize = 48;
/// The most conserved counts that are looked at for one candidate.
const COUNT_TRIALS: usize = 32;

pub enum Conclusion {
    /// By so many invariants.
    Free(usize),
    /// A candidate was left, which has so many more blocks.
    Doubtful(usize),
}

impl Family {
    pub fn prove(&self, allowance: &Allowance) -> Result<Conclusion, GaveUp> {
        let quotient = &self.quotient();
        let traps = Traps::new(quotient);
        let firings = Firings::new(quotient, allowance)?;
        let mut sweep = Sweep::new(self, allowance)?;
        let mut fact_count = 0;
        while let Some(candidate) = sweep.candidate(allowance)? {
            let mut counts = firings.refuting(candidate.iter().copied(), COUNT_TRIALS, allowance)?;
            counts.retain(|weights| is_invariant(quotient, &Fact::Weights(weights.clone())));
            counts.sort_by_key(Vec::len);
            let doubt = Conclusion::Doubtful((candidate.len() - self.net.nodes.len()) / self.block_size());
            if fact_count == FACT_LIMIT {
                return Ok(doubt);
            }
            fact_count += 1;
            if !counts.iter().any(|weights| sweep.add_count(weights)) {
                let trap = least_trap(quotient, &traps, candidate, allowance)?;
                match trap.filter(|trap| is_invariant(quotient, &Fact::Trap(trap.clone()))) {
                    Some(trap) => sweep.add_some_of(&trap),
                    None => return Ok(doubt),
                }
            }
        }
        Ok(Conclusion::Free(fact_count))
    }
}

/// One that the candidate has emptied, with as few waiting states as can be, so that it rules out its like too.
fn least_trap(
    net: &Net,
    traps: &Traps,
    mut avoided: Vec<(ComponentId, StateId)>,
    allowance: &Allowance,
) -> Result<Option<Vec<(ComponentId, StateId)>>, GaveUp> {
    let Some(mut trap) = traps.avoiding(avoided.clone(), allowance)? else { return Ok(None) };
    let mut tried = rustc_hash::FxHashSet::default();
    while let Some(&state) = trap.iter().find(|it| net[it.0].is_waiting[it.1.index()] && tried.insert(**it)) {
        avoided.push(state);
        match traps.avoiding(avoided.clone(), allowance)? {
            Some(smaller) => trap = smaller,
            None => _ = avoided.pop(),
        }
    }
    Ok(Some(trap))
}
