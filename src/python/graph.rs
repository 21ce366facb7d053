//! The states that Python has been shown, by number, and their transitions on demand.

use indexmap::IndexSet;
use pyo3::prelude::*;
use rustc_hash::FxBuildHasher;

use crate::budget::{Budget, Phase};
use crate::compress::Compression;
use crate::diagnostic::Diagnostic;
use crate::event::{Event, Model};
use crate::lts::{Lts, StateId};
use crate::network::{Network, Origin};
use crate::process::{Definitions, Halt, Operator, TermId};
use crate::report::counterexample::whereabouts;
use crate::session::Session;
use crate::session::division::state_name;
use crate::session::tracker::Tracker;

/// The most transitions that are tabulated for the sake of compressions inside a process.
const TABLE_LIMIT: u64 = 1 << 20;
/// The most events of one channel that an alphabet lists.
const ALPHABET_LIMIT: usize = 1 << 22;

id!(NodeId);
id!(TableId);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    /// It follows the plain firing rules.
    Term(TermId),
    /// Of a process that has been compressed.
    Row(TableId, StateId),
}

#[derive(Default)]
pub struct Graph {
    nodes: IndexSet<Node, FxBuildHasher>,
    tables: Vec<Lts>,
}

#[derive(IntoPyObject)]
pub struct Root {
    node: u32,
    name: Option<String>,
    /// Whether the process is a normal form. Its graph still has hidden steps, for acceptances and divergence.
    is_normal: bool,
}

/// An event as it was before any hiding, whether it is hidden, and the target.
pub type Transition = (String, bool, u32);

/// A component's name, where it is, and what it offers.
pub type Part = (String, String, Vec<String>);

impl Graph {
    fn number(&mut self, node: Node) -> NodeId {
        NodeId::new(self.nodes.insert_full(node).0)
    }

    pub fn node(&mut self, state: TermId) -> NodeId {
        self.number(Node::Term(state))
    }

    /// Without a model, the process is left as it is written.
    pub fn root(
        &mut self,
        session: &Session,
        state: TermId,
        model: Option<Model>,
        budget: &Budget,
    ) -> Result<Root, Halt> {
        if let Some(error) = session.error_in(state, &[]) {
            return Err(error.into());
        }
        let is_normal = model.is_some_and(|model| !model.is_finer_than_failures())
            && matches!(
                session.processes().terms[state].operator,
                Operator::Compress(Compression::Normal | Compression::Lazynorm)
            );
        let table = model.map(|model| compressed(session, state, model, budget)).transpose()?.flatten();
        let node = match table {
            Some(table) => {
                self.tables.push(table);
                self.number(Node::Row(TableId::new(self.tables.len() - 1), Lts::INITIAL))
            }
            None => self.node(state),
        };
        Ok(Root { node: node.0, name: full_name(session, state), is_normal })
    }

    pub fn transitions(&mut self, session: &Session, node: NodeId) -> Result<Vec<Transition>, Halt> {
        let mut found = Vec::new();
        match self.nodes[node.index()] {
            Node::Term(state) => {
                for step in session.choices(state)? {
                    let target = session.processes_mut().target(state, &step)?;
                    found.push((step.shown, step.event == Event::TAU, Node::Term(target)));
                }
            }
            Node::Row(table, state) => {
                let edges = self.tables[table.index()].edges(state).iter();
                found.extend(edges.map(|edge| (edge.event, edge.is_hidden(), Node::Row(table, edge.target))));
                let definitions = &session.processes().definitions;
                found.sort_by(|a, b| a.1.cmp(&b.1).then_with(|| definitions.compare_events(a.0, b.0)));
            }
        }
        let told = |(event, is_hidden, target)| (session.name(event), is_hidden, self.number(target).0);
        Ok(found.into_iter().map(told).collect())
    }

    pub fn name(&self, session: &Session, node: NodeId) -> Option<String> {
        match self.nodes[node.index()] {
            Node::Term(state) => full_name(session, state),
            Node::Row(..) => None,
        }
    }

