//! A shift is counted where the text names it. These are the ways in which one mention can be used many times over.

use super::{Obstacle, Reader, SHIFT_LIMIT};
use crate::cspm::program::{Declaration, ExprId, ExprKind, Statement, SymbolId};
use crate::cspm::types::{Holder, Selector, SortId};

impl Reader<'_, '_> {
    /// How many steps of one relation a comprehension can chain. With `x`, `y` and `z` it can ask that both of
    /// `{(x, y), (y, z)}` are in it, which doubles the distance.
    pub(super) fn chain_length(&mut self, comprehension: ExprId, statements: &[Statement]) -> u64 {
        let mut variables = self.evaluator.live(comprehension).to_vec();
        for statement in statements {
            if let Statement::Generator(pattern, _) = statement {
                variables.extend(pattern.variables());
            }
        }
        let widths = variables.into_iter().map(|it| self.width(self.sorts.of_variable(it), &mut Vec::new()));
        widths.sum::<u64>().max(2) - 1
    }

    /// The most indices in one value, apart from its collections. `open` has the types that it lies within.
    fn width(&self, sort: SortId, open: &mut Vec<Holder>) -> u64 {
        if self.sorts.find(sort) == self.sorts.of_variable(self.size) {
            return 1;
        }
        if !self.holds_index(sort) {
            return 0;
        }
        let mut parts = Vec::new();
        for selector in [Selector::Item, Selector::Piece] {
            parts.extend((0..).map_while(|position| self.sorts.part(Some(sort), selector(position))));
        }
        if !parts.is_empty() {
            return parts.into_iter().map(|part| self.width(part, open)).sum();
        }
        let mut widest = 0;
        for holder in self.sorts.contents(sort).1 {
            if open.contains(&holder) {
                return SHIFT_LIMIT;
            }
            open.push(holder);
            for constructor in self.constructors(holder) {
                let fields = self.sorts.of_fields(constructor).iter();
                widest = widest.max(fields.map(|&field| self.width(field, open)).sum());
            }
            open.pop();
        }
        widest.min(SHIFT_LIMIT)
    }

    fn constructors(&self, holder: Holder) -> Vec<SymbolId> {
        let own = |declaration: &Declaration| match declaration {
            Declaration::Channel { names, .. } if holder == Holder::Event => names.clone(),
            Declaration::Datatype { name, variants } if holder == Holder::Data(*name) => {
                variants.iter().map(|variant| variant.constructor).collect()
            }
            _ => Vec::new(),
        };
        self.program.declarations.iter().flat_map(own).collect()
    }

    /// A channel or constructor stands for the sets of its fields, so in a variable it is a collection of indices too.
    /// That is harmless unless such a set relates one index to another.
    pub(super) fn forbid_relations_in_variables(&self) -> Result<(), Obstacle> {
        let is_type = |symbol| {
            matches!(self.declarations[symbol], Declaration::Channel { .. } | Declaration::Datatype { .. })
        };
        if !self.weights.iter().any(|(unit, &weight)| weight > 0 && unit.as_ref().is_some_and(is_type)) {
            return Ok(());
        }
        let is_variable =
            |expr: ExprId| matches!(self.program[expr].kind, ExprKind::Name(it) if self.unit(it).is_none());
        let is_partial = |expr| self.sorts.contents(self.sorts.of_expr(expr)).1.contains(&Holder::Partial);
        match self.exprs().into_iter().find(|&it| is_variable(it) && is_partial(it)) {
            Some(expr) => Err((
                self.program[expr].span,
                "keeps a channel or constructor in a variable, and the type of one relates indices",
            )),
            None => Ok(()),
        }
    }
}
