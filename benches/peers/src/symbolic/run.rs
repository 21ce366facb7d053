//! One process under a time limit.

use std::fmt::{self, Display, Formatter};
use std::io::ErrorKind;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use tempfile::NamedTempFile;

use crate::Outcome;

const POLL: Duration = Duration::from_micros(500);

/// cspcheck's exit status when it reaches a limit.
const INCONCLUSIVE: i32 = 3;

pub enum Run {
    Counted { seconds: f64, states: String },
    OutOfTime(Duration),
    GaveUp,
    Missing,
    Failed(String),
}

impl Run {
    /// `states` finds the count in what the command printed.
    pub fn of(command: &mut Command, limit: Duration, states: fn(&str) -> Option<String>) -> Run {
        Run::attempt(command, limit, states).unwrap_or_else(|error| Run::Failed(error.to_string()))
    }

    fn attempt(command: &mut Command, limit: Duration, states: fn(&str) -> Option<String>) -> Outcome<Run> {
        // Files, because a full pipe would block the child while we poll.
        let (output, errors) = (NamedTempFile::new()?, NamedTempFile::new()?);
        command.stdout(output.reopen()?).stderr(errors.reopen()?);
        let started = Instant::now();
        let mut child = match command.spawn() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Run::Missing),
            child => child?,
        };
        let status = loop {
            if started.elapsed() >= limit {
                child.kill()?;
                child.wait()?;
                return Ok(Run::OutOfTime(limit));
            }
            match child.try_wait()? {
                Some(status) => break status,
                None => thread::sleep(POLL),
            }
        };
        let seconds = started.elapsed().as_secs_f64();
        if status.code() == Some(INCONCLUSIVE) {
            return Ok(Run::GaveUp);
        }
        if !status.success() {
            let errors = fs::read_to_string(errors)?;
            let reason = errors.lines().find(|line| !line.is_empty()).unwrap_or("no message");
            return Err(format!("{reason} ({status})").into());
        }
        let states = states(&fs::read_to_string(output)?)
            .filter(|count| !count.is_empty() && count.bytes().all(|byte| byte.is_ascii_digit()))
            .ok_or("it printed no count")?;
        Ok(Run::Counted { seconds, states })
    }

    pub fn count(&self) -> Option<&str> {
        if let Run::Counted { states, .. } = self { Some(states) } else { None }
    }
}

impl Display for Run {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        match self {
            Run::Counted { seconds, .. } => formatter.pad(&format!("{seconds:.3} s")),
            Run::OutOfTime(limit) => formatter.pad(&format!("> {} s", limit.as_secs_f64())),
            Run::GaveUp => formatter.pad("gave up"),
            Run::Missing => formatter.pad("missing"),
            Run::Failed(_) => formatter.pad("failed"),
        }
    }
}
