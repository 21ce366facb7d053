//! The way to the editor.

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;

use lsp_server::{ErrorCode, Message, Notification, Request, RequestId, Response};
use lsp_types::notification::LogMessage;
use lsp_types::{LogMessageParams, MessageType};
use serde_json::{Value, json};

use super::capabilities::Abilities;
use super::{Answer, failure};

/// Its clones write to the same place.
#[derive(Clone)]
pub struct Client {
    pub abilities: Abilities,
    line: Rc<RefCell<Line>>,
}

struct Line {
    output: Box<dyn Write>,
    requests: i32,
    is_broken: bool,
}

impl Client {
    pub fn new(output: Box<dyn Write>) -> Client {
        let line = Line { output, requests: 0, is_broken: false };
        Client { abilities: Abilities::default(), line: Rc::new(RefCell::new(line)) }
    }

    pub fn is_gone(&self) -> bool {
        self.line.borrow().is_broken
    }

    fn write(&self, write: impl FnOnce(&mut Box<dyn Write>) -> io::Result<()>) {
        let mut line = self.line.borrow_mut();
        line.is_broken |= write(&mut line.output).is_err();
    }

    fn send(&self, message: impl Into<Message>) {
        self.write(|output| message.into().write(output));
    }

    pub fn respond(&self, id: RequestId, response_result: Answer<Value>) {
        self.send(Response { id, response_result });
    }

    /// Answers what could not be read. That needs a null id, which a [`Response`] cannot have.
    pub fn reject(&self, why: &str) {
        let error = failure(ErrorCode::ParseError, format!("{why:.200}"));
        let text = json!({ "jsonrpc": "2.0", "id": null, "error": error }).to_string();
        self.write(|output| {
            write!(output, "Content-Length: {}\r\n\r\n{text}", text.len()).and(output.flush())
        });
    }

    pub fn notify<N: lsp_types::notification::Notification>(&self, params: N::Params) {
        self.send(Notification::new(N::METHOD.to_owned(), params));
    }

    pub fn request<R: lsp_types::request::Request>(&self, params: R::Params) -> RequestId {
        self.line.borrow_mut().requests += 1;
        let id = RequestId::from(self.line.borrow().requests);
        self.send(Request::new(id.clone(), R::METHOD.to_owned(), params));
        id
    }

    pub fn log(&self, message: String) {
        self.notify::<LogMessage>(LogMessageParams { typ: MessageType::ERROR, message });
    }
}
