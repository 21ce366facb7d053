//! A head start for strong bisimulation: a hash of each state's behaviour to some depth. Bisimilar states
//! get equal colours, so a collision costs only time. A round is one sequential pass with no table.

use rustc_hash::FxHashSet;

use crate::budget::{Budget, Spent};
use crate::lts::{Lts, StateId};

const ROUNDS_AT_ONCE: usize = 6;
/// Fewer states than this are not worth a thread.
const GRAIN: usize = 1 << 16;

fn mix(value: u64) -> u64 {
    let product = u128::from(value ^ 0x2d35_8dcc_aa6c_78a5) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

fn recolour(lts: &Lts, colours: &[u32], first: usize, next: &mut [u32]) {
    for (state, colour) in (first..).map(StateId::new).zip(next) {
        // Neither a union of sparse bit patterns nor a minimum depends on order or repeats.
        let (bits, least) = lts.edges(state).iter().fold((0, u64::MAX), |(bits, least), edge| {
            let hash = mix(u64::from(edge.event.0) << 32 | u64::from(colours[edge.target.index()]));
            (bits | hash & hash.rotate_left(21) & hash.rotate_left(43), least.min(hash))
        });
        *colour = mix(bits ^ least) as u32;
    }
}

pub fn colours(lts: &Lts, budget: &Budget) -> Result<Vec<u32>, Spent> {
    let mut colours = vec![0u32; lts.state_count()];
    let mut next = vec![0; lts.state_count()];
    let mut seen = 0;
    let mask = if lts.state_count() > GRAIN { 15 } else { 0 };
    let share = lts.state_count().div_ceil(budget.threads()).max(GRAIN);
    loop {
        for _ in 0..ROUNDS_AT_ONCE {
            budget.poll()?;
            std::thread::scope(|scope| {
                let colours = &colours;
                let mut parts = next.chunks_mut(share).enumerate();
                let own = parts.next();
                for (part, next) in parts {
                    _ = scope.spawn(move || recolour(lts, colours, part * share, next))
                }
                if let Some((_, next)) = own {
                    recolour(lts, colours, 0, next);
                }
            });
            std::mem::swap(&mut colours, &mut next);
        }
        let sample: FxHashSet<u32> = colours.iter().copied().filter(|colour| colour & mask == 0).collect();
        if 6 * sample.len() <= 7 * std::mem::replace(&mut seen, sample.len()) {
            return Ok(colours);
        }
    }
}
