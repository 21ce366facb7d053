//! The library, as another program uses it.

use cspcheck::{Canceller, Options, Script, Verdict};

const ENDLESS: &str = "channel a
P(n) = a -> P(n + 1)
assert STOP [T= STOP
assert P(0) ||| P(1) ||| P(2) :[deterministic]
assert STOP [T= a -> STOP";

#[test]
fn progress_is_heard_and_cancelling_leaves_the_rest_unknown() {
    let script = Script::from_text(ENDLESS, &Options::default()).unwrap();
    let canceller = Canceller::default();
    let mut heard = Vec::new();
    let outcomes = script.check_with(&canceller, |progress| {
        if progress.text.contains("deterministic") {
            heard.push(progress);
            canceller.cancel();
        }
    });
    let verdicts: Vec<Verdict> = outcomes.iter().map(|outcome| outcome.verdict).collect();
    assert_eq!(verdicts, [Verdict::Pass, Verdict::Unknown, Verdict::Unknown]);
    assert!(outcomes[1].reason.as_ref().unwrap().contains("interrupted"), "{}", outcomes[1]);
    assert!(heard[0].resident_bytes > 0 && !heard[0].elapsed.is_zero() && !heard[0].phase.is_empty());
}

#[test]
fn a_canceller_touches_no_other_check() {
    let script = Script::from_text("channel a\nassert STOP [T= a -> STOP", &Options::default()).unwrap();
    let canceller = Canceller::default();
    canceller.cancel();
    assert_eq!(script.check_with(&canceller, |_| {})[0].verdict, Verdict::Unknown);
    assert_eq!(script.check_with(&Canceller::default(), |_| {})[0].verdict, Verdict::Fail);
    assert_eq!(script.check()[0].verdict, Verdict::Fail);
}

#[test]
fn text_in_memory_includes_files_from_the_disk() {
    let text = "\u{feff}include \"tests/expressions/prelude.csp\"\nassert STOP [T= STOP";
    assert_eq!(Script::from_text(text, &Options::default()).unwrap().check()[0].verdict, Verdict::Pass);
    let error = Script::from_text("\nP = Q", &Options::default()).unwrap_err();
    assert_eq!((error.problems[0].path.as_str(), error.problems[0].line), ("<text>", Some(2)));
}
