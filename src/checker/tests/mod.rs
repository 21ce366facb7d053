//! Holds the whole fast path against the plain rules and a naive reading of each model.

mod automata;
mod cluster;
mod data;
mod engines;
pub mod generate;
mod large;
mod laws;
mod modal_data;
mod reductions;
mod reference;
mod riders;
mod semantics;
mod symmetry;
mod temporal;

use std::path::Path;

use proptest::prelude::*;

use super::*;
use crate::cspm::{self, Additions};
use crate::event::Event;
use crate::lts::Lts;
use crate::lts::random::{config, skip};
use crate::network::{Network, Thresholds};
use crate::outcome::*;
use crate::process::TermId;
use crate::session::EngineChoice;
use crate::source::Sources;
use generate::{Extra, declarations, event, process};

const PROPERTIES: [&str; 5] =
    ["deadlock free [F]", "deadlock free [FD]", "divergence free", "deterministic [F]", "deterministic [FD]"];

pub fn load(text: &str) -> Script {
    let mut sources = Sources::default();
    cspm::load(Path::new("test.csp"), text.to_owned(), &Additions::default(), &mut sources)
        .unwrap_or_else(|errors| panic!("{}", sources.render_error(&errors[0], false)))
}

fn plain() -> Settings {
    Settings { reduce: false, ..Settings::default() }
}

fn at_most(states: u64) -> Budget {
    Budget::new(&crate::budget::Limits { states: Some(states), ..Default::default() })
}

fn is_verdict(verdict: &Verdict, passes: bool) -> bool {
    matches!((verdict, passes), (Verdict::Pass, true) | (Verdict::Fail, false))
}

/// Whether the question is of a kind that the symbolic engine does not take.
fn is_declined(verdict: &Verdict) -> bool {
    matches!(verdict, Verdict::Unknown(Doubt::Unproved(why)) if why.starts_with("the symbolic engine"))
}

fn symbolic(thresholds: Thresholds) -> Settings {
    Settings { engine: EngineChoice::Symbolic, reduce: true, threads: 1, thresholds, ..plain() }
}

/// Settings that make the smallest process take each of the paths meant for large ones.
pub fn variations() -> Vec<Settings> {
    let usual = Thresholds::default();
    let with = |reduce, threads, thresholds| Settings { reduce, threads, thresholds, ..plain() };
    vec![
        plain(),
        with(false, 2, Thresholds { flat: 0, product: 0, dense: 0, grain: 1, ..usual }),
        with(false, 1, Thresholds { flat: 0, eager: 0, narrow: 1, wide: 1, ..usual }),
        with(true, 1, Thresholds { flat: 0, patience: 0, force_reductions: true, ..usual }),
        with(true, 1, Thresholds { patience: 2, force_reductions: true, product: 1, ..usual }),
        with(true, 1, Thresholds { flat: 0, force_symmetry: true, ..usual }),
        symbolic(Thresholds { flat: 0, ..usual }),
        symbolic(Thresholds { flat: 0, eager: 0, product: 0, ..usual }),
    ]
}

fn assertions(spec: &str, process: &str, trace: [&str; 2]) -> String {
    let mut text = format!("SPEC = {spec}\nIMPL = {process}\n");
    for model in Model::ALL.map(Model::letters) {
        text += &format!("assert SPEC [{model}= IMPL\n");
    }
    for model in ["T", "F", "FD"] {
        text += &format!(
            "assert IMPL [{model}= IMPL :[partial order reduce]\nassert not SPEC |~| IMPL [{model}= IMPL [] SPEC\n"
        );
        text += &format!("assert IMPL :[has trace [{model}]]: <{}>\n", trace.join(", "));
    }
    for property in PROPERTIES {
        text += &format!(
            "assert IMPL :[{property}]\nassert IMPL \\ {{a}} :[{property}] :[partial order reduce]\n"
        );
    }
    text
}

/// Whether those that a limit did not stop are of one kind, and none is an internal fault.
fn are_alike(verdicts: &[Verdict]) -> bool {
    let is_stopped = |verdict: &Verdict| matches!(verdict, Verdict::Unknown(Doubt::Limit { .. }));
    let reached = || verdicts.iter().filter(|verdict| !is_stopped(verdict) && !is_declined(verdict));
    let kinds: std::collections::HashSet<_> = reached().map(std::mem::discriminant).collect();
    kinds.len() <= 1 && !reached().any(|verdict| matches!(verdict, Verdict::Unknown(_)))
}

fn agrees_with_the_reference(text: &str) -> Result<(), TestCaseError> {
    agrees_under(&variations(), text)
}

