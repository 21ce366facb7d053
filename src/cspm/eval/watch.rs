//! Marks for `at(...)`. Different calls can give the same term, so a watched one has to leave a trace in it.

use super::call::Site;
use super::environment::Env;
use super::value::Code;
use super::{Evaluator, Outcome};
use crate::cspm::program::{ExprKind, Watch};
use crate::process::{CallId, Operator, TermId, Terms};

impl Evaluator<'_> {
    /// The call's body, in a choice with the mark of each watch that it matches.
    pub fn marked(&mut self, call: CallId, body: TermId, terms: &mut Terms) -> Outcome<TermId> {
        let mut marks = Vec::new();
        for number in 0..self.watches.len() {
            if self.is_watched(call, self.watches[number])? {
                marks.push(terms.make(Operator::Mark(number), &[]));
            }
        }
        Ok(if marks.is_empty() {
            body
        } else {
            terms.make(Operator::External, &[&[body], &marks[..]].concat())
        })
    }

    fn is_watched(&mut self, call: CallId, watch: Watch) -> Outcome<bool> {
        let program = self.program;
        let (site, values) = self.site(call);
        let (Site::Binding(symbol, _) | Site::Function(Code::Clauses(symbol))) = site else {
            return Ok(false);
        };
        if !matches!(program[watch.name].kind, ExprKind::Name(name) if name == symbol) {
            return Ok(false);
        }
        let mut env = Env::default();
        if let (Site::Function(code), ExprKind::Lambda(parameters, _)) = (site, &program[watch.template].kind)
        {
            let arguments = self.arguments(code, values).to_vec();
            if !self.match_all(parameters, &arguments, &mut env)? {
                return Ok(false);
            }
        }
        self.holds(watch.condition, &env)
    }
}
