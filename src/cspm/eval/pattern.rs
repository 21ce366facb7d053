//! Pattern matching.

use smallvec::SmallVec;

use super::environment::{Definition, Env};
use super::expression::literal;
use super::value::{Tag, Value};
use super::{Evaluator, Outcome};
use crate::cspm::program::{ExprId, Pattern, PatternKind, SymbolId};
use crate::diagnostic::Diagnostic;

/// How many dotted values a pattern takes when it stands between dots.
pub fn width(pattern: &Pattern) -> usize {
    match &pattern.kind {
        PatternKind::Both(left, right) => width(left).max(width(right)),
        PatternKind::Dot(pieces) if !matches!(pieces[0].kind, PatternKind::Constant(_)) => pieces.len(),
        _ => 1,
    }
}

impl Evaluator<'_> {
    pub fn tag(&self, symbol: SymbolId) -> Tag {
        match self.definitions[symbol.index()] {
            Definition::Tag(tag) => tag,
            _ => unreachable!("the symbol is a channel or constructor"),
        }
    }

    pub fn match_all<'a>(
        &mut self,
        patterns: impl IntoIterator<Item = &'a Pattern>,
        values: &[Value],
        env: &mut Env,
    ) -> Outcome<bool> {
        for (pattern, value) in patterns.into_iter().zip(values) {
            if !self.matches(pattern, value, env)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Binds variables in `env`, even if the match then fails.
    pub fn matches(&mut self, pattern: &Pattern, value: &Value, env: &mut Env) -> Outcome<bool> {
        match &pattern.kind {
            PatternKind::Wildcard => Ok(true),
            PatternKind::Variable(symbol) => {
                env.bind(*symbol, value.clone());
                Ok(true)
            }
            PatternKind::Constant(symbol) => Ok(
                matches!(self.force(value)?, Value::Data(tag, fields) if tag == self.tag(*symbol) && fields.is_empty()),
            ),
            PatternKind::Literal(expected) => self.equal(&literal(expected), value),
            PatternKind::Tuple(members) => {
                let values = self.force(value)?.tuple();
                self.match_all(members, &values, env)
            }
            PatternKind::Seq { front, middle, back } => {
                self.match_sequence(front, middle.as_deref(), back, value, env)
            }
            PatternKind::Set(only) => {
                let set = self.force(value)?.set();
                if self.is_endless(&set) {
                    return Ok(false);
                }
                let set = self.list(&set)?;
                Ok(set.members().len() == only.iter().len()
                    && self.match_all(only.as_deref(), set.members(), env)?)
            }
            PatternKind::Dot(pieces) => {
                let value = self.force(value)?;
                self.match_dots(pieces, &value, env)
            }
            PatternKind::Both(left, right) => {
                Ok(self.nested(|this| this.matches(left, value, env))? && self.matches(right, value, env)?)
            }
        }
    }

    fn match_sequence(
        &mut self,
        front: &[Pattern],
        middle: Option<&Pattern>,
        back: &[Pattern],
        value: &Value,
        env: &mut Env,
    ) -> Outcome<bool> {
        let mut rest = value.clone();
        for pattern in front {
            match self.split_first(&rest)? {
                Some((item, tail)) if self.matches(pattern, &item, env)? => rest = tail,
                _ => return Ok(false),
            }
        }
        let Some(middle) = middle else { return Ok(self.split_first(&rest)?.is_none()) };
        if back.is_empty() {
            return self.matches(middle, &rest, env);
        }
        let mut items = self.items(&rest)?;
        let Some(split) = items.len().checked_sub(back.len()) else { return Ok(false) };
        let last = items.split_off(split);
        Ok(self.match_all(back, &last, env)? && self.matches(middle, &Value::list(items), env)?)
    }

    /// A constant opens the value that it heads; the last piece takes all that is left.
    fn match_dots(&mut self, pieces: &[Pattern], value: &Value, env: &mut Env) -> Outcome<bool> {
        let tag;
        let mut reversed: SmallVec<[&Value; 8]> = value.pieces().iter().rev().collect();
        // In `row.n`, a variable can stand for the constructor.
        if let Value::Data(constructor, fields) = value
            && !matches!(pieces[0].kind, PatternKind::Constant(_))
        {
            tag = Value::Data(*constructor, self.no_fields.clone());
            reversed = fields.iter().rev().chain([&tag]).collect();
        }
        for (position, piece) in pieces.iter().enumerate() {
            let is_last = position + 1 == pieces.len();
            if let (PatternKind::Constant(symbol), false) = (&piece.kind, is_last) {
                match reversed.pop() {
                    Some(Value::Data(tag, fields)) if *tag == self.tag(*symbol) => {
                        reversed.extend(fields.iter().rev())
                    }
                    _ => return Ok(false),
                }
                continue;
            }
            let count = if is_last { reversed.len().max(1) } else { width(piece) };
            let Some(kept) = reversed.len().checked_sub(count) else { return Ok(false) };
            let taken: SmallVec<[Value; 4]> = reversed.drain(kept..).rev().cloned().collect();
            if !self.matches(piece, &Value::dotted(&taken), env)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The value of one variable of `pattern = expr`.
    pub fn destructure(
        &mut self,
        symbol: SymbolId,
        pattern: &Pattern,
        expr: ExprId,
        env: &Env,
    ) -> Outcome<Value> {
        let value = self.eval(expr, env)?;
        let mut bound = Env::default();
        if !self.matches(pattern, &value, &mut bound)? {
            return Err(Diagnostic::at(
                pattern.span,
                format!("this pattern does not match {}", self.brief(&value)),
            )
            .into());
        }
        self.force(bound.variable(symbol))
    }
}
