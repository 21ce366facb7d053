//! The commands on CSPm scripts.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::arguments::{Check, GraphFormat, Hidden, Reporting};
use super::{Invocation, complain, complain_of};
use crate::budget::Budget;
use crate::compress::Compression;
use crate::cspm::program::{Expected, ExprId};
use crate::cspm::{Additions, Query};
use crate::diagnostic::Diagnostic;
use crate::lts::aut;
use crate::outcome::{Doubt, Verdict};
use crate::process::Halt;
use crate::report::{FileReport, Status, reason};
use crate::session::Session;
use crate::session::Settings;
use crate::task::{Selection, Task, Work, selects};

const WATCH_INTERVAL: Duration = Duration::from_millis(200);

impl Invocation<'_> {
    pub(super) fn typecheck(&mut self, paths: &[PathBuf], reporting: &Reporting) -> io::Result<Status> {
        let (mut reporter, task) = self.reporting(reporting)?;
        let mut files = Vec::new();
        for path in paths {
            let file = Task { path: path.clone(), ..task.clone() }.run(&mut reporter);
            reporter.show(|text| text.loaded(&file));
            files.push(file);
        }
        reporter.conclude(&files)
    }

    pub(super) fn check(&mut self, check: &Check) -> io::Result<Status> {
        if check.watch && check.files.iter().any(|path| path == Path::new("-")) {
            return Err(io::Error::other("standard input cannot be watched"));
        }
        if check.watch && self.cluster.is_some() {
            return Err(io::Error::other("--watch does not go with --cluster or --checkpoint"));
        }
        loop {
            let (status, files) = self.check_once(check)?;
            if !check.watch {
                return Ok(status);
            }
            complain("Waiting for a change. Ctrl-C stops.\n");
            let interrupt = Budget::unlimited();
            while interrupt.poll().is_ok() && !files.iter().any(|file| file.sources.is_stale()) {
                std::thread::sleep(WATCH_INTERVAL);
            }
            if interrupt.poll().is_err() {
                return Ok(status);
            }
            // An editor may still be writing.
            std::thread::sleep(WATCH_INTERVAL / 4);
        }
    }

    fn check_once(&self, check: &Check) -> io::Result<(Status, Vec<FileReport>)> {
        let (mut reporter, mut task) = self.reporting(&check.reporting)?;
        reporter.names_files = check.files.len() > 1;
        task.settings.counterexamples = check.counterexamples.get();
        task.work = Work::Check(Selection {
            only: check.only.clone(),
            assertions: check.assertions.clone(),
            only_lists: check.list,
            skips_pragmas: false,
        });
        let files: Vec<FileReport> = check
            .files
            .iter()
            .map(|path| Task { path: path.clone(), ..task.clone() }.run(&mut reporter))
            .collect();
        if !check.list {
            reporter.show(|text| text.summary(&files));
        }
        let mut status = reporter.conclude(&files)?;
        // A mistyped selection must not look like a pass.
        let is_met = |wanted: &String| {
            files
                .iter()
                .flat_map(|file| &file.assertions)
                .any(|checked| selects(wanted, checked.index, &checked.text))
        };
        if let Some(wanted) = check.only.iter().find(|wanted| status != Status::Error && !is_met(wanted))
            && self.is_heard()
        {
            complain(&format!("error: --only {wanted} selects no assertion; --list shows them\n"));
            status = Status::Error;
        }
        Ok((status, files))
    }

    /// Works on the first of some expressions in a script's scope. What goes wrong is told on standard error.
    pub(super) fn query<T>(
        &self,
        path: &Path,
        queries: Vec<Query>,
        work: impl FnOnce(&Session, ExprId, &Budget) -> Result<T, Halt>,
    ) -> Result<T, Status> {
        let task = self.task(path);
        let mut file = task.new_report();
        let title = queries[0].text.clone();
        let mut status = Status::Error;
        let script = task.load(Additions { queries, ..Additions::default() }, &mut file);
        if let Err(error) = self.targets.spare(file.sources.consulted()) {
            file.errors.push(Diagnostic::new(error.to_string()));
        } else if let Some(script) = &script {
            let expr = script.program.queries[0].0;
            let session = Session::new(script, &Settings { reduce: false, ..task.settings });
            let result = self.within_limits(&title, |budget| {
                work(&session, expr, budget).map_err(|halt| Box::new(session.failed(halt, budget).verdict))
            });
            match result.map_err(|verdict| *verdict) {
                Ok(value) => return Ok(value),
                Err(Verdict::Error(error)) => file.errors.push(error),
                Err(Verdict::Unknown(doubt)) => {
                    status = Status::Unknown;
                    file.errors.push(Diagnostic::new(reason(&doubt)));
                    file.notes.extend(if let Doubt::Limit { runaway, .. } = doubt {
                        runaway.map(|boxed| *boxed)
                    } else {
                        None
                    });
                }
                Err(Verdict::Pass | Verdict::Fail) => {}
            }
        }
        complain_of(&file);
        Err(status)
    }

    pub(super) fn eval(&mut self, path: &Path, expression: &str) -> io::Result<Status> {
        match self.query(
            path,
            vec![Query::new("<expression>", expression, Expected::Any)],
            |session, expr, budget| session.show(expr, budget),
        ) {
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
        hidden: &Hidden,
    ) -> io::Result<Status> {
        match self.query(
            path,
            vec![Query::new("<expression>", process, Expected::Process)],
            |session, expr, budget| Ok((session.graph(expr, compression, budget)?, budget.clone())),
        ) {
            Ok(((lts, mut names), budget)) => {
                if let GraphFormat::Aut = format {
                    for name in &mut names {
                        *name = aut::escaped(name, |letter| !letter.is_ascii());
                    }
                }
                self.write_graph(&lts, &names, format, hidden, &budget)
            }
            Err(status) => Ok(status),
        }
    }
}
