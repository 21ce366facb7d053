//! A search for a concrete run that is guided by coverage. Short random walks start from the states that first reached
//! some statement, and favour the values that have led to new statements before.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::agenda::Agenda;
use super::machine::{Move, State};
use super::search::{Search, Visit};
use crate::occam::ir::{NodeId, Program, ThreadId};

/// A walk has a power of two of steps, between these powers. About as much time is spent on each length.
const WALK_BITS: RangeInclusive<u32> = 5..=18;
/// The most steps that a thread goes on for without a choice, before they count.
const FREE_STEPS: usize = 2000;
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

/// A state from which walks start.
#[derive(Clone)]
struct Seed {
    visit: Visit,
    /// The thread that had just done something new.
    finder: Option<ThreadId>,
    walks: usize,
}

struct Walker {
    random: fastrand::Rng,
    seeds: Vec<Seed>,
    /// For each place with a choice, the moves that were made there on the way to new statements.
    favourites: FxHashMap<NodeId, Vec<Move>>,
}

impl Walker {
    /// One that has been used little.
    fn seed(&mut self) -> Seed {
        let drawn = [(); 3].map(|()| self.random.usize(..self.seeds.len()));
        let least = drawn.into_iter().min_by_key(|at| self.seeds[*at].walks).unwrap_or(0);
        self.seeds[least].walks += 1;
        self.seeds[least].clone()
    }

    /// No walk is much shorter than the work of starting it.
    fn length(&mut self, threads: usize) -> usize {
        let bits = WALK_BITS.start().max(&(threads / 2 + 1).ilog2()) + self.random.u32(..).trailing_zeros();
        1 << bits.min(*WALK_BITS.end())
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
            // Each search of a program takes other turns, but the same ones on every machine.
            random: fastrand::Rng::with_seed(self.machine.work.get()),
            seeds: vec![Seed { visit: start, finder: None, walks: 0 }],
            favourites: FxHashMap::default(),
        };
        let mut run = None;
        while run.is_none() && self.can_go_on() {
            let guided = self.furthest.clone().filter(|_| walker.random.u8(..4) == 0);
            let seed = guided.map_or_else(|| walker.seed(), |visit| Seed { visit, finder: None, walks: 0 });
            run = self.walk(seed, &mut walker);
        }
        self.machine.coverage.take();
        run
    }

    fn walk(&mut self, Seed { mut visit, finder, .. }: Seed, walker: &mut Walker) -> Option<Vec<Move>> {
        let machine = self.machine;
        let mut agenda = Agenda::of(machine, &visit.state);
        let mut kept = self.moves.len();
        let mut choices = Vec::new();
        let mut seeded_at = None;
        let mut last = finder;
        let mut stopped = self.goal.stopped(&visit.state);
        let mut steps_left = walker.length(visit.state.nodes.len());
        let mut free_steps = FREE_STEPS;
        while steps_left > 0 && self.can_go_on() {
            let turn = self.next_turn(&visit.state, &mut agenda, last, &mut walker.random);
            if (turn.is_none() || !self.goal.is_standstill())
                && let Some(run) = self.arrival(&visit, &machine.moves(&visit.state))
            {
                return Some(run);
            }
            let Some((thread, mut moves)) = turn else { break };
            machine.heed_priorities(&visit.state, &mut moves);
            let has_choice = moves.len() > 1;
            match !has_choice && agenda.awake.len() <= 2 && free_steps > 0 {
                true => free_steps -= 1,
                false => steps_left -= 1,
            }
            if moves.is_empty() {
                last = None;
                continue;
            }
            machine.coverage.borrow_mut().level = 1 + stopped;
            let node = visit.state.nodes[thread.index()];
            let next = (0..RETRIES).find_map(|_| {
                let chosen = walker.choose(&visit.state, thread, &mut moves)?;
                machine.charge(visit.state.size());
                Some((self.step(visit.clone(), chosen.clone())?, chosen))
            });
            let Some((next, chosen)) = next else { break };
            visit = next;
            for (party, _) in chosen.threads() {
                agenda.wake(machine, &visit.state, party);
                stopped += usize::from(self.goal.is_stop(visit.state.nodes[party.index()]));
            }
            // A thread mostly keeps its turn, since a rare path through it is several choices long.
            last = Some(thread).filter(|_| walker.random.u8(..8) > 0);
            choices.extend(has_choice.then_some((node, chosen)));
            if std::mem::take(&mut machine.coverage.borrow_mut().has_grown) {
                walker.remember(&choices[choices.len().saturating_sub(3)..]);
                // With no choice since the last seed, this one does all that it would.
                if seeded_at.replace(choices.len()) == Some(choices.len()) {
                    walker.seeds.pop();
                }
                walker.seeds.push(Seed { visit: visit.clone(), finder: Some(thread), walks: 0 });
                machine.charge(16 * visit.state.size());
                kept = self.moves.len();
            }
        }
        machine.charge(1);
        self.moves.truncate(kept);
        None
    }

    /// A thread that can move, with its moves. It is the preferred one if possible.
    fn next_turn(
        &self,
        state: &State,
        agenda: &mut Agenda,
        mut preferred: Option<ThreadId>,
        random: &mut fastrand::Rng,
    ) -> Option<(ThreadId, Vec<Move>)> {
        let mut forks = Vec::new();
        let mut turn = None;
        while turn.is_none() && !agenda.awake.is_empty() {
            let thread = preferred.take().unwrap_or_else(|| agenda.awake[random.usize(..agenda.awake.len())]);
            let moves = agenda.moves(self.machine, state, thread);
            match moves.first() {
                Some(first) if self.postpones_forks && starts_fork(self.machine.program, state, first) => {
                    agenda.awake.swap_remove(&thread);
                    forks.push((thread, moves));
                }
                Some(_) => turn = Some((thread, moves)),
                None => {}
            }
        }
        agenda.awake.extend(forks.iter().map(|fork| fork.0));
        turn.or_else(|| forks.pop())
    }
}
