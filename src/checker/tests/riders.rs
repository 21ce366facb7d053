//! Networks beneath priority, `chase` and the operators that reset them. Their parts are busy and mostly
//! independent, which random expressions seldom are, so that sleep sets and stubborn sets have work to do.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::lts::{Graph, Lts, StateId, naive};
use crate::network::compile::{Compiler, Machines};
use crate::network::expander::{Expander, Moves, Sleepers, Stubborn};
use crate::network::graph::NetworkGraph;

const PARTS: usize = 3;
const STATES: usize = 3;

/// Part `i` has `h.i` and `v.i` to itself, and shares each `s.j` with one neighbour.
fn part(i: usize) -> impl Strategy<Value = String> {
    let left = format!("s.{i}");
    let right = format!("s.{}", (i + 1) % PARTS);
    let events = vec![format!("h.{i}"), format!("h.{i}"), format!("v.{i}"), left, right];
    let edge = (select(events), 0..=STATES, 0..4);
    vec(vec(edge, 1..3), STATES).prop_map(move |states| {
        let mut text = format!("P({i}, {STATES}) = SKIP\n");
        for (source, edges) in states.into_iter().enumerate() {
            let mut choices = Vec::new();
            for (event, anywhere, odds) in edges {
                // Most edges go forwards, as hidden cycles stop both reductions and `chase`.
                let target = if odds == 0 { anywhere } else { source + 1 };
                choices.push(format!("{event} -> P({i}, {target})"));
            }
            text += &format!("P({i}, {source}) = {}\n", choices.join(" [] "));
        }
        text
    })
}

fn wrapper() -> impl Strategy<Value = &'static str> {
    select(vec![
        "(# \\ {| h |})",
        "prioritise(# \\ {| h |}, <{}, {| v |}>)",
        "prioritise(# \\ {h.0, h.1, s.0}, <{}, {v.0, s.2}>)",
        "(prioritise(#, <{}, {h.0, s.1}, {v.1}, {v.2, h.2}>) \\ {| h |})",
        "chase(# \\ {| h, s |})",
        "chase(# \\ {h.1, s.0, s.1})",
        "(# /\\ a -> STOP)",
        "((# \\ {| h |}) [| {v.0} |> b -> SKIP)",
        "((# \\ {| h, s |}) ; a -> SKIP)",
        "loop(a -> (# \\ {| h |}))",
        "((# \\ {h.0, h.2}) [] a -> SKIP)",
        "(#[[v.i <- a | i <- {0..2}]] [| {a} |] ((a -> a -> SKIP) ||| a -> SKIP))",
        "(# [| {v.0, s.2} |] (v.0 -> b -> s.2 -> SKIP [] s.2 -> SKIP) \\ {b})",
    ])
}

/// Three facts, learnt by `v.i` or deduced by `h.j`. A fact's part in a deduction is usually that of a
/// premise or a conclusion, but sometimes makes the order of deductions matter.
fn spy() -> impl Strategy<Value = String> {
    let role = select(vec![(1, 1), (1, 1), (1, 1), (1, 1), (1, 1), (1, 1), (1, 1), (0, 0), (0, 1)]);
    let deduction = (0..PARTS, 1..PARTS, role);
    let extra = select(vec!["s.i -> F(i, 1)", "s.i -> F(i, 1)", "s.i -> F(i, 0)"]);
    (vec(deduction, 1..=PARTS), extra).prop_map(|(deductions, extra)| {
        let mut edges = Vec::new();
        for (number, (conclusion, offset, (from, to))) in deductions.into_iter().enumerate() {
            edges.push(format!("({conclusion}, {number}, 0, 1)"));
            edges.push(format!("({}, {number}, {from}, {to})", (conclusion + offset) % PARTS));
        }
        format!(
            "Edges = {{{}}}\n\
             F(i, k) = v.i -> F(i, 1) [] k == 1 & {extra}\n\
             \x20 [] ([] (f, j, from, to) : Edges, f == i, from == k @ h.j -> F(i, to))\n\
             Alphabet(i) = union({{v.i, s.i}}, {{h.j | (f, j, _, _) <- Edges, f == i}})\n\
             NET = chase((|| i : {{0..2}} @ [Alphabet(i)] F(i, 0)) \\ {{| h |}})\n",
            edges.join(", ")
        )
    })
}

/// The definition of `NET`.
fn network() -> impl Strategy<Value = String> {
    const RING: &str = "NET = || i : {0..2} @ [{h.i, v.i, s.i, s.((i + 1) % 3)}] P(i, 0)\n";
    prop_oneof![3 => Vec::from_iter((0..PARTS).map(part)).prop_map(|parts| parts.concat() + RING), 1 => spy()]
}

