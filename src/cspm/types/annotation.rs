//! The types that annotations state.

use super::Checker;
use super::table::*;
use crate::cspm::program::{Constraint, TypeExpr, TypeScheme};
use crate::diagnostic::{Diagnostic, Span};
use crate::stack::deeper;

impl<'p> Checker<'p> {
    /// The type with its new variables, which are rigid and stay in `self.variables`.
    pub fn annotated(&mut self, scheme: &'p TypeScheme, span: Span) -> Type {
        let outer = self.variables.len();
        let ty = self.written(&scheme.body, 0, span);
        for (constraint, name, span) in &scheme.constraints {
            let Some(&(_, variable)) = self.variables[outer..].iter().find(|variable| variable.0 == name)
            else {
                self.errors.push(Diagnostic::at(
                    *span,
                    format!("`{name}` is not a type variable of this annotation's own"),
                ));
                continue;
            };
            let traits = match constraint {
                Constraint::Ord => ORD | EQ | SET,
                Constraint::Eq => EQ | SET,
                Constraint::Set => SET,
                Constraint::Complete => COMPLETE,
                Constraint::Yieldable => YIELDABLE,
            };
            self.grant(variable, traits);
        }
        ty
    }

    fn grant(&mut self, variable: Type, traits: Traits) {
        if let Node::Variable(known, _) = &mut self.table.nodes[variable.index()] {
            *known |= traits;
        }
    }

    /// A variable gets the traits that its position implies.
    fn written(&mut self, written: &'p TypeExpr, implied: Traits, span: Span) -> Type {
        let mut part = |part: &'p TypeExpr, implied| deeper(|| self.written(part, implied, span));
        let (form, parts) = match written {
            TypeExpr::Int => return self.table.int(),
            TypeExpr::Bool => return Type::BOOL,
            TypeExpr::Char => return Type::CHAR,
            TypeExpr::Event => return Type::EVENT,
            TypeExpr::Proc => return Type::PROC,
            TypeExpr::Variable(name) => {
                let variable = self
                    .variables
                    .iter()
                    .find(|variable| variable.0 == name)
                    .map(|variable| variable.1)
                    .unwrap_or_else(|| {
                        let variable = self.table.add(Node::Variable(0, Some(name.as_str().into())));
                        self.variables.push((name, variable));
                        variable
                    });
                self.grant(variable, implied);
                return variable;
            }
            &TypeExpr::Named(name, span) => {
                let found = self.symbol(name);
                let member = self.table.fresh(0);
                let set = self.table.set(member);
                self.expect(span, found, set, |error| error);
                return member;
            }
            TypeExpr::Set(member) => (Form::Set, vec![part(member, SET)]),
            TypeExpr::Seq(member) => (Form::Seq, vec![part(member, implied & SET)]),
            TypeExpr::Tuple(members) => {
                (Form::Tuple, members.iter().map(|member| part(member, implied & SET)).collect())
            }
            TypeExpr::Map(key, value) => (Form::Map, vec![part(key, SET), part(value, 0)]),
            TypeExpr::Dot(left, right) => {
                (Form::Dot, vec![part(left, implied & SET), part(right, implied & SET)])
            }
            TypeExpr::Dotable(fields, result) => {
                (Form::Dotable, vec![part(fields, 0), part(result, YIELDABLE)])
            }
            TypeExpr::Extendable(fields, result) => {
                let parts = vec![part(fields, OPTIONAL), part(result, YIELDABLE)];
                if !matches!(**fields, TypeExpr::Variable(..)) {
                    self.errors.push(Diagnostic::at(span, "the left side of `=>*` must be a type variable"));
                }
                (Form::Dotable, parts)
            }
            TypeExpr::Function(parameters, result) => {
                (Form::Function, parameters.iter().chain([&**result]).map(|each| part(each, 0)).collect())
            }
        };
        self.table.make(form, &parts)
    }
}
