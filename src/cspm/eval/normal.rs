//! Normal forms: values evaluated all the way down, so that they can be sorted and hashed.

use std::rc::Rc;

use super::value::{Function, SetForm, Suspension, Value};
use super::{Evaluator, LENGTH_LIMIT, Outcome};
use crate::process::Halt;

/// A key leaves larger sets symbolic and longer lazy sequences unevaluated.
const KEY_LIMIT: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Value,
    Key,
}

fn is_plainly_normal(value: &Value) -> bool {
    match value {
        Value::Int(_)
        | Value::Bool(_)
        | Value::Char(_)
        | Value::Data(..)
        | Value::Dot(_)
        | Value::Process(_) => true,
        Value::Set(set) => matches!(set.form, SetForm::Listed(_)),
        _ => false,
    }
}

impl Evaluator<'_> {
    pub fn normal(&mut self, value: &Value) -> Outcome<Value> {
        self.normalise(value, Purpose::Value)
    }

    /// What identifies an argument of a process. Laziness is kept: a part that fails to evaluate raises its
    /// error only when it is used. Equal keys are equal values; the converse can fail for huge ones.
    pub fn key(&mut self, value: &Value) -> Outcome<Value> {
        self.normalise(value, Purpose::Key)
    }

    #[inline]
    fn normalise(&mut self, value: &Value, purpose: Purpose) -> Outcome<Value> {
        if is_plainly_normal(value) {
            return Ok(value.clone());
        }
        match self.nested(|this| this.normalise_parts(value, purpose)) {
            Err(Halt::Error(error)) if purpose == Purpose::Key => Ok(match self.force(value) {
                // Its head is usable, so it must stay as it is.
                Ok(_) if matches!(value, Value::Thunk(_)) => value.clone(),
                Ok(head) => Value::later(Suspension::Done(head)),
                Err(Halt::Error(_)) => Value::later(Suspension::Failed(error)),
                Err(spent) => return Err(spent),
            }),
            other => other,
        }
    }

    fn normalise_all<C: FromIterator<Value>>(&mut self, values: &[Value], purpose: Purpose) -> Outcome<C> {
        values.iter().map(|value| self.normalise(value, purpose)).collect()
    }

    fn normalise_parts(&mut self, value: &Value, purpose: Purpose) -> Outcome<Value> {
        let normal = match self.force(value)? {
            Value::Tuple(members) if !members.iter().all(is_plainly_normal) => {
                Value::Tuple(self.normalise_all(&members, purpose)?)
            }
            Value::Seq(seq) if seq.chunk.rest.is_some() || !seq.items().iter().all(is_plainly_normal) => {
                let mut items = Vec::new();
                self.chunks(&Value::Seq(seq), |this, chunk| {
                    if purpose == Purpose::Key && items.len() > KEY_LIMIT {
                        return super::error("the sequence may be endless");
                    }
                    items.extend(this.normalise_all::<Vec<_>>(chunk, purpose)?);
                    Ok(true)
                })?;
                items.shrink_to_fit();
                Value::list(items)
            }
            Value::Set(set) => {
                let limit = if purpose == Purpose::Key { KEY_LIMIT } else { LENGTH_LIMIT };
                Value::Set(if self.size(&set)? <= limit as u64 { self.list(&set)? } else { set })
            }
            Value::Map(entries) if !entries.iter().all(|entry| is_plainly_normal(&entry.1)) => {
                let entries =
                    entries.iter().map(|(key, value)| Ok((key.clone(), self.normalise(value, purpose)?)));
                Value::Map(entries.collect::<Outcome<_>>()?)
            }
            Value::Function(function) if function.captured.is_none() => Value::Function(Rc::new(Function {
                code: function.code,
                env: function.env.clone(),
                given: self.normalise_all(&function.given, Purpose::Key)?,
                groups: function.groups,
                captured: Some(self.capture_code(function.code, &function.env)?),
            })),
            normal => normal,
        };
        if matches!(normal, Value::Seq(_) | Value::Map(_) | Value::Tuple(_)) {
            self.weights.check_members(std::slice::from_ref(&normal))?;
        }
        Ok(normal)
    }
}
