//! Commands, flags and exit statuses.

mod common;

use common::{report, run, verdicts};

const SCRIPT: &str =
    "channel a : {0..N}\nN = 1\nP = a?x -> P\nassert P :[deadlock free]\nassert STOP [T= P\n";
const ENDLESS: &str = "channel a\nUP(step, n) = a -> UP(step, n + step)\nassert RUN({a}) [T= RUN({a})\nassert UP(1, 0) :[deadlock free]\n";

#[test]
fn the_benchmarks_have_the_state_counts_that_spin_gives() {
    for row in include_str!("../benches/models/sizes.tsv").lines().filter(|row| row.contains("\tsmall\t")) {
        let row: Vec<&str> = row.split('\t').collect();
        let path = format!("benches/models/{}.csp", row[0]);
        let size = format!("N={}", row[2]);
        for threads in ["1", "2", "8"] {
            let (status, file) =
                report(&["check", &path, "-D", &size, "--no-reduce", "--threads", threads], "");
            let counts = ["states", "transitions"].map(|key| file["assertions"][0][key].to_string());
            assert_eq!((status, &counts[..]), (0, &[row[3].to_owned(), row[4].to_owned()][..]), "{path}");
        }
    }
}

#[test]
fn so_do_the_benchmarks_with_data() {
    let table = include_str!("../benches/models/data/sizes.tsv");
    for row in table.lines().filter(|row| row.contains("\tsmall\t")) {
        let row: Vec<&str> = row.split('\t').collect();
        let path = format!("benches/models/data/{}.csp", row[0]);
        let (status, file) = report(&["check", &path, "-D", &format!("N={}", row[2]), "--no-reduce"], "");
        assert_eq!((status, file["assertions"][0]["states"].to_string().as_str()), (0, row[3]), "{path}");
    }
}

#[test]
fn reduction_settles_what_no_search_could() {
    let (status, file) = report(&["check", "benches/models/milner.csp", "-D", "N=100"], "");
    assert_eq!((status, &file["assertions"][0]["reductions"][0]["automatic"]), (0, &true.into()));
    let (_, file) = report(&["check", "csp_models/philosophers.csp", "-D", "N=40"], "");
    assert_eq!(verdicts(&file), ["pass", "pass"]);
    assert_eq!(file["assertions"][0]["counterexample"]["components"].as_array().unwrap().len(), 80);
}

