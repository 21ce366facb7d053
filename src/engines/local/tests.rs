//! Holds stuck parts, livelock, folded hubs and verdicts for every size against plain searches of random scripts.

use std::collections::BTreeSet;
use std::path::Path;

use fastrand::Rng;

use super::*;
use crate::budget::Budget;
use crate::cspm::{self, Additions, Script};
use crate::lts::random::config;
use crate::network::Thresholds;
use crate::outcome::{Doubt, Outcome, Verdict};
use crate::session::Settings;
use crate::source::Sources;

fn load(text: &str, request: &Request, size: Option<i64>) -> Script {
    let defines = Vec::from_iter(size.map(|size| ("N".to_owned(), size.to_string())));
    let additions =
        Additions { queries: request.queries("SYSTEM").unwrap(), defines, ..Additions::default() };
    let mut sources = Sources::default();
    cspm::load(Path::new("test.csp"), text.to_owned(), &additions, &mut sources)
        .unwrap_or_else(|errors| panic!("{}", sources.render_error(&errors[0], false)))
}

fn ask(text: &str, request: &Request, size: Option<i64>, thresholds: Thresholds) -> Outcome {
    let settings = Settings { thresholds, threads: 1, ..Settings::default() };
    request.answer_once(&Session::new(&load(text, request, size), &settings), &Budget::unlimited(), false)
}

/// `None` if the methods that were allowed do not settle it.
fn passes(outcome: &Outcome, text: &str) -> Option<bool> {
    match &outcome.verdict {
        Verdict::Pass => Some(true),
        Verdict::Fail => Some(false),
        Verdict::Unknown(Doubt::Unproved(_)) => None,
        other => panic!("{other:?} in\n{text}"),
    }
}

/// Each component has, for each state, its events and their targets. A state without any has terminated.
struct Network {
    components: Vec<Vec<Vec<(usize, usize)>>>,
    hidden: Vec<usize>,
}

impl Network {
    const EVENTS: usize = 7;

    fn random(random: &mut Rng) -> Network {
        let mut components = Vec::new();
        for _ in 0..random.usize(2..=4) {
            let own = Vec::from_iter((0..random.usize(1..=3)).map(|_| random.usize(..Network::EVENTS)));
            let count = own.len();
            let mut states = Vec::from_iter((0..count).map(|state| vec![(own[state], (state + 1) % count)]));
            for _ in 0..random.usize(..3) {
                let may_end = random.usize(..4) == 0;
                let target = random.usize(..count + usize::from(may_end));
                states[random.usize(..count)].push((own[random.usize(..count)], target));
            }
            states.push(Vec::new());
            components.push(states);
        }
        Network { components, hidden: (0..Network::EVENTS).filter(|_| random.usize(..3) > 0).collect() }
    }

    fn parties(&self, event: usize) -> Vec<usize> {
        let uses = |&it: &usize| self.components[it].iter().flatten().any(|edge| edge.0 == event);
        (0..self.components.len()).filter(uses).collect()
    }

    fn text(&self) -> String {
        let mut text = format!("channel e : {{0..{}}}\n", Network::EVENTS);
        let mut alphabets = String::new();
        for (number, states) in self.components.iter().enumerate() {
            for (state, edges) in states.iter().enumerate() {
                let choices = Vec::from_iter(
                    edges.iter().map(|(event, next)| format!("e.{event} -> P({number}, {next})")),
                );
                text += &format!(
                    "P({number}, {state}) = {}\n",
                    if edges.is_empty() { "SKIP".into() } else { choices.join(" [] ") }
                );
            }
            let events = Vec::from_iter(states.iter().flatten().map(|edge| format!("e.{}", edge.0)));
            alphabets += &format!("A({number}) = {{{}}}\n", events.join(", "));
        }
        let hidden = Vec::from_iter(self.hidden.iter().map(|event| format!("e.{event}"))).join(", ");
        let last = self.components.len() - 1;
        format!("{text}{alphabets}SYSTEM = (|| i : {{0..{last}}} @ [A(i)] P(i, 0)) \\ {{{hidden}}}\n")
    }