fn agrees_under(variations: &[Settings], text: &str) -> Result<(), TestCaseError> {
    let script = load(text);
    let budget = Budget::unlimited();
    let reference = Checker::new(&script, &plain());
    let expected: Vec<Option<bool>> =
        script.program.assertions.iter().map(|assertion| reference::holds(&reference, assertion)).collect();
    let checkers = Vec::from_iter(variations.iter().map(|settings| Checker::new(&script, settings)));
    for (assertion, holds) in script.program.assertions.iter().zip(expected) {
        let Some(holds) = holds else {
            // It is too large for the reference, or has an error. The variations still have to agree.
            let check = |checker: &Checker| checker.check(assertion, &at_most(5000)).verdict;
            let verdicts: Vec<Verdict> = checkers.iter().map(check).collect();
            prop_assert!(are_alike(&verdicts), "{}: {:?} in\n{}", assertion.text, verdicts, text);
            continue;
        };
        for (checker, settings) in checkers.iter().zip(variations) {
            let Outcome { verdict, counterexamples, .. } = checker.check(assertion, &budget);
            if is_declined(&verdict) {
                continue;
            }
            let passes = holds != assertion.negated;
            let is_right = is_verdict(&verdict, passes);
            prop_assert!(is_right, "{}: {:?} with {:?} in\n{}", assertion.text, verdict, settings, text);
            prop_assert_eq!(counterexamples.len(), usize::from(!holds));
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn every_operator(head in declarations(), spec in process(Extra::None), process in process(Extra::None), trace in [event(), event()]) {
        agrees_with_the_reference(&(head + &assertions(&spec, &process, trace)))?;
    }

    #[test]
    fn compression_anywhere(head in declarations(), spec in process(Extra::Compression), process in process(Extra::Compression), trace in [event(), event()]) {
        agrees_with_the_reference(&(head + &assertions(&spec, &process, trace)))?;
    }

    #[test]
    fn chase_anywhere(head in declarations(), spec in process(Extra::Chase), process in process(Extra::Chase), trace in [event(), event()]) {
        agrees_with_the_reference(&(head + &assertions(&spec, &process, trace)))?;
    }

    #[test]
    fn no_reduction_hides_an_error(head in declarations(), spec in process(Extra::Compression), process in process(Extra::Compression)) {
        let script = load(&(head.replace("d!n", "d!(n + 1)").replace("T(0)", "T(1 / n)") + &assertions(&spec, &process, ["a", "b"])));
        let checkers: Vec<Checker> = variations().iter().map(|settings| Checker::new(&script, settings)).collect();
        for assertion in &script.program.assertions {
            let verdicts: Vec<Verdict> = checkers.iter().map(|checker| checker.check(assertion, &at_most(500)).verdict).collect();
            prop_assert!(are_alike(&verdicts), "{}: {:?}", assertion.text, verdicts);
        }
    }

    #[test]
    fn no_compression_turns_a_verdict_into_an_error(head in declarations(), spec in process(Extra::Compression), process in process(Extra::Compression)) {
        let head = head.replace("d!n", "d!(n + 1)").replace("T(0)", "T(1 / n)");
        let body = assertions(&spec, &process, ["a", "b"]);
        let stripped = generate::COMPRESSIONS.iter().fold(body.clone(), |text, name| text.replace(&format!("{name}("), "("));
        let scripts = [load(&(head.clone() + &body)), load(&(head.clone() + &stripped))];
        let checkers = scripts.each_ref().map(|script| Checker::new(script, &Settings::default()));
        for (one, other) in scripts[0].program.assertions.iter().zip(&scripts[1].program.assertions) {
            let verdicts = [(&checkers[0], one), (&checkers[1], other)].map(|(checker, assertion)| checker.check(assertion, &at_most(500)).verdict);
            prop_assert!(are_alike(&verdicts), "{}: {:?} in\n{}{}", one.text, verdicts, head, body);
        }
    }

    #[test]
    fn results_do_not_depend_on_threads(head in declarations(), spec in process(Extra::None), one in process(Extra::None), other in process(Extra::None)) {
        let script = load(&(head + &assertions(&spec, &format!("{one} ||| {other}"), ["a", "b"])));
        let [one, two, eight] = [1, 2, 8].map(|threads| {
            let checker = Checker::new(&script, &Settings { threads, reduce: true, thresholds: Thresholds { grain: 1, patience: 20, flat: 10, ..Thresholds::default() }, ..plain() });
            let outcomes = script.program.assertions.iter().step_by(2).map(|assertion| Outcome { elapsed: Default::default(), profile: Vec::new(), ..checker.check(assertion, &Budget::unlimited()) });
            format!("{:?}", outcomes.collect::<Vec<_>>())
        });
        prop_assert!(one == two && one == eight);
    }
}
