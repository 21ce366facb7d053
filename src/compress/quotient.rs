//! Graphs of classes of states.

use crate::event::Event;
use crate::lts::{Edge, Lts, StateId};

id!(
    /// A class of states. There are no more classes than states.
    Block
);

/// Numbers the blocks that `initial` reaches. `edges` lists a block's events and targets.
fn explore(blocks: usize, initial: Block, mut edges: impl FnMut(Block, &mut dyn FnMut(Event, Block))) -> Lts {
    let mut numbers = vec![None; blocks];
    let mut order = vec![initial];
    numbers[initial.index()] = Some(Lts::INITIAL);
    let mut result = Lts::default();
    let mut row = Vec::new();
    while let Some(&block) = order.get(result.state_count()) {
        edges(block, &mut |event, target| {
            let target = *numbers[target.index()].get_or_insert_with(|| {
                order.push(target);
                StateId::new(order.len() - 1)
            });
            row.push(Edge { event, target });
        });
        result.push_state(&mut row);
    }
    result
}

/// For a strong bisimulation, under which any member speaks for its block.
pub fn quotient(lts: &Lts, blocks: &[Block]) -> Lts {
    let mut members = vec![Lts::INITIAL; blocks.len()];
    for state in lts.states() {
        members[blocks[state.index()].index()] = state;
    }
    explore(blocks.len(), blocks[0], |block, add| {
        for edge in lts.edges(members[block.index()]) {
            add(edge.event, blocks[edge.target.index()]);
        }
    })
}

/// A graph whose only hidden cycles are self-loops, and whose other hidden edges lead to lower states.
pub struct Acyclic {
    pub lts: Lts,
    initial: StateId,
}

pub fn contract_hidden_cycles(lts: &Lts) -> Acyclic {
    let components = lts.components(Edge::is_hidden);
    let mut contracted = Lts::default();
    let mut row = Vec::new();
    for members in components.states().chunk_by(|&a, &b| components.of(a) == components.of(b)) {
        let edges = members.iter().flat_map(|&member| lts.edges(member));
        row.extend(
            edges.map(|edge| Edge { event: edge.event, target: StateId(components.of(edge.target).0) }),
        );
        contracted.push_state(&mut row);
    }
    Acyclic { lts: contracted, initial: StateId(components.of(Lts::INITIAL).0) }
}

impl Acyclic {
    pub fn reachable(&self) -> Lts {
        let edges = |block: Block, add: &mut dyn FnMut(Event, Block)| {
            for edge in self.lts.edges(StateId(block.0)) {
                add(edge.event, Block(edge.target.0));
            }
        };
        explore(self.lts.state_count(), Block(self.initial.0), edges)
    }

    /// Hidden steps within a block vanish, unless they are the self-loops that mark divergence.
    pub fn quotient(&self, blocks: &[Block]) -> Lts {
        let mut first = vec![None; blocks.len()];
        let mut next = vec![None; blocks.len()];
        for state in self.lts.states() {
            next[state.index()] = first[blocks[state.index()].index()].replace(state);
        }
        explore(blocks.len(), blocks[self.initial.index()], |block, add| {
            for member in std::iter::successors(first[block.index()], |member| next[member.index()]) {
                let shows = |edge: &&Edge| {
                    !edge.is_hidden() || edge.target == member || blocks[edge.target.index()] != block
                };
                for edge in self.lts.edges(member).iter().filter(shows) {
                    add(edge.event, blocks[edge.target.index()]);
                }
            }
        })
    }
}
