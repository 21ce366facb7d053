//! The mu-calculus, with regular formulas.

use std::cell::RefCell;
use std::sync::LazyLock;

use indexmap::IndexSet;
use pest::pratt_parser::{Assoc, Op, PrattParser};

use super::{Builder, Pair, Parsed, Rule, parts, split};
use crate::diagnostic::{Diagnostic, Span};
use crate::logic::data::{Arguments, CallId};
use crate::logic::formula::{Atom, Formula, FormulaId, VariableId};

/// Loosest first. Regular and state formulas have only the Boolean operators in common.
static PRECEDENCE: LazyLock<PrattParser<Rule>> = LazyLock::new(|| {
    PrattParser::new()
        .op(Op::prefix(Rule::fixpoint) | Op::prefix(Rule::state_quantifier))
        .op(Op::infix(Rule::choice, Assoc::Left))
        .op(Op::infix(Rule::sequence, Assoc::Left))
        .op(Op::postfix(Rule::star) | Op::postfix(Rule::plus))
        .op(Op::prefix(Rule::action_quantifier))
        .op(Op::infix(Rule::implies, Assoc::Right))
        .op(Op::infix(Rule::or, Assoc::Left))
        .op(Op::infix(Rule::and, Assoc::Left))
        .op(Op::prefix(Rule::not) | Op::prefix(Rule::possibly) | Op::prefix(Rule::necessarily))
});

struct Operand {
    formula: FormulaId,
    /// The variables in it that are still unbound.
    free: Vec<Occurrence>,
    /// Where its text ends.
    end: u32,
}

struct Occurrence {
    variable: VariableId,
    span: Span,
    /// Beneath an odd number of negations.
    is_negated: bool,
    call: Option<CallId>,
}

struct Modal<'b> {
    builder: &'b mut Builder,
    variables: IndexSet<String>,
}

impl Builder {
    pub fn closed_formula(&mut self, pair: Pair) -> Parsed {
        let mut modal = Modal { builder: self, variables: IndexSet::new() };
        let operand = modal.formula(pair)?;
        let Some(&Occurrence { variable, span, .. }) = operand.free.first() else {
            return Ok(operand.formula);
        };
        let name = &modal.variables[variable.index()];
        let help = match name.as_str() {
            "WF" | "SF" | "WEF" | "SEF" | "WCF" | "SCF" => {
                "fairness applies to LTL, CTL and patterns".to_owned()
            }
            _ => format!("an event goes inside a modality, as in `<{name}> true`"),
        };
        Err(Diagnostic::at(span, format!("no `mu` or `nu` binds `{name}`")).help(help))
    }
}

