//! Holds each logic against a naive evaluator on small graphs, and replays every run that it gives.

mod model;
mod naive;

use proptest::prelude::*;

use super::*;
use crate::budget::Budget;
use crate::diagnostic::Span;
use crate::logic::*;
use crate::lts::StateId;
use crate::lts::random::config;
use model::{Model, model};

fn parsed(logic: Logic, text: &str) -> Property {
    parse(Some(logic), Grouping::Usual, text, Span::default())
        .unwrap_or_else(|error| panic!("{text}: {}", error.message))
}

fn checked(model: Model, logic: Logic, text: &str) -> (Model, Property, Answer) {
    let property = parsed(logic, text);
    let budget = Budget::unlimited();
    let mut model = model.with_sets(property.sets.iter().map(|set| set.text.as_str()));
    let answer = check_formula(
        logic,
        &property.formulas,
        property.root,
        &mut Kripke::new(&mut model, &property.fairness, &budget),
    )
    .unwrap();
    assert!(answer.holds || answer.run.is_some());
    assert!(answer.run.iter().all(|run| model.allows(&property.fairness, run)), "{:?}", answer.run);
    (model, property, answer)
}

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn ltl_fails_just_when_a_fair_lasso_refutes_it(model in model(), text in random::ltl()) {
        let (model, property, answer) = checked(model, Logic::Ltl, &text);
        let suspects = match &answer.run {
            None => model.lassos(&property.fairness, &[], 6),
            Some(run) => {
                prop_assert!(!model.satisfies(&property, run), "{run:?}");
                let continued = run.decided.map(|steps| model.lassos(&property.fairness, &run.steps[..steps], 3));
                // A loop inside the prefix could be a divergence that the refuting run does not have.
                let is_later = |other: &Run| other.loop_start >= run.decided;
                continued.into_iter().flatten().filter(is_later).collect()
            }
        };
        for run in suspects {
            prop_assert_eq!(model.satisfies(&property, &run), answer.holds, "{:?} after {:?}", run, answer.run);
        }
    }

    #[test]
    fn fairness_to_events_is_its_formula(model in model(), text in random::unfair_ltl()) {
        let weak = |event: &str| format!("(FG e({event}) => GF [{event}])");
        let strong = |event: &str| format!("(GF e({event}) => GF [{event}])");
        for (short, long) in [
            ("WF(a) & SF(b, c)", [weak("a"), strong("b, c")].join(" & ")),
            ("WEF", ["a", "b", "c"].map(weak).join(" & ")),
            ("SEF", ["a", "b", "c"].map(strong).join(" & ")),
        ] {
            let holds = |assumed: &str| checked(model.clone(), Logic::Ltl, &format!("{assumed} => {text}")).2.holds;
            prop_assert_eq!(holds(short), holds(&long), "{}", short);
        }
    }

    #[test]
    fn a_deadline_is_nested_untils(model in model(), text in r"(|not |X |F |G )(\[[abc]\]|e\(a\)|at\(P\))") {
        let nested = (0..2).fold(format!("(not [c] U {text})"), |rest, _| format!("(not [c] U ({text} or [c] & X {rest}))"));
        let law = format!("G(F{{2 c}} {text} <=> {nested})");
        prop_assert!(checked(model, Logic::Ltl, &law).2.holds);
    }

    #[test]
    fn ctl_agrees_with_its_definition(model in model(), text in random::ctl()) {
        let (model, property, answer) = checked(model, Logic::Ctl, &text);
        prop_assert_eq!(answer.holds, naive::Ctl::holds(&model, &property));
    }

    #[test]
    fn a_ctl_counterexample_refutes_the_like_in_ltl(model in model(), fairness in "(|WEF =>|SCF =>|SF\\(c\\) =>)") {
        for text in ["AG([a] => AF [b])", "AF [a]", "A([a, c] U [b])", "AG([a] => AX([b]))", "AG AF [c]"] {
            let text = format!("{fairness} {text}");
            let (model, linear, expected) = checked(model.clone(), Logic::Ltl, &text.replace('A', ""));
            let answer = checked(model.clone(), Logic::Ctl, &text).2;
            prop_assert_eq!(answer.holds, expected.holds, "{}", text);
            if let Some(run) = answer.run.filter(|_| !answer.holds) {
                let whole = match run.loop_start {
                    Some(_) => vec![run],
                    None => model.lassos(&linear.fairness, &run.steps, 2),
                };
                prop_assert!(whole.iter().all(|run| !model.satisfies(&linear, run)), "{}", text);
            }
        }
    }

    #[test]
    fn the_mu_calculus_agrees_with_iteration(model in model(), text in random::mu()) {
        let (model, property, answer) = checked(model, Logic::Mu, &text);
        prop_assert_eq!(answer.holds, naive::mu(&model, &property, property.root, &[]).contains(&StateId(0)));
        let mut system = model.clone();
        let budget = Budget::unlimited();
        let mut kripke = Kripke::new(&mut system, &property.fairness, &budget);
        kripke.explore(&Allowance::unlimited(&budget)).unwrap();
        let mut explored = Explored::new(&mut kripke);
        let on_sets = mu::check(&mut explored, &property.formulas, property.root, true).unwrap();
        prop_assert_eq!(on_sets.holds, answer.holds);
        let run = Run { loop_start: on_sets.loop_start, ..explored.run };
        prop_assert!(model.allows(&property.fairness, &run));
    }

    #[test]
    fn bounds_agree_with_counting(model in model(), sets in prop::array::uniform3("a|b|c|ab|ac")) {
        let (mut model, budget) = (model.with_sets(sets.iter().map(String::as_str)), Budget::unlimited());
        let delays = bounds::measure(&mut Kripke::new(&mut model, &Fairness::default(), &budget), &Allowance::unlimited(&budget)).unwrap();
        let found = delays.as_ref().map(|delays| (delays.least.as_ref().and_then(|least| least.ticks), delays.greatest.ticks));
        prop_assert_eq!(found, naive::bounds(&model));
        for bounds::Witness { run, start, ticks } in delays.into_iter().flat_map(|delays| delays.least.into_iter().chain([delays.greatest])) {
            prop_assert!(model.allows(&Fairness::default(), &run) && model.is_in(run.steps[start - 1], bounds::FROM));
            let end = run.steps[start..].iter().position(|&step| model.is_in(step, bounds::TO));
            let counted = end.map(|end| run.steps[start..][..end].iter().filter(|&&step| model.is_in(step, bounds::TICK)).count() as u64);
            prop_assert_eq!((counted, run.loop_start.is_some()), (ticks, ticks.is_none()));
        }
    }

    #[test]
    fn a_shown_formula_parses_back(linear in random::ltl(), branching in random::ctl()) {
        for (logic, text) in [(Logic::Ltl, linear), (Logic::Ctl, branching)] {
            let shown = parsed(logic, &text).formula();
            if !shown.contains('…') {
                prop_assert_eq!(parsed(logic, &shown).formula(), shown);
            }
        }
    }

    #[test]
    fn damaged_text_is_parsed_or_refused(
        text in prop_oneof![random::ltl(), random::ctl(), random::mu(), Just("b responds to (F [a]) after c until e(a)".to_owned())],
        (place, length, insert) in (0..200usize, 0..4usize, "[AEXFGU(){}<>.+*|✓é \\[\\]]{0,2}"),
        model in model(),
    ) {
        let start = place % text.len();
        let text = [&text[..start], &insert, &text[text.len().min(start + length)..]].concat();
        for logic in [Some(Logic::Ltl), Some(Logic::Ctl), Some(Logic::Mu), None] {
            match parse(logic, Grouping::Usual, &text, Span::default()) {
                Ok(property) => {
                    let (mut model, budget) = (model.clone().with_sets(property.sets.iter().map(|set| set.text.as_str())), Budget::unlimited());
                    let mut kripke = Kripke::new(&mut model, &property.fairness, &budget);
                    check_formula(property.logic, &property.formulas, property.root, &mut kripke).unwrap();
                    warn(&property, &mut kripke, &mut Vec::new()).unwrap();
                }
                Err(error) => prop_assert!(error.span().is_some_and(|span| text.get(span.start as usize..span.end as usize).is_some())),
            }
        }
    }
}
