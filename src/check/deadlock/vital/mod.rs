//! Vital channels: whenever only inputs can happen, each reader of a vital channel offers all of its events.

mod readers;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::subject::Subject;
use super::wiring::Wiring;
use crate::budget::{Phase, Spent};
use crate::check::{Job, Stop, Violation};
use crate::cspm::eval::Evaluator;
use crate::cspm::program::ExprId;
use crate::deadlock::flatten::plain_rules;
use crate::deadlock::net::Net;
use crate::diagnostic::Diagnostic;
use crate::event::Event;
use crate::lts::StateId;
use crate::network::compile::Compiled;
use crate::network::expander::{Expander, Field, Moves};
use crate::network::lift::Path;
use crate::network::{ComponentId, Network, Party, Rule};
use crate::process::{Definitions, Halt};
use crate::search::{Batch, Options, Search, Space};
use readers::{Duties, Ends, Pieces, Readers, refused};

const EVENT_LIMIT: usize = 1 << 20;

pub struct Vital {
    pub inputs: Rc<FxHashSet<Event>>,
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
}

impl Job<'_, '_> {
    pub(super) fn vital(
        &mut self,
        network: &Network,
        rules: &[Rule],
        wiring: Option<&Wiring>,
        names: &[String],
        vital: ExprId,
        inputs: Option<ExprId>,
    ) -> Result<Vital, Stop> {
        let wiring = wiring.ok_or_else(|| {
            Diagnostic::new("--vital needs a process that is one fixed network")
                .help("name the parallel composition itself")
        })?;
        let mut processes = self.checker.processes.borrow_mut();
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
            self.budget.poll()?;
            let mut is_hidden = !parties.is_empty();
            for party in parties {
                is_hidden = is_hidden && wiring.hides(&mut processes, party, event)?;
            }
            blocked.push((event, !is_hidden && processes.contains(input_set, event)?));
        }
        for (number, component) in network.components.iter().enumerate().filter(|_| !blocked.is_empty()) {
            self.budget.poll()?;
            for own in component.lts().events().into_iter().filter(|event| event.is_named()) {
                let component = ComponentId::new(number);
                for shown in wiring.outer_names(&mut processes, component, own)? {
                    ends.add_offer(shown, Party { component, event: own });
                }
            }
        }
        drop(processes);
        if let Some((real, vital)) = self.local.real.as_ref().filter(|real| real.0.start == network.start) {
            return self.inherited(real, vital, network, Rc::new(inputs), ends);
        }
        let Readers { duties, guesses, unread, ignored } =
            ends.readers(network, &inputs, &blocked, |event| {
                pieces(&self.checker.processes.borrow().definitions, event)
            });
        for (event, readers) in guesses {
            let readers: Vec<&str> = readers.iter().map(|reader| names[reader.index()].as_str()).collect();
            let event = self.checker.name(event);
            self.remarks.note(format!("the reader of {event} is taken to be {}", readers.join(" and ")));
        }
        if let Some(event) = ignored {
            self.remarks.note(format!(
                "vital events that no component offers to another, such as {}, are left out",
                self.checker.name(event)
            ));
        }
        Ok(Vital { inputs: Rc::new(inputs), readers: duties, unread, doubtful: BTreeSet::new(), ends })
    }

    /// Templates must not change who reads what, so that is settled before they stand in.
    pub(super) fn find_real_readers(&mut self, vital: ExprId, inputs: Option<ExprId>) -> Result<(), Stop> {
        let Compiled { network, shape, .. } = self.flattened(self.process, true)?;
        if let (Some(wiring), Some(mut rules)) =
            (Wiring::new(&shape, &network), plain_rules(&network, self.budget)?)
        {
            for rule in &mut rules {
                rule.parties.sort_unstable();
            }
            let names = self.component_names(self.process, &shape, &network);
            let vital = self.vital(&network, &rules, Some(&wiring), &names, vital, inputs)?;
            self.local.real = Some((network, vital));
        }
        Ok(())
    }

    /// Each real reader's duties, passed on to the template that stands in for it.
    fn inherited(
        &self,
        real: &Network,
        vital: &Vital,
        network: &Network,
        inputs: Rc<FxHashSet<Event>>,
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
        for (&reader, duties) in &vital.readers {
            let holder = holder_of(reader);
            for (&event, names) in duties {
                // A template says only that the part offers the event, and not which of its components does.
                if vital.ends.rivals(event, reader).any(|rival| holder_of(rival) == holder) {
                    let event = self.checker.name(event);
                    return Err(Stop::Unproved(format!(
                        "an abstracted part has several components that offer {event}; abstract them separately"
                    )));
                }
                let reads =
                    |other| vital.readers.get(&other).is_some_and(|duties| duties.contains_key(&event));
                if vital.ends.offerers(event).any(|other| holder_of(other) == holder && !reads(other)) {
                    doubtful.insert(holder);
                }
                let own = ends.own(event, holder);
                if own.is_empty() && !names.is_empty() {
                    let event = self.checker.name(event);
                    return Err(Diagnostic::new(format!(
                        "the vital event {event} is inside an abstracted part"
                    ))
                    .help("abstract the two ends of its channel separately")
                    .into());
                }
                readers.entry(holder).or_default().insert(event, own);
            }
        }
        Ok(Vital { inputs, readers, unread: vital.unread, doubtful, ends })
    }

    pub(super) fn starvation(
        &self,
        subject: &Subject,
        vital: &Vital,
        last: &[StateId],
    ) -> Result<Violation, Stop> {
        let mut fault = Stop::Unconfirmed("no vital event is refused");
        for (reader, duties) in &vital.readers {
            let lts = subject.network.components[reader.index()].lts();
            match refused(lts, last[reader.index()], duties) {
                Some(_) if vital.doubtful.contains(reader) => fault = Stop::NotLifted,
                Some(event) => {
                    let reader = Some(subject.names[reader.index()].clone());
                    return Ok(Violation::Starvation { reader, event: self.checker.name(event) });
                }
                None => {}
            }
        }
        let event = vital.unread.ok_or(fault)?;
        Ok(Violation::Starvation { reader: None, event: self.checker.name(event) })
    }

    pub(super) fn search_for_starvation(&mut self, subject: &Subject) -> Result<(), Stop> {
        let (Some(vital), settings) = (&subject.vital, &self.checker.settings) else { return Ok(()) };
        self.budget.enter(Phase::Searching);
        let expander = Expander::new(&subject.network, 0, &settings.thresholds, self.budget)?;
        let refusing = |(reader, duties): (&ComponentId, &Duties)| {
            let lts = subject.network.components[reader.index()].lts();
            (
                expander.layout.fields[reader.index()],
                lts.states().map(|state| refused(lts, state, duties).is_some()).collect(),
            )
        };
        let space = Starving {
            expander: &expander,
            inputs: &vital.inputs,
            readers: vital.unread.is_none().then(|| vital.readers.iter().map(refusing).collect()),
        };
        let options = Options { spill: settings.spill.clone(), ..Options::new(settings.threads) };
        let mut search = Search::new(expander.layout.bits, &expander.initial(), &options, self.budget)?;
        let mut flagged = Vec::new();
        while flagged.is_empty() && !search.is_done() {
            flagged = search.advance(&space)?;
            (self.outcome.states, self.outcome.transitions, self.outcome.depth) =
                (search.states(), search.transitions(), search.depth());
        }
        let Some(state) = flagged.get(..expander.layout.words) else { return Ok(()) };
        let states: Vec<Vec<u64>> = search
            .path_to(&space, state, search.depth() - 1)?
            .chunks_exact(state.len())
            .map(<[u64]>::to_vec)
            .collect();
        let mut moves = Moves::default();
        let mut event_between = |pair: &[Vec<u64>]| {
            expander.expand(&pair[0], &mut moves);
            moves.iter(state.len()).find(|step| *step.1 == *pair[1]).map(|step| step.0)
        };
        let events: Vec<Event> = states
            .windows(2)
            .map(&mut event_between)
            .collect::<Option<_>>()
            .ok_or(Stop::Unconfirmed("a step of the path was lost"))?;
        if event_between(&[state.to_vec(), state.to_vec()]).is_some() && moves.events.contains(&Event::FAULT)
        {
            return Err(match subject.network.is_partial() {
                true => Stop::Unproved("a component has more states than can be listed".to_owned()),
                false => self
                    .checker
                    .error_after(
                        subject.process,
                        &Vec::from_iter(events.into_iter().filter(|&event| event != Event::TAU)),
                        self.budget,
                    )?
                    .into(),
            });
        }
        let last: Vec<StateId> = expander.layout.fields.iter().map(|field| field.state(state)).collect();
        self.confirm_path(
            subject,
            &expander,
            Path { rests: vec![events.len()], states, events, spins: false },
            &last,
        )
    }
}

