//! Values. Equality, order and hashing have their meaning only for those in normal form (see `normal.rs`).

use std::cell::{OnceCell, RefCell};
use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash, Hasher};
use std::rc::Rc;

use rustc_hash::FxBuildHasher;

use super::environment::Env;
use super::sequence::Generation;
use super::set::UnionIndex;
use crate::cspm::builtin::Builtin;
use crate::cspm::compiled::code::Source;
use crate::cspm::program::{ExprId, SymbolId};
use crate::diagnostic::{Diagnostic, Span};
use crate::process::CallId;

id!(
    /// A channel or constructor, numbered in order of declaration.
    Tag
);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Int(i64),
    Bool(bool),
    Char(char),
    Tuple(Rc<[Value]>),
    Seq(Seq),
    Set(Rc<Set>),
    /// Sorted by key.
    Map(Rc<[(Value, Value)]>),
    /// A tag with its fields so far. Only the last field can itself lack any.
    Data(Tag, Rc<[Value]>),
    /// Two or more values, none of them a `Dot`.
    Dot(Rc<[Value]>),
    Function(Rc<Function>),
    Process(CallId),
    Thunk(Rc<Thunk>),
}

/// Defines equality and hashing through the order, for types that hold more than their identity.
macro_rules! identified_by {
    ($type:ty, |$this:ident| $key:expr) => {
        impl Ord for $type {
            fn cmp(&self, other: &Self) -> Ordering {
                if std::ptr::eq(self, other) {
                    return Ordering::Equal;
                }
                let $this = self;
                let key = $key;
                let $this = other;
                Ord::cmp(&key, &$key)
            }
        }

        impl PartialOrd for $type {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                self.cmp(other).is_eq()
            }
        }

        impl Eq for $type {}
    };
    ($type:ty, |$this:ident| $key:expr, hashed) => {
        identified_by!($type, |$this| $key);

        impl Hash for $type {
            fn hash<H: Hasher>(&self, state: &mut H) {
                let $this = self;
                $key.hash(state);
            }
        }
    };
}

/// A chunk's items from some position on, and then its rest.
#[derive(Clone)]
pub struct Seq {
    pub chunk: Rc<Chunk>,
    pub start: usize,
}

pub struct Chunk {
    /// Empty only if there is no rest.
    pub items: Vec<Value>,
    pub rest: Option<Value>,
}

identified_by!(Seq, |this| this.items(), hashed);

impl Seq {
    pub fn items(&self) -> &[Value] {
        &self.chunk.items[self.start..]
    }

    /// Without the first `count` of [`Seq::items`].
    pub fn skip(&self, count: usize) -> Value {
        match &self.chunk.rest {
            Some(rest) if count == self.items().len() => rest.clone(),
            _ => Value::Seq(Seq { chunk: self.chunk.clone(), start: self.start + count }),
        }
    }
}

impl Drop for Chunk {
    /// A loop, since a long chain would overflow the stack.
    fn drop(&mut self) {
        let mut next = self.rest.take();
        while let Some(value) = next {
            next = match value {
                Value::Seq(seq) => Rc::into_inner(seq.chunk).and_then(|mut chunk| chunk.rest.take()),
                Value::Thunk(thunk) => match Rc::into_inner(thunk).map(|thunk| thunk.0.into_inner()) {
                    Some(Suspension::Done(value)) => Some(value),
                    _ => None,
                },
                _ => None,
            };
        }
    }
}

pub struct Set {
    pub form: SetForm,
    pub listing: OnceCell<Rc<Set>>,
    pub weight: OnceCell<u64>,
    pub index: OnceCell<Box<UnionIndex>>,
    hash: OnceCell<u64>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SetForm {
    /// Sorted and distinct.
    Listed(Vec<Value>),
    /// Inclusive. The extremes of `i64` stand for no bound.
    Range(i64, i64),
    Chars,
    Processes,
    Events,
    Completions(Value),
    Union(Vec<Rc<Set>>),
    Intersection(Rc<Set>, Rc<Set>),
    Difference(Rc<Set>, Rc<Set>),
    Tuples(Vec<Rc<Set>>),
    /// The members of each factor are single fields.
    Dotted(Vec<Rc<Set>>),
    /// The values with this tag whose first fields lie in these sets.
    Built(Tag, Vec<Rc<Set>>),
    Subsets(Rc<Set>),
    Sequences(Rc<Set>),
    Maps(Rc<Set>, Rc<Set>),
}

identified_by!(Set, |this| &this.form);

impl Hash for Set {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.get_or_init(|| FxBuildHasher.hash_one(&self.form)).hash(state);
    }
}

