//! Scopes, and looking names up in them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Resolver;
use crate::cspm::LIBRARIES;
use crate::cspm::builtin::{Builtin, Origin};
use crate::cspm::outline::Module;
use crate::cspm::program::{Symbol, SymbolId, SymbolKind};
use crate::cspm::syntax::Tree;
use crate::diagnostic::{Diagnostic, Span};

id!(ScopeId);

/// Unknown names past this many errors get no suggestion, each of which reads every name in scope.
const SUGGESTION_LIMIT: usize = 100;

#[derive(Clone, Copy)]
pub enum Meaning<'a> {
    Symbol(SymbolId),
    Builtin(Builtin),
    /// With the scope of its own copy of the declarations.
    Module(&'a Module, ScopeId),
    Instance(ScopeId),
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub meaning: Meaning<'a>,
    pub span: Span,
    pub exported: bool,
}

/// The top level, a module or an instance.
#[derive(Default)]
pub struct Scope<'a> {
    pub parent: Option<ScopeId>,
    /// Such as `M::N::`.
    pub prefix: String,
    /// Where the module or instance is given its name.
    pub name: Span,
    pub names: FxHashMap<&'a str, Entry<'a>>,
    pub symbols: Range<usize>,
    /// It lies in a parametrised module, so it is checked but has no values.
    pub is_template: bool,
    /// The heads of the modules whose instantiation led here.
    pub origins: Vec<Span>,
}

/// Where a new name goes.
#[derive(Clone, Copy)]
pub enum Target {
    Global {
        exported: bool,
    },
    /// Among the local names bound since the trail had this length.
    Local {
        since: usize,
    },
}

impl<'a> Resolver<'a> {
    /// Runs `work` with a new layer of local names.
    pub fn locally<T>(&mut self, work: impl FnOnce(&mut Self, Target) -> T) -> T {
        let since = self.trail.len();
        let result = work(self, Target::Local { since });
        for name in self.trail.split_off(since) {
            self.locals.get_mut(name).and_then(Vec::pop);
        }
        result
    }

    pub fn declare_symbol(&mut self, name: &Tree, kind: SymbolKind, target: Target) -> SymbolId {
        let (prefix, kind) = match target {
            Target::Global { .. } => (self.scopes[self.scope.index()].prefix.as_str(), kind),
            Target::Local { .. } => ("", SymbolKind::Local),
        };
        let symbol = SymbolId::new(self.program.symbols.len());
        self.program.symbols.push(Symbol {
            name: format!("{prefix}{}", self.text(name)),
            span: name.span,
            kind,
        });
        self.declare(name, Meaning::Symbol(symbol), target);
        symbol
    }

    pub fn declare(&mut self, name: &Tree, meaning: Meaning<'a>, target: Target) {
        let text = self.text(name);
        if text.contains("::") {
            return self.error(name.span, format!("a qualified name such as `{text}` cannot be defined"));
        }
        self.note_definition(name, self.declared(text, target).map_or(meaning, |first| first.0));
        match (self.declared(text, target), meaning) {
            (Some((Meaning::Builtin(old), _)), Meaning::Builtin(new)) if old == new => return,
            (Some((_, first)), _) => {
                let mut error = Diagnostic::at(name.span, format!("`{text}` is defined twice"));
                error.labels.extend(first.map(|first| (first, "the other definition".to_owned())));
                let is_clause = self
                    .sources
                    .text(Span {
                        end: self.sources.whole(name.span.file).end,
                        start: name.span.end,
                        ..name.span
                    })
                    .starts_with('(');
                error.help = is_clause
                    .then(|| "the clauses of a function must stand together, in one file".to_owned());
                return self.errors.push(error);
            }
            (None, _) => {}
        }
        match target {
            Target::Global { exported } => {
                self.scopes[self.scope.index()]
                    .names
                    .insert(text, Entry { meaning, span: name.span, exported });
            }
            Target::Local { .. } => self.bind_local(text, meaning),
        }
    }

    /// It hides any other meaning of the name, until the end of [`Resolver::locally`].
    pub fn bind_local(&mut self, name: &'a str, meaning: Meaning<'a>) {
        self.locals.entry(name).or_default().push((meaning, self.trail.len()));
        self.trail.push(name);
    }

    /// What the name means in the target itself, and where it was defined.
    pub fn declared(&self, name: &str, target: Target) -> Option<(Meaning<'a>, Option<Span>)> {
        match target {
            Target::Global { .. } => {
                self.scopes[self.scope.index()].names.get(name).map(|entry| (entry.meaning, Some(entry.span)))
            }
            Target::Local { since } => {
                let (meaning, position) = *self.locals.get(name)?.last()?;
                let span = if let Meaning::Symbol(symbol) = meaning {
                    Some(self.program[symbol].span)
                } else {
                    None
                };
                (position >= since).then_some((meaning, span))
            }
        }
    }