fn script() -> impl Strategy<Value = String> {
    (network(), vec(wrapper(), 1..4)).prop_map(|(network, wrappers)| {
        let process = wrappers.iter().fold("NET".to_owned(), |inner, outer| outer.replace('#', &inner));
        format!(
            "channel a, b\nchannel h, v, s : {{0..2}}\nexternal chase, prioritise, loop\n{network}\
             IMPL = {process}\n\
             assert IMPL :[deadlock free [F]]\n\
             assert IMPL :[deadlock free [F]] :[partial order reduce]\n\
             assert IMPL :[divergence free] :[partial order reduce]\n\
             assert CHAOS(Events) ||| SKIP [T= IMPL\n\
             assert IMPL [FD= IMPL\n\
             assert IMPL [F= IMPL :[partial order reduce]\n"
        )
    })
}

/// `None` if a `chase` does not end.
pub fn plain_graph(checker: &Checker, state: TermId) -> Option<Lts> {
    let mut graph = checker.session.term_graph(state);
    let mut lts = Lts::default();
    while lts.state_count() < graph.state_count() {
        lts.push_state(&mut graph.edges(StateId::new(lts.state_count())).unwrap().to_vec());
    }
    (!lts.events().contains(&Event::FAULT)).then_some(lts)
}

/// A network's graph, by one expander.
fn tabulate(network: &Network, thresholds: &Thresholds, prunes: bool) -> Option<Lts> {
    let budget = Budget::unlimited();
    let mut graph = NetworkGraph::new(network, thresholds, &budget).unwrap();
    if prunes {
        graph.expander.stubborn = Stubborn::new(network, &graph.expander.layout, false, &budget).unwrap();
    }
    graph.tabulate(u64::MAX).is_ok().then(|| graph.into_table())
}

/// The states at each depth.
fn levels(expander: &Expander, sleepers: Sleepers) -> Vec<BTreeSet<Vec<u64>>> {
    let mut seen = BTreeSet::from([expander.initial()]);
    let mut frontier = vec![(expander.initial(), 0)];
    let mut levels = Vec::new();
    let mut moves = Moves::default();
    while !frontier.is_empty() {
        levels.push(frontier.iter().map(|entry| entry.0.clone()).collect());
        for (state, arrival) in std::mem::take(&mut frontier) {
            expander.expand_awake(&state, &[arrival], sleepers, &mut moves);
            for (position, (_, next)) in moves.iter(state.len()).enumerate() {
                if seen.insert(next.to_vec()) {
                    frontier.push((next.to_vec(), moves.hints.get(position).copied().unwrap_or(0)));
                }
            }
        }
    }
    levels
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn verdicts_agree_with_the_plain_rules(text in script()) {
        agrees_with_the_reference(&text)?;
    }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn every_expander_gives_the_graph_of_the_plain_rules(text in script(), product in select(vec![0, 256])) {
        let script = load(&text);
        let budget = Budget::unlimited();
        let dense = Thresholds { flat: 0, product, ..Thresholds::default() };
        let sparse = Thresholds { dense: 0, grain: 1, ..dense };
        let checker = Checker::new(&script, &Settings { thresholds: dense.clone(), ..plain() });
        let process = Question::of(&script.program.assertions[0], &checker.session).unwrap().process;
        let Some(expected) = plain_graph(&checker, process) else { return skip("a chase does not end") };
        let network = Compiler {
allows_aliases: false,
            processes: &mut checker.session.processes_mut(),
            runtime: None,
            machines: &mut Machines::default(),
            thresholds: &dense,
            reduce: false,
            limit: 0,
        }
        .compile(process, Model::FailuresDivergences)
        .unwrap()
        .network;
        for (thresholds, prunes) in [(&dense, false), (&sparse, false), (&dense, true)] {
            // A network gives up on an endless chase even in a part that the same step discards.
            let Some(found) = tabulate(&network, thresholds, prunes) else { return skip("a chase does not end") };
            for model in [Model::Failures, Model::FailuresDivergences] {
                prop_assert!(naive::refines(&expected, &found, model), "{}", text);
                prop_assert!(naive::refines(&found, &expected, model), "{}", text);
            }
        }
        let expander = |thresholds| Expander::new(&network, 0, thresholds, &budget).unwrap();
        let whole = levels(&expander(&sparse), Sleepers::None);
        prop_assert!(levels(&expander(&dense), Sleepers::All) == whole, "{}", text);
    }
}
