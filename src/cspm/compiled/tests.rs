//! Holds compiled states against the plain firing rules, one state at a time.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexSet;
use proptest::prelude::*;

use super::*;
use crate::cspm::eval::{Alphabet, Evaluator};
use crate::cspm::program::Expected;
use crate::cspm::random::{STARTS, definitions};
use crate::cspm::{self, Additions, Query};
use crate::event::Event;
use crate::lts::random::config;
use crate::process::{Definitions, Processes, TermId};
use crate::source::Sources;

/// How many states of each process are looked at.
const STATES: usize = 150;

type Edges = BTreeSet<(Event, TermId)>;

fn steps(worker: &mut Worker, state: Word, listing: Listing) -> BTreeSet<(Word, Word)> {
    let node = worker.node(state);
    worker.expand(node.header, node.items, listing).unwrap();
    worker.steps.clone().into_iter().map(|step| (step.event, worker.intern(step.target).unwrap())).collect()
}

/// The listed steps, and the answers to every event that an input might take.
fn steps_on_demand(worker: &mut Worker, state: Word) -> BTreeSet<(Word, Word)> {
    let mut found = steps(worker, state, Listing::Narrow);
    for input in worker.inputs.clone() {
        let events = match input.restriction {
            Some(set) => worker.restricted_events(input.partial, set),
            None => worker.ask(|bridge| bridge.class_members(input.partial, None, Event::FIRST)),
        };
        for event in events.unwrap() {
            found.extend(steps(worker, state, Listing::Answers(event)));
        }
    }
    found
}

/// Errors have no identity, so all faulty states count as one.
fn comparable(
    processes: &mut Processes<Evaluator>,
    edges: impl IntoIterator<Item = (Event, TermId)>,
) -> Edges {
    let mut comparable = Edges::new();
    for (event, target) in edges {
        let is_faulty = processes.steps(target).unwrap().iter().any(|step| step.event == Event::FAULT);
        comparable
            .insert((event, if is_faulty || event == Event::FAULT { TermId(u32::MAX) } else { target }));
    }
    comparable
}

fn is_within(event: Event, alphabet: &Alphabet, evaluator: &Evaluator) -> bool {
    match event {
        Event::TAU => alphabet.has_hidden_steps,
        Event::TICK => alphabet.can_terminate,
        Event::FAULT => true,
        _ => {
            let name = format!("{}.", evaluator.event_name(event));
            alphabet
                .beginnings
                .iter()
                .any(|&beginning| name.starts_with(&format!("{}.", evaluator.event_name(beginning))))
        }
    }
}

fn agrees_with_the_plain_rules(text: &str, start: &str, wide: u64) -> Result<(), TestCaseError> {
    let text = format!("channel a, b, tock\nchannel c, d : {{0..1}}\n{text}");
    let mut sources = Sources::default();
    let additions =
        Additions { queries: vec![Query::new("start", start, Expected::Process)], ..Additions::default() };
    let script = cspm::load(Path::new("test.csp"), text.clone(), &additions, &mut sources)
        .unwrap_or_else(|errors| panic!("{}", sources.render_error(&errors[0], false)));
    let budget = Budget::unlimited();
    let mut processes = Processes::new(Evaluator::new(&script, budget.clone()), budget.clone());
    processes.definitions.wide = wide;
    let call = processes.definitions.process(script.program.queries[0].0).unwrap();
    let root = processes.terms.call(call);
    let root = processes.normal(root).unwrap();
    let alphabet = processes.definitions.alphabet(root, &processes.terms).unwrap();

    let processes = RefCell::new(processes);
    let runtime = Runtime::new(&script.program);
    let mut worker = Worker::new(Reference::new(&processes, &runtime), 1, &budget);
    let mut states = IndexSet::from([worker.start(root).unwrap()]);
    let packing = Packing::by_values(&worker.survey(states[0]).unwrap(), 40);
    let mut next = 0;
    while let Some(&state) = states.get_index(next).filter(|_| next < STATES) {
        next += 1;
        let mut bits = vec![0; packing.words];
        let mut items = Vec::new();
        packing.pack_word(state, &runtime.store, &mut bits);
        let header = packing.unpack(&bits, &runtime.store, &mut items);
        prop_assert!(runtime.store.is(state, header, &items));
        prop_assert_eq!(bits[0].unbounded_shr(packing.first_bits), 0);

        let found = steps(&mut worker, state, Listing::Everything);
        let term = worker.term_of(state).unwrap();
        prop_assert!(next > 1 || term == root || found.iter().any(|step| step.0 == Word::FAULT));
        if found.iter().all(|step| step.0 != Word::FAULT) {
            prop_assert_eq!(&steps_on_demand(&mut worker, state), &found, "in\n{}", text);
        }
        let mut compiled = Vec::new();
        for &(event, target) in &found {
            compiled.push(worker.ask(|bridge| Ok((bridge.event(event), bridge.state_of(target)?))).unwrap());
            states.insert(target);
        }
        let processes = &mut *processes.borrow_mut();
        for &(event, _) in &compiled {
            prop_assert!(is_within(event, &alphabet, &processes.definitions), "{:?} in\n{}", event, text);
        }
        let plain = processes.edges(term).unwrap().to_vec();
        prop_assert_eq!(
            comparable(processes, compiled),
            comparable(processes, plain),
            "{} in\n{}",
            start,
            text
        );
    }
    Ok(())
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn each_state_has_the_edges_of_its_term(seed: u64, start in 0..STARTS.len(), depth in 1..4u32, has_errors: bool, is_lazy: bool) {
        agrees_with_the_plain_rules(&definitions(seed, depth, has_errors), STARTS[start], if is_lazy { 1 } else { u64::MAX })?;
    }
}

#[test]
fn what_is_not_compiled_is_interpreted() {
    let processes = [
        "P(n) = P(n) [] a -> STOP",
        "P(n) = a -> P(spin(n))\nspin(n) = spin(n + 1)",
        "P(n) = let ones = <n>^ones within c!head(tail(ones)) -> P(1 - n)",
        "P(n) = (\\ x @ c!x -> P(1 - x))(n)",
        "P(n) = a -> RUN({c.n}) [] b -> CHAOS({d.n})",
        "P(n) = a -> (P(1 - n) \\ {a})",
        "P(n) = (STOP |~| P(n)) [] c.n -> P(1 - n)",
        "P(n) = a -> (SKIP ||| P(1 - n))",
        "P(n) = c!(#<0..3000 + n> % 2) -> P(1 - n)",
        "P(n) = [] X : {a -> P(1 - n), c.n -> STOP} @ X",
        "P(n) = |~| x : {1..n} @ a -> P(x)",
        "P(n) = W(\\ x @ x + n, 0)\nW(f, x) = c!x -> W(f, f(x + 1) % 2)",
        "P(n) = W(c, n)\nW(e, x) = e!x -> W(if x == 0 then d else e, 1 - x)",
    ];
    for text in processes {
        agrees_with_the_plain_rules(text, "P(0)", u64::MAX).unwrap();
    }
}
