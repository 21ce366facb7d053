//! What a worker asks the interpreter, and its memory of the answers.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::code::{Choice, Code, Entry, Process, Question, Unit};
use super::evaluate::Frame;
use super::word::{Header, Sort, Word};
use super::{Units, Worker};
use crate::cspm::eval::{Asked, Bridge, Evaluator};
use crate::cspm::program::ExprId;
use crate::process::{EventSetId, Halt, RelationId, TermId};

/// Past this many, answers are dropped, since they can be had again.
const MEMORY_LIMIT: usize = 1 << 22;

#[derive(Default)]
pub struct Answers {
    /// By expression, what was asked, and the values of the variables. `None` is an error.
    expressions: FxHashMap<Box<[Word]>, Option<Word>>,
    /// `None` is a value out of its field's range.
    dots: FxHashMap<[Word; 2], Option<Word>>,
    widths: FxHashMap<Word, u64>,
    memberships: FxHashMap<(EventSetId, Word), bool>,
    fieldless: FxHashMap<EventSetId, bool>,
    foreign: FxHashMap<Word, Word>,
    // Ranges of `pairs`.
    continuations: FxHashMap<(Word, bool), Range<usize>>,
    edges: FxHashMap<TermId, Range<usize>>,
    images: FxHashMap<(RelationId, Word), Range<usize>>,
    pairs: Vec<[Word; 2]>,
}

impl Answers {
    fn add_pairs(&mut self, pairs: Vec<[Word; 2]>) -> Range<usize> {
        let start = self.pairs.len();
        self.pairs.extend(pairs);
        start..self.pairs.len()
    }
}

impl<'r> Worker<'r> {
    /// `None` if there is an error, or if the budget is spent.
    pub fn ask<T: Send>(
        &mut self,
        question: impl FnOnce(&mut Bridge) -> Result<T, Halt> + Send,
    ) -> Option<T> {
        if self.spent.is_some() {
            return self.fail();
        }
        let store = &self.runtime.store;
        let (answer, work) = self.reference.with(|processes| {
            let before = processes.terms.work();
            let answer = question(&mut Bridge { processes, store }).map_err(|halt| match halt {
                Halt::Error(_) => None,
                Halt::Spent(spent) => Some(spent),
            });
            (answer, processes.terms.work() - before)
        });
        self.interpreted += 1 + work;
        answer.map_err(|spent| self.spent = spent).ok().or_else(|| self.fail())
    }

