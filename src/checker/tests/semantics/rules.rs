//! CSP's operational semantics over a tree, written to share nothing with the checker.

use std::collections::BTreeSet;
use std::rc::Rc;

use indexmap::IndexSet;

use super::syntax::{Binary, Events, Model, Process, TOCK, Unary};
use crate::event::Event;
use crate::lts::{Edge, Lts, StateId};

/// A sequential component, by the turns that lead to it from the root.
pub type Component = Vec<u8>;

#[derive(Clone)]
pub struct Step {
    pub event: Event,
    pub target: Rc<Process>,
    /// Those that take part, each with whether it had finished.
    pub parties: Vec<(Component, bool)>,
}

impl Step {
    /// A finished component is owed nothing until all have finished.
    pub fn movers(&self) -> BTreeSet<Component> {
        let all_finished = self.parties.iter().all(|party| party.1);
        let owed = self.parties.iter().filter(|party| all_finished || !party.1);
        owed.map(|party| party.0.clone()).collect()
    }
}

/// CSP does not say which hidden step `chase` takes, so there is no reference where that matters.
#[derive(Debug)]
pub struct Unspecified;

pub struct Graph {
    pub states: IndexSet<Rc<Process>>,
    /// By state, each with the number of its target.
    pub steps: Vec<Vec<(Step, usize)>>,
}

impl Graph {
    pub fn lts(&self) -> Lts {
        let mut lts = Lts::default();
        for steps in &self.steps {
            let edge =
                |(step, target): &(Step, usize)| Edge { event: step.event, target: StateId::new(*target) };
            lts.push_state(&mut steps.iter().map(edge).collect());
        }
        lts
    }
}

fn own(event: Event, target: &Rc<Process>) -> Step {
    Step { event, target: target.clone(), parties: vec![(Vec::new(), event == Event::TICK)] }
}

impl Model {
    pub fn graph(&self, process: &Rc<Process>) -> Result<Graph, Unspecified> {
        let mut graph = Graph { states: IndexSet::from([process.clone()]), steps: Vec::new() };
        while let Some(state) = graph.states.get_index(graph.steps.len()).cloned() {
            let mut steps = Vec::new();
            for step in self.steps(&state)? {
                let target = graph.states.insert_full(step.target.clone()).0;
                steps.push((step, target));
            }
            graph.steps.push(steps);
        }
        Ok(graph)
    }

    pub fn steps(&self, process: &Rc<Process>) -> Result<Vec<Step>, Unspecified> {
        let mut steps = match &**process {
            Process::Stop => Vec::new(),
            Process::Skip => vec![own(Event::TICK, process)],
            Process::Call(number) => self.steps(&self.definitions[*number].meaning)?,
            Process::Wait(_) => unreachable!("the translation of a Timed section leaves none"),
            Process::Prefix(event, next) => vec![own(*event, next)],
            Process::Idle(inner) => [self.steps(inner)?, vec![own(TOCK, process)]].concat(),
            Process::Unary(operator, operand) => self.unary(operator, operand)?,
            Process::Binary(operator, left, right) => self.binary(operator, left, right)?,
        };
        if !process.is_network() {
            let has_finished = steps.iter().all(|step| step.event == Event::TICK);
            for step in &mut steps {
                step.parties = vec![(Vec::new(), has_finished)];
            }
        }
        for step in steps.iter_mut().filter(|step| step.event == Event::TICK) {
            step.target = Rc::new(Process::Stop);
        }
        Ok(steps)
    }

    fn unary(&self, operator: &Unary, operand: &Rc<Process>) -> Result<Vec<Step>, Unspecified> {
        let inner = match operator {
            Unary::Chase => self.steps(&self.chased(operand)?)?,
            _ => self.steps(operand)?,
        };
        let offered: Events = inner.iter().map(|step| step.event).collect();
        let mut steps = Vec::new();
        for step in inner {
            let events = match operator {
                Unary::Hide(hidden) if hidden.contains(&step.event) => vec![Event::TAU],
                Unary::Rename(from, to) if *from == step.event => to.iter().copied().collect(),
                Unary::Prioritise(levels) if is_held_back(levels, step.event, &offered) => Vec::new(),
                _ => vec![step.event],
            };
            let target = Rc::new(Process::Unary(operator.clone(), step.target));
            for event in events {
                steps.push(Step { event, target: target.clone(), parties: step.parties.clone() });
            }
        }
        Ok(steps)
    }

