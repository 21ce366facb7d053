//! A head start for strong bisimulation: a hash of each state's behaviour to some depth. Bisimilar states
//! get equal colours, so a collision costs only time. A round is one sequential pass with no table.

use rustc_hash::FxHashSet;

use crate::budget::{Budget, Spent};
use crate::lts::Lts;

const ROUNDS_AT_ONCE: usize = 4;

fn mix(value: u64) -> u64 {
    let product = u128::from(value ^ 0x2d35_8dcc_aa6c_78a5) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

pub fn colours(lts: &Lts, budget: &Budget) -> Result<Vec<u32>, Spent> {
    let (mut colours, mut next) = (vec![0u32; lts.state_count()], vec![0; lts.state_count()]);
    let (mut seen, mask) = (0, if lts.state_count() > 1 << 16 { 15 } else { 0 });
    loop {
        for _ in 0..ROUNDS_AT_ONCE {
            budget.poll()?;
            for (state, colour) in lts.states().zip(&mut next) {
                // The least and the greatest colour after an event do not depend on repeats.
                let runs = lts.edges(state).chunk_by(|a, b| a.event == b.event);
                *colour = runs.fold(0, |hash, run| {
                    let after = run.iter().map(|edge| colours[edge.target.index()]);
                    let (least, most) = after.fold((u32::MAX, 0), |(a, b), c| (a.min(c), b.max(c)));
                    mix(mix(hash ^ u64::from(run[0].event.0)) ^ u64::from(least) << 32 ^ u64::from(most))
                }) as u32;
            }
            std::mem::swap(&mut colours, &mut next);
        }
        let sample: FxHashSet<u32> = colours.iter().copied().filter(|colour| colour & mask == 0).collect();
        if 4 * sample.len() <= 5 * std::mem::replace(&mut seen, sample.len()) {
            return Ok(colours);
        }
    }
}
