//! The successors of packed states. Nothing here allocates for a state.

mod chase;
mod dense;
mod explain;
mod footprint;
mod index;
mod layout;
mod on_demand;
mod sparse;
mod stubborn;
mod targets;
mod watch;

pub use footprint::footprint;
pub use layout::{Field, Layout};
pub use sparse::Sparse;
pub use stubborn::Stubborn;

use std::borrow::Cow;

use super::{ComponentId, Network, Rule, Thresholds};
use crate::budget::{Budget, Spent};
use crate::cspm::compiled::word::Header;
use crate::cspm::compiled::{Reference, Word};
use crate::digest::Digest;
use crate::event::Event;
use crate::process::{Halt, endless_chase};
use crate::search::{Codec, Hint, Portable, Verbatim};
use dense::Dense;
use on_demand::OnDemand;

id!(RuleId);

/// The states whose rules the sparse expander fetches together.
const GATHERED: usize = 32;

/// The transitions of some states, and the working memory for finding them.
#[derive(Default)]
pub struct Moves {
    pub successors: Vec<u64>,
    pub events: Vec<Event>,
    /// For each state, where its transitions end.
    pub ends: Vec<u32>,
    /// After [`Expander::expand_awake`], a hint for each transition or for none, and for each state how many were left out.
    pub hints: Vec<Hint>,
    pub asleep: Vec<u32>,
    enabled: Vec<RuleId>,
    sparse: sparse::Scratch,
    stubborn: stubborn::Scratch,
}

/// The transitions that an observer does not need to see.
#[derive(Clone, Copy)]
pub enum Sleepers {
    None,
    Hidden,
    All,
}

impl Sleepers {
    #[inline(always)]
    fn include(self, event: Event) -> bool {
        match self {
            Sleepers::None => false,
            Sleepers::Hidden => event == Event::TAU,
            Sleepers::All => true,
        }
    }
}

/// How to read packed states.
pub trait Packing {
    fn layout(&self) -> &Layout;

    /// The state of a component that is a program.
    fn program_state(&self, component: ComponentId, state: &[u64]) -> Option<Word>;

    /// A rule that leads from `source` to `target`, with a member put in place of each `AnyOf`.
    fn explain(&self, source: &[u64], event: Event, target: &[u64]) -> Result<Option<Rule>, Halt>;
}

pub struct Expander<'r> {
    pub layout: Layout,
    pub sparse: Sparse,
    dense: Option<Dense>,
    on_demand: Option<OnDemand<'r>>,
    /// If set, only some of the transitions are made.
    pub stubborn: Option<Stubborn>,
}

