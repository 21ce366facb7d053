//! What is used at the terminal: exploring, watching, completions, and `refines`.

mod common;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use common::{Folder, command, finish, run};
use serde_json::{Value, json};

const SCRIPT: &str = "channel a, b, h
P = a -> h -> b -> P
Q = (h -> STOP |~| h -> b -> Q)
SYSTEM = (P [| {h, b} |] Q) \\ {h}
print 6 * 7
assert SYSTEM :[deadlock-free [F]]
assert not a -> STOP [T= SYSTEM
assert SYSTEM :[livelock free]
";

fn explore(arguments: &[&str], typed: &str) -> (String, String) {
    let folder = Folder::with(&[("m.csp", SCRIPT)]);
    let ran = finish(
        command().current_dir(folder.path()).args(["explore", "m.csp"]).args(arguments).write_stdin(typed),
    );
    assert_eq!(ran.status, 0, "{}", ran.err);
    (ran.out.replace("> ", ""), ran.err)
}

#[test]
fn exploring_takes_steps_and_undoes_them() {
    let (out, err) = explore(&["P"], "a\n1\nback\nb\neval 6 * 7\nrestart\nrandom 3\nquit\na\n");
    let expected = "  1. a\nAfter <a>:\n  1. h\nAfter <a, h>:\n  1. b\nAfter <a>:\n  1. h\n42\nAfter <>:\n  1. a\nAfter <a, h, b>:\n  1. a\n";
    assert!(out.ends_with(expected) && err.contains("`b` is not on offer"), "{out}{err}");
}

#[test]
fn exploring_can_start_from_a_counterexample() {
    let (out, _) = explore(&["--counterexample", "deadlock"], "components\nback\n");
    assert!(
        out.contains("this is a deadlock") && out.contains("ready for {b}") && out.ends_with("1. τ (h)\n"),
        "{out}"
    );
}

#[test]
fn watching_runs_again_when_an_include_appears_or_changes() {
    let folder = Folder::with(&[("m.csp", "include \"p.csp\"\nassert STOP [T= P")]);
    let mut watch = Command::new(env!("CARGO_BIN_EXE_cspcheck"));
    watch
        .current_dir(folder.path())
        .args(["check", "m.csp", "--watch"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = watch.spawn().unwrap();
    let mut summaries = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap)
        .filter(|line| line.starts_with("1 ") && !line.contains('|'));
    let mut seen = vec![summaries.next().unwrap()];
    for text in ["P = SKIP", "P = STOP"] {
        folder.write("draft", text);
        std::fs::rename(folder.path().join("draft"), folder.path().join("p.csp")).unwrap();
        seen.extend(summaries.next());
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(seen, ["1 file did not load", "1 failed", "1 passed"]);
}

#[test]
fn a_closed_pipe_leaves_the_status_alone() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Command::new(env!("CARGO_BIN_EXE_cspcheck"))
        .args(["check", "csp_models/lossy_link.csp"])
        .stdout(writer)
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
}

#[test]
fn completions_know_the_flags() {
    assert!(run(&["completions", "bash"], "").out.contains("--deny-warnings"));
}

/// What `tail -n +3` leaves.
fn after_the_banner(text: &str) -> &str {
    text.splitn(3, '\n').nth(2).unwrap()
}

#[test]
fn refines_prints_as_fdr_does() {
    let ran = run(
        &[
            "refines",
            "-",
            "--q",
            "--brief",
            "--refinement-storage-compressor=lz4",
            "--compiler-reuse-machines",
            "off",
        ],
        SCRIPT,
    );
    let expected = "6 * 7:\n    42\nSYSTEM :[deadlock free [F]]: Failed\nnot a -> STOP [T= SYSTEM: Passed\nSYSTEM :[divergence free]: Passed\n";
    assert_eq!((ran.status, after_the_banner(&ran.out)), (0, expected));
    let full = run(&["refines", "-"], SCRIPT).out;
    assert!(
        full.contains("Counterexample (Trace Counterexample)")
            && full.contains("Error Event: b")
            && full.contains("Min Acceptance: {}"),
        "{full}"
    );
    assert_ne!(run(&["refines", "-", "--no-such-flag"], "").status, 0);
}

#[test]
fn refines_writes_documents_and_exits_with_0() {
    let written =
        |format| run(&["refines", "--format", format, "--divide", "--reveal-taus", "-"], SCRIPT).out;
    let document: Value = serde_json::from_str(&written("json")).unwrap();
    let result = &document["results"][1];
    let behaviour = &result["counterexamples"][0]["implementation_behaviour"];
    let parallel = &behaviour["child_behaviours"][0];
    let names = |events: &Value| {
        events
            .as_array()
            .unwrap()
            .iter()
            .map(|event| document["event_map"][event.to_string()].as_str().unwrap())
            .filter(|name| *name != "τ" && *name != "0")
            .collect::<String>()
    };
    assert_eq!(
        json!([result["is_negated"], result["result"], document["print_statement_results"][0]["result"]]),
        json!([1, 1, "42"])
    );
    assert_eq!(
        [&behaviour["trace"], &behaviour["revealed_trace"], &parallel["child_behaviours"][1]["trace"]]
            .map(names),
        ["a", "ah", "h"]
    );
    assert_eq!(yaml_serde::from_str::<Value>(&written("yaml")).unwrap(), document);
    assert_eq!(written("framed_json").lines().count(), 4);
    assert!(written("xml").contains("<i_1>τ</i_1>"));
    let ran = run(&["refines", "-f", "json", "gone.csp"], "");
    assert!(ran.status == 0 && ran.out.contains(r#""errors":["<unknown location>: "#), "{}", ran.out);
}

#[cfg(unix)]
#[test]
fn the_binary_answers_to_the_name_refines() {
    let folder = Folder::with(&[]);
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_cspcheck"), folder.path().join("refines")).unwrap();
    let ran = finish(
        assert_cmd::Command::new(folder.path().join("refines"))
            .args(["-b", "-"])
            .write_stdin("assert STOP [T= STOP"),
    );
    assert_eq!(after_the_banner(&ran.out), "STOP [T= STOP: Passed\n");
}

#[test]
fn an_event_has_one_number_in_all_frames() {
    let script = "channel a, b, c\nassert STOP [T= a -> STOP\nassert c -> STOP [T= c -> b -> STOP\nassert STOP [T= a -> STOP";
    let mut numbers = std::collections::BTreeMap::new();
    for line in run(&["refines", "--format", "framed_json", "-"], script).out.lines() {
        let frame: Value = serde_json::from_str(line).unwrap();
        for (number, name) in frame["event_map"].as_object().into_iter().flatten() {
            assert_eq!(numbers.entry(number.clone()).or_insert(name.clone()), name);
        }
    }
    assert_eq!(numbers.values().filter(|name| ["a", "b", "c"].contains(&name.as_str().unwrap())).count(), 3);
}

#[test]
fn a_divided_behaviour_follows_the_operators() {
    let script = "channel a, b, c
P = a -> c -> STOP
Q = c -> b -> STOP
R = STOP
assert P [| {c} |] (Q ||| R) :[deadlock free [F]]";
    let document: Value = serde_json::from_str(&run(&["refines", "-df", "json", "-"], script).out).unwrap();
    let whole = &document["results"][0]["counterexamples"][0]["implementation_behaviour"];
    let trace = |path: &[usize]| {
        let part = path.iter().fold(whole, |part, &child| &part["child_behaviours"][child]);
        let events = part["trace"].as_array().unwrap().iter().filter(|event| event.as_u64() > Some(1));
        String::from_iter(events.map(|event| document["event_map"][event.to_string()].as_str().unwrap()))
    };
    assert_eq!([&[][..], &[0], &[1], &[1, 0], &[1, 1]].map(trace), ["acb", "ac", "cb", "cb", ""]);
}
