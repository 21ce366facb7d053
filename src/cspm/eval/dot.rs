//! Channels, constructors and their fields.

use std::rc::Rc;

use super::environment::{Env, Slot};
use super::set::UNBOUNDED;
use super::value::{Set, SetForm, Tag, Value};
use super::{Evaluator, Outcome, error};
use crate::cspm::program::{SymbolId, TypeSet, Variant};
use crate::diagnostic::Diagnostic;

pub type Fields = Rc<[Rc<Set>]>;

pub struct Constructor<'p> {
    pub name: SymbolId,
    pub written: &'p [TypeSet],
    fields: Slot<Fields>,
    is_being_sized: bool,
}

impl<'p> Constructor<'p> {
    pub fn new(name: SymbolId, written: &'p [TypeSet]) -> Self {
        Constructor { name, written, fields: Slot::Empty, is_being_sized: false }
    }
}

/// A value that does not belong in a field.
pub struct Stray {
    tag: Tag,
    position: usize,
    value: Value,
}

impl<'p> Evaluator<'p> {
    pub fn fields(&mut self, tag: Tag) -> Outcome<Fields> {
        let Constructor { name, written, ref mut fields, .. } = self.constructors[tag.index()];
        match fields {
            Slot::Full(fields) => return Ok(fields.clone()),
            Slot::Busy => return Err(self.circular(name).into()),
            Slot::Empty => *fields = Slot::Busy,
        }
        let fields = self.nested(|this| this.field_sets(written)).map(Fields::from);
        self.constructors[tag.index()].fields = fields.clone().map_or(Slot::Empty, Slot::Full);
        fields.map_err(|halt| {
            self.within(halt, |this| {
                (format!("the fields of {}", this.program[name].name), this.program[name].span)
            })
        })
    }

    fn field_sets(&mut self, written: &[TypeSet]) -> Outcome<Vec<Rc<Set>>> {
        let mut fields = Vec::new();
        for set in written {
            let set = self.type_set(set)?;
            let Some(factors) = self.factors(&set)? else {
                return error(
                    "a set of dotted values can be split into fields only if it holds every combination of them",
                );
            };
            fields.extend(factors);
        }
        Ok(fields)
    }

    /// The set of each field, if the set is their product.
    fn factors(&mut self, set: &Rc<Set>) -> Outcome<Option<Vec<Rc<Set>>>> {
        if let SetForm::Dotted(factors) = &set.form {
            return Ok(Some(factors.clone()));
        }
        let Some(width) = dotted_width(set) else { return Ok(Some(vec![set.clone()])) };
        let set = self.list(set)?;
        let column = |position: usize| {
            Set::of(set.members().iter().map(|member| member.pieces()[position].clone()).collect())
        };
        let factors: Vec<_> = (0..width).map(column).collect();
        let combinations =
            factors.iter().fold(1, |product: usize, factor| product.saturating_mul(factor.members().len()));
        Ok((combinations == set.members().len()).then_some(factors))
    }

    pub fn type_set(&mut self, written: &TypeSet) -> Outcome<Rc<Set>> {
        match written {
            TypeSet::Set(expr) => Ok(self.eval(*expr, &Env::default())?.set()),
            TypeSet::Tuple(members) => Ok(Set::new(SetForm::Tuples(
                members.iter().map(|member| self.type_set(member)).collect::<Outcome<_>>()?,
            ))),
            TypeSet::Dotted(members) => {
                let sets: Vec<_> =
                    members.iter().map(|member| self.type_set(member)).collect::<Outcome<_>>()?;
                let factors: Option<Vec<_>> =
                    sets.iter().map(|set| self.factors(set)).collect::<Outcome<_>>()?;
                match factors {
                    Some(factors) => Ok(Set::new(SetForm::Dotted(factors.concat()))),
                    None => self.list(&Set::new(SetForm::Dotted(sets))),
                }
            }
        }
    }

