//! Random networks that are symmetric, or would be but for one edit, with symmetry reduction and without.

use fastrand::Rng;

use super::*;

const STATE_LIMIT: u64 = 30_000;

/// `T` and `D` are the types, as constants or as numbers. `T0` and `D0` are members.
const HEADS: [&str; 4] = [
    "datatype T = T0 | T1 | T2\ndatatype D = D0 | D1",
    "T = {0..2}\nT0 = 0\nD = {0..1}\nD0 = 0",
    "datatype T = T0 | T1 | T2\nD = {3, 5}\nD0 = 3",
    "datatype T = Id.{1..3}\nT0 = Id.1\ndatatype D = D0 | D1 | D2",
];

const COMMON: &str = "
channel a, b, out : T
channel c : T.D
channel m : T.T
channel pair : (T, D)
channel s, u
transparent sbisim, normal, diamond
external prioritise, chase, deter
first(xs) = head(seq(xs))
without(x, xs) = <y | y <- xs, y != x>
special(t) = t == T0
";

/// The branches of a thread in `X(t)`, `Y(t, d)` and `Z(t, o)`. `#` stands for a condition on `t`.
const THREAD: [&[&str]; 3] = [
    &[
        "# & a.t -> X(t)",
        "a.t -> c.t?d -> Y(t, d)",
        "# & b.t -> Z(t, t)",
        "m.t?o -> Z(t, o)",
        "m?o!t -> Z(t, o)",
        "s -> X(t)",
        "c.t$d -> Y(t, d)",
        "b.t -> SKIP",
        "a.t -> b.t -> X(t)",
        "# & u -> STOP",
        "(|~| o : diff(T, {t}) @ m.t.o -> X(t))",
    ],
    &[
        "c.t.d -> X(t)",
        "# & pair.(t, d) -> X(t)",
        "c.t?e:diff(D, {d}) -> Y(t, e)",
        "b.t -> Y(t, d)",
        "s -> X(t)",
        "a.t -> c.t.d -> X(t)",
    ],
    &[
        "m.t.o -> X(t)",
        "t != o & m.o.t -> Z(t, o)",
        "# & b.t -> X(t)",
        "a.o -> X(t)",
        "t == o & s -> X(t)",
        "m.o?p -> Z(t, p)",
    ],
];

/// The branches of a server in `S(x)`, with its first `x`. `#` stands for a condition on `t`.
const SERVERS: [(&str, &[&str]); 5] = [
    (
        "{}",
        &[
            "a?t:diff(T, x) -> S(union(x, {t}))",
            "b?t:x -> S(diff(x, {t}))",
            "card(x) == 2 & u -> S(x)",
            "([] t : x @ # & c.t?d -> S(x))",
            "m?t?o:x -> S({t})",
            "s -> S({})",
        ],
    ),
    (
        "<>",
        &[
            "length(x) < 2 & a?t -> S(x ^ <t>)",
            "not null(x) & b!head(x) -> S(tail(x))",
            "([] t : set(x) @ # & c.t?d -> S(without(t, x)))",
            "m?t?o -> S(<o, t>)",
            "s -> S(x)",
        ],
    ),
    (
        "emptyMap",
        &[
            "c?t?d -> S(mapUpdate(x, t, d))",
            "([] t : T @ mapMember(x, t) and # & pair.(t, mapLookup(x, t)) -> S(x))",
            "b?t -> S(mapDelete(x, t))",
            "a?t -> S(x)",
        ],
    ),
    (
        "(T0, D0)",
        &[
            "c?t?d -> S((t, d))",
            "pair!x -> S(x)",
            "(let (t, d) = x within # & a.t -> S(x))",
            "b?t -> pair?y -> S(y)",
            "m?t?o -> S(x)",
        ],
    ),
    (
        "{}",
        &[
            "card(x) < 2 & m?t?o -> S(union(x, {t.o}))",
            "([] t.o : x @ # & b.o -> S(diff(x, {t.o})))",
            "a?t -> S(x)",
            "s -> S({})",
        ],
    ),
];

