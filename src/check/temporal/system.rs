//! A packed network as a [`System`].

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::check::{Checker, Job};
use crate::event::Event;
use crate::logic::{Label, LabelId, PlaceId, System, Transition};
use crate::lts::StateId;
use crate::network::compile::Compiled;
use crate::network::engine::{Engine, Moves, RuleId};
use crate::network::lift::is_running;
use crate::network::{ComponentId, Network, Origin, Rule};
use crate::process::{EventSetId, Halt, TermId, endless_chase};
use crate::search::Numbering;

/// One of a property's sets.
#[derive(Clone, Copy)]
pub struct Events {
    pub named: EventSetId,
    pub has_termination: bool,
}

/// The components that can be at a place, each with whether it is there in each of its states.
type Visitors = Vec<(usize, Vec<bool>)>;

pub struct Packed<'n> {
    pub compiled: &'n Compiled,
    pub engine: Engine,
    pub states: Numbering,
    /// Whether movers are wanted, and some component is really several.
    pub hides_components: bool,
    labels: Vec<Label>,
    /// For each rule, if movers are wanted.
    rule_labels: Option<Vec<LabelId>>,
    event_labels: FxHashMap<Event, LabelId>,
    /// For each place.
    places: Vec<Visitors>,
    moves: Moves,
    rules: Vec<RuleId>,
}

impl Events {
    pub fn contains(self, event: Event, checker: &Checker) -> Result<bool, Halt> {
        Ok(event == Event::TICK && self.has_termination
            || checker.processes.borrow_mut().contains(self.named, event)?)
    }
}

/// A control component goes along with every step of the networks that it runs, which are not its own steps.
fn movers(network: &Network, rule: &Rule) -> Vec<usize> {
    let gate =
        |component: &ComponentId| network.components[component.index()].gate.as_ref().map(|gate| gate.0);
    let parties = || rule.parties.iter().map(|party| party.component);
    let controls: Vec<ComponentId> = parties().filter_map(|party| gate(&party)).collect();
    parties().filter(|party| !controls.contains(party)).map(ComponentId::index).collect()
}

/// The states of each component.
fn terms(network: &Network) -> impl Iterator<Item = &[TermId]> {
    network.components.iter().map(|component| match &component.machine.origin {
        Origin::Terms { states, .. } => &states[..],
        Origin::Compressed { .. } => unreachable!("nothing is compressed for a temporal check"),
    })
}

fn places(job: &Job, network: &Network) -> Result<Vec<Visitors>, Halt> {
    let processes = job.checker.processes.borrow();
    let mut places = vec![Vec::new(); processes.definitions.watches.len()];
    for (component, states) in
        terms(network).enumerate().filter(|_| !processes.definitions.watches.is_empty())
    {
        let mut found = FxHashMap::default();
        for (state, &term) in states.iter().enumerate() {
            job.budget.poll()?;
            for mark in processes.marks(term) {
                found.entry(mark).or_insert_with(|| vec![false; states.len()])[state] = true;
            }
        }
        found.into_iter().for_each(|(mark, states)| places[mark].push((component, states)));
    }
    Ok(places)
}

impl<'n> Packed<'n> {
    pub fn new(job: &Job, compiled: &'n Compiled, sets: &[Events], wants_movers: bool) -> Result<Self, Halt> {
        let network = &compiled.network;
        let engine = Engine::new(network, 0, &job.checker.settings.thresholds, job.budget)?;
        let mut states = Numbering::new(engine.layout.words);
        states.insert(&engine.initial());
        let mut kinds = IndexSet::<_, FxBuildHasher>::default();
        let kind = |rule: &Rule| (rule.event, if wants_movers { movers(network, rule) } else { Vec::new() });
        let rule_labels: Vec<LabelId> =
            network.rules.iter().map(|rule| LabelId::new(kinds.insert_full(kind(rule)).0)).collect();
        let event_labels = kinds.iter().zip(0..).map(|(kind, label)| (kind.0, LabelId(label))).collect();
        let label = |(event, movers)| {
            job.budget.poll()?;
            let sets = sets.iter().map(|set| set.contains(event, job.checker)).collect::<Result<_, _>>()?;
            Ok(Label { sets, movers })
        };
        let is_composite = |&term: &TermId| job.checker.processes.borrow().is_composite(term);
        Ok(Packed {
            compiled,
            engine,
            states,
            hides_components: wants_movers && terms(network).flatten().any(is_composite),
            labels: kinds.into_iter().map(label).collect::<Result<_, Halt>>()?,
            rule_labels: wants_movers.then_some(rule_labels),
            event_labels,
            places: places(job, network)?,
            moves: Moves::default(),
            rules: Vec::new(),
        })
    }
}

impl System for Packed<'_> {
    fn transitions(&mut self, state: StateId, found: &mut Vec<Transition>) -> Result<(), Halt> {
        let Packed { engine, states, moves, rules, .. } = self;
        match self.rule_labels {
            Some(_) => engine.expand_by_rule(states.get(state.0), moves, rules),
            None => engine.expand(states.get(state.0), moves),
        }
        if engine.sparse.has_endless_chase() {
            return Err(endless_chase().into());
        }
        let count = if self.rule_labels.is_some() { rules.len() } else { moves.events.len() };
        for (index, target) in moves.successors.chunks_exact(engine.layout.words).take(count).enumerate() {
            let (event, label) = match &self.rule_labels {
                Some(labels) => (engine.sparse.event(rules[index]), labels[rules[index].index()]),
                None => (moves.events[index], self.event_labels[&moves.events[index]]),
            };
            found.push(Transition { event, target: StateId(states.insert(target).0), label });
        }
        Ok(())
    }

    fn label(&self, label: LabelId) -> &Label {
        &self.labels[label.index()]
    }

    fn is_at(&self, state: StateId, place: PlaceId) -> bool {
        let state = self.states.get(state.0);
        self.places[place.index()].iter().any(|(component, is_there)| {
            is_there[self.engine.layout.fields[*component].get(state) as usize]
                && is_running(&self.compiled.network, &self.engine, *component, state)
        })
    }
}
