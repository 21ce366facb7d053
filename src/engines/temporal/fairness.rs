//! What a cycle must do to count as a run, as duties that its links owe and meet.
//!
//! A weak duty is broken if every link that counts for it owes it and none meets it. A strong duty is broken
//! if any link owes it and none meets it.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::kripke::{Kripke, Transition};
use super::overlay::{LinkId, Overlay, Step};
use crate::budget::Spent;
use crate::event::Event;
use crate::logic::Fairness;
use crate::logic::Strength;
use crate::logic::formula::SetId;
use crate::logic::tableau::GoalId;
use crate::lts::StateId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Subject {
    /// To get anywhere at all.
    Progress,
    /// An eventuality that the tableau has put off.
    Promise(GoalId),
    Set(SetId),
    Event(Event),
    Component(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duty {
    pub strength: Strength,
    subject: Subject,
}

const PROGRESS: Duty = Duty { strength: Strength::Weak, subject: Subject::Progress };

/// The duties of one link.
#[derive(Default)]
pub struct Entry {
    /// The link's source, and what is possible there. Links come in runs with the same one.
    state: Option<StateId>,
    possible: Vec<Duty>,
    promises: Vec<Duty>,
    meets: Vec<Duty>,
    /// Whether it is a transition.
    is_step: bool,
    is_position: bool,
}

/// The duties of some links.
#[derive(Default)]
pub struct Ledger {
    /// How many owe each, and whether any meets it.
    duties: IndexMap<Duty, (usize, bool), FxBuildHasher>,
    steps: usize,
    positions: usize,
}

pub type Promises<'a> = &'a dyn Fn(LinkId) -> &'a [GoalId];

pub struct Judge<'a, 'k> {
    pub kripke: &'a Kripke<'k>,
    promises: Option<Promises<'a>>,
    /// Whether a cycle needs no position.
    allows_hidden: bool,
}

impl Duty {
    /// Components are owed their hidden steps too. All else is judged at positions.
    fn counts_hidden(self) -> bool {
        matches!(self.subject, Subject::Component(_))
    }
}

impl Entry {
    fn counts_for(&self, duty: Duty) -> bool {
        if duty.counts_hidden() { self.is_step } else { self.is_position }
    }

    pub fn owes(&self) -> impl Iterator<Item = Duty> {
        self.possible.iter().chain(&self.promises).copied().filter(|&duty| self.counts_for(duty))
    }

    /// Whether every cycle with this link in it keeps the duty.
    pub fn settles(&self, duty: Duty) -> bool {
        let is_relieved = || self.counts_for(duty) && self.owes().all(|owed| owed != duty);
        self.meets.contains(&duty) || duty != PROGRESS && duty.strength == Strength::Weak && is_relieved()
    }
}

impl Ledger {
    /// Enters what is possible in one state, for so many steps and positions from it.
    fn charge(&mut self, possible: &[Duty], (steps, positions): (usize, usize)) {
        self.steps += steps;
        self.positions += positions;
        for &duty in possible {
            self.duties.entry(duty).or_default().0 += if duty.counts_hidden() { steps } else { positions };
        }
    }

    pub fn is_broken(&self, duty: Duty) -> bool {
        let (owed, is_met) = self.duties.get(&duty).copied().unwrap_or_default();
        let counted = if duty.counts_hidden() { self.steps } else { self.positions };
        !is_met && (duty == PROGRESS || owed > 0 && (duty.strength == Strength::Strong || owed == counted))
    }

    pub fn broken(&self) -> impl Iterator<Item = Duty> {
        std::iter::once(PROGRESS).chain(self.duties.keys().copied()).filter(|&duty| self.is_broken(duty))
    }
}

impl<'a, 'k> Judge<'a, 'k> {
    pub fn of_runs(kripke: &'a Kripke<'k>, promises: Option<Promises<'a>>) -> Self {
        Judge { kripke, promises, allows_hidden: false }
    }

    pub fn of_hidden_cycles(kripke: &'a Kripke<'k>) -> Self {
        Judge { kripke, promises: None, allows_hidden: true }
    }

    /// The duties towards the events that the state offers, and the components that can move in it.
    fn possible(&self, state: StateId, duties: &mut Vec<Duty>) {
        duties.clear();
        for &transition in self.kripke.row(state) {
            self.served(transition, duties);
        }
        duties.sort_unstable();
        duties.dedup();
    }

    fn served(&self, transition: Transition, duties: &mut Vec<Duty>) {
        let Fairness { sets, events, components } = self.kripke.fairness;
        let label = self.kripke.label(transition);
        let mut add = |strength, subject| duties.push(Duty { strength, subject });
        for &(strength, set) in sets.iter().filter(|entry| label.sets[entry.1.index()]) {
            add(strength, Subject::Set(set));
        }
        if let Some(strength) = events.filter(|_| !transition.is_hidden()) {
            add(strength, Subject::Event(transition.event));
        }
        if let Some(strength) = *components {
            for &mover in &label.movers {
                add(strength, Subject::Component(mover));
            }
        }
    }

    /// Idling owes components nothing, since a run may diverge only on a cycle that is fair to them.
    pub fn assess(&self, overlay: &Overlay, link: LinkId, entry: &mut Entry) {
        let step = overlay[link].step;
        let state = overlay.state(overlay[link].source);
        if entry.state.replace(state) != Some(state) {
            self.possible(state, &mut entry.possible);
        }
        let taken = if let Step::Take(id) = step { Some(self.kripke.transition(id)) } else { None };
        entry.is_step = taken.is_some();
        entry.is_position = taken.map_or(step == Step::Idle, |taken| !taken.is_hidden());
        entry.meets.clear();
        entry.meets.extend((entry.is_position || self.allows_hidden).then_some(PROGRESS));
        if let Some(taken) = taken {
            self.served(taken, &mut entry.meets);
        }
        let promise = |&goal: &GoalId| Duty { strength: Strength::Weak, subject: Subject::Promise(goal) };
        entry.promises.clear();
        entry.promises.extend(self.promises.into_iter().flat_map(|promises| promises(link)).map(promise));
    }

    pub fn ledger(&self, overlay: &Overlay, links: impl Iterator<Item = LinkId>) -> Result<Ledger, Spent> {
        let mut ledger = Ledger::default();
        let mut entry = Entry::default();
        let mut counts = (0, 0);
        for link in links {
            self.kripke.budget.poll()?;
            if entry.state != Some(overlay.state(overlay[link].source)) {
                ledger.charge(&entry.possible, std::mem::take(&mut counts));
            }
            self.assess(overlay, link, &mut entry);
            counts = (counts.0 + usize::from(entry.is_step), counts.1 + usize::from(entry.is_position));
            for &duty in &entry.promises {
                ledger.duties.entry(duty).or_default().0 += 1;
            }
            for &duty in &entry.meets {
                ledger.duties.entry(duty).or_default().1 = true;
            }
        }
        ledger.charge(&entry.possible, counts);
        Ok(ledger)
    }
}
