//! What one thread remembers of one program: the offers of the states that it has lately seen.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Bits, Program};
use crate::budget::Spent;
use crate::cspm::compiled::store::mix;
use crate::cspm::compiled::{Input, Listing, Word, Worker};
use crate::event::Event;
use crate::lts::Lts;
use crate::search::Numbering;

/// An event under its three names.
#[derive(Clone, Copy)]
pub struct Names {
    pub word: Word,
    pub event: Event,
    pub label: Event,
}

#[derive(Clone)]
pub struct Offer {
    pub names: Names,
    /// In [`Offers::targets`]. Those that the inputs give for the same event are among them.
    pub targets: Range<u32>,
}

#[derive(Clone, Default)]
struct Row {
    offers: Range<u32>,
    inputs: Range<u32>,
}

/// An input that was not listed.
#[derive(Clone, Copy)]
pub struct Open {
    pub channel: Word,
    pub input: Input,
}

const ANSWERS: usize = 1 << 11;

/// Where an event leads from a state. A blank one is for τ, which no input takes.
#[derive(Clone, Default)]
struct Answer {
    state: u32,
    event: Word,
    targets: Range<u32>,
}

pub struct Offers {
    states: Numbering,
    rows: Vec<Row>,
    /// Those of each state are in the order of their words.
    offers: Vec<Offer>,
    /// Those of each state are in the order of their channels.
    inputs: Vec<Open>,
    pub targets: Vec<u64>,
    /// Direct-mapped. A larger memory would be slower than the evaluator.
    answers: Box<[Answer; ANSWERS]>,
    /// The state that the program is in.
    current: u32,
    row: Row,

    names: FxHashMap<Word, Names>,
    /// `None` if there are too many.
    completions: FxHashMap<(Input, Event), Option<Arc<[Names]>>>,
}

fn slice<'a, T>(items: &'a [T], range: &Range<u32>) -> &'a [T] {
    &items[range.start as usize..range.end as usize]
}

impl Offers {
    pub fn new(program: &Program) -> Offers {
        Offers {
            states: Numbering::new(program.packing.words),
            rows: Vec::new(),
            offers: Vec::new(),
            inputs: Vec::new(),
            targets: Vec::new(),
            answers: Box::new(std::array::from_fn(|_| Answer::default())),
            current: 0,
            row: Row::default(),
            names: FxHashMap::default(),
            completions: FxHashMap::default(),
        }
    }

    #[inline]
    pub fn listed(&self) -> &[Offer] {
        slice(&self.offers, &self.row.offers)
    }

    #[inline]
    pub fn inputs(&self) -> &[Open] {
        slice(&self.inputs, &self.row.inputs)
    }

    /// Makes the program's part of a state the current one.
    #[inline]
    pub fn visit(
        &mut self,
        program: &Program,
        state: &[u64],
        memory: usize,
        worker: &mut Worker,
        items: &mut Vec<Word>,
    ) -> Result<(), Spent> {
        if self.targets.len() + self.rows.len() > memory {
            self.forget(program);
        }
        let bits = program.get(state);
        self.current = self.states.insert(&bits[..program.packing.words]).0;
        if self.current as usize == self.rows.len() {
            let row = self.evaluate(program, worker, items).inspect_err(|_| self.forget(program))?;
            self.rows.push(row);
        }
        self.row = self.rows[self.current as usize].clone();
        Ok(())
    }

    fn forget(&mut self, program: &Program) {
        self.states = Numbering::new(program.packing.words);
        self.rows.clear();
        self.offers.clear();
        self.inputs.clear();
        self.targets.clear();
        self.answers.fill(Answer::default());
        self.completions.retain(|(input, _), _| input.restriction.is_none());
    }

    fn expand(
        &self,
        program: &Program,
        listing: Listing,
        worker: &mut Worker,
        items: &mut Vec<Word>,
    ) -> Result<(), Spent> {
        let header = program.packing.unpack(self.states.get(self.current), worker.store(), items);
        worker.component = program.root;
        worker.expand(header, items, listing)
    }

    /// Adds the targets of some of the worker's steps, without repeats.
    fn add_targets(
        &mut self,
        program: &Program,
        steps: Range<usize>,
        worker: &mut Worker,
    ) -> Result<Range<u32>, Spent> {
        let words = program.packing.words;
        let start = self.targets.len();
        for number in steps {
            if words == 1 {
                let bits = program.packing.pack_one(worker.steps[number].target, worker)?;
                if !self.targets[start..].iter().take(8).any(|&known| known == bits) {
                    self.targets.push(bits);
                }
                continue;
            }
            let mut bits = Bits::default();
            program.packing.pack(worker.steps[number].target, worker, &mut bits[..words])?;
            if !self.targets[start..].chunks(words).take(8).any(|known| *known == bits[..words]) {
                self.targets.extend_from_slice(&bits[..words]);
            }
        }
        Ok(start as u32..u32::try_from(self.targets.len()).map_err(|_| Spent::Memory)?)
    }

