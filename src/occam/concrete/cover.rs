//! A search for a concrete run that is guided by coverage. Short random walks start from the states that first reached
//! some statement, and favour the values that have led to new statements before.

use rustc_hash::FxHashMap;

use super::machine::{Move, State};
use super::search::{Search, Visit};
use crate::occam::ir::{NodeId, Program, ThreadId};

/// A walk makes a power of two of choices, up to this power.
const LONGEST_WALK_BITS: u32 = 8;
/// The most steps of a walk, counting those at which there is no choice.
const STEP_LIMIT: usize = 2000;
/// Walks are that much longer again for every so many threads.
const THREADS_PER_WALK: usize = 24;
/// How many moves of one state may end in a run-time error before the walk is given up.
const RETRIES: usize = 64;

/// The statements that have been run, each with the most threads that had stopped by then.
#[derive(Default)]
pub struct Coverage {
    levels: Vec<usize>,
    /// One more than the threads that have stopped.
    level: usize,
    has_grown: bool,
}

impl Coverage {
    pub fn mark(&mut self, node: NodeId) {
        if let Some(level) = self.levels.get_mut(node.index()).filter(|level| **level < self.level) {
            *level = self.level;
            self.has_grown = true;
        }
    }
}

struct Walker {
    random: fastrand::Rng,
    /// The states from which walks start, each with how many have.
    seeds: Vec<(Visit, usize)>,
    /// For each place with a choice, the moves that were made there on the way to new statements.
    favourites: FxHashMap<NodeId, Vec<Move>>,
}

impl Walker {
    /// One that has been used little.
    fn seed(&mut self) -> Visit {
        let drawn = [(); 3].map(|()| self.random.usize(..self.seeds.len()));
        let least = drawn.into_iter().min_by_key(|at| self.seeds[*at].1).unwrap_or(0);
        self.seeds[least].1 += 1;
        self.seeds[least].0.clone()
    }

    fn choose(&mut self, state: &State, thread: ThreadId, moves: &mut Vec<Move>) -> Option<Move> {
        let known = self.favourites.get(&state.nodes[thread.index()]).filter(|_| self.random.u8(..4) > 0);
        let favourite = known.and_then(|known| self.random.choice(known));
        let position = favourite.and_then(|favourite| moves.iter().position(|it| it == favourite));
        let position = position.or_else(|| self.random.choice(0..moves.len()))?;
        Some(moves.swap_remove(position))
    }

    fn remember(&mut self, choices: &[(NodeId, Move)]) {
        for (node, chosen) in choices {
            let known = self.favourites.entry(*node).or_default();
            if !known.contains(chosen) {
                known.push(chosen.clone());
            }
        }
    }
}

fn mover(chosen: &Move) -> ThreadId {
    match *chosen {
        Move::Exchange(exchange, _) => exchange.sender,
        Move::Guard { thread, .. } | Move::Pick { thread, .. } => thread,
    }
}

fn starts_fork(program: &Program, state: &State, chosen: &Move) -> bool {
    let Move::Exchange(exchange, _) = chosen else { return false };
    let receiver = &program[exchange.receiver];
    receiver.is_forked && receiver.idle == Some(state.nodes[exchange.receiver.index()])
}

impl Search<'_> {
    pub fn cover(&mut self, effort: u64) -> Option<Vec<Move>> {
        let start = self.begin(effort).filter(|_| !self.is_exhausted)?;
        let levels = vec![0; self.machine.program.nodes.len()];
        self.machine.coverage.replace(Coverage { levels, ..Coverage::default() });
        let mut walker = Walker {
            random: fastrand::Rng::with_seed(0),
            seeds: vec![(start, 0)],
            favourites: FxHashMap::default(),
        };
        let mut run = None;
        while run.is_none() && self.can_go_on() {
            let guided = self.furthest.clone().filter(|_| walker.random.u8(..4) == 0);
            let seed = guided.unwrap_or_else(|| walker.seed());
            run = self.walk(seed, &mut walker);
        }
        self.machine.coverage.take();
        run
    }

    fn walk(&mut self, mut visit: Visit, walker: &mut Walker) -> Option<Vec<Move>> {
        let machine = self.machine;
        let mut kept = self.moves.len();
        let mut choices = Vec::new();
        let mut last = None;
        // A large network takes longer to come to rest.
        let scale = 1 + machine.program.threads.len() / THREADS_PER_WALK;
        let mut choices_left = 1u32 << walker.random.u32(2..=LONGEST_WALK_BITS + scale.ilog2());
        for _ in 0..STEP_LIMIT * scale {
            let mut moves = self.can_go_on().then(|| machine.moves(&visit.state))?;
            if let Some(run) = self.arrival(&visit, &moves) {
                return Some(run);
            }
            machine.heed_priorities(&visit.state, &mut moves);
            let is_fork = |it: &Move| starts_fork(machine.program, &visit.state, it);
            if self.postpones_forks && !moves.iter().all(is_fork) {
                moves.retain(|it| !is_fork(it));
            }
            choices_left -= u32::from(moves.len() > 1);
            if choices_left == 0 {
                break;
            }
            // A thread mostly keeps its turn, since a rare path through it is several choices long.
            let keeps_turn = |thread: &ThreadId| moves.iter().any(|it| mover(it) == *thread);
            let mut movers = Vec::from_iter(moves.iter().map(mover));
            movers.dedup();
            last = last.filter(keeps_turn).filter(|_| walker.random.u8(..8) > 0);
            let Some(thread) = last.or_else(|| walker.random.choice(movers)) else { break };
            last = Some(thread);
            moves.retain(|it| mover(it) == thread);
            let has_choice = moves.len() > 1;
            machine.coverage.borrow_mut().level = 1 + self.goal.stopped(&visit.state);
            let node = visit.state.nodes[thread.index()];
            let next = (0..RETRIES).find_map(|_| {
                let chosen = walker.choose(&visit.state, thread, &mut moves)?;
                machine.charge(4 + visit.state.store.len() / 16);
                Some((self.step(visit.clone(), chosen.clone())?, chosen))
            });
            let Some((next, chosen)) = next else { break };
            visit = next;
            choices.extend(has_choice.then_some((node, chosen)));
            if std::mem::take(&mut machine.coverage.borrow_mut().has_grown) {
                walker.remember(&choices[choices.len().saturating_sub(3)..]);
                walker.seeds.push((visit.clone(), 0));
                machine.charge(visit.state.store.len() / 2);
                kept = self.moves.len();
            }
        }
        machine.charge(1);
        self.moves.truncate(kept);
        None
    }
}
