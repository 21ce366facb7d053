//! Runs of the program on its real values, which decide whether a deadlock of the model is one of the program.

mod agenda;
mod bypass;
mod cover;
mod inputs;
mod livelock;
mod machine;
mod partial;
mod report;
mod search;
mod solve;
mod store;

use super::ir::{ChannelId, ThreadId};
pub use livelock::lasso;
pub use machine::{Machine, Move, Picks};
pub use partial::Users;
pub use report::counterexample;
pub use search::{Goal, Search};

/// A communication between two threads.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Exchange {
    pub sender: ThreadId,
    pub receiver: ThreadId,
    pub channel: ChannelId,
    pub tag: usize,
}
