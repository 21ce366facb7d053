//! Follows one trace through a network's normal form. Unlike a `Normaliser`, it asks a node about one event at a time,
//! and forgets what it has built once that grows large.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::budget::Budget;
use crate::cspm::compiled::Word;
use crate::diagnostic::Diagnostic;
use crate::event::Event;
use crate::lts::StateId;
use crate::lts::normal::NodeId;
use crate::lts::sets::StateSet;
use crate::network::expander::{Expander, Moves, Packing, RuleId};
use crate::network::{ComponentId, Network, Origin, Rule};
use crate::process::{Definitions, Halt};
use crate::search::Numbering;
use crate::session::Session;

/// So few rules are quicker to try than to find through a second expander.
const FEW_RULES: usize = 32;

/// Sorted, and closed under hidden steps.
type Members = SmallVec<[StateId; 4]>;

pub struct Follower<'a, 's> {
    session: &'a Session<'s>,
    network: &'a Network,
    budget: &'a Budget,
    pub expander: Expander<'a>,
    hidden: Hidden<'a>,
    rules: FxHashMap<Event, SmallVec<[RuleId; 2]>>,
    /// If there are programs, the first event that has no rules of its own.
    horizon: Option<Event>,
    /// About the most words in its tables.
    capacity: usize,
    tables: Tables,
    node: NodeId,
    /// Those that it has made, the forgotten ones too.
    pub nodes: u64,
    set: StateSet,
    moves: Moves,
    fired: Vec<Option<RuleId>>,
}

/// How hidden steps and errors are found, without a visible input being listed.
enum Hidden<'a> {
    Never,
    /// Each of their rules is tried.
    ByRule,
    /// For the network without its other rules.
    ByExpander(Box<Expander<'a>>),
}

struct Tables {
    states: Numbering,
    /// For each state, once they are known, where its hidden successors lie in the next.
    rows: Vec<Option<Range<usize>>>,
    hidden_successors: Vec<StateId>,
    nodes: IndexSet<Members, FxBuildHasher>,
    edges: FxHashMap<(NodeId, Event), NodeId>,
    /// For programs, the word and the label of each event.
    labels: FxHashMap<Event, (Word, Option<Event>)>,
    size: usize,
}

impl Tables {
    fn new(words: usize) -> Tables {
        Tables {
            states: Numbering::new(words),
            rows: Vec::new(),
            hidden_successors: Vec::new(),
            nodes: IndexSet::default(),
            edges: FxHashMap::default(),
            labels: FxHashMap::default(),
            size: 0,
        }
    }

    fn number(&mut self, state: &[u64]) -> StateId {
        let (number, is_new) = self.states.insert(state);
        if is_new {
            self.rows.push(None);
            self.size += state.len();
        }
        StateId(number)
    }
}

impl<'a, 's> Follower<'a, 's> {
    /// It is nowhere until [`Follower::start`].
    pub fn new(
        session: &'a Session<'s>,
        network: &'a Network,
        capacity: usize,
        budget: &'a Budget,
    ) -> Result<Self, Halt> {
        let expander = session.expander(network, 0, budget)?;
        let mut unseen = network.clone();
        unseen.rules.retain(|rule| matches!(rule.event, Event::TAU | Event::FAULT));
        let has_class = |rule: &Rule| {
            rule.parties.iter().any(|party| session.processes().definitions.is_class(party.event))
        };
        let hidden = match unseen.rules.len() {
            0 => Hidden::Never,
            1..=FEW_RULES if !unseen.rules.iter().any(has_class) => Hidden::ByRule,
            _ => Hidden::ByExpander(session.expander(&unseen, 0, budget)?.into()),
        };
        let mut rules = FxHashMap::<Event, SmallVec<_>>::default();
        for (number, rule) in network.rules.iter().enumerate() {
            rules.entry(rule.event).or_default().push(RuleId::new(number));
        }
        let horizon = network.components.iter().find_map(|component| match component.machine.origin {
            Origin::Program { horizon, .. } => Some(horizon),
            _ => None,
        });
        Ok(Follower {
            tables: Tables::new(expander.layout.words),
            session,
            network,
            budget,
            expander,
            hidden,
            rules,
            horizon,
            capacity,
            node: NodeId::INITIAL,
            nodes: 0,
            set: StateSet::default(),
            moves: Moves::default(),
            fired: Vec::new(),
        })
    }

    /// Goes to the node of these packed states, with empty tables.
    pub fn start(&mut self, states: &[u64]) -> Result<(), Halt> {
        let words = self.expander.layout.words;
        self.tables = Tables::new(words);
        self.set.clear();
        for state in states.chunks_exact(words) {
            self.set.insert(self.tables.number(state));
        }
        self.node = self.close()?;
        self.capacity = self.capacity.max(4 * self.tables.size);
        Ok(())
    }

    /// The packed states that it may be in.
    pub fn states(&self) -> Vec<u64> {
        let members = self.tables.nodes[self.node.index()].iter();
        members.flat_map(|state| self.tables.states.get(state.0)).copied().collect()
    }

    /// It stays where it is if the event cannot happen.
    #[inline]
    pub fn follow(&mut self, event: Event) -> Result<bool, Halt> {
        match self.tables.edges.get(&(self.node, event)) {
            Some(&known) => self.node = known,
            None => return self.add_edge(event),
        }
        Ok(true)
    }

