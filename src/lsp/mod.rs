//! The language server.
//!
//! One thread owns all the state and takes the events in order. It surveys a script anew after each burst of
//! edits, which is quick enough to need no incremental machinery. Checks and occam run on threads of their own.

mod capabilities;
mod checks;
mod client;
mod completion;
mod conclusion;
mod diagnostics;
mod documents;
mod includers;
mod lenses;
mod lines;
mod navigation;
mod occam;
mod project;
mod references;
mod rename;
mod server;
mod symbols;
mod tokens;
mod workspace;

use std::collections::VecDeque;
use std::io::{self, BufReader, Read, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use lsp_server::{ErrorCode, Message, Notification, Request, RequestId, ResponseError};
use lsp_types::InitializeParams;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::checker::guarded;
use crate::outcome::Doubt;
use crate::report::{Status, reason};
use crate::source;
use crate::task::Task;
use client::Client;
use server::Server;

/// How often an idle server looks for changes on the disk. Not every client reports them.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

enum Event {
    Message(Message),
    /// What came was no message, for this reason.
    Garbled(String),
    EndOfInput,
    Check(checks::CheckId, checks::News),
    Occam(occam::Finding),
}

type Answer<T> = Result<T, ResponseError>;

fn failure(code: ErrorCode, message: impl Into<String>) -> ResponseError {
    ResponseError { code: code as i32, message: message.into(), data: None }
}

fn internal(doubt: Doubt) -> ResponseError {
    failure(ErrorCode::InternalError, reason(&doubt))
}

fn parse<P: DeserializeOwned>(params: Value) -> Answer<P> {
    serde_json::from_value(params).map_err(|error| failure(ErrorCode::InvalidParams, error.to_string()))
}

/// Serves until `exit` or the end of the input, and fails unless `shutdown` came first.
/// Every check is a copy of `task`. The search path is occam's.
pub fn serve(
    input: impl Read + Send + 'static,
    output: impl Write + 'static,
    task: Task,
    search_path: &[PathBuf],
) -> io::Result<Status> {
    let (sender, events) = mpsc::channel();
    let reader = sender.clone();
    thread::Builder::new().spawn(move || {
        _ = guarded(|| read(input, &reader));
        _ = reader.send(Event::EndOfInput);
    })?;
    let client = Client::new(Box::new(output));
    let mut connection = Connection { client, stage: Stage::New, task, search_path, sender };
    let mut queue = VecDeque::new();
    while !connection.client.is_gone() {
        if queue.is_empty() {
            connection.catch_up();
            queue.extend(events.recv_timeout(POLL_INTERVAL));
        }
        match queue.pop_front() {
            Some(Event::EndOfInput) => break,
            Some(Event::Message(Message::Notification(it))) if it.method == "exit" => break,
            Some(Event::Message(Message::Request(request))) if is_cancelled(&request.id, &queue) => {
                connection.client.respond(request.id, Err(failure(ErrorCode::RequestCanceled, "cancelled")))
            }
            Some(event) => connection.handle(event),
            None => {}
        }
        queue.extend(events.try_iter());
    }
    Ok(if matches!(connection.stage, Stage::ShutDown) { Status::Pass } else { Status::Fail })
}

/// `lsp_server::Connection` would stop at the first message that is not JSON.
fn read(input: impl Read, events: &Sender<Event>) {
    let mut input = BufReader::new(input);
    loop {
        let event = match source::awaiting(|| Message::read(&mut input)) {
            Ok(Some(message)) => Event::Message(message),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => Event::Garbled(error.to_string()),
            Ok(None) | Err(_) => return,
        };
        if events.send(event).is_err() {
            return;
        }
    }
}

fn is_cancelled(id: &RequestId, queue: &VecDeque<Event>) -> bool {
    queue.iter().any(|event| match event {
        Event::Message(Message::Notification(Notification { method, params })) => {
            method == "$/cancelRequest" && params.get("id") == Some(&json!(id))
        }
        _ => false,
    })
}

enum Stage {
    New,
    Serving(Box<Server>),
    ShutDown,
}

struct Connection<'a> {
    client: Client,
    stage: Stage,
    task: Task,
    search_path: &'a [PathBuf],
    sender: Sender<Event>,
}

impl Connection<'_> {
    fn catch_up(&mut self) {
        self.with_server(Server::refresh);
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Message(Message::Request(request)) => {
                let id = request.id.clone();
                let answer =
                    guarded(|| self.answer(request)).unwrap_or_else(|doubt| Some(Err(internal(doubt))));
                if let Some(answer) = answer {
                    self.client.respond(id, answer);
                }
            }
            Event::Garbled(why) => self.client.reject(&why),
            event => self.with_server(|server| server.hear(event)),
        }
    }

    fn with_server(&mut self, work: impl FnOnce(&mut Server)) {
        if let Stage::Serving(server) = &mut self.stage
            && let Err(doubt) = guarded(|| work(server))
        {
            self.client.log(reason(&doubt));
        }
    }

    /// `None` if the answer comes later.
    fn answer(&mut self, request: Request) -> Option<Answer<Value>> {
        Some(match (&mut self.stage, request.method.as_str()) {
            (Stage::New, "initialize") => parse(request.params).map(|params| self.initialize(&params)),
            (Stage::New, _) => Err(failure(ErrorCode::ServerNotInitialized, "`initialize` must come first")),
            (Stage::Serving(_), "initialize") => {
                Err(failure(ErrorCode::InvalidRequest, "already initialized"))
            }
            (Stage::Serving(_), "shutdown") => {
                // Dropping the server cancels its checks.
                self.stage = Stage::ShutDown;
                Ok(Value::Null)
            }
            (Stage::Serving(server), _) => return server.answer(request),
            (Stage::ShutDown, _) => Err(failure(ErrorCode::InvalidRequest, "the server has been shut down")),
        })
    }

    fn initialize(&mut self, params: &InitializeParams) -> Value {
        self.client.abilities = capabilities::Abilities::of(&params.capabilities);
        let server =
            Server::new(params, self.client.clone(), self.task.clone(), self.search_path, &self.sender);
        self.stage = Stage::Serving(Box::new(server));
        json!(capabilities::announcement(self.client.abilities.encoding))
    }
}