impl<'r> Expander<'r> {
    /// For a network of tables. States get a field of `spare` bits, which steps leave alone.
    pub fn new(
        network: &Network,
        spare: u32,
        thresholds: &Thresholds,
        budget: &Budget,
    ) -> Result<Expander<'r>, Spent> {
        assert!(!network.has_programs());
        let layout = Layout::new(network, spare);
        let dense = Dense::new(network, &layout, thresholds.dense);
        let sparse = Sparse::new(network, &layout, thresholds, budget)?;
        Ok(Expander { sparse, dense, on_demand: None, layout, stubborn: None })
    }

    /// The same for any network.
    pub fn with_programs(
        network: &Network,
        spare: u32,
        reference: Reference<'r>,
        thresholds: &Thresholds,
        budget: &Budget,
    ) -> Result<Expander<'r>, Spent> {
        if !network.has_programs() {
            return Expander::new(network, spare, thresholds, budget);
        }
        let mut layout = Layout::new(network, spare);
        let mut on_demand = OnDemand::new(network, &mut layout, reference, thresholds, budget)?;
        let sparse = Sparse::new(network, &layout, thresholds, budget)?;
        on_demand.file_rules(&sparse, network, &layout)?;
        Ok(Expander { sparse, dense: None, on_demand: Some(on_demand), layout, stubborn: None })
    }

    /// An expander for tables alone needs nothing from outside.
    pub fn detached<'any>(self) -> Option<Expander<'any>> {
        let Expander { layout, sparse, dense, on_demand, stubborn } = self;
        on_demand.is_none().then_some(Expander { layout, sparse, dense, on_demand: None, stubborn })
    }

    /// Nothing that it has found can be trusted unless this succeeds afterwards.
    pub fn check(&self) -> Result<(), Halt> {
        self.check_limits()?;
        if self.sparse.has_endless_chase() { Err(endless_chase().into()) } else { Ok(()) }
    }

    /// The part of [`Expander::check`] that is no error in the script.
    pub fn check_limits(&self) -> Result<(), Spent> {
        let failure = self.on_demand.as_ref().and_then(OnDemand::failure).or(self.sparse.failure());
        failure.cloned().map_or(Ok(()), Err)
    }

    /// What to choose among states by, so that the choice is the same on any number of threads.
    pub fn canonical<'s>(&self, state: &'s [u64]) -> Cow<'s, [u64]> {
        let mut state = Cow::Borrowed(state);
        if let Some(on_demand) = &self.on_demand {
            on_demand.make_canonical(state.to_mut());
        }
        state
    }

    /// Of how it packs the states of its network.
    pub fn digest(&self) -> u64 {
        let Layout { fields, spare, .. } = &self.layout;
        Digest::of((fields, spare, self.on_demand.as_ref().map(OnDemand::digest)))
    }

    /// The state of a component that is a program. This replaces the items.
    pub fn read_program(
        &self,
        component: ComponentId,
        state: &[u64],
        items: &mut Vec<Word>,
    ) -> Option<Header> {
        self.on_demand.as_ref()?.read(component, state, items)
    }

    pub fn write_program(
        &self,
        component: ComponentId,
        header: Header,
        items: &[Word],
        state: &mut [u64],
    ) -> Option<()> {
        self.on_demand.as_ref()?.write(component, header, items, state)
    }

    /// What so many transitions cost, in plain ones. With bit masks, most are asleep.
    pub fn cost_of(&self, transitions: u64) -> u64 {
        match (&self.stubborn, &self.dense) {
            (Some(_), _) => 8 * transitions,
            (None, Some(_)) => transitions.div_ceil(2),
            (None, None) => transitions,
        }
    }

    pub fn initial(&self) -> Vec<u64> {
        vec![0; self.layout.words]
    }

    /// The share of these states' enabled rules that stubborn sets would keep.
    pub fn share_kept(&self, stubborn: &Stubborn, states: &[u64]) -> f64 {
        let mut moves = Moves::default();
        let mut all = 1;
        let mut kept = 1;
        for state in states.chunks_exact(self.layout.words) {
            self.sparse.enabled(state, &mut moves.enabled, &mut moves.sparse);
            all += moves.enabled.len();
            stubborn.select(&self.sparse, state, &mut moves.enabled, &mut moves.stubborn);
            kept += moves.enabled.len();
        }
        kept as f64 / all as f64
    }

    /// For a breadth-first search. Of the sleepers, it may leave out self-loops, and transitions whose targets
    /// the same level gives anyway. `arrivals` has the hint of a transition that led to each state, and must be
    /// empty unless the search has so far followed every transition.
    pub fn expand_awake(&self, states: &[u64], arrivals: &[Hint], sleepers: Sleepers, moves: &mut Moves) {
        match (&self.dense, &self.stubborn) {
            (Some(dense), None) => dense.expand(&self.sparse, states, arrivals, sleepers, moves),
            _ => self.expand_sparsely(states, sleepers, moves),
        }
    }

    pub fn expand(&self, states: &[u64], moves: &mut Moves) {
        self.expand_awake(states, &[], Sleepers::None, moves);
    }

    fn expand_sparsely(&self, states: &[u64], sleepers: Sleepers, moves: &mut Moves) {
        moves.clear();
        if let Some(on_demand) = &self.on_demand {
            return on_demand.expand(&self.sparse, states, self.layout.words, sleepers, moves, None);
        }
        for some in states.chunks(GATHERED * self.layout.words) {
            self.sparse.gather(some, &mut moves.sparse);
            for state in some.chunks_exact(self.layout.words) {
                self.sparse.next_enabled(state, &mut moves.enabled, &mut moves.sparse);
                if let Some(stubborn) = &self.stubborn {
                    stubborn.select(&self.sparse, state, &mut moves.enabled, &mut moves.stubborn);
                }
                self.fire_enabled(state, sleepers, moves);
            }
        }
    }

    #[inline(always)]
    fn fire_enabled(&self, state: &[u64], sleepers: Sleepers, moves: &mut Moves) {
        let mut asleep = 0;
        for &rule in &moves.enabled {
            let event = self.sparse.event(rule);
            let start = moves.successors.len();
            let count = self.sparse.fire(rule, state, &mut moves.successors, &mut moves.sparse);
            if count > 1 {
                moves.events.extend(std::iter::repeat_n(event, count));
            } else if sleepers.include(event) && moves.successors[start..].iter().eq(state) {
                moves.successors.truncate(start);
                asleep += 1;
            } else {
                moves.events.push(event);
            }
        }
        moves.asleep.push(asleep);
        moves.ends.push(moves.events.len() as u32);
    }

    /// The transitions of one state, each with its rule's position in the network. An error may have none.
    pub fn expand_by_rule(&self, state: &[u64], moves: &mut Moves, rules: &mut Vec<Option<RuleId>>) {
        moves.clear();
        rules.clear();
        if let Some(on_demand) = &self.on_demand {
            return on_demand.expand(&self.sparse, state, state.len(), Sleepers::None, moves, Some(rules));
        }
        self.sparse.enabled(state, &mut moves.enabled, &mut moves.sparse);
        for &rule in &moves.enabled {
            let count = self.sparse.fire(rule, state, &mut moves.successors, &mut moves.sparse);
            rules.extend(std::iter::repeat_n(Some(rule), count));
            moves.events.extend(std::iter::repeat_n(self.sparse.event(rule), count));
        }
    }

    /// The transitions of one state by some rules for an event, or for its class. Programs need its word too.
    pub fn expand_on(&self, state: &[u64], event: (Word, Event), rules: &[RuleId], moves: &mut Moves) {
        moves.clear();
        if let Some(on_demand) = &self.on_demand {
            return on_demand.expand_on(&self.sparse, state, event, rules, moves);
        }
        moves.sparse.forget_state();
        for &rule in rules {
            if self.sparse.is_enabled(rule, 0, state, &mut moves.sparse) {
                let count = self.sparse.fire(rule, state, &mut moves.successors, &mut moves.sparse);
                moves.events.extend(std::iter::repeat_n(event.1, count));
            }
        }
    }

    /// The beginnings of the visible events that can happen in a state and are too many to list.
    pub fn unlisted_inputs(&self, state: &[u64], network: &Network) -> Result<Vec<Word>, Spent> {
        self.on_demand.as_ref().map_or(Ok(Vec::new()), |programs| {
            programs.unlisted_inputs(&self.sparse, state, network.rules.len())
        })
    }
}

