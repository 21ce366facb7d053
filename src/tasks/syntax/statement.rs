//! Statements, and the declarations of variables.

use super::tokens::{Parsed, Tokens};
use super::tree::{Binary, Body, Declarator, Expr, ExprKind, Loop, Statement, StatementKind, Type};
use crate::diagnostic::Diagnostic;

const ASSIGNMENTS: [(&str, Option<Binary>); 6] = [
    ("=", None),
    ("+=", Some(Binary::Add)),
    ("-=", Some(Binary::Subtract)),
    ("*=", Some(Binary::Multiply)),
    ("/=", Some(Binary::Divide)),
    ("%=", Some(Binary::Remainder)),
];

impl Tokens<'_> {
    pub fn has_type(&self) -> bool {
        matches!(self.peek().text, "bool" | "int")
    }

    pub fn ty(&mut self) -> Parsed<Type> {
        if self.eat("bool") {
            Ok(Type::Bool)
        } else if self.eat("int") {
            Ok(Type::Int((self.peek().text == "(").then(|| self.range()).transpose()?))
        } else {
            Err(self.unexpected("a type, such as `bool` or `int(0..3)`"))
        }
    }

    pub fn declarators(&mut self) -> Parsed<Vec<Declarator>> {
        let mut declarators = Vec::new();
        while declarators.is_empty() || self.eat(",") {
            let name = self.name()?;
            let length = self.bracketed("[", "]")?;
            let is_listed = self.ahead(1).text == "{";
            let initial = match self.eat("=") {
                true if self.eat("{") => self.list("}", Self::expression)?,
                true => vec![self.expression()?],
                false => Vec::new(),
            };
            declarators.push(Declarator { name, length, initial, is_listed });
        }
        Ok(declarators)
    }

    pub fn body(&mut self) -> Parsed<Body> {
        self.expect("{")?;
        let mut statements = Vec::new();
        while !matches!(self.peek().text, "}" | "") {
            statements.push(self.statement()?);
        }
        let end = self.peek().span;
        self.expect("}")?;
        Ok(Body { statements, end })
    }

    fn condition(&mut self) -> Parsed<Expr> {
        self.bracketed("(", ")")?.ok_or_else(|| self.unexpected("`(`"))
    }

    fn statement(&mut self) -> Parsed<Statement> {
        self.descend()?;
        let start = self.peek().span;
        let mut span = None;
        let kind = if self.peek().text == "{" {
            StatementKind::Block(self.body()?.statements)
        } else if self.eat(";") {
            StatementKind::Block(Vec::new())
        } else if self.eat("atomic") {
            StatementKind::Atomic(self.body()?.statements)
        } else if self.eat("if") {
            let condition = self.condition()?;
            span = Some(self.since(start));
            let then = self.statement()?.into();
            StatementKind::If(
                condition,
                then,
                self.eat("else").then(|| self.statement().map(Box::new)).transpose()?,
            )
        } else if self.eat("while") {
            let condition = self.condition()?;
            StatementKind::Loop(
                Loop {
                    head: self.since(start),
                    condition,
                    tests_first: true,
                    body: self.statement()?,
                    step: None,
                }
                .into(),
            )
        } else if self.eat("for") {
            self.counted_loop()?
        } else {
            let kind = self.terminated()?;
            self.expect(";")?;
            kind
        };
        self.depth -= 1;
        Ok(Statement { kind, span: span.unwrap_or(self.since(start)) })
    }

    /// One that a semicolon follows.
    fn terminated(&mut self) -> Parsed<StatementKind> {
        Ok(if self.eat("do") {
            let body = self.statement()?;
            let start = self.peek().span;
            self.expect("while")?;
            StatementKind::Loop(
                Loop {
                    condition: self.condition()?,
                    head: self.since(start),
                    tests_first: false,
                    body,
                    step: None,
                }
                .into(),
            )
        } else if self.eat("break") {
            StatementKind::Break
        } else if self.eat("continue") {
            StatementKind::Continue
        } else if self.eat("return") {
            StatementKind::Return((self.peek().text != ";").then(|| self.expression()).transpose()?)
        } else {
            self.simple()?.kind
        })
    }

    fn counted_loop(&mut self) -> Parsed<StatementKind> {
        let start = self.peek().span;
        self.expect("(")?;
        let first = (self.peek().text != ";").then(|| self.simple()).transpose()?;
        self.expect(";")?;
        let condition = match self.peek().text {
            ";" => Expr { kind: ExprKind::Number(1), span: start },
            _ => self.expression()?,
        };
        self.expect(";")?;
        let step = (self.peek().text != ")").then(|| self.simple()).transpose()?;
        self.expect(")")?;
        let kind = StatementKind::Loop(
            Loop { head: condition.span, condition, tests_first: true, body: self.statement()?, step }.into(),
        );
        Ok(StatementKind::Block(
            first.into_iter().chain([Statement { kind, span: self.since(start) }]).collect(),
        ))
    }

    fn increment(&mut self) -> Option<(Option<Binary>, Expr)> {
        let one = Expr { kind: ExprKind::Number(1), span: self.peek().span };
        let found =
            [("++", Binary::Add), ("--", Binary::Subtract)].into_iter().find(|entry| self.eat(entry.0));
        found.map(|entry| (Some(entry.1), one))
    }

    /// A declaration, an assignment or a call.
    fn simple(&mut self) -> Parsed<Statement> {
        let start = self.peek().span;
        if self.has_type() {
            let kind = StatementKind::Declare(self.ty()?, self.declarators()?);
            return Ok(Statement { kind, span: self.since(start) });
        }
        let prefix = self.increment();
        let target = self.expression()?;
        let kind = if let Some((operator, one)) = prefix.or_else(|| self.increment()) {
            StatementKind::Assign(target, operator, one)
        } else if let Some(&(_, operator)) = ASSIGNMENTS.iter().find(|entry| self.eat(entry.0)) {
            StatementKind::Assign(target, operator, self.expression()?)
        } else if let ExprKind::Call(call) = target.kind {
            StatementKind::Call(call)
        } else {
            return Err(Diagnostic::at(target.span, "a statement must assign, call or declare something"));
        };
        Ok(Statement { kind, span: self.since(start) })
    }
}
