//! Scripts are edited at random, and the report with a cache must be the one without.

use fastrand::Rng;
use proptest::prelude::*;
use serde_json::Value;

use super::*;
use crate::budget::Limits;
use crate::lts::random::config;
use crate::report::json;
use crate::source::Buffers;
use crate::task::{Selection, Task, Work};

/// Each line is one of its versions.
const LINES: &[&[&str]] = &[
    &["channel a, b", "channel b, a", "channel a, spare, b"],
    &["channel c : {0..N}", "channel c : {0..N + 1}"],
    &["channel paint : Colour"],
    &["channel tock"],
    &["", "channel late", "channel late : Bool"],
    &[
        "datatype Colour = Red | Green",
        "datatype Colour = Green | Red",
        "datatype Colour = Red | Green | Blue",
    ],
    &["N = 1", "N = 2", "N = 1 + 1"],
    &["", "unused = 1", "unused(x) = a -> unused(x)"],
    &[
        "next(n) = (n + 1) % (N + 1)",
        "next(n) = n",
        "next(m) = (m + 1) % (N + 1)",
        "next(0) = 1\nnext(_) = 0",
    ],
    &["P = a -> Q(0)", "P = a -> Q(1)", "P = a -> Q(0) [] b -> STOP", "P = a -> Q(0) |~| b -> STOP"],
    &[
        "Q(n) = c!n -> Q(next(n)) [] b -> P",
        "Q(n) = c?x -> (x != n & b -> P)",
        "Q(n) = c$x -> (x != n & b -> P)",
        "Q(n) = let N = n within c!N -> P",
        "Q(n) = let M = n within c!N -> P",
    ],
    &[
        "R = paint!head(seq(Colour)) -> STOP",
        "R = paint?x : {Red} -> R",
        "R = [] x : Colour @ paint.x -> SKIP",
    ],
    &["SPEC = RUN({| a, b, c |})", "SPEC = a -> c.0 -> b -> SPEC", "SPEC = CHAOS(Events)"],
    &["ALL = card(Events) > 8 & a -> ALL", "ALL = RUN(Events)", "ALL = RUN({| a, c |})"],
    &[
        "module M(e)\nS = e -> STOP\nexports\nT = e -> S\nendmodule",
        "module M(e)\nexports\nT = e -> T\nendmodule",
    ],
    &["instance A = M(a)", "instance A = M(b)"],
    &["instance B = M(b)"],
    &["cost(_) = 0", "cost(_) = 1"],
    &[
        "Timed(cost) { SLOW = a -> b -> STOP }",
        "SLOW = a -> b -> STOP",
        "Timed(cost) { SLOW = WAIT(1) ; a -> STOP }",
    ],
    &["assert SPEC [T= P", "assert SPEC [F= P", "assert not SPEC [T= P"],
    &[
        "assert P :[deadlock free]",
        "assert P \\ {| a, b, c |} :[divergence free]",
        "assert P :[deterministic]",
    ],
    &["assert paint.Red -> STOP [T= R"],
    &["assert ALL :[deadlock free]", "assert RUN({| a, b, c, paint, tock |}) [T= ALL"],
    &["assert A::T ||| B::T :[deadlock free]"],
    &["assert SLOW :[has trace]: <a, b>", "assert SLOW :[has trace]: <a, tock, b>"],
    &[r#"assert P |= LTL: "G F [a]""#, r#"assert P |= LTL: "G F [b]""#, r#"assert P |= CTL: "AG EF e(a)""#],
];

struct Line {
    text: &'static str,
    versions: &'static [&'static str],
    layout: u8,
}

fn written(lines: &[Line]) -> String {
    let line = |line: &Line| match line.layout {
        0 => format!("{}\n", line.text),
        1 => format!("\n-- a remark\n{}\n", line.text.replace(" -> ", "  ->\n    ")),
        _ => format!("{{- two\nlines -}}\n{} -- more\n", line.text.replace(" = ", " =\n  ")),
    };
    lines.iter().map(line).collect()
}

/// Says whether it has left the meaning as it was.
fn edit(lines: &mut [Line], random: &mut Rng) -> bool {
    let position = random.usize(..lines.len());
    let line = &mut lines[position];
    match random.u8(..4) {
        0 => {
            line.layout = random.u8(..3);
            return true;
        }
        1 => lines.swap(position, random.usize(..LINES.len())),
        _ => line.text = random.choice(line.versions).unwrap(),
    }
    false
}

