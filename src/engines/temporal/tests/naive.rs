//! CTL, the mu-calculus and bounds, straight from their definitions.

use std::cell::RefCell;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::model::{Arc, Model, reach};
use crate::engines::temporal::bounds::{FROM, TICK, TO};
use crate::engines::temporal::kripke::Transition;
use crate::logic::formula::{Formula, FormulaId, VariableId};
use crate::logic::{Atom, Property};
use crate::lts::StateId;

type Position = (StateId, Option<Transition>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Point {
    State(StateId),
    Position(Position),
}

pub struct Ctl<'a> {
    model: &'a Model,
    property: &'a Property,
    /// The positions of each set of arcs that a run can fairly repeat.
    loops: Vec<Vec<Position>>,
    known: RefCell<FxHashMap<FormulaId, Vec<(Point, bool)>>>,
}

fn after((state, step): Position) -> StateId {
    step.map_or(state, |step| step.target)
}

impl<'a> Ctl<'a> {
    pub fn holds(model: &'a Model, property: &'a Property) -> bool {
        let stopped = model.states().filter(|&state| model.row(state).next().is_none());
        let mut loops: Vec<Vec<Position>> = stopped.map(|state| vec![(state, None)]).collect();
        for subset in 1..1u32 << model.arcs.len() {
            let arcs: Vec<Arc> = (0..)
                .zip(&model.arcs)
                .filter(|(bit, _)| subset >> bit & 1 == 1)
                .map(|entry| *entry.1)
                .collect();
            let next = |state| arcs.iter().filter(|arc| arc.0 == state).map(|arc| arc.1.target).collect();
            if arcs.iter().all(|one| arcs.iter().all(|other| reach(one.1.target, next).contains(&other.0))) {
                let visible: Vec<Position> =
                    arcs.iter().filter(|arc| !arc.1.is_hidden()).map(|arc| (arc.0, Some(arc.1))).collect();
                for arc in arcs.iter().filter(|arc| model.is_fair(&property.fairness, arc.0, &arcs)) {
                    loops.push(if visible.is_empty() { vec![(arc.0, None)] } else { visible.clone() });
                }
            }
        }
        loops.sort();
        loops.dedup();
        let ctl = Ctl { model, property, loops, known: RefCell::default() };
        let start = Point::State(StateId(0));
        if ctl.is_positional(property.root) {
            ctl.first(start).into_iter().all(|position| ctl.value(property.root, Point::Position(position)))
        } else {
            ctl.value(property.root, start)
        }
    }

    fn is_positional(&self, id: FormulaId) -> bool {
        let formula = self.property.formulas[id];
        matches!(formula, Formula::Atom(Atom::Does(_)))
            || formula.is_boolean() && formula.operands().into_iter().any(|a| self.is_positional(a))
    }

    fn first(&self, point: Point) -> Vec<Position> {
        let own = |state| {
            let visible = self.model.row(state).filter(|step| !step.is_hidden()).map(Some);
            visible
                .chain(self.loops.contains(&vec![(state, None)]).then_some(None))
                .map(move |step| (state, step))
        };
        match point {
            Point::State(state) => self.model.closure(state).into_iter().flat_map(own).collect(),
            Point::Position(position) => vec![position],
        }
    }

    fn next(&self, position: Position) -> Vec<Position> {
        position.1.map_or(vec![position], |step| self.first(Point::State(step.target)))
    }

    fn value(&self, id: FormulaId, point: Point) -> bool {
        if let Some(entry) =
            self.known.borrow().get(&id).and_then(|all| all.iter().find(|entry| entry.0 == point))
        {
            return entry.1;
        }
        let value = match (self.property.formulas[id], point) {
            (Formula::Atom(atom), Point::Position((state, step))) => self.model.holds(atom, state, step),
            (Formula::Atom(atom @ (Atom::Offers(_) | Atom::OffersOther(_))), Point::State(state)) => {
                self.model.closure(state).into_iter().any(|state| self.model.holds(atom, state, None))
            }
            (Formula::Atom(atom), Point::State(state)) => self.model.holds(atom, state, None),
            (Formula::Possibly(event, a), _) => self.steps(Some(event), a, point, true),
            (Formula::Necessarily(event, a), _) => !self.steps(Some(event), a, point, false),
            (Formula::Exists(path), _) => self.some_run(self.property.formulas[path], point, true),
            (Formula::All(path), _) => !self.some_run(self.property.formulas[path], point, false),
            (other, _) => other.combine(|a| self.value(a, point)).unwrap(),
        };
        self.known.borrow_mut().entry(id).or_default().push((point, value));
        value
    }

    fn steps(&self, event: Option<FormulaId>, a: FormulaId, point: Point, wanted: bool) -> bool {
        let mut first = self.first(point);
        first.retain(|&position| event.is_none_or(|event| self.value(event, Point::Position(position))));
        first.into_iter().any(|position| match self.is_positional(a) {
            true => {
                self.next(position).into_iter().any(|next| self.value(a, Point::Position(next)) == wanted)
            }
            false => self.value(a, Point::State(after(position))) == wanted,
        })
    }

