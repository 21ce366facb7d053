//! The states of a system as the logics see them, tabulated on demand or in bulk.

use std::collections::VecDeque;

use bitvec::vec::BitVec;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::cycles::{Link, Regions, Runs};
use super::overlay::{NodeId, Step};
use crate::budget::{Allowance, Budget, GaveUp, Spent};
use crate::event::Event;
use crate::logic::Fairness;
use crate::logic::formula::{Atom, PlaceId, SetId};
use crate::lts::rows::Rows;
use crate::lts::{Lts, StateId};
use crate::process::Halt;

id!(LabelId);
id!(TransitionId);

/// The work for one transition, beyond that of a plain search: if its state is expanded alone, and in bulk.
const ALONE_COST: u64 = 7;
const BULK_COST: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Transition {
    pub event: Event,
    pub target: StateId,
    pub label: LabelId,
}

/// What the transitions of one kind have in common.
#[derive(Clone, Debug, Default)]
pub struct Label {
    /// For each [`SetId`], whether the event is in the set.
    pub sets: Vec<bool>,
    /// The components that take part, if fairness asks.
    pub movers: Vec<usize>,
}

/// States are numbered densely from the initial one, 0.
pub trait System {
    fn transitions(&mut self, state: StateId, found: &mut Vec<Transition>) -> Result<(), Halt>;

    /// Adds the rows of some states from `first` on that have none, with their hidden transitions first, if it has a
    /// quicker way for many. Gives the number of states that it then knows. It leaves out those that are in error.
    fn expand_many(&mut self, _first: StateId, _rows: &mut Rows<Transition>) -> Result<Option<usize>, Halt> {
        Ok(None)
    }

    fn labels(&self) -> &[Label];

    fn is_at(&self, state: StateId, place: PlaceId) -> bool;

    /// False only if there is no hidden cycle.
    fn can_diverge(&self) -> bool {
        true
    }

    fn has_hidden_steps(&self) -> bool {
        true
    }

    /// Of a plain search.
    fn work(&self, _states: u64, transitions: u64) -> u64 {
        transitions
    }

    fn threads(&self) -> usize {
        1
    }
}

/// A path from the initial state, or a lasso.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub steps: Vec<Transition>,
    /// The steps from here on repeat for ever. If none is visible, the run idles where they start.
    pub loop_start: Option<usize>,
    /// The steps after which nothing can change the verdict.
    pub decided: Option<usize>,
}

/// All that has been found out about a system.
#[derive(Default)]
pub struct Table {
    rows: Rows<Transition>,
    /// The states that have been met, but for the first.
    others: usize,
    /// The states before this one all have rows.
    explored: usize,
    faulty: IndexSet<StateId, FxBuildHasher>,
    /// Whether a state is on a fair hidden cycle, for those that have been asked about.
    spins: FxHashMap<StateId, bool>,
}

pub struct Kripke<'a> {
    system: &'a mut dyn System,
    pub(super) fairness: &'a Fairness,
    pub(super) budget: &'a Budget,
    pub(super) table: Table,
    row: Vec<Transition>,
}

/// The hidden steps among some states, or among all.
struct Hidden<'a, 'k> {
    kripke: &'a Kripke<'k>,
    states: Option<&'a IndexSet<StateId, FxBuildHasher>>,
}

impl Transition {
    #[inline]
    pub fn is_hidden(&self) -> bool {
        self.event == Event::TAU
    }
}

impl Run {
    pub fn events(&self) -> Vec<Event> {
        self.steps.iter().map(|step| step.event).collect()
    }

    /// The state after this many steps.
    pub fn state(&self, steps: usize) -> StateId {
        steps.checked_sub(1).map_or(Lts::INITIAL, |last| self.steps[last].target)
    }
}

impl<'k> Runs<'k> for Hidden<'_, 'k> {
    const NEEDS_POSITIONS: bool = false;

    fn kripke(&self) -> &Kripke<'k> {
        self.kripke
    }

    fn node_count(&self) -> usize {
        self.states.map_or(self.kripke.state_count(), IndexSet::len)
    }

    fn state(&self, node: NodeId) -> StateId {
        self.states.map_or(StateId(node.0), |states| states[node.index()])
    }

    #[inline]
    fn links(&self, node: NodeId, mut visit: impl FnMut(Link)) {
        let state = self.state(node);
        for (id, transition) in
            self.kripke.ids(state).zip(self.kripke.row(state)).take_while(|entry| entry.1.is_hidden())
        {
            let target = self
                .states
                .map_or(Some(transition.target.index()), |states| states.get_index_of(&transition.target));
            if let Some(target) = target {
                visit(Link::plain(Step::Take(id), NodeId::new(target)));
            }
        }
    }
}

impl<'a> Kripke<'a> {
    pub fn new(system: &'a mut dyn System, fairness: &'a Fairness, budget: &'a Budget) -> Self {
        Kripke { system, fairness, budget, table: Table::default(), row: Vec::new() }
    }

