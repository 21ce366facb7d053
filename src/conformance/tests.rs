//! Small systems, and all their mutants, against the refinement check.

use std::path::Path;

use proptest::prelude::*;
use serde_json::Value;

use super::*;
use crate::budget::Budget;
use crate::cspm::{self, Additions, Script};
use crate::lts::random::config;
use crate::lts::{Edge, Lts, StateId, naive};
use crate::session::Settings;
use crate::source::Sources;

const EVENTS: [&str; 3] = ["a", "b", "c"];

/// For each state, the target of each event.
type Table = Vec<Vec<Option<usize>>>;

/// Its hidden steps are taken at random.
struct Simulation<'l> {
    lts: &'l Lts,
    state: StateId,
    random: fastrand::Rng,
}

impl System for Simulation<'_> {
    fn reset(&mut self) -> Result<(), Halt> {
        self.state = Lts::INITIAL;
        Ok(())
    }

    fn offer(&mut self, events: &[Event]) -> Result<Option<Event>, Halt> {
        while let Some(edge) = self.random.choice(self.lts.after(self.state, Event::TAU)) {
            self.state = edge.target;
        }
        let possible =
            Vec::from_iter(self.lts.edges(self.state).iter().filter(|edge| events.contains(&edge.event)));
        Ok(self.random.choice(possible).inspect(|edge| self.state = edge.target).map(|edge| edge.event))
    }
}

fn load(definitions: &str, request: &Request) -> Script {
    let additions = Additions { queries: request.queries(), ..Additions::default() };
    cspm::load(Path::new("test.csp"), definitions.to_owned(), &additions, &mut Sources::default()).unwrap()
}

fn request(model: Model) -> Request {
    Request { specification: "S(0)".to_owned(), model, repeats: 1, ..Request::default() }
}

fn graph(table: &Table, events: &[Event]) -> Lts {
    let mut lts = Lts::default();
    for row in table {
        let edges = events
            .iter()
            .zip(row)
            .filter_map(|(&event, target)| Some(Edge { event, target: StateId::new((*target)?) }));
        lts.push_state(&mut edges.collect());
    }
    lts
}

/// Every table with so many states.
fn all_tables(states: usize, events: usize) -> impl Iterator<Item = Table> {
    let cell = move |code: usize, position: usize| {
        (code / (states + 1).pow(position as u32) % (states + 1)).checked_sub(1)
    };
    let table = move |code| {
        (0..states)
            .map(|state| (0..events).map(|event| cell(code, state * events + event)).collect())
            .collect()
    };
    (0..(states + 1).pow((states * events) as u32)).map(table)
}

/// With one cell changed in each possible way. With a spare state, also after each edge is led to a copy of its target.
fn mutants(table: &Table, has_spare: bool) -> Vec<Table> {
    let cells = |table: &Table| {
        Vec::from_iter(
            (0..table.len()).flat_map(|state| (0..table[0].len()).map(move |event| (state, event))),
        )
    };
    let mut bases = vec![table.clone()];
    for (state, event) in cells(table).into_iter().filter(|_| has_spare) {
        let Some(target) = table[state][event] else { continue };
        let mut larger = table.clone();
        larger.push(table[target].clone());
        larger[state][event] = Some(table.len());
        bases.push(larger);
    }
    let mut mutants = Vec::new();
    for base in &bases {
        for (state, event) in cells(base) {
            for target in (0..base.len()).map(Some).chain([None]) {
                let mut mutant = base.clone();
                mutant[state][event] = target;
                mutants.push(mutant);
            }
        }
    }
    mutants
}

/// `S(0)`, as an internal choice of tables in each state.
fn specification(states: usize, events: usize, choices: usize) -> impl Strategy<Value = String> {
    let row = prop::collection::vec(prop::option::weighted(0.7, 0..states), events);
    prop::collection::vec(prop::collection::vec(row, 1..=choices), states).prop_map(move |states| {
        let mut text = format!("channel {}\n", EVENTS[..events].join(", "));
        for (state, rows) in states.iter().enumerate() {
            let offer = |row: &Vec<Option<usize>>| {
                let prefixes = EVENTS
                    .iter()
                    .zip(row)
                    .filter_map(|(event, target)| Some(format!(" [] {event} -> S({})", (*target)?)));
                format!("(STOP{})", String::from_iter(prefixes))
            };
            text += &format!("S({state}) = {}\n", Vec::from_iter(rows.iter().map(offer)).join(" |~| "));
        }
        text
    })
}

/// A specification, ready for many systems.
struct Bench<'a, 's> {
    session: &'a Session<'s>,
    lts: Lts,
    minimal: Minimal,
    events: Vec<Event>,
}

impl<'a, 's> Bench<'a, 's> {
    fn new(session: &'a Session<'s>, model: Model) -> Self {
        let budget = Budget::unlimited();
        let state = session.state(session.script.program.queries[0].0, None).unwrap();
        let minimal =
            Minimal::of(&mut Specification::new(session, state, model, &budget).unwrap()).unwrap().unwrap();
        Bench {
            session,
            lts: session.tabulate(state, &budget).unwrap(),
            minimal,
            events: alphabet(session, None).unwrap(),
        }
    }

    /// A system that does all that the specification can.
    fn table(&self) -> Table {
        let row = |node: &crate::lts::normal::Node| {
            self.events.iter().map(|&event| Some(node.after(event)?.index())).collect()
        };
        self.minimal.nodes.iter().map(row).collect()
    }

