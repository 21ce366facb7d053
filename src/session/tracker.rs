//! Keeps track of the sequential processes within a state as it steps, by the names that the user gave them.

mod calls;

use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Session;
use crate::cspm::eval::Evaluator;
use crate::event::Event;
use crate::outcome::{self, Component, Counterexample, Place};
use crate::process::{Definitions, Halt, Operator, Processes, Step, TermId};
use crate::stack::deeper;
pub use calls::started;
use calls::{Bodies, Trail};

/// The most events that are noted for a state in passing.
const OFFER_LIMIT: usize = 16;
/// The most values of inputs that are listed only in order to be shown.
const LISTING_LIMIT: u64 = 100_000;

/// A sequential part of a state, with its component.
type Part = (TermId, usize);

pub struct Tracker<'c, 's> {
    session: &'c Session<'s>,
    components: Vec<Component>,
    /// Where each component is.
    trails: Vec<Trail>,
    bodies: Bodies,
    /// Those of the current state.
    parts: Vec<Part>,
}

/// A step on its way through the parts of a state, from left to right.
struct Passage {
    before: std::vec::IntoIter<Part>,
    /// What each part so far has become, if it is not discarded.
    after: Vec<Part>,
    told: outcome::Step,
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

impl Session<'_> {
    /// The steps of a state. If its inputs are too wide to list, they offer only the events that have been met,
    /// which include all that a search has seen happen there.
    pub fn steps_shown(&self, state: TermId) -> Result<Rc<[Step]>, Halt> {
        let processes = &mut *self.processes.borrow_mut();
        let met = || (Event::FIRST.0..processes.definitions.horizon().0).map(Event).collect();
        let focus = (processes.unlisted(state) > LISTING_LIMIT).then(met);
        processes.focused(focus, |processes| processes.steps(state))
    }

    /// With τ, since a component that can move alone is not waiting.
    fn ready_for(&self, steps: &[Step]) -> Vec<String> {
        let mut names = self.names(steps.iter().map(|step| step.event));
        names.extend(steps.iter().any(|step| step.event == Event::TAU).then(|| self.name(Event::TAU)));
        names
    }

