//! What deserves a mark beside a line of a file, for the formats that make such marks.

use super::text::Text;
use super::{Checked, FileReport, Status};
use crate::diagnostic::Diagnostic;

pub struct Finding {
    /// `None` for a warning.
    pub status: Option<Status>,
    pub path: String,
    pub line: usize,
    /// Just past the end of that line, in UTF-16 units, or 1 if the text is not at hand.
    pub end_column: usize,
    pub title: String,
    pub message: String,
}

/// The file and line of an assertion. One from the command line gets the top of the script.
pub fn place<'r>(checked: &'r Checked, file: &'r FileReport) -> (&'r str, usize) {
    checked.path.as_deref().map_or((&file.path, 1), |path| (path, checked.line))
}

fn of_error(error: &Diagnostic, file: &FileReport) -> Finding {
    let (path, line) = match (error.span().filter(|span| file.sources.is_file(span.file)), &file.entry) {
        (Some(span), _) => (file.sources.path(span.file), file.sources.position(span).line),
        (None, Some(entry)) => (entry.suite.as_str(), entry.line),
        (None, None) => (file.path.as_str(), 1),
    };
    let title = format!("{} does not load", file.title());
    Finding {
        status: Some(Status::Error),
        path: path.to_owned(),
        line,
        end_column: file.sources.end_column(path, line),
        title,
        message: file.sources.render_error(error, false),
    }
}

pub fn all(files: &[FileReport]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for file in files {
        findings.extend(file.errors.iter().map(|error| of_error(error, file)));
        for checked in &file.assertions {
            let ((path, line), Some(outcome)) = (place(checked, file), &checked.outcome) else { continue };
            let setting = file.entry.as_ref().filter(|entry| !entry.setting.is_empty());
            let title = checked.text.clone()
                + &setting.map_or_else(String::new, |entry| format!(" ({})", entry.setting_text()));
            let finding = |status, message| Finding {
                status,
                path: path.to_owned(),
                line,
                end_column: file.sources.end_column(path, line),
                title: title.clone(),
                message,
            };
            match checked.status() {
                Some(Status::Pass) => {
                    findings.extend(outcome.warnings.iter().map(|warning| finding(None, warning.clone())))
                }
                status => findings.push(finding(status, Text { colour: false }.judgement(checked, file))),
            }
        }
    }
    findings
}