    fn after(&self, state: &[usize], event: usize) -> Vec<Vec<usize>> {
        let parties = self.parties(event);
        let mut all = Vec::from_iter((!parties.is_empty()).then(|| state.to_vec()));
        for party in parties {
            for before in std::mem::take(&mut all) {
                for edge in self.components[party][state[party]].iter().filter(|edge| edge.0 == event) {
                    all.push([&before[..party], &[edge.1], &before[party + 1..]].concat());
                }
            }
        }
        all
    }

    /// By at least one step.
    fn reachable(&self, from: &[usize], events: &[usize]) -> BTreeSet<Vec<usize>> {
        let mut seen = BTreeSet::new();
        let mut pending = vec![from.to_vec()];
        while let Some(state) = pending.pop() {
            let next = events.iter().flat_map(|&event| self.after(&state, event));
            pending.extend(next.filter(|next| seen.insert(next.clone())));
        }
        seen
    }

    fn has_stuck_set(&self, state: &[usize]) -> bool {
        let offers = |it: usize| self.components[it][state[it]].iter().map(|edge| edge.0);
        (1..1 << state.len()).any(|mask: usize| {
            let members = || (0..state.len()).filter(move |it| mask >> it & 1 == 1);
            let is_refused = |event| {
                members().any(|it| self.parties(event).contains(&it) && offers(it).all(|own| own != event))
            };
            members().any(|it| offers(it).next().is_some()) && members().flat_map(offers).all(is_refused)
        })
    }

    fn breaks(&self, property: Property) -> bool {
        let initial = vec![0; self.components.len()];
        let mut states = self.reachable(&initial, &Vec::from_iter(0..Network::EVENTS));
        states.insert(initial);
        states.iter().any(|state| match property {
            Property::Livelock => self.reachable(state, &self.hidden).contains(state),
            _ => self.has_stuck_set(state),
        })
    }
}

#[test]
fn stuck_parts_and_livelock_agree_with_a_naive_search() {
    let cases = config(300).cases.into();
    for property in [Property::Partial, Property::Livelock] {
        let mut local_verdicts = [0; 2];
        for seed in 0..cases {
            let network = Network::random(&mut Rng::with_seed(seed));
            let text = network.text();
            let expected = !network.breaks(property);
            let verdict = |request: Request| {
                passes(&ask(&text, &Request { property, ..request }, None, Thresholds::default()), &text)
            };
            assert_eq!(verdict(Request::default()), Some(expected), "{property:?} in\n{text}");
            // Without the walks, which would find most failures before a wrong proof could.
            for rule in [None, Some(Method::WeightedSdd), Some(Method::PairTrap), Some(Method::PairLinear)] {
                if rule.is_none() || property == Property::Partial {
                    let found = verdict(Request { is_local_only: true, rule, ..Request::default() });
                    assert!(
                        found.is_none_or(|found| found == expected),
                        "{property:?} by {rule:?} in\n{text}"
                    );
                    local_verdicts[usize::from(expected)] += u64::from(found.is_some());
                }
            }
        }
        assert!(local_verdicts.iter().all(|&count| count > cases / 10), "{property:?}: {local_verdicts:?}");
    }
}

fn pick<'t>(random: &mut Rng, options: &[&'t str]) -> &'t str {
    options[random.usize(..options.len())]
}

/// Some are outside the uniform fragment.
fn condition(random: &mut Rng) -> String {
    let forms = [
        "i == 0",
        "i == 0",
        "i == N - 1",
        "i % 2 == 0",
        "i == 0 and N != #",
        "i < N - #",
        "i == #",
        "i * 2 == N",
        "i == 0 and card(Id) != #",
    ];
    pick(random, &forms).replace('#', &random.u32(2..12).to_string())
}

fn ring(random: &mut Rng) -> String {
    let next = pick(random, &["(i + 1) % N", "(i + 1) % N", "i + 1"]);
    let bodies = [
        "c.i -> c.next(i) -> #(i)",
        "c.next(i) -> c.i -> #(i)",
        "c.i -> (#(i) |~| c.next(i) -> #(i))",
        "c.i -> c.next(i) -> #(i) [] c.next(i) -> c.i -> #(i)",
        "c.i -> d.next(i) -> c.next(i) -> d.i -> #(i)",
        "c.next(i) -> d.i -> c.i -> d.next(i) -> #(i)",
        "c.i -> all -> c.next(i) -> #(i)",
        "c.next(i) -> all -> c.i -> #(i)",
        "c.i -> c.next(i) -> #(i) [] d.i -> d.next(i) -> #(i)",
    ];
    let [special, usual] = ["A", "B"].map(|name| pick(random, &bodies).replace('#', name));
    format!(
        "N = 3\nId = {{0..N-1}}\nchannel c, d : {{0..N}}\nchannel all\nnext(i) = {next}\nA(i) = {special}\nB(i) = {usual}
SYSTEM = || i : Id @ [{{c.i, c.next(i), d.i, d.next(i), all}}] if {} then A(i) else B(i)\n",
        condition(random)
    )
}

