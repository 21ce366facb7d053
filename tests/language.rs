//! Values, files as people save them, and input meant to break the front end.

mod common;

use std::fs;

use common::{report, run, verdicts};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn value(script: &str, expression: &str) -> String {
    let ran = run(&["eval", "-", "--", expression], script);
    if ran.status == 2 && ran.err.starts_with("error") {
        "error".to_owned()
    } else {
        ran.out.trim_end().to_owned()
    }
}

/// The table holds what libcspm, FDR's own evaluator, gives.
#[test]
fn expressions_have_the_values_that_fdr_gives() {
    for row in include_str!("expressions/values.tsv").lines().skip(1) {
        let (expression, expected) = row.split_once('\t').unwrap();
        assert_eq!(value(include_str!("expressions/prelude.csp"), expression), expected, "{expression}");
    }
}

#[test]
fn the_corners_of_the_language() {
    let script = "datatype T = Leaf | Node.T.{0, 1}.T\nsubtype Inner = Node\nchannel c : Int.Bool\nf(Node.x.y) = y\nones = <1>^ones";
    for (expression, expected) in [
        ("f(Node.Leaf.1.Leaf)", "1.Leaf"),
        ("member(Leaf, Inner)", "false"),
        ("member(c.7.true, diff(Events, {| c.8 |}))", "true"),
        ("diff({1..}, {1}) == {2..}", "true"),
        ("{x.. | x <- {1, 5}} == {1..}", "true"),
        ("card(union(Bool, Bool))", "2"),
        ("(| |) == emptyMap", "true"),
        ("(| 1 => 0 |) < (| 1 => 1 |)", "true"),
        ("ones == <>", "false"),
        ("\"a\\\\b\\n\"", "\"a\\\\b\\n\""),
        ("card(T)", "error"),
        ("let x = x + 1 within x", "error"),
        ("4611686018427387904 * 2", "error"),
        ("(-9223372036854775807 - 1) / -1", "error"),
    ] {
        assert_eq!(value(script, expression), expected, "{expression}");
    }
}

#[test]
fn a_script_means_the_same_however_it_was_saved() {
    let clean = fs::read_to_string("csp_models/occam_abstraction.csp").unwrap();
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(bytes).collect();
    let variants: [Vec<u8>; 7] = [
        clean.replace('\n', "\r\n").into(),
        format!("\u{feff}{clean}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        [b"-- caf\xe9 \x93quoted\x94\n", clean.as_bytes()].concat(),
        clean.replace(' ', "\t").into(),
        clean.trim_end().into(),
    ];
    for variant in variants {
        assert_eq!(verdicts(&report(&["check", "-"], variant).1), ["pass"; 5]);
    }
}

#[test]
fn includes_are_found_from_either_file_and_cycles_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let path = folder.path().join("modèles à voir").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path.to_str().unwrap().to_owned()
    };
    write("lib/near.csp", "x = 1");
    write("far.csp", "y = 2");
    write("lib/both.csp", "include \"near.csp\"\ninclude \"far.csp\"");
    assert_eq!(run(&["eval", &write("main.csp", "include \"lib\\both.csp\""), "x + y"], "").out, "3\n");
    let (status, file) = report(&["typecheck", &write("self.csp", "include \"./self.csp\"")], "");
    assert!(status == 2 && file["errors"][0]["message"].as_str().unwrap().contains("includes itself"));
}

#[test]
fn deep_and_wide_input_is_handled_or_refused() {
    let check = |definition: String| {
        run(&["check", "-"], format!("channel a\n{definition}\nassert RUN({{a}}) [T= P")).status
    };
    assert_eq!(check(format!("P = {}STOP", "a -> ".repeat(20_000))), 0);
    assert_eq!(check(format!("P = {}STOP", "a -> STOP [] ".repeat(20_000))), 0);
    assert_eq!(check(format!("P = {}STOP", "if false then P else ".repeat(5_000))), 0);
    assert_eq!(check(format!("P = {}STOP{}", "(".repeat(100_000), ")".repeat(100_000))), 2);
    assert_eq!(check(format!("P = {}STOP", "let x = 1 within ".repeat(100_000))), 2);
    assert_eq!(check("P = Q(0)\nQ(n) = a -> STOP [] Q(n + 1)".to_owned()), 2);
    let doubling: String = (0..40).map(|n| format!("f{}(x) = f{n}(f{n}(x))\n", n + 1)).collect();
    assert_eq!(check(format!("f0(x) = (x, x)\n{doubling}P = STOP")), 2);
    assert_eq!(check("module M(x)\nexports\ninstance I = M(x)\nendmodule\nP = STOP".to_owned()), 2);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1978), failure_persistence: None, ..ProptestConfig::with_cases(100) })]

    #[test]
    fn a_damaged_script_never_crashes(edits in prop::collection::vec(any::<(prop::sample::Index, prop::sample::Index)>(), 1..4)) {
        let mut words: Vec<&str> = include_str!("../refinement_suites/operators.csp").split_inclusive(|letter: char| !letter.is_alphanumeric()).collect();
        for (to, from) in edits {
            let (to, from) = (to.index(words.len()), from.index(words.len()));
            words[to] = words[from];
        }
        let ran = run(&["check", "-", "--max-states", "2000"], words.concat());
        prop_assert!(ran.status <= 3 && ran.err.is_empty(), "{}", ran.err);
    }
}

