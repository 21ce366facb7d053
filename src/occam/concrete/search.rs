//! Bounded searches for a concrete run to a deadlock: along a trace of the model, breadth first, and at random.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::machine::{Machine, Move, State};
use super::{Exchange, Users};
use crate::occam::ir::{ChannelId, NodeId, ThreadId};
use crate::occam::model::Ports;

/// How many states at one point of a trace are tried before the search first backs up.
const FIRST_QUOTA: usize = 500;

/// Roughly, the cells that a state which is kept does not share with the one before it.
const KEPT_CELLS: usize = 256;

/// A state in which nothing can happen but the `inputs`, the program has not ended, and `refused` is not on offer.
pub struct Goal<'g> {
    pub ports: &'g Ports,
    pub inputs: &'g [String],
    pub refused: Option<&'g str>,
    /// With these, it is any state in which some threads are stuck.
    pub users: Option<&'g Users>,
    /// If there are any, in order, a thread must be at one of these STOPs too.
    pub stops: &'g [NodeId],
}

impl Goal<'_> {
    /// How many threads are at its STOPs.
    pub(super) fn stopped(&self, state: &State) -> usize {
        state.nodes.iter().filter(|node| self.is_stop(**node)).count()
    }

    pub(super) fn is_stop(&self, node: NodeId) -> bool {
        self.stops.binary_search(&node).is_ok()
    }

    /// Whether it is reached only where nothing at all can happen.
    pub(super) fn is_standstill(&self) -> bool {
        self.users.is_none() && self.inputs.is_empty()
    }
}

pub struct Search<'s> {
    pub(super) machine: &'s Machine<'s>,
    pub(super) goal: &'s Goal<'s>,
    /// Each move made, with the one before it.
    pub(super) moves: Vec<(Option<usize>, Move)>,
    /// Hashes: a collision only loses a path.
    seen: FxHashSet<u64>,
    /// The state that followed the trace furthest.
    pub(super) furthest: Option<Visit>,
    deadline: u64,
    /// Every state within reach has been seen, so walks would find no more.
    pub(super) is_exhausted: bool,
    /// The threads at which the concrete run left the trace.
    pub suspects: Vec<ThreadId>,
    /// Whether the search by coverage runs a FORK only when nothing else can happen. That keeps the network small
    /// while a rare path is sought.
    pub postpones_forks: bool,
}

#[derive(Clone)]
pub(super) struct Visit {
    pub state: State,
    last: Option<usize>,
}

impl<'s> Search<'s> {
    pub fn new(machine: &'s Machine<'s>, goal: &'s Goal<'s>) -> Self {
        Search {
            machine,
            goal,
            moves: Default::default(),
            seen: Default::default(),
            furthest: None,
            deadline: 0,
            is_exhausted: false,
            suspects: Default::default(),
            postpones_forks: false,
        }
    }

    pub(super) fn begin(&mut self, effort: u64) -> Option<Visit> {
        self.seen.clear();
        let start = self.machine.start().map(|state| Visit { state, last: None });
        self.deadline = self.machine.work.get() + effort;
        start
    }

    pub(super) fn can_go_on(&self) -> bool {
        self.machine.work.get() < self.deadline && self.machine.budget.poll().is_ok()
    }

    fn is_awaited(&self, chosen: &Move) -> bool {
        let Move::Guard { channel: Some(channel), tag, .. } = chosen else { return false };
        !self.goal.inputs.is_empty() && self.goal.inputs.contains(&self.goal.ports.event(*channel, *tag))
    }

