//! Suites: scripts, the checks to make on them, and what to expect.

mod format;
mod read;
mod size;

use std::path::{Path, PathBuf};

use crate::budget::{Budget, Limits};
use crate::checker::Checker;
use crate::cspm::Additions;
use crate::diagnostic::{Diagnostic, Span};
use crate::outcome::{Counterexample, Outcome};
use crate::report::counterexample::sequence;
use crate::report::{Checked, Entry, Expectation, FileReport, Status};
use crate::task::{Listener, Selection, Task, Work, is_occam, selects};
use crate::tasks::is_tasks;

pub const SCHEMA: &str = include_str!("suite.schema.json");

pub struct Suite {
    /// Of the suite file itself. If it has errors, nothing is planned.
    pub report: FileReport,
    pub plan: Vec<Planned>,
}

/// One script of an entry.
pub struct Planned {
    pub name: String,
    span: Span,
    path: PathBuf,
    defines: Vec<(String, String)>,
    settings: Vec<Vec<(String, String)>>,
    steps: Vec<Step>,
}

#[derive(Clone)]
struct Step {
    span: Span,
    work: Work,
    limits: Limits,
    wanted: Wanted,
}

#[derive(Clone)]
struct Wanted {
    status: Option<Status>,
    trace: Option<Vec<String>>,
    least: Option<u64>,
    greatest: Option<Option<u64>>,
}

impl Suite {
    pub fn read(path: &Path) -> Suite {
        let mut report = FileReport { path: path.to_string_lossy().into_owned(), ..FileReport::default() };
        let plan = read::read(path, &mut report);
        Suite { plan: if report.errors.is_empty() { plan } else { Vec::new() }, report }
    }

    /// A report for each setting and check. `base` has what the command line said, which outranks the suite.
    pub fn run(&self, planned: &Planned, base: &Task, listener: &mut dyn Listener) -> Vec<FileReport> {
        let mut files = Vec::new();
        for setting in &planned.settings {
            let mut defines: Vec<_> = planned.defines.iter().chain(setting).cloned().collect();
            for (name, value) in &mut defines {
                let given = base
                    .defines
                    .iter()
                    .rfind(|given| given.0 == *name && setting.iter().all(|swept| swept.0 != *name));
                given.inspect(|given| value.clone_from(&given.1));
            }
            // The checks of the script's own assertions share one reading of it.
            let whole = Task { path: planned.path.clone(), defines: defines.clone(), ..base.clone() };
            let mut loaded = whole.new_report();
            let is_script = !is_occam(&planned.path) && !is_tasks(&planned.path);
            let has_own = is_script && planned.steps.iter().any(|step| step.own().is_some());
            let script = has_own.then(|| whole.load(Additions::default(), &mut loaded)).flatten();
            let mut shared = script.as_ref().map(|script| (script, Checker::new(script, &base.settings)));
            for step in &planned.steps {
                let limits = Limits {
                    time: base.limits.time.or(step.limits.time),
                    states: base.limits.states.or(step.limits.states),
                    memory: step.limits.memory.into_iter().chain(base.limits.memory).min(),
                    ..base.limits.clone()
                };
                let task = Task {
                    path: planned.path.clone(),
                    defines: defines.clone(),
                    limits,
                    work: planned.work(step),
                    ..base.clone()
                };
                let mut file = match (&mut shared, &step.work) {
                    (Some((script, checker)), Work::Check(selection)) if step.own().is_some() => {
                        let mut file = FileReport {
                            sources: loaded.sources.clone(),
                            notes: loaded.notes.clone(),
                            ..task.new_report()
                        };
                        task.check(script, checker, selection, &mut file, listener);
                        file
                    }
                    _ => task.run(listener),
                };
                let line = self.report.sources.position(planned.span).line;
                file.entry = Some(Entry {
                    suite: self.report.path.clone(),
                    line,
                    name: planned.name.clone(),
                    setting: setting.clone(),
                });
                self.judge(planned, step, &mut file);
                files.push(file);
            }
            if Budget::unlimited().poll().is_err() && files.iter().any(|file| file.status() != Status::Pass) {
                break;
            }
        }
        files
    }

