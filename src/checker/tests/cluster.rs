//! Several ranks, and runs that resume from a checkpoint, against one process.

use std::sync::Arc;

use proptest::sample::select;

use super::*;
use crate::budget::Limits;
use crate::cluster::simulated::on_ranks;
use crate::cspm::random::STARTS;
use crate::source::Buffers;
use crate::task::{Selection, Task, Work};

const MOST_STATES: u64 = 2000;

/// The searches spread once they have `grain` squared states.
fn with_grain(settings: &Settings, grain: usize) -> Settings {
    Settings { thresholds: Thresholds { grain, ..settings.thresholds.clone() }, ..settings.clone() }
}

fn on_cluster(text: &str, settings: &Settings, ranks: usize, checkpoint: &Path) -> Vec<Outcome> {
    let path = Path::new("test.csp");
    let mut files = Buffers::default();
    files.insert(path, text);
    let task = Task {
        path: path.to_owned(),
        files: Some(Arc::new(files)),
        limits: Limits { states: Some(MOST_STATES), ..Limits::default() },
        settings: settings.clone(),
        work: Work::Check(Selection::default()),
        checkpoint: Some(checkpoint.to_owned()),
        ..Task::default()
    };
    let mut outcomes = on_ranks(ranks, |cluster| {
        let report = Task { cluster: Some(cluster.clone()), ..task.clone() }.run(&mut ());
        Vec::from_iter(report.assertions.into_iter().flat_map(|checked| checked.outcome))
    });
    outcomes.swap_remove(0)
}

/// Gives how many searches were shared to their end, and how many could not be.
fn agrees(text: &str, settings: &Settings, ranks: [usize; 2]) -> Result<[usize; 2], TestCaseError> {
    let script = load(text);
    let alone = |assertion| Checker::new(&script, settings).check(assertion, &at_most(MOST_STATES));
    let expected = Vec::from_iter(script.program.assertions.iter().map(alone));
    let folder = tempfile::tempdir().unwrap();
    let mut counts = [0, 0];
    for ranks in ranks {
        let found = on_cluster(text, settings, ranks, folder.path());
        prop_assert_eq!(found.len(), expected.len());
        for ((found, expected), assertion) in found.iter().zip(&expected).zip(&script.program.assertions) {
            let context = format!("{} on {ranks} ranks with {settings:?} in\n{text}", assertion.text);
            let verdicts = [found.verdict.clone(), expected.verdict.clone()];
            prop_assert!(are_alike(&verdicts), "{:?}: {}", verdicts, context);
            if !verdicts.iter().all(|verdict| matches!(verdict, Verdict::Pass | Verdict::Fail)) {
                continue;
            }
            let summary = |outcome: &Outcome| {
                let steps = outcome.counterexamples.iter().flat_map(|found| &found.steps);
                (outcome.states, outcome.transitions, Vec::from_iter(steps.map(|step| step.event.clone())))
            };
            prop_assert_eq!(summary(found), summary(expected), "{}", context);
            let has_note = |part: &str| usize::from(found.notes.iter().any(|note| note.contains(part)));
            counts[0] += has_note("ranks shared");
            counts[1] += has_note("the ranks numbered") + has_note("only the interpreter");
        }
    }
    Ok(counts)
}

fn ranks() -> impl Strategy<Value = [usize; 2]> {
    select(vec![[2, 3], [3, 1], [1, 2]])
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn tables(head in declarations(), spec in process(Extra::None), one in process(Extra::Compression), other in process(Extra::Chase), variation in 0..6usize, grain in 1..3usize, ranks in ranks()) {
        let text = head + &assertions(&spec, &format!("{one} ||| {other}"), ["a", "b"]);
        agrees(&text, &with_grain(&variations()[variation], grain), ranks)?;
    }

    #[test]
    fn programs(seed: u64, has_errors: bool, spec in select(&STARTS[..]), process in data::network(), variation in 1..4usize, grain in 1..4usize, ranks in ranks()) {
        let text = data::script(seed, has_errors, spec, &process);
        agrees(&text, &with_grain(&data::on_demand()[variation], grain), ranks)?;
    }

    #[test]
    fn orbits(seed: u64, variation in 0..4usize, grain in 1..4usize, ranks in ranks()) {
        agrees(&symmetry::script(seed, false), &with_grain(&symmetry::with_symmetry()[variation], grain), ranks)?;
    }
}

/// Each rank meets the values, and so numbers them, in an order of its own. The specification is read on demand too.
#[test]
fn values_and_events_that_are_numbered_on_demand_are_shared() {
    let text = "
        datatype Item = Leaf.{0..2} | Pair.{0..1}.Bool
        channel put, get : Item
        channel tell : {0..99999}
        BAG(s, m, q) = card(s) < 2 & put?x : diff(Item, s) -> BAG(union(s, {x}), mapUpdate(m, x, {(x, s)}), q ^ <x>)
          [] #q > 0 & get!head(q) -> tell!(#q + 7 * card(s)) -> BAG(diff(s, {head(q)}), mapDelete(m, head(q)), tail(q))
        QUEUE(q) = #q < 2 & put?x -> QUEUE(q ^ <x>) [] #q > 0 & get!head(q) -> QUEUE(tail(q))
        IMPL = BAG({}, (| |), <>)
        assert IMPL :[deadlock free [F]]
        assert QUEUE(<>) [T= IMPL \\ {| tell |}
        assert IMPL \\ {| put |} :[divergence free]
    ";
    for grain in 1..4 {
        assert_eq!(agrees(text, &with_grain(&data::on_demand()[2], grain), [3, 2]).unwrap(), [6, 0]);
    }
}
