//! Between the interpreter's values and terms, and the words of the compiled evaluator.

use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::call::Site;
use super::environment::{Definition, Env};
use super::value::{Code, Function, Set, SetForm, Tag, Value};
use super::{Evaluator, Outcome};
use crate::budget::Spent;
use crate::cspm::builtin::Builtin;
use crate::cspm::compiled::SEQUENCE_LIMIT;
use crate::cspm::compiled::code::{Entry, Question, Source};
use crate::cspm::compiled::store::Store;
use crate::cspm::compiled::word::{Header, Kind, Sort, Word};
use crate::cspm::program::{Declaration, ExprId, SymbolId};
use crate::event::Event;
use crate::process::{CallId, EventSetId, Halt, Operator, Processes, RelationId, TermId};
use crate::stack::deeper;

/// Nodes with more items are converted only once.
const LARGE: usize = 16;
/// The most values of a field that are listed in order to pick one.
const SAMPLE_LIMIT: u64 = 10_000;

/// What is wanted of an expression.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Asked {
    Value,
    /// The process, with any error in it put off until it runs.
    Process,
    /// The process, unfolded.
    Term,
    /// The header for its outermost operator.
    Operator,
}

/// What has crossed so far.
#[derive(Default)]
pub struct Crossings {
    foreign: IndexSet<Value, FxBuildHasher>,
    large: FxHashMap<Word, Value>,
    calls: FxHashMap<CallId, Word>,
    // These might come out differently a second time, and a state must have the same successors on every thread.
    states: FxHashMap<TermId, Word>,
    foreign_answers: FxHashMap<(Asked, ExprId, Vec<Word>), Word>,
    faults: FxHashMap<Word, TermId>,
}

pub struct Bridge<'a, 's> {
    pub processes: &'a mut Processes<Evaluator<'s>>,
    pub store: &'a Store,
}

fn header_of(operator: &Operator) -> Option<Header> {
    let (kind, detail) = match *operator {
        Operator::Stop => (Kind::Stop, 0),
        Operator::Skip => (Kind::Skip, 0),
        Operator::External => (Kind::External, 0),
        Operator::Interleave => (Kind::Interleave, 0),
        Operator::Sequence => (Kind::Sequence, 0),
        Operator::Slide => (Kind::Slide, 0),
        Operator::Interrupt => (Kind::Interrupt, 0),
        Operator::SynchronisingExternal(set) => (Kind::SynchronisingExternal, set.0),
        Operator::SynchronisingInterrupt(set) => (Kind::SynchronisingInterrupt, set.0),
        Operator::Throw(set) => (Kind::Throw, set.0),
        Operator::Shared(set) => (Kind::Shared, set.0),
        Operator::Hide(set) => (Kind::Hide, set.0),
        Operator::Project(set) => (Kind::Project, set.0),
        Operator::Rename(relation) => (Kind::Rename, relation.0),
        _ => return None,
    };
    Some(Header::new(kind, detail, 0))
}

fn operator_of(header: Header) -> Option<Operator> {
    let set = EventSetId(header.detail());
    Some(match header.kind() {
        Kind::Stop => Operator::Stop,
        Kind::Skip => Operator::Skip,
        Kind::External => Operator::External,
        Kind::Interleave => Operator::Interleave,
        Kind::Sequence => Operator::Sequence,
        Kind::Slide => Operator::Slide,
        Kind::Interrupt => Operator::Interrupt,
        Kind::SynchronisingExternal => Operator::SynchronisingExternal(set),
        Kind::SynchronisingInterrupt => Operator::SynchronisingInterrupt(set),
        Kind::Throw => Operator::Throw(set),
        Kind::Shared => Operator::Shared(set),
        Kind::Hide => Operator::Hide(set),
        Kind::Project => Operator::Project(set),
        Kind::Rename => Operator::Rename(RelationId(header.detail())),
        _ => return None,
    })
}

