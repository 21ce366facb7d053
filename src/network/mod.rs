//! The one intermediate form: components, which are explicit graphs, and rules that say which of them move
//! together. Parallel, hiding, renaming and links only rewrite rules.

pub mod compile;
pub mod divergence;
pub mod expander;
pub mod graph;
pub mod lift;
pub mod minimise;
pub mod movers;
pub mod places;
pub mod prices;
pub mod program;
pub mod reduce;
mod shape;
pub mod wiring;

use std::ops::Range;
use std::sync::Arc;

use num_bigint::BigUint;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use shape::Shape;

use crate::budget::{Budget, Spent};
use crate::cspm::compiled::Word;
use crate::event::Event;
use crate::label::{self, Label};
use crate::lts::{Lts, StateId};
use crate::process::TermId;
use program::Program;

id!(ComponentId);
id!(GroupId);
id!(
    /// One of the user's sequential processes. A compressed component stands for several.
    LeafId
);

/// Every component starts in its state 0. Once compiled it does not change: a reduction makes a new one, which
/// shares the machines that it has left alone.
#[derive(Clone, Default)]
pub struct Network {
    pub components: Vec<Component>,
    pub rules: Vec<Rule>,
    /// Rules that act only through the riders of others. Their own riders name only earlier groups.
    pub groups: Vec<Vec<Rule>>,
    /// The initial state of each leaf.
    pub start: Vec<TermId>,
}

const _: () = {
    const fn can_be_shared<T: Send + Sync>() {}
    can_be_shared::<Network>();
};

#[derive(Clone)]
pub struct Component {
    pub machine: Arc<Machine>,
    /// This network's number for each of the machine's leaves.
    pub leaves: Vec<LeafId>,
    /// The control component that runs this one, and the states of it in which it does.
    pub gate: Option<(ComponentId, Arc<[bool]>)>,
    /// The groups by which the `prioritise` operators above it hold events back, innermost first.
    pub priorities: Vec<GroupId>,
    /// For a control, the events by which it only goes along with the networks that it runs, in order.
    pub passive: Vec<Event>,
    /// It is a control, or one runs it.
    pub is_pinned: bool,
    /// Its graph is not all there, or `chase` depends on more than its behaviour, so it is never reduced.
    pub is_opaque: bool,
}

pub struct Machine {
    pub lts: Arc<Lts>,
    pub origin: Origin,
}

