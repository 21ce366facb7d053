//! All that an editor wants to know of a script, which may have errors of every kind.
//!
//! Unlike [`super::load`], it runs every phase. An error is left out if an earlier one may have caused it.

mod headings;

use std::path::Path;

use rustc_hash::FxHashSet;

pub use super::resolve::{Index, Occurrence, PROBE, Referent};
pub use headings::Heading;

use super::outline::{self, Recovery};
use super::program::{Claim, Program, SymbolKind};
use super::types::{self, Shape, Typing};
use super::{Additions, is_name_part, resolve};
use crate::diagnostic::{Diagnostic, FileId, Span};
use crate::source::Sources;
use crate::stack::roomy;

#[derive(Default)]
pub struct Survey {
    /// There are some just if the script does not load.
    pub errors: Vec<Diagnostic>,
    /// The errors of `print`s and pragmas.
    pub warnings: Vec<Diagnostic>,
    pub program: Program,
    pub index: Index,
    pub headings: Vec<Heading>,
    /// The quoted name of each file that was included.
    pub includes: Vec<(Span, FileId)>,
    /// The declarations with errors in their syntax or names, in order. The index may lack some of their words.
    pub damaged: Vec<Span>,
    typing: Typing,
}

/// What a name is, as a user would say it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Module,
    Type,
    Constructor,
    Channel,
    Process,
    Function,
    Constant,
    Variable,
}

/// The spans must be in order, and apart.
pub fn lies_in(span: Span, spans: &[Span]) -> bool {
    enclosing(span, spans).is_some()
}

fn enclosing(span: Span, spans: &[Span]) -> Option<Span> {
    let after = spans.partition_point(|it| (it.file, it.start) <= (span.file, span.start));
    spans[..after].last().copied().filter(|it| it.file == span.file && span.start <= it.end)
}

pub fn survey(path: &Path, text: String, additions: &Additions, sources: &mut Sources) -> Survey {
    roomy(|| {
        let mut recovery = Recovery::default();
        let (outline, mut errors) = outline::gather(path, text, additions, sources, Some(&mut recovery));
        let Recovery { mut mended, lacks_names, includes } = recovery;
        mended.sort();

        let (program, index, name_errors) = resolve::resolve_and_index(&outline, sources);
        let mut declarations = Vec::new();
        headings::declarations(&outline.items, &mut declarations);
        declarations.sort();
        let misnamed = name_errors.iter().filter_map(|error| enclosing(error.span()?, &declarations));
        let mut damaged: Vec<Span> = misnamed.filter(|&span| !lies_in(span, &mended)).collect();
        damaged.extend(&mended);
        damaged.sort();
        damaged.dedup();

        // A broken line may have been meant to define its first word.
        let first_word = |&line: &Span| sources.text(line).split(|letter| !is_name_part(letter)).next();
        let intended: FxHashSet<&str> = mended.iter().filter_map(first_word).collect();
        let is_excused = |span: Span| {
            lies_in(span, &mended)
                || index.unknown.contains(&span) && (lacks_names || intended.contains(sources.text(span)))
        };
        errors
            .extend(name_errors.into_iter().filter(|error| !error.labels.iter().any(|it| is_excused(it.0))));

        let (typing, type_errors, mut warnings) = types::infer(&program, &damaged);
        let is_own = |error: &Diagnostic| error.span().is_none_or(|span| !lies_in(span, &damaged));
        errors.extend(type_errors.into_iter().filter(is_own));

        warnings.extend(program.prints.iter().filter_map(|print| print.expr.clone().err()));
        for assertion in &program.assertions {
            if let Claim::Faulty(error) = &assertion.claim {
                warnings.push(error.clone());
            }
        }
        let [errors, warnings] = [errors, warnings].map(Diagnostic::in_order);
        let headings = headings::headings(&outline.items);
        Survey { errors, warnings, program, index, headings, includes, damaged, typing }
    })
}

impl Survey {
    /// For a script of which nothing could be learnt.
    pub fn failed(error: Diagnostic) -> Survey {
        Survey { errors: vec![error], ..Survey::default() }
    }

    /// Those of the name that holds the offset or ends there. A name has several only if it has several meanings.
    pub fn occurrences_at(&self, file: FileId, offset: u32) -> &[Occurrence] {
        let all = &self.index.occurrences;
        let all = &all[..all.partition_point(|it| (it.span.file, it.span.start) <= (file, offset))];
        match all.last().filter(|last| last.span.file == file && offset <= last.span.end) {
            Some(last) => &all[all.partition_point(|it| it.span < last.span)..],
            None => &[],
        }
    }

    pub fn role(&self, referent: Referent) -> Option<Role> {
        let (ty, plain) = match referent {
            Referent::Unknown => return None,
            Referent::Module(_) => return Some(Role::Module),
            Referent::Type => return Some(Role::Type),
            Referent::Builtin(builtin) => (Some(self.typing.of_builtin(builtin)), Role::Constant),
            Referent::Symbol(symbol) => match self.program[symbol].kind {
                _ if self.index.type_names.contains(&symbol) => return Some(Role::Type),
                SymbolKind::Channel => return Some(Role::Channel),
                SymbolKind::Constructor => return Some(Role::Constructor),
                SymbolKind::Global => (self.typing.of_symbol(symbol), Role::Constant),
                SymbolKind::Local => (self.typing.of_symbol(symbol), Role::Variable),
            },
        };
        Some(match ty.map(|ty| self.typing.shape(ty)) {
            Some(Shape::Process) => Role::Process,
            Some(Shape::Function) => Role::Function,
            Some(Shape::Value) | None => plain,
        })
    }

    /// As an annotation would have it.
    pub fn type_of(&self, referent: Referent) -> Option<String> {
        let ty = match referent {
            Referent::Symbol(symbol) => self.typing.of_symbol(symbol)?,
            Referent::Builtin(builtin) => self.typing.of_builtin(builtin),
            Referent::Module(_) | Referent::Type | Referent::Unknown => return None,
        };
        Some(self.typing.show(ty, &self.program))
    }

    pub fn is_local(&self, referent: Referent) -> bool {
        matches!(referent, Referent::Symbol(symbol) if self.program[symbol].kind == SymbolKind::Local)
    }
}
