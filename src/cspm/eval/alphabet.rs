//! What a process might ever do, from its text alone.
//!
//! Events come only from the names of channels, so those that the process can reach bound its alphabet. A
//! parameter that every call passes on unchanged, as in `CELL(i, x) = get.i!x -> ...`, narrows it further.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::call::Site;
use super::environment::{Definition, Slot};
use super::expression::{arithmetic, literal};
use super::value::{Code, Set, SetForm, Suspension, Tag, Value};
use super::{Evaluator, Outcome};
use crate::cspm::builtin::Builtin;
use crate::cspm::compiled::code::Source;
use crate::cspm::program::*;
use crate::cspm::visit::Part;
use crate::event::Event;
use crate::process::{CallId, Halt, Operator, TermId, Terms};
use crate::stack::deeper;

#[derive(Clone, Debug, Default)]
pub struct Alphabet {
    /// Each of its events starts as one of these does. They may lack fields.
    pub beginnings: Vec<Event>,
    pub has_hidden_steps: bool,
    pub can_terminate: bool,
}

struct Survey<'e, 'p> {
    evaluator: &'e mut Evaluator<'p>,
    program: &'p Program,
    terms: &'e Terms,
    /// The one value of each variable that has been seen bound, or `None` if it may have several.
    constants: FxHashMap<SymbolId, Option<Value>>,
    has_changed: bool,
    beginnings: IndexSet<Value, FxBuildHasher>,
    alphabet: Alphabet,
    seen_symbols: FxHashSet<SymbolId>,
    seen_exprs: FxHashSet<ExprId>,
    seen_calls: FxHashSet<CallId>,
    seen_terms: FxHashSet<TermId>,
}

impl Evaluator<'_> {
    pub fn alphabet(&mut self, root: TermId, terms: &Terms) -> Outcome<Alphabet> {
        let mut constants = FxHashMap::default();
        loop {
            let mut survey = Survey {
                program: self.program,
                evaluator: self,
                terms,
                constants,
                has_changed: false,
                beginnings: IndexSet::default(),
                alphabet: Alphabet::default(),
                seen_symbols: FxHashSet::default(),
                seen_exprs: FxHashSet::default(),
                seen_calls: FxHashSet::default(),
                seen_terms: FxHashSet::default(),
            };
            survey.term(root)?;
            if !survey.has_changed {
                let Survey { beginnings, alphabet, .. } = survey;
                let beginnings = beginnings.into_iter().map(|partial| self.intern_event(partial)).collect();
                return Ok(Alphabet { beginnings, ..alphabet });
            }
            constants = survey.constants;
        }
    }
}

