//! The language server, through its protocol.

mod client;
#[path = "../common/mod.rs"]
mod common;
mod neovim;

use std::path::{Path, PathBuf};

use client::{Client, uri};
use common::Folder;
use serde_json::{Value, json};

const LIBRARY: &str = "-- What is paid.\nchannel coin : {1, 2}\nchannel tea\n";
/// Its third line has a syntax error.
const MAIN: &str = "include \"library.csp\"
MACHINE(n) = coin?amount -> tea -> MACHINE(n + amount)
BROKEN = -> STOP
{- 😀 -} USER = coin.1 -> USER
assert USER :[deadlock free]
";

struct Editor {
    client: Client,
    main: PathBuf,
    library: PathBuf,
    folder: Folder,
}

fn editor(capabilities: Value) -> Editor {
    let folder = Folder::with(&[("library.csp", LIBRARY), ("main.csp", "")]);
    let root = folder.path().canonicalize().unwrap();
    Editor {
        client: Client::start(&root, capabilities),
        main: root.join("main.csp"),
        library: root.join("library.csp"),
        folder,
    }
}

fn at(path: &Path, line: u32, character: u32) -> Value {
    json!({ "textDocument": { "uri": uri(path) }, "position": { "line": line, "character": character } })
}

fn with(mut params: Value, key: &str, value: Value) -> Value {
    params[key] = value;
    params
}

fn start(item: &Value) -> [u64; 2] {
    ["line", "character"].map(|key| item["range"]["start"][key].as_u64().unwrap())
}

fn texts<'v>(items: &'v Value, key: &str) -> Vec<&'v str> {
    items.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap()).collect()
}

#[test]
fn every_feature_works_beside_a_syntax_error() {
    let Editor { mut client, main, library, folder: _folder } = editor(json!({}));
    assert_eq!(Vec::from_iter(client.open(&main, MAIN).iter().map(|mark| start(mark)[0])), [2]);

    let hover = client.ask("textDocument/hover", at(&main, 1, 14)).to_string();
    assert!(hover.contains("coin :: Int => Event") && hover.contains("What is paid."), "{hover}");
    let definition = client.ask("textDocument/definition", at(&main, 1, 14));
    assert_eq!((&definition[0]["uri"], start(&definition[0])), (&json!(uri(&library)), [1, 8]));
    let references = client.ask(
        "textDocument/references",
        with(at(&main, 1, 14), "context", json!({ "includeDeclaration": false })),
    );
    assert_eq!(Vec::from_iter(references.as_array().unwrap().iter().map(start)), [[1, 13], [3, 16]]);
    let edits = client.ask("textDocument/rename", with(at(&main, 1, 14), "newName", json!("pay")));
    assert_eq!(
        [&main, &library].map(|path| texts(&edits["changes"][uri(path).as_str()], "newText").len()),
        [2, 1]
    );

    let completions = client.ask("textDocument/completion", at(&main, 1, 49));
    assert!(
        ["amount", "n", "tea", "USER", "union"]
            .iter()
            .all(|name| texts(&completions, "label").contains(name))
    );
    let symbols = client.ask("textDocument/documentSymbol", at(&main, 0, 0));
    assert!(["MACHINE", "USER"].iter().all(|name| texts(&symbols, "name").contains(name)), "{symbols}");
    let tokens = client.ask("textDocument/semanticTokens/full", at(&main, 0, 0));
    let lines = tokens["data"].as_array().unwrap().iter().step_by(5).map(|delta| delta.as_u64().unwrap());
    assert_eq!(lines.sum::<u64>(), 4);
    assert_eq!(client.stop(), Some(0));
}

#[test]
fn a_rename_that_would_change_the_meaning_is_refused() {
    let Editor { mut client, main, folder: _folder, .. } = editor(json!({}));
    client.open(&main, MAIN);
    for (name, why) in [("n", "capture"), ("let", "keyword"), ("two words", "not a name")] {
        let refusal = client.ask("textDocument/rename", with(at(&main, 1, 19), "newName", json!(name)));
        assert!(refusal["message"].as_str().is_some_and(|message| message.contains(why)), "{refusal}");
    }
}

