//! The reports of one script over a matrix of constants, as a table.

use indexmap::IndexSet;

use super::text::Text;
use super::{Entry, FileReport, Status};
use crate::markup::plain;

/// Its settings are in ascending order.
pub struct Sweep<'r> {
    pub rows: Vec<Row<'r>>,
}

pub struct Row<'r> {
    pub entry: &'r Entry,
    /// One for each check of the entry.
    pub files: &'r [FileReport],
}

impl Row<'_> {
    pub fn status(&self) -> Status {
        self.files.iter().map(FileReport::status).max().unwrap_or(Status::Pass)
    }

    /// The text and status of each assertion.
    pub fn cells(&self) -> impl Iterator<Item = (&str, Status)> {
        let assertions = self.files.iter().flat_map(|file| &file.assertions);
        assertions.filter_map(|checked| Some((checked.text.as_str(), checked.status()?)))
    }

    /// An assertion that is missing did not load.
    pub fn status_of(&self, column: &str) -> Status {
        self.cells().filter(|cell| cell.0 == column).map(|cell| cell.1).max().unwrap_or(Status::Error)
    }
}

impl<'r> Sweep<'r> {
    pub fn all(files: &'r [FileReport]) -> Vec<Sweep<'r>> {
        let place = |file: &'r FileReport| {
            file.entry.as_ref().map(|entry| (&entry.suite, entry.line, &entry.name, &file.path))
        };
        let same = |a: &FileReport, b: &FileReport| {
            a.entry.as_ref().map(|entry| &entry.setting) == b.entry.as_ref().map(|entry| &entry.setting)
        };
        let row = |files: &'r [FileReport]| {
            Some(Row { entry: files[0].entry.as_ref().filter(|entry| !entry.setting.is_empty())?, files })
        };
        let sweep = |files: &'r [FileReport]| {
            let rows = files.chunk_by(same).map(row).collect::<Option<_>>()?;
            Some(Sweep { rows })
        };

        let mut sweeps = Vec::new();
        let mut rest = files;
        while let Some(first) = rest.first() {
            let count = rest.iter().take_while(|file| place(file) == place(first)).count();
            sweeps.extend(rest.split_off(..count).and_then(sweep));
        }
        sweeps
    }

    pub fn name(&self) -> &str {
        &self.rows[0].entry.name
    }

    pub fn columns(&self) -> IndexSet<&str> {
        self.rows.iter().flat_map(Row::cells).map(|cell| cell.0).collect()
    }

    pub fn smallest_failing(&self) -> Option<&Row<'r>> {
        self.rows.iter().find(|row| row.status() == Status::Fail)
    }

    /// The table, and the whole story of the smallest setting that has each kind of trouble.
    pub fn text(&self, text: Text) -> String {
        let columns = self.columns();
        let settings: Vec<String> = self.rows.iter().map(|row| plain(&row.entry.setting_text())).collect();
        let width = settings.iter().map(|setting| setting.chars().count()).max().unwrap_or(0);
        let mut lines = vec![plain(self.name())];
        lines.extend((1..).zip(&columns).map(|(number, column)| format!("  {number}. {}", plain(column))));
        lines.push(
            (1..=columns.len())
                .fold(format!("  {:width$}", ""), |line, number| line + &format!("  {number:<7}")),
        );
        for (row, setting) in self.rows.iter().zip(settings) {
            lines.push(columns.iter().fold(format!("  {setting:width$}"), |line, column| {
                line + "  " + &text.status(row.status_of(column), 7)
            }));
        }
        let mut shown: String = lines.iter().map(|line| line.trim_end().to_owned() + "\n").collect();
        for (status, title) in [
            (Status::Fail, "failing setting"),
            (Status::Error, "setting in error"),
            (Status::Unknown, "setting without a verdict"),
        ] {
            let Some(row) = self.rows.iter().find(|row| row.status() == status) else { continue };
            shown += &format!("The smallest {title} is {}:\n", plain(&row.entry.setting_text()));
            for file in row.files {
                shown += &text.diagnostics(file);
                shown.extend(
                    file.assertions
                        .iter()
                        .filter(|checked| checked.status() == Some(status))
                        .map(|checked| text.assertion(checked, file)),
                );
            }
        }
        let outcomes = self
            .rows
            .iter()
            .flat_map(|row| row.files)
            .flat_map(|file| &file.assertions)
            .flat_map(|checked| &checked.outcome);
        let warnings: IndexSet<&String> = outcomes.flat_map(|outcome| &outcome.warnings).collect();
        warnings.iter().fold(shown, |shown, warning| shown + &format!("  warning: {}\n", plain(warning)))
    }
}
