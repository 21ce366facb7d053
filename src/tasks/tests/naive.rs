//! An interpreter of the syntax tree that follows docs/tasks.md. It shares only the parser with the translation, and
//! ends a step wherever the language allows.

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

    fn is_ready(&self, state: &State, me: usize) -> bool {
        let thread = &state.threads[me];
        let Some(waiting) = &thread.waiting else { return !thread.work.is_empty() };
        let can_go = match (waiting.operation, thread.work.last()) {
            ("await", Some(Work::Operate(call))) => self.peek(state, me, &call.0.arguments[0]) != Ok(0),
            ("wait", _) => state.memory[&waiting.cell] > 0,
            ("lock", _) => state.memory[&waiting.cell] == 0,
            _ => waiting.is_woken,
        };
        can_go || waiting.ticks == Some(0)
    }

    /// Who holds the mutex that the thread waits for.
    fn holder(&self, state: &State, me: usize) -> Option<usize> {
        let waiting = state.threads[me].waiting.as_ref().filter(|waiting| waiting.operation == "lock")?;
        usize::try_from(state.memory[&waiting.cell] - 1).ok()
    }

    fn highest(&self, state: &State, among: impl Fn(usize) -> bool) -> Vec<usize> {
        let all = 0..self.threads.len();
        let mut ranks = Vec::from_iter(
            self.threads
                .iter()
                .map(|(routine, _)| (routine.is_handler, routine.priority.as_ref().map_or(0, constant))),
        );
        for me in all.clone().cycle().take(all.len() * all.len()) {
            let inherits =
                |waiting: &Waiting| matches!(self.sort(waiting.cell.0), Some(Sort::Mutex { inherits: true }));
            if let Some(holder) =
                self.holder(state, me).filter(|_| state.threads[me].waiting.as_ref().is_some_and(inherits))
            {
                ranks[holder] = ranks[holder].max(ranks[me]);
            }
        }
        let top = all.clone().filter(|&me| among(me)).map(|me| ranks[me]).max();
        all.filter(|&me| among(me) && Some(ranks[me]) == top).collect()
    }

    /// Whether some task waits for a mutex that can never be free.
    pub fn is_doomed(&self, state: &State) -> bool {
        let next = |me: usize| {
            self.holder(state, me)
                .filter(|_| state.threads[me].waiting.as_ref().is_some_and(|waiting| waiting.ticks.is_none()))
        };
        (0..self.threads.len()).any(|me| {
            let chain = Vec::from_iter(
                std::iter::successors(next(me), |&holder| next(holder)).take(self.threads.len() + 1),
            );
            chain.len() > self.threads.len()
                || chain
                    .last()
                    .is_some_and(|&last| !self.is_handler(last) && state.threads[last].work.is_empty())
        })
    }

    /// Whether a task can move, or all have ended.
    pub fn is_alive(&self, state: &State) -> bool {
        let mut tasks = (0..self.threads.len()).filter(|&me| !self.is_handler(me));
        self.highest(state, |me| self.is_ready(state, me)).iter().any(|&me| !self.is_handler(me))
            || tasks.all(|me| state.threads[me].work.is_empty())
    }

    pub fn successors(&self, state: &State<'t>, faults: &mut Vec<Fault>) -> Vec<State<'t>> {
        let running = self.highest(state, |me| self.is_ready(state, me));
        let mut successors = Vec::from_iter(running.iter().flat_map(|&me| self.step(state, me, faults)));
        let priority = |me: usize| self.threads[me].0.priority.as_ref().map_or(0, constant);
        let handlers = || (0..self.threads.len()).filter(|&me| self.is_handler(me));
        for me in handlers().filter(|&me| !state.threads[me].is_masked && state.threads[me].rest == 0) {
            if handlers().all(|other| state.threads[other].work.is_empty() || priority(other) < priority(me))
            {
                let mut next = state.clone();
                self.launch(&mut next, me);
                next.threads[me].rest = self.threads[me].0.gap.as_ref().map_or(0, constant);
                successors.push(next);
            }
        }
        if running.is_empty() {
            let mut later = state.clone();
            for thread in &mut later.threads {
                thread.rest = (thread.rest - 1).max(0);
                thread
                    .waiting
                    .iter_mut()
                    .flat_map(|waiting| &mut waiting.ticks)
                    .for_each(|ticks| *ticks -= 1);
            }
            successors.push(later);
        }
        successors
    }

    fn step(&self, state: &State<'t>, me: usize, faults: &mut Vec<Fault>) -> Vec<State<'t>> {
        let mut first = state.clone();
        first.threads[me].uses.clear();
        let mut pending = vec![(first, false)];
        let mut ended = Vec::new();
        while let Some((mut state, mut has_raced)) = pending.pop() {
            let work = state.threads[me].work.pop().unwrap();
            let is_cut = work == Work::Cut && !state.threads[me].is_atomic();
            let known = faults.len();
            let flow = self.perform(&mut state, me, work, faults);
            has_raced |= faults.len() > known;
            match flow {
                Err(fault) => faults.push(fault),
                Ok(Flow::Forks(states)) => pending.extend(states.into_iter().map(|state| (state, has_raced))),
                Ok(Flow::Goes) if !is_cut && !state.threads[me].work.is_empty() => {
                    pending.push((state, has_raced))
                }
                Ok(_) => ended.extend((!has_raced).then_some(state)),
            }
        }
        ended
    }

    fn access(
        &self,
        state: &mut State<'t>,
        me: usize,
        cell: Cell<'t>,
        writes: bool,
        faults: &mut Vec<Fault>,
    ) {
        if !matches!(self.sort(cell.0), Some(Sort::Data { is_volatile: false, .. })) {
            return;
        }
        let mut others =
            state.threads.iter().enumerate().filter(|entry| entry.0 != me).flat_map(|entry| &entry.1.uses);
        faults.extend(others.any(|other| other.0 == cell && (writes || other.1)).then_some(Fault::Race));
        if !state.threads[me].is_atomic() {
            state.threads[me].uses.push((cell, writes));
        }
    }

    /// The access, as a step of its own if the variable is volatile.
    fn alone(&self, name: &str, access: Work<'t>) -> Vec<Work<'t>> {
        match self.sort(name) {
            Some(Sort::Data { is_volatile: true, .. }) => vec![Work::Cut, access, Work::Cut],
            _ => vec![access],
        }
    }

    fn perform(
        &self,
        state: &mut State<'t>,
        me: usize,
        work: Work<'t>,
        faults: &mut Vec<Fault>,
    ) -> Result<Flow<'t>, Fault> {
        let thread = &mut state.threads[me];
        match work {
            Work::Cut | Work::EndOfAtomic => {}
            Work::Run(statement) => thread.then([Work::Cut, Work::Start(statement)]),
            Work::Start(statement) => self.run(thread, statement.0),
            Work::Evaluate(At(expr)) => match &expr.kind {
                ExprKind::Number(value) => thread.values.push(*value),
                ExprKind::Variable(name, _) => thread.then(
                    [vec![Work::Locate(At(expr))], self.alone(&name.text, Work::Read(&name.text))].concat(),
                ),
                ExprKind::Not(inner) => thread.then([Work::Evaluate(At(inner)), Work::Combine(At(expr))]),
                ExprKind::Binary(Binary::And | Binary::Or, parts) => {
                    thread.then([Work::Evaluate(At(&parts[0])), Work::Combine(At(expr))])
                }
                ExprKind::Conditional(parts) => {
                    thread.then([Work::Evaluate(At(&parts[0])), Work::Combine(At(expr))])
                }
                ExprKind::Binary(_, parts) => thread.then([
                    Work::Evaluate(At(&parts[0])),
                    Work::Evaluate(At(&parts[1])),
                    Work::Combine(At(expr)),
                ]),
                ExprKind::Call(call) => self.call(thread, call),
                ExprKind::Any(bounds) => {
                    let with = |value| {
                        let mut state = state.clone();
                        state.threads[me].values.push(value);
                        state
                    };
                    return Ok(Flow::Forks(
                        (constant(&bounds[0])..=constant(&bounds[1])).map(with).collect(),
                    ));
                }
            },
            Work::Combine(At(expr)) => match (&expr.kind, thread.pop()) {
                (ExprKind::Binary(Binary::And, _), 0) => thread.values.push(0),
                (ExprKind::Binary(Binary::Or, _), left) if left != 0 => thread.values.push(1),
                (ExprKind::Binary(Binary::And | Binary::Or, parts), _) => {
                    thread.then([Work::Evaluate(At(&parts[1])), Work::Truth])
                }
                (ExprKind::Conditional(parts), holds) => {
                    thread.then([Work::Evaluate(At(&parts[if holds != 0 { 1 } else { 2 }]))])
                }
                (ExprKind::Binary(operator, _), right) => {
                    let value = apply(*operator, thread.pop(), right)?;
                    thread.values.push(value);
                }
                (_, value) => thread.values.push((value == 0).into()),
            },
            Work::Update(statement) => {
                let StatementKind::Assign(_, Some(operator), _) = statement.0.kind else { unreachable!() };
                let right = thread.pop();
                let value = apply(operator, thread.pop(), right)?;
                thread.values.push(value);
            }
            Work::Push(value) => thread.values.push(value),
            Work::Drop => _ = thread.pop(),
            Work::Duplicate => thread.values.extend_from_within(thread.values.len() - 1..),
            Work::Truth => {
                thread.values.last_mut().into_iter().for_each(|value| *value = (*value != 0).into())
            }
            Work::Locate(At(expr)) => match &expr.kind {
                ExprKind::Variable(name, Some(index)) => {
                    thread.then([Work::Evaluate(At(index)), Work::CheckIndex(&name.text)])
                }
                _ => thread.values.push(0),
            },
            Work::CheckIndex(name) => (0..self.types[name].1)
                .contains(thread.values.last().unwrap())
                .then_some(())
                .ok_or(Fault::Overflow)?,
            Work::Read(name) => {
                let cell = (name, thread.pop());
                thread.values.push(*state.memory.get(&cell).or(thread.locals.get(&cell)).unwrap());
                self.access(state, me, cell, false, faults);
            }
            Work::Write(name) => {
                let value = fitted(self.types[name].0, thread.pop())?;
                let cell = (name, thread.pop());
                if self.sort(name).is_some() { &mut state.memory } else { &mut thread.locals }
                    .insert(cell, value);
                self.access(state, me, cell, true, faults);
            }
            Work::Decide(statement) => {
                let StatementKind::If(_, then, otherwise) = &statement.0.kind else { unreachable!() };
                let chosen = if thread.pop() != 0 { Some(then) } else { otherwise.as_ref() };
                thread.then(chosen.map(|statement| Work::Run(At(statement))));
            }
            Work::Test(repeated) => {
                thread.then([Work::Cut, Work::Evaluate(At(&repeated.0.condition)), Work::Repeat(repeated)])
            }
            Work::Repeat(repeated) => {
                if thread.pop() != 0 {
                    thread.then([Work::Run(At(&repeated.0.body)), Work::EndOfBody(repeated)]);
                }
            }
            Work::EndOfBody(repeated) => {
                thread.then(run_all(repeated.0.step.as_slice()).chain([Work::Test(repeated)]))
            }
            Work::Leave => self.leave(thread)?,
            Work::EndOfFunction(function) if function.0.result.is_some() => return Err(Fault::Assertion),
            Work::EndOfFunction(_) => thread.values.push(0),
            Work::Operate(call) => return self.operate(state, me, call.0),
            Work::Relock(name) => {
                let is_free = state.memory[&(name, 0)] == 0;
                thread.waiting = (!is_free).then_some(Waiting {
                    operation: "lock",
                    cell: (name, 0),
                    message: 0,
                    ticks: None,
                    is_woken: false,
                });
                if !is_free {
                    thread.work.push(Work::Relock(name));
                    return Ok(Flow::Blocks);
                }
                state.memory.insert((name, 0), me as i64 + 1);
            }
        }
        Ok(Flow::Goes)
    }

    /// Returns from a function, with the value on the stack, or ends the thread.
    fn leave(&self, thread: &mut Thread<'t>) -> Result<(), Fault> {
        while let Some(work) = thread.work.pop() {
            if let Work::EndOfFunction(At(function)) = work {
                let value = thread.pop();
                thread.values.push(function.result.as_ref().map_or(Ok(0), |ty| fitted(ty, value))?);
                thread
                    .locals
                    .retain(|cell, _| function.parameters.iter().all(|parameter| parameter.1.text != cell.0));
                return Ok(());
            }
        }
        *thread = Thread { is_masked: thread.is_masked, rest: thread.rest, ..Thread::default() };
        Ok(())
    }

    fn run(&self, thread: &mut Thread<'t>, statement: &'t Statement) {
        match &statement.kind {
            StatementKind::Declare(_, declarators) => {
                for Declarator { name, initial, .. } in declarators {
                    let value = initial.first().map_or(0, constant);
                    thread.locals.extend(
                        (0..self.types[name.text.as_str()].1)
                            .map(|index| ((name.text.as_str(), index), value)),
                    );
                }
            }
            StatementKind::Assign(target, operator, value) => {
                let name = name_of(target);
                thread.then(self.alone(name, Work::Write(name)));
                thread.then(operator.map(|_| Work::Update(At(statement))));
                thread.then([Work::Evaluate(At(value))]);
                if operator.is_some() {
                    thread.then([vec![Work::Duplicate], self.alone(name, Work::Read(name))].concat());
                }
                thread.then([Work::Locate(At(target))]);
            }
            StatementKind::Call(call) => {
                thread.then([Work::Drop]);
                self.call(thread, call);
            }
            StatementKind::If(condition, ..) => {
                thread.then([Work::Evaluate(At(condition)), Work::Decide(At(statement))])
            }
            StatementKind::Loop(repeated) if repeated.tests_first => thread.then([Work::Test(At(repeated))]),
            StatementKind::Loop(repeated) => thread.then([Work::Push(1), Work::Repeat(At(repeated))]),
            StatementKind::Break | StatementKind::Continue => {
                let end = thread.work.iter().rposition(|work| matches!(work, Work::EndOfBody(_))).unwrap();
                thread.work.truncate(end + usize::from(matches!(statement.kind, StatementKind::Continue)));
            }
            StatementKind::Return(value) => {
                thread.then([
                    value.as_ref().map_or(Work::Push(0), |value| Work::Evaluate(At(value))),
                    Work::Leave,
                ]);
            }
            StatementKind::Block(statements) => thread.then(run_all(statements)),
            StatementKind::Atomic(statements) => thread.then(run_all(statements).chain([Work::EndOfAtomic])),
        }
    }

    /// It leaves one value. An operation gets an index, a message and its ticks, or -1.
    fn call(&self, thread: &mut Thread<'t>, call: &'t Call) {
        let Call { name, arguments, timeout } = call;
        if let Some(function) = self.unit.functions.iter().find(|function| function.name.text == name.text) {
            thread.then(run_all(&function.body.statements).chain([Work::EndOfFunction(At(function))]));
            for (argument, (_, parameter)) in arguments.iter().zip(&function.parameters).rev() {
                thread.then([Work::Push(0), Work::Evaluate(At(argument)), Work::Write(&parameter.text)]);
            }
            return;
        }
        let evaluate = |expr| Work::Evaluate(At(expr));
        let ticks = timeout.as_deref().map_or(Work::Push(-1), evaluate);
        let operands = match (name.text.as_str(), &arguments[..]) {
            ("assert", [condition]) => {
                return thread.then([Work::Push(0), evaluate(condition), ticks, Work::Operate(At(call))]);
            }
            ("delay", [ticks]) => [Work::Push(0), Work::Push(0), evaluate(ticks)],
            ("await" | "mask" | "unmask", _) => [Work::Push(0), Work::Push(0), ticks],
            ("send", [channel, message]) => [Work::Locate(At(channel)), evaluate(message), ticks],
            _ => [Work::Locate(At(&arguments[0])), Work::Push(0), ticks],
        };
        thread.then(operands.into_iter().chain([Work::Cut, Work::Operate(At(call)), Work::Cut]));
    }

    fn operate(&self, state: &mut State<'t>, me: usize, call: &'t Call) -> Result<Flow<'t>, Fault> {
        let earlier = state.threads[me].waiting.take();
        let mut waiting = match earlier.clone() {
            Some(waiting) => waiting,
            None => {
                let [ticks, message, index] = [(); 3].map(|()| state.threads[me].pop());
                let object = call
                    .arguments
                    .first()
                    .filter(|_| !matches!(call.name.text.as_str(), "assert" | "await" | "delay"));
                let operation = if call.arguments.len() == 2 && call.name.text == "wait" {
                    "sleep"
                } else {
                    &call.name.text
                };
                Waiting {
                    operation,
                    cell: (object.map_or("", name_of), index),
                    message,
                    ticks: (ticks >= 0).then_some(ticks),
                    is_woken: false,
                }
            }
        };
        let Waiting { operation, cell, .. } = waiting;
        let mut release = |mutex: Cell<'t>| {
            (state.memory.insert(mutex, 0) == Some(me as i64 + 1)).then_some(()).ok_or(Fault::Assertion)
        };
        match operation {
            "unlock" => release(cell)?,
            "sleep" if earlier.is_none() => release((name_of(&call.arguments[1]), 0))?,
            "assert" if waiting.message == 0 => return Err(Fault::Assertion),
            "send" => waiting.message = fitted(self.types[cell.0].0, waiting.message)?,
            _ => {}
        }
        let partner = match operation {
            "send" => "receive",
            "receive" => "send",
            "notify" | "notify_all" => "sleep",
            _ => "nobody",
        };
        let partners =
            self.highest(state, |other| !waiting.is_woken && state.threads[other].waits_at(partner, cell));
        if !partners.is_empty() && operation != "notify_all" {
            let meet = |other: usize| {
                let mut state = state.clone();
                let theirs = state.threads[other].waiting.as_mut().unwrap();
                let message = std::mem::replace(&mut theirs.message, waiting.message);
                (theirs.is_woken, theirs.ticks) = (true, None);
                self.conclude(&mut state.threads[me], call, Some(message));
                state
            };
            return Ok(Flow::Forks(partners.into_iter().map(meet).collect()));
        }
        let succeeds = match (operation, self.sort(cell.0)) {
            ("await", _) => self.peek(state, me, &call.arguments[0])? != 0,
            ("delay", _) => false,
            ("send" | "receive" | "sleep", _) => waiting.is_woken,
            ("wait", _) => {
                state.memory[&cell] > 0 && state.memory.insert(cell, state.memory[&cell] - 1).is_some()
            }
            ("lock", _) => state.memory[&cell] == 0 && state.memory.insert(cell, me as i64 + 1).is_some(),
            ("signal", Some(Sort::Semaphore { most })) => {
                state.memory.insert(cell, (state.memory[&cell] + 1).min(constant(most))).is_some()
            }
            _ => {
                for (thread, (routine, _)) in state.threads.iter_mut().zip(&self.threads) {
                    if operation == "notify_all" && thread.waits_at("sleep", cell) {
                        thread
                            .waiting
                            .iter_mut()
                            .for_each(|theirs| (theirs.is_woken, theirs.ticks) = (true, None));
                    }
                    if operation.ends_with("mask")
                        && routine.is_handler
                        && ["", &routine.name.text].contains(&cell.0)
                    {
                        thread.is_masked = operation == "mask";
                    }
                }
                true
            }
        };
        let thread = &mut state.threads[me];
        if !succeeds && waiting.ticks != Some(0) {
            thread.waiting = Some(waiting);
            thread.work.push(Work::Operate(At(call)));
            return Ok(Flow::Blocks);
        }
        self.conclude(thread, call, succeeds.then_some(waiting.message));
        Ok(Flow::Goes)
    }

    /// There is no message if the time has run out.
    fn conclude(&self, thread: &mut Thread<'t>, call: &'t Call, message: Option<i64>) {
        thread.values.push(message.is_some().into());
        match (call.name.text.as_str(), call.arguments.get(1), message) {
            ("wait", Some(mutex), _) => thread.then([Work::Cut, Work::Relock(name_of(mutex))]),
            ("receive", Some(target), Some(message)) => {
                thread.then(self.alone(name_of(target), Work::Write(name_of(target))));
                thread.then([Work::Cut, Work::Locate(At(target)), Work::Push(message)]);
            }
            _ => {}
        }
    }
}
