//! Assertions that are checked in the background, and their verdicts.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread;

use lsp_server::{ErrorCode, RequestId};
use lsp_types::notification::{Progress, ShowMessage};
use lsp_types::request::{CodeLensRefresh, WorkDoneProgressCreate};
use lsp_types::*;
use serde_json::{Value, json};

use super::client::Client;
use super::conclusion::Conclusion;
use super::diagnostics::Marks;
use super::project::Project;
use super::workspace::Workspace;
use super::{Answer, Event, failure};
use crate::budget::Canceller;
use crate::diagnostic::Diagnostic;
use crate::report::Status;
use crate::source::Files;
use crate::task::Task;

/// Both commands take a document's URI, and the number of one of its assertions, from 1.
pub const CHECK: &str = "cspcheck.check";
pub const CANCEL: &str = "cspcheck.cancel";

id!(CheckId);

pub enum News {
    Progress(String),
    Done(Conclusion),
}

pub struct Check {
    id: CheckId,
    /// The texts that it is about.
    project: Rc<Project>,
    /// Among the script's assertions, from 0.
    position: usize,
    uri: Url,
    running: Option<Running>,
    pub conclusion: Option<Conclusion>,
}

/// Dropping it stops the work and answers the request.
struct Running {
    client: Client,
    canceller: Canceller,
    request: RequestId,
    answer: Answer<Value>,
    token: ProgressToken,
    /// Until the client has agreed to show progress, the request that it should.
    asked_to_show: Option<RequestId>,
    is_shown: bool,
}

impl Running {
    fn show(&self, progress: WorkDoneProgress) {
        if self.is_shown {
            let value = ProgressParamsValue::WorkDone(progress);
            self.client.notify::<Progress>(ProgressParams { token: self.token.clone(), value });
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.canceller.cancel();
        self.show(WorkDoneProgress::End(WorkDoneProgressEnd::default()));
        self.client.respond(self.request.clone(), self.answer.clone());
    }
}

impl Check {
    fn title(&self) -> &str {
        &self.project.survey.program.assertions[self.position].text
    }
}

pub struct Checks {
    client: Client,
    task: Task,
    events: Sender<Event>,
    all: Vec<Check>,
    started: usize,
}

impl Checks {
    pub fn new(client: Client, task: Task, events: Sender<Event>) -> Checks {
        Checks { client, task, events, all: Vec::new(), started: 0 }
    }

    pub fn find(&self, root: &Path, position: usize) -> Option<&Check> {
        self.all.iter().find(|check| check.project.root == root && check.position == position)
    }

    /// The request is answered when the check ends.
    pub fn start(
        &mut self,
        request: RequestId,
        uri: Url,
        project: Rc<Project>,
        position: usize,
        files: Arc<dyn Files>,
    ) {
        self.stop(&project.root, position);
        self.started += 1;
        let id = CheckId::new(self.started);
        let canceller = Canceller::default();
        let mut task = Task { path: project.root.clone(), files: Some(files), ..self.task.clone() };
        task.limits.canceller = Some(canceller.clone());
        let events = self.events.clone();
        thread::spawn(move || {
            let tell = |news| _ = events.send(Event::Check(id, news));
            tell(News::Done(Conclusion::reach(task, position, &|progress| tell(News::Progress(progress)))));
        });

        let token = ProgressToken::String(format!("cspcheck/{}", id.0));
        let ask = || {
            self.client
                .request::<WorkDoneProgressCreate>(WorkDoneProgressCreateParams { token: token.clone() })
        };
        let asked_to_show = self.client.abilities.shows_progress.then(ask);
        let text = &project.survey.program.assertions[position].text;
        let answer = Ok(json!({ "assertion": text, "verdict": "cancelled" }));
        let client = self.client.clone();
        let running = Running { client, canceller, request, answer, token, asked_to_show, is_shown: false };
        self.all.push(Check { id, project, position, uri, running: Some(running), conclusion: None });
        self.refresh_lenses();
    }

    /// Also forgets its verdict.
    pub fn stop(&mut self, root: &Path, position: usize) {
        self.remove(|check| check.project.root == root && check.position == position);
    }

