//! Relations between states.
//!
//! A node is a sum of terms. Each entry moves the value at its level, and goes on with a relation for the levels
//! below. One more term keeps the value, whatever it is. So in a union of rules, the chain of those last terms sorts
//! the rules by their highest level, which is just what saturation needs.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::set::{Edge, Operation};
use super::table::{Unique, mix};
use super::{Forest, Set, Stopped};

/// Two that are not the same node may still relate the same states.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Relation(pub(super) u32);

impl Relation {
    pub const NONE: Relation = Relation(0);
    pub const IDENTITY: Relation = Relation(1);
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    pub from: u32,
    pub to: u32,
    pub next: Relation,
}

#[derive(Clone, Copy, Default)]
struct Node {
    level: u32,
    start: u32,
    end: u32,
    /// The term that keeps the value at this level.
    kept: Relation,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Derived {
    Either(Relation),
    Then(Relation),
    Inverse,
    Unless,
    OnSide(super::Side),
}

pub(super) struct Relations {
    nodes: Vec<Node>,
    /// Those of a node are sorted, and no two of them have the same values.
    pub entries: Vec<Entry>,
    unique: Unique,
    derived: FxHashMap<(Relation, Derived), Relation>,
}

impl Default for Relations {
    fn default() -> Self {
        let nodes = vec![Node::default(); 2];
        Relations { nodes, entries: Vec::new(), unique: Unique::default(), derived: FxHashMap::default() }
    }
}

impl Relations {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.nodes[..])
            + size_of_val(&self.entries[..])
            + self.unique.bytes()
            + 16 * self.derived.capacity()
    }

    #[inline(always)]
    pub fn level(&self, relation: Relation) -> u32 {
        self.nodes[relation.0 as usize].level
    }

    /// Where its entries for this level are, and what it does while the value there stays.
    #[inline(always)]
    pub fn at(&self, relation: Relation, level: u32) -> (Range<usize>, Relation) {
        let node = self.nodes[relation.0 as usize];
        if node.level == level {
            (node.start as usize..node.end as usize, node.kept)
        } else {
            (0..0, relation)
        }
    }

    /// Those of the entries that start from a value.
    #[inline(always)]
    pub fn row(&self, entries: &Range<usize>, value: u32) -> Range<usize> {
        let all = &self.entries[entries.clone()];
        let first = all.partition_point(|entry| entry.from < value);
        let count = all[first..].iter().take_while(|entry| entry.from == value).count();
        entries.start + first..entries.start + first + count
    }
}

impl Forest {
    /// The entries may be in any order, and repeat their values.
    pub(super) fn relation(
        &mut self,
        level: u32,
        mut terms: Vec<Entry>,
        kept: Relation,
    ) -> Result<Relation, Stopped> {
        self.spend(2 + terms.len() / 4)?;
        terms.retain(|entry| entry.next != Relation::NONE);
        terms.sort();
        let mut entries = Vec::with_capacity(terms.len());
        let mut hash = mix(u64::from(level), u64::from(kept.0) << 32);
        for alike in terms.chunk_by(|a, b| (a.from, a.to) == (b.from, b.to)) {
            let mut entry = alike[0];
            for other in &alike[1..] {
                entry.next = self.either(entry.next, other.next)?;
            }
            hash = mix(mix(hash, u64::from(entry.from) << 32 | u64::from(entry.to)), entry.next.0.into());
            entries.push(entry);
        }
        if entries.is_empty() {
            return Ok(kept);
        }
        let Relations { nodes, entries: all, unique, .. } = &mut self.relations;
        let new = nodes.len() as u32;
        let found = unique.intern(hash as u32, new, |node| {
            let node = nodes[node as usize];
            node.level == level && node.kept == kept && all[node.start as usize..node.end as usize] == entries
        });
        if found == new {
            nodes.push(Node {
                level,
                start: all.len() as u32,
                end: (all.len() + entries.len()) as u32,
                kept,
            });
            all.extend(entries);
        }
        Ok(Relation(found))
    }

    pub(super) fn derive(
        &mut self,
        key: (Relation, Derived),
        work: impl FnOnce(&mut Forest) -> Result<Relation, Stopped>,
    ) -> Result<Relation, Stopped> {
        if let Some(&known) = self.relations.derived.get(&key) {
            self.work += 1;
            return Ok(known);
        }
        let result = work(self)?;
        self.relations.derived.insert(key, result);
        Ok(result)
    }

    /// Moves the value at one level from the first of some pair to the second, and does `below` beneath it.
    pub fn local(&mut self, level: u32, pairs: &[(u32, u32)], below: Relation) -> Result<Relation, Stopped> {
        debug_assert!(self.relations.level(below) < level);
        self.relation(
            level,
            pairs.iter().map(|&(from, to)| Entry { from, to, next: below }).collect(),
            Relation::NONE,
        )
    }

    /// Keeps the states that have one of these values at the level.
    pub fn guard(&mut self, level: u32, values: impl IntoIterator<Item = u32>) -> Result<Relation, Stopped> {
        let pairs: Vec<(u32, u32)> = values.into_iter().map(|value| (value, value)).collect();
        self.local(level, &pairs, Relation::IDENTITY)
    }

    pub fn either(&mut self, one: Relation, other: Relation) -> Result<Relation, Stopped> {
        let (one, other) = if one < other { (one, other) } else { (other, one) };
        if one == Relation::NONE || one == other {
            return Ok(other);
        }
        self.derive((one, Derived::Either(other)), |forest| {
            let relations = &forest.relations;
            let level = relations.level(one).max(relations.level(other));
            let (first, first_kept) = relations.at(one, level);
            let (second, second_kept) = relations.at(other, level);
            let entries = [&relations.entries[first], &relations.entries[second]].concat();
            let kept = forest.either(first_kept, second_kept)?;
            forest.relation(level, entries, kept)
        })
    }