    /// The run, if it ends at the goal. `moves` are all that the state has.
    pub(super) fn arrival(&self, visit: &Visit, moves: &[Move]) -> Option<Vec<Move>> {
        let machine = self.machine;
        let state = &visit.state;
        let is_stuck = match self.goal.users {
            Some(users) => !users.stuck(machine, state, moves).is_empty(),
            None => {
                moves.iter().all(|it| self.is_awaited(it))
                    && !machine.threads().all(|it| machine.has_ended(state, it))
            }
        };
        if !is_stuck || !self.goal.stops.is_empty() && self.goal.stopped(state) == 0 {
            return None;
        }
        let is_refused = |channel: ChannelId, tag| {
            machine.program.is_environment(channel)
                && Some(&*self.goal.ports.event(channel, tag)) == self.goal.refused
        };
        let mut offers = machine.threads().flat_map(|thread| machine.ready(state, thread));
        if offers.any(|it| {
            it.channel
                .is_some_and(|channel| it.guard.offer.messages().iter().any(|it| is_refused(channel, it.tag)))
        }) {
            return None;
        }
        let back =
            std::iter::successors(visit.last, |&at| self.moves[at].0).map(|at| self.moves[at].1.clone());
        Some(back.collect::<Vec<_>>().into_iter().rev().collect())
    }

    /// Whether each move is possible in turn, and they end at the goal.
    pub fn is_run(&self, run: &[Move]) -> bool {
        let machine = self.machine;
        let Some(mut state) = machine.start() else { return false };
        for chosen in run {
            let mut moves = machine.moves(&state);
            machine.heed_priorities(&state, &mut moves);
            if !moves.contains(chosen) || machine.apply(&mut state, chosen).is_none() {
                return false;
            }
        }
        let moves = machine.moves(&state);
        self.arrival(&Visit { state, last: None }, &moves).is_some()
    }

    /// Whether the run's trace is short of some output.
    pub fn skips_output(&self, run: &[Move]) -> bool {
        let apply = |mut state, chosen| self.machine.apply(&mut state, chosen).map(|()| state);
        let end = self.machine.start().and_then(|start| run.iter().try_fold(start, apply));
        end.is_some_and(|state| state.has_skipped_output)
    }

    pub(super) fn step(&mut self, mut visit: Visit, chosen: Move) -> Option<Visit> {
        self.machine.apply(&mut visit.state, &chosen)?;
        self.moves.push((visit.last.replace(self.moves.len()), chosen));
        Some(visit)
    }

    /// The new states that the moves lead to, each with whether it was by an exchange.
    fn successors(&mut self, visit: Visit, mut moves: Vec<Move>) -> Vec<(Visit, bool)> {
        self.machine.heed_priorities(&visit.state, &mut moves);
        let count = moves.len();
        let mut all = Vec::new();
        let size = self.machine.program.cells.len().min(KEPT_CELLS)
            + visit.state.store.pages()
            + visit.state.nodes.len() / 4;
        for (visit, chosen) in std::iter::repeat_n(visit, count).zip(moves) {
            if !self.can_go_on() {
                break;
            }
            self.machine.charge(if count > 1 { 4 + size / 2 } else { 4 });
            let is_exchange = matches!(chosen, Move::Exchange(..));
            all.extend(self.step(visit, chosen).map(|next| (next, is_exchange)));
        }
        all
    }

    fn is_new(&mut self, visit: &Visit, position: usize) -> bool {
        self.machine.charge(self.machine.program.cells.len() / 16);
        self.seen.insert(FxBuildHasher.hash_one((&visit.state, position)))
    }

