//! Processes with data that are too large for the interpreter, or have inputs that cannot be listed.

mod common;

use common::{report, verdicts};

/// The limit on memory stops a check that lists or stores far too much.
fn check(script: &str) -> Vec<String> {
    let (_, file) = report(&["check", "-", "--max-memory", "1GiB"], script);
    verdicts(&file).into_iter().map(str::to_owned).collect()
}

#[test]
fn a_restricted_input_lists_only_its_own_set() {
    let script = "channel c : Int
channel t
CELL(x) = c?y -> CELL(y)
P(n) = c?x:{0..20} -> t -> P(n + 1) [] c?x:{10..30} -> t -> P(n + 1)
assert RUN({t}) [T= (P(0) [| {t} |] t -> t -> STOP) \\ {| c |}
assert RUN({t, c.x | x <- {0..30}}) [T= CELL(0) [| {| c |} |] (P(0) [| {t} |] t -> STOP)
assert RUN({t, c.x | x <- {0..29}}) [T= CELL(0) [| {| c |} |] (P(0) [| {t} |] t -> STOP)";
    assert_eq!(check(script), ["pass", "pass", "fail"]);
}

#[test]
fn the_part_of_a_channel_that_a_partner_fixes_is_not_listed() {
    let script = "datatype Message = Request.Int | Done
channel c : {0, 1}.Int
channel m : Message
P(i) = c.i?x -> P(1 - i)
ANY = c?i?x -> ANY
SERVER = m?x -> SERVER
Q = c.0.5 -> c.1.7 -> Q
assert P(0) [| {| c.0, c.1 |} |] Q :[deadlock free]
assert ANY [| {| c.0, c.1 |} |] Q :[deadlock free]
assert RUN({m.Done, m.Request.1}) [T= SERVER [| {| m.Request |} |] m.Request.1 -> STOP
assert RUN({m.Request.1}) [T= SERVER [| {| m.Request |} |] m.Request.1 -> STOP";
    assert_eq!(check(script), ["pass", "pass", "pass", "fail"]);
}

#[test]
fn an_input_that_cannot_be_listed_is_no_divergence() {
    let script = "channel c : Int
channel t, u
P(n) = t -> t -> c?x -> u -> P(x)
assert (P(0) [| {u} |] u -> STOP) \\ {| c, t |} :[divergence free]";
    assert_eq!(check(script), ["error"]);
}

#[test]
fn compiled_code_stays_lazy() {
    for next in [
        "head(<i | i <- <n + 1..>, i % 7 != 0>)",
        "head(<i | i <- <n + 1..1000000>, i % 7 != 0>)",
        "head(<i | i <- <n..>, i == n + 1>)",
        "choose(n >= 0, n + 1, card({i | i <- {0..99999}, j <- {0..99999}, i + j + n < 0}))",
        "n + 1 + 0 * sum(n % 5)",
        "if member(n + 5, {n..n + 500000}) then n + 1 else 0",
    ] {
        let script = format!(
            "channel a : {{0..9}}
choose(c, x, y) = if c then x else y
sum(n) = choose(n == 0, 0, n + sum(n - 1))
P(n) = a!(n % 10) -> P(({next}) % 9000)
assert P(0) :[deadlock free]"
        );
        assert_eq!(check(&script), ["pass"], "{next}");
    }
}
