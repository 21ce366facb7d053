//! Sets of states.

use std::ops::Range;

use num_bigint::BigUint;
use rustc_hash::{FxHashMap, FxHashSet};

use super::table::mix;
use super::{Forest, State, Stopped};

/// Equal sets are equal nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Set(pub(super) u32);

impl Set {
    pub const EMPTY: Set = Set(0);
    /// Below level 1: the state that has no values.
    pub(super) const END: Set = Set(1);
    /// Every state. It can only be a bound on another set, or be intersected with one.
    pub const ALL: Set = Set(2);

    #[inline]
    pub fn is_empty(self) -> bool {
        self == Set::EMPTY
    }
}

/// In the header of a node, the value is the number of edges and the child is the level.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Edge {
    pub value: u32,
    pub child: Set,
}

pub(super) fn terminals() -> Vec<Edge> {
    vec![Edge { value: 0, child: Set(0) }; 3]
}

/// The last word of a key in the cache.
#[derive(Clone, Copy)]
pub(super) enum Operation {
    Union,
    Intersection,
    Difference,
    Disabled,
    Diagonal,
    Firsts,
    WithSecond,
}

impl Forest {
    #[inline(always)]
    pub(super) fn level(&self, set: Set) -> u32 {
        self.cells[set.0 as usize].child.0
    }

    /// Where its edges are. They are sorted by value, and none leads to the empty set.
    #[inline(always)]
    pub(super) fn edges(&self, set: Set) -> Range<usize> {
        let start = set.0 as usize + 1;
        start..start + self.cells[start - 1].value as usize
    }

    #[inline(always)]
    pub(super) fn child(&self, set: Set, value: u32) -> Set {
        if set == Set::ALL {
            return set;
        }
        let edges = &self.cells[self.edges(set)];
        edges.binary_search_by_key(&value, |edge| edge.value).map_or(Set::EMPTY, |found| edges[found].child)
    }

    #[inline(always)]
    pub(super) fn push(&mut self, value: u32, child: Set) {
        if !child.is_empty() {
            self.stack.push(Edge { value, child });
        }
    }

    /// The node with the edges on the stack from `base` on, which it takes off.
    #[inline]
    pub(super) fn node(&mut self, level: u32, base: usize) -> Set {
        let edges = &self.stack[base..];
        if edges.is_empty() {
            return Set::EMPTY;
        }
        let mut hash = 0;
        for edge in edges {
            hash = mix(hash, u64::from(edge.value) << 32 | u64::from(edge.child.0));
        }
        let header = Edge { value: edges.len() as u32, child: Set(level) };
        let cells = &self.cells;
        let new = cells.len() as u32;
        let is_same = |node: u32| {
            cells[node as usize] == header
                && cells[node as usize + 1..].iter().zip(edges).all(|(a, b)| a == b)
        };
        let node = self.unique.intern(hash as u32, new, is_same);
        if node == new {
            self.cells.push(header);
            self.cells.extend_from_slice(edges);
        }
        self.stack.truncate(base);
        Set(node)
    }

    /// Looks a result up, or else works it out from the edges that `fill` pushes.
    #[inline(always)]
    pub(super) fn cached(
        &mut self,
        key: (Set, u32, Operation),
        level: u32,
        fill: impl FnOnce(&mut Forest) -> Result<(), Stopped>,
    ) -> Result<Set, Stopped> {
        let key = [key.0.0, key.1, key.2 as u32];
        if let Some(known) = self.combinations.get(key) {
            self.work += 1;
            return Ok(Set(known));
        }
        self.spend(2)?;
        let base = self.stack.len();
        fill(self)?;
        self.work += (self.stack.len() - base) as u64 / 8;
        let result = self.node(level, base);
        self.combinations.insert(key, result.0);
        Ok(result)
    }

    pub fn single(&mut self, state: &[u32]) -> Set {
        self.work += state.len() as u64;
        let mut set = Set::END;
        for (level, &value) in (1..).zip(state) {
            self.push(value, set);
            set = self.node(level, self.stack.len() - 1);
        }
        set
    }

    #[inline]
    pub fn union(&mut self, one: Set, other: Set) -> Result<Set, Stopped> {
        let (one, other) = if one < other { (one, other) } else { (other, one) };
        if one.is_empty() || one == other { Ok(other) } else { self.union_of_nodes(one, other) }
    }

