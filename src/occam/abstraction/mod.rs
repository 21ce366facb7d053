//! Each thread as a finite graph that can do all that the thread can: its states are a node and intervals for the
//! tracked cells that are live there.

mod classes;
mod decide;
mod explore;
mod liveness;
mod precision;
mod relevance;

use super::evaluate::Sparse;
use super::interval::Interval;
use super::ir::{Action, ChannelId, NodeId, Program, Slot, ThreadId, VariableId};
use crate::budget::{Budget, Spent};
use crate::diagnostic::Diagnostic;
pub use explore::{abstract_program, try_abstraction};
pub use precision::Precision;
pub use relevance::Relevance;
use std::collections::BTreeSet;

id!(StateId);
id!(
    /// An internal choice of states.
    ChoiceId
);
id!(LetterId);

pub struct Abstraction {
    pub states: Vec<State>,
    /// An empty one never comes to rest: it loops, or has a run-time error.
    pub choices: Vec<Vec<StateId>>,
    pub letters: Vec<Letter>,
    /// By thread.
    pub starts: Vec<ChoiceId>,
    /// Tracked variables that had too many values for all to be kept.
    pub widened: BTreeSet<VariableId>,
    /// The tracked variable that multiplies the states most.
    pub costliest: Option<VariableId>,
    /// Statements that are certain to fail in some state.
    pub errors: BTreeSet<NodeId>,
    /// By node.
    pub is_reached: Vec<bool>,
    /// The gaps that it reaches. While there is one, it leaves out runs of the program and proves nothing.
    pub gaps: BTreeSet<NodeId>,
}

impl Abstraction {
    /// Why the first gap that it reaches cannot be modelled.
    pub fn gap<'p>(&self, program: &'p Program) -> Option<&'p Diagnostic> {
        program.gap(*self.gaps.first()?)
    }

    /// A statement that always fails, with a communication that is never reached because of that.
    pub fn fatal_error(&self, program: &Program) -> Option<(NodeId, NodeId)> {
        let mut is_seen = self.is_reached.clone();
        for &error in &self.errors {
            let Action::Assign { next, .. } = program[error].action else { continue };
            let mut pending = vec![next];
            while let Some(node) = pending.pop() {
                if std::mem::replace(&mut is_seen[node.index()], true) {
                    continue;
                }
                if program[node].action.guards().iter().any(|guard| guard.offer.channel().is_some()) {
                    return Some((error, node));
                }
                pending.extend(program[node].action.successors());
            }
        }
        None
    }

    /// Gives each state the communications of all that it can come to silently. The traces stay the same, and only
    /// communication can then go on for ever.
    pub fn drop_silent_steps(&mut self, budget: &Budget) -> Result<(), Spent> {
        for state in 0..self.states.len() {
            let mut seen = BTreeSet::from([state]);
            let mut pending = vec![state];
            let mut kept = BTreeSet::new();
            while let Some(reached) = pending.pop() {
                budget.poll()?;
                for &(label, choice) in &self.states[reached].transitions {
                    let nexts = self.choices[choice.index()].iter().map(|next| next.index());
                    match label {
                        Label::Silent => pending.extend(nexts.filter(|&next| seen.insert(next))),
                        _ => _ = kept.insert((label, choice)),
                    }
                }
            }
            self.states[state].transitions = kept.into_iter().collect();
        }
        Ok(())
    }
}

/// A thread at rest, at an ALT or at its end; or at a test, which it leaves by a silent step.
pub struct State {
    pub node: NodeId,
    pub store: Sparse,
    pub transitions: Vec<(Label, ChoiceId)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    Outer {
        channel: ChannelId,
        tag: usize,
    },
    Send(LetterId),
    Receive(LetterId),
    /// SKIP or a timeout.
    Silent,
}

/// A message with what is known of its values, as far as a reader needs them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Letter {
    pub sender: ThreadId,
    pub channel: ChannelId,
    pub tag: usize,
    pub values: Vec<(Slot, Interval)>,
}
