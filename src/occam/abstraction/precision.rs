//! How much of the data a model keeps, and how that grows after a false alarm.

use super::relevance::{Relevance, Stake, Variables, guarding};
use crate::network::Thresholds;
use crate::occam::expr::Scalar;
use crate::occam::ir::{NodeId, Program, Role, ThreadId, VariableId};
use crate::occam::matched::SHORT_LOOP;

/// How many values a cell may take before further ones are forgotten, at each stage after the first.
const VALUE_LIMITS: [usize; 2] = [600, 4200];
/// A model to be read or included has one stage, in which every BYTE fits.
const FULL_VALUE_LIMIT: usize = 300;

/// How many of a false alarm's STOPs are looked into at once.
const STOP_LIMIT: usize = 32;

#[derive(Clone)]
pub struct Precision {
    pub tracked: Variables,
    /// Given up, because they made a thread too large.
    pub dropped: Variables,
    /// The user's own choice, which is the last to be dropped.
    pub chosen: Variables,
    pub most_values: usize,
    /// The places at which one choice lets a thread rest, before the others are left to a later choice. Without a
    /// bound, each of a row of statements that may be skipped would lead to all the later ones.
    pub most_places: usize,
    /// Whether a short interval becomes a choice of single values, which keeps relations between cells.
    pub splits: bool,
    /// Variables of which only the class is kept, having had too many values.
    pub classed: Variables,
    /// Variables that become a choice of their classes where they are copied or sent, so that the copy agrees.
    pub split_by_class: Variables,
    dropped_when_split: Variables,
    /// Classes are given up once more values are allowed.
    may_class: bool,
}

impl Precision {
    /// Flags, short loops round communication, and what channel subscripts are computed from.
    pub fn coarse(program: &Program, relevance: &Relevance, chosen: Variables) -> Precision {
        let mut this = Precision {
            tracked: Variables::new(),
            dropped: Variables::new(),
            chosen,
            most_values: Thresholds::default().values,
            most_places: Thresholds::default().places,
            splits: false,
            classed: Variables::new(),
            split_by_class: Variables::new(),
            dropped_when_split: Variables::new(),
            may_class: true,
        };
        let relevant = relevance.behind(Stake::Inner);
        let tested = relevance.tested(Stake::Inner, |_| true);
        let flags = program.cells.iter().filter(|cell| cell.scalar == Scalar::Bool).map(|cell| cell.variable);
        let others = (0..program.variables.len()).map(VariableId::new).filter(|id| match program[*id].role {
            Role::Counter(Some(limit)) => limit <= SHORT_LOOP && tested.contains(id),
            role => role == Role::Exact,
        });
        let first = flags.filter(|flag| relevant.contains(flag)).chain(others).chain(this.chosen.clone());
        this.track(
            first.chain(relevance.origins(relevance.tested(Stake::Subscript, |_| true))).collect(),
            program,
            relevance,
        );
        this
    }

    /// Gives up the counters that neither the user nor a subscript needs, and says whether there were any.
    pub fn forget_counters(&mut self, program: &Program, relevance: &Relevance) -> bool {
        let needed = relevance.origins(relevance.tested(Stake::Subscript, |_| true));
        let count = self.tracked.len();
        let is_spare = |id: &VariableId| !needed.contains(id) && !self.chosen.contains(id);
        self.tracked.retain(|id| !matches!(program[*id].role, Role::Counter(_)) || !is_spare(id));
        self.tracked.len() < count
    }

    /// Tracks the tests that led to these STOPs, or else what bears on those directly.
    pub fn explain(&mut self, stops: &[NodeId], program: &Program, relevance: &Relevance) -> bool {
        let tested = stops.iter().take(STOP_LIMIT).flat_map(|stop| guarding(program, *stop)).collect();
        relevance.levels(tested).take(2).any(|level| self.track(level, program, relevance))
    }

    /// All that decides communication.
    pub fn full(program: &Program, relevance: &Relevance, chosen: Variables) -> Precision {
        let mut this =
            Precision { most_values: FULL_VALUE_LIMIT, ..Precision::coarse(program, relevance, chosen) };
        this.track(relevance.behind(Stake::Outer), program, relevance);
        this
    }

    /// Says whether any is new. A temporary brings with it what it is made from.
    fn track(&mut self, variables: Variables, program: &Program, relevance: &Relevance) -> bool {
        let mut pending = Vec::from_iter(variables);
        let count = self.tracked.len();
        while let Some(id) = pending.pop() {
            if !self.dropped.contains(&id)
                && !self.dropped_when_split.contains(&id)
                && self.tracked.insert(id)
                && program[id].role == Role::Temporary
            {
                pending.extend(&relevance.sources[id.index()]);
            }
        }
        self.tracked.len() > count
    }

    /// Tracks the nearest variables behind the tests of the suspects, or failing that of any thread.
    pub fn deepen(&mut self, suspects: &[ThreadId], program: &Program, relevance: &Relevance) -> bool {
        let near = relevance.tested(Stake::Inner, |thread| suspects.contains(&thread));
        let starts = [near, relevance.tested(Stake::Inner, |_| true)];
        starts
            .into_iter()
            .flat_map(|start| relevance.levels(start))
            .any(|level| self.track(level, program, relevance))
    }

    /// Tracks the tested variables that are computed from no other, such as a mode. They cost few states.
    pub fn add_modes(&mut self, program: &Program, relevance: &Relevance) -> bool {
        let mut modes = relevance.tested(Stake::Inner, |_| true);
        modes.retain(|id| program[*id].role == Role::Declared && relevance.sources[id.index()].is_empty());
        self.track(modes, program, relevance)
    }

    pub fn give_up(&mut self, variable: VariableId) {
        self.tracked.remove(&variable);
        let list =
            if self.split_by_class.is_empty() { &mut self.dropped } else { &mut self.dropped_when_split };
        list.insert(variable);
    }

    /// Those that need not be exact.
    fn classable(&self, variables: &Variables, program: &Program, relevance: &Relevance) -> Variables {
        let exact = relevance.origins(relevance.tested(Stake::Subscript, |_| true));
        let is_spare = |id: &&VariableId| {
            program[**id].role != Role::Exact && !exact.contains(id) && !self.chosen.contains(id)
        };
        variables.iter().filter(|_| self.may_class).filter(is_spare).copied().collect()
    }

    /// Keeps only the classes of the variables that overflowed.
    pub fn class(&mut self, widened: &Variables, program: &Program, relevance: &Relevance) {
        self.classed.extend(self.classable(widened, program, relevance));
    }

    /// The last resorts: splitting by class, more values for the variables that overflowed, every variable in any
    /// test, and splitting into single values.
    pub fn exhaust(&mut self, widened: &Variables, program: &Program, relevance: &Relevance) -> bool {
        if self.split_by_class.is_empty() {
            self.split_by_class = self.classable(&self.tracked, program, relevance);
            if !self.split_by_class.is_empty() {
                return true;
            }
        }
        // What was dropped may have been too large only for being split.
        self.may_class = false;
        self.classed.clear();
        self.split_by_class.clear();
        self.tracked.append(&mut self.dropped_when_split);
        let next = VALUE_LIMITS.into_iter().find(|&limit| limit > self.most_values && !widened.is_empty());
        self.most_values = next.unwrap_or(self.most_values);
        next.is_some()
            || self.track(relevance.behind(Stake::Computation), program, relevance)
            || !std::mem::replace(&mut self.splits, true)
    }
}
