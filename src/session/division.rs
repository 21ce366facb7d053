//! A run, divided among the operands of a process's parallel, hiding and renaming operators, as FDR divides it.

use super::{Session, tracker};
use crate::cspm::eval::Evaluator;
use crate::event::Event;
use crate::outcome::Division;
use crate::process::{Definitions, Halt, Operator, Processes, Step, TermId};
use crate::stack::deeper;

/// One operand, as it follows the run.
pub struct Operand {
    operator: Operator,
    state: TermId,
    told: Division,
    operands: Vec<Operand>,
}

fn is_divided(operator: &Operator) -> bool {
    operator.is_parallel()
        || matches!(
            operator,
            Operator::Hide(_)
                | Operator::Project(_)
                | Operator::Rename(_)
                | Operator::Prioritise(_)
                | Operator::Compress(_)
        )
}

pub fn state_name(processes: &Processes<Evaluator>, state: TermId) -> Option<String> {
    match processes.terms[state].operator {
        Operator::Stop => Some("STOP".to_owned()),
        Operator::Skip => Some("SKIP".to_owned()),
        _ => processes.name_of(state),
    }
}

impl Operand {
    pub fn new(processes: &Processes<Evaluator>, state: TermId) -> Operand {
        let term = &processes.terms[state];
        let operands = term.operands.iter().filter(|_| is_divided(&term.operator));
        let operands: Vec<Operand> =
            operands.map(|&operand| deeper(|| Operand::new(processes, operand))).collect();
        let name =
            if operands.is_empty() { tracker::name(processes, state) } else { processes.name_of(state) };
        let states = vec![state_name(processes, state)];
        Operand {
            operator: term.operator.clone(),
            state,
            told: Division { name, states, ..Division::default() },
            operands,
        }
    }

    /// Adds its present state, and then those within each operand in turn.
    #[cfg(feature = "python")]
    pub fn list_states(&self, states: &mut Vec<TermId>) {
        states.push(self.state);
        for operand in &self.operands {
            deeper(|| operand.list_states(states));
        }
    }

    /// Without a step, it takes no part.
    pub fn follow(&mut self, processes: &mut Processes<Evaluator>, step: Option<&Step>) -> Result<(), Halt> {
        let mut shares = vec![None; self.operands.len()];
        if let Some(step) = step {
            self.share(processes, step, &mut shares)?;
            self.state = processes.target(self.state, step)?;
        }
        self.told.trace.push(step.map(|step| processes.definitions.event_name(step.event)));
        self.told.states.push(step.and_then(|_| state_name(processes, self.state)));
        for (operand, share) in self.operands.iter_mut().zip(shares) {
            deeper(|| operand.follow(processes, share.as_ref()))?;
        }
        Ok(())
    }

    /// A state drops the operands of `|||` that have finished, and the operator itself once one is left.
    fn share(
        &self,
        processes: &mut Processes<Evaluator>,
        step: &Step,
        shares: &mut [Option<Step>],
    ) -> Result<(), Halt> {
        let is_dropped = |operand: &Operand| {
            self.operator == Operator::Interleave && processes.terms[operand.state].operator == Operator::Skip
        };
        let running: Vec<usize> =
            (0..shares.len()).filter(|&number| !is_dropped(&self.operands[number])).collect();
        if let [only] = running[..]
            && self.operands[only].state == self.state
        {
            shares[only] = Some(step.clone());
            return Ok(());
        }
        for &(position, index) in &step.moves {
            let state = processes.terms[self.state].operands[position as usize];
            if let Some(&number) =
                running.get(position as usize).filter(|&&number| self.operands[number].state == state)
            {
                shares[number] = Some(processes.steps(state)?[index as usize].clone());
            }
        }
        Ok(())
    }

    pub fn finish(self, session: &Session) -> Result<Division, Halt> {
        let steps = session.steps_shown(self.state)?;
        let is_stable = steps.iter().all(|step| step.event != Event::TAU);
        let operands = self.operands.into_iter().map(|operand| deeper(|| operand.finish(session)));
        Ok(Division {
            acceptance: is_stable.then(|| session.names(steps.iter().map(|step| step.event))),
            operands: operands.collect::<Result<_, _>>()?,
            ..self.told
        })
    }
}
