//! Automatic reduction beneath priorities and controls.

use super::generate::layered;
use super::*;
use crate::compress::Compression;
use crate::lts::refine::refines;
use crate::network::graph::NetworkGraph;
use crate::network::reduce::{Observed, Reducer};

fn check_first(text: &str) -> Outcome {
    let script = load(text);
    Checker::new(&script, &Settings::default()).check(&script.program.assertions[0], &Budget::unlimited())
}

/// Eight machines with a variable each, under maximal progress.
const MACHINES: &str = "
channel tock, stop
channel sense, act, get, set : {0..7}.{0..1}
external prioritise
VAR(i, x) = get.i!x -> VAR(i, x) [] set.i?y -> VAR(i, y)
STEP(i) = sense.i?x -> set.i!x -> get.i?y -> set.i!(1 - y) -> get.i?z -> set.i!0 -> tock -> act.i!z -> STEP(i)
    [] tock -> STEP(i)
MACHINE(i) = (STEP(i) [| {| get.i, set.i |} |] VAR(i, 0)) \\ {| get, set |}
ALL = [| {tock} |] i : {0..7} @ MACHINE(i)
";

#[test]
fn machines_are_minimised_beneath_priority_and_control() {
    for robot in ["prioritise(ALL, <{}, {tock}>)", "prioritise(ALL /\\ stop -> RUN({tock}), <{}, {tock}>)"] {
        let outcome = check_first(&format!("{MACHINES}assert {robot} :[deadlock free]"));
        assert!(matches!(outcome.verdict, Verdict::Pass), "{:?}", outcome.verdict);
        assert!(outcome.states < 500_000, "{} states", outcome.states);
    }
}

#[test]
fn a_counterexample_takes_the_hidden_steps_that_compression_removed() {
    let outcome = check_first(
        "channel a, b, tock
transparent bbisim
external prioritise
P = bbisim((a -> b -> STOP) \\ {a}) ||| tock -> STOP
assert STOP [T= prioritise(P, <{}, {tock}>) \\ {b}",
    );
    assert!(matches!(outcome.verdict, Verdict::Fail), "{:?}", outcome.verdict);
}

#[test]
fn a_tiny_check_leaves_a_large_specification_untabulated() {
    let outcome = check_first(
        "channel a, b : {0..11}
assert (||| i : {0..11} @ a.i -> (b.i -> STOP [] b.i -> STOP ; STOP)) [T= a.0 -> b.0 -> STOP",
    );
    assert!(matches!(outcome.verdict, Verdict::Pass));
    assert_eq!(outcome.reductions, []);
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn layers_of_priority_and_control(head in declarations(), spec in layered(), process in layered(), trace in [event(), event()]) {
        agrees_with_the_reference(&(head + &assertions(&spec, &process, trace)))?;
    }
}

proptest! {
    #![proptest_config(config(600))]

    #[test]
    fn a_reduced_network_is_equivalent(head in declarations(), process in layered(), product in 0..4usize) {
        let script = load(&format!("{head}assert {process} :[deadlock free]"));
        let thresholds = Thresholds { flat: 0, product: product.pow(4), force_reductions: true, ..Thresholds::default() };
        let checker = Checker::new(&script, &Settings { thresholds: thresholds.clone(), ..plain() });
        let budget = Budget::unlimited();
        let table = |network: &Network| {
            let mut graph = NetworkGraph::new(network, &thresholds, &budget).unwrap();
            let is_whole = graph.tabulate(20_000).unwrap();
            is_whole.then(|| Compression::Bbisim.apply(graph.table(), Model::Failures, &budget).unwrap())
        };
        let state = checker.session.state(script.program.assertions[0].process, None).unwrap();
        let network = checker.session.compile(state, Model::RefusalTestingDivergences, 0, &budget).unwrap().network;
        let Some(before) = table(&network) else { return skip("it has over 20,000 states") };
        let mut reducer = Reducer::new(&network, Observed::Everything, &budget);
        reducer.work(0, &thresholds, &budget).unwrap();
        let after = table(&reducer.take(&thresholds).unwrap()).unwrap();
        prop_assert_eq!((before.state_count(), before.edge_count()), (after.state_count(), after.edge_count()));
        for (spec, implementation) in [(&before, &after), (&after, &before)] {
            let comparison = refines(spec, implementation, Model::RefusalTesting, &budget).unwrap();
            prop_assert!(comparison.counterexample.is_none());
        }
    }
}
