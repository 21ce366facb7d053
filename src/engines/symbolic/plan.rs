//! A question with all that the interpreter has to say about it worked out, so that any thread can answer it.

use num_bigint::BigUint;

use super::encoding::{Encoding, Parties, Trace};
use super::graph::{Edges, Move};
use super::kripke::Labels;
use super::order::Hypergraph;
use super::refinement::Refinement;
use crate::budget::{Budget, Spent};
use crate::check::{Run, Wrong};
use crate::diagram::{Forest, Set, Stopped};
use crate::event::Event;
use crate::logic::Property;
use crate::lts::StateId;
use crate::network::divergence::cyclic_rules;
use crate::network::{ComponentId, Network, Origin};
use crate::outcome::Bounds;

pub struct Plan {
    pub network: Network,
    pub parties: Parties,
    pub hypergraph: Hypergraph,
    /// For each rule, whether it may lie on a hidden cycle.
    cyclic: Vec<bool>,
    pub goal: Goal,
}

pub enum Goal {
    Refinement(Refinement),
    /// With whether a pass is to be looked at for vacuity.
    Property(Box<Property>, Labels, bool),
    Bounds(Labels),
}

/// A witness, without the network that its traces are in.
pub enum Found {
    Path(Trace, Wrong),
    Nondeterminism { refusing: Trace, accepting: Trace, event: Event },
    Run(Trace, Run),
}

#[derive(Default)]
pub struct Conclusion {
    /// The reachable states, and the nodes of their diagram.
    pub states: BigUint,
    pub nodes: usize,
    pub found: Vec<Found>,
    /// Whether an explicit search would find no shorter counterexample, or promises none.
    pub is_shortest: bool,
    pub holds_despite_faults: bool,
    /// Why the answer may not be trusted, if it may not.
    pub doubt: Option<&'static str>,
    pub warnings: Vec<String>,
    /// Whether a limit cut the search for them short.
    pub lacks_warnings: bool,
    pub bounds: Option<Bounds>,
    /// The states of components, and the nodes of the observer, that were reached before their steps were known.
    pub unexplored: Vec<(ComponentId, Vec<StateId>)>,
    pub undescribed: Vec<u32>,
}

impl Conclusion {
    pub fn of(reached: Set, encoding: &Encoding, forest: &mut Forest) -> Result<Conclusion, Stopped> {
        let (states, nodes) = forest.count(reached)?;
        encoding.reached_nodes.set(Some(nodes));
        Ok(Conclusion { states, nodes, is_shortest: true, ..Conclusion::default() })
    }

    pub fn is_partial(&self) -> bool {
        !self.unexplored.is_empty() || !self.undescribed.is_empty()
    }
}

impl Plan {
    pub fn new(network: Network, goal: Goal, budget: &Budget) -> Result<Plan, Spent> {
        let sees_divergence = !matches!(goal, Goal::Refinement(Refinement { forbids_divergence: false, .. }));
        let cyclic = if sees_divergence { cyclic_rules(&network, budget)? } else { Vec::new() };
        Ok(Plan {
            parties: Parties::new(&network),
            hypergraph: Hypergraph::new(&network),
            cyclic,
            network,
            goal,
        })
    }

    pub fn decide(&self, encoding: &Encoding, forest: &mut Forest) -> Result<Conclusion, Stopped> {
        match &self.goal {
            Goal::Refinement(refinement) => refinement.decide(self, encoding, forest),
            Goal::Property(property, labels, warns) => {
                super::kripke::decide(self, encoding, labels, forest, |kripke, conclusion, forest| {
                    kripke.satisfies(property, *warns, conclusion, forest)
                })
            }
            Goal::Bounds(labels) => {
                super::kripke::decide(self, encoding, labels, forest, |kripke, conclusion, forest| {
                    super::bounds::measure(kripke, conclusion, forest)
                })
            }
        }
    }

    pub fn is_cyclic(&self, rule: usize) -> bool {
        self.cyclic[rule]
    }

    /// The hidden steps that may lie on a cycle.
    pub fn cyclic_edges(&self, encoding: &Encoding, forest: &mut Forest) -> Result<Edges, Stopped> {
        let rules = encoding.rules.iter().zip(&self.cyclic).filter(|entry| *entry.1);
        let relation = forest.any_of(rules.map(|entry| *entry.0))?;
        Edges::new(&[Move { event: Event::TAU, relation }], forest)
    }

    /// The open states among the values of each level.
    pub fn unexplored(&self, encoding: &Encoding, values: &[Vec<u32>]) -> Vec<(ComponentId, Vec<StateId>)> {
        let mut all = Vec::new();
        for (id, component) in (0..).map(ComponentId).zip(&self.network.components) {
            let Origin::Terms { open, .. } = &component.machine.origin else { continue };
            let met = &values[encoding.level(id) as usize - 1];
            let reached: Vec<StateId> =
                open.iter().copied().filter(|state| met.binary_search(&state.0).is_ok()).collect();
            if !reached.is_empty() {
                all.push((id, reached));
            }
        }
        all
    }
}
