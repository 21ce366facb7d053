//! Runs the shell steps of the GitHub action.
#![cfg(unix)]

mod common;

use std::os::unix::fs::symlink;

use common::{Folder, Ran, finish};
use serde_json::Value;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn scripts() -> Vec<String> {
    let action: Value = yaml_serde::from_str(include_str!("../action.yml")).unwrap();
    let steps = action["runs"]["steps"].as_array().unwrap();
    steps.iter().filter_map(|step| step["run"].as_str().map(str::to_owned)).collect()
}

/// As the runner does for `shell: bash`.
fn step(script: &str, folder: &Folder, arguments: &str) -> Ran {
    let mut bash = assert_cmd::Command::new("bash");
    bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script]).current_dir(folder.path());
    bash.env("ARGS", arguments).env("GITHUB_ACTION_PATH", ROOT).env("RUNNER_TEMP", folder.path());
    bash.env("GITHUB_OUTPUT", folder.path().join("output")).env("GITHUB_PATH", folder.path().join("path"));
    finish(bash.env("KEEPS_RESULTS", "true"))
}

#[test]
fn the_cache_key_is_a_hash_of_the_source() {
    let folder = Folder::with(&[]);
    assert_eq!(step(&scripts()[0], &folder, "").status, 0);
    let output = folder.read("output");
    assert_eq!(output.lines().next().unwrap().strip_prefix("hash=").map(str::len), Some(40), "{output}");
}

#[test]
fn arguments_are_split_and_matched_and_the_status_is_passed_on() {
    let folder = Folder::with(&[
        ("models/good one.csp", "N = 1\nassert STOP [T= STOP"),
        ("models/bad.csp", "channel a\nassert STOP [T= a -> STOP"),
        ("endless.csp", "channel a\nP(n) = a -> P(n + 1)\nassert RUN({a}) [T= P(0)"),
        ("cspcheck/bin/.keep", ""),
    ]);
    symlink(env!("CARGO_BIN_EXE_cspcheck"), folder.path().join("cspcheck/bin/cspcheck")).unwrap();
    let script = scripts().pop().unwrap();
    for (arguments, status) in [
        ("check models/g*.csp --define 'N=2 * 3'", 0),
        ("check\n  \"models/good one.csp\"", 0),
        ("check models/*.csp", 1),
        ("check 'models/*.csp", 2),
        ("check $(touch ran)", 2),
        ("check endless.csp --max-states 100", 3),
    ] {
        let ran = step(&script, &folder, arguments);
        assert_eq!(ran.status, status, "{arguments}: {}{}", ran.out, ran.err);
    }
    assert!(step(&script, &folder, "check models/bad.csp").out.contains("cached"));
    assert!(!step(&script, &folder, "check models/bad.csp --cache own").out.contains("cached"));
    assert!(!folder.path().join("ran").exists());
    assert!(folder.read("path").contains("cspcheck/bin"));
}
