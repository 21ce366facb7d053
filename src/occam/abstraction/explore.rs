//! Lists every thread's abstract states. One worklist serves them all, since what a thread can receive is what the
//! others are found to send.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::classes::Classes;
use super::decide::{self, Enabled};
use super::liveness::{Liveness, liveness};
use super::*;
use crate::budget::{Budget, Spent};
use crate::occam::Failure;
use crate::occam::evaluate::{Evaluator, Store, assign, store_in};
use crate::occam::expr::Expr;
use crate::occam::ir::{Action, Cell, CellId, Guard, Message, Offer, Program, Role};

/// The size that one thread's graph, and all of them, may reach before a variable is dropped.
const THREAD_LIMIT: usize = 1_500_000;
const TOTAL_LIMIT: usize = 40_000_000;
/// What a transition counts for, against one for a step that leaves nothing in the model.
const TRANSITION_COST: usize = 20;

/// The most values that an interval is split into.
const SHORT_INTERVAL: u64 = 16;

enum Stop {
    Spent(Spent),
    TooLarge(Option<ThreadId>),
}

impl From<Spent> for Stop {
    fn from(spent: Spent) -> Self {
        Stop::Spent(spent)
    }
}

enum Task {
    Expand(StateId, Enabled),
    Deliver(StateId, usize, LetterId),
    /// Goes on from a test that a choice stopped at.
    Resume(StateId),
}

#[derive(Default)]
struct Traffic {
    letters: Vec<LetterId>,
    /// States that input from the channel, with the guard's position.
    readers: Vec<(StateId, usize)>,
}

struct Explorer<'p> {
    program: &'p Program,
    budget: &'p Budget,
    is_tracked: Vec<bool>,
    live: Liveness,
    relevance: &'p Relevance,
    precision: &'p Precision,
    choice_ends: FxHashSet<NodeId>,
    values: FxHashMap<CellId, FxHashSet<Interval>>,
    result: Abstraction,
    states: FxHashMap<(NodeId, Sparse, Enabled), StateId>,
    choices: IndexSet<Vec<StateId>, FxBuildHasher>,
    letters: IndexSet<Letter, FxBuildHasher>,
    settled: FxHashMap<(NodeId, Sparse), ChoiceId>,
    traffic: FxHashMap<ChannelId, Traffic>,
    tasks: VecDeque<Task>,
    sizes: Vec<usize>,
    total: usize,
}

/// A store that takes only the tracked cells.
struct Filtered<'f>(Sparse, &'f [bool]);

impl Store for Filtered<'_> {
    fn get(&self, cell: CellId) -> Option<Interval> {
        self.0.get(cell)
    }

    fn set(&mut self, cell: CellId, value: Interval) {
        if self.1[cell.index()] {
            self.0.set(cell, value);
        }
    }
}

/// Drops variables from the precision until the graphs fit.
pub fn abstract_program(
    program: &Program,
    relevance: &Relevance,
    precision: &mut Precision,
    budget: &Budget,
) -> Result<Abstraction, Failure> {
    loop {
        if let Some(abstraction) = try_abstraction(program, relevance, precision, budget)? {
            return Ok(abstraction);
        }
    }
}

/// If the graphs do not fit, drops one variable from the precision instead.
pub fn try_abstraction(
    program: &Program,
    relevance: &Relevance,
    precision: &mut Precision,
    budget: &Budget,
) -> Result<Option<Abstraction>, Failure> {
    let is_tracked: Vec<bool> =
        program.cells.iter().map(|cell| precision.tracked.contains(&cell.variable)).collect();
    let mut explorer = Explorer {
        program,
        budget,
        live: liveness(program, &is_tracked, budget)?,
        is_tracked,
        relevance,
        precision,
        choice_ends: FxHashSet::default(),
        values: FxHashMap::default(),
        result: Abstraction {
            states: Default::default(),
            choices: Default::default(),
            letters: Default::default(),
            starts: Default::default(),
            widened: Default::default(),
            costliest: None,
            errors: Default::default(),
            is_reached: vec![false; program.nodes.len()],
            gaps: Default::default(),
        },
        states: FxHashMap::default(),
        choices: IndexSet::default(),
        letters: IndexSet::default(),
        settled: FxHashMap::default(),
        traffic: FxHashMap::default(),
        tasks: VecDeque::new(),
        sizes: vec![0; program.threads.len()],
        total: 0,
    };
    match explorer.run() {
        Ok(()) => {
            let costliest = explorer.worst(None);
            let choices = explorer.choices.into_iter().collect();
            let letters = explorer.letters.into_iter().collect();
            Ok(Some(Abstraction { choices, letters, costliest, ..explorer.result }))
        }
        Err(Stop::Spent(spent)) => Err(spent.into()),
        Err(Stop::TooLarge(thread)) => {
            let worst = explorer.worst(thread).or_else(|| explorer.worst(None));
            let worst = worst.ok_or(Spent::Component(THREAD_LIMIT / TRANSITION_COST))?;
            precision.give_up(worst);
            Ok(None)
        }
    }
}

