//! The bit-parallel expander, for networks with few rules.
//!
//! Each byte or so of a state selects a mask of the rules that its components allow. The AND of those masks
//! is the enabled rules, and most successors are then one masked write. Priority clears some bits of the mask
//! if others are set, and a reset is part of the write.
//!
//! A state that was reached by variant `t` leaves out each earlier variant `u` that commutes with `t`: the
//! level before did `u` too, and `t` follows from there. So of the transitions that lead from one level to
//! a state of the next, that of the latest variant is never left out, and no state is lost or delayed.

mod build;
mod flatten;
mod horn;

use std::ops::Range;

use super::{Field, Moves, Sleepers, Sparse};
use crate::cpu::vectorised;
use crate::event::Event;
use crate::network::Rider;
use crate::search::Hint;

/// A mask has a bit for each variant, and then one for each rule that matters only because it blocks others.
#[derive(Default)]
pub struct Dense {
    words: usize,
    /// The words of a mask: a power of two.
    width: usize,
    /// Each with where its masks start.
    chunks: Vec<(Field, usize)>,
    masks: Vec<u64>,
    /// The mask that every state starts from.
    everything: Vec<u64>,
    /// The masks of all variants, of the hidden ones, and of none.
    all: Vec<u64>,
    hidden: Vec<u64>,
    none: Vec<u64>,
    /// Pairs of masks, to be applied in order: any bit of the first clears those of the second.
    blocks: Vec<u64>,
    /// For each variant, the mask of the earlier ones that commute with it, and of those that change nothing.
    sleep_sets: Vec<u64>,
    /// A rule becomes one variant for each choice among its parties' edges.
    variants: Vec<Variant>,
    /// For each variant and word, the bits to keep and the bits to set.
    writes: Vec<[u64; 2]>,
    /// The parties whose target depends on their source, each with where it starts in `targets`.
    lookups: Vec<(Field, usize)>,
    targets: Vec<u32>,
    /// For each variant, the effects that are not part of its write. Only `chase` makes any.
    effects: Vec<Vec<Rider>>,
    has_effects: bool,
}

struct Variant {
    event: Event,
    lookups: Range<u32>,
}

