//! The bit-parallel engine, for networks with few rules and no riders.
//!
//! Each byte or so of a state selects a mask of the rules that its components allow. The AND of those masks
//! is the enabled rules, and most successors are then one masked write.
//!
//! A state that was reached by variant `t` leaves out each earlier variant `u` that commutes with `t`: the
//! level before did `u` too, and `t` follows from there. So of the transitions that lead from one level to
//! a state of the next, that of the latest variant is never left out, and no state is lost or delayed.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Field, Layout, Moves, Sleepers};
use crate::cpu::vectorised;
use crate::event::Event;
use crate::lts::StateId;
use crate::network::{ComponentId, Network, Party};
use crate::search::Hint;

const CHUNK_BITS: u32 = 8;
/// Beyond this many words the masks would fall out of the cache.
const TABLE_LIMIT: usize = 1 << 19;

pub struct Dense {
    words: usize,
    /// The words of a mask: a power of two.
    width: usize,
    /// Each with where its masks start.
    chunks: Vec<(Field, usize)>,
    masks: Vec<u64>,
    /// The mask that every state starts from.
    everything: Vec<u64>,
    /// The mask of the hidden variants.
    hidden: Vec<u64>,
    /// For each variant, the mask of the earlier ones that commute with it.
    sleep_sets: Vec<u64>,
    /// A rule becomes one variant for each choice among its parties' edges.
    variants: Vec<Variant>,
    /// For each variant and word, the bits to keep and the bits to set.
    writes: Vec<[u64; 2]>,
    /// The parties whose target depends on their source, each with where it starts in `targets`.
    lookups: Vec<(Field, usize)>,
    targets: Vec<u32>,
}

struct Variant {
    event: Event,
    lookups: Range<u32>,
}

/// For each party, the edges that come first for its event in their state, those that come second, and so on.
type Choices = FxHashMap<Party, Vec<Vec<(StateId, StateId)>>>;

fn choices(network: &Network) -> Choices {
    let mut choices = Choices::default();
    for (number, component) in network.components.iter().enumerate() {
        for state in component.lts().states() {
            for run in component.lts().edges(state).chunk_by(|a, b| a.event == b.event) {
                let lists = choices
                    .entry(Party { component: ComponentId::new(number), event: run[0].event })
                    .or_default();
                lists.resize(lists.len().max(run.len()), Vec::new());
                lists.iter_mut().zip(run).for_each(|(list, edge)| list.push((state, edge.target)));
            }
        }
    }
    choices
}

fn first_bits(count: usize, width: usize) -> Vec<u64> {
    (0..width)
        .map(|word| u64::MAX.unbounded_shr(64 - count.saturating_sub(64 * word).min(64) as u32))
        .collect()
}

impl Dense {
    pub fn new(network: &Network, layout: &Layout, limit: usize) -> Option<Dense> {
        let states: usize = network.components.iter().map(|component| component.lts().state_count()).sum();
        if network.has_riders()
            || network.rules.len() > limit
            || layout.words > 8
            || states * network.rules.len().div_ceil(64) > TABLE_LIMIT
        {
            return None;
        }
        let choices = choices(network);
        let ways = |parties: &[Party]| {
            parties
                .iter()
                .fold(1, |ways: usize, party| ways.saturating_mul(choices.get(party).map_or(0, Vec::len)))
        };
        let count =
            network.rules.iter().fold(0, |count: usize, rule| count.saturating_add(ways(&rule.parties)));
        let width = count.min(limit).div_ceil(64).next_power_of_two();
        if count > limit || width > 32 || states * width > TABLE_LIMIT {
            return None;
        }
        let everything = first_bits(count, width);
        let mut allowed: Vec<Vec<u64>> = network
            .components
            .iter()
            .map(|component| everything.repeat(component.lts().state_count()))
            .collect();
        let (chunks, masks, variants, writes, lookups, targets) = Default::default();
        let mut dense = Dense {
            words: layout.words,
            width,
            chunks,
            masks,
            everything,
            hidden: vec![0; width],
            sleep_sets: Vec::new(),
            variants,
            writes,
            lookups,
            targets,
        };
        // For each component, the variants so far that look at it, and those that move it.
        let mut users = vec![[vec![0; width], vec![0; width]]; network.components.len()];
        // The most can sleep when each component's rules are together, and the hidden ones come first.
        let mut rules = Vec::from_iter(&network.rules);
        rules.sort_by_key(|rule| {
            (rule.event != Event::TAU, Reverse(rule.parties.iter().map(|party| party.component).min()))
        });
        for rule in rules {
            for mut way in 0..ways(&rule.parties) {
                let (number, first_lookup) = (dense.variants.len(), dense.lookups.len() as u32);
                dense.writes.extend(std::iter::repeat_n([u64::MAX, 0], layout.words));
                let bit = 1 << (number % 64);
                let mut commuting = first_bits(number, width);
                dense.hidden[number / 64] |= if rule.event == Event::TAU { bit } else { 0 };
                for party in &rule.parties {
                    let edges = &choices[party][way % choices[party].len()];
                    way /= choices[party].len();
                    let allowed = &mut allowed[party.component.index()];
                    allowed.iter_mut().skip(number / 64).step_by(width).for_each(|word| *word &= !bit);
                    edges.iter().for_each(|edge| allowed[edge.0.index() * width + number / 64] |= bit);
                    let [readers, writers] = &mut users[party.component.index()];
                    let is_write = edges.iter().any(|edge| edge.0 != edge.1);
                    commuting
                        .iter_mut()
                        .zip(if is_write { &*readers } else { &*writers })
                        .for_each(|(word, rivals)| *word &= !rivals);
                    readers[number / 64] |= bit;
                    if is_write {
                        writers[number / 64] |= bit;
                        dense.add_write(layout.fields[party.component.index()], edges);
                    }
                }
                dense.sleep_sets.extend(commuting);
                dense
                    .variants
                    .push(Variant { event: rule.event, lookups: first_lookup..dense.lookups.len() as u32 });
                if dense.targets.len() > 4 * TABLE_LIMIT {
                    return None;
                }
            }
        }
        dense.add_chunks(&layout.fields, &allowed);
        Some(dense)
    }

