//! Vital channels: whenever only inputs can happen, each reader of a vital channel offers all of its events.

mod readers;
mod search;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashSet;

pub use search::Starvation;

use super::methods::net::Net;
use super::subject::Parts;
use crate::check::{Problem, Stop};
use crate::cspm::eval::Evaluator;
use crate::cspm::program::ExprId;
use crate::diagnostic::Diagnostic;
use crate::event::Event;
use crate::lts::StateId;
use crate::network::compile::Remarks;
use crate::network::{ComponentId, Network, Party};
use crate::outcome::Violation;
use crate::process::Definitions;
use crate::session::Session;
use readers::{Duties, Ends, Pieces, Readers, refused};

const EVENT_LIMIT: usize = 1 << 20;

pub struct Vital {
    pub inputs: Arc<FxHashSet<Event>>,
    readers: BTreeMap<ComponentId, Duties>,
    /// A vital event that its reader never offers.
    unread: Option<Event>,
    /// The templates that stand for a reader and for its partner, whose refusal may be the partner's.
    doubtful: BTreeSet<ComponentId>,
    ends: Ends,
}

fn pieces(evaluator: &Evaluator, event: Event) -> Pieces {
    evaluator.written_pieces(evaluator.event_value(event))
}

impl Vital {
    /// `None` if every quiescent state breaks the property.
    pub fn suspects(&self, network: &Network, net: &Net) -> Option<Vec<(ComponentId, StateId)>> {
        let refusing = self.readers.iter().flat_map(|(&reader, duties)| {
            let lts = network.components[reader.index()].lts();
            let node = &net[reader];
            node.lts
                .states()
                .filter(move |state| refused(lts, node.origins[state.index()], duties).is_some())
                .map(move |state| (reader, state))
        });
        self.unread.is_none().then(|| refusing.collect())
    }

    /// `real` is the network before abstraction, whose readers the templates inherit.
    pub fn new(
        problem: Problem,
        parts: &Parts,
        vital: ExprId,
        inputs: Option<ExprId>,
        real: Option<&(Parts, Vital)>,
        remarks: &mut Remarks,
    ) -> Result<Vital, Stop> {
        let Problem { session, budget, .. } = problem;
        let Parts { network, rules, wiring, names, .. } = parts;
        let wiring = wiring.as_ref().ok_or_else(|| {
            Diagnostic::new("--vital needs a process that is one fixed network")
                .help("name the parallel composition itself")
        })?;
        let mut processes = session.processes_mut();
        let set = processes.definitions.event_set(vital)?;
        let members = processes.definitions.members(set, EVENT_LIMIT)?.filter(|members| !members.is_empty());
        let members = members
            .ok_or_else(|| Diagnostic::new(format!("--vital needs between 1 and {EVENT_LIMIT} events")))?;
        let input_set = inputs.map_or(Ok(set), |inputs| processes.definitions.event_set(inputs))?;
        let mut inputs = FxHashSet::default();
        let mut ends = Ends::default();
        for rule in rules {
            inputs.extend(processes.contains(input_set, rule.event)?.then_some(rule.event));
            for (_, shown) in
                wiring.labels(&mut processes, rule)?.into_iter().filter(|label| label.0 == rule.event)
            {
                if processes.contains(set, shown)? {
                    ends.add_rule(shown, rule);
                }
            }
        }
        if ends.is_empty() {
            return Err(Diagnostic::new("no component takes part in a vital event")
                .help("events that are hidden inside one component, or one abstracted part, cannot be vital")
                .into());
        }
        // An event that never happens still counts: its writer may be waiting to send it.
        let never: Vec<Event> = members.iter().copied().filter(|&event| !ends.has_rule(event)).collect();
        let likely_parties = ends.likely_parties(&never, |event| pieces(&processes.definitions, event));
        let mut blocked = Vec::new();
        for (event, parties) in never.into_iter().zip(likely_parties) {
            budget.poll()?;
            let mut is_hidden = !parties.is_empty();
            for party in parties {
                is_hidden = is_hidden && wiring.hides(&mut processes, party, event)?;
            }
            blocked.push((event, !is_hidden && processes.contains(input_set, event)?));
        }
        for (number, component) in network.components.iter().enumerate().filter(|_| !blocked.is_empty()) {
            budget.poll()?;
            for own in component.lts().events().into_iter().filter(|event| event.is_named()) {
                let component = ComponentId::new(number);
                for shown in wiring.outer_names(&mut processes, component, own)? {
                    ends.add_offer(shown, Party { component, event: own });
                }
            }
        }
        drop(processes);
        if let Some((real, vital)) = real.filter(|real| real.0.network.start == network.start) {
            return vital.inherited(session, &real.network, network, Arc::new(inputs), ends);
        }
        let Readers { duties, guesses, unread, ignored } =
            ends.readers(network, &inputs, &blocked, |event| pieces(&session.processes().definitions, event));
        for (event, readers) in guesses {
            let readers: Vec<&str> = readers.iter().map(|reader| names[reader.index()].as_str()).collect();
            let event = session.name(event);
            remarks.note(format!("the reader of {event} is taken to be {}", readers.join(" and ")));
        }
        if let Some(event) = ignored {
            remarks.note(format!(
                "vital events that no component offers to another, such as {}, are left out",
                session.name(event)
            ));
        }
        Ok(Vital { inputs: Arc::new(inputs), readers: duties, unread, doubtful: BTreeSet::new(), ends })
    }

