//! Definitions to the code of the compiled evaluator, one unit at a time.

mod choice;
mod expression;
mod process;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use choice::Plain;

use super::Evaluator;
use super::clauses::FEW_CLAUSES;
use super::environment::Definition;
use super::expression::literal;
use super::pattern::width;
use crate::cspm::compiled::code::{self, Choice, Code, Entry, Process, Question, Slot, Source, Unit};
use crate::cspm::compiled::store::Store;
use crate::cspm::compiled::word::{Sort, Word};
use crate::cspm::program::*;
use crate::stack::deeper;

/// Compiled code recurses on the stack without checking it, so whatever nests deeper is interpreted.
const NESTING_LIMIT: usize = 60;

struct Lowering<'e, 'p> {
    evaluator: &'e mut Evaluator<'p>,
    program: &'p Program,
    store: &'e Store,
    variables: FxHashMap<SymbolId, Slot>,
    frame: usize,
    /// The `let` expressions inside the unit.
    lets: FxHashSet<ExprId>,
    /// By their values' expressions: a slot, and the code once it is known.
    definitions: FxHashMap<ExprId, (Slot, Progress)>,
    nesting: usize,
    /// Whether an expression here is part of a larger one, or of a function.
    is_inner: bool,
    /// Whether the outermost expression so far has a call or a loop.
    may_loop: bool,
}

#[derive(Clone)]
enum Progress {
    Unused,
    Busy,
    Done(Arc<Code>),
}

/// A call whose definition is known and has all its arguments.
struct DirectCall {
    definition: SymbolId,
    arguments: Vec<ExprId>,
}

impl<'p> Evaluator<'p> {
    pub fn lower_function(&mut self, store: &Store, entry: Entry) -> Unit<Code> {
        Lowering { is_inner: true, ..Lowering::new(self, store) }.unit(entry, Lowering::value)
    }

    pub fn lower_process(&mut self, store: &Store, entry: Entry) -> Unit<Process> {
        Lowering::new(self, store).unit(entry, Lowering::process)
    }

    pub fn lower_choice(&mut self, store: &Store, entry: Entry) -> Unit<Choice> {
        Lowering::new(self, store).unit(entry, Lowering::choice)
    }

    pub(super) fn declaration(&self, symbol: SymbolId) -> Option<&'p Declaration> {
        match self.definitions[symbol.index()] {
            Definition::Global(declaration) | Definition::Local(declaration, _) => Some(declaration),
            Definition::Variable | Definition::Tag(_) => None,
        }
    }

    /// Whether it names a function with one group of parameters.
    pub(super) fn is_uncurried(&self, symbol: SymbolId) -> bool {
        matches!(self.declaration(symbol), Some(Declaration::Function { clauses, .. }) if clauses[0].parameters.len() == 1)
    }

    /// A name that stands for a process counts as a call without arguments.
    fn direct_call(&self, mut expr: ExprId) -> Option<DirectCall> {
        let mut groups = Vec::new();
        while let ExprKind::Apply(function, arguments) = &self.program[expr].kind {
            groups.push(&arguments[..]);
            expr = *function;
        }
        groups.reverse();
        let ExprKind::Name(definition) = self.program[expr].kind else { return None };
        let is_complete = match self.declaration(definition)? {
            Declaration::Function { clauses, .. } => clauses[0].parameters.len() == groups.len(),
            Declaration::Binding { pattern, value } => {
                groups.is_empty()
                    && matches!(pattern.kind, PatternKind::Variable(_))
                    && self.types.is_process(*value)
            }
            _ => false,
        };
        is_complete.then(|| DirectCall { definition, arguments: groups.concat() })
    }

    fn first_body(&self, definition: SymbolId) -> ExprId {
        match self.declaration(definition) {
            Some(Declaration::Binding { value, .. }) => *value,
            _ => self.clauses(definition)[0].body,
        }
    }

    fn clause_count(&self, definition: SymbolId) -> usize {
        match self.declaration(definition) {
            Some(Declaration::Function { clauses, .. }) => clauses.len(),
            _ => 1,
        }
    }

    /// The parameters and body of each clause.
    fn bodies(&self, source: Source) -> Vec<(Vec<&'p Pattern>, ExprId)> {
        match source {
            Source::Expr(expr) => match &self.program[expr].kind {
                ExprKind::Lambda(parameters, body) => vec![(parameters.iter().collect(), *body)],
                _ => vec![(Vec::new(), expr)],
            },
            Source::Definition(symbol) => match self.declaration(symbol) {
                Some(Declaration::Binding { value, .. }) => vec![(Vec::new(), *value)],
                _ => {
                    let clauses = self.clauses(symbol).iter();
                    clauses
                        .map(|clause| (clause.parameters.iter().flatten().collect(), clause.body))
                        .collect()
                }
            },
        }
    }
}

