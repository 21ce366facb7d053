//! Process expressions as the way to their states. It follows `Evaluator::build`.

use super::{DirectCall, Lowering};
use crate::cspm::builtin::Builtin;
use crate::cspm::compiled::code::{Code, Operand, Process, Source};
use crate::cspm::compiled::word::{Header, Kind};
use crate::cspm::eval::value::Value;
use crate::cspm::program::*;
use crate::cspm::visit::Part;

impl<'p> Lowering<'_, 'p> {
    pub(super) fn process(&mut self, expr: ExprId) -> Process {
        if let Some(header) = self.state_header(expr) {
            return Process::State(header, self.inputs(Source::Expr(expr), &[]));
        }
        let process = self.nested(1, |this| this.unfolding(expr)).flatten();
        process.unwrap_or_else(|| Process::Interpret(self.question(expr)))
    }

    /// If the expression is a state as it stands. Its items are then its live variables.
    fn state_header(&mut self, expr: ExprId) -> Option<Header> {
        let is_untimed = self.program[expr].timed.is_none();
        let kind = match &self.program[expr].kind {
            ExprKind::Builtin(Builtin::Stop) if is_untimed => return Some(Header::STOP),
            ExprKind::Builtin(Builtin::Skip) if is_untimed => return Some(Header::SKIP),
            ExprKind::Prefix { .. } if self.evaluator.is_compiled_prefix(expr) => Kind::Choice,
            ExprKind::Compose(Composition::External, ..)
            | ExprKind::Replicated(Replication::External, ..) => {
                self.evaluator.plain(expr).map(|_| Kind::Choice)?
            }
            ExprKind::Compose(Composition::Internal, ..) => Kind::Internal,
            ExprKind::Replicated(Replication::Internal, statements, _)
                if statements.len() < super::NESTING_LIMIT =>
            {
                Kind::Internal
            }
            _ => return None,
        };
        Some(Header::new(kind, self.program.entry(Source::Expr(expr)).0, self.evaluator.live(expr).len()))
    }

    /// `None` leaves it to the interpreter.
    fn unfolding(&mut self, expr: ExprId) -> Option<Process> {
        if let Some(call) = self.evaluator.direct_call(expr) {
            return Some(self.inlined(&call).unwrap_or_else(|| {
                let (entry, inputs) = self.call(&call);
                Process::Call(entry, inputs)
            }));
        }
        let Expr { kind, timed, .. } = &self.program[expr];
        Some(match *kind {
            ExprKind::If(condition, yes, no) => {
                Process::If(Box::new((self.value(condition), self.process(yes), self.process(no))))
            }
            ExprKind::Guard(condition, process) => {
                let stop = Value::Process(self.evaluator.constant_process(Builtin::Stop, *timed));
                let stop = Process::Value(Code::Constant(self.evaluator.import(&stop, self.store)));
                Process::If(Box::new((self.value(condition), self.process(process), stop)))
            }
            ExprKind::Let(ref declarations, body) => {
                Process::Let(self.enter(expr, declarations), Box::new(self.process(body)))
            }
            ExprKind::Compose(ref composition, ..) => self.composition(expr, composition)?,
            ExprKind::Hide(process, set) | ExprKind::Project(process, set) => {
                self.operator(expr, vec![Part::Expr(set)], |this| {
                    vec![Operand::Running(this.process(process))]
                })
            }
            ExprKind::Rename(process, ref pairs) => {
                let mut parts = Vec::new();
                pairs.parts(&mut |part| parts.push(part));
                self.operator(expr, parts, |this| vec![Operand::Running(this.process(process))])
            }
            ExprKind::Replicated(ref replication, ref statements, body) => {
                let kind = match (replication, timed) {
                    (Replication::External, None) => Kind::External,
                    (Replication::Interleave, None) => Kind::Interleave,
                    _ => return None,
                };
                let question = self.question(expr);
                self.nested(statements.len(), |this| {
                    Process::Replicated(
                        kind,
                        this.statements(statements),
                        Box::new(this.process(body)),
                        question,
                    )
                })?
            }
            ExprKind::Prefix { .. } => return None,
            _ => Process::Value(self.value(expr)),
        })
    }

    /// A call that leads straight to a state needs no frame of its own.
    fn inlined(&mut self, call: &DirectCall) -> Option<Process> {
        if self.evaluator.clause_count(call.definition) > 1 {
            return None;
        }
        let bodies = self.evaluator.bodies(Source::Definition(call.definition));
        let [(parameters, body)] = &bodies[..] else { return None };
        if !parameters
            .iter()
            .all(|parameter| matches!(parameter.kind, PatternKind::Variable(_) | PatternKind::Wildcard))
        {
            return None;
        }
        let header = self.state_header(*body)?;
        let mut items = Vec::new();
        for &variable in self.evaluator.live(*body).clone().iter() {
            let is_this = |parameter: &&Pattern| matches!(parameter.kind, PatternKind::Variable(bound) if bound == variable);
            items.push(match parameters.iter().position(is_this) {
                Some(position) => self.value(call.arguments[position]),
                None => Code::Slot(self.variables[&variable]),
            });
        }
        Some(Process::State(header, items.into()))
    }

    fn composition(&mut self, expr: ExprId, composition: &Composition) -> Option<Process> {
        let is_timed = self.program[expr].timed.is_some();
        let (kind, set) = match *composition {
            Composition::External if is_timed => (Kind::SynchronisingExternal, None),
            Composition::Interleave if is_timed => (Kind::Shared, None),
            Composition::Interrupt if is_timed => (Kind::SynchronisingInterrupt, None),
            Composition::External => (Kind::External, None),
            Composition::Interleave => (Kind::Interleave, None),
            Composition::Interrupt => (Kind::Interrupt, None),
            Composition::Slide => (Kind::Slide, None),
            Composition::Sequence => (Kind::Sequence, None),
            Composition::Throw(set) => (Kind::Throw, Some(set)),
            Composition::Shared(set) => (Kind::Shared, Some(set)),
            Composition::SynchronisingExternal(set) => (Kind::SynchronisingExternal, Some(set)),
            Composition::SynchronisingInterrupt(set) => (Kind::SynchronisingInterrupt, Some(set)),
            Composition::Internal | Composition::Alphabetised(..) | Composition::Linked(_) => return None,
        };
        let written = self.program.operands(expr);
        let operands = |this: &mut Self| -> Vec<Operand> {
            let operand = |(position, operand)| {
                if kind.runs(position) {
                    Operand::Running(this.process(operand))
                } else {
                    Operand::Waiting(this.value(operand))
                }
            };
            written.into_iter().enumerate().map(operand).collect()
        };
        Some(if set.is_some() || is_timed {
            self.operator(expr, set.map(Part::Expr).into_iter().collect(), operands)
        } else {
            Process::Operator(Ok(Header::new(kind, 0, 0)), operands(self).into())
        })
    }

    /// An operator that depends on these parts of the expression.
    fn operator(
        &mut self,
        expr: ExprId,
        parts: Vec<Part<'p>>,
        operands: impl FnOnce(&mut Self) -> Vec<Operand>,
    ) -> Process {
        let live = self.evaluator.live_in(parts);
        Process::Operator(Err(self.question_on(expr, &live)), operands(self).into())
    }
}
