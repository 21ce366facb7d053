//! What names stand for: variables, and definitions that are evaluated on first use.

use std::cell::RefCell;
use std::rc::Rc;

use super::call::Site;
use super::value::{Code, Tag, Value};
use super::{Evaluator, Outcome};
use crate::cspm::compiled::code::Source;
use crate::cspm::program::{Declaration, ExprId, PatternKind, SymbolId};
use crate::diagnostic::Diagnostic;

#[derive(Clone, Default)]
pub struct Env(Option<Rc<Frame>>);

struct Frame {
    parent: Env,
    content: Content,
}

enum Content {
    Variable(SymbolId, Value),
    /// A `let`, with those of its definitions that have been used.
    Let(ExprId, RefCell<Vec<(SymbolId, Option<Value>)>>),
}

#[derive(Clone, Copy, Default)]
pub enum Definition<'p> {
    #[default]
    Variable,
    Tag(Tag),
    Global(&'p Declaration),
    Local(&'p Declaration, ExprId),
}

#[derive(Clone, Default)]
pub enum Slot<T> {
    #[default]
    Empty,
    Busy,
    Full(T),
}

impl Env {
    pub fn bind(&mut self, symbol: SymbolId, value: Value) {
        let parent = std::mem::take(self);
        *self = Env(Some(Rc::new(Frame { parent, content: Content::Variable(symbol, value) })));
    }

    pub fn enter(&self, local: ExprId) -> Env {
        Env(Some(Rc::new(Frame { parent: self.clone(), content: Content::Let(local, RefCell::default()) })))
    }

    fn frames(&self) -> impl Iterator<Item = &Rc<Frame>> {
        std::iter::successors(self.0.as_ref(), |frame| frame.parent.0.as_ref())
    }

    #[inline]
    pub fn variable(&self, symbol: SymbolId) -> &Value {
        let found = self.frames().find_map(|frame| match &frame.content {
            Content::Variable(bound, value) if *bound == symbol => Some(value),
            _ => None,
        });
        found.expect("a resolved variable is in scope")
    }
}

impl<'p> Evaluator<'p> {
    pub fn name(&mut self, symbol: SymbolId, env: &Env) -> Outcome<Value> {
        match self.definitions[symbol.index()] {
            Definition::Variable => self.force(env.variable(symbol)),
            Definition::Tag(tag) => Ok(Value::Data(tag, self.no_fields.clone())),
            Definition::Global(declaration) => match &self.globals[symbol.index()] {
                Slot::Full(value) => Ok(value.clone()),
                Slot::Busy => Err(self.circular(symbol).into()),
                Slot::Empty => {
                    self.globals[symbol.index()] = Slot::Busy;
                    let value = self.metered(Some(Source::Definition(symbol)), |this| {
                        this.nested(|this| this.define(symbol, declaration, &Env::default()))
                    });
                    self.globals[symbol.index()] = value.clone().map_or(Slot::Empty, Slot::Full);
                    value
                }
            },
            Definition::Local(declaration, owner) => self.local(symbol, declaration, owner, env),
        }
    }

    fn local(
        &mut self,
        symbol: SymbolId,
        declaration: &'p Declaration,
        owner: ExprId,
        env: &Env,
    ) -> Outcome<Value> {
        let found = env.frames().find_map(|frame| match &frame.content {
            Content::Let(local, used) if *local == owner => Some((Env(Some(frame.clone())), used)),
            _ => None,
        });
        let (env, used) = found.expect("a resolved definition is in scope");
        if let Declaration::Function { .. } = declaration {
            // Remembering the closure in the frame that it holds would leak both.
            return self.define(symbol, declaration, &env);
        }
        if let Some((_, value)) = used.borrow().iter().find(|entry| entry.0 == symbol) {
            return value.clone().ok_or_else(|| self.circular(symbol).into());
        }
        used.borrow_mut().push((symbol, None));
        let value = self.nested(|this| this.define(symbol, declaration, &env));
        used.borrow_mut().retain(|entry| entry.0 != symbol);
        used.borrow_mut().extend(value.iter().map(|value| (symbol, Some(value.clone()))));
        value
    }

    pub fn circular(&self, symbol: SymbolId) -> Diagnostic {
        let symbol = &self.program[symbol];
        Diagnostic::at(symbol.span, format!("`{}` is defined in terms of itself", symbol.name))
    }

    fn define(&mut self, symbol: SymbolId, declaration: &'p Declaration, env: &Env) -> Outcome<Value> {
        let value = match declaration {
            Declaration::Function { .. } => {
                return Ok(Value::closure(Code::Clauses(symbol), env.clone(), Vec::new(), 0));
            }
            Declaration::Binding { pattern, value, .. } => match pattern.kind {
                PatternKind::Variable(_) if self.types.is_process(*value) => {
                    let captured = self.capture(*value, env)?;
                    Ok(Value::Process(self.call(Site::Binding(symbol, *value), captured, env)))
                }
                PatternKind::Variable(_) => self.eval(*value, env),
                _ => self.destructure(symbol, pattern, *value, env),
            },
            Declaration::Datatype { variants, .. } | Declaration::Subtype { variants, .. } => {
                self.variants(variants, matches!(declaration, Declaration::Subtype { .. })).map(Value::Set)
            }
            Declaration::Nametype { set, .. } => self.type_set(set).map(Value::Set),
            _ => unreachable!("nothing else has a value"),
        };
        value.map_err(|halt| {
            self.within(halt, |this| (this.program[symbol].name.clone(), this.program[symbol].span))
        })
    }
}
