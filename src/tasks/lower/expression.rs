//! Expressions, from left to right. An operand is kept in a temporary if the step may end before it is used.

use super::{Lowered, Lowering, Meaning, Mode, Phase, refuse};
use crate::diagnostic::Span;
use crate::tasks::ir::{Access, Action, Cell, Expr, FaultKind, LocalId, Range, Sort, Type, VariableId};
use crate::tasks::syntax::tree::{self, Binary, ExprKind, Name};

/// What an intermediate result must be sure to fit.
const INTERMEDIATE: Range = Range { low: -i64::MAX + 1, high: i64::MAX - 1 };
/// The most values of one `any`.
const CHOICE_LIMIT: i64 = 1 << 16;

/// What can be assigned to.
#[derive(Clone)]
pub enum Target {
    Local(LocalId),
    Cell(Cell),
}

impl<'u> Lowering<'u> {
    fn sort(&self, variable: VariableId) -> Sort {
        self.program.variables[variable.index()].sort
    }

    fn mentions(&self, expr: &tree::Expr, sort: Sort) -> bool {
        expr.any_part(&|part| match &part.kind {
            ExprKind::Variable(name, _) => matches!(self.find(&name.text), Some(Meaning::Variable(variable)) if self.sort(variable) == sort),
            _ => false,
        })
    }

    /// Whether it takes nodes of its own, or a new step.
    fn has_effects(&self, expr: &tree::Expr) -> bool {
        expr.any_part(&|part| matches!(part.kind, ExprKind::Call(_) | ExprKind::Any(_)))
            || self.mentions(expr, Sort::Volatile)
    }

    fn is_volatile(&self, value: &Expr) -> bool {
        value.loads(|variable| self.sort(variable) == Sort::Volatile)
    }

    /// Whether the later expression cannot be evaluated together with the value.
    fn parts(&self, value: &Expr, later: &tree::Expr) -> bool {
        self.mode == Mode::Statement
            && (self.has_effects(later) || self.is_volatile(value) && self.mentions(later, Sort::Plain))
    }

    /// A value that is needed after another expression.
    pub(super) fn across(&mut self, value: Expr, later: &tree::Expr) -> Expr {
        if self.parts(&value, later) { self.keep(value) } else { value }
    }

    pub(super) fn expression(&mut self, expr: &'u tree::Expr) -> Lowered<Expr> {
        self.spend()?;
        match &expr.kind {
            &ExprKind::Number(value) => Ok(Expr::Number(value)),
            ExprKind::Variable(name, index) => match (self.look_up(name)?, index) {
                (Meaning::Constant(value), None) => Ok(Expr::Number(value)),
                _ if self.mode == Mode::Constant => refuse(expr.span, "this must be a constant"),
                _ => {
                    let target = self.target(expr)?;
                    self.load(target, name)
                }
            },
            ExprKind::Not(inner) => Ok(self.expression(inner)?.negated()),
            ExprKind::Binary(operator @ (Binary::And | Binary::Or), parts) => self.logical(*operator, parts),
            ExprKind::Binary(operator, parts) => {
                let left = self.expression(&parts[0])?;
                self.arithmetic(*operator, left, &parts[1], expr.span)
            }
            ExprKind::Conditional(parts) => self.conditional(parts),
            _ if self.mode != Mode::Statement => {
                refuse(expr.span, "a constant, a formula or an `await` cannot call or choose")
            }
            ExprKind::Any(bounds) => {
                let range = self.constant_range(bounds)?;
                if range.high - range.low >= CHOICE_LIMIT {
                    return refuse(expr.span, format!("this has more than {CHOICE_LIMIT} values"));
                }
                let chosen = self.local(None, Type::Int(range));
                self.emit(Action::Choose(chosen, range));
                Ok(Expr::Local(chosen))
            }
            ExprKind::Call(call) => match self.call(call)? {
                Some(value) => Ok(value),
                None => refuse(expr.span, format!("`{}` has no value here", call.name.text)),
            },
        }
    }

