//! One piece of work on one file, from its text to its report. The commands, suites and the library share it.

mod job;
mod programs;
mod shared;

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::budget::{Budget, Limits, Spent};
use crate::cache::{Cache, Dependencies, Key};
use crate::checker::Checker;
use crate::cluster::Cluster;
use crate::cspm::program::{Assertion, Claim, Expected, ExprKind};
use crate::cspm::{Additions, Query, Script};
use crate::diagnostic::{Diagnostic, Span};
use crate::engines::local::{EverySize, Property, Request};
use crate::front_end::{Cspm, FrontEnd};
use crate::outcome::{Doubt, Outcome, Verdict};
use crate::process::Halt;
use crate::report::{Checked, Expectation, FileReport, Printed, Status, reason};
use crate::session::{Session, Settings};
use crate::source::{Files, Sources};
use crate::tasks::is_tasks;
use crate::{conformance, monitor, occam};
use job::Job;

#[derive(Clone, Default)]
pub struct Task {
    pub path: PathBuf,
    /// Where files are read, if not on the disk.
    pub files: Option<Arc<dyn Files>>,
    pub defines: Vec<(String, String)>,
    /// For each assertion.
    pub limits: Limits,
    pub settings: Settings,
    pub work: Work,
    pub denies_warnings: bool,
    /// Whether reports say in full where the time went.
    pub profiles: bool,
    /// Whose ranks all run the task.
    pub cluster: Option<Arc<Cluster>>,
    /// The folder in which searches are saved. It needs a cluster, if only of one.
    pub checkpoint: Option<PathBuf>,
    pub cache: Option<Arc<Cache>>,
}

#[derive(Clone, Default)]
pub enum Work {
    #[default]
    Load,
    Check(Selection),
    /// Only an occam program can do without the process.
    Deadlock {
        process: Option<String>,
        request: Request,
        occam: occam::Options,
    },
    Count {
        process: String,
    },
    Bounds {
        process: String,
        from: String,
        to: String,
        tick: String,
    },
    Monitor {
        specification: String,
        request: monitor::Request,
    },
    Test(conformance::Request),
}

#[derive(Clone, Default)]
pub struct Selection {
    /// Each a number, or a piece of an assertion's text.
    pub only: Vec<String>,
    /// These take the place of the script's own.
    pub assertions: Vec<String>,
    pub only_lists: bool,
    /// To FDR, ProB's pragmas are comments.
    pub skips_pragmas: bool,
}

/// Hears of the work as it goes.
pub trait Listener {
    fn loaded(&mut self, _file: &FileReport) {}
    fn printed(&mut self, _print: &Printed, _file: &FileReport) {}
    fn checked(&mut self, _checked: &Checked, _file: &FileReport) {}

    /// Asked once all the includes of a script are known, before any work on it.
    fn may_go_on(&self, _file: &FileReport) -> bool {
        true
    }

    /// Must run `work`, which may take long.
    fn during(&mut self, _title: &str, _budget: &Budget, work: &mut dyn FnMut()) {
        work();
    }
}

impl Listener for () {}

pub fn selects(wanted: &str, index: usize, text: &str) -> bool {
    wanted.parse::<usize>().map_or_else(|_| text.contains(wanted), |number| number == index)
}

pub fn is_occam(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("occ"))
}

impl Task {
    pub fn new_report(&self) -> FileReport {
        FileReport {
            path: self.path.to_string_lossy().into_owned(),
            shows_profile: self.profiles,
            is_count: matches!(self.work, Work::Count { .. }),
            sources: Sources::reading(self.files.clone()),
            ..FileReport::default()
        }
    }

