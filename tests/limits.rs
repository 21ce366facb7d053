//! Inputs that would outgrow any budget in one step, and long ones that must not.

mod common;

use common::{Folder, report, run, verdicts};

const DOUBLING: &str = "datatype Tree = Leaf | Node.Tree.Tree
channel a
grow(0) = Leaf
grow(n) = let t = grow(n - 1) within Node.t.t
";

fn within_a_budget(script: &str) -> String {
    let (_, file) = report(&["check", "-", "--no-reduce", "--max-memory", "512MiB"], script);
    verdicts(&file).join(" ")
}

#[test]
fn the_successors_of_one_state_keep_to_the_budget() {
    let script = "channel go
channel own : {0..29}
CELL(i) = go -> own.i -> STOP [] go -> STOP
assert RUN(Events) [T= [| {go} |] i : {0..29} @ CELL(i)";
    assert_eq!(within_a_budget(script), "unknown");
}

#[test]
fn a_shared_value_is_not_walked_for_ever() {
    let verdict = within_a_budget(&format!("{DOUBLING}assert STOP [T= (grow(40) != grow(40)) & a -> STOP"));
    assert!(verdict == "unknown" || verdict == "pass", "{verdict}");
    let many = "P(x) = a -> P(x)\nassert STOP [T= P(let t = grow(20) within <t | i <- <1..5000>>)";
    assert_eq!(within_a_budget(&format!("{DOUBLING}{many}")), "unknown");
    assert!(run(&["check", "-"], format!("{DOUBLING}print grow(40)")).out.len() < 1 << 20);
}

#[test]
fn a_limit_met_in_a_graph_is_no_error() {
    let edges = String::from_iter((0..100).map(|state| format!("({state}, \"a\", {})\n", state + 1)));
    let folder = Folder::with(&[("a.aut", &format!("des (0, 100, 101)\n{edges}"))]);
    assert_eq!(folder.run(&["compare", "a.aut", "a.aut", "--max-states", "10"]).status, 3);
    assert_eq!(folder.run(&["minimise", "a.aut", "--max-states", "10"]).status, 3);
}

#[cfg(target_os = "linux")]
#[test]
fn a_small_address_space_is_a_limit_like_another() {
    let status = |script: &str| {
        let mut shell = assert_cmd::Command::new("sh");
        shell.args([
            "-c",
            "ulimit -v 400000; exec \"$0\" check - --no-reduce",
            env!("CARGO_BIN_EXE_cspcheck"),
        ]);
        common::finish(shell.write_stdin(script)).status
    };
    assert_eq!(status("channel a\nassert STOP [T= a -> STOP"), 1);
    assert_eq!(status("channel a\nP(n) = a -> P(n + 1)\nassert RUN({a}) [T= P(0)"), 3);
}

#[test]
fn a_long_sequence_takes_little_memory() {
    let parts = Vec::from_iter((0..5000).map(|number| format!("P{number}")));
    let definitions = String::from_iter(parts.iter().map(|part| format!("{part} = a -> SKIP\n")));
    let script = format!("channel a\n{definitions}assert RUN({{a}}) [T= ({}) ; STOP", parts.join(" ; "));
    assert_eq!(within_a_budget(&script), "pass");
}

#[test]
fn straight_line_occam_stays_within_the_limit_on_a_thread() {
    let status = |count: usize| {
        let lines = "    out.string (\"line\", 0, screen!)\n    out.int (7, 0, screen!)\n".repeat(count);
        let program = format!("#INCLUDE \"course.module\"\nPROC main (CHAN BYTE screen!)\n  SEQ\n{lines}:\n");
        let folder = Folder::with(&[("a.occ", &program)]);
        folder.run(&["deadlock", "a.occ"]).status
    };
    assert_eq!(status(1000), 0);
}

#[test]
fn a_short_suite_cannot_stand_for_a_huge_one() {
    let aliases = "  - *entry\n".repeat(1000);
    for (suite, cause) in [
        (format!("scripts: {}", "[".repeat(200_000)), "brackets"),
        (
            format!("scripts:\n  - &entry {{path: a.csp, name: {}}}\n{aliases}", "x".repeat(100_000)),
            "aliases",
        ),
        (
            format!("scripts:\n  - &entry {{path: a.csp, matrix: {{N: 1..10000}}}}\n{aliases}"),
            "1000000 checks",
        ),
    ] {
        let ran = Folder::with(&[("a.csp", "N = 1"), ("a.yaml", &suite)]).run(&["suite", "a.yaml"]);
        assert!(ran.status == 2 && (ran.out + &ran.err).contains(cause), "{cause}");
    }
}
