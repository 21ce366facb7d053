//! Expressions in CSPm. Memory holds only numbers, so each is written either as a number or as a condition.

use super::Model;
use crate::tasks::ir::{Cell, Check, Expr};
use crate::tasks::syntax::tree::Binary;

pub fn literal(value: i64) -> String {
    if value < 0 { format!("({value})") } else { value.to_string() }
}

fn symbol(operator: Binary) -> &'static str {
    match operator {
        Binary::Add => "+",
        Binary::Subtract => "-",
        Binary::Multiply => "*",
        Binary::Divide => "/",
        Binary::Remainder => "%",
        Binary::Equal => "==",
        Binary::Unequal => "!=",
        Binary::Less => "<",
        Binary::AtMost => "<=",
        Binary::Greater => ">",
        Binary::AtLeast => ">=",
        Binary::And => "and",
        Binary::Or => "or",
    }
}

fn is_arithmetic(operator: Binary) -> bool {
    matches!(operator, Binary::Add | Binary::Subtract | Binary::Multiply | Binary::Divide | Binary::Remainder)
}

impl Model {
    pub(super) fn cell(&self, cell: &Cell) -> String {
        let name = &self.names.variables[cell.variable.index()];
        cell.index.as_ref().map_or_else(|| name.clone(), |index| format!("{name}.{}", self.operand(index)))
    }

    /// A number that can stand beside any operator.
    pub(super) fn operand(&self, expr: &Expr) -> String {
        match expr {
            Expr::Binary(operator, _) if is_arithmetic(*operator) => format!("({})", self.number(expr)),
            _ => self.number(expr),
        }
    }

    pub(super) fn number(&self, expr: &Expr) -> String {
        match expr {
            &Expr::Number(value) => literal(value),
            Expr::Local(local) => self.names.locals[local.index()].clone(),
            Expr::Load(cell) => format!("get(m, {})", self.cell(cell)),
            Expr::Own => "own(c)".to_owned(),
            Expr::Conditional(parts) => {
                format!(
                    "(if {} then {} else {})",
                    self.condition(&parts[0]),
                    self.number(&parts[1]),
                    self.number(&parts[2])
                )
            }
            Expr::Binary(operator, parts) if is_arithmetic(*operator) => {
                let [left, right] = parts.each_ref().map(|part| self.operand(part));
                let has_signs = || parts.iter().any(|part| self.program.range(part).low < 0);
                match operator {
                    Binary::Divide if has_signs() => format!("quotient({left}, {right})"),
                    Binary::Remainder if has_signs() => format!("remainder({left}, {right})"),
                    _ => format!("{left} {} {right}", symbol(*operator)),
                }
            }
            Expr::Not(_) | Expr::Binary(..) => format!("bit({})", self.condition(expr)),
        }
    }

    pub(super) fn condition(&self, expr: &Expr) -> String {
        match expr {
            &Expr::Number(value) => (value != 0).to_string(),
            Expr::Not(inner) => self.negation(inner),
            Expr::Binary(operator @ (Binary::And | Binary::Or), parts) => {
                format!("({} {} {})", self.condition(&parts[0]), symbol(*operator), self.condition(&parts[1]))
            }
            Expr::Binary(operator, parts) if !is_arithmetic(*operator) => {
                format!("{} {} {}", self.number(&parts[0]), symbol(*operator), self.number(&parts[1]))
            }
            _ => format!("{} != 0", self.number(expr)),
        }
    }

    fn negation(&self, expr: &Expr) -> String {
        match expr {
            Expr::Not(inner) => self.condition(inner),
            Expr::Binary(operator, _) if !is_arithmetic(*operator) => {
                format!("not ({})", self.condition(expr))
            }
            _ => format!("{} == 0", self.number(expr)),
        }
    }

    pub(super) fn fails(&self, Check { guard, value, range, .. }: &Check) -> String {
        let fails = match range {
            Some(range) => {
                format!("outside({}, {}, {})", self.number(value), literal(range.low), literal(range.high))
            }
            None => self.negation(value),
        };
        guard.as_ref().map_or(fails.clone(), |guard| format!("({} and {fails})", self.condition(guard)))
    }
}
