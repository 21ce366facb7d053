//! The compiled evaluator, which every thread can run, for processes with too many states to tabulate.
//!
//! It is eager, and works on [`Word`]s. Wherever that would differ from the lazy interpreter in `eval`, as with
//! an error, an endless value or a rare operator, it asks the interpreter and remembers the answer. So laziness
//! and every message have one definition.

mod branches;
pub mod code;
mod collections;
mod dictionary;
mod enter;
mod evaluate;
mod firing;
mod growth;
mod inline;
mod offers;
mod order;
mod packing;
mod pattern;
mod questions;
mod reference;
mod seal;
mod sets;
pub mod spelling;
pub mod store;
#[cfg(test)]
mod tests;
pub mod word;

use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, OnceLock};

pub use collections::SEQUENCE_LIMIT;
pub use firing::{Listing, Step};
pub use offers::Input;
pub use packing::{Packing, Survey};
pub use reference::Reference;
pub use spelling::Speller;
pub use word::Word;

use super::meter::Meter;
use super::program::{ExprId, Program, SymbolId};
use crate::budget::{Budget, Spent};
use crate::process::TermId;
use code::{Choice, Code, Entry, Process, Source, Unit};
use questions::Answers;
use store::{Node, Store};
use word::Header;

/// The entries of each of a worker's caches.
const CACHE_SIZE: usize = 1 << 13;

type Units<Body> = Box<[OnceLock<Box<Unit<Body>>>]>;

/// What the threads share. A unit is compiled when it is first needed.
pub struct Runtime {
    pub store: Store,
    /// The value of each closed expression, once it has been needed.
    constants: Box<[AtomicU64]>,
    functions: Units<Code>,
    processes: Units<Process>,
    choices: Units<Choice>,
    /// Held by the thread that is using the interpreter.
    interpreter: Mutex<()>,
    /// What the workers that have finished spent.
    pub meter: Mutex<Meter>,
    /// As in [`crate::process::Processes`].
    pub keeps_networks: bool,
    seal: OnceLock<seal::Seal>,
}

impl Runtime {
    pub fn new(program: &Program) -> Runtime {
        fn units<Body>(program: &Program) -> Units<Body> {
            (0..program.exprs.len() + program.symbols.len()).map(|_| OnceLock::new()).collect()
        }
        Runtime {
            store: Store::new(program),
            constants: program.exprs.iter().map(|_| Word::UNSET.0.into()).collect(),
            functions: units(program),
            processes: units(program),
            choices: units(program),
            interpreter: Mutex::new(()),
            meter: Mutex::default(),
            keeps_networks: false,
            seal: OnceLock::new(),
        }
    }
}

impl Program {
    pub fn entry(&self, source: Source) -> Entry {
        match source {
            Source::Expr(expr) => Entry(expr.0),
            Source::Definition(symbol) => Entry::new(self.exprs.len() + symbol.index()),
        }
    }

    pub fn source(&self, entry: Entry) -> Source {
        match entry.index().checked_sub(self.exprs.len()) {
            None => Source::Expr(ExprId(entry.0)),
            Some(symbol) => Source::Definition(SymbolId::new(symbol)),
        }
    }
}

/// A state that has not been interned, and may never need to be. Its items are in the worker.
#[derive(Clone, Copy)]
pub struct Draft {
    pub header: Header,
    start: usize,
}

/// One thread's evaluator. Where a method gives `None`, the compiled code cannot say.
pub struct Worker<'r> {
    runtime: &'r Runtime,
    reference: Reference<'r>,
    pub budget: Budget,
    /// Inputs of more values than this can wait for a partner to choose one.
    narrow: u64,

    /// Frames, and the items of values under construction.
    stack: Vec<Word>,
    /// The function calls in progress.
    depth: u32,
    /// How many more calls and members of generators the current attempt may take.
    fuel: u64,
    /// The process calls and operators in progress.
    nesting: u32,
    /// Set while a failure is on its way out. Only laziness further out could avoid it.
    is_failing: bool,
    spent: Option<Spent>,

    /// What the last state to be expanded can do.
    pub steps: Vec<Step>,
    /// Its inputs that were not listed.
    pub inputs: Vec<Input>,
    drafts: Vec<Word>,

    /// Recently interned nodes, and recent results of operations, by hash.
    recent_nodes: Box<[Word; CACHE_SIZE]>,
    recent_results: Box<[[Word; 4]; CACHE_SIZE]>,
    answers: Answers,
    /// The work that the interpreter has done for it, in edges.
    interpreted: u64,

    /// The initial state of the component that the time is charged to.
    pub component: TermId,
    meter: Meter,
    expansions: u64,
    is_metered: bool,
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        self.judge_growth();
        crate::parallel::lock(&self.runtime.meter).absorb(std::mem::take(&mut self.meter));
    }
}

