//! Verdicts on random programs against a naive interpreter, and the arithmetic against brute force.

mod disguise;
mod gaps;
pub mod generate;
pub mod reference;
mod shapes;

use super::expr::{Operator, Scalar};
use super::interval::Interval;
use super::*;
use crate::outcome::Verdict;

/// `OCCAM_SEEDS=17..18` repeats a failure, and a longer range tests more.
fn seeds() -> std::ops::Range<u64> {
    let given = std::env::var("OCCAM_SEEDS").unwrap_or_default();
    given.split_once("..").map_or(0..200, |(from, to)| from.parse().unwrap()..to.parse().unwrap())
}

#[test]
fn verdicts_agree_with_the_naive_interpreter() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("random.occ");
    let mut free = 0;
    let mut stuck = 0;
    let mut unknown = Vec::new();
    let mut too_large = 0;
    for seed in seeds() {
        let process = generate::program(seed);
        let Some(can_deadlock) = reference::can_deadlock(&process) else {
            too_large += 1;
            continue;
        };
        let text = generate::source(&process);
        let text = match seed % 25 {
            0..5 => disguise::obscured(&text, seed),
            5..8 => disguise::with_moving_ends(&text),
            8..10 => disguise::untyped(&text),
            10..13 => disguise::with_readings(&text),
            13 => disguise::with_big_array(&text),
            14..17 => disguise::with_varying_sizes(&text),
            _ => text,
        };
        std::fs::write(&path, &text).unwrap();
        let (options, request, mut sources) = Default::default();
        let mut settings = Settings::default();
        if seed % 2 == 0 {
            settings.thresholds.places = 1;
        }
        if seed % 3 == 0 {
            settings.thresholds.values = 1;
        }
        let outcome = analyse(&path, None, &options, &request, &settings, &mut sources, &Budget::unlimited());
        match outcome.map(|outcome| outcome.1.verdict) {
            Ok(Verdict::Pass) if !can_deadlock => free += 1,
            Ok(Verdict::Fail) if can_deadlock => stuck += 1,
            // Mostly because of priority, which proofs ignore.
            Ok(Verdict::Unknown(Doubt::Unproved(_))) => unknown.push((seed, text.contains("PRI ALT"))),
            other => {
                panic!("seed {seed}: can deadlock is {can_deadlock}, but the verdict is {other:?}\n{text}")
            }
        }
    }
    let total = seeds().count();
    let tally =
        format!("{free} free, {stuck} deadlock, {too_large} too large, unknown (seed, has PRI) {unknown:?}");
    std::io::Write::write_all(&mut std::io::stderr(), format!("{tally}\n").as_bytes()).unwrap();
    assert!(total < 100 || free > total / 5 && stuck > total / 5 && unknown.len() < total / 12, "{tally}");
    assert!(too_large <= total.div_ceil(10), "{tally}");
}

#[test]
fn damaged_programs_never_panic() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("damaged.occ");
    let models: Vec<String> = (glob::glob("csp_models/occam/*.occ").unwrap())
        .map(|path| std::fs::read_to_string(path.unwrap()).unwrap().replace("1000", "3"))
        .collect();
    for seed in seeds() {
        let mut random = fastrand::Rng::with_seed(seed);
        let text = if seed % 2 == 0 {
            generate::source(&generate::program(seed))
        } else {
            random.choice(&models).unwrap().clone()
        };
        let mut pieces: Vec<&str> = text.split_inclusive([' ', '\n', '(', '[']).collect();
        let at = random.usize(..pieces.len());
        let other = pieces[random.usize(..pieces.len())];
        pieces[at] = [other, other, other, "", "é", "\t", "\"", "-1 ", "#IF ", "[]"][random.usize(..10)];
        std::fs::write(&path, pieces.concat()).unwrap();
        let mut sources = Sources::default();
        let errors = translate(&path, None, &Options::default(), &mut sources, &Budget::unlimited()).err();
        for error in errors.iter().flatten() {
            drop(sources.render_error(error, false));
        }
    }
}

#[test]
fn intervals_hold_every_result() {
    use Operator::*;
    let operators = [
        Add, Subtract, Multiply, Divide, Remainder, Plus, Minus, Times, BitAnd, BitOr, BitXor, ShiftLeft,
        ShiftRight, Less, Equal,
    ];
    let naive = |operator, a: i16, b: i16| match operator {
        Add => a.checked_add(b),
        Subtract => a.checked_sub(b),
        Multiply => a.checked_mul(b),
        Divide => a.checked_div(b),
        Remainder => (b != 0).then(|| a.wrapping_rem(b)),
        Plus => Some(a.wrapping_add(b)),
        Minus => Some(a.wrapping_sub(b)),
        Times => Some(a.wrapping_mul(b)),
        BitAnd => Some(a & b),
        BitOr => Some(a | b),
        BitXor => Some(a ^ b),
        ShiftLeft => (0..=16).contains(&b).then(|| (i32::from(a) << b) as i16),
        ShiftRight => (0..=16).contains(&b).then(|| (u32::from(a as u16) >> b) as i16),
        Less => Some((a < b).into()),
        Equal => Some((a == b).into()),
    };
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..50_000 {
        let mut sample = || {
            let mut three = [(); 3].map(|()| random.i16(..) >> random.u32(..16));
            three.sort_unstable();
            (three[1], Interval { low: three[0].into(), high: three[2].into() })
        };
        let (a, left) = sample();
        let (b, right) = sample();
        let operator = operators[random.usize(..operators.len())];
        let exact = naive(operator, a, b).map(|result| Interval::point(result.into()));
        assert_eq!(
            Interval::point(a.into()).apply(operator, Scalar::Int16, Interval::point(b.into())),
            exact,
            "{a} {operator:?} {b}"
        );
        let around = left.apply(operator, Scalar::Int16, right);
        assert!(
            exact.is_none_or(|exact| around.and_then(|it| it.meet(exact)).is_some()),
            "{left} {operator:?} {right}"
        );
    }
}
