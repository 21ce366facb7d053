//! `==` and `<`, which evaluate no more of a sequence than they need.

use std::cmp::Ordering;

use super::value::Value;
use super::{Evaluator, Outcome, check_length};

impl Evaluator<'_> {
    pub fn equal(&mut self, left: &Value, right: &Value) -> Outcome<bool> {
        match (self.force(left)?, self.force(right)?) {
            (Value::Tuple(left), Value::Tuple(right)) => {
                for (left, right) in left.iter().zip(&*right) {
                    if !self.nested(|this| this.equal(left, right))? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            (left @ Value::Seq(_), right) => Ok(self.order(&left, &right)? == Some(Ordering::Equal)),
            (Value::Set(left), Value::Set(right)) => {
                if left == right {
                    return Ok(true);
                }
                // The smaller goes first, since it may settle the matter when the larger cannot be listed.
                let (small, large) =
                    if self.size(&left)? <= self.size(&right)? { (left, right) } else { (right, left) };
                Ok(self.is_subset(&small, &large)? && self.is_subset(&large, &small)?)
            }
            (left, right) => Ok(self.normal(&left)? == self.normal(&right)?),
        }
    }

    pub fn is_at_most(&mut self, left: &Value, right: &Value) -> Outcome<bool> {
        match (left, right) {
            (Value::Set(left), Value::Set(right)) => self.is_subset(left, right),
            _ => Ok(self.order(left, right)?.is_some_and(Ordering::is_le)),
        }
    }

    /// Subset on sets, prefix on sequences, submap on maps, and otherwise a total order.
    pub fn order(&mut self, left: &Value, right: &Value) -> Outcome<Option<Ordering>> {
        let (below, above) = match (left, right) {
            (Value::Set(left), Value::Set(right)) => {
                (self.is_subset(left, right)?, self.is_subset(right, left)?)
            }
            (Value::Seq(_), _) => return self.prefix_order(left.clone(), right.clone()),
            (Value::Map(_), _) => {
                let left = self.normal(left)?.map();
                let right = self.normal(right)?.map();
                (self.is_submap(&left, &right)?, self.is_submap(&right, &left)?)
            }
            _ => return Ok(Some(self.normal(left)?.cmp(&self.normal(right)?))),
        };
        Ok((below || above).then(|| above.cmp(&below)))
    }

    /// As in FDR, a value that has an order may be lower than its counterpart.
    fn is_submap(&mut self, small: &[(Value, Value)], large: &[(Value, Value)]) -> Outcome<bool> {
        for (key, value) in small {
            let Ok(position) = large.binary_search_by(|entry| entry.0.cmp(key)) else { return Ok(false) };
            let other = &large[position].1;
            let has_order = !matches!(value, Value::Bool(_) | Value::Data(..) | Value::Dot(_));
            if value != other && !(has_order && self.is_at_most(value, other)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn prefix_order(&mut self, mut left: Value, mut right: Value) -> Outcome<Option<Ordering>> {
        let mut length = 0;
        loop {
            length += 1;
            check_length(length)?;
            match (self.split_first(&left)?, self.split_first(&right)?) {
                (Some(one), Some(other)) if self.nested(|this| this.equal(&one.0, &other.0))? => {
                    left = one.1;
                    right = other.1;
                }
                (Some(_), Some(_)) => return Ok(None),
                (one, other) => return Ok(Some(one.is_some().cmp(&other.is_some()))),
            }
        }
    }
}
