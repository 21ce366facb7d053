//! The concrete semantics. Every run of it is one that the program can have. A path that meets a run-time error,
//! or whose communication depends on a value that is not known (a real, or a variable never assigned), is abandoned.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::Exchange;
use super::bypass::Bypass;
use super::cover::Coverage;
use super::inputs::Inputs;
use super::store::Paged;
use crate::budget::Budget;
use crate::occam::abstraction::Relevance;
use crate::occam::evaluate::{Evaluator, Store, assign, store_in};
use crate::occam::expr::{Expr, Scalar};
use crate::occam::interval::Interval;
use crate::occam::ir::{
    Action, CellId, ChannelId, Guard, NodeId, Offer, Program, Register, ThreadId, VariableId,
};

/// The most statements that one thread may run without communicating.
const SILENCE_LIMIT: u64 = 5_000_000;

/// How many of those a hasty run makes before it passes over computations.
const PATIENCE: u64 = 200;

/// What a run may pick, besides the environment's values. The rest is not known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Picks {
    Nothing,
    /// What external routines give.
    Results,
    /// What placed variables hold, where the run has not written.
    Readings,
}

#[derive(Clone, Hash)]
pub struct State {
    /// By thread.
    pub nodes: Vec<NodeId>,
    /// Threads use disjoint cells, so they can share a store.
    pub store: Paged,
    now: i64,
    /// The addresses of placed variables, if readings are picked.
    written: BTreeSet<Interval>,
    /// Whether the run has passed over output that depends on a value which is not known.
    pub has_skipped_output: bool,
}

#[derive(Clone, PartialEq, Hash)]
pub enum Move {
    /// With the positions of the sender's guard and the receiver's.
    Exchange(Exchange, [usize; 2]),
    /// A guard that needs no other thread, and for an input the environment's values.
    Guard { thread: ThreadId, guard: usize, channel: Option<ChannelId>, tag: usize, values: Vec<i64> },
    /// The values guessed, or how far the clock moves on before it is read.
    Pick { thread: ThreadId, values: Vec<i64> },
}

/// A guard whose condition holds.
#[derive(Clone, Copy)]
pub struct Ready<'p> {
    pub position: usize,
    pub guard: &'p Guard,
    pub channel: Option<ChannelId>,
}

pub struct Machine<'p> {
    pub program: &'p Program,
    pub budget: &'p Budget,
    inputs: Inputs<'p>,
    /// Roughly, the statements run and the cache lines copied.
    pub work: Cell<u64>,
    pub picks: Cell<Picks>,
    /// Whether long computations that decide no communication are passed over. That hides their errors, so a run
    /// that is found in haste must be made again without.
    pub is_hasty: Cell<bool>,
    /// By variable, whether a hasty run may forget it.
    is_spare: Vec<bool>,
    bypasses: RefCell<FxHashMap<NodeId, Option<Bypass>>>,
    pub(super) coverage: RefCell<Coverage>,
}

impl State {
    /// The work of a copy.
    pub fn size(&self) -> usize {
        4 + self.store.pages() / 8 + self.nodes.len() / 256
    }
}

impl Move {
    pub fn threads(&self) -> impl Iterator<Item = (ThreadId, Option<usize>)> {
        let (first, second) = match *self {
            Move::Exchange(it, [send, receive]) => {
                ((it.sender, Some(send)), Some((it.receiver, Some(receive))))
            }
            Move::Guard { thread, guard, .. } => ((thread, Some(guard)), None),
            Move::Pick { thread, .. } => ((thread, None), None),
        };
        std::iter::once(first).chain(second)
    }
}

fn is_guess(pair: &&(Expr, Expr)) -> bool {
    pair.1 == Expr::Guess
}

impl<'p> Machine<'p> {
    pub fn new(program: &'p Program, relevance: &Relevance, budget: &'p Budget) -> Self {
        let inputs = Inputs::new(program, relevance);
        let mut needed = relevance.behind_communication();
        // To pass over a pick would put the run out of step with its repetition.
        for node in &program.nodes {
            let Action::Assign { pairs, .. } = &node.action else { continue };
            for (target, _) in pairs.iter().filter(|pair| is_guess(pair) && inputs.matters(&pair.0)) {
                target.targets(&mut |cell| _ = needed.insert(program[cell].variable));
            }
        }
        Machine {
            program,
            budget,
            inputs,
            work: Cell::new(0),
            picks: Cell::new(Picks::Nothing),
            is_hasty: Cell::new(false),
            is_spare: (0..program.variables.len()).map(|id| !needed.contains(&VariableId::new(id))).collect(),
            bypasses: RefCell::default(),
            coverage: RefCell::default(),
        }
    }

