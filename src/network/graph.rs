//! A network as an explicit graph, tabulated on demand or all at once.

use std::ops::Range;

use super::engine::{Engine, Moves};
use super::{Network, Thresholds};
use crate::budget::{Budget, Spent};
use crate::cspm::compiled::Reference;
use crate::lts::{Edge, Graph, Lts, StateId};
use crate::process::Halt;
use crate::search::Numbering;

/// Edges are numbered in 32 bits.
const EDGE_LIMIT: usize = 1 << 31;

pub struct NetworkGraph<'r> {
    pub engine: Engine<'r>,
    pub states: Numbering,
    moves: Moves,
    budget: Budget,
    /// The states that have been tabulated in order.
    table: Lts,
    /// For each other state, where its edges are once they have been asked for.
    rows: Vec<Option<Range<u32>>>,
    edges: Vec<Edge>,
    row: Vec<Edge>,
}

impl<'r> NetworkGraph<'r> {
    /// For a network of tables.
    pub fn new(network: &Network, thresholds: &Thresholds, budget: &Budget) -> Result<Self, Spent> {
        Ok(NetworkGraph::of(Engine::new(network, 0, thresholds, budget)?, budget))
    }

    pub fn with_programs(
        network: &Network,
        reference: Reference<'r>,
        thresholds: &Thresholds,
        budget: &Budget,
    ) -> Result<Self, Spent> {
        Ok(NetworkGraph::of(Engine::with_programs(network, 0, reference, thresholds, budget)?, budget))
    }

    fn of(engine: Engine<'r>, budget: &Budget) -> Self {
        let mut states = Numbering::new(engine.layout.words);
        states.insert(&engine.initial());
        let (moves, table, rows, edges, row) = Default::default();
        NetworkGraph { engine, states, moves, budget: budget.clone(), table, rows, edges, row }
    }

    /// As [`Engine::detached`].
    pub fn detached<'any>(self) -> Option<NetworkGraph<'any>> {
        let NetworkGraph { engine, states, moves, budget, table, rows, edges, row } = self;
        Some(NetworkGraph { engine: engine.detached()?, states, moves, budget, table, rows, edges, row })
    }

    fn expand(&mut self, states: Range<u32>) -> Result<(), Halt> {
        self.budget.count_states(self.states.len() as u64)?;
        if self.table.edge_count() + self.edges.len() > EDGE_LIMIT {
            return Err(Spent::States.into());
        }
        self.engine.expand(self.states.range(states), &mut self.moves);
        self.engine.check()
    }

    fn number(&mut self, moves: Range<usize>) {
        let words = self.engine.layout.words;
        let targets = self.moves.successors[moves.start * words..].chunks_exact(words);
        self.row.extend(
            self.moves.events[moves]
                .iter()
                .zip(targets)
                .map(|(&event, target)| Edge { event, target: StateId(self.states.insert(target).0) }),
        );
    }

    /// Goes on tabulating until there are more than `limit` edges, and says whether it has finished.
    pub fn tabulate(&mut self, limit: u64) -> Result<bool, Halt> {
        while self.table.state_count() < self.states.len() {
            if self.table.edge_count() as u64 > limit {
                return Ok(false);
            }
            let first = self.table.state_count() as u32;
            self.expand(first..(first + 64).min(self.states.len() as u32))?;
            for moves in Vec::from_iter(self.moves.ranges()) {
                self.number(moves);
                self.table.push_state(&mut self.row);
            }
        }
        Ok(true)
    }

    pub fn table(&self) -> &Lts {
        &self.table
    }

    pub fn into_table(self) -> Lts {
        self.table
    }
}

impl Graph for NetworkGraph<'_> {
    type Error = Halt;

    fn edges(&mut self, state: StateId) -> Result<&[Edge], Halt> {
        if self.rows.get(state.index()).is_none_or(Option::is_none) {
            self.expand(state.0..state.0 + 1)?;
            self.number(0..self.moves.events.len());
            self.row.sort_unstable();
            self.row.dedup();
            let start = self.edges.len() as u32;
            self.edges.append(&mut self.row);
            self.rows.resize(self.states.len(), None);
            self.rows[state.index()] = Some(start..self.edges.len() as u32);
        }
        let row = self.rows[state.index()].clone().unwrap_or_default();
        Ok(&self.edges[row.start as usize..row.end as usize])
    }
}
