//! Sets. Large and infinite ones stay symbolic: membership is cheap, and they are listed only on demand.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::value::{Set, SetForm, Tag, Value};
use super::{Evaluator, Outcome, check_length, error};
use crate::cspm::program::SymbolKind;

/// The size of an infinite set, or of one that cannot be measured yet.
pub const UNBOUNDED: u64 = u64::MAX;
/// Sets up to this size are listed as soon as they are combined.
pub const SMALL: u64 = 4096;

/// A union with more parts than this has an index.
const FEW_PARTS: usize = 16;

/// Keeps a datatype of many constructors from being gone through for each of its values.
#[derive(Default)]
pub struct UnionIndex {
    /// The parts whose members all have one tag.
    by_tag: FxHashMap<Tag, Vec<Rc<Set>>>,
    others: Vec<Rc<Set>>,
    /// Once it is known to be finite.
    size: OnceCell<u64>,
}

impl UnionIndex {
    fn of<'s>(union: &'s Set, parts: &[Rc<Set>]) -> &'s UnionIndex {
        union.index.get_or_init(|| {
            let mut index = Box::<UnionIndex>::default();
            for part in parts {
                match part.form {
                    SetForm::Completions(Value::Data(tag, _)) | SetForm::Built(tag, _) => {
                        index.by_tag.entry(tag).or_default().push(part.clone());
                    }
                    _ => index.others.push(part.clone()),
                }
            }
            index
        })
    }
}

