//! The lazy evaluator. A process evaluates to an interned call, which is unfolded to a term on demand.

mod alphabet;
mod bridge;
mod builtin;
mod call;
mod clauses;
mod compare;
mod dot;
mod environment;
mod expression;
mod label;
mod liveness;
mod lower;
mod names;
mod normal;
mod open;
mod pattern;
mod prefix;
mod primitive;
mod process;
mod read;
mod sequence;
mod set;
mod show;
mod uniform;
mod uses;
mod value;
mod watch;
mod weight;

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

pub use alphabet::Alphabet;
pub use bridge::{Asked, Bridge};
pub use names::{Name, exchanged};
pub use prefix::BlindInput;
pub use read::Vocabulary;
pub use uniform::Uniformity;
pub use uses::{Distinction, Uses};
pub use value::Value;

use super::Script;
use super::program::{Declaration, ExprId, ExprKind, Program, SymbolId, Watch};
use super::types::Types;
use crate::budget::Budget;
use crate::cspm::compiled::code::{Entry, Source};
use crate::cspm::meter::Meter;
use crate::diagnostic::{Diagnostic, Span};
use crate::event::Event;
use crate::process::{CallId, EventSetId, Halt, RelationId};
use crate::stack::deeper;
use call::Site;
use dot::Constructor;
use environment::{Definition, Env, Slot};
use liveness::{Liveness, Variables};
use value::{Set, SetForm, Tag};

type Outcome<T> = Result<T, Halt>;

/// The most calls and delayed values that can be in progress at once.
const DEPTH_LIMIT: u32 = 250_000;
/// The most members of a set or sequence that are ever listed.
const LENGTH_LIMIT: usize = 20_000_000;
/// The most callers that an error names.
const CHAIN_LIMIT: usize = 8;

pub struct Evaluator<'p> {
    program: &'p Program,
    types: &'p Types,
    budget: Budget,
    depth: u32,
    /// Set while an alphabet that failed is evaluated again, without the events that do not exist.
    forgives_strays: bool,
    strays: IndexMap<ExprId, String>,
    /// Calls that match one of these leave a mark in their terms. It is set before any call is unfolded.
    pub watches: Vec<Watch>,
    /// An input of more values than this is listed only when its steps are wanted.
    pub wide: u64,
    /// The length beyond which the name of a call is cut short.
    pub call_width: usize,
    pub meter: Meter,

    definitions: Vec<Definition<'p>>,
    constructors: Vec<Constructor<'p>>,
    no_fields: Rc<[Value]>,
    all_events: Rc<Set>,
    liveness: Vec<Liveness>,
    needs: FxHashMap<SymbolId, liveness::Needs>,
    live_in_pairs: FxHashMap<ExprId, Variables>,
    enclosing_lets: FxHashMap<Entry, Rc<[ExprId]>>,
    plain: FxHashMap<ExprId, Option<lower::Plain>>,
    plain_definitions: FxHashMap<SymbolId, Option<lower::Plain>>,
    clause_indexes: FxHashMap<SymbolId, Rc<clauses::ClauseIndex>>,
    weights: weight::Weights,
    crossings: bridge::Crossings,

    globals: Vec<Slot<Value>>,
    /// The values of expressions without live variables.
    constants: Vec<Option<Value>>,
    completions: FxHashMap<Value, Rc<Set>>,
    relations: FxHashMap<(ExprId, Vec<Value>), RelationId>,

    /// Each with the environment in which it was first met.
    calls: IndexMap<(Site, Box<[Value]>), Env, FxBuildHasher>,
    events: IndexSet<Value, FxBuildHasher>,
    /// Each with the events that have been looked up in it.
    event_sets: IndexMap<Rc<Set>, FxHashMap<Event, bool>, FxBuildHasher>,
}

