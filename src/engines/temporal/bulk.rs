//! Expands many packed states at once. All threads find the successors and look them up, and one then numbers the new
//! ones, in order, so that the graph is the same on any number of threads.

use super::kripke::{LabelId, Transition};
use crate::event::Event;
use crate::lts::StateId;
use crate::network::expander::{Expander, Moves};
use crate::search::Numbering;

/// The states that are expanded together, and the look-ups by which a slot is fetched ahead.
const BATCH: usize = 64;
const AHEAD: usize = 16;

/// In the table of labels, for an event that has not been met.
pub const NO_LABEL: LabelId = LabelId(u32::MAX);

/// One thread's share of some states.
#[derive(Default)]
pub struct Piece {
    /// The rows of its states, each with the hidden transitions first.
    pub transitions: Vec<Transition>,
    pub ends: Vec<u32>,
    /// Whether some event has no label, or is [`Event::FAULT`].
    pub needs_labels: bool,
    /// The transitions whose targets were not known, each with the hash of that, and then the targets themselves.
    misses: Vec<(u32, u32)>,
    missed: Vec<u64>,
    moves: Moves,
    hashes: Vec<u32>,
}

impl Piece {
    /// `labels` has the label of each event by its index.
    pub fn expand(&mut self, states: &[u64], expander: &Expander, known: &Numbering, labels: &[LabelId]) {
        self.transitions.clear();
        self.ends.clear();
        self.misses.clear();
        self.missed.clear();
        self.needs_labels = false;
        for batch in states.chunks(BATCH * expander.layout.words) {
            expander.expand(batch, &mut self.moves);
            match expander.layout.words {
                1 => self.look_up(1, known, labels),
                2 => self.look_up(2, known, labels),
                words => self.look_up(words, known, labels),
            }
        }
    }

    #[inline(always)]
    fn look_up(&mut self, words: usize, known: &Numbering, labels: &[LabelId]) {
        let Piece { transitions, moves, hashes, .. } = self;
        let first = transitions.len() as u32;
        self.ends.extend(moves.ends.iter().map(|end| first + end));
        hashes.clear();
        hashes.extend(moves.successors.chunks_exact(words).map(Numbering::hash));
        for &hash in hashes.iter().take(AHEAD) {
            known.prefetch(hash);
        }
        let mut needs_labels = false;
        let steps = moves.events.iter().zip(moves.successors.chunks_exact(words)).enumerate();
        transitions.extend(steps.map(|(position, (&event, state))| {
            if let Some(&later) = hashes.get(position + AHEAD) {
                known.prefetch(later);
            }
            let hash = hashes[position];
            let target = known.find_hashed(hash, state).unwrap_or_else(|| {
                self.misses.push((first + position as u32, hash));
                self.missed.extend_from_slice(state);
                0
            });
            let label = labels.get(event.index()).copied().unwrap_or(NO_LABEL);
            needs_labels |= label == NO_LABEL;
            Transition { event, target: StateId(target), label }
        }));
        self.needs_labels |= needs_labels;
    }

    /// Gives the targets that were not known their numbers.
    pub fn number(&mut self, words: usize, known: &mut Numbering) {
        match words {
            1 => self.number_in(1, known),
            words => self.number_in(words, known),
        }
    }

    #[inline(always)]
    fn number_in(&mut self, words: usize, known: &mut Numbering) {
        for (number, (&(position, hash), state)) in
            self.misses.iter().zip(self.missed.chunks_exact(words)).enumerate()
        {
            if let Some(later) = self.misses.get(number + AHEAD) {
                known.prefetch(later.1);
            }
            self.transitions[position as usize].target = StateId(known.insert_hashed(hash, state).0);
        }
    }

    /// Puts the hidden transitions of each row first.
    pub fn sort_rows(&mut self) {
        let mut start = 0;
        for &end in &self.ends {
            let row = &mut self.transitions[start..end as usize];
            if !row.is_sorted_by_key(|transition| transition.event != Event::TAU) {
                row.sort_by_key(|transition| transition.event != Event::TAU);
            }
            start = end as usize;
        }
    }
}
