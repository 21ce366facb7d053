//! Tabulates a whole network and compresses it, reducing it on the way if it is large.

use std::sync::Arc;

use super::expander::Stubborn;
use super::graph::NetworkGraph;
use super::reduce::{Observed, Reducer};
use super::{Machine, Network, Origin, Size, Thresholds};
use crate::budget::{Budget, Phase};
use crate::compress::Compression;
use crate::cspm::compiled::Reference;
use crate::event::Model;
use crate::process::Halt;

/// The most edges that are ever tabulated in order to compress a process.
pub const EFFORT_LIMIT: u64 = 300_000_000;

pub struct Minimiser<'a> {
    pub method: Compression,
    /// The result is equivalent in this model. In F it is in FD too, and in a finer one in all.
    pub model: Model,
    /// Whether to apply reductions that the script did not ask for.
    pub reduce: bool,
    /// The most edges to tabulate.
    pub limit: u64,
    pub reference: Reference<'a>,
    pub thresholds: &'a Thresholds,
    pub budget: &'a Budget,
}

/// A table under construction, which can be taken up again with a higher limit.
pub struct Tabulation<'r> {
    /// As far as it has been reduced.
    pub network: Network,
    graph: NetworkGraph<'r>,
    reducer: Option<Reducer>,
    /// The edges after which reductions are next tried.
    effort: u64,
    is_pruned: bool,
}

impl Tabulation<'_> {
    /// As [`super::expander::Expander::detached`].
    pub fn detached<'any>(self) -> Option<Box<Tabulation<'any>>> {
        let Tabulation { network, graph, reducer, effort, is_pruned } = self;
        Some(Box::new(Tabulation { network, graph: graph.detached()?, reducer, effort, is_pruned }))
    }
}

pub enum Minimised<'r> {
    /// With the size of the table that was compressed.
    Whole(Arc<Machine>, Size),
    TooLarge(Box<Tabulation<'r>>),
}

impl<'r> Minimiser<'r> {
    pub fn run(&self, network: Network) -> Result<Minimised<'r>, Halt> {
        let graph = NetworkGraph::with_programs(&network, self.reference, self.thresholds, self.budget)?;
        let effort = self.thresholds.patience;
        self.resume(Box::new(Tabulation { network, graph, reducer: None, effort, is_pruned: false }))
    }

    /// It must have been started under the same budget.
    pub fn resume(&self, mut tabulation: Box<Tabulation<'r>>) -> Result<Minimised<'r>, Halt> {
        self.budget.enter(Phase::Compressing);
        while !tabulation.graph.tabulate(tabulation.effort.min(self.limit))? {
            if tabulation.effort >= self.limit {
                return Ok(Minimised::TooLarge(tabulation));
            }
            if self.reduce && self.thresholds.repays_analysis(tabulation.effort, &tabulation.network) {
                self.try_reductions(&mut tabulation)?;
            }
            tabulation.effort = 2 * tabulation.effort + 1;
        }
        let Tabulation { network, graph, is_pruned, .. } = *tabulation;
        let table = graph.into_table();
        let limit = 5_000_000 + 20 * table.edge_count() as u64;
        let lts = Arc::new(self.method.apply_within(limit, &table, self.model, self.budget)?);
        let is_bisimilar = self.method.is_bisimulation() && !is_pruned;
        let origin = Origin::Compressed { network, is_pruned, is_bisimilar };
        Ok(Minimised::Whole(Arc::new(Machine { lts, origin }), Size::of(&table)))
    }

    /// Starts the table again if they gain enough.
    fn try_reductions(&self, tabulation: &mut Tabulation<'r>) -> Result<(), Halt> {
        let &Minimiser { model, thresholds, budget, .. } = self;
        let Tabulation { network, graph, reducer, effort, is_pruned } = tabulation;
        let reducer = reducer.get_or_insert_with(|| {
            let observed = if model == Model::Traces { Observed::Traces } else { Observed::Everything };
            let mut reducer = Reducer::new(network, observed, budget);
            reducer.spares_last_step = true;
            reducer
        });
        // An edge of a table costs several transitions of a search.
        reducer.work(if *is_pruned { 30 } else { 6 } * *effort, thresholds, budget)?;
        let may_prune = !*is_pruned
            && !model.is_finer_than_failures()
            && thresholds.repays_stubborn_sets(*effort, network);
        if let Some(reduced) = reducer.take(thresholds) {
            *network = reduced;
        } else if may_prune && self.pruning_pays(network, graph)? {
            *is_pruned = true;
        } else {
            return Ok(());
        }
        *graph = NetworkGraph::with_programs(network, self.reference, thresholds, budget)?;
        if *is_pruned {
            graph.expander.stubborn = Stubborn::new(network, &graph.expander.layout, false, budget)?;
        }
        *is_pruned = graph.expander.stubborn.is_some();
        Ok(())
    }

    fn pruning_pays(&self, network: &Network, graph: &NetworkGraph) -> Result<bool, Halt> {
        let Some(stubborn) = Stubborn::new(network, &graph.expander.layout, false, self.budget)? else {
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
            || graph.expander.share_kept(&stubborn, &sample) < Stubborn::WORTH_STARTING)
    }
}