    /// Whether a run picks the values of this assignment.
    fn is_picked(&self, state: &State, node: NodeId, pairs: &[(Expr, Expr)]) -> bool {
        if !pairs.iter().any(|pair| is_guess(&pair)) {
            return false;
        }
        let may_pick = match self.program.readings.get(&node) {
            Some(register) => {
                let addresses = self.addresses(state, register);
                self.picks.get() == Picks::Readings
                    && state.written.iter().all(|it| it.meet(addresses).is_none())
            }
            None if self.program.externals.contains_key(&node) => self.picks.get() == Picks::Results,
            None => return true,
        };
        may_pick && pairs.iter().any(|pair| self.inputs.matters(&pair.0))
    }

    /// All that its bytes may have.
    fn addresses(&self, state: &State, register: &Register) -> Interval {
        let first =
            Evaluator::new(self.program, &state.store).value(&register.address).unwrap_or(Interval::ALL);
        Interval { high: first.high.saturating_add(register.bytes as i64 - 1), ..first }
    }

    fn note_writes(&self, state: &mut State, node: NodeId) {
        if self.picks.get() == Picks::Readings {
            for register in self.program.register_writes.get(&node).into_iter().flatten() {
                state.written.insert(self.addresses(state, register));
            }
        }
    }

    pub fn charge(&self, work: usize) {
        self.work.set(self.work.get() + work as u64);
    }

    pub fn threads(&self) -> impl Iterator<Item = ThreadId> + use<> {
        (0..self.program.threads.len()).map(ThreadId::new)
    }

    pub fn start(&self) -> Option<State> {
        let nodes = self.program.threads.iter().map(|thread| thread.entry).collect();
        let mut state = State {
            nodes,
            store: Paged::of(self.program),
            now: 0,
            written: BTreeSet::new(),
            has_skipped_output: false,
        };
        self.threads().try_for_each(|thread| self.advance(&mut state, thread, self.program[thread].entry))?;
        Some(state)
    }

    pub fn has_ended(&self, state: &State, thread: ThreadId) -> bool {
        let node = state.nodes[thread.index()];
        matches!(self.program[node].action, Action::End) || self.program[thread].idle == Some(node)
    }

    /// Runs a thread from a node until it has a choice to make.
    fn advance(&self, state: &mut State, thread: ThreadId, mut node: NodeId) -> Option<()> {
        for step in 0..SILENCE_LIMIT {
            self.budget.poll().ok()?;
            self.charge(1);
            self.coverage.borrow_mut().mark(node);
            node = match &self.program[node].action {
                Action::Assign { pairs, next } if !self.is_picked(state, node, pairs) => {
                    self.charge(pairs.len());
                    self.note_writes(state, node);
                    assign(self.program, &mut state.store, pairs).map(|()| *next)?
                }
                Action::Branch { arms, otherwise, .. } => {
                    let is_spare = |cell: &CellId| self.is_spare[self.program[*cell].variable.index()];
                    let is_idle =
                        |bypass: &Bypass| !bypass.has_output && bypass.assigned.iter().all(is_spare);
                    (step > PATIENCE && self.is_hasty.get())
                        .then(|| self.pass_over(state, node, is_idle))
                        .flatten()
                        .or_else(|| Evaluator::new(self.program, &state.store).arm_taken(arms, *otherwise))
                        .or_else(|| self.bypass(state, node))?
                }
                Action::Gap(_) => return None,
                _ => {
                    state.nodes[thread.index()] = node;
                    let evaluator = Evaluator::new(self.program, &state.store);
                    return self.offers(state, thread)?.iter().try_for_each(|ready| {
                        match &ready.guard.offer {
                            Offer::Send { message, .. } => {
                                message.fields.iter().try_for_each(|it| evaluator.value(&it.1).map(drop))
                            }
                            Offer::Timeout { time, .. } => evaluator.exactly(time).map(drop),
                            _ => Some(()),
                        }
                    });
                }
            };
        }
        None
    }

    /// Where a thread goes on from a test of a value that is not known.
    fn bypass(&self, state: &mut State, test: NodeId) -> Option<NodeId> {
        let evaluator = Evaluator::new(self.program, &state.store);
        // The first test that is not false may be an error instead.
        let tests = self.program[test].action.tests();
        evaluator.value(tests.into_iter().find(|it| evaluator.exactly(it) != Some(0))?)?;
        self.pass_over(state, test, |_| true)
    }

    /// Goes to the end of the computation round a test, if it has one that suits.
    fn pass_over(&self, state: &mut State, test: NodeId, suits: impl Fn(&Bypass) -> bool) -> Option<NodeId> {
        let mut known = self.bypasses.borrow_mut();
        let bypass = known.entry(test).or_insert_with(|| Bypass::of(self.program, test)).as_ref()?;
        if !suits(bypass) {
            return None;
        }
        state.has_skipped_output |= bypass.has_output;
        if bypass.writes_registers && self.picks.get() == Picks::Readings {
            state.written.insert(Interval::ALL);
        }
        self.charge(bypass.assigned.len());
        for &cell in &bypass.assigned {
            state.store.set(cell, self.program[cell].scalar.range());
        }
        Some(bypass.exit)
    }