impl Set {
    pub fn new(form: SetForm) -> Rc<Set> {
        Rc::new(Set {
            form,
            listing: OnceCell::new(),
            weight: OnceCell::new(),
            index: OnceCell::new(),
            hash: OnceCell::new(),
        })
    }

    /// The members must be in normal form.
    pub fn of(mut members: Vec<Value>) -> Rc<Set> {
        // The stable sort merges runs, which is what unions are made of.
        members.sort();
        members.dedup();
        Set::new(SetForm::Listed(members))
    }

    /// The members of a listed set.
    pub fn members(&self) -> &[Value] {
        match &self.form {
            SetForm::Listed(members) => members,
            _ => unreachable!("the set has been listed"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Code {
    Clauses(SymbolId),
    Lambda(ExprId),
    Builtin(Builtin),
}

impl Code {
    pub fn source(self) -> Option<Source> {
        match self {
            Code::Clauses(name) => Some(Source::Definition(name)),
            Code::Lambda(expr) => Some(Source::Expr(expr)),
            Code::Builtin(_) => None,
        }
    }
}

pub struct Function {
    pub code: Code,
    pub env: Env,
    /// The arguments so far, of a function with several groups of parameters.
    pub given: Vec<Value>,
    pub groups: usize,
    /// In normal form, the values of its free variables.
    pub captured: Option<Vec<Value>>,
}

identified_by!(Function, |this| (this.code, this.groups, &this.given, &this.captured), hashed);

pub struct Thunk(pub RefCell<Suspension>);

#[derive(Clone)]
pub enum Suspension {
    Expr(ExprId, Env),
    Append(Value, Value),
    /// A sequence of sequences.
    Concat(Value),
    Range(i64, i64),
    Comprehension(ExprId, Generation),
    Busy,
    Done(Value),
    Failed(Rc<Diagnostic>),
}

impl Thunk {
    /// In normal form a thunk is an error, or else an endless value that equals only itself.
    fn identity(&self) -> Result<usize, (Option<Span>, String)> {
        match &*self.0.borrow() {
            Suspension::Failed(error) => Err((error.span(), error.message.clone())),
            _ => Ok(std::ptr::from_ref(self).addr()),
        }
    }
}

identified_by!(Thunk, |this| this.identity(), hashed);

/// The type checker has ruled out the other cases.
macro_rules! accessors {
    ($($name:ident $variant:ident $type:ty,)*) => {
        impl Value {
            $(pub fn $name(&self) -> $type {
                match self {
                    Value::$variant(inner) => Clone::clone(inner),
                    _ => unreachable!(concat!("a well-typed ", stringify!($name))),
                }
            })*
        }
    };
}

accessors! {
    int Int i64,
    bool Bool bool,
    tuple Tuple Rc<[Value]>,
    seq Seq Seq,
    set Set Rc<Set>,
    map Map Rc<[(Value, Value)]>,
    function Function Rc<Function>,
    process Process CallId,
}

impl Value {
    pub fn list(items: Vec<Value>) -> Value {
        Value::chain(items, None)
    }

    pub fn chain(items: Vec<Value>, rest: Option<Value>) -> Value {
        Value::Seq(Seq { chunk: Rc::new(Chunk { items, rest }), start: 0 })
    }

    pub fn text(text: &str) -> Value {
        Value::list(text.chars().map(Value::Char).collect())
    }

    pub fn pair(left: Value, right: Value) -> Value {
        Value::Tuple(Rc::new([left, right]))
    }

    pub fn later(suspension: Suspension) -> Value {
        Value::Thunk(Rc::new(Thunk(RefCell::new(suspension))))
    }

    pub fn closure(code: Code, env: Env, given: Vec<Value>, groups: usize) -> Value {
        Value::Function(Rc::new(Function { code, env, given, groups, captured: None }))
    }

    /// One or more complete values, dotted together.
    pub fn dotted(pieces: &[Value]) -> Value {
        if let [only] = pieces { only.clone() } else { Value::Dot(pieces.into()) }
    }

    pub fn pieces(&self) -> &[Value] {
        if let Value::Dot(pieces) = self { pieces } else { std::slice::from_ref(self) }
    }
}
