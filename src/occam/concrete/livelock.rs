//! A concrete run that ends in a loop of communications between threads.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::machine::{Machine, Move, State};
use crate::occam::abstraction::Relevance;
use crate::occam::ir::{CellId, Purpose};

/// The most moves that are made in the hope of a repetition, for each thread.
const PATIENCE: usize = 2000;

/// The run, and where its loop starts. The loop brings back all that any test depends on.
pub fn lasso(machine: &Machine, relevance: &Relevance, effort: u64) -> Option<(Vec<Move>, usize)> {
    let program = machine.program;
    let variables = relevance.behind_tests();
    let cells = Vec::from_iter(
        (0..program.cells.len()).map(CellId::new).filter(|&cell| variables.contains(&program[cell].variable)),
    );
    let outline = |state: &State| {
        (state.nodes.clone(), Vec::from_iter(cells.iter().map(|&cell| state.store.value(cell))))
    };
    let possible = |state: &State| {
        let mut moves = machine.moves(state);
        machine.heed_priorities(state, &mut moves);
        moves
    };
    let is_message = |it: &Move| matches!(it, Move::Exchange(it, _) if program[it.channel].purpose != Purpose::Bookkeeping);
    let deadline = machine.work.get() + effort;
    let can_go_on = || machine.work.get() < deadline && machine.budget.poll().is_ok();
    let mut random = fastrand::Rng::with_seed(0);
    'rounds: for round in (0..).take_while(|_| can_go_on()) {
        let mut state = machine.start()?;
        let mut run = Vec::new();
        for _ in 0..random.usize(..=round) {
            let Some(chosen) = random.choice(possible(&state)) else { break };
            if machine.apply(&mut state, &chosen).is_none() {
                continue 'rounds;
            }
            run.push(chosen);
        }
        let mut seen = FxHashMap::default();
        while seen.len() < PATIENCE * state.nodes.len() && can_go_on() {
            machine.charge(state.nodes.len() + cells.len());
            if let Some(start) = seen.insert(outline(&state), run.len()) {
                if run[start..].iter().any(is_message) && !state.has_skipped_output {
                    return Some((run, start));
                }
                break;
            }
            // A fixed order of preference soon repeats.
            let hidden =
                possible(&state).into_iter().filter(|it| !matches!(it, Move::Guard { channel: Some(_), .. }));
            let rank = |it: &Move| fastrand::Rng::with_seed(FxBuildHasher.hash_one((round, it))).u32(..);
            let Some(chosen) = hidden.min_by_key(rank) else { break };
            if machine.apply(&mut state, &chosen).is_none() {
                break;
            }
            run.push(chosen);
        }
    }
    None
}
