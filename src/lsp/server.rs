//! Hands each message to the feature that it is for.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::mpsc::Sender;

use indexmap::IndexMap;
use lsp_server::{ErrorCode, Message, Notification, Request, RequestId};
use lsp_types::notification::{self as notice, Notification as _};
use lsp_types::request::{self, Request as _};
use lsp_types::*;
use serde_json::{Value, json};

use super::checks::{CANCEL, CHECK, Checks, News};
use super::client::Client;
use super::diagnostics::{Marks, Publisher};
use super::documents::{Documents, path_of};
use super::occam::Programs;
use super::workspace::Workspace;
use super::{
    Answer, Event, completion, failure, lenses, navigation, parse, references, rename, symbols, tokens,
};
use crate::task::Task;

pub struct Server {
    client: Client,
    workspace: Workspace,
    checks: Checks,
    programs: Programs,
    publisher: Publisher,
}

fn reply<R: request::Request>(params: Value, work: impl FnOnce(R::Params) -> R::Result) -> Answer<Value> {
    Ok(json!(work(parse(params)?)))
}

impl Server {
    pub fn new(
        params: &InitializeParams,
        client: Client,
        task: Task,
        search_path: &[PathBuf],
        events: &Sender<Event>,
    ) -> Server {
        #[expect(deprecated, reason = "some clients send no folders")]
        let folders = params.workspace_folders.iter().flatten().map(|it| &it.uri).chain(&params.root_uri);
        let mut folders: Vec<PathBuf> = folders.filter_map(path_of).collect();
        folders.dedup();
        let documents = Documents { open: IndexMap::new(), folders, encoding: client.abilities.encoding };
        Server {
            workspace: Workspace::new(documents, task.defines.clone()),
            programs: Programs::new(&task, search_path, events.clone()),
            checks: Checks::new(client.clone(), task, events.clone()),
            publisher: Publisher::default(),
            client,
        }
    }

    /// Takes account of all edits so far, and of the disk.
    pub fn refresh(&mut self) {
        self.programs.refresh(&self.workspace.documents);
        let before = self.workspace.projects.clone();
        if !self.workspace.refresh() {
            return;
        }
        self.checks.drop_outdated(&self.workspace);
        let mut is_shared = false;
        for project in
            self.workspace.projects.iter().filter(|it| !before.iter().any(|old| Rc::ptr_eq(old, it)))
        {
            let open = self.workspace.documents.open.iter().filter(|it| project.atlas.holds(&it.1.identity));
            self.publisher.due.extend(open.map(|entry| entry.0.clone()));
            is_shared |= !project.survey.includes.is_empty();
        }
        self.publish();
        // An editor asks again by itself only about the file that was edited.
        if is_shared && self.client.abilities.refreshes_tokens {
            self.client.request::<request::SemanticTokensRefresh>(());
        }
    }

    fn publish(&mut self) {
        let documents = &self.workspace.documents;
        let mut marks = Marks::new(&self.client);
        for project in &self.workspace.projects {
            // A script that only lends its names to an open file is otherwise of no interest.
            let is_open = self.workspace.is_open(project);
            let is_shown =
                |id| project.atlas.file(id).is_some_and(|file| documents.open.contains_key(&file.uri));
            marks.add_project(project, |file| is_open || is_shown(file));
        }
        self.checks.mark(&mut marks);
        self.programs.mark(&mut marks);
        self.publisher.publish(marks, &self.programs.pending(), documents, &self.client);
    }

    pub fn hear(&mut self, event: Event) {
        match event {
            Event::Message(Message::Notification(Notification { method, params })) => {
                if let Err(error) = self.notice(&method, params) {
                    self.client.log(format!("{method}: {}", error.message));
                }
            }
            Event::Message(Message::Response(response)) if response.response_result.is_ok() => {
                self.checks.agreed(&response.id)
            }
            Event::Check(id, News::Progress(message)) => self.checks.progress(id, message),
            Event::Check(id, News::Done(conclusion)) => {
                self.refresh();
                let request = self.checks.conclude(id, conclusion);
                self.publish();
                drop(request);
            }
            Event::Occam(finding) => {
                self.refresh();
                self.publisher.due.extend(self.programs.record(finding, &self.workspace.documents));
                self.publish();
            }
            Event::Message(_) | Event::Garbled(_) | Event::EndOfInput => {}
        }
    }

    /// Others, such as `didSave`, need nothing but the refresh that follows them.
    fn notice(&mut self, method: &str, params: Value) -> Answer<()> {
        match method {
            notice::DidOpenTextDocument::METHOD => {
                let DidOpenTextDocumentParams { text_document } = parse(params)?;
                let uri = text_document.uri.clone();
                self.workspace.documents.add(text_document);
                self.touch(&uri);
            }
            notice::DidChangeTextDocument::METHOD => {
                let DidChangeTextDocumentParams { text_document, content_changes } = parse(params)?;
                self.workspace.documents.edit(&text_document.uri, text_document.version, content_changes);
                self.touch(&text_document.uri);
            }
            notice::DidCloseTextDocument::METHOD => {
                let DidCloseTextDocumentParams { text_document } = parse(params)?;
                self.touch(&text_document.uri);
                if let Some(document) = self.workspace.documents.open.shift_remove(&text_document.uri) {
                    self.workspace.close(&document.identity);
                }
            }
            notice::DidChangeWorkspaceFolders::METHOD => {
                let DidChangeWorkspaceFoldersParams { event } = parse(params)?;
                let folders = &mut self.workspace.documents.folders;
                folders.retain(|folder| {
                    event.removed.iter().all(|it| path_of(&it.uri).as_ref() != Some(folder))
                });
                folders.extend(event.added.iter().filter_map(|it| path_of(&it.uri)));
            }
            notice::Cancel::METHOD => {
                self.checks.cancel_request(&parse(params.get("id").cloned().unwrap_or_default())?)
            }
            notice::WorkDoneProgressCancel::METHOD => {
                self.checks.cancel_progress(&parse::<WorkDoneProgressCancelParams>(params)?.token)
            }
            _ => {}
        }
        Ok(())
    }