    pub fn load(&self, additions: Additions, file: &mut FileReport) -> Option<Script> {
        if is_tasks(&self.path) {
            return self.load_program(additions, file).map(|loaded| loaded.1);
        }
        let text = match file.sources.read(&self.path) {
            Ok(_) if is_occam(&self.path) => {
                Err(Diagnostic::new(format!("{} is an occam program, not a CSPm script", file.path))
                    .help("use `cspcheck deadlock`, or `cspcheck translate` for its model"))
            }
            text => text.map_err(|error| Diagnostic::unreadable(&self.path, &error)),
        };
        let text = text.map_err(|error| file.errors.push(error)).ok()?;
        let additions = Additions { defines: [&self.defines[..], &additions.defines].concat(), ..additions };
        let script = Cspm { path: &self.path, text: &text }
            .script(&additions, &mut file.sources)
            .map_err(|errors| file.errors = errors)
            .ok()?;
        file.notes.clone_from(&script.program.notes);
        Some(script)
    }

    /// Its files get the numbers that they have in the report.
    fn load_with_size(&self, name: &str, size: i64) -> Result<Script, Diagnostic> {
        let additions = Additions { defines: vec![(name.to_owned(), size.to_string())], ..self.additions()? };
        let mut file = self.new_report();
        self.load(additions, &mut file).ok_or_else(|| file.errors.into_iter().next().unwrap_or_default())
    }

    pub fn run(&self, listener: &mut dyn Listener) -> FileReport {
        let mut file = self.new_report();
        if let (Work::Deadlock { process, request, occam }, true) = (&self.work, is_occam(&self.path)) {
            self.analyse_occam(process.as_deref(), request, occam, &mut file, listener);
            return file;
        }
        if let (Work::Check(selection), true) = (&self.work, is_tasks(&self.path)) {
            self.check_program(selection, &mut file, listener);
            return file;
        }
        let script = self
            .additions()
            .map_err(|error| file.errors.push(error))
            .ok()
            .and_then(|additions| self.load(additions, &mut file));
        listener.loaded(&file);
        let Some(script) = script.as_ref().filter(|_| listener.may_go_on(&file)) else { return file };
        let query = |position: usize| script.program.queries[position].0;
        let queries = Vec::from_iter(script.program.queries.iter().map(|query| query.0));
        let key = || Dependencies::new(script).key(|walk| walk.exprs(&queries));
        let key: Option<&dyn Fn() -> Key> = Some(&key);
        let (text, outcome) = match &self.work {
            Work::Load => return file,
            Work::Check(selection) => {
                self.check(script, &mut Checker::new(script, &self.settings), selection, &mut file, listener);
                return file;
            }
            Work::Deadlock { process, request, .. } => {
                let text = request.title(process.as_deref().unwrap_or_default());
                let job =
                    Job { title: &text, key, sources: &file.sources, is_shared: is_shared_request(request) };
                let outcome = self.decide(&job, listener, &mut |settings, budget| match &request.for_all {
                    Some(sizes) => {
                        let load = &|size| self.load_with_size(&sizes.name, size);
                        EverySize { request, sizes, load, settings, budget }.answer()
                    }
                    None => request.answer(&Session::new(script, settings), budget),
                });
                let outcome = with_placed_notes(outcome, &file.sources);
                (text, outcome)
            }
            Work::Count { process } => {
                let text = format!("the states of {process}");
                let job = Job { title: &text, key, sources: &file.sources, is_shared: true };
                let outcome = self.decide(&job, listener, &mut |settings, budget| {
                    Checker::count(script, settings, query(0), budget)
                });
                (text, outcome)
            }
            Work::Bounds { process, from, to, tick } => {
                let text = format!("{process}: {tick} from {from} to {to}");
                let job = Job { title: &text, key, sources: &file.sources, is_shared: false };
                let outcome = self.decide(&job, listener, &mut |settings, budget| {
                    Checker::new(script, settings).bounds(query(0), [1, 2, 3].map(query), budget)
                });
                (text, outcome)
            }
            Work::Monitor { specification, request } => {
                let text = format!("{specification} allows {}", request.name());
                let job = Job { title: &text, key: None, sources: &file.sources, is_shared: false };
                let outcome = self.decide(&job, listener, &mut |settings, budget| {
                    request.answer(script, query(0), settings, budget)
                });
                (text, outcome)
            }
            Work::Test(request) => {
                let text = request.title();
                let job = Job { title: &text, key: None, sources: &file.sources, is_shared: false };
                let outcome = self.decide(&job, listener, &mut |settings, budget| {
                    request.answer(&Session::new(script, settings), budget)
                });
                (text, outcome)
            }
        };
        let definition = match script.program[query(0)].kind {
            ExprKind::Name(symbol) => Some(script.program[symbol].span),
            _ => None,
        };
        self.record(&mut file, listener, 1, text, definition, Some(outcome));
        file
    }