    /// The one stable state to which all hidden paths lead.
    fn chased(&self, process: &Rc<Process>) -> Result<Rc<Process>, Unspecified> {
        let mut level = IndexSet::from([process.clone()]);
        let mut seen = level.clone();
        let mut stable = IndexSet::new();
        let mut depth = 0;
        while !level.is_empty() {
            let mut next = IndexSet::new();
            for state in level {
                let mut steps = self.steps(&state)?;
                steps.retain(|step| step.event == Event::TAU);
                stable.extend(steps.is_empty().then_some(state));
                next.extend(steps.into_iter().map(|step| step.target));
            }
            seen.extend(next.iter().cloned());
            level = next;
            depth += 1;
            // A path with more steps than there are states has a cycle.
            if depth > seen.len() || stable.len() > 1 {
                return Err(Unspecified);
            }
        }
        stable.pop().ok_or(Unspecified)
    }

    fn binary(
        &self,
        operator: &Binary,
        left: &Rc<Process>,
        right: &Rc<Process>,
    ) -> Result<Vec<Step>, Unspecified> {
        let both = |left: &Rc<Process>, right: &Rc<Process>| {
            Rc::new(Process::Binary(operator.clone(), left.clone(), right.clone()))
        };
        let beneath = |turn: u8, operand| -> Result<Vec<Step>, Unspecified> {
            let mut steps = self.steps(operand)?;
            for party in steps.iter_mut().flat_map(|step| &mut step.parties) {
                party.0.insert(0, turn);
            }
            Ok(steps)
        };
        let (shared, of_right) = match operator {
            Binary::Internal => return Ok(vec![own(Event::TAU, left), own(Event::TAU, right)]),
            Binary::Sequence | Binary::Slide | Binary::Throw(_) => (Events::new(), Vec::new()),
            Binary::External(shared) | Binary::Interrupt(shared) => (shared.clone(), beneath(1, right)?),
            Binary::Parallel(shared) => (shared | &Events::from([Event::TICK]), beneath(1, right)?),
        };
        let mut steps = Vec::new();
        for step in beneath(0, left)? {
            if shared.contains(&step.event) {
                for other in of_right.iter().filter(|other| other.event == step.event) {
                    let parties = [step.parties.clone(), other.parties.clone()].concat();
                    steps.push(Step {
                        event: step.event,
                        target: both(&step.target, &other.target),
                        parties,
                    });
                }
                continue;
            }
            steps.push(match operator {
                Binary::Sequence if step.event == Event::TICK => {
                    Step { event: Event::TAU, target: right.clone(), ..step }
                }
                Binary::Throw(thrown) if thrown.contains(&step.event) => {
                    Step { target: right.clone(), ..step }
                }
                Binary::External(_) | Binary::Slide if step.event != Event::TAU => step,
                _ => Step { target: both(&step.target, right), ..step },
            });
        }
        for step in of_right.into_iter().filter(|step| !shared.contains(&step.event)) {
            let resolves = step.event != Event::TAU && !matches!(operator, Binary::Parallel(_));
            steps.push(if resolves { step } else { Step { target: both(left, &step.target), ..step } });
        }
        if *operator == Binary::Slide {
            steps.push(own(Event::TAU, right));
        }
        Ok(steps)
    }
}

/// τ and ✓ belong to the first level.
fn is_held_back(levels: &[Events], event: Event, offered: &Events) -> bool {
    let level = |event: Event| {
        if event.is_named() { levels.iter().position(|level| level.contains(&event)) } else { Some(0) }
    };
    level(event).is_some_and(|own| offered.iter().filter_map(|&other| level(other)).any(|other| other < own))
}
