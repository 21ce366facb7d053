//! Temporal assertions and `bounds`, as a user meets them.

mod common;

use common::{report, run, verdicts};
use serde_json::{Value, json};

const SCRIPT: &str = "
transparent normal
N = 2
channel req, ack, tock, a, b, h
channel c : {0..3}
SERVER = req -> tock -> (ack -> SERVER |~| tock -> ack -> SERVER) [] tock -> SERVER
A = a -> A
B = b -> B
H = h -> H
TOGGLE = a -> OFF [] b -> TOGGLE
OFF = b -> c.0 -> TOGGLE
FLICKER = a -> FLICKER [] b -> b -> FLICKER
COUNT(n) = n < 3 & c.n -> COUNT(n + 1) [] a -> COUNT(0)
UP(n) = a -> UP(n + 1) [] b -> STOP
DONE(x) = STOP
PICK = a -> DONE(true) [] b -> DONE(false)
";

fn check(claims: &[&str], options: &[&str]) -> Value {
    let claims: String = claims.iter().map(|claim| format!("assert {claim}\n")).collect();
    report(&[&["check", "-"], options].concat(), format!("{SCRIPT}{claims}")).1
}

/// Each line is a verdict and a claim.
fn expect(table: &str) {
    let (expected, claims): (Vec<&str>, Vec<&str>) =
        table.lines().filter_map(|line| line.trim().split_once(' ')).unzip();
    let file = check(&claims, &["--timeout", "20"]);
    assert_eq!(verdicts(&file).len(), claims.len(), "{file:#}");
    for ((found, expected), claim) in verdicts(&file).into_iter().zip(expected).zip(claims) {
        assert_eq!(found, expected, "{claim}");
    }
}

fn text(claim: &str) -> String {
    let ran = run(&["check", "-"], format!("{SCRIPT}assert {claim}\n"));
    ran.out + &ran.err
}

#[test]
fn hidden_steps_are_not_positions() {
    expect(
        r#"
        pass (h -> a -> h -> b -> STOP) \ {h} |= LTL: "[a] & X [b] & X X G deadlock"
        pass a -> SKIP |= LTL: "X [✓] & X X deadlock"
        pass a -> DIV |= LTL: "X G not ([a] or deadlock)"
        fail A |~| B |= LTL: "e(a)"
        pass A |~| B |= CTL: "e(a) & e(b)"
        pass A |~| B |= MU: "<a> [b] false && <b> true"
        fail A ||| (H \ {h}) |= LTL: "F [a]"
        pass A ||| (H \ {h}) |= CTL: "AG EF [a]"
        pass not SERVER |= LTL: "G F [req]"
        pass (h -> A [] B) \ {h} |= LTL: "G [a]" :[tau priority]: {b}
        pass normal(A |~| B) |= LTL: "not (e(a) & e(b))"
        "#,
    );
}

#[test]
fn fairness_rules_runs_out() {
    expect(
        r#"
        fail A ||| B |= LTL: "GF [a]"
        pass A ||| B |= LTL: "WF(a) => GF [a]"
        pass A ||| B |= LTL: "WEF => GF [a] & GF [b]"
        pass A ||| B |= CTL: "WCF => AG AF [a]"
        fail FLICKER |= LTL: "WF(a) => GF [a]"
        pass FLICKER |= LTL: "SF(a) => GF [a]"
        pass FLICKER |= PATTERN: "SEF => a responds to b"
        fail FLICKER |= LTL: "SCF => GF [a]"
        fail FLICKER [| {a} |] A |= LTL: "WCF => GF [a]"
        pass FLICKER [| {a} |] A |= LTL: "SCF => GF [a]"
        pass A ||| (H \ {h}) |= LTL: "WCF => GF [a]"
        pass req -> (A ||| B) |= LTL: "WCF => GF [a]"
        pass (A ||| B) /\ req -> STOP |= LTL: "WCF => F [req]"
        "#,
    );
}

#[test]
fn at_sees_named_states() {
    expect(
        r#"
        pass PICK |= LTL: "[a] <=> X at(DONE(true))"
        pass PICK |= LTL: "X at(DONE) & not at(DONE(_))"
        pass COUNT(0) |= CTL: "AG(at(COUNT(N)) => e(c.2))"
        pass COUNT(0) |= CTL: "AG(at(COUNT(N + 1)) <=> not e(c))"
        fail COUNT(0) |= LTL: "G not at(COUNT(n) | n > 2)"
        pass COUNT(0) ||| B |= MU: "[c.0 . b* . c.1 . b*] at(COUNT(2))"
        pass (TOGGLE ||| H) /\ req -> STOP |= LTL: "G([req] => X G not at(TOGGLE))"
        pass TOGGLE |= CTL: "AG EF at(TOGGLE)"
        "#,
    );
}

