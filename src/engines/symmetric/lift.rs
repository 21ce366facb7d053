//! Turns a path of representatives into a real one. Each step of the search renamed its target, and this undoes that.

use crate::check::{Problem, Stop};
use crate::cspm::types::Sorts;
use crate::event::Event;
use crate::network::expander::{Expander, Moves};
use crate::network::lift::Path;
use crate::symmetry::{NameId, Representatives, Scratch};

pub const LOST: Stop = Stop::Unconfirmed("a step of the path was lost under symmetry");

pub struct Lifter<'a, 'p, 's> {
    problem: Problem<'p, 's>,
    expander: &'a Expander<'p>,
    representatives: &'a Representatives<'p>,
    /// The real name for each of the present representative's.
    real: Vec<NameId>,
    /// For each copy of the network.
    pub paths: Vec<Path>,
}

impl<'a, 'p, 's> Lifter<'a, 'p, 's> {
    pub fn new(
        problem: Problem<'p, 's>,
        expander: &'a Expander<'p>,
        representatives: &'a Representatives<'p>,
        copies: usize,
    ) -> Self {
        let start = Path { states: vec![expander.initial()], ..Path::default() };
        Lifter {
            problem,
            expander,
            representatives,
            real: representatives.group.identity(),
            paths: vec![start; copies],
        }
    }

    /// Goes on in the names of a state's representative.
    pub fn rename(&mut self, state: &[u64], is_observed: bool) {
        let mut scratch = Scratch::default();
        self.representatives.represent(&mut state.to_vec(), self.expander, is_observed, &mut scratch);
        for (&real, new) in self.real.clone().iter().zip(scratch.permutation()) {
            self.real[new.index()] = real;
        }
    }

    pub fn real_event(&self, event: Event) -> Result<Event, Stop> {
        let group = &self.representatives.group;
        let sorts: &Sorts = &group.sorts;
        let evaluator = &mut self.problem.session.processes_mut().definitions;
        evaluator.image(event, sorts, &mut |name| group.image(name, &self.real)).ok_or(LOST)
    }

    /// With the spare bits.
    pub fn real_state(&self, state: &[u64]) -> Vec<u64> {
        let mut real = state.to_vec();
        self.representatives.permute(&mut real, &self.real, self.expander, true);
        real
    }

    /// One copy takes the step that stands for this one. Its target may be any state that is bisimilar.
    pub fn step(&mut self, copy: usize, event: Event, target: &[u64]) -> Result<(), Stop> {
        let Lifter { expander, representatives, .. } = *self;
        self.problem.budget.poll()?;
        let event = self.real_event(event)?;
        let mut wanted = self.real_state(target);
        expander.layout.spare.set(&mut wanted, 0);
        let path = &mut self.paths[copy];
        let mut moves = Moves::default();
        // A stubborn set depends on the names, so all steps are needed.
        expander.expand_by_rule(&path.states[path.events.len()], &mut moves, &mut Vec::new());
        expander.check()?;
        let identity = representatives.group.identity();
        let is_wanted = |next: &[u64]| {
            let mut next = next.to_vec();
            representatives.permute(&mut next, &identity, expander, false);
            next == wanted
        };
        // Where a fault leads says nothing.
        let step = moves
            .iter(target.len())
            .find(|&(own, next)| own == event && (event == Event::FAULT || is_wanted(next)));
        path.states.push(step.ok_or(LOST)?.1.to_vec());
        path.events.push(event);
        Ok(())
    }
}
