//! A program as written: a tree of lines, nested by indentation.

use std::rc::Rc;

use crate::diagnostic::{Diagnostic, Span};

pub struct Line {
    pub span: Span,
    pub form: Form,
    pub children: Vec<Line>,
}

pub enum Form {
    Specification(Specification),
    Construct {
        kind: Construct,
        is_prioritised: bool,
        replicator: Option<Replicator>,
        barriers: Vec<Term>,
        /// Those of the barriers that it declares.
        declared: Vec<Name>,
    },
    While(Term),
    Case(Term),
    Claim(Term),
    Sync(Term),
    Forking,
    Fork(Term),
    Assembly,
    Instruction {
        name: String,
        operands: Vec<Term>,
    },
    Result(Vec<Term>),
    Assign {
        targets: Vec<Term>,
        values: Vec<Term>,
    },
    Output {
        channel: Term,
        items: Vec<Item>,
    },
    Input {
        condition: Option<Term>,
        channel: Term,
        input: Input,
        is_extended: bool,
    },
    Skip {
        condition: Option<Term>,
    },
    /// A call, a condition, the values of an option or a bare tag, as its place decides.
    Terms(Vec<Term>),
    Variant(Vec<Item>),
    /// In a protocol's definition.
    Tag {
        name: Name,
        items: Vec<Carried>,
    },
    Stop,
    Else,
    Valof,
    Record,
    /// `CASE` in a protocol's definition.
    Tags,
    /// The colon that closes a definition, or a line that has no bearing on behaviour.
    Nothing,
}

pub enum Specification {
    Declaration {
        kind: Kind,
        names: Vec<Name>,
        /// For each name. Only the fields of a `CHAN TYPE` have them.
        directions: Vec<Option<Direction>>,
    },
    Initials(Vec<(Formal, Term)>),
    /// `PLACED`. The address is in bytes.
    Placed {
        kind: Kind,
        name: Name,
        address: Term,
    },
    /// `PLACE ... AT`, of a name or an element of it. Compilers differ on the unit of its address.
    Placement {
        name: Name,
        target: Term,
        address: Term,
    },
    /// A `CHAN TYPE`.
    Bundle(Name),
    /// Brings in the routines of one of the unit's objects.
    Use(usize),
    /// A line of an included file that does not parse, and the name that it seems to define.
    Invalid {
        error: Box<Diagnostic>,
        name: Option<String>,
    },
    Abbreviation {
        formal: Formal,
        value: Term,
        is_retyped: bool,
    },
    Routine(Routine),
    Protocol {
        name: Name,
        items: Vec<Carried>,
        is_any: bool,
    },
    DataType {
        name: Name,
        kind: Option<Kind>,
    },
    /// An `#INCLUDE` or `#USE` whose file was not found.
    Missing(String),
    /// A line that is refused if it is reached, with the name of the construct and the name that it defines.
    Unsupported {
        construct: &'static str,
        name: Option<String>,
    },
}

