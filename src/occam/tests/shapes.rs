//! Random programs of the shapes that get special treatment, whose verdicts follow from their numbers.

use fastrand::Rng;

use super::seeds;
use crate::budget::Budget;
use crate::engines::local::{Property, Request};
use crate::occam::{Options, analyse};
use crate::outcome::Verdict;
use crate::session::Settings;
use crate::source::Sources;

fn expect(property: Property, passes: bool, text: &str) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shape.occ");
    std::fs::write(&path, text).unwrap();
    let request = Request { property, ..Request::default() };
    let settings = Settings::default();
    let outcome = analyse(
        &path,
        None,
        &Options::default(),
        &request,
        &settings,
        &mut Sources::default(),
        &Budget::unlimited(),
    );
    let verdict = outcome.map(|outcome| outcome.1.verdict);
    let is_right = matches!((&verdict, passes), (Ok(Verdict::Pass), true) | (Ok(Verdict::Fail), false));
    assert!(is_right, "{property:?}: {verdict:?} for\n{text}");
}

fn randoms() -> impl Iterator<Item = Rng> {
    seeds().step_by(25).map(Rng::with_seed)
}

#[test]
fn counted_loops_deadlock_just_if_their_totals_differ() {
    for mut random in randoms() {
        let [first, second] = [(); 2].map(|()| (random.usize(1..=2), 70 + random.usize(..5) / 4));
        let text = format!(
            "PROC main ()\n  CHAN INT c:\n  PAR\n    SEQ i = 0 FOR {}\n      SEQ j = 0 FOR {}\n        c ! j
    SEQ i = 0 FOR {}\n      SEQ j = 0 FOR {}\n        INT x:\n        c ? x\n:\n",
            first.0, first.1, second.0, second.1
        );
        expect(Property::Deadlock, first == second, &text);
    }
}

#[test]
fn a_message_cannot_cross_a_barrier_of_many_members() {
    for mut random in randoms() {
        let before = [(); 2].map(|()| random.usize(1..=2));
        let mut branches = Vec::from_iter(
            (0..random.usize(5..10)).map(|_| format!("    syncs (b, {})\n", random.usize(..4))),
        );
        for (count, action) in before.into_iter().zip(["c ! 0", "INT x:\n      c ? x"]) {
            branches.push(format!(
                "    SEQ\n      syncs (b, {count})\n      {action}\n      syncs (b, {})\n",
                random.usize(..2)
            ));
        }
        branches.push("    PAR i = 0 FOR 2 ENROLL b\n      syncs (b, i)\n".to_owned());
        random.shuffle(&mut branches);
        let text = format!(
            "PROC syncs (BARRIER b, VAL INT n)\n  SEQ i = 0 FOR n\n    SYNC b\n:
PROC main ()\n  CHAN INT c:\n  BARRIER b:\n  PAR ENROLL b\n{}:\n",
            branches.concat()
        );
        expect(Property::Deadlock, before[0] == before[1], &text);
    }
}

#[test]
fn a_fair_alt_serves_each_client_once() {
    for mut random in randoms() {
        let count = random.usize(8..11);
        let turns = count + random.usize(..4) / 3 - random.usize(..4) / 3;
        let guard = match random.bool() {
            true => "PRI ALT i = 0 FOR n\n        INT x:\n        c[(i + first) \\ n] ? x",
            false => {
                "PRI ALT i = first FOR n\n        VAL INT k IS i \\ n:\n        INT x:\n        c[k] ? x"
            }
        };
        let text = format!(
            "VAL INT n IS {count}:\nPROC main ()\n  [n]CHAN INT c:\n  PAR\n    PAR i = 0 FOR n\n      c[i] ! i
    INITIAL INT first IS 0:\n    SEQ t = 0 FOR {turns}\n      {guard}\n          first := (i + 1) \\ n\n:\n"
        );
        expect(Property::Deadlock, turns == count, &text);
    }
}

#[test]
fn a_clock_hides_no_stuck_branch() {
    for mut random in randoms() {
        let counts = [(); 2].map(|()| random.usize(1..=2));
        let mut branches = [
            "      WHILE TRUE\n        beat ! 0\n".to_owned(),
            format!("      SEQ i = 0 FOR {}\n        c ! i\n", counts[0]),
            format!("      SEQ i = 0 FOR {}\n        INT x:\n        c ? x\n", counts[1]),
        ];
        random.shuffle(&mut branches);
        let after = ["", "    SKIP\n"][random.usize(..2)];
        let text = format!(
            "PROC main (CHAN INT beat!)\n  CHAN INT c:\n  SEQ\n    PAR\n{}{after}:\n",
            branches.concat()
        );
        expect(Property::Partial, counts[0] == counts[1], &text);
    }
}

#[test]
fn only_inner_communication_is_livelock() {
    for mut random in randoms() {
        let period = random.usize(1..4);
        let reported = random.usize(..=period);
        let text = format!(
            "PROC main (CHAN INT out!)\n  CHAN INT c:\n  PAR\n    WHILE TRUE\n      SEQ i = 0 FOR {period}\n        c ! i
    WHILE TRUE\n      INT x:\n      SEQ\n        c ? x\n        IF\n          x = {reported}\n            out ! x
          TRUE\n            SKIP\n:\n"
        );
        expect(Property::Livelock, reported < period, &text);
    }
}