    pub(super) fn arithmetic(
        &mut self,
        operator: Binary,
        left: Expr,
        right: &'u tree::Expr,
        span: Span,
    ) -> Lowered<Expr> {
        let left = self.across(left, right);
        let right = self.expression(right)?;
        if matches!(operator, Binary::Divide | Binary::Remainder) {
            self.check(&right, None, FaultKind::Overflow, span, "this divides by zero".to_owned());
        }
        let value = Expr::binary(operator, left, right);
        if !INTERMEDIATE.includes(self.program.range(&value)) {
            return refuse(span, "this may need more than 64 bits; give its variables narrower ranges");
        }
        Ok(value)
    }

    fn guarded(&mut self, guard: Expr, expr: &'u tree::Expr) -> Lowered<Expr> {
        self.guards.push(guard);
        let value = self.expression(expr);
        self.guards.pop();
        value
    }

    fn logical(&mut self, operator: Binary, [left, right]: &'u [tree::Expr; 2]) -> Lowered<Expr> {
        let left = self.expression(left)?;
        let is_and = operator == Binary::And;
        if !self.parts(&left, right) {
            let guard = if is_and { left.clone() } else { left.clone().negated() };
            let right = self.guarded(guard, right)?;
            return Ok(match left {
                Expr::Number(value) if (value != 0) != is_and => Expr::Number((!is_and).into()),
                left => Expr::binary(operator, left, right),
            });
        }
        let result = self.local(None, Type::Bool);
        self.either(
            |otherwise| Action::Branch(left, otherwise),
            |this, holds| {
                let value =
                    if holds == is_and { this.expression(right)? } else { Expr::Number(holds.into()) };
                let value = this.converted(value, Type::Bool, "", right.span);
                this.emit(Action::Set(result, value));
                Ok(())
            },
        )?;
        Ok(Expr::Local(result))
    }

    fn conditional(&mut self, [condition, then, otherwise]: &'u [tree::Expr; 3]) -> Lowered<Expr> {
        let condition = self.expression(condition)?;
        if !self.parts(&condition, then) && !self.parts(&condition, otherwise) {
            let sides = [
                self.guarded(condition.clone(), then)?,
                self.guarded(condition.clone().negated(), otherwise)?,
            ];
            let [then, otherwise] = sides;
            return Ok(match condition {
                Expr::Number(0) => otherwise,
                Expr::Number(_) => then,
                condition => Expr::Conditional([condition, then, otherwise].into()),
            });
        }
        let result = self.local(None, Type::Bool);
        let mut ranges = Vec::new();
        self.either(
            |other| Action::Branch(condition, other),
            |this, holds| {
                let value = this.expression(if holds { then } else { otherwise })?;
                ranges.push(this.program.range(&value));
                this.emit(Action::Set(result, value));
                Ok(())
            },
        )?;
        let range = Range::spanning(&[ranges[0].low, ranges[0].high, ranges[1].low, ranges[1].high]);
        self.program.locals[result.index()].ty = Type::Int(range);
        Ok(Expr::Local(result))
    }

    /// The index has been checked.
    pub(super) fn element(&self, variable: VariableId, mut index: Option<Expr>) -> Cell {
        if let Sort::Private(length) = self.sort(variable)
            && let Some((_, id)) = self.program.routines[self.routine.index()].instances
        {
            let start = Expr::binary(Binary::Multiply, Expr::Local(id), Expr::Number(length));
            index = index.map(|index| Expr::binary(Binary::Add, start, index));
        }
        Cell { variable, index: index.map(Box::new) }
    }

