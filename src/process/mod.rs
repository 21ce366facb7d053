//! Process terms and their plain firing rules: the slow, obvious semantics that everything else answers to.

mod choice;
mod definitions;
mod firing;
mod graph;
mod input;
mod labelled;
mod normal;
mod term;
mod watchdog;

use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use choice::endless_chase;
pub use definitions::{CallSite, Definitions, Halt};
pub use firing::{Step, Then};
pub use graph::TermGraph;
pub use input::Focus;
pub use term::*;

use crate::budget::Budget;
use crate::diagnostic::Diagnostic;
use crate::event::Event;
use normal::Facts;

/// The most events in the set of a `RUN`, `CHAOS` or watchdog.
const EVENT_LIMIT: usize = 20_000_000;

pub type Edges = Rc<[(Event, TermId)]>;

/// The terms of one script, with what has been worked out about them.
pub struct Processes<D> {
    pub terms: Terms,
    pub definitions: D,
    pub budget: Budget,
    /// What each slot may do. The compiler of a control component fills this in.
    pub slot_events: FxHashMap<TermId, Vec<Event>>,
    /// Whether `P ||| SKIP` stays a network, as fairness to components needs.
    pub keeps_networks: bool,
    facts: Vec<Facts>,
    faults: Vec<Rc<Diagnostic>>,
    /// The fault of an endless chase. A step must have the same target each time that it is followed.
    endless: Option<TermId>,
    steps: FxHashMap<TermId, Rc<[Step]>>,
    /// The total length of the lists in `steps`.
    remembered: usize,
    /// What each wide input has been listed as.
    inputs: FxHashMap<CallId, TermId>,
    focus: Focus,
    /// While there is a focus, the steps without one. Otherwise those under the last one.
    other_steps: FxHashMap<TermId, Rc<[Step]>>,
    last_focus: Focus,
    owners: FxHashMap<AlphabetsId, Owners>,
    depth: u32,
}

/// How many alphabets of a list hold each event. Those too large to be listed are kept aside.
struct Owners {
    counts: FxHashMap<Event, usize>,
    large: Vec<EventSetId>,
}

impl<D: Definitions> Processes<D> {
    pub fn new(definitions: D, budget: Budget) -> Self {
        Processes {
            terms: Terms::default(),
            definitions,
            budget,
            slot_events: FxHashMap::default(),
            keeps_networks: false,
            facts: Vec::new(),
            faults: Vec::new(),
            endless: None,
            steps: FxHashMap::default(),
            remembered: 0,
            inputs: FxHashMap::default(),
            focus: None,
            other_steps: FxHashMap::default(),
            last_focus: None,
            owners: FxHashMap::default(),
            depth: 0,
        }
    }

    pub fn set_budget(&mut self, budget: &Budget) {
        self.definitions.set_budget(budget.clone());
        self.budget = budget.clone();
        // A panic may have left one.
        self.set_focus(None);
    }

    /// τ and ✓ are in no set.
    pub fn contains(&mut self, set: EventSetId, event: Event) -> Result<bool, Halt> {
        Ok(event.is_named() && self.definitions.contains(set, event)?)
    }

    fn members(&mut self, set: EventSetId) -> Result<Rc<[Event]>, Halt> {
        let members = self.definitions.members(set, EVENT_LIMIT)?;
        members.ok_or_else(|| {
            Diagnostic::new(format!(
                "a process offers more than {EVENT_LIMIT} events at once, or infinitely many"
            ))
            .into()
        })
    }

    /// How many of the alphabets hold the event.
    pub fn owner_count(&mut self, alphabets: AlphabetsId, event: Event) -> Result<usize, Halt> {
        let sets = self.terms[alphabets].clone();
        if sets.len() <= 4 || self.definitions.is_class(event) {
            return sets.iter().map(|&set| self.contains(set, event).map(usize::from)).sum();
        }
        if !self.owners.contains_key(&alphabets) {
            let mut owners = Owners { counts: FxHashMap::default(), large: Vec::new() };
            for &set in sets.iter() {
                match self.definitions.members(set, 100_000)? {
                    Some(members) => {
                        for &event in members.iter() {
                            *owners.counts.entry(event).or_default() += 1;
                        }
                    }
                    None => owners.large.push(set),
                }
            }
            self.owners.insert(alphabets, owners);
        }
        let owners = &self.owners[&alphabets];
        let large: Result<usize, Halt> =
            owners.large.iter().map(|&set| self.definitions.contains(set, event).map(usize::from)).sum();
        Ok(large? + owners.counts.get(&event).unwrap_or(&0))
    }

    /// Events of one class are outranked by the same events.
    pub fn priority_class(&mut self, priority: PriorityId, event: Event) -> Result<usize, Halt> {
        let Priority::Levels(sets) = self.terms[priority].clone() else { return Ok(event.index()) };
        let levels: Vec<bool> =
            sets.iter().map(|&set| self.contains(set, event)).collect::<Result<_, _>>()?;
        Ok(levels.iter().position(|&is_member| is_member).unwrap_or(0))
    }

    /// Whether `upper` being available rules out `lower`. What a faulty state offers is unknown, so it
    /// counts as a τ.
    pub fn outranks(&mut self, priority: PriorityId, upper: Event, lower: Event) -> Result<bool, Halt> {
        let upper = if upper == Event::FAULT { Event::TAU } else { upper };
        match self.terms[priority].clone() {
            Priority::Order(order) => Ok(self.terms.images(order, upper).any(|below| below == lower)),
            Priority::Levels(sets) => {
                let mut is_above = false;
                for set in sets {
                    if self.contains(set, lower)? {
                        return Ok(is_above);
                    }
                    is_above = is_above || !upper.is_named() || self.contains(set, upper)?;
                }
                Ok(false)
            }
        }
    }

    pub fn fault(&mut self, error: Rc<Diagnostic>) -> TermId {
        self.faults.push(error);
        self.terms.make(Operator::Fault(FaultId::new(self.faults.len() - 1)), &[])
    }

    /// The error of the first running part of the term that has one.
    pub fn error_in(&self, term: TermId) -> Option<Rc<Diagnostic>> {
        let mut pending = vec![term];
        while let Some(term) = pending.pop() {
            match self.terms[term].operator {
                Operator::Fault(fault) => return Some(self.faults[fault.index()].clone()),
                Operator::Input(input, _) => pending.extend(self.inputs.get(&input)),
                _ => {}
            }
            pending.extend(self.terms[term].running().rev().map(|operand| operand.1));
        }
        None
    }
}

impl Term {
    /// The running operands, with their positions.
    pub fn running(&self) -> impl DoubleEndedIterator<Item = (usize, TermId)> + '_ {
        let count = (0..self.operands.len()).take_while(|&position| self.operator.runs(position)).count();
        self.operands[..count].iter().copied().enumerate()
    }
}
