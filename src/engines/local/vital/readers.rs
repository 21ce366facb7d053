//! Who reads a vital channel? CSP's events have no direction, so inside a network it has to be inferred.
#![expect(clippy::mutable_key_type, reason = "the cells in a value are caches, which its order ignores")]

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cspm::eval::Value;
use crate::event::Event;
use crate::lts::{Lts, StateId};
use crate::network::{ComponentId, Network, Party, Rule};

/// The channel and the values that an event is written with.
pub type Pieces = Vec<Value>;

/// For each vital event, a component's own names for it.
pub type Duties = BTreeMap<Event, BTreeSet<Event>>;

pub fn refused(lts: &Lts, state: StateId, duties: &Duties) -> Option<Event> {
    duties
        .iter()
        .find(|(_, own)| own.iter().all(|&event| lts.after(state, event).is_empty()))
        .map(|entry| *entry.0)
}

/// The components at which vital events end.
#[derive(Default)]
pub struct Ends {
    /// The sets of components that perform an event together.
    parties: BTreeMap<Event, BTreeSet<Vec<ComponentId>>>,
    /// Who offers an event, whether or not it can happen, and under which names.
    offers: FxHashMap<Event, BTreeMap<ComponentId, BTreeSet<Event>>>,
}

#[derive(Default)]
pub struct Readers {
    pub duties: BTreeMap<ComponentId, Duties>,
    /// An event of each internal channel, with the readers inferred for it.
    pub guesses: Vec<(Event, Vec<ComponentId>)>,
    /// An input that can never happen.
    pub unread: Option<Event>,
    /// An event that is no input, and that nobody offers.
    pub ignored: Option<Event>,
}

/// Events of one channel that the same components share, each with its pieces.
struct Link {
    parties: Vec<ComponentId>,
    events: Vec<(Event, Pieces)>,
}

fn shared_length(one: &Pieces, other: &Pieces) -> usize {
    one.iter().zip(other).take_while(|(one, other)| one == other).count()
}

impl Ends {
    pub fn add_rule(&mut self, shown: Event, rule: &Rule) {
        let parties = rule.parties.iter().map(|party| party.component).collect();
        self.parties.entry(shown).or_default().insert(parties);
        for &party in &rule.parties {
            self.add_offer(shown, party);
        }
    }

    pub fn add_offer(&mut self, shown: Event, party: Party) {
        self.offers.entry(shown).or_default().entry(party.component).or_default().insert(party.event);
    }

    pub fn is_empty(&self) -> bool {
        self.parties.is_empty()
    }

    pub fn has_rule(&self, event: Event) -> bool {
        self.parties.contains_key(&event)
    }

    /// For each of the events, the components that perform those of its channel which are most like it.
    pub fn likely_parties(
        &self,
        events: &[Event],
        pieces: impl Fn(Event) -> Pieces,
    ) -> Vec<BTreeSet<ComponentId>> {
        let known: BTreeMap<Pieces, Event> =
            self.parties.keys().map(|&event| (pieces(event), event)).collect();
        let likely = |&event: &Event| {
            let own = pieces(event);
            let neighbours = [known.range(..own.clone()).next_back(), known.range(own.clone()..).next()];
            let likeness = |neighbour: &(&Pieces, &Event)| shared_length(neighbour.0, &own);
            let best = neighbours.iter().flatten().map(likeness).max().unwrap_or(0).max(1);
            let nearest = neighbours.iter().flatten().filter(|neighbour| likeness(neighbour) == best);
            nearest.flat_map(|neighbour| self.parties[neighbour.1].iter().flatten().copied()).collect()
        };
        events.iter().map(likely).collect()
    }

    /// The components that can offer the event without the reader.
    pub fn rivals(&self, event: Event, reader: ComponentId) -> impl Iterator<Item = ComponentId> {
        let sets = self.parties.get(&event);
        let goes_with_reader = move |other: &ComponentId| {
            let mut own = sets.into_iter().flatten().filter(|parties| parties.contains(other)).peekable();
            own.peek().is_some() && own.all(|parties| parties.contains(&reader))
        };
        self.offerers(event).filter(move |other| *other != reader && !goes_with_reader(other))
    }

