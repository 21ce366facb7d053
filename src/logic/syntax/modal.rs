//! The mu-calculus, with regular formulas.

use std::cell::RefCell;
use std::sync::LazyLock;

use indexmap::IndexSet;
use pest::pratt_parser::{Assoc, Op, PrattParser};

use super::{Builder, Pair, Parsed, Rule, parts, split};
use crate::diagnostic::{Diagnostic, Span};
use crate::logic::formula::{Atom, Formula, FormulaId, VariableId};

/// Loosest first. Regular and state formulas have only the Boolean operators in common.
static PRECEDENCE: LazyLock<PrattParser<Rule>> = LazyLock::new(|| {
    PrattParser::new()
        .op(Op::prefix(Rule::fixpoint))
        .op(Op::infix(Rule::choice, Assoc::Left))
        .op(Op::infix(Rule::sequence, Assoc::Left))
        .op(Op::postfix(Rule::star) | Op::postfix(Rule::plus))
        .op(Op::infix(Rule::implies, Assoc::Right))
        .op(Op::infix(Rule::or, Assoc::Left))
        .op(Op::infix(Rule::and, Assoc::Left))
        .op(Op::prefix(Rule::not) | Op::prefix(Rule::possibly) | Op::prefix(Rule::necessarily))
});

struct Operand {
    formula: FormulaId,
    /// The variables in it that are still unbound, each with whether it is beneath an odd number of negations.
    free: Vec<(VariableId, Span, bool)>,
}

struct Modal<'b> {
    builder: &'b mut Builder,
    variables: IndexSet<String>,
}

impl Builder {
    pub fn closed_formula(&mut self, pair: Pair) -> Parsed {
        let mut modal = Modal { builder: self, variables: IndexSet::new() };
        let operand = modal.formula(pair)?;
        let Some(&(variable, span, _)) = operand.free.first() else { return Ok(operand.formula) };
        let name = &modal.variables[variable.index()];
        Err(Diagnostic::at(span, format!("no `mu` or `nu` binds `{name}`"))
            .help(format!("an event goes inside a modality, as in `<{name}> true`")))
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
        let mut free = Vec::new();
        let formula = match pair.as_rule() {
            Rule::state | Rule::steps => return self.formula(pair),
            Rule::variable => {
                free.push((self.variable(&pair), self.builder.span(&pair), false));
                Formula::Variable(free[0].0)
            }
            rule @ (Rule::offers | Rule::offers_other) => {
                let set = self.builder.set(pair);
                let event = self.builder.add(Formula::Atom(Atom::Does(set)));
                let event = if rule == Rule::offers { event } else { self.builder.add(Formula::Not(event)) };
                Formula::Possibly(event, self.builder.add(Formula::Constant(true)))
            }
            _ => return Ok(Operand { formula: self.builder.atom(pair), free }),
        };
        Ok(Operand { formula: self.builder.add(formula), free })
    }

    fn apply(&mut self, operator: Pair, mut operands: Vec<Operand>) -> Parsed<Operand> {
        let rule = operator.as_rule();
        let span = self.builder.span(&operator);
        let a = operands[0].formula;
        let b = operands[operands.len() - 1].formula;
        if matches!(rule, Rule::not | Rule::implies) {
            for entry in &mut operands[0].free {
                entry.2 ^= true;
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
            _ => {
                let [binder, name] = split(operator);
                let variable = self.variable(&name);
                if let Some(&(_, span, _)) = free.iter().find(|entry| entry.0 == variable && entry.2) {
                    let message = format!("`{}` is negated inside its own fixpoint", name.as_str());
                    return Err(Diagnostic::at(span, message)
                        .note("it must be beneath an even number of `!`s and left sides of `=>`"));
                }
                free.retain(|entry| entry.0 != variable);
                (if binder.as_str() == "mu" { Formula::Least } else { Formula::Greatest })(variable, a)
            }
        };
        let is_regular = |id: FormulaId| {
            use Formula::*;
            matches!(self.builder.property.formulas[id], Sequence(..) | Choice(..) | Star(_) | Plus(_))
        };
        if formula.is_boolean() && (is_regular(a) || is_regular(b)) {
            return Err(Diagnostic::at(
                span,
                "this operator applies to single events, not to `.`, `+` or `*`",
            ));
        }
        Ok(Operand { formula: self.builder.add(formula), free })
    }
}
