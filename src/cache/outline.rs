//! A digest of one definition or question, which leaves out its layout and the numbers that the loader gave its parts.
//!
//! Every pattern here names every field, so that a new one cannot be forgotten.

use std::hash::Hash;
use std::mem::discriminant;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::cspm::Script;
use crate::cspm::program::*;
use crate::diagnostic::Span;
use crate::digest::Digest;
use crate::stack::deeper;

/// What a piece of a script has, in the order of a walk through it.
#[derive(Default)]
pub struct Outline {
    pub digest: u128,
    pub spans: IndexSet<Span, FxBuildHasher>,
    pub symbols: IndexSet<SymbolId, FxBuildHasher>,
    /// It names `Events`, and so every channel.
    pub has_all_events: bool,
}

pub struct Walk<'s> {
    script: &'s Script,
    digest: Digest,
    outline: Outline,
    sections: IndexSet<TimedId, FxBuildHasher>,
}

impl Outline {
    pub fn of(script: &Script, visit: impl FnOnce(&mut Walk)) -> Outline {
        let mut walk = Walk {
            script,
            digest: Digest::default(),
            outline: Outline::default(),
            sections: IndexSet::default(),
        };
        visit(&mut walk);
        Outline { digest: walk.digest.finish_wide(), ..walk.outline }
    }
}

