//! The `suite` command.

use std::io;
use std::path::PathBuf;

use super::Invocation;
use super::arguments::Reporting;
use super::progress::Progress;
use crate::report::Status;
use crate::report::sweep::Sweep;
use crate::suite::Suite;

impl Invocation<'_> {
    pub(super) fn suite(
        &self,
        paths: &[PathBuf],
        only: &[String],
        reporting: &Reporting,
    ) -> io::Result<Status> {
        let (mut reporter, base) = self.reporting(reporting)?;
        let mut files = Vec::new();
        let mut unmet = Vec::from_iter(only);
        let suites: Vec<Suite> = paths.iter().map(|path| Suite::read(path)).collect();
        self.targets.spare(suites.iter().flat_map(|suite| &suite.plan).map(|planned| planned.path()))?;
        for suite in suites {
            for planned in suite
                .plan
                .iter()
                .filter(|planned| only.is_empty() || only.iter().any(|wanted| planned.name.contains(wanted)))
            {
                unmet.retain(|wanted| !planned.name.contains(*wanted));
                let reports = suite.run(planned, &base, &mut Progress);
                if planned.is_sweep() {
                    reporter.show(|text| Sweep::all(&reports).iter().map(|sweep| sweep.text(text)).collect());
                } else {
                    reporter.show(|text| text.heading(&reports[0]));
                    for file in &reports {
                        reporter.show(|text| {
                            file.assertions.iter().fold(text.diagnostics(file), |shown, checked| {
                                shown + &text.assertion(checked, file)
                            })
                        });
                    }
                }
                files.extend(reports);
            }
            if !suite.report.errors.is_empty() {
                reporter.show(|text| text.diagnostics(&suite.report));
                files.push(suite.report);
            }
        }
        reporter.show(|text| text.summary(&files));
        match (reporter.conclude(&files)?, unmet.first()) {
            (status, Some(wanted)) if status != Status::Error => {
                Err(io::Error::other(format!("--only {wanted} selects no entry")))
            }
            (status, _) => Ok(status),
        }
    }
}