impl Dense {
    /// Without `arrivals`, only self-loops are left out.
    pub fn expand(
        &self,
        sparse: &Sparse,
        states: &[u64],
        arrivals: &[Hint],
        sleepers: Sleepers,
        moves: &mut Moves,
    ) {
        let sleepers = match sleepers {
            Sleepers::None => &self.none,
            Sleepers::Hidden => &self.hidden,
            Sleepers::All => &self.all,
        };
        moves.ends.clear();
        moves.asleep.clear();
        macro_rules! for_widths {
            ($($width:literal)*) => {
                match (self.width, self.words) {
                    $(
                        ($width, 1) => vectorised(#[inline(always)] || self.kernel::<$width>(1, states, arrivals, sleepers, moves)),
                        ($width, 2) => vectorised(#[inline(always)] || self.kernel::<$width>(2, states, arrivals, sleepers, moves)),
                        ($width, words) => vectorised(#[inline(always)] || self.kernel::<$width>(words, states, arrivals, sleepers, moves)),
                    )*
                    _ => unreachable!("the width is one of these"),
                }
            };
        }
        for_widths!(1 2 4 8 16 32);
        if self.has_effects {
            self.add_effects(sparse, states, moves);
        }
    }

    fn add_effects(&self, sparse: &Sparse, states: &[u64], moves: &mut Moves) {
        let mut start = 0;
        for (state, &end) in states.chunks_exact(self.words).zip(&moves.ends) {
            for position in start..end as usize {
                let next = &mut moves.successors[position * self.words..][..self.words];
                for rider in &self.effects[usize::from(moves.hints[position])] {
                    sparse.affect(rider, state, next, &mut moves.sparse);
                }
            }
            start = end as usize;
        }
    }

    /// Clears the bits of the variants that priority blocks, and those that are not of variants.
    #[inline(always)]
    fn prioritise<const WIDTH: usize>(&self, enabled: &mut [u64; WIDTH]) {
        for pair in self.blocks.chunks_exact(2 * WIDTH) {
            let (blockers, blocked) = pair.split_at(WIDTH);
            let present = (0..WIDTH).fold(0, |bits, word| bits | enabled[word] & blockers[word]);
            let applies = if present == 0 { 0 } else { u64::MAX };
            for word in 0..WIDTH {
                enabled[word] &= !(blocked[word] & applies);
            }
        }
        for (word, variants) in enabled.iter_mut().zip(&self.all[..WIDTH]) {
            *word &= variants;
        }
    }

    #[inline(always)]
    fn kernel<const WIDTH: usize>(
        &self,
        words: usize,
        states: &[u64],
        arrivals: &[Hint],
        sleepers: &[u64],
        moves: &mut Moves,
    ) {
        let sleepers: [u64; WIDTH] = std::array::from_fn(|word| sleepers[word]);
        let everything: [u64; WIDTH] = std::array::from_fn(|word| self.everything[word]);
        let mut count = 0;
        for (position, state) in states.chunks_exact(words).enumerate() {
            let mut enabled = everything;
            for &(chunk, start) in &self.chunks {
                let mask = &self.masks[start + chunk.get(state) as usize * WIDTH..][..WIDTH];
                for word in 0..WIDTH {
                    enabled[word] &= mask[word];
                }
            }
            if !self.blocks.is_empty() {
                self.prioritise(&mut enabled);
            }
            let arrival = arrivals.get(position).map_or(0, |&hint| usize::from(hint));
            let mut asleep = 0;
            if let Some(commuting) = self.sleep_sets.get(arrival * WIDTH..(arrival + 1) * WIDTH) {
                for word in 0..WIDTH {
                    let sleeping = enabled[word] & commuting[word] & sleepers[word];
                    asleep += sleeping.count_ones();
                    enabled[word] ^= sleeping;
                }
            }
            moves.asleep.push(asleep);
            // The buffers keep their length from the last batch, so they seldom need to be filled first.
            let needed = count + enabled.iter().map(|word| word.count_ones() as usize).sum::<usize>();
            if moves.events.len() < needed
                || moves.hints.len() < needed
                || moves.successors.len() < needed * words
            {
                moves.events.resize(needed + 64, Event::TAU);
                moves.hints.resize(needed + 64, 0);
                moves.successors.resize((needed + 64) * words, 0);
            }
            let mut occupied =
                (0..WIDTH).fold(0u32, |bits, word| bits | u32::from(enabled[word] != 0) << word);
            for ((next, event), hint) in moves.successors[count * words..needed * words]
                .chunks_exact_mut(words)
                .zip(&mut moves.events[count..needed])
                .zip(&mut moves.hints[count..needed])
            {
                // One loop over all words, without a branch where one ends.
                let word = occupied.trailing_zeros() as usize % WIDTH;
                let number = 64 * word + enabled[word].trailing_zeros() as usize;
                enabled[word] &= enabled[word] - 1;
                occupied &= occupied.wrapping_sub(u32::from(enabled[word] == 0));
                let variant = &self.variants[number];
                let writes = &self.writes[number * words..][..words];
                for word in 0..words {
                    next[word] = state[word] & writes[word][0] | writes[word][1];
                }
                *event = variant.event;
                *hint = number as Hint;
                for lookup in variant.lookups.clone() {
                    let (field, start) = self.lookups[lookup as usize];
                    next[field.word as usize] |=
                        u64::from(self.targets[start + field.get(state) as usize]) << field.shift;
                }
            }
            count = needed;
            moves.ends.push(count as u32);
        }
        moves.events.truncate(count);
        moves.hints.truncate(count);
        moves.successors.truncate(count * words);
    }
}
