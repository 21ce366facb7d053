//! What a search of a network costs, so that engines can be given like shares of time without looking at a clock.

use super::expander::Layout;
use super::{Network, Thresholds};

// These are rough nanoseconds of one thread.

/// The unit of work: a transition of a small network, with its part of the cost of a state.
const UNIT: u64 = 24;
/// To store a state, and to look at each of its components.
const STATE: u64 = 40;
const COMPONENT: u64 = 4;
/// For each word of a transition's target, and besides if the rules cannot be fired in parallel.
const WORD: u64 = 8;
const SPARSE: u64 = 30;
/// A state costs this many times as much if a stubborn set is sought in it.
const STUBBORN: u64 = 4;

#[derive(Clone, Copy)]
pub struct Prices {
    state: u64,
    transition: u64,
}

impl Prices {
    pub fn of(network: &Network, thresholds: &Thresholds) -> Prices {
        let is_sparse = network.rules.len() > thresholds.dense || network.has_programs();
        Prices {
            state: STATE + COMPONENT * network.components.len() as u64,
            transition: WORD * Layout::new(network, 0).words as u64 + if is_sparse { SPARSE } else { 0 },
        }
    }

    pub fn with_stubborn_sets(self) -> Prices {
        Prices { state: STUBBORN * self.state, ..self }
    }

    /// Each target takes so many nanoseconds more.
    pub fn with_representatives(self, cost: u64) -> Prices {
        Prices { transition: self.transition + cost, ..self }
    }

    pub fn work(self, states: u64, transitions: u64) -> u64 {
        (states * self.state + transitions * self.transition).div_ceil(UNIT)
    }
}
