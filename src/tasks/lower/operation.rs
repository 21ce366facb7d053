//! The built-in operations.

use super::{Lowered, Lowering, Meaning, Mode, Phase, refuse};
use crate::diagnostic::Span;
use crate::tasks::ir::{Action, Cell, Expr, FaultKind, Range, RoutineId, Sort, Type, Wait};
use crate::tasks::syntax::tree::{self, Binary, Call, ExprKind};

pub const NAMES: [&str; 13] = [
    "assert",
    "await",
    "delay",
    "lock",
    "mask",
    "notify",
    "notify_all",
    "receive",
    "send",
    "signal",
    "unlock",
    "unmask",
    "wait",
];
const TIMED: [&str; 5] = ["await", "lock", "receive", "send", "wait"];

fn usage(name: &str) -> &'static str {
    match name {
        "assert" | "await" => "a condition",
        "delay" => "a number of ticks",
        "lock" | "unlock" => "a mutex",
        "mask" | "unmask" => "an interrupt, or nothing for all",
        "notify" | "notify_all" => "a condition variable",
        "receive" => "a channel, and a variable if the channel has a type",
        "send" => "a channel, and a value if the channel has a type",
        "signal" => "a semaphore",
        _ => "a semaphore, or a condition variable and a mutex",
    }
}

impl<'u> Lowering<'u> {
    /// With its value, if it has one.
    pub(super) fn call(&mut self, call: &'u Call) -> Lowered<Option<Expr>> {
        let Call { name, arguments, timeout } = call;
        if timeout.is_some() && !TIMED.contains(&name.text.as_str()) {
            return refuse(name.span, format!("`within` goes only with {}", TIMED.join(", ")));
        }
        if !NAMES.contains(&name.text.as_str()) {
            return match self.look_up(name)? {
                Meaning::Function(function) => self.inline(function, call),
                _ => refuse(name.span, format!("`{}` is no function", name.text)),
            };
        }
        let sorts = Vec::from_iter(arguments.iter().map(|argument| self.sort_of(argument)));
        match (name.text.as_str(), &sorts[..]) {
            ("assert", [_]) => {
                let holds = self.expression(&arguments[0])?;
                self.check(&holds, None, FaultKind::Assertion, name.span, "the assertion fails".to_owned());
                self.emit(Action::Jump);
            }
            ("delay", [_]) => {
                let ticks = self.ticks(&arguments[0])?;
                self.wait(Wait::Until(Expr::Number(0)), Some(ticks), name.span)?;
            }
            ("await", [_]) => return self.awaited(call),
            ("wait", [Some(Sort::Semaphore)]) => return self.timed(call, Wait::Take),
            ("lock", [Some(Sort::Mutex { .. })]) => return self.timed(call, Wait::Lock),
            ("wait", [Some(Sort::Condition), Some(Sort::Mutex { .. })]) => return self.sleep(call),
            (
                "send",
                [Some(Sort::Channel { has_data: false })] | [Some(Sort::Channel { has_data: true }), _],
            ) => return self.send(call),
            ("receive", [Some(Sort::Channel { .. })] | [Some(Sort::Channel { has_data: true }), _]) => {
                return self.receive(call);
            }
            ("signal", [Some(Sort::Semaphore)]) => {
                let cell = self.object(&arguments[0], call)?;
                let count = Expr::Load(cell.clone());
                let has_room =
                    Expr::binary(Binary::Less, count.clone(), Expr::Number(self.program.range(&count).high));
                self.enter(Phase::Synchronised);
                self.emit(Action::Store(cell, Expr::binary(Binary::Add, count, has_room)));
            }
            ("unlock", [Some(Sort::Mutex { .. })]) => {
                let mutex = self.object(&arguments[0], call)?;
                self.enter(Phase::Synchronised);
                self.unlock(mutex, arguments[0].span);
            }
            ("notify" | "notify_all", [Some(Sort::Condition)]) => {
                let condition = self.object(&arguments[0], call)?;
                self.enter(Phase::Synchronised);
                self.emit(Action::Notify { condition, wakes_all: name.text == "notify_all" });
            }
            ("mask" | "unmask", [] | [None]) => self.mask(arguments.first(), name.text == "mask")?,
            _ => {
                arguments.iter().try_for_each(|argument| self.require_declared(argument))?;
                return refuse(name.span, format!("`{}` takes {}", name.text, usage(&name.text)));
            }
        }
        Ok(None)
    }

