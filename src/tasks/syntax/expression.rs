//! Expressions, with C's precedence.

use super::tokens::{Parsed, Tokens};
use super::tree::{Binary, Call, Expr, ExprKind, Name};
use crate::diagnostic::Diagnostic;

/// From the loosest binding to the tightest.
const LEVELS: [&[(&str, Binary)]; 6] = [
    &[("||", Binary::Or)],
    &[("&&", Binary::And)],
    &[("==", Binary::Equal), ("!=", Binary::Unequal)],
    &[("<", Binary::Less), ("<=", Binary::AtMost), (">", Binary::Greater), (">=", Binary::AtLeast)],
    &[("+", Binary::Add), ("-", Binary::Subtract)],
    &[("*", Binary::Multiply), ("/", Binary::Divide), ("%", Binary::Remainder)],
];

const KEYWORDS: [&str; 24] = [
    "any",
    "atomic",
    "bool",
    "break",
    "channel",
    "condition",
    "const",
    "continue",
    "do",
    "else",
    "false",
    "for",
    "if",
    "int",
    "interrupt",
    "mutex",
    "return",
    "semaphore",
    "task",
    "true",
    "void",
    "volatile",
    "while",
    "within",
];

impl Tokens<'_> {
    pub fn name(&mut self) -> Parsed<Name> {
        let text = self.peek().text;
        if !text.starts_with(|first: char| first.is_ascii_alphabetic()) || KEYWORDS.contains(&text) {
            return Err(self.unexpected("a name"));
        }
        Ok(Name { text: text.to_owned(), span: self.take().span })
    }

    /// Parted by commas, after the opening bracket.
    pub fn list<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.unexpected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// If the opening bracket is next.
    pub fn bracketed(&mut self, open: &str, close: &str) -> Parsed<Option<Expr>> {
        if !self.eat(open) {
            return Ok(None);
        }
        let inner = self.expression()?;
        self.expect(close)?;
        Ok(Some(inner))
    }

    /// `(low..high)`
    pub fn range(&mut self) -> Parsed<Box<[Expr; 2]>> {
        self.expect("(")?;
        let low = self.expression()?;
        self.expect("..")?;
        let high = self.expression()?;
        self.expect(")")?;
        Ok([low, high].into())
    }

    pub fn expression(&mut self) -> Parsed<Expr> {
        let outer = self.depth;
        self.descend()?;
        let mut expr = self.binary(0)?;
        if self.eat("?") {
            let start = expr.span;
            let then = self.expression()?;
            self.expect(":")?;
            let kind = ExprKind::Conditional([expr, then, self.expression()?].into());
            expr = Expr { kind, span: self.since(start) };
        }
        self.depth = outer;
        Ok(expr)
    }

    fn binary(&mut self, level: usize) -> Parsed<Expr> {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let outer = self.depth;
        let mut left = self.binary(level + 1)?;
        while let Some(&(_, operator)) = operators.iter().find(|entry| self.eat(entry.0)) {
            self.descend()?;
            let start = left.span;
            let kind = ExprKind::Binary(operator, [left, self.binary(level + 1)?].into());
            left = Expr { kind, span: self.since(start) };
        }
        self.depth = outer;
        Ok(left)
    }

    /// As far as arithmetic reaches.
    fn sum(&mut self) -> Parsed<Expr> {
        self.descend()?;
        let sum = self.binary(LEVELS.len() - 2)?;
        self.depth -= 1;
        Ok(sum)
    }

    fn operand(&mut self) -> Parsed<Expr> {
        self.descend()?;
        let operand = self.unary()?;
        self.depth -= 1;
        Ok(operand)
    }

    fn unary(&mut self) -> Parsed<Expr> {
        let first = self.peek();
        let kind = if let Some(inner) = self.bracketed("(", ")")? {
            inner.kind
        } else if self.eat("!") {
            ExprKind::Not(self.operand()?.into())
        } else if self.eat("-") {
            let zero = Expr { kind: ExprKind::Number(0), span: first.span };
            ExprKind::Binary(Binary::Subtract, [zero, self.operand()?].into())
        } else if self.eat("true") || self.eat("false") {
            ExprKind::Number((first.text == "true").into())
        } else if self.eat("any") {
            ExprKind::Any(self.range()?)
        } else if first.text.starts_with(|digit: char| digit.is_ascii_digit()) {
            let number = match self.take().text.strip_prefix("0x") {
                Some(digits) => u32::from_str_radix(digits, 16),
                None if first.text.len() > 1 && first.text.starts_with('0') => {
                    return Err(Diagnostic::at(
                        first.span,
                        "a number cannot start with 0, which in C makes it octal",
                    ));
                }
                None => first.text.parse(),
            };
            ExprKind::Number(
                number.map_err(|_| Diagnostic::at(first.span, "this is no number of 32 bits"))?.into(),
            )
        } else {
            let name = self.name().map_err(|_| self.unexpected("an expression"))?;
            if self.eat("(") {
                let arguments = self.list(")", Self::expression)?;
                let timeout = self.eat("within").then(|| self.sum().map(Box::new)).transpose()?;
                ExprKind::Call(Call { name, arguments, timeout })
            } else {
                ExprKind::Variable(name, self.bracketed("[", "]")?.map(Box::new))
            }
        };
        Ok(Expr { kind, span: self.since(first.span) })
    }
}