/// The reports of the assertions without their times, and whether each came from the cache.
fn report(text: &str, cache: Option<&Arc<Cache>>, states: Option<u64>) -> (Vec<Value>, Vec<bool>) {
    let path = Path::new("test.csp");
    let mut files = Buffers::default();
    files.insert(path, text);
    let task = Task {
        path: path.to_owned(),
        files: Some(Arc::new(files)),
        limits: Limits { states, ..Limits::default() },
        work: Work::Check(Selection::default()),
        cache: cache.cloned(),
        ..Task::default()
    };
    let file = task.run(&mut ());
    assert!(file.errors.is_empty(), "{:?} in\n{text}", file.errors);
    let mut document = json::document(&[file]);
    let split = |assertion: &mut Value| {
        let keys = assertion.as_object_mut().unwrap();
        let [_, _, cached] = ["seconds", "phases", "cached"].map(|key| keys.shift_remove(key));
        (assertion.take(), cached.is_some())
    };
    document["files"][0]["assertions"].as_array_mut().unwrap().iter_mut().map(split).unzip()
}

fn in_folder(folder: &Path, limit: u64) -> Arc<Cache> {
    Arc::new(Cache::in_folder(folder, limit).unwrap())
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn the_cached_report_is_the_fresh_one(seed: u64, is_on_disk: bool) {
        let mut random = Rng::with_seed(seed);
        let folder = tempfile::tempdir().unwrap();
        let cache = if is_on_disk { in_folder(folder.path(), 1 << 24) } else { Arc::new(Cache::in_memory()) };
        let line = |versions: &&'static [&'static str]| Line { text: random.choice(*versions).unwrap(), versions, layout: 0 };
        let mut lines = Vec::from_iter(LINES.iter().map(line));
        let mut is_same = false;
        for _ in 0..40 {
            let text = written(&lines);
            let (cached, hits) = report(&text, Some(&cache), None);
            prop_assert_eq!(cached, report(&text, None, None).0, "{}", text);
            prop_assert!(!is_same || hits.iter().all(|&hit| hit), "{:?} in\n{}", hits, text);
            is_same = edit(&mut lines, &mut random);
        }
    }
}

#[test]
fn only_what_an_assertion_depends_on_is_in_its_key() {
    let cache = Arc::new(Cache::in_memory());
    let claims = "\nassert P :[deadlock free]\nassert Q :[deadlock free]\nassert RUN(Events) [T= P";
    let hits = |text: &str| report(&(text.to_owned() + claims), Some(&cache), None).1;
    assert_eq!(hits("channel a, b\nP = a -> P\nQ = b -> STOP"), [false; 3]);
    assert_eq!(hits("Q = b -> STOP\nx = 1\nP :: Proc\nP = a -> P\nchannel a, b"), [true; 3]);
    assert_eq!(hits("channel a, b\nP = a -> P\nQ = b -> Q"), [true, false, true]);
    assert_eq!(hits("channel a, b, c\nP = a -> P\nQ = b -> Q"), [true, true, false]);
}

#[test]
fn a_repeated_assertion_is_checked_once_and_an_unknown_verdict_is_not_kept() {
    let cache = Arc::new(Cache::in_memory());
    let text = "channel a\nP(n) = a -> P(n + 1)\n".to_owned()
        + &"assert STOP [T= STOP\nassert RUN({a}) [T= P(0)\n".repeat(2);
    assert_eq!(report(&text, Some(&cache), Some(100)).1, [false, false, true, false]);
}

#[test]
fn a_damaged_or_foreign_entry_is_a_miss() {
    let folder = tempfile::tempdir().unwrap();
    let text = "channel a\nassert STOP [T= STOP\nassert STOP [T= a -> STOP";
    let run = || report(text, Some(&in_folder(folder.path(), 1 << 20)), None);
    let expected = run();
    let paths = Vec::from_iter(folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path()));
    let entries = Vec::from_iter(paths.iter().map(|path| std::fs::read_to_string(path).unwrap()));
    let damages: [fn(&str) -> String; 3] = [
        |entry| entry.replace("\"states\":", "\"states\":1"),
        |entry| entry[..entry.len() - 1].to_owned(),
        |_| String::new(),
    ];
    let swapped = Vec::from_iter(entries.iter().rev().cloned());
    for texts in
        damages.map(|damage| entries.iter().map(|entry| damage(entry)).collect()).into_iter().chain([swapped])
    {
        paths.iter().zip(texts).for_each(|(path, text)| std::fs::write(path, text).unwrap());
        assert_eq!(run(), expected);
        assert_eq!(run().1, [true, true]);
    }
}

#[test]
fn a_folder_keeps_within_its_size_and_loses_no_other_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("notes.result"), "mine").unwrap();
    let claims = String::from_iter((0..40).map(|n| format!("assert {n} > 0 & STOP [T= STOP\n")));
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| report(&claims, Some(&in_folder(folder.path(), 8 << 12)), None));
        }
    });
    report("assert SKIP [T= SKIP", Some(&in_folder(folder.path(), 8 << 12)), None);
    assert!((2..=9).contains(&folder.path().read_dir().unwrap().count()));
    assert!(folder.path().join("notes.result").exists());
}
