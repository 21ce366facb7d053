//! What carries messages between ranks.

use super::Rank;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Few messages, which are taken at once.
    Control,
    /// Many, which wait with the sender until the receiver is ready for them.
    States,
}

/// No call waits. The messages of one sender in one lane arrive in order.
pub trait Transport: Send {
    fn rank(&self) -> Rank;

    fn size(&self) -> usize;

    /// The ranks on this machine, itself included.
    fn neighbours(&self) -> usize;

    fn send(&mut self, to: Rank, lane: Lane, words: Vec<u64>);

    /// Whether at least so many of the messages that it has sent are yet to be taken.
    fn has_backlog(&mut self, lane: Lane, count: usize) -> bool;

    fn receive(&mut self, lane: Lane) -> Option<(Rank, Vec<u64>)>;

    /// Ends all ranks with a failure status.
    fn abort(self: Box<Self>);
}