impl<'p> Explorer<'p> {
    /// The variable whose cells multiply a thread's states most.
    fn worst(&self, thread: Option<ThreadId>) -> Option<VariableId> {
        let own = self
            .live
            .cells
            .iter()
            .filter(|(node, _)| thread.is_none_or(|it| it == self.program[*node].thread));
        let mut bits: BTreeMap<VariableId, u32> = BTreeMap::new();
        for cell in own.map(|entry| entry.1).collect::<FxHashSet<_>>() {
            let count = self.values.get(&cell).map_or(0, FxHashSet::len);
            *bits.entry(self.program[cell].variable).or_default() += (count + 1).ilog2();
        }
        bits.retain(|id, bits| *bits > 0 && self.program[*id].role != Role::Exact);
        bits.into_iter()
            .max_by_key(|(id, bits)| (!self.precision.chosen.contains(id), *bits))
            .map(|entry| entry.0)
    }

    fn run(&mut self) -> Result<(), Stop> {
        for thread in &self.program.threads {
            let start = self.settle(thread.entry, Sparse::default())?;
            self.result.starts.push(start);
        }
        while let Some(task) = self.tasks.pop_front() {
            match task {
                Task::Expand(state, enabled) => {
                    enabled.into_iter().try_for_each(|(guard, channel)| self.offer(state, guard, channel))?;
                }
                Task::Deliver(state, guard, letter) => {
                    let Letter { tag, values, .. } = self.letters[letter.index()].clone();
                    let message = &self.offer_of(state, guard).messages()[tag];
                    self.receive(state, Label::Receive(letter), message, &values)?;
                }
                Task::Resume(state) => {
                    let State { node, store, .. } = &self.result.states[state.index()];
                    self.connect(state, Label::Silent, *node, Some(store.clone()))?;
                }
            }
        }
        Ok(())
    }

    fn grow(&mut self, node: NodeId, size: usize) -> Result<(), Stop> {
        let thread = self.program[node].thread;
        let allowance = 2 * TRANSITION_COST * self.program.nodes.len();
        self.sizes[thread.index()] += size;
        self.total += size;
        if self.sizes[thread.index()] > THREAD_LIMIT + allowance {
            Err(Stop::TooLarge(Some(thread)))
        } else if self.total > TOTAL_LIMIT + allowance {
            Err(Stop::TooLarge(None))
        } else {
            Ok(self.budget.poll()?)
        }
    }

