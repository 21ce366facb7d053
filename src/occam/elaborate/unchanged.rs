//! INITIAL variables that are never changed, where a size needs a constant.
//!
//! A size that depends on one ends the attempt. The next reads it as its first value, and checks afterwards that
//! nothing else writes it.

use std::collections::BTreeMap;

use super::{Done, Elaborator, refuse};
use crate::diagnostic::Span;
use crate::occam::evaluate::{Evaluator, Sparse};
use crate::occam::expr::Expr;
use crate::occam::interval::Interval;
use crate::occam::ir::{CellId, ChannelId, Purpose};

/// The most parts of an expression that is searched for such variables.
const SEARCH_LIMIT: usize = 1000;

impl<'t> Elaborator<'t, '_, '_> {
    /// Asks the next attempt to read the variables behind a size as constants, if that would make it one.
    pub(super) fn wish_constant(&mut self, size: &Expr, span: Span) {
        let mut pending = vec![size];
        let mut variables = Vec::new();
        let mut room = SEARCH_LIMIT;
        while let Some(expr) = pending.pop() {
            if !expr.fits(&mut room) {
                return;
            }
            let mut cells = Vec::new();
            expr.cells(&mut |cell| cells.push(cell));
            for cell in cells {
                let Some(first) = self.first_values.get(&cell) else { return };
                variables.push(self.program.variable_of(cell).span);
                pending.push(first);
            }
        }
        for variable in variables {
            self.hints.unchanged.entry(variable).or_insert(span);
        }
    }

    fn unchanged_value(&self, cell: CellId) -> Option<i64> {
        self.hints.unchanged.get(&self.program.variable_of(cell).span)?;
        self.first_values.get(&cell)?.constant()
    }

    /// A constant, if the expression reads only such variables.
    pub(super) fn simplified(&self, value: Expr) -> Expr {
        if self.hints.unchanged.is_empty() || !value.fits(&mut { SEARCH_LIMIT }) {
            return value;
        }
        let mut known = BTreeMap::new();
        value.cells(&mut |cell| _ = known.insert(cell, self.unchanged_value(cell)));
        let store = known.into_iter().map(|(cell, value)| Some((cell, Interval::point(value?))));
        let store = store.collect::<Option<Vec<_>>>().filter(|store| !store.is_empty());
        let constant = store.and_then(|store| Evaluator::new(&self.program, &Sparse(store)).exactly(&value));
        constant.map_or(value, Expr::Constant)
    }

    pub(super) fn check_unchanged(&self) -> Done {
        if self.hints.unchanged.is_empty() {
            return Ok(());
        }
        let mut writes: BTreeMap<CellId, usize> = BTreeMap::new();
        for node in &self.program.nodes {
            // The start and the end of a branch only hand values over.
            let channels = node.action.guards().iter().filter_map(|guard| guard.offer.channel());
            if channels.flat_map(ChannelId::all_of).any(|it| self.program[it].purpose == Purpose::Bookkeeping)
            {
                continue;
            }
            node.action.visit(&mut |expr, is_target| {
                if is_target {
                    expr.targets(&mut |cell| *writes.entry(cell).or_default() += 1);
                }
            });
        }
        let changed =
            writes.into_iter().find(|&(cell, count)| count > 1 && self.unchanged_value(cell).is_some());
        changed.map_or(Ok(()), |(cell, _)| {
            let variable = self.program.variable_of(cell);
            let message = format!("this size must be constant, but `{}` is changed", variable.name);
            refuse(self.hints.unchanged[&variable.span], message)
        })
    }
}