#[test]
fn columns_are_in_utf_16_unless_the_client_offers_another_encoding() {
    for (offered, column) in [(json!(null), 13), (json!(["utf-8", "utf-16"]), 15)] {
        let Editor { mut client, main, folder: _folder, .. } =
            editor(json!({ "general": { "positionEncodings": offered } }));
        assert_eq!(start(&client.open(&main, "\r\n{- 😀 -} P = Q\r\n")[0]), [1, column]);
        let range = json!({ "start": { "line": 1, "character": column }, "end": { "line": 1, "character": column + 1 } });
        assert_eq!(client.change(&main, json!({ "range": range, "text": "STOP" })), [] as [Value; 0]);
    }
}

#[test]
fn an_unsaved_include_counts_and_so_does_a_change_on_the_disk() {
    let Editor { mut client, main, library, folder } = editor(json!({}));
    assert_eq!(client.open(&main, "include \"library.csp\"\nP = coffee -> STOP\n").len(), 1);
    folder.write("library.csp", "channel coffee\n");
    assert_eq!(client.diagnostics(&main).len(), 0);
    client.open(&library, "channel cocoa\n");
    assert!(client.diagnostics(&main)[0]["message"].as_str().unwrap().contains("coffee"));
}

#[test]
fn a_lens_checks_in_the_background_and_can_be_cancelled() {
    let Editor { mut client, main, folder: _folder, .. } = editor(json!({}));
    client.open(&main, "channel a\nUP(n) = a -> UP(n + 1)\nassert a -> STOP :[deadlock free]\nassert UP(0) :[deadlock free]\n");
    let command = |client: &mut Client, number: usize| {
        client.ask("textDocument/codeLens", at(&main, 0, 0))[number]["command"].take()
    };
    let endless = command(&mut client, 1);
    let running = client.request("workspace/executeCommand", endless);
    let first = command(&mut client, 0);
    assert_eq!(client.ask("workspace/executeCommand", first)["verdict"], "fail");
    assert_eq!(command(&mut client, 0)["title"], "✗ Failed: After <a> the process can deadlock.");
    let cancel = command(&mut client, 1);
    client.ask("workspace/executeCommand", cancel);
    assert_eq!(client.response(running)["result"]["verdict"], "cancelled");

    // A verdict is about one text.
    client.change(&main, json!({ "text": "assert DIV :[deadlock free [F]]\n" }));
    assert_eq!(command(&mut client, 0)["title"], "▶ Check");
}

#[test]
fn occam_gets_diagnostics() {
    let Editor { mut client, main, folder: _folder, .. } = editor(json!({}));
    let marks = client.open(&main.with_extension("occ"), "PROC main ()\n  x := 1\n:\n");
    assert_eq!((start(&marks[0]), &marks[0]["message"]), ([1, 2], &json!("`x` is not declared")));
}

#[test]
fn nonsense_does_not_stop_the_server() {
    let Editor { mut client, main, folder: _folder, .. } = editor(json!({}));
    client.send("{ not JSON");
    assert_eq!(client.ask("no/such", json!({}))["code"], -32601);
    assert_eq!(client.ask("textDocument/hover", json!(3))["code"], -32602);
    client.open(&main, MAIN);
    assert_eq!(client.ask("textDocument/hover", at(&main, 900, 900)), Value::Null);
    assert_eq!(client.stop(), Some(0));
}

/// A panic would come back as an error.
#[test]
fn a_script_that_is_being_typed_gets_an_answer_to_everything() {
    let Editor { mut client, main, folder: _folder, .. } = editor(json!({}));
    client.open(&main, "");
    let mut random = fastrand::Rng::with_seed(1);
    for path in glob::glob("csp_models/case_studies/*.csp").unwrap() {
        let whole = Vec::from_iter(std::fs::read_to_string(path.unwrap()).unwrap().chars());
        for _ in 0..8 {
            let cut = random.usize(..whole.len());
            let before = String::from_iter(&whole[..cut]);
            let after = String::from_iter(whole.iter().skip(cut + random.usize(..30)));
            client.change(&main, json!({ "text": before.clone() + &after }));
            let place = at(
                &main,
                before.matches('\n').count() as u32,
                before.rsplit('\n').next().unwrap().len() as u32,
            );
            for method in [
                "hover",
                "definition",
                "completion",
                "documentHighlight",
                "documentSymbol",
                "semanticTokens/full",
                "codeLens",
            ] {
                let answer = client.ask(&format!("textDocument/{method}"), place.clone());
                assert!(answer["code"].is_null(), "{method}: {answer} in\n{before}|{after}");
            }
        }
    }
}
