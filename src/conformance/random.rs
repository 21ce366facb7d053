//! Seeded random runs, for a specification of any size.

use std::hash::BuildHasher;

use fastrand::Rng;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::minimal::initials;
use super::tester::{Stop, Tester};
use crate::event::{Event, Model};
use crate::lts::normal::NodeId;
use crate::outcome::Coverage;
use crate::process::Definitions;

/// The most forbidden events in one offer.
const OFFER_LIMIT: usize = 256;
/// How much likelier a transition is until it has been taken.
const NOVELTY: u64 = 8;

pub struct Walker {
    random: Rng,
    visited: FxHashSet<NodeId>,
    known: FxHashSet<NodeId>,
    taken: FxHashSet<(NodeId, Event)>,
    transitions_known: u64,
}

impl Walker {
    pub fn new(seed: u64) -> Walker {
        Walker {
            random: Rng::with_seed(seed),
            visited: FxHashSet::default(),
            known: FxHashSet::from_iter([NodeId::INITIAL]),
            taken: FxHashSet::default(),
            transitions_known: 0,
        }
    }

    pub fn coverage(&self) -> Coverage {
        Coverage {
            nodes_visited: self.visited.len() as u64,
            nodes_known: self.known.len() as u64,
            transitions_taken: self.taken.len() as u64,
            transitions_known: self.transitions_known,
        }
    }

    pub fn run(&mut self, tester: &mut Tester, runs: u64, length: u64) -> Result<(), Stop> {
        for _ in 0..runs {
            tester.reach(&[])?;
            // Each run has tastes of its own, or none would get far from the start of a counter.
            let taste = self.random.u64(..);
            for _ in 0..length {
                if !self.step(tester, taste)? {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Says whether the system has performed an event.
    fn step(&mut self, tester: &mut Tester, taste: u64) -> Result<bool, Stop> {
        let (id, node) = tester.node()?;
        let node = node.clone();
        if self.visited.insert(id) {
            self.known.extend(node.edges.iter().map(|edge| edge.1));
            self.transitions_known += node.edges.len() as u64;
            tester.extend_alphabet(&initials(&node));
        }
        let mut allowed = initials(&node);
        let mut forbidden = tester.all_but(&allowed);
        self.random.shuffle(&mut forbidden);
        forbidden.truncate(OFFER_LIMIT);
        tester.offer(&forbidden)?;

        let weight = |&event: &Event| {
            let channel = tester.specification.session.processes().definitions.channel(event);
            let liking = Rng::with_seed(FxBuildHasher.hash_one((taste, channel))).u32(..5);
            (if self.taken.contains(&(id, event)) { 1 } else { NOVELTY }) << liking
        };
        let weights = Vec::from_iter(allowed.iter().map(weight));
        let Some(wanted) = self.weighted(&weights) else { return Ok(false) };
        let mut performed = tester.offer(&[allowed[wanted]])?;
        if performed.is_none() && tester.specification.model != Model::Traces {
            let mut demanded = Vec::new();
            for acceptance in &node.acceptances {
                if !acceptance.iter().any(|event| demanded.contains(event)) {
                    demanded.extend(self.random.choice(acceptance));
                }
            }
            performed = tester.offer(&demanded)?;
        }
        if performed.is_none() {
            self.random.shuffle(&mut allowed);
            performed = tester.offer(&allowed)?;
        }
        self.taken.extend(performed.map(|event| (id, event)));
        Ok(performed.is_some())
    }

    fn weighted(&mut self, weights: &[u64]) -> Option<usize> {
        let mut left = self.random.u64(..weights.iter().sum::<u64>().max(1));
        weights.iter().position(|&weight| left.checked_sub(weight).map(|rest| left = rest).is_none())
    }
}