    /// Fills in what each component offers along the way, as far as the budget allows.
    pub fn note_offers(&self, found: &mut Counterexample) -> Result<(), Halt> {
        let starts = found.components.iter_mut().map(|component| &mut component.start);
        let mut places = Vec::from_iter(starts);
        for step in found.steps.iter_mut().rev() {
            let chased = step.chased.iter_mut().flat_map(|chased| &mut chased.parties);
            places.extend(step.parties.iter_mut().chain(chased).map(|party| &mut party.1));
        }
        let mut known = FxHashMap::<TermId, Vec<String>>::default();
        for place in places {
            let Some(state) = place.state else { continue };
            place.offers = match known.entry(state) {
                Entry::Occupied(entry) => entry.get().clone(),
                Entry::Vacant(entry) => {
                    let steps = self.steps_shown(state)?;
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
    pub fn new(session: &'c Session<'s>, state: TermId) -> Self {
        let mut tracker = Tracker {
            session,
            components: Vec::new(),
            trails: Vec::new(),
            bodies: Bodies::default(),
            parts: Vec::new(),
        };
        tracker.parts =
            parts(&session.processes(), state).into_iter().map(|part| (part, tracker.start(part))).collect();
        tracker
    }

    /// The component of each running part, from left to right.
    pub fn running(&self) -> Vec<usize> {
        self.parts.iter().map(|part| part.1).collect()
    }

    fn start(&mut self, part: TermId) -> usize {
        let processes = &self.session.processes();
        let name =
            name(processes, part).unwrap_or_else(|| format!("(unnamed {})", self.components.len() + 1));
        let trail = Trail::new(processes, part, &name);
        self.components.push(Component { name, start: trail.place.clone(), end: None });
        self.trails.push(trail);
        self.components.len() - 1
    }

    /// Gives the step in the user's terms.
    pub fn follow(&mut self, state: TermId, step: &Step, target: TermId) -> Result<outcome::Step, Halt> {
        let mut parts = std::mem::take(&mut self.parts);
        let told = self.advance(&mut parts, state, step, target)?;
        self.parts = parts;
        Ok(told)
    }

    /// Turns the parts of `state`, which may lie within the whole, into those of `target`.
    fn advance(
        &mut self,
        parts: &mut Vec<Part>,
        state: TermId,
        step: &Step,
        target: TermId,
    ) -> Result<outcome::Step, Halt> {
        let told = outcome::Step {
            event: self.session.name(step.shown),
            hidden: step.event == Event::TAU,
            ..outcome::Step::default()
        };
        let mut passage = Passage { before: std::mem::take(parts).into_iter(), after: Vec::new(), told };
        self.pass(state, Some(step), &mut passage)?;
        *parts = self.match_up(&passage.after, target);
        Ok(passage.told)
    }

    /// Moves the parts of `term` by their share of a step, if they have one.
    fn pass(&mut self, term: TermId, step: Option<&Step>, passage: &mut Passage) -> Result<(), Halt> {
        let processes = &self.session.processes;
        if !opens(&processes.borrow(), term) {
            let (mut part, component) = passage.before.next().expect("every part has a component");
            if let Some(step) = step {
                let processes = &mut *processes.borrow_mut();
                let target = processes.target(term, step)?;
                part = parts(processes, target)[0];
                let trail = &mut self.trails[component];
                trail.follow(processes, &mut self.bodies, (term, step), part)?;
                passage.told.parties.push((component, trail.place.clone()));
            }
            passage.after.push((part, component));
            return Ok(());
        }
        let whole = processes.borrow().terms[term].clone();
        for (position, operand) in whole.running() {
            let own = match step.and_then(|step| step.moves.iter().find(|entry| entry.0 as usize == position))
            {
                Some(&(_, index)) => Some(processes.borrow_mut().steps(operand)?[index as usize].clone()),
                None => None,
            };
            let first = passage.after.len();
            deeper(|| self.pass(operand, own.as_ref(), passage))?;
            if let (Operator::Chase, Some(own)) = (&whole.operator, own) {
                let moved = processes.borrow_mut().target(operand, &own)?;
                self.chase(moved, first, passage)?;
            }
        }
        Ok(())
    }

    /// Takes the hidden steps of a chase from `state`, whose parts are those of the passage from `first` on.
    fn chase(&mut self, state: TermId, first: usize, passage: &mut Passage) -> Result<(), Halt> {
        let chased = self.session.processes_mut().chased_steps(state)?;
        if chased.is_empty() {
            return Ok(());
        }
        let mut parts = passage.after.split_off(first);
        for (source, step, target) in chased {
            parts = self.match_up(&parts, source);
            let mut told = self.advance(&mut parts, source, &step, target)?;
            let nested = std::mem::take(&mut told.chased);
            passage.told.chased.push(told);
            passage.told.chased.extend(nested);
        }
        passage.after.extend(parts);
        Ok(())
    }

    /// Gives each part of `state` its component. Parts keep their order, though some are discarded and others start.
    fn match_up(&mut self, mut foreseen: &[Part], state: TermId) -> Vec<Part> {
        let mut matched = Vec::new();
        let parts = parts(&self.session.processes(), state);
        for part in parts {
            match foreseen.iter().position(|entry| entry.0 == part) {
                Some(position) => {
                    matched.push(foreseen[position]);
                    foreseen = &foreseen[position + 1..];
                }
                None => matched.push((part, self.start(part))),
            }
        }
        matched
    }

    pub fn finish(mut self) -> Result<Vec<Component>, Halt> {
        for (part, component) in self.parts {
            let steps = self.session.steps_shown(part)?;
            self.components[component].end = Some(Place {
                offers: self.session.ready_for(&steps),
                ..self.trails[component].place.clone()
            });
        }
        Ok(self.components)
    }
}
