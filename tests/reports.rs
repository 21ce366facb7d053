//! The formats that CI servers and browsers read.

mod common;

use std::io::Write;
use std::process::Command;

use common::{Folder, command, finish, report, run};
use serde_json::{Value, json};

const MARKUP: &str = "</script><img src=x>&]]>%0A##[error]";

fn script() -> String {
    format!(
        "channel a, b
channel say : {{\"{MARKUP}\"}}
P = say?x -> a -> b -> STOP
Q = a -> say?x -> b -> STOP
R = b -> a -> STOP
assert P [T= P
assert (P [| {{a, b}} |] R) \\ {{| say |}} :[deadlock free [F]]
assert a -> STOP [T= Q
assert P [T= 1 / 0 == 0 & P
"
    )
}

#[test]
fn one_run_writes_several_reports_and_prints_text() {
    let folder = Folder::with(&[
        ("my model.csp", "\ninclude \"inner.csp\""),
        ("inner.csp", &script()),
        ("out/r.xml", "old"),
    ]);
    let ran = folder.run(&[
        "check",
        "my model.csp",
        "gone, é.csp",
        "--report",
        "junit=out/r.xml",
        "--report",
        "sarif=out/r.sarif",
    ]);
    assert!(
        ran.status == 2 && ran.out.ends_with("1 passed, 2 failed, 1 in error, 1 file did not load\n"),
        "{}",
        ran.out
    );
    assert_eq!(folder.path().join("out").read_dir().unwrap().count(), 2);
    let xml = folder.read("out/r.xml");
    assert!(
        xml.contains(r#"failures="2" errors="2""#) && xml.contains("&lt;img") && !xml.contains("<img"),
        "{xml}"
    );
    let sarif: Value = serde_json::from_str(&folder.read("out/r.sarif")).unwrap();
    let brief = |result: &Value| {
        let place = &result["locations"][0]["physicalLocation"];
        json!([result["ruleId"], place["artifactLocation"]["uri"], place["region"]["startLine"]])
    };
    assert_eq!(
        sarif["runs"][0]["results"].as_array().unwrap().iter().map(brief).collect::<Value>(),
        json!([
            ["fail", "inner.csp", 7],
            ["fail", "inner.csp", 8],
            ["error", "inner.csp", 9],
            ["error", "gone%2C%20%C3%A9.csp", 1]
        ])
    );
}

#[test]
fn github_gets_annotations_and_no_commands_from_the_script() {
    let folder = Folder::with(&[("m.csp", &script())]);
    let on_github = |format| {
        finish(
            command()
                .current_dir(folder.path())
                .env("GITHUB_ACTIONS", "true")
                .args(["check", "m.csp", "--format", format]),
        )
    };
    let text = on_github("text").out;
    let (commands, log): (Vec<&str>, Vec<&str>) = text.lines().partition(|line| line.starts_with("::"));
    assert!(
        commands.len() == 3
            && commands[1].starts_with("::error file=m.csp,line=8,")
            && commands[1].contains("%250A"),
        "{text}"
    );
    assert!(!log.concat().contains("##["));
    let ran = on_github("json");
    assert!(serde_json::from_str::<Value>(&ran.out).is_ok() && ran.err.starts_with("::error"));
}

#[test]
fn a_pass_that_means_little_gets_a_warning() {
    let cases = [
        ("AB [T= STOP", "does nothing"),
        ("AB [T= AB [| {a, b} |] b -> a -> STOP", "does nothing"),
        ("AB [T= a -> STOP", "can: b"),
        ("AB [| {a, b} |] RUN({a}) :[divergence free]", "waits for: b"),
        ("AB [T= AB", ""),
        ("STOP [T= AB \\ {a, b}", ""),
        ("CHAOS(Events) [T= AB", ""),
        ("c!0 -> STOP [| {|c|} |] c?x -> STOP :[divergence free]", ""),
    ];
    for (claim, words) in cases {
        let script = format!("channel a, b\nchannel c : {{0, 1}}\nAB = a -> b -> AB\nassert {claim}");
        let (status, file) = report(&["check", "-"], script.as_str());
        let warnings = &file["assertions"][0]["warnings"];
        assert!(
            status == 0
                && warnings
                    .get(0)
                    .map_or(words.is_empty(), |first| !words.is_empty() && first.to_string().contains(words)),
            "{claim}: {warnings}"
        );
        assert_eq!(run(&["check", "-", "--deny-warnings"], script).status, i32::from(!words.is_empty()));
    }
}

/// Presses the controls of the first diagram, and writes down what each press shows.
const VISITOR: &str = r#"<script>
const run = document.querySelector(".run");
const text = (selector) => [...run.querySelectorAll(selector)].map((node) => node.textContent).join("|");
const press = (name) => [...run.querySelectorAll("button")].find((button) => button.textContent === name).click();
const seen = [text("output")];
press("Start");
seen.push(text("output"), text("tr:nth-child(3) td"));
press("Next");
seen.push(text(".moved td:nth-child(3)"), text(".current title"));
run.querySelector("input[type=checkbox]").click();
seen.push(run.querySelectorAll(".step").length, document.images.length, document.querySelectorAll(".waits svg").length);
seen.push(document.body.textContent.includes("img src=x"));
document.body.replaceChildren(JSON.stringify(seen));
</script>"#;

#[test]
fn the_html_report_can_be_stepped_through_in_a_browser() {
    let folder = Folder::with(&[("m.csp", &script())]);
    folder.write("r.html", &(folder.run(&["check", "m.csp", "--format", "html"]).out + VISITOR));
    let flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--user-data-dir=profile",
        "--dump-dom",
    ];
    let browse = |name| {
        Command::new(name)
            .current_dir(folder.path())
            .args(flags)
            .arg(folder.path().join("r.html"))
            .output()
            .ok()
    };
    let Some(output) = ["chromium", "chromium-browser"].into_iter().find_map(browse) else {
        // Written past the harness, which would hide it.
        return writeln!(
            std::io::stderr(),
            "skipped: the HTML report was not tried, as chromium is not on PATH"
        )
        .unwrap();
    };
    let page = String::from_utf8(output.stdout).unwrap();
    let seen: Value =
        serde_json::from_str(page.split_once("<body>").unwrap().1.split_once("</body>").unwrap().0).unwrap();
    assert_eq!(seen[0], "after step 1 of 1");
    assert_eq!(seen[1], "after step 0 of 1");
    assert_eq!(seen[2], "R|R|{b}|m.csp:5R = b -&gt; a -&gt; STOP");
    assert_eq!(seen[3], "{a}");
    assert!(seen[4].as_str().unwrap().starts_with("1 τ (say."), "{seen}");
    assert_eq!(seen.as_array().unwrap()[5..], [json!(0), json!(0), json!(1), json!(true)]);
}

#[test]
fn the_cycle_of_waiting_is_the_one_that_holds_up_the_others() {
    let script = "channel ab, bc, ca, ax, p, q
        A = ab -> ca -> A [] ax -> A
        B = bc -> ab -> B
        C = ca -> bc -> C
        X = p -> q -> ax -> X
        Y = q -> p -> Y
        assert ((A [| {ab} |] B) [| {bc, ca} |] C) [| {ax} |] (X [| {p, q} |] Y) :[deadlock free]";
    let out = run(&["check", "-"], script).out;
    assert!(out.contains("waiting:\n      X  waits for Y  on p\n      Y  waits for X  on q\n"), "{out}");
}

#[test]
fn a_profile_is_given_only_when_asked_for() {
    let script = "channel a\nP = a -> P\nassert P [T= P";
    let plain = &report(&["check", "-"], script).1["assertions"][0];
    assert!(plain["phases"]["compiling"].is_number() && plain["phases"]["searching"].is_number());
    assert!(plain.get("profile").is_none() && !run(&["check", "-"], script).out.contains("Time by phase:"));
    assert!(report(&["check", "-", "--profile"], script).1["assertions"][0]["profile"].is_array());
    for arguments in [&["check", "-", "--profile"][..], &["deadlock", "-", "P", "--profile"]] {
        let text = run(arguments, script).out;
        assert!(text.contains("Time by phase:") && text.contains(" s  compiling\n"), "{text}");
    }
}

#[test]
fn chased_steps_hang_from_the_step_before_them() {
    let arguments = ["check", "tests/scripts/counterexamples/calls_and_chases.csp", "--only", "SPY"];
    let found = &report(&arguments, "").1["assertions"][0]["counterexample"];
    assert_eq!(found["trace"], json!(["hear"]));
    assert_eq!(found["steps"].as_array().unwrap().len(), 1);
    let chased = &found["steps"][0]["chased"];
    assert_eq!([&chased[0]["event"], &chased[1]["event"]], ["infer", "deduce"]);
    assert_eq!(chased[0]["parties"][0]["call"], "KNOWN");
    let page = run(&[&arguments[..], &["--format", "html"]].concat(), "").out;
    assert_eq!(page.matches(r#""chased":true"#).count(), 2);
}