#[test]
fn a_call_through_a_generic_function_is_still_that_call() {
    let script = r#"channel job
WORKER(i) = job -> STOP
image(f, S) = {f(x) | x <- S}
apply(f)(x) = f(x)
assert job -> STOP [T= ||| P : image(WORKER, {1, 2}) @ P
assert job -> STOP [T= ||| P : {apply(WORKER)(1), apply(WORKER)(2)} @ P
assert job -> STOP [T= ||| P : {apply(WORKER)(1), WORKER(1)} @ P
assert apply(WORKER)(1) |= LTL: "G not at(WORKER(1))""#;
    assert_eq!(common::checked(script), "fail fail pass fail");
}

#[test]
fn a_constructor_is_a_value() {
    let script = "datatype Row = North.{0..2} | South.{0..2} | Aisle
channel go : Row
Any(row) = [] n : {0..2} @ go.row.n -> STOP
along(row.n) = row.((n + 1) % 3)
along(_) = Aisle
assert go.South?n -> STOP [FD= Any(South)
assert go.South?n -> STOP [FD= Any(North)
assert go.North.1 -> go.Aisle -> STOP [FD= go.along(North.0) -> go.along(Aisle) -> STOP";
    assert_eq!(common::checked(script), "pass fail pass");
}

#[test]
fn the_first_clause_that_matches_is_taken_among_many() {
    let clauses =
        |range: std::ops::Range<u32>| String::from_iter(range.map(|n| format!("f({n}, 0) = {n}\n")));
    let script = format!(
        "channel c : {{0..999}}\n{}f(_, 1) = 777\n{}f(5, _) = 888\nf(n, _) = n + 500\n\
         assert c.5 -> c.777 -> c.888 -> c.60 -> c.700 -> STOP [FD= \
         c.f(5, 0) -> c.f(5, 1) -> c.f(5, 2) -> c.f(60, 0) -> c.f(200, 0) -> STOP",
        clauses(0..50),
        clauses(50..100)
    );
    assert_eq!(common::checked(&script), "pass");
}

#[test]
fn chase_sees_normal_and_every_hidden_step() {
    let script = "channel a, b, h
channel c : {0..499999}
transparent normal
external chase
WIDE = chase((h -> (c?_ -> STOP [] h -> a -> STOP)) \\ {h} ||| STOP)
assert chase(normal(a -> STOP |~| b -> STOP)) :[has trace [T]]: <a>
assert chase(normal(a -> STOP |~| b -> STOP)) :[has trace [T]]: <b>
assert WIDE :[has trace [T]]: <c.7>
assert WIDE :[has trace [T]]: <a>
assert WIDE [FD= c.7 -> STOP
assert WIDE [FD= a -> STOP";
    assert_eq!(common::checked(script), "pass pass fail pass fail pass");
}

#[test]
fn many_clauses_match_by_constructor_and_stay_lazy() {
    let each = |text: fn(u32) -> String| String::from_iter((1..30).map(text));
    let script = format!(
        "datatype D = C0.Bool{}\nchannel c : {{0..99}}\n{}f(_) = 0\nendless(n) = endless(n + 1)\ng(0, _) = 7\n{}g(_, _) = 8\n\
         flip(head.x) = head.(not x)\n\
         assert c.9 -> c.0 -> c.7 -> c.8 -> STOP [FD= \
         c.f(flip(C9.false)) -> c.f(C9.false) -> c.g(0, endless(0)) -> c.g(50, endless(0)) -> STOP",
        each(|n| format!(" | C{n}.Bool")),
        each(|n| format!("f(C{n}.x) = if x then {n} else 0\n")),
        each(|n| format!("g({n}, {n}) = 1\n")),
    );
    assert_eq!(common::checked(&script), "pass");
}

#[test]
fn a_datatype_of_many_constructors_knows_its_members() {
    let constructors = String::from_iter((1..40).map(|n| format!(" | C{n}.{{0..999}}")));
    let script = format!(
        "datatype D = C0{constructors}\nsubtype S = C0{}\nchannel a\n\
         assert a -> STOP [FD= (card(D) == 39001 and member(C7.5, S) and member(C0, S) and not member(C7.0, S)) & a -> STOP",
        constructors.replace("0..", "1..")
    );
    assert_eq!(common::checked(&script), "pass");
}

#[test]
fn a_built_in_module_keeps_the_functions_that_a_script_hides() {
    let script = r#"include "cspcheck-automata.csp"
channel error, show, set, tock
at(_) = TA::Urgent({TA::Edge(TA::Always, error, {}, 0)})
assert RUN({error}) [FD= TA::Network(<TA::Automaton("a", 0, at)>, tock)"#;
    assert_eq!(common::checked(script), "pass");
}
