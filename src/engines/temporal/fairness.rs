//! What a cycle must do to count as a run, as duties that its links owe and meet.
//!
//! A weak duty is broken if every link that counts for it owes it and none meets it. A strong duty is broken if any
//! link owes it and none meets it. Components are owed their hidden steps too, and all else is judged at positions.
//! Idling owes components nothing, since a run may diverge only on a cycle that is fair to them.

use super::cycles::{Link, Runs};
use super::kripke::{Kripke, Transition};
use super::overlay::{NodeId, Step};
use crate::logic::Strength;
use crate::logic::tableau::{GoalId, GoalsId};

/// Whom fairness is owed to. The property's sets come first, and then components and events in turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Claimant {
    number: usize,
    pub strength: Strength,
    pub counts_hidden: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    /// To get anywhere at all.
    Progress,
    /// An eventuality that the tableau has put off.
    Promise(GoalId),
    To(Claimant),
}

#[derive(Clone, Copy, Default)]
struct Account {
    /// The nodes that owe it, and the last at which it was possible.
    owed: usize,
    last_node: usize,
    is_met: bool,
}

/// The duties of some links, which are entered node by node.
#[derive(Default)]
pub struct Ledger {
    /// By claimant.
    accounts: Vec<Account>,
    claimants: Vec<Claimant>,
    /// The nodes that have been entered, and those of them with a transition and with a position.
    nodes: usize,
    steps: usize,
    positions: usize,
    /// What every position has promised, and what the last one did.
    put_off: Vec<GoalId>,
    last_promises: Option<GoalsId>,
}

/// Shows those that a transition serves.
#[inline]
pub fn served(kripke: &Kripke, transition: Transition, mut visit: impl FnMut(Claimant)) {
    let fairness = kripke.fairness;
    let label = &kripke.labels()[transition.label.index()];
    for (number, &(strength, set)) in fairness.sets.iter().enumerate() {
        if label.sets[set.index()] {
            visit(Claimant { number, strength, counts_hidden: false });
        }
    }
    let first = fairness.sets.len();
    if let Some(strength) = fairness.events.filter(|_| !transition.is_hidden()) {
        visit(Claimant { number: first + 2 * transition.event.index(), strength, counts_hidden: false });
    }
    if let Some(strength) = fairness.components {
        for &mover in &label.movers {
            visit(Claimant { number: first + 2 * mover + 1, strength, counts_hidden: true });
        }
    }
}

fn serves(kripke: &Kripke, transition: Transition, wanted: Claimant) -> bool {
    let mut does = false;
    served(kripke, transition, |claimant| does |= claimant == wanted);
    does
}

impl Link {
    pub fn transition(&self, kripke: &Kripke) -> Option<Transition> {
        if let Step::Take(id) = self.step { Some(kripke.transition(id)) } else { None }
    }

    pub fn is_position(&self, kripke: &Kripke) -> bool {
        self.transition(kripke).is_none_or(|transition| !transition.is_hidden())
    }
}

impl Duty {
    pub fn is_strong(self) -> bool {
        matches!(self, Duty::To(Claimant { strength: Strength::Strong, .. }))
    }

    /// Whether every cycle with this link in it keeps the duty.
    pub fn is_settled_by<'k, G: Runs<'k>>(self, graph: &G, source: NodeId, link: Link) -> bool {
        let kripke = graph.kripke();
        let taken = link.transition(kripke);
        match self {
            Duty::Progress => !G::NEEDS_POSITIONS || link.is_position(kripke),
            Duty::Promise(goal) => link.is_position(kripke) && !graph.promised(link.promises).contains(&goal),
            Duty::To(claimant) => {
                let counts = if claimant.counts_hidden { taken.is_some() } else { link.is_position(kripke) };
                let is_possible =
                    || kripke.row(graph.state(source)).iter().any(|&each| serves(kripke, each, claimant));
                taken.is_some_and(|taken| serves(kripke, taken, claimant))
                    || !self.is_strong() && counts && !is_possible()
            }
        }
    }
}

impl Ledger {
    pub fn clear(&mut self) {
        for claimant in self.claimants.drain(..) {
            self.accounts[claimant.number] = Account::default();
        }
        self.nodes = 0;
        self.steps = 0;
        self.positions = 0;
        self.put_off.clear();
        self.last_promises = None;
    }

    /// Enters some links of one node.
    pub fn enter<'k, G: Runs<'k>>(&mut self, graph: &G, node: NodeId, links: &[Link]) {
        let kripke = graph.kripke();
        let has_step = links.iter().any(|link| link.step != Step::Idle);
        let mut has_position = false;
        for link in links.iter().filter(|link| link.is_position(kripke)) {
            has_position = true;
            match self.last_promises.replace(link.promises) {
                None => self.put_off.extend_from_slice(graph.promised(link.promises)),
                Some(last) if last == link.promises => {}
                Some(_) => self.put_off.retain(|goal| graph.promised(link.promises).contains(goal)),
            }
        }
        self.nodes += 1;
        self.steps += usize::from(has_step);
        self.positions += usize::from(has_position);
        if kripke.fairness.is_empty() {
            return;
        }
        for &transition in kripke.row(graph.state(node)) {
            served(kripke, transition, |claimant| {
                if self.accounts.len() <= claimant.number {
                    self.accounts.resize(claimant.number + 1, Account::default());
                }
                let account = &mut self.accounts[claimant.number];
                if account.last_node == 0 {
                    self.claimants.push(claimant);
                }
                if std::mem::replace(&mut account.last_node, self.nodes) != self.nodes {
                    account.owed += usize::from(if claimant.counts_hidden { has_step } else { has_position });
                }
            });
        }
        for taken in links.iter().filter_map(|link| link.transition(kripke)) {
            served(kripke, taken, |claimant| self.accounts[claimant.number].is_met = true);
        }
    }

    pub fn is_broken(&self, claimant: Claimant) -> bool {
        let Account { owed, is_met, .. } = self.accounts.get(claimant.number).copied().unwrap_or_default();
        let counted = if claimant.counts_hidden { self.steps } else { self.positions };
        !is_met && owed > 0 && (claimant.strength == Strength::Strong || owed == counted)
    }

    /// The weak ones come first, but for those owed to claimants.
    pub fn broken<'k, G: Runs<'k>>(&self) -> impl Iterator<Item = Duty> {
        let is_stuck = if G::NEEDS_POSITIONS { self.positions == 0 } else { self.steps == 0 };
        let promises = self.put_off.iter().map(|&goal| Duty::Promise(goal));
        let claims = self.claimants.iter().filter(|&&claimant| self.is_broken(claimant));
        is_stuck
            .then_some(Duty::Progress)
            .into_iter()
            .chain(promises)
            .chain(claims.map(|&claimant| Duty::To(claimant)))
    }

    /// Whether no further link can break a weak duty.
    pub fn keeps_weak_duties<'k, G: Runs<'k>>(&self) -> bool {
        self.steps > 0 && self.broken::<G>().all(Duty::is_strong)
    }
}
