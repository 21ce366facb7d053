//! The type checker: Hindley-Milner inference, with constraints and dotted types.

mod annotation;
mod builtin;
mod declaration;
mod expression;
mod order;
mod process;
mod show;
mod sorts;
mod table;
mod temporal;
mod typing;
mod unify;

use rustc_hash::FxHashMap;

pub use sorts::{Holder, Selector, SortId, Sorts};
pub use typing::{Shape, Typing, infer};

use super::program::{Assertion, Claim, Expected, ExprId, Program, SymbolId};
use crate::diagnostic::{Diagnostic, Span};
use show::Printer;
use table::*;

/// What evaluation needs to know of a program's types.
#[derive(Debug, Default)]
pub struct Types {
    processes: Vec<bool>,
}

impl Types {
    /// Whether the expression has type `Proc` (and not merely a type variable that may stand for it).
    pub fn is_process(&self, expr: ExprId) -> bool {
        self.processes[expr.index()]
    }
}

#[derive(Clone, Copy)]
struct Scheme {
    ty: Type,
    is_generic: bool,
}

struct Checker<'p> {
    program: &'p Program,
    table: Table,
    symbols: Vec<Option<Scheme>>,
    exprs: Vec<Type>,
    errors: Vec<Diagnostic>,
    /// Dotted expressions of the current definitions, to be reduced when they end.
    dots: Vec<(Type, Span)>,
    /// The variables that start dotted patterns of the current clauses. One is complete unless the
    /// definition shows otherwise, or dots something onto it.
    heads: Vec<(Type, Span)>,
    /// Whether the patterns being checked are the parameters of a definition without an annotation.
    is_in_clause: bool,
    /// The type variables of the enclosing annotations.
    variables: Vec<(&'p str, Type)>,
    fields: FxHashMap<SymbolId, Vec<Type>>,
    comparisons: FxHashMap<SymbolId, Span>,
    /// Whole patterns of the current definitions that are channels or constructors.
    constants: Vec<(SymbolId, Span)>,
    /// Empty unless the table has sorts.
    log: sorts::Log,
    /// Declarations whose errors an earlier phase has found.
    damaged: &'p [Span],
    /// What was inferred for the definitions that failed to check.
    guesses: FxHashMap<SymbolId, Type>,
}

/// Checks the whole program, and reports every independent error. That of a `print` or pragma stays with it.
pub fn check(program: &mut Program) -> Result<Types, Vec<Diagnostic>> {
    let mut checker = Checker::new(program, Table::new());
    checker.globals();
    checker.statements_at_top();
    checker.check_comparisons();
    if !checker.errors.is_empty() {
        return Err(Diagnostic::in_order(checker.errors));
    }
    let print_errors: Vec<_> =
        program.prints.iter().map(|print| checker.print_error(*print.expr.as_ref().ok()?)).collect();
    let pragma_errors: Vec<_> =
        program.assertions.iter().map(|assertion| checker.pragma_error(assertion)).collect();
    let processes = checker.exprs.iter().map(|&ty| checker.table.resolve(ty) == Type::PROC).collect();

    for (print, error) in program.prints.iter_mut().zip(print_errors) {
        if let Some(error) = error {
            print.expr = Err(error);
        }
    }
    for (assertion, error) in program.assertions.iter_mut().zip(pragma_errors) {
        if let Some(error) = error {
            assertion.claim = Claim::Faulty(error);
        }
    }
    Ok(Types { processes })
}

impl<'p> Checker<'p> {
    fn new(program: &'p Program, table: Table) -> Self {
        Checker {
            program,
            table,
            symbols: vec![None; program.symbols.len()],
            exprs: vec![Type::NOTHING; program.exprs.len()],
            errors: Vec::new(),
            dots: Vec::new(),
            heads: Vec::new(),
            is_in_clause: false,
            variables: Vec::new(),
            fields: FxHashMap::default(),
            comparisons: FxHashMap::default(),
            constants: Vec::new(),
            log: sorts::Log::default(),
            damaged: &[],
            guesses: FxHashMap::default(),
        }
    }

    fn statements_at_top(&mut self) {
        let program = self.program;
        let events = self.table.set(Type::EVENT);
        for section in &program.timed {
            let tock = self.symbol(section.tock);
            self.expect(section.span, tock, Type::EVENT, |error| {
                error.note("`tock` must be a channel without fields")
            });
        }
        for assertion in program.assertions.iter().filter(|assertion| !assertion.is_pragma) {
            self.check(assertion.process, Type::PROC);
            if let Some(set) = assertion.tau_priority {
                self.check(set, events);
            }
            for (_, set) in assertion.symmetry.iter().flatten() {
                self.member_of(*set, Form::Set);
            }
            match &assertion.claim {
                Claim::Refines(spec) => self.check(*spec, Type::PROC),
                Claim::HasTrace(trace) => {
                    for &event in trace {
                        self.check(event, Type::EVENT);
                    }
                }
                Claim::Satisfies(temporal) => self.temporal(temporal),
                _ => {}
            }
        }
        let mut last = Type::PROC;
        for &(query, expected) in &program.queries {
            match expected {
                Expected::Any => last = self.infer(query),
                Expected::Process => self.check(query, Type::PROC),
                Expected::Events => self.check(query, events),
                Expected::Alike => self.check(query, last),
            }
        }
        self.settle_dots(0);
    }

