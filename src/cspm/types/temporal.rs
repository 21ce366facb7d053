//! The CSPm inside a temporal property.

use super::Checker;
use super::table::{Form, Type};
use crate::cspm::program::{Declaration, ExprKind, PatternKind, Temporal, Watch};
use crate::diagnostic::Diagnostic;
use crate::logic::Logic;

impl<'p> Checker<'p> {
    pub fn temporal(&mut self, temporal: &'p Temporal) {
        self.data(temporal);
        let events = self.table.set(Type::EVENT);
        for (set, written) in temporal.sets.iter().zip(&temporal.property.sets) {
            let known = self.errors.len();
            self.check(set.expr, events);
            if let Some(error) = self.errors.get_mut(known)
                && temporal.property.logic == Logic::Mu
                && written.text.contains('.')
            {
                error.help =
                    Some("for one event after another, put spaces round the dot: `a . b`".to_owned());
            }
        }
        for watch in &temporal.watches {
            self.watch(watch);
        }
    }

    fn data(&mut self, temporal: &'p Temporal) {
        let types = Vec::from_iter(temporal.binders.iter().map(|binder| self.pattern(&binder.pattern)));
        // Inner binders are listed first, and an error is best blamed on the use of an outer one.
        for (binder, &ty) in temporal.binders.iter().zip(&types).rev() {
            if let Some(domain) = binder.domain {
                let set = self.table.set(ty);
                self.check(domain.expr, set);
            }
        }
        for (call, arguments) in temporal.property.data.calls.iter().zip(&temporal.arguments).rev() {
            for (parameter, argument) in call.parameters.iter().zip(arguments) {
                self.check(argument.expr, types[parameter.index()]);
            }
        }
        for condition in &temporal.conditions {
            self.check(condition.expr, Type::BOOL);
        }
    }

    fn watch(&mut self, &Watch { name, template, .. }: &Watch) {
        let program = self.program;
        let ty = self.infer(name);
        let mut result = ty;
        while self.table.form(result) == Some(Form::Function) {
            result = self.table.parts(result).pop().unwrap_or(Type::NOTHING);
        }
        // Any other way to name a process would lead to calls that go by another name, or none.
        let defines = |declaration: &Declaration| match (declaration, &program[name].kind) {
            (Declaration::Function { name, .. }, ExprKind::Name(symbol)) => name == symbol,
            (Declaration::Binding { pattern, .. }, ExprKind::Name(symbol)) => {
                ty == result && matches!(pattern.kind, PatternKind::Variable(name) if name == *symbol)
            }
            _ => false,
        };
        if self.table.form(result) != Some(Form::Proc) || !program.declarations.iter().any(defines) {
            let error = Diagnostic::at(
                program[name].span,
                "`at` needs the name of a process that the script defines",
            );
            return self.errors.push(error.note("the definition must be like `P = ...` or `P(x) = ...`"));
        }
        let has_parameters = matches!(program[template].kind, ExprKind::Lambda(..));
        self.check(template, if has_parameters { ty } else { Type::PROC });
    }
}
