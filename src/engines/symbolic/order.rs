//! Orders of the components. A diagram is small only if the components of each rule lie close together, and no one
//! heuristic is good for all networks (Amparore and others, *Decision diagrams for Petri nets: a comparison of
//! variable ordering algorithms*).

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::diagram::{Forest, Stopped};
use crate::network::expander::footprint;
use crate::network::{ComponentId, Network, Rider};

/// Components, from the bottom level up.
pub type Order = Vec<u32>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heuristic {
    /// As the script has them, which follows its parallel operators.
    Written,
    /// Aloul, Markov and Sakallah's: each component moves to the middle of its rules, again and again.
    Force,
    /// Sloan's, which keeps the front between the placed components and the others narrow.
    Sloan,
}

/// How much it matters that some components lie close together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weighting {
    Even,
    /// The less, the more they are.
    BySize,
    /// The more, the more rules they share.
    ByRules,
}

/// How to make one order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recipe {
    pub heuristic: Heuristic,
    pub weighting: Weighting,
    /// Whether each component is then moved to its best place nearby.
    pub sifts: bool,
    /// Whether to put the end on top that makes the highest levels of the rules higher, not lower.
    pub is_upside_down: bool,
    /// Whether the components that deal with very many others go on top. Spans are least with a controller in the
    /// middle, but the levels above it must then tell apart all that it might be doing.
    pub lifts_hubs: bool,
}

impl Recipe {
    pub const fn new(heuristic: Heuristic, weighting: Weighting) -> Recipe {
        Recipe { heuristic, weighting, sifts: true, is_upside_down: false, lifts_hubs: false }
    }
}

/// Which components the rules use together.
pub struct Hypergraph {
    /// The distinct sets of two or more.
    supports: Vec<Vec<u32>>,
    /// How many rules have each.
    counts: Vec<usize>,
    /// For each component.
    supports_of: Vec<Vec<u32>>,
}

struct Weighted<'h> {
    supports: &'h [Vec<u32>],
    supports_of: &'h [Vec<u32>],
    weights: Vec<f64>,
}

/// Simple steps of the heuristics that cost as much as one node of a diagram.
const STEPS_PER_UNIT: usize = 16;
const FORCE_ROUNDS: usize = 200;
const SIFTING_ROUNDS: usize = 9;
/// How many places either way a component is tried in.
const SIFTING_REACH: usize = 32;
/// In Sloan's priority, the weight of a change to the front against one step of distance.
const FRONT_WEIGHT: f64 = 2.0;

/// A hub is in this many times as many supports as the usual component.
const HUB_DEGREE: usize = 3;

type Supports = IndexMap<Vec<u32>, usize, FxBuildHasher>;

impl Hypergraph {
    pub fn new(network: &Network) -> Hypergraph {
        let count = network.components.len();
        let mut supports = Supports::default();
        let groups = network.groups_in_use();
        let mut footprints: Vec<Option<Vec<ComponentId>>> = vec![None; groups.len()];
        for rule in network.rules.iter().chain(groups.iter().flatten()) {
            let mut support: Vec<u32> = rule.parties.iter().map(|party| party.component.0).collect();
            for rider in &rule.riders {
                // Guards and resets tie the components together far more loosely than a synchronisation does.
                if let Rider::AnyOf(group) = *rider {
                    let members = footprints[group.index()].get_or_insert_with(|| footprint(group, network));
                    support.extend(members.iter().map(|member| member.0));
                }
            }
            support.sort_unstable();
            support.dedup();
            if (2..count).contains(&support.len()) {
                *supports.entry(support).or_default() += 1;
            }
        }
        Hypergraph::of(count, supports)
    }

    fn of(count: usize, supports: Supports) -> Hypergraph {
        let mut supports_of = vec![Vec::new(); count];
        for (number, support) in (0..).zip(supports.keys()) {
            for &component in support {
                supports_of[component as usize].push(number);
            }
        }
        Hypergraph {
            counts: supports.values().copied().collect(),
            supports: supports.into_keys().collect(),
            supports_of,
        }
    }

    /// The busiest comes last.
    fn hubs(&self) -> Vec<u32> {
        let degree = |&component: &u32| self.supports_of[component as usize].len();
        let count = self.supports_of.len();
        let mut components = Vec::from_iter(0..count as u32);
        components.sort_by_key(degree);
        let usual = components.get(count / 2).map_or(0, degree).max(1);
        components.retain(|component| degree(component) >= (HUB_DEGREE * usual).max(count / 3));
        components
    }