    fn additions(&self) -> Result<Additions, Diagnostic> {
        let queries = match &self.work {
            Work::Load => Vec::new(),
            Work::Check(selection) => {
                return Ok(Additions { assertions: selection.assertions.clone(), ..Additions::default() });
            }
            Work::Deadlock { occam, .. } if !occam.track.is_empty() || occam.stand_ins.is_some() => {
                return Err(Diagnostic::new(
                    "tracked variables and stand-ins are for occam programs, whose names end in .occ",
                ));
            }
            Work::Deadlock { process: None, .. } if is_tasks(&self.path) => {
                return Err(Diagnostic::new(
                    "a program of tasks is checked for deadlock by `cspcheck check`",
                ));
            }
            Work::Deadlock { process, request, .. } => {
                let process =
                    process.as_deref().ok_or_else(|| Diagnostic::new("name the process to analyse"))?;
                let sizes = request.for_all.iter();
                let defines = sizes.map(|sizes| (sizes.name.clone(), sizes.least.to_string())).collect();
                return Ok(Additions { queries: request.queries(process)?, defines, ..Additions::default() });
            }
            Work::Count { process } => vec![Query::new("<process>", process, Expected::Process)],
            Work::Monitor { specification, .. } => {
                vec![Query::new("<specification>", specification, Expected::Process)]
            }
            Work::Test(request) => request.queries(),
            Work::Bounds { process, from, to, tick } => {
                let events = |(origin, text): (&'static str, &String)| {
                    let set = if text.trim_start().starts_with('{') {
                        text.clone()
                    } else {
                        format!("{{| {text} |}}")
                    };
                    Query::new(origin, &set, Expected::Events)
                };
                let sets = [("--from", from), ("--to", to), ("--tick", tick)].map(events);
                std::iter::once(Query::new("<process>", process, Expected::Process)).chain(sets).collect()
            }
        };
        Ok(Additions { queries, ..Additions::default() })
    }

