//! Random formulas, as text.

use proptest::prelude::*;
use proptest::sample::select;

/// Fills the `#`s of random templates with smaller formulas.
fn grown(
    leaves: &'static [&'static str],
    templates: &'static [&'static str],
    depth: u32,
) -> BoxedStrategy<String> {
    let leaf = select(leaves).prop_map(str::to_owned);
    let fill = |(template, a, b): (&str, String, String)| template.replacen('#', &a, 1).replacen('#', &b, 1);
    let larger = move |inner: BoxedStrategy<String>| (select(templates), inner.clone(), inner).prop_map(fill);
    larger(leaf.prop_recursive(depth, 16, 2, larger).boxed()).boxed()
}

const ATOMS: &[&str] = &[
    "[a]",
    "[b]",
    "[a, c]",
    "not [b]",
    "e(a)",
    "e(b)",
    "e(not a)",
    "at(P)",
    "not at(P)",
    "deadlock",
    "true",
];

#[rustfmt::skip]
const FAIRNESS: &[&str] = &[
    "", "", "", "WF(a) =>", "SF(a) =>", "WF(a, b) & SF(c) =>", "SF(a) & SF(b) =>", "WEF =>", "SEF =>", "WCF =>",
    "SCF =>", "WCF & SF(b) =>", "SCF & WEF =>",
];

fn fair(formula: BoxedStrategy<String>) -> impl Strategy<Value = String> {
    (select(FAIRNESS), formula).prop_map(|(fairness, formula)| format!("{fairness} {formula}"))
}

pub fn unfair_ltl() -> BoxedStrategy<String> {
    #[rustfmt::skip]
    const TEMPLATES: &[&str] = &[
        "not #", "(# & #)", "(# or #)", "(# => #)", "(# <=> #)", "X #", "F #", "G #", "GF #", "FG #", "(# U #)",
        "(# W #)", "(# R #)", "F{0 c} #", "F{2 c} #", "G{1 a} #", "not G(# => F{2 a} #)",
    ];
    grown(ATOMS, TEMPLATES, 3)
}

pub fn ltl() -> impl Strategy<Value = String> {
    fair(unfair_ltl())
}

pub fn ctl() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const TEMPLATES: &[&str] = &[
        "not #", "(# & #)", "(# or #)", "(# => #)", "EX(#)", "AX(#)", "EF #", "AF #", "EG #", "AG #", "E(# U #)",
        "A[# U #]", "E(# W #)", "(A # W #)", "E(# R #)", "A(# R #)", "EX[a] #", "AX[b, c] #",
    ];
    fair(grown(ATOMS, TEMPLATES, 3))
}

/// Variables are negated only twice.
pub fn mu() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const TEMPLATES: &[&str] = &[
        "(# && #)", "(# || #)", "<a>#", "[b]#", "<true>#", "[true]#", "[!a]#", "<(a || c)*>#", "[true* . a]#",
        "<b+ + a . c>#", "[(a . b*)+]#", "(mu X. #)", "(nu X. #)", "(mu Y. #)", "(nu Y. #)", "!<!b && !c>!#",
        "(!# => #)", "(nu X. mu Y. <a>X || <b>Y || #)", "(!(mu Z. <c>Z || !#))",
    ];
    let body =
        grown(&["X", "Y", "X", "Y", "true", "false", "at(P)", "!e(a)", "e(not b)", "deadlock"], TEMPLATES, 4);
    let binders = select(&["mu X. nu Y.", "nu X. mu Y.", "!nu X. nu Y.", "[true*] mu X. nu Y."][..]);
    (binders, body).prop_map(|(binders, body)| format!("{binders} {body}"))
}