    fn evaluate(
        &mut self,
        program: &Program,
        worker: &mut Worker,
        items: &mut Vec<Word>,
    ) -> Result<Row, Spent> {
        self.expand(program, Listing::Narrow, worker, items)?;
        let first_offer = self.offers.len();
        worker.steps.sort_by_key(|step| step.event);
        let mut start = 0;
        while let Some(word) = worker.steps.get(start).map(|step| step.event) {
            let end = start + worker.steps[start..].iter().take_while(|step| step.event == word).count();
            let offer = Offer {
                names: self.names(word, program, worker)?,
                targets: self.add_targets(program, start..end, worker)?,
            };
            self.offers.push(offer);
            start = end;
        }
        let first_input = self.inputs.len();
        for &input in &worker.inputs {
            self.inputs.push(Open { channel: worker.tag_of(input.partial).unwrap_or(input.partial), input });
        }
        self.inputs[first_input..].sort_unstable_by_key(|open| (open.channel, open.input));
        self.row = Row {
            offers: first_offer as u32..self.offers.len() as u32,
            inputs: first_input as u32..self.inputs.len() as u32,
        };
        for number in first_offer..self.offers.len() {
            let Offer { names, targets: own } = self.offers[number].clone();
            let answered = self.answer(program, names.word, worker, items)?;
            if !answered.is_empty() {
                self.targets.extend_from_within(own.start as usize..own.end as usize);
                self.offers[number].targets = answered.start..self.targets.len() as u32;
            }
        }
        Ok(self.row.clone())
    }

    #[inline]
    pub fn listed_targets(&self, event: Word) -> Range<u32> {
        let listed = self.listed();
        listed
            .binary_search_by_key(&event, |offer| offer.names.word)
            .map_or(0..0, |found| listed[found].targets.clone())
    }

    #[inline]
    fn may_answer(&self, event: Word) -> bool {
        !self.row.inputs.is_empty() && event.is_named()
    }

    /// Where the event leads through the inputs that were not listed.
    #[inline]
    pub fn answered_targets(
        &mut self,
        program: &Program,
        event: Word,
        worker: &mut Worker,
        items: &mut Vec<Word>,
    ) -> Result<Range<u32>, Spent> {
        if !self.may_answer(event) {
            return Ok(0..0);
        }
        let place = mix(self.current.into(), event.0.rotate_left(32)) as usize % ANSWERS;
        let known = &self.answers[place];
        if (known.state, known.event) == (self.current, event) {
            return Ok(known.targets.clone());
        }
        let targets = self.answer(program, event, worker, items)?;
        self.answers[place] = Answer { state: self.current, event, targets: targets.clone() };
        Ok(targets)
    }

    /// The same, afresh, so that they are the last of the targets.
    #[inline]
    fn answer(
        &mut self,
        program: &Program,
        event: Word,
        worker: &mut Worker,
        items: &mut Vec<Word>,
    ) -> Result<Range<u32>, Spent> {
        if !self.may_answer(event) {
            return Ok(0..0);
        }
        let channel = worker.tag_of(event);
        let may_take = |open: &Open| {
            Some(open.channel) == channel
                && (open.input.partial == open.channel || worker.extends(event, open.input.partial))
        };
        if event.is_data() && !self.inputs().iter().any(may_take) {
            return Ok(0..0);
        }
        self.expand(program, Listing::Answers(event), worker, items)?;
        self.add_targets(program, 0..worker.steps.len(), worker)
    }

    /// Numbers the event if it has not been met before.
    #[inline]
    pub fn names(&mut self, word: Word, program: &Program, worker: &mut Worker) -> Result<Names, Spent> {
        if let Some(&known) = self.names.get(&word) {
            return Ok(known);
        }
        let horizon = program.horizon;
        let names = worker.ask(|bridge| {
            let event = bridge.event(word);
            Ok(Names {
                word,
                event,
                label: bridge.processes.definitions.label(event, horizon).unwrap_or(event),
            })
        });
        let names = names.ok_or_else(|| worker.cause())?;
        // Without a label the event would be blocked in silence.
        assert!(!program.lts.after(Lts::INITIAL, names.label).is_empty(), "a process left its alphabet");
        self.names.insert(word, names);
        Ok(names)
    }

    /// The events of the input that have no label but the class.
    pub fn completions(
        &mut self,
        input: Input,
        class: Event,
        program: &Program,
        worker: &mut Worker,
    ) -> Result<Option<Arc<[Names]>>, Spent> {
        if let Some(known) = self.completions.get(&(input, class)) {
            return Ok(known.clone());
        }
        let horizon = program.horizon;
        let words = match input.restriction {
            Some(set) => worker.restricted_events(input.partial, set),
            None => worker.ask(|bridge| bridge.class_members(input.partial, Some(class), horizon)),
        };
        worker.carry_on()?;
        let mut events = Vec::new();
        for &word in words.iter().flatten() {
            worker.budget.poll()?;
            events.extend(Some(self.names(word, program, worker)?).filter(|names| names.label == class));
        }
        let events = words.map(|_| Arc::from(events));
        self.completions.insert((input, class), events.clone());
        Ok(events)
    }
}