impl Evaluator<'_> {
    /// How many foreign values and sets of events have numbers.
    pub fn numbered(&self) -> (usize, usize) {
        (self.crossings.foreign.len(), self.event_sets.len())
    }

    /// The value must be a key.
    pub(super) fn import(&mut self, value: &Value, store: &Store) -> Word {
        let word = match value {
            Value::Int(number) => Word::int(*number),
            Value::Bool(truth) => Some(Word::bool(*truth)),
            Value::Char(letter) => Some(Word::char(*letter)),
            Value::Data(tag, fields) if fields.is_empty() => Some(Word::new(Sort::Tag, tag.0.into())),
            Value::Process(call) => self.import_call(*call, store),
            _ => deeper(|| self.import_node(value, store)),
        };
        word.unwrap_or_else(|| {
            Word::new(Sort::Foreign, self.crossings.foreign.insert_full(value.clone()).0 as u64)
        })
    }

    fn import_data<'v>(
        &mut self,
        values: impl IntoIterator<Item = &'v Value>,
        store: &Store,
    ) -> Option<Vec<Word>> {
        values
            .into_iter()
            .map(|value| Some(self.import(value, store)).filter(|word| word.is_data()))
            .collect()
    }

    fn import_node(&mut self, value: &Value, store: &Store) -> Option<Word> {
        let (kind, detail, items) = match value {
            Value::Tuple(members) => (Kind::Tuple, 0, self.import_data(members.iter(), store)?),
            Value::Data(tag, fields) => (Kind::Data, tag.0, self.import_data(fields.iter(), store)?),
            Value::Dot(pieces) => (Kind::Dot, 0, self.import_data(pieces.iter(), store)?),
            Value::Seq(seq) if seq.chunk.rest.is_none() && seq.items().len() <= SEQUENCE_LIMIT => {
                (Kind::Seq, 0, self.import_data(seq.items(), store)?)
            }
            Value::Set(set) if matches!(set.form, SetForm::Listed(_)) => {
                let mut members = self.import_data(set.members(), store)?;
                members.sort_unstable();
                (Kind::Set, 0, members)
            }
            Value::Map(entries) => {
                let mut items =
                    self.import_data(entries.iter().flat_map(|(key, value)| [key, value]), store)?;
                items.as_chunks_mut::<2>().0.sort_unstable();
                (Kind::Map, 0, items)
            }
            Value::Function(function) => {
                let kind = match function.code {
                    Code::Lambda(_) => Kind::Lambda,
                    Code::Clauses(name) if self.is_uncurried(name) => Kind::Function,
                    _ => return None,
                };
                let captured =
                    function.captured.as_ref()?.iter().map(|value| self.import(value, store)).collect();
                (kind, self.program.entry(function.code.source()?).0, captured)
            }
            _ => return None,
        };
        store.intern(Header::new(kind, detail, items.len()), &items)
    }

    fn import_call(&mut self, call: CallId, store: &Store) -> Option<Word> {
        if let Some(&known) = self.crossings.calls.get(&call) {
            return Some(known);
        }
        let (site, values) = self.site(call);
        let (kind, detail) = match site {
            Site::Expr(expr) => (Kind::Call, self.program.entry(Source::Expr(expr)).0),
            Site::Binding(symbol, _) | Site::Function(Code::Clauses(symbol)) => {
                (Kind::Call, self.program.entry(Source::Definition(symbol)).0)
            }
            Site::Delay => (Kind::Delay, 0),
            Site::Function(Code::Builtin(Builtin::Stop)) => (Kind::Stop, 0),
            Site::Function(Code::Builtin(Builtin::Skip)) => (Kind::Skip, 0),
            _ => return None,
        };
        let values = values.to_vec();
        let items: Vec<Word> = values.iter().map(|value| deeper(|| self.import(value, store))).collect();
        if kind == Kind::Delay && items[1].sort() != Sort::Int {
            return None;
        }
        let word = store.intern(Header::new(kind, detail, items.len()), &items)?;
        self.crossings.calls.insert(call, word);
        Some(word)
    }

    pub(super) fn export(&mut self, word: Word, store: &Store) -> Value {
        let payload = word.payload();
        match word.sort() {
            Sort::Int => Value::Int(word.0 as i64 >> 3),
            Sort::Scalar => word.as_char().map_or(Value::Bool(payload != 0), Value::Char),
            Sort::Small | Sort::Inline => {
                let (kind, items) = store.spelled_out(word).expect("it is a collection");
                deeper(|| self.export_items(Header::new(kind, 0, items.len()), &items, store))
            }
            Sort::Tag => Value::Data(Tag(payload as u32), self.no_fields.clone()),
            Sort::Foreign => self.crossings.foreign[payload as usize].clone(),
            Sort::Node | Sort::Process => deeper(|| self.export_node(word, store)),
        }
    }

    fn export_node(&mut self, word: Word, store: &Store) -> Value {
        let node = store.node(word);
        if let Some(known) = self.crossings.large.get(&word) {
            return known.clone();
        }
        let value = self.export_items(node.header, node.items, store);
        // Otherwise a value that shares its parts would be copied as a tree.
        let branches = node.items.iter().filter(|item| item.sort() == Sort::Node).count() > 1;
        if node.items.len() > LARGE || branches || word.sort() == Sort::Process {
            self.crossings.large.insert(word, value.clone());
        }
        value
    }

    fn export_items(&mut self, header: Header, items: &[Word], store: &Store) -> Value {
        let items: Vec<Value> = items.iter().map(|&item| self.export(item, store)).collect();
        match header.kind() {
            Kind::Tuple => Value::Tuple(items.into()),
            Kind::Seq => Value::list(items),
            Kind::Set => Value::Set(Set::of(items)),
            Kind::Map => {
                let mut entries: Vec<_> =
                    items.chunks(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect();
                entries.sort();
                Value::Map(entries.into())
            }
            Kind::Data => Value::Data(Tag(header.detail()), items.into()),
            Kind::Dot => Value::Dot(items.into()),
            Kind::Stop => Value::Process(self.constant_process(Builtin::Stop, None)),
            Kind::Skip => Value::Process(self.constant_process(Builtin::Skip, None)),
            Kind::Delay => Value::Process(self.after_tocks(&items[0], items[1].int(), items[2].process())),
            Kind::Call | Kind::Choice | Kind::Internal => {
                Value::Process(self.call_at(Entry(header.detail()), items))
            }
            Kind::Function | Kind::Lambda => self.function_at(Entry(header.detail()), items),
            _ => unreachable!("no value is a term or has an operator"),
        }
    }

    fn function_at(&mut self, entry: Entry, captured: Vec<Value>) -> Value {
        let source = self.program.source(entry);
        let code = match source {
            Source::Expr(lambda) => Code::Lambda(lambda),
            Source::Definition(name) => Code::Clauses(name),
        };
        let variables = self.captured_by(source);
        let env = self.rebuilt(source, variables.iter().copied().zip(captured.iter().cloned()));
        Value::Function(Rc::new(Function {
            code,
            env,
            given: Vec::new(),
            groups: 0,
            captured: Some(captured),
        }))
    }

    fn call_at(&mut self, entry: Entry, inputs: Vec<Value>) -> CallId {
        let source = self.program.source(entry);
        let site = match source {
            Source::Expr(expr) => Site::Expr(expr),
            Source::Definition(symbol) => match self.definitions[symbol.index()] {
                Definition::Global(&Declaration::Binding { value, .. })
                | Definition::Local(&Declaration::Binding { value, .. }, _) => Site::Binding(symbol, value),
                _ => Site::Function(Code::Clauses(symbol)),
            },
        };
        let captured = self.captured_by(source);
        let env = self.rebuilt(source, captured.iter().copied().zip(inputs.iter().cloned()));
        self.call(site, inputs, &env)
    }

    /// An environment for the source, in which `let` definitions are evaluated afresh.
    fn rebuilt(&mut self, source: Source, variables: impl Iterator<Item = (SymbolId, Value)>) -> Env {
        let mut env = Env::default();
        for (symbol, value) in variables {
            env.bind(symbol, value);
        }
        for &owner in self.enclosing_lets(source).iter() {
            env = env.enter(owner);
        }
        env
    }
}

