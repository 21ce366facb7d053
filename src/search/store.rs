//! Where the visited states are kept.

use std::borrow::Cow;

use super::Space;
use super::worker::{Context, Tally};
use crate::budget::Spent;

/// The levels of a breadth-first search. The last is the frontier. Levels are read in parts, which any thread
/// may ask for, so that none has to fit in memory.
pub(super) trait Store: Send + Sync {
    /// Adds the successors of the frontier that are new, as the next level. The frontier has `size` states.
    fn advance(
        &mut self,
        space: &dyn Space,
        size: u64,
        context: &Context,
        tally: &Tally,
    ) -> Result<(), Spent>;

    fn frontier_parts(&self) -> usize;

    fn frontier_part(&self, part: usize, context: &Context) -> Result<Cow<'_, [u64]>, Spent>;

    fn level_parts(&self, depth: usize) -> usize;

    /// The parts come in the order of their keys.
    fn level_part(&self, depth: usize, part: usize, context: &Context) -> Result<Cow<'_, [u64]>, Spent>;

    /// After `advance` has run out of memory, a store with more room and the same levels, if there is one.
    fn overflow(&mut self, _context: &Context) -> Result<Option<Box<dyn Store>>, Spent> {
        Ok(None)
    }
}
