//! Refuses YAML that is short to write and huge to read, before the parser is given it in earnest.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

/// The parser takes time quadratic in this.
const DEPTH_LIMIT: usize = 1000;
/// In bytes, once each alias is replaced by what it stands for.
const SIZE_LIMIT: usize = 16 << 20;
const VALUE_SIZE: usize = 16;

/// Other mistakes are left for the parser to explain.
pub fn check(text: &str) -> Result<(), String> {
    let mut depth = 0usize;
    for byte in text.bytes() {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > DEPTH_LIMIT {
            return Err(format!("more than {DEPTH_LIMIT} brackets are open at once"));
        }
    }
    let size = Cell::new(0);
    _ = Meter(&size).deserialize(yaml_serde::Deserializer::from_str(text));
    if size.get() > SIZE_LIMIT {
        return Err(format!("with its aliases written out, this suite is over {} MiB", SIZE_LIMIT >> 20));
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Meter<'s>(&'s Cell<usize>);

impl Meter<'_> {
    fn add<E: Error>(self, bytes: usize) -> Result<(), E> {
        self.0.set(self.0.get() + bytes);
        if self.0.get() > SIZE_LIMIT { Err(E::custom("too large")) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for Meter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.add(VALUE_SIZE)?;
        deserializer.deserialize_any(self)
    }
}

/// Visitor methods for values whose size is fixed.
macro_rules! scalars {
    ($($method:ident($($scalar:ty)?)),*) => {
        $(fn $method<E>(self, $(_: $scalar)?) -> Result<(), E> {
            Ok(())
        })*
    };
}

impl<'de> Visitor<'de> for Meter<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value without a tag")
    }

    scalars!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_i128(i128),
        visit_u128(u128),
        visit_f64(f64)
    );

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.add(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }
}