impl Modal<'_> {
    fn variable(&mut self, name: &Pair) -> VariableId {
        VariableId::new(self.variables.insert_full(name.as_str().to_owned()).0)
    }

    fn formula(&mut self, pair: Pair) -> Parsed<Operand> {
        let this = RefCell::new(self);
        PRECEDENCE
            .map_primary(|pair| this.borrow_mut().primary(pair))
            .map_prefix(|operator, operand| this.borrow_mut().apply(operator, vec![operand?]))
            .map_postfix(|operand, operator| this.borrow_mut().apply(operator, vec![operand?]))
            .map_infix(|left, operator, right| this.borrow_mut().apply(operator, vec![left?, right?]))
            .parse(parts(pair))
    }

    fn primary(&mut self, pair: Pair) -> Parsed<Operand> {
        let span = self.builder.span(&pair);
        let mut free = Vec::new();
        let formula = match pair.as_rule() {
            Rule::state | Rule::steps => return self.formula(pair),
            Rule::recursion => {
                let pieces = Vec::from_iter(parts(pair));
                let variable = self.variable(&pieces[0]);
                let arguments = pieces.get(1).map(|list| Arguments::Listed(self.builder.span(list)));
                let call = arguments.map(|arguments| self.builder.call(Vec::new(), arguments));
                free.push(Occurrence {
                    variable,
                    span: self.builder.span(&pieces[0]),
                    is_negated: false,
                    call,
                });
                match call {
                    Some(call) => Formula::Call(call, self.builder.add(Formula::Variable(variable))),
                    None => Formula::Variable(variable),
                }
            }
            Rule::test => self.builder.condition(span),
            // Without data, `val` may be a function that gives an event.
            Rule::action if self.builder.has_data && pair.as_str().starts_with("val(") => {
                self.builder.condition(span)
            }
            rule @ (Rule::offers | Rule::offers_other) => {
                let set = self.builder.set(pair);
                let event = self.builder.add(Formula::Atom(Atom::Does(set)));
                let event = if rule == Rule::offers { event } else { self.builder.add(Formula::Not(event)) };
                Formula::Possibly(event, self.builder.add(Formula::Constant(true)))
            }
            _ => return Ok(Operand { formula: self.builder.atom(pair), free, end: span.end }),
        };
        Ok(Operand { formula: self.builder.add(formula), free, end: span.end })
    }

    /// Binds the free occurrences of its variable.
    fn fixpoint(
        &mut self,
        operator: Pair,
        body: FormulaId,
        end: u32,
        free: &mut Vec<Occurrence>,
    ) -> Parsed<Formula> {
        let pieces = Vec::from_iter(parts(operator));
        let name = pieces[1].as_str();
        let variable = self.variable(&pieces[1]);
        let initial = pieces.get(2).map(|list| self.builder.initial_call(list.clone(), end)).transpose()?;
        let calls = &mut self.builder.property.data.calls;
        for occurrence in free.iter().filter(|occurrence| occurrence.variable == variable) {
            let error = |problem: &str| Diagnostic::at(occurrence.span, format!("`{name}` {problem}"));
            if occurrence.is_negated {
                return Err(error("is negated inside its own fixpoint")
                    .note("it must be beneath an even number of `!`s and left sides of `=>`"));
            }
            match (initial, occurrence.call) {
                (Some(initial), Some(call)) => {
                    calls[call.index()].parameters = calls[initial.index()].parameters.clone()
                }
                (Some(_), None) => return Err(error("needs a value for each of its parameters")),
                (None, Some(_)) => {
                    return Err(
                        error("has no parameters").help(format!("declare them as in `nu {name}(n = 0).`"))
                    );
                }
                (None, None) => {}
            }
        }
        free.retain(|occurrence| occurrence.variable != variable);
        let fixpoint =
            (if pieces[0].as_str() == "mu" { Formula::Least } else { Formula::Greatest })(variable, body);
        Ok(initial.map_or(fixpoint, |call| Formula::Call(call, self.builder.add(fixpoint))))
    }

    fn apply(&mut self, operator: Pair, mut operands: Vec<Operand>) -> Parsed<Operand> {
        let rule = operator.as_rule();
        let span = self.builder.span(&operator);
        let a = operands[0].formula;
        let b = operands[operands.len() - 1].formula;
        let end = operands[operands.len() - 1].end.max(span.end);
        if matches!(rule, Rule::not | Rule::implies) {
            for entry in &mut operands[0].free {
                entry.is_negated ^= true;
            }
        }
        let mut free: Vec<_> = operands.into_iter().flat_map(|operand| operand.free).collect();
        let formula = match rule {
            Rule::not => Formula::Not(a),
            Rule::and => Formula::And(a, b),
            Rule::or => Formula::Or(a, b),
            Rule::implies => Formula::Implies(a, b),
            Rule::sequence => Formula::Sequence(a, b),
            Rule::choice => Formula::Choice(a, b),
            Rule::star => Formula::Star(a),
            Rule::plus => Formula::Plus(a),
            Rule::possibly | Rule::necessarily => {
                let [steps] = split(operator);
                let modality = if rule == Rule::possibly { Formula::Possibly } else { Formula::Necessarily };
                modality(self.formula(steps)?.formula, a)
            }
            Rule::state_quantifier | Rule::action_quantifier => {
                let quantified = self.builder.quantified(operator, a, end)?;
                self.builder.property.formulas[quantified]
            }
            _ => self.fixpoint(operator, a, end, &mut free)?,
        };
        let is_regular = |id: FormulaId| {
            use Formula::*;
            matches!(self.builder.property.formulas[id], Sequence(..) | Choice(..) | Star(_) | Plus(_))
        };
        if (formula.is_boolean() || rule == Rule::action_quantifier) && (is_regular(a) || is_regular(b)) {
            return Err(Diagnostic::at(
                span,
                "this operator applies to single events, not to `.`, `+` or `*`",
            ));
        }
        Ok(Operand { formula: self.builder.add(formula), free, end })
    }
}