    /// The union of many, in a balanced tree.
    pub fn any_of(&mut self, relations: impl IntoIterator<Item = Relation>) -> Result<Relation, Stopped> {
        let mut relations = Vec::from_iter(relations);
        relations.sort_by_key(|&relation| self.relations.level(relation));
        while relations.len() > 1 {
            let pairs = relations.chunks(2).map(|pair| self.either(pair[0], pair[pair.len() - 1]));
            relations = pairs.collect::<Result<_, _>>()?;
        }
        Ok(relations.pop().unwrap_or(Relation::NONE))
    }

    /// A step of the first, and then one of the second.
    pub fn then(&mut self, one: Relation, other: Relation) -> Result<Relation, Stopped> {
        if one == Relation::NONE || other == Relation::IDENTITY {
            return Ok(one);
        }
        if other == Relation::NONE || one == Relation::IDENTITY {
            return Ok(other);
        }
        self.derive((one, Derived::Then(other)), |forest| {
            let level = forest.relations.level(one).max(forest.relations.level(other));
            let (firsts, first_kept) = forest.relations.at(one, level);
            let (seconds, second_kept) = forest.relations.at(other, level);
            let mut entries = Vec::new();
            for position in firsts {
                let first = forest.relations.entries[position];
                entries.push(Entry { next: forest.then(first.next, second_kept)?, ..first });
                for position in forest.relations.row(&seconds, first.to) {
                    let second = forest.relations.entries[position];
                    entries.push(Entry {
                        from: first.from,
                        to: second.to,
                        next: forest.then(first.next, second.next)?,
                    });
                }
            }
            for position in seconds {
                let second = forest.relations.entries[position];
                entries.push(Entry { next: forest.then(first_kept, second.next)?, ..second });
            }
            let kept = forest.then(first_kept, second_kept)?;
            forest.relation(level, entries, kept)
        })
    }

    pub fn inverse(&mut self, relation: Relation) -> Result<Relation, Stopped> {
        let level = self.relations.level(relation);
        if level == 0 {
            return Ok(relation);
        }
        self.derive((relation, Derived::Inverse), |forest| {
            let (positions, kept) = forest.relations.at(relation, level);
            let mut entries = Vec::new();
            for position in positions {
                let Entry { from, to, next } = forest.relations.entries[position];
                entries.push(Entry { from: to, to: from, next: forest.inverse(next)? });
            }
            let kept = forest.inverse(kept)?;
            forest.relation(level, entries, kept)
        })
    }

    /// Keeps the states from which the relation has no step. `sizes` has the number of values at each level from 1,
    /// and must always be the same.
    pub fn unless(&mut self, relation: Relation, sizes: &[u32]) -> Result<Relation, Stopped> {
        let level = self.relations.level(relation);
        if level == 0 {
            return Ok(if relation == Relation::NONE { Relation::IDENTITY } else { Relation::NONE });
        }
        self.derive((relation, Derived::Unless), |forest| {
            let (positions, kept) = forest.relations.at(relation, level);
            let otherwise = forest.unless(kept, sizes)?;
            let mut entries = Vec::new();
            for value in 0..sizes[level as usize - 1] {
                let mut next = otherwise;
                for position in forest.relations.row(&positions, value) {
                    let blocked = forest.unless(forest.relations.entries[position].next, sizes)?;
                    next = forest.then(next, blocked)?;
                }
                entries.push(Entry { from: value, to: value, next });
            }
            if entries.iter().all(|entry| entry.next == entries[0].next) {
                return Ok(entries[0].next);
            }
            forest.relation(level, entries, Relation::NONE)
        })
    }

    /// Whether there is a step from one state to the other.
    pub fn relates(&mut self, relation: Relation, source: &[u32], target: &[u32]) -> bool {
        let mut pending = vec![relation];
        for (index, (&from, &to)) in source.iter().zip(target).enumerate().rev() {
            pending.retain(|&relation| relation != Relation::NONE);
            pending.sort_unstable();
            pending.dedup();
            if pending.is_empty() {
                return false;
            }
            let count = pending.len();
            for number in 0..count {
                let (entries, kept) = self.relations.at(pending[number], index as u32 + 1);
                pending[number] = if from == to { kept } else { Relation::NONE };
                let row = &self.relations.entries[self.relations.row(&entries, from)];
                pending.extend(row.iter().filter(|entry| entry.to == to).map(|entry| entry.next));
            }
        }
        pending.contains(&Relation::IDENTITY)
    }

    /// The members from which the relation has no step.
    pub fn disabled(&mut self, set: Set, relation: Relation) -> Result<Set, Stopped> {
        if set.is_empty() || relation == Relation::IDENTITY {
            return Ok(Set::EMPTY);
        }
        if relation == Relation::NONE {
            return Ok(set);
        }
        let level = self.level(set);
        self.cached((set, relation.0, Operation::Disabled), level, |forest| {
            let (entries, kept) = forest.relations.at(relation, level);
            for position in forest.edges(set) {
                let Edge { value, child } = forest.cells[position];
                let mut child = forest.disabled(child, kept)?;
                for position in forest.relations.row(&entries, value) {
                    child = forest.disabled(child, forest.relations.entries[position].next)?;
                }
                forest.push(value, child);
            }
            Ok(())
        })
    }

    /// The members from which it has one.
    pub fn enabled(&mut self, set: Set, relation: Relation) -> Result<Set, Stopped> {
        let disabled = self.disabled(set, relation)?;
        self.difference(set, disabled)
    }
}