    fn require_declared(&self, expr: &tree::Expr) -> Lowered {
        match &expr.kind {
            ExprKind::Variable(name, _) => self.look_up(name).map(drop),
            _ => Ok(()),
        }
    }

    fn sort_of(&self, expr: &tree::Expr) -> Option<Sort> {
        let ExprKind::Variable(name, _) = &expr.kind else { return None };
        let Meaning::Variable(variable) = self.find(&name.text)? else { return None };
        Some(self.program.variables[variable.index()].sort)
    }

    /// For an argument that has a sort. It stays the same while the rest of the call is evaluated.
    fn object(&mut self, expr: &'u tree::Expr, call: &Call) -> Lowered<Cell> {
        let ExprKind::Variable(name, index) = &expr.kind else { unreachable!("only a variable has a sort") };
        let Meaning::Variable(variable) = self.look_up(name)? else {
            unreachable!("only a variable has a sort")
        };
        let mut cell = self.cell(variable, name, index.as_deref())?;
        for later in call.arguments[1..].iter().chain(call.timeout.as_deref()) {
            cell.index = cell.index.map(|index| self.across(*index, later).into());
        }
        Ok(cell)
    }

    fn ticks(&mut self, expr: &'u tree::Expr) -> Lowered<Expr> {
        let ticks = self.expression(expr)?;
        let range = Range { low: 0, high: i64::MAX };
        self.check(
            &ticks,
            Some(range),
            FaultKind::Overflow,
            expr.span,
            "{} is no number of ticks".to_owned(),
        );
        Ok(self.steady(ticks))
    }

    fn timeout(&mut self, call: &'u Call) -> Lowered<Option<Expr>> {
        call.timeout.as_deref().map(|ticks| self.ticks(ticks)).transpose()
    }

    /// Before an operation that can wait, whose node is run again each time that it is tried.
    fn prepare(&mut self, ticks: Option<&Expr>, span: Span) -> Lowered {
        if ticks != Some(&Expr::Number(0)) {
            if self.program.routines[self.routine.index()].is_handler {
                return refuse(span, "an interrupt handler cannot wait; `within 0` tries once");
            }
            if self.is_atomic && self.phase != Phase::Clean {
                return refuse(
                    span,
                    "inside `atomic`, waiting must come before anything that other threads can see",
                );
            }
        }
        self.enter(Phase::Synchronised);
        self.emit(Action::Jump);
        Ok(())
    }

    fn wait(&mut self, wait: Wait, ticks: Option<Expr>, span: Span) -> Lowered<Option<Expr>> {
        self.prepare(ticks.as_ref(), span)?;
        self.attempt(wait, ticks, |_| Ok(()))
    }

    /// With a timeout, it gives whether it has succeeded.
    fn attempt(
        &mut self,
        wait: Wait,
        ticks: Option<Expr>,
        mut on_success: impl FnMut(&mut Self) -> Lowered,
    ) -> Lowered<Option<Expr>> {
        let Some(ticks) = ticks else {
            self.emit(Action::Wait(wait, None));
            return on_success(self).map(|()| None);
        };
        let result = self.local(None, Type::Bool);
        self.either(
            |otherwise| Action::Wait(wait, Some((ticks, otherwise))),
            |this, succeeds| {
                if succeeds {
                    on_success(this)?;
                }
                this.emit(Action::Set(result, Expr::Number(succeeds.into())));
                Ok(())
            },
        )?;
        Ok(Some(Expr::Local(result)))
    }

