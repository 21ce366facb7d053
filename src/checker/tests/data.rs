//! Networks of processes with data, as tables of each kind and as programs.

use proptest::sample::select;

use super::*;
use crate::compress::Compression;
use crate::cspm::random::{STARTS, definitions};
use crate::lts::{Edge, StateId};

const DECLARATIONS: &str = "
channel a, b, tock
channel c, d : {0..1}
channel wide, other : {0..9999}
transparent sbisim, normal
external chase, prioritise
TAKE = num?x -> (a -> TAKE [] pair.x?_ -> TAKE)
CELL(i, x) = pair.i!x -> CELL(i, x) [] num?y -> CELL(i, y == i)
ECHO(channel') = channel'?x -> channel'!x -> ECHO(channel')
";

/// Sets that list their events, and sets too large for that, which bring in classes.
fn events() -> impl Strategy<Value = &'static str> {
    select(vec![
        "{}",
        "{| num |}",
        "{| a, num, pair |}",
        "{| paint, c, num.1 |}",
        "Events",
        "{| wide, num, pair.1, paint |}",
        "{| wide, pair, paint.Box, bag |}",
        "diff(Events, {| a, num.0, paint.Red |})",
        "inter(Events, {| other, c, num, paint |})",
    ])
}

pub fn network() -> impl Strategy<Value = String> {
    let partners =
        ["TAKE", "CELL(0, true)", "CELL(1, false)", "ECHO(num)", "ECHO(c)", "(num!1 -> paint!Red.1 -> SKIP)"];
    let leaf = select([&STARTS[..], &partners[..]].concat()).prop_map(str::to_owned);
    leaf.prop_recursive(3, 4, 2, |inner| {
        let binary = select(vec![
            "[| @ |]", "[| @ |]", "[| @ |]", "[| @ |]", "[@ || Events]", "|||", "[c <-> d]", "/\\", ";", "[]", "[| @ |>", "[+ @ +]",
        ]);
        let unary = select(vec![
            "(# \\ @)",
            "(# \\ @)",
            "(# |\\ @)",
            "(#[[num.0 <- a, c <- d, pair.1.true <- num.2]])",
            "prioritise(#, <{}, @>)",
            "prioritise(#, <@, diff(Events, @)>)",
            "chase(# \\ {a})",
            "sbisim(#)",
        ]);
        prop_oneof![
            3 => (inner.clone(), binary, events(), inner.clone())
                .prop_map(|(left, form, set, right)| format!("({left} {} {right})", form.replace('@', set))),
            2 => (unary, events(), inner).prop_map(|(form, set, operand)| form.replace('@', set).replace('#', &operand)),
        ]
    })
}

pub fn script(seed: u64, has_errors: bool, spec: &str, process: &str) -> String {
    let claims = [
        "SPEC [T= IMPL",
        "SPEC [FD= IMPL",
        "SPEC |~| IMPL [F= IMPL",
        "IMPL [RD= IMPL [] SPEC",
        "IMPL :[deadlock free [F]]",
        "IMPL \\ {| a, num |} :[divergence free]",
        "IMPL :[deterministic]",
        "IMPL :[has trace [F]]: <num.1, a>",
        "RUN({| a, b, c, d, num, pair, tock |}) [T= IMPL",
    ];
    let assertions: String = claims.iter().map(|claim| format!("assert {claim}\n")).collect();
    format!("{DECLARATIONS}{}SPEC = {spec}\nIMPL = {process}\n{assertions}", definitions(seed, 1, has_errors))
}

pub fn on_demand() -> Vec<Settings> {
    let programs =
        Thresholds { interpreted: 0, eager: 0, flat: 0, narrow: 1, wide: 1, ..Thresholds::default() };
    let with = |reduce, threads, thresholds| Settings { reduce, threads, thresholds, ..plain() };
    vec![
        with(false, 1, Thresholds { interpreted: 0, ..Thresholds::default() }),
        with(false, 1, programs.clone()),
        with(false, 2, Thresholds { grain: 1, product: 0, narrow: 2, ..programs }),
        with(
            true,
            1,
            Thresholds { interpreted: 15, eager: 40, patience: 2, force_reductions: true, ..programs },
        ),
    ]
}

