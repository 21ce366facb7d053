//! What an engine hands to the confirmer.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::event::Event;
use crate::lts::StateId;
use crate::network::expander::Packing;
use crate::network::lift::Path;
use crate::network::wiring::Wiring;
use crate::network::{ComponentId, Network, Rule, Shape};
use crate::outcome::Violation;
use crate::process::TermId;

pub enum Witness<'e> {
    Path(Evidence<'e>, Wrong),
    /// Two paths with one trace. The first ends by refusing the event, and the second goes on with it.
    Nondeterminism {
        refusing: Evidence<'e>,
        accepting: Evidence<'e>,
        event: Event,
    },
    /// The way to a deadlock, a starvation or a livelock, in a network too large to be replayed whole.
    Firings(Firings<'e>, Wrong),
    /// For a temporal property or a bound.
    Run(Evidence<'e>, Run),
    /// A path in which these events, which are in order, appear as τ. It ends with [`Event::FAULT`], or else every run
    /// that begins with it breaks the formula.
    Prefix(Evidence<'e>, &'e [Event]),
}

/// A path of packed states, with all that is needed to read it.
pub struct Evidence<'e> {
    /// What the network was compiled from.
    pub process: TermId,
    pub network: &'e Network,
    pub shape: &'e Shape,
    pub packing: &'e dyn Packing,
    pub path: Path,
    /// Whether a reduction has replaced the events of the rules by τ.
    pub hides_events: bool,
}

/// What is wrong at the end of a path.
pub enum Wrong {
    /// The last event is not among these.
    Event(Vec<Event>),
    /// The last state is stable, and offers none of these sets.
    Refusal(Vec<Vec<Event>>),
    /// The last event cannot follow the refusal before it.
    Revival,
    /// The steps from this position on are a hidden cycle.
    Divergence(usize),
    /// The trace that was asked for goes no further.
    Impossible,
    /// The last state offers only these inputs.
    Starvation(Arc<FxHashSet<Event>>, Violation),
    /// These components can never move again. It goes with [`Firings`].
    Frozen(Vec<ComponentId>),
    /// The last event is [`Event::FAULT`].
    Fault,
    SpecificationFault,
}

/// The steps of a network of tables of terms, rule by rule.
pub struct Firings<'e> {
    pub network: &'e Network,
    pub shape: &'e Shape,
    pub wiring: &'e Wiring,
    /// Without riders.
    pub rules: &'e [Rule],
    /// Of the components.
    pub names: &'e [String],
    pub steps: Vec<Firing>,
}

pub struct Firing {
    /// A position in [`Firings::rules`].
    pub rule: usize,
    /// Where each of its parties goes.
    pub targets: SmallVec<[StateId; 2]>,
}

pub struct Run {
    /// The steps from here on repeat for ever. If none is visible, the run idles where they start.
    pub loop_start: Option<usize>,
    /// The steps after which nothing can change the verdict.
    pub decided: Option<usize>,
    pub purpose: Purpose,
}

pub enum Purpose {
    /// It breaks the property.
    Counterexample,
    /// It bears out a pass.
    Witness,
    /// It has so many ticks, or else no second event, after the first `start` steps. The last of those is a first event.
    Delay { kind: Delay, start: usize, ticks: Option<u64> },
    /// It ends in a state that is in error.
    Fault,
}

#[derive(Clone, Copy)]
pub enum Delay {
    Least,
    Greatest,
}
