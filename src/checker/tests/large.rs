//! Networks too large for a reference, which must get one verdict however they are written and checked.
//!
//! `LARGE_SECONDS=1200` goes on for so long, with up to a million states. `LARGE_SEED=17` starts from that seed.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::*;

const FEWEST_STATES: u64 = 1_000;
const QUICK_NETWORKS: usize = 10;

/// Each is applied to `NET`, with another way to write the result.
const CONTEXTS: [[&str; 2]; 10] = [
    ["NET", "SKIP ; NET"],
    ["NET \\ {| h |}", "(NET \\ {h.0}) \\ {| h |}"],
    ["NET \\ {| h, s |}", "NET |\\ {| v, a, tock |}"],
    ["NET \\ {| s |}", "(NET[[e <- a | e <- {| s |}]]) \\ {a}"],
    ["prioritise(NET \\ {| h |}, <{}, {| v |}>)", "prioritisepo(NET \\ {| h |}, {| v |}, {}, {})"],
    [
        "prioritise(NET \\ {| h |}, <{}, {tock}>) \\ {| s |}",
        "prioritise(bbisim(NET \\ {| h |}), <{}, {tock}>) \\ {| s |}",
    ],
    ["(NET \\ {| h |}) /\\ a -> STOP", "(NET /+ {} +\\ a -> STOP) \\ {| h |}"],
    ["((NET \\ {| h |}) [| {v.1} |> a -> SKIP) ; NET", "((NET [| {v.1} |> a -> SKIP) \\ {| h |}) ; NET"],
    ["(NET \\ {| s |}) [] a -> RUN({a})", "(a -> RUN({a}) [] STOP) [+ {} +] (NET \\ {| s |})"],
    ["chase(NET \\ {h.0})", "chase(chase(NET \\ {h.0}))"],
];

const CLAIMS: [&str; 8] = [
    "IMPL :[deadlock free [F]]",
    "IMPL :[deadlock free [FD]]",
    "IMPL :[divergence free]",
    "IMPL :[deterministic [F]]",
    "LEAD(0) [T= IMPL |\\ {v.0, v.1}",
    "CHAOS(Events) [| {} |] SKIP [T= IMPL",
    "LIVE [F= IMPL |\\ {v.0, a, tock}",
    "LIVE ||| CHAOS(diff(Events, {v.0, a, tock})) [FD= IMPL",
];

/// Part `i` has `h.i` and `v.i` to itself. It goes round its states, and sends on `s.i` to one other part.
fn part(random: &mut Rng, i: usize, senders: &[usize], is_timed: bool) -> String {
    let mut events = vec![format!("h.{i}"), format!("v.{i}"), format!("s.{i}!x")];
    events.extend((random.u8(..3) == 0).then(|| format!("h.{i}")));
    let inputs = Vec::from_iter(senders.iter().map(|sender| format!("s.{sender}?x")));
    events.extend(inputs.iter().cloned());
    random.shuffle(&mut events);
    // Such a part is always ready to receive, which keeps a network alive.
    let is_receptive = random.u8(..4) > 0;
    let mut text = String::new();
    for (state, event) in events.iter().enumerate() {
        let value = ["x", "x", "x", "x", "x", "(x + 1) % D"][random.usize(..6)];
        let mut body = format!("{event} -> P({i}, {}, {value})", (state + 1) % events.len());
        if random.u8(..8) == 0 {
            let operator = ["[]", "[]", "|~|"][random.usize(..3)];
            let other = &events[random.usize(..events.len())];
            body = format!("({body} {operator} {other} -> P({i}, {}, x))", random.usize(..events.len()));
        }
        for input in inputs.iter().filter(|input| is_receptive && *input != event) {
            body += &format!(" [] {} -> P({i}, {state}, x)", input.replace("?x", "?_"));
        }
        if is_timed {
            body += &format!(" [] tock -> P({i}, {state}, x)");
        }
        text += &format!("P({i}, {state}, x) = {body}\n");
    }
    text
}

/// The script in three ways: plainly, by other laws, and with its parts in another order and compressed.
fn scripts(seed: u64, most_parts: usize) -> [String; 3] {
    let mut random = Rng::with_seed(seed);
    let count = random.usize(4..=most_parts);
    let shape = random.u8(..3);
    let receivers = Vec::from_iter((0..count).map(|i| match shape {
        0 => (i + 1) % count,
        1 => usize::from(i == 0),
        _ => (i + random.usize(1..count)) % count,
    }));
    let is_timed = random.u8(..3) == 0;
    let mut head = format!(
        "I = {{0..{}}}\nD = {}\nchannel a, tock\nchannel h, v : I\nchannel s : I.{{0..D-1}}\n\
         transparent sbisim, bbisim\nexternal chase, prioritise, prioritisepo\n\
         LIVE = |~| e : {{v.0, a, tock}} @ e -> LIVE\n\
         LEAD(n) = n < {} & v.0 -> LEAD(n + 1) [] v.1 -> LEAD(0) [] SKIP\n",
        count - 1,
        random.usize(1..=2),
        random.usize(2..8),
    );
    for i in 0..count {
        let senders = Vec::from_iter((0..count).filter(|&sender| receivers[sender] == i));
        head += &part(&mut random, i, &senders, is_timed);
        let inputs: String = senders.iter().map(|sender| format!(", s.{sender}")).collect();
        head += &format!("A({i}) = {{| tock, h.{i}, v.{i}, s.{i}{inputs} |}}\n");
    }
    // One definition's clauses stand together.
    let mut lines: Vec<&str> = head.lines().collect();
    lines.sort_by_key(|line| (line.starts_with("A("), line.starts_with("P(")));
    let head = lines.join("\n");
    let [context, rewritten] = CONTEXTS[random.usize(..CONTEXTS.len())];
    let mut order = Vec::from_iter(0..count);
    // `chase` takes the first hidden step, but here only one part has any.
    random.shuffle(&mut order);
    let mut nested = format!("P({}, 0, 0)", order[0]);
    let mut alphabet = format!("A({})", order[0]);
    for i in &order[1..] {
        nested = format!("(sbisim(P({i}, 0, 0)) [| inter(A({i}), {alphabet}) |] {nested})");
        alphabet = format!("union(A({i}), {alphabet})");
    }
    let replicated = "|| i : I @ [A(i)] P(i, 0, 0)";
    let script = |network: &str, context: &str, option: &str| {
        let claims: String = CLAIMS.iter().map(|claim| format!("assert {claim}{option}\n")).collect();
        format!("{head}\nNET = {network}\nIMPL = {context}\n{claims}")
    };
    [
        script(replicated, context, ""),
        script(replicated, rewritten, " :[partial order reduce]"),
        script(&nested, context, ""),
    ]
}