    /// Whether the path formula has the wanted value on some fair run.
    fn some_run(&self, path: Formula, point: Point, wanted: bool) -> bool {
        // Its value if one point settles it, and its value if none ever does.
        let settled = |point| {
            let is = |id| self.value(id, point);
            match path {
                Formula::Finally(a) => is(a).then_some(true),
                Formula::Globally(a) => (!is(a)).then_some(false),
                Formula::Until(a, b) | Formula::WeakUntil(a, b) => (is(b) || !is(a)).then(|| is(b)),
                Formula::Release(a, b) => (is(a) || !is(b)).then(|| is(b)),
                _ => unreachable!(),
            }
        };
        let otherwise = match path {
            Formula::Next(a) => return self.steps(None, a, point, wanted),
            other => !matches!(other, Formula::Finally(_) | Formula::Until(..)),
        };
        let is_positional = path.operands().into_iter().any(|a| self.is_positional(a));
        if !is_positional && let Some(value) = settled(point) {
            return value == wanted;
        }
        let settled = |position| {
            settled(if is_positional { Point::Position(position) } else { Point::State(after(position)) })
        };
        let onward = |position| if settled(position).is_none() { self.next(position) } else { Vec::new() };
        let mut reached = self.first(point).into_iter().flat_map(|position| reach(position, onward));
        reached.any(|position| {
            let lasts = |all: &Vec<Position>| {
                all.contains(&position) && all.iter().all(|&one| settled(one).is_none())
            };
            settled(position) == Some(wanted) || otherwise == wanted && self.loops.iter().any(lasts)
        })
    }
}

type States = BTreeSet<StateId>;

fn fixpoint(mut states: States, mut step: impl FnMut(&States) -> States) -> States {
    loop {
        let next = step(&states);
        if next == states {
            return states;
        }
        states = next;
    }
}

/// The states that satisfy a formula of the mu-calculus.
pub fn mu(model: &Model, property: &Property, id: FormulaId, bound: &[(VariableId, States)]) -> States {
    let those =
        |test: &dyn Fn(StateId) -> bool| model.states().filter(|&state| test(state)).collect::<States>();
    let all = those(&|_| true);
    let inner = |a| mu(model, property, a, bound);
    let solve = |start, variable, a| {
        fixpoint(start, |guess| mu(model, property, a, &[bound, &[(variable, guess.clone())]].concat()))
    };
    match property.formulas[id] {
        Formula::Atom(Atom::Deadlock) => {
            those(&|state| model.closure(state).iter().any(|&later| model.holds(Atom::Deadlock, later, None)))
        }
        Formula::Atom(atom) => those(&|state| model.holds(atom, state, None)),
        Formula::Variable(variable) => bound.iter().rfind(|entry| entry.0 == variable).unwrap().1.clone(),
        Formula::Least(variable, a) => solve(States::new(), variable, a),
        Formula::Greatest(variable, a) => solve(all, variable, a),
        Formula::Possibly(steps, a) => before(model, property, steps, &inner(a)),
        Formula::Necessarily(steps, a) => &all - &before(model, property, steps, &(&all - &inner(a))),
        other => {
            let operands: FxHashMap<_, _> = other.operands().into_iter().map(|a| (a, inner(a))).collect();
            those(&|state| other.combine(|a| operands[&a].contains(&state)).unwrap())
        }
    }
}

fn before(model: &Model, property: &Property, steps: FormulaId, ends: &States) -> States {
    fn fits(model: &Model, property: &Property, action: FormulaId, step: Transition) -> bool {
        match property.formulas[action] {
            Formula::Atom(Atom::Does(set)) => model.is_in(step, set),
            other => other.combine(|a| fits(model, property, a, step)).unwrap(),
        }
    }
    let before = |steps, ends: &States| before(model, property, steps, ends);
    match property.formulas[steps] {
        Formula::Sequence(a, b) => before(a, &before(b, ends)),
        Formula::Choice(a, b) => &before(a, ends) | &before(b, ends),
        Formula::Star(a) => fixpoint(ends.clone(), |guess| guess | &before(a, guess)),
        Formula::Plus(a) => fixpoint(before(a, ends), |guess| guess | &before(a, guess)),
        _ => {
            let leads = |step: Transition| {
                !step.is_hidden() && fits(model, property, steps, step) && ends.contains(&step.target)
            };
            model
                .states()
                .filter(|&state| model.closure(state).into_iter().any(|state| model.row(state).any(leads)))
                .collect()
        }
    }
}

/// The least and greatest delay, if the first event happens. More ticks than states mean a cycle with one.
pub fn bounds(model: &Model) -> Option<(Option<u64>, Option<u64>)> {
    let is_end = |step: Transition| model.is_in(step, TO);
    let too_many = model.states().count() as u64;
    let onward = |(state, ticks): (StateId, u64)| {
        let steps = model.row(state).filter(|&step| !is_end(step));
        steps.map(|step| (step.target, too_many.min(ticks + u64::from(model.is_in(step, TICK))))).collect()
    };
    let starts = model.arcs.iter().filter(|arc| model.is_in(arc.1, FROM));
    let reached: Vec<(StateId, u64)> = starts.flat_map(|arc| reach((arc.1.target, 0), onward)).collect();
    let can_end = |pair: &(StateId, u64)| model.row(pair.0).any(is_end);
    let delays = || reached.iter().filter(|pair| can_end(pair)).map(|pair| pair.1);
    let is_bounded = reached.iter().all(|&pair| pair.1 < too_many && reach(pair, onward).iter().any(can_end));
    (!reached.is_empty()).then(|| (delays().min(), delays().max().filter(|_| is_bounded)))
}
