//! Where the visited states are kept.

use std::borrow::Cow;

use super::worker::{Context, Level};
use crate::budget::Spent;

/// The levels of a breadth-first search. The last is the frontier. Levels are read in parts, which any thread
/// may ask for, so that none has to fit in memory.
pub(super) trait Store: Send + Sync {
    /// Adds the successors of the frontier that are new, as the next level.
    fn advance(&mut self, level: &Level) -> Result<(), Spent>;

    fn frontier_parts(&self) -> usize;

    fn frontier_part(&self, part: usize, context: &Context) -> Result<Cow<'_, [u64]>, Spent>;

    fn level_parts(&self, depth: usize) -> usize;

    /// The parts come in the order of their keys.
    fn level_part(&self, depth: usize, part: usize, context: &Context) -> Result<Cow<'_, [u64]>, Spent>;

    /// Whether [`Store::spill`] would make room, after `advance` has run out of memory.
    fn can_spill(&self, context: &Context) -> bool;

    /// Keeps only so many levels, and those on disk. Gives the store that has them, if it is another.
    fn spill(&mut self, levels: usize, context: &Context) -> Result<Option<Box<dyn Store>>, Spent>;
}
