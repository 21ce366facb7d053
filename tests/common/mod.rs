//! Runs the binary as a user would.
#![allow(dead_code, reason = "each test file uses some of this")]

use assert_cmd::Command;
use serde_json::Value;

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

pub fn run(arguments: &[&str], input: impl Into<Vec<u8>>) -> Ran {
    let output =
        Command::new(env!("CARGO_BIN_EXE_cspcheck")).args(arguments).write_stdin(input).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        status: output.status.code().expect("no signal"),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

/// The exit status and the report for the first file.
pub fn report(arguments: &[&str], input: impl Into<Vec<u8>>) -> (i32, Value) {
    let ran = run(&[arguments, &["--format", "json"]].concat(), input);
    let mut document: Value =
        serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("no JSON: {}", ran.err));
    (ran.status, document["files"][0].take())
}

pub fn verdicts(file: &Value) -> Vec<&str> {
    file["assertions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|assertion| assertion["verdict"].as_str().unwrap())
        .collect()
}