impl Bridge<'_, '_> {
    fn import(&mut self, value: &Value) -> Word {
        self.processes.definitions.import(value, self.store)
    }

    fn export(&mut self, word: Word) -> Value {
        self.processes.definitions.export(word, self.store)
    }

    fn node(&self, header: Header, items: &[Word]) -> Outcome<Word> {
        Ok(self.store.intern(header.with_length(items.len()), items).ok_or(Spent::Memory)?)
    }

    fn opaque(&self, term: TermId) -> Outcome<Word> {
        self.node(Header::new(Kind::Term, term.0, 0), &[])
    }

    fn crossings(&mut self) -> &mut Crossings {
        &mut self.processes.definitions.crossings
    }

    pub fn answer(&mut self, asked: Asked, question: &Question, values: &[Word]) -> Outcome<Word> {
        let key = (asked, question.expr, values.to_vec());
        if let Some(&known) = self.crossings().foreign_answers.get(&key) {
            return Ok(known);
        }
        let foreign = self.crossings().foreign.len();
        let answer = self.evaluate(asked, question, values)?;
        if self.crossings().foreign.len() > foreign {
            self.crossings().foreign_answers.insert(key, answer);
        }
        Ok(answer)
    }

    fn evaluate(&mut self, asked: Asked, question: &Question, values: &[Word]) -> Outcome<Word> {
        let values: Vec<Value> = values.iter().map(|&word| self.export(word)).collect();
        let Processes { definitions, terms, .. } = &mut *self.processes;
        let symbols = question.variables.iter().map(|variable| variable.0);
        let env = definitions.rebuilt(Source::Expr(question.expr), symbols.zip(values));
        match asked {
            Asked::Value => {
                let value = definitions.eval(question.expr, &env)?;
                let key = definitions.key(&value)?;
                Ok(self.import(&key))
            }
            Asked::Process => {
                let call = definitions.suspend(question.expr, &env)?;
                Ok(self.import(&Value::Process(call)))
            }
            Asked::Term => {
                let term = definitions.term(question.expr, &env, terms)?;
                let state = self.processes.normal(term)?;
                self.import_operator(state)
            }
            Asked::Operator => {
                let operator = definitions.operator(question.expr, &env, terms)?;
                Ok(Word(header_of(&operator).expect("only such operators are compiled").0))
            }
        }
    }

