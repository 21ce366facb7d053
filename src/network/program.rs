//! A sequential process as compiled code: tabulated if it turns out to be small, and otherwise run on demand.

use std::sync::OnceLock;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::budget::Spent;
use crate::cspm::compiled::{Listing, Survey, Word, Worker};
use crate::cspm::eval::Alphabet;
use crate::event::Event;
use crate::lts::{Edge, Lts, StateId};
use crate::process::TermId;

/// What it costs to number an event, in edges.
const EVENT_WORK: u64 = 16;

pub struct Program {
    pub root: TermId,
    pub start: Word,
    pub alphabet: Alphabet,
    /// Made once, since all the expanders for a network must pack its states alike.
    survey: OnceLock<Survey>,
}

impl Program {
    pub fn new(root: TermId, start: Word, alphabet: Alphabet) -> Program {
        Program { root, start, alphabet, survey: OnceLock::new() }
    }

    pub fn survey(&self, worker: &mut Worker) -> Result<&Survey, Spent> {
        if let Some(survey) = self.survey.get() {
            return Ok(survey);
        }
        let survey = worker.survey(self.start)?;
        Ok(self.survey.get_or_init(|| survey))
    }
}

/// The graph of a process on its own, as far as it has been explored.
pub struct Table {
    pub states: IndexSet<Word, FxBuildHasher>,
    pub lts: Lts,
    events: FxHashMap<Word, Event>,
    pub work: u64,
}

impl Table {
    pub fn new(start: Word) -> Table {
        Table {
            states: IndexSet::from_iter([start]),
            lts: Lts::default(),
            events: FxHashMap::default(),
            work: 0,
        }
    }

    /// Goes on until the work reaches `limit`, and says whether it has finished. It stops at an input that the
    /// worker does not list.
    pub fn extend(&mut self, limit: u64, worker: &mut Worker) -> Result<bool, Spent> {
        let mut row = Vec::new();
        let mut interpreted = worker.interpreted();
        while let Some(&state) = self.states.get_index(self.lts.state_count()) {
            if self.work >= limit || !worker.budget.allows_states(self.states.len() as u64)? {
                return Ok(false);
            }
            let node = worker.node(state);
            worker.expand(node.header, node.items, Listing::Narrow)?;
            if !worker.inputs.is_empty() {
                return Ok(false);
            }
            self.work += worker.work() as u64;
            for number in 0..worker.steps.len() {
                let step = worker.steps[number];
                let target = worker.intern(step.target).ok_or(Spent::Memory)?;
                let target = StateId::new(self.states.insert_full(target).0);
                row.push(Edge { event: self.event(step.event, worker)?, target });
            }
            self.lts.push_state(&mut row);
            self.work += worker.interpreted() - std::mem::replace(&mut interpreted, worker.interpreted());
        }
        Ok(true)
    }

    fn event(&mut self, word: Word, worker: &mut Worker) -> Result<Event, Spent> {
        if let Some(&known) = self.events.get(&word) {
            return Ok(known);
        }
        let event = worker.ask(|bridge| Ok(bridge.event(word))).ok_or_else(|| worker.cause())?;
        self.events.insert(word, event);
        self.work += EVENT_WORK;
        Ok(event)
    }
}
