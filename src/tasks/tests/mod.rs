//! Random programs against a naive interpreter.

mod generate;
mod naive;

use indexmap::IndexSet;
use proptest::prelude::*;
use rustc_hash::FxBuildHasher;

use super::*;
use crate::lts::random::{config, skip};
use crate::network::Thresholds;
use generate::Generator;
use naive::{Fault, Machine};

const STATE_LIMIT: usize = 40_000;
/// The first is about the values of `v`, `x` and `w`, and the second about what can always still happen.
const FORMULAS: &str = r#"
assert LTL: "G not {v == 1 && (x == 0 || w[1])}";
assert CTL: "AG EF {v != 2}";
"#;

struct Expected {
    faults: Vec<Fault>,
    /// Of the check for deadlock, and the formulas.
    verdicts: [bool; 3],
}

/// `None` if there are too many states.
fn interpret(text: &str) -> Option<Expected> {
    let unit = syntax::unit(text, Span::default()).unwrap();
    let machine = Machine::new(&unit);
    let mut states = IndexSet::<_, FxBuildHasher>::from_iter([machine.start()]);
    let mut predecessors = vec![Vec::new()];
    let mut faults = Vec::new();
    let mut next = 0;
    while let Some(state) = states.get_index(next) {
        for successor in machine.successors(state, &mut faults) {
            let number = states.insert_full(successor).0;
            predecessors.resize(states.len(), Vec::new());
            predecessors[number].push(next);
        }
        next += 1;
        if states.len() > STATE_LIMIT {
            return None;
        }
    }
    let is_always_possible = |is_goal: &dyn Fn(&naive::State) -> bool| {
        let mut reaching = IndexSet::<_, FxBuildHasher>::from_iter(
            (0..states.len()).filter(|&state| is_goal(&states[state])),
        );
        let mut next = 0;
        while let Some(&state) = reaching.get_index(next) {
            reaching.extend(&predecessors[state]);
            next += 1;
        }
        reaching.len() == states.len()
    };
    faults.sort();
    faults.dedup();
    let verdicts = [
        is_always_possible(&|state| machine.is_alive(state))
            && !states.iter().any(|state| machine.is_doomed(state)),
        !states
            .iter()
            .map(|state| &state.memory)
            .any(|memory| memory[&("v", 0)] == 1 && (memory[&("x", 0)] == 0 || memory[&("w", 1)] == 1)),
        is_always_possible(&|state| state.memory[&("v", 0)] != 2),
    ];
    Some(Expected { faults, verdicts })
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn programs_get_the_verdicts_of_the_interpreter(seed in any::<u64>(), is_compiled in any::<bool>()) {
        let text = Generator::program(seed) + FORMULAS;
        let Some(Expected { faults, verdicts }) = interpret(&text) else { return skip("too many states") };
        let mut sources = Sources::default();
        let translation = Translation::new("test.tasks", &text, &[], &[], &mut sources);
        let translation = translation.unwrap_or_else(|error| panic!("{}", sources.render_error(&error, false)));
        let script = translation.script(&Additions::default(), &mut sources);
        let script = script.unwrap_or_else(|errors| panic!("{}", sources.render_error(&errors[0], false)));
        let usual = Thresholds::default();
        let thresholds = if is_compiled { Thresholds { interpreted: 0, eager: 0, ..usual } } else { usual };
        let settings = Settings { thresholds, ..Settings::default() };
        let passes = |position| match translation.check(&script, position, &settings, &sources, &Budget::unlimited()).verdict {
            Verdict::Pass => true,
            Verdict::Fail => false,
            other => panic!("{other:?} for check {position} of\n{text}"),
        };
        prop_assert_eq!(passes(DEADLOCK + 3), faults.is_empty(), "{:?} in\n{}", &faults, text);
        if faults.is_empty() {
            prop_assert_eq!([0, 1, 2].map(|offset| passes(DEADLOCK + offset)), verdicts, "in\n{}", text);
        } else {
            // Where faults of two kinds lie close together, which comes first depends on where a statement is cut.
            for kind in [Fault::Assertion, Fault::Overflow, Fault::Race].into_iter().filter(|kind| !faults.contains(kind)) {
                prop_assert!(passes(kind as usize), "{:?} in\n{}", kind, text);
            }
        }
    }
}
