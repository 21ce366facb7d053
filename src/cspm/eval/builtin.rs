//! The built-in functions on data.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::call::Site;
use super::environment::Env;
use super::value::{Code, Set, SetForm, Suspension, Value};
use super::{Evaluator, Outcome, error};
use crate::cspm::builtin::{Builtin, Origin};
use crate::cspm::program::TimedId;

impl Evaluator<'_> {
    pub fn builtin_value(&mut self, builtin: Builtin, timed: Option<TimedId>) -> Outcome<Value> {
        let set = |form| Value::Set(Set::new(form));
        Ok(match builtin {
            Builtin::Int => set(SetForm::Range(i64::MIN, i64::MAX)),
            Builtin::Bool => set(SetForm::Listed(vec![Value::Bool(false), Value::Bool(true)])),
            Builtin::Char => set(SetForm::Chars),
            Builtin::Events => Value::Set(self.all_events.clone()),
            Builtin::Proc => set(SetForm::Processes),
            Builtin::True | Builtin::False => Value::Bool(builtin == Builtin::True),
            Builtin::EmptyMap => Value::Map(Rc::new([])),
            Builtin::Stop | Builtin::Skip | Builtin::Div => {
                Value::Process(self.constant_process(builtin, timed))
            }
            _ => {
                let tock = self.tock(timed).filter(|_| builtin.origin() == Origin::Timed);
                Value::closure(Code::Builtin(builtin), Env::default(), Vec::from_iter(tock), 0)
            }
        })
    }

    pub fn apply_builtin(&mut self, builtin: Builtin, arguments: Vec<Value>) -> Outcome<Value> {
        use Builtin::*;
        let first = self.force(&arguments[0])?;
        let second = arguments.get(1).unwrap_or(&first);
        Ok(match builtin {
            Union | Inter | Diff | AllMaps | Mtransclose => {
                let left = first.set();
                let right = self.force(second)?.set();
                Value::Set(match builtin {
                    Union => self.union(vec![left, right])?,
                    Inter => self.intersection(&left, &right)?,
                    Diff => self.difference(&left, &right)?,
                    AllMaps => Set::new(SetForm::Maps(left, right)),
                    _ => self.representatives(&left, &right)?,
                })
            }
            UnionAll | InterAll => {
                let sets: Vec<_> = self.list(&first.set())?.members().iter().map(Value::set).collect();
                Value::Set(match sets.split_first() {
                    Some((first, rest)) if builtin == InterAll => {
                        rest.iter().try_fold(first.clone(), |all, set| self.intersection(&all, set))?
                    }
                    _ => self.union(sets)?,
                })
            }
            Member => {
                let value = self.normal(&first)?;
                let set = self.force(second)?.set();
                Value::Bool(self.is_member(&value, &set)?)
            }
            Card => Value::Int(self.list(&first.set())?.members().len() as i64),
            Empty => {
                Value::Bool(!self.is_endless(&first.set()) && self.list(&first.set())?.members().is_empty())
            }
            ToSet => Value::Set(Set::of(self.normal(&first)?.seq().items().to_vec())),
            ToSeq => match first.set().form {
                SetForm::Range(from, to) if from > i64::MIN => {
                    self.resume_sequence(&Suspension::Range(from, to))?
                }
                _ => Value::list(self.list(&first.set())?.members().to_vec()),
            },
            PowerSet => Value::Set(Set::new(SetForm::Subsets(first.set()))),
            AllSeqs => Value::Set(Set::new(SetForm::Sequences(first.set()))),
            Length => self.length(&first)?,
            Null => Value::Bool(first.seq().items().is_empty()),
            Head | Tail => match self.split_first(&first)? {
                Some((head, tail)) => self.force(if builtin == Head { &head } else { &tail })?,
                None => return error(format!("the empty sequence has no {}", builtin.name())),
            },
            Concat => self.concat(&first)?,
            Elem => {
                let mut found = false;
                self.chunks(second, |this, items| {
                    items.iter().try_for_each(|item| {
                        if found { Ok(()) } else { this.equal(&first, item).map(|same| found = same) }
                    })?;
                    Ok(!found)
                })?;
                Value::Bool(found)
            }
            MapFromList | MapToList | MapLookup | MapMember | MapDelete | MapUpdate | MapUpdateMultiple => {
                self.map_function(builtin, &first, &arguments)?
            }
            Productions => Value::Set(self.completions(first)),
            Extensions => {
                let completions = self.completions(first.clone());
                let completions = self.list(&completions)?;
                Value::Set(Set::of(
                    completions
                        .members()
                        .iter()
                        .map(|whole| Value::dotted(&self.remainder(whole, &first)))
                        .collect(),
                ))
            }
            Error => {
                let text = self.normal(&first)?.seq();
                return error(
                    text.items()
                        .iter()
                        .filter_map(|item| if let Value::Char(letter) = item { Some(letter) } else { None })
                        .collect::<String>(),
                );
            }
            Show => {
                let value = self.normal(&first)?;
                Value::text(&self.show(&value, usize::MAX))
            }
            Transpose => Value::Set(self.transpose(&first.set())?),
            RelationalImage | RelationalInverseImage if arguments.len() == 1 => {
                let relation = if builtin == RelationalImage {
                    self.list(&first.set())?
                } else {
                    self.transpose(&first.set())?
                };
                Value::closure(Code::Builtin(builtin), Env::default(), vec![Value::Set(relation)], 1)
            }
            RelationalImage | RelationalInverseImage => {
                let relation = first.set();
                let source = self.normal(second)?;
                let pairs = &relation.members()
                    [relation.members().partition_point(|pair| pair.tuple()[0] < source)..];
                Value::Set(Set::of(
                    pairs
                        .iter()
                        .map(Value::tuple)
                        .take_while(|pair| pair[0] == source)
                        .map(|pair| pair[1].clone())
                        .collect(),
                ))
            }
            _ => {
                let keys = arguments.iter().map(|argument| self.key(argument)).collect::<Outcome<_>>()?;
                Value::Process(self.call(Site::Function(Code::Builtin(builtin)), keys, &Env::default()))
            }
        })
    }

    fn map_function(&mut self, builtin: Builtin, first: &Value, arguments: &[Value]) -> Outcome<Value> {
        let updates = match builtin {
            Builtin::MapFromList => return self.items(first).and_then(|pairs| self.updated_map(&[], pairs)),
            Builtin::MapToList => {
                return Ok(Value::list(
                    first.map().iter().cloned().map(|(key, value)| Value::pair(key, value)).collect(),
                ));
            }
            Builtin::MapUpdate => vec![Value::pair(arguments[1].clone(), arguments[2].clone())],
            Builtin::MapUpdateMultiple => self.items(&arguments[1])?,
            _ => {
                let entries = first.map();
                let key = self.normal(&arguments[1])?;
                return match (builtin, entries.binary_search_by(|entry| entry.0.cmp(&key))) {
                    (Builtin::MapMember, found) => Ok(Value::Bool(found.is_ok())),
                    (Builtin::MapLookup, Ok(position)) => self.force(&entries[position].1),
                    (Builtin::MapLookup, Err(_)) => error(format!("the map has no key {}", self.brief(&key))),
                    _ => Ok(Value::Map(entries.iter().filter(|entry| entry.0 != key).cloned().collect())),
                };
            }
        };
        self.updated_map(&first.map(), updates)
    }

    /// The last pair with a key wins.
    #[expect(clippy::mutable_key_type, reason = "keys are fully evaluated, and never change")]
    pub fn updated_map(&mut self, entries: &[(Value, Value)], pairs: Vec<Value>) -> Outcome<Value> {
        let mut map: BTreeMap<Value, Value> = entries.iter().cloned().collect();
        for pair in pairs {
            let pair = self.force(&pair)?.tuple();
            map.insert(self.normal(&pair[0])?, pair[1].clone());
        }
        Ok(Value::Map(map.into_iter().collect()))
    }

    fn transpose(&mut self, relation: &Rc<Set>) -> Outcome<Rc<Set>> {
        let relation = self.list(relation)?;
        Ok(Set::of(
            relation
                .members()
                .iter()
                .map(Value::tuple)
                .map(|pair| Value::pair(pair[1].clone(), pair[0].clone()))
                .collect(),
        ))
    }

    /// Pairs the least member of `domain` in each class of the relation's closure with the others.
    #[expect(clippy::mutable_key_type, reason = "keys are fully evaluated, and never change")]
    fn representatives(&mut self, relation: &Rc<Set>, domain: &Rc<Set>) -> Outcome<Rc<Set>> {
        let relation = self.list(relation)?;
        let mut neighbours: BTreeMap<Value, Vec<Value>> = BTreeMap::new();
        for pair in relation.members().iter().map(Value::tuple) {
            neighbours.entry(pair[0].clone()).or_default().push(pair[1].clone());
            neighbours.entry(pair[1].clone()).or_default().push(pair[0].clone());
        }
        let mut pairs = Vec::new();
        while let Some((first, mut pending)) = neighbours.pop_first() {
            let mut class = vec![first];
            while let Some(next) = pending.pop() {
                if let Some(more) = neighbours.remove(&next) {
                    pending.extend(more);
                    class.push(next);
                }
            }
            let class = self.intersection(&Set::of(class), domain)?;
            pairs.extend(
                class
                    .members()
                    .iter()
                    .skip(1)
                    .map(|other| Value::pair(class.members()[0].clone(), other.clone())),
            );
        }
        Ok(Set::of(pairs))
    }
}
