//! Errors and verdicts, as marks in the editor.

use indexmap::IndexMap;
use lsp_types::notification::PublishDiagnostics;
use lsp_types::{
    DiagnosticRelatedInformation, DiagnosticSeverity, Location, PublishDiagnosticsParams, Range, Url,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::client::Client;
use super::documents::Documents;
use super::project::{Atlas, Project};
use crate::cspm::survey::Survey;
use crate::diagnostic::{Diagnostic, FileId};

/// The diagnostics of all files, as they are gathered.
pub struct Marks {
    by_file: IndexMap<Url, Vec<lsp_types::Diagnostic>>,
    has_related_information: bool,
}

impl Marks {
    pub fn new(client: &Client) -> Marks {
        let has_related_information = client.abilities.has_related_information;
        Marks { by_file: IndexMap::new(), has_related_information }
    }

    /// One without a place in a file goes to the top of the first.
    pub fn add(&mut self, diagnostic: &Diagnostic, severity: DiagnosticSeverity, atlas: &Atlas) {
        let top = || Some(Location { uri: atlas.file(FileId(0))?.uri.clone(), range: Range::default() });
        let main = diagnostic.labels.iter().position(|label| atlas.file(label.0.file).is_some());
        let Some(location) = main.map_or_else(top, |main| atlas.location(diagnostic.labels[main].0)) else {
            return;
        };
        let mut lines = vec![diagnostic.message.clone()];
        let mut related = Vec::new();
        for (position, (span, caption)) in diagnostic.labels.iter().enumerate() {
            match atlas.location(*span).filter(|_| self.has_related_information) {
                _ if Some(position) == main => lines.push(caption.clone()),
                Some(location) => {
                    related.push(DiagnosticRelatedInformation { location, message: caption.clone() })
                }
                None if caption.is_empty() => lines.push(format!("at {}", atlas.place(*span))),
                None => lines.push(format!("{caption}: {}", atlas.place(*span))),
            }
        }
        lines.extend(diagnostic.notes.iter().map(|note| format!("note: {note}")));
        lines.extend(diagnostic.help.iter().map(|help| format!("help: {help}")));
        lines.retain(|line| !line.is_empty());
        let mark = lsp_types::Diagnostic {
            range: location.range,
            severity: Some(severity),
            source: Some("cspcheck".to_owned()),
            message: lines.join("\n"),
            related_information: Some(related).filter(|related| !related.is_empty()),
            ..Default::default()
        };
        // Two scripts may include the same file.
        let marks = self.by_file.entry(location.uri).or_default();
        if !marks.contains(&mark) {
            marks.push(mark);
        }
    }

    /// Only in the files that are wanted.
    pub fn add_project(
        &mut self,
        Project { atlas, survey, .. }: &Project,
        is_wanted: impl Fn(FileId) -> bool,
    ) {
        let lists = [
            (&survey.errors, DiagnosticSeverity::ERROR),
            (&errors_at_includes(atlas, survey), DiagnosticSeverity::ERROR),
            (&survey.warnings, DiagnosticSeverity::WARNING),
            (&survey.program.notes, DiagnosticSeverity::INFORMATION),
        ];
        for (list, severity) in lists {
            for diagnostic in list.iter().filter(|it| is_wanted(it.span().unwrap_or_default().file)) {
                self.add(diagnostic, severity, atlas);
            }
        }
    }
}

/// So that a script that does not load never looks sound.
fn errors_at_includes(atlas: &Atlas, survey: &Survey) -> Vec<Diagnostic> {
    let mut first_errors: FxHashMap<FileId, &Diagnostic> = FxHashMap::default();
    for error in &survey.errors {
        first_errors.entry(error.span().unwrap_or_default().file).or_insert(error);
    }
    let mut found = Vec::new();
    // A file comes after all that it includes.
    for &(name, file) in &survey.includes {
        let Some(&error) = first_errors.get(&file) else { continue };
        first_errors.entry(name.file).or_insert(error);
        let message = format!("{} has an error: {}", atlas.sources.text(name), error.message);
        found.push(Diagnostic::at(name, message).label(error.span().unwrap_or(name), "the error"));
    }
    found
}

/// What the client was last told.
#[derive(Default)]
pub struct Publisher {
    published: FxHashMap<Url, Vec<lsp_types::Diagnostic>>,
    /// These are sent even if they are the same, since the client may be waiting to hear.
    pub due: FxHashSet<Url>,
}

impl Publisher {
    /// Nothing is said of the files that are `pending`.
    pub fn publish(&mut self, mut marks: Marks, pending: &[Url], documents: &Documents, client: &Client) {
        for uri in self.published.keys().chain(&self.due) {
            marks.by_file.entry(uri.clone()).or_default();
        }
        for (uri, diagnostics) in marks.by_file.into_iter().filter(|entry| !pending.contains(&entry.0)) {
            if !self.due.remove(&uri) && self.published.get(&uri) == Some(&diagnostics) {
                continue;
            }
            if diagnostics.is_empty() {
                self.published.remove(&uri);
            } else {
                self.published.insert(uri.clone(), diagnostics.clone());
            }
            let version = documents.open.get(&uri).map(|document| document.version);
            client.notify::<PublishDiagnostics>(PublishDiagnosticsParams { uri, diagnostics, version });
        }
    }
}