pub struct Routine {
    pub name: Name,
    pub formals: Vec<Formal>,
    /// Empty for a `PROC`.
    pub results: Vec<Kind>,
    /// What follows `IS` in a short function.
    pub values: Vec<Term>,
    pub is_recursive: bool,
    /// It is declared by `#PRAGMA EXTERNAL`, and has no body.
    pub is_external: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Construct {
    Seq,
    /// A branch of a `PLACED PAR`.
    Processor,
    Par,
    Alt,
    If,
}

#[derive(Clone)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Clone)]
pub struct Replicator {
    pub name: Name,
    pub start: Term,
    pub count: Term,
    pub step: Option<Term>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Reference,
    Value,
    Initial,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Direction {
    In,
    Out,
}

pub struct Formal {
    pub mode: Mode,
    pub kind: Option<Kind>,
    pub name: Name,
    pub direction: Option<Direction>,
}

/// A type as written.
#[derive(Clone)]
pub enum Kind {
    Named(Name),
    Array {
        size: Option<Box<Term>>,
        element: Box<Kind>,
    },
    /// `None` stands for `ANY`.
    Channel {
        carried: Option<Box<Carried>>,
        is_shared: bool,
    },
    /// `MOBILE []T`, with the type of its elements.
    Dynamic(Box<Kind>),
    /// One end of a `CHAN TYPE`.
    End {
        name: Name,
        direction: Direction,
        is_shared: bool,
    },
    Port(Box<Kind>),
    Timer,
    Barrier,
}

#[derive(Clone)]
pub struct Carried {
    pub count: Option<Kind>,
    pub kind: Kind,
}

pub struct Item {
    pub count: Option<Term>,
    pub value: Term,
}

pub enum Input {
    Items(Vec<Item>),
    /// The variants are the line's children.
    Variants,
    Tagged(Vec<Item>),
    After(Term),
}

/// An expression as written.
#[derive(Clone)]
pub struct Term {
    pub span: Span,
    pub shape: Box<Shape>,
}

#[derive(Clone)]
pub enum Shape {
    Name(String),
    Truth(bool),
    Integer {
        value: u64,
        is_hex: bool,
    },
    Character(u8),
    Real(String),
    Text(Vec<u8>),
    Decorated {
        value: Term,
        kind: Kind,
    },
    Call {
        name: Name,
        arguments: Vec<Term>,
    },
    Table(Vec<Term>),
    /// `(a, b)`, which can only be compared with another.
    List(Vec<Term>),
    Constructor {
        replicator: Replicator,
        element: Term,
    },
    Slice {
        array: Term,
        from: Option<Term>,
        count: Option<Term>,
    },
    Subscript {
        array: Term,
        index: Term,
    },
    Directed {
        channel: Term,
        direction: Direction,
    },
    Monadic {
        operator: String,
        operand: Term,
    },
    Dyadic {
        operator: String,
        left: Term,
        right: Term,
    },
    Conversion {
        kind: Kind,
        operand: Term,
        is_truncated: bool,
    },
    Extreme {
        kind: Kind,
        is_positive: bool,
    },
    Allocation(Kind),
    /// `##NAME`, where nothing defines the name.
    Unknown,
    /// A name may turn out to be a variable's.
    BytesInKind(Kind),
    BytesIn(Term),
    SizeOf(Kind),
    Valof(Rc<[Line]>),
}

impl Kind {
    /// The name that a DATA TYPE gave to it or to its elements.
    pub fn alias(&self) -> Option<Rc<str>> {
        const PRIMITIVES: [&str; 8] = ["BOOL", "BYTE", "INT", "INT16", "INT32", "INT64", "REAL32", "REAL64"];
        match self {
            Kind::Named(name) if !PRIMITIVES.contains(&&*name.text) => Some(name.text.as_str().into()),
            Kind::Array { element, .. } | Kind::Dynamic(element) => element.alias(),
            _ => None,
        }
    }

    /// Of the name inside it.
    pub fn span(&self) -> Option<Span> {
        match self {
            Kind::Named(name) | Kind::End { name, .. } => Some(name.span),
            Kind::Array { element, .. } | Kind::Dynamic(element) | Kind::Port(element) => element.span(),
            Kind::Channel { carried, .. } => carried.as_ref()?.kind.span(),
            Kind::Timer | Kind::Barrier => None,
        }
    }
}

impl Term {
    pub fn name(&self) -> Option<&str> {
        if let Shape::Name(name) = &*self.shape { Some(name) } else { None }
    }

    /// Whether it asks how data is laid out in memory.
    pub fn needs_layout(&self) -> bool {
        match &*self.shape {
            Shape::BytesIn(_) | Shape::BytesInKind(_) => true,
            Shape::Call { name, .. } => name.text == "OFFSETOF",
            Shape::Dyadic { left, right, .. } => left.needs_layout() || right.needs_layout(),
            _ => false,
        }
    }

    /// Whether it takes its type from its context.
    pub fn is_untyped(&self) -> bool {
        match &*self.shape {
            Shape::Integer { .. } | Shape::Real(_) | Shape::Character(_) | Shape::Unknown => true,
            Shape::Monadic { operator, operand } => operator != "SIZE" && operand.is_untyped(),
            Shape::Dyadic { left, right, .. } => left.is_untyped() && right.is_untyped(),
            _ => false,
        }
    }
}
