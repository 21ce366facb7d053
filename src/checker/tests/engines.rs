//! Each engine for temporal properties, bounds and counts, against the plainest explicit search.

use proptest::sample::select;

use super::generate::layered;
use super::*;
use crate::logic::random;

const STATE_LIMIT: u64 = 20_000;

fn explicit(reduce: bool, threads: usize, thresholds: Thresholds) -> Settings {
    Settings { engine: EngineChoice::Explicit, reduce, threads, thresholds, ..plain() }
}

/// The first is the reference. The rest force bulk exploration, monitors, reductions, diagrams and learning.
fn engines() -> Vec<Settings> {
    let usual = Thresholds { flat: 0, ..Thresholds::default() };
    vec![
        explicit(false, 1, Thresholds::default()),
        explicit(false, 2, Thresholds { grain: 1, patience: 0, ..usual }),
        explicit(true, 1, Thresholds { patience: 0, force_reductions: true, ..usual }),
        Settings { reduce: true, thresholds: Thresholds { patience: 1, ..usual }, ..plain() },
        symbolic(usual.clone()),
        symbolic(Thresholds { eager: 0, product: 0, ..usual }),
    ]
}

/// Three components or more, so that every engine takes part.
fn network() -> impl Strategy<Value = String> {
    let part =
        || select(vec!["S(0)", "S(1)", "T(0)", "T(1)", "(S(0) \\ {a})", "(a -> b -> SKIP)", "RUN({b})"]);
    let flat = (part(), generate::events(), part(), generate::events(), part(), generate::events()).prop_map(
        |(p, x, q, y, r, hidden)| {
            format!("(({p} [| {x} |] {q}) [| {y} |] {r}) \\ inter({hidden}, {{| a, d |}})")
        },
    );
    prop_oneof![3 => flat, 2 => layered(), 2 => process(Extra::None), 1 => process(Extra::Compression)]
}

/// Formulas over events alone, which get a monitor or a reduced network.
fn about_events() -> impl Strategy<Value = String> {
    let without_state = |text: String| {
        text.replace("e(not a)", "[d]")
            .replace("e(a)", "[c.0]")
            .replace("e(b)", "[b]")
            .replace("at(P)", "[c.1]")
    };
    let safety = select(vec![
        "G([a] => X not [a])",
        "G([a] => X(not [a] W [b]))",
        "not [b] W [a]",
        "G([c.0] => G not [b])",
        "G([a] => X X [b, c])",
        "WEF => G([a] => (not [c] W [b]))",
    ]);
    let liveness =
        select(vec!["GF [a]", "G([a] => F [b])", "FG not [c]", "GF [a] => GF [b]", "F([b] or deadlock)"]);
    prop_oneof![
        random::ltl().prop_map(without_state),
        safety.prop_map(str::to_owned),
        liveness.prop_map(str::to_owned)
    ]
}

/// Those that engines give. The one about alphabets needs every component to be tabulated.
fn warnings(outcome: &Outcome) -> Vec<&String> {
    outcome.warnings.iter().filter(|warning| !warning.starts_with("one side of a parallel")).collect()
}

fn agree_on(head: &str, process: &str, logic: &str, formulas: &[String]) -> Result<(), TestCaseError> {
    let mut text = format!("{head}IMPL = {process}\n");
    for formula in formulas {
        text += &format!("assert IMPL |= {logic}: \"{}\"\n", formula.replace("at(P)", "at(S)"));
    }
    let script = load(&text);
    let checkers = Vec::from_iter(engines().iter().map(|settings| Checker::new(&script, settings)));
    for assertion in &script.program.assertions {
        let expected = checkers[0].check(assertion, &at_most(STATE_LIMIT));
        for (number, checker) in checkers.iter().enumerate().skip(1) {
            let found = checker.check(assertion, &at_most(50 * STATE_LIMIT));
            let context = format!(
                "{}: {:?}, but {:?} from engine {number} in\n{text}",
                assertion.text, expected.verdict, found.verdict
            );
            match (&expected.verdict, &found.verdict) {
                (_, Verdict::Unknown(Doubt::Internal(_))) => prop_assert!(false, "{}", context),
                (Verdict::Unknown(_), _) | (_, Verdict::Unknown(Doubt::Unproved(_))) => {}
                (Verdict::Pass, Verdict::Pass) if found.notes.is_empty() => {
                    prop_assert_eq!(warnings(&expected), warnings(&found), "{}", context);
                }
                (one, other) => prop_assert!(are_alike(&[one.clone(), other.clone()]), "{}", context),
            }
        }
    }
    Ok(())
}

/// The script, with an expression for each text.
fn with_expressions(head: &str, texts: &[&str]) -> (Script, Vec<ExprId>) {
    let prints: String = texts.iter().map(|text| format!("print {text}\n")).collect();
    let script = load(&format!("{head}{prints}"));
    let expressions = script.program.prints.iter().map(|print| print.expr.clone().unwrap()).collect();
    (script, expressions)
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn ltl(head in declarations(), process in network(), formulas in prop::array::uniform4(random::ltl())) {
        agree_on(&head, &process, "LTL", &formulas)?;
    }

    #[test]
    fn ltl_about_events(head in declarations(), process in network(), formulas in prop::array::uniform4(about_events())) {
        agree_on(&head, &process, "LTL", &formulas)?;
    }

    #[test]
    fn ctl(head in declarations(), process in network(), formulas in prop::array::uniform4(random::ctl())) {
        agree_on(&head, &process, "CTL", &formulas)?;
    }

    #[test]
    fn mu(head in declarations(), process in network(), formulas in prop::array::uniform4(random::mu())) {
        agree_on(&head, &process, "MU", &formulas)?;
    }

    #[test]
    fn bounds(head in declarations(), process in network(), sets in prop::array::uniform3(generate::events())) {
        let (script, expressions) = with_expressions(&head, &[&process, sets[0], sets[1], sets[2]]);
        let sets = [expressions[1], expressions[2], expressions[3]];
        let measure = |settings: &Settings, limit| Checker::new(&script, settings).bounds(expressions[0], sets, &at_most(limit));
        let expected = measure(&engines()[0], STATE_LIMIT);
        if expected.bounds.is_none() {
            return skip("it is too large");
        }
        for settings in &engines()[1..] {
            let found = measure(settings, 50 * STATE_LIMIT);
            prop_assert_eq!((found.bounds, warnings(&found)), (expected.bounds, warnings(&expected)), "{:?} with {:?}", found.verdict, settings);
        }
    }

    #[test]
    fn counts(head in declarations(), process in network()) {
        let (script, expressions) = with_expressions(&head, &[&process]);
        // Compiled code tells apart calls that unfold to one term, so both keep to terms.
        let on_terms = Thresholds { flat: 0, interpreted: u64::MAX, ..Thresholds::default() };
        let count = |settings: &Settings, limit| Checker::count(&script, settings, expressions[0], &at_most(limit));
        let expected = count(&explicit(false, 1, on_terms.clone()), STATE_LIMIT);
        if !matches!(expected.verdict, Verdict::Pass) {
            return skip("it is too large");
        }
        let found = count(&symbolic(on_terms), 50 * STATE_LIMIT);
        if matches!(found.verdict, Verdict::Unknown(Doubt::Unproved(_))) {
            return skip("diagrams decline it");
        }
        prop_assert_eq!(found.diagram.map(|diagram| diagram.states), Some(expected.states.into()), "{:?}", found.verdict);
    }
}
