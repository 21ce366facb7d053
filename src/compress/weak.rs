//! Delay and weak bisimulation, by signature refinement. Closures are taken over blocks, never over states.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::quotient::Block;
use crate::budget::{Budget, Spent};
use crate::event::Event;
use crate::lts::Lts;

/// Stands for divergence among the blocks that hidden steps reach.
const DIVERGENCE: Block = Block(u32::MAX);

/// The graph must be [`super::quotient::Acyclic`] and minimal up to branching bisimulation. With `trailing`,
/// hidden steps may follow an event as well as precede it. `None` means that there is nothing to gain, or
/// too much to do.
pub fn refine(lts: &Lts, trailing: bool, limit: u64, budget: &Budget) -> Result<Option<Vec<Block>>, Spent> {
    if lts.states().all(|state| lts.is_stable(state)) {
        return Ok(None);
    }
    let mut blocks = vec![Block(0); lts.state_count()];
    let mut count = 1;
    let mut work = 0;
    loop {
        let mut reached: Vec<Vec<Block>> = Vec::with_capacity(blocks.len());
        for state in lts.states() {
            let mut set = vec![blocks[state.index()]];
            for edge in lts.after(state, Event::TAU) {
                set.extend(reached.get(edge.target.index()).map_or(&[DIVERGENCE][..], |set| set));
            }
            work += set.len() as u64;
            if work > limit {
                return Ok(None);
            }
            budget.poll()?;
            reached.push(sorted(set));
        }
        let mut signatures: IndexSet<(Block, Vec<(Event, Block)>), FxBuildHasher> = IndexSet::default();
        let mut next: Vec<Block> = Vec::with_capacity(blocks.len());
        for state in lts.states() {
            let mut signature: Vec<_> =
                reached[state.index()].iter().map(|&block| (Event::TAU, block)).collect();
            for edge in lts.edges(state) {
                let target = edge.target.index();
                match edge.event {
                    Event::TAU => signature
                        .extend(next.get(target).into_iter().flat_map(|block| &signatures[block.index()].1)),
                    event if trailing => {
                        signature.extend(reached[target].iter().map(|&block| (event, block)))
                    }
                    event => signature.push((event, blocks[target])),
                }
            }
            work += signature.len() as u64;
            if work > limit {
                return Ok(None);
            }
            budget.poll()?;
            next.push(Block::new(signatures.insert_full((blocks[state.index()], sorted(signature))).0));
        }
        if signatures.len() == count {
            return Ok(Some(blocks));
        }
        blocks = next;
        count = signatures.len();
    }
}

fn sorted<T: Ord>(mut set: Vec<T>) -> Vec<T> {
    set.sort();
    set.dedup();
    set
}
