//! Results as text and as JSON.

mod analysis;
mod counterexample;
pub mod json;
pub mod text;

use crate::check::{Doubt, Outcome, Verdict};
use crate::diagnostic::Diagnostic;
use crate::source::Sources;

/// The exit statuses, from the least to the most telling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Pass,
    Unknown,
    Fail,
    Error,
}

impl Status {
    pub fn of(verdict: &Verdict) -> Status {
        match verdict {
            Verdict::Pass => Status::Pass,
            Verdict::Fail => Status::Fail,
            Verdict::Unknown(_) => Status::Unknown,
            Verdict::Error(_) => Status::Error,
        }
    }

    pub fn code(self) -> u8 {
        match self {
            Status::Pass => 0,
            Status::Fail => 1,
            Status::Error => 2,
            Status::Unknown => 3,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Status::Pass => "pass",
            Status::Fail => "fail",
            Status::Error => "error",
            Status::Unknown => "unknown",
        }
    }
}

#[derive(Default)]
pub struct FileReport {
    pub path: String,
    pub sources: Sources,
    pub errors: Vec<Diagnostic>,
    pub notes: Vec<Diagnostic>,
    pub prints: Vec<Printed>,
    pub assertions: Vec<Checked>,
}

pub struct Printed {
    pub text: String,
    pub line: usize,
    pub value: Result<String, Diagnostic>,
}

pub struct Checked {
    /// From 1, in load order.
    pub index: usize,
    pub text: String,
    pub line: usize,
    /// `None` if it was only listed.
    pub outcome: Option<Outcome>,
}

impl FileReport {
    pub fn statuses(&self) -> impl Iterator<Item = Status> {
        self.assertions
            .iter()
            .flat_map(|checked| &checked.outcome)
            .map(|outcome| Status::of(&outcome.verdict))
    }

    pub fn status(&self) -> Status {
        if self.errors.is_empty() { self.statuses().max().unwrap_or(Status::Pass) } else { Status::Error }
    }
}

pub fn reason(doubt: &Doubt) -> String {
    match doubt {
        Doubt::Limit { spent, phase, .. } => format!("{spent} while {phase}"),
        Doubt::Unproved(why) => why.clone(),
        Doubt::Internal(what) => format!(
            "internal error: {what}; this is a fault of cspcheck's, so please report it with the script"
        ),
    }
}

/// How much was looked at.
pub fn extent(outcome: &Outcome) -> String {
    match &outcome.analysis {
        Some(analysis) if analysis.method.is_some() || outcome.states == 0 => {
            counted(analysis.components as u64, "component")
                + &analysis.method.map_or_else(String::new, |method| format!(", by {method}"))
        }
        _ => format!("{}, {}", counted(outcome.states, "state"), counted(outcome.transitions, "transition")),
    }
}

/// With commas between the thousands.
pub fn grouped(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}