    fn judges(&self, request: &Request, lts: &Lts, states: usize) -> Result<(), TestCaseError> {
        let request =
            Request { extra_states: states.saturating_sub(self.minimal.nodes.len()), ..request.clone() };
        let start = || Ok(Simulation { lts, state: Lts::INITIAL, random: fastrand::Rng::with_seed(1) });
        let outcome = request.test(self.session, start, &Budget::unlimited()).unwrap();
        let refines = naive::refines(&self.lts, lts, request.model);
        match outcome.verdict {
            Verdict::Pass => prop_assert!(refines, "{:?} passes", lts),
            Verdict::Fail => prop_assert!(!refines, "{:?} fails", lts),
            // Systems with few classes may need too many tests, but a fault must not hide behind that.
            _ => prop_assert!(refines, "{:?} gets {:?}", lts, outcome.verdict),
        }
        Ok(())
    }

    /// Runs an exported suite as its documentation says.
    fn passes(&self, suite: &Value, table: &Table) -> bool {
        let event =
            |name: &Value| self.events.iter().position(|&event| *name == self.session.name(event)).unwrap();
        let items = |list: &Value| list.as_array().unwrap().clone();
        items(&suite["tests"]).iter().all(|test| {
            let Some(state) =
                items(&test["trace"]).iter().try_fold(0, |state: usize, name| table[state][event(name)])
            else {
                return true;
            };
            let node = &suite["nodes"][test["node"].as_u64().unwrap() as usize];
            let accepts = |set: &Value| items(set).iter().any(|name| table[state][event(name)].is_some());
            !accepts(&node["must_refuse"]) && items(&node["must_accept"]).iter().all(accepts)
        })
    }
}

fn model() -> impl Strategy<Value = Model> {
    prop::sample::select(vec![Model::Traces, Model::Failures])
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn of_all_systems_with_three_states_just_those_that_refine_pass(text in specification(2, 2, 2), model in model()) {
        let request = Request { most_offers: 5000, length: 10, ..request(model) };
        let script = load(&text, &request);
        let session = Session::new(&script, &Settings::default());
        let bench = Bench::new(&session, model);
        for table in all_tables(3, 2) {
            bench.judges(&request, &graph(&table, &bench.events), 3)?;
        }
    }

    #[test]
    fn of_all_mutants_just_those_that_refine_pass(
        text in prop_oneof![specification(5, 3, 1), specification(3, 2, 2)],
        model in model(),
        has_spare in any::<bool>(),
    ) {
        let request = Request { most_offers: 20_000, length: 20, ..request(model) };
        let script = load(&text, &request);
        let session = Session::new(&script, &Settings::default());
        let bench = Bench::new(&session, model);
        for table in mutants(&bench.table(), has_spare) {
            bench.judges(&request, &graph(&table, &bench.events), table.len())?;
        }
    }

    #[test]
    fn an_exported_suite_is_complete(text in prop_oneof![specification(4, 2, 1), specification(1, 2, 2)], extra_states in 0..2usize) {
        let request = Request { extra_states, ..request(Model::Failures) };
        let script = load(&text, &request);
        let session = Session::new(&script, &Settings::default());
        let bench = Bench::new(&session, Model::Failures);
        let suite = request.export(&session, &Budget::unlimited()).unwrap();
        for table in mutants(&bench.table(), extra_states > 0) {
            let refines = naive::refines(&bench.lts, &graph(&table, &bench.events), Model::Failures);
            prop_assert_eq!(bench.passes(&suite, &table), refines, "{:?}", table);
        }
    }
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn a_system_that_chooses_is_tried_again(text in specification(2, 2, 2), model in model(), seed in any::<u64>()) {
        let request = Request { most_offers: 100_000, repeats: 30, ..request(model) };
        let script = load(&text, &request);
        let session = Session::new(&script, &Settings::default());
        let bench = Bench::new(&session, model);
        // The specification itself, with an edge more or less in half the cases.
        let mut random = fastrand::Rng::with_seed(seed);
        let changed = random.usize(..2 * bench.lts.state_count());
        let mut lts = Lts::default();
        for state in bench.lts.states() {
            let mut edges = bench.lts.edges(state).to_vec();
            if state.index() == changed && bench.lts.is_stable(state) && (edges.pop().is_none() || random.bool()) {
                edges.push(Edge { event: bench.events[random.usize(..2)], target: Lts::INITIAL });
            }
            lts.push_state(&mut edges);
        }
        bench.judges(&request, &lts, bench.minimal.nodes.len() + 1)?;
    }
}

#[test]
fn random_runs_find_a_deep_fault_and_shrink_it() {
    let request = Request { random_runs: Some(50), ..request(Model::Failures) };
    let script = load("channel a, b\nS(n) = a -> S(n + 1) [] n > 0 & b -> S(n - 1)", &request);
    let session = Session::new(&script, &Settings::default());
    let table: Table =
        (0..=50).map(|count: usize| vec![(count < 50).then_some(count + 1), count.checked_sub(1)]).collect();
    let lts = graph(&table, &alphabet(&session, None).unwrap());
    let start = || Ok(Simulation { lts: &lts, state: Lts::INITIAL, random: fastrand::Rng::with_seed(1) });
    let found = request.test(&session, start, &Budget::unlimited()).unwrap().counterexamples.remove(0);
    assert_eq!((Vec::from_iter(found.trace()), &found.offers[..]), (vec!["a"; 50], &["b".to_owned()][..]));
}
