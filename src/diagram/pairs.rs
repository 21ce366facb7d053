//! Sets of pairs of states. The two values for level `k` lie together, at levels `2k` and `2k - 1`.

use super::relation::{Derived, Entry};
use super::set::{Edge, Operation};
use super::{Forest, Relation, Set, State, Stopped};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    First,
    Second,
}

impl Side {
    pub fn of(self, pair: &[u32]) -> State {
        pair.iter().skip(usize::from(self == Side::First)).step_by(2).copied().collect()
    }
}

impl Forest {
    /// The relation that moves one side of a pair.
    pub fn on_side(&mut self, side: Side, relation: Relation) -> Result<Relation, Stopped> {
        let level = self.relations.level(relation);
        if level == 0 {
            return Ok(relation);
        }
        self.derive((relation, Derived::OnSide(side)), |forest| {
            let (positions, kept) = forest.relations.at(relation, level);
            let mut entries = Vec::new();
            for position in positions {
                let entry = forest.relations.entries[position];
                entries.push(Entry { next: forest.on_side(side, entry.next)?, ..entry });
            }
            let kept = forest.on_side(side, kept)?;
            forest.relation(2 * level - u32::from(side == Side::Second), entries, kept)
        })
    }

    /// Each member, paired with itself.
    pub fn diagonal(&mut self, set: Set) -> Result<Set, Stopped> {
        let level = self.level(set);
        if level == 0 {
            return Ok(set);
        }
        self.cached((set, 0, Operation::Diagonal), 2 * level, |forest| {
            for position in forest.edges(set) {
                let Edge { value, child } = forest.cells[position];
                let below = forest.diagonal(child)?;
                forest.push(value, below);
                let second = forest.node(2 * level - 1, forest.stack.len() - 1);
                forest.push(value, second);
            }
            Ok(())
        })
    }

    /// The first states of some pairs.
    pub fn firsts(&mut self, pairs: Set) -> Result<Set, Stopped> {
        let level = self.level(pairs);
        if level == 0 {
            return Ok(pairs);
        }
        self.cached((pairs, 0, Operation::Firsts), level / 2, |forest| {
            for position in forest.edges(pairs) {
                let Edge { value, child } = forest.cells[position];
                let mut all = Set::EMPTY;
                for position in forest.edges(child) {
                    let some = forest.firsts(forest.cells[position].child)?;
                    all = forest.union(all, some)?;
                }
                forest.push(value, all);
            }
            Ok(())
        })
    }

    /// The pairs whose second state is in the set.
    pub fn with_second_in(&mut self, pairs: Set, set: Set) -> Result<Set, Stopped> {
        let level = self.level(pairs);
        if level == 0 || set.is_empty() {
            return Ok(if set.is_empty() { set } else { pairs });
        }
        self.cached((pairs, set.0, Operation::WithSecond), level, |forest| {
            for position in forest.edges(pairs) {
                let Edge { value, child } = forest.cells[position];
                let rest = if level.is_multiple_of(2) { set } else { forest.child(set, value) };
                let child = forest.with_second_in(child, rest)?;
                forest.push(value, child);
            }
            Ok(())
        })
    }
}