    /// A process that gives this state.
    pub fn import_state(&mut self, state: TermId) -> Outcome<Word> {
        // Compiled code would pass watched calls by.
        if !self.processes.definitions.watches.is_empty() {
            return self.opaque(state);
        }
        if let Some(&known) = self.crossings().states.get(&state) {
            return Ok(known);
        }
        let call = match self.processes.terms[state].operator {
            Operator::Stop | Operator::Skip => None,
            Operator::Input(call, _) => Some(call),
            _ => self.processes.calls_of(state).map(|calls| calls.0),
        };
        let process = match call.and_then(|call| self.processes.definitions.import_call(call, self.store)) {
            Some(process) => process,
            None => deeper(|| self.import_operator(state))?,
        };
        self.crossings().states.insert(state, process);
        Ok(process)
    }

    /// The same, without going back to a call of the whole.
    pub fn import_operator(&mut self, state: TermId) -> Outcome<Word> {
        let term = self.processes.terms[state].clone();
        let Some(header) = header_of(&term.operator) else { return self.opaque(state) };
        let mut operands = Vec::new();
        for (position, &operand) in term.operands.iter().enumerate() {
            operands.push(if term.operator.runs(position) {
                self.import_state(operand)?
            } else {
                self.import_waiting(operand)?
            });
        }
        self.node(header, &operands)
    }

    fn import_waiting(&mut self, waiting: TermId) -> Outcome<Word> {
        let term = self.processes.terms[waiting].clone();
        match term.operator {
            Operator::Call(call) => Ok(self.import(&Value::Process(call))),
            Operator::Sequence => {
                let operands = term.operands.iter().map(|&operand| deeper(|| self.import_waiting(operand)));
                let operands: Vec<Word> = operands.collect::<Outcome<_>>()?;
                self.node(Header::new(Kind::Sequence, 0, 0), &operands)
            }
            _ => self.opaque(waiting),
        }
    }

    /// The word must be a call or a choice.
    pub fn call(&mut self, process: Word) -> CallId {
        self.export(process).process()
    }

    pub fn state_of(&mut self, process: Word) -> Outcome<TermId> {
        let term = self.term_of(process)?;
        self.processes.normal(term)
    }

    fn term_of(&mut self, process: Word) -> Outcome<TermId> {
        if process.sort() == Sort::Process {
            let node = self.store.node(process);
            if node.header.kind() == Kind::Term {
                return Ok(TermId(node.header.detail()));
            }
            if let Some(operator) = operator_of(node.header) {
                let mut operands = Vec::new();
                for (position, &operand) in node.items.iter().enumerate() {
                    let is_call = !operator.runs(position) && self.is_value(operand);
                    operands.push(if is_call {
                        self.call_of(operand)?
                    } else {
                        deeper(|| self.term_of(operand))?
                    });
                }
                return Ok(self.processes.terms.make(operator, &operands));
            }
        }
        self.call_of(process)
    }

    /// `STOP` and `SKIP` are calls until they run.
    fn is_value(&self, process: Word) -> bool {
        process.sort() == Sort::Process
            && matches!(self.store.node(process).header, Header::STOP | Header::SKIP)
    }

    fn call_of(&mut self, process: Word) -> Outcome<TermId> {
        if let Some(&fault) = self.crossings().faults.get(&process) {
            return Ok(fault);
        }
        let value = self.export(process);
        match self.processes.definitions.force(&value) {
            Ok(value) => Ok(self.processes.terms.call(value.process())),
            Err(Halt::Error(error)) => {
                let fault = self.processes.fault(error);
                self.crossings().faults.insert(process, fault);
                Ok(fault)
            }
            Err(spent) => Err(spent),
        }
    }

