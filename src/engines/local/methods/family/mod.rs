//! Deadlock freedom of every net that comes from one by repeating a block of its components.
//!
//! `layout` finds the block. `sweep` looks for a state, at any size, that is stuck and agrees with the views of all pairs.
//! Each such candidate is refuted by a trap or a conserved count that treats all blocks alike, and so holds at every size.

mod layout;
mod sweep;

pub use layout::{Family, Member, Zone};

use super::certificate::Fact;
use super::linear::Firings;
use super::recheck::is_invariant;
use super::traps::Traps;
use crate::budget::{Allowance, GaveUp};
use sweep::Sweep;

/// The most invariants that are tried.
const FACT_LIMIT: usize = 48;
/// The most conserved counts that are looked at for one candidate.
const COUNT_TRIALS: usize = 32;

pub enum Conclusion {
    Free { traps: usize, counts: usize },
    /// A candidate was left, which has so many more blocks.
    Doubtful(usize),
}

impl Family {
    pub fn prove(&self, allowance: &Allowance) -> Result<Conclusion, GaveUp> {
        let quotient = &self.quotient();
        let traps = Traps::new(quotient);
        let firings = Firings::new(quotient, allowance)?;
        let mut sweep = Sweep::new(self, allowance)?;
        let mut trap_count = 0;
        let mut count_count = 0;
        while let Some(candidate) = sweep.candidate(allowance)? {
            let mut counts = firings.refuting(candidate.iter().copied(), COUNT_TRIALS, allowance)?;
            counts.retain(|weights| is_invariant(quotient, &Fact::Weights(weights.clone())));
            counts.sort_by_key(Vec::len);
            let trap = traps.avoiding(candidate.clone(), allowance)?;
            let extra = (candidate.len() - self.net.nodes.len()) / self.block_size();
            if trap_count + count_count == FACT_LIMIT {
                return Ok(Conclusion::Doubtful(extra));
            } else if let Some(trap) = trap.filter(|trap| is_invariant(quotient, &Fact::Trap(trap.clone()))) {
                sweep.add_some_of(&trap);
                trap_count += 1;
            } else if counts.iter().any(|weights| sweep.add_count(weights)) {
                count_count += 1;
            } else {
                return Ok(Conclusion::Doubtful(extra));
            }
        }
        Ok(Conclusion::Free { traps: trap_count, counts: count_count })
    }
}
