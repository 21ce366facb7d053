//! Fixed words, such as the names of methods, in data that is read back from a file.

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde::{Deserialize, Deserializer};

use crate::parallel::lock;

/// Under this name serde does not try to borrow it from the input.
pub type Label = &'static str;

fn interned(text: String) -> Label {
    static ALL: Mutex<BTreeSet<Label>> = Mutex::new(BTreeSet::new());
    let mut all = lock(&ALL);
    let label = all.get(text.as_str()).copied().unwrap_or_else(|| text.leak());
    all.insert(label);
    label
}

pub fn one<'de, D: Deserializer<'de>>(input: D) -> Result<Label, D::Error> {
    String::deserialize(input).map(interned)
}

pub fn optional<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Label>, D::Error> {
    Ok(Option::deserialize(input)?.map(interned))
}

pub fn with_lists<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<(Label, Vec<String>)>, D::Error> {
    let lists = Vec::<(String, Vec<String>)>::deserialize(input)?;
    Ok(lists.into_iter().map(|(label, list)| (interned(label), list)).collect())
}
