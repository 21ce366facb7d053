//! Suites: those that are shipped, and the format.

mod common;

use std::collections::BTreeSet;
use std::path::PathBuf;

use common::{Folder, Ran, run};
use serde_json::{Value, json};

const COUNTER: &str = "channel up, down
N = 1
COUNT(n) = n < N & up -> COUNT(n + 1) [] n > 0 & down -> COUNT(n - 1)
SPEC = up -> ONE
ONE = down -> SPEC [] up -> down -> ONE
assert COUNT(0) :[deadlock free]
assert SPEC [T= COUNT(0)
";

fn suite(text: &str, flags: &[&str]) -> Ran {
    let folder = Folder::with(&[
        ("my [1]/s.yaml", text),
        ("my [1]/counter.csp", COUNTER),
        ("my [1]/lib/empty.csp", "channel a"),
    ]);
    folder.run(&[&["suite", "my [1]/s.yaml"], flags].concat())
}

fn files(pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    glob::glob(pattern).unwrap().map(Result::unwrap)
}

#[test]
fn the_shipped_suites_pass_and_cover_every_model() {
    let mut covered = BTreeSet::new();
    for path in files("refinement_suites/*.yaml") {
        let ran = run(&["suite", path.to_str().unwrap(), "--format", "json"], "");
        assert_eq!(ran.status, 0, "{}", run(&["suite", path.to_str().unwrap()], "").out);
        let document: Value = serde_json::from_str(&ran.out).unwrap();
        covered.extend(
            document["files"]
                .as_array()
                .unwrap()
                .iter()
                .map(|file| std::fs::canonicalize(file["path"].as_str().unwrap()).unwrap()),
        );
    }
    let models =
        ["csp", "occ", "tasks"].into_iter().flat_map(|ending| files(&format!("csp_models/**/*.{ending}")));
    assert_eq!(
        Vec::from_iter(models.filter(|path| !covered.contains(&path.canonicalize().unwrap()))),
        [] as [PathBuf; 0]
    );
    assert_eq!(run(&["suite", "refinement_suites/models.yaml", "--no-reduce"], "").status, 0);
}

#[test]
fn a_sweep_shows_the_smallest_failing_setting() {
    let text = "scripts:\n- {path: counter.csp, name: counter, matrix: {N: [10, 2, 3]}}";
    let ran = suite(text, &[]);
    assert!(ran.out.contains("  N=2   pass     pass\n  N=3   pass     fail\n  N=10  pass     fail\nThe smallest failing setting is N=3:"), "{}", ran.out);
    let document: Value = serde_json::from_str(&suite(text, &["--format", "json"]).out).unwrap();
    assert_eq!((ran.status, &document["sweeps"][0]["smallest_failing"]), (1, &json!({ "N": "3" })));
}

#[test]
fn expectations_decide_the_status() {
    let cases = [
        ("{own: all}", 1),
        ("{own: all}, {own: 2, expect: fail}", 0),
        ("{own: '[T=', expect: fail, trace: [up, up, up]}", 0),
        ("{own: 2, expect: fail, trace: [up, up]}", 1),
        ("{own: 1, expect: fail}", 1),
        ("{own: 3}", 2),
        ("{assert: 'STOP [T= COUNT(0)', expect: fail, trace: [up]}", 0),
        ("{assert: 'STOP [T= MISSING', expect: fail}", 2),
        ("{assert: 'STOP [T= 1 / 0 == 0 & STOP', expect: fail}", 2),
        ("{deadlock: COUNT(0)}", 0),
        ("{own: 2, expect: fail, limits: {max-states: 1}}", 3),
        ("{own: 2, expect: unknown, limits: {max-states: 1}}", 0),
    ];
    for (checks, status) in cases {
        let ran = suite(&format!("scripts:\n- path: '*.csp'\n  define: {{N: 3}}\n  checks: [{checks}]"), &[]);
        assert_eq!(ran.status, status, "{checks}\n{}", ran.out);
    }
}

#[test]
fn mistakes_are_errors_with_their_lines() {
    let cases = [
        ("", 1, "scripts"),
        ("version: 1\nscripts: []", 2, "checks nothing"),
        ("scripts:\n- path: counter.csp\nversion: 2", 3, "version 1"),
        ("scripts:\n- path: counter.csp\n  nmae: é", 3, "nmae"),
        ("# é\nscripts:\n- path: counter.csp\n- name: b\n  path: gone.csp", 5, "no file matches"),
        ("scripts:\n- path: counter.csp\n- path: lib/*.csp", 3, "no assertion"),
        ("scripts:\n- path: counter.csp\n  checks: []", 3, "checks nothing"),
        ("scripts:\n- path: counter.csp\n  checks:", 3, "checks nothing"),
        ("scripts:\n- path: counter.csp\n  matrix: {N: 8..2}", 3, "some values"),
        ("scripts:\n- path: counter.csp\n  matrix: {N: 0..99999999999}", 3, "more than"),
        ("scripts:\n- path: counter.csp\n  checks:\n  - own: 1\n  - expect: fail", 5, "just one"),
        ("scripts:\n- path: counter.csp\n  checks:\n  - own: 1\n    vital: '{up}'", 4, "`deadlock`"),
    ];
    for (text, line, words) in cases {
        for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            let ran = suite(&text, &["--format", "json"]);
            let document: Value = serde_json::from_str(&ran.out).unwrap();
            let error = &document["files"].as_array().unwrap().last().unwrap()["errors"][0];
            assert_eq!(
                (ran.status, &error["line"], &error["path"]),
                (2, &json!(line), &json!("my [1]/s.yaml")),
                "{text}: {error}"
            );
            assert!(error["message"].as_str().unwrap().contains(words), "{error}");
        }
    }
}

#[test]
fn entries_are_filtered_by_name() {
    let text =
        "scripts:\n- {path: counter.csp, name: small}\n- {path: counter.csp, name: large, define: {N: 5}}";
    assert_eq!(["small", "large", "none"].map(|name| suite(text, &["--only", name]).status), [0, 1, 2]);
}

#[test]
fn the_schema_has_just_the_keys_that_are_read() {
    let schema: Value = serde_json::from_str(&run(&["schema"], "").out).unwrap();
    let places = [
        ("", "x: 1"),
        ("/definitions/limits", "limits: {x: 1}"),
        ("/definitions/script", "scripts: [{x: 1}]"),
        ("/definitions/check", "scripts: [{checks: [{x: 1}]}]"),
    ];
    for (pointer, text) in places {
        let message = suite(text, &[]).out;
        let read: BTreeSet<&str> = message.lines().next().unwrap().split('`').skip(3).step_by(2).collect();
        assert_eq!(
            read,
            schema.pointer(pointer).unwrap()["properties"]
                .as_object()
                .unwrap()
                .keys()
                .map(String::as_str)
                .collect()
        );
    }
}
