//! Strong and branching bisimulation, by signature refinement (Blom and Orzan) that looks only at states
//! whose successors have moved. The largest part of a block keeps its number, so a state moves O(log n)
//! times. Branching signatures are inductive (Martens and Laveaux): they name the signature of an inert
//! successor instead of copying it.

use std::ops::Range;

use hashbrown::HashTable;

use super::colour::colours;
use super::quotient::Block;
use crate::budget::{Budget, Spent};
use crate::event::Event;
use crate::lts::{Lts, StateId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hidden {
    /// τ is an event like any other.
    Ordinary,
    /// A τ within a block is unobservable. The graph must be [`super::quotient::Acyclic`].
    Inert,
}

/// The class of the states that were not looked at.
const CLEAN: u32 = 0;
/// In a signature, in place of an event: an inert step to a class, and divergence.
const INERT: u64 = (u32::MAX as u64) << 32;
const DIVERGES: u64 = (u32::MAX as u64 - 1) << 32;
/// Set in a predecessor whose edge may be inert.
const BY_TAU: u32 = 1 << 31;

struct Refiner<'a> {
    lts: &'a Lts,
    hidden: Hidden,
    starts: Vec<u32>,
    predecessors: Vec<u32>,
    blocks: Vec<Block>,
    /// The states, block by block.
    order: Vec<StateId>,
    positions: Vec<u32>,
    ranges: Vec<Range<u32>>,
    /// For each block, its states that must be looked at again.
    dirty: Vec<Vec<StateId>>,
    /// For each state: nonzero while it is dirty, and then its class within its block.
    classes: Vec<u32>,
    pending: Vec<Block>,
    signatures: Signatures,
}

pub fn refine(lts: &Lts, hidden: Hidden, budget: &Budget) -> Result<Vec<Block>, Spent> {
    let count = lts.state_count();
    budget.reserve(4 * lts.edge_count() + 32 * count)?;
    let colours = if hidden == Hidden::Ordinary { colours(lts, budget)? } else { vec![0; count] };
    let mut order: Vec<(u32, StateId)> = colours.into_iter().zip(lts.states()).collect();
    order.sort_unstable();
    let mut blocks = vec![Block(0); count];
    let mut positions = vec![0; count];
    let mut ranges = Vec::<Range<u32>>::new();
    let mut dirty = Vec::new();
    let mut pending = Vec::new();
    for members in order.chunk_by(|a, b| a.0 == b.0) {
        let block = Block::new(ranges.len());
        let start = ranges.last().map_or(0, |last| last.end);
        for (position, (_, state)) in (start..).zip(members) {
            blocks[state.index()] = block;
            positions[state.index()] = position;
        }
        ranges.push(start..start + members.len() as u32);
        pending.extend((members.len() > 1).then_some(block));
        dirty.push(members.iter().map(|member| member.1).filter(|_| members.len() > 1).collect());
    }
    let mut starts = vec![0u32; count + 2];
    // A state that is alone in its block is never looked at again.
    let sources = || lts.states().filter(|state| ranges[blocks[state.index()].index()].len() > 1);
    for edge in sources().flat_map(|state| lts.edges(state)) {
        starts[edge.target.index() + 2] += 1;
    }
    for index in 2..starts.len() {
        starts[index] += starts[index - 1];
    }
    let mut predecessors = vec![0; starts[count + 1] as usize];
    for state in sources() {
        for edge in lts.edges(state) {
            let next = &mut starts[edge.target.index() + 1];
            predecessors[*next as usize] =
                state.0 | if edge.is_hidden() && hidden == Hidden::Inert { BY_TAU } else { 0 };
            *next += 1;
        }
    }
    let mut refiner = Refiner {
        lts,
        hidden,
        starts,
        predecessors,
        blocks,
        order: order.into_iter().map(|entry| entry.1).collect(),
        positions,
        ranges,
        dirty,
        classes: vec![1; count],
        pending,
        signatures: Signatures::default(),
    };
    // Taking blocks in rounds lets the dirt from several splits gather before it is looked at.
    while !refiner.pending.is_empty() {
        for block in std::mem::take(&mut refiner.pending) {
            budget.poll()?;
            refiner.split(block);
        }
    }
    Ok(refiner.blocks)
}