struct Starving<'a> {
    expander: &'a Expander<'static>,
    inputs: &'a FxHashSet<Event>,
    /// Each reader, with the states in which it refuses. `None` if some vital event is always refused.
    readers: Option<Vec<(Field, Vec<bool>)>>,
}

impl Space for Starving<'_> {
    fn check(&self) -> Result<(), Spent> {
        match self.expander.check() {
            Err(Halt::Spent(spent)) => Err(spent),
            _ => Ok(()),
        }
    }

    fn expand(&self, states: &[u64], out: &mut Batch) {
        let mut moves = Moves::default();
        let words = self.expander.layout.words;
        self.expander.expand(states, &mut moves);
        for (state, range) in states.chunks_exact(words).zip(moves.ranges()) {
            let events = &moves.events[range];
            let refuses = || {
                self.readers.as_ref().is_none_or(|readers| {
                    readers.iter().any(|(field, refuses)| refuses[field.get(state) as usize])
                })
            };
            if events.contains(&Event::FAULT)
                || events.iter().all(|event| self.inputs.contains(event)) && refuses()
            {
                out.flagged.extend_from_slice(state);
            }
        }
        out.transitions += moves.events.len() as u64;
        out.successors.extend(moves.iter(words).filter(|step| step.0 != Event::TICK).flat_map(|step| step.1));
    }
}