    #[inline(always)]
    fn unit<Body: Send>(
        &self,
        units: &'r Units<Body>,
        entry: Entry,
        compile: fn(&mut Evaluator, &super::Store, Entry) -> Unit<Body>,
    ) -> &'r Unit<Body> {
        let store = &self.runtime.store;
        units[entry.index()].get_or_init(|| {
            Box::new(self.reference.with(|processes| compile(&mut processes.definitions, store, entry)))
        })
    }

    #[inline(always)]
    pub(super) fn function(&self, entry: Entry) -> &'r Unit<Code> {
        self.unit(&self.runtime.functions, entry, |evaluator, store, entry| {
            evaluator.lower_function(store, entry)
        })
    }

    #[inline(always)]
    pub(super) fn process(&self, entry: Entry) -> &'r Unit<Process> {
        self.unit(&self.runtime.processes, entry, |evaluator, store, entry| {
            evaluator.lower_process(store, entry)
        })
    }

    #[inline(always)]
    pub(super) fn choice(&self, entry: Entry) -> &'r Unit<Choice> {
        self.unit(&self.runtime.choices, entry, |evaluator, store, entry| {
            evaluator.lower_choice(store, entry)
        })
    }

    fn ask_about(&mut self, asked: Asked, question: &Question, frame: Frame) -> Option<Word> {
        let mut key = smallvec::SmallVec::<[Word; 8]>::new();
        key.push(Word(u64::from(question.expr.0) << 8 | asked as u64));
        key.extend(question.variables.iter().map(|&(_, slot)| self.stack[frame.0 + slot.index()]));
        if let Some(&known) = self.answers.expressions.get(&key[..]) {
            return known.or_else(|| self.fail());
        }
        let answer = self.ask(|bridge| bridge.answer(asked, question, &key[1..]));
        if self.spent.is_none() {
            if self.answers.expressions.len() > MEMORY_LIMIT {
                self.answers.expressions.clear();
            }
            self.answers.expressions.insert(key[..].into(), answer);
        }
        answer
    }

    pub(super) fn ask_closed(&mut self, expr: ExprId) -> Option<Word> {
        self.ask_about(Asked::Value, &Question { expr, variables: Box::default() }, Frame(0))
    }

    pub(super) fn ask_value(&mut self, question: &Question, frame: Frame) -> Option<Word> {
        self.ask_about(Asked::Value, question, frame)
    }

    pub(super) fn ask_process(&mut self, question: &Question, frame: Frame) -> Option<Word> {
        self.ask_about(Asked::Process, question, frame)
    }

    pub(super) fn ask_term(&mut self, question: &Question, frame: Frame) -> Option<Word> {
        self.ask_about(Asked::Term, question, frame)
    }

    pub(super) fn ask_operator(&mut self, question: &Question, frame: Frame) -> Option<Header> {
        self.ask_about(Asked::Operator, question, frame).map(|header| Header(header.0))
    }

    /// The inner `None` is a value out of its field's range.
    #[inline(never)]
    pub(super) fn try_dot(&mut self, left: Word, right: Word) -> Option<Option<Word>> {
        match self.answers.dots.get(&[left, right]) {
            Some(&known) => Some(known),
            None => self.ask_dot(left, right),
        }
    }

    #[inline(always)]
    pub(super) fn dot(&mut self, left: Word, right: Word) -> Option<Word> {
        self.cached(Word::new(Sort::Scalar, 1), left, right, |this| this.try_dot(left, right)?)
    }

    #[cold]
    fn ask_dot(&mut self, left: Word, right: Word) -> Option<Option<Word>> {
        if !left.is_data() || !right.is_data() {
            return None;
        }
        let longer = self.ask(|bridge| bridge.dot(left, right))?;
        if self.answers.dots.len() > MEMORY_LIMIT {
            self.answers.dots.clear();
        }
        self.answers.dots.insert([left, right], longer);
        Some(longer)
    }

    /// At most how many events start like this.
    pub(super) fn width(&mut self, partial: Word) -> Option<u64> {
        if let Some(&known) = self.answers.widths.get(&partial) {
            return Some(known);
        }
        if !partial.is_data() {
            return None;
        }
        let width = self.ask(|bridge| bridge.width(partial))?;
        self.answers.widths.insert(partial, width);
        Some(width)
    }

    /// Each value of the next field, or of all that are left, with the event that it makes.
    pub(super) fn continuations(&mut self, partial: Word, takes_rest: bool) -> Option<Range<usize>> {
        if let Some(known) = self.answers.continuations.get(&(partial, takes_rest)) {
            return Some(known.clone());
        }
        if !partial.is_data() {
            return None;
        }
        let pairs = self.ask(|bridge| bridge.continuations(partial, takes_rest))?;
        let range = self.answers.add_pairs(pairs);
        self.answers.continuations.insert((partial, takes_rest), range.clone());
        Some(range)
    }

    #[inline]
    pub(super) fn continuation(&self, number: usize) -> [Word; 2] {
        self.answers.pairs[number]
    }

    /// Each event of a term, with the state that it leads to.
    pub(super) fn edges_of(&mut self, term: TermId) -> Option<Range<usize>> {
        if let Some(known) = self.answers.edges.get(&term) {
            return Some(known.clone());
        }
        let mut edges = self.ask(|bridge| bridge.edges(term))?;
        for [_, target] in &mut edges {
            let state = self.started(*target)?;
            *target = self.intern(state)?;
        }
        let range = self.answers.add_pairs(edges);
        self.answers.edges.insert(term, range.clone());
        Some(range)
    }

    pub(super) fn images(&mut self, relation: RelationId, event: Word) -> Option<Range<usize>> {
        if let Some(known) = self.answers.images.get(&(relation, event)) {
            return Some(known.clone());
        }
        let images = self.ask(|bridge| bridge.images(relation, event))?;
        let range = self.answers.add_pairs(images.into_iter().map(|image| [image; 2]).collect());
        self.answers.images.insert((relation, event), range.clone());
        Some(range)
    }

    pub(super) fn contains(&mut self, set: EventSetId, event: Word) -> Option<bool> {
        if let Some(&known) = self.answers.memberships.get(&(set, event)) {
            return Some(known);
        }
        let is_member = self.ask(|bridge| {
            let event = bridge.event(event);
            bridge.processes.contains(set, event)
        })?;
        self.answers.memberships.insert((set, event), is_member);
        Some(is_member)
    }

    /// Whether no input can make a member of the set.
    pub(super) fn has_no_fields(&mut self, set: EventSetId) -> Option<bool> {
        if let Some(&known) = self.answers.fieldless.get(&set) {
            return Some(known);
        }
        let answer = self.ask(|bridge| Ok(bridge.has_no_fields(set)))?;
        self.answers.fieldless.insert(set, answer);
        Some(answer)
    }

    pub(super) fn import(&mut self, state: TermId) -> Option<Word> {
        self.ask(|bridge| bridge.import_state(state))
    }

    pub(super) fn term_of(&mut self, process: Word) -> Option<TermId> {
        self.ask(|bridge| bridge.state_of(process))
    }

    pub(super) fn unfold_foreign(&mut self, process: Word) -> Option<Word> {
        if let Some(&known) = self.answers.foreign.get(&process) {
            return Some(known);
        }
        let unfolded = self.ask(|bridge| {
            let state = bridge.state_of(process)?;
            bridge.import_operator(state)
        })?;
        self.answers.foreign.insert(process, unfolded);
        Some(unfolded)
    }
}
