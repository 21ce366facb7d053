//! Recursion. It is inlined as far as constants end it. Otherwise, if it only computes, it is summarised.
//!
//! In a summary the outermost call is inlined as usual. A call inside that runs the body on unknown arguments, so it
//! stands for every deeper call and shows any STOP of theirs. The calls inside that one only return.

use super::call::Callee;
use super::data::{Data, Type};
use super::{Done, Elaborator, unsupported};
use crate::diagnostic::Span;
use crate::occam::expr::{Expr, Scalar};
use crate::occam::ir::{Action, Role};
use crate::occam::syntax::tree::{Formal, Kind, Routine};

const DEPTH_LIMIT: usize = 256;

fn unbounded<T>(span: Span) -> Done<T> {
    unsupported(span, &format!("recursion that constants do not end within {DEPTH_LIMIT} calls"))
}

fn has_open_size(kind: &Kind) -> bool {
    matches!(kind, Kind::Array { size, element } if size.is_none() || has_open_size(element))
}

impl<'t> Elaborator<'t, '_, '_> {
    /// Notes a call of a RECURSIVE routine, for the rest of the scope.
    pub(super) fn descend(&mut self, routine: &Routine, span: Span) -> Done {
        if self.context.recursion.len() == DEPTH_LIMIT {
            self.hints.summarised.insert(routine.name.span);
            return unbounded(span);
        }
        self.context.recursion = self.context.recursion.iter().copied().chain([routine.name.span]).collect();
        Ok(())
    }

    fn depth_in(&self, routine: &Routine) -> usize {
        self.context.recursion.iter().filter(|span| **span == routine.name.span).count()
    }

    pub(super) fn is_summarised(&self, routine: &Routine) -> bool {
        self.hints.summarised.contains(&routine.name.span) && self.depth_in(routine) > 0
    }

    /// Stands for a call inside the routine itself. `body` inlines it. The results of a FUNCTION are not known.
    pub(super) fn summary(
        &mut self,
        callee: &Callee<'t>,
        actuals: &[Data],
        span: Span,
        body: impl FnOnce(&mut Self, Vec<Data>) -> Done,
    ) -> Done {
        let formals = &callee.routine.formals;
        // Through another RECURSIVE routine this one may be defined afresh, with other free names.
        let own = callee.routine.name.span;
        let is_direct =
            self.context.recursion.iter().skip_while(|span| **span != own).all(|span| *span == own);
        if !is_direct || !actuals.iter().all(|data| data.of.is_plain()) {
            return unbounded(span);
        }
        // It may never return, and so no concrete run gets past it.
        let again = self.here;
        let arms = vec![(Expr::arbitrary(Scalar::Bool), again)];
        self.emit(span, |otherwise| Action::Branch { arms, otherwise, region: 0..0 })?;
        if self.depth_in(callee.routine) == 1 {
            let (first_node, first_cell) = (self.here.index(), self.program.cells.len());
            let unknown =
                formals.iter().zip(actuals).map(|(formal, data)| self.any_argument(formal, data, span));
            let unknown = unknown.collect::<Done<_>>()?;
            self.scoped(|this| body(this, unknown))?;
            if !self.only_computes(first_node, first_cell) {
                return unbounded(span);
            }
        }
        let mut forgotten = Vec::new();
        for (formal, data) in formals.iter().zip(actuals) {
            if data.may_change_as(formal) {
                forgotten.extend(data.present().into_iter().map(|cell| (cell, Expr::Unknown)));
            }
        }
        self.assign(forgotten, span)
    }

    fn any_argument(&mut self, formal: &'t Formal, actual: &Data, span: Span) -> Done<Data> {
        let alias = actual.alias.clone();
        if let (Some(Kind::Array { element: kind, .. }), Some(element)) = (&formal.kind, actual.of.element())
        {
            // The next call may be given rows of another size.
            if has_open_size(kind) {
                return unbounded(span);
            }
            if let Some(Kind::Array { size: None, .. }) = formal.kind {
                return Ok(Data { alias, ..Data::view(element, Expr::arbitrary(Scalar::Int), true) });
            }
        }
        if matches!(actual.of, Type::Array(..)) && actual.count.is_some() {
            return unbounded(span);
        }
        let data = self.allocate(&formal.name, &actual.of, Role::Declared)?;
        self.assign(data.all().map(|cell| (cell, Expr::Unknown)).collect(), span)?;
        Ok(Data { alias, ..data })
    }

    /// Whether the latest nodes neither communicate nor change a cell that is older than they are.
    fn only_computes(&self, first_node: usize, first_cell: usize) -> bool {
        self.program.nodes[first_node..].iter().all(|node| {
            let mut is_own = node.action.guards().is_empty();
            node.action.visit(&mut |expr, is_target| {
                if is_target {
                    expr.targets(&mut |cell| is_own &= cell.index() >= first_cell);
                }
            });
            is_own
        })
    }
}
