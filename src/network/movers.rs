//! Which components are credited with a step, for `WCF` and `SCF`.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::cspm::compiled::Word;
use crate::cspm::eval::Evaluator;
use crate::event::Event;
use crate::lts::StateId;
use crate::network::expander::Packing;
use crate::network::expander::{Expander, RuleId};
use crate::network::{Component, ComponentId, Network, Origin, Party, Rider};
use crate::process::{Operator, Processes, TermId};

id!(
    /// A list of components. The first is empty.
    MoversId
);

/// How far the credits can be trusted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Credits {
    Exact,
    /// Some processes get none, which only lets more runs count as fair.
    TooFew,
    /// Several processes were taken for one. Weak fairness to that can rule out a run that is fair to each.
    Merged,
}

impl Credits {
    /// Why a verdict cannot be trusted. What holds of more runs than the fair ones holds of those too.
    pub fn doubt(self, holds_of_all_runs: bool) -> Option<&'static str> {
        let is_sound = self == Credits::Exact || self == Credits::TooFew && holds_of_all_runs;
        (!is_sound).then_some("fairness to components needs a fixed set of them, outside `chase`")
    }
}

pub struct Movers {
    pub credits: Credits,
    lists: IndexSet<Vec<ComponentId>, FxBuildHasher>,
    /// For each rule, the components that take part.
    by_rule: Vec<MoversId>,
    /// Those that are really several, or that `chase` moves unseen.
    is_uncredited: Vec<bool>,
    /// For each table, whether it can do nothing but ✓ in each of its states.
    is_finished: Vec<Vec<bool>>,
    finished_programs: FxHashSet<Word>,
}

fn states(component: &Component) -> &[TermId] {
    match &component.machine.origin {
        Origin::Terms { states, .. } => states,
        _ => &[],
    }
}

impl Movers {
    pub fn new(network: &Network, processes: &Processes<Evaluator>) -> Movers {
        let is_composite = |component| states(component).iter().any(|&state| processes.is_composite(state));
        let mut is_uncredited: Vec<bool> = network.components.iter().map(is_composite).collect();
        let mut chased = FxHashSet::default();
        for rider in network.rules.iter().chain(network.groups.iter().flatten()).flat_map(|rule| &rule.riders)
        {
            if let Rider::Chase(group) = *rider
                && chased.insert(group)
            {
                for party in network.groups[group.index()].iter().flat_map(|rule| &rule.parties) {
                    is_uncredited[party.component.index()] = true;
                }
            }
        }
        let is_active = |party: &&Party| {
            network.components[party.component.index()].passive.binary_search(&party.event).is_err()
        };
        let mut lists = IndexSet::from_iter([Vec::new()]);
        let mut by_rule = Vec::new();
        for rule in &network.rules {
            let parties = rule.parties.iter().filter(is_active).map(|party| party.component);
            by_rule.push(MoversId::new(lists.insert_full(parties.collect()).0));
        }
        let finished = |component: &Component| {
            let lts = component.lts();
            let is_finished = |(state, &term): (StateId, &TermId)| {
                let edges: &[_] = lts.edges(state);
                processes.terms[term].operator == Operator::Skip
                    || !edges.is_empty() && edges.iter().all(|edge| edge.event == Event::TICK)
            };
            lts.states().zip(states(component)).map(is_finished).collect()
        };
        Movers {
            credits: if is_uncredited.contains(&true) { Credits::TooFew } else { Credits::Exact },
            lists,
            by_rule,
            is_uncredited,
            is_finished: network.components.iter().map(finished).collect(),
            finished_programs: FxHashSet::default(),
        }
    }

    pub fn see_program_state(&mut self, state: Word, term: TermId, processes: &Processes<Evaluator>) {
        if processes.is_composite(term) {
            self.credits = Credits::Merged;
        }
        if processes.terms[term].operator == Operator::Skip {
            self.finished_programs.insert(state);
        }
    }

    /// A component that has finished waits for the others and is owed nothing, so `P ||| SKIP` is as fair as `P`.
    /// Once all have finished, their ✓ is owed to each.
    pub fn of(&mut self, rule: RuleId, state: &[u64], expander: &Expander) -> MoversId {
        let all = self.by_rule[rule.index()];
        let parties = &self.lists[all.index()];
        let is_finished = |component: &ComponentId| match &self.is_finished[component.index()][..] {
            [] => expander
                .program_state(*component, state)
                .is_some_and(|state| self.finished_programs.contains(&state)),
            table => table[expander.layout.fields[component.index()].get(state) as usize],
        };
        if !parties.iter().any(is_finished) || parties.iter().all(is_finished) {
            return all;
        }
        let unfinished = parties.iter().copied().filter(|component| !is_finished(component)).collect();
        MoversId::new(self.lists.insert_full(unfinished).0)
    }

    /// Those that take part in a rule, finished or not.
    pub fn parties(&self, rule: RuleId) -> &[ComponentId] {
        &self.lists[self.by_rule[rule.index()].index()]
    }

    /// For each state of a table of terms.
    pub fn finished(&self, component: ComponentId) -> &[bool] {
        &self.is_finished[component.index()]
    }

    pub fn is_credited(&self, component: ComponentId) -> bool {
        !self.is_uncredited[component.index()]
    }

    pub fn list(&self, movers: MoversId) -> Vec<usize> {
        let components = self.lists[movers.index()].iter().map(|component| component.index());
        components.filter(|&component| !self.is_uncredited[component]).collect()
    }
}
