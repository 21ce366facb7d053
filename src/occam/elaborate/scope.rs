//! The names in scope, as a persistent list. Libraries define thousands, so the list is indexed like a Fenwick tree.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Binding;

/// The fewest entries that get an index.
const SHORTEST_INDEX: usize = 16;

#[derive(Clone, Default)]
pub struct Scope<'t>(Option<Rc<Entry<'t>>>);

struct Entry<'t> {
    name: &'t str,
    binding: Binding<'t>,
    /// How many entries there are, with this one.
    depth: usize,
    outer: Scope<'t>,
    /// From the nearest outer definition of an operator.
    operators: Scope<'t>,
    index: Option<Box<Index<'t>>>,
}

/// Of a run of outer entries.
struct Index<'t> {
    entries: FxHashMap<&'t str, Rc<Entry<'t>>>,
    beyond: Scope<'t>,
}

impl<'t> Scope<'t> {
    /// An index repays its cost only if the entry `is_lasting`.
    pub fn with(&self, name: &'t str, binding: Binding<'t>, is_lasting: bool) -> Scope<'t> {
        let depth = self.0.as_ref().map_or(1, |outer| outer.depth + 1);
        let run = 1 << depth.trailing_zeros();
        let index = (is_lasting && run >= SHORTEST_INDEX).then(|| Box::new(self.index(run - 1)));
        let operators = self.nearest_operator().clone();
        Scope(Some(Rc::new(Entry { name, binding, depth, outer: self.clone(), operators, index })))
    }

    fn index(&self, count: usize) -> Index<'t> {
        let mut entries = FxHashMap::default();
        let mut beyond = self;
        for entry in std::iter::successors(self.0.as_ref(), |entry| entry.outer.0.as_ref()).take(count) {
            entries.entry(entry.name).or_insert_with(|| entry.clone());
            beyond = &entry.outer;
        }
        Index { entries, beyond: beyond.clone() }
    }

    fn nearest_operator(&self) -> &Scope<'t> {
        match &self.0 {
            Some(entry) if !entry.name.starts_with('"') => &entry.operators,
            _ => self,
        }
    }

    /// From the inside out.
    pub fn entries(&self) -> impl Iterator<Item = (&'t str, &Binding<'t>)> {
        std::iter::successors(self.0.as_deref(), |entry| entry.outer.0.as_deref())
            .map(|entry| (entry.name, &entry.binding))
    }

    /// The entries that define operators.
    pub fn operators(&self) -> impl Iterator<Item = (&'t str, &Binding<'t>)> {
        std::iter::successors(self.nearest_operator().0.as_deref(), |entry| entry.operators.0.as_deref())
            .map(|entry| (entry.name, &entry.binding))
    }

    pub fn find(&self, name: &str) -> Option<&Binding<'t>> {
        let mut entry = self.0.as_deref()?;
        while entry.name != name {
            entry = match &entry.index {
                Some(index) => index.entries.get(name).or(index.beyond.0.as_ref())?,
                None => entry.outer.0.as_ref()?,
            };
        }
        Some(&entry.binding)
    }
}