    pub fn check<'s>(
        &self,
        script: &'s Script,
        checker: &mut Checker<'s>,
        selection: &Selection,
        file: &mut FileReport,
        listener: &mut dyn Listener,
    ) {
        let is_whole = !selection.only_lists && selection.only.is_empty() && selection.assertions.is_empty();
        for print in script.program.prints.iter().filter(|_| is_whole && self.is_heard()) {
            let value = print.expr.clone().and_then(|expr| {
                match self.within_limits(&print.text, listener, |budget| checker.session.show(expr, budget)) {
                    Ok(Ok(value)) => Ok(value),
                    Ok(Err(Halt::Error(error))) => Err((*error).clone()),
                    Ok(Err(Halt::Spent(spent))) => Err(Diagnostic::at(print.span, spent.to_string())),
                    Err(doubt) => Err(Diagnostic::at(print.span, reason(&doubt))),
                }
            });
            let printed =
                Printed { text: print.text.clone(), line: file.sources.position(print.span).line, value };
            listener.printed(&printed, file);
            file.prints.push(printed);
        }
        let dependencies = LazyCell::new(|| Dependencies::new(script));
        // A suite may ask for each of thousands by its number.
        let (skipped, count) = match selection.only[..] {
            [ref only] => only.parse().map_or((0, usize::MAX), |number: usize| (number.saturating_sub(1), 1)),
            _ => (0, usize::MAX),
        };
        for (position, assertion) in script.program.assertions.iter().enumerate().skip(skipped).take(count) {
            let index = position + 1;
            let is_wanted = selection.only.is_empty()
                || selection.only.iter().any(|wanted| selects(wanted, index, &assertion.text));
            if !is_wanted || assertion.is_pragma && selection.skips_pragmas {
                continue;
            }
            let key = || dependencies.key(|walk| walk.assertion(assertion));
            let job = Job {
                title: &assertion.text,
                key: Some(&key),
                sources: &file.sources,
                is_shared: is_shared(assertion),
            };
            let check = &mut |settings: &Settings, budget: &Budget| match self.cluster {
                Some(_) => Checker::new(script, settings).check(assertion, budget),
                None => checker.check(assertion, budget),
            };
            let outcome = (!selection.only_lists)
                .then(|| self.decide(&job, listener, check))
                .map(|outcome| with_placed_notes(outcome, &file.sources));
            // The next assertion needs the memory back, and must not meet half-finished work.
            if let Some(Verdict::Unknown(
                Doubt::Internal(_) | Doubt::Limit { spent: Spent::Memory | Spent::Component(_), .. },
            )) = outcome.as_ref().map(|outcome| &outcome.verdict)
            {
                *checker = Checker::new(script, &self.settings);
            }
            self.record(file, listener, index, assertion.text.clone(), Some(assertion.span), outcome);
        }
    }

    fn record(
        &self,
        file: &mut FileReport,
        listener: &mut dyn Listener,
        index: usize,
        text: String,
        span: Option<Span>,
        outcome: Option<Outcome>,
    ) {
        let path = span
            .filter(|span| file.sources.is_file(span.file))
            .map(|span| file.sources.path(span.file).to_owned());
        let line = span.map_or(1, |span| file.sources.position(span).line);
        let is_denied = self.denies_warnings
            && outcome.as_ref().is_some_and(|outcome| {
                matches!(outcome.verdict, Verdict::Pass) && !outcome.warnings.is_empty()
            });
        let expectation = is_denied.then(|| Expectation {
            expected: Status::Pass,
            surprise: Some("It holds, but warnings are denied.".to_owned()),
        });
        let checked = Checked { index, text, path, line, outcome, expectation };
        listener.checked(&checked, file);
        file.assertions.push(checked);
    }

    fn analyse_occam(
        &self,
        process: Option<&str>,
        request: &Request,
        options: &occam::Options,
        file: &mut FileReport,
        listener: &mut dyn Listener,
    ) {
        let options =
            occam::Options { defines: self.defines.clone(), recall: self.recall(), ..options.clone() };
        let mut name = None;
        let job = Job { title: &file.path, key: None, sources: &Sources::default(), is_shared: false };
        let outcome = self.decide(&job, listener, &mut |settings, budget| match occam::analyse(
            &self.path,
            process,
            &options,
            request,
            settings,
            &mut file.sources,
            budget,
        ) {
            Ok((span, outcome)) => {
                name = Some(span);
                outcome
            }
            Err(errors) => {
                file.errors = errors;
                Outcome::default()
            }
        });
        listener.loaded(file);
        if file.errors.is_empty() {
            let text =
                request.title(name.map_or(process.unwrap_or(&file.path), |name| file.sources.text(name)));
            self.record(file, listener, 1, text, name, Some(outcome));
        }
    }
}

fn is_shared(assertion: &Assertion) -> bool {
    let is_searched = matches!(
        assertion.claim,
        Claim::Refines(_) | Claim::DeadlockFree | Claim::DivergenceFree | Claim::Deterministic
    );
    is_searched && !assertion.model.is_finer_than_failures()
}

fn is_shared_request(request: &Request) -> bool {
    request.may_search()
        && request.for_all.is_none()
        && request.vital.is_none()
        && request.property != Property::Partial
}

pub fn with_phases(outcome: Outcome, budget: &Budget) -> Outcome {
    Outcome { phases: budget.phases(), ..outcome }
}

pub fn with_placed_notes(mut outcome: Outcome, sources: &Sources) -> Outcome {
    for (text, span) in std::mem::take(&mut outcome.placed_notes) {
        outcome.notes.push(match span {
            Some(span) => {
                let line = sources.text(sources.line(span.file, sources.position(span).line));
                format!("{text} ({}): {}", sources.place(span), line.trim())
            }
            None => text,
        });
    }
    outcome
}
