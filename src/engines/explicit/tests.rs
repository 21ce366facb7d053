//! Holds the sieve against depth-first search alone, which is all that a small graph gets by default.

use std::path::Path;

use proptest::prelude::*;

use crate::budget::Budget;
use crate::checker::Checker;
use crate::cspm::{self, Additions};
use crate::lts::random::config;
use crate::network::Thresholds;
use crate::outcome::{Outcome, Verdict};
use crate::session::Settings;
use crate::source::Sources;

const STATES: usize = 5;
const EVENTS: usize = 8;

fn check(text: &str, threads: usize, thresholds: Thresholds) -> Vec<Outcome> {
    let script =
        cspm::load(Path::new("test.csp"), text.to_owned(), &Additions::default(), &mut Sources::default())
            .expect("the script loads");
    let checker =
        Checker::new(&script, &Settings { threads, reduce: false, thresholds, ..Settings::default() });
    let check = |assertion| Outcome {
        elapsed: Default::default(),
        profile: Vec::new(),
        ..checker.check(assertion, &Budget::unlimited())
    };
    script.program.assertions.iter().map(check).collect()
}

/// Each machine is a list of edges. Neighbours share half of their events, and most events are hidden.
fn network(machines: &[Vec<(usize, usize, usize)>]) -> String {
    let mut text = String::from("channel e : {0..99}\n");
    for (number, edges) in machines.iter().enumerate() {
        let first = number * EVENTS / 2;
        text += &format!("A({number}) = {{e.i | i <- {{{first}..{}}}}}\n", first + EVENTS - 1);
        for state in 0..STATES {
            text += &format!("M({number}, {state}) = e.{first} -> M({number}, {})", (state + 1) % STATES);
            for (_, event, target) in edges.iter().filter(|edge| edge.0 == state) {
                text += &format!(" [] e.{} -> M({number}, {target})", first + event);
            }
            text += "\n";
        }
    }
    // The clauses of one function must be together.
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort_unstable();
    format!(
        "{}\nShown = {{e.({} * i) | i <- {{0..9}}}}\nP = (|| i : {{0..{}}} @ [A(i)] M(i, 0)) \\ diff(Events, Shown)
assert P :[divergence free]
assert (|~| x : Shown @ x -> (STOP |~| (|~| y : Shown @ y -> DIV))) |~| STOP [FD= P",
        lines.join("\n"),
        EVENTS / 2,
        machines.len() - 1
    )
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn the_sieve_loses_no_cycle_on_any_number_of_threads(
        machines in prop::collection::vec(prop::collection::vec((0..STATES, 1..EVENTS, 0..STATES), 4..14), 2..5),
        patience in prop::sample::select(vec![0, 8, 40]),
    ) {
        let text = network(&machines);
        let plain = check(&text, 1, Thresholds { patience: u64::MAX / 2, ..Thresholds::default() });
        let thresholds = Thresholds { flat: 0, grain: 1, patience, ..Thresholds::default() };
        let sifted = check(&text, 1, thresholds.clone());
        for (plain, sifted) in plain.iter().zip(&sifted) {
            prop_assert!(matches!(plain.verdict, Verdict::Pass | Verdict::Fail));
            prop_assert_eq!(format!("{:?}", plain.verdict), format!("{:?}", sifted.verdict), "{}", text);
        }
        prop_assert_eq!(format!("{sifted:?}"), format!("{:?}", check(&text, 3, thresholds)));
    }
}

#[test]
fn a_long_cycle_is_found_long_before_the_search_has_gone_round_it() {
    let text = "channel flip, drain, fill : {0..19}\nchannel start, spin
BIT(i) = flip.i -> fill.i -> BIT(i) [] drain.i -> STOP
UP(n) = spin -> UP((n + 1) % 100)
WAIT(n) = if n == 0 then UP(0) else start -> WAIT(n - 1)
assert ((||| i : {0..19} @ BIT(i)) ||| WAIT(3)) \\ {| spin, drain |} :[divergence free]";
    let outcome = &check(text, 2, Thresholds::default())[0];
    assert!(matches!(outcome.verdict, Verdict::Fail) && outcome.depth < 8, "{} levels", outcome.depth);
}
