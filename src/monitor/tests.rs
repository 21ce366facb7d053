//! Random logs against the plain firing rules.

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;
use crate::checker::tests::generate::{Extra, declarations, process};
use crate::checker::tests::{load, variations};
use crate::lts::Graph;
use crate::lts::normal::{NodeId, Normaliser};
use crate::lts::random::{config, skip};
use crate::session::EngineChoice;

const FORGETFUL: Memory = Memory { entries: 4, values: 0, interval: 3 };

fn monitor(script: &Script, log: &str, memory: Memory, settings: &Settings) -> Outcome {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, log).unwrap();
    let request = Request { log: file.path().to_owned(), skips_unknown: false };
    request.answer_within(
        memory,
        script,
        script.program.assertions[0].process,
        settings,
        &Budget::unlimited(),
    )
}

/// A trace, and all that can follow it.
fn walk<G: Graph>(
    session: &Session,
    graph: G,
    choices: &[usize],
) -> Result<(Vec<String>, Vec<String>), G::Error> {
    let mut normal = Normaliser::new(graph, Model::Traces, Budget::unlimited());
    let mut node = NodeId::INITIAL;
    let mut trace = Vec::new();
    for choice in choices {
        let edges = &normal.expand(node)?.edges;
        let Some(&(event, target)) = edges.get(choice % edges.len().max(1)) else { break };
        trace.push(session.name(event));
        node = target;
    }
    Ok((trace, session.names(normal.expand(node)?.edges.iter().map(|edge| edge.0))))
}

fn agrees_with_the_plain_rules(text: &str, choices: &[usize], events: &[&str]) -> Result<(), TestCaseError> {
    let script = load(text);
    let session = Session::new(&script, &Settings::default());
    let state = session.state(script.program.assertions[0].process, None).unwrap();
    let (trace, possible) = walk(&session, session.term_graph(state), choices).unwrap();
    if trace.iter().chain(&possible).any(|event| *event == session.name(Event::FAULT)) {
        return skip("an endless chase");
    }
    let all = variations();
    for settings in all.iter().filter(|settings| !settings.reduce && settings.engine == EngineChoice::Auto) {
        for (last, memory) in events.iter().zip([FORGETFUL, USUAL].into_iter().cycle()) {
            let outcome = monitor(&script, &format!("{}\n{last}", trace.join("\n")), memory, settings);
            match outcome.counterexamples.first() {
                None => {
                    let is_possible = possible.iter().any(|event| event == last);
                    prop_assert!(
                        is_possible && matches!(outcome.verdict, Verdict::Pass),
                        "{:?} {:?} {}\n{}",
                        outcome.verdict,
                        trace,
                        last,
                        text
                    );
                }
                Some(found) => {
                    let Violation::Logged { event, allowed, .. } = &found.violation else { unreachable!() };
                    prop_assert_eq!((event.as_str(), allowed), (*last, &possible), "{:?}\n{}", &trace, text);
                    prop_assert!(!possible.contains(event) && found.trace().eq(&trace));
                }
            }
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn a_log_is_forbidden_where_it_leaves_the_traces(
        head in declarations(),
        process in prop_oneof![process(Extra::None), process(Extra::Compression), process(Extra::Chase)],
        choices in prop::collection::vec(0..60usize, 0..12),
    ) {
        let text = format!("{head}assert {process} :[deadlock free]");
        agrees_with_the_plain_rules(&text, &choices, &["a", "b", "c.0", "c.1", "d.0", "✓"])?;
    }
}

#[test]
fn sessions_hand_over_values_that_no_table_has() {
    let script = load(
        "channel open, close : Int
        OPEN(ids) = open?id -> (not member(id, ids) & OPEN(union(ids, {id}))) [] close?id:ids -> OPEN(diff(ids, {id}))
        assert OPEN({}) :[deadlock free]",
    );
    let mut random = fastrand::Rng::with_seed(7);
    let mut open = BTreeSet::new();
    let mut log = String::new();
    for id in (1000..1060).map(|id| id * 1001) {
        log += &format!("open.{id}\n");
        open.insert(id);
        if let Some(closed) = random.choice(open.clone()).filter(|_| random.bool()) {
            open.remove(&closed);
            log += &format!("close.{closed}\n");
        }
    }
    let settings = variations().swap_remove(2);
    let outcome = monitor(&script, &(log + "close.5"), FORGETFUL, &settings);
    let Violation::Logged { allowed, .. } = &outcome.counterexamples[0].violation else { unreachable!() };
    let expected = open.iter().map(|id| format!("close.{id}")).chain(["open._".to_owned()]);
    assert_eq!(*allowed, Vec::from_iter(expected));
}

#[test]
fn every_event_is_read_as_it_is_printed_and_nothing_else_is() {
    let script = load(
        r#"datatype T = Leaf | Node.{ -1..1}.Bool
        module M
        exports
          channel inner : T
        endmodule
        channel pair : ({0, 1}, T)
        channel text : {"", "a \"b\".", "\n"}.{'\'', ','}
        channel group : Set({0, 1}).{<>, <Leaf, Node.0.true>}.{(| 1 => 2 |), emptyMap}
        channel wide : {0..999999999}
        assert RUN({| M::inner, pair, text, group |}) :[deadlock free]"#,
    );
    let session = Session::new(&script, &Settings::default());
    let state = session.state(script.program.assertions[0].process, None).unwrap();
    let vocabulary = session.processes().definitions.vocabulary();
    let read = |text: &str| session.processes_mut().definitions.read_event(text, &vocabulary).unwrap();
    let events = session.offers(state).unwrap();
    assert_eq!(events.len(), 7 + 14 + 6 + 16);
    for event in events {
        assert_eq!(read(&session.name(event)), Some(event), "{}", session.name(event));
    }
    let deep = format!("wide.{}", "(".repeat(100_000));
    let others = [
        "Leaf",
        "M::inner",
        "M::inner.Node.2.true",
        "M::inner.Leaf.1",
        "pair.(0)",
        "pair.(0, Leaf, 1)",
        "pair.<0, Leaf>",
        "wide.true",
        "wide.-1",
        "wide.1 2",
        "wide.99999999999999999999",
        "wide.{1}",
        "group.1",
        "group.{true}",
        "text.\"",
        "τ",
    ];
    for text in others {
        assert_eq!(read(text), None, "{text}");
    }
    assert!(session.processes_mut().definitions.read_event(&deep, &vocabulary).is_err());
}

#[test]
fn only_what_can_happen_is_said_to_be_allowed() {
    let cases = [
        ("c?_ -> STOP [] c.1 -> STOP", "a", "c.1 c._"),
        ("(c?_ -> STOP [| {| c |} |] a -> c?_ -> STOP) ||| d?_ -> STOP", "c.1", "a d._"),
        ("(c?x -> d!x -> STOP [| {| d |} |] d?_ -> a -> STOP) \\ {| d |}", "a", "c._"),
    ];
    for (process, log, expected) in cases {
        let script = load(&format!("channel a\nchannel c, d : Int\nassert {process} :[deadlock free]"));
        let outcome = monitor(&script, log, USUAL, &Settings::default());
        let Violation::Logged { allowed, .. } = &outcome.counterexamples[0].violation else { unreachable!() };
        assert_eq!(allowed.join(" "), expected);
    }
}
