//! What a cycle must do to count as a run, as duties that its links owe and meet.
//!
//! A weak duty is broken if every link that counts for it owes it and none meets it. A strong duty is broken
//! if any link owes it and none meets it.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::formula::{Atom, SetId};
use super::kripke::Kripke;
use super::tableau::GoalId;
use super::web::{LinkId, Step, Web};
use crate::budget::Spent;
use crate::event::Event;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Strength {
    Weak,
    Strong,
}

#[derive(Clone, Debug, Default)]
pub struct Fairness {
    pub sets: Vec<(Strength, SetId)>,
    /// Towards each event.
    pub events: Option<Strength>,
    /// Towards each component.
    pub components: Option<Strength>,
}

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
    pub owes: Vec<Duty>,
    meets: Vec<Duty>,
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
    /// Whether every cycle with this link in it keeps the duty.
    pub fn settles(&self, duty: Duty) -> bool {
        let counts = if duty.counts_hidden() { self.is_step } else { self.is_position };
        self.meets.contains(&duty) || duty.strength == Strength::Weak && counts && !self.owes.contains(&duty)
    }
}

impl Ledger {
    pub fn add(&mut self, entry: &Entry) {
        self.steps += usize::from(entry.is_step);
        self.positions += usize::from(entry.is_position);
        entry.owes.iter().for_each(|&duty| self.duties.entry(duty).or_default().0 += 1);
        entry.meets.iter().for_each(|&duty| self.duties.entry(duty).or_default().1 = true);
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

    pub fn assess(&self, web: &Web, link: LinkId, entry: &mut Entry) {
        let (kripke, step, state) = (self.kripke, web[link].step, web.state(web[link].source));
        let taken = if let Step::Take(id) = step { Some(kripke.transition(id)) } else { None };
        entry.is_step = step != Step::Pass;
        entry.is_position = entry.is_step && !taken.is_some_and(|taken| taken.is_hidden());
        let Entry { owes, meets, .. } = entry;
        owes.clear();
        meets.clear();
        meets.extend((entry.is_position || self.allows_hidden).then_some(PROGRESS));
        // Idling owes components nothing: a run may diverge only on a cycle that is fair to them.
        if let (Some(strength), Some(taken)) = (kripke.fairness.components, taken) {
            let duty = |&mover: &usize| Duty { strength, subject: Subject::Component(mover) };
            owes.extend(kripke.row(state).iter().flat_map(|&other| &kripke.label(other).movers).map(duty));
            meets.extend(kripke.label(taken).movers.iter().map(duty));
        }
        if entry.is_position {
            let promise = |&goal: &GoalId| Duty { strength: Strength::Weak, subject: Subject::Promise(goal) };
            owes.extend(self.promises.into_iter().flat_map(|promises| promises(link)).map(promise));
            for &(strength, set) in &kripke.fairness.sets {
                let duty = Duty { strength, subject: Subject::Set(set) };
                owes.extend(kripke.holds(Atom::Offers(set), state, step).then_some(duty));
                meets.extend(kripke.holds(Atom::Does(set), state, step).then_some(duty));
            }
            if let Some(strength) = kripke.fairness.events {
                let duty = |event| Duty { strength, subject: Subject::Event(event) };
                let offered = kripke.row(state).iter().filter(|other| !other.is_hidden());
                owes.extend(offered.map(|other| duty(other.event)));
                meets.extend(taken.map(|taken| duty(taken.event)));
            }
        }
        owes.sort_unstable();
        owes.dedup();
    }

    pub fn ledger(&self, web: &Web, links: impl Iterator<Item = LinkId>) -> Result<Ledger, Spent> {
        let (mut ledger, mut entry) = (Ledger::default(), Entry::default());
        for link in links {
            self.kripke.budget.poll()?;
            self.assess(web, link, &mut entry);
            ledger.add(&entry);
        }
        Ok(ledger)
    }
}