fn index_by<Body>(slot: Slot, is_by_tag: bool, clauses: &[code::Clause<Body>]) -> code::ClauseIndex {
    let mut index =
        code::ClauseIndex { slot, is_by_tag, by_constant: FxHashMap::default(), others: Vec::new() };
    for (number, clause) in clauses.iter().enumerate() {
        let constant = match clause.patterns.iter().find(|pattern| pattern.0 == slot) {
            Some(&(_, code::Pattern::Equal(constant))) if !is_by_tag && constant.is_data() => Some(constant),
            Some((_, code::Pattern::Dot(pieces))) if is_by_tag => match pieces[0].0 {
                code::Pattern::Equal(tag) if tag.sort() == Sort::Tag => Some(tag),
                _ => None,
            },
            _ => None,
        };
        match constant {
            Some(constant) => index.by_constant.entry(constant).or_default().push(number),
            None => index.others.push(number),
        }
    }
    index
}

impl<'e, 'p> Lowering<'e, 'p> {
    fn new(evaluator: &'e mut Evaluator<'p>, store: &'e Store) -> Self {
        Lowering {
            program: evaluator.program,
            evaluator,
            store,
            variables: FxHashMap::default(),
            frame: 0,
            lets: FxHashSet::default(),
            definitions: FxHashMap::default(),
            nesting: 0,
            is_inner: false,
            may_loop: false,
        }
    }

    fn unit<Body>(mut self, entry: Entry, lower: fn(&mut Self, ExprId) -> Body) -> Unit<Body> {
        let source = self.program.source(entry);
        for &variable in self.evaluator.captured_by(source).iter() {
            self.bind(variable);
        }
        let bodies = self.evaluator.bodies(source);
        let arguments: Vec<Slot> = bodies[0].0.iter().map(|_| self.new_slot()).collect();
        let mut clauses = Vec::new();
        for (parameters, body) in bodies {
            let mut patterns = Vec::new();
            for (parameter, &slot) in parameters.into_iter().zip(&arguments) {
                match parameter.kind {
                    PatternKind::Wildcard => {}
                    PatternKind::Variable(variable) => _ = self.variables.insert(variable, slot),
                    _ => patterns.push((slot, self.pattern(parameter))),
                }
            }
            clauses.push(code::Clause { patterns: patterns.into(), body: lower(&mut self, body) });
        }
        let names_process = match source {
            Source::Definition(symbol) => self.evaluator.types.is_process(self.evaluator.first_body(symbol)),
            Source::Expr(_) => false,
        };
        let slots = arguments.iter().filter(|_| clauses.len() > FEW_CLAUSES);
        let indexes =
            slots.flat_map(|&slot| [true, false].map(|is_by_tag| index_by(slot, is_by_tag, &clauses)));
        let index = indexes.max_by_key(|index| index.by_constant.len()).map(Box::new);
        Unit { frame: self.frame, clauses: clauses.into(), index, names_process }
    }

    fn new_slot(&mut self) -> Slot {
        self.frame += 1;
        Slot::new(self.frame - 1)
    }

    fn bind(&mut self, variable: SymbolId) -> Slot {
        let slot = self.new_slot();
        self.variables.insert(variable, slot);
        slot
    }

    fn question_on(&self, expr: ExprId, variables: &[SymbolId]) -> Question {
        Question {
            expr,
            variables: variables.iter().map(|variable| (*variable, self.variables[variable])).collect(),
        }
    }

    fn question(&mut self, expr: ExprId) -> Question {
        let live = self.evaluator.live(expr).clone();
        self.question_on(expr, &live)
    }

