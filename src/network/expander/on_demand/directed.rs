//! The transitions with one given event. No input is listed for them, so a channel may be infinite.

use super::{Instance, OnDemand, Session};
use crate::budget::Spent;
use crate::cspm::compiled::Word;
use crate::event::Event;
use crate::network::expander::{Moves, RuleId, Sparse};

impl<'r> OnDemand<'r> {
    pub fn expand_on(
        &self,
        sparse: &Sparse,
        state: &[u64],
        event: (Word, Event),
        rules: &[RuleId],
        moves: &mut Moves,
    ) {
        self.with_session(|session| {
            session.is_faulty = false;
            if let Err(spent) = self.fire_on(sparse, state, event, rules, session, &mut moves.successors) {
                _ = self.failure.set(spent);
            }
            moves.events.resize(moves.successors.len() / state.len(), event.1);
            if session.is_faulty {
                moves.events.push(Event::FAULT);
                moves.successors.extend_from_slice(state);
            }
        });
    }

    fn fire_on(
        &self,
        sparse: &Sparse,
        state: &[u64],
        event: (Word, Event),
        rules: &[RuleId],
        session: &mut Session<'r>,
        successors: &mut Vec<u64>,
    ) -> Result<(), Spent> {
        let mut firing = self.firing(sparse, state, session)?;
        for &rule in rules {
            let instance = Instance { rule, event: self.demands[rule.index()].class.map(|_| event) };
            if firing.is_enabled(instance)? {
                let start = successors.len();
                successors.extend_from_slice(state);
                firing.fire(instance, successors, start)?;
            }
        }
        Ok(())
    }

    /// The beginnings of the visible events that can happen and are too many to list.
    pub fn unlisted_inputs(&self, sparse: &Sparse, state: &[u64], rules: usize) -> Result<Vec<Word>, Spent> {
        self.with_session(|session| {
            let mut firing = self.firing(sparse, state, session)?;
            let mut beginnings = Vec::new();
            for (number, demand) in self.demands[..rules].iter().enumerate() {
                if let Some(class) = demand.class.filter(|_| demand.event != Event::TAU) {
                    firing.unlisted(RuleId::new(number), class, &mut beginnings)?;
                }
            }
            Ok(beginnings)
        })
    }
}
