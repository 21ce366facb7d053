//! Puts the names of a state in an order that depends only on how the state uses them.
//!
//! A state is given as *facts*, each of which mentions some names in some roles. Names are sorted by their roles, and then
//! by the places of those that they share facts with, until nothing changes (colour refinement). Ties that are left are broken
//! without backtracking. That can miss the canonical order only where the facts form regular cycles, and then an orbit
//! merely has several representatives.

use std::ops::Range;

use super::{NameId, scramble};

/// Up to this size, counting the lesser names beats sorting.
const SMALL_CLASS: usize = 16;
/// A key has a name's rank above a hash of its uses.
const RANK_SHIFT: u32 = 40;

#[derive(Clone, Copy)]
pub struct Mention {
    pub name: NameId,
    /// A hash.
    pub role: u32,
}

#[derive(Default)]
pub struct Labelling {
    /// The new name of each.
    pub images: Vec<NameId>,
    /// The facts that mention several names, and where each ends.
    mentions: Vec<Mention>,
    ends: Vec<u32>,
    /// For each name, a hash of what is known of it, and the first place of its *cell*: the names that it is tied with.
    hashes: Vec<u64>,
    ranks: Vec<u32>,
    /// For each rank, the size of that cell, and working memory that is zero between uses.
    sizes: Vec<u32>,
    counts: Vec<u32>,
    keys: Vec<u64>,
    /// The number of ways in which ties could have been broken.
    choices: f64,
    /// The size and rank of what was left of the last cell to lose a name.
    rest: Option<(u32, u32)>,
}

impl Labelling {
    #[inline(always)]
    pub fn clear(&mut self, names: usize) {
        self.mentions.clear();
        self.ends.clear();
        if self.hashes.len() != names {
            self.hashes.resize(names, 0);
            self.images.resize(names, NameId(0));
            self.ranks.resize(names, 0);
            self.sizes.resize(names, 0);
            self.counts.resize(names, 0);
            self.keys.resize(names, 0);
        }
        self.hashes.fill(0);
    }

    /// The salt, which is odd, is mixed into the roles.
    #[inline(always)]
    pub fn add(&mut self, fact: &[Mention], salt: u32) {
        for mention in fact {
            let hash = &mut self.hashes[mention.name.index()];
            *hash = hash.wrapping_add(u64::from(mention.role.wrapping_mul(salt)) << 32);
        }
        if fact.len() > 1 {
            self.mentions.extend(
                fact.iter().map(|mention| Mention { role: mention.role.wrapping_mul(salt), ..*mention }),
            );
            self.ends.push(self.mentions.len() as u32);
        }
    }

    /// Sets [`Labelling::images`].
    #[inline]
    pub fn finish(&mut self, classes: &[Range<usize>]) {
        self.ranks.fill(0);
        self.choices = 1.0;
        self.rest = None;
        let mut cells = self.rank(classes);
        while cells < self.ranks.len() && self.spread() {
            let refined = self.rank(classes);
            if refined > std::mem::replace(&mut cells, refined) {
                continue;
            }
            if !self.break_tie() {
                break;
            }
            cells = self.rank(classes);
        }
        for (image, &rank) in self.images.iter_mut().zip(&self.ranks) {
            *image = NameId(rank + self.counts[rank as usize]);
            self.counts[rank as usize] += 1;
        }
        self.counts.fill(0);
    }

    /// About how many permutations leave the state as it is.
    pub fn stabiliser(&self) -> f64 {
        self.choices * super::rough_order(self.sizes.iter().map(|&size| size as usize))
    }

    /// Splits the cells by the hashes, clears those, and counts the cells.
    #[inline(always)]
    fn rank(&mut self, classes: &[Range<usize>]) -> usize {
        for ((key, hash), &rank) in self.keys.iter_mut().zip(&mut self.hashes).zip(&self.ranks) {
            *key = u64::from(rank) << RANK_SHIFT | std::mem::take(hash) >> (64 - RANK_SHIFT);
        }
        for class in classes {
            let keys = &self.keys[class.clone()];
            let ranks = &mut self.ranks[class.clone()];
            if keys.len() <= SMALL_CLASS {
                for (rank, key) in ranks.iter_mut().zip(keys) {
                    *rank = class.start as u32 + keys.iter().map(|other| u32::from(other < key)).sum::<u32>();
                }
            } else {
                let sorted = &mut self.hashes[class.clone()];
                sorted.copy_from_slice(keys);
                sorted.sort_unstable();
                for (rank, key) in ranks.iter_mut().zip(keys) {
                    *rank = (class.start + sorted.partition_point(|other| other < key)) as u32;
                }
                sorted.fill(0);
            }
        }
        self.sizes.fill(0);
        let mut cells = 0;
        for &rank in &self.ranks {
            cells += usize::from(self.sizes[rank as usize] == 0);
            self.sizes[rank as usize] += 1;
        }
        cells
    }

    /// Tells each name the ranks of those that it shares facts with. Says whether any that shares a fact is tied.
    #[inline(always)]
    fn spread(&mut self) -> bool {
        let mut sizes = 0;
        let mut start = 0;
        for &end in &self.ends {
            let fact = &self.mentions[std::mem::replace(&mut start, end as usize)..end as usize];
            let mut whole = 0u64;
            for mention in fact {
                let rank = self.ranks[mention.name.index()];
                sizes |= self.sizes[rank as usize];
                whole = whole.wrapping_add(u64::from(rank + 1) * u64::from(mention.role));
            }
            let whole = scramble(whole);
            for mention in fact {
                let hash = &mut self.hashes[mention.name.index()];
                *hash = hash.wrapping_add(whole.wrapping_mul(mention.role.into()));
            }
        }
        sizes > 1
    }

    /// Where a fact singles out two tied names, the order of one cell bears on that of another. This sets one name of the
    /// smallest such cell apart. If it did so last time, and the rest have stayed together, they are independent and it orders
    /// them all. It says whether there was such a cell.
    fn break_tie(&mut self) -> bool {
        let mut best: Option<(u32, u32)> = None;
        let mut start = 0;
        for &end in &self.ends {
            let fact = &self.mentions[std::mem::replace(&mut start, end as usize)..end as usize];
            let ranks = || fact.iter().map(|mention| self.ranks[mention.name.index()] as usize);
            for rank in ranks() {
                self.counts[rank] += 1;
            }
            let is_part = |rank: &usize| self.counts[*rank] < self.sizes[*rank];
            if ranks().filter(is_part).count() > 1 {
                let cells = ranks().filter(is_part).map(|rank| (self.sizes[rank], rank as u32));
                best = cells.chain(best).min();
            }
            for rank in ranks() {
                self.counts[rank] = 0;
            }
        }
        let Some((size, rank)) = best else { return false };
        let is_free = self.rest.replace((size - 1, rank + 1)) == best;
        let members = self.hashes.iter_mut().zip(&self.ranks).filter(|entry| *entry.1 == rank);
        for (place, (hash, _)) in (0..).zip(members) {
            *hash = if is_free { place } else { place.min(1) } << (64 - RANK_SHIFT);
        }
        self.choices *= if is_free { super::rough_order([size as usize]) } else { size.into() };
        true
    }
}
