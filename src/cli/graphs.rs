//! The commands on Aldebaran files.

use std::io::{self, Write};
use std::path::Path;

use super::arguments::{GraphFormat, Reporting};
use super::{Session, complain_of};
use crate::budget::{Budget, Phase};
use crate::check::compare;
use crate::compress::Compression;
use crate::diagnostic::Diagnostic;
use crate::event::Model;
use crate::lts::Lts;
use crate::lts::aut::{self, Labels};
use crate::picture::{DRAWING_LIMIT, Picture};

use crate::report::{Checked, FileReport, Status};
use crate::source;
use crate::task::with_phases;

/// Puts what goes wrong in the report.
fn read(path: &Path, labels: &mut Labels, report: &mut FileReport, budget: &Budget) -> Option<Lts> {
    let name = path.to_string_lossy();
    let limit = budget.memory_left().map_or(usize::MAX / 2, |left| left as usize / 2);
    let text = source::read_up_to(path, limit)
        .map_err(|error| report.errors.push(Diagnostic::new(format!("cannot read {name}: {error}"))))
        .ok()?;
    let malformed = match aut::read(&text, labels, budget) {
        Ok(lts) => return Some(lts),
        Err(malformed) => malformed,
    };
    let file = report.sources.add(&name, text);
    report.errors.push(Diagnostic::at(report.sources.line(file, malformed.line), malformed.message));
    None
}

pub(super) fn drawn(picture: &Picture) -> io::Result<String> {
    match picture.vertices.len() {
        0..=DRAWING_LIMIT => Ok(picture.svg()),
        count => Err(io::Error::other(format!(
            "the graph has {count} vertices, and at most {DRAWING_LIMIT} are drawn; make it smaller, or ask for DOT"
        ))),
    }
}

impl Session<'_> {
    pub(super) fn write_graph(
        &mut self,
        lts: &Lts,
        names: &[String],
        format: GraphFormat,
    ) -> io::Result<Status> {
        match format {
            GraphFormat::Aut => aut::write(lts, names, &mut self.output),
            GraphFormat::Dot => self.output.write_all(Picture::of_lts(lts, names).dot().as_bytes()),
            GraphFormat::Svg => self.output.write_all(drawn(&Picture::of_lts(lts, names))?.as_bytes()),
        }?;
        Ok(Status::Pass)
    }

    pub(super) fn compare(
        &mut self,
        specification: &Path,
        implementation: &Path,
        model: Model,
        reporting: &Reporting,
    ) -> io::Result<Status> {
        let mut reporter = self.reporting(reporting)?.0;
        let mut file = FileReport {
            path: implementation.to_string_lossy().into_owned(),
            shows_profile: reporting.profile,
            ..FileReport::default()
        };
        let text = format!("{} [{}= {}", specification.display(), model.letters(), implementation.display());
        let outcome = self.within_limits(&text, |budget| {
            let mut labels = Labels::default();
            let [spec, implementation] =
                [specification, implementation].map(|path| read(path, &mut labels, &mut file, budget));
            Some(with_phases(compare(&spec?, &implementation?, &labels.into_names(), model, budget), budget))
        });
        file.assertions.extend(outcome.map(|outcome| Checked {
            index: 1,
            text,
            path: None,
            line: 1,
            outcome: Some(outcome),
            expectation: None,
        }));
        reporter.show(|text| {
            file.assertions
                .iter()
                .fold(text.diagnostics(&file), |shown, checked| shown + &text.assertion(checked, &file))
        });
        reporter.conclude(&[file])
    }

    pub(super) fn minimise(
        &mut self,
        path: &Path,
        method: Compression,
        format: GraphFormat,
    ) -> io::Result<Status> {
        let (mut file, mut labels) = (FileReport::default(), Labels::default());
        let result = self.within_limits(method.name(), |budget| {
            let lts = read(path, &mut labels, &mut file, budget)?;
            budget.enter(Phase::Compressing);
            Some(method.apply(&lts, Model::Failures, budget))
        });
        let status = match result {
            Some(Ok(lts)) => return self.write_graph(&lts, &labels.into_names(), format),
            Some(Err(spent)) => {
                file.errors.push(Diagnostic::new(spent.to_string()));
                Status::Unknown
            }
            None => Status::Error,
        };
        complain_of(&file);
        Ok(status)
    }
}
