//! The normal form of a specification, to some depth. A permutation keeps the length of a trace, so that part has the
//! symmetries of the whole, even if the whole has no end.

use crate::budget::{Allowance, GaveUp, Phase};
use crate::check::{Account, Claim, Problem};
use crate::engines::explicit::{Description, Mode, Specification, Table};
use crate::event::Event;
use crate::lts::normal::NodeId;
use crate::lts::{Edge, Lts, StateId};
use crate::process::Halt;

/// A unit of the normaliser's work takes as long as so many of the search's.
const COST: u64 = 4;

pub struct NormalForm<'p> {
    specification: Specification<'p>,
    /// Nodes are numbered breadth first, and these are the first ones.
    described: Vec<Description>,
    /// Where the present depth ends.
    level_end: usize,
}

/// What a search needs of it.
pub struct Nodes {
    pub table: Table,
    /// Those from here on have not been described, and are all alike to the group.
    pub described: usize,
    pub count: usize,
}

impl<'p> NormalForm<'p> {
    pub fn new(problem: Problem<'p, '_>, account: &mut Account) -> Result<Self, Halt> {
        let specification = match problem.question.claim {
            Claim::Refines(_) => Specification::whole(problem, &mut account.signs)?,
            _ => Specification::Anything,
        };
        Ok(NormalForm { specification, described: Vec::new(), level_end: 1 })
    }

    pub fn work(&self) -> u64 {
        COST * self.specification.work() + self.described.len() as u64
    }

    /// Goes on to the end of the depth at which its work reaches `wanted`. It keeps what it has if the allowance runs out.
    pub fn explore(
        &mut self,
        problem: Problem,
        wanted: u64,
        allowance: &Allowance,
    ) -> Result<(), GaveUp<Halt>> {
        problem.budget.enter(Phase::Normalising);
        loop {
            if self.described.len() == self.level_end {
                if self.work() >= wanted || self.level_end == self.specification.node_count() {
                    return Ok(());
                }
                self.level_end = self.specification.node_count();
            }
            let before = self.work();
            let node = NodeId::new(self.described.len());
            self.described.push(self.specification.describe(node, problem.question.model, problem.budget)?);
            allowance.spend((self.work() - before) as usize)?;
        }
    }

    pub fn nodes(&self) -> Nodes {
        let mut table = Table::default();
        for (node, description) in (0..).map(NodeId).zip(&self.described) {
            table.add(node, description.clone());
        }
        Nodes { table, described: self.described.len(), count: self.specification.node_count() }
    }

    /// The nodes as the first states of a graph, in which just those are bisimilar that observe alike.
    pub fn graph(&self) -> Lts {
        let count = self.specification.node_count();
        // A chain of hidden steps follows the nodes. How much of it is left tells the mode of a node that leads there.
        let modes = [None, Some(Mode::Forbid), Some(Mode::Done), Some(Mode::Faulty)];
        let end = StateId::new(count + modes.len() - 1);
        let mut acceptances = Vec::new();
        let mut lts = Lts::default();
        let mut row = Vec::new();
        for node in 0..count {
            let description = self.described.get(node);
            let mode = modes.iter().position(|&mode| mode == description.map(|own| own.mode));
            row.push(Edge {
                event: Event::FAULT,
                target: StateId::new(count + mode.expect("a normal form has no other")),
            });
            if let Some(Description { edges, acceptances: own, .. }) = description {
                row.extend(edges.iter().map(|&(event, next)| Edge { event, target: StateId(next.0) }));
                for set in own.iter().flatten() {
                    acceptances.push(set);
                    row.push(Edge {
                        event: Event::TAU,
                        target: StateId::new(end.index() + acceptances.len()),
                    });
                }
            }
            lts.push_state(&mut row);
        }
        for state in count..end.index() {
            lts.push_state(&mut vec![Edge { event: Event::TAU, target: StateId::new(state + 1) }]);
        }
        lts.push_state(&mut row);
        for set in acceptances {
            row.extend(set.iter().map(|&event| Edge { event, target: end }));
            lts.push_state(&mut row);
        }
        lts
    }
}