    pub fn cancel_request(&mut self, id: &RequestId) {
        self.remove(|check| {
            let Some(running) = check.running.as_mut().filter(|it| it.request == *id) else { return false };
            running.answer = Err(failure(ErrorCode::RequestCanceled, "cancelled"));
            true
        });
    }

    pub fn cancel_progress(&mut self, token: &ProgressToken) {
        self.remove(|check| check.running.as_ref().is_some_and(|running| running.token == *token));
    }

    /// A verdict is about one text, so it goes when any file of the script changes.
    pub fn drop_outdated(&mut self, workspace: &Workspace) {
        self.remove(|check| {
            let same = workspace.projects.iter().find(|it| {
                it.root == check.project.root
                    && it.atlas.sources.texts().eq(check.project.atlas.sources.texts())
            });
            if let Some(project) = same {
                check.project = project.clone();
            }
            same.is_none() || !workspace.documents.open.contains_key(&check.uri)
        });
    }

    fn remove(&mut self, mut is_over: impl FnMut(&mut Check) -> bool) {
        let count = self.all.len();
        self.all.retain_mut(|check| !is_over(check));
        if self.all.len() < count {
            self.refresh_lenses();
        }
    }

    fn refresh_lenses(&self) {
        if self.client.abilities.refreshes_lenses {
            self.client.request::<CodeLensRefresh>(());
        }
    }

    /// The client has agreed to a request of the server's.
    pub fn agreed(&mut self, id: &RequestId) {
        for check in &mut self.all {
            let title = format!("Checking {}", check.title());
            if let Some(running) = check.running.as_mut().filter(|it| it.asked_to_show.as_ref() == Some(id)) {
                running.asked_to_show = None;
                running.is_shown = true;
                let begin = WorkDoneProgressBegin { title, cancellable: Some(true), ..Default::default() };
                running.show(WorkDoneProgress::Begin(begin));
            }
        }
    }

    pub fn progress(&self, id: CheckId, message: String) {
        if let Some(running) = self.all.iter().find(|check| check.id == id).and_then(|it| it.running.as_ref())
        {
            let report =
                WorkDoneProgressReport { cancellable: Some(true), message: Some(message), percentage: None };
            running.show(WorkDoneProgress::Report(report));
        }
    }

    /// What it gives answers the request when it is dropped, so that the verdict can be published first.
    pub fn conclude(&mut self, id: CheckId, conclusion: Conclusion) -> Option<impl Drop + use<>> {
        let check = self.all.iter_mut().find(|check| check.id == id)?;
        let mut running = check.running.take()?;
        let Conclusion { status, headline, details, .. } = &conclusion;
        running.answer = Ok(json!({
            "assertion": check.title(), "verdict": status.word(), "summary": headline, "details": details
        }));
        // Such a client may have no lenses at all, and a pass leaves no other mark.
        if !self.client.abilities.refreshes_lenses {
            let typ = if *status == Status::Pass { MessageType::INFO } else { MessageType::WARNING };
            self.client.notify::<ShowMessage>(ShowMessageParams {
                typ,
                message: format!("{}: {headline}", check.title()),
            });
        }
        check.conclusion = Some(conclusion);
        self.refresh_lenses();
        Some(running)
    }

    pub fn mark(&self, marks: &mut Marks) {
        for Check { project, position, conclusion, .. } in &self.all {
            // The errors of a script that does not load have their own marks.
            let Some(conclusion) = conclusion.as_ref().filter(|_| project.survey.errors.is_empty()) else {
                continue;
            };
            let (severity, verdict) = match conclusion.status {
                Status::Pass if !conclusion.has_warnings => continue,
                Status::Pass => (DiagnosticSeverity::WARNING, "this assertion holds, with a warning"),
                Status::Fail => (DiagnosticSeverity::ERROR, "this assertion fails"),
                Status::Error => (DiagnosticSeverity::ERROR, "this assertion could not be checked"),
                Status::Unknown => (DiagnosticSeverity::WARNING, "the verdict is unknown"),
            };
            let span = project.survey.program.assertions[*position].span;
            marks.add(
                &Diagnostic::at(span, format!("{verdict}\n{}", conclusion.details)),
                severity,
                &project.atlas,
            );
        }
    }
}