fn star(random: &mut Rng) -> String {
    let bodies = [
        "a.i -> b.i -> #(i)",
        "a.i -> c.i -> d.i -> b.i -> #(i)",
        "c.i -> a.i -> b.i -> d.i -> #(i)",
        "a.i -> (b.i -> #(i) |~| c.i -> d.i -> b.i -> #(i))",
    ];
    let [special, usual] = ["A", "B"].map(|name| pick(random, &bodies).replace('#', name));
    let servers = [
        "@(n) = <?i -> >.i -> @(n)",
        "@(n) = <?i -> (>.i -> @(n) |~| log -> >.i -> @(n))",
        "@(n) = <?i -> >?j -> @(n)",
        "@(n) = (n != #) & <?i -> @(n + 1) [] (n != 0) & >?i -> @(n - 1)",
        "@(n) = if n == # then STOP else <?i -> @(n + 1) [] (n != 0) & >?i -> @(n - 1)",
    ];
    let mut text = format!(
        "N = 3\nId = {{0..N-1}}\nchannel a, b, c, d : Id\nchannel log\nA(i) = {special}\nB(i) = {usual}\n"
    );
    for [name, take, give] in [["S", "a", "b"], ["T", "c", "d"]] {
        let server = pick(random, &servers).replace('@', name).replace('#', &random.u32(1..10).to_string());
        text +=
            &server.replace('<', take).replace(">?", &format!("{give}?")).replace(">.", &format!("{give}."));
        text += "\n";
    }
    text + &format!(
        "SYSTEM = (||| i : Id @ if {} then A(i) else B(i)) [| {{| a, b, c, d |}} |] (S(0) ||| T(0))\n",
        condition(random)
    )
}

/// A message goes down a line and counts its hops, which no index shows. It gets stuck in node `hops`, if there is one.
fn counting_line(random: &mut Rng, hops: u32) -> String {
    let nodes = [
        "c.i?n -> n < # & c.(i + 1).(n + 1) -> NODE(i)",
        "c.i?n -> c.(i + 1).(n + 1) -> NODE(i)",
        "c.i?n:{0..#-1} -> c.(i + 1).(n + 1) -> NODE(i)",
    ];
    let node = pick(random, &nodes).replace('#', &hops.to_string());
    format!(
        "N = 3\nchannel c : {{0..N}}.{{0..{hops}}}\nNODE(i) = {node}\nSOURCE = c.0.0 -> SOURCE
SYSTEM = SOURCE [| {{| c.0 |}} |] (|| i : {{0..N-1}} @ [{{| c.i, c.(i + 1) |}}] NODE(i))\n"
    )
}

#[test]
fn no_line_that_counts_its_hops_passes() {
    for seed in 0..config(6).cases.into() {
        let random = &mut Rng::with_seed(seed);
        let hops = random.u32(57..64);
        let text = counting_line(random, hops);
        assert!(!matches!(for_every_size(&text).verdict, Verdict::Pass), "{text}");
    }
}

#[test]
fn folded_hubs_and_aliases_change_no_verdict() {
    for seed in 0..config(60).cases.into() {
        let text = star(&mut Rng::with_seed(seed));
        let verdict = |request, thresholds| passes(&ask(&text, &request, Some(5), thresholds), &text);
        for property in [Property::Deadlock, Property::Partial] {
            let expected = verdict(Request { property, ..Request::default() }, Thresholds::default());
            let small = Thresholds { hub: 2, wide: 1, eager: 16, ..Thresholds::default() };
            let found = verdict(Request { property, is_local_only: true, ..Request::default() }, small);
            assert!(expected.is_some() && (found.is_none() || found == expected), "{property:?} in\n{text}");
        }
    }
}

