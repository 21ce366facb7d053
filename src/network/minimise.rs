//! Tabulates a whole network and compresses it, reducing it on the way if it is large.

use std::rc::Rc;
use std::sync::Arc;

use super::engine::Stubborn;
use super::graph::NetworkGraph;
use super::reduce::{Observed, Reducer};
use super::{Machine, Network, Origin, Size, Thresholds};
use crate::budget::{Budget, Phase};
use crate::compress::Compression;
use crate::event::Model;
use crate::process::Halt;

pub struct Minimiser<'a> {
    pub method: Compression,
    /// The result is equivalent in this model. In F it is in FD too, and in a finer one in all.
    pub model: Model,
    /// Whether to apply reductions that the script did not ask for.
    pub reduce: bool,
    /// The most edges to tabulate.
    pub limit: u64,
    pub thresholds: &'a Thresholds,
    pub budget: &'a Budget,
}

pub enum Minimised {
    /// With the size of the table that was compressed.
    Whole(Rc<Machine>, Size),
    /// The network, as far as it was reduced.
    TooLarge(Network),
}

impl Minimiser<'_> {
    pub fn run(&self, mut network: Network) -> Result<Minimised, Halt> {
        let &Minimiser { model, limit, thresholds, budget, .. } = self;
        budget.enter(Phase::Compressing);
        let observed = if model == Model::Traces { Observed::Traces } else { Observed::Everything };
        let (mut graph, mut reducer) = (NetworkGraph::new(&network, thresholds, budget)?, None);
        let (mut effort, mut is_pruned) = (thresholds.patience, false);
        while !graph.tabulate(effort.min(limit))? {
            if effort >= limit {
                return Ok(Minimised::TooLarge(network));
            }
            if self.reduce {
                let reducer = reducer.get_or_insert_with(|| Reducer::new(&network, observed));
                // An edge of a table costs several transitions of a search.
                reducer.work(if is_pruned { 30 } else { 6 } * effort, thresholds, budget)?;
                let reduced = reducer.take(thresholds);
                let may_prune = reduced.is_none() && !is_pruned && !model.is_finer_than_failures();
                let starts_pruning = may_prune && self.pruning_pays(&network, &graph)?;
                if reduced.is_some() || starts_pruning {
                    network = reduced.unwrap_or(network);
                    graph = NetworkGraph::new(&network, thresholds, budget)?;
                    if is_pruned || starts_pruning {
                        graph.engine.stubborn = Stubborn::new(&network, &graph.engine.layout, false, budget)?;
                    }
                    is_pruned = graph.engine.stubborn.is_some();
                }
            }
            effort = 2 * effort + 1;
        }
        let table = graph.into_table();
        let lts = Arc::new(self.method.apply_within(
            5_000_000 + 20 * table.edge_count() as u64,
            &table,
            model,
            budget,
        )?);
        let origin = Origin::Compressed {
            network,
            is_pruned,
            is_bisimilar: self.method.is_bisimulation() && !is_pruned,
        };
        Ok(Minimised::Whole(Rc::new(Machine { lts, origin }), Size::of(&table)))
    }

    fn pruning_pays(&self, network: &Network, graph: &NetworkGraph) -> Result<bool, Halt> {
        let Some(stubborn) = Stubborn::new(network, &graph.engine.layout, false, self.budget)? else {
            return Ok(false);
        };
        let waiting = graph.table().state_count()..graph.states.len();
        let sample: Vec<u64> = waiting
            .clone()
            .step_by(1 + waiting.len() / Stubborn::SAMPLE)
            .flat_map(|state| graph.states.get(state as u32))
            .copied()
            .collect();
        Ok(self.thresholds.force_reductions
            || graph.engine.share_kept(&stubborn, &sample) < Stubborn::WORTH_STARTING)
    }
}