    fn judge(&self, planned: &Planned, step: &Step, file: &mut FileReport) {
        if file.errors.is_empty() && file.assertions.is_empty() {
            let why = match &step.work {
                Work::Check(Selection { only, .. }) if !only.is_empty() => "this selects no assertion of",
                _ => "nothing is checked: there is no assertion in",
            };
            let copy = file.sources.adopt(&self.report.sources, step.span.file);
            file.errors
                .push(Diagnostic::at(Span { file: copy, ..step.span }, format!("{why} {}", file.path)));
        }
        if step.own() == Some(&[]) {
            // Those that another check names have their expectations there.
            let named: Vec<&String> = planned.steps.iter().filter_map(Step::own).flatten().collect();
            file.assertions
                .retain(|checked| !named.iter().any(|wanted| selects(wanted, checked.index, &checked.text)));
        }
        for checked in &mut file.assertions {
            if step.own().is_none() {
                checked.path = Some(self.report.path.clone());
                checked.line = self.report.sources.position(step.span).line;
            }
            step.wanted.judge(checked);
        }
    }
}

impl Planned {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_sweep(&self) -> bool {
        !self.settings[0].is_empty()
    }

    /// An occam program has no assertions, so its own check is for deadlock.
    fn work(&self, step: &Step) -> Work {
        if step.own() == Some(&[]) && is_occam(&self.path) {
            Work::Deadlock { process: None, request: Default::default(), occam: Default::default() }
        } else {
            step.work.clone()
        }
    }
}

impl Step {
    /// If it runs the script's own assertions, what selects them.
    fn own(&self) -> Option<&[String]> {
        match &self.work {
            Work::Check(selection) if selection.assertions.is_empty() => Some(&selection.only),
            _ => None,
        }
    }
}

/// The visible events, and then the one in question.
fn whole_trace(found: &Counterexample) -> Vec<String> {
    found
        .trace()
        .chain(found.violation.event().filter(|_| found.violation.kind() == "trace"))
        .map(str::to_owned)
        .collect()
}

impl Wanted {
    fn surprise(&self, outcome: &Outcome) -> Option<String> {
        let expected = self.status.unwrap_or(Status::Pass);
        let found = Status::of(&outcome.verdict);
        if expected != found {
            return Some(format!(
                "The verdict is `{}`, but the suite expects `{}`.",
                found.word(),
                expected.word()
            ));
        }
        let trace = outcome.counterexamples.first().map(whole_trace);
        if let Some(wanted) = self.trace.as_ref().filter(|&wanted| Some(wanted) != trace.as_ref()) {
            return Some(format!(
                "It fails, but not by the trace that the suite expects, {}.",
                sequence(wanted)
            ));
        }
        let bounds = outcome.bounds?;
        if let Some(least) = self.least.filter(|&least| Some(least) != bounds.least) {
            return Some(format!("The suite expects the least to be {least}."));
        }
        let greatest = self.greatest.filter(|&greatest| greatest != bounds.greatest)?;
        Some(format!(
            "The suite expects the greatest to be {}.",
            greatest.map_or("unbounded".to_owned(), |count| count.to_string())
        ))
    }

    fn judge(&self, checked: &mut Checked) {
        let Some(outcome) = &checked.outcome else { return };
        let surprise = self.surprise(outcome);
        let is_plain = self.status.is_none_or(|status| status == Status::Pass)
            && (surprise.is_none() || Status::of(&outcome.verdict) != Status::Pass);
        if !is_plain {
            checked.expectation =
                Some(Expectation { expected: self.status.unwrap_or(Status::Pass), surprise });
        }
    }
}
