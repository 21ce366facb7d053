//! `|=`, and the events and calls inside its formula.

use super::Resolver;
use super::scope::{Meaning, Target};
use crate::cspm::builtin::Builtin;
use crate::cspm::program::*;
use crate::cspm::syntax::{self, Rule, Tree};
use crate::diagnostic::{Diagnostic, Span};
use crate::logic::{self, Grouping, Logic, Place};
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
        self.property(logic, Grouping::Usual, span)
    }

    pub(super) fn property(
        &mut self,
        logic: Option<Logic>,
        grouping: Grouping,
        span: Span,
    ) -> Result<Temporal, Diagnostic> {
        let property = logic::parse(logic, grouping, self.sources.text(span), span)?;
        let data = &property.data;
        let variables = self.data_variables(data);
        let mut sets = Vec::new();
        for set in &property.sets {
            let within = set.events.first().copied().unwrap_or(span);
            sets.push(self.open(&variables, within, |this| this.event_set(&set.events, span))?);
        }
        let mut watches = Vec::new();
        for place in &property.places {
            self.refuse_data_in(place, data)?;
            watches.push(self.watch(place)?);
        }
        let binders = self.binders(&variables)?;
        let conditions =
            data.conditions.iter().map(|&span| self.open_expr(&variables, span)).collect::<Result<_, _>>()?;
        let arguments =
            data.calls.iter().map(|call| self.arguments(&variables, call)).collect::<Result<_, _>>()?;
        Ok(Temporal { property, sets, watches, binders, conditions, arguments })
    }

    /// The completions of the events, in which `_` stands for any value of a field. Braces hold a set.
    fn event_set(&mut self, events: &[Span], whole: Span) -> Result<ExprId, Diagnostic> {
        let ends = events.first().zip(events.last());
        let span = ends.map_or(whole, |(first, last)| Span { end: last.end, ..*first });
        let mut beginnings = Vec::new();
        let mut matching = Vec::new();
        for &event in events {
            let mut text = self.sources.text(event);
            if text.starts_with('{') {
                matching.push(self.embedded(event)?);
                continue;
            }
            let beginning = text.trim_end_matches("._");
            if !beginning.contains("._") {
                text = beginning;
            }
            let event = Span { end: event.start + text.len() as u32, ..event };
            match syntax::parse_pattern(text, event) {
                Ok(tree) if tree.rule == Rule::wildcard => {
                    matching.push(self.add(ExprKind::Builtin(Builtin::Events), event))
                }
                Ok(tree) if tree.rule == Rule::pattern_dots && has_wildcard(&tree) => {
                    matching.push(self.matching_events(&tree)?)
                }
                _ => beginnings.push(self.embedded(event)?),
            }
        }
        let mut set = self.add(ExprKind::Productions(beginnings, Vec::new()), span);
        for more in matching {
            let union = self.add(ExprKind::Builtin(Builtin::Union), span);
            set = self.add(ExprKind::Apply(union, vec![set, more]), span);
        }
        Ok(set)
    }

    /// For `c._.2`, the set `{ e | e @@ (c._.2) <- {| c |} }`.
    fn matching_events(&mut self, dots: &Tree) -> Result<ExprId, Diagnostic> {
        let span = dots.span;
        let channel = self.embedded(dots.children[0].span)?;
        let source = self.add(ExprKind::Productions(vec![channel], Vec::new()), span);
        let is_pattern: Vec<bool> = dots.children.iter().map(|piece| !self.names_value(piece)).collect();
        self.locally(|this, target| {
            let mut pieces = Vec::new();
            let mut conditions = Vec::new();
            for (piece, is_pattern) in dots.children.iter().zip(is_pattern) {
                // A mistyped constant must not match everything.
                if piece.rule == Rule::name {
                    this.embedded(piece.span)?;
                }
                pieces.push(this.parameter(
                    is_pattern.then_some(piece),
                    piece.span,
                    target,
                    &mut conditions,
                )?);
            }
            let (whole, event) = this.fresh_variable(span);
            let both = PatternKind::Both(
                Box::new(whole),
                Box::new(Pattern { kind: PatternKind::Dot(pieces), span }),
            );
            let mut statements = vec![Statement::Generator(Pattern { kind: both, span }, source)];
            statements.extend(conditions.into_iter().map(Statement::Condition));
            Ok(this.add(ExprKind::Collection(Collection::Set, Items::Listed(vec![event]), statements), span))
        })
    }

    fn fresh_variable(&mut self, span: Span) -> (Pattern, ExprId) {
        let symbol = SymbolId::new(self.program.symbols.len());
        self.program.symbols.push(Symbol { name: "argument".to_owned(), span, kind: SymbolKind::Local });
        (Pattern { kind: PatternKind::Variable(symbol), span }, self.add(ExprKind::Name(symbol), span))
    }

    pub(super) fn embedded(&mut self, span: Span) -> Result<ExprId, Diagnostic> {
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
            let mut parameters = Vec::new();
            let mut conditions = Vec::new();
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
        let (pattern, variable) = self.fresh_variable(span);
        let value = self.embedded(span)?;
        conditions.push(self.add(ExprKind::Binary(Binary::Equal, variable, value), span));
        Ok(pattern)
    }

    /// As a pattern, the `N` of `at(PHIL(N))` would hide the constant and match every philosopher, and so would
    /// `True`. Only the name of a built-in function is free to be a variable.
    fn names_value(&self, tree: &Tree) -> bool {
        let is_value = match (tree.rule == Rule::name).then(|| self.find(self.text(tree))).flatten() {
            Some(Meaning::Symbol(symbol)) => {
                matches!(self.program[symbol].kind, SymbolKind::Global | SymbolKind::Local)
            }
            Some(Meaning::Builtin(builtin)) => {
                builtin == Builtin::EmptyMap || builtin.name().starts_with(char::is_uppercase)
            }
            _ => false,
        };
        is_value || tree.children.iter().any(|child| deeper(|| self.names_value(child)))
    }
}

fn has_wildcard(tree: &Tree) -> bool {
    tree.rule == Rule::wildcard || tree.children.iter().any(has_wildcard)
}