    /// Of any sort of variable.
    pub(super) fn cell(
        &mut self,
        variable: VariableId,
        name: &Name,
        index: Option<&'u tree::Expr>,
    ) -> Lowered<Cell> {
        let declared = &self.program.variables[variable.index()];
        let length =
            if let Sort::Private(length) = declared.sort { length } else { declared.initial.len() as i64 };
        let expr = match (declared.is_array, index) {
            (true, Some(expr)) => expr,
            (false, None) => return Ok(self.element(variable, None)),
            (true, None) => {
                return refuse(name.span, format!("`{}` is an array, and needs an index", name.text));
            }
            (false, Some(_)) => return refuse(name.span, format!("`{}` is no array", name.text)),
        };
        let mut index = self.expression(expr)?;
        let range = Range { low: 0, high: length - 1 };
        let message = format!("{{}} is no index of {}, which has {range}", name.text);
        self.check(&index, Some(range), FaultKind::Overflow, expr.span, message);
        let is_plain = matches!(self.sort(variable), Sort::Plain | Sort::Private(_));
        if self.mode == Mode::Statement && (!is_plain || self.is_volatile(&index)) {
            index = self.steady(index);
        }
        Ok(self.element(variable, Some(index)))
    }

    pub(super) fn target(&mut self, expr: &'u tree::Expr) -> Lowered<Target> {
        let ExprKind::Variable(name, index) = &expr.kind else {
            return refuse(expr.span, "this is no variable");
        };
        match self.look_up(name)? {
            Meaning::Local(local) if index.is_none() => Ok(Target::Local(local)),
            Meaning::Local(_) => refuse(name.span, format!("`{}` is no array", name.text)),
            Meaning::Variable(variable)
                if matches!(self.sort(variable), Sort::Plain | Sort::Volatile | Sort::Private(_)) =>
            {
                self.cell(variable, name, index.as_deref()).map(Target::Cell)
            }
            _ => refuse(name.span, format!("`{}` is no variable", name.text)),
        }
    }

    /// The same element, whatever happens before it is used.
    pub(super) fn fixed(&mut self, target: Target, later: &tree::Expr) -> Target {
        let Target::Cell(Cell { variable, index: Some(index) }) = target else { return target };
        let index = if self.has_effects(later) { self.keep(*index) } else { self.steady(*index) };
        Target::Cell(Cell { variable, index: Some(index.into()) })
    }

    fn access(&mut self, cell: &Cell, writes: bool) {
        match self.sort(cell.variable) {
            Sort::Volatile => self.enter(Phase::Synchronised),
            Sort::Plain => {
                self.enter(Phase::Plain);
                let guard = self.guard();
                self.accesses.push(Access { guard, cell: cell.clone(), writes, is_atomic: self.is_atomic });
            }
            _ => {}
        }
    }

    pub(super) fn load(&mut self, target: Target, name: &Name) -> Lowered<Expr> {
        let cell = match target {
            Target::Local(local) => return Ok(Expr::Local(local)),
            Target::Cell(cell) => cell,
        };
        match self.mode {
            Mode::Statement => self.access(&cell, false),
            Mode::Awaited if self.sort(cell.variable) == Sort::Plain => {
                return refuse(
                    name.span,
                    format!("`await` reads `{}` while others write it, so declare it `volatile`", name.text),
                );
            }
            _ => {}
        }
        Ok(Expr::Load(cell))
    }

    pub(super) fn store(&mut self, target: Target, value: Expr, span: Span) -> Lowered {
        match target {
            Target::Local(local) => {
                let declared = self.program.locals[local.index()].clone();
                if self.program.routines[self.routine.index()]
                    .instances
                    .is_some_and(|instances| instances.1 == local)
                {
                    return refuse(span, "`id` cannot be changed");
                }
                let value = self.converted(
                    value,
                    declared.ty,
                    declared.name.as_deref().unwrap_or("the result"),
                    span,
                );
                self.emit(Action::Set(local, value));
            }
            Target::Cell(cell) => {
                let declared = &self.program.variables[cell.variable.index()];
                let (name, sort, ty) = (declared.name.clone(), declared.sort, declared.ty);
                let mut value = self.converted(value, ty, &name, span);
                if !self.is_atomic && (sort == Sort::Volatile || self.phase == Phase::Synchronised) {
                    value = self.steady(value);
                }
                self.access(&cell, true);
                self.emit(Action::Store(cell, value));
            }
        }
        Ok(())
    }
}