    /// The values of the variables that the source captures, and then of the arguments.
    fn inputs(&mut self, source: Source, arguments: &[ExprId]) -> Box<[Code]> {
        let captured = self.evaluator.captured_by(source);
        let mut inputs: Vec<Code> =
            captured.iter().map(|variable| Code::Slot(self.variables[variable])).collect();
        inputs.extend(arguments.iter().map(|&argument| self.value(argument)));
        inputs.into()
    }

    fn call(&mut self, call: &DirectCall) -> (Entry, Box<[Code]>) {
        let source = Source::Definition(call.definition);
        (self.program.entry(source), self.inputs(source, &call.arguments))
    }

    /// The slots of the definitions of a `let`.
    fn enter(&mut self, owner: ExprId, declarations: &[Declaration]) -> Box<[Slot]> {
        self.lets.insert(owner);
        let mut slots = Vec::new();
        for declaration in declarations {
            if let Declaration::Binding { value, .. } = declaration {
                slots.push(self.new_slot());
                self.definitions.insert(*value, (slots[slots.len() - 1], Progress::Unused));
            }
        }
        slots.into()
    }

    /// `None` if that would nest too deeply.
    fn nested<T>(&mut self, levels: usize, lower: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.nesting + levels > NESTING_LIMIT {
            return None;
        }
        self.nesting += levels;
        let lowered = deeper(|| lower(self));
        self.nesting -= levels;
        Some(lowered)
    }

    fn tag(&self, symbol: SymbolId) -> Word {
        Word::new(Sort::Tag, self.evaluator.tag(symbol).0.into())
    }

    fn literal(&mut self, value: &Literal) -> Word {
        self.evaluator.import(&literal(value), self.store)
    }

    fn patterns(&mut self, patterns: &[Pattern]) -> Box<[code::Pattern]> {
        patterns.iter().map(|pattern| self.pattern(pattern)).collect()
    }

    fn pattern(&mut self, pattern: &Pattern) -> code::Pattern {
        let lowered = self.nested(1, |this| match &pattern.kind {
            PatternKind::Wildcard => code::Pattern::Any,
            PatternKind::Variable(variable) => code::Pattern::Bind(this.bind(*variable)),
            PatternKind::Constant(symbol) => code::Pattern::Equal(this.tag(*symbol)),
            PatternKind::Literal(value) => code::Pattern::Equal(this.literal(value)),
            PatternKind::Tuple(members) => code::Pattern::Tuple(this.patterns(members)),
            PatternKind::Seq { front, middle, back } => code::Pattern::Seq {
                front: this.patterns(front),
                middle: middle.as_ref().map(|middle| Box::new(this.pattern(middle))),
                back: this.patterns(back),
            },
            PatternKind::Set(only) => {
                code::Pattern::Set(only.as_ref().map(|only| Box::new(this.pattern(only))))
            }
            PatternKind::Dot(pieces) => {
                code::Pattern::Dot(pieces.iter().map(|piece| (this.pattern(piece), width(piece))).collect())
            }
            PatternKind::Both(left, right) => {
                code::Pattern::Both(Box::new([this.pattern(left), this.pattern(right)]))
            }
        });
        lowered.unwrap_or_else(|| {
            for variable in pattern.variables() {
                self.bind(variable);
            }
            // Compiled code can compare nothing with this, so it gives way.
            code::Pattern::Equal(Word::UNSET)
        })
    }

    fn statements(&mut self, statements: &[Statement]) -> Box<[code::Statement]> {
        let lower = |statement: &Statement| match statement {
            Statement::Condition(condition) => code::Statement::Condition(self.value(*condition)),
            Statement::Generator(pattern, source) => match &self.program[*source].kind {
                &ExprKind::Collection(_, Items::Range(from, Some(to)), ref inner) if inner.is_empty() => {
                    let from = self.value(from);
                    let to = self.value(to);
                    code::Statement::Range(self.pattern(pattern), from, to)
                }
                _ => {
                    let source = self.value(*source);
                    code::Statement::Generator(self.pattern(pattern), source)
                }
            },
        };
        statements.iter().map(lower).collect()
    }
}
