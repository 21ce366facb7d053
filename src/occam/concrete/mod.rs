//! Runs of the program on its real values, which decide whether a deadlock of the model is one of the program.

mod inputs;
mod machine;
mod report;
mod search;

use super::ir::{ChannelId, ThreadId};
pub use machine::Machine;
pub use report::counterexample;
pub use search::{Goal, Search};

/// A communication between two threads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Exchange {
    pub sender: ThreadId,
    pub receiver: ThreadId,
    pub channel: ChannelId,
    pub tag: usize,
}