/// Each with its name, and which of the scripts it checks.
fn ways(spill: &Path) -> Vec<(&'static str, usize, Settings)> {
    let usual = Thresholds::default();
    let with = |reduce, threads, thresholds| Settings { reduce, threads, thresholds, ..plain() };
    let spilling = with(false, 2, Thresholds { resident: Some(1 << 14), ..usual });
    vec![
        ("plain", 0, plain()),
        ("default", 0, with(true, 2, usual.clone())),
        ("sparse expander", 0, with(false, 3, Thresholds { dense: 0, product: 0, grain: 16, ..usual })),
        (
            "on demand",
            0,
            with(false, 2, Thresholds { interpreted: 0, eager: 0, flat: 0, narrow: 1, ..usual }),
        ),
        ("forced reductions", 0, with(true, 1, Thresholds { patience: 50, force_reductions: true, ..usual })),
        ("spilling", 0, Settings { spill: Some(spill.to_owned()), ..spilling }),
        ("rewritten", 1, with(true, 2, usual.clone())),
        ("regrouped", 2, with(true, 1, Thresholds { patience: 500, ..usual })),
    ]
}

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().unwrap())
}

#[test]
fn large_networks_get_one_verdict() {
    let deadline = number("LARGE_SECONDS").map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let (most_states, most_parts) = if deadline.is_some() { (1_000_000, 9) } else { (10_000, 5) };
    let folder = tempfile::tempdir().unwrap();
    let mut tally = BTreeMap::<String, usize>::new();
    let mut count = |what: String| *tally.entry(what).or_default() += 1;
    let mut networks = 0;
    for seed in number("LARGE_SEED").unwrap_or(0).. {
        if deadline.map_or(networks == QUICK_NETWORKS, |deadline| Instant::now() > deadline) {
            break;
        }
        let texts = scripts(seed, most_parts);
        let scripts = texts.each_ref().map(|text| load(text));
        let everything = &scripts[0].program.assertions[5];
        let whole = Checker::new(&scripts[0], &plain()).check(everything, &at_most(most_states));
        if !matches!(whole.verdict, Verdict::Pass) || whole.states < FEWEST_STATES {
            count("networks passed over, for their size or an endless chase".to_owned());
            continue;
        }
        networks += 1;
        count(format!("networks of 10^{} states or more", whole.states.ilog10()));
        let mut verdicts: [Option<bool>; CLAIMS.len()] = Default::default();
        for (way, written, settings) in ways(folder.path()) {
            let checker = Checker::new(&scripts[written], &settings);
            for (assertion, first) in scripts[written].program.assertions.iter().zip(&mut verdicts) {
                let outcome = checker.check(assertion, &at_most(3 * most_states));
                let place = format!("seed {seed}, {way}: {} in\n{}", assertion.text, texts[written]);
                let passes = match outcome.verdict {
                    Verdict::Pass => true,
                    Verdict::Fail => false,
                    Verdict::Unknown(Doubt::Limit { .. }) => {
                        count("checks that met the limit".to_owned());
                        continue;
                    }
                    other => panic!("{other:?} for {place}"),
                };
                assert_eq!(*first.get_or_insert(passes), passes, "{place}");
                count(format!("verdicts: {}", if passes { "pass" } else { "fail" }));
                count(format!("verdicts by way: {way}"));
                let automatic = outcome.reductions.iter().filter(|reduction| reduction.automatic);
                let mut methods = Vec::from_iter(automatic.map(|reduction| reduction.method));
                methods
                    .extend(outcome.analysis.and_then(|analysis| analysis.method).map(|_| "local analysis"));
                methods.sort_unstable();
                methods.dedup();
                for method in methods {
                    count(format!("verdicts that used {method}"));
                }
            }
        }
    }
    for (what, count) in &tally {
        writeln!(std::io::stderr(), "{count:>8} {what}").unwrap();
    }
    for what in
        ["verdicts: pass", "verdicts: fail", "verdicts that used bbisim", "verdicts that used partial order"]
    {
        assert!(tally.contains_key(what), "there are no {what}");
    }
}