    pub fn variants(&mut self, variants: &[Variant], is_subtype: bool) -> Outcome<Rc<Set>> {
        let mut parts = Vec::new();
        for variant in variants {
            let bare = Value::Data(self.tag(variant.constructor), self.no_fields.clone());
            if !is_subtype || variant.fields.is_empty() {
                parts.push(self.completions(bare));
                continue;
            }
            let fields = Set::new(SetForm::Dotted(
                variant.fields.iter().map(|field| self.type_set(field)).collect::<Outcome<_>>()?,
            ));
            if self.size(&fields)? == UNBOUNDED {
                let fields = self.field_sets(&variant.fields)?;
                parts.push(Set::new(SetForm::Built(self.tag(variant.constructor), fields)));
                continue;
            }
            for given in self.list(&fields)?.members() {
                let partial = self.dot(&bare, given)?;
                parts.push(self.completions(partial));
            }
        }
        // Nothing is listed yet, since the fields may mention the datatype.
        let (plain, mut parts): (Vec<_>, Vec<_>) =
            parts.into_iter().partition(|part| matches!(part.form, SetForm::Listed(_)));
        parts.push(Set::of(plain.iter().flat_map(|part| part.members()).cloned().collect()));
        Ok(if parts.len() == 1 { parts.remove(0) } else { Set::new(SetForm::Union(parts)) })
    }

    /// A value with fields has had its tag's sets evaluated.
    pub fn is_complete(&self, value: &Value) -> bool {
        let Value::Data(tag, given) = value else { return true };
        let constructor = &self.constructors[tag.index()];
        match (&constructor.fields, given.last()) {
            (Slot::Full(fields), Some(last)) => given.len() == fields.len() && self.is_complete(last),
            _ => constructor.written.is_empty(),
        }
    }

    /// Both sides must be in normal form.
    pub fn dot(&mut self, left: &Value, right: &Value) -> Outcome<Value> {
        self.try_dot(left, right)?.or_else(|Stray { tag, position, value }| {
            let name = &self.program[self.constructors[tag.index()].name];
            let set = Value::Set(self.fields(tag)?[position].clone());
            let message = format!(
                "{} is out of range for field {} of `{}`",
                self.brief(&value),
                position + 1,
                name.name
            );
            Err(Diagnostic::new(message).help(format!("the field's values are {}", self.brief(&set))).into())
        })
    }

    pub fn try_dot(&mut self, left: &Value, right: &Value) -> Outcome<Result<Value, Stray>> {
        self.budget.poll()?;
        if let Value::Dot(pieces) = right {
            let mut value = left.clone();
            for piece in pieces.iter() {
                match self.try_dot(&value, piece)? {
                    Ok(longer) => value = longer,
                    stray => return Ok(stray),
                }
            }
            return Ok(Ok(value));
        }
        let (tag, parts) = match left {
            Value::Data(tag, fields) if !self.is_complete(left) => (Some(*tag), &fields[..]),
            _ => (None, left.pieces()),
        };
        let (kept, last) = match parts.split_last() {
            Some((last, init)) if !self.is_complete(last) => {
                match self.nested(|this| this.try_dot(last, right))? {
                    Ok(last) => (init, last),
                    stray => return Ok(stray),
                }
            }
            _ => (parts, right.clone()),
        };
        if let Some(tag) = tag {
            let fields = self.fields(tag)?;
            if self.is_complete(&last) && !self.is_member(&last, &fields[kept.len()])? {
                return Ok(Err(Stray { tag, position: kept.len(), value: last }));
            }
        }
        let is_nested = !matches!(last, Value::Int(_) | Value::Bool(_));
        let parts = kept.iter().cloned().chain([last]).collect();
        let value = match tag {
            Some(tag) => Value::Data(tag, parts),
            None => Value::Dot(parts),
        };
        if is_nested {
            self.weights.check_dotted(&value)?;
        }
        Ok(Ok(value))
    }

