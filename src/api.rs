//! The library's interface: load a script, check it, and read typed results.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::budget::{self, Budget, Canceller, Limits};
use crate::checker::Checker;
use crate::cspm::Additions;
use crate::outcome;
use crate::report::text::Text;
use crate::report::{self, Checked, Status};
use crate::session::Settings;
use crate::source::{Buffers, Files};
use crate::stack::roomy;
use crate::task::{Listener, Selection, Task};

/// How to load and check a script. Start from [`Options::default`] and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// New values for top-level constants: each a name and a CSPm expression.
    pub defines: Vec<(String, String)>,
    /// If there are any, they take the place of the script's own assertions.
    pub assertions: Vec<String>,
    /// For each assertion, like the other limits.
    pub timeout: Option<Duration>,
    /// The most states to visit.
    pub max_states: Option<u64>,
    /// In bytes, for the whole process. By default, four fifths of the machine's.
    pub max_memory: Option<u64>,
    /// By default, one for each core.
    pub threads: Option<usize>,
}

/// A CSPm script that has been parsed and type checked.
pub struct Script {
    task: Task,
    /// Always there until it is dropped.
    loaded: Option<crate::cspm::Script>,
    sources: crate::source::Sources,
}

/// Why a script did not load. It displays every error with its source.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoadError {
    /// The errors, in order of place.
    pub problems: Vec<Problem>,
    rendered: String,
}

/// One error in a script.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Problem {
    /// What is wrong.
    pub message: String,
    /// The script, or a file that it includes.
    pub path: String,
    /// From 1, if the error has a place.
    pub line: Option<usize>,
}

/// What became of one assertion. It displays as the command line shows it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The source after `assert`.
    pub text: String,
    /// From 1.
    pub line: usize,
    /// After any `not`.
    pub verdict: Verdict,
    /// Why the verdict is [`Verdict::Unknown`] or [`Verdict::Error`].
    pub reason: Option<String>,
    /// To the claim itself, so a passing `assert not` has one.
    pub counterexample: Option<Counterexample>,
    /// Why a pass may mean little.
    pub warnings: Vec<String>,
    /// The states that the search visited.
    pub states: u64,
    rendered: String,
}

/// How far the work on one assertion has come.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The source after `assert`.
    pub text: String,
    /// As in the JSON report, such as `compiling` or `searching`.
    pub phase: &'static str,
    /// Those that the present phase holds.
    pub states: u64,
    /// The memory of the whole process.
    pub resident_bytes: u64,
    /// Since the work on this assertion began.
    pub elapsed: Duration,
}

/// The answer to an assertion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It holds.
    Pass,
    /// It does not hold.
    Fail,
    /// A limit or a [`Canceller`] stopped the work.
    Unknown,
    /// The script ran into an error.
    Error,
}

/// A behaviour that breaks a claim.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Counterexample {
    /// What is wrong at the end of the trace.
    pub kind: Kind,
    /// The visible events, as CSPm prints them.
    pub trace: Vec<String>,
    /// The event after the trace that is forbidden, refused or in doubt.
    pub event: Option<String>,
}

/// The kinds of counterexample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// An event is possible that should not be, or the other way round.
    Trace,
    /// Too little is offered.
    Refusal,
    /// Hidden steps can go on for ever.
    Divergence,
    /// Nothing can happen.
    Deadlock,
    /// An event can be both done and refused.
    Nondeterminism,
    /// A run breaks a temporal property.
    Run,
}

impl Script {
    /// Reads a script and the files that it includes.
    pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Script, LoadError> {
        Script::new(path.as_ref(), None, options)
    }

    /// Takes a script from memory. Its includes are sought from the current folder.
    pub fn from_text(text: &str, options: &Options) -> Result<Script, LoadError> {
        let path = Path::new("<text>");
        let mut buffers = Buffers::default();
        buffers.insert(path, text);
        Script::new(path, Some(Arc::new(buffers)), options)
    }