    pub fn state_count(&self) -> usize {
        self.table.others + 1
    }

    pub fn transition_count(&self) -> usize {
        self.table.rows.all().len()
    }

    pub(super) fn threads(&self) -> usize {
        self.system.threads()
    }

    /// False only if there is none.
    pub(super) fn has_hidden_steps(&self) -> bool {
        self.system.has_hidden_steps()
    }

    pub(super) fn states(&self) -> impl Iterator<Item = StateId> + use<> {
        (0..self.state_count()).map(StateId::new)
    }

    pub(super) fn rows(&self) -> &Rows<Transition> {
        &self.table.rows
    }

    pub(super) fn labels(&self) -> &[Label] {
        self.system.labels()
    }

    /// What a faulty state does is not known, so it gets no transitions and no run ends in it.
    pub(super) fn expand(&mut self, state: StateId) -> Result<(), Halt> {
        let table = &mut self.table;
        if table.rows.has(state) {
            return Ok(());
        }
        self.row.clear();
        self.system.transitions(state, &mut self.row)?;
        if self.row.iter().any(|transition| transition.event == Event::FAULT) {
            table.faulty.insert(state);
            self.row.clear();
        }
        table.others =
            self.row.iter().map(|transition| transition.target.index()).fold(table.others, usize::max);
        table.rows.insert(state, &mut self.row)?;
        Ok(self.budget.count_states(self.state_count() as u64)?)
    }

    /// Expands states in the order in which they were met, until all have been or one is in error.
    pub(super) fn explore(&mut self, allowance: &Allowance) -> Result<(), GaveUp<Halt>> {
        while self.table.explored < self.state_count() && !self.has_fault() {
            let first = StateId::new(self.table.explored);
            if !self.table.rows.has(first) {
                if allowance.left() == 0 {
                    return Err(GaveUp::OutOfAllowance);
                }
                let states_before = self.state_count();
                let before = self.transition_count();
                let mut cost = ALONE_COST;
                if let Some(count) = self.system.expand_many(first, &mut self.table.rows)? {
                    cost = BULK_COST;
                    self.table.others = count - 1;
                    self.budget.count_states(count as u64)?;
                }
                self.expand(first)?;
                let states = (self.state_count() - states_before) as u64;
                let transitions = (self.transition_count() - before) as u64;
                allowance.charge(cost * transitions + self.system.work(states, transitions));
            }
            self.table.explored += 1;
        }
        Ok(())
    }

    pub(super) fn has_fault(&self) -> bool {
        !self.table.faulty.is_empty()
    }

    /// A path to a faulty state, if one has been met.
    pub fn fault(&self) -> Result<Option<Run>, Spent> {
        if !self.has_fault() {
            return Ok(None);
        }
        let steps = self.path(Lts::INITIAL, |_| true, |state| self.table.faulty.contains(&state))?;
        Ok(steps.map(|steps| Run { steps, ..Run::default() }))
    }

    /// A shortest path along transitions that are kept.
    pub(super) fn path(
        &self,
        start: StateId,
        keeps: impl Fn(TransitionId) -> bool,
        is_goal: impl Fn(StateId) -> bool,
    ) -> Result<Option<Vec<Transition>>, Spent> {
        let mut parents = FxHashMap::from_iter([(start, None)]);
        let mut queue = VecDeque::from([start]);
        while let Some(state) = queue.pop_front() {
            self.budget.poll()?;
            if is_goal(state) {
                let back = std::iter::successors(parents[&state], |(source, _)| parents[source]);
                let mut steps: Vec<Transition> = back.map(|(_, id)| self.transition(id)).collect();
                steps.reverse();
                return Ok(Some(steps));
            }
            for id in self.ids(state).filter(|&id| keeps(id)) {
                parents.entry(self.transition(id).target).or_insert_with(|| {
                    queue.push_back(self.transition(id).target);
                    Some((state, id))
                });
            }
        }
        Ok(None)
    }

    #[inline]
    pub(super) fn transition(&self, id: TransitionId) -> Transition {
        self.table.rows.all()[id.index()]
    }

    /// Those of an expanded state. Hidden ones come first.
    #[inline]
    pub(super) fn ids(&self, state: StateId) -> impl Iterator<Item = TransitionId> + use<> {
        self.table.rows.range(state).map(TransitionId)
    }

    #[inline]
    pub(super) fn row(&self, state: StateId) -> &[Transition] {
        self.table.rows.row(state)
    }

    pub(super) fn is_in(&self, transition: Transition, set: SetId) -> bool {
        self.labels()[transition.label.index()].sets[set.index()]
    }

