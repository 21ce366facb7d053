//! Determinism, on pairs of states that one trace leads to.
//!
//! The first is any such state. The second is one stable choice among them, which the first must agree with (Lazić). The plain
//! search makes that choice once for each trace. Here it is part of the state, so that it can be renamed with the first.

use crate::event::Event;
use crate::network::expander::{Expander, Moves};
use crate::search::Batch;

#[derive(Default)]
pub struct Scratch {
    own: Moves,
    chosen: Moves,
    further: Moves,
    offered: Vec<Event>,
    /// The successors, as pairs.
    pub events: Vec<Event>,
    pub successors: Vec<u64>,
}

#[derive(Clone, Copy)]
pub enum Disagreement {
    /// The first is stable, and refuses an event that the second offers.
    FirstRefuses(Event),
    SecondRefuses(Event),
    /// An error in the script, which is for the plain search to tell.
    Fault,
}

/// Takes the first hidden step of a state until it has none, and shows each state on the way. It stops on a cycle too.
pub fn settle(state: &mut [u64], expander: &Expander, moves: &mut Moves, mut visit: impl FnMut(&[u64])) {
    // Brent's method: a cycle comes back to the state that was saved at the last power of two.
    let mut saved = smallvec::SmallVec::<[u64; 8]>::from_slice(state);
    for count in 1..=STEP_LIMIT {
        expander.expand(state, moves);
        let Some((_, next)) = moves.iter(state.len()).find(|step| step.0 == Event::TAU) else { return };
        state.copy_from_slice(next);
        visit(state);
        if *state == *saved {
            return;
        }
        if count.is_power_of_two() {
            saved.copy_from_slice(state);
        }
    }
}

/// The most hidden steps that it follows. A program may have them without end.
const STEP_LIMIT: u32 = 1 << 20;

/// Sets the successors of a pair, unless it is in disagreement.
///
/// If the second has not settled, the pair is taken for an error. Were there a divergence, it would have been found before
/// this pair was expanded.
pub fn judge(pair: &[u64], expander: &Expander, scratch: &mut Scratch) -> Option<Disagreement> {
    let Scratch { own, chosen, further, offered, events, successors } = scratch;
    let (first, second) = pair.split_at(expander.layout.words);
    events.clear();
    successors.clear();
    expander.expand(first, own);
    expander.expand(second, chosen);
    if own.events.contains(&Event::FAULT)
        || chosen.events.iter().any(|event| matches!(*event, Event::TAU | Event::FAULT))
    {
        return Some(Disagreement::Fault);
    }
    for (event, target) in own.iter(first.len()) {
        let answer = chosen.iter(first.len()).find(|step| step.0 == event);
        if event != Event::TAU && answer.is_none() {
            return Some(Disagreement::SecondRefuses(event));
        }
        events.push(event);
        successors.extend_from_slice(target);
        let start = successors.len();
        successors.extend_from_slice(answer.map_or(second, |step| step.1));
        if answer.is_some() {
            settle(&mut successors[start..], expander, further, |_| {});
        }
    }
    offered.clone_from(&own.events);
    offered.sort_unstable();
    let is_stable = offered.first() != Some(&Event::TAU);
    let refused = chosen.events.iter().find(|event| is_stable && offered.binary_search(event).is_err());
    refused.copied().map(Disagreement::FirstRefuses)
}

pub fn expand(pairs: &[u64], expander: &Expander, scratch: &mut Scratch, out: &mut Batch) {
    for pair in pairs.chunks_exact(2 * expander.layout.words) {
        match judge(pair, expander, scratch) {
            Some(_) => out.flagged.extend_from_slice(pair),
            None => out.successors.extend_from_slice(&scratch.successors),
        }
        out.transitions += scratch.events.len() as u64;
    }
}
