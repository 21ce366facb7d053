//! Compiled definitions. Names have become slots of a frame, and local functions take what they capture as
//! further inputs.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use rustc_hash::FxHashMap;

use super::word::{Header, Kind, Word};
use crate::cspm::builtin::Builtin;
use crate::cspm::program::{Binary, Collection, ExprId, SymbolId, Unary};

id!(Slot);
id!(
    /// Where evaluation can start: an expression, or after all of those a definition. See [`Source`].
    Entry
);

#[derive(Clone, Copy)]
pub enum Source {
    /// Its inputs are its live variables.
    Expr(ExprId),
    /// Its inputs are the variables that it captures, and then its arguments.
    Definition(SymbolId),
}

/// A frame starts with the inputs. The first clause whose patterns match gives the result.
pub struct Unit<Body> {
    pub frame: usize,
    pub clauses: Box<[Clause<Body>]>,
    pub index: Option<Box<ClauseIndex>>,
    /// Whether a call of it is a process of its own.
    pub names_process: bool,
}

/// The numbers of many clauses, by the constant that they want in one slot.
pub struct ClauseIndex {
    pub slot: Slot,
    /// Whether the constants are the tags that dotted patterns start with, and not whole values.
    pub is_by_tag: bool,
    pub by_constant: FxHashMap<Word, Vec<usize>>,
    pub others: Vec<usize>,
}

pub struct Clause<Body> {
    pub patterns: Box<[(Slot, Pattern)]>,
    pub body: Body,
}

/// What the interpreter needs in order to evaluate an expression in place of the compiled code.
pub struct Question {
    pub expr: ExprId,
    pub variables: Box<[(SymbolId, Slot)]>,
}

/// An expression. It is evaluated eagerly, and left to the interpreter if that does not work out.
pub enum Code {
    Constant(Word),
    Slot(Slot),
    /// It has no live variable, so the interpreter is asked once.
    Closed(ExprId),
    Compound(Box<Compound>),
}

pub struct Compound {
    pub operation: Operation,
    pub question: Question,
}

#[repr(u8)]
pub enum Operation {
    Arithmetic(Binary, Code, Code),
    Compare(Binary, Code, Code),
    And(Code, Code),
    Or(Code, Code),
    Unary(Unary, Code),
    If(Code, Code, Code),
    /// The slots of the definitions are unset first.
    Let(Box<[Slot]>, Code),
    /// A definition of a `let` in this unit, kept in the slot once it has been needed.
    Lazy(Slot, Arc<Code>),
    /// The same for a `let` outside, whose value many frames are likely to share.
    Shared(Slot, Arc<Code>),
    /// What the pattern binds to the slot.
    Select(Code, Pattern, Slot),
    Dot(Code, Box<[Code]>),
    Tuple(Box<[Code]>),
    Singleton(Code),
    SequenceOfOne(Code),
    Collection(Collection, Items, Box<[Statement]>),
    /// Keys and values in turn.
    Map(Box<[Code]>),
    Append(Code, Code),
    Builtin1(Builtin, Code),
    Builtin2(Builtin, Code, Code),
    /// The union or difference of a set and one member.
    WithMember(Builtin, Code, Code),
    /// `member(x, {from..to})`.
    Within(Code, Code, Code),
    MapUpdate(Code, Code, Code),
    Call(Entry, Box<[Code]>),
    /// A process or function as a value, with its inputs so far.
    Suspend(Header, Box<[Code]>),
    /// A call of a function that is a value.
    Apply(Code, Box<[Code]>),
    /// A whole expression of a process, with a call or a loop in it, and how often it has run out of fuel.
    Attempt(Code, AtomicU32),
    /// An endless sequence, of which only the whole expression knows how much it needs.
    Endless,
    Interpret,
}

pub enum Items {
    Listed(Box<[Code]>),
    Range(Code, Code),
}

pub enum Statement {
    Condition(Code),
    Generator(Pattern, Code),
    Range(Pattern, Code, Code),
}

pub enum Pattern {
    Any,
    Bind(Slot),
    Equal(Word),
    Tuple(Box<[Pattern]>),
    Seq {
        front: Box<[Pattern]>,
        middle: Option<Box<Pattern>>,
        back: Box<[Pattern]>,
    },
    Set(Option<Box<Pattern>>),
    /// Each piece, with how many dotted values it takes.
    Dot(Box<[(Pattern, usize)]>),
    Both(Box<[Pattern; 2]>),
}

/// The way from a process expression to the state that it stands for.
pub enum Process {
    /// A state whose items are these values.
    State(Header, Box<[Code]>),
    If(Box<(Code, Process, Process)>),
    Let(Box<[Slot]>, Box<Process>),
    Call(Entry, Box<[Code]>),
    Value(Code),
    /// Unless the header is known, the interpreter is asked for the operator.
    Operator(Result<Header, Question>, Box<[Operand]>),
    /// If there is no operand, it is left to the interpreter.
    Replicated(Kind, Box<[Statement]>, Box<Process>, Question),
    Interpret(Question),
}

pub enum Operand {
    Running(Process),
    Waiting(Code),
}

/// What a choice offers.
pub struct Choice {
    pub offers: Offers,
    /// In a `Timed` section, time can pass while it waits.
    pub tock: Option<Word>,
}

#[repr(u8)]
pub enum Offers {
    All(Box<[Offers]>),
    Skip,
    Guard(Code, Box<Offers>),
    If(Box<(Code, Offers, Offers)>),
    Let(Box<[Slot]>, Box<Offers>),
    Each(Box<[Statement]>, Box<Offers>),
    Call(Entry, Box<[Code]>),
    Prefix(Box<Prefix>),
    /// A branch of an internal choice.
    Hidden(Box<Successor>),
}

pub struct Prefix {
    pub event: Code,
    pub fields: Box<[Field]>,
    /// The fields from here on are all inputs that can be matched against a partner's event.
    pub open_from: usize,
    pub then: Successor,
    pub delay: Option<Delay>,
}

pub struct Successor {
    pub process: Process,
    pub question: Question,
}

/// The time that an event takes in a `Timed` section.
pub struct Delay {
    pub tock: Word,
    /// The function that gives it, or else it is 1.
    pub duration: Option<Entry>,
    pub then: Code,
}

pub enum Field {
    Output(Code),
    Restricted(Pattern, Code),
    /// A constructor or literal among the pieces of an input.
    Fixed(Word),
    /// A piece that takes one field.
    Next(Pattern),
    /// A piece that takes all that is left.
    Rest(Pattern),
}