#[test]
fn patterns_mean_what_they_say() {
    expect(
        r#"
        pass SERVER |= PATTERN: "never ack between req and tock"
        pass SERVER |= PATTERN: "eventually tock between req and ack"
        fail SERVER |= PATTERN: "eventually tock between ack and req"
        fail SERVER |= PATTERN: "eventually req globally"
        pass SERVER |= PATTERN: "req precedes ack"
        fail SERVER |= PATTERN: "ack precedes req"
        pass SERVER |= PATTERN: "ack responds to req"
        fail SERVER |= PATTERN: "req responds to ack"
        pass a -> b -> STOP |= PATTERN: "never b between a and h"
        fail a -> b -> STOP |= PATTERN: "never b after a until h"
        fail a -> b -> h -> STOP |= PATTERN: "req responds to b between a and h"
        fail a -> b -> h -> STOP |= PATTERN: "req precedes b after a until h"
        pass SERVER |= PATTERN: "ack within 2 tock of req"
        fail SERVER |= PATTERN: "ack within 1 tock of req"
        pass SERVER |= PATTERN: "ack within 1000000000000 tock of req"
        pass SERVER |= PATTERN: "at least 1 tock between req and ack"
        fail SERVER |= PATTERN: "at least 2 tock between req and ack"
        pass SERVER |= PATTERN: "tock never stops"
        fail tock -> A |= PATTERN: "tock never stops"
        pass SERVER |= PATTERN: "never only tock"
        fail a -> RUN({tock}) |= PATTERN: "never only tock"
        pass COUNT(0) |= PATTERN: "never (at(COUNT(0)) & [c.1])"
        "#,
    );
    assert!(text(r#"SERVER |= PATTERN: "ack responds to req""#).contains("G([req] => F [ack])"));
}

#[test]
fn ltl_needs_only_part_of_the_graph() {
    expect(
        r#"
        fail UP(0) |= LTL: "G not [b]"
        pass UP(0) |= LTL: "[a, b]"
        fail ||| i : {1..40} @ TOGGLE |= LTL: "G not [c]"
        fail a -> c!(3 + N) -> STOP [] B |= LTL: "F [a]"
        error a -> c!(3 + N) -> STOP [] B |= LTL: "G not [h]"
        error a -> c!(3 + N) -> STOP [] B |= CTL: "EF [a]"
        "#,
    );
    for claim in [r#"UP(0) |= LTL: "G not [h]""#, r#"UP(0) |= CTL: "AG true""#, r#"UP(0) |= MU: "true""#] {
        assert_eq!(verdicts(&check(&[claim], &["--max-states", "1000"])), ["unknown"]);
    }
}

#[test]
fn runs_are_shown() {
    for (claim, expected) in [
        (
            r#"SERVER |= LTL: "G([ack] => F [req])""#,
            "After <req, tock, ack> the process repeats <tock> for ever",
        ),
        (r#"PICK |= LTL: "F [a]""#, "After <b> the process stops"),
        (r#"SERVER |= PATTERN: "ack within 1 tock of req""#, "After <req, tock, tock> it is decided"),
        (r#"COUNT(0) |= CTL: "EF at(COUNT(2))""#, "The trace is <c.0, c.1>"),
        (r#"PICK |= MU: "[true* . b] <true* . a> true""#, "The trace is <b>"),
    ] {
        assert!(text(claim).contains(expected), "{}", text(claim));
    }
}

#[test]
fn a_vacuous_pass_is_warned_of() {
    for (claim, expected) in [
        (r#"SERVER |= PATTERN: "ack responds to a""#, "`[a]` never happens"),
        (r#"SERVER |= PATTERN: "req precedes a""#, "`[a]` never happens"),
        (r#"SERVER |= CTL: "AG(e(a) => AF [ack])""#, "`e(a)` never happens"),
        (r#"SERVER |= MU: "[true* . a] <b> true""#, "`true* . a` never happens"),
        (r#"SERVER |= LTL: "[ack] => F [a]""#, "`[ack]` never happens at the start"),
        (r#"a -> (A |~| B) |= CTL: "AG not (at(B) & e(a))""#, "a hidden step can make `at(B)` true"),
    ] {
        assert!(text(claim).contains(expected), "{}", text(claim));
    }
    assert!(!text(r#"SERVER |= PATTERN: "ack responds to req""#).contains("warning"));
}

#[test]
fn mistakes_are_explained() {
    let deep = format!("LTL: \"{}true{}\"", "(".repeat(500), ")".repeat(500));
    for (property, expected) in [
        (r#"LTL: "G req""#, "write `[req]`"),
        (r#"LTL: "G [reg]""#, "did you mean `req`?"),
        (r#"LTL: "G [c.true]""#, "`Bool`"),
        (r#"LTL: "AG [a]""#, "belong to CTL"),
        (r#"LTL: "G F [a] & WF(a)""#, "fairness comes first"),
        (r#"LTL: "at(N)""#, "`at` needs the name of a process"),
        (r#"LTL: "at(COUNT(1, 2))""#, "expected"),
        (r#"LTL: """#, "expected a formula"),
        (r#"CTL: "AG F [a]""#, "needs `A` or `E`"),
        (r#"MU: "mu X. !X""#, "negated inside its own fixpoint"),
        (r#"MU: "<c.a> true""#, "put spaces round the dot"),
        (r#"MU: "<a> X""#, "no `mu` or `nu` binds `X`"),
        (r#"MU: "<!(a . b)> true""#, "applies to single events"),
        (r#"PATTERN: "a follows b""#, "patterns read like"),
        (r#"PCTL: "true""#, "`LTL`, `CTL`, `MU` or `PATTERN`"),
        (&deep, "too large"),
    ] {
        let said = text(&format!("A |= {property}"));
        assert!(said.contains(expected), "{said}");
    }
}

#[test]
fn bounds_count_ticks() {
    let bounds = |from, to| report(&["bounds", "-", "SERVER", "--from", from, "--to", to], SCRIPT);
    let (status, file) = bounds("req", "ack");
    assert_eq!((status, &file["assertions"][0]["bounds"]), (0, &json!({ "least": 1, "greatest": 2 })));
    let ran = run(&["bounds", "-", "SERVER", "--from", "ack", "--to", "req"], SCRIPT);
    assert!(ran.out.contains("unbounded") && ran.out.contains("repeats <tock> for ever"), "{}", ran.out);
    assert_eq!(verdicts(&bounds("a", "ack").1), ["fail"]);
}

#[test]
fn a_sequential_operand_beside_a_network_is_credited_with_its_steps() {
    let script = r#"channel work : {0, 1}
channel stop, tock
T(i) = work.i -> T(i) [] tock -> T(i)
NET = T(0) [| {tock} |] T(1)
ALARM = stop -> STOP [] tock -> ALARM
assert NET /+ {tock} +\ ALARM |= LTL: "WCF => F [stop]"
assert NET /+ {tock} +\ ALARM |= LTL: "SCF => F [stop]"
assert NET /\ stop -> STOP |= LTL: "WCF => F [stop]"
assert (T(0) [| {} |] SKIP) /\ stop -> STOP |= LTL: "WCF => F [stop]"
assert (T(0) ||| SKIP) /\ stop -> STOP |= LTL: "WCF => F [stop]""#;
    assert_eq!(common::checked(script), "fail fail pass pass pass");
}

#[test]
fn built_in_constants_in_at_are_values() {
    let script = r#"channel a
P(on, S) = a -> P(on, S)
assert P(False, {}) |= LTL: "at(P(True, _))"
assert P(False, {}) |= LTL: "at(P(_, Events))"
assert P(False, {a}) |= LTL: "at(P(False, Events))""#;
    assert_eq!(common::checked(script), "fail fail pass");
}

#[test]
fn a_scope_can_open_and_close_on_one_event() {
    let script = r#"channel tock, boom
P = tock -> boom -> P
assert P |= PATTERN: "never boom between tock and tock"
assert P |= PATTERN: "never boom after tock until tock"
assert boom -> RUN({tock}) |= PATTERN: "never boom between tock and tock""#;
    assert_eq!(common::checked(script), "fail fail pass");
}

#[test]
fn a_formula_that_prob_groups_otherwise_is_warned_of() {
    let check = |formula| {
        let script = format!("channel a\nP = a -> P\nassert P |= LTL: \"{formula}\"");
        common::run(&["check", "-", "--deny-warnings"], script)
    };
    for formula in ["true or false & false", "false => false => false", "[a] U [a] U e(a)"] {
        let ran = check(formula);
        assert!(ran.status != 0 && (ran.out + &ran.err).contains("ProB reads it as"), "{formula}");
    }
    assert_eq!(check("true or (false & false)").status, 0);
}

#[test]
fn pragmas_are_checked_last_and_as_prob_reads_them() {
    let script = r#"channel c : {0, 1}.{0, 1}
MAIN = c.1.0 -> MAIN
{-# assert_ltl "true or false & false" "grouped to the left" #-}
{-# assert_ltl "G [c._.0]" #-}
{-# assert_ltl "F [c._.1]" #-}
{-# assert_ctl "AG e(c.1._)" #-}
channel k : {0, 1}.{0, 1}.{0, 1}
{-# assert_ltl "G not [k._.1._]" #-}
assert MAIN :[deadlock free]"#;
    assert_eq!(common::checked(script), "pass fail pass fail pass pass");
}