    fn add_write(&mut self, field: Field, edges: &[(StateId, StateId)]) {
        let position = self.writes.len() - self.words + field.word as usize;
        let [keep, set] = &mut self.writes[position];
        *keep &= !(u64::from(field.mask) << field.shift);
        if edges.iter().all(|edge| edge.1 == edges[0].1) {
            *set |= u64::from(edges[0].1.0) << field.shift;
        } else {
            let start = self.targets.len();
            self.lookups.push((field, start));
            self.targets.resize(start + edges[edges.len() - 1].0.index() + 1, 0);
            edges.iter().for_each(|edge| self.targets[start + edge.0.index()] = edge.1.0);
        }
    }

    /// Joins neighbouring fields, and tabulates the mask for each value of the result.
    fn add_chunks(&mut self, fields: &[Field], allowed: &[Vec<u64>]) {
        let mut order: Vec<usize> =
            (0..fields.len()).filter(|&component| fields[component].mask != 0).collect();
        order.sort_by_key(|&component| (fields[component].word, fields[component].shift));
        let mut rest = &order[..];
        while let Some(&first) = rest.first() {
            let start = fields[first];
            let span = |field: Field| field.shift + field.mask.count_ones() - start.shift;
            let count = rest
                .iter()
                .take_while(|&&next| {
                    next == first || fields[next].word == start.word && span(fields[next]) <= CHUNK_BITS
                })
                .count();
            let members;
            (members, rest) = rest.split_at(count);
            let chunk = Field { mask: u32::MAX >> (32 - span(fields[members[count - 1]])), ..start };
            self.chunks.push((chunk, self.masks.len()));
            let rows = if count == 1 { allowed[first].len() / self.width } else { chunk.mask as usize + 1 };
            for value in 0..rows {
                let state = |member: usize| {
                    value >> (fields[member].shift - start.shift) & fields[member].mask as usize
                };
                let word = |word: usize| {
                    members.iter().fold(u64::MAX, |mask, &member| {
                        mask & allowed[member].get(state(member) * self.width + word).unwrap_or(&0)
                    })
                };
                self.masks.extend((0..self.width).map(word));
            }
        }
    }

    /// Without `arrivals`, nothing is left out.
    pub fn expand(&self, states: &[u64], arrivals: &[Hint], sleepers: Sleepers, moves: &mut Moves) {
        let sleepers = match sleepers {
            Sleepers::Hidden => &self.hidden,
            Sleepers::All => &self.everything,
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
                (0..WIDTH).for_each(|word| enabled[word] &= mask[word]);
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
            moves.asleep.push(asleep as u16);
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
                let (variant, writes) = (&self.variants[number], &self.writes[number * words..][..words]);
                (0..words).for_each(|word| next[word] = state[word] & writes[word][0] | writes[word][1]);
                (*event, *hint) = (variant.event, number as Hint);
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
