//! Verdicts against a semantics of its own, for priority, Timed sections, `chase`, fairness and vital channels.

mod fairness;
mod generate;
mod rules;
mod syntax;
mod vital;

use fastrand::Rng;

use super::*;
use crate::engines::local::Request;
use crate::front_end::Cspm;
use crate::lts::naive;
use crate::lts::random::skip;
use generate::{Generator, SEQUENTIAL};
use syntax::{ACTIONS, name, set};

fn generator(seed: u64, is_timed: bool) -> Generator {
    Generator { random: Rng::with_seed(seed), is_timed, terminates: true }
}

fn has_verdicts(text: &str, expected: &[bool], variations: &[Settings]) -> Result<(), TestCaseError> {
    let script = load(text);
    prop_assert_eq!(script.program.assertions.len(), expected.len());
    for settings in variations {
        let checker = Checker::new(&script, settings);
        for (assertion, holds) in script.program.assertions.iter().zip(expected) {
            let verdict = checker.check(assertion, &at_most(30_000)).verdict;
            match verdict {
                Verdict::Unknown(Doubt::Limit { .. }) => return skip("a check takes over 30,000 states"),
                // Fairness cannot see the components inside one that runs on demand.
                Verdict::Unknown(Doubt::Unproved(_)) if settings.thresholds.eager == 0 => continue,
                _ if is_declined(&verdict) => continue,
                _ => {}
            }
            let is_right = is_verdict(&verdict, *holds);
            prop_assert!(is_right, "{}: {:?} with {:?} in\n{}", assertion.text, verdict, settings, text);
        }
    }
    Ok(())
}

/// The graph as a sequential process, whose first state is `G0`.
fn written_out(lts: &Lts) -> String {
    let mut text = String::new();
    for state in lts.states() {
        let mut offers = vec!["STOP".to_owned()];
        let mut hidden = Vec::new();
        for edge in lts.edges(state) {
            match edge.event {
                Event::TAU => hidden.push(format!("G{}", edge.target.index())),
                Event::TICK => offers.push("SKIP".to_owned()),
                event => offers.push(format!("{} -> G{}", name(event), edge.target.index())),
            }
        }
        text += &format!("G{} = ({})", state.index(), offers.join(" [] "));
        if !hidden.is_empty() {
            text += &format!(" [> ({})", hidden.join(" |~| "));
        }
        text += "\n";
    }
    text
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn a_process_is_equivalent_to_its_graph(seed: u64, is_timed: bool) {
        let mut generator = generator(seed, is_timed);
        let (model, graph, spec) = loop {
            let mut model = generator.model();
            let process = model.define(generator.process(5, false), is_timed);
            let spec = model.define(generator.process(1, false), is_timed);
            // A process has no one meaning if it matters which hidden step `chase` takes.
            if let (Ok(graph), Ok(spec)) = (model.graph(&process), model.graph(&spec)) {
                break (model, graph, spec);
            }
        };
        let mut text = model.text() + &written_out(&graph.lts());
        let mut expected = Vec::new();
        for model in [Model::Failures, Model::FailuresDivergences, Model::RefusalTesting] {
            let refined_by = format!("[{}=", model.letters());
            text += &format!("assert G0 {refined_by} P{SEQUENTIAL}\nassert P{SEQUENTIAL} {refined_by} G0\n");
            text += &format!("assert P{} {refined_by} P{SEQUENTIAL}\n", SEQUENTIAL + 1);
            expected.extend([true, true, naive::refines(&spec.lts(), &graph.lts(), model)]);
        }
        has_verdicts(&text, &expected, &variations())?;
    }

    #[test]
    fn fairness_to_components(seed: u64, is_timed: bool, size in 0..3usize) {
        let mut generator = generator(seed, is_timed);
        let mut model = generator.model();
        let process = model.define(generator.network(size), is_timed);
        let graph = model.graph(&process).unwrap();
        let mut text = model.text();
        let mut expected = Vec::new();
        for event in ACTIONS {
            for (assumption, is_strong) in [("WCF", false), ("SCF", true)] {
                text += &format!("assert P{SEQUENTIAL} |= LTL: \"{assumption} => GF [{}]\"\n", name(event));
                expected.push(!fairness::can_avoid(&graph, event, is_strong));
            }
        }
        has_verdicts(&text, &expected, &variations())?;
    }

    #[test]
    fn vital_channels(seed: u64) {
        let mut generator = Generator { terminates: false, ..generator(seed, false) };
        let model = generator.model();
        let network = vital::Network::random(&mut generator, &model);
        let is_ready = network.is_ready(&model);
        let pair = network.pair.text();
        let system = network.whole.text().replacen(&pair, "PAIR", 1);
        let text = format!("{}PAIR = {pair}\nTEMPLATE = normal({pair})\nSYSTEM = {system}\n", model.text());
        for (reduce, abstractions) in [(false, vec![]), (true, vec![]), (true, vec!["PAIR = TEMPLATE".to_owned()])] {
            let request = Request {
                vital: Some(set(&network.vital)),
                inputs: Some(set(&network.inputs)),
                abstractions,
                ..Request::default()
            };
            let settings = Settings { reduce, ..plain() };
            let script = Cspm { path: Path::new("test.csp"), text: &text };
            let outcome = request.ask(&script, "SYSTEM", &settings, &mut Sources::default(), &Budget::unlimited());
            let verdict = outcome.unwrap().verdict;
            let is_right = match verdict {
                Verdict::Pass => is_ready,
                Verdict::Fail => !is_ready,
                // A template may be too coarse, or have none of the vital events.
                Verdict::Unknown(Doubt::Unproved(_)) | Verdict::Error(_) => !request.abstractions.is_empty(),
                _ => false,
            };
            prop_assert!(is_right, "{:?} for {:?} in\n{}", verdict, request, text);
        }
    }
}
