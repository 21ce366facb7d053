//! A compiled network as a [`Net`]. Events that a component cannot tell apart become one action, so that
//! data which is only passed on, or a server's thousand alike clients, cost nothing.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::net::{Net, Role, Rule, graph_of_actions};
use crate::budget::{Budget, Spent};
use crate::event::Event;
use crate::lts::{Lts, StateId};
use crate::network::{self, ComponentId, Network, Party, Rider};

type Edges = Vec<(StateId, StateId)>;

/// What a rule does to one component.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Effect {
    Move(Event),
    /// It must offer the event, and stays as it is.
    Stay(Event),
    /// It starts again, if it offers the event.
    Reset(Option<Event>),
}

struct Actions {
    states: usize,
    by_event: FxHashMap<Event, Edges>,
    known: FxHashMap<Effect, Event>,
    edges: IndexSet<Edges, FxBuildHasher>,
}

impl Actions {
    fn new(lts: &Lts) -> Actions {
        let mut by_event: FxHashMap<Event, Edges> = FxHashMap::default();
        for state in lts.states() {
            for edge in lts.edges(state) {
                by_event.entry(edge.event).or_default().push((state, edge.target));
            }
        }
        Actions {
            states: lts.state_count(),
            by_event,
            known: FxHashMap::default(),
            edges: IndexSet::default(),
        }
    }

    fn action(&mut self, effect: Effect) -> Event {
        *self.known.entry(effect).or_insert_with(|| {
            let of = |event| self.by_event.get(&event).into_iter().flatten().copied();
            let edges = match effect {
                Effect::Move(event) => of(event).collect(),
                Effect::Stay(event) => of(event).map(|edge| (edge.0, edge.0)).collect(),
                Effect::Reset(Some(event)) => of(event).map(|edge| (edge.0, Lts::INITIAL)).collect(),
                Effect::Reset(None) => {
                    (0..self.states).map(|state| (StateId::new(state), Lts::INITIAL)).collect()
                }
            };
            Event::new(self.edges.insert_full(edges).0)
        })
    }
}

/// A rule without a role is left out.
pub fn flatten(
    network: &Network,
    rules: &[network::Rule],
    role: impl Fn(Event) -> Option<Role>,
    budget: &Budget,
) -> Result<Net, Spent> {
    let actions =
        network.components.iter().map(|component| budget.poll().map(|()| Actions::new(component.lts())));
    let mut actions: Vec<Actions> = actions.collect::<Result<_, _>>()?;
    let mut flat = Vec::new();
    let mut seen = FxHashSet::default();
    for (source, rule) in rules.iter().enumerate() {
        budget.poll()?;
        let Some(role) = role(rule.event) else { continue };
        let effect = if role == Role::Idle { Effect::Stay } else { Effect::Move };
        let label = |party: &Party| network.components[party.component.index()].machine.label(party.event);
        let mut effects: std::collections::BTreeMap<_, _> =
            rule.parties.iter().map(|party| (party.component, effect(label(party)))).collect();
        for rider in rule.riders.iter().filter(|_| role != Role::Idle) {
            let Rider::Reset(range) = rider else { continue };
            for component in range.clone().map(ComponentId) {
                let effect = effects.entry(component).or_insert(Effect::Reset(None));
                if let Effect::Move(event) = *effect {
                    *effect = Effect::Reset(Some(event));
                }
            }
        }
        let party = |(component, effect): (ComponentId, Effect)| Party {
            component,
            event: actions[component.index()].action(effect),
        };
        let parties: SmallVec<_> = effects.into_iter().map(party).collect();
        if seen.insert((parties.clone(), role)) {
            flat.push(Rule { parties, role, source });
        }
    }
    Ok(Net::new(actions.into_iter().map(|own| graph_of_actions(own.states, own.edges)).collect(), flat))
}
