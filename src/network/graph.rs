//! A network as an explicit graph, tabulated on demand or all at once.

use std::ops::Range;

use super::expander::{Expander, Moves};
use super::{Network, Thresholds};
use crate::budget::{Budget, Spent};
use crate::cspm::compiled::Reference;
use crate::lts::rows::{EDGE_LIMIT, Rows};
use crate::lts::{Edge, Graph, Lts, StateId};
use crate::process::Halt;
use crate::search::Numbering;

pub struct NetworkGraph<'r> {
    pub expander: Expander<'r>,
    pub states: Numbering,
    moves: Moves,
    budget: Budget,
    /// The states that have been tabulated in order.
    table: Lts,
    /// Those that have been asked for, in any order.
    rows: Rows<Edge>,
    row: Vec<Edge>,
}

impl<'r> NetworkGraph<'r> {
    /// For a network of tables.
    pub fn new(network: &Network, thresholds: &Thresholds, budget: &Budget) -> Result<Self, Spent> {
        Ok(NetworkGraph::of(Expander::new(network, 0, thresholds, budget)?, budget))
    }

    pub fn with_programs(
        network: &Network,
        reference: Reference<'r>,
        thresholds: &Thresholds,
        budget: &Budget,
    ) -> Result<Self, Spent> {
        Ok(NetworkGraph::of(Expander::with_programs(network, 0, reference, thresholds, budget)?, budget))
    }

    fn of(expander: Expander<'r>, budget: &Budget) -> Self {
        let mut states = Numbering::new(expander.layout.words);
        states.insert(&expander.initial());
        NetworkGraph {
            expander,
            states,
            moves: Moves::default(),
            budget: budget.clone(),
            table: Lts::default(),
            rows: Rows::default(),
            row: Vec::new(),
        }
    }

    /// As [`Expander::detached`].
    pub fn detached<'any>(self) -> Option<NetworkGraph<'any>> {
        let NetworkGraph { expander, states, moves, budget, table, rows, row } = self;
        Some(NetworkGraph { expander: expander.detached()?, states, moves, budget, table, rows, row })
    }

    fn expand(&mut self, states: Range<u32>) -> Result<(), Halt> {
        self.budget.count_states(self.states.len() as u64)?;
        if self.table.edge_count() > EDGE_LIMIT {
            return Err(Spent::Numbers.into());
        }
        self.expander.expand(self.states.range(states), &mut self.moves);
        self.expander.check()
    }

    fn number(&mut self, moves: Range<usize>) {
        let words = self.expander.layout.words;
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
        if !self.rows.has(state) {
            self.expand(state.0..state.0 + 1)?;
            self.number(0..self.moves.events.len());
            self.rows.insert(state, &mut self.row)?;
        }
        Ok(self.rows.row(state))
    }
}
