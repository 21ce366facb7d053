//! Binds every name to its declaration, and lowers syntax trees to a [`Program`].
//!
//! The names of a scope are all declared before any of its bodies is resolved, since order is irrelevant.

mod assertion;
mod data;
mod declaration;
mod expression;
mod index;
mod modules;
mod pattern;
mod pragma;
mod process;
mod scope;
mod temporal;

use rustc_hash::{FxHashMap, FxHashSet};

use super::outline::Outline;
use super::program::*;
use super::syntax::Tree;
use crate::diagnostic::{Diagnostic, Span};
use crate::source::Sources;
pub use index::{Index, Occurrence, PROBE, Referent};
use scope::{Meaning, Scope, ScopeId};

struct Resolver<'a> {
    sources: &'a Sources,
    outline: &'a Outline,
    program: Program,
    errors: Vec<Diagnostic>,
    scopes: Vec<Scope<'a>>,
    scope: ScopeId,
    /// What each local name means, innermost last.
    locals: FxHashMap<&'a str, Vec<(Meaning<'a>, usize)>>,
    /// The local names in order of binding.
    trail: Vec<&'a str>,
    timed: Option<TimedId>,
    /// Datatypes, subtypes and nametypes.
    type_names: FxHashSet<SymbolId>,
    annotated: FxHashSet<SymbolId>,
    /// Kept only for an editor.
    index: Option<Index>,
}

pub fn resolve(outline: &Outline, sources: &Sources) -> Result<Program, Vec<Diagnostic>> {
    let Resolver { program, errors, .. } = run(outline, sources, None);
    if errors.is_empty() { Ok(program) } else { Err(Diagnostic::in_order(errors)) }
}

/// Gives a program whatever the errors. It can be type checked, but not evaluated.
pub fn resolve_and_index(outline: &Outline, sources: &Sources) -> (Program, Index, Vec<Diagnostic>) {
    let mut resolver = run(outline, sources, Some(Index::default()));
    let index = resolver.finish_index();
    (resolver.program, index, resolver.errors)
}

fn run<'a>(outline: &'a Outline, sources: &'a Sources, index: Option<Index>) -> Resolver<'a> {
    let mut resolver = Resolver {
        sources,
        outline,
        program: Program::default(),
        errors: Vec::new(),
        scopes: Vec::new(),
        scope: ScopeId(0),
        locals: FxHashMap::default(),
        trail: Vec::new(),
        timed: None,
        type_names: FxHashSet::default(),
        annotated: FxHashSet::default(),
        index,
    };
    resolver.script();
    for claim in &outline.assertions {
        resolver.assertion(claim);
    }
    if outline.assertions.is_empty() {
        for pragma in &outline.pragmas {
            resolver.pragma(pragma);
        }
    }
    resolver.program.queries =
        outline.queries.iter().map(|(query, expected)| (resolver.expr(query), *expected)).collect();
    resolver
}

impl<'a> Resolver<'a> {
    fn text(&self, tree: &Tree) -> &'a str {
        self.sources.text(tree.span)
    }

    fn error(&mut self, span: Span, message: impl Into<String>) {
        self.errors.push(Diagnostic::at(span, message));
    }

    fn add(&mut self, kind: ExprKind, span: Span) -> ExprId {
        self.program.exprs.push(Expr { kind, span, timed: self.timed });
        ExprId::new(self.program.exprs.len() - 1)
    }
}
