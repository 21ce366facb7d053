//! Parity games, by Zielonka's algorithm. The greatest priority that recurs in a play decides it.

use std::collections::VecDeque;

use super::overlay::{Arrivals, LinkId, NodeId, Overlay};
use crate::budget::{Budget, Spent};
use crate::stack::deeper;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Player {
    /// Wins on even priorities.
    Prover,
    Refuter,
}

/// Every node has a link.
#[derive(Default)]
pub struct Game {
    pub overlay: Overlay,
    pub owners: Vec<Player>,
    pub priorities: Vec<u32>,
}

pub struct Solution {
    pub winners: Vec<Player>,
    /// The link to take from each node that its owner wins.
    pub strategy: Vec<LinkId>,
}

struct Solver<'a> {
    game: &'a Game,
    arrivals: Arrivals,
    budget: &'a Budget,
    solution: Solution,
    /// Whether each node is in the subgame being solved.
    is_in: Vec<bool>,
    /// While an attractor grows, the links by which its opponent can still stay out. Otherwise zero.
    escapes: Vec<u32>,
}

impl Player {
    pub fn other(self) -> Player {
        if self == Player::Prover { Player::Refuter } else { Player::Prover }
    }

    pub fn favoured_by(priority: u32) -> Player {
        if priority.is_multiple_of(2) { Player::Prover } else { Player::Refuter }
    }
}

impl Game {
    pub fn solve(&self, budget: &Budget) -> Result<Solution, Spent> {
        let count = self.overlay.node_count();
        let mut solver = Solver {
            game: self,
            arrivals: self.overlay.arrivals(budget)?,
            budget,
            solution: Solution { winners: vec![Player::Prover; count], strategy: vec![LinkId(0); count] },
            is_in: vec![true; count],
            escapes: vec![0; count],
        };
        solver.solve(self.overlay.nodes().collect())?;
        Ok(solver.solution)
    }
}

impl Solver<'_> {
    /// The nodes are those that are in, and are in again afterwards.
    fn solve(&mut self, mut nodes: Vec<NodeId>) -> Result<(), Spent> {
        let game = self.game;
        let mut settled = Vec::new();
        while let Some(top) = nodes.iter().map(|node| game.priorities[node.index()]).max() {
            let player = Player::favoured_by(top);
            let best: Vec<NodeId> =
                nodes.iter().copied().filter(|node| game.priorities[node.index()] == top).collect();
            for &node in &best {
                let staying =
                    game.overlay.links(node).find(|&link| self.is_in[game.overlay.target(link).index()]);
                self.solution.strategy[node.index()] = staying.expect("a subgame has no dead ends");
            }
            let attracted = self.attract(player, best)?;
            let rest: Vec<NodeId> = nodes.iter().copied().filter(|node| self.is_in[node.index()]).collect();
            deeper(|| self.solve(rest))?;
            for node in &attracted {
                self.is_in[node.index()] = true;
            }
            let lost: Vec<NodeId> =
                nodes.iter().copied().filter(|node| self.solution.winners[node.index()] != player).collect();
            if lost.is_empty() {
                break;
            }
            settled.extend(self.attract(player.other(), lost)?);
            nodes.retain(|node| self.is_in[node.index()]);
        }
        for node in &settled {
            self.is_in[node.index()] = true;
        }
        Ok(())
    }

    /// Takes out the nodes from which the player can force the play to a target, and gives them to the player.
    fn attract(&mut self, player: Player, targets: Vec<NodeId>) -> Result<Vec<NodeId>, Spent> {
        let overlay = &self.game.overlay;
        let mut attracted = Vec::new();
        let mut counted = Vec::new();
        // A node stays in until its arrivals have been counted off, so that each link is counted once.
        const QUEUED: u32 = u32::MAX;
        for node in &targets {
            self.escapes[node.index()] = QUEUED;
        }
        let mut queue = VecDeque::from(targets);
        while let Some(node) = queue.pop_front() {
            self.budget.poll()?;
            for &link in self.arrivals.at(node) {
                let source = overlay[link].source;
                let escapes = &mut self.escapes[source.index()];
                if !self.is_in[source.index()] || *escapes == QUEUED {
                    continue;
                }
                if self.game.owners[source.index()] != player {
                    if *escapes == 0 {
                        *escapes = overlay
                            .links(source)
                            .filter(|&link| self.is_in[overlay.target(link).index()])
                            .count() as u32;
                        counted.push(source);
                    }
                    *escapes -= 1;
                }
                if *escapes == 0 {
                    *escapes = QUEUED;
                    self.solution.strategy[source.index()] = link;
                    queue.push_back(source);
                }
            }
            self.is_in[node.index()] = false;
            self.solution.winners[node.index()] = player;
            attracted.push(node);
        }
        for node in attracted.iter().chain(&counted) {
            self.escapes[node.index()] = 0;
        }
        Ok(attracted)
    }
}