    /// At least the events that can ever happen, and τ first if there may be one. The states are not visited.
    pub fn alphabet(&self, session: &Session, node: NodeId, budget: &Budget) -> Result<Vec<String>, Halt> {
        let events = match self.nodes[node.index()] {
            Node::Term(state) => {
                events_of(session, &session.compile(state, Model::Failures, 0, budget)?.network)?
            }
            Node::Row(table, _) => self.tables[table.index()].events(),
        };
        let hidden = events.contains(&Event::TAU).then(|| session.name(Event::TAU));
        Ok(hidden.into_iter().chain(session.names(events)).collect())
    }

    pub fn components(&self, session: &Session, start: NodeId, path: &[usize]) -> Result<Vec<Part>, Halt> {
        let Node::Term(mut state) = self.nodes[start.index()] else { return Ok(Vec::new()) };
        let mut tracker = Tracker::new(session, state);
        for &position in path {
            let step = &session.choices(state)?[position];
            let target = session.processes_mut().target(state, step)?;
            tracker.follow(state, step, target)?;
            state = target;
        }
        let running = tracker.finish()?.into_iter().filter_map(|each| Some((each.name, each.end?)));
        Ok(running.map(|(name, end)| (name, whereabouts(&end), end.offers)).collect())
    }
}

/// Programs tell states apart by their names, so none is cut short.
fn full_name(session: &Session, state: TermId) -> Option<String> {
    let processes = &mut *session.processes_mut();
    let usual = std::mem::replace(&mut processes.definitions.call_width, usize::MAX);
    let name = state_name(processes, state);
    processes.definitions.call_width = usual;
    name
}

/// The graph of a process in which a compression is running. `None` if it is better explored on demand.
fn compressed(session: &Session, state: TermId, model: Model, budget: &Budget) -> Result<Option<Lts>, Halt> {
    let term = session.processes().terms[state].clone();
    match term.operator {
        Operator::Compress(Compression::Lazynorm | Compression::Lazyenumerate) => return Ok(None),
        Operator::Compress(method) if !model.is_finer_than_failures() => {
            let whole = session.tabulate(term.operands[0], budget)?;
            budget.enter(Phase::Compressing);
            return Ok(Some(method.apply(&whole, model, budget)?));
        }
        _ => {}
    }
    let has_compression = {
        let processes = session.processes();
        let is_compressed = |part: TermId| matches!(processes.terms[part].operator, Operator::Compress(_));
        processes.sequential_parts(state, |part| !is_compressed(part)).into_iter().any(is_compressed)
    };
    if !has_compression {
        return Ok(None);
    }
    let network = session.compile(state, model, TABLE_LIMIT, budget)?.network;
    let mut graph = session.graph_of(&network, budget)?;
    // Only a term can say what its error is.
    let is_whole = graph.tabulate(TABLE_LIMIT)? && !graph.table().events().contains(&Event::FAULT);
    Ok(is_whole.then(|| graph.into_table()))
}

/// The events of a network's rules, with the members of each class in place of the class.
fn events_of(session: &Session, network: &Network) -> Result<Vec<Event>, Halt> {
    let horizon = network.components.iter().find_map(|component| match component.machine.origin {
        Origin::Program { horizon, .. } => Some(horizon),
        _ => None,
    });
    let evaluator = &mut session.processes_mut().definitions;
    let mut events = Vec::from_iter(network.can_do(Event::TAU).then_some(Event::TAU));
    for label in network.visible_events() {
        let Some(horizon) = horizon.filter(|_| label.is_named() && evaluator.is_class(label)) else {
            events.push(label);
            continue;
        };
        let completions = evaluator.completions(evaluator.event_value(label).clone());
        let completions = evaluator.intern_event_set(&completions)?;
        let members = evaluator.members(completions, ALPHABET_LIMIT)?.ok_or_else(|| {
            let channel = evaluator.event_name(label);
            Diagnostic::new(format!("the alphabet has more than {ALPHABET_LIMIT} events of {channel}"))
        })?;
        events.extend(members.iter().filter(|&&event| evaluator.label(event, horizon) == Some(label)));
    }
    Ok(events)
}
