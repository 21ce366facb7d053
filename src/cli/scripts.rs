//! The commands on CSPm scripts.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use super::arguments::{Check, Format, GraphFormat};
use super::output::has_colour;
use super::{Session, complain};
use crate::budget::{Budget, Spent};
use crate::check::{Checker, Doubt, Outcome, Settings, Verdict};
use crate::compress::Compression;
use crate::cspm::program::{Assertion, Expected, ExprId};
use crate::cspm::{self, Additions, Query, Script};
use crate::diagnostic::Diagnostic;
use crate::process::Halt;
use crate::report::text::Text;
use crate::report::{Checked, FileReport, Printed, Status, json, reason};
use crate::source;

fn is_selected(only: &[String], index: usize, assertion: &Assertion) -> bool {
    only.is_empty()
        || only.iter().any(|wanted| {
            wanted.parse::<usize>().map_or_else(|_| assertion.text.contains(wanted), |number| number == index)
        })
}

/// A panic is a fault of cspcheck's, and must cost no more than the one result.
pub(super) fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, Doubt> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let message = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or_else(|| panic.downcast_ref::<&str>().copied());
        Doubt::Internal(message.unwrap_or("a panic").to_owned())
    })
}

impl Session<'_> {
    pub(super) fn load(&self, path: &Path, additions: Additions) -> (FileReport, Option<Script>) {
        let mut report = FileReport { path: path.to_string_lossy().into_owned(), ..FileReport::default() };
        let additions = Additions { defines: self.arguments.define.clone(), ..additions };
        let text = source::read(path)
            .map_err(|error| vec![Diagnostic::new(format!("cannot read {}: {error}", report.path))]);
        let script = text
            .and_then(|text| cspm::load(path, text, &additions, &mut report.sources))
            .map_err(|errors| report.errors = errors)
            .ok();
        report.notes.extend(script.iter().flat_map(|script| script.program.notes.clone()));
        (report, script)
    }

    pub(super) fn text(&self) -> Text {
        Text { colour: self.output.has_colour() }
    }

    /// Shows a piece of the text report, if that is the format.
    pub(super) fn show(&mut self, format: Format, piece: impl FnOnce(Text) -> String) -> io::Result<()> {
        if format == Format::Text {
            self.output.show(&piece(self.text()))
        } else {
            self.output.open().map(drop)
        }
    }

    pub(super) fn conclude(&mut self, files: &[FileReport], format: Format) -> io::Result<Status> {
        if format == Format::Json {
            serde_json::to_writer(&mut self.output, &json::document(files))?;
            writeln!(self.output)?;
        }
        Ok(files.iter().map(FileReport::status).max().unwrap_or(Status::Pass))
    }

    pub(super) fn typecheck(&mut self, paths: &[PathBuf], format: Format) -> io::Result<Status> {
        let mut files = Vec::new();
        for path in paths {
            let file = self.load(path, Additions::default()).0;
            self.show(format, |text| text.diagnostics(&file) + &text.loaded(&file))?;
            files.push(file);
        }
        self.conclude(&files, format)
    }

    pub(super) fn check(&mut self, check: &Check) -> io::Result<Status> {
        let mut files = Vec::new();
        for path in &check.files {
            let (mut file, script) =
                self.load(path, Additions { assertions: check.assertions.clone(), ..Additions::default() });
            self.show(check.format, |text| if check.files.len() > 1 { text.heading(&file) } else { String::new() } + &text.diagnostics(&file))?;
            if let Some(script) = script {
                self.check_script(&script, check, &mut file)?;
            }
            files.push(file);
        }
        if !check.list {
            self.show(check.format, |text| text.summary(&files))?;
        }
        let status = self.conclude(&files, check.format)?;
        // A mistyped selection must not look like a pass.
        let selects = |wanted: &String| {
            files.iter().flat_map(|file| &file.assertions).any(|checked| {
                checked.index.to_string() == *wanted
                    || checked.text.contains(wanted) && wanted.parse::<usize>().is_err()
            })
        };
        match check.only.iter().find(|wanted| !selects(wanted)) {
            Some(wanted) if status != Status::Error => {
                Err(io::Error::other(format!("--only {wanted} selects no assertion; --list shows them")))
            }
            _ => Ok(status),
        }
    }

    fn check_script(&mut self, script: &Script, check: &Check, file: &mut FileReport) -> io::Result<()> {
        let settings = self.settings(check.counterexamples.get());
        let mut checker = Checker::new(script, &settings);
        for print in script
            .program
            .prints
            .iter()
            .filter(|_| !check.list && check.only.is_empty() && check.assertions.is_empty())
        {
            let show =
                |expr| self.within_limits(&print.text, |budget| guarded(|| checker.show(expr, budget)));
            let value = print.expr.clone().and_then(|expr| match show(expr) {
                Ok(Ok(value)) => Ok(value),
                Ok(Err(Halt::Error(error))) => Err((*error).clone()),
                Ok(Err(Halt::Spent(spent))) => Err(Diagnostic::at(print.span, spent.to_string())),
                Err(doubt) => Err(Diagnostic::at(print.span, reason(&doubt))),
            });
            let printed =
                Printed { text: print.text.clone(), line: file.sources.position(print.span).line, value };
            self.show(check.format, |text| text.print(&printed, file))?;
            file.prints.push(printed);
        }
        for (index, assertion) in (1..)
            .zip(&script.program.assertions)
            .filter(|&(index, assertion)| is_selected(&check.only, index, assertion))
        {
            let settle = |budget: &Budget| {
                guarded(|| checker.check(assertion, budget)).unwrap_or_else(|doubt| Outcome {
                    verdict: Verdict::Unknown(doubt),
                    ..Outcome::default()
                })
            };
            let outcome = (!check.list).then(|| self.within_limits(&assertion.text, settle));
            // The next assertion needs the memory back, and must not meet half-finished work.
            if let Some(Verdict::Unknown(
                Doubt::Internal(_) | Doubt::Limit { spent: Spent::Memory | Spent::Component(_), .. },
            )) = outcome.as_ref().map(|outcome| &outcome.verdict)
            {
                checker = Checker::new(script, &settings);
            }
            let checked = Checked {
                index,
                text: assertion.text.clone(),
                line: file.sources.position(assertion.span).line,
                outcome,
            };
            self.show(check.format, |text| text.assertion(&checked, file))?;
            file.assertions.push(checked);
        }
        Ok(())
    }

    /// Works on one expression in a script's scope. What goes wrong is told on standard error.
    fn query<T>(
        &self,
        path: &Path,
        text: &str,
        expected: Expected,
        work: impl FnOnce(&Checker, ExprId, &Budget) -> Result<T, Halt>,
    ) -> Result<T, Status> {
        let (mut file, script) = self.load(
            path,
            Additions {
                queries: vec![Query { origin: "<expression>", text: text.to_owned(), expected }],
                ..Additions::default()
            },
        );
        let mut status = Status::Error;
        if let Some(script) = &script {
            let (expr, checker) = (
                script.program.queries[0].0,
                Checker::new(script, &Settings { reduce: false, ..self.settings(1) }),
            );
            let result = self.within_limits(text, |budget| {
                work(&checker, expr, budget).map_err(|halt| Box::new(checker.halted(halt, budget)))
            });
            match result.map_err(|verdict| *verdict) {
                Ok(value) => return Ok(value),
                Err(Verdict::Error(error)) => file.errors.push(error),
                Err(Verdict::Unknown(doubt)) => {
                    status = Status::Unknown;
                    file.errors.push(Diagnostic::new(reason(&doubt)));
                    file.notes.extend(if let Doubt::Limit { runaway, .. } = doubt { runaway } else { None });
                }
                Err(Verdict::Pass | Verdict::Fail) => {}
            }
        }
        complain(&Text { colour: has_colour(io::stderr()) }.diagnostics(&file));
        Err(status)
    }

    pub(super) fn eval(&mut self, path: &Path, expression: &str) -> io::Result<Status> {
        match self.query(path, expression, Expected::Any, |checker, expr, budget| checker.show(expr, budget))
        {
            Ok(value) => writeln!(self.output, "{value}").map(|()| Status::Pass),
            Err(status) => Ok(status),
        }
    }

    pub(super) fn lts(
        &mut self,
        path: &Path,
        process: &str,
        format: GraphFormat,
        compression: Option<Compression>,
    ) -> io::Result<Status> {
        match self.query(path, process, Expected::Process, |checker, expr, budget| {
            checker.graph(expr, compression, budget)
        }) {
            Ok((lts, names)) => self.write_graph(&lts, &names, format),
            Err(status) => Ok(status),
        }
    }
}
