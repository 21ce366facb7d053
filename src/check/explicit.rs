//! Refinement between explicit graphs, with antichains: for the models finer than failures, for
//! specifications whose normal form explodes, and for graphs read from files.

use std::time::Instant;

use super::confirm::{Evidence, Wrong};
use super::specification::SpecGraph;
use super::{Counterexample, Doubt, Job, Outcome, Step, Stop, Verdict, Violation};
use crate::budget::{Budget, Phase};
use crate::event::{Event, Model};
use crate::lts::refine::{self, refines};
use crate::lts::{Edge, Graph, Lts, offers};
use crate::network::lift::Path;
use crate::network::{Network, Shape};

impl Job<'_, '_> {
    pub(super) fn refine_explicitly(
        &mut self,
        mut spec: SpecGraph,
        network: &Network,
        shape: &Shape,
    ) -> Result<(), Stop> {
        self.budget.enter(Phase::Searching);
        let mut graph = self.checker.graph_of(network, self.budget)?;
        let comparison = refines(&mut spec, &mut graph, self.model, self.budget)?;
        (self.outcome.states, self.outcome.transitions) = (comparison.states, comparison.transitions);
        let mut rests = Vec::new();
        let (edges, wrong) = if let Some(refine::Counterexample { mut path, observed_stable, violation }) =
            comparison.counterexample
        {
            rests.extend((0..path.len()).filter(|&position| observed_stable[position]));
            rests.extend(
                matches!(violation, refine::Violation::Refusal { .. } | refine::Violation::Revival { .. })
                    .then_some(path.len()),
            );
            let (last, wrong) = match violation {
                refine::Violation::Event { edge, allowed } => (vec![edge], Wrong::Event(allowed)),
                refine::Violation::Refusal { allowed, .. } => (Vec::new(), Wrong::Refusal(allowed)),
                refine::Violation::Revival { edge, .. } => (vec![edge], Wrong::Revival),
                refine::Violation::Divergence { cycle } => (cycle, Wrong::Divergence(path.len())),
            };
            path.extend(last);
            (path, wrong)
        } else if let Some(mut path) = comparison.implementation_fault {
            let source = path.last().map_or(Lts::INITIAL, |edge| edge.target);
            path.extend(graph.edges(source)?.iter().find(|edge| edge.event == Event::FAULT));
            (path, Wrong::Fault)
        } else if let Some(fault) = comparison.specification_fault {
            (fault.path, Wrong::SpecificationFault)
        } else {
            return Ok(());
        };
        let path = Path { rests, ..Path::along(&edges, &graph) };
        self.confirm(
            &Evidence { network, shape, expander: &graph.expander, path, hides_events: false },
            wrong,
        )
    }
}

/// `names` has the name of each event by its index.
pub fn compare(spec: &Lts, implementation: &Lts, names: &[String], model: Model, budget: &Budget) -> Outcome {
    let started = Instant::now();
    budget.enter(Phase::Searching);
    let comparison = match refines(spec, implementation, model, budget) {
        Ok(comparison) => comparison,
        Err(spent) => {
            let verdict = Verdict::Unknown(Doubt::Limit { spent, phase: Phase::Searching, runaway: None });
            return Outcome {
                verdict,
                states: budget.progress().states,
                elapsed: started.elapsed(),
                ..Outcome::default()
            };
        }
    };
    let name = |event: Event| names[event.index()].clone();
    let set = |events: Vec<Event>| {
        events.into_iter().filter(|&event| event != Event::TAU).map(name).collect::<Vec<_>>()
    };
    let explain = |refine::Counterexample { mut path, violation, .. }| {
        let offers =
            set(offers(implementation.edges(path.last().map_or(Lts::INITIAL, |edge: &Edge| edge.target)))
                .collect());
        let violation = match violation {
            refine::Violation::Event { edge, allowed } => {
                Violation::Trace { event: name(edge.event), allowed: set(allowed) }
            }
            refine::Violation::Refusal { allowed, .. } => {
                Violation::Refusal { demanded: allowed.into_iter().map(set).collect() }
            }
            refine::Violation::Revival { edge, .. } => Violation::Revival { event: name(edge.event) },
            refine::Violation::Divergence { cycle } => {
                path.extend(&cycle);
                Violation::Divergence { loop_start: path.len() - cycle.len() }
            }
        };
        let steps = path
            .iter()
            .map(|edge| Step { event: name(edge.event), hidden: edge.is_hidden(), ..Step::default() })
            .collect();
        Counterexample { steps, violation, offers, components: Vec::new(), waits: Vec::new(), division: None }
    };
    Outcome {
        verdict: if comparison.counterexample.is_none() { Verdict::Pass } else { Verdict::Fail },
        counterexamples: comparison.counterexample.into_iter().map(explain).collect(),
        states: comparison.states,
        transitions: comparison.transitions,
        elapsed: started.elapsed(),
        ..Outcome::default()
    }
}
