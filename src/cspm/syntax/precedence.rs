//! Shapes a flat list of operands and operators, by precedence climbing.
//!
//! pest's own `PrattParser` cannot say that `\` binds loosely to its left and tightly to its right.

use std::iter::Peekable;
use std::vec::IntoIter;

use super::{DEPTH_LIMIT, Rule, Tree};
use crate::diagnostic::{Diagnostic, Span};
use crate::stack::deeper;

const PARALLEL: u8 = 3;
const PREFIX: u8 = 10;
const COMPARISON: u8 = 16;

/// How tightly an operator holds its left operand, and the least power allowed within its right one.
fn powers(rule: Rule) -> (u8, Option<u8>) {
    let left = |power: u8| (power, Some(power + 1));
    match rule {
        Rule::hide | Rule::project => (1, Some(PREFIX)),
        Rule::interleave => left(2),
        Rule::shared | Rule::bracketed => left(PARALLEL),
        Rule::internal_choice => left(4),
        Rule::external_choice | Rule::synchronising_choice => left(5),
        Rule::interrupt | Rule::synchronising_interrupt => left(6),
        Rule::slide => left(7),
        // It is associative, and only to the right does a step of a long chain leave the rest alone.
        Rule::semicolon => (8, Some(8)),
        Rule::arrow | Rule::guard => (PREFIX, Some(PREFIX)),
        Rule::output | Rule::restricted_input => left(11),
        Rule::input => (11, None),
        Rule::dot => left(12),
        Rule::or => left(13),
        Rule::and => left(14),
        Rule::equal | Rule::not_equal | Rule::less | Rule::at_most | Rule::greater | Rule::at_least => {
            left(COMPARISON)
        }
        Rule::add | Rule::subtract => left(17),
        Rule::multiply | Rule::divide | Rule::modulo => left(18),
        Rule::concat => left(20),
        _ => (21, None),
    }
}

fn prefix_power(rule: Rule) -> Option<u8> {
    match rule {
        Rule::alphabetised_over => Some(PARALLEL),
        Rule::not => Some(15),
        Rule::negate => Some(18),
        Rule::length => Some(19),
        _ => None,
    }
}

pub fn shape(parts: Vec<Tree>) -> Result<Tree, Diagnostic> {
    climb(&mut parts.into_iter().peekable(), 0, 0)
}

fn climb(parts: &mut Peekable<IntoIter<Tree>>, least: u8, depth: u32) -> Result<Tree, Diagnostic> {
    let mut tree = parts.next().expect("the grammar puts an operand here");
    if depth > DEPTH_LIMIT {
        return Err(Diagnostic::at(
            tree.span,
            format!("this expression is more than {DEPTH_LIMIT} operators deep"),
        ));
    }
    if let Some(power) = prefix_power(tree.rule) {
        let operand = deeper(|| climb(parts, power, depth + 1))?;
        tree = apply(tree, vec![operand])?;
    }
    let mut previous = None;
    while let Some(operator) = parts.next_if(|operator| powers(operator.rule).0 >= least) {
        let (power, right) = powers(operator.rule);
        if previous.replace(power) == Some(power) && matches!(power, PARALLEL | COMPARISON) {
            return Err(chained(operator.span, power));
        }
        let mut operands = vec![tree];
        if let Some(least) = right {
            operands.push(deeper(|| climb(parts, least, depth + 1))?);
        }
        tree = apply(operator, operands)?;
    }
    Ok(tree)
}

fn apply(operator: Tree, mut operands: Vec<Tree>) -> Result<Tree, Diagnostic> {
    let start = operator.span.start.min(operands[0].span.start);
    let end = operator.span.end.max(operands[operands.len() - 1].span.end);
    operands.extend(operator.children);
    Tree::new(operator.rule, Span { start, end, ..operator.span }, operands)
}

fn chained(operator: Span, power: u8) -> Diagnostic {
    if power == PARALLEL {
        Diagnostic::at(operator, "parallel operators cannot be chained")
            .help("say which comes first, as in `(P [| A |] Q) [| B |] R`")
    } else {
        Diagnostic::at(operator, "comparisons cannot be chained").help("join them with `and`")
    }
}
