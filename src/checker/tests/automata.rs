//! The built-in timed automata, against a plain search in which time moves in thirds of a tick.

use std::collections::BTreeSet;

use proptest::collection::vec;

use super::*;

const GRAIN: u8 = 3;
const GREATEST: u8 = 3;

/// A clock, and its least and greatest value.
type Constraint = Vec<(usize, u8, Option<u8>)>;

#[derive(Clone, Debug)]
struct Edge {
    guard: Constraint,
    event: u8,
    resets: BTreeSet<usize>,
    target: usize,
}

#[derive(Clone, Debug)]
struct Location {
    /// `Location`, `Urgent` or `Committed`.
    kind: &'static str,
    invariant: Constraint,
    edges: Vec<Edge>,
}

/// For each automaton, its location and its clocks.
type State = Vec<(usize, [u8; 2])>;

fn automaton() -> impl Strategy<Value = Vec<Location>> {
    let guard = vec((0..2usize, 0..=GREATEST, prop::option::of(0..=GREATEST)), 0..2);
    let edge = (guard, 0..6u8, prop::collection::btree_set(0..2usize, 0..2), 0..3usize)
        .prop_map(|(guard, event, resets, target)| Edge { guard, event, resets, target });
    let kind = prop_oneof![4 => Just("Location"), 1 => Just("Urgent"), 1 => Just("Committed")];
    let invariant = vec((0..2usize, Just(0), (0..=GREATEST).prop_map(Some)), 0..2);
    let location = (kind, invariant, vec(edge, 1..4)).prop_map(|(kind, invariant, edges)| Location {
        kind,
        invariant: if kind == "Location" { invariant } else { Vec::new() },
        edges,
    });
    vec(location, 3)
}

fn written(constraint: &Constraint) -> String {
    constraint.iter().fold("TA::Always".to_owned(), |rest, (clock, least, most)| {
        let most = most.map_or("TA::Always".to_owned(), |most| format!("TA::AtMost({clock}, {most})"));
        format!("TA::And({rest}, TA::And(TA::AtLeast({clock}, {least}), {most}))")
    })
}

fn script(automata: &[Vec<Location>]) -> String {
    let mut text = "include \"cspcheck-automata.csp\"\nchannel tock\nchannel go : {0..5}\n".to_owned();
    for (number, locations) in automata.iter().enumerate() {
        for (name, Location { kind, invariant, edges }) in locations.iter().enumerate() {
            let edge = |Edge { guard, event, resets, target }: &Edge| {
                format!("TA::Edge({}, go.{event}, {resets:?}, {target})", written(guard))
            };
            let invariant = if *kind == "Location" { written(invariant) + ", " } else { String::new() };
            text += &format!(
                "at{number}({name}) = TA::{kind}({invariant}{{{}}})\n",
                Vec::from_iter(edges.iter().map(edge)).join(", ")
            );
        }
    }
    let all = Vec::from_iter((0..automata.len()).map(|number| format!("TA::Automaton(\"\", 0, at{number})")));
    text + &format!("assert TA::Network(<{}>, tock) \\ {{tock}} :[deadlock free]\n", all.join(", "))
}

fn meets(clocks: [u8; 2], constraint: &Constraint) -> bool {
    constraint.iter().all(|&(clock, least, most)| {
        clocks[clock] >= least * GRAIN && most.is_none_or(|most| clocks[clock] <= most * GRAIN)
    })
}

fn alphabet(locations: &[Location]) -> BTreeSet<u8> {
    let mut reached = BTreeSet::from([0]);
    for _ in locations {
        reached
            .extend(reached.clone().iter().flat_map(|&name| &locations[name].edges).map(|edge| edge.target));
    }
    reached.iter().flat_map(|&name| &locations[name].edges).map(|edge| edge.event).collect()
}

/// By an event, or by the least step of time.
fn successors(automata: &[Vec<Location>], state: &State, event: Option<u8>) -> Vec<State> {
    let mut states = vec![Vec::new()];
    let mut committed = Vec::new();
    let mut has_party = event.is_none();
    for (locations, &(name, clocks)) in automata.iter().zip(state) {
        let takes_part = event.is_some_and(|event| alphabet(locations).contains(&event));
        has_party |= takes_part;
        committed.extend((locations[name].kind == "Committed").then_some(takes_part));
        let mut own = match event {
            None if locations[name].kind != "Location" => Vec::new(),
            None => vec![(name, clocks.map(|clock| (clock + 1).min(GREATEST * GRAIN + 1)))],
            Some(_) if !takes_part => vec![(name, clocks)],
            Some(event) => {
                let edges = locations[name]
                    .edges
                    .iter()
                    .filter(|edge| edge.event == event && meets(clocks, &edge.guard));
                edges
                    .map(|edge| {
                        (
                            edge.target,
                            [0, 1].map(|clock| if edge.resets.contains(&clock) { 0 } else { clocks[clock] }),
                        )
                    })
                    .collect()
            }
        };
        own.retain(|&(name, clocks)| meets(clocks, &locations[name].invariant));
        states = states
            .iter()
            .flat_map(|others| own.iter().map(move |&own| [&others[..], &[own]].concat()))
            .collect();
    }
    if has_party && (committed.is_empty() || committed.contains(&true)) { states } else { Vec::new() }
}

/// With time hidden, and the events under their numbers in the session.
fn graph(automata: &[Vec<Location>], names: &[String]) -> Lts {
    let mut states = indexmap::IndexSet::from([vec![(0, [0, 0]); automata.len()]]);
    let mut lts = Lts::default();
    while let Some(state) = states.get_index(lts.state_count()).cloned() {
        let mut edges = Vec::new();
        for step in (0..6).map(Some).chain([None]) {
            let number =
                |event| names.iter().position(|name| *name == format!("go.{event}")).unwrap_or(names.len());
            let event = step.map_or(Event::TAU, |event| Event::new(number(event)));
            for target in successors(automata, &state, step) {
                edges.push(crate::lts::Edge {
                    event,
                    target: crate::lts::StateId::new(states.insert_full(target).0),
                });
            }
        }
        lts.push_state(&mut edges);
    }
    lts
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn integer_ticks_give_the_untimed_traces_of_finer_time(automata in vec(automaton(), 1..4)) {
        let text = script(&automata);
        let script = load(&text);
        let budget = Budget::unlimited();
        let (ticking, names) = Session::new(&script, &plain()).graph(script.program.assertions[0].process, None, &budget).unwrap();
        let finer = graph(&automata, &names);
        if finer.state_count() > 3000 {
            return skip("too many states");
        }
        prop_assert!(crate::lts::naive::equivalent(&ticking, &finer, Model::Traces), "{}", text);
    }
}