/// A state machine whose branches each use a few of its variables, in the ways that a branch can.
fn machine() -> impl Strategy<Value = String> {
    let variable = || select(vec!["x", "y", "z"]);
    let guard =
        select(vec!["", "", "# < 2 & ", "member(#, s) & ", "[] i : s @ ", "let i = # within i != 1 & "]);
    let event = select(vec!["a", "b", "num!#", "num?#", "num?_:s", "pair.#?_"]);
    let target = select(vec![
        "M(x, y, z, s)",
        "M((x + 1) % 3, y, z, s)",
        "M(x, #, z, s)",
        "M(y, x, z, s)",
        "M(x, y, 1, s)",
        "M(x, y, z, union(s, {#}))",
        "M(x, y, z, diff(s, {#}))",
        "(if # == 0 then M(x, y, 2, s) else M(1, y, z, s))",
        "BY(#, x, y, z, s)",
        "BY(#, z, y, x, s)",
        "b -> M(x, 2, z, s)",
        "STOP",
        "(M(x, y, z, s) |~| M(#, y, z, s))",
        "(a -> SKIP ; M(x, y, #, s))",
    ]);
    let branch = (guard, variable(), event, variable(), target, variable()).prop_map(
        |(guard, tested, event, sent, target, used)| {
            let parts = [guard.replace('#', tested), event.replace('#', sent), target.replace('#', used)];
            format!("({}{} -> {})", parts[0], parts[1], parts[2])
        },
    );
    proptest::collection::vec(branch, 3..8).prop_map(|branches| {
        format!(
            "channel a, b\nchannel num : {{0..2}}\nchannel pair : {{0..2}}.Bool\n\
             BY(0, x, y, z, s) = M(x, (y + 1) % 3, z, s)\nBY(_, x, y, z, s) = M(x, y, z, s)\n\
             PART(z, y, x, s) = {}\nM(x, y, z, s) = PART(z, y, x, s) [] {}\n\
             assert M(0, 1, 2, {{0}}) :[deadlock free]\n",
            branches[0],
            branches[1..].join(" [] ")
        )
    })
}

/// If they are, a step to each is one step after minimisation.
fn are_bisimilar(one: &Lts, other: &Lts) -> bool {
    let starts = [1, 1 + one.state_count()];
    let mut both = Lts::default();
    both.push_state(
        &mut starts.map(|start| Edge { event: Event::TICK, target: StateId::new(start) }).to_vec(),
    );
    for (lts, start) in [one, other].into_iter().zip(starts) {
        for state in lts.states() {
            let shifted = |edge: &Edge| Edge { target: StateId::new(start + edge.target.index()), ..*edge };
            both.push_state(&mut lts.edges(state).iter().map(shifted).collect());
        }
    }
    let minimal = Compression::Sbisim.apply(&both, Model::Failures, &Budget::unlimited()).unwrap();
    minimal.edges(Lts::INITIAL).len() == 1
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn cached_branches_give_the_graph_of_the_plain_rules(text in machine()) {
        let script = load(&text);
        let budget = Budget::unlimited();
        let checker = Checker::new(&script, &on_demand().remove(2));
        let state = checker.session.state(script.program.assertions[0].process, None).unwrap();
        let found = checker.session.tabulate(state, &budget).unwrap();
        let expected = super::riders::plain_graph(&checker, state).unwrap();
        prop_assert!(are_bisimilar(&expected, &found), "{}", text);
    }
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn networks_with_data(seed: u64, spec in select(&STARTS[..]), process in network()) {
        agrees_under(&on_demand(), &script(seed, false, spec, &process))?;
    }

    #[test]
    fn programs_reach_the_same_errors(seed: u64, spec in select(&STARTS[..]), process in network()) {
        let text = script(seed, true, spec, &process);
        let script = load(&text);
        // Which inputs are listed at once decides how much an error spoils.
        let interpreted = Thresholds { interpreted: u64::MAX, wide: 1, ..Thresholds::default() };
        let variations = [Settings { thresholds: interpreted, ..plain() }, on_demand().remove(1), on_demand().remove(2)];
        let checkers = variations.map(|settings| Checker::new(&script, &settings));
        for assertion in &script.program.assertions {
            let verdicts = checkers.each_ref().map(|checker| checker.check(assertion, &at_most(500)).verdict);
            prop_assert!(are_alike(&verdicts), "{}: {:?} in\n{}", assertion.text, verdicts, text);
        }
    }

    #[test]
    fn counterexamples_of_programs_do_not_depend_on_threads(seed: u64, process in network()) {
        let text = script(seed, false, STARTS[0], &format!("{process} ||| {}", STARTS[2]));
        let script = load(&text);
        for assertion in script.program.assertions.iter().step_by(4) {
            let [one, four] = [1, 4].map(|threads| {
                let settings = Settings { threads, ..on_demand().remove(2) };
                let outcome = Checker::new(&script, &settings).check(assertion, &at_most(3000));
                let steps = outcome.counterexamples.first().map(|found| found.steps.iter().map(|step| step.event.clone()));
                steps.map(Vec::from_iter)
            });
            prop_assert!(one == four || one.is_none() || four.is_none(), "{}: {:?} and {:?} in\n{}", assertion.text, one, four, text);
        }
    }
}
