//! Runs the binary as a user would.
#![allow(dead_code, reason = "each test file uses some of this")]

use assert_cmd::Command;
use serde_json::Value;

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cspcheck"));
    command.env_remove("GITHUB_ACTIONS");
    command
}

pub fn run(arguments: &[&str], input: impl Into<Vec<u8>>) -> Ran {
    finish(command().args(arguments).write_stdin(input))
}

/// A temporary folder to work in.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        for (name, text) in files {
            folder.write(name, text);
        }
        folder
    }

    pub fn path(&self) -> &std::path::Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(self.path().join(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap()
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        finish(command().current_dir(self.path()).args(arguments))
    }
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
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

/// The verdicts of a script, in one line.
pub fn checked(script: &str) -> String {
    verdicts(&report(&["check", "-"], script).1).join(" ")
}

pub fn verdicts(file: &Value) -> Vec<&str> {
    file["assertions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|assertion| assertion["verdict"].as_str().unwrap())
        .collect()
}
