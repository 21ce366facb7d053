//! The threads of a concrete state that can never move again.

use rustc_hash::FxHashMap;

use super::machine::{Machine, Move, State};
use crate::occam::abstraction::Abstraction;
use crate::occam::ir::{ChannelId, Program, ThreadId};

/// The threads that may ever send on each channel, and those that may receive.
pub struct Users(FxHashMap<(ChannelId, bool), Vec<ThreadId>>);

impl Users {
    pub fn of(program: &Program, abstraction: &Abstraction) -> Users {
        let mut users = FxHashMap::<_, Vec<_>>::default();
        let nodes = std::collections::BTreeSet::from_iter(abstraction.states.iter().map(|state| state.node));
        for node in nodes.into_iter().map(|node| &program[node]) {
            for offer in node.action.guards().iter().map(|guard| &guard.offer) {
                for channel in offer.channel().into_iter().flat_map(ChannelId::all_of) {
                    users.entry((channel, offer.is_send())).or_default().push(node.thread);
                }
            }
        }
        Users(users)
    }

    /// Those that have not ended, and wait only for threads that cannot move either. `moves` are all that the state has.
    pub fn stuck(&self, machine: &Machine, state: &State, moves: &[Move]) -> Vec<ThreadId> {
        let mut is_frozen = vec![true; state.nodes.len()];
        let mut waiting_for = vec![Vec::new(); is_frozen.len()];
        for thread in machine.threads() {
            for ready in machine.ready(state, thread) {
                let partners =
                    ready.channel.and_then(|channel| self.0.get(&(channel, !ready.guard.offer.is_send())));
                for partner in partners.into_iter().flatten() {
                    waiting_for[partner.index()].push(thread);
                }
            }
        }
        let mut live = Vec::from_iter(moves.iter().flat_map(Move::threads).map(|party| party.0));
        while let Some(thread) = live.pop() {
            if std::mem::take(&mut is_frozen[thread.index()]) {
                live.append(&mut waiting_for[thread.index()]);
            }
        }
        machine
            .threads()
            .filter(|&it| is_frozen[it.index()] && !machine.program.may_rest(state.nodes[it.index()]))
            .collect()
    }
}
