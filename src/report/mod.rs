//! Results, and every format in which they are written.

mod analysis;
pub mod counterexample;
pub mod fdr;
mod findings;
pub mod github;
pub mod html;
pub mod json;
pub mod junit;
mod profile;
pub mod sarif;
pub mod sweep;
pub mod text;

use crate::diagnostic::Diagnostic;
use crate::diagnostic::{counted, grouped};
use crate::outcome::{Doubt, Observed, Outcome, Verdict};
use crate::source::Sources;
use num_bigint::BigUint;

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
    pub entry: Option<Entry>,
    pub shows_profile: bool,
    /// Whether its one result is a number of states.
    pub is_count: bool,
}

/// The place in a suite that a report comes from.
#[derive(Clone)]
pub struct Entry {
    pub suite: String,
    /// Where the script is named. The reports of one sweep share it.
    pub line: usize,
    pub name: String,
    /// The values of the swept constants.
    pub setting: Vec<(String, String)>,
}

/// What a suite said of an assertion, if that was more than "it passes".
pub struct Expectation {
    pub expected: Status,
    /// How the outcome differs, if it does.
    pub surprise: Option<String>,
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
    /// The file that holds it, if one does.
    pub path: Option<String>,
    pub line: usize,
    /// `None` if it was only listed.
    pub outcome: Option<Outcome>,
    pub expectation: Option<Expectation>,
}

impl Checked {
    /// As a suite judges it.
    pub fn status(&self) -> Option<Status> {
        let found = Status::of(&self.outcome.as_ref()?.verdict);
        Some(match &self.expectation {
            Some(Expectation { surprise: None, .. }) => Status::Pass,
            Some(_) if found == Status::Pass => Status::Fail,
            _ => found,
        })
    }
}

impl Entry {
    /// Such as `N=3, Size=2`.
    pub fn setting_text(&self) -> String {
        self.setting.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", ")
    }
}

impl FileReport {
    pub fn statuses(&self) -> impl Iterator<Item = Status> {
        self.assertions.iter().filter_map(Checked::status)
    }

    pub fn title(&self) -> String {
        match &self.entry {
            None => self.path.clone(),
            Some(entry) if entry.setting.is_empty() => entry.name.clone(),
            Some(entry) => format!("{} ({})", entry.name, entry.setting_text()),
        }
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

/// Why there is neither a pass nor a failure.
pub fn reason_undecided(verdict: &Verdict) -> Option<String> {
    match verdict {
        Verdict::Error(error) => Some(error.message.clone()),
        Verdict::Unknown(doubt @ Doubt::Limit { runaway: Some(runaway), .. }) => {
            Some(format!("{}: {}", reason(doubt), runaway.message))
        }
        Verdict::Unknown(doubt) => Some(reason(doubt)),
        Verdict::Pass | Verdict::Fail => None,
    }
}

/// In full if it is short.
fn roughly(count: &BigUint, noun: &str) -> String {
    let digits = count.to_string();
    match u64::try_from(count) {
        Ok(count) => counted(count, noun),
        Err(_) => format!("{}.{} × 10^{} {noun}s", &digits[..1], &digits[1..3], digits.len() - 1),
    }
}

/// The result of `count`, in decimal.
fn exact_count(outcome: &Outcome) -> Option<String> {
    let states = outcome.diagram.as_ref().map_or(outcome.states.into(), |diagram| diagram.states.clone());
    matches!(outcome.verdict, Verdict::Pass).then(|| states.to_string())
}

/// How much was looked at.
pub fn extent(outcome: &Outcome) -> String {
    match outcome.observed {
        Some(Observed::Log { events, skipped: 0, .. }) => return counted(events, "event"),
        Some(Observed::Log { events, skipped, .. }) => {
            return format!("{}, {} skipped", counted(events, "event"), counted(skipped, "line"));
        }
        Some(Observed::Tests { runs, offers, .. }) => {
            return format!("{}, {}", counted(runs, "run"), counted(offers, "offer"));
        }
        None => {}
    }
    if let Some(diagram) = &outcome.diagram {
        return format!(
            "{}, in a decision diagram of {}",
            roughly(&diagram.states, "state"),
            counted(diagram.nodes, "node")
        );
    }
    match &outcome.analysis {
        Some(analysis) if analysis.method.is_some() || outcome.states == 0 && analysis.components > 0 => {
            counted(analysis.components as u64, "component")
                + &analysis.method.map_or_else(String::new, |method| format!(", by {method}"))
        }
        _ => format!("{}, {}", counted(outcome.states, "state"), counted(outcome.transitions, "transition")),
    }
}
