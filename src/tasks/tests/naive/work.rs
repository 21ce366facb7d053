//! Statements and expressions, a piece at a time.

use super::*;

impl<'t> Machine<'t> {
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
    pub(super) fn alone(&self, name: &str, access: Work<'t>) -> Vec<Work<'t>> {
        match self.sort(name) {
            Some(Sort::Data { is_volatile: true, .. }) => vec![Work::Cut, access, Work::Cut],
            _ => vec![access],
        }
    }

    pub(super) fn perform(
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
}