fn cache<T: Clone>(empty: T) -> Box<[T; CACHE_SIZE]> {
    vec![empty; CACHE_SIZE].try_into().unwrap_or_else(|_| unreachable!("it has that length"))
}

impl<'r> Worker<'r> {
    pub fn new(reference: Reference<'r>, narrow: u64, budget: &Budget) -> Worker<'r> {
        Worker {
            runtime: reference.runtime,
            reference,
            budget: budget.clone(),
            narrow,
            stack: Vec::new(),
            depth: 0,
            fuel: u64::MAX,
            nesting: 0,
            is_failing: false,
            spent: None,
            steps: Vec::new(),
            inputs: Vec::new(),
            drafts: Vec::new(),
            recent_nodes: cache(Word(0)),
            recent_results: cache([Word(0); 4]),
            answers: Answers::default(),
            interpreted: 0,
            component: TermId::default(),
            meter: Meter::default(),
            expansions: 0,
            is_metered: false,
        }
    }

    #[inline(always)]
    pub fn store(&self) -> &'r Store {
        &self.runtime.store
    }

    pub fn interpreted(&self) -> u64 {
        self.interpreted
    }

    /// A measure of the effort spent on the last state.
    pub fn work(&self) -> usize {
        1 + self.steps.len() + self.drafts.len() / 16
    }

    #[inline(always)]
    pub fn node(&self, word: Word) -> Node<'r> {
        self.runtime.store.node(word)
    }

    #[inline(always)]
    pub fn items(&self, draft: Draft) -> &[Word] {
        &self.drafts[draft.start..draft.start + draft.header.length()]
    }

    /// Interns the top of the stack, from `start` on, and pops it.
    fn pop_node(&mut self, header: Header, start: usize) -> Option<Word> {
        let word = intern(&self.runtime.store, &mut self.recent_nodes, header, &self.stack[start..]);
        self.stack.truncate(start);
        word
    }

    pub fn intern(&mut self, draft: Draft) -> Option<Word> {
        let items = &self.drafts[draft.start..draft.start + draft.header.length()];
        intern(&self.runtime.store, &mut self.recent_nodes, draft.header, items)
    }

    fn draft(&mut self, header: Header, items: &[Word]) -> Draft {
        let start = self.drafts.len();
        self.drafts.extend_from_slice(items);
        Draft { header, start }
    }

    fn fail<T>(&mut self) -> Option<T> {
        self.is_failing = true;
        None
    }

    #[inline]
    fn poll(&mut self) -> Option<()> {
        if let Err(spent) = self.budget.poll() {
            self.spent = Some(spent);
            return self.fail();
        }
        Some(())
    }

    /// After a question whose failure does no harm, unless the budget is spent.
    pub fn carry_on(&mut self) -> Result<(), Spent> {
        self.is_failing = false;
        self.spent.take().map_or(Ok(()), Err)
    }

    /// Why there was no result even with the interpreter's help.
    pub fn cause(&mut self) -> Spent {
        self.spent.take().unwrap_or(Spent::Memory)
    }
}

#[inline]
fn intern(store: &Store, recent: &mut [Word; CACHE_SIZE], header: Header, items: &[Word]) -> Option<Word> {
    if let Some(word) = store.inline(header.kind(), items) {
        return Some(word);
    }
    let hash = store::hash(header, items);
    let known = &mut recent[(hash >> 8) as usize % CACHE_SIZE];
    if !(known.has_hash(hash) && known.is_interned() && store.is(*known, header, items)) {
        *known = store.intern_hashed(hash, header, items)?;
    }
    Some(*known)
}
