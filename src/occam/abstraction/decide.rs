//! The ways in which an IF or an ALT can go. An undecided test splits into cases, and each case's facts hold for
//! all the guards, so `x < 0` and `x >= 0` leave no way to STOP.

use crate::occam::evaluate::{Evaluator, Fact, Sparse, Store};
use crate::occam::expr::Expr;
use crate::occam::ir::{ChannelId, Guard, NodeId, Program};

/// Past this many cases, the guards are taken one by one.
const CASE_LIMIT: usize = 3000;
/// The most sets of guards that one ALT may choose among.
const OFFER_LIMIT: usize = 300;

/// The guards on offer, by position, each with its channel.
pub type Enabled = Vec<(usize, Option<ChannelId>)>;

/// Why there is no answer yet. With no cases, there is a run-time error.
type Cases<'p> = Vec<Fact<'p>>;

fn holds<'p>(evaluator: &Evaluator<Sparse>, condition: &'p Expr) -> Result<bool, Cases<'p>> {
    let value = evaluator.value(condition).ok_or_else(Vec::new)?;
    value.single().map(|value| value != 0).ok_or_else(|| evaluator.cases(condition))
}

/// Each answer, with the store as its facts leave it. `None` if there are too many.
fn outcomes<'p, T>(
    program: &Program,
    store: &Sparse,
    most: usize,
    answer: impl Fn(&Evaluator<Sparse>) -> Result<T, Cases<'p>>,
) -> Option<Vec<(T, Sparse)>> {
    let mut pending = vec![Vec::new()];
    let mut all = Vec::new();
    for _ in 0..CASE_LIMIT {
        let Some(facts) = pending.pop() else { return Some(all) };
        match answer(&Evaluator { program, store, facts: &facts }) {
            Ok(_) if all.len() == most => break,
            Ok(answer) => {
                let mut store = store.clone();
                for fact in &facts {
                    if let Fact::Within(Expr::Cell(cell), value) = fact {
                        store.set(*cell, *value);
                    }
                }
                all.push((answer, store));
            }
            Err(cases) => pending.extend(cases.into_iter().rev().map(|case| [&facts[..], &[case]].concat())),
        }
    }
    None
}

pub fn arms(
    program: &Program,
    store: &Sparse,
    arms: &[(Expr, NodeId)],
    otherwise: NodeId,
) -> Vec<(NodeId, Sparse)> {
    let taken = |evaluator: &Evaluator<Sparse>| {
        for (condition, next) in arms {
            if holds(evaluator, condition)? {
                return Ok(*next);
            }
        }
        Ok(otherwise)
    };
    outcomes(program, store, CASE_LIMIT, taken).unwrap_or_else(|| {
        let is_total = arms.iter().any(|arm| Evaluator::new(program, store).exactly(&arm.0) == Some(1));
        let all = arms.iter().map(|arm| arm.1).chain((!is_total).then_some(otherwise));
        all.map(|next| (next, store.clone())).collect()
    })
}

fn channels(evaluator: &Evaluator<Sparse>, guard: &Guard) -> Vec<Option<ChannelId>> {
    let Some(channel) = guard.offer.channel() else { return vec![None] };
    let mut options = Vec::new();
    evaluator.options(channel, &mut options);
    options.into_iter().flat_map(ChannelId::all_of).map(Some).collect()
}

pub fn guards(program: &Program, store: &Sparse, guards: &[Guard]) -> Vec<(Enabled, Sparse)> {
    let enabled = |evaluator: &Evaluator<Sparse>| {
        let mut enabled = Enabled::new();
        for (position, guard) in guards.iter().enumerate() {
            if holds(evaluator, &guard.condition)? {
                if let Some(subscript) = guard.offer.channel().and_then(|it| evaluator.doubtful_subscript(it))
                {
                    return Err(evaluator.cases(subscript));
                }
                enabled.push((position, channels(evaluator, guard).pop().ok_or_else(Vec::new)?));
            }
        }
        Ok(enabled)
    };
    outcomes(program, store, OFFER_LIMIT, enabled).unwrap_or_else(|| {
        // Offering less can only add deadlocks: the certain guards, alone and with each doubtful one.
        let evaluator = Evaluator::new(program, store);
        let mut certain = Vec::new();
        let mut doubtful = Vec::new();
        let mut is_one_enabled = false;
        for (position, guard) in guards.iter().enumerate() {
            let truth = evaluator.exactly(&guard.condition);
            let channels = channels(&evaluator, guard);
            is_one_enabled |= truth == Some(1);
            let list = if truth.is_some() && channels.len() == 1 { &mut certain } else { &mut doubtful };
            list.extend(channels.into_iter().filter(|_| truth != Some(0)).map(|channel| (position, channel)));
        }
        let alone = (!is_one_enabled || !certain.is_empty()).then(|| certain.clone());
        let sets = doubtful.into_iter().map(|one| [&certain[..], &[one]].concat()).chain(alone);
        sets.map(|set| (set, store.clone())).collect()
    })
}