    fn union_of_nodes(&mut self, one: Set, other: Set) -> Result<Set, Stopped> {
        self.cached((one, other.0, Operation::Union), self.level(one), |forest| {
            let mut others = forest.edges(other);
            for position in forest.edges(one) {
                let Edge { value, mut child } = forest.cells[position];
                while !others.is_empty() && forest.cells[others.start].value <= value {
                    let edge = forest.cells[others.start];
                    others.start += 1;
                    if edge.value == value {
                        child = forest.union(child, edge.child)?;
                    } else {
                        forest.stack.push(edge);
                    }
                }
                forest.stack.push(Edge { value, child });
            }
            forest.stack.extend_from_slice(&forest.cells[others]);
            Ok(())
        })
    }

    pub fn intersection(&mut self, one: Set, other: Set) -> Result<Set, Stopped> {
        let (one, other) = if one < other { (one, other) } else { (other, one) };
        match (one, other) {
            (Set::EMPTY, _) | (_, Set::ALL) => Ok(one),
            (Set::ALL, _) => Ok(other),
            _ if one == other => Ok(one),
            _ => self.cached((one, other.0, Operation::Intersection), self.level(one), |forest| {
                for position in forest.edges(one) {
                    let Edge { value, child } = forest.cells[position];
                    let child = forest.intersection(child, forest.child(other, value))?;
                    forest.push(value, child);
                }
                Ok(())
            }),
        }
    }

    pub fn difference(&mut self, one: Set, other: Set) -> Result<Set, Stopped> {
        if one.is_empty() || one == other || other == Set::ALL {
            return Ok(Set::EMPTY);
        }
        if other.is_empty() {
            return Ok(one);
        }
        self.cached((one, other.0, Operation::Difference), self.level(one), |forest| {
            for position in forest.edges(one) {
                let Edge { value, child } = forest.cells[position];
                let child = forest.difference(child, forest.child(other, value))?;
                forest.push(value, child);
            }
            Ok(())
        })
    }

    pub fn is_subset(&mut self, small: Set, large: Set) -> Result<bool, Stopped> {
        Ok(large == Set::ALL || small != Set::ALL && self.difference(small, large)?.is_empty())
    }

    pub fn contains(&self, mut set: Set, state: &[u32]) -> bool {
        for &value in state.iter().rev() {
            set = self.child(set, value);
        }
        !set.is_empty()
    }

    /// A member that agrees with `near` where it can, from the top down.
    pub fn pick(&self, mut set: Set, near: &[u32]) -> Option<State> {
        let mut state = near.to_vec();
        for value in state.iter_mut().rev() {
            if self.child(set, *value).is_empty() {
                *value = self.cells[self.edges(set)].first()?.value;
            }
            set = self.child(set, *value);
        }
        Some(state)
    }

    /// The nodes of a set at each level, from the top.
    fn layers(&mut self, set: Set) -> Result<Vec<Vec<Set>>, Stopped> {
        let mut layers = Vec::new();
        let mut layer = vec![set];
        for _ in 0..self.level(set) {
            self.spend(layer.len())?;
            let mut next = FxHashSet::default();
            for &node in &layer {
                next.extend(self.cells[self.edges(node)].iter().map(|edge| edge.child));
            }
            layers.push(std::mem::replace(&mut layer, Vec::from_iter(next)));
        }
        Ok(layers)
    }

    /// For each level from 1, the values that some member has there, in order.
    pub fn values(&mut self, set: Set) -> Result<Vec<Vec<u32>>, Stopped> {
        let mut all = Vec::new();
        for layer in self.layers(set)?.into_iter().rev() {
            let edges = layer.into_iter().flat_map(|node| &self.cells[self.edges(node)]);
            let mut values: Vec<u32> = edges.map(|edge| edge.value).collect();
            values.sort_unstable();
            values.dedup();
            all.push(values);
        }
        Ok(all)
    }

    /// The number of its members, and of its nodes.
    pub fn count(&mut self, set: Set) -> Result<(BigUint, usize), Stopped> {
        let mut below = FxHashMap::from_iter([(Set::END, BigUint::from(1u8))]);
        let mut nodes = 0;
        for layer in self.layers(set)?.into_iter().rev() {
            self.spend(layer.len())?;
            nodes += layer.len();
            let sum = |node: Set| self.cells[self.edges(node)].iter().map(|edge| &below[&edge.child]).sum();
            below = layer.into_iter().map(|node| (node, sum(node))).collect();
        }
        Ok((below.remove(&set).unwrap_or_default(), nodes))
    }
}