    fn add_edge(&mut self, event: Event) -> Result<bool, Halt> {
        if self.tables.size > self.capacity {
            self.start(&self.states())?;
        }
        let (word, label) = match self.horizon {
            Some(horizon) => *self.tables.labels.entry(event).or_insert_with(|| {
                self.session.with_bridge(|mut bridge| {
                    (bridge.word_of(event), bridge.processes.definitions.label(event, horizon))
                })
            }),
            None => (Word::default(), Some(event)),
        };
        let Some(rules) = label.and_then(|label| self.rules.get(&label)) else { return Ok(false) };
        self.set.clear();
        for member in self.tables.nodes[self.node.index()].clone() {
            self.budget.poll()?;
            self.expander.expand_on(self.tables.states.get(member.0), (word, event), rules, &mut self.moves);
            self.expander.check()?;
            for (event, target) in self.moves.iter(self.expander.layout.words) {
                if event == Event::FAULT {
                    return Err(self.error_in(target));
                }
                self.set.insert(self.tables.number(target));
            }
        }
        if self.set.states().is_empty() {
            return Ok(false);
        }
        let target = self.close()?;
        self.tables.edges.insert((self.node, event), target);
        self.tables.size += 1;
        self.node = target;
        Ok(true)
    }

    fn close(&mut self) -> Result<NodeId, Halt> {
        let mut next = 0;
        while let Some(&state) = self.set.states().get(next) {
            next += 1;
            if next % 1024 == 0 {
                self.budget.count_states(next as u64)?;
            }
            for position in self.hidden_row(state)? {
                self.set.insert(self.tables.hidden_successors[position]);
            }
        }
        let mut members = Members::from_slice(self.set.states());
        members.sort_unstable();
        let (number, is_new) = self.tables.nodes.insert_full(members);
        if is_new {
            self.nodes += 1;
            self.tables.size += next;
        }
        Ok(NodeId::new(number))
    }

    fn hidden_row(&mut self, state: StateId) -> Result<Range<usize>, Halt> {
        if let Hidden::Never = self.hidden {
            return Ok(0..0);
        }
        if let Some(known) = &self.tables.rows[state.index()] {
            return Ok(known.clone());
        }
        self.budget.poll()?;
        let packed = self.tables.states.get(state.0);
        if let Hidden::ByExpander(hidden) = &self.hidden {
            hidden.expand_by_rule(packed, &mut self.moves, &mut self.fired);
            hidden.check()?;
        } else {
            for (event, rules) in [Event::FAULT, Event::TAU]
                .into_iter()
                .filter_map(|event| Some((event, self.rules.get(&event)?)))
            {
                self.expander.expand_on(packed, (Word::default(), event), rules, &mut self.moves);
                if self.moves.events.contains(&Event::FAULT) {
                    break;
                }
            }
            self.expander.check()?;
        }
        if self.moves.events.contains(&Event::FAULT) {
            return Err(self.error_in(packed));
        }
        let start = self.tables.hidden_successors.len();
        for (_, target) in self.moves.iter(self.expander.layout.words) {
            let target = self.tables.number(target);
            self.tables.hidden_successors.push(target);
        }
        self.tables.size += self.moves.events.len();
        Ok(self.tables.rows[state.index()].insert(start..self.tables.hidden_successors.len()).clone())
    }

    /// Of a state that offers [`Event::FAULT`].
    fn error_in(&self, state: &[u64]) -> Halt {
        let errors = self.network.components.iter().enumerate().find_map(|(number, component)| {
            let local = self.expander.layout.fields[number].state(state);
            let word = match &component.machine.origin {
                Origin::Words { states, .. } => Some(states[local.index()]),
                _ => self.expander.program_state(ComponentId::new(number), state),
            };
            let term = match word {
                Some(word) => self.session.with_bridge(|mut bridge| bridge.state_of(word)).ok()?,
                None => component.machine.term(local)?,
            };
            self.session.processes().error_in(term).map(Halt::Error)
        });
        errors.unwrap_or_else(|| {
            Diagnostic::new("the specification fails to evaluate, or has an input that cannot be listed")
                .help("an input is listed if it is hidden and nothing gives it a value, or is compressed; give its channel a finite type")
                .into()
        })
    }

    /// The names of the events that can happen next. An input that is too wide to list ends in `._`.
    pub fn allowed(&mut self) -> Result<Vec<String>, Halt> {
        let mut events = Vec::new();
        let mut inputs = Vec::new();
        for state in self.states().chunks_exact(self.expander.layout.words) {
            self.budget.poll()?;
            self.expander.expand_by_rule(state, &mut self.moves, &mut self.fired);
            self.expander.check()?;
            events.extend(self.moves.events.iter().filter(|&&event| event != Event::FAULT));
            if self.moves.events.contains(&Event::FAULT) {
                for partial in self.expander.unlisted_inputs(state, self.network)? {
                    inputs.push(self.session.with_bridge(|mut bridge| bridge.event(partial)));
                }
            }
        }
        let mut names = self.session.names(events);
        names.extend(self.session.names(inputs).into_iter().map(|partial| partial + "._"));
        Ok(names)
    }
}
