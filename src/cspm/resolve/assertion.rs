//! `assert` and `print`.

use super::Resolver;
use crate::cspm::program::{Assertion, Claim, Print};
use crate::cspm::syntax::{self, Rule, Tree};
use crate::diagnostic::Span;
use crate::event::Model;

impl Resolver<'_> {
    pub fn assertion(&mut self, tree: &Tree) {
        let negated = tree.children[0].rule == Rule::negation;
        let parts = &tree.children[usize::from(negated)..];
        let first = self.expr(&parts[0]);
        let check = &parts[1];
        let (claim, process) = match check.rule {
            Rule::refines => (Claim::Refines(first), self.expr(&parts[2])),
            Rule::deadlock_free => (Claim::DeadlockFree, first),
            Rule::divergence_free => (Claim::DivergenceFree, first),
            Rule::deterministic => (Claim::Deterministic, first),
            Rule::satisfies => match self.temporal(check) {
                Ok(temporal) => (Claim::Satisfies(Box::new(temporal)), first),
                Err(error) => return self.errors.push(error),
            },
            _ => {
                let events = &check.last().children;
                if events.iter().any(|event| matches!(event.rule, Rule::range | Rule::statements)) {
                    return self.error(check.last().span, "a trace must list its events");
                }
                (Claim::HasTrace(self.exprs(events)), first)
            }
        };
        let option = |rule| tree.children.iter().filter(move |child| child.rule == rule);
        for repeat in [Rule::tau_priority, Rule::partial_order, Rule::symmetry]
            .into_iter()
            .flat_map(|rule| option(rule).skip(1))
        {
            self.error(repeat.span, "this option is given twice");
        }
        let assertion = Assertion {
            text: syntax::one_line(self.text(tree)),
            span: tree.span,
            negated,
            model: self.model(check),
            claim,
            process,
            tau_priority: tree.child(Rule::tau_priority).map(|option| self.expr(option.last())),
            partial_order: tree.child(Rule::partial_order).is_some(),
            symmetry: tree.child(Rule::symmetry).map(|option| {
                option.children.iter().map(|set| (syntax::one_line(self.text(set)), self.expr(set))).collect()
            }),
            is_pragma: false,
        };
        self.program.assertions.push(assertion);
    }

    fn model(&mut self, check: &Tree) -> Model {
        let written = if check.rule == Rule::refines { Some(check) } else { check.child(Rule::model) };
        let Some(written) = written else { return Model::FailuresDivergences };
        let letters = self.text(written).trim_matches(|letter: char| !letter.is_ascii_uppercase());
        Model::ALL.into_iter().find(|model| model.letters() == letters).unwrap_or(Model::FailuresDivergences)
    }

    pub fn print(&mut self, tree: &Tree) {
        if self.timed.is_some() {
            return self.error(tree.span, "a `Timed` section cannot hold a `print`");
        }
        let span = Span { start: tree.span.start + "print".len() as u32, ..tree.span };
        let text = self.sources.text(span);
        let errors = self.errors.len();
        let expr = syntax::parse_expression(text, span).map(|tree| self.expr(&tree));
        let expr = self.errors.split_off(errors).into_iter().next().map_or(expr, Err);
        self.program.prints.push(Print { text: syntax::one_line(text), span: tree.span, expr });
    }
}
