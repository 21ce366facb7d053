//! Calls, and the built-in operations.

use super::*;

impl<'t> Machine<'t> {
    /// It leaves one value. An operation gets an index, a message and its ticks, or -1.
    pub(super) fn call(&self, thread: &mut Thread<'t>, call: &'t Call) {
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

    pub(super) fn operate(
        &self,
        state: &mut State<'t>,
        me: usize,
        call: &'t Call,
    ) -> Result<Flow<'t>, Fault> {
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