    /// The set of the first free field of the innermost unfinished constructor.
    pub fn next_field(&mut self, partial: &Value) -> Outcome<Rc<Set>> {
        match partial {
            Value::Data(_, given) if given.last().is_some_and(|last| !self.is_complete(last)) => {
                self.next_field(&given[given.len() - 1])
            }
            Value::Data(tag, given) if !self.is_complete(partial) => {
                Ok(self.fields(*tag)?[given.len()].clone())
            }
            _ => error(format!("{} has no field left to fill", self.brief(partial))),
        }
    }

    pub fn completions(&mut self, partial: Value) -> Rc<Set> {
        if self.is_complete(&partial) {
            return Set::of(vec![partial]);
        }
        self.completions
            .entry(partial)
            .or_insert_with_key(|partial| Set::new(SetForm::Completions(partial.clone())))
            .clone()
    }

    /// The set of each field of the completions, with those that are given as single values.
    pub fn completion_fields(&mut self, partial: &Value) -> Outcome<(Tag, Vec<Rc<Set>>)> {
        let Value::Data(tag, given) = partial else { unreachable!("only tagged values lack fields") };
        let mut fields = self.fields(*tag)?.to_vec();
        for (field, given) in fields.iter_mut().zip(given.iter()) {
            let completions = self.completions(given.clone());
            *field = if self.is_complete(given) {
                completions
            } else {
                Set::new(SetForm::Intersection(completions, field.clone()))
            };
        }
        Ok((*tag, fields))
    }

    /// A constructor that is met again while its size is sought is recursive.
    pub fn count_completions(&mut self, partial: &Value) -> Outcome<u64> {
        let Value::Data(tag, given) = partial else { return Ok(1) };
        let constructor = &mut self.constructors[tag.index()];
        if given.is_empty() && constructor.is_being_sized || matches!(constructor.fields, Slot::Busy) {
            return Ok(UNBOUNDED);
        }
        let before = constructor.is_being_sized;
        constructor.is_being_sized |= given.is_empty();
        let size = self.completion_fields(partial).and_then(|(_, fields)| self.product_size(&fields));
        self.constructors[tag.index()].is_being_sized = before;
        size
    }

    /// The tags and other values that a dotted value is written with, from left to right.
    pub fn written_pieces(&self, value: &Value) -> Vec<Value> {
        let mut pieces = Vec::new();
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            match value {
                Value::Data(tag, fields) => {
                    pieces.push(Value::Data(*tag, self.no_fields.clone()));
                    pending.extend(fields.iter().rev());
                }
                other => pieces.push(other.clone()),
            }
        }
        pieces
    }

    pub fn extends(&self, whole: &Value, partial: &Value) -> bool {
        match (whole, partial) {
            (Value::Data(tag, fields), Value::Data(other, given))
                if tag == other && fields.len() >= given.len() =>
            {
                given.split_last().is_none_or(|(last, init)| {
                    fields[..init.len()] == *init && self.extends(&fields[init.len()], last)
                })
            }
            _ => whole == partial,
        }
    }

    /// The pieces that make `partial` into `whole`.
    pub fn remainder(&self, whole: &Value, partial: &Value) -> Vec<Value> {
        let (Value::Data(_, fields), Value::Data(_, given)) = (whole, partial) else { return Vec::new() };
        let mut pieces =
            given.last().map_or_else(Vec::new, |last| self.remainder(&fields[given.len() - 1], last));
        pieces.extend_from_slice(&fields[given.len()..]);
        pieces
    }
}

/// The number of pieces in each member, if they are dotted values.
fn dotted_width(set: &Set) -> Option<usize> {
    match &set.form {
        SetForm::Listed(members) => {
            members.first().map(|first| first.pieces().len()).filter(|&width| width > 1)
        }
        SetForm::Dotted(factors) => Some(factors.len()),
        SetForm::Union(parts) => parts.iter().find_map(|part| dotted_width(part)),
        SetForm::Intersection(left, _) | SetForm::Difference(left, _) => dotted_width(left),
        _ => None,
    }
}
