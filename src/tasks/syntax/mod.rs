//! Text to a tree, by recursive descent.

mod expression;
mod statement;
mod tokens;
pub mod tree;

pub use tokens::is_word_part;

use crate::diagnostic::{Diagnostic, Span};
use tokens::{Parsed, Tokens};
use tree::{Claim, Constant, Expr, Function, Piece, Routine, Sort, Type, Unit};

const SIZE_LIMIT: usize = 1 << 20;

pub fn unit(text: &str, whole: Span) -> Parsed<Unit> {
    if text.len() > SIZE_LIMIT {
        return Err(Diagnostic::new(format!("a program of tasks has at most {} MiB", SIZE_LIMIT >> 20)));
    }
    let mut tokens = Tokens::new(text, whole)?;
    let mut unit = Unit::default();
    while !tokens.peek().text.is_empty() {
        tokens.item(&mut unit)?;
    }
    Ok(unit)
}

fn all_of<'t, T>(text: &'t str, whole: Span, parse: impl FnOnce(&mut Tokens<'t>) -> Parsed<T>) -> Parsed<T> {
    let mut tokens = Tokens::new(text, whole)?;
    let parsed = parse(&mut tokens)?;
    if tokens.peek().text.is_empty() { Ok(parsed) } else { Err(tokens.unexpected("the end")) }
}

pub fn expression(text: &str, whole: Span) -> Parsed<Expr> {
    all_of(text, whole, Tokens::expression)
}

pub fn claim(text: &str, whole: Span) -> Parsed<Claim> {
    all_of(text, whole, |tokens| {
        tokens.eat("assert");
        tokens.claim()
    })
}

/// Parts a formula at its conditions. The braces of `F{3 tock}` and of `forall x : {0..3}` hold none.
fn pieces(formula: &str, whole: Span) -> Parsed<Vec<Piece>> {
    let span = |start: usize, end: usize| Span {
        start: whole.start + start as u32,
        end: whole.start + end as u32,
        ..whole
    };
    let mut pieces = Vec::new();
    let mut done = 0;
    let mut next = 0;
    while let Some(open) = formula[next..].find('{').map(|offset| next + offset) {
        let length = formula[open..]
            .find('}')
            .ok_or_else(|| Diagnostic::at(span(open, open + 1), "this brace is not closed"))?;
        let inside = &formula[open + 1..open + length];
        next = open + length + 1;
        let is_deadline = matches!(Vec::from_iter(inside.split_whitespace())[..], [count, "tock"] if count.chars().all(is_word_part));
        if !is_deadline && !formula[..open].trim_end().ends_with(':') {
            pieces.push(Piece::Text(formula[done..open].to_owned()));
            pieces.push(Piece::Condition(expression(inside, span(open + 1, next - 1))?));
            done = next;
        }
    }
    pieces.push(Piece::Text(formula[done..].to_owned()));
    Ok(pieces)
}

impl Tokens<'_> {
    fn item(&mut self, unit: &mut Unit) -> Parsed<()> {
        if self.eat("const") {
            let ty = self.has_type().then(|| self.ty()).transpose()?;
            let name = self.name()?;
            self.expect("=")?;
            unit.constants.push(Constant { ty, name, value: self.expression()? });
        } else if self.eat("assert") {
            unit.claims.push(self.claim()?);
        } else if matches!(self.peek().text, "task" | "interrupt") {
            unit.routines.push(self.routine()?);
            return Ok(());
        } else if self.eat("void") {
            unit.functions.push(self.function(None)?);
            return Ok(());
        } else {
            match self.sort()? {
                Sort::Data { ty, is_volatile: false } if self.ahead(1).text == "(" => {
                    unit.functions.push(self.function(Some(ty))?);
                    return Ok(());
                }
                sort => unit
                    .globals
                    .extend(self.declarators()?.into_iter().map(|declarator| (sort.clone(), declarator))),
            }
        }
        self.expect(";")
    }

    fn sort(&mut self) -> Parsed<Sort> {
        if self.eat("semaphore") {
            let most = self.bracketed("(", ")")?;
            Ok(Sort::Semaphore {
                most: most.ok_or_else(|| self.unexpected("its greatest count, as in `semaphore(1)`"))?,
            })
        } else if self.eat("mutex") {
            let inherits = self.eat("(");
            if inherits {
                self.expect("inherit")?;
                self.expect(")")?;
            }
            Ok(Sort::Mutex { inherits })
        } else if self.eat("condition") {
            Ok(Sort::Condition)
        } else if self.eat("channel") {
            Ok(Sort::Channel(self.has_type().then(|| self.ty()).transpose()?))
        } else if self.peek().text == "volatile" || self.has_type() {
            let is_volatile = self.eat("volatile");
            Ok(Sort::Data { ty: self.ty()?, is_volatile })
        } else {
            Err(self.unexpected("a declaration, a function, `task`, `interrupt` or `assert`"))
        }
    }

    fn function(&mut self, result: Option<Type>) -> Parsed<Function> {
        let name = self.name()?;
        self.expect("(")?;
        self.eat("void");
        let parameters = self.list(")", |this| Ok((this.ty()?, this.name()?)))?;
        Ok(Function { name, result, parameters, body: self.body()? })
    }

    fn routine(&mut self) -> Parsed<Routine> {
        let keyword = self.take();
        let is_handler = keyword.text == "interrupt";
        let name = self.name()?;
        let head = self.since(keyword.span);
        let count = if is_handler { None } else { self.bracketed("[", "]")? };
        let priority = self.eat("priority").then(|| self.expression()).transpose()?;
        let gap = (is_handler && self.eat("every")).then(|| self.expression()).transpose()?;
        Ok(Routine { head, name, is_handler, count, priority, gap, body: self.body()? })
    }

    fn claim(&mut self) -> Parsed<Claim> {
        let start = self.peek().span;
        let negation = if self.eat("not") { "not " } else { "" };
        if !matches!(self.peek().text, "LTL" | "CTL" | "MU" | "PATTERN") {
            return Err(self.unexpected("`LTL`, `CTL`, `MU` or `PATTERN`"));
        }
        let head = format!("{negation}{}", self.take().text);
        self.expect(":")?;
        let Some(formula) = self.peek().text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
            return Err(self.unexpected("a formula in quotes"));
        };
        let quoted = self.take().span;
        let pieces = pieces(formula, Span { start: quoted.start + 1, end: quoted.end - 1, ..quoted })?;
        Ok(Claim { span: self.since(start), head, pieces })
    }
}