    fn timed(&mut self, call: &'u Call, wait: fn(Cell) -> Wait) -> Lowered<Option<Expr>> {
        let cell = self.object(&call.arguments[0], call)?;
        let ticks = self.timeout(call)?;
        self.wait(wait(cell), ticks, call.name.span)
    }

    fn awaited(&mut self, call: &'u Call) -> Lowered<Option<Expr>> {
        let ticks = self.timeout(call)?;
        self.prepare(ticks.as_ref(), call.name.span)?;
        self.mode = Mode::Awaited;
        let condition = self.expression(&call.arguments[0])?;
        self.mode = Mode::Statement;
        self.attempt(Wait::Until(condition), ticks, |_| Ok(()))
    }

    fn unlock(&mut self, mutex: Cell, span: Span) {
        let is_own = Expr::binary(Binary::Equal, Expr::Load(mutex.clone()), Expr::Own);
        self.check(&is_own, None, FaultKind::Assertion, span, "it does not hold this mutex".to_owned());
        self.emit(Action::Store(mutex, Expr::Number(0)));
    }

    fn sleep(&mut self, call: &'u Call) -> Lowered<Option<Expr>> {
        let condition = self.object(&call.arguments[0], call)?;
        let mutex = self.object(&call.arguments[1], call)?;
        let ticks = self.timeout(call)?;
        self.prepare(None, call.name.span)?;
        self.unlock(mutex.clone(), call.arguments[1].span);
        let result = self.attempt(Wait::Notified(condition), ticks, |_| Ok(()))?;
        self.wait(Wait::Lock(mutex), None, call.name.span)?;
        Ok(result)
    }

    fn send(&mut self, call: &'u Call) -> Lowered<Option<Expr>> {
        let channel = self.object(&call.arguments[0], call)?;
        let mut message = Expr::Number(0);
        if let Some(expr) = call.arguments.get(1) {
            let declared = self.program.variables[channel.variable.index()].clone();
            message = self.expression(expr)?;
            message = self.converted(message, declared.ty, &declared.name, expr.span);
            message = if call.timeout.is_some() { self.keep(message) } else { self.steady(message) };
        }
        let ticks = self.timeout(call)?;
        self.wait(Wait::Send(channel, message), ticks, call.name.span)
    }

    /// Its variable is evaluated once the message is there.
    fn receive(&mut self, call: &'u Call) -> Lowered<Option<Expr>> {
        let channel = self.object(&call.arguments[0], call)?;
        let ticks = self.timeout(call)?;
        let message = self.local(None, self.program.variables[channel.variable.index()].ty);
        self.prepare(ticks.as_ref(), call.name.span)?;
        self.attempt(Wait::Receive(channel, message), ticks, |this| {
            let Some(written) = call.arguments.get(1) else { return Ok(()) };
            let target = this.target(written)?;
            this.store(target, Expr::Local(message), written.span)
        })
    }

    fn mask(&mut self, argument: Option<&'u tree::Expr>, is_masked: bool) -> Lowered {
        let routines = (0..self.program.routines.len()).map(RoutineId::new);
        let mut handlers =
            Vec::from_iter(routines.filter(|routine| self.program.routines[routine.index()].is_handler));
        if let Some(expr) = argument {
            self.require_declared(expr)?;
            let is_named = |handler: &RoutineId| match &expr.kind {
                ExprKind::Variable(name, None) => {
                    matches!(self.find(&name.text), Some(Meaning::Routine(named)) if named == *handler)
                }
                _ => false,
            };
            handlers.retain(is_named);
            if handlers.is_empty() {
                return refuse(expr.span, "this is no interrupt");
            }
        }
        self.enter(Phase::Synchronised);
        for handler in handlers {
            self.emit(Action::Mask(handler, is_masked));
        }
        Ok(())
    }
}