    fn offers(&self, state: &State, thread: ThreadId) -> Option<Vec<Ready<'p>>> {
        let evaluator = Evaluator::new(self.program, &state.store);
        let mut all = Vec::new();
        for (position, guard) in self.program[state.nodes[thread.index()]].action.guards().iter().enumerate()
        {
            self.charge(1);
            if evaluator.exactly(&guard.condition)? != 0 {
                let channel =
                    guard.offer.channel().map_or(Some(None), |it| evaluator.exactly(it).map(Some))?;
                all.push(Ready { position, guard, channel: channel.map(|id| ChannelId(id as u32)) });
            }
        }
        Some(all)
    }

    pub fn ready(&self, state: &State, thread: ThreadId) -> Vec<Ready<'p>> {
        self.offers(state, thread).unwrap_or_default()
    }

    /// How long it is until the clock is after this time.
    fn delay(&self, state: &State, time: &Expr) -> i64 {
        let time = Evaluator::new(self.program, &state.store).exactly(time).unwrap_or(0);
        (1 - Scalar::Int.wrap(i128::from(state.now) - i128::from(time))).max(0)
    }

    /// A writer may be slow to arrive, so an earlier guard of a PRI ALT prevails only if it needs none, or the same.
    fn is_outranked(&self, state: &State, chosen: &Ready, all: &[Ready]) -> bool {
        if !chosen.guard.rank.iter().any(|&(_, is_prioritised)| is_prioritised) {
            return false;
        }
        let waited =
            if let Offer::Timeout { time, .. } = &chosen.guard.offer { self.delay(state, time) } else { 0 };
        all.iter().filter(|other| other.guard.outranks(chosen.guard)).any(|other| match &other.guard.offer {
            Offer::Skip(_) => true,
            Offer::Timeout { time, .. } => self.delay(state, time) <= waited,
            _ => other.channel == chosen.channel,
        })
    }

    /// What a thread can do without another.
    pub fn solos(&self, state: &State, thread: ThreadId) -> Vec<Move> {
        let pick = |values| Move::Pick { thread, values };
        match &self.program[state.nodes[thread.index()]].action {
            Action::Assign { pairs, .. } => {
                let rows = self.inputs.rows(pairs.iter().map(|pair| &pair.0));
                self.charge(rows.len());
                return rows.into_iter().map(pick).collect();
            }
            Action::Clock { target, .. } => {
                let lapses = self.inputs.for_target(target).into_iter().filter(|lapse| *lapse >= 0);
                return lapses.map(|lapse| pick(vec![lapse])).collect();
            }
            _ => {}
        }
        let all = self.ready(state, thread);
        let mut moves = Vec::new();
        for ready in all.iter().filter(|ready| ready.channel.is_none_or(|it| self.program.is_environment(it)))
        {
            let make = |tag, values| Move::Guard {
                thread,
                guard: ready.position,
                channel: ready.channel,
                tag,
                values,
            };
            match &ready.guard.offer {
                _ if self.is_outranked(state, ready, &all) => {}
                Offer::Receive { cases, .. } => moves.extend(cases.iter().flat_map(|case| {
                    self.inputs
                        .rows(case.fields.iter().map(|field| &field.1))
                        .into_iter()
                        .map(|row| make(case.tag, row))
                })),
                offer => moves.push(make(offer.messages().first().map_or(0, |it| it.tag), Vec::new())),
            }
        }
        self.charge(moves.len());
        moves
    }

    /// The communications that can happen among these threads.
    pub fn exchanges(&self, state: &State, threads: impl Iterator<Item = ThreadId>) -> Vec<Move> {
        let mut sends = Vec::new();
        let mut receives = FxHashMap::<ChannelId, Vec<_>>::default();
        for thread in threads {
            let all = self.ready(state, thread);
            self.charge(1);
            for ready in &all {
                match (&ready.guard.offer, ready.channel.filter(|it| !self.program.is_environment(*it))) {
                    (Offer::Send { message, .. }, Some(channel)) => {
                        sends.push((thread, ready.position, channel, message.tag))
                    }
                    (_, Some(channel)) if !self.is_outranked(state, ready, &all) => {
                        receives.entry(channel).or_default().push((thread, ready.position));
                    }
                    _ => {}
                }
            }
        }
        let matched = sends.into_iter().flat_map(|(sender, send, channel, tag)| {
            let readers = receives.get(&channel).into_iter().flatten().filter(move |it| it.0 != sender);
            readers.map(move |&(receiver, receive)| {
                Move::Exchange(Exchange { sender, receiver, channel, tag }, [send, receive])
            })
        });
        matched.collect()
    }

    /// Priority apart.
    pub fn moves(&self, state: &State) -> Vec<Move> {
        let mut moves = self.exchanges(state, self.threads());
        moves.extend(self.threads().flat_map(|thread| self.solos(state, thread)));
        moves
    }

    /// Keeps the moves that are possible even if a process runs only when no more urgent one can.
    pub fn heed_priorities(&self, state: &State, moves: &mut Vec<Move>) {
        if !self.program.has_priorities {
            return;
        }
        let node = |thread: ThreadId| &self.program[state.nodes[thread.index()]];
        let guard = |(thread, at): (ThreadId, Option<usize>)| at.map(|at| &node(thread).action.guards()[at]);
        // A move can happen once the less urgent of its threads has run.
        let level = |it: &Move| it.threads().map(|party| node(party.0).priority).max().unwrap_or(0);
        let mut pressing = self.moves(state);
        // The environment and the clock may take their time.
        pressing.retain(|it| match it {
            Move::Guard { channel, .. } => match it.threads().find_map(guard).map(|guard| &guard.offer) {
                Some(Offer::Timeout { time, .. }) => self.delay(state, time) == 0,
                _ => channel.is_none(),
            },
            _ => true,
        });
        self.charge(pressing.len() * moves.len());
        let is_overtaken = |it: &Move, other: &Move| {
            let outranks = |theirs: (ThreadId, Option<usize>)| {
                let mine = it.threads().find(|mine| mine.0 == theirs.0).and_then(guard);
                // A more urgent writer is there already when the ALT looks.
                let is_there = other.threads().any(|party| node(party.0).priority < node(theirs.0).priority);
                is_there && guard(theirs).zip(mine).is_some_and(|(theirs, mine)| theirs.outranks(mine))
            };
            level(other) < level(it) || other.threads().any(outranks)
        };
        moves.retain(|it| !pressing.iter().any(|other| is_overtaken(it, other)));
    }

    pub fn apply(&self, state: &mut State, chosen: &Move) -> Option<()> {
        let program = self.program;
        let offer = |state: &State, thread: ThreadId, at: usize| {
            &program[state.nodes[thread.index()]].action.guards()[at].offer
        };
        let give = |state: &mut State, target: &Expr, value: i64| {
            let mut is_real = false;
            target.targets(&mut |cell| is_real |= program[cell].scalar == Scalar::Real);
            store_in(
                program,
                &mut state.store,
                target,
                if is_real { Interval::ALL } else { Interval::point(value) },
            )
        };
        match chosen {
            Move::Exchange(Exchange { sender, receiver, tag, .. }, [send, receive]) => {
                let sent = &offer(state, *sender, *send).messages()[0];
                let case = &offer(state, *receiver, *receive).messages()[*tag];
                let evaluator = Evaluator::new(program, &state.store);
                let values: Vec<Interval> =
                    sent.fields.iter().map(|it| evaluator.value(&it.1)).collect::<Option<_>>()?;
                self.charge(values.len());
                for (slot, target) in &case.fields {
                    let value = sent
                        .fields
                        .binary_search_by_key(slot, |it| it.0)
                        .map_or(Interval::ALL, |at| values[at]);
                    store_in(program, &mut state.store, target, value)?;
                }
                self.advance(state, *sender, sent.next)?;
                self.advance(state, *receiver, case.next)
            }
            Move::Guard { thread, guard, tag, values, .. } => {
                let next = match offer(state, *thread, *guard) {
                    Offer::Skip(next) => *next,
                    Offer::Timeout { time, next } => {
                        state.now += self.delay(state, time);
                        *next
                    }
                    Offer::Send { message, .. } => message.next,
                    Offer::Receive { cases, .. } => {
                        cases[*tag]
                            .fields
                            .iter()
                            .zip(values)
                            .try_for_each(|(field, value)| give(state, &field.1, *value))?;
                        cases[*tag].next
                    }
                };
                self.advance(state, *thread, next)
            }
            Move::Pick { thread, values } => match &program[state.nodes[thread.index()]].action {
                Action::Assign { pairs, next } => {
                    pairs
                        .iter()
                        .filter(is_guess)
                        .zip(values)
                        .try_for_each(|(pair, value)| give(state, &pair.0, *value))?;
                    self.advance(state, *thread, *next)
                }
                Action::Clock { target, next } => {
                    state.now += values[0];
                    give(state, target, Scalar::Int.wrap(state.now.into()))?;
                    self.advance(state, *thread, *next)
                }
                _ => None,
            },
        }
    }
}
