//! An interpreter of the syntax tree that follows docs/tasks.md. It shares only the parser with the translation, and
//! ends a step wherever the language allows.

mod operation;
mod scheduler;
mod work;

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use crate::tasks::syntax::tree::*;

/// A part of the tree, known by its address.
pub struct At<'t, T>(&'t T);

impl<T> Clone for At<'_, T> {
    fn clone(&self) -> Self {
        At(self.0)
    }
}

impl<T> PartialEq for At<'_, T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl<T> Eq for At<'_, T> {}

impl<T> Hash for At<'_, T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

/// Operands are on the stack of values.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Work<'t> {
    /// The step may end here.
    Cut,
    Run(At<'t, Statement>),
    /// The same, after its cut.
    Start(At<'t, Statement>),
    Evaluate(At<'t, Expr>),
    Push(i64),
    Drop,
    Duplicate,
    Truth,
    /// Once the operands of the expression, or just its first, are there.
    Combine(At<'t, Expr>),
    Update(At<'t, Statement>),
    /// Gives the index of a variable, or 0.
    Locate(At<'t, Expr>),
    CheckIndex(&'t str),
    Read(&'t str),
    Write(&'t str),
    Decide(At<'t, Statement>),
    Test(At<'t, Loop>),
    Repeat(At<'t, Loop>),
    EndOfBody(At<'t, Loop>),
    EndOfAtomic,
    Leave,
    EndOfFunction(At<'t, Function>),
    Operate(At<'t, Call>),
    Relock(&'t str),
}

/// A name and an index.
type Cell<'t> = (&'t str, i64);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Waiting<'t> {
    operation: &'t str,
    cell: Cell<'t>,
    message: i64,
    ticks: Option<i64>,
    is_woken: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Thread<'t> {
    /// The next is last. A thread without any has ended.
    work: Vec<Work<'t>>,
    values: Vec<i64>,
    locals: BTreeMap<Cell<'t>, i64>,
    waiting: Option<Waiting<'t>>,
    /// With whether each is written.
    uses: Vec<(Cell<'t>, bool)>,
    is_masked: bool,
    rest: i64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct State<'t> {
    pub memory: BTreeMap<Cell<'t>, i64>,
    threads: Vec<Thread<'t>>,
}

/// In the order of the checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Assertion,
    Overflow,
    Race,
}

enum Flow<'t> {
    Goes,
    Blocks,
    Forks(Vec<State<'t>>),
}

pub struct Machine<'t> {
    unit: &'t Unit,
    /// Each with its `id`.
    threads: Vec<(&'t Routine, i64)>,
    /// The type and length of every variable. No two have one name.
    types: BTreeMap<&'t str, (&'t Type, i64)>,
}

fn apply(operator: Binary, a: i64, b: i64) -> Result<i64, Fault> {
    Ok(match operator {
        Binary::Divide | Binary::Remainder if b == 0 => return Err(Fault::Overflow),
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::Divide => a / b,
        Binary::Remainder => a % b,
        Binary::Equal => (a == b).into(),
        Binary::Unequal => (a != b).into(),
        Binary::Less => (a < b).into(),
        Binary::AtMost => (a <= b).into(),
        Binary::Greater => (a > b).into(),
        Binary::AtLeast => (a >= b).into(),
        Binary::And | Binary::Or => (b != 0).into(),
    })
}

fn constant(expr: &Expr) -> i64 {
    match &expr.kind {
        ExprKind::Number(value) => *value,
        ExprKind::Binary(operator, parts) => {
            apply(*operator, constant(&parts[0]), constant(&parts[1])).unwrap()
        }
        _ => unreachable!("the generator names no constants"),
    }
}

fn fitted(ty: &Type, value: i64) -> Result<i64, Fault> {
    match ty {
        Type::Bool => Ok((value != 0).into()),
        Type::Int(Some(bounds)) if value < constant(&bounds[0]) || value > constant(&bounds[1]) => {
            Err(Fault::Overflow)
        }
        Type::Int(_) => Ok(value),
    }
}

fn name_of(expr: &Expr) -> &str {
    let ExprKind::Variable(name, _) = &expr.kind else { unreachable!("a variable is expected") };
    &name.text
}

fn length(declarator: &Declarator) -> i64 {
    declarator.length.as_ref().map_or(1, constant)
}

fn declared<'t>(statement: &'t Statement, types: &mut BTreeMap<&'t str, (&'t Type, i64)>) {
    match &statement.kind {
        StatementKind::Declare(ty, all) => {
            types.extend(all.iter().map(|each| (each.name.text.as_str(), (ty, length(each)))))
        }
        StatementKind::If(_, then, otherwise) => {
            [then].into_iter().chain(otherwise).for_each(|inner| declared(inner, types))
        }
        StatementKind::Loop(repeated) => declared(&repeated.body, types),
        StatementKind::Block(all) | StatementKind::Atomic(all) => {
            all.iter().for_each(|inner| declared(inner, types))
        }
        _ => {}
    }
}

fn run_all(statements: &[Statement]) -> impl DoubleEndedIterator<Item = Work<'_>> {
    statements.iter().map(|statement| Work::Run(At(statement)))
}

impl<'t> Thread<'t> {
    /// In the order given.
    fn then(&mut self, work: impl IntoIterator<Item = Work<'t>, IntoIter: DoubleEndedIterator>) {
        self.work.extend(work.into_iter().rev());
    }

    fn pop(&mut self) -> i64 {
        self.values.pop().unwrap()
    }

    fn is_atomic(&self) -> bool {
        self.work.contains(&Work::EndOfAtomic)
    }

    fn waits_at(&self, operation: &str, cell: Cell) -> bool {
        self.waiting.as_ref().is_some_and(|waiting| {
            waiting.operation == operation && waiting.cell == cell && !waiting.is_woken
        })
    }
}

impl<'t> Machine<'t> {
    pub fn new(unit: &'t Unit) -> Machine<'t> {
        let mut types = BTreeMap::new();
        for (sort, declarator) in &unit.globals {
            let ty =
                if let Sort::Data { ty, .. } | Sort::Channel(Some(ty)) = sort { ty } else { &Type::Bool };
            types.insert(declarator.name.text.as_str(), (ty, length(declarator)));
        }
        types.extend(
            unit.functions
                .iter()
                .flat_map(|function| &function.parameters)
                .map(|(ty, name)| (name.text.as_str(), (ty, 1))),
        );
        unit.routines
            .iter()
            .flat_map(|routine| &routine.body.statements)
            .for_each(|statement| declared(statement, &mut types));
        let instances = |routine: &'t Routine| {
            (0..routine.count.as_ref().map_or(1, constant)).map(move |id| (routine, id))
        };
        Machine { unit, threads: unit.routines.iter().flat_map(instances).collect(), types }
    }

    pub fn start(&self) -> State<'t> {
        let mut memory = BTreeMap::new();
        for (_, declarator) in &self.unit.globals {
            for index in 0..length(declarator) {
                let value =
                    declarator.initial.get(index as usize).or(declarator.initial.first()).map_or(0, constant);
                memory.insert((declarator.name.text.as_str(), index), value);
            }
        }
        let mut state = State { memory, threads: vec![Thread::default(); self.threads.len()] };
        (0..self.threads.len()).filter(|&me| !self.is_handler(me)).for_each(|me| self.launch(&mut state, me));
        state
    }

    fn launch(&self, state: &mut State<'t>, me: usize) {
        // Its last step ends its accesses.
        state.threads[me].then(run_all(&self.threads[me].0.body.statements).chain([Work::Cut, Work::Leave]));
        state.threads[me].locals.insert(("id", 0), self.threads[me].1);
    }

    fn is_handler(&self, thread: usize) -> bool {
        self.threads[thread].0.is_handler
    }

    fn sort(&self, name: &str) -> Option<&'t Sort> {
        self.unit.globals.iter().find(|global| global.1.name.text == name).map(|global| &global.0)
    }

    /// For the condition of an `await`.
    fn peek(&self, state: &State, me: usize, expr: &Expr) -> Result<i64, Fault> {
        let peek = |expr| self.peek(state, me, expr);
        match &expr.kind {
            ExprKind::Variable(name, index) => {
                let cell = (name.text.as_str(), index.as_deref().map_or(Ok(0), peek)?);
                state
                    .memory
                    .get(&cell)
                    .or(state.threads[me].locals.get(&cell))
                    .copied()
                    .ok_or(Fault::Overflow)
            }
            ExprKind::Not(inner) => Ok((peek(inner)? == 0).into()),
            ExprKind::Binary(operator, parts) => match (operator, peek(&parts[0])?) {
                (Binary::And, 0) => Ok(0),
                (Binary::Or, left) if left != 0 => Ok(1),
                (_, left) => apply(*operator, left, peek(&parts[1])?),
            },
            _ => Ok(constant(expr)),
        }
    }
}