/// Conditions that tell one `t` from another. The last need numbers.
const ASYMMETRIES: [&str; 8] = [
    "t != T0",
    "not special(t)",
    "t == first(T)",
    "member(t, diff(T, {T0}))",
    "t == first(union({t}, {T0}))",
    "show(t) != show(T0)",
    "t < 2",
    "(t + 1) % 3 != 0",
];

fn pick<'a>(random: &mut Rng, items: &[&'a str]) -> &'a str {
    items[random.usize(..items.len())]
}

fn choice(random: &mut Rng, branches: &[&str], most: usize) -> String {
    let mut text = format!("({})", pick(random, branches));
    for _ in 0..random.usize(most / 2..most) {
        text = format!(
            "({text} {} ({}))",
            pick(random, &["[]", "[]", "[]", "[]", "|~|"]),
            pick(random, branches)
        );
    }
    text
}

fn events(random: &mut Rng, from: &[&str]) -> String {
    let chosen = Vec::from_iter(from.iter().copied().filter(|_| random.bool()));
    if chosen.is_empty() { "{}".to_owned() } else { format!("{{| {} |}}", chosen.join(", ")) }
}

fn server(random: &mut Rng, name: &str) -> (String, String) {
    let (start, branches) = SERVERS[random.usize(..SERVERS.len())];
    // All the branches are there once, unused, so that the type is fixed.
    let typed = format!("false & ({})", branches.join(" [] "));
    let body = format!("{} [] {}", choice(random, branches, 6), typed.replace('#', "true"));
    (format!("S(x) = {body}\n").replace("S(", &format!("{name}(")), format!("{name}({start})"))
}

fn system(random: &mut Rng, server: &str) -> String {
    let all = ["a", "b", "c", "m", "pair", "s", "u"];
    let thread = pick(
        random,
        &[
            "X(t)",
            "X(t)",
            "X(t)",
            "Z(t, t)",
            "Z(t, T0)",
            "sbisim(X(t))",
            "normal(X(t))",
            "diamond(X(t) \\ {| b |})",
        ],
    );
    let threads = match random.u8(..5) {
        0 => format!("([| {{s}} |] t : T @ {thread})"),
        1 => format!("(|| t : T @ [{{| a.t, b.t, c.t, pair, m.t, m.o.t, s | o <- T |}}] {thread})"),
        2 => format!("((||| t : T @ {thread}) ||| (||| i : {{1, 2}} @ s -> u -> SKIP))"),
        _ => format!("(||| t : T @ {thread})"),
    };
    let whole = format!("({threads} [| {} |] {server})", events(random, &all));
    let whole = match random.u8(..12) {
        0 => format!("({whole} [[ a.t <- out.t, m.t.o <- out.o | t <- T, o <- T ]])"),
        1 => format!("prioritise({whole}, <{{}}, {{| a |}}, {{| b, s |}}>)"),
        2 => format!("({whole} /\\ u -> out?t -> STOP)"),
        3 => format!("(out?t -> {whole} ; s -> SKIP)"),
        4 => format!("({whole} [| {{u}} |> out?t -> SYSTEM)"),
        _ => whole,
    };
    format!("{whole} \\ {}", events(random, &all))
}