#[test]
fn a_verdict_for_every_size_agrees_with_each_size_up_to_twelve() {
    let cases = config(24).cases.into();
    let mut counts = [0; 3];
    for seed in 0..cases {
        let random = &mut Rng::with_seed(seed);
        let text = if seed % 2 == 0 { ring(random) } else { star(random) };
        let request = &Request::default();
        let least = (2..=12).find(|&size| {
            passes(&ask(&text, request, Some(size), Thresholds::default()), &text) == Some(false)
        });
        let outcome = for_every_size(&text);
        let verdict = passes(&outcome, &text);
        let size = outcome.analysis.and_then(|analysis| analysis.size);
        assert_eq!(size.filter(|&size| size <= 12), least, "{text}");
        assert!(verdict != Some(true) || !text.contains("card") && !text.contains('*'), "{text}");
        counts[verdict.map_or(2, usize::from)] += 1;
    }
    assert!(counts.iter().all(|&count| count > 0), "failed, passed and unknown: {counts:?}");
}

/// Each guard stops at some size of 60 or more, by moving an index far in a way that is easy to miss.
#[test]
fn no_script_that_measures_its_size_passes() {
    let head = "N = 3\nId = {0..N-1}\nchannel a, p, w : {0..N-1}\nchannel go, ok\nOK = ok -> OK\nCLIENT(i) = w.i -> ok -> CLIENT(i)
SYSTEM = GUARD [| {ok} |] (||| i : {0..N-1} @ CLIENT(i))\nFIRST = a.0 -> ok -> FIRST\nLAST = a.(N-1) -> LAST\n";
    let steps =
        (1..60).map(|it| format!(", (_, x{it}) <- inter(extensions(c), {{(x{}, j) | j <- Id}})", it - 1));
    let through_channel = format!(
        "channel e : {{(i, i + 1) | i <- Id}}\nF(c) = {{x59 | x0 <- {{0}}{}}}\nGUARD = empty(F(e)) & OK",
        String::from_iter(steps)
    );
    let levels = (1..=8).map(|it| {
        format!("R{it} = {{(x, z) | x <- Id, y <- Id, z <- Id, {{(x, y), (y, z)}} <= R{}}}\n", it - 1)
    });
    let doubling =
        format!("R0 = {{(i, i + 1) | i <- Id}}\n{}GUARD = empty(R8) & OK", String::from_iter(levels));
    let dialogue = |operator| {
        format!(
            "COUNT(n) = a?j -> if n == 0 then j != 0 & OK else p.j -> COUNT(n - 1)\nSTEP = p?i -> a.((i + 1) % N) -> STEP
GUARD = go -> ((a.0 -> STEP {operator} COUNT(67)) \\ {{| a, p |}})"
        )
    };
    let guards = [
        &dialogue("[| {| a, p |} |]"),
        &dialogue("[+ {| a, p |} +]"),
        &dialogue("/+ {| a, p |} +\\"),
        "S(n) = if n == 0 then FIRST else S(n - 1) [[ a.i <- a.(i + 1) | i <- {0..N-2} ]]\nGUARD = S(99) [| {| a |} |] LAST",
        "R(X) = X [[ a.i <- a.(i + 1) | i <- {0..N-2} ]]\nfour(f, y) = f(f(f(f(y))))\nS(X) = four(R, X)\nT(X) = four(S, X)
GUARD = four(T, FIRST) [| {| a |} |] LAST",
        "W(n, (i, X)) = if i == N - 1 then X else n != 0 & W(n - 1, (i + 1, X))\nGUARD = W(99, (0, OK))",
        "G(n, k) = if n == 0 then go -> k(0) else G(n - 1, \\ i @ k(i + 1))\nGUARD = G(99, \\ i @ i != N - 1 & OK)",
        &through_channel,
        &doubling,
    ];
    for guard in guards {
        let text = format!("{head}{guard}\n");
        assert_ne!(passes(&for_every_size(&text), &text), Some(true), "{text}");
    }
}

fn for_every_size(text: &str) -> Outcome {
    let request = &Request::default();
    let thresholds = Thresholds { sizes: 12, ..Thresholds::default() };
    let every = EverySize {
        request,
        sizes: &"N>=2".parse().unwrap(),
        load: &|size| Ok(load(text, request, Some(size))),
        settings: &Settings { thresholds, threads: 1, ..Settings::default() },
        budget: &Budget::unlimited(),
    };
    every.answer()
}
