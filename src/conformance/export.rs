//! A suite as JSON, for a harness of the user's own. docs/testing.md describes it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Request;
use super::complete::Suite;
use super::minimal::{Minimal, NODE_LIMIT, hitting_sets, initials};
use super::tester::{Specification, Stop, System, Tester};
use crate::budget::Budget;
use crate::diagnostic::{Diagnostic, grouped};
use crate::event::{Event, Model};
use crate::lts::normal::NodeId;
use crate::process::Halt;
use crate::session::Session;

const VERSION: u32 = 1;
/// The most events in all the traces together.
const EVENT_LIMIT: usize = 1_000_000;

/// Each with the node that it leads to.
type Traces = BTreeSet<(Vec<Event>, NodeId)>;

/// Behaves as the specification does, and notes the traces that it is led along.
struct Recorder<'m> {
    minimal: &'m Minimal,
    trace: Vec<Event>,
    node: NodeId,
    traces: Traces,
}

impl System for Recorder<'_> {
    fn reset(&mut self) -> Result<(), Halt> {
        self.trace.clear();
        self.node = NodeId::INITIAL;
        Ok(())
    }

    fn offer(&mut self, events: &[Event]) -> Result<Option<Event>, Halt> {
        self.traces.insert((self.trace.clone(), self.node));
        let step = events.iter().find_map(|&event| Some((event, self.minimal.after(self.node, event)?)));
        if let Some((event, target)) = step {
            self.trace.push(event);
            self.node = target;
        }
        Ok(step.map(|step| step.0))
    }
}

impl Request {
    pub fn export(&self, session: &Session, budget: &Budget) -> Result<Value, Halt> {
        let process = session.script.program.queries[0].0;
        session.processes_mut().set_budget(budget);
        let mut specification =
            Specification::new(session, session.state(process, None)?, self.model, budget)?;
        let too_large = |what: &str| {
            Diagnostic::new(format!("the normal form has {what}")).help("--run with --random needs no suite")
        };
        let minimal = Minimal::of(&mut specification)?;
        let minimal =
            minimal.ok_or_else(|| too_large(&format!("more than {} nodes", grouped(NODE_LIMIT as u64))))?;
        let alphabet = super::alphabet(session, Some(&minimal))?;
        let mut nodes = Vec::new();
        for node in &minimal.nodes {
            let demanded =
                if self.model == Model::Traces { Some(Vec::new()) } else { hitting_sets(node, budget)? };
            let demanded = demanded.ok_or_else(|| too_large("a node with too many ways to refuse"))?;
            let transitions = node.edges.iter().map(|&(event, target)| (session.name(event), target.0));
            nodes.push(json!({
                "transitions": Value::from_iter(transitions),
                "must_refuse": session.names(alphabet.iter().copied().filter(|&event| node.after(event).is_none())),
                "must_accept": Vec::from_iter(demanded.into_iter().map(|set| session.names(set))),
            }));
        }
        let states = minimal.nodes.len().saturating_add(self.extra_states);
        let is_deterministic = minimal.nodes.iter().all(|node| node.acceptances == [initials(node)]);
        let traces = match is_deterministic {
            true => self.recorded(&mut specification, &minimal, &alphabet)?,
            false => all_traces(&minimal, states),
        };
        let test = |(trace, node): (Vec<Event>, NodeId)| json!({ "trace": Vec::from_iter(trace.into_iter().map(|event| session.name(event))), "node": node.0 });
        Ok(json!({
            "version": VERSION,
            "specification": self.specification,
            "model": self.model.letters(),
            "extra_states": self.extra_states,
            "complete_for": states,
            "alphabet": session.names(alphabet),
            "nodes": nodes,
            "depth": minimal.nodes.len().saturating_mul(states) - 1,
            "tests": traces.map(|traces| Vec::from_iter(traces.into_iter().map(test))),
        }))
    }

    /// A system passes these only by answering as the specification does, and so by passing the whole adaptive suite.
    fn recorded(
        &self,
        specification: &mut Specification,
        minimal: &Minimal,
        alphabet: &[Event],
    ) -> Result<Option<Traces>, Halt> {
        let first = (Vec::new(), NodeId::INITIAL);
        let mut recorder =
            Recorder { minimal, trace: Vec::new(), node: NodeId::INITIAL, traces: Traces::from([first]) };
        let mut tester = Tester::new(specification, &mut recorder, alphabet.to_vec());
        tester.most_offers = EVENT_LIMIT as u64;
        match Suite::new(minimal, self.extra_states, None).run(&mut tester) {
            Ok(()) => Ok(Some(recorder.traces)),
            Err(Stop::OutOfOffers) => Ok(None),
            Err(Stop::Halted(halt)) => Err(halt),
            Err(Stop::Failed(_) | Stop::Inconsistent(_)) => unreachable!("a specification refines itself"),
        }
    }
}

/// Those that visit no node more often than the system has states, unless they are too many.
fn all_traces(minimal: &Minimal, states: usize) -> Option<Traces> {
    let mut traces = Traces::new();
    let mut size = 0;
    let mut pending = vec![(Vec::new(), vec![NodeId::INITIAL])];
    while let Some((trace, visited)) = pending.pop() {
        let node = visited[trace.len()];
        for &(event, target) in &minimal.nodes[node.index()].edges {
            if visited.iter().filter(|&&other| other == target).count() < states {
                size += visited.len();
                pending.push(([&trace[..], &[event]].concat(), [&visited[..], &[target]].concat()));
            }
        }
        traces.insert((trace, node));
        if size > EVENT_LIMIT {
            return None;
        }
    }
    Some(traces)
}