impl<'p> Survey<'_, 'p> {
    fn is_channel(&self, tag: Tag) -> bool {
        self.program[self.evaluator.constructors[tag.index()].name].kind == SymbolKind::Channel
    }

    fn anything(&mut self) {
        for tag in (0..self.evaluator.constructors.len()).map(Tag::new) {
            if self.is_channel(tag) {
                self.beginnings.insert(Value::Data(tag, self.evaluator.no_fields.clone()));
            }
        }
    }

    fn term(&mut self, id: TermId) -> Outcome<()> {
        if !self.seen_terms.insert(id) {
            return Ok(());
        }
        let term = &self.terms[id];
        match term.operator {
            Operator::Call(call) | Operator::Input(call, _) => self.call(call)?,
            Operator::Skip => self.alphabet.can_terminate = true,
            Operator::Prefix(ref events) => {
                for &event in events.iter() {
                    self.event(event)?;
                }
            }
            Operator::Rename(relation) => {
                for &(_, image) in self.terms[relation].iter() {
                    self.event(image)?;
                }
            }
            Operator::Run(set) | Operator::Chaos(set) => self.set(&self.evaluator.interned_set(set))?,
            Operator::TraceWatchdog(set, bark) | Operator::FailureWatchdog(set, bark) => {
                self.set(&self.evaluator.interned_set(set))?;
                self.event(bark)?;
            }
            _ => {}
        }
        self.alphabet.has_hidden_steps |= matches!(
            term.operator,
            Operator::Div
                | Operator::Chaos(_)
                | Operator::Internal
                | Operator::Linked(_)
                | Operator::Sequence
                | Operator::Slide
                | Operator::Hide(_)
                | Operator::Project(_)
                | Operator::FailureWatchdog(..)
        );
        term.operands.iter().try_for_each(|&operand| deeper(|| self.term(operand)))
    }

    /// An event that is performed, as opposed to one that is a value and so may be taken apart.
    fn event(&mut self, event: Event) -> Outcome<()> {
        if event.is_named() {
            self.beginnings.insert(self.evaluator.event_value(event).clone());
        }
        Ok(self.evaluator.budget.poll()?)
    }

    fn call(&mut self, call: CallId) -> Outcome<()> {
        if !self.seen_calls.insert(call) {
            return Ok(());
        }
        let (site, values) = self.evaluator.site(call);
        let values = values.to_vec();
        self.values(&values)?;
        match site {
            Site::Expr(expr) | Site::Binding(_, expr) => {
                self.assign_captured(Source::Expr(expr), &values);
                self.expr(expr)
            }
            Site::Function(Code::Clauses(function)) => {
                let captured = self.assign_captured(Source::Definition(function), &values);
                let arguments: Vec<_> = values[captured..].iter().map(constant).collect();
                self.function(function, &arguments)
            }
            Site::Function(code) => self.code(code, &values),
            Site::Timed(builtin) => self.code(Code::Builtin(builtin), &[]),
            Site::Delay | Site::Buffer(_) => Ok(()),
        }
    }

    /// A function that may be applied to anything.
    fn code(&mut self, code: Code, captured: &[Value]) -> Outcome<()> {
        match code {
            Code::Clauses(function) => {
                self.assign_captured(Source::Definition(function), captured);
                self.function(function, &[])
            }
            Code::Lambda(expr) => {
                self.assign_captured(Source::Expr(expr), captured);
                self.expr(expr)
            }
            Code::Builtin(builtin) => {
                self.builtin(builtin);
                Ok(())
            }
        }
    }

    fn builtin(&mut self, builtin: Builtin) {
        match builtin {
            Builtin::Events => self.anything(),
            Builtin::Skip | Builtin::Wait => self.alphabet.can_terminate = true,
            Builtin::Div | Builtin::Chaos | Builtin::Loop | Builtin::FailureWatchdog => {
                self.alphabet.has_hidden_steps = true
            }
            _ => {}
        }
    }

    fn values<'v>(&mut self, values: impl IntoIterator<Item = &'v Value>) -> Outcome<()> {
        values.into_iter().try_for_each(|value| deeper(|| self.value(value)))
    }

    fn value(&mut self, value: &Value) -> Outcome<()> {
        self.evaluator.budget.poll()?;
        match value {
            Value::Int(_) | Value::Bool(_) | Value::Char(_) => Ok(()),
            Value::Tuple(parts) | Value::Dot(parts) => self.values(parts.iter()),
            Value::Seq(seq) => self.values(seq.items().iter().chain(&seq.chunk.rest)),
            Value::Map(entries) => self.values(entries.iter().flat_map(|(key, value)| [key, value])),
            Value::Set(set) => self.set(set),
            Value::Data(tag, fields) => {
                // To take it apart the process has to name the channel, and then all of that counts.
                if self.is_channel(*tag) {
                    self.beginnings.insert(value.clone());
                }
                self.fields(*tag)?;
                self.values(fields.iter())
            }
            Value::Process(call) => self.call(*call),
            Value::Function(function) if function.captured.is_some() => {
                let captured = function.captured.as_deref().unwrap_or_default();
                self.values(captured.iter().chain(&function.given))?;
                self.code(function.code, captured)
            }
            Value::Thunk(thunk) if matches!(*thunk.0.borrow(), Suspension::Failed(_)) => Ok(()),
            Value::Function(_) | Value::Thunk(_) => {
                self.anything();
                self.alphabet.has_hidden_steps = true;
                self.alphabet.can_terminate = true;
                Ok(())
            }
        }
    }

    fn set(&mut self, set: &Set) -> Outcome<()> {
        let parts = match &set.form {
            SetForm::Listed(members) => return self.values(members),
            SetForm::Completions(partial) => return self.value(partial),
            SetForm::Events => {
                self.anything();
                return Ok(());
            }
            SetForm::Range(..) | SetForm::Chars | SetForm::Processes => Vec::new(),
            SetForm::Union(parts) | SetForm::Tuples(parts) | SetForm::Dotted(parts) => parts.iter().collect(),
            SetForm::Built(tag, parts) => {
                self.value(&Value::Data(*tag, self.evaluator.no_fields.clone()))?;
                parts.iter().collect()
            }
            SetForm::Intersection(only, _)
            | SetForm::Difference(only, _)
            | SetForm::Subsets(only)
            | SetForm::Sequences(only) => vec![only],
            SetForm::Maps(keys, values) => vec![keys, values],
        };
        parts.into_iter().try_for_each(|part| deeper(|| self.set(part)))
    }

    /// An input can bring in the events that the type of a field holds.
    fn fields(&mut self, tag: Tag) -> Outcome<()> {
        let constructor = &self.evaluator.constructors[tag.index()];
        if !self.seen_symbols.insert(constructor.name) {
            return Ok(());
        }
        let mut parts = Vec::new();
        for set in constructor.written {
            set.parts(&mut |part| parts.push(part));
        }
        self.parts(parts)
    }

    fn assign(&mut self, variable: SymbolId, value: Option<Value>) {
        let known = self.constants.entry(variable).or_insert_with(|| {
            self.has_changed = true;
            value.clone()
        });
        if known.is_some() && *known != value {
            *known = None;
            self.has_changed = true;
        }
    }

    /// Gives how many variables the source captures.
    fn assign_captured(&mut self, source: Source, values: &[Value]) -> usize {
        let captured = self.evaluator.captured_by(source);
        for (&variable, value) in captured.iter().zip(values) {
            self.assign(variable, constant(value));
        }
        captured.len()
    }

    /// Arguments that are missing are unknown.
    fn function(&mut self, function: SymbolId, arguments: &[Option<Value>]) -> Outcome<()> {
        let clauses = self.evaluator.clauses(function);
        for clause in clauses {
            for (position, parameter) in clause.parameters.iter().flatten().enumerate() {
                match parameter.kind {
                    PatternKind::Variable(variable) => {
                        self.assign(variable, arguments.get(position).cloned().flatten())
                    }
                    _ => self.parts(vec![Part::Pattern(parameter)])?,
                }
            }
        }
        clauses.iter().try_for_each(|clause| self.expr(clause.body))
    }

    fn parts(&mut self, parts: Vec<Part<'p>>) -> Outcome<()> {
        for part in parts {
            match part {
                Part::Expr(expr) => self.expr(expr)?,
                Part::Pattern(pattern) => {
                    for variable in pattern.variables() {
                        self.assign(variable, None);
                    }
                }
                // It counts once its name is used.
                Part::Declaration(_) => {}
            }
        }
        Ok(())
    }

    fn name(&mut self, symbol: SymbolId) -> Outcome<()> {
        match self.evaluator.definitions[symbol.index()] {
            Definition::Variable => Ok(()),
            Definition::Tag(tag) => self.value(&Value::Data(tag, self.evaluator.no_fields.clone())),
            Definition::Global(declaration) | Definition::Local(declaration, _) => {
                if let Declaration::Function { .. } = declaration {
                    return self.function(symbol, &[]);
                }
                if !self.seen_symbols.insert(symbol) {
                    return Ok(());
                }
                if let Declaration::Subtype { variants, .. } = declaration {
                    variants.iter().try_for_each(|variant| self.name(variant.constructor))?;
                }
                let mut parts = Vec::new();
                declaration.parts(&mut |part| parts.push(part));
                self.parts(parts)
            }
        }
    }

    fn expr(&mut self, expr: ExprId) -> Outcome<()> {
        if self.seen_exprs.insert(expr) { deeper(|| self.new_expr(expr)) } else { Ok(()) }
    }

    fn new_expr(&mut self, expr: ExprId) -> Outcome<()> {
        let Expr { kind, timed, .. } = &self.program[expr];
        self.beginnings.extend(self.evaluator.tock(*timed));
        self.alphabet.has_hidden_steps |= has_hidden_steps(kind);
        let mut parts = Vec::new();
        self.program.parts(expr, &mut |part| parts.push(part));
        match kind {
            ExprKind::Name(symbol) => return self.name(*symbol),
            ExprKind::Builtin(builtin) => self.builtin(*builtin),
            ExprKind::Hide(process, _) | ExprKind::Project(process, _) => return self.expr(*process),
            // With no member, a replicated operator may be `SKIP`.
            ExprKind::Replicated(Replication::External | Replication::Internal, ..) => {}
            ExprKind::Replicated(..) => self.alphabet.can_terminate = true,
            ExprKind::Apply(function, arguments) => {
                if let ExprKind::Name(name) = self.program[*function].kind
                    && let Some(Declaration::Function { .. }) = self.evaluator.declaration(name)
                {
                    let values: Vec<_> = arguments.iter().map(|&argument| self.constant(argument)).collect();
                    self.function(name, &values)?;
                    return arguments.iter().try_for_each(|&argument| self.expr(argument));
                }
            }
            ExprKind::Dot(pieces) => {
                if let Some(beginning) = self.beginning(pieces)? {
                    self.value(&beginning)?;
                    return pieces[1..].iter().try_for_each(|&piece| self.expr(piece));
                }
            }
            _ => {}
        }
        self.parts(parts)
    }

    /// A channel with as many of the pieces after it as are constant.
    fn beginning(&mut self, pieces: &[ExprId]) -> Outcome<Option<Value>> {
        let mut partial = match self.constant(pieces[0]) {
            Some(head @ Value::Data(..)) if matches!(self.program[pieces[0]].kind, ExprKind::Name(name) if self.program[name].kind == SymbolKind::Channel) => {
                head
            }
            _ => return Ok(None),
        };
        for &piece in &pieces[1..] {
            let Some(piece) = self.constant(piece).filter(|_| !self.evaluator.is_complete(&partial)) else {
                break;
            };
            match self.evaluator.try_dot(&partial, &piece) {
                Ok(Ok(longer)) => partial = longer,
                Ok(Err(_)) | Err(Halt::Error(_)) => break,
                Err(spent) => return Err(spent),
            }
        }
        Ok(Some(partial))
    }

    /// Nothing is evaluated here that could take long.
    fn constant(&self, expr: ExprId) -> Option<Value> {
        match self.program[expr].kind {
            ExprKind::Literal(ref value) => constant(&literal(value)),
            ExprKind::Name(symbol) => match self.evaluator.definitions[symbol.index()] {
                Definition::Variable => self.constants.get(&symbol)?.clone(),
                Definition::Tag(tag) => Some(Value::Data(tag, self.evaluator.no_fields.clone())),
                Definition::Global(_) => match &self.evaluator.globals[symbol.index()] {
                    Slot::Full(value) => constant(value),
                    Slot::Empty | Slot::Busy => None,
                },
                Definition::Local(..) => None,
            },
            ExprKind::Binary(
                operator @ (Binary::Add
                | Binary::Subtract
                | Binary::Multiply
                | Binary::Divide
                | Binary::Modulo),
                left,
                right,
            ) => {
                deeper(|| arithmetic(operator, self.constant(left)?.int(), self.constant(right)?.int()).ok())
            }
            _ => None,
        }
    }
}

fn constant(value: &Value) -> Option<Value> {
    matches!(value, Value::Int(_) | Value::Bool(_) | Value::Char(_) | Value::Data(..)).then(|| value.clone())
}

fn has_hidden_steps(kind: &ExprKind) -> bool {
    match kind {
        ExprKind::Prefix { fields, .. } => {
            fields.iter().any(|field| matches!(field, Field::Input { internal: true, .. }))
        }
        ExprKind::Compose(composition, ..) => matches!(
            composition,
            Composition::Internal | Composition::Slide | Composition::Sequence | Composition::Linked(_)
        ),
        ExprKind::Replicated(replication, ..) => {
            matches!(replication, Replication::Internal | Replication::Sequence | Replication::Linked(_))
        }
        ExprKind::Hide(..) | ExprKind::Project(..) => true,
        _ => false,
    }
}
