//! A packed network as a [`System`].

use std::collections::hash_map::Entry;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::budget::Spent;
use crate::check::{Checker, Job};
use crate::cspm::compiled::Word;
use crate::cspm::eval::Bridge;
use crate::event::Event;
use crate::logic::{Label, LabelId, PlaceId, System, Transition};
use crate::lts::StateId;
use crate::network::compile::Compiled;
use crate::network::engine::{Engine, Moves, RuleId};
use crate::network::lift::is_running;
use crate::network::{ComponentId, Network, Origin, Rule};
use crate::process::{EventSetId, Halt, TermId};
use crate::search::Numbering;

/// One of a property's sets.
#[derive(Clone, Copy)]
pub struct Events {
    pub named: EventSetId,
    pub has_termination: bool,
}

/// The components that can be at a place, each with whether it is there in each of its states.
type Visitors = Vec<(usize, Vec<bool>)>;

pub struct Packed<'n, 's> {
    checker: &'n Checker<'s>,
    pub compiled: &'n Compiled,
    pub engine: Engine<'n>,
    pub states: Numbering,
    /// Whether movers are wanted, and some component is really several.
    pub hides_components: bool,
    sets: Vec<Events>,
    /// The lists of movers, the first of them empty, and if they are wanted that of each rule.
    movers: IndexSet<Vec<usize>, FxBuildHasher>,
    rule_movers: Option<Vec<usize>>,
    /// By event and movers, as they are met.
    labels: IndexMap<(Event, usize), Label, FxBuildHasher>,
    /// For each place.
    places: Vec<Visitors>,
    /// The places of programs, in the states of theirs that have been met.
    marks: FxHashMap<Word, Vec<usize>>,
    /// Those whose states have to be looked into.
    programs: Vec<ComponentId>,
    moves: Moves,
    rules: Vec<Option<RuleId>>,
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

/// The states of each component that is a table of terms.
fn terms(network: &Network) -> impl Iterator<Item = &[TermId]> {
    network.components.iter().map(|component| match &component.machine.origin {
        Origin::Terms { states, .. } => &states[..],
        _ => &[],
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

impl<'n, 's> Packed<'n, 's> {
    pub fn new<'c: 'n>(
        job: &Job<'c, 's>,
        compiled: &'n Compiled,
        sets: &[Events],
        wants_movers: bool,
    ) -> Result<Self, Halt> {
        let checker = job.checker;
        let network = &compiled.network;
        let engine = checker.engine(network, 0, job.budget)?;
        let mut lists = IndexSet::from_iter([Vec::new()]);
        let rule_movers = wants_movers
            .then(|| network.rules.iter().map(|rule| lists.insert_full(movers(network, rule)).0).collect());
        let places = places(job, network)?;
        let is_watched = |component: &ComponentId| {
            network.components[component.index()].machine.is_program() && (wants_movers || !places.is_empty())
        };
        let is_composite = |&term: &TermId| checker.processes.borrow().is_composite(term);
        let mut system = Packed {
            checker,
            compiled,
            states: Numbering::new(engine.layout.words),
            engine,
            hides_components: wants_movers && terms(network).flatten().any(is_composite),
            sets: sets.to_vec(),
            movers: lists,
            rule_movers,
            labels: IndexMap::default(),
            programs: (0..network.components.len()).map(ComponentId::new).filter(is_watched).collect(),
            places,
            marks: FxHashMap::default(),
            moves: Moves::default(),
            rules: Vec::new(),
        };
        system.states.insert(&system.engine.initial());
        system.look_into_programs(0)?;
        Ok(system)
    }

    /// In the states from `first` on.
    fn look_into_programs(&mut self, first: usize) -> Result<(), Halt> {
        for &component in &self.programs {
            for number in first..self.states.len() {
                let state = self
                    .engine
                    .program_state(component, self.states.get(number as u32))
                    .ok_or(Spent::Memory)?;
                if let Entry::Vacant(unknown) = self.marks.entry(state) {
                    let processes = &mut *self.checker.processes.borrow_mut();
                    let term = Bridge { processes, store: &self.checker.runtime.store }.state_of(state)?;
                    self.hides_components |= self.rule_movers.is_some() && processes.is_composite(term);
                    unknown.insert(processes.marks(term));
                }
            }
        }
        Ok(())
    }

    fn label_of(&mut self, event: Event, movers: usize) -> Result<LabelId, Halt> {
        if let Some(known) = self.labels.get_index_of(&(event, movers)) {
            return Ok(LabelId::new(known));
        }
        let sets = self.sets.iter().map(|set| set.contains(event, self.checker)).collect::<Result<_, _>>()?;
        let label = Label { sets, movers: self.movers[movers].clone() };
        Ok(LabelId::new(self.labels.insert_full((event, movers), label).0))
    }
}

impl System for Packed<'_, '_> {
    fn transitions(&mut self, state: StateId, found: &mut Vec<Transition>) -> Result<(), Halt> {
        let Packed { engine, states, moves, rules, .. } = self;
        match self.rule_movers {
            Some(_) => engine.expand_by_rule(states.get(state.0), moves, rules),
            None => engine.expand(states.get(state.0), moves),
        }
        engine.check()?;
        let words = engine.layout.words;
        let known = states.len();
        for index in 0..self.moves.events.len() {
            let event = self.moves.events[index];
            let movers =
                self.rule_movers.as_ref().and_then(|movers| Some(movers[self.rules[index]?.index()]));
            let target = StateId(self.states.insert(&self.moves.successors[index * words..][..words]).0);
            found.push(Transition { event, target, label: self.label_of(event, movers.unwrap_or(0))? });
        }
        self.look_into_programs(known)
    }

    fn label(&self, label: LabelId) -> &Label {
        &self.labels[label.index()]
    }

    fn is_at(&self, state: StateId, place: PlaceId) -> bool {
        let state = self.states.get(state.0);
        let runs = |component: usize| is_running(&self.compiled.network, &self.engine, component, state);
        let has_table = self.places[place.index()].iter().any(|(component, is_there)| {
            is_there[self.engine.layout.fields[*component].get(state) as usize] && runs(*component)
        });
        has_table
            || self.programs.iter().any(|&component| {
                let marks = self.engine.program_state(component, state).map(|state| &self.marks[&state]);
                marks.is_some_and(|marks| marks.contains(&place.index())) && runs(component.index())
            })
    }
}