    fn print_error(&mut self, expr: ExprId) -> Option<Diagnostic> {
        self.infer(expr);
        self.first_error()
    }

    fn pragma_error(&mut self, assertion: &'p Assertion) -> Option<Diagnostic> {
        let (Claim::Satisfies(temporal), true) = (&assertion.claim, assertion.is_pragma) else { return None };
        self.check(assertion.process, Type::PROC);
        self.temporal(temporal);
        self.first_error()
    }

    fn first_error(&mut self) -> Option<Diagnostic> {
        self.settle_dots(0);
        self.check_comparisons();
        std::mem::take(&mut self.errors).into_iter().next()
    }

    fn symbol(&mut self, symbol: SymbolId) -> Type {
        let scheme = *self.symbols[symbol.index()]
            .get_or_insert_with(|| Scheme { ty: self.table.fresh(0), is_generic: false });
        if !scheme.is_generic {
            return scheme.ty;
        }
        let mut copies = FxHashMap::default();
        let ty = self.table.instantiate(scheme.ty, &mut copies);
        if self.table.has_sorts {
            self.log
                .copies
                .extend(copies.into_iter().filter(|&(original, _)| self.table.form(original).is_none()));
        }
        ty
    }

    /// Runs one operation on types, and turns its failure into a message.
    fn attempt<T>(&mut self, span: Span, work: impl FnOnce(&mut Table) -> Result<T, Clash>) -> Option<T> {
        self.table.work = 0;
        let result = work(&mut self.table);
        self.comparisons.extend(self.table.compared.drain(..).map(|name| (name, span)));
        result.map_err(|clash| self.errors.push(Diagnostic::at(span, self.describe(&clash)))).ok()
    }

    fn describe(&self, clash: &Clash) -> String {
        let mut printer = Printer::new(&self.table, self.program);
        match *clash {
            Clash::Different(one, other) => {
                format!("`{}` does not match `{}`", printer.show(one), printer.show(other))
            }
            Clash::Infinite => "this type would have to contain itself".to_owned(),
            Clash::TooLarge => "this type is too large to check".to_owned(),
            Clash::Lacks(ty, traits) => {
                let lacks = match 1 << traits.trailing_zeros() {
                    EQ => "cannot be compared for equality",
                    ORD => "have no order",
                    SET => "cannot be members of a set",
                    COMPLETE => "still lack fields",
                    _ => "are neither events nor values of a datatype",
                };
                format!("values of type `{}` {lacks}", printer.show(ty))
            }
        }
    }

    fn expect(
        &mut self,
        span: Span,
        found: Type,
        expected: Type,
        explain: impl FnOnce(Diagnostic) -> Diagnostic,
    ) {
        let mut differ = false;
        let unify = |table: &mut Table| {
            table.unify(expected, found).inspect_err(|clash| differ = matches!(clash, Clash::Different(..)))
        };
        if self.attempt(span, unify).is_some() {
            return;
        }
        let mut error = self.errors.pop().expect("the attempt failed");
        if differ {
            let [found, expected] = [found, expected].map(|ty| {
                self.table.work = 0;
                self.table.reduce(ty, unify::Goal::Any).map_or(ty, |values| self.table.dots(&values))
            });
            let mut printer = Printer::new(&self.table, self.program);
            let [expected, found] = [expected, found].map(|ty| printer.show(ty));
            let inner =
                std::mem::replace(&mut error.message, format!("expected `{expected}`, found `{found}`"));
            if !(inner.contains(&format!("`{expected}`")) && inner.contains(&format!("`{found}`"))) {
                error.notes.push(inner);
            }
        }
        self.errors.push(explain(error));
    }

    fn settle_dots(&mut self, since: usize) {
        for (ty, span) in self.dots.split_off(since) {
            self.attempt(span, |table| table.reduce(ty, unify::Goal::Any));
        }
    }

    /// Whether a datatype has equality is known only once all that it refers to have been checked.
    fn check_comparisons(&mut self) {
        for (name, span) in std::mem::take(&mut self.comparisons) {
            let mut seen = vec![name];
            let mut pending = self.fields.get(&name).cloned().unwrap_or_default();
            while let Some(field) = pending.pop() {
                for part in self.attempt(span, |table| table.contents(field)).unwrap_or_default() {
                    match self.table.form(part) {
                        Some(Form::Data(inner)) if !seen.contains(&inner) => {
                            seen.push(inner);
                            pending.extend(self.fields.get(&inner).into_iter().flatten());
                        }
                        Some(Form::Proc) => {
                            let message = format!(
                                "values of type `{}` can hold processes, so they cannot be compared",
                                self.program[name].name
                            );
                            self.errors.push(Diagnostic::at(span, message));
                        }
                        _ => {}
                    }
                }
            }
        }
    }
}
