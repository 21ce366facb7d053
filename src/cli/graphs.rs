//! The commands on Aldebaran files.

use std::io::{self, Write};
use std::path::Path;

use super::arguments::{GraphFormat, Hidden, Reporting};
use super::{Invocation, complain, complain_of};
use crate::budget::{Budget, Phase, Spent};
use crate::compress::Compression;
use crate::diagnostic::Diagnostic;
use crate::engines::explicit::compare;
use crate::event::Model;
use crate::lts::Lts;
use crate::lts::aut::{self, Failure, Labels};
use crate::outcome::Doubt;
use crate::picture::{DRAWING_LIMIT, Picture, write_dot};
use crate::report::{Checked, FileReport, Status};
use crate::source;
use crate::task::with_phases;

/// Puts a fault of the file in the report, and then gives `None`.
fn read(
    path: &Path,
    labels: &mut Labels,
    report: &mut FileReport,
    budget: &Budget,
) -> Result<Option<Lts>, Spent> {
    let name = path.to_string_lossy();
    let limit = budget.memory_left().map_or(usize::MAX / 2, |left| left as usize / 2);
    let text = match source::read_up_to(path, limit) {
        Ok(text) => text,
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => return Err(Spent::Memory),
        Err(error) => {
            report.errors.push(Diagnostic::unreadable(path, &error));
            return Ok(None);
        }
    };
    match aut::read(&text, labels, budget) {
        Ok(lts) => {
            if labels.take_hidden_i() {
                let note =
                    Diagnostic::new(format!("the label `i` of {name} is taken to be hidden, as in CADP"));
                report.notes.push(note.help("if it is an ordinary action, as in mCRL2, give `--hidden tau`"));
            }
            Ok(Some(lts))
        }
        Err(Failure::Spent(spent)) => Err(spent),
        Err(Failure::Malformed { line, message }) => {
            let file = report.sources.add(&name, text);
            report.errors.push(Diagnostic::at(report.sources.line(file, line), message));
            Ok(None)
        }
    }
}

/// Fails once the budget is spent.
struct Metered<'a> {
    output: &'a mut dyn Write,
    budget: &'a Budget,
}

impl Write for Metered<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.budget.poll().map_err(|spent| io::Error::other(spent.to_string()))?;
        self.output.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

fn check_size(vertices: usize) -> io::Result<()> {
    if vertices <= DRAWING_LIMIT {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "the graph has {vertices} vertices, and at most {DRAWING_LIMIT} are drawn; make it smaller, or ask for DOT"
    )))
}

pub(super) fn drawn(picture: &Picture) -> io::Result<String> {
    check_size(picture.vertices.len()).map(|()| picture.svg())
}

impl Invocation<'_> {
    pub(super) fn write_graph(
        &mut self,
        lts: &Lts,
        names: &[String],
        format: GraphFormat,
        hidden: &Hidden,
        budget: &Budget,
    ) -> io::Result<Status> {
        let out = &mut Metered { output: &mut self.output, budget };
        let written = match format {
            GraphFormat::Aut => aut::write(lts, names, &hidden.labels, out),
            GraphFormat::Dot => write_dot(lts, names, out),
            GraphFormat::Svg => {
                check_size(lts.state_count())?;
                out.write_all(Picture::of_lts(lts, names).svg().as_bytes())
            }
        };
        match (written, budget.poll()) {
            (Err(_), Err(spent)) => {
                self.output.abandon();
                complain(&format!("error: {spent} while writing\n"));
                Ok(Status::Unknown)
            }
            (written, _) => written.map(|()| Status::Pass),
        }
    }

    pub(super) fn compare(
        &mut self,
        specification: &Path,
        implementation: &Path,
        model: Model,
        hidden: &Hidden,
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
            let mut labels = Labels::new(&hidden.labels);
            let outcome = match [specification, implementation]
                .map(|path| read(path, &mut labels, &mut file, budget))
            {
                [Ok(None), _] | [_, Ok(None)] => return None,
                [Err(spent), _] | [_, Err(spent)] => Doubt::limit(spent, Phase::Loading).into(),
                [Ok(Some(spec)), Ok(Some(implementation))] => {
                    compare(&spec, &implementation, &labels.into_names(), model, budget)
                }
            };
            Some(with_phases(outcome, budget))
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
        hidden: &Hidden,
    ) -> io::Result<Status> {
        let mut file = FileReport::default();
        let mut labels = Labels::new(&hidden.labels);
        let result: Result<_, Spent> = self.within_limits(method.name(), |budget| {
            let Some(lts) = read(path, &mut labels, &mut file, budget)? else { return Ok(None) };
            budget.enter(Phase::Compressing);
            Ok(Some((method.apply(&lts, Model::Failures, budget)?, budget.clone())))
        });
        file.errors.extend(result.as_ref().err().map(|spent| Diagnostic::new(spent.to_string())));
        complain_of(&file);
        match result {
            Ok(Some((lts, budget))) => self.write_graph(&lts, &labels.into_names(), format, hidden, &budget),
            Ok(None) => Ok(Status::Error),
            Err(_) => Ok(Status::Unknown),
        }
    }
}
