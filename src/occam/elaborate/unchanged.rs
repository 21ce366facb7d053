//! INITIAL variables that are never changed, where a size needs a constant.
//!
//! A size that depends on one ends the attempt. The next reads it as its first value, and checks afterwards that
//! nothing else writes it.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::{Done, Elaborator};
use crate::diagnostic::{Diagnostic, Span};
use crate::occam::Failure;
use crate::occam::evaluate::{Evaluator, Sparse};
use crate::occam::expr::Expr;
use crate::occam::interval::Interval;
use crate::occam::ir::{CellId, ChannelId, Purpose};

/// The most parts of an expression that is searched for such variables.
const SEARCH_LIMIT: usize = 1000;

impl<'t> Elaborator<'t, '_, '_> {
    /// Asks the next attempt to read the variables behind a size as constants, if that would make it one.
    pub(super) fn wish_constant(&mut self, size: &Expr, span: Span) -> Done {
        let mut pending = vec![size];
        let mut variables = Vec::new();
        let mut room = SEARCH_LIMIT;
        while let Some(expr) = pending.pop() {
            if !expr.fits(&mut room) {
                return Ok(());
            }
            let mut cells = Vec::new();
            expr.cells(&mut |cell| cells.push(cell));
            for cell in cells {
                let Some(first) = self.first_values.get(&cell) else { return Ok(()) };
                variables.push(self.program.variable_of(cell));
                pending.push(first);
            }
        }
        if let Some(variable) = variables.iter().find(|it| self.hints.changed.contains(&it.span)) {
            let message = format!("this size must be constant, but `{}` is changed", variable.name);
            return Err(Failure::Unmodelled(Diagnostic::at(span, message), None));
        }
        self.hints.unchanged.extend(variables.iter().map(|variable| variable.span));
        Ok(())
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

    /// The variables that were read as constants, wrongly.
    pub(super) fn changed_constants(&self) -> FxHashSet<Span> {
        if self.hints.unchanged.is_empty() {
            return FxHashSet::default();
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
        writes.retain(|&cell, count| *count > 1 && self.unchanged_value(cell).is_some());
        writes.into_keys().map(|cell| self.program.variable_of(cell).span).collect()
    }
}