    fn offer_of(&self, state: StateId, guard: usize) -> &'p Offer {
        &self.program[self.result.states[state.index()].node].action.guards()[guard].offer
    }

    fn offer(&mut self, state: StateId, guard: usize, channel: Option<ChannelId>) -> Result<(), Stop> {
        let State { node, store, .. } = &self.result.states[state.index()];
        let sender = self.program[*node].thread;
        let store = store.clone();
        match (self.offer_of(state, guard), channel) {
            (Offer::Send { message: Message { tag, next, .. }, .. }, Some(channel))
                if self.program.is_environment(channel) =>
            {
                self.connect(state, Label::Outer { channel, tag: *tag }, *next, Some(store))
            }
            (Offer::Send { message: Message { tag, fields, next }, .. }, Some(channel)) => {
                let evaluator = Evaluator::new(self.program, &store);
                let wanted =
                    fields.iter().filter(|field| self.live.fields.contains(&(channel, *tag, field.0)));
                let values =
                    wanted.filter_map(|(slot, value)| Some((*slot, evaluator.value(value)?))).collect();
                let (index, is_new) = self.letters.insert_full(Letter { sender, channel, tag: *tag, values });
                let letter = LetterId::new(index);
                let traffic = self.traffic.entry(channel).or_default();
                if is_new {
                    traffic.letters.push(letter);
                    self.tasks.extend(
                        traffic.readers.iter().map(|&(state, guard)| Task::Deliver(state, guard, letter)),
                    );
                }
                self.check_backlog()?;
                self.connect(state, Label::Send(letter), *next, Some(store))
            }
            (Offer::Receive { cases, .. }, Some(channel)) if self.program.is_environment(channel) => cases
                .iter()
                .try_for_each(|case| self.receive(state, Label::Outer { channel, tag: case.tag }, case, &[])),
            (Offer::Receive { .. }, Some(channel)) => {
                let traffic = self.traffic.entry(channel).or_default();
                traffic.readers.push((state, guard));
                self.tasks.extend(traffic.letters.iter().map(|&letter| Task::Deliver(state, guard, letter)));
                self.check_backlog()
            }
            (offer, _) => {
                offer.exit().map_or(Ok(()), |next| self.connect(state, Label::Silent, next, Some(store)))
            }
        }
    }

    /// Each task becomes a transition, so too many of them need not be waited for.
    fn check_backlog(&self) -> Result<(), Stop> {
        if self.tasks.len() * TRANSITION_COST > TOTAL_LIMIT { Err(Stop::TooLarge(None)) } else { Ok(()) }
    }

    fn receive(
        &mut self,
        state: StateId,
        label: Label,
        message: &Message,
        values: &[(Slot, Interval)],
    ) -> Result<(), Stop> {
        let mut store = Filtered(self.result.states[state.index()].store.clone(), &self.is_tracked);
        let stored = message.fields.iter().try_for_each(|(slot, target)| {
            let value =
                values.binary_search_by_key(slot, |entry| entry.0).map_or(Interval::ALL, |at| values[at].1);
            store_in(self.program, &mut store, target, value)
        });
        let store = store.0;
        self.connect(state, label, message.next, stored.map(|()| store))
    }

    fn connect(
        &mut self,
        state: StateId,
        label: Label,
        next: NodeId,
        store: Option<Sparse>,
    ) -> Result<(), Stop> {
        let choice = match store {
            Some(store) => self.settle(next, store)?,
            None => {
                self.result.errors.insert(self.result.states[state.index()].node);
                ChoiceId::new(self.choices.insert_full(Vec::new()).0)
            }
        };
        self.result.states[state.index()].transitions.push((label, choice));
        self.grow(next, TRANSITION_COST + self.choices[choice.index()].len())
    }

    fn classes(&self, cell: CellId) -> Classes<'p> {
        let Cell { variable, scalar, .. } = self.program[cell];
        Classes { constants: &self.relevance.constants[variable.index()], range: scalar.range() }
    }

    /// Forgets what is dead or says nothing, and a cell's new values once it has had too many.
    fn pruned(&mut self, node: NodeId, mut store: Sparse) -> Sparse {
        store.0.retain_mut(|(cell, value)| {
            let Cell { variable, scalar, .. } = self.program[*cell];
            if !self.live.cells.contains(&(node, *cell)) {
                return false;
            }
            if self.precision.classed.contains(&variable) {
                self.result.widened.insert(variable);
                *value = self.classes(*cell).widen(*value);
            }
            if *value == scalar.range() {
                return false;
            }
            let seen = self.values.entry(*cell).or_default();
            if seen.len() < self.precision.most_values || self.program[variable].role == Role::Exact {
                seen.insert(*value);
            } else if !seen.contains(value) {
                self.result.widened.insert(variable);
                return false;
            }
            true
        });
        store
    }

    /// A cell that becomes a choice of values here, with those values.
    fn split(&self, node: NodeId, store: &Sparse) -> Option<(CellId, Vec<Interval>)> {
        let is_short = |value: &Interval| (1..SHORT_INTERVAL).contains(&value.high.abs_diff(value.low));
        if self.precision.splits {
            let &(cell, Interval { low, high }) = store.0.iter().find(|entry| is_short(&entry.1))?;
            return Some((cell, (low..=high).map(Interval::point).collect()));
        }
        if self.precision.split_by_class.is_empty() {
            return None;
        }
        let values: Vec<&Expr> = match &self.program[node].action {
            Action::Assign { pairs, .. } => pairs.iter().map(|pair| &pair.1).collect(),
            Action::Alt(guards) => match &guards[..] {
                [Guard { offer: Offer::Send { message, .. }, .. }] => {
                    message.fields.iter().map(|it| &it.1).collect()
                }
                _ => return None,
            },
            _ => return None,
        };
        let mut cells = BTreeSet::new();
        for value in values {
            value.cells(&mut |cell| _ = cells.insert(cell));
        }
        cells.retain(|&cell| {
            self.precision.split_by_class.contains(&self.program[cell].variable)
                && self.live.cells.contains(&(node, cell))
        });
        let cell = cells.first().copied().filter(|_| cells.len() == 1)?;
        let classes = self.classes(cell);
        let parts = classes.split(store.get(cell).unwrap_or(classes.range));
        (parts.len() > 1).then_some((cell, parts))
    }

    /// The states in which a thread can come to rest from here.
    fn settle(&mut self, node: NodeId, store: Sparse) -> Result<ChoiceId, Stop> {
        let program = self.program;
        let start = (node, self.pruned(node, store));
        if let Some(choice) = self.settled.get(&start) {
            return Ok(*choice);
        }
        // Breadth first, so that the nearest places are found before the choice is ended.
        let mut pending = VecDeque::from([start.clone()]);
        let mut seen = FxHashSet::default();
        let mut found = BTreeSet::new();
        let mut places = FxHashSet::default();
        // The nodes before the first fork have the same choice, and many ways may lead through them.
        let mut trunk = Vec::new();
        while let Some((node, store)) = pending.pop_front() {
            let store = self.pruned(node, store);
            if !seen.insert((node, store.clone())) {
                continue;
            }
            if pending.is_empty() && found.is_empty() && store.0.is_empty() {
                if let Some(&choice) = self.settled.get(&(node, Sparse::default())) {
                    self.settled.insert(start, choice);
                    return Ok(choice);
                }
                trunk.extend((trunk.len() + 1 == seen.len()).then_some(node));
            }
            self.grow(node, 1 + store.0.len() / 8)?;
            self.result.is_reached[node.index()] = true;
            if let Some((cell, parts)) = self.split(node, &store) {
                let part = |value| {
                    let mut store = store.clone();
                    store.set(cell, value);
                    (node, self.pruned(node, store))
                };
                let parts = Vec::from_iter(parts.into_iter().map(part));
                // A part that is forgotten again would come back here, and be lost as one already seen.
                if parts.iter().all(|part| part.1 != store && part.1.get(cell).is_some()) {
                    pending.extend(parts);
                    continue;
                }
            }
            let before = pending.len();
            let mut rests = Vec::new();
            match &program[node].action {
                Action::Assign { pairs, next } => {
                    let mut store = Filtered(store, &self.is_tracked);
                    pending.extend(assign(program, &mut store, pairs).map(|()| (*next, store.0)));
                }
                Action::Clock { target, next } => {
                    let mut store = Filtered(store, &self.is_tracked);
                    pending.extend(
                        store_in(program, &mut store, target, Interval::ALL).map(|()| (*next, store.0)),
                    );
                }
                Action::Branch { .. } if self.ends_choice(node, places.len()) => {
                    rests.push((Enabled::new(), store))
                }
                Action::Branch { arms, otherwise, .. } => {
                    pending.extend(decide::arms(program, &store, arms, *otherwise))
                }
                Action::Alt(guards) => {
                    for (enabled, store) in decide::guards(program, &store, guards) {
                        if enabled.is_empty() || enabled.iter().any(|guard| guard.1.is_some()) {
                            rests.push((enabled, store));
                        } else {
                            let exits = enabled.iter().filter_map(|guard| guards[guard.0].offer.exit());
                            pending.extend(exits.map(|next| (next, store.clone())));
                        }
                    }
                }
                Action::Gap(_) => {
                    self.result.gaps.insert(node);
                    continue;
                }
                Action::End => rests.push((Enabled::new(), store)),
            }
            if pending.len() == before && rests.is_empty() {
                self.result.errors.insert(node);
            }
            self.grow(node, pending.len() - before + rests.len())?;
            places.extend(rests.first().map(|_| node));
            found.extend(rests.into_iter().map(|(enabled, store)| self.state(node, store, enabled)));
        }
        let choice = ChoiceId::new(self.choices.insert_full(found.into_iter().collect()).0);
        self.settled.insert(start, choice);
        self.settled.extend(trunk.into_iter().map(|node| ((node, Sparse::default()), choice)));
        Ok(choice)
    }

    /// Whether a choice that has so many places stops at this test. Later choices stop where earlier ones did.
    fn ends_choice(&mut self, test: NodeId, places: usize) -> bool {
        if places >= self.precision.most_places {
            self.choice_ends.insert(test);
        }
        places > 0 && self.choice_ends.contains(&test)
    }

    fn state(&mut self, node: NodeId, store: Sparse, enabled: Enabled) -> StateId {
        let store = self.pruned(node, store);
        *self.states.entry((node, store.clone(), enabled.clone())).or_insert_with(|| {
            let id = StateId::new(self.result.states.len());
            self.result.states.push(State { node, store, transitions: Vec::new() });
            self.tasks.push_back(match self.program[node].action {
                Action::Branch { .. } => Task::Resume(id),
                _ => Task::Expand(id, enabled),
            });
            id
        })
    }
}
