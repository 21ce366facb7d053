//! How large a value is when it is written out. Sharing can make that exponential in the work that built it,
//! and comparing, hashing and printing all go through the whole of it without a look at the budget.

use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;

use super::value::{Set, SetForm, Value};
use crate::budget::Spent;
use crate::stack::deeper;

/// The most parts in one value of a datatype, and in one set or sequence.
const DATA_LIMIT: u64 = 1 << 22;
const SET_LIMIT: u64 = 1 << 27;
/// A lighter value is walked again whenever it is weighed.
const HEAVY: u64 = 32;

/// The weights of heavy dotted values, by the address of their fields. The weak pointer keeps that from being reused.
#[derive(Default)]
pub struct Weights(FxHashMap<usize, (Weak<[Value]>, u64)>);

impl Weights {
    pub fn check_dotted(&mut self, value: &Value) -> Result<(), Spent> {
        if self.weigh(value) > DATA_LIMIT { Err(Spent::Value(DATA_LIMIT)) } else { Ok(()) }
    }

    pub fn check_members(&mut self, members: &[Value]) -> Result<(), Spent> {
        if self.weigh_all(members) > SET_LIMIT { Err(Spent::Value(SET_LIMIT)) } else { Ok(()) }
    }

    fn weigh(&mut self, value: &Value) -> u64 {
        match value {
            Value::Data(_, parts) if parts.is_empty() => 1,
            Value::Data(_, parts) | Value::Dot(parts) | Value::Tuple(parts) => self.weigh_shared(parts),
            Value::Seq(seq) => self.weigh_all(seq.items()),
            Value::Set(set) => self.weigh_set(set),
            Value::Map(entries) => self.weigh_all(entries.iter().flat_map(|(key, value)| [key, value])),
            _ => 1,
        }
    }

    fn weigh_all<'v>(&mut self, parts: impl IntoIterator<Item = &'v Value>) -> u64 {
        let mut weight = 1;
        for part in parts {
            weight += if let Value::Int(_) = part { 1 } else { deeper(|| self.weigh(part)) };
            if weight > SET_LIMIT {
                break;
            }
        }
        weight
    }

    fn weigh_set(&mut self, set: &Set) -> u64 {
        let SetForm::Listed(members) = &set.form else { return 1 };
        *set.weight.get_or_init(|| self.weigh_all(members))
    }

    fn weigh_shared(&mut self, parts: &Rc<[Value]>) -> u64 {
        let address = Rc::as_ptr(parts).addr();
        if let Some(known) = self.0.get(&address) {
            return known.1;
        }
        let weight = self.weigh_all(parts.iter());
        if weight > HEAVY {
            if self.0.len() == self.0.capacity() {
                self.0.retain(|_, known| known.0.strong_count() > 0);
                self.0.reserve(self.0.len());
            }
            self.0.insert(address, (Rc::downgrade(parts), weight));
        }
        weight
    }
}