impl Portable for Expander<'_> {
    /// A state of the search may be several of the network's.
    fn codec(&self, words: usize) -> Box<dyn Codec + '_> {
        match &self.on_demand {
            Some(on_demand) => on_demand.codec(self.layout.words, words),
            None => Box::new(Verbatim(words)),
        }
    }
}

impl Packing for Expander<'_> {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn program_state(&self, component: ComponentId, state: &[u64]) -> Option<Word> {
        self.on_demand.as_ref()?.state_of(component, state)
    }

    fn explain(&self, source: &[u64], event: Event, target: &[u64]) -> Result<Option<Rule>, Halt> {
        let rule = match &self.on_demand {
            Some(on_demand) => on_demand.explain(&self.sparse, source, event, target),
            None => self.sparse.explain(source, event, target),
        };
        self.check().map(|()| rule)
    }
}

impl Moves {
    fn clear(&mut self) {
        self.ends.clear();
        self.successors.clear();
        self.events.clear();
        self.hints.clear();
        self.asleep.clear();
    }

    pub fn iter(&self, words: usize) -> impl Iterator<Item = (Event, &[u64])> {
        self.events.iter().copied().zip(self.successors.chunks_exact(words))
    }

    /// The positions of each state's transitions.
    pub fn ranges(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.ends.iter().scan(0, |start, &end| Some(std::mem::replace(start, end as usize)..end as usize))
    }
}