pub fn script(seed: u64, is_edited: bool) -> String {
    let random = &mut Rng::with_seed(seed);
    let head = random.usize(..HEADS.len());
    let mut text = format!("{}{COMMON}", HEADS[head]);
    for (name, branches) in ["X(t)", "Y(t, d)", "Z(t, o)"].into_iter().zip(THREAD) {
        text += &format!("{name} = {}\n", choice(random, branches, 4));
    }
    let (definition, start) = server(random, "SERVER");
    let (spec_definition, spec) = server(random, "OTHER");
    text += &format!("{definition}{spec_definition}SYSTEM = {}\n", system(random, &start));
    let free = events(random, &["a", "b", "c", "m", "pair", "s", "u", "out"]);
    let spec = match random.u8(..4) {
        0 => "SYSTEM |~| SYSTEM".to_owned(),
        1 => format!("({start} ||| CHAOS(Events) ||| SKIP) [] SKIP"),
        2 => format!(
            "({start} \\ {free}) ||| CHAOS({})",
            events(random, &["a", "b", "c", "m", "pair", "s", "u", "out"])
        ),
        _ => format!("{spec} ||| RUN({free})"),
    };
    text += &format!("SPEC = {spec}\n");
    if is_edited {
        let conditions = text.matches('#').count();
        let asymmetry = pick(random, &ASYMMETRIES[..if head == 1 { 8 } else { 6 }]);
        text = match random.u8(..8) {
            0 => text.replace("SYSTEM = ", "SYSTEM = STOP [| {b.T0} |] "),
            1 => text.replace("SPEC = ", "SPEC = STOP [| {a.T0} |] "),
            2 => text.replacen("X(t) = ", "X(t) = (t == T0 & a.t -> 1 / 0 == 0 & STOP) [] ", 1),
            3 => {
                text.replace("@ X(t)", &format!("@ {}(X(t) \\ {{| c |}})", pick(random, &["chase", "deter"])))
            }
            _ => text.replacen('#', "true", random.usize(..conditions.max(1))).replacen(
                '#',
                &format!("({asymmetry})"),
                1,
            ),
        };
    }
    for model in ["T", "F", "FD"] {
        text += &format!("assert SPEC [{model}= SYSTEM\n");
    }
    for property in PROPERTIES {
        text += &format!("assert SYSTEM :[{property}]\n");
    }
    text.replace('#', "true")
}

/// With tables, with partial orders too, and with programs. The patience is too great for other engines to have a turn.
pub fn with_symmetry() -> [Settings; 4] {
    let usual = Thresholds { force_symmetry: true, ..Thresholds::default() };
    let with = |threads, thresholds| Settings {
        engine: EngineChoice::Explicit,
        reduce: true,
        threads,
        thresholds,
        ..plain()
    };
    [
        with(1, usual.clone()),
        with(2, Thresholds { flat: 0, patience: 1, product: 0, grain: 1, force_reductions: true, ..usual }),
        with(1, Thresholds { flat: 0, eager: 0, ..usual }),
        with(1, Thresholds { flat: 0, eager: 60, narrow: 1, wide: 1, ..usual }),
    ]
}

/// Gives how many results each setting had by symmetry.
fn agrees(text: &str) -> [usize; 4] {
    let script = load(text);
    let reference = Checker::new(&script, &plain());
    let expected = Vec::from_iter(
        script.program.assertions.iter().map(|assertion| reference.check(assertion, &at_most(STATE_LIMIT))),
    );
    with_symmetry().map(|settings| {
        let checker = Checker::new(&script, &settings);
        let mut reduced = 0;
        for (assertion, expected) in script.program.assertions.iter().zip(&expected) {
            // An error that was met before the limit may be outranked by a counterexample beyond it.
            if matches!(expected.verdict, Verdict::Unknown(Doubt::Limit { .. }))
                || expected.states >= STATE_LIMIT
            {
                continue;
            }
            let found = checker.check(assertion, &at_most(10 * STATE_LIMIT));
            if found.states >= 10 * STATE_LIMIT {
                continue;
            }
            let verdicts = [expected.verdict.clone(), found.verdict];
            assert!(
                are_alike(&verdicts),
                "{}: {verdicts:?} with {:?} in\n{text}",
                assertion.text,
                settings.thresholds
            );
            reduced += usize::from(found.reductions.iter().any(|reduction| reduction.symmetry.is_some()));
        }
        reduced
    })
}

fn agree_on_many(is_edited: bool) {
    let cases = config(60).cases.into();
    let mut totals = [0; 4];
    for seed in 0..cases {
        for (total, count) in totals.iter_mut().zip(agrees(&script(seed, is_edited))) {
            *total += count as u64;
        }
    }
    assert!(totals.iter().all(|&total| total > 2 * cases), "symmetry was used too seldom: {totals:?}");
}

#[test]
fn symmetric_networks() {
    agree_on_many(false);
}

#[test]
fn networks_with_one_asymmetry() {
    agree_on_many(true);
}
