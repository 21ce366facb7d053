//! The types of the operands of process operators.

use super::Checker;
use super::table::*;
use crate::cspm::program::*;
use crate::diagnostic::Span;

impl<'p> Checker<'p> {
    pub fn process(&mut self, expr: ExprId) {
        let program = self.program;
        let events = self.table.set(Type::EVENT);
        match &program[expr].kind {
            ExprKind::Prefix { event, fields, then } => {
                self.prefix(*event, fields);
                for duration in program[expr]
                    .timed
                    .and_then(|section| program.timed[section.index()].duration)
                    .into_iter()
                {
                    self.duration(duration);
                }
                self.check(*then, Type::PROC);
            }
            &ExprKind::Guard(condition, process) => {
                self.check(condition, Type::BOOL);
                self.check(process, Type::PROC);
            }
            ExprKind::Compose(composition, left, right) => {
                self.all(&[*left, *right], Type::PROC);
                match *composition {
                    Composition::Throw(set)
                    | Composition::Shared(set)
                    | Composition::SynchronisingExternal(set)
                    | Composition::SynchronisingInterrupt(set) => {
                        self.check(set, events);
                    }
                    Composition::Alphabetised(left, right) => _ = self.all(&[left, right], events),
                    Composition::Linked(ref links) => self.pairs(links),
                    _ => {}
                }
            }
            &(ExprKind::Hide(process, set) | ExprKind::Project(process, set)) => {
                self.check(process, Type::PROC);
                self.check(set, events);
            }
            ExprKind::Rename(process, renaming) => {
                self.check(*process, Type::PROC);
                self.pairs(renaming);
            }
            ExprKind::Replicated(replication, statements, body) => {
                let is_ordered = matches!(replication, Replication::Sequence | Replication::Linked(_));
                self.statements(statements, if is_ordered { Form::Seq } else { Form::Set });
                match *replication {
                    Replication::Shared(set)
                    | Replication::SynchronisingExternal(set)
                    | Replication::Alphabetised(set) => self.check(set, events),
                    Replication::Linked(ref links) => self.pairs(links),
                    _ => {}
                }
                self.check(*body, Type::PROC);
            }
            _ => unreachable!("every other expression has a rule of its own"),
        }
    }

    pub fn duration(&mut self, duration: ExprId) {
        if self.exprs[duration.index()] == Type::NOTHING {
            let int = self.table.int();
            let function = self.table.function(&[Type::EVENT], int);
            self.check(duration, function);
        }
    }

    fn prefix(&mut self, event: ExprId, fields: &'p [Field]) {
        let mut pieces = vec![self.infer(event)];
        let mut span = self.program[event].span;
        let mut constant = None;
        for field in fields {
            let last = match field {
                Field::Output(value) => {
                    pieces.push(self.infer(*value));
                    self.program[*value].span
                }
                Field::Input { pattern, restriction: Some(set), .. } => {
                    let member = self.member_of(*set, Form::Set);
                    self.attempt(self.program[*set].span, |table| table.demand(member, COMPLETE));
                    self.check_pattern(pattern, member);
                    pieces.push(member);
                    self.program[*set].span
                }
                Field::Input { pattern, .. } => {
                    pieces.extend(pattern.pieces().iter().map(|piece| self.piece(piece)));
                    if let PatternKind::Constant(symbol) = pattern.kind {
                        constant = Some(symbol);
                    }
                    pattern.span
                }
            };
            span = Span { end: last.end, ..span };
        }
        let found = self.table.dots(&pieces);
        let errors = self.errors.len();
        self.expect(span, found, Type::EVENT, |error| {
            error.note("a prefix must make one whole event, with no field missing or to spare")
        });
        if let Some(symbol) = constant
            && self.errors.len() > errors
        {
            let error = self.errors.remove(errors);
            self.errors.push(self.not_a_variable(error, symbol));
        }
    }

    fn pairs(&mut self, pairs: &'p Pairs) {
        self.statements(&pairs.statements, Form::Set);
        for &(left, right) in &pairs.pairs {
            let fields = self.table.fresh(OPTIONAL);
            let side = self.table.dotable(&[fields], Type::EVENT);
            self.all(&[left, right], side);
        }
    }
}
