//! Which call a sequential process is in. Many calls can give one state, so the state alone does not tell:
//! this follows the calls that the steps taken really made.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{called, opens, place};
use crate::cspm::eval::Evaluator;
use crate::event::Event;
use crate::outcome::Place;
use crate::process::{CallId, Definitions, Halt, Operator, Processes, Step, TermId, Then};
use crate::stack::deeper;

/// One component's place, and the way to it.
pub struct Trail {
    pub place: Place,
    /// The calls whose bodies may still have parts to run, each with the name of the call that it is part of.
    /// The latest is last.
    entered: IndexMap<CallId, String, FxBuildHasher>,
}

/// The bodies of calls, so that a long trace evaluates each only once.
#[derive(Default)]
pub struct Bodies(FxHashMap<CallId, TermId>);

impl Trail {
    pub fn new(processes: &Processes<Evaluator>, state: TermId, name: &str) -> Trail {
        let place = place(processes, state, name);
        let call = called(processes, state).and_then(|term| processes.calls_of(term));
        Trail { entered: call.map(|calls| (calls.0, place.call.clone())).into_iter().collect(), place }
    }

    /// The component takes `step` from `state`, and comes to `arrival`.
    pub fn follow(
        &mut self,
        processes: &mut Processes<Evaluator>,
        bodies: &mut Bodies,
        (state, step): (TermId, &Step),
        arrival: TermId,
    ) -> Result<(), Halt> {
        let next = match started(processes, state, step)? {
            Some(next) if processes.error_in(arrival).is_none() => next,
            _ => {
                self.place = place(processes, arrival, &self.place.call);
                return Ok(());
            }
        };
        let mut name = self.owner(processes, bodies, next)?.unwrap_or_else(|| self.place.call.clone());
        if processes.normal(next)? == arrival && arrival != next {
            self.entered.clear();
        }
        let mut term = next;
        loop {
            let normal = processes.normal(term)?;
            if processes.error_in(normal).is_some() {
                break;
            }
            if let Operator::Call(call) = processes.terms[term].operator {
                let site = processes.definitions.describe(call);
                let variables = if site.name.is_some() { Vec::new() } else { site.variables };
                name = site.name.unwrap_or(name);
                self.place = Place { call: name.clone(), variables, span: site.span, ..Place::default() };
                self.entered.shift_remove(&call);
                self.entered.insert(call, name.clone());
                term = bodies.of(processes, call)?;
                continue;
            }
            // Where the process splits, the first part goes on as this component.
            match processes.terms[term].running().next() {
                Some((_, first)) if opens(processes, normal) => term = first,
                _ => break,
            }
        }
        self.place.state = Some(arrival);
        Ok(())
    }

    /// The name of the call in whose body the unnamed process `next` was waiting.
    fn owner(
        &self,
        processes: &mut Processes<Evaluator>,
        bodies: &mut Bodies,
        next: TermId,
    ) -> Result<Option<String>, Halt> {
        match processes.terms[next].operator {
            Operator::Call(call) if processes.definitions.describe(call).name.is_none() => {}
            _ => return Ok(None),
        }
        for (&call, name) in self.entered.iter().rev() {
            let body = bodies.of(processes, call)?;
            if let Some(inner) = bodies.holder(processes, body, next)? {
                return Ok(Some(inner.unwrap_or_else(|| name.clone())));
            }
        }
        Ok(None)
    }
}

impl Bodies {
    fn of(&mut self, processes: &mut Processes<Evaluator>, call: CallId) -> Result<TermId, Halt> {
        if let Some(&body) = self.0.get(&call) {
            return Ok(body);
        }
        // A faulty call has no body to look into, and may call itself without end.
        let term = processes.terms.call(call);
        let normal = processes.normal(term)?;
        let body = match processes.error_in(normal) {
            Some(_) => normal,
            None => processes.definitions.unfold(call, &mut processes.terms)?,
        };
        self.0.insert(call, body);
        Ok(body)
    }

    /// If `next` waits within `term`, the name of the innermost call around it there, if any has one.
    fn holder(
        &mut self,
        processes: &mut Processes<Evaluator>,
        term: TermId,
        next: TermId,
    ) -> Result<Option<Option<String>>, Halt> {
        let whole = processes.terms[term].clone();
        if let Operator::Call(call) = whole.operator {
            let body = self.of(processes, call)?;
            let found = deeper(|| self.holder(processes, body, next))?;
            return Ok(found.map(|inner| inner.or_else(|| processes.definitions.describe(call).name)));
        }
        if whole.operands.contains(&next) {
            return Ok(Some(None));
        }
        for (_, operand) in whole.running() {
            if let Some(found) = deeper(|| self.holder(processes, operand, next))? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}

/// The process that a step starts, as it was written. A termination starts none.
pub fn started(
    processes: &mut Processes<Evaluator>,
    state: TermId,
    step: &Step,
) -> Result<Option<TermId>, Halt> {
    if step.event == Event::TICK {
        return Ok(None);
    }
    if let Then::Start(next) = step.then {
        return Ok(Some(next));
    }
    let (position, index) = step.moves[0];
    let operand = processes.terms[state].operands[position as usize];
    let steps = processes.steps(operand)?;
    deeper(|| started(processes, operand, &steps[index as usize]))
}
