//! A script once its names are resolved.
//!
//! Includes are spliced in and modules flattened: each instance has its own copy of its module's
//! declarations, under fresh symbols. Every binder has a symbol of its own, so nothing shadows.

use std::ops::{Index, Range};

use super::builtin::Builtin;
use crate::diagnostic::{Diagnostic, Span};
use crate::event::Model;
use crate::logic::Property;
use crate::logic::data::Binders;

id!(ExprId);
id!(SymbolId);
id!(TimedId);

#[derive(Debug, Default)]
pub struct Program {
    pub exprs: Vec<Expr>,
    pub symbols: Vec<Symbol>,
    pub timed: Vec<TimedSection>,
    /// In source order, which is also the order of channels and constructors.
    pub declarations: Vec<Declaration>,
    /// One copy of each parametrised module's declarations, with [`Declaration::Parameter`] for its
    /// parameters. It is type checked and never evaluated; its channels are not in `Events`.
    pub templates: Vec<Declaration>,
    pub instances: Vec<Instance>,
    pub assertions: Vec<Assertion>,
    pub prints: Vec<Print>,
    /// Expressions that came with the request to load, such as the one of `cspcheck eval`.
    pub queries: Vec<(ExprId, Expected)>,
    /// Remarks on a script that loads, such as the modern form of an old spelling.
    pub notes: Vec<Diagnostic>,
}

/// The type that a query must have.
#[derive(Clone, Copy, Debug)]
pub enum Expected {
    Any,
    Process,
    Events,
    /// That of the query before it.
    Alike,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    /// As it is printed: qualified by its modules if it is declared in one.
    pub name: String,
    pub span: Span,
    pub kind: SymbolKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    /// Bound by a declaration outside any expression, a datatype's name included.
    Global,
    /// Bound by a parameter, a `let`, a generator or an input.
    Local,
    Channel,
    Constructor,
}

/// The symbols that an `instance` declares, beside those of its module.
#[derive(Clone, Debug)]
pub struct Instance {
    pub symbols: Range<usize>,
    pub module_symbols: Range<usize>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct TimedSection {
    /// The `tock` channel in scope at the section.
    pub tock: SymbolId,
    /// The duration of each event; 1 if absent.
    pub duration: Option<ExprId>,
    pub span: Span,
}

/// Inside a `let` there are only `Function`, `Binding` and `Annotation`.
#[derive(Clone, Debug)]
pub enum Declaration {
    Function {
        name: SymbolId,
        clauses: Vec<Clause>,
    },
    /// `pattern = value`. An instance binds its module's parameters in this way.
    Binding {
        pattern: Pattern,
        value: ExprId,
    },
    Channel {
        names: Vec<SymbolId>,
        fields: Vec<TypeSet>,
        span: Span,
    },
    Datatype {
        name: SymbolId,
        variants: Vec<Variant>,
    },
    /// Its variants name existing constructors.
    Subtype {
        name: SymbolId,
        variants: Vec<Variant>,
    },
    Nametype {
        name: SymbolId,
        set: TypeSet,
    },
    Annotation {
        names: Vec<SymbolId>,
        scheme: TypeScheme,
        span: Span,
    },
    /// A module's parameter in [`Program::templates`]: it has a type and no value.
    Parameter(Pattern),
}

#[derive(Clone, Debug)]
pub struct Clause {
    /// One group for each pair of parentheses: `f(a, b)(c)` has two.
    pub parameters: Vec<Vec<Pattern>>,
    pub body: ExprId,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub constructor: SymbolId,
    pub fields: Vec<TypeSet>,
    pub span: Span,
}

/// A set as written in a `channel`, `datatype`, `subtype` or `nametype` declaration.
#[derive(Clone, Debug)]
pub enum TypeSet {
    Set(ExprId),
    Dotted(Vec<TypeSet>),
    Tuple(Vec<TypeSet>),
}

#[derive(Clone, Debug)]
pub struct TypeScheme {
    pub constraints: Vec<(Constraint, String, Span)>,
    pub body: TypeExpr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    Eq,
    Ord,
    Set,
    Complete,
    Yieldable,
}

#[derive(Clone, Debug)]
pub enum TypeExpr {
    Variable(String),
    Int,
    Bool,
    Char,
    Event,
    Proc,
    /// A datatype, subtype or nametype.
    Named(SymbolId, Span),
    Set(Box<TypeExpr>),
    Seq(Box<TypeExpr>),
    Tuple(Vec<TypeExpr>),
    Map(Box<TypeExpr>, Box<TypeExpr>),
    Dot(Box<TypeExpr>, Box<TypeExpr>),
    /// `a => b`
    Dotable(Box<TypeExpr>, Box<TypeExpr>),
    /// `a =>* b`
    Extendable(Box<TypeExpr>, Box<TypeExpr>),
    Function(Vec<TypeExpr>, Box<TypeExpr>),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    /// The `Timed` section that the expression is written in.
    pub timed: Option<TimedId>,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Literal(Literal),
    Name(SymbolId),
    /// From the prelude, or imported by `transparent` or `external`.
    Builtin(Builtin),
    Apply(ExprId, Vec<ExprId>),
    Lambda(Vec<Pattern>, ExprId),
    Let(Vec<Declaration>, ExprId),
    If(ExprId, ExprId, ExprId),
    Unary(Unary, ExprId),
    Binary(Binary, ExprId, ExprId),
    /// `a.b.c`, as two or more pieces.
    Dot(Vec<ExprId>),
    Tuple(Vec<ExprId>),
    /// `{..}` or `<..>`; without statements it is a plain literal or range.
    Collection(Collection, Items, Vec<Statement>),
    /// `{| a, b | statements |}`
    Productions(Vec<ExprId>, Vec<Statement>),
    Map(Vec<(ExprId, ExprId)>),

