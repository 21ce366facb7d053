//! The states of a system as the logics see them, tabulated on demand.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::cycles::Regions;
use super::fairness::Judge;
use super::overlay::{NodeId, Overlay, Step};
use crate::budget::Budget;
use crate::event::Event;
use crate::logic::Fairness;
use crate::logic::formula::{Atom, PlaceId, SetId};
use crate::lts::rows::Rows;
use crate::lts::{Lts, StateId};
use crate::process::Halt;

id!(LabelId);
id!(TransitionId);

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

    fn label(&self, label: LabelId) -> &Label;

    fn is_at(&self, state: StateId, place: PlaceId) -> bool;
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

pub struct Kripke<'a> {
    system: &'a mut dyn System,
    pub(super) fairness: &'a Fairness,
    pub(super) budget: &'a Budget,
    rows: Rows<Transition>,
    /// The transition by which each state but the first was found, with its source.
    parents: Vec<Option<(StateId, TransitionId)>>,
    faulty: IndexSet<StateId, FxBuildHasher>,
    /// Whether each state is on a fair hidden cycle, once that is known.
    spins: Vec<Option<bool>>,
    row: Vec<Transition>,
}

impl Transition {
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

impl<'a> Kripke<'a> {
    pub fn new(system: &'a mut dyn System, fairness: &'a Fairness, budget: &'a Budget) -> Self {
        Kripke {
            system,
            fairness,
            budget,
            rows: Rows::default(),
            parents: vec![None],
            faulty: IndexSet::default(),
            spins: vec![None],
            row: Vec::new(),
        }
    }

    pub fn state_count(&self) -> usize {
        self.parents.len()
    }

    pub fn transition_count(&self) -> usize {
        self.rows.all().len()
    }

    pub(super) fn states(&self) -> impl Iterator<Item = StateId> + use<> {
        (0..self.state_count()).map(StateId::new)
    }

    /// What a faulty state does is not known, so it gets no transitions and no run ends in it.
    pub(super) fn expand(&mut self, state: StateId) -> Result<(), Halt> {
        if self.rows.has(state) {
            return Ok(());
        }
        self.row.clear();
        self.system.transitions(state, &mut self.row)?;
        if self.row.iter().any(|transition| transition.event == Event::FAULT) {
            self.faulty.insert(state);
            self.row.clear();
        }
        self.rows.insert(state, &mut self.row)?;
        for id in self.ids(state) {
            let target = self.transition(id).target;
            if target.index() >= self.parents.len() {
                self.parents.resize(target.index() + 1, None);
            }
            if target != Lts::INITIAL {
                self.parents[target.index()].get_or_insert((state, id));
            }
        }
        self.spins.resize(self.parents.len(), None);
        Ok(self.budget.count_states(self.state_count() as u64)?)
    }

    /// Expands every state that can be reached.
    pub(super) fn explore(&mut self) -> Result<(), Halt> {
        let mut is_seen = vec![true];
        let mut queue = std::collections::VecDeque::from([Lts::INITIAL]);
        while let Some(state) = queue.pop_front() {
            self.expand(state)?;
            is_seen.resize(self.state_count(), false);
            let targets = self.row(state).iter().map(|transition| transition.target);
            queue.extend(targets.filter(|target| !std::mem::replace(&mut is_seen[target.index()], true)));
        }
        Ok(())
    }

    /// A path to the first faulty state that was met.
    pub fn fault(&self) -> Option<Run> {
        Some(Run { steps: self.path_to(*self.faulty.first()?), ..Run::default() })
    }

    /// The way by which the state was found.
    pub(super) fn path_to(&self, state: StateId) -> Vec<Transition> {
        let back = std::iter::successors(self.parents[state.index()], |step| self.parents[step.0.index()]);
        let mut steps: Vec<Transition> = back.map(|step| self.transition(step.1)).collect();
        steps.reverse();
        steps
    }

    pub(super) fn transition(&self, id: TransitionId) -> Transition {
        self.rows.all()[id.index()]
    }

    /// Those of an expanded state. Hidden ones come first.
    pub(super) fn ids(&self, state: StateId) -> impl Iterator<Item = TransitionId> + use<> {
        self.rows.range(state).map(TransitionId)
    }

    pub(super) fn row(&self, state: StateId) -> &[Transition] {
        self.rows.row(state)
    }

    pub(super) fn label(&self, transition: Transition) -> &Label {
        self.system.label(transition.label)
    }

    pub(super) fn is_in(&self, transition: Transition, set: SetId) -> bool {
        self.label(transition).sets[set.index()]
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

    /// Whether a run can stop in the expanded state, or diverge through it.
    pub(super) fn can_idle(&mut self, state: StateId) -> Result<bool, Halt> {
        match self.row(state).first() {
            None => return Ok(!self.faulty.contains(&state)),
            Some(first) if !first.is_hidden() => return Ok(false),
            Some(_) => {}
        }
        if self.spins[state.index()].is_none() {
            // A state that is settled reaches only settled ones, so no new cycle goes through it.
            let overlay = self.hidden_overlay(state, |this, target| this.spins[target.index()].is_none())?;
            let regions = Regions::find(&overlay, &Judge::of_hidden_cycles(self), |_| true)?;
            for node in overlay.nodes() {
                self.spins[overlay.state(node).index()] = Some(regions.is_fair(node));
            }
        }
        Ok(self.spins[state.index()] == Some(true))
    }

    /// The hidden steps that can follow the state, which is the first node.
    fn hidden_overlay(
        &mut self,
        root: StateId,
        keeps: impl Fn(&Self, StateId) -> bool,
    ) -> Result<Overlay, Halt> {
        let mut overlay = Overlay::default();
        let mut states = IndexSet::<_, FxBuildHasher>::from_iter([root]);
        while let Some(&state) = states.get_index(overlay.node_count()) {
            self.expand(state)?;
            let node = overlay.add_node(state);
            for id in self.ids(state).take_while(|&id| self.transition(id).is_hidden()) {
                let target = self.transition(id).target;
                if keeps(self, target) {
                    overlay.add_link(node, Step::Take(id), NodeId::new(states.insert_full(target).0))?;
                }
            }
        }
        Ok(overlay)
    }

    pub(super) fn taken(&self, steps: &[Step]) -> Vec<Transition> {
        let taken = |step: &Step| if let Step::Take(id) = *step { Some(self.transition(id)) } else { None };
        steps.iter().filter_map(taken).collect()
    }

    /// The run that takes the stem and then the cycle for ever. Idling is spelt out as a hidden cycle, if need be.
    pub(super) fn lasso(
        &mut self,
        stem: &[Step],
        cycle: &[Step],
        decided: Option<usize>,
    ) -> Result<Run, Halt> {
        let mut run = Run { steps: self.taken(stem), loop_start: None, decided };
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
            let overlay = self.hidden_overlay(state, |_, _| true)?;
            let judge = Judge::of_hidden_cycles(self);
            let cycle = Regions::find(&overlay, &judge, |_| true)?.cycle(&overlay, &judge, NodeId(0))?;
            run.steps.extend(self.taken(&overlay.steps(&cycle)));
        }
        Ok(Run { loop_start: Some(start), ..run })
    }
}