#[test]
fn antichains_take_over_from_a_normal_form_that_explodes() {
    let script = "channel a, b, c
        TAIL(n) = if n == 0 then c -> STOP else a -> TAIL(n - 1) [] b -> TAIL(n - 1)
        SPEC = a -> SPEC [] b -> SPEC [] a -> TAIL(40)
        assert SPEC [T= RUN({a, b})";
    let (status, file) = report(&["check", "-"], script);
    assert_eq!((status, &file["assertions"][0]["reductions"][0]["method"]), (0, &"antichains".into()));
}

#[test]
fn the_most_telling_verdict_sets_the_status() {
    let status = |script: &str, flags: &[&str]| run(&[&["check", "-"], flags].concat(), script).status;
    assert_eq!(status(SCRIPT, &["--only", "1"]), 0);
    assert_eq!(status(SCRIPT, &[]), 1);
    assert_eq!(status(ENDLESS, &["--max-states", "1000"]), 3);
    assert_eq!(status(&format!("{ENDLESS}assert STOP [T= SKIP"), &["--max-states", "1000"]), 1);
    assert_eq!(status(&format!("{SCRIPT}assert a.7 -> STOP [T= P"), &[]), 2);
    assert_eq!(status(SCRIPT, &["--only", "3"]), 2);
    assert_eq!(status(SCRIPT, &["--define", "M=2"]), 2);
    assert_eq!(status(SCRIPT, &["--threads", "0"]), 2);
    assert_eq!(report(&["check", "missing.csp"], "").0, 2);
}

#[test]
fn assertions_can_be_selected_listed_and_replaced() {
    let (_, file) = report(&["check", "-", "--only", "[T="], SCRIPT);
    assert_eq!((&file["assertions"][0]["index"], verdicts(&file)), (&2.into(), vec!["fail"]));
    assert_eq!(
        run(&["check", "-", "--list"], SCRIPT).out,
        "1. P :[deadlock free]  (line 4)\n2. STOP [T= P  (line 5)\n"
    );
    let (_, file) = report(&["check", "-", "--assert", "P :[has trace]: <a.3>", "--define", "N=3"], SCRIPT);
    assert_eq!(verdicts(&file), ["pass"]);
}

#[test]
fn further_counterexamples_come_shortest_first() {
    let script = "channel a, b\nassert b -> STOP [] a -> b -> (STOP /\\ STOP) :[deadlock free]";
    let (_, file) = report(&["check", "-", "--counterexamples", "5"], script);
    let assertion = &file["assertions"][0];
    assert_eq!(assertion["counterexample"]["trace"], serde_json::json!(["b"]));
    assert_eq!(assertion["more_counterexamples"][0]["trace"], serde_json::json!(["a", "b"]));
}

#[test]
fn each_limit_gives_unknown_and_names_a_growing_parameter() {
    for (flag, value, cause) in
        [("--timeout", "0.3", "time"), ("--max-states", "500", "state"), ("--max-memory", "60MiB", "memory")]
    {
        let (_, file) = report(&["check", "-", "--only", "2", flag, value], ENDLESS);
        let reason = file["assertions"][0]["reason"].as_str().unwrap();
        assert!(reason.contains(cause) && reason.contains("`n` of `UP`"), "{reason}");
    }
}

#[test]
fn a_search_that_spills_counts_the_same_states_and_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = [
        "check",
        "benches/models/phils.csp",
        "-D",
        "N=10",
        "--no-reduce",
        "--threads",
        "2",
        "--max-memory",
        "60MiB",
    ];
    assert_eq!(report(&arguments, "").0, 3);
    let (status, file) =
        report(&[&arguments[..], &["--spill", folder.path().to_str().unwrap()]].concat(), "");
    assert_eq!((status, &file["assertions"][0]["states"]), (0, &5_878_784.into()));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[cfg(unix)]
#[test]
fn a_signal_leaves_a_report_of_what_was_settled() {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::process::{Command, Stdio};
    for signal in ["INT", "TERM"] {
        let mut child = Command::new(env!("CARGO_BIN_EXE_cspcheck"))
            .args(["check", "-"])
            .env_remove("GITHUB_ACTIONS")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(ENDLESS.as_bytes()).unwrap();
        let mut out = BufReader::new(child.stdout.take().unwrap());
        let mut text = String::new();
        out.read_line(&mut text).unwrap();
        Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
        out.read_to_string(&mut text).unwrap();
        assert!(text.contains("interrupted") && text.ends_with("1 passed, 1 unknown\n"), "{text}");
        assert_eq!(child.wait().unwrap().code(), Some(3));
    }
}

#[test]
fn writing_graphs_and_comparing_them_agrees_with_check() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let script = "refinement_suites/models.csp";
    let processes = ["EXTERNAL", "INTERNAL", "FLEETING", "DIV", "a -> (SKIP |~| DIV)"];
    for (number, process) in processes.iter().enumerate() {
        assert_eq!(run(&["lts", script, process, "--output", &path(&format!("{number}.aut"))], "").status, 0);
        let small = path(&format!("{number}-small.aut"));
        assert_eq!(
            run(
                &["minimise", &path(&format!("{number}.aut")), "--compress", "normal", "--output", &small],
                ""
            )
            .status,
            0
        );
    }
    for (one, other) in
        (0..processes.len()).flat_map(|one| (0..processes.len()).map(move |other| (one, other)))
    {
        for model in ["T", "F", "FD"] {
            let direct = run(
                &["check", script, "--assert", &format!("{} [{model}= {}", processes[one], processes[other])],
                "",
            )
            .status;
            let compared = run(
                &[
                    "compare",
                    &path(&format!("{one}-small.aut")),
                    &path(&format!("{other}.aut")),
                    "--model",
                    model,
                ],
                "",
            )
            .status;
            assert_eq!(direct, compared, "{} [{model}= {}", processes[one], processes[other]);
        }
    }
}

#[test]
fn aldebaran_files_are_read_as_other_tools_write_them() {
    let text =
        "\u{feff}des (2, 4, 3)\r\n(2, i, 1)\r\n(1, \"tau\", 0)\r\n(0, \"send(1, 2)\", 2)\r\n(0, bare, 0)";
    assert_eq!(
        run(&["minimise", "-", "--compress", "bbisim"], text).out,
        "des (0,2,1)\n(0,\"send(1, 2)\",0)\n(0,\"bare\",0)\n"
    );
    let ran = run(&["minimise", "-"], "des (0, 2, 2)\n(0, a, 1)\n(1, b, 2)\n");
    assert!(
        ran.status == 2 && ran.err.contains("-:3:1") && ran.err.contains("state 2 is out of range"),
        "{}",
        ran.err
    );
    let ran = run(&["lts", "-", "i -> STOP"], "channel i");
    assert!(ran.status == 2 && ran.out.is_empty() && ran.err.contains("`i`"), "{}", ran.err);
    let dot = run(&["lts", "-", "c.\"x\" -> STOP", "--format", "dot"], "channel c : {\"x\"}").out;
    assert!(dot.contains(r#"0 -> 1 [label="c.\"x\""];"#), "{dot}");
}
