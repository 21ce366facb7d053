//! Quantifiers, conditions and the parameters of fixpoints.

use super::{Builder, Pair, Parsed, Rule, parts};
use crate::diagnostic::{Diagnostic, Span};
use crate::logic::data::{Arguments, Binder, BinderId, Binders, Call, CallId, ConditionId};
use crate::logic::formula::{Formula, FormulaId};

impl Builder {
    fn binder(
        &mut self,
        name: &Pair,
        domain: Option<&Pair>,
        scope: std::ops::Range<u32>,
    ) -> Parsed<BinderId> {
        let span = self.span(name);
        let domain = domain.map(|domain| self.span(domain));
        let binders = &mut self.property.data.binders;
        if binders.len() == Binders::LIMIT {
            let message = format!("a formula can have at most {} variables of data", Binders::LIMIT);
            return Err(Diagnostic::at(span, message));
        }
        if binders.iter().any(|other| other.scope == scope && other.name == name.as_str()) {
            return Err(Diagnostic::at(span, format!("`{}` is declared twice", name.as_str())));
        }
        binders.push(Binder { name: name.as_str().to_owned(), span, domain, scope });
        Ok(BinderId::new(binders.len() - 1))
    }

    /// For `forall x, y : S, z : T .` before a body that ends at `end`.
    pub fn quantified(&mut self, operator: Pair, mut body: FormulaId, end: u32) -> Parsed {
        let quantifier =
            if operator.as_str().starts_with("forall") { Formula::ForAll } else { Formula::ForSome };
        let mut binders = Vec::new();
        for declaration in parts(operator).filter(|part| part.as_rule() == Rule::declaration) {
            let scope = self.span(&declaration).end..end;
            let mut names = Vec::from_iter(parts(declaration));
            let domain = names.pop();
            for name in &names {
                binders.push(self.binder(name, domain.as_ref(), scope.clone())?);
            }
        }
        for binder in binders.into_iter().rev() {
            body = self.add(quantifier(binder, body));
        }
        Ok(body)
    }

    /// For `(n = 0, m : S = 1)`.
    pub fn initial_call(&mut self, list: Pair, end: u32) -> Parsed<CallId> {
        let scope = self.span(&list).end..end;
        let mut parameters = Vec::new();
        let mut values = Vec::new();
        for parameter in parts(list) {
            let mut pieces = Vec::from_iter(parts(parameter));
            values.extend(pieces.pop().map(|value| self.span(&value)));
            parameters.push(self.binder(&pieces[0], pieces.get(1), scope.clone())?);
        }
        Ok(self.call(parameters, Arguments::Initial(values)))
    }

    pub fn call(&mut self, parameters: Vec<BinderId>, arguments: Arguments) -> CallId {
        self.property.data.calls.push(Call { parameters, arguments });
        CallId::new(self.property.data.calls.len() - 1)
    }

    /// For the whole of `val(...)`.
    pub fn condition(&mut self, span: Span) -> Formula {
        let conditions = &mut self.property.data.conditions;
        conditions.push(Span { start: span.start + "val".len() as u32, ..span });
        Formula::Condition(ConditionId::new(conditions.len() - 1))
    }
}