    /// `event fields -> then`
    Prefix {
        event: ExprId,
        fields: Vec<Field>,
        then: ExprId,
    },
    /// `condition & process`
    Guard(ExprId, ExprId),
    /// `left operator right`
    Compose(Composition, ExprId, ExprId),
    Hide(ExprId, ExprId),
    Project(ExprId, ExprId),
    Rename(ExprId, Pairs),
    /// `operator statements @ body`
    Replicated(Replication, Vec<Statement>, ExprId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    Int(i64),
    Bool(bool),
    Char(char),
    String(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Negate,
    Not,
    Length,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Concat,
    And,
    Or,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collection {
    Set,
    Seq,
}

#[derive(Clone, Debug)]
pub enum Items {
    Listed(Vec<ExprId>),
    /// `m..n` or `m..`
    Range(ExprId, Option<ExprId>),
}

#[derive(Clone, Debug)]
pub enum Statement {
    Generator(Pattern, ExprId),
    Condition(ExprId),
}

#[derive(Clone, Debug)]
pub enum Field {
    /// `!e`
    Output(ExprId),
    /// `?p`, `?p:S`, or with `$` if `internal`.
    Input { pattern: Pattern, restriction: Option<ExprId>, internal: bool },
}

/// `a <- b, c <- d | statements`, or the same with `<->`.
#[derive(Clone, Debug)]
pub struct Pairs {
    pub pairs: Vec<(ExprId, ExprId)>,
    pub statements: Vec<Statement>,
}

#[derive(Clone, Debug)]
pub enum Composition {
    External,
    Internal,
    Slide,
    Interrupt,
    Sequence,
    Interleave,
    Throw(ExprId),
    Shared(ExprId),
    Alphabetised(ExprId, ExprId),
    Linked(Pairs),
    SynchronisingExternal(ExprId),
    SynchronisingInterrupt(ExprId),
}

#[derive(Clone, Debug)]
pub enum Replication {
    External,
    Internal,
    Sequence,
    Interleave,
    /// The set cannot see the bound variables.
    Shared(ExprId),
    /// The set cannot see the bound variables.
    SynchronisingExternal(ExprId),
    Alphabetised(ExprId),
    Linked(Pairs),
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum PatternKind {
    Wildcard,
    Variable(SymbolId),
    /// A channel or constructor.
    Constant(SymbolId),
    Literal(Literal),
    Tuple(Vec<Pattern>),
    /// `<front> ^ middle ^ <back>`. Without a middle, `back` is empty and the length is fixed.
    Seq {
        front: Vec<Pattern>,
        middle: Option<Box<Pattern>>,
        back: Vec<Pattern>,
    },
    /// `{}` or `{p}`
    Set(Option<Box<Pattern>>),
    /// `p.q.r`, as two or more pieces, none of them a `Dot`.
    Dot(Vec<Pattern>),
    /// `p @@ q`
    Both(Box<Pattern>, Box<Pattern>),
}

#[derive(Clone, Debug)]
pub struct Assertion {
    /// The source after `assert`, on one line and without comments.
    pub text: String,
    pub span: Span,
    pub negated: bool,
    pub model: Model,
    pub claim: Claim,
    /// The implementation, or the process that a property is claimed of.
    pub process: ExprId,
    pub tau_priority: Option<ExprId>,
    pub partial_order: bool,
    /// The sets that it lists, each with its text.
    pub symmetry: Option<Vec<(String, ExprId)>>,
    /// It is one of ProB's, in a comment.
    pub is_pragma: bool,
}

#[derive(Clone, Debug)]
pub enum Claim {
    Refines(ExprId),
    DeadlockFree,
    DivergenceFree,
    Deterministic,
    HasTrace(Vec<ExprId>),
    Satisfies(Box<Temporal>),
    /// A pragma that cannot be checked.
    Faulty(Diagnostic),
}

/// A temporal property, with the CSPm inside it resolved.
#[derive(Clone, Debug)]
pub struct Temporal {
    pub property: Property,
    /// The named events of each of its sets.
    pub sets: Vec<Open>,
    /// One for each of its places.
    pub watches: Vec<Watch>,
    /// The rest follow the lists of its data.
    pub binders: Vec<DataVariable>,
    pub conditions: Vec<Open>,
    pub arguments: Vec<Vec<Open>>,
}

/// An expression in a formula.
#[derive(Clone, Copy, Debug)]
pub struct Open {
    pub expr: ExprId,
    /// The formula's variables that it mentions.
    pub uses: Binders,
}

#[derive(Clone, Debug)]
pub struct DataVariable {
    pub symbol: SymbolId,
    /// The same as a pattern.
    pub pattern: Pattern,
    pub domain: Option<Open>,
}

/// The calls that `at(name(parameters) | condition)` stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watch {
    pub name: ExprId,
    /// `\ parameters @ condition & STOP`, which has the type of the name, or else just the guard.
    pub template: ExprId,
    pub condition: ExprId,
}

/// A `print` statement. One that does not parse or type check does not stop the script from loading.
#[derive(Clone, Debug)]
pub struct Print {
    pub text: String,
    pub span: Span,
    pub expr: Result<ExprId, Diagnostic>,
}

impl Index<ExprId> for Program {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        &self.exprs[id.index()]
    }
}

impl Index<SymbolId> for Program {
    type Output = Symbol;

    fn index(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id.index()]
    }
}
