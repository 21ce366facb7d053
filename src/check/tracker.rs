//! Keeps track of the sequential processes within a state as it steps, by the names that the user gave them.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{Checker, Component, Counterexample, Place};
use crate::cspm::eval::Evaluator;
use crate::event::Event;
use crate::process::{Definitions, Halt, Operator, Processes, Step, TermId};
use crate::stack::deeper;

/// The most events that are noted for a state in passing.
const OFFER_LIMIT: usize = 16;

pub struct Tracker<'c, 's> {
    checker: &'c Checker<'s>,
    components: Vec<Component>,
    /// Where each component is.
    places: Vec<Place>,
    /// The sequential parts of the current state, each with its component.
    parts: Vec<(TermId, usize)>,
}

fn opens(processes: &Processes<Evaluator>, term: TermId) -> bool {
    processes.is_composite(term)
        || matches!(
            processes.terms[term].operator,
            Operator::Hide(_) | Operator::Project(_) | Operator::Rename(_)
        )
}

pub fn parts(processes: &Processes<Evaluator>, state: TermId) -> Vec<TermId> {
    processes.sequential_parts(state, |term| opens(processes, term))
}

/// What each part becomes by the step, and whether it took part.
fn foresee(
    processes: &mut Processes<Evaluator>,
    term: TermId,
    step: Option<&Step>,
    found: &mut Vec<(TermId, bool)>,
) -> Result<(), Halt> {
    if !opens(processes, term) {
        let next = step.map(|step| processes.target(term, step)).transpose()?;
        found.push((next.map_or(term, |next| parts(processes, next)[0]), step.is_some()));
        return Ok(());
    }
    for (position, operand) in processes.terms[term].clone().running() {
        let index = step
            .and_then(|step| step.moves.iter().find(|entry| entry.0 as usize == position))
            .map(|entry| entry.1 as usize);
        let step =
            index.map(|index| processes.steps(operand).map(|steps| steps[index].clone())).transpose()?;
        deeper(|| foresee(processes, operand, step.as_ref(), found))?;
    }
    Ok(())
}

/// The first running part of a sequential state that some call is known to give.
fn called(processes: &Processes<Evaluator>, state: TermId) -> Option<TermId> {
    std::iter::successors(Some(state), |&term| processes.terms[term].running().next().map(|first| first.1))
        .find(|&term| processes.calls_of(term).is_some())
}

pub fn name(processes: &Processes<Evaluator>, state: TermId) -> Option<String> {
    called(processes, state).and_then(|term| processes.name_of(term))
}

pub fn place(processes: &Processes<Evaluator>, state: TermId, last_call: &str) -> Place {
    let site = called(processes, state)
        .and_then(|term| processes.calls_of(term))
        .map(|calls| processes.definitions.describe(calls.0))
        .unwrap_or_default();
    match site.name {
        Some(call) => Place { call, span: site.span, state: Some(state), ..Place::default() },
        None => Place {
            call: last_call.to_owned(),
            variables: site.variables,
            span: site.span,
            offers: Vec::new(),
            state: Some(state),
        },
    }
}

impl Checker<'_> {
    /// With τ, since a component that can move alone is not waiting.
    fn ready_for(&self, steps: &[Step]) -> Vec<String> {
        let mut names = self.names(steps.iter().map(|step| step.event));
        names.extend(steps.iter().any(|step| step.event == Event::TAU).then(|| self.name(Event::TAU)));
        names
    }

    /// Fills in what each component offers along the way, as far as the budget allows.
    pub(super) fn note_offers(&self, found: &mut Counterexample) -> Result<(), Halt> {
        let starts = found.components.iter_mut().map(|component| &mut component.start);
        let moves = found.steps.iter_mut().rev().flat_map(|step| &mut step.parties).map(|party| &mut party.1);
        let mut known = FxHashMap::<TermId, Vec<String>>::default();
        for place in starts.chain(moves) {
            let Some(state) = place.state else { continue };
            place.offers = match known.entry(state) {
                Entry::Occupied(entry) => entry.get().clone(),
                Entry::Vacant(entry) => {
                    let steps = self.processes.borrow_mut().steps(state)?;
                    let mut names = self.ready_for(&steps[..steps.len().min(OFFER_LIMIT)]);
                    names.extend((steps.len() > OFFER_LIMIT).then(|| "…".to_owned()));
                    entry.insert(names).clone()
                }
            };
        }
        Ok(())
    }
}

impl<'c, 's> Tracker<'c, 's> {
    pub fn new(checker: &'c Checker<'s>, state: TermId) -> Self {
        let mut tracker = Tracker { checker, components: Vec::new(), places: Vec::new(), parts: Vec::new() };
        tracker.parts = parts(&checker.processes.borrow(), state)
            .into_iter()
            .map(|part| (part, tracker.start(part)))
            .collect();
        tracker
    }

    /// The component of each running part, from left to right.
    pub fn running(&self) -> Vec<usize> {
        self.parts.iter().map(|part| part.1).collect()
    }

    fn start(&mut self, part: TermId) -> usize {
        let processes = &self.checker.processes.borrow();
        let name =
            name(processes, part).unwrap_or_else(|| format!("(unnamed {})", self.components.len() + 1));
        self.places.push(place(processes, part, &name));
        self.components.push(Component {
            name,
            start: self.places[self.components.len()].clone(),
            end: None,
        });
        self.components.len() - 1
    }

    /// Gives the components that took part, with where each came to.
    pub fn follow(
        &mut self,
        state: TermId,
        step: &Step,
        target: TermId,
    ) -> Result<Vec<(usize, Place)>, Halt> {
        let mut foreseen = Vec::new();
        foresee(&mut self.checker.processes.borrow_mut(), state, Some(step), &mut foreseen)?;
        let processes = &self.checker.processes.borrow();
        let mut parties = Vec::new();
        for (&(next, _), &(_, component)) in foreseen.iter().zip(&self.parts).filter(|entry| entry.0.1) {
            self.places[component] = place(processes, next, &self.places[component].call);
            parties.push((component, self.places[component].clone()));
        }
        // Parts keep their order, though some are discarded and others start. A chase moves them on unseen.
        let (before, after, mut passed) = (std::mem::take(&mut self.parts), parts(processes, target), 0);
        let is_chased = after.len() == before.len()
            && processes
                .sequential_parts(state, |term| processes.terms[term].operator != Operator::Chase)
                .iter()
                .any(|&term| processes.terms[term].operator == Operator::Chase);
        for part in after {
            let found = foreseen[passed..]
                .iter()
                .position(|entry| entry.0 == part || is_chased)
                .map(|offset| passed + offset);
            passed = found.map_or(passed, |position| position + 1);
            let component = found.map_or_else(|| self.start(part), |position| before[position].1);
            if found.is_some_and(|position| foreseen[position].0 != part) {
                self.places[component] = place(processes, part, &self.places[component].call);
            }
            self.parts.push((part, component));
        }
        Ok(parties)
    }

    pub fn finish(mut self) -> Result<Vec<Component>, Halt> {
        for (part, component) in self.parts {
            let steps = self.checker.processes.borrow_mut().steps(part)?;
            self.components[component].end =
                Some(Place { offers: self.checker.ready_for(&steps), ..self.places[component].clone() });
        }
        Ok(self.components)
    }
}
