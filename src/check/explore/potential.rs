//! A height for every packed state, chosen so that hidden steps mostly lead down.
//!
//! A state's height is the sum of a weight for each component's state. Any weights are sound, so they are
//! simply fitted to a sample of steps, by relaxation: while a step does not fall, the weights on either side
//! of it are pushed apart.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::network::engine::{Field, Layout};

/// A component with more states than this shares its weights among them.
const MOST_WEIGHTS: u32 = 1 << 12;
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
        Potential { scales, weights: vec![0; start as usize] }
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
                return;
            }
        }
    }

    fn shift(&mut self, position: usize, amount: i32) {
        self.weights[position] = self.weights[position].saturating_add(amount);
    }
}
