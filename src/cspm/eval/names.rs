//! The values that a symmetry may exchange, and what a permutation of them does to other values.

use std::rc::Rc;

use super::set::SMALL;
use super::value::{Set, SetForm, Tag, Value};
use super::{Env, Evaluator, Outcome};
use crate::cspm::program::{Declaration, ExprId, SymbolId};
use crate::cspm::types::{Selector, SortId, Sorts};
use crate::event::Event;
use crate::process::Halt;
use crate::stack::deeper;

/// The most members of a set that are listed in order to see whether a permutation keeps it.
const LISTING_LIMIT: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Name {
    /// A constructor without fields.
    Constant(Tag),
    Number(SortId, i64),
}

/// It is asked about every number that has a sort, and every channel or constructor that has been given no field.
pub type Renaming<'r> = &'r mut dyn FnMut(Name) -> Name;

pub fn exchanged(name: Name, [one, other]: [Name; 2]) -> Name {
    match name {
        _ if name == one => other,
        _ if name == other => one,
        _ => name,
    }
}

impl Evaluator<'_> {
    /// Each datatype, with its constructors that have no fields.
    pub fn datatypes(&self) -> Vec<(SymbolId, Vec<Name>)> {
        let mut datatypes = Vec::new();
        for declaration in &self.program.declarations {
            if let Declaration::Datatype { name, variants } = declaration {
                let constants = variants.iter().filter(|variant| variant.fields.is_empty());
                datatypes.push((
                    *name,
                    constants.map(|variant| Name::Constant(self.tag(variant.constructor))).collect(),
                ));
            }
        }
        datatypes
    }

    /// The channels and constructors, by their tags.
    pub fn tagged(&self) -> Vec<SymbolId> {
        self.constructors.iter().map(|constructor| constructor.name).collect()
    }

    pub fn show_name(&self, name: Name) -> String {
        match name {
            Name::Constant(tag) => self.program[self.constructors[tag.index()].name].name.clone(),
            Name::Number(_, number) => number.to_string(),
        }
    }

    /// The members of a set, if they are few, and all numbers or all constants. The numbers have the given sort.
    pub fn names_in_set(&mut self, set: ExprId, sort: SortId) -> Outcome<Option<Vec<Name>>> {
        let set = self.eval(set, &Env::default())?.set();
        if self.size(&set)? > SMALL {
            return Ok(None);
        }
        let name = |member: &Value| match member {
            Value::Int(number) => Some(Name::Number(sort, *number)),
            Value::Data(tag, fields) if fields.is_empty() => Some(Name::Constant(*tag)),
            _ => None,
        };
        Ok(self.list(&set)?.members().iter().map(name).collect())
    }

    /// Those in the fields of channels and constructors, as far as their sets are small.
    pub fn names_in_fields(&mut self, sorts: &Sorts) -> Outcome<Vec<Name>> {
        let mut names = Vec::new();
        for (set, sort, _) in self.sorted_fields(sorts)? {
            match self.size(&set).and_then(|size| (size <= SMALL).then(|| self.list(&set)).transpose()) {
                Ok(Some(listed)) => self.note_names(&Value::Set(listed), Some(sort), sorts, &mut names),
                Ok(None) | Err(Halt::Error(_)) => {}
                Err(spent) => return Err(spent),
            }
        }
        Ok(names)
    }

    /// The set of every field, with the sort of its members and its channel or constructor. One that fails to evaluate
    /// is left out, since it has no values.
    pub(super) fn sorted_fields(&mut self, sorts: &Sorts) -> Outcome<Vec<(Rc<Set>, SortId, SymbolId)>> {
        let mut found = Vec::new();
        for (tag, symbol) in (0..).map(Tag).zip(self.tagged()) {
            match self.fields(tag) {
                Ok(sets) => {
                    let sorted = sets.iter().zip(sorts.of_fields(symbol));
                    found.extend(sorted.map(|(set, &sort)| (set.clone(), sort, symbol)));
                }
                Err(Halt::Error(_)) => {}
                Err(spent) => return Err(spent),
            }
        }
        Ok(found)
    }

    pub fn names_in_event(&self, event: Event, sorts: &Sorts) -> Vec<Name> {
        let mut names = Vec::new();
        if event.is_named() {
            self.note_names(self.event_value(event), None, sorts, &mut names);
        }
        names
    }

    /// The members of a set have the sort that is given.
    fn note_names(&self, value: &Value, sort: Option<SortId>, sorts: &Sorts, names: &mut Vec<Name>) {
        let values = if let Value::Set(set) = value { set.members() } else { std::slice::from_ref(value) };
        for value in values {
            self.permuted(value, sort, sorts, &mut |name| {
                names.push(name);
                name
            });
        }
    }

    /// `None` if the image has no number, and so is in no table.
    pub fn known_image(&self, event: Event, sorts: &Sorts, renaming: Renaming) -> Option<Event> {
        let image = self.permuted(self.event_value(event), None, sorts, renaming)?;
        Some(Event::new(Event::FIRST.index() + self.events.get_index_of(&image)?))
    }

    pub fn image(&mut self, event: Event, sorts: &Sorts, renaming: Renaming) -> Option<Event> {
        if !event.is_named() {
            return Some(event);
        }
        let image = self.permuted(self.event_value(event), None, sorts, renaming)?;
        Some(self.intern_event(image))
    }

    /// `None` unless the value is plain data, in normal form.
    fn permuted(
        &self,
        value: &Value,
        sort: Option<SortId>,
        sorts: &Sorts,
        renaming: Renaming,
    ) -> Option<Value> {
        let mut all = |values: &[Value], sort_at: &dyn Fn(usize) -> Option<SortId>| -> Option<Vec<Value>> {
            let each =
                |(position, value)| deeper(|| self.permuted(value, sort_at(position), sorts, renaming));
            values.iter().enumerate().map(each).collect()
        };
        let member = |_| sorts.part(sort, Selector::Member);
        Some(match (value, sort) {
            (&Value::Int(number), Some(sort)) => {
                self.value_of(renaming(Name::Number(sorts.find(sort), number)))
            }
            (Value::Int(_) | Value::Bool(_) | Value::Char(_), _) => value.clone(),
            (Value::Data(tag, fields), _) if fields.is_empty() => {
                self.value_of(renaming(Name::Constant(*tag)))
            }
            (Value::Data(tag, fields), _) => {
                let known = sorts.of_fields(self.constructors[tag.index()].name);
                Value::Data(*tag, all(fields, &|position| known.get(position).copied())?.into())
            }
            (Value::Tuple(items), _) => {
                Value::Tuple(all(items, &|at| sorts.part(sort, Selector::Item(at)))?.into())
            }
            (Value::Dot(pieces), _) => {
                Value::Dot(all(pieces, &|at| sorts.part(sort, Selector::Piece(at)))?.into())
            }
            (Value::Seq(seq), _) if seq.chunk.rest.is_none() => Value::list(all(seq.items(), &member)?),
            (Value::Set(set), _) if matches!(set.form, SetForm::Listed(_)) => {
                Value::Set(Set::of(all(set.members(), &member)?))
            }
            (Value::Map(entries), _) => {
                let (keys, values): (Vec<Value>, Vec<Value>) = entries.iter().cloned().unzip();
                let keys = all(&keys, &|_| sorts.part(sort, Selector::Key))?;
                let mut entries = Vec::from_iter(keys.into_iter().zip(all(&values, &member)?));
                entries.sort();
                Value::Map(entries.into())
            }
            _ => return None,
        })
    }

    fn value_of(&self, name: Name) -> Value {
        match name {
            Name::Constant(tag) => Value::Data(tag, self.no_fields.clone()),
            Name::Number(_, number) => Value::Int(number),
        }
    }

    /// Whether exchanging two names is sure to leave a value as it is.
    pub(super) fn keeps(
        &mut self,
        value: &Value,
        sort: SortId,
        sorts: &Sorts,
        pair: [Name; 2],
    ) -> Outcome<bool> {
        if let Value::Set(set) = value {
            return self.keeps_set(set, sorts.part(Some(sort), Selector::Member), sorts, pair);
        }
        Ok(self.permuted(value, Some(sort), sorts, &mut |name| exchanged(name, pair)).as_ref() == Some(value))
    }

    /// The same for a set with members of some sort. It takes for granted that the sets of all fields are kept.
    pub(super) fn keeps_set(
        &mut self,
        set: &Rc<Set>,
        sort: Option<SortId>,
        sorts: &Sorts,
        pair: [Name; 2],
    ) -> Outcome<bool> {
        let image = |value| self.permuted(value, sort, sorts, &mut |name| exchanged(name, pair));
        let selected = |selector| sorts.part(sort, selector);
        let parts: Vec<(&Rc<Set>, Option<SortId>)> = match &set.form {
            SetForm::Listed(members) => {
                let is_member = |image: Value| members.binary_search(&image).is_ok();
                return Ok(members.iter().all(|member| image(member).is_some_and(is_member)));
            }
            SetForm::Range(from, to) => {
                let [Name::Number(own, one), Name::Number(_, other)] = pair else { return Ok(true) };
                let range = *from..=*to;
                return Ok(sort.map(|sort| sorts.find(sort)) != Some(own)
                    || range.contains(&one) == range.contains(&other));
            }
            SetForm::Completions(partial) => return Ok(image(partial).as_ref() == Some(partial)),
            SetForm::Chars | SetForm::Processes | SetForm::Events => Vec::new(),
            SetForm::Union(parts) => parts.iter().map(|part| (part, sort)).collect(),
            SetForm::Intersection(left, right) | SetForm::Difference(left, right) => {
                vec![(left, sort), (right, sort)]
            }
            SetForm::Tuples(factors) => factors.iter().zip((0..).map(Selector::Item).map(selected)).collect(),
            SetForm::Dotted(factors) => {
                factors.iter().zip((0..).map(Selector::Piece).map(selected)).collect()
            }
            SetForm::Built(tag, _) if pair.contains(&Name::Constant(*tag)) => return Ok(false),
            SetForm::Built(tag, factors) => {
                let known = sorts.of_fields(self.constructors[tag.index()].name);
                factors.iter().zip((0..).map(|position| known.get(position).copied())).collect()
            }
            SetForm::Subsets(base) | SetForm::Sequences(base) => vec![(base, selected(Selector::Member))],
            SetForm::Maps(keys, values) => {
                vec![(keys, selected(Selector::Key)), (values, selected(Selector::Member))]
            }
        };
        for (part, part_sort) in parts {
            if !deeper(|| self.keeps_set(part, part_sort, sorts, pair))? {
                // The parts may only have changed places.
                if self.size(set)? > LISTING_LIMIT {
                    return Ok(false);
                }
                let listed = self.list(set)?;
                return self.keeps_set(&listed, sort, sorts, pair);
            }
        }
        Ok(true)
    }
}
