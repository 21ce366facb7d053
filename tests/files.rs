//! What is read and written: encodings, labels, and outputs that must not destroy anything.

mod common;

use common::{Folder, run};
use serde_json::Value;

const SCRIPT: &str = "channel a\nassert STOP [T= a -> STOP\n";

#[test]
fn bytes_that_are_not_utf_8_are_refused_outside_comments() {
    let folder = Folder::with(&[("stop.aut", "des (0, 0, 1)\n")]);
    let cases: [(&str, &[u8], &[&str]); 3] = [
        ("a.csp", b"-- \xe9\nassert STOP [T= (\"\xe9\" == \"\xe8\") & STOP", &["check", "a.csp"]),
        ("a.aut", b"des (0, 1, 1)\n(0, \"\xe9\", 0)\n", &["compare", "stop.aut", "a.aut"]),
        ("a.occ", b"PROC main (CHAN BYTE out!) -- \xe9\n  out ! \"\xe9\"[0]\n:\n", &["deadlock", "a.occ"]),
    ];
    for (name, bytes, arguments) in cases {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        let ran = folder.run(arguments);
        let said = ran.out + &ran.err;
        assert!(
            ran.status == 2 && said.contains("not UTF-8") && said.contains(&format!("{name}:2")),
            "{said}"
        );
    }
    assert_eq!(run(&["check", "-"], &b"-- \xe9\nassert STOP [T= STOP {- \xe8 -}"[..]).status, 0);
}

#[test]
fn the_hidden_labels_of_a_graph_can_be_named() {
    let folder =
        Folder::with(&[("stop.aut", "des (0, 0, 1)\n"), ("i.aut", "des (0, 1, 2)\n(0, \"i\", 1)\n")]);
    let compare =
        |more: &[&str]| folder.run(&[&["compare", "stop.aut", "i.aut", "--model", "T"], more].concat());
    let ran = compare(&[]);
    assert!(ran.status == 0 && (ran.out + &ran.err).contains("--hidden"));
    assert_eq!(compare(&["--hidden", "tau"]).status, 1);
    assert_eq!(compare(&["--hidden", "i"]).status, 0);
}

#[test]
fn written_labels_are_ascii_without_inner_quotes() {
    let ran = run(&["lts", "-", "say.\"é\" -> SKIP"], "channel say : {\"é\"}");
    let labels = Vec::from_iter(ran.out.lines().skip(1).map(|line| line.matches('"').count()));
    assert!(ran.out.is_ascii() && labels == [2, 2] && ran.out.contains("\"_tick\""), "{}", ran.out);
}

#[test]
fn an_output_is_neither_an_input_nor_another_output() {
    let folder = Folder::with(&[("a.csp", "include \"b.csp\""), ("b.csp", SCRIPT)]);
    for arguments in [
        &["check", "a.csp", "-o", "./a.csp"][..],
        &["check", "a.csp", "--report", "json=b.csp"],
        &["check", "a.csp", "--report", "json=r", "--report", "junit=./r"],
        &["lts", "a.csp", "STOP", "-o", "b.csp"],
        &["explore", "a.csp", "STOP", "-o", "b.csp"],
        &["check", "a.csp", "-o", "missing/../a.csp"],
    ] {
        assert_eq!(folder.run(arguments).status, 2, "{arguments:?}");
        assert_eq!([folder.read("a.csp"), folder.read("b.csp")], ["include \"b.csp\"", SCRIPT]);
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }
}

#[test]
fn a_write_error_names_the_file() {
    let ran = Folder::with(&[("a.csp", SCRIPT)]).run(&["check", "a.csp", "-o", "a.csp/report"]);
    assert!(ran.status == 2 && ran.err.contains("a.csp/report"), "{}", ran.err);
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_mode() {
    use std::os::unix::fs::PermissionsExt;
    let folder = Folder::with(&[("a.csp", SCRIPT), ("report", "")]);
    let report = folder.path().join("report");
    std::fs::set_permissions(&report, PermissionsExt::from_mode(0o640)).unwrap();
    assert_eq!(folder.run(&["check", "a.csp", "-o", "report"]).status, 1);
    assert!(folder.read("report").contains("fail"));
    assert_eq!(report.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[cfg(unix)]
#[test]
fn a_signal_ends_the_wait_for_input_and_leaves_no_file() {
    use std::io::Write;
    use std::process::{Command, Stdio};
    let folder = Folder::with(&[]);
    let mut child = Command::new(env!("CARGO_BIN_EXE_cspcheck"))
        .args(["check", "-", "-o", "report"])
        .current_dir(folder.path())
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    // More than a pipe holds, so that it is being read when this returns.
    let mut input = child.stdin.take().unwrap();
    input.write_all(&vec![b'\n'; 1 << 21]).unwrap();
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn sarif_has_relative_paths_and_what_github_requires() {
    let folder = Folder::with(&[("in side/a.csp", "channel a\nassert STOP [T= RUN({a})\n")]);
    let path = folder.path().canonicalize().unwrap().join("in side/a.csp");
    let ran = folder.run(&["check", path.to_str().unwrap(), "--format", "sarif"]);
    let log: Value = serde_json::from_str(&ran.out).unwrap();
    let result = &log["runs"][0]["results"][0];
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "in%20side/a.csp");
    assert!(
        ["startLine", "startColumn", "endLine", "endColumn"].iter().all(|key| place["region"][key].is_u64())
    );
    assert!(result["message"]["text"].as_str().unwrap().contains("RUN({{a}})"));
    assert!(result["partialFingerprints"].is_object());
    let rule = &log["runs"][0]["tool"]["driver"]["rules"][0];
    assert!(["shortDescription", "fullDescription", "help"].iter().all(|key| rule[key]["text"].is_string()));
}
