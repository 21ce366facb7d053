//! User-defined operators, which are FUNCTIONs chosen by the types of their operands.

use super::call::Callee;
use super::data::{Alias, Data, Type};
use super::{Binding, Done, Elaborator};
use crate::diagnostic::Span;
use crate::occam::ir::Action;
use crate::occam::syntax::tree::{Routine, Shape, Term};

const TESTS: [&str; 7] = ["=", "<>", "<", ">", "<=", ">=", "AFTER"];

/// The operator that a FUNCTION's name spells.
fn symbol(name: &str) -> Option<&str> {
    let inside = name.strip_prefix('"')?.strip_suffix('"')?;
    Some(if inside == "**" { "*" } else { inside })
}

impl<'t> Elaborator<'t, '_, '_> {
    pub(super) fn define_operator(&mut self, routine: &'t Routine) {
        self.operators.extend(symbol(&routine.name.text));
    }

    /// The result of the user's definition of an operator, if one suits the operands.
    pub(super) fn overloaded(
        &mut self,
        operator: &str,
        operands: &[&'t Term],
        span: Span,
    ) -> Done<Option<Data>> {
        if !self.operators.contains(operator) {
            return Ok(None);
        }
        let mut candidates = Vec::new();
        for (name, binding) in self.context.scope.operators() {
            if let Binding::Routine { routine, body, scope } = binding
                && symbol(name) == Some(operator)
                && routine.formals.len() == operands.len()
            {
                candidates.push(Callee { routine, body, scope: scope.clone() });
            }
        }
        if candidates.is_empty() {
            return Ok(None);
        }
        let types: Vec<(Type, Alias)> =
            operands.iter().map(|term| self.type_of(term)).collect::<Done<_>>()?;
        for callee in candidates {
            if self.suits(&callee, operands, &types)? {
                let formals = &callee.routine.formals;
                let results = self.apply(callee, span, |this, scope| {
                    formals
                        .iter()
                        .zip(operands)
                        .map(|(formal, term)| this.actual(formal, term, scope))
                        .collect()
                })?;
                return Ok(results.into_iter().next());
            }
        }
        Ok(None)
    }

    fn suits(&mut self, callee: &Callee<'t>, operands: &[&Term], types: &[(Type, Alias)]) -> Done<bool> {
        let is_any_typed = operands.iter().any(|term| !term.is_untyped());
        self.scoped(|this| {
            this.context.scope = callee.scope.clone();
            for ((formal, term), (of, alias)) in callee.routine.formals.iter().zip(operands).zip(types) {
                let Some(kind) = &formal.kind else { return Ok(false) };
                let is_named_alike = kind.alias() == *alias || is_any_typed && term.is_untyped();
                if !is_named_alike || !this.resolve(kind)?.accepts(of) {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    /// Leaves no code behind.
    fn type_of(&mut self, term: &'t Term) -> Done<(Type, Alias)> {
        // Without this, each level of an expression would double the work.
        if let Some(known) = self.operand_types.get(&term.span) {
            return Ok(known.clone());
        }
        let (here, is_fresh, count) = (self.here, self.is_fresh, self.program.nodes.len());
        let data = self.data(term, None)?;
        self.program.nodes.truncate(count);
        self.program.nodes[here.index()].action = Action::End;
        self.here = here;
        self.is_fresh = is_fresh;
        if let Type::Scalar(_) | Type::Record(_) = data.of {
            self.operand_types.insert(term.span, (data.of.clone(), data.alias.clone()));
        }
        Ok((data.of, data.alias))
    }

    /// The alias of a built-in operator's result is that of its operands.
    pub(super) fn alias_of(&mut self, term: &'t Term) -> Done<Alias> {
        match &*term.shape {
            _ if self.operators.is_empty() => Ok(None),
            Shape::Monadic { operator, operand } if operator != "SIZE" => Ok(self.type_of(operand)?.1),
            Shape::Dyadic { operator, left, right } if !TESTS.contains(&operator.as_str()) => {
                Ok(self.type_of(if left.is_untyped() { right } else { left })?.1)
            }
            _ => Ok(None),
        }
    }
}
