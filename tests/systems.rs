//! `test` and `monitor`, on real programs and files.
#![cfg(unix)]

mod common;

use common::{Folder, Ran, report};
use serde_json::{Value, json};

const SCRIPT: &str = "channel up, down
channel say : {(1, \"a b\"), (2, \"\\\" >\")}.{' ', '('}
channel set : Int
COUNT(n) = n < 2 & up -> COUNT(n + 1) [] n > 0 & down -> COUNT(n - 1)
ENDLESS(n) = up -> ENDLESS(n + 1) [] n > 0 & down -> ENDLESS(n - 1)
RISING(n) = set?x -> x > n & RISING(x)
BROKEN(n) = up -> 1 / n >= 0 & BROKEN(n - 1)
";

/// A counter up to its argument.
const COUNTER: &str = r#"
while read -r command events; do
  reply=refuse
  [ "$command" = reset ] && n=0 && reply=ok
  for event in $events; do
    [ "$event" = up ] && [ $n -lt "$1" ] && n=$((n + 1)) && reply=up && break
    [ "$event" = down ] && [ $n -gt 0 ] && n=$((n - 1)) && reply=down && break
  done
  printf '%s\r\n' $reply
done"#;

fn folder() -> Folder {
    Folder::with(&[("s.csp", SCRIPT), ("counter.sh", COUNTER)])
}

fn outcome(ran: &Ran) -> (i32, Value) {
    let mut document: Value = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{}", ran.err));
    (ran.status, document["files"][0]["assertions"][0].take())
}

fn test(folder: &Folder, specification: &str, command: &str, flags: &[&str]) -> (i32, Value) {
    let usual =
        ["test", "s.csp", specification, "--run", command, "--alphabet", "{up, down}", "--format", "json"];
    outcome(&folder.run(&[&usual, flags].concat()))
}

#[test]
fn a_program_is_held_against_traces_or_failures() {
    let folder = folder();
    let (status, passed) = test(&folder, "COUNT(0)", "sh counter.sh 2", &["--extra-states", "1"]);
    assert_eq!((status, &passed["tests"]["complete_for"]), (0, &json!(4)));
    let (status, more) = test(&folder, "COUNT(0)", "sh counter.sh 3", &[]);
    let found = &more["counterexample"];
    assert_eq!(
        (status, [&found["kind"], &found["trace"], &found["event"]]),
        (1, [&json!("trace"), &json!(["up", "up"]), &json!("up")])
    );
    let found = &test(&folder, "COUNT(0)", "sh counter.sh 1", &[]).1["counterexample"];
    assert_eq!(
        [&found["kind"], &found["trace"], &found["offers"]],
        [&json!("refusal"), &json!(["up"]), &json!(["down"])]
    );
    assert_eq!(test(&folder, "COUNT(0)", "sh counter.sh 1", &["--model", "T"]).0, 0);
}

#[test]
fn a_transition_that_goes_wrong_now_and_then_is_found() {
    let folder = folder();
    // Every seventh `down` is lost.
    folder.write("flaky.sh", &COUNTER.replace("n=$((n - 1))", "k=$((k + 1)) && n=$((n - (k % 7 != 0)))"));
    assert_eq!(test(&folder, "COUNT(0)", "sh flaky.sh 2", &[]).0, 1);
}

#[test]
fn a_failure_is_in_every_format() {
    let folder = folder();
    let reports = ["junit", "sarif", "html"].map(|format| format!("--report={format}={format}"));
    test(&folder, "COUNT(0)", "sh counter.sh 3", &reports.each_ref().map(String::as_str));
    for format in ["junit", "sarif", "html"] {
        assert!(folder.read(format).contains("the implementation can do up"), "{format}");
    }
}

#[test]
fn only_random_runs_can_pass_an_infinite_specification() {
    let folder = folder();
    assert_eq!(test(&folder, "ENDLESS(0)", "sh counter.sh 99", &["--length", "5"]).0, 3);
    let random = |seed| {
        test(&folder, "ENDLESS(0)", "sh counter.sh 99", &["--random", "3", "--length", "30", "--seed", seed])
    };
    let (status, passed) = random("1");
    assert!(status == 0 && passed["tests"]["coverage"]["nodes_visited"].as_u64() > Some(1));
    assert_eq!(passed["tests"], random("1").1["tests"]);
}

#[test]
fn a_program_that_hangs_dies_or_talks_nonsense_is_an_error_and_is_ended() {
    let folder = folder();
    let cases = [
        ("sleep 600 & echo $! > pid; wait", "has not answered `reset` within 0.5 s"),
        ("read line; echo ok; exit 7", "has ended (exit status: 7) without answering `offer up down`"),
        ("yes", "has answered `reset` with `y`"),
        ("while read line; do echo ok; done", "has answered `offer up down` with `ok`"),
        ("cat /dev/zero", "has answered `reset` with"),
        ("./absent", "has ended (exit status: 127)"),
    ];
    for (command, reason) in cases {
        let timeout = if command.starts_with("sleep") { "0.5" } else { "300" };
        let (status, outcome) = test(&folder, "COUNT(0)", command, &["--reply-timeout", timeout]);
        assert!(status == 2 && outcome["reason"].as_str().unwrap().contains(reason), "{outcome}");
    }
    // The program shares the pipe for errors, so the run would not have returned while it lived.
    assert!(folder.read("pid").trim().parse::<u32>().is_ok());
}

#[test]
fn without_a_program_the_suite_is_written() {
    let suite: Value =
        serde_json::from_str(&folder().run(&["test", "s.csp", "COUNT(0)", "--alphabet", "{}"]).out).unwrap();
    assert_eq!((&suite["version"], &suite["complete_for"]), (&json!(1), &json!(3)));
    assert_eq!(
        suite["nodes"][0],
        json!({ "transitions": { "up": 1 }, "must_refuse": ["down"], "must_accept": [["up"]] })
    );
    assert!(
        suite["tests"].as_array().unwrap().contains(&json!({ "trace": ["up", "up", "down"], "node": 1 }))
    );
}

#[test]
#[ignore = "needs Python and a C compiler; .ci/adapters runs it"]
fn both_adapters_part_an_offer_into_its_events() {
    let python = "from cspcheck_adapter import serve
class Last:
    def perform(self, event): return event.startswith('say.(2') and event.endswith(\"'('\")
serve(Last)";
    let c = "#include \"cspcheck_adapter.h\"
static void reset(void) {}
static bool perform(const char *event) { return strncmp(event, \"say.(2\", 6) == 0 && strstr(event, \"'('\"); }
int main(void) { cspcheck_serve(reset, perform); }";
    let folder = folder();
    folder.write("cspcheck_adapter.py", include_str!("../adapters/cspcheck_adapter.py"));
    folder.write("cspcheck_adapter.h", include_str!("../adapters/cspcheck_adapter.h"));
    folder.write("last.py", python);
    folder.write("last.c", c);
    for command in ["python3 last.py", "cc last.c -o last && ./last"] {
        let ran = folder.run(&[
            "test",
            "s.csp",
            r#"RUN({say.(2, "\" >").'('})"#,
            "--alphabet",
            "{| say |}",
            "--run",
            command,
        ]);
        assert_eq!(ran.status, 0, "{}{}", ran.out, ran.err);
    }
}

fn monitor(specification: &str, log: impl Into<Vec<u8>>, flags: &[&str]) -> (i32, Value) {
    let folder = folder();
    let script = folder.path().join("s.csp");
    let (status, mut file) =
        report(&[&["monitor", script.to_str().unwrap(), specification], flags].concat(), log);
    (status, file["assertions"][0].take())
}

#[test]
fn a_log_gives_one_line_however_it_is_saved() {
    let log = "up\n\n  up \ndown\nup\nup\ndown\n";
    let wide =
        |text: &str| Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [
        log.into(),
        log.replace('\n', "\r\n").into(),
        log.replace('\n', "\r").into(),
        format!("\u{feff}{log}").into(),
        wide(log),
    ] {
        let (status, outcome) = monitor("COUNT(0)", saved, &[]);
        let found = &outcome["counterexample"];
        assert_eq!(
            (status, &found["line"], &found["event"], &found["allowed"]),
            (1, &json!(6), &json!("up"), &json!(["down"]))
        );
    }
    assert_eq!(
        monitor("COUNT(0)", "up\ndown", &[]).1["log"],
        json!({ "events": 2, "lines": 2, "skipped": 0 })
    );
}

#[test]
fn a_long_log_keeps_its_count_of_lines_and_its_last_events() {
    let log = String::from_iter((1..=100_000).map(|value| format!("set.{value}\r\n"))) + "set.7\r\nset.8\r\n";
    let found = &monitor("RISING(0)", log, &[]).1["counterexample"];
    assert_eq!(
        (&found["line"], &found["omitted"], &found["trace"][999]),
        (&json!(100_002), &json!(99_001), &json!("set.7"))
    );
}

#[test]
fn an_unknown_event_is_an_error_unless_it_is_skipped() {
    let log = b"up\nsideways\nset.true\n\xff\ndown\n";
    let (status, outcome) = monitor("COUNT(0)", log, &[]);
    assert_eq!(
        (status, &outcome["reason"]),
        (2, &json!("line 2 of standard input: `sideways` is no event of the script"))
    );
    let (status, outcome) = monitor("COUNT(0)", log, &["--skip-unknown"]);
    assert_eq!((status, &outcome["log"]["skipped"]), (0, &json!(3)));
    assert_eq!(monitor("COUNT(0)", "set.1", &["--skip-unknown"]).0, 1);
}

#[test]
fn errors_of_the_specification_and_of_the_file_are_named() {
    let (status, outcome) = monitor("BROKEN(2)", "up\nup\nup\nup\n", &[]);
    assert!(status == 2 && outcome["cause"].to_string().contains("at line 3 of standard input"), "{outcome}");
    assert!(outcome["reason"].as_str().unwrap().contains("zero"), "{outcome}");
    assert!(
        monitor("COUNT(0)", "", &["absent.log"]).1["reason"]
            .as_str()
            .unwrap()
            .starts_with("cannot read absent.log")
    );
    assert!(
        monitor("COUNT(0)", "u".repeat(3 << 20), &[]).1["reason"]
            .as_str()
            .unwrap()
            .contains("longer than the limit")
    );
}
