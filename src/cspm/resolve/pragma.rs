//! ProB's `{-# assert_ltl "..." #-}` and `{-# assert_ctl "..." #-}`, which are about the process `MAIN`.

use super::Resolver;
use super::expression::ERRONEOUS;
use super::scope::Meaning;
use crate::cspm::program::{Assertion, Claim, ExprKind};
use crate::cspm::syntax::Pragma;
use crate::diagnostic::Diagnostic;
use crate::event::Model;
use crate::logic::{Grouping, Logic};

impl Resolver<'_> {
    /// To FDR it is a comment, so a mistake in it spoils only its own result.
    pub fn pragma(&mut self, pragma: &Pragma) {
        let known = self.errors.len();
        let process = match self.find("MAIN") {
            Some(Meaning::Symbol(main)) => ExprKind::Name(main),
            _ => {
                self.error(pragma.span, "a ProB pragma is about `MAIN`, which the script does not define");
                ERRONEOUS
            }
        };
        let formula =
            pragma.formula.ok_or_else(|| Diagnostic::at(pragma.span, "this pragma has no formula in quotes"));
        let temporal = formula.and_then(|formula| self.property(Some(pragma.logic), Grouping::ProB, formula));
        let claim = match self.errors.split_off(known).into_iter().next().map_or(temporal, Err) {
            Ok(temporal) => Claim::Satisfies(Box::new(temporal)),
            Err(error) => Claim::Faulty(error),
        };
        let words = pragma.formula.map_or("", |formula| self.sources.text(formula)).split_whitespace();
        let logic = if pragma.logic == Logic::Ltl { "LTL" } else { "CTL" };
        let assertion = Assertion {
            text: format!("MAIN |= {logic}: \"{}\"", Vec::from_iter(words).join(" ")),
            span: pragma.span,
            negated: false,
            model: Model::FailuresDivergences,
            claim,
            process: self.add(process, pragma.span),
            tau_priority: None,
            partial_order: false,
            symmetry: None,
            is_pragma: true,
        };
        self.program.assertions.push(assertion);
    }
}
