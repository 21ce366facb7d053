//! Images, and closure under a relation by saturation (Ciardo, Lüttgen and Siminiceanu): each node is closed under
//! the rules of its own level and those below before any node above it is made. A bound on the states is carried
//! down beside the set, as in Zhao and Ciardo's constrained saturation.

use std::collections::VecDeque;

use super::relation::Entry;
use super::set::Edge;
use super::{Forest, Relation, Set, State, Stopped};

/// A node whose edges are still growing.
#[derive(Default)]
pub(super) struct Draft {
    /// By value, each with whether it is in the queue.
    children: Vec<(Set, bool)>,
    values: Vec<u32>,
    /// The values whose children have grown since their rules were last fired.
    queue: VecDeque<u32>,
}

impl Forest {
    /// The states within the bound that one step leads to.
    pub fn image(&mut self, set: Set, relation: Relation, within: Set) -> Result<Set, Stopped> {
        self.fire(set, relation, Relation::NONE, within)
    }

    /// The set, and the states that it reaches by steps whose targets are all within the bound.
    pub fn saturate(&mut self, set: Set, rules: Relation, within: Set) -> Result<Set, Stopped> {
        if set.is_empty() || within.is_empty() || self.relations.level(rules) == 0 {
            return Ok(set);
        }
        let key = [set.0, Relation::NONE.0, rules.0, within.0];
        if let Some(known) = self.images.get(key) {
            self.work += 1;
            return Ok(Set(known));
        }
        self.spend(2)?;
        let level = self.level(set);
        let lower = self.relations.at(rules, level).1;
        let base = self.stack.len();
        for position in self.edges(set) {
            let Edge { value, child } = self.cells[position];
            let child = self.saturate(child, lower, self.child(within, value))?;
            self.push(value, child);
        }
        let result = self.close(level, base, rules, within)?;
        self.images.insert(key, result.0);
        Ok(result)
    }

    /// The image under `relation`, saturated under `rules`. Without a bound, the set must be saturated already.
    #[inline(always)]
    fn fire(&mut self, set: Set, relation: Relation, rules: Relation, within: Set) -> Result<Set, Stopped> {
        if set.is_empty() || relation == Relation::NONE || within.is_empty() {
            Ok(Set::EMPTY)
        } else if relation == Relation::IDENTITY && within == Set::ALL {
            Ok(set)
        } else {
            self.fire_at_node(set, relation, rules, within)
        }
    }

    fn fire_at_node(
        &mut self,
        set: Set,
        relation: Relation,
        rules: Relation,
        within: Set,
    ) -> Result<Set, Stopped> {
        if relation == Relation::IDENTITY {
            let inside = self.intersection(set, within)?;
            return self.saturate(inside, rules, within);
        }
        let key = [set.0, relation.0, rules.0, within.0];
        if let Some(known) = self.images.get(key) {
            self.work += 1;
            return Ok(Set(known));
        }
        let level = self.level(set);
        let edges = self.edges(set);
        self.spend(2 + edges.len() / 8)?;
        let (entries, kept) = self.relations.at(relation, level);
        let lower = self.relations.at(rules, level).1;
        let base = self.stack.len();
        for position in edges {
            let Edge { value, child } = self.cells[position];
            let image = self.fire(child, kept, lower, self.child(within, value))?;
            self.push(value, image);
            if !entries.is_empty() {
                for position in self.relations.row(&entries, value) {
                    let Entry { to, next, .. } = self.relations.entries[position];
                    let image = self.fire(child, next, lower, self.child(within, to))?;
                    self.push(to, image);
                }
            }
        }
        let result = self.close(level, base, rules, within)?;
        self.images.insert(key, result.0);
        Ok(result)
    }

