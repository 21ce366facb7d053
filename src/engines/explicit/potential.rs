//! A height for every packed state, chosen so that hidden steps mostly lead down.
//!
//! A state's height is the sum of a weight for each component's state. Any weights are sound, so they are
//! simply fitted to a sample of steps, by relaxation: while a step does not fall, the weights on either side
//! of it are pushed apart.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::network::expander::{Field, Layout};

/// A component with more states than this shares its weights among them.
const MOST_WEIGHTS: u32 = 1 << 12;
/// The most values for which neighbouring fields share a table of heights.
const DIGIT_VALUES: u64 = 1 << 10;
/// Fitting stops after this many passes, since there may be no weights under which every step falls.
const MOST_PASSES: usize = 64;

/// One component's field, with where its weights start.
#[derive(Clone, Copy, Default)]
struct Scale {
    shift: u32,
    mask: u32,
    start: u32,
}

/// A component's move from one of its states to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Change {
    start: u32,
    from: u32,
    to: u32,
}

impl Change {
    #[inline(always)]
    fn position(self, state: u32) -> usize {
        (self.start + state % MOST_WEIGHTS) as usize
    }
}

pub struct Potential {
    /// For each word and bit of a state, the field that it lies in.
    scales: Vec<[Scale; 64]>,
    weights: Vec<i32>,
    /// For a state of one word with narrow fields: runs of its bits, each with the height for every value.
    digits: Vec<(Scale, Vec<i64>)>,
}

/// The different steps that have been seen, each as the changes that it makes.
#[derive(Default)]
pub struct Sample(IndexSet<Vec<Change>, FxBuildHasher>);

impl Potential {
    pub fn new(layout: &Layout) -> Potential {
        let mut scales = vec![[Scale::default(); 64]; layout.words];
        let mut start = 0;
        for &Field { word, shift, mask } in layout.fields.iter().chain([&layout.spare]) {
            let bits = shift as usize..(shift + mask.count_ones()) as usize;
            scales[word as usize][bits].fill(Scale { shift, mask, start });
            start += mask.min(MOST_WEIGHTS - 1) + 1;
        }
        Potential { scales, weights: vec![0; start as usize], digits: Vec::new() }
    }

    /// A step changes few fields, so this costs little however many there are.
    #[inline(always)]
    fn visit_changes(&self, source: &[u64], target: &[u64], mut visit: impl FnMut(Change)) {
        for ((&from, &to), scales) in source.iter().zip(target).zip(&self.scales) {
            let mut changed = from ^ to;
            while changed != 0 {
                let Scale { shift, mask, start } = scales[changed.trailing_zeros() as usize];
                changed &= (changed - 1) & !(u64::from(mask) << shift);
                visit(Change { start, from: (from >> shift) as u32 & mask, to: (to >> shift) as u32 & mask });
            }
        }
    }

    /// A component's states are numbered as they are found, so before any fitting a later one lies lower.
    #[inline(always)]
    fn rise_by(&self, change: Change) -> i64 {
        let height = |state: u32| i64::from(self.weights[change.position(state)]) - i64::from(state);
        height(change.to) - height(change.from)
    }

    /// Those of the states that lie no lower than `floor`.
    #[inline(always)]
    pub fn keep_no_lower(&self, floor: &[u64], states: &[u64], kept: &mut Vec<u64>) {
        kept.clear();
        if self.digits.is_empty() {
            for state in states.chunks_exact(floor.len()).filter(|state| self.rise(floor, state) >= 0) {
                kept.extend_from_slice(state);
            }
        } else if !states.is_empty() {
            let least = self.height(floor[0]);
            kept.extend(states.iter().filter(|&&state| self.height(state) >= least));
        }
    }

    #[inline(always)]
    fn height(&self, state: u64) -> i64 {
        let of_digit = |(scale, heights): &(Scale, Vec<i64>)| {
            heights[((state >> scale.shift) as u32 & scale.mask) as usize]
        };
        self.digits.iter().map(of_digit).sum()
    }

    /// A few lookups give a whole height, where [`Potential::rise`] needs several for each field that changes.
    fn tabulate(&mut self) {
        let [scales] = &self.scales[..] else { return };
        let mut runs = Vec::<Scale>::new();
        for (bit, scale) in (0..).zip(scales).filter(|(bit, scale)| scale.mask != 0 && scale.shift == *bit) {
            match runs.last_mut() {
                _ if scale.mask >= MOST_WEIGHTS => return,
                Some(run) if u64::from(scale.mask) << (bit - run.shift) < DIGIT_VALUES => {
                    run.mask |= scale.mask << (bit - run.shift);
                }
                _ => runs.push(*scale),
            }
        }
        let heights = |run: Scale| {
            (0..=run.mask).map(|value| self.rise(&[0], &[u64::from(value) << run.shift])).collect()
        };
        self.digits = runs.into_iter().map(|run| (run, heights(run))).collect();
    }

    /// The height of `target` less that of `source`.
    #[inline(always)]
    pub fn rise(&self, source: &[u64], target: &[u64]) -> i64 {
        let mut rise = 0;
        self.visit_changes(source, target, |change| rise += self.rise_by(change));
        rise
    }

    pub fn observe(&self, source: &[u64], target: &[u64], sample: &mut Sample) {
        let mut changes = Vec::new();
        self.visit_changes(source, target, |change| changes.push(change));
        if !changes.is_empty() {
            sample.0.insert(changes);
        }
    }

    pub fn fit(&mut self, sample: &Sample) {
        for _ in 0..MOST_PASSES {
            let mut all_fall = true;
            for changes in &sample.0 {
                let rise: i64 = changes.iter().map(|&change| self.rise_by(change)).sum();
                if rise >= 0 {
                    all_fall = false;
                    // Twice what would level the step: overshooting settles far sooner.
                    let push = i32::try_from(rise / changes.len() as i64 + 1).unwrap_or(i32::MAX);
                    for &change in changes {
                        self.shift(change.position(change.from), push);
                        self.shift(change.position(change.to), -push);
                    }
                }
            }
            if all_fall {
                break;
            }
        }
        self.tabulate();
    }

    pub fn weights(&self) -> impl Iterator<Item = u64> {
        self.weights.iter().map(|&weight| weight as u64)
    }

    pub fn set_weights(&mut self, weights: &[u64]) {
        self.weights = weights.iter().map(|&weight| weight as i32).collect();
        self.tabulate();
    }

    fn shift(&mut self, position: usize, amount: i32) {
        self.weights[position] = self.weights[position].saturating_add(amount);
    }
}
