//! A packed network as a [`System`].

use std::collections::hash_map::Entry;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::kripke::{Label, LabelId, System, Transition};
use super::movers::{Movers, MoversId};
use crate::budget::Spent;
use crate::check::{Events, Problem};
use crate::cspm::compiled::Word;
use crate::event::Event;
use crate::logic::PlaceId;
use crate::lts::StateId;
use crate::network::compile::Compiled;
use crate::network::expander::Packing;
use crate::network::expander::{Expander, Moves, RuleId};
use crate::network::lift::is_running;
use crate::network::{ComponentId, Network, Origin};
use crate::process::{Halt, TermId};
use crate::search::Numbering;
use crate::session::Session;

/// The components that can be at a place, each with whether it is there in each of its states.
type Visitors = Vec<(usize, Vec<bool>)>;

pub struct Packed<'n, 's> {
    session: &'n Session<'s>,
    pub compiled: &'n Compiled,
    pub expander: Expander<'n>,
    pub states: Numbering,
    /// If fairness to components is asked for.
    pub movers: Option<Movers>,
    sets: Vec<Events>,
    /// By event and movers, as they are met.
    labels: IndexMap<(Event, MoversId), Label, FxBuildHasher>,
    /// For each place.
    places: Vec<Visitors>,
    /// The places of programs, in the states of theirs that have been met.
    marks: FxHashMap<Word, Vec<usize>>,
    /// Those whose states have to be looked into.
    programs: Vec<ComponentId>,
    moves: Moves,
    rules: Vec<Option<RuleId>>,
}

/// The states of each component that is a table of terms.
fn terms(network: &Network) -> impl Iterator<Item = &[TermId]> {
    network.components.iter().map(|component| match &component.machine.origin {
        Origin::Terms { states, .. } => &states[..],
        _ => &[],
    })
}

fn places(problem: Problem, network: &Network) -> Result<Vec<Visitors>, Halt> {
    let processes = problem.session.processes();
    let mut places = vec![Vec::new(); processes.definitions.watches.len()];
    for (component, states) in
        terms(network).enumerate().filter(|_| !processes.definitions.watches.is_empty())
    {
        let mut found = FxHashMap::default();
        for (state, &term) in states.iter().enumerate() {
            problem.budget.poll()?;
            for mark in processes.marks(term) {
                found.entry(mark).or_insert_with(|| vec![false; states.len()])[state] = true;
            }
        }
        for (mark, states) in found {
            places[mark].push((component, states));
        }
    }
    Ok(places)
}

impl<'n, 's> Packed<'n, 's> {
    pub fn new(
        problem: Problem<'n, 's>,
        compiled: &'n Compiled,
        sets: &[Events],
        wants_movers: bool,
    ) -> Result<Self, Halt> {
        let session = problem.session;
        let network = &compiled.network;
        let expander = session.expander(network, 0, problem.budget)?;
        let movers = wants_movers.then(|| Movers::new(network, &session.processes()));
        let places = places(problem, network)?;
        let is_watched = |component: &ComponentId| {
            network.components[component.index()].machine.is_program() && (wants_movers || !places.is_empty())
        };
        let mut system = Packed {
            session,
            compiled,
            states: Numbering::new(expander.layout.words),
            expander,
            sets: sets.to_vec(),
            movers,
            labels: IndexMap::default(),
            programs: (0..network.components.len()).map(ComponentId::new).filter(is_watched).collect(),
            places,
            marks: FxHashMap::default(),
            moves: Moves::default(),
            rules: Vec::new(),
        };
        system.states.insert(&system.expander.initial());
        system.look_into_programs(0)?;
        Ok(system)
    }

    /// In the states from `first` on.
    fn look_into_programs(&mut self, first: usize) -> Result<(), Halt> {
        for &component in &self.programs {
            for number in first..self.states.len() {
                let state = self
                    .expander
                    .program_state(component, self.states.get(number as u32))
                    .ok_or(Spent::Memory)?;
                if let Entry::Vacant(unknown) = self.marks.entry(state) {
                    let term = self.session.with_bridge(|mut bridge| bridge.state_of(state))?;
                    let processes = &self.session.processes();
                    if let Some(movers) = &mut self.movers {
                        movers.see_program_state(state, term, processes);
                    }
                    unknown.insert(processes.marks(term));
                }
            }
        }
        Ok(())
    }

    fn label_of(&mut self, event: Event, movers: MoversId) -> Result<LabelId, Halt> {
        if let Some(known) = self.labels.get_index_of(&(event, movers)) {
            return Ok(LabelId::new(known));
        }
        let sets = self.sets.iter().map(|set| set.contains(event, self.session)).collect::<Result<_, _>>()?;
        let label =
            Label { sets, movers: self.movers.as_ref().map(|all| all.list(movers)).unwrap_or_default() };
        Ok(LabelId::new(self.labels.insert_full((event, movers), label).0))
    }
}

impl System for Packed<'_, '_> {
    fn transitions(&mut self, state: StateId, found: &mut Vec<Transition>) -> Result<(), Halt> {
        let Packed { expander, states, moves, rules, .. } = self;
        match self.movers {
            Some(_) => expander.expand_by_rule(states.get(state.0), moves, rules),
            None => expander.expand(states.get(state.0), moves),
        }
        expander.check()?;
        let words = expander.layout.words;
        let known = states.len();
        for index in 0..self.moves.events.len() {
            let event = self.moves.events[index];
            let movers = match (&mut self.movers, self.rules.get(index)) {
                (Some(movers), Some(&Some(rule))) => {
                    movers.of(rule, self.states.get(state.0), &self.expander)
                }
                _ => MoversId::default(),
            };
            let target = StateId(self.states.insert(&self.moves.successors[index * words..][..words]).0);
            found.push(Transition { event, target, label: self.label_of(event, movers)? });
        }
        self.look_into_programs(known)
    }

    fn label(&self, label: LabelId) -> &Label {
        &self.labels[label.index()]
    }

    fn is_at(&self, state: StateId, place: PlaceId) -> bool {
        let state = self.states.get(state.0);
        let runs = |component: usize| is_running(&self.compiled.network, &self.expander, component, state);
        let has_table = self.places[place.index()].iter().any(|(component, is_there)| {
            is_there[self.expander.layout.fields[*component].get(state) as usize] && runs(*component)
        });
        has_table
            || self.programs.iter().any(|&component| {
                let marks = self.expander.program_state(component, state).map(|state| &self.marks[&state]);
                marks.is_some_and(|marks| marks.contains(&place.index())) && runs(component.index())
            })
    }
}
