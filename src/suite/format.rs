//! A suite file as it is written. docs/suites.md and suite.schema.json describe the same keys.

use std::collections::BTreeMap;
use std::num::NonZero;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use yaml_serde::Value;

pub const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a suite, with a list of `scripts`")]
pub struct Suite {
    pub version: Option<u32>,
    #[serde(default)]
    pub limits: Limits,
    pub scripts: Vec<Script>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "limits such as `timeout: 60`")]
pub struct Limits {
    pub timeout: Option<f64>,
    pub max_states: Option<u64>,
    pub max_memory: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an entry such as `path: model.csp`")]
pub struct Script {
    pub path: String,
    pub name: Option<String>,
    #[serde(default)]
    pub define: IndexMap<String, String>,
    /// Each a list of values, or a range.
    #[serde(default)]
    pub matrix: IndexMap<String, Value>,
    #[serde(default)]
    pub limits: Limits,
    /// Left empty, it is an empty list.
    #[serde(default, deserialize_with = "present")]
    pub checks: Option<Vec<Check>>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "kebab-case",
    expecting = "a check such as `assert: SPEC [T= IMPL`"
)]
pub struct Check {
    pub own: Option<String>,
    pub assert: Option<String>,
    pub deadlock: Option<String>,
    pub bounds: Option<String>,
    pub monitor: Option<String>,
    pub test: Option<String>,

    pub expect: Option<Expect>,
    pub trace: Option<Vec<String>>,
    pub limits: Limits,

    #[serde(rename = "abstract")]
    pub abstractions: Vec<String>,
    pub vital: Option<String>,
    pub inputs: Option<String>,
    pub rule: Option<String>,
    pub local_only: bool,
    pub partial: bool,
    pub livelock: bool,
    pub for_all: Option<String>,
    pub track: Vec<String>,
    pub include: Vec<String>,
    pub stand_ins: Option<String>,

    pub from: Option<String>,
    pub to: Option<String>,
    pub tick: Option<String>,
    pub least: Option<u64>,
    /// A number, or `unbounded`.
    pub greatest: Option<String>,

    pub log: Option<String>,
    pub skip_unknown: bool,

    pub run: Option<String>,
    pub model: Option<TestModel>,
    pub extra_states: Option<usize>,
    pub alphabet: Option<String>,
    pub random: Option<NonZero<u64>>,
    pub seed: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Expect {
    Pass,
    Fail,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum TestModel {
    T,
    F,
}

/// The keys of a mapping, borrowed from the text, which is how their places are known.
pub type Keys<'t> = BTreeMap<&'t str, IgnoredAny>;

#[derive(Default, Deserialize)]
pub struct Outline<T> {
    pub scripts: Vec<T>,
}

#[derive(Default, Deserialize)]
pub struct CheckKeys<'t> {
    #[serde(borrow)]
    pub checks: Option<Vec<Keys<'t>>>,
}

fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<Check>>, D::Error> {
    Vec::deserialize(deserializer).map(Some)
}