impl Refiner<'_> {
    fn predecessors(&self, state: StateId) -> Range<usize> {
        self.starts[state.index()] as usize..self.starts[state.index() + 1] as usize
    }

    fn split(&mut self, block: Block) {
        let mut dirty = std::mem::take(&mut self.dirty[block.index()]);
        let range = self.ranges[block.index()].clone();
        if self.hidden == Hidden::Inert {
            self.close_under_inert_steps(block, &mut dirty, range.len());
        }
        dirty.sort_unstable();
        self.signatures.clear();
        let mut sizes = vec![(range.len() - dirty.len()) as u32];
        for &state in &dirty {
            let class = self.classify(state, block);
            self.classes[state.index()] = class;
            sizes.resize(sizes.len().max(class as usize + 1), 0);
            sizes[class as usize] += 1;
        }
        let largest = (0..sizes.len()).max_by_key(|&class| sizes[class]).unwrap_or_default();
        if sizes[largest] as usize == range.len() {
            for state in dirty {
                self.classes[state.index()] = CLEAN;
            }
            return;
        }

        // Lay the classes out in order, the clean states first.
        let mut ends: Vec<u32> = sizes
            .iter()
            .scan(range.start, |start, size| Some(std::mem::replace(start, *start + size)))
            .collect();
        ends[0] += sizes[0];
        for &state in &dirty {
            let end = &mut ends[std::mem::replace(&mut self.classes[state.index()], CLEAN) as usize];
            let from = self.positions[state.index()];
            let other = self.order[*end as usize];
            self.order.swap(from as usize, *end as usize);
            self.positions[other.index()] = from;
            self.positions[state.index()] = *end;
            *end += 1;
        }
        let part = |class: usize| ends[class] - sizes[class]..ends[class];
        let first_new = self.ranges.len();
        self.ranges[block.index()] = part(largest);
        for moved in (0..sizes.len()).filter(|&class| class != largest && sizes[class] > 0).map(part) {
            for position in moved.clone() {
                self.blocks[self.order[position as usize].index()] = Block::new(self.ranges.len())
            }
            self.ranges.push(moved);
            self.dirty.push(Vec::new());
        }
        for new in first_new..self.ranges.len() {
            for position in self.ranges[new].clone() {
                self.mark_around(self.order[position as usize], block);
            }
        }
    }

    fn close_under_inert_steps(&mut self, block: Block, dirty: &mut Vec<StateId>, size: usize) {
        let mut next = 0;
        while let Some(&state) = dirty.get(next).filter(|_| dirty.len() < size) {
            next += 1;
            for &entry in
                self.predecessors[self.predecessors(state)].iter().filter(|&entry| entry & BY_TAU != 0)
            {
                let source = (entry & !BY_TAU) as usize;
                if self.blocks[source] == block && std::mem::replace(&mut self.classes[source], 1) == CLEAN {
                    dirty.push(StateId::new(source));
                }
            }
        }
    }

    /// Marks the states whose signatures gain something because `state` has left `old`.
    fn mark_around(&mut self, state: StateId, old: Block) {
        let block = self.blocks[state.index()];
        for index in self.predecessors(state) {
            let entry = self.predecessors[index];
            let source = StateId(entry & !BY_TAU);
            if entry & BY_TAU == 0 || self.blocks[source.index()] != block {
                self.mark(source);
            }
        }
        let mut hidden = self.lts.edges(state).iter().take_while(|edge| edge.is_hidden());
        if self.hidden == Hidden::Inert && hidden.any(|edge| self.blocks[edge.target.index()] == old) {
            self.mark(state);
        }
    }

    #[inline]
    fn mark(&mut self, state: StateId) {
        if self.classes[state.index()] != CLEAN {
            return;
        }
        // A state that is alone in its block stays marked, so that it is skipped at once from now on.
        self.classes[state.index()] = 1;
        let block = self.blocks[state.index()];
        if self.ranges[block.index()].len() > 1 {
            self.pending.extend(self.dirty[block.index()].is_empty().then_some(block));
            self.dirty[block.index()].push(state);
        }
    }

    fn classify(&mut self, state: StateId, block: Block) -> u32 {
        let signature = &mut self.signatures.current;
        signature.clear();
        signature.extend(self.lts.edges(state).iter().map(|edge| match self.blocks[edge.target.index()] {
            target if edge.event != Event::TAU || self.hidden == Hidden::Ordinary || target != block => {
                u64::from(edge.event.0) << 32 | u64::from(target.0)
            }
            _ if edge.target == state => DIVERGES,
            _ => INERT | u64::from(self.classes[edge.target.index()]),
        }));
        signature.sort_unstable();
        signature.dedup();
        self.signatures.classify()
    }
}

/// The distinct signatures within one block, numbered from 1.
#[derive(Default)]
struct Signatures {
    current: Vec<u64>,
    entries: Vec<u64>,
    ends: Vec<usize>,
    index: HashTable<(u64, u32)>,
}

impl Signatures {
    fn clear(&mut self) {
        self.entries.clear();
        self.ends.clear();
        self.ends.push(0);
        if self.index.capacity() > 64 { self.index = HashTable::new() } else { self.index.clear() }
    }

    fn get(&self, class: u32) -> &[u64] {
        &self.entries[self.ends[class as usize - 1]..self.ends[class as usize]]
    }

    fn classify(&mut self) -> u32 {
        // A state that can do nothing more than an inert successor belongs with it. Only the successor with
        // the last class can qualify, since a signature names earlier classes only.
        if let Some((&last, rest)) = self.current.split_last()
            && last > INERT
            && crate::lts::is_subset(rest, self.get(last as u32))
        {
            return last as u32;
        }
        let hash = self
            .current
            .iter()
            .fold(0, |hash: u64, &entry| (hash ^ entry).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29));
        if let Some(&(_, class)) =
            self.index.find(hash, |&(other, class)| other == hash && self.get(class).iter().eq(&self.current))
        {
            return class;
        }
        let class = self.ends.len() as u32;
        self.entries.extend_from_slice(&self.current);
        self.ends.push(self.entries.len());
        self.index.insert_unique(hash, (hash, class), |entry| entry.0);
        class
    }
}
