//! Tells of a run in every format that was asked for: text as it goes, and the others at the end.

use std::io::{self, Write};
use std::path::Path;

use super::arguments::{Format, Reporting};
use super::output::{Output, Targets};
use super::{complain, progress};
use crate::budget::Budget;
use crate::report::text::Text;
use crate::report::{Checked, FileReport, Printed, Status, github, html, json, junit, sarif};
use crate::task::Listener;

pub struct Reporter {
    outputs: Vec<(Format, Output)>,
    /// The first failure to write, which waits for the end.
    trouble: io::Result<()>,
    targets: Targets,
    is_on_github: bool,
    pub names_files: bool,
}

impl Reporter {
    pub fn new(reporting: &Reporting, path: Option<&Path>, targets: &Targets) -> io::Result<Reporter> {
        let further = reporting.reports.iter().map(|(format, path)| (*format, Output::new(Some(path))));
        let mut outputs: Vec<_> =
            std::iter::once((reporting.format, Output::new(path))).chain(further).collect();
        if outputs.iter().filter(|entry| entry.1.is_standard()).count() > 1 {
            return Err(io::Error::other(
                "only one report can go to standard output; choose it with --format",
            ));
        }
        outputs.iter_mut().try_for_each(|entry| entry.1.open().map(drop))?;
        let is_on_github = std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
        Ok(Reporter { outputs, trouble: Ok(()), targets: targets.clone(), is_on_github, names_files: false })
    }

    pub fn silent(targets: &Targets) -> Reporter {
        let targets = targets.clone();
        Reporter { outputs: Vec::new(), trouble: Ok(()), targets, is_on_github: false, names_files: false }
    }

    pub fn has_html(&self) -> bool {
        self.outputs.iter().any(|entry| entry.0 == Format::Html)
    }

    /// Shows a piece of the text report.
    pub fn show(&mut self, piece: impl Fn(Text) -> String) {
        for (_, output) in self.outputs.iter_mut().filter(|entry| entry.0 == Format::Text) {
            let text = piece(Text { colour: output.has_colour() });
            let text = if self.is_on_github && output.is_standard() { github::defused(&text) } else { text };
            self.trouble = std::mem::replace(&mut self.trouble, Ok(())).and_then(|()| output.show(&text));
        }
    }

    pub fn conclude(mut self, files: &[FileReport]) -> io::Result<Status> {
        files.iter().try_for_each(|file| self.targets.spare(file.sources.consulted()))?;
        if self.is_on_github {
            // The runner reads both streams, and a report for a program must stay as it is.
            match self
                .outputs
                .iter_mut()
                .find(|(format, output)| *format == Format::Text && output.is_standard())
            {
                Some((_, output)) => output.show(&github::annotations(files))?,
                None => complain(&github::annotations(files)),
            }
        }
        self.trouble?;
        for (format, mut output) in self.outputs {
            match format {
                Format::Text => Ok(()),
                Format::Json => writeln!(output, "{}", json::document(files)),
                Format::Sarif => writeln!(output, "{}", sarif::document(files)),
                Format::Junit => output.write_all(junit::document(files).as_bytes()),
                Format::Html => output.write_all(html::document(files).as_bytes()),
            }?;
            output.finish()?;
        }
        Ok(files.iter().map(FileReport::status).max().unwrap_or(Status::Pass))
    }
}

impl Listener for Reporter {
    fn loaded(&mut self, file: &FileReport) {
        if self.names_files {
            self.show(|text| text.heading(file));
        }
        self.show(|text| text.diagnostics(file));
    }

    fn may_go_on(&self, file: &FileReport) -> bool {
        self.targets.spare(file.sources.consulted()).is_ok()
    }

    fn printed(&mut self, print: &Printed, file: &FileReport) {
        self.show(|text| text.print(print, file));
    }

    fn checked(&mut self, checked: &Checked, file: &FileReport) {
        self.show(|text| text.assertion(checked, file));
    }

    fn during(&mut self, title: &str, budget: &Budget, work: &mut dyn FnMut()) {
        progress::during(title, budget, work);
    }
}
