//! The threads that may have a move, kept up to date along a run. A step then costs the same however many wait.
//!
//! A move becomes possible only when one of its threads has just moved. So it is enough to wake those, and to let a
//! thread sleep once it is found to have no move.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::machine::{Machine, Move, State};
use crate::occam::ir::{ChannelId, ThreadId};

#[derive(Default)]
pub struct Agenda {
    pub awake: IndexSet<ThreadId, FxBuildHasher>,
    /// The channels that each thread waits on, with whether it sends.
    ends: Vec<Vec<(ChannelId, bool)>>,
    waiting: FxHashMap<(ChannelId, bool), Vec<ThreadId>>,
}

impl Agenda {
    pub fn of(machine: &Machine, state: &State) -> Agenda {
        let mut agenda = Agenda { ends: vec![Vec::new(); state.nodes.len()], ..Agenda::default() };
        for thread in machine.threads() {
            agenda.wake(machine, state, thread);
        }
        machine.charge(state.nodes.len());
        agenda
    }

    /// After it has moved.
    pub fn wake(&mut self, machine: &Machine, state: &State, thread: ThreadId) {
        let ends = &mut self.ends[thread.index()];
        for end in ends.drain(..) {
            self.waiting.entry(end).or_default().retain(|other| *other != thread);
        }
        for ready in machine.ready(state, thread) {
            let Some(channel) = ready.channel else { continue };
            let end = (channel, ready.guard.offer.is_send());
            ends.push(end);
            self.waiting.entry(end).or_default().push(thread);
        }
        self.awake.insert(thread);
    }

    /// Those that it takes part in, priority apart. If there are none it sleeps.
    pub fn moves(&mut self, machine: &Machine, state: &State, thread: ThreadId) -> Vec<Move> {
        let mut threads = vec![thread];
        for &(channel, is_send) in &self.ends[thread.index()] {
            threads.extend(self.waiting.get(&(channel, !is_send)).into_iter().flatten());
        }
        threads.sort_unstable();
        threads.dedup();
        let mut moves = machine.solos(state, thread);
        if threads.len() > 1 {
            let exchanges = machine.exchanges(state, threads.into_iter());
            moves.extend(exchanges.into_iter().filter(|it| it.threads().any(|party| party.0 == thread)));
        }
        if moves.is_empty() {
            self.awake.swap_remove(&thread);
        }
        moves
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::hash::BuildHasher;

    use super::*;
    use crate::budget::Budget;
    use crate::engines::local::Property;
    use crate::occam::abstraction::Relevance;
    use crate::occam::load;
    use crate::occam::tests::generate;

    fn hashes(moves: Vec<Move>) -> HashSet<u64> {
        moves.iter().map(|it| FxBuildHasher.hash_one(it)).collect()
    }

    #[test]
    fn the_threads_that_are_awake_have_all_the_moves() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("random.occ");
        let budget = Budget::unlimited();
        for seed in 0..100 {
            std::fs::write(&path, generate::source(&generate::program(seed))).unwrap();
            let (options, settings, mut sources) = Default::default();
            let loaded = load(&path, None, &options, Property::Deadlock, &settings, &mut sources, &budget);
            let program = loaded.ok().unwrap();
            let machine = Machine::new(&program, &Relevance::of(&program, &budget).unwrap(), &budget);
            let Some(mut state) = machine.start() else { continue };
            let mut agenda = Agenda::of(&machine, &state);
            let mut random = fastrand::Rng::with_seed(seed);
            for _ in 0..30 {
                let awake = agenda.awake.clone().into_iter();
                let moves = awake.flat_map(|thread| agenda.moves(&machine, &state, thread)).collect();
                assert_eq!(hashes(moves), hashes(machine.moves(&state)), "seed {seed}");
                let Some(chosen) = random.choice(machine.moves(&state)) else { break };
                if machine.apply(&mut state, &chosen).is_none() {
                    break;
                }
                for (thread, _) in chosen.threads() {
                    agenda.wake(&machine, &state, thread);
                }
            }
        }
    }
}