    fn new(path: &Path, files: Option<Arc<dyn Files>>, options: &Options) -> Result<Script, LoadError> {
        let usual = Limits::of_machine();
        let threads = options.threads.or(usual.threads).unwrap_or(1).clamp(1, 1024);
        let task = Task {
            path: path.to_owned(),
            files,
            defines: options.defines.clone(),
            limits: Limits {
                time: options.timeout,
                states: options.max_states,
                memory: options.max_memory.or(usual.memory),
                threads: Some(threads),
                canceller: None,
            },
            settings: Settings { threads, ..Settings::default() },
            ..Task::default()
        };
        let mut file = task.new_report();
        let additions = Additions { assertions: options.assertions.clone(), ..Additions::default() };
        let loaded = task.load(additions, &mut file);
        if loaded.is_some() {
            return Ok(Script { task, loaded, sources: file.sources });
        }
        let problem = |error: &crate::diagnostic::Diagnostic| Problem {
            message: error.message.clone(),
            path: error.span().map_or(file.path.as_str(), |span| file.sources.path(span.file)).to_owned(),
            line: error.span().map(|span| file.sources.position(span).line),
        };
        Err(LoadError {
            problems: file.errors.iter().map(problem).collect(),
            rendered: Text { colour: false }.diagnostics(&file),
        })
    }

    /// Checks every assertion, in order.
    pub fn check(&self) -> Vec<Outcome> {
        self.run(&self.task, &mut ())
    }

    /// The same, until it is cancelled. While an assertion takes long, `report` is called from another thread a few
    /// times a second.
    pub fn check_with(&self, canceller: &Canceller, report: impl FnMut(Progress) + Send) -> Vec<Outcome> {
        let mut task = self.task.clone();
        task.limits.canceller = Some(canceller.clone());
        self.run(&task, &mut Reporter(report))
    }

    fn run(&self, task: &Task, listener: &mut (dyn Listener + Send)) -> Vec<Outcome> {
        let mut file = report::FileReport { sources: self.sources.clone(), ..task.new_report() };
        if let Some(script) = &self.loaded {
            roomy(|| {
                let mut checker = Checker::new(script, &task.settings);
                task.check(script, &mut checker, &Selection::default(), &mut file, listener);
            });
        }
        file.assertions.iter().filter_map(|checked| Outcome::new(checked, &file)).collect()
    }
}

struct Reporter<F>(F);

impl<F: FnMut(Progress) + Send> Listener for Reporter<F> {
    fn during(&mut self, title: &str, budget: &Budget, work: &mut dyn FnMut()) {
        let report = |budget::Progress { phase, states, resident_bytes, elapsed }| {
            self.0(Progress { text: title.to_owned(), phase: phase.word(), states, resident_bytes, elapsed });
        };
        budget.reporting(report, work);
    }
}

impl Drop for Script {
    /// A deeply nested pattern needs more stack than the caller may have.
    fn drop(&mut self) {
        roomy(|| drop(self.loaded.take()));
    }
}

impl fmt::Debug for Script {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Script").field("path", &self.task.path).finish_non_exhaustive()
    }
}

impl Outcome {
    fn new(checked: &Checked, file: &report::FileReport) -> Option<Outcome> {
        let outcome = checked.outcome.as_ref()?;
        let counterexample = |found: &outcome::Counterexample| Counterexample {
            kind: match found.violation.kind() {
                "trace" => Kind::Trace,
                "refusal" => Kind::Refusal,
                "divergence" => Kind::Divergence,
                "deadlock" => Kind::Deadlock,
                "nondeterminism" => Kind::Nondeterminism,
                _ => Kind::Run,
            },
            trace: found.trace().map(str::to_owned).collect(),
            event: found.violation.event().map(str::to_owned),
        };
        Some(Outcome {
            text: checked.text.clone(),
            line: checked.line,
            verdict: match checked.status()? {
                Status::Pass => Verdict::Pass,
                Status::Fail => Verdict::Fail,
                Status::Unknown => Verdict::Unknown,
                Status::Error => Verdict::Error,
            },
            reason: report::reason_undecided(&outcome.verdict),
            counterexample: outcome.counterexamples.first().map(counterexample),
            warnings: outcome.warnings.clone(),
            states: outcome.states,
            rendered: Text { colour: false }.assertion(checked, file),
        })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.rendered.trim_end())
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.rendered.trim_end())
    }
}

impl std::error::Error for LoadError {}