impl Evaluator<'_> {
    fn channels(&mut self) -> Rc<Set> {
        let tags = (0..self.constructors.len())
            .filter(|&tag| self.program[self.constructors[tag].name].kind == SymbolKind::Channel);
        let bare: Vec<Value> = tags.map(|tag| Value::Data(Tag::new(tag), self.no_fields.clone())).collect();
        Set::new(SetForm::Union(bare.into_iter().map(|channel| self.completions(channel)).collect()))
    }

    /// An upper bound, found without listing anything.
    pub fn size(&mut self, set: &Set) -> Outcome<u64> {
        if let SetForm::Listed(members) = &set.listing.get().map_or(set, |listing| listing).form {
            return Ok(members.len() as u64);
        }
        let power = |base: u64, exponent: u64| base.saturating_pow(exponent.min(64) as u32);
        self.nested(|this| {
            Ok(match &set.form {
                SetForm::Range(from, to) if from > to => 0,
                SetForm::Range(i64::MIN, _)
                | SetForm::Range(_, i64::MAX)
                | SetForm::Processes
                | SetForm::Listed(_) => UNBOUNDED,
                SetForm::Range(from, to) => from.abs_diff(*to) + 1,
                SetForm::Chars => u64::from(char::MAX) + 1,
                SetForm::Events => {
                    let channels = this.channels();
                    this.size(&channels)?
                }
                SetForm::Completions(partial) => this.count_completions(partial)?,
                SetForm::Union(parts) => this.union_size(set, parts)?,
                SetForm::Intersection(left, right) => this.size(left)?.min(this.size(right)?),
                SetForm::Difference(left, _) => this.size(left)?,
                SetForm::Tuples(factors) | SetForm::Dotted(factors) => this.product_size(factors)?,
                SetForm::Built(..) => UNBOUNDED,
                SetForm::Subsets(base) => power(2, this.size(base)?),
                SetForm::Sequences(base) => {
                    if this.size(base)? == 0 {
                        1
                    } else {
                        UNBOUNDED
                    }
                }
                SetForm::Maps(keys, values) => power(this.size(values)?.saturating_add(1), this.size(keys)?),
            })
        })
    }

    fn union_size(&mut self, union: &Set, parts: &[Rc<Set>]) -> Outcome<u64> {
        let known = (parts.len() > FEW_PARTS).then(|| &UnionIndex::of(union, parts).size);
        if let Some(&size) = known.and_then(OnceCell::get) {
            return Ok(size);
        }
        let mut sum = 0u64;
        for part in parts {
            sum = sum.saturating_add(self.size(part)?);
            if sum == UNBOUNDED {
                return Ok(sum);
            }
        }
        Ok(known.map_or(sum, |known| *known.get_or_init(|| sum)))
    }

    pub fn product_size(&mut self, factors: &[Rc<Set>]) -> Outcome<u64> {
        if factors.iter().any(|factor| matches!(&factor.form, SetForm::Listed(members) if members.is_empty()))
        {
            return Ok(0);
        }
        let multiply = |product: u64, factor: &Rc<Set>| {
            if product == UNBOUNDED {
                Ok(product)
            } else {
                self.size(factor).map(|size| product.saturating_mul(size))
            }
        };
        factors.iter().try_fold(1, multiply)
    }

    /// Whether the set's form alone shows it to be infinite.
    pub fn is_endless(&self, set: &Set) -> bool {
        match &set.form {
            SetForm::Range(i64::MIN, _) | SetForm::Range(_, i64::MAX) | SetForm::Processes => true,
            SetForm::Sequences(base) => {
                self.is_endless(base) || matches!(&base.form, SetForm::Listed(members) if !members.is_empty())
            }
            SetForm::Union(parts) => parts.iter().any(|part| self.is_endless(part)),
            _ => false,
        }
    }

    /// The value must be in normal form.
    pub fn is_member(&mut self, value: &Value, set: &Set) -> Outcome<bool> {
        match (&set.form, value) {
            (SetForm::Listed(members), _) => Ok(members.binary_search(value).is_ok()),
            (SetForm::Range(from, to), Value::Int(number)) => Ok((from..=to).contains(&number)),
            (SetForm::Chars, _) => Ok(matches!(value, Value::Char(_))),
            (SetForm::Processes | SetForm::Events, _) => Ok(true),
            // Each field was checked when it was dotted on.
            (SetForm::Completions(partial), _) => Ok(self.extends(value, partial) && self.is_complete(value)),
            (SetForm::Union(parts), Value::Data(tag, _)) if parts.len() > FEW_PARTS => {
                let index = UnionIndex::of(set, parts);
                let likely = index.by_tag.get(tag).into_iter().flatten().chain(&index.others);
                Ok(!self.all(likely, |this, part| Ok(!this.is_member(value, part)?))?)
            }
            (SetForm::Union(parts), _) => {
                Ok(!self.all(parts, |this, part| Ok(!this.is_member(value, part)?))?)
            }
            (SetForm::Intersection(left, right), _) => {
                self.all([left, right], |this, side| this.is_member(value, side))
            }
            (SetForm::Difference(left, right), _) => self
                .all([(left, true), (right, false)], |this, (side, wanted)| {
                    Ok(this.is_member(value, side)? == wanted)
                }),
            (SetForm::Built(tag, _), Value::Data(other, _)) if tag != other => Ok(false),
            (SetForm::Tuples(factors), Value::Tuple(parts)) if parts.len() != factors.len() => Ok(false),
            (SetForm::Tuples(factors), Value::Tuple(parts))
            | (SetForm::Dotted(factors), Value::Dot(parts))
            | (SetForm::Built(_, factors), Value::Data(_, parts)) => {
                self.all(parts.iter().zip(factors), |this, (part, factor)| this.is_member(part, factor))
            }
            (SetForm::Subsets(base), Value::Set(set)) => self.is_subset(set, base),
            (SetForm::Sequences(base), Value::Seq(seq)) => {
                self.all(seq.items(), |this, item| this.is_member(item, base))
            }
            (SetForm::Maps(keys, values), Value::Map(entries)) => self
                .all(entries.iter(), |this, (key, value)| {
                    Ok(this.is_member(key, keys)? && this.is_member(value, values)?)
                }),
            _ => Ok(false),
        }
    }

    fn all<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut test: impl FnMut(&mut Self, T) -> Outcome<bool>,
    ) -> Outcome<bool> {
        for item in items {
            if !self.nested(|this| test(this, item))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn is_subset(&mut self, small: &Rc<Set>, large: &Rc<Set>) -> Outcome<bool> {
        match (&small.form, &large.form) {
            (SetForm::Listed(small), SetForm::Listed(large)) => Ok(crate::lts::is_subset(small, large)),
            (SetForm::Range(from, to), SetForm::Range(least, most)) => {
                Ok(from > to || least <= from && to <= most)
            }
            (SetForm::Union(parts), _) => self.all(parts, |this, part| this.is_subset(part, large)),
            (_, SetForm::Events) => Ok(true),
            _ if small == large => Ok(true),
            _ if self.is_endless(small) && self.size(large)? != UNBOUNDED => Ok(false),
            _ => {
                let small = self.list(small)?;
                self.all(small.members(), |this, member| this.is_member(member, large))
            }
        }
    }

    /// The same set, listed if it is small.
    pub fn simplest(&mut self, set: &Rc<Set>) -> Outcome<Rc<Set>> {
        if self.size(set)? <= SMALL { self.list(set) } else { Ok(set.clone()) }
    }

    pub fn union(&mut self, mut sets: Vec<Rc<Set>>) -> Outcome<Rc<Set>> {
        if let [only] = &sets[..] {
            return self.simplest(only);
        }
        let mut members = Vec::new();
        let mut parts = Vec::new();
        while let Some(set) = sets.pop() {
            let set = self.simplest(&set)?;
            match &set.form {
                SetForm::Listed(more) => members.extend_from_slice(more),
                SetForm::Union(more) => sets.extend_from_slice(more),
                _ => parts.push(set),
            }
            check_length(members.len())?;
        }
        merge_ranges(&mut parts);
        let listed = Set::of(members);
        if parts.is_empty() {
            return Ok(listed);
        }
        parts.extend((!listed.members().is_empty()).then_some(listed));
        Ok(if parts.len() == 1 { parts.remove(0) } else { Set::new(SetForm::Union(parts)) })
    }

    pub fn intersection(&mut self, left: &Rc<Set>, right: &Rc<Set>) -> Outcome<Rc<Set>> {
        match (&left.form, &right.form) {
            (SetForm::Range(from, to), SetForm::Range(least, most)) => {
                self.simplest(&Set::new(SetForm::Range(*from.max(least), *to.min(most))))
            }
            (SetForm::Listed(members), SetForm::Listed(fewer)) if fewer.len() < members.len() => {
                self.filter(right, left, true)
            }
            (SetForm::Listed(_), _) => self.filter(left, right, true),
            (_, SetForm::Listed(_)) => self.filter(right, left, true),
            _ => self.simplest(&Set::new(SetForm::Intersection(left.clone(), right.clone()))),
        }
    }

    pub fn difference(&mut self, left: &Rc<Set>, right: &Rc<Set>) -> Outcome<Rc<Set>> {
        if matches!(left.form, SetForm::Listed(_)) || self.size(left)? <= SMALL {
            return self.filter(left, right, false);
        }
        let holes: Vec<(i64, i64)> = match (&left.form, &right.form) {
            (SetForm::Range(..), SetForm::Range(from, to)) if from <= to => vec![(*from, *to)],
            (SetForm::Range(..), SetForm::Listed(members)) if members.len() < 16 => {
                members.iter().map(|member| (member.int(), member.int())).collect()
            }
            _ => return Ok(Set::new(SetForm::Difference(left.clone(), right.clone()))),
        };
        let starts = std::iter::once(Some(i64::MIN)).chain(holes.iter().map(|hole| hole.1.checked_add(1)));
        let ends = holes.iter().map(|hole| hole.0.checked_sub(1)).chain([Some(i64::MAX)]);
        let between = starts.zip(ends).filter_map(|(from, to)| Some(Set::new(SetForm::Range(from?, to?))));
        let parts = between.map(|range| self.intersection(left, &range)).collect::<Outcome<_>>()?;
        self.union(parts)
    }

    fn filter(&mut self, source: &Rc<Set>, test: &Set, wanted: bool) -> Outcome<Rc<Set>> {
        let mut members = Vec::new();
        for member in self.list(source)?.members() {
            self.budget.poll()?;
            if self.is_member(member, test)? == wanted {
                members.push(member.clone());
            }
        }
        Ok(Set::new(SetForm::Listed(members)))
    }

    /// The same set, as [`SetForm::Listed`].
    pub fn list(&mut self, set: &Rc<Set>) -> Outcome<Rc<Set>> {
        if let SetForm::Listed(_) = set.form {
            return Ok(set.clone());
        }
        if set.listing.get().is_none() {
            let size = self.size(set)?;
            if size == UNBOUNDED {
                return error(format!(
                    "the set {} is infinite, or too large to be listed",
                    self.brief(&Value::Set(set.clone()))
                ));
            }
            check_length(size.try_into().unwrap_or(usize::MAX))?;
            self.budget.reserve(size as usize * size_of::<Value>())?;
            let listing =
                if size == 0 { Set::of(Vec::new()) } else { self.nested(|this| this.enumerate(set))? };
            _ = set.listing.set(listing);
        }
        Ok(set.listing.get().expect("it was just listed").clone())
    }

    fn enumerate(&mut self, set: &Set) -> Outcome<Rc<Set>> {
        Ok(Set::of(match &set.form {
            SetForm::Range(from, to) => (*from..=*to).map(Value::Int).collect(),
            SetForm::Chars => ('\0'..=char::MAX).map(Value::Char).collect(),
            SetForm::Events => {
                let channels = self.channels();
                return self.list(&channels);
            }
            SetForm::Completions(partial) => {
                let (tag, fields) = self.completion_fields(partial)?;
                self.product(&fields, |parts| Value::Data(tag, parts.into()))?
            }
            SetForm::Union(parts) => {
                let parts: Vec<_> = parts.iter().map(|part| self.list(part)).collect::<Outcome<_>>()?;
                parts.iter().flat_map(|part| part.members()).cloned().collect()
            }
            SetForm::Intersection(left, right) if self.size(left)? <= self.size(right)? => {
                return self.filter(left, right, true);
            }
            SetForm::Intersection(left, right) => return self.filter(right, left, true),
            SetForm::Difference(left, right) => return self.filter(left, right, false),
            SetForm::Tuples(factors) => self.product(factors, |parts| Value::Tuple(parts.into()))?,
            SetForm::Dotted(factors) => self.product(factors, |parts| {
                Value::dotted(&parts.iter().flat_map(Value::pieces).cloned().collect::<Vec<_>>())
            })?,
            SetForm::Subsets(base) => {
                let base = self.list(base)?;
                let choices =
                    vec![Set::of(vec![Value::Bool(false), Value::Bool(true)]); base.members().len()];
                let chosen = |choices: &[Value]| {
                    base.members()
                        .iter()
                        .zip(choices)
                        .filter(|pair| pair.1.bool())
                        .map(|pair| pair.0.clone())
                        .collect()
                };
                self.product(&choices, |choices| Value::Set(Set::of(chosen(choices))))?
            }
            SetForm::Maps(keys, values) => {
                let keys = self.list(keys)?;
                let values = self.list(values)?;
                // The position past the values leaves the key out.
                let choices =
                    vec![Set::new(SetForm::Range(0, values.members().len() as i64)); keys.members().len()];
                let entry = |(key, choice): (&Value, &Value)| {
                    Some((key.clone(), values.members().get(choice.int() as usize)?.clone()))
                };
                self.product(&choices, |choices| {
                    Value::Map(keys.members().iter().zip(choices).filter_map(entry).collect())
                })?
            }
            SetForm::Sequences(_) => vec![Value::list(Vec::new())],
            SetForm::Listed(_) | SetForm::Processes | SetForm::Built(..) => {
                unreachable!("it is listed already, or never")
            }
        }))
    }

    fn product(
        &mut self,
        factors: &[Rc<Set>],
        mut build: impl FnMut(&[Value]) -> Value,
    ) -> Outcome<Vec<Value>> {
        let factors: Vec<_> = factors.iter().map(|factor| self.list(factor)).collect::<Outcome<_>>()?;
        let count = factors.iter().map(|factor| factor.members().len()).product();
        let mut members = Vec::with_capacity(count);
        let mut parts = vec![Value::Int(0); factors.len()];
        for mut number in 0..count {
            self.budget.poll()?;
            for (part, factor) in parts.iter_mut().zip(&factors).rev() {
                *part = factor.members()[number % factor.members().len()].clone();
                number /= factor.members().len();
            }
            members.push(build(&parts));
        }
        Ok(members)
    }
}

/// Sorts the parts of a union, and joins ranges that touch.
fn merge_ranges(parts: &mut Vec<Rc<Set>>) {
    parts.sort();
    parts.dedup_by(|next, kept| match (&kept.form, &next.form) {
        (&SetForm::Range(from, to), &SetForm::Range(start, end)) if start <= to.saturating_add(1) => {
            *kept = Set::new(SetForm::Range(from, to.max(end)));
            true
        }
        _ => kept == next,
    });
}
