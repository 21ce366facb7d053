//! Random programs with parts that are modelled loosely or not at all. They may have no verdict, but never a wrong one.

use super::{disguise, generate, reference, seeds};
use crate::budget::Budget;
use crate::diagnostic::Diagnostic;
use crate::occam::analyse;
use crate::outcome::{Doubt, Verdict};

fn verdict(text: &str) -> Result<Verdict, Vec<Diagnostic>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("random.occ");
    std::fs::write(&path, text).unwrap();
    let (options, request, settings, mut sources) = Default::default();
    let outcome = analyse(&path, None, &options, &request, &settings, &mut sources, &Budget::unlimited());
    outcome.map(|outcome| outcome.1.verdict)
}

/// Gives how many passed and how many failed.
fn verdicts(disguised: impl Fn(&str, u64) -> String) -> (usize, usize) {
    let mut free = 0;
    let mut stuck = 0;
    for seed in seeds().step_by(5) {
        let process = generate::program(seed);
        let Some(can_deadlock) = reference::can_deadlock(&process) else { continue };
        let text = disguised(&generate::source(&process), seed);
        match verdict(&text) {
            Ok(Verdict::Pass) if !can_deadlock => free += 1,
            Ok(Verdict::Fail) if can_deadlock => stuck += 1,
            Ok(Verdict::Unknown(Doubt::Unproved(_))) => {}
            Err(errors) if errors[0].message.ends_with("cannot be modelled") => {}
            other => {
                panic!("seed {seed}: can deadlock is {can_deadlock}, but the verdict is {other:?}\n{text}")
            }
        }
    }
    (free, stuck)
}

#[test]
fn a_gap_may_stand_for_any_statement() {
    let (free, stuck) = verdicts(disguise::with_gaps);
    assert!(free > 0 && stuck > 0, "{free} free, {stuck} deadlock");
}

#[test]
fn forks_in_loops_show_only_real_deadlocks() {
    let (_, stuck) = verdicts(|source, _| disguise::with_forks_in_loops(source));
    assert!(stuck > 0);
}

#[test]
fn a_summary_of_recursion_hides_nothing() {
    let (free, _) = verdicts(|source, _| disguise::with_recursion(source));
    assert!(free > 0);
}

#[test]
fn a_placed_channel_may_be_an_ordinary_one() {
    let (free, _) = verdicts(|source, _| disguise::with_placed_channels(source));
    assert!(free > 0);
}

#[test]
fn each_turn_forks_with_channels_of_its_own() {
    for mut random in seeds().step_by(20).map(fastrand::Rng::with_seed) {
        let turns = random.usize(1..4);
        let spoilt = random.usize(..2 * turns);
        let ends = "LINK! client:\n  LINK? server:";
        let (outside, inside) =
            if random.bool() { (ends, String::new()) } else { ("", ends.replace('\n', "\n  ")) };
        let mut forks = ["FORK send (client, turn)", "FORK check (server, turn)"];
        random.shuffle(&mut forks);
        let text = format!(
            "CHAN TYPE LINK\n  MOBILE RECORD\n    CHAN INT c?:\n:
PROC send (LINK! client, VAL INT turn)\n  client[c] ! turn\n:
PROC check (LINK? server, VAL INT turn)\n  INT x:\n  SEQ\n    server[c] ? x
    IF\n      (x = turn) AND (x <> {spoilt})\n        SKIP\n:
PROC main ()\n  {outside}\n  INITIAL INT turn IS 0:\n  WHILE turn < {turns}\n    {inside}\n    SEQ
      client, server := MOBILE LINK\n      {}\n      turn := turn + 1\n:\n",
            forks.join("\n      ")
        );
        match verdict(&text) {
            Ok(Verdict::Fail) if spoilt < turns => {}
            Err(errors) if spoilt >= turns && errors[0].message.ends_with("cannot be modelled") => {}
            other => panic!("{other:?} for\n{text}"),
        }
    }
}
