//! `|=`, and the events and calls inside its formula.

use super::Resolver;
use super::scope::{Meaning, Target};
use crate::cspm::builtin::Builtin;
use crate::cspm::program::*;
use crate::cspm::syntax::{self, Rule, Tree};
use crate::diagnostic::{Diagnostic, Span};
use crate::logic::{self, Logic, Place};
use crate::stack::deeper;

impl Resolver<'_> {
    pub fn temporal(&mut self, tree: &Tree) -> Result<Temporal, Diagnostic> {
        let logic = match self.text(&tree.children[0]) {
            "LTL" => Some(Logic::Ltl),
            "CTL" => Some(Logic::Ctl),
            "MU" => Some(Logic::Mu),
            _ => None,
        };
        let quoted = tree.last().span;
        let span = Span { start: quoted.start + 1, end: quoted.end - 1, ..quoted };
        let property = logic::parse(logic, self.sources.text(span), span)?;
        let mut sets = Vec::new();
        for set in &property.sets {
            let events = set.events.iter().map(|&event| self.embedded(event)).collect::<Result<_, _>>()?;
            let ends = set.events.first().zip(set.events.last());
            let span = ends.map_or(span, |(first, last)| Span { end: last.end, ..*first });
            sets.push(self.add(ExprKind::Productions(events, Vec::new()), span));
        }
        let watches = property.places.iter().map(|place| self.watch(place)).collect::<Result<_, _>>()?;
        Ok(Temporal { property, sets, watches })
    }

    fn embedded(&mut self, span: Span) -> Result<ExprId, Diagnostic> {
        syntax::parse_expression(self.sources.text(span), span).map(|tree| self.expr(&tree))
    }

    fn watch(&mut self, place: &Place) -> Result<Watch, Diagnostic> {
        let name = self.embedded(place.name)?;
        let span =
            Span { end: place.arguments.last().map_or(place.name.end, |last| last.end + 1), ..place.name };
        // Which arguments are values is settled before any of them binds a name.
        let as_pattern = |&argument: &Span| {
            syntax::parse_pattern(self.sources.text(argument), argument)
                .ok()
                .filter(|tree| !self.names_value(tree))
        };
        let patterns: Vec<Option<Tree>> = place.arguments.iter().map(as_pattern).collect();
        self.locally(|this, target| {
            let (mut parameters, mut conditions) = (Vec::new(), Vec::new());
            for (pattern, &argument) in patterns.iter().zip(&place.arguments) {
                parameters.push(this.parameter(pattern.as_ref(), argument, target, &mut conditions)?);
            }
            conditions.extend(place.condition.map(|condition| this.embedded(condition)).transpose()?);
            let all =
                conditions.into_iter().reduce(|a, b| this.add(ExprKind::Binary(Binary::And, a, b), span));
            let condition = all.unwrap_or_else(|| this.add(ExprKind::Literal(Literal::Bool(true)), span));
            let stop = this.add(ExprKind::Builtin(Builtin::Stop), span);
            let mut template = this.add(ExprKind::Guard(condition, stop), span);
            if !parameters.is_empty() {
                template = this.add(ExprKind::Lambda(parameters, template), span);
            }
            Ok(Watch { name, template, condition })
        })
    }

    /// An argument that is no pattern becomes a variable, with the condition that the two are equal.
    fn parameter(
        &mut self,
        pattern: Option<&Tree>,
        span: Span,
        target: Target,
        conditions: &mut Vec<ExprId>,
    ) -> Result<Pattern, Diagnostic> {
        if let Some(pattern) = pattern {
            return Ok(self.pattern(pattern, target));
        }
        let symbol = SymbolId::new(self.program.symbols.len());
        self.program.symbols.push(Symbol { name: "argument".to_owned(), span, kind: SymbolKind::Local });
        let (variable, value) = (self.add(ExprKind::Name(symbol), span), self.embedded(span)?);
        conditions.push(self.add(ExprKind::Binary(Binary::Equal, variable, value), span));
        Ok(Pattern { kind: PatternKind::Variable(symbol), span })
    }

    /// As a pattern, the `N` of `at(PHIL(N))` would hide the constant and match every philosopher.
    fn names_value(&self, tree: &Tree) -> bool {
        let meaning = (tree.rule == Rule::name).then(|| self.find(self.text(tree))).flatten();
        matches!(meaning, Some(Meaning::Symbol(symbol)) if self.program[symbol].kind == SymbolKind::Global)
            || tree.children.iter().any(|child| deeper(|| self.names_value(child)))
    }
}
