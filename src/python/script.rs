//! A loaded script, which never changes and which any thread may use.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::ValueEnum;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::call::{Heed, alone, refuse_fork};
use super::failure::Failure;
use super::snapshot::Snapshot;
use crate::budget::{Budget, Limits, address_limit};
use crate::cspm::program::{Assertion, Claim, Expected};
use crate::cspm::{self, Additions, Query};
use crate::report::text::Text;
use crate::report::{FileReport, json};
use crate::session::{EngineChoice, Settings};
use crate::source::Sources;
use crate::stack::roomy;
use crate::task::{Task, Work};

const PLAIN: Text = Text { colour: false };

#[pyclass(frozen, module = "cspcheck._native")]
pub struct Script(pub Arc<Loaded>);

pub struct Loaded {
    /// It has the path, the files and the definitions.
    task: Task,
    /// Always there until it is dropped.
    script: Option<cspm::Script>,
    pub sources: Sources,
    notes: Vec<String>,
}

/// As in `cspcheck._options`, which has checked the ranges.
#[derive(FromPyObject)]
pub struct Options {
    timeout: Option<f64>,
    max_states: Option<u64>,
    max_memory: Option<u64>,
    threads: Option<usize>,
    counterexamples: usize,
    engine: String,
    reduce: bool,
    deny_warnings: bool,
}

#[derive(IntoPyObject)]
struct Listed {
    text: String,
    path: String,
    line: usize,
    claim: &'static str,
    model: &'static str,
    is_negated: bool,
    is_pragma: bool,
}

/// A report as JSON, with what the command line shows of each assertion and each print.
#[derive(IntoPyObject)]
pub struct Report {
    json: String,
    assertions: Vec<String>,
    prints: Vec<String>,
}

impl Report {
    pub fn of(file: &FileReport) -> Report {
        Report {
            json: json::document(std::slice::from_ref(file)).to_string(),
            assertions: file.assertions.iter().map(|checked| PLAIN.assertion(checked, file)).collect(),
            prints: file.prints.iter().map(|print| PLAIN.print(print, file)).collect(),
        }
    }
}

/// The limit is on the whole process, and a Python program may hold much already.
fn with_room_for_host(limit: u64) -> u64 {
    let held = if address_limit().is_some() { 0 } else { Budget::unlimited().progress().resident_bytes };
    limit.saturating_add(held)
}

impl Loaded {
    fn load(task: Task, additions: Additions) -> Result<Script, Failure> {
        let mut file = task.new_report();
        let script = task.load(additions, &mut file);
        if script.is_none() {
            return Err(Failure::loading(&file.errors, &file.sources));
        }
        let notes = file.notes.iter().map(|note| file.sources.render_note(note, false)).collect();
        Ok(Script(Arc::new(Loaded { task, script, sources: file.sources, notes })))
    }

    pub fn script(&self) -> &cspm::Script {
        self.script.as_ref().expect("it has not been dropped")
    }

    pub fn task(&self, py: Python, options: &Options) -> PyResult<Task> {
        refuse_fork(py)?;
        let usual = Limits::of_machine();
        let threads = options.threads.or(usual.threads).unwrap_or(1).clamp(1, 1024);
        let limits = Limits {
            // A time too long to hold is no limit.
            time: options.timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
            states: options.max_states,
            memory: options.max_memory.or_else(|| usual.memory.map(with_room_for_host)),
            threads: Some(threads),
            canceller: None,
        };
        let settings = Settings {
            engine: EngineChoice::from_str(&options.engine, false).map_err(PyValueError::new_err)?,
            threads,
            reduce: options.reduce,
            counterexamples: options.counterexamples,
            ..Settings::default()
        };
        Ok(Task { limits, settings, denies_warnings: options.deny_warnings, ..self.task.clone() })
    }

    fn listed(&self, assertion: &Assertion) -> Listed {
        Listed {
            text: assertion.text.clone(),
            path: self.sources.path(assertion.span.file).to_owned(),
            line: self.sources.position(assertion.span).line,
            claim: match assertion.claim {
                Claim::Refines(_) => "refines",
                Claim::DeadlockFree => "deadlock free",
                Claim::DivergenceFree => "divergence free",
                Claim::Deterministic => "deterministic",
                Claim::HasTrace(_) => "has trace",
                Claim::Satisfies(_) | Claim::Faulty(_) => "satisfies",
            },
            model: assertion.model.letters(),
            is_negated: assertion.negated,
            is_pragma: assertion.is_pragma,
        }
    }
}

impl Drop for Loaded {
    /// A deeply nested pattern needs more stack than the caller may have.
    fn drop(&mut self) {
        roomy(|| drop(self.script.take()));
    }
}

impl Script {
    fn with(&self, py: Python, additions: Additions, heed: &Heed) -> PyResult<Script> {
        let task = self.0.task.clone();
        alone(py, heed, |_| Loaded::load(task, additions))
    }
}

#[pymethods]
impl Script {
    /// The texts stand in for the files with their paths.
    #[new]
    fn new(
        py: Python,
        path: PathBuf,
        texts: Vec<(PathBuf, String)>,
        defines: Vec<(String, String)>,
    ) -> PyResult<Script> {
        let task = Task { path, files: Some(Arc::new(Snapshot::new(texts))), defines, ..Task::default() };
        alone(py, &None, |_| Loaded::load(task, Additions::default()))
    }

    /// The same script, with these in place of its own.
    fn with_assertions(&self, py: Python, assertions: Vec<String>) -> PyResult<Script> {
        self.with(py, Additions { assertions, ..Additions::default() }, &None)
    }

    /// The same script, with an expression for a session to work on.
    fn with_query(&self, py: Python, text: &str, is_process: bool, heed: Heed) -> PyResult<Script> {
        let query = match is_process {
            true => Query::new("<process>", text, Expected::Process),
            false => Query::new("<expression>", text, Expected::Any),
        };
        self.with(py, Additions { queries: vec![query], ..Additions::default() }, &heed)
    }

    fn notes(&self) -> Vec<String> {
        self.0.notes.clone()
    }

    fn assertions(&self) -> Vec<Listed> {
        self.0.script().program.assertions.iter().map(|assertion| self.0.listed(assertion)).collect()
    }

    /// The text and the place of each.
    fn prints(&self) -> Vec<(String, String)> {
        let prints = self.0.script().program.prints.iter();
        prints.map(|print| (print.text.clone(), self.0.sources.place(print.span))).collect()
    }

    fn count(&self, py: Python, process: String, options: Options, heed: Heed) -> PyResult<Report> {
        let task = Task { work: Work::Count { process }, ..self.0.task(py, &options)? };
        alone(py, &heed, move |mut call| {
            let file = call.task(&task).run(&mut call);
            match file.errors.is_empty() {
                true => Ok(Report::of(&file)),
                false => Err(Failure::loading(&file.errors, &file.sources)),
            }
        })
    }
}