pub enum Origin {
    Terms {
        states: Vec<TermId>,
        /// For a local proof, the states that have not been explored. They offer [`Event::FAULT`], so no check passes them by.
        open: Vec<StateId>,
        /// Beneath `chase`, each edge's place in the order of choice.
        ranks: Arc<[u32]>,
        /// For a local proof, events that have no edges of their own, each with one whose edges they would have.
        aliases: FxHashMap<Event, Event>,
    },
    /// Tabulated by compiled code.
    Words { root: TermId, states: Vec<Word> },
    /// Run on demand. Its graph is one state that loops on all its labels, and so can do whatever it does.
    Program {
        program: Arc<Program>,
        /// The first event that had no number when the labels were chosen.
        horizon: Event,
    },
    Compressed {
        network: Network,
        /// Whether it was tabulated under partial order reduction.
        is_pruned: bool,
        /// Whether each stable state has one in the network with just the same offers.
        is_bisimilar: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Party {
    pub component: ComponentId,
    pub event: Event,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rule {
    pub parties: SmallVec<[Party; 2]>,
    /// Conditions look at the state before the step. Effects follow the parties' moves, in order.
    pub riders: Vec<Rider>,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Rider {
    /// One rule of the group fires too. This saves multiplying out the alternatives.
    AnyOf(GroupId),
    /// No rule of the group is enabled.
    Unless(GroupId),
    /// These components go back to their initial states.
    Reset(Range<u32>),
    /// The first enabled rule of the group fires, until there is none.
    Chase(GroupId),
}

/// Sizes at which one method gives way to another. They never change a verdict, and tests shrink them to
/// take every path with small processes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thresholds {
    /// The work for which a process with networks inside it is tried as one flat component.
    pub flat: u64,
    /// The work for which a sequential process is explored through the plain rules, before it is compiled.
    pub interpreted: u64,
    /// The work for which it is tabulated, before it is left to run on demand.
    pub eager: u64,
    /// The most values of an input that a program lists without asking its partners.
    pub narrow: u64,
    /// The most that the plain rules list before they have to.
    pub wide: u64,
    /// The most rules for one event that are multiplied out.
    pub product: usize,
    /// The most rules for the bit-parallel expander.
    pub dense: usize,
    /// The work that is over before anyone would notice, in transitions. Reductions are first tried after it, and
    /// other policies are stated in multiples of it.
    pub patience: u64,
    /// Whether to keep reductions that gain nothing.
    pub force_reductions: bool,
    pub force_symmetry: bool,
    pub grain: usize,
    /// The bytes of states that are kept in memory before they spill, if not what the budget leaves.
    pub resident: Option<usize>,
    /// The most values that the first models of an occam program keep for one variable.
    pub values: usize,
    /// The most statements in one internal choice of an occam model.
    pub places: usize,
    /// The fewest like partners for which a local proof folds a hub.
    pub hub: usize,
    /// The further sizes among which a failure is sought, if there is no proof for all.
    pub sizes: i64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Thresholds {
            flat: 20_000,
            interpreted: 5_000,
            eager: 400_000,
            narrow: 8,
            wide: 256,
            product: 256,
            dense: 2048,
            patience: 20_000,
            force_reductions: false,
            force_symmetry: false,
            grain: 256,
            resident: None,
            values: 80,
            places: 16,
            hub: 64,
            sizes: 256,
        }
    }
}

impl Thresholds {
    /// Whether so many transitions of the network cost as much as a look at each of its components.
    pub fn repays_analysis(&self, transitions: u64, network: &Network) -> bool {
        self.force_reductions || 16 * transitions >= network.edge_count()
    }

    /// To set those up, the cycles of a component are sought again whenever a rule is found to lie on none.
    pub fn repays_stubborn_sets(&self, transitions: u64, network: &Network) -> bool {
        self.force_reductions || transitions >= 16 * network.edge_count()
    }
}

/// One thing done to make a check cheaper.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reduction {
    /// A compression function, `partial order`, `symmetry`, `cycle analysis` or `antichains`.
    #[serde(deserialize_with = "label::one")]
    pub method: Label,
    /// What it was applied to, such as `TABLE` or `12 components`.
    pub subject: String,
    pub automatic: bool,
    /// Before and after, for a compression.
    pub sizes: Option<(Size, Size)>,
    pub symmetry: Option<Symmetry>,
}

impl Reduction {
    pub fn new(method: &'static str, subject: impl Into<String>, automatic: bool) -> Reduction {
        Reduction { method, subject: subject.into(), automatic, sizes: None, symmetry: None }
    }

    pub fn sized(self, before: Size, after: Size) -> Reduction {
        Reduction { sizes: Some((before, after)), ..self }
    }
}

/// A group of permutations.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Symmetry {
    /// Each with the title of its type, its size, and its values if it has any.
    pub classes: Vec<(String, usize, Vec<String>)>,
    pub order: BigUint,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub states: u64,
    pub transitions: u64,
}

impl Size {
    pub fn of(lts: &Lts) -> Size {
        Size { states: lts.state_count() as u64, transitions: lts.edge_count() as u64 }
    }
}

impl Component {
    pub fn new(machine: Arc<Machine>, leaves: Vec<LeafId>) -> Component {
        Component {
            is_opaque: machine.is_partial() || machine.is_program(),
            machine,
            leaves,
            gate: None,
            priorities: Vec::new(),
            passive: Vec::new(),
            is_pinned: false,
        }
    }

    pub fn lts(&self) -> &Lts {
        &self.machine.lts
    }
}

impl Machine {
    pub fn is_partial(&self) -> bool {
        matches!(&self.origin, Origin::Terms { open, .. } if !open.is_empty())
    }

    pub fn is_program(&self) -> bool {
        matches!(self.origin, Origin::Program { .. })
    }

    pub fn aliases(&self) -> Option<&FxHashMap<Event, Event>> {
        match &self.origin {
            Origin::Terms { aliases, .. } if !aliases.is_empty() => Some(aliases),
            _ => None,
        }
    }

    /// What the edges for an event bear.
    pub fn label(&self, event: Event) -> Event {
        self.aliases().and_then(|aliases| aliases.get(&event)).copied().unwrap_or(event)
    }

    /// The term of a state, if this is a table of terms.
    pub fn term(&self, state: StateId) -> Option<TermId> {
        match &self.origin {
            Origin::Terms { states, .. } => Some(states[state.index()]),
            _ => None,
        }
    }

