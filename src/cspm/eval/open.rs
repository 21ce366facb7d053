//! Expressions whose variables are given from outside, as in a formula with data.

use super::environment::Env;
use super::{Evaluator, Outcome, Value};
use crate::cspm::program::{ExprId, SymbolId};
use crate::diagnostic::Diagnostic;
use crate::process::EventSetId;

pub type Bindings<'a> = &'a [(SymbolId, Value)];

fn environment(bindings: Bindings) -> Env {
    let mut env = Env::default();
    for (symbol, value) in bindings {
        env.bind(*symbol, value.clone());
    }
    env
}

impl Evaluator<'_> {
    /// In normal form.
    pub fn value_with(&mut self, expr: ExprId, bindings: Bindings) -> Outcome<Value> {
        self.eval_normal(expr, &environment(bindings)).map_err(|halt| self.locate(halt, expr))
    }

    pub fn members_with(&mut self, set: ExprId, bindings: Bindings) -> Outcome<Vec<Value>> {
        let value = self.eval(set, &environment(bindings))?.set();
        Ok(self.list(&value).map_err(|halt| self.locate(halt, set))?.members().to_vec())
    }

    pub fn require_member(&mut self, value: &Value, set: ExprId, bindings: Bindings) -> Outcome<()> {
        let members = self.eval(set, &environment(bindings))?.set();
        match self.is_member(value, &members)? {
            true => Ok(()),
            false => {
                Err(Diagnostic::at(self.span(set), format!("{} is not in this set", self.brief(value)))
                    .into())
            }
        }
    }

    pub fn event_set_with(&mut self, set: ExprId, bindings: Bindings) -> Outcome<EventSetId> {
        self.eval_event_set(set, &environment(bindings), None)
    }
}
