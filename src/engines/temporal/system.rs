//! A packed network as a [`System`].

use std::collections::hash_map::Entry;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::bulk::{NO_LABEL, Piece};
use super::kripke::{Label, LabelId, System, Transition};
use crate::budget::{Budget, Spent};
use crate::check::{Events, Problem};
use crate::cspm::compiled::Word;
use crate::event::Event;
use crate::logic::PlaceId;
use crate::lts::StateId;
use crate::lts::rows::Rows;
use crate::network::ComponentId;
use crate::network::Network;
use crate::network::divergence::cyclic_rules;
use crate::network::expander::Packing;
use crate::network::expander::{Expander, Moves, RuleId};
use crate::network::lift::is_running;
use crate::network::movers::{Movers, MoversId};
use crate::network::places::{Visitors, places};
use crate::network::prices::Prices;
use crate::parallel;
use crate::process::Halt;
use crate::search::Numbering;
use crate::session::Session;

/// The words of states in one piece of a bulk expansion, in units of `Thresholds::grain`, and the pieces at once.
const PIECE: usize = 4;
const PIECES: usize = 16;

pub struct Packed<'n, 's> {
    session: &'n Session<'s>,
    network: &'n Network,
    pub expander: Expander<'n>,
    pub states: Numbering,
    /// If fairness to components is asked for.
    pub movers: Option<Movers>,
    sets: Vec<Events>,
    /// By event and movers, as they are met.
    kinds: IndexSet<(Event, MoversId), FxBuildHasher>,
    labels: Vec<Label>,
    /// By event, where no movers are asked for.
    label_table: Vec<LabelId>,
    prices: Prices,
    can_diverge: bool,
    has_hidden_steps: bool,
    pieces: Vec<Piece>,
    /// From then on, states are expanded one by one.
    has_met_fault: bool,
    budget: &'n Budget,
    /// For each place.
    places: Vec<Visitors>,
    /// The places of programs, in the states of theirs that have been met.
    marks: FxHashMap<Word, Vec<usize>>,
    /// Those whose states have to be looked into.
    programs: Vec<ComponentId>,
    moves: Moves,
    rules: Vec<Option<RuleId>>,
}

impl<'n, 's> Packed<'n, 's> {
    pub fn new(
        problem: Problem<'n, 's>,
        network: &'n Network,
        sets: &[Events],
        wants_movers: bool,
    ) -> Result<Self, Halt> {
        let session = problem.session;
        let expander = session.expander(network, 0, problem.budget)?;
        let movers = wants_movers.then(|| Movers::new(network, &session.processes()));
        let places = places(network, &session.processes(), problem.budget)?;
        let is_watched = |component: &ComponentId| {
            network.components[component.index()].machine.is_program() && (wants_movers || !places.is_empty())
        };
        let mut system = Packed {
            session,
            network,
            states: Numbering::new(expander.layout.words),
            expander,
            sets: sets.to_vec(),
            movers,
            kinds: IndexSet::default(),
            labels: Vec::new(),
            label_table: Vec::new(),
            prices: Prices::of(network, &session.settings.thresholds),
            can_diverge: cyclic_rules(network, problem.budget)?.contains(&true),
            has_hidden_steps: network.can_do(Event::TAU),
            pieces: Vec::new(),
            has_met_fault: false,
            budget: problem.budget,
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
        if let Some(known) = self.kinds.get_index_of(&(event, movers)) {
            return Ok(LabelId::new(known));
        }
        let sets = self.sets.iter().map(|set| set.contains(event, self.session)).collect::<Result<_, _>>()?;
        let label =
            Label { sets, movers: self.movers.as_ref().map(|all| all.list(movers)).unwrap_or_default() };
        self.labels.push(label);
        Ok(LabelId::new(self.kinds.insert_full((event, movers)).0))
    }

    /// Says whether no transition of the piece is an error.
    fn complete_labels(&mut self, piece: &mut Piece) -> Result<bool, Halt> {
        for transition in piece.transitions.iter_mut().filter(|transition| transition.label == NO_LABEL) {
            let event = transition.event;
            if event == Event::FAULT {
                return Ok(false);
            }
            transition.label = self.label_of(event, MoversId::default())?;
            self.label_table.resize(self.label_table.len().max(event.index() + 1), NO_LABEL);
            self.label_table[event.index()] = transition.label;
        }
        Ok(true)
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

    fn expand_many(&mut self, first: StateId, rows: &mut Rows<Transition>) -> Result<Option<usize>, Halt> {
        let words = self.expander.layout.words;
        let grain = self.session.settings.thresholds.grain;
        if self.movers.is_some()
            || !self.programs.is_empty()
            || self.states.len() - first.index() < grain
            || self.has_met_fault
        {
            return Ok(None);
        }
        // The pieces do not depend on the number of threads, and nor then does the work of a turn.
        let size = (PIECE * grain / words).max(1);
        let wanted = (first.0..self.states.len() as u32).map(StateId).filter(|&state| !rows.has(state));
        let states = Vec::from_iter(wanted.take(PIECES * size));
        let mut pieces = std::mem::take(&mut self.pieces);
        pieces.resize_with(PIECES, Piece::default);
        let Packed { expander, states: known, label_table, budget, .. } = &*self;
        parallel::for_each(self.threads(), states.chunks(size).zip(&mut pieces), |(states, piece)| {
            let packed = Vec::from_iter(states.iter().flat_map(|state| known.get(state.0)).copied());
            piece.expand(&packed, expander, known, label_table);
            budget.poll()
        })?;
        self.expander.check()?;
        for (states, piece) in states.chunks(size).zip(&mut pieces) {
            if piece.needs_labels && !self.complete_labels(piece)? {
                self.has_met_fault = true;
                break;
            }
            piece.number(words, &mut self.states);
            if self.has_hidden_steps {
                piece.sort_rows();
            }
            rows.extend(states, &piece.transitions, &piece.ends)?;
        }
        self.pieces = pieces;
        Ok(Some(self.states.len()))
    }

    fn labels(&self) -> &[Label] {
        &self.labels
    }

    fn can_diverge(&self) -> bool {
        self.can_diverge
    }

    fn has_hidden_steps(&self) -> bool {
        self.has_hidden_steps
    }

    fn work(&self, states: u64, transitions: u64) -> u64 {
        self.prices.work(states, transitions)
    }

    fn threads(&self) -> usize {
        self.session.settings.threads
    }

    fn is_at(&self, state: StateId, place: PlaceId) -> bool {
        let state = self.states.get(state.0);
        let runs = |component: usize| is_running(self.network, &self.expander, component, state);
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
