//! What every written name refers to, for an editor.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::Resolver;
use super::expression::ERRONEOUS;
use super::scope::Meaning;
use crate::cspm::builtin::Builtin;
use crate::cspm::program::{ExprKind, SymbolId};
use crate::cspm::syntax::Tree;
use crate::diagnostic::Span;

/// A name to write at the cursor, in order to learn what could stand there.
pub const PROBE: &str = "cspcheck_cursor";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Referent {
    Symbol(SymbolId),
    Builtin(Builtin),
    /// A module or an instance, by its name in its declaration.
    Module(Span),
    /// In an annotation, a type variable or `Event`.
    Type,
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct Occurrence {
    /// Each part of a qualified name has its own.
    pub span: Span,
    pub referent: Referent,
    /// The same for all the instances of a module, which have symbols of their own.
    pub definition: Option<Span>,
    /// So is the head of every clause.
    pub is_defining: bool,
}

#[derive(Default)]
pub struct Index {
    /// In order of place.
    pub occurrences: Vec<Occurrence>,
    /// The names that the resolver did not find, whole.
    pub unknown: FxHashSet<Span>,
    /// Datatypes, subtypes and nametypes.
    pub type_names: FxHashSet<SymbolId>,
    /// What is in scope at the [`PROBE`], if the resolver met it.
    pub at_probe: Option<BTreeMap<String, Referent>>,
    /// What is in scope at the top level.
    pub at_top: Vec<(String, Referent)>,
}

impl<'a> Resolver<'a> {
    /// Resolves something that the program has no use for, and reports nothing in it.
    pub fn only_for_index<T>(&mut self, work: impl FnOnce(&mut Self) -> T) {
        if self.index.is_some() {
            let known = self.errors.len();
            work(self);
            self.errors.truncate(known);
        }
    }

    /// An editor goes on to check types, so there it is something that may have any type.
    pub fn unknown_value(&mut self, span: Span) -> ExprKind {
        if self.index.is_some() { ExprKind::Name(self.hidden_symbol("", span)) } else { ERRONEOUS }
    }

    pub fn note_definition(&mut self, name: &Tree, meaning: Meaning<'a>) {
        if self.index.is_some() {
            self.note_probe(name);
            self.note(name.span, self.referent(Some(meaning)), true);
        }
    }

    pub fn note_use(&mut self, name: &Tree, meaning: Option<Meaning<'a>>) {
        let Some(index) = &mut self.index else { return };
        index.unknown.extend(meaning.is_none().then_some(name.span));
        self.note_probe(name);
        let text = self.text(name);
        if !text.contains("::") {
            return self.note(name.span, self.referent(meaning), false);
        }
        let mut start = name.span.start;
        for (part, meaning) in text.split("::").zip(self.meanings_of_parts(text)) {
            let end = start + part.len() as u32;
            self.note(Span { start, end, ..name.span }, self.referent(meaning), false);
            start = end + "::".len() as u32;
        }
    }

    /// In an annotation, a name that is no type's is a variable, whatever else it means.
    pub fn note_type_name(&mut self, name: &Tree, meaning: Option<Meaning<'a>>) {
        match meaning {
            _ if self.index.is_none() => {}
            Some(Meaning::Symbol(symbol)) if self.type_names.contains(&symbol) => {
                self.note_use(name, meaning)
            }
            Some(Meaning::Builtin(Builtin::Int | Builtin::Bool | Builtin::Char | Builtin::Proc)) => {
                self.note_use(name, meaning)
            }
            _ if self.text(name).contains("::") => {}
            _ => {
                self.note_probe(name);
                self.note(name.span, Referent::Type, false);
            }
        }
    }

    pub(super) fn finish_index(&mut self) -> Index {
        let mut index = self.index.take().unwrap_or_default();
        index.at_top = self.visible();
        index.type_names = std::mem::take(&mut self.type_names);
        index.occurrences.sort_by_key(|it| (it.span, it.definition, !it.is_defining));
        index.occurrences.dedup_by_key(|it| (it.span, it.definition));
        index
    }

    fn note(&mut self, span: Span, referent: Referent, is_defining: bool) {
        let definition = match referent {
            Referent::Symbol(symbol) => Some(self.program[symbol].span),
            Referent::Module(name) => Some(name),
            Referent::Builtin(_) | Referent::Type | Referent::Unknown => None,
        };
        // A name that mending has inserted is empty.
        if let Some(index) = self.index.as_mut().filter(|_| span.start < span.end) {
            index.occurrences.push(Occurrence { span, referent, definition, is_defining });
        }
    }

    fn referent(&self, meaning: Option<Meaning>) -> Referent {
        match meaning {
            Some(Meaning::Symbol(symbol)) => Referent::Symbol(symbol),
            Some(Meaning::Builtin(builtin)) => Referent::Builtin(builtin),
            Some(Meaning::Module(_, scope) | Meaning::Instance(scope)) => {
                Referent::Module(self.scopes[scope.index()].name)
            }
            None => Referent::Unknown,
        }
    }

    /// A private name is found too, since the user plainly means it.
    fn meanings_of_parts(&self, name: &str) -> Vec<Option<Meaning<'a>>> {
        let mut meanings: Vec<Option<Meaning>> = Vec::new();
        for part in name.split("::") {
            meanings.push(match meanings.last() {
                None => self.find_module(part),
                Some(Some(Meaning::Module(_, scope) | Meaning::Instance(scope))) => {
                    self.scopes[scope.index()].names.get(part).map(|entry| entry.meaning)
                }
                Some(_) => None,
            });
        }
        meanings
    }

    fn note_probe(&mut self, name: &Tree) {
        let Some((before, _)) = self.text(name).split_once(PROBE) else { return };
        let names = match before.strip_suffix("::") {
            Some(module) => self.members(module),
            None => self.visible(),
        };
        if let Some(index) = &mut self.index {
            index.at_probe.get_or_insert_with(|| names.into_iter().collect());
        }
    }

    fn members(&self, module: &str) -> Vec<(String, Referent)> {
        let Some(Some(Meaning::Module(_, scope) | Meaning::Instance(scope))) =
            self.meanings_of_parts(module).pop()
        else {
            return Vec::new();
        };
        self.found(&format!("{module}::"), self.scopes[scope.index()].names.keys().copied())
    }

    fn visible(&self) -> Vec<(String, Referent)> {
        let globals = self.enclosing().flat_map(|scope| scope.names.keys().copied());
        let builtins = Builtin::ALL.iter().map(|builtin| builtin.name());
        self.found("", self.trail.iter().copied().chain(globals).chain(builtins))
    }

    fn found(&self, prefix: &str, names: impl Iterator<Item = &'a str>) -> Vec<(String, Referent)> {
        let entry = |name: &str| {
            let meaning = self.find(&format!("{prefix}{name}"))?;
            Some((name.to_owned(), self.referent(Some(meaning))))
        };
        names.filter(|name| !name.is_empty() && *name != PROBE).filter_map(entry).collect()
    }
}
