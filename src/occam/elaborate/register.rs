//! Where placed variables are read and written. A concrete run may pick a reading, but only at an address that it has
//! not written, since that may be plain memory. So if any write could go unseen, no reading is picked.

use indexmap::IndexMap;

use super::data::{Data, Type};
use super::{Done, Elaborator};
use crate::diagnostic::Span;
use crate::occam::expr::{Expr, Operator, Scalar};
use crate::occam::ir::{Action, NodeId, Register, Role};
use crate::occam::syntax::tree::Name;

#[derive(Default)]
pub struct Registers {
    /// By the arbitrary value that stands for one mention of a placed scalar, in order.
    mentions: IndexMap<Expr, (Register, Scalar)>,
    /// Some placed variable may be written by another name, or at an address that is not known.
    pub have_escaped: bool,
}

impl Registers {
    pub fn count(&self) -> usize {
        self.mentions.len()
    }

    /// `element` is at this position in the placed variable `whole`.
    pub fn mention(&mut self, name: &str, whole: &Data, position: Expr, element: &Data) {
        let Some(base) = whole.address else { return };
        let (Type::Scalar(scalar), Some(bytes)) = (&element.of, element.of.bytes()) else {
            self.have_escaped = true;
            return;
        };
        let offset = position.with(Operator::Multiply, Expr::number(bytes));
        let address = offset.with(Operator::Add, Expr::Constant(base));
        self.mentions
            .insert(element.row[0].clone(), (Register { name: name.into(), address, bytes }, *scalar));
    }

    /// Notes that a variable gets another name.
    pub fn alias(&mut self, data: &Data) {
        for scalar in data.row.iter().filter(|_| !self.mentions.is_empty()) {
            scalar.options(&mut |option| self.have_escaped |= self.mentions.contains_key(option));
        }
    }
}

impl Elaborator<'_, '_, '_> {
    /// Gives a step of its own to each reading that an assignment's values have made, after the `first` mentions.
    pub(super) fn take_readings(&mut self, first: usize, pairs: &mut [(Expr, Expr)], span: Span) -> Done {
        let mut is_kept = false;
        for (target, _) in pairs.iter() {
            target.targets(&mut |_| is_kept = true);
        }
        // A function's code may be folded away.
        if !is_kept || self.context.is_function {
            return Ok(());
        }
        let mentions =
            self.registers.mentions[first..].iter().map(|(mention, it)| (mention.clone(), it.clone()));
        for (mention, (register, scalar)) in Vec::from_iter(mentions) {
            let variable = self.variable(&Name { text: register.name.to_string(), span }, Role::Temporary);
            let cell = self.cell(variable, scalar, false);
            for (_, value) in pairs.iter_mut() {
                *value = value.replaced(&mention, &cell);
            }
            self.program.readings.insert(self.here, register);
            self.assign(vec![(cell, Expr::Guess)], span)?;
        }
        Ok(())
    }

    pub(super) fn list_register_writes(&mut self) {
        let Registers { mentions, have_escaped } = &mut self.registers;
        if self.program.readings.is_empty() {
            return;
        }
        for (id, node) in (0..).map(NodeId).zip(&self.program.nodes) {
            let mut written = Vec::new();
            node.action.visit(&mut |expr, is_target| {
                if is_target {
                    expr.options(&mut |option| written.extend(mentions.get(option).map(|it| it.0.clone())));
                }
            });
            if !written.is_empty() {
                // In an input, one item may change the subscript of the next.
                *have_escaped |= !matches!(node.action, Action::Assign { .. });
                self.program.register_writes.insert(id, written);
            }
        }
        self.program.has_unseen_writes = *have_escaped;
    }
}