    /// The node with the edges on the stack from `base` on, once the rules of its level add no more. The edges may be
    /// in any order, and their children are saturated.
    fn close(&mut self, level: u32, base: usize, rules: Relation, within: Set) -> Result<Set, Stopped> {
        let (entries, lower) = self.relations.at(rules, level);
        let edges = &self.stack[base..];
        if edges.is_empty() || entries.is_empty() && edges.is_sorted_by(|a, b| a.value < b.value) {
            return Ok(self.node(level, base));
        }
        if self.drafts.len() <= level as usize {
            self.drafts.resize_with(level as usize + 1, Draft::default);
        }
        // If the work is stopped, the draft is dropped with all that is in it.
        let mut draft = std::mem::take(&mut self.drafts[level as usize]);
        for position in base..self.stack.len() {
            let Edge { value, child } = self.stack[position];
            self.add(&mut draft, value, child)?;
        }
        self.stack.truncate(base);
        while let Some(value) = draft.queue.pop_front() {
            draft.children[value as usize].1 = false;
            let row = self.relations.row(&entries, value);
            self.spend(row.len() / 4)?;
            for position in row {
                let Entry { to, next, .. } = self.relations.entries[position];
                let image =
                    self.fire(draft.children[value as usize].0, next, lower, self.child(within, to))?;
                if !image.is_empty() {
                    self.add(&mut draft, to, image)?;
                }
            }
        }
        draft.values.sort_unstable();
        for value in draft.values.drain(..) {
            self.stack.push(Edge { value, child: std::mem::take(&mut draft.children[value as usize].0) });
        }
        self.drafts[level as usize] = draft;
        Ok(self.node(level, base))
    }

    #[inline(always)]
    fn add(&mut self, draft: &mut Draft, value: u32, more: Set) -> Result<(), Stopped> {
        if draft.children.len() <= value as usize {
            draft.children.resize(value as usize + 1, (Set::EMPTY, false));
        }
        let (child, is_queued) = draft.children[value as usize];
        let grown = self.union(child, more)?;
        if grown != child {
            if child.is_empty() {
                draft.values.push(value);
            }
            if !is_queued {
                draft.queue.push_back(value);
            }
            draft.children[value as usize] = (grown, true);
        }
        Ok(())
    }

    /// A member of the set from which a step leads to the state.
    pub fn predecessor(
        &mut self,
        set: Set,
        relation: Relation,
        state: &[u32],
    ) -> Result<Option<State>, Stopped> {
        let target = self.single(state);
        let inverse = self.inverse(relation)?;
        let sources = self.image(target, inverse, set)?;
        Ok(self.pick(sources, state))
    }

    /// The path ends in a member of `saturate(start, rules, within)`, and is extended backwards until it ends in one
    /// of `start`.
    ///
    /// Breadth-first layers can be far larger than anything that saturation meets. So this counts only the steps of
    /// the top level, and leaves those between them to the levels below. The path need not be a shortest one.
    pub fn trace_back(
        &mut self,
        path: &mut Vec<State>,
        start: Set,
        rules: Relation,
        within: Set,
    ) -> Result<(), Stopped> {
        let level = self.level(start);
        let is_in = |forest: &Forest, set, path: &[State]| {
            forest.contains(set, &path[path.len() - 1][..level as usize])
        };
        if is_in(self, start, path) {
            return Ok(());
        }
        let (entries, lower) = self.relations.at(rules, level);
        let own = self.relation(level, self.relations.entries[entries].to_vec(), Relation::NONE)?;
        // Each has the states that the top level has just led to, and all that have been reached.
        let mut rounds = vec![(start, self.saturate(start, lower, within)?)];
        while let Some(&(_, reached)) = rounds.last().filter(|round| !is_in(self, round.1, path)) {
            let arrived = self.image(reached, own, within)?;
            let more = self.saturate(arrived, lower, within)?;
            let all = self.union(reached, more)?;
            assert!(all != reached, "the state can be reached");
            rounds.push((arrived, all));
        }
        loop {
            let round = rounds.partition_point(|round| !is_in(self, round.1, path));
            let value = path[path.len() - 1][level as usize - 1];
            self.trace_back(path, self.child(rounds[round].0, value), lower, self.child(within, value))?;
            let Some(before) = round.checked_sub(1) else { return Ok(()) };
            let mut state = path[path.len() - 1].clone();
            self.spend(state.len() / 4)?;
            let part = &mut state[..level as usize];
            let source = self.predecessor(rounds[before].1, own, part)?.expect("the top level has led there");
            part.copy_from_slice(&source);
            path.push(state);
        }
    }
}
