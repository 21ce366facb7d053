//! Evidence that a net is never stuck, which `recheck` can verify without searching for anything.

use super::net::RuleId;
use crate::event::Event;
use crate::lts::StateId;
use crate::network::ComponentId;

#[derive(Clone, Debug)]
pub enum Certificate {
    Ranking(Ranking),
    Refutation(Refutation),
    /// Pieces, each never stuck alone, that are joined in a forest by links without conflict.
    Pieces(Vec<(Vec<ComponentId>, Certificate)>),
}

/// No cycle of ungranted requests can occur.
#[derive(Clone, Debug)]
pub struct Ranking {
    /// For each component and state. No request leads to a higher class.
    pub ranks: Vec<Vec<Rank>>,
    /// For each component and edge, whether it counts as the end of a round.
    pub markers: Vec<Vec<bool>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Rank {
    pub class: u32,
    /// Within a class, a request goes down in `height + scale * rounds`. With no scale, it must flash.
    pub scale: Option<i64>,
    pub height: i64,
}

/// Clauses that hold in every reachable stuck state, and contradict each other.
#[derive(Clone, Debug, Default)]
pub struct Refutation {
    pub atoms: Vec<(ComponentId, Atom)>,
    pub facts: Vec<Fact>,
    pub clauses: Vec<(Vec<Literal>, Reason)>,
}

/// Something said of the state of one component.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    In(StateId),
    /// Its state has this number or a lower one.
    UpTo(StateId),
    Offers(Event),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Literal {
    pub atom: u32,
    pub holds: bool,
}

impl std::ops::Not for Literal {
    type Output = Literal;

    fn not(self) -> Literal {
        Literal { holds: !self.holds, ..self }
    }
}

#[derive(Clone, Debug)]
pub enum Fact {
    /// The group's states are among those of its view.
    View(Vec<ComponentId>),
    /// Some component is always in one of these states.
    Trap(Vec<(ComponentId, StateId)>),
    /// The weights of the components' states always add up to 0. Other components weigh nothing.
    Weights(Vec<(ComponentId, Vec<i64>)>),
}

#[derive(Clone, Copy, Debug)]
pub enum Reason {
    /// It is true of every waiting state of the component.
    Local(ComponentId),
    /// Otherwise the rule would be enabled.
    Blocked(RuleId),
    /// Some component is in a suspect state.
    Suspects,
    Fact(usize),
    /// Unit propagation from earlier clauses.
    Derived,
}

impl Certificate {
    /// The most components that it composes at once.
    pub fn largest_group(&self) -> usize {
        match self {
            Certificate::Ranking(ranking) => ranking.ranks.len().min(2),
            Certificate::Refutation(refutation) => refutation
                .facts
                .iter()
                .map(|fact| if let Fact::View(members) = fact { members.len() } else { 1 })
                .max()
                .unwrap_or(1),
            Certificate::Pieces(pieces) => {
                pieces.iter().map(|piece| piece.1.largest_group()).fold(2, usize::max)
            }
        }
    }
}
