//! The least that an editor does, over the pipes of a real server.
#![allow(dead_code, reason = "the benchmark uses only some of this")]

use std::collections::VecDeque;
use std::io::{BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use lsp_server::Message;
use lsp_types::Url;
use serde_json::{Value, json};

/// Only a server that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Client {
    child: Child,
    input: ChildStdin,
    messages: Receiver<Value>,
    /// Those that have come and not been asked for.
    unread: VecDeque<Value>,
    /// Numbers both requests and versions.
    count: i64,
    pub capabilities: Value,
}

pub fn uri(path: &Path) -> Url {
    Url::from_file_path(path).unwrap()
}

impl Client {
    pub fn start(folder: &Path, capabilities: Value) -> Client {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cspcheck"));
        let mut child = command.arg("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            // An error without an id is no `Message`.
            for message in std::iter::from_fn(|| Message::read(&mut output).transpose()).flatten() {
                _ = sender.send(json!(message));
            }
        });
        let input = child.stdin.take().unwrap();
        let mut client =
            Client { child, input, messages, unread: VecDeque::new(), count: 0, capabilities: Value::Null };
        let params = json!({ "capabilities": capabilities, "rootUri": uri(folder) });
        client.capabilities = client.ask("initialize", params)["capabilities"].take();
        client.notify("initialized", json!({}));
        client
    }

    pub fn send(&mut self, body: &str) {
        self.input.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(&json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string());
    }

    /// Gives the id.
    pub fn request(&mut self, method: &str, params: Value) -> i64 {
        self.count += 1;
        self.send(
            &json!({ "jsonrpc": "2.0", "id": self.count, "method": method, "params": params }).to_string(),
        );
        self.count
    }

    fn first(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(position) = self.unread.iter().position(&is_wanted) {
                return self.unread.remove(position).unwrap();
            }
            self.unread.push_back(self.messages.recv_timeout(PATIENCE).unwrap());
        }
    }

    pub fn response(&mut self, id: i64) -> Value {
        self.first(|message| message["id"] == id && message["method"].is_null())
    }

    /// The result, or else the error.
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        let mut response = self.response(id);
        if response["error"].is_null() { response["result"].take() } else { response["error"].take() }
    }

    /// The next that are published for the file.
    pub fn diagnostics(&mut self, path: &Path) -> Vec<Value> {
        let mut message = self.first(|message| message["params"]["uri"] == uri(path).as_str());
        serde_json::from_value(message["params"]["diagnostics"].take()).unwrap()
    }

    pub fn open(&mut self, path: &Path, text: &str) -> Vec<Value> {
        self.unread.clear();
        let document = json!({ "uri": uri(path), "languageId": "", "version": 0, "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }));
        self.diagnostics(path)
    }

    /// Gives the diagnostics of the new version.
    pub fn change(&mut self, path: &Path, change: Value) -> Vec<Value> {
        self.unread.clear();
        self.count += 1;
        let version = self.count;
        let document = json!({ "uri": uri(path), "version": version });
        self.notify(
            "textDocument/didChange",
            json!({ "textDocument": document, "contentChanges": [change] }),
        );
        let mut message = self.first(|message| {
            message["params"]["uri"] == uri(path).as_str() && message["params"]["version"] == version
        });
        serde_json::from_value(message["params"]["diagnostics"].take()).unwrap()
    }

    /// Gives the exit status.
    pub fn stop(mut self) -> Option<i32> {
        self.ask("shutdown", Value::Null);
        self.notify("exit", Value::Null);
        self.child.wait().unwrap().code()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
