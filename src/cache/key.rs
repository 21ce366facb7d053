//! All that the answer to a question depends on, and where each part of that lies in the present text.

use std::cell::OnceCell;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::outline::{Outline, Walk};
use crate::cspm::Script;
use crate::cspm::program::{Declaration, SymbolId};
use crate::diagnostic::{FileId, Span};
use crate::digest::Digest;
use crate::source::Sources;

id!(UnitId);

pub struct Key {
    pub digest: u128,
    pub places: Places,
}

/// How a span is kept, so that it can be found again in another text with the same key.
pub enum Places {
    /// By its position among these.
    Listed(IndexSet<Span, FxBuildHasher>),
    /// As it is, if it lies in one of the first so many files.
    Fixed(usize),
}

impl Places {
    pub fn stored(&self, span: Span) -> Option<Span> {
        match self {
            Places::Listed(spans) => {
                Some(Span { start: spans.get_index_of(&span)? as u32, ..Span::default() })
            }
            Places::Fixed(files) => Some(span).filter(|span| span.file.index() < *files),
        }
    }

    pub fn restored(&self, span: Span) -> Option<Span> {
        match self {
            Places::Listed(spans) => spans.get_index(span.start as usize).copied(),
            Places::Fixed(_) => self.stored(span),
        }
    }
}

impl Key {
    /// For a language whose parts are not told apart: any change to a file is another key. So is a change to what
    /// was assumed in reading them.
    pub fn of_texts(sources: &Sources, assumptions: &[String]) -> Key {
        let mut digest = Digest::default();
        digest.add(assumptions);
        let mut files = 0;
        for text in sources.texts() {
            digest.add((sources.path(FileId::new(files)), text));
            files += 1;
        }
        Key { digest: digest.finish_wide(), places: Places::Fixed(files) }
    }
}

/// A top-level definition, or one channel.
struct Unit<'s> {
    declaration: &'s Declaration,
    channel: Option<SymbolId>,
    outline: OnceCell<Outline>,
}

/// The definitions of a script, each read at most once.
pub struct Dependencies<'s> {
    script: &'s Script,
    /// In the order of the text.
    units: Vec<Unit<'s>>,
    unit_of: FxHashMap<SymbolId, UnitId>,
}

impl<'s> Dependencies<'s> {
    pub fn new(script: &'s Script) -> Dependencies<'s> {
        let mut units = Vec::new();
        let mut unit_of = FxHashMap::default();
        for declaration in &script.program.declarations {
            let is_channel = matches!(declaration, Declaration::Channel { .. });
            for (position, symbol) in declaration.symbols().into_iter().enumerate() {
                if is_channel || position == 0 {
                    units.push(Unit {
                        declaration,
                        channel: is_channel.then_some(symbol),
                        outline: OnceCell::new(),
                    });
                }
                unit_of.insert(symbol, UnitId::new(units.len() - 1));
            }
        }
        Dependencies { script, units, unit_of }
    }

    fn outline(&self, unit: UnitId) -> &Outline {
        let Unit { declaration, channel, outline } = &self.units[unit.index()];
        let visit = |walk: &mut Walk| match (declaration, channel) {
            (Declaration::Channel { fields, .. }, Some(name)) => walk.channel(*name, fields),
            _ => walk.declaration(declaration),
        };
        outline.get_or_init(|| Outline::of(self.script, visit))
    }

    /// `question` walks through its expressions.
    pub fn key(&self, question: impl FnOnce(&mut Walk)) -> Key {
        let question = Outline::of(self.script, question);
        let mut digest = Digest::default();
        let mut reached = IndexSet::<UnitId, FxBuildHasher>::default();
        let mut spans = IndexSet::from_iter([Span::default()]);
        let mut has_all_events = false;
        let mut outline = &question;
        for next in 0.. {
            digest.add(outline.digest);
            for symbol in &outline.symbols {
                digest.add(self.unit_of.get(symbol).map(|&unit| reached.insert_full(unit).0));
            }
            // The instances of a module share their text.
            let positions =
                Vec::from_iter(outline.spans.iter().map(|&span| spans.insert_full(span).0 as u32));
            digest.add(positions);
            if outline.has_all_events && !std::mem::replace(&mut has_all_events, true) {
                let units = (0..self.units.len()).map(UnitId::new);
                reached.extend(units.filter(|unit| self.units[unit.index()].channel.is_some()));
            }
            let Some(&unit) = reached.get_index(next) else { break };
            outline = self.outline(unit);
        }
        // Values are ordered as their channels and constructors are declared.
        let is_ordered = |unit: &UnitId| {
            let declaration = self.units[unit.index()].declaration;
            matches!(declaration, Declaration::Channel { .. } | Declaration::Datatype { .. })
        };
        let mut order = Vec::from_iter((0..reached.len()).filter(|&position| is_ordered(&reached[position])));
        order.sort_by_key(|&position| reached[position]);
        digest.add(order);
        Key { digest: digest.finish_wide(), places: Places::Listed(spans) }
    }
}
