//! Follows a path again through the plain firing rules, which share nothing with the packed engines.

use super::tracker::Tracker;
use super::{Checker, Step};
use crate::event::Event;
use crate::network::Shape;
use crate::network::lift::{Stage, Update};
use crate::process::{self, Definitions, Halt, Operator, Processes, TermId, Then};
use crate::stack::deeper;

pub struct Replay {
    /// One more than there are steps.
    pub states: Vec<TermId>,
    pub events: Vec<Event>,
    /// For each stage, the steps taken before its own.
    pub arrivals: Vec<usize>,
    taken: Vec<process::Step>,
}

impl Replay {
    /// `events` has the event of each stage's step, if they are known. `None` means that the rules disagree.
    pub fn new<D: Definitions>(
        processes: &mut Processes<D>,
        shape: &Shape,
        start: TermId,
        leaves: &[TermId],
        stages: &[Stage],
        events: Option<&[Event]>,
    ) -> Result<Option<Replay>, Halt> {
        let mut replay =
            Replay { states: vec![start], events: Vec::new(), arrivals: Vec::new(), taken: Vec::new() };
        let mut leaves = leaves.to_vec();
        let mut advance = |replay: &mut Replay, update: &Update, event: Option<Event>| {
            update.iter().for_each(|&(leaf, term)| leaves[leaf.index()] = term);
            let wanted = shape.term(&leaves, processes)?;
            replay.step(processes, event, wanted)
        };
        for (position, stage) in stages.iter().enumerate() {
            for update in &stage.before {
                if !advance(&mut replay, update, events.map(|_| Event::TAU))? {
                    return Ok(None);
                }
            }
            replay.arrivals.push(replay.events.len());
            if let Some(update) = &stage.step
                && !advance(&mut replay, update, events.map(|events| events[position]))?
            {
                return Ok(None);
            }
        }
        Ok(Some(replay))
    }

    pub fn last(&self) -> TermId {
        self.states[self.events.len()]
    }

    pub fn trace(&self) -> Vec<Event> {
        self.events.iter().copied().filter(|&event| event != Event::TAU).collect()
    }

    pub fn truncate(&mut self, steps: usize) {
        self.states.truncate(steps + 1);
        self.events.truncate(steps);
        self.taken.truncate(steps);
    }

    fn step<D: Definitions>(
        &mut self,
        processes: &mut Processes<D>,
        event: Option<Event>,
        wanted: TermId,
    ) -> Result<bool, Halt> {
        let state = self.last();
        let steps = processes.steps(state)?;
        for is_choosy in [true, false] {
            for step in steps.iter().filter(|step| event.is_none_or(|event| event == step.event)) {
                if (!is_choosy || may_reach(processes, state, step, wanted)?)
                    && processes.target(state, step)? == wanted
                {
                    self.states.push(wanted);
                    self.events.push(step.event);
                    self.taken.push(step.clone());
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The steps in the user's terms, and who took them.
    pub fn narrate<'c, 's>(&self, checker: &'c Checker<'s>) -> Result<(Vec<Step>, Tracker<'c, 's>), Halt> {
        let mut tracker = Tracker::new(checker, self.states[0]);
        let mut steps = Vec::new();
        for (pair, step) in self.states.windows(2).zip(&self.taken) {
            steps.push(tracker.follow(pair[0], step, pair[1])?);
        }
        Ok((steps, tracker))
    }
}

/// A quick guess, which spares building the target of every step of a large network.
fn may_reach<D: Definitions>(
    processes: &mut Processes<D>,
    state: TermId,
    step: &process::Step,
    wanted: TermId,
) -> Result<bool, Halt> {
    let (from, to) = (processes.terms[state].clone(), processes.terms[wanted].clone());
    if state == wanted
        || step.then != Then::Stay
        || from.operator != to.operator
        || from.operands.len() != to.operands.len()
        || from.operator == Operator::Chase
    {
        return Ok(true);
    }
    for &(position, index) in &step.moves {
        let (operand, wanted) = (from.operands[position as usize], to.operands[position as usize]);
        if operand != wanted {
            let steps = processes.steps(operand)?;
            return deeper(|| may_reach(processes, operand, &steps[index as usize], wanted));
        }
    }
    Ok(false)
}