    /// Each event of a term, with a process for its target.
    pub fn edges(&mut self, term: TermId) -> Outcome<Vec<[Word; 2]>> {
        let state = self.processes.normal(term)?;
        let edges = match self.processes.edges(state) {
            Err(Halt::Error(_)) => Rc::from([(Event::FAULT, state)]),
            edges => edges?,
        };
        let mut pairs = Vec::new();
        for &(event, target) in edges.iter() {
            let target = if event == Event::FAULT { self.opaque(state)? } else { self.import_state(target)? };
            pairs.push([self.word_of(event), target]);
        }
        Ok(pairs)
    }

    pub fn event(&mut self, event: Word) -> Event {
        match event.as_int() {
            Some(unnamed) => Event(unnamed as u32),
            None => {
                let value = self.export(event);
                self.processes.definitions.intern_event(value)
            }
        }
    }

    pub fn word_of(&mut self, event: Event) -> Word {
        if !event.is_named() {
            return Word::count(event.index());
        }
        let value = self.processes.definitions.event_value(event).clone();
        self.import(&value)
    }

    pub fn images(&mut self, relation: RelationId, event: Word) -> Outcome<Vec<Word>> {
        let source = self.event(event);
        let images: Vec<Event> = self.processes.terms.images(relation, source).collect();
        Ok(if images.is_empty() {
            vec![event]
        } else {
            images.into_iter().map(|image| self.word_of(image)).collect()
        })
    }

    pub fn has_no_fields(&self, set: EventSetId) -> bool {
        let set = self.processes.definitions.interned_set(set);
        let is_bare = |member: &Value| matches!(member, Value::Data(_, fields) if fields.is_empty());
        matches!(&set.form, SetForm::Listed(members) if members.iter().all(is_bare))
    }

    pub fn dot(&mut self, left: Word, right: Word) -> Outcome<Option<Word>> {
        let left = self.export(left);
        let right = self.export(right);
        let longer = self.processes.definitions.try_dot(&left, &right)?;
        Ok(longer.ok().map(|longer| self.import(&longer)))
    }

    pub fn width(&mut self, partial: Word) -> Outcome<u64> {
        let partial = self.export(partial);
        let completions = self.processes.definitions.completions(partial);
        self.processes.definitions.size(&completions)
    }

    /// Each value of the next field, or of all that are left, with the event that it makes.
    pub fn continuations(&mut self, partial: Word, takes_rest: bool) -> Outcome<Vec<[Word; 2]>> {
        let partial = self.export(partial);
        let evaluator = &mut self.processes.definitions;
        let candidates = if takes_rest {
            evaluator.completions(partial.clone())
        } else {
            evaluator.next_field(&partial)?
        };
        let mut pairs = Vec::new();
        for candidate in evaluator.list(&candidates)?.members() {
            evaluator.budget.poll()?;
            let pair = if takes_rest {
                [Value::dotted(&evaluator.remainder(candidate, &partial)), candidate.clone()]
            } else if let Ok(longer) = evaluator.try_dot(&partial, candidate)? {
                [candidate.clone(), longer]
            } else {
                continue;
            };
            pairs.push(pair.map(|value| evaluator.import(&value, self.store)));
        }
        Ok(pairs)
    }

    /// The events that start like this and have this label.
    pub fn class_members(
        &mut self,
        partial: Word,
        class: Option<Event>,
        horizon: Event,
    ) -> Outcome<Vec<Word>> {
        let partial = self.export(partial);
        let mut members = Vec::new();
        self.processes.definitions.add_class_members(partial, class, horizon, &mut members)?;
        Ok(Set::of(members).members().iter().map(|event| self.import(event)).collect())
    }

    /// An event that starts like this, unless a field has very many values.
    pub fn some_completion(&mut self, partial: Word, seed: u64) -> Outcome<Option<Word>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut event = self.export(partial);
        let evaluator = &mut self.processes.definitions;
        while !evaluator.is_complete(&event) {
            let field = evaluator.next_field(&event)?;
            if evaluator.size(&field)? > SAMPLE_LIMIT {
                return Ok(None);
            }
            let field = evaluator.list(&field)?;
            let Some(piece) = random.choice(field.members()) else { return Ok(None) };
            event = evaluator.dot(&event, piece)?;
        }
        Ok(Some(self.import(&event)))
    }
}