    pub fn offerers(&self, event: Event) -> impl Iterator<Item = ComponentId> {
        self.offers.get(&event).into_iter().flat_map(BTreeMap::keys).copied()
    }

    /// `blocked` has the vital events without a rule, and whether each is an input that is not hidden.
    pub fn readers(
        &self,
        network: &Network,
        inputs: &FxHashSet<Event>,
        blocked: &[(Event, bool)],
        pieces: impl Fn(Event) -> Pieces,
    ) -> Readers {
        let mut readers = Readers::default();
        let mut channels: BTreeMap<Value, BTreeMap<Vec<ComponentId>, Vec<_>>> = BTreeMap::new();
        for (&event, sets) in &self.parties {
            if inputs.contains(&event) {
                // All who take part in an input read it.
                for &reader in sets.iter().flatten() {
                    readers.duties.entry(reader).or_default().insert(event, self.own(event, reader));
                }
                continue;
            }
            let fields = pieces(event);
            for parties in sets {
                let links = channels.entry(fields[0].clone()).or_default();
                links.entry(parties.clone()).or_default().push((event, fields.clone()));
            }
        }
        for &(event, is_input) in blocked {
            let fields = pieces(event);
            if is_input {
                readers.unread.get_or_insert(event);
                continue;
            }
            let Some(offers) = self.offers.get(&event) else {
                readers.ignored.get_or_insert(event);
                continue;
            };
            // It belongs to the link whose events are named most like it.
            let links = channels.entry(fields[0].clone()).or_default();
            let likeness = |other: &(Event, Pieces)| shared_length(&other.1, &fields);
            let parties = links
                .iter()
                .filter(|link| link.0.iter().any(|party| offers.contains_key(party)))
                .max_by_key(|link| link.1.iter().map(likeness).max())
                .map_or_else(|| offers.keys().copied().collect(), |link| link.0.clone());
            links.entry(parties).or_default().push((event, fields));
        }
        for links in channels.into_values() {
            let first = readers.guesses.len();
            for (parties, events) in links {
                self.infer(network, Link { parties, events }, 1, &mut readers);
            }
            // An array of channels would repeat the same news for each index.
            readers.guesses.truncate(first + 4);
        }
        readers
    }

    pub fn own(&self, event: Event, component: ComponentId) -> BTreeSet<Event> {
        self.offers.get(&event).and_then(|offers| offers.get(&component)).cloned().unwrap_or_default()
    }

    /// The reader is the end that takes any value. Failing that, it is the one that is ready at the start.
    fn infer(&self, network: &Network, link: Link, field: usize, readers: &mut Readers) {
        let rate = |&party: &ComponentId| {
            let duties: Duties =
                link.events.iter().map(|&(event, _)| (event, self.own(event, party))).collect();
            let lts = network.components[party.index()].lts();
            let offers_some =
                |state: &StateId| duties.values().flatten().any(|&own| !lts.after(*state, own).is_empty());
            let takes_any =
                lts.states().filter(offers_some).all(|state| refused(lts, state, &duties).is_none());
            ((takes_any, offers_some(&Lts::INITIAL)), party, duties)
        };
        let mut ends: Vec<_> = link.parties.iter().map(rate).collect();
        let best = ends.iter().map(|end| end.0).max().unwrap_or_default();
        // If nobody takes all of `c`, then `c.0` and `c.1` may be channels of their own, even in opposite directions.
        if !best.0 && link.events.iter().all(|event| event.1.len() > field + 1) {
            let mut parts: BTreeMap<Value, Vec<_>> = BTreeMap::new();
            for event in link.events {
                parts.entry(event.1[field].clone()).or_default().push(event);
            }
            for events in parts.into_values() {
                self.infer(network, Link { parties: link.parties.clone(), events }, field + 1, readers);
            }
            return;
        }
        ends.retain(|end| end.0 == best);
        readers.guesses.push((link.events[0].0, ends.iter().map(|end| end.1).collect()));
        for (_, reader, duties) in ends {
            readers.duties.entry(reader).or_default().extend(duties);
        }
    }
}