    fn touch(&mut self, uri: &Url) {
        if let Some(identity) = self.workspace.documents.open.get(uri).map(|it| it.identity.clone()) {
            self.workspace.touch(&identity);
            self.programs.touch(&identity);
            self.publisher.due.insert(uri.clone());
        }
    }

    /// `None` if the answer comes later.
    pub fn answer(&mut self, Request { id, method, params }: Request) -> Option<Answer<Value>> {
        self.refresh();
        match method.as_str() {
            request::ExecuteCommand::METHOD => self.execute(id, params).transpose(),
            _ => Some(self.query(&method, params)),
        }
    }

    fn execute(&mut self, id: RequestId, params: Value) -> Answer<Option<Value>> {
        let ExecuteCommandParams { command, arguments, .. } = parse(params)?;
        if command != CHECK && command != CANCEL {
            return Err(failure(ErrorCode::InvalidParams, format!("there is no command `{command}`")));
        }
        let (uri, number): (Url, usize) = parse(arguments.into())?;
        let missing =
            || failure(ErrorCode::InvalidParams, format!("{uri} is not open, or has no assertion {number}"));
        let view = self.workspace.view(&uri).ok_or_else(missing)?;
        let position = lenses::targets(view).get(number.wrapping_sub(1)).ok_or_else(missing)?.position;
        if command == CHECK {
            self.checks.start(id, uri, view.project.clone(), position, self.workspace.documents.snapshot());
        } else {
            self.checks.stop(&view.project.root, position);
        }
        self.publish();
        Ok((command == CANCEL).then_some(Value::Null))
    }

    fn query(&self, method: &str, params: Value) -> Answer<Value> {
        use request::*;
        let Server { workspace, checks, client: Client { abilities, .. }, .. } = self;
        match method {
            HoverRequest::METHOD => reply::<HoverRequest>(params, |params| {
                let (view, offset) = workspace.cursor(&params.text_document_position_params)?;
                navigation::hover(view, offset, checks, abilities.has_markdown)
            }),
            GotoDefinition::METHOD => reply::<GotoDefinition>(params, |params| {
                let found = navigation::definitions(workspace, &params.text_document_position_params);
                (!found.is_empty()).then(|| found.into())
            }),
            DocumentHighlightRequest::METHOD => reply::<DocumentHighlightRequest>(params, |params| {
                let (view, offset) = workspace.cursor(&params.text_document_position_params)?;
                navigation::highlights(view, offset)
            }),
            References::METHOD => reply::<References>(params, |params| {
                let (view, offset) = workspace.cursor(&params.text_document_position)?;
                references::references(workspace, view, offset, params.context.include_declaration)
            }),
            PrepareRenameRequest::METHOD => match workspace.cursor(&parse(params)?) {
                Some((view, offset)) => Ok(json!(rename::prepare(view, offset)?)),
                None => Ok(Value::Null),
            },
            Rename::METHOD => {
                let RenameParams { text_document_position, new_name, .. } = parse(params)?;
                match workspace.cursor(&text_document_position) {
                    Some((view, offset)) => Ok(json!(rename::rename(workspace, view, offset, &new_name)?)),
                    None => Ok(Value::Null),
                }
            }
            Completion::METHOD => reply::<Completion>(params, |params| {
                let (view, offset) = workspace.cursor(&params.text_document_position)?;
                let is_after_colon =
                    params.context.is_some_and(|it| it.trigger_character.as_deref() == Some(":"));
                Some(completion::complete(workspace, view, offset, is_after_colon).into())
            }),
            DocumentSymbolRequest::METHOD => reply::<DocumentSymbolRequest>(params, |params| {
                let uri = &params.text_document.uri;
                Some(symbols::of_document(workspace.view(uri)?, uri, abilities.nests_symbols))
            }),
            WorkspaceSymbolRequest::METHOD => reply::<WorkspaceSymbolRequest>(params, |params| {
                Some(WorkspaceSymbolResponse::Flat(symbols::of_workspace(workspace, &params.query)))
            }),
            SemanticTokensFullRequest::METHOD => reply::<SemanticTokensFullRequest>(params, |params| {
                Some(tokens::tokens(workspace.view(&params.text_document.uri)?, None).into())
            }),
            SemanticTokensRangeRequest::METHOD => reply::<SemanticTokensRangeRequest>(params, |params| {
                Some(tokens::tokens(workspace.view(&params.text_document.uri)?, Some(params.range)).into())
            }),
            CodeLensRequest::METHOD => reply::<CodeLensRequest>(params, |params| {
                let uri = &params.text_document.uri;
                Some(lenses::lenses(workspace.view(uri)?, uri, checks))
            }),
            CodeActionRequest::METHOD => reply::<CodeActionRequest>(params, |params| {
                let view = workspace.view(&params.text_document.uri)?;
                Some(lenses::actions(view, &params, checks, abilities.has_action_literals))
            }),
            _ => Err(failure(ErrorCode::MethodNotFound, format!("there is no method `{method}`"))),
        }
    }
}
