//! Programs of tasks, where the random ones do not reach. tests/scripts/tasks has the reports.

mod common;

use common::Folder;

#[test]
fn each_mistake_is_named() {
    let deep = format!("task t {{ x = {}1; }}", "(".repeat(100_000));
    let long = format!("task t {{ x = 1{}; }}", " + 1".repeat(100_000));
    let doubling =
        String::from_iter((0..40).map(|n| format!("void f{n}() {{ f{m}(); f{m}(); }}", m = n + 1)))
            + "void f40() {} task t { f0(); }";
    let locals = format!("task t {{ {} }}", String::from_iter((0..4000).map(|n| format!("bool b{n};"))));
    let cases = [
        ("", "the program has no task"),
        ("task t { x = 1 }", "expected `;`"),
        ("task t { x = 1;", "expected `}`, and found the end"),
        ("/* task t {}", "this comment has no end"),
        ("#define N 3", "there is no preprocessor"),
        ("task t { x == 1; }", "a statement must assign, call or declare something"),
        ("task t { lokc(m); }", "did you mean `lock`?"),
        ("task t { lock(x); }", "`lock` takes a mutex"),
        ("task t { m = 1; }", "`m` is no variable"),
        ("task t { await(x == 1); }", "declare it `volatile`"),
        ("task t { x = lock(m); }", "`lock` has no value here"),
        ("task t { delay(1) within 2; }", "`within` goes only with"),
        ("task t { break; }", "this is not inside a loop"),
        ("task t[2] { id = 0; }", "`id` cannot be changed"),
        ("task t { atomic { x = 1; lock(m); } }", "waiting must come before"),
        ("task t { atomic { while (x) x--; } }", "no loop inside `atomic`"),
        ("task t {} interrupt i { lock(m); }", "an interrupt handler cannot wait"),
        ("task t { mask(t); }", "this is no interrupt"),
        ("void f() { f(); } task t { f(); }", "a function cannot call itself"),
        ("bool x; task t {}", "`x` is declared twice"),
        ("int(0..3) y = 4; task t {}", "this is 4, and must be within 0..3"),
        ("bool y[x]; task t {}", "this must be a constant"),
        ("bool y[2] = {1, 0, 1}; task t {}", "has more values than elements"),
        ("int y; task t { y = y * y * y; }", "more than 64 bits"),
        ("task t[200] {} task u[200] {}", "more than 256 tasks"),
        ("task t {} assert LTL: \"G {y}\";", "`y` is not declared"),
        ("task t {} assert LTL: \"G ({x}\";", "t.tasks:2"),
        ("task t { x = 010; }", "cannot start with 0"),
        ("const bool B = 5; task t {}", "this is 5, and must be within 0..1"),
        ("task t {} interrupt i {} assert LTL: \"G not deadlock\";", "no one state shows a deadlock"),
        ("task t[2] {} assert LTL: \"F [t[2]]\";", "t.tasks:2"),
        (&locals, "more than 100 local variables"),
        (&deep, "nested more than 200 deep"),
        (&long, "nested more than 200 deep"),
        (&doubling, "more than 100000 parts"),
    ];
    for (text, message) in cases {
        let ran = Folder::with(&[("t.tasks", &format!("int(0..3) x; mutex m;\n{text}"))])
            .run(&["check", "t.tasks"]);
        assert!(ran.status == 2 && ran.out.contains(message), "{message}: {:.2000}", ran.out);
    }
}

#[test]
fn a_program_is_read_however_it_is_saved_and_its_model_can_be_checked_alone() {
    let text = std::fs::read_to_string("csp_models/tasks/peterson.tasks")
        .unwrap()
        .replace("Faulty = false", "Faulty = true");
    let verdicts = |name: &str, text: &str| {
        let ran = Folder::with(&[(name, text)]).run(&["check", name, "--format", "json"]);
        let document: serde_json::Value = serde_json::from_str(&ran.out).unwrap();
        common::verdicts(&document["files"][0])[..5].join(" ")
    };
    let model = Folder::with(&[("t.tasks", &text)]).run(&["translate", "t.tasks"]).out;
    let saved = [
        ("t.csp", model),
        ("t.TASKS", text.replace('\n', "\r")),
        ("t.tasks", format!("\u{feff}{}", text.replace('\n', "\r\n"))),
    ];
    for (name, text) in saved {
        assert_eq!(verdicts(name, &text), "pass pass fail pass fail", "{name}");
    }
}

#[test]
fn corners_of_the_language_mean_what_the_docs_say() {
    let flips = "volatile bool v, seen; task flip { while (true) v = !v; }";
    let operators =
        "const N = 1; volatile bool b; task A { while (true) delay(N); } task F[2] { b = id; delay(1); }";
    let cases = [
        ("task a {}", "1", "pass"),
        (
            "semaphore(1) s; const T = 2; task a { if (wait(s) within T + 1) {} else assert(false); }",
            "1",
            "fail",
        ),
        (
            "bool g[3] = {1}, h[2] = 1; task a { int(0..3) b[3] = {1}, c[2] = 2; assert(g[0] + g[1] + h[1] + b[0] + b[1] + c[1] == 5); }",
            "1",
            "pass",
        ),
        (
            &format!(
                r#"{flips} task look {{ while (true) if (v) seen = true; }} assert LTL: "SEF => F ({{seen}} & ({{v}} or {{!v}}))";"#
            ),
            "5",
            "fail",
        ),
        (
            &format!(
                r#"{flips} task work {{ seen = true; }} assert LTL: "WEF => F ({{seen}} & ({{v}} or {{!v}}))";"#
            ),
            "5",
            "pass",
        ),
        (&format!(r#"{operators} assert LTL: "WF(A) => G F{{N tock}} [A]";"#), "5", "pass"),
        (&format!(r#"{operators} assert CTL: "E[F [F[N]]] & not AX[F] false";"#), "5", "pass"),
        (
            &format!(r#"{operators} assert MU: "forall i : {{0..N}} . <true* . F.i> {{b || !b}}";"#),
            "5",
            "pass",
        ),
        (&format!(r#"{operators} assert PATTERN: "F[0] precedes A";"#), "5", "fail"),
    ];
    for (text, only, verdict) in cases {
        let ran = Folder::with(&[("t.tasks", text)]).run(&["check", "t.tasks", "--only", only]);
        assert!(ran.out.starts_with(verdict), "{text}\n{}", ran.out);
    }
}