    /// The initial state of each of its leaves.
    pub fn start(&self) -> &[TermId] {
        match &self.origin {
            Origin::Terms { states, .. } => &states[..1],
            Origin::Words { root, .. } => std::slice::from_ref(root),
            Origin::Program { program, .. } => std::slice::from_ref(&program.root),
            Origin::Compressed { network, .. } => &network.start,
        }
    }
}

impl Rule {
    pub fn alone(component: ComponentId, event: Event) -> Rule {
        Rule { parties: [Party { component, event }].into_iter().collect(), riders: Vec::new(), event }
    }

    /// Whether it is empty, and only keeps a place.
    pub fn is_spare(&self) -> bool {
        self.parties.is_empty() && self.riders.is_empty()
    }

    /// Both at once, with this one's event.
    pub fn join(&self, other: &Rule) -> Rule {
        let mut joint = self.clone();
        joint.absorb(other);
        joint
    }

    pub fn absorb(&mut self, other: &Rule) {
        self.parties.extend_from_slice(&other.parties);
        self.riders.extend_from_slice(&other.riders);
    }
}

/// The most rules that groups of alternatives are multiplied out to.
const RULE_LIMIT: usize = 2_000_000;

impl Network {
    /// The rules with no rider but resets, or `None` if there is priority, a chase, or too many.
    pub fn plain_rules(&self, budget: &Budget) -> Result<Option<Vec<Rule>>, Spent> {
        let mut pending = Vec::from_iter(self.rules.iter().rev().cloned());
        let mut plain = Vec::new();
        while let Some(mut rule) = pending.pop() {
            budget.poll()?;
            match rule
                .riders
                .iter()
                .position(|rider| !matches!(rider, Rider::Reset(_)))
                .map(|position| rule.riders.remove(position))
            {
                _ if plain.len() > RULE_LIMIT.max(self.rules.len()) => return Ok(None),
                None => plain.push(rule),
                Some(Rider::AnyOf(group)) => {
                    pending.extend(self.groups[group.index()].iter().map(|member| rule.join(member)))
                }
                Some(_) => return Ok(None),
            }
        }
        Ok(Some(plain))
    }

    /// The network that does just what the machine does.
    pub fn of(machine: Arc<Machine>) -> Network {
        let start = machine.start().to_vec();
        let rules =
            machine.lts.events().into_iter().map(|event| Rule::alone(ComponentId(0), event)).collect();
        Network {
            components: vec![Component::new(machine, (0..start.len()).map(LeafId::new).collect())],
            rules,
            groups: Vec::new(),
            start,
        }
    }

    pub fn is_partial(&self) -> bool {
        self.components.iter().any(|component| component.machine.is_partial())
    }

    pub fn has_programs(&self) -> bool {
        self.components.iter().any(|component| component.machine.is_program())
    }

    /// Of all the components. To analyse the network or build an expander for it takes a few passes over them.
    pub fn edge_count(&self) -> u64 {
        self.components.iter().map(|component| component.lts().edge_count() as u64).sum()
    }

    /// Part of a network may have kept groups that it has no use for.
    pub fn groups_in_use(&self) -> &[Vec<Rule>] {
        if self.has_riders() { &self.groups } else { &[] }
    }

    pub fn has_riders(&self) -> bool {
        self.rules.iter().any(|rule| !rule.riders.is_empty())
    }

    pub fn has_chase(&self) -> bool {
        let rules = self.rules.iter().chain(self.groups_in_use().iter().flatten());
        rules.flat_map(|rule| &rule.riders).any(|rider| matches!(rider, Rider::Chase(_)))
    }

    /// The events of its rules but τ and [`Event::FAULT`], in order.
    pub fn visible_events(&self) -> Vec<Event> {
        let mut events: Vec<Event> = self.rules.iter().map(|rule| rule.event).collect();
        events.retain(|event| !matches!(*event, Event::TAU | Event::FAULT));
        events.sort_unstable();
        events.dedup();
        events
    }

    /// The events must be in order.
    pub fn hide(&mut self, events: &[Event]) {
        for rule in self.rules.iter_mut().filter(|rule| events.binary_search(&rule.event).is_ok()) {
            rule.event = Event::TAU;
        }
    }

    pub fn can_do(&self, event: Event) -> bool {
        self.rules.iter().any(|rule| rule.event == event)
    }
}