    /// At the position where `step` is taken from the state.
    pub(super) fn holds(&self, atom: Atom, state: StateId, step: Step) -> bool {
        let mut visible = self.row(state).iter().filter(|transition| !transition.is_hidden());
        match atom {
            Atom::Does(set) => matches!(step, Step::Take(id) if self.is_in(self.transition(id), set)),
            Atom::Offers(set) => visible.any(|&transition| self.is_in(transition, set)),
            Atom::OffersOther(set) => visible.any(|&transition| !self.is_in(transition, set)),
            Atom::Deadlock => self.row(state).is_empty(),
            Atom::At(place) => self.system.is_at(state, place),
        }
    }

    /// Whether some hidden step makes the atom true.
    pub(super) fn is_entered_unseen(&self, atom: Atom) -> bool {
        let holds = |state| self.holds(atom, state, Step::Pass);
        self.states().any(|state| {
            let mut hidden = self.row(state).iter().take_while(|transition| transition.is_hidden());
            hidden.any(|transition| holds(transition.target) && !holds(state))
        })
    }

    /// Whether a run can stop in the expanded state, or diverge through it.
    pub(super) fn can_idle(&mut self, state: StateId) -> Result<bool, Halt> {
        match self.row(state).first() {
            None => return Ok(!self.table.faulty.contains(&state)),
            Some(first) if !first.is_hidden() || !self.system.can_diverge() => return Ok(false),
            Some(_) => {}
        }
        if !self.table.spins.contains_key(&state) {
            // A state that is settled reaches only settled ones, so no new cycle goes through it.
            let states = self.hidden_closure(state, |table, target| !table.spins.contains_key(&target))?;
            let regions = Regions::find(&Hidden { kripke: self, states: Some(&states) }, |_| true)?;
            for (node, &state) in (0..).map(NodeId).zip(&states) {
                self.table.spins.insert(state, regions.is_fair(node));
            }
        }
        Ok(self.table.spins[&state])
    }

    /// The states in which a fair run can stop or diverge. All have been explored, and none is in error.
    pub(super) fn idle_states(&self) -> Result<BitVec<u64>, Spent> {
        let hidden = Hidden { kripke: self, states: None };
        let has_hidden = |node: NodeId| self.row(StateId(node.0)).first().is_some_and(Transition::is_hidden);
        let regions = self.system.can_diverge().then(|| Regions::find(&hidden, has_hidden)).transpose()?;
        let is_fair = |state| {
            self.fairness.sets.iter().all(|&(_, set)| !self.holds(Atom::Offers(set), state, Step::Idle))
                && (self.fairness.events.is_none() || self.row(state).iter().all(Transition::is_hidden))
        };
        let spins = |state: StateId| regions.as_ref().is_some_and(|regions| regions.is_fair(NodeId(state.0)));
        Ok(self
            .states()
            .map(|state| self.table.rows.range(state).is_empty() || spins(state) && is_fair(state))
            .collect())
    }

    /// The state, and those that hidden steps lead to through states that are kept.
    fn hidden_closure(
        &mut self,
        root: StateId,
        keeps: impl Fn(&Table, StateId) -> bool,
    ) -> Result<IndexSet<StateId, FxBuildHasher>, Halt> {
        let mut states = IndexSet::from_iter([root]);
        let mut next = 0;
        while let Some(&state) = states.get_index(next) {
            self.budget.poll()?;
            self.expand(state)?;
            let hidden = self.row(state).iter().take_while(|transition| transition.is_hidden());
            states.extend(
                hidden.map(|transition| transition.target).filter(|&target| keeps(&self.table, target)),
            );
            next += 1;
        }
        Ok(states)
    }

    pub(super) fn taken(&self, steps: &[Step]) -> Vec<Transition> {
        let taken = |step: &Step| if let Step::Take(id) = *step { Some(self.transition(id)) } else { None };
        steps.iter().filter_map(taken).collect()
    }

    /// The run that takes the stem and then the cycle for ever. Idling is spelt out as a hidden cycle, if need be.
    pub(super) fn lasso(
        &mut self,
        stem: Vec<Transition>,
        cycle: &[Step],
        decided: Option<usize>,
    ) -> Result<Run, Halt> {
        let mut run = Run { steps: stem, loop_start: None, decided };
        let mut start = run.steps.len();
        let state = run.state(run.steps.len());
        if !cycle.contains(&Step::Idle) {
            run.steps.extend(self.taken(cycle));
            // The same run is shorter to read if its loop starts as early as it can.
            while start > 0
                && run.steps.len() > start.max(decided.unwrap_or(0))
                && run.steps.last() == Some(&run.steps[start - 1])
                && run.state(run.steps.len() - 1) == run.state(start - 1)
            {
                run.steps.pop();
                start -= 1;
            }
        } else if !self.row(state).is_empty() {
            let states = self.hidden_closure(state, |_, _| true)?;
            let hidden = Hidden { kripke: self, states: Some(&states) };
            let cycle = Regions::find(&hidden, |_| true)?.cycle(&hidden, NodeId(0))?;
            run.steps.extend(self.taken(&cycle));
        }
        Ok(Run { loop_start: Some(start), ..run })
    }
}
