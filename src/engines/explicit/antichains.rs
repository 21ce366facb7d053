//! Refinement between explicit graphs, with antichains: for the models finer than failures, for
//! specifications whose normal form explodes, and for graphs read from files.

use std::time::Instant;

use super::specification::SpecGraph;
use super::{Break, Found, Progress};
use crate::budget::{Budget, Phase};
use crate::check::{Account, Answer, Evidence, Problem, Witness, Wrong};
use crate::event::{Event, Model};
use crate::lts::refine::{self, refines};
use crate::lts::{Edge, Graph, Lts, offers};
use crate::network::graph::NetworkGraph;
use crate::network::lift::Path;
use crate::network::{Network, Shape};
use crate::outcome::{Counterexample, Doubt, Outcome, Step, Verdict, Violation};
use crate::process::Halt;

pub struct Antichains<'p, 's> {
    problem: Problem<'p, 's>,
    /// Until it has been compared.
    spec: Option<SpecGraph<'p>>,
    network: Network,
    graph: NetworkGraph<'p>,
}

impl<'p, 's> Antichains<'p, 's> {
    pub fn new(problem: Problem<'p, 's>, spec: SpecGraph<'p>, network: Network) -> Result<Self, Halt> {
        problem.budget.enter(Phase::Searching);
        let graph = problem.session.graph_of(&network, problem.budget)?;
        Ok(Antichains { problem, spec: Some(spec), network, graph })
    }

    /// It runs to the end in one turn, and finds at most one witness.
    pub fn advance(&mut self, account: &mut Account) -> Result<Progress, Break> {
        let Some(spec) = self.spec.take() else { return Ok(Progress::Answer(Answer::Settled)) };
        let graph = &mut self.graph;
        let comparison = refines(spec, &mut *graph, self.problem.question.model, self.problem.budget)?;
        account.states = comparison.states;
        account.transitions = comparison.transitions;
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
            return Ok(Progress::Answer(Answer::Settled));
        };
        Ok(Progress::Found(Found::Path(Path { rests, ..Path::along(&edges, graph) }, wrong)))
    }

    pub fn witness<'e>(&'e self, found: Found, shape: &'e Shape) -> Witness<'e> {
        let Found::Path(path, wrong) = found else { unreachable!("antichains decide only refinement") };
        let evidence = Evidence {
            process: self.problem.question.process,
            network: &self.network,
            shape,
            packing: &self.graph.expander,
            path,
            hides_events: false,
        };
        Witness::Path(evidence, wrong)
    }
}

/// `names` has the name of each event by its index.
pub fn compare(spec: &Lts, implementation: &Lts, names: &[String], model: Model, budget: &Budget) -> Outcome {
    let started = Instant::now();
    budget.enter(Phase::Searching);
    let comparison = match refines(spec, implementation, model, budget) {
        Ok(comparison) => comparison,
        Err(spent) => {
            let verdict = Verdict::Unknown(Doubt::limit(spent, Phase::Searching));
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