    pub fn order(&self, recipe: Recipe, forest: &mut Forest) -> Result<Order, Stopped> {
        let hubs = if recipe.lifts_hubs { self.hubs() } else { Vec::new() };
        if hubs.is_empty() {
            return self.order_evenly(recipe, forest);
        }
        let mut supports = Supports::default();
        for (support, rules) in self.supports.iter().zip(&self.counts) {
            let others = Vec::from_iter(support.iter().copied().filter(|member| !hubs.contains(member)));
            if others.len() > 1 {
                *supports.entry(others).or_default() += rules;
            }
        }
        let mut order = Hypergraph::of(self.supports_of.len(), supports).order_evenly(recipe, forest)?;
        order.retain(|component| !hubs.contains(component));
        order.extend(hubs);
        Ok(order)
    }

    fn order_evenly(&self, recipe: Recipe, forest: &mut Forest) -> Result<Order, Stopped> {
        let weight = |(support, &rules): (&Vec<u32>, &usize)| match recipe.weighting {
            Weighting::Even => 1.0,
            Weighting::BySize => 1.0 / (support.len() - 1) as f64,
            Weighting::ByRules => (rules as f64).sqrt(),
        };
        let weights = self.supports.iter().zip(&self.counts).map(weight).collect();
        let weighted = Weighted { supports: &self.supports, supports_of: &self.supports_of, weights };
        let written = (0..self.supports_of.len() as u32).collect();
        let mut order = match recipe.heuristic {
            Heuristic::Written => written,
            Heuristic::Force => weighted.force(written, forest)?,
            Heuristic::Sloan => weighted.sloan(forest)?,
        };
        if recipe.sifts {
            weighted.sift(&mut order, forest)?;
        }
        let positions = positions(&order);
        let mut below = 0;
        let mut above = 0;
        for support in &self.supports {
            let (low, high) = ends(support, &positions);
            below += u64::from(low);
            above += (order.len() - 1) as u64 - u64::from(high);
        }
        // A rule costs as much as the levels beneath its highest one.
        if (below > above) != recipe.is_upside_down {
            order.reverse();
        }
        Ok(order)
    }
}