    /// Each real reader's duties, passed on to the template that stands in for it.
    fn inherited(
        &self,
        session: &Session,
        real: &Network,
        network: &Network,
        inputs: Arc<FxHashSet<Event>>,
        ends: Ends,
    ) -> Result<Vital, Stop> {
        let mut holders = vec![ComponentId::new(0); network.start.len()];
        for (number, component) in network.components.iter().enumerate() {
            for leaf in &component.leaves {
                holders[leaf.index()] = ComponentId::new(number);
            }
        }
        let mut readers: BTreeMap<ComponentId, Duties> = BTreeMap::new();
        let mut doubtful = BTreeSet::new();
        let holder_of =
            |component: ComponentId| holders[real.components[component.index()].leaves[0].index()];
        for (&reader, duties) in &self.readers {
            let holder = holder_of(reader);
            for (&event, names) in duties {
                // A template says only that the part offers the event, and not which of its components does.
                if self.ends.rivals(event, reader).any(|rival| holder_of(rival) == holder) {
                    let event = session.name(event);
                    return Err(Stop::Unproved(format!(
                        "an abstracted part has several components that offer {event}; abstract them separately"
                    )));
                }
                let reads =
                    |other| self.readers.get(&other).is_some_and(|duties| duties.contains_key(&event));
                if self.ends.offerers(event).any(|other| holder_of(other) == holder && !reads(other)) {
                    doubtful.insert(holder);
                }
                let own = ends.own(event, holder);
                if own.is_empty() && !names.is_empty() {
                    let event = session.name(event);
                    return Err(Diagnostic::new(format!(
                        "the vital event {event} is inside an abstracted part"
                    ))
                    .help("abstract the two ends of its channel separately")
                    .into());
                }
                readers.entry(holder).or_default().insert(event, own);
            }
        }
        Ok(Vital { inputs, readers, unread: self.unread, doubtful, ends })
    }

    pub fn starvation(&self, session: &Session, parts: &Parts, last: &[StateId]) -> Result<Violation, Stop> {
        let mut fault = Stop::Unconfirmed("no vital event is refused");
        for (reader, duties) in &self.readers {
            let lts = parts.network.components[reader.index()].lts();
            match refused(lts, last[reader.index()], duties) {
                Some(_) if self.doubtful.contains(reader) => fault = Stop::NotLifted,
                Some(event) => {
                    let reader = Some(parts.names[reader.index()].clone());
                    return Ok(Violation::Starvation { reader, event: session.name(event) });
                }
                None => {}
            }
        }
        let event = self.unread.ok_or(fault)?;
        Ok(Violation::Starvation { reader: None, event: session.name(event) })
    }
}