    pub fn enclosing(&self) -> impl Iterator<Item = &Scope<'a>> {
        std::iter::successors(Some(self.scope), |scope| self.scopes[scope.index()].parent)
            .map(|scope| &self.scopes[scope.index()])
    }

    fn is_in_scope(&self, builtin: Builtin) -> bool {
        builtin.origin() == Origin::Prelude || builtin.origin() == Origin::Timed && self.timed.is_some()
    }

    pub fn find(&self, name: &str) -> Option<Meaning<'a>> {
        if name.contains("::") {
            return self.find_qualified(name).ok();
        }
        let local = self.locals.get(name).and_then(|meanings| Some(meanings.last()?.0));
        local
            .or_else(|| self.enclosing().find_map(|scope| scope.names.get(name)).map(|entry| entry.meaning))
            .or_else(|| {
                Builtin::named(name).filter(|&builtin| self.is_in_scope(builtin)).map(Meaning::Builtin)
            })
    }

    /// What the first part of a qualified name means. Only modules hide modules.
    pub fn find_module(&self, name: &str) -> Option<Meaning<'a>> {
        let is_module = |entry: &&Entry| matches!(entry.meaning, Meaning::Module(..) | Meaning::Instance(_));
        self.enclosing().find_map(|scope| scope.names.get(name).filter(is_module)).map(|entry| entry.meaning)
    }

    fn find_qualified(&self, name: &str) -> Result<Meaning<'a>, String> {
        let mut parts = name.split("::");
        let mut outer = parts.next().unwrap_or_default();
        let mut meaning = self.find_module(outer).ok_or_else(|| format!("there is no module `{outer}`"))?;
        for part in parts {
            let (Meaning::Module(_, scope) | Meaning::Instance(scope)) = meaning else {
                return Err(format!("`{outer}` is not a module"));
            };
            let scope = &self.scopes[scope.index()];
            let inside = self.enclosing().any(|enclosing| std::ptr::eq(enclosing, scope));
            if matches!(meaning, Meaning::Module(module, _) if module.head.children.len() > 1) && !inside {
                return Err(format!(
                    "module `{outer}` has parameters, so its names are reached through an `instance`"
                ));
            }
            meaning = match scope.names.get(part) {
                Some(entry) if entry.exported || inside => entry.meaning,
                Some(_) => {
                    return Err(format!("`{part}` is private to `{outer}`: it comes before `exports`"));
                }
                None => {
                    let near = nearest(part, scope.names.keys().copied());
                    return Err(near.map_or_else(
                        || format!("`{outer}` has no `{part}`"),
                        |near| format!("did you mean `{outer}::{near}`?"),
                    ));
                }
            };
            outer = part;
        }
        Ok(meaning)
    }

    /// A built-in module keeps its built-in functions, even if the script has a channel such as `error`.
    fn unshadowed(&self, name: &Tree, meaning: Meaning<'a>) -> Meaning<'a> {
        let file = name.span.file;
        let is_library = || {
            LIBRARIES.iter().any(|library| library.file == self.sources.path(file))
                && !self.sources.is_file(file)
        };
        match meaning {
            Meaning::Symbol(symbol) if self.program[symbol].span.file != file && is_library() => {
                Builtin::named(self.text(name)).map_or(meaning, Meaning::Builtin)
            }
            _ => meaning,
        }
    }

    /// Reports the name if it is unknown.
    pub fn look_up(&mut self, name: &Tree) -> Option<Meaning<'a>> {
        let text = self.text(name);
        let meaning = self.find(text).map(|meaning| self.unshadowed(name, meaning));
        self.note_use(name, meaning);
        if meaning.is_none() {
            let error = Diagnostic::at(name.span, format!("`{text}` is not defined"));
            let help = if self.errors.len() < SUGGESTION_LIMIT { self.suggestion(text) } else { None };
            self.errors.push(Diagnostic { help, ..error });
        }
        meaning
    }

    fn suggestion(&self, name: &str) -> Option<String> {
        if name.contains("::") {
            return self.find_qualified(name).err();
        }
        match Builtin::named(name).map(Builtin::origin) {
            Some(Origin::Transparent) => return Some(format!("import it with `transparent {name}`")),
            Some(Origin::External) => return Some(format!("import it with `external {name}`")),
            Some(_) => return Some("it exists only inside a `Timed` section".to_owned()),
            None => {}
        }
        // A suggestion costs a look at every name.
        if self.errors.len() > Diagnostic::MOST {
            return None;
        }
        let exporter = self.scopes.iter().find(|scope| {
            scope.parent.is_some()
                && !scope.is_template
                && scope.names.get(name).is_some_and(|entry| entry.exported)
        });
        let globals = self.enclosing().flat_map(|scope| scope.names.keys().copied());
        let builtins =
            Builtin::ALL.iter().filter(|&&builtin| self.is_in_scope(builtin)).map(|builtin| builtin.name());
        let qualified = exporter.map(|scope| format!("{}{name}", scope.prefix));
        let near = qualified
            .as_deref()
            .or_else(|| nearest(name, self.trail.iter().copied().chain(globals).chain(builtins)))?;
        Some(format!("did you mean `{near}`?"))
    }
}

pub fn nearest<'n>(name: &str, candidates: impl Iterator<Item = &'n str>) -> Option<&'n str> {
    let lower = name.to_lowercase();
    let allowed = name.len().min(12) / 3;
    let close = candidates
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= allowed && candidate.len() < 100);
    let scored = close.map(|candidate| (strsim::osa_distance(&lower, &candidate.to_lowercase()), candidate));
    scored.filter(|&(distance, _)| distance <= allowed).min().map(|best| best.1)
}