    /// Makes the trace's exchanges in order. Between them, the two threads concerned do what they can alone.
    pub fn follow(&mut self, trace: &[Exchange], effort: u64) -> Option<Vec<Move>> {
        let machine = self.machine;
        let mut queues: Vec<VecDeque<Visit>> = (0..=trace.len()).map(|_| VecDeque::new()).collect();
        let mut tried = vec![0; queues.len()];
        let mut quota = FIRST_QUOTA;
        let mut position = 0;
        let mut reached = 0;
        queues[0].extend(self.begin(effort + 100 * trace.len() as u64));
        while self.can_go_on() {
            let Some(visit) = (tried[position] < quota).then(|| queues[position].pop_front()).flatten()
            else {
                machine.charge(1);
                if position == 0 {
                    position = queues.iter().rposition(|queue| !queue.is_empty())?;
                    quota *= 2;
                } else {
                    position -= 1;
                }
                continue;
            };
            tried[position] += 1;
            let (moves, suspects) = match trace.get(position) {
                Some(next) => (self.towards(&visit.state, next), vec![next.sender, next.receiver]),
                None => {
                    let mut moves = machine.moves(&visit.state);
                    if let Some(run) = self.arrival(&visit, &moves) {
                        return Some(run);
                    }
                    moves.retain(|it| !self.is_awaited(it));
                    let suspects = moves.iter().flat_map(Move::threads).map(|party| party.0).collect();
                    moves.retain(|it| !matches!(it, Move::Exchange(..)));
                    // Each thread must come to a stop, and the order does not matter.
                    let first = moves.first().and_then(|it| it.threads().next()).map(|party| party.0);
                    moves.retain(|it| {
                        machine.program.has_priorities
                            || self.goal.users.is_some()
                            || it.threads().all(|party| Some(party.0) == first)
                    });
                    (moves, suspects)
                }
            };
            let is_straight = matches!(moves[..], [Move::Exchange(..)]);
            if position >= reached && !is_straight {
                reached = position;
                self.suspects = suspects;
                self.furthest = Some(visit.clone());
            }
            let from = position;
            for (next, is_exchange) in self.successors(visit, moves) {
                let to = from + usize::from(is_exchange);
                if is_straight || self.is_new(&next, to) {
                    queues[to].push_back(next);
                    position = position.max(to);
                }
            }
        }
        None
    }

    fn towards(&self, state: &State, next: &Exchange) -> Vec<Move> {
        let machine = self.machine;
        let pair = [next.sender, next.receiver];
        let is_ready =
            |thread| machine.ready(state, thread).iter().any(|it| it.channel == Some(next.channel));
        if let Some(late) = pair.into_iter().find(|thread| !is_ready(*thread)) {
            return machine.solos(state, late);
        }
        let mut moves = machine.exchanges(state, pair.into_iter());
        moves.retain(|it| matches!(it, Move::Exchange(exchange, _) if exchange == next));
        moves.extend(pair.into_iter().flat_map(|thread| machine.solos(state, thread)));
        moves
    }

    pub fn breadth_first(&mut self, effort: u64) -> Option<Vec<Move>> {
        let mut queue = VecDeque::from([self.begin(effort)?]);
        while let Some(visit) = queue.pop_front().filter(|_| self.can_go_on()) {
            let moves = self.machine.moves(&visit.state);
            if let Some(run) = self.arrival(&visit, &moves) {
                return Some(run);
            }
            let next = self.successors(visit, moves).into_iter().map(|entry| entry.0);
            queue.extend(next.filter(|visit| self.is_new(visit, 0)));
        }
        self.is_exhausted = self.can_go_on();
        None
    }

    /// Ever longer walks, from the start and from where the trace was left.
    pub fn wander(&mut self, effort: u64) -> Option<Vec<Move>> {
        let start = self.begin(effort).filter(|_| !self.is_exhausted)?;
        let starts = [self.furthest.clone().unwrap_or_else(|| start.clone()), start];
        let mut random = fastrand::Rng::with_seed(0);
        let kept = self.moves.len();
        for round in 0u32.. {
            self.moves.truncate(kept);
            let mut visit = starts[round as usize % 2].clone();
            self.machine.charge(visit.state.size());
            for _ in 0..64u64 << (3 * (round / 2 + 1).trailing_zeros().min(12)) {
                let mut moves = self.can_go_on().then(|| self.machine.moves(&visit.state))?;
                if let Some(run) = self.arrival(&visit, &moves) {
                    return Some(run);
                }
                self.machine.heed_priorities(&visit.state, &mut moves);
                let Some(next) = random.choice(moves).and_then(|chosen| self.step(visit, chosen)) else {
                    break;
                };
                visit = next;
            }
        }
        None
    }
}
