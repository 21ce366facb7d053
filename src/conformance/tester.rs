//! Makes offers to a system, and judges every answer. No other code finds a failure, so each one has really happened.

use crate::budget::{Budget, Spent};
use crate::event::{Event, Model};
use crate::lts::normal::{Node, NodeId, Normaliser};
use crate::network::graph::NetworkGraph;
use crate::process::{Halt, TermId};
use crate::report::counterexample::sequence;
use crate::session::Session;

pub trait System {
    fn reset(&mut self) -> Result<(), Halt>;

    /// The one of them that it has performed, unless it refuses them all.
    fn offer(&mut self, events: &[Event]) -> Result<Option<Event>, Halt>;
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub trace: Vec<Event>,
    /// Where the trace leads the specification.
    pub node: NodeId,
    pub offered: Vec<Event>,
    pub performed: Option<Event>,
}

/// Why testing does not go on.
#[derive(Debug)]
pub enum Stop {
    Failed(Failure),
    Halted(Halt),
    OutOfOffers,
    /// The system has refused this trace, or something after it, and has also accepted it.
    Inconsistent(Vec<Event>),
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Self {
        Stop::Halted(halt)
    }
}

impl From<Spent> for Stop {
    fn from(spent: Spent) -> Self {
        Stop::Halted(spent.into())
    }
}

/// Its normal form, on demand.
pub struct Specification<'a, 's> {
    pub session: &'a Session<'s>,
    pub model: Model,
    pub budget: &'a Budget,
    start: TermId,
    normal: Normaliser<NetworkGraph<'a>>,
}

impl<'a, 's> Specification<'a, 's> {
    pub fn new(
        session: &'a Session<'s>,
        start: TermId,
        model: Model,
        budget: &'a Budget,
    ) -> Result<Self, Halt> {
        let network = session.compile(start, model, u64::MAX, budget)?.network;
        let normal = Normaliser::new(session.graph_of(&network, budget)?, model, budget.clone());
        Ok(Specification { session, model, budget, start, normal })
    }

    /// The node may offer [`Event::FAULT`].
    pub fn expand(&mut self, node: NodeId) -> Result<&Node, Halt> {
        self.normal.expand(node)
    }

    /// For a node that the trace leads to.
    pub fn node_after(&mut self, node: NodeId, trace: &[Event]) -> Result<&Node, Halt> {
        if self.normal.expand(node)?.after(Event::FAULT).is_some() {
            return Err(self.session.error_after(self.start, trace, self.budget)?.into());
        }
        self.normal.expand(node)
    }

    /// Those that have been met.
    pub fn node_count(&self) -> usize {
        self.normal.node_count()
    }
}

pub struct Tester<'t, 'a, 's> {
    pub specification: &'t mut Specification<'a, 's>,
    system: &'t mut dyn System,
    /// Sorted.
    alphabet: Vec<Event>,
    trace: Vec<Event>,
    node: NodeId,
    pub runs: u64,
    pub offers: u64,
    pub most_offers: u64,
}

impl<'t, 'a, 's> Tester<'t, 'a, 's> {
    pub fn new(
        specification: &'t mut Specification<'a, 's>,
        system: &'t mut dyn System,
        alphabet: Vec<Event>,
    ) -> Self {
        Tester {
            specification,
            system,
            alphabet,
            trace: Vec::new(),
            node: NodeId::INITIAL,
            runs: 0,
            offers: 0,
            most_offers: u64::MAX,
        }
    }

    /// Where the specification is.
    pub fn node(&mut self) -> Result<(NodeId, &Node), Halt> {
        Ok((self.node, self.specification.node_after(self.node, &self.trace)?))
    }

    /// Starts a new run, and says whether the system has then performed the whole trace.
    pub fn reach(&mut self, trace: &[Event]) -> Result<bool, Stop> {
        self.system.reset().map_err(|halt| self.placed(halt))?;
        self.runs += 1;
        self.trace.clear();
        self.node = NodeId::INITIAL;
        Ok(self.extend(trace)? == trace.len())
    }

    /// Offers the events one by one, and counts those that are performed before the first refusal.
    pub fn extend(&mut self, events: &[Event]) -> Result<usize, Stop> {
        for (count, &event) in events.iter().enumerate() {
            if self.offer(&[event])?.is_none() {
                return Ok(count);
            }
        }
        Ok(events.len())
    }

    pub fn offer(&mut self, events: &[Event]) -> Result<Option<Event>, Stop> {
        self.specification.budget.poll()?;
        if self.offers >= self.most_offers {
            return Err(Stop::OutOfOffers);
        }
        let mut performed = None;
        if !events.is_empty() {
            self.offers += 1;
            performed = self.system.offer(events).map_err(|halt| self.placed(halt))?;
        }
        let sees_refusals = self.specification.model != Model::Traces;
        let node = self.node()?.1;
        let avoids =
            |acceptance: &Vec<Event>| events.iter().all(|event| acceptance.binary_search(event).is_err());
        match performed.map(|event| node.after(event)) {
            Some(Some(next)) => {
                self.trace.extend(performed);
                self.node = next;
            }
            None if !sees_refusals || node.acceptances.iter().any(avoids) => {}
            _ => {
                let failure = Failure {
                    trace: self.trace.clone(),
                    node: self.node,
                    offered: events.to_vec(),
                    performed,
                };
                return Err(Stop::Failed(failure));
            }
        }
        Ok(performed)
    }

    /// For a specification that is too large for all its events to be known from the start.
    pub fn extend_alphabet(&mut self, events: &[Event]) {
        for &event in events {
            if let Err(position) = self.alphabet.binary_search(&event) {
                self.alphabet.insert(position, event);
            }
        }
    }

    /// The alphabet without some events.
    pub fn all_but(&self, events: &[Event]) -> Vec<Event> {
        let mut events = events.to_vec();
        events.sort_unstable();
        self.alphabet.iter().copied().filter(|event| events.binary_search(event).is_err()).collect()
    }

    pub fn show(&self, trace: &[Event]) -> String {
        sequence(&Vec::from_iter(trace.iter().map(|&event| self.specification.session.name(event))))
    }

    fn placed(&self, halt: Halt) -> Halt {
        if self.runs == 0 {
            halt
        } else {
            halt.noted(|| format!("after the trace {}", self.show(&self.trace)))
        }
    }
}
