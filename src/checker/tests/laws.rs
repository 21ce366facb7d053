//! CSP's algebraic laws, which hold the plain rules themselves to account.

use super::generate::events;
use super::*;

const LAWS: &[(&str, &str)] = &[
    ("P [] Q", "Q [] P"),
    ("P [] STOP", "P"),
    ("P |~| P", "P"),
    ("(P [] Q) [] R", "P [] (Q [] R)"),
    ("P [] (Q |~| R)", "(P [] Q) |~| (P [] R)"),
    ("P [| A |] Q", "Q [| A |] P"),
    ("(P [| A |] Q) [| A |] R", "P [| A |] (Q [| A |] R)"),
    ("P ||| Q", "P [| {} |] Q"),
    ("P [Events || Events] Q", "P [| Events |] Q"),
    ("P [A || B] Q", "(P [| diff(Events, A) |] SKIP) [| inter(A, B) |] (Q [| diff(Events, B) |] SKIP)"),
    ("P [a <-> b] Q", "(P[[a <- tock]] [| {tock} |] Q[[b <- tock]]) \\ {tock}"),
    ("(P \\ A) \\ B", "P \\ union(A, B)"),
    ("P |\\ A", "P \\ diff(Events, A)"),
    ("(P ; Q) \\ A", "(P \\ A) ; (Q \\ A)"),
    ("(P ||| Q) \\ A", "(P \\ A) ||| (Q \\ A)"),
    ("SKIP ; P", "P"),
    ("(P ; Q) ; R", "P ; (Q ; R)"),
    ("(P |~| Q) ; R", "(P ; R) |~| (Q ; R)"),
    ("P [> Q", "(P |~| STOP) [] Q |~| Q"),
    ("P /\\ STOP", "P"),
    ("(P /\\ Q) /\\ R", "P /\\ (Q /\\ R)"),
    ("P [| {} |> Q", "P"),
    ("P [+ {} +] Q", "P [] Q"),
    ("P /+ {} +\\ Q", "P /\\ Q"),
    ("(P[[a <- b, b <- a]])[[a <- b, b <- a]]", "P"),
    ("[] i : {0, 1} @ (if i == 0 then P else Q)", "P [] Q"),
    ("|| i : {0, 1} @ [if i == 0 then A else B] (if i == 0 then P else Q)", "P [A || B] Q"),
    ("; X : <P, Q, R> @ X", "P ; Q ; R"),
    ("||| X : image(S, {0, 1}) @ X", "S(0) ||| S(1)"),
    ("[| A |] X : image(\\ xs @ image(T, xs), {{0, 1}}) @ ||| Y : X @ Y", "T(0) ||| T(1)"),
    ("chase(normal(P))", "P"),
    ("c$x -> P", "c.0 -> P |~| c.1 -> P"),
    ("CHAOS(A)", "let X = STOP |~| ([] e : A @ e -> X) within X"),
];

proptest! {
    #![proptest_config(config(25))]

    #[test]
    fn both_sides_of_each_law_refine_each_other(head in declarations(), [p, q, r] in [Extra::None; 3].map(process), [a, b] in [events(), events()]) {
        let mut text = format!("{head}P = {p}\nQ = {q}\nR = {r}\nA = {a}\nB = {b}\n");
        for ((left, right), model) in LAWS.iter().flat_map(|law| ["F", "FD"].map(|model| (law, model))) {
            text += &format!("assert ({left}) [{model}= ({right})\nassert ({right}) [{model}= ({left})\n");
        }
        let script = load(&text);
        let checker = Checker::new(&script, &plain());
        for assertion in &script.program.assertions {
            let verdict = checker.check(assertion, &at_most(500)).verdict;
            prop_assert!(matches!(verdict, Verdict::Pass | Verdict::Unknown(Doubt::Limit { .. })), "{}: {:?} in\n{}", assertion.text, verdict, text);
        }
    }
}
