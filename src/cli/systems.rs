//! The commands that hold a real system against a specification: `test` and `monitor`.

use std::io::{self, Write};
use std::path::Path;

use super::arguments::{Format, Reporting, Test};
use super::{Invocation, complain};
use crate::event::Model;
use crate::report::Status;
use crate::task::Work;
use crate::{conformance, monitor};

impl Invocation<'_> {
    pub(super) fn test(&mut self, test: &Test) -> io::Result<Status> {
        let usual = conformance::Request::default();
        let request = conformance::Request {
            specification: test.specification.clone(),
            command: test.run.clone().unwrap_or_default(),
            model: if test.model == "T" { Model::Traces } else { Model::Failures },
            extra_states: test.extra_states,
            alphabet: test.alphabet.clone(),
            repeats: test.repeat,
            most_offers: test.max_offers,
            random_runs: test.random,
            seed: test.seed,
            length: test.length,
            reply_timeout: test.reply_timeout.unwrap_or(usual.reply_timeout),
            ..usual
        };
        if test.run.is_some() {
            return self.report_on(&test.file, Work::Test(request), &test.reporting);
        }
        if !matches!(test.reporting.format, Format::Text | Format::Json) || !test.reporting.reports.is_empty()
        {
            return Err(io::Error::other("without --run there is no report, only the tests as JSON"));
        }
        match self.query(&test.file, request.queries(), |session, _, budget| {
            Ok((request.export(session, budget)?, conformance::warning(session)?))
        }) {
            Ok((suite, warning)) => {
                warning.inspect(|warning| complain(&format!("warning: {warning}\n")));
                if suite["tests"].is_null() {
                    complain("note: the tests are too many to list; `nodes` and `depth` describe them\n");
                }
                writeln!(self.output, "{suite}").map(|()| Status::Pass)
            }
            Err(status) => Ok(status),
        }
    }

    pub(super) fn monitor(
        &self,
        file: &Path,
        specification: &str,
        request: monitor::Request,
        reporting: &Reporting,
    ) -> io::Result<Status> {
        if file == Path::new("-") && request.log == file {
            return Err(io::Error::other("the script and the log cannot both be standard input"));
        }
        self.report_on(file, Work::Monitor { specification: specification.to_owned(), request }, reporting)
    }
}