impl Walk<'_> {
    fn add(&mut self, value: impl Hash) {
        self.digest.add(value);
    }

    fn each<T>(&mut self, items: &[T], visit: impl Fn(&mut Self, &T)) {
        self.add(items.len());
        items.iter().for_each(|item| visit(self, item));
    }

    /// Parts that share a span must still do so.
    fn span(&mut self, span: Span) {
        let number = self.outline.spans.insert_full(span).0;
        self.add(number);
    }

    fn symbol(&mut self, symbol: SymbolId) {
        let (number, is_new) = self.outline.symbols.insert_full(symbol);
        self.add(number);
        if is_new {
            let Symbol { name, span, kind } = &self.script.program[symbol];
            self.add((name, kind));
            self.span(*span);
        }
    }

    pub fn exprs(&mut self, exprs: &[ExprId]) {
        self.each(exprs, |walk, &expr| deeper(|| walk.expr(expr)));
    }

    fn patterns(&mut self, patterns: &[Pattern]) {
        self.each(patterns, Walk::pattern);
    }

    pub fn assertion(&mut self, assertion: &Assertion) {
        let Assertion {
            text,
            span,
            negated,
            model,
            claim,
            process,
            tau_priority,
            partial_order,
            symmetry,
            is_pragma,
        } = assertion;
        self.span(*span);
        self.add((negated, model, discriminant(claim), partial_order, symmetry.is_some(), is_pragma));
        self.expr(*process);
        self.exprs(tau_priority.as_slice());
        self.each(symmetry.as_deref().unwrap_or_default(), |walk, (text, set)| {
            walk.add(text);
            walk.expr(*set);
        });
        match claim {
            Claim::Refines(specification) => self.expr(*specification),
            Claim::DeadlockFree | Claim::DivergenceFree | Claim::Deterministic => {}
            Claim::HasTrace(events) => self.exprs(events),
            Claim::Satisfies(temporal) => {
                // The text decides the property, and its outcome quotes from it.
                let Temporal { property: _, sets, watches, binders, conditions, arguments } = &**temporal;
                self.add(text);
                self.each(binders, |walk, binder| walk.pattern(&binder.pattern));
                let domains = binders.iter().flat_map(|binder| &binder.domain);
                let opens = sets.iter().chain(domains).chain(conditions).chain(arguments.iter().flatten());
                self.exprs(&Vec::from_iter(opens.map(|open| open.expr)));
                self.each(watches, |walk, &Watch { name, template, condition }| {
                    walk.exprs(&[name, template, condition])
                });
            }
            Claim::Faulty(_) => self.add(text),
        }
    }

    /// One channel of a declaration.
    pub fn channel(&mut self, name: SymbolId, fields: &[TypeSet]) {
        self.symbol(name);
        self.each(fields, Walk::type_set);
    }

    pub fn declaration(&mut self, declaration: &Declaration) {
        self.add(discriminant(declaration));
        match declaration {
            Declaration::Function { name, clauses } => {
                self.symbol(*name);
                self.each(clauses, |walk, Clause { parameters, body, span }| {
                    walk.span(*span);
                    walk.each(parameters, |walk, group| walk.patterns(group));
                    walk.expr(*body);
                });
            }
            Declaration::Binding { pattern, value } => {
                self.pattern(pattern);
                self.expr(*value);
            }
            Declaration::Channel { names, fields, span: _ } => {
                self.each(names, |walk, &name| walk.channel(name, fields))
            }
            Declaration::Datatype { name, variants } | Declaration::Subtype { name, variants } => {
                self.symbol(*name);
                self.each(variants, |walk, Variant { constructor, fields, span }| {
                    walk.span(*span);
                    walk.channel(*constructor, fields);
                });
            }
            Declaration::Nametype { name, set } => {
                self.symbol(*name);
                self.type_set(set);
            }
            // All that a check sees of types is which expressions are processes.
            Declaration::Annotation { .. } => {}
            Declaration::Parameter(pattern) => self.pattern(pattern),
        }
    }

    fn type_set(&mut self, set: &TypeSet) {
        self.add(discriminant(set));
        match set {
            TypeSet::Set(expr) => self.expr(*expr),
            TypeSet::Dotted(members) | TypeSet::Tuple(members) => {
                deeper(|| self.each(members, Walk::type_set))
            }
        }
    }

    fn pattern(&mut self, Pattern { kind, span }: &Pattern) {
        self.span(*span);
        self.add(discriminant(kind));
        let optional = |walk: &mut Self, pattern: &Option<Box<Pattern>>| {
            walk.each(pattern.as_slice(), |walk, pattern| walk.pattern(pattern))
        };
        deeper(|| match kind {
            PatternKind::Wildcard => {}
            PatternKind::Variable(symbol) | PatternKind::Constant(symbol) => self.symbol(*symbol),
            PatternKind::Literal(literal) => self.add(literal),
            PatternKind::Tuple(parts) | PatternKind::Dot(parts) => self.patterns(parts),
            PatternKind::Seq { front, middle, back } => {
                self.patterns(front);
                optional(self, middle);
                self.patterns(back);
            }
            PatternKind::Set(member) => optional(self, member),
            PatternKind::Both(left, right) => {
                self.pattern(left);
                self.pattern(right);
            }
        })
    }

    fn section(&mut self, section: TimedId) {
        let (number, is_new) = self.sections.insert_full(section);
        self.add(number);
        if is_new {
            let TimedSection { tock, duration, span } = &self.script.program.timed[section.index()];
            self.span(*span);
            self.symbol(*tock);
            self.exprs(duration.as_slice());
        }
    }

    fn expr(&mut self, expr: ExprId) {
        let Expr { kind, span, timed } = &self.script.program[expr];
        self.span(*span);
        self.add((discriminant(kind), self.script.types.is_process(expr)));
        self.each(timed.as_slice(), |walk, &section| walk.section(section));
        match kind {
            ExprKind::Literal(literal) => self.add(literal),
            ExprKind::Name(symbol) => self.symbol(*symbol),
            ExprKind::Builtin(builtin) => {
                self.outline.has_all_events |= *builtin == crate::cspm::builtin::Builtin::Events;
                self.add(builtin);
            }
            ExprKind::Apply(function, arguments) => {
                self.exprs(&[*function]);
                self.exprs(arguments);
            }
            ExprKind::Lambda(parameters, body) => {
                self.patterns(parameters);
                self.exprs(&[*body]);
            }
            ExprKind::Let(declarations, body) => {
                deeper(|| self.each(declarations, Walk::declaration));
                self.exprs(&[*body]);
            }
            &ExprKind::If(condition, yes, no) => self.exprs(&[condition, yes, no]),
            &ExprKind::Unary(operator, operand) => {
                self.add(operator);
                self.exprs(&[operand]);
            }
            &ExprKind::Binary(operator, left, right) => {
                self.add(operator);
                self.exprs(&[left, right]);
            }
            ExprKind::Dot(members) | ExprKind::Tuple(members) => self.exprs(members),
            ExprKind::Collection(collection, items, statements) => {
                self.add((collection, discriminant(items)));
                match items {
                    Items::Listed(members) => self.exprs(members),
                    Items::Range(from, to) => {
                        self.exprs(&[*from]);
                        self.exprs(to.as_slice());
                    }
                }
                self.statements(statements);
            }
            ExprKind::Productions(members, statements) => {
                self.exprs(members);
                self.statements(statements);
            }
            ExprKind::Map(entries) => self.each(entries, |walk, &(key, value)| walk.exprs(&[key, value])),
            ExprKind::Prefix { event, fields, then } => {
                self.each(fields, Walk::field);
                self.exprs(&[*event, *then]);
            }
            &(ExprKind::Guard(left, right)
            | ExprKind::Hide(left, right)
            | ExprKind::Project(left, right)) => self.exprs(&[left, right]),
            ExprKind::Compose(composition, left, right) => {
                self.composition(composition);
                self.exprs(&[*left, *right]);
            }
            ExprKind::Rename(process, renaming) => {
                self.pairs(renaming);
                self.exprs(&[*process]);
            }
            ExprKind::Replicated(replication, statements, body) => {
                self.replication(replication);
                self.statements(statements);
                self.exprs(&[*body]);
            }
        }
    }

    fn field(&mut self, field: &Field) {
        self.add(discriminant(field));
        match field {
            Field::Output(value) => self.exprs(&[*value]),
            Field::Input { pattern, restriction, internal } => {
                self.add(internal);
                self.pattern(pattern);
                self.exprs(restriction.as_slice());
            }
        }
    }

    fn statements(&mut self, statements: &[Statement]) {
        self.each(statements, |walk, statement| {
            walk.add(discriminant(statement));
            match statement {
                Statement::Generator(pattern, source) => {
                    walk.pattern(pattern);
                    walk.exprs(&[*source]);
                }
                Statement::Condition(condition) => walk.exprs(&[*condition]),
            }
        });
    }

    fn pairs(&mut self, Pairs { pairs, statements }: &Pairs) {
        self.each(pairs, |walk, &(left, right)| walk.exprs(&[left, right]));
        self.statements(statements);
    }

    fn composition(&mut self, composition: &Composition) {
        use Composition::*;
        self.add(discriminant(composition));
        match composition {
            External | Internal | Slide | Interrupt | Sequence | Interleave => {}
            &(Throw(set) | Shared(set) | SynchronisingExternal(set) | SynchronisingInterrupt(set)) => {
                self.exprs(&[set])
            }
            &Alphabetised(left, right) => self.exprs(&[left, right]),
            Linked(links) => self.pairs(links),
        }
    }

    fn replication(&mut self, replication: &Replication) {
        use Replication::*;
        self.add(discriminant(replication));
        match replication {
            External | Internal | Sequence | Interleave => {}
            &(Shared(set) | SynchronisingExternal(set) | Alphabetised(set)) => self.exprs(&[set]),
            Linked(links) => self.pairs(links),
        }
    }
}
