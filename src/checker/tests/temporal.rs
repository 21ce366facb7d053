//! Temporal checks of random processes, against the refinement checks that say the same.

use super::*;

/// The claims of each group are equivalent.
const GROUPS: &[&[&str]] = &[
    &[
        "IMPL :[deadlock free [F]]",
        r#"IMPL |= LTL: "G not deadlock""#,
        r#"IMPL |= CTL: "AG not deadlock""#,
        r#"IMPL |= MU: "[true*] !deadlock""#,
        r#"IMPL |= LTL: "G(not deadlock or at(S) & not at(S))""#,
    ],
    &[
        "CHAOS(diff(Events, {b})) [T= IMPL ; STOP",
        r#"IMPL |= PATTERN: "never b""#,
        r#"IMPL |= CTL: "AG not e(b)""#,
        r#"IMPL |= MU: "[true* . b] false""#,
        r#"IMPL |= LTL: "SCF & WEF => G not [b]""#,
        r#"IMPL |= MU: "nu X. [true] X && [b] (at(T(n) | n > 1))""#,
    ],
    &[
        "IMPL \\ {a} :[divergence free]",
        r#"IMPL |= LTL: "GF([b, c, d, tock, ✓] or deadlock)""#,
        r#"IMPL |= CTL: "AG AF([b, c, d, tock, ✓] or deadlock)""#,
    ],
    &[
        r#"IMPL |= LTL: "WCF => GF [b]""#,
        r#"IMPL ||| SKIP |= LTL: "WCF => GF [b]""#,
        r#"IMPL [| {} |] SKIP |= LTL: "WCF => GF [b]""#,
    ],
    &[r#"IMPL |= LTL: "G(at(S(0)) => F at(T))""#],
    &[r#"IMPL |= CTL: "AG EF(at(S(1)) or deadlock)""#],
    &[r#"IMPL |= LTL: "WCF => GF [a]""#, r#"IMPL |= CTL: "WCF => AG AF [a]""#],
];

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn equivalent_claims_get_one_verdict(
        head in declarations(),
        process in prop_oneof![process(Extra::Compression), process(Extra::Chase)],
    ) {
        for group in GROUPS {
            let claims: String = group.iter().map(|claim| format!("assert {claim}\n")).collect();
            let (script, mut verdicts) = (load(&format!("{head}IMPL = {process}\n{claims}")), Vec::new());
            for settings in &variations() {
                let checker = Checker::new(&script, settings);
                for assertion in &script.program.assertions {
                    match checker.check(assertion, &at_most(3000)).verdict {
                        Verdict::Pass => verdicts.push(true),
                        Verdict::Fail => verdicts.push(false),
                        Verdict::Unknown(Doubt::Internal(why)) => prop_assert!(false, "{}: {}", assertion.text, why),
                        Verdict::Unknown(_) | Verdict::Error(_) => {}
                    }
                }
            }
            prop_assert!(verdicts.iter().all(|verdict| *verdict == verdicts[0]), "{:?}: {:?}", group, verdicts);
        }
    }
}