impl<'p> Evaluator<'p> {
    pub fn new(script: &'p Script, budget: Budget) -> Self {
        let program = &script.program;
        let mut definitions = vec![Definition::Variable; program.symbols.len()];
        let mut constructors = Vec::new();
        for declaration in &program.declarations {
            for symbol in declaration.symbols() {
                definitions[symbol.index()] = Definition::Global(declaration);
            }
            match declaration {
                Declaration::Channel { names, fields, .. } => {
                    constructors.extend(names.iter().map(|&name| Constructor::new(name, fields)))
                }
                Declaration::Datatype { variants, .. } => {
                    constructors.extend(
                        variants.iter().map(|variant| Constructor::new(variant.constructor, &variant.fields)),
                    );
                }
                _ => {}
            }
        }
        for (tag, constructor) in constructors.iter().enumerate() {
            definitions[constructor.name.index()] = Definition::Tag(Tag::new(tag));
        }
        for (owner, expr) in program.exprs.iter().enumerate() {
            let ExprKind::Let(declarations, _) = &expr.kind else { continue };
            for declaration in declarations {
                for symbol in &declaration.symbols() {
                    definitions[symbol.index()] = Definition::Local(declaration, ExprId::new(owner))
                }
            }
        }
        Evaluator {
            program,
            types: &script.types,
            budget,
            depth: 0,
            forgives_strays: false,
            strays: IndexMap::new(),
            watches: Vec::new(),
            wide: u64::MAX,
            call_width: 60,
            meter: Meter::default(),
            definitions,
            constructors,
            no_fields: Rc::new([]),
            all_events: Set::new(SetForm::Events),
            liveness: vec![Liveness::default(); program.exprs.len()],
            needs: FxHashMap::default(),
            live_in_pairs: FxHashMap::default(),
            enclosing_lets: FxHashMap::default(),
            plain: FxHashMap::default(),
            plain_definitions: FxHashMap::default(),
            clause_indexes: FxHashMap::default(),
            weights: weight::Weights::default(),
            crossings: bridge::Crossings::default(),
            globals: vec![Slot::Empty; program.symbols.len()],
            constants: vec![None; program.exprs.len()],
            completions: FxHashMap::default(),
            relations: FxHashMap::default(),
            calls: IndexMap::default(),
            events: IndexSet::default(),
            event_sets: IndexMap::default(),
        }
    }

    /// The value of a top-level expression, as FDR prints it.
    pub fn print(&mut self, expr: ExprId) -> Outcome<String> {
        let value = self.eval(expr, &Env::default())?;
        let value = self.normal(&value).map_err(|halt| self.locate(halt, expr))?;
        Ok(self.show(&value, usize::MAX))
    }

    pub fn span(&self, expr: ExprId) -> Span {
        self.program[expr].span
    }

    pub fn process(&mut self, expr: ExprId) -> Outcome<CallId> {
        self.suspend(expr, &Env::default())
    }

    pub fn event(&mut self, expr: ExprId) -> Outcome<Event> {
        let value = self.eval(expr, &Env::default())?;
        Ok(self.intern_event(value))
    }

    pub fn event_set(&mut self, expr: ExprId) -> Outcome<EventSetId> {
        self.eval_event_set(expr, &Env::default(), None)
    }

    /// What has been forgiven so far.
    pub fn notes(&self) -> impl Iterator<Item = &String> {
        self.strays.values()
    }

    pub fn no_events(&mut self) -> Outcome<EventSetId> {
        self.intern_event_set(&Set::of(Vec::new()))
    }

    /// Runs one level of a recursion that the script controls.
    #[inline]
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.budget.poll()?;
        if self.depth >= DEPTH_LIMIT {
            let error = Diagnostic::new(format!("evaluation is more than {DEPTH_LIMIT} calls deep"));
            return Err(error.help("look for a recursion that has no base case").into());
        }
        self.depth += 1;
        let result = if self.depth.is_multiple_of(8) { deeper(|| work(self)) } else { work(self) };
        self.depth -= 1;
        result
    }

    /// Charges the work to a definition or expression, if there is one.
    #[inline]
    fn metered<T>(&mut self, source: Option<Source>, work: impl FnOnce(&mut Self) -> T) -> T {
        let Some(source) = source else { return work(self) };
        let caller = self.meter.enter(self.program.entry(source));
        let result = work(self);
        self.meter.leave(caller);
        result
    }

    /// Gives an error a place, unless it has one.
    #[cold]
    fn locate(&self, mut halt: Halt, expr: ExprId) -> Halt {
        if let Halt::Error(error) = &mut halt
            && error.labels.is_empty()
        {
            Rc::make_mut(error).labels.push((self.program[expr].span, String::new()));
        }
        halt
    }

    /// Adds a caller to an error's chain.
    #[cold]
    fn within(&self, mut halt: Halt, caller: impl FnOnce(&Self) -> (String, Span)) -> Halt {
        if let Halt::Error(error) = &mut halt
            && error.notes.len() < CHAIN_LIMIT
            && (error.notes.is_empty() || self.depth < 1000)
        {
            let (name, span) = caller(self);
            let error = Rc::make_mut(error);
            error.notes.push(format!("in {name}"));
            error.notes.dedup();
            if error.labels.is_empty() {
                error.labels.push((span, String::new()));
            }
        }
        halt
    }
}

fn error<T>(message: impl Into<String>) -> Outcome<T> {
    Err(Diagnostic::new(message).into())
}

fn check_length(length: usize) -> Outcome<()> {
    if length > LENGTH_LIMIT {
        error(format!("this has more than {LENGTH_LIMIT} members, so it cannot be listed"))
    } else {
        Ok(())
    }
}
