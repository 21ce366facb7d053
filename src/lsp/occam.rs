//! The errors of occam programs. Elaboration inlines every call and can take long, so it has threads of its own.

use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;
use std::thread;
use std::time::Duration;

use indexmap::IndexMap;
use lsp_types::{DiagnosticSeverity, Url};

use super::Event;
use super::diagnostics::Marks;
use super::documents::{Document, Documents};
use super::project::Atlas;
use crate::budget::{Budget, Canceller, Limits, Spent};
use crate::checker::guarded;
use crate::diagnostic::Diagnostic;
use crate::occam::{self, Options};
use crate::report::reason;
use crate::source::Sources;
use crate::task::{Task, is_occam};

/// Errors come early in a translation, and its result is of no use here.
const TIME_LIMIT: Duration = Duration::from_secs(2);

id!(RunId);

pub struct Finding {
    run: RunId,
    sources: Sources,
    errors: Vec<Diagnostic>,
}

struct Run {
    id: RunId,
    canceller: Canceller,
    result: Option<(Atlas, Vec<Diagnostic>)>,
}

impl Drop for Run {
    fn drop(&mut self) {
        self.canceller.cancel();
    }
}

pub struct Programs {
    options: Options,
    limits: Limits,
    events: Sender<Event>,
    runs: IndexMap<Url, Run>,
    started: usize,
}

impl Programs {
    pub fn new(task: &Task, search_path: &[PathBuf], events: Sender<Event>) -> Programs {
        let options = Options {
            search_path: search_path.to_vec(),
            defines: task.defines.clone(),
            ..Options::default()
        };
        let limits = Limits { time: Some(TIME_LIMIT), memory: task.limits.memory, ..Limits::default() };
        Programs { options, limits, events, runs: IndexMap::new(), started: 0 }
    }

    /// Forgets what may depend on the file.
    pub fn touch(&mut self, identity: &Path) {
        self.runs.retain(|_, run| run.result.as_ref().is_some_and(|result| !result.0.depends_on(identity)));
    }

    /// Starts on each open program whose result is missing or out of date.
    pub fn refresh(&mut self, documents: &Documents) {
        self.runs.retain(|_, run| run.result.as_ref().is_none_or(|result| !result.0.sources.is_stale()));
        for (uri, document) in documents.open.iter().filter(|entry| entry.1.is_occam) {
            if !self.runs.contains_key(uri) {
                let run = self.start(document, Sources::reading(Some(documents.snapshot())));
                self.runs.insert(uri.clone(), run);
            }
        }
    }

    fn start(&mut self, document: &Document, mut sources: Sources) -> Run {
        self.started += 1;
        let run = RunId::new(self.started);
        let canceller = Canceller::default();
        let budget = Budget::new(&Limits { canceller: Some(canceller.clone()), ..self.limits.clone() });
        let (path, options, events) = (document.path.clone(), self.options.clone(), self.events.clone());
        thread::spawn(move || {
            let errors = match guarded(|| occam::translate(&path, None, &options, &mut sources, &budget)) {
                Ok(result) => result.err().unwrap_or_default(),
                Err(doubt) => vec![Diagnostic::new(reason(&doubt))],
            };
            let errors = errors.into_iter().filter(|error| is_about_the_text(error, &path)).collect();
            _ = events.send(Event::Occam(Finding { run, sources, errors }));
        });
        Run { id: run, canceller, result: None }
    }

    /// Gives the program that it is about, unless that has changed since.
    pub fn record(&mut self, finding: Finding, documents: &Documents) -> Option<Url> {
        let (uri, run) = self.runs.iter_mut().find(|entry| entry.1.id == finding.run)?;
        run.result = Some((Atlas::new(finding.sources, documents), finding.errors));
        Some(uri.clone())
    }

    pub fn pending(&self) -> Vec<Url> {
        self.runs.iter().filter(|entry| entry.1.result.is_none()).map(|entry| entry.0.clone()).collect()
    }

    pub fn mark(&self, marks: &mut Marks) {
        let results = || self.runs.iter().filter_map(|(uri, run)| Some((uri, run.result.as_ref()?)));
        for (uri, (atlas, errors)) in results() {
            // An included file may use the names of its includer.
            let includes = |atlas: &Atlas, uri: &Url| atlas.files().skip(1).any(|file| file.1.uri == *uri);
            if results().any(|(other, result)| includes(&result.0, uri) && !includes(atlas, other)) {
                continue;
            }
            for error in errors {
                marks.add(error, DiagnosticSeverity::ERROR, atlas);
            }
        }
    }
}

/// Without a place, it is a spent limit or the lack of a PROC, which a header need not have.
fn is_about_the_text(error: &Diagnostic, path: &Path) -> bool {
    let is_limit =
        [Spent::Time, Spent::Memory, Spent::Interrupt].iter().any(|it| it.to_string() == error.message);
    error.span().is_some() || is_occam(path) && !is_limit
}