impl Weighted<'_> {
    fn size(&self) -> usize {
        self.supports_of.len() + self.supports.iter().map(Vec::len).sum::<usize>()
    }

    fn total_span(&self, positions: &[u32]) -> f64 {
        let spans = self.supports.iter().map(|support| ends(support, positions));
        spans.zip(&self.weights).map(|((low, high), weight)| f64::from(high - low) * weight).sum()
    }

    fn force(&self, mut order: Order, forest: &mut Forest) -> Result<Order, Stopped> {
        let mut best = (self.total_span(&positions(&order)), order.clone());
        let mut idle_rounds = 0;
        for _ in 0..FORCE_ROUNDS {
            forest.spend(4 * self.size() / STEPS_PER_UNIT)?;
            let before = positions(&order);
            let middle = |support: &Vec<u32>| {
                support.iter().map(|&member| f64::from(before[member as usize])).sum::<f64>()
                    / support.len() as f64
            };
            let middles: Vec<f64> = self.supports.iter().map(middle).collect();
            let mut pulls = Vec::new();
            for (own, &position) in self.supports_of.iter().zip(&before) {
                let weight: f64 = own.iter().map(|&support| self.weights[support as usize]).sum();
                let sum: f64 = own
                    .iter()
                    .map(|&support| middles[support as usize] * self.weights[support as usize])
                    .sum();
                pulls.push(if own.is_empty() { f64::from(position) } else { sum / weight });
            }
            order.sort_by(|&a, &b| pulls[a as usize].total_cmp(&pulls[b as usize]));
            let span = self.total_span(&positions(&order));
            idle_rounds += 1;
            if span < best.0 {
                best = (span, order.clone());
                idle_rounds = 0;
            } else if idle_rounds > 5 {
                break;
            }
        }
        Ok(best.1)
    }

    /// The steps from `start` to each component of its connected part, in order of distance.
    fn distances(&self, start: u32) -> IndexMap<u32, i64, FxBuildHasher> {
        let mut distances = IndexMap::from_iter([(start, 0)]);
        let mut crossed = rustc_hash::FxHashSet::default();
        let mut queue = VecDeque::from([start]);
        while let Some(component) = queue.pop_front() {
            let next = distances[&component] + 1;
            for &support in
                self.supports_of[component as usize].iter().filter(|&&support| crossed.insert(support))
            {
                for &other in &self.supports[support as usize] {
                    distances.entry(other).or_insert_with(|| {
                        queue.push_back(other);
                        next
                    });
                }
            }
        }
        distances
    }

    fn sloan(&self, forest: &mut Forest) -> Result<Order, Stopped> {
        forest.spend(8 * self.size() / STEPS_PER_UNIT)?;
        let count = self.supports_of.len();
        let mut order = Vec::new();
        let mut is_placed = vec![false; count];
        // How many of its components each support still lacks.
        let mut missing: Vec<usize> = self.supports.iter().map(Vec::len).collect();
        for first in 0..count as u32 {
            if is_placed[first as usize] {
                continue;
            }
            let furthest = |from| *self.distances(from).last().expect("it reaches itself").0;
            let start = furthest(first);
            let remaining = self.distances(furthest(start));
            // To place a component is to open its new supports, and close those that lack only it.
            let mut gains: IndexMap<u32, f64, FxBuildHasher> = IndexMap::default();
            for (&component, &distance) in &remaining {
                let opened: f64 = self.supports_of[component as usize]
                    .iter()
                    .map(|&support| self.weights[support as usize])
                    .sum();
                gains.insert(component, distance as f64 - FRONT_WEIGHT * opened);
            }
            let key = |gain: f64| (gain * 1024.0) as i64;
            let mut queue = BinaryHeap::from([(i64::MAX, Reverse(start))]);
            while let Some((_, Reverse(component))) = queue.pop() {
                if std::mem::replace(&mut is_placed[component as usize], true) {
                    continue;
                }
                order.push(component);
                for &support in &self.supports_of[component as usize] {
                    let members = &self.supports[support as usize];
                    let missing = &mut missing[support as usize];
                    let changes = u8::from(*missing == members.len()) + u8::from(*missing == 2);
                    *missing -= 1;
                    for &other in members.iter().filter(|&&other| changes > 0 && !is_placed[other as usize]) {
                        gains[&other] += FRONT_WEIGHT * f64::from(changes) * self.weights[support as usize];
                        queue.push((key(gains[&other]), Reverse(other)));
                    }
                }
            }
        }
        Ok(order)
    }

    /// Moves each component in turn to the place nearby that makes the total span least.
    fn sift(&self, order: &mut Order, forest: &mut Forest) -> Result<(), Stopped> {
        let mut positions = positions(order);
        for _ in 0..SIFTING_ROUNDS {
            let mut has_gained = false;
            for component in order.clone() {
                let home = positions[component as usize] as usize;
                let mut best = (-1e-9, home);
                let mut steps = 0;
                for end in [home.saturating_sub(SIFTING_REACH), (home + SIFTING_REACH).min(order.len() - 1)] {
                    let mut change = 0.0;
                    let mut at = home;
                    while at != end {
                        let next = if end < at { at - 1 } else { at + 1 };
                        change += self.cost_of_swap(order[at], order[next], &positions, &mut steps);
                        swap(order, &mut positions, at, next);
                        at = next;
                        if change < best.0 {
                            best = (change, at);
                        }
                    }
                    slide(order, &mut positions, at, home);
                }
                slide(order, &mut positions, home, best.1);
                has_gained |= best.1 != home;
                forest.spend(1 + steps / STEPS_PER_UNIT)?;
            }
            if !has_gained {
                break;
            }
        }
        Ok(())
    }

    /// The change in the total span if two neighbours change places.
    fn cost_of_swap(&self, one: u32, other: u32, positions: &[u32], steps: &mut usize) -> f64 {
        let mut change = 0.0;
        for (moving, partner) in [(one, other), (other, one)] {
            let from = positions[moving as usize];
            let to = positions[partner as usize];
            for &support in &self.supports_of[moving as usize] {
                let members = &self.supports[support as usize];
                *steps += members.len();
                if members.contains(&partner) {
                    continue;
                }
                let (low, high) = ends(members, positions);
                let step = (f64::from(to) - f64::from(from)) * self.weights[support as usize];
                change += step * (f64::from(from == high) - f64::from(from == low));
            }
        }
        change
    }
}

fn swap(order: &mut Order, positions: &mut [u32], one: usize, other: usize) {
    order.swap(one, other);
    positions.swap(order[one] as usize, order[other] as usize);
}

fn slide(order: &mut Order, positions: &mut [u32], mut from: usize, to: usize) {
    while from != to {
        let next = if to < from { from - 1 } else { from + 1 };
        swap(order, positions, from, next);
        from = next;
    }
}

fn positions(order: &Order) -> Vec<u32> {
    let mut positions = vec![0; order.len()];
    for (position, &component) in (0..).zip(order) {
        positions[component as usize] = position;
    }
    positions
}

/// The least and greatest position of some components.
fn ends(support: &[u32], positions: &[u32]) -> (u32, u32) {
    let own = support.iter().map(|&member| positions[member as usize]);
    own.fold((u32::MAX, 0), |(low, high), position| (low.min(position), high.max(position)))
}
