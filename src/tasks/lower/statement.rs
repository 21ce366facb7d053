//! Statements, and the calls of the program's own functions.

use super::expression::Target;
use super::{Frame, Lowered, Lowering, Meaning, Phase, refuse};
use crate::diagnostic::counted;
use crate::tasks::ir::{Action, Expr, FaultKind, NodeId};
use crate::tasks::syntax::tree::{self, Call, ExprKind, Function, Loop, Statement, StatementKind};

/// The most calls inside one another.
const CALL_LIMIT: usize = 50;

impl<'u> Lowering<'u> {
    pub(super) fn block(&mut self, statements: &'u [Statement]) -> Lowered {
        let outer = self.frame().scope.len();
        statements.iter().try_for_each(|statement| self.statement(statement))?;
        self.frame().scope.truncate(outer);
        Ok(())
    }

    fn inner(&mut self, statement: &'u Statement) -> Lowered {
        self.block(std::slice::from_ref(statement))
    }

    /// What follows cannot be reached.
    fn leave(&mut self, target: NodeId) {
        let unreached = self.label();
        self.jump(target, unreached);
    }

    fn statement(&mut self, Statement { kind, span }: &'u Statement) -> Lowered {
        // All of an `atomic` is one statement.
        if !self.is_atomic {
            self.statement = *span;
        }
        self.spend()?;
        self.pause();
        match kind {
            StatementKind::Declare(ty, declarators) => {
                let ty = self.ty(ty)?;
                declarators.iter().try_for_each(|declarator| self.declare_local(ty, declarator))?;
            }
            StatementKind::Assign(written, operator, right) => {
                let target = self.target(written)?;
                let target = self.fixed(target, right);
                let value = match (operator, &written.kind) {
                    (Some(operator), ExprKind::Variable(name, _)) => {
                        let old = self.load(target.clone(), name)?;
                        self.arithmetic(*operator, old, right, *span)?
                    }
                    _ => self.expression(right)?,
                };
                self.store(target, value, *span)?;
            }
            StatementKind::Call(call) => _ = self.call(call)?,
            StatementKind::If(condition, then, otherwise) => {
                let condition = self.expression(condition)?;
                self.branch(condition, |this, holds| match (holds, otherwise) {
                    (true, _) => this.inner(then),
                    (false, Some(otherwise)) => this.inner(otherwise),
                    (false, None) => Ok(()),
                })?;
            }
            StatementKind::Loop(_) if self.is_atomic => {
                return refuse(*span, "there can be no loop inside `atomic`");
            }
            StatementKind::Loop(repeated) => self.repeat(repeated)?,
            StatementKind::Break | StatementKind::Continue => {
                let Some(&(exit, again)) = self.frame().loops.last() else {
                    return refuse(*span, "this is not inside a loop");
                };
                self.leave(if matches!(kind, StatementKind::Break) { exit } else { again });
            }
            StatementKind::Return(value) => {
                match (self.frame().result, value) {
                    (Some(result), Some(expr)) => {
                        let value = self.expression(expr)?;
                        self.store(Target::Local(result), value, expr.span)?;
                    }
                    (None, None) => {}
                    (Some(_), None) => return refuse(*span, "this must return a value"),
                    (None, Some(_)) => return refuse(*span, "this cannot return a value"),
                }
                let exit = self.frame().exit;
                self.leave(exit);
            }
            StatementKind::Block(statements) => self.block(statements)?,
            StatementKind::Atomic(statements) => {
                self.program.routines[self.routine.index()].has_atomic = true;
                let outer = std::mem::replace(&mut self.is_atomic, true);
                self.block(statements)?;
                self.is_atomic = outer;
            }
        }
        Ok(())
    }

    /// A constant condition costs no step.
    fn branch(&mut self, condition: Expr, side: impl FnMut(&mut Self, bool) -> Lowered) -> Lowered {
        let start = self.current;
        let is_constant = matches!(condition, Expr::Number(_));
        self.either(|otherwise| Action::Branch(condition, otherwise), side)?;
        let node = &mut self.program.nodes[start.index()];
        if let (true, Action::Branch(condition, otherwise)) = (is_constant, &node.action) {
            node.next = if *condition == Expr::Number(0) { *otherwise } else { node.next };
            node.action = Action::Jump;
        }
        Ok(())
    }

    fn repeat(&mut self, Loop { head, condition, tests_first, body, step }: &'u Loop) -> Lowered {
        let [test, start, again, exit] = [(); 4].map(|()| self.label());
        self.jump(if *tests_first { test } else { start }, test);
        self.statement = *head;
        self.test(condition, start, exit)?;
        self.current = start;
        self.frame().loops.push((exit, again));
        self.inner(body)?;
        self.frame().loops.pop();
        self.jump(again, again);
        step.iter().try_for_each(|step| self.inner(step))?;
        self.jump(test, exit);
        self.phase = Phase::Synchronised;
        Ok(())
    }

    fn test(&mut self, condition: &'u tree::Expr, start: NodeId, exit: NodeId) -> Lowered {
        self.pause();
        let condition = self.expression(condition)?;
        self.branch(condition, |this, holds| {
            this.leave(if holds { start } else { exit });
            Ok(())
        })
    }

    pub(super) fn inline(&mut self, function: &'u Function, call: &'u Call) -> Lowered<Option<Expr>> {
        let Function { name, result, parameters, body } = function;
        if call.arguments.len() != parameters.len() {
            return refuse(
                call.name.span,
                format!("`{}` takes {}", name.text, counted(parameters.len() as u64, "argument")),
            );
        }
        if self.frames.iter().any(|frame| frame.name == name.text) {
            return refuse(call.name.span, "a function cannot call itself, directly or through others");
        }
        if self.frames.len() > CALL_LIMIT {
            return refuse(call.name.span, format!("calls are nested more than {CALL_LIMIT} deep"));
        }
        self.spend()?;
        // The types are read in the function's scope, and the arguments in the caller's.
        let exit = self.label();
        self.frames.push(Frame {
            name: &name.text,
            scope: Vec::new(),
            result: None,
            exit,
            loops: Vec::new(),
        });
        let mut locals = Vec::new();
        for (ty, parameter) in parameters {
            let ty = self.ty(ty)?;
            locals.push(self.local(Some(&parameter.text), ty));
        }
        let result = result.as_ref().map(|ty| self.ty(ty)).transpose()?.map(|ty| self.local(None, ty));
        let mut frame = self.frames.pop().expect("it has just been pushed");
        for ((&local, argument), (_, parameter)) in locals.iter().zip(&call.arguments).zip(parameters) {
            let value = self.expression(argument)?;
            self.store(Target::Local(local), value, argument.span)?;
            frame.scope.push((&parameter.text, Meaning::Local(local)));
        }
        let caller = self.statement;
        self.frames.push(Frame { result, ..frame });
        self.block(&body.statements)?;
        self.frames.pop();
        if let Some(result) = result {
            let message = format!("{} ends without a value", name.text);
            self.check(&Expr::Number(0), None, FaultKind::Assertion, body.end, message);
            self.emit(Action::Set(result, Expr::Number(0)));
        }
        self.statement = caller;
        self.jump(exit, exit);
        // Any of its statements may have been the last.
        self.phase = if self.is_atomic { self.phase } else { Phase::Synchronised };
        Ok(result.map(Expr::Local))
    }
}
