//! `chase` on packed states: fires the first enabled rule of a group, in the order of `process::choice`,
//! until there is none.
//!
//! No rule of the group is enabled before a step, since the initial state has been chased and so has every
//! successor. So only the rules of components that have changed need be tried. The result depends on the
//! chased components alone, which pass through far fewer states than the network, so each thread caches it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use smallvec::SmallVec;

use super::footprint::footprint;
use super::index::Index;
use super::targets::{MANY, Participant};
use super::watch::Watch;
use super::{Layout, RuleId, Sparse, sparse};
use crate::budget::{Budget, Spent};
use crate::lts::{Lts, StateId};
use crate::network::{ComponentId, GroupId, Network, Origin, Rider};

/// A cache has about this many entries for each rule of its group, within a limit on its words.
const ENTRIES_PER_RULE: usize = 16;
const CACHE_WORDS: usize = 1 << 20;
/// The steps after which a chase starts to look out for a cycle.
const LONG: u64 = 16;

/// One party's step: its component, the rank of its edge, and its target. Rules compare as sorted lists of these.
type Step = (ComponentId, u32, StateId);

/// What a network needs for all its chased groups.
pub struct Chases {
    /// Tells one network's caches from another's.
    identity: u64,
    groups: Vec<Option<Chase>>,
    ranks: Vec<Arc<[u32]>>,
    has_endless: AtomicBool,
}

struct Chase {
    /// The group's rules, under all their parties.
    index: Index,
    /// The footprint. A label is a place in the index, or is past its end for a component that is no party.
    watch: Watch,
    /// The rules that can become enabled though none of their parties has moved.
    conditional: Vec<RuleId>,
    /// A power of two.
    cache_entries: usize,
}

#[derive(Default)]
pub struct Scratch {
    identity: u64,
    /// For each group. A chase takes its own out while it runs, as it may start others.
    groups: Vec<Option<Box<Workspace>>>,
}

#[derive(Default)]
struct Workspace {
    /// Direct-mapped. An entry is the footprint's words before the chase and after it. A blank one is true
    /// too: it says that the initial state stays as it is.
    cache: Vec<u64>,
    /// The state before the last step.
    before: Vec<u64>,
    landmark: Vec<u64>,
    /// The enabled rules that the last step has touched.
    touched: Vec<RuleId>,
    /// Every other enabled rule, by its first step. Entries that have gone stale are dropped as they surface.
    agenda: BinaryHeap<Reverse<(Step, RuleId)>>,
}

impl Chase {
    /// The group's rules are numbered from `first`.
    fn new(
        group: GroupId,
        first: usize,
        network: &Network,
        layout: &Layout,
        budget: &Budget,
    ) -> Result<Chase, Spent> {
        let rules = &network.groups[group.index()];
        let mut filed = Vec::new();
        let mut conditional = Vec::new();
        for (id, rule) in (first..).map(RuleId::new).zip(rules) {
            filed.extend(rule.parties.iter().map(|&party| (party, id)));
            if rule.riders.iter().any(|rider| matches!(rider, Rider::Unless(_))) {
                conditional.push(id);
            }
        }
        let index = Index::new(filed, network, layout, budget)?;
        let watch = Watch::new(footprint(group, network).into_iter().map(|component| {
            (layout.fields[component.index()], index.place(component).map_or(u32::MAX, |place| place as u32))
        }));
        let entries = (ENTRIES_PER_RULE * rules.len()).min(CACHE_WORDS / (2 * watch.masks().len() + 1));
        Ok(Chase { index, watch, conditional, cache_entries: entries.next_power_of_two() })
    }

    /// Where the state's entry starts in a cache.
    #[inline(always)]
    fn entry(&self, state: &[u64]) -> usize {
        let mut hash = 0u64;
        for (position, mask) in self.watch.masks() {
            let product = u128::from(hash ^ state[position] & mask) * 0x9e37_79b9_7f4a_7c15;
            hash = product as u64 ^ (product >> 64) as u64;
        }
        ((hash ^ hash >> 32) as usize & (self.cache_entries - 1)) * 2 * self.watch.masks().len()
    }
}

impl Chases {
    pub fn new(network: &Network, layout: &Layout, budget: &Budget) -> Result<Chases, Spent> {
        static IDENTITIES: AtomicU64 = AtomicU64::new(1);
        let mut is_chased = vec![false; network.groups.len()];
        for rule in network.rules.iter().chain(network.groups.iter().flatten()) {
            for rider in &rule.riders {
                if let Rider::Chase(group) = rider {
                    is_chased[group.index()] = true;
                }
            }
        }
        let mut groups = Vec::new();
        let mut first = network.rules.len();
        for (number, rules) in network.groups.iter().enumerate() {
            let chase = || Chase::new(GroupId::new(number), first, network, layout, budget);
            groups.push(is_chased[number].then(chase).transpose()?);
            first += rules.len();
        }
        let ranks = network.components.iter().map(|component| match &component.machine.origin {
            Origin::Terms { ranks, .. } => ranks.clone(),
            _ => Arc::from([]),
        });
        let identity = IDENTITIES.fetch_add(1, Relaxed);
        Ok(Chases { identity, groups, ranks: ranks.collect(), has_endless: false.into() })
    }

    pub fn has_endless(&self) -> bool {
        self.has_endless.load(Relaxed)
    }

    /// Chases the group in `state`, a successor of `source`.
    pub fn settle(
        &self,
        group: GroupId,
        sparse: &Sparse,
        source: &[u64],
        state: &mut [u64],
        scratch: &mut sparse::Scratch,
    ) {
        let chase = self.groups[group.index()].as_ref().expect("every chased group has been prepared");
        debug_assert!(sparse.members(group, source, scratch).is_empty() || self.has_endless());
        if !chase.watch.differs(source, state) {
            return;
        }
        if scratch.chases.identity != self.identity {
            scratch.chases =
                Scratch { identity: self.identity, groups: self.groups.iter().map(|_| None).collect() };
        }
        let words = chase.watch.masks().len();
        let mut workspace = scratch.chases.groups[group.index()].take().unwrap_or_else(|| {
            Box::new(Workspace { cache: vec![0; 2 * words * chase.cache_entries], ..Workspace::default() })
        });
        let entry = chase.entry(state);
        let (key, result) = workspace.cache[entry..][..2 * words].split_at_mut(words);
        let mut is_known = true;
        for ((position, mask), word) in chase.watch.masks().zip(key) {
            is_known &= *word == state[position] & mask;
            *word = state[position] & mask;
        }
        if is_known {
            for ((position, mask), word) in chase.watch.masks().zip(result) {
                state[position] = state[position] & !mask | *word;
            }
        } else {
            self.run(chase, sparse, source, state, &mut workspace, scratch);
            for ((position, mask), word) in chase.watch.masks().zip(&mut workspace.cache[entry + words..]) {
                *word = state[position] & mask;
            }
        }
        scratch.chases.groups[group.index()] = Some(workspace);
        debug_assert!(sparse.members(group, state, scratch).is_empty() || self.has_endless());
    }

    fn run(
        &self,
        chase: &Chase,
        sparse: &Sparse,
        source: &[u64],
        state: &mut [u64],
        workspace: &mut Workspace,
        scratch: &mut sparse::Scratch,
    ) {
        source.clone_into(&mut workspace.before);
        workspace.touched.clear();
        workspace.agenda.clear();
        for steps in 1u64.. {
            scratch.forget_state();
            let Workspace { before, touched, .. } = workspace;
            touched.retain(|&rule| sparse.is_enabled(rule, 0, state, scratch));
            let mut consider = |rules: &[RuleId]| {
                for &rule in rules {
                    if sparse.is_enabled(rule, 0, state, scratch) {
                        touched.push(rule);
                    }
                }
            };
            consider(&chase.conditional);
            chase.watch.any_difference(before, state, |place| {
                if let Some(shelf) = chase.index.shelves.get(place as usize) {
                    consider(chase.index.at(shelf, state));
                }
                false
            });
            let Some(rule) = self.take_first(sparse, state, workspace, scratch) else { return };
            workspace.before.copy_from_slice(state);
            self.fire(rule, sparse, &workspace.before, state, scratch);
            // It may well be enabled still.
            workspace.touched.push(rule);
            // Brent's method.
            if steps > LONG && workspace.landmark == state {
                return self.has_endless.store(true, Relaxed);
            }
            if steps >= LONG && steps.is_power_of_two() {
                state.clone_into(&mut workspace.landmark);
            }
        }
    }

    /// Removes the first enabled rule from the workspace, and leaves the others on the agenda.
    #[inline(always)]
    fn take_first(
        &self,
        sparse: &Sparse,
        state: &[u64],
        workspace: &mut Workspace,
        scratch: &mut sparse::Scratch,
    ) -> Option<RuleId> {
        let Workspace { touched, agenda, .. } = workspace;
        if agenda.is_empty() && touched.len() <= 1 {
            return touched.pop();
        }
        for rule in touched.drain(..) {
            agenda.push(Reverse((self.first_step(rule, sparse, state), rule)));
        }
        let mut first: Option<(Step, RuleId)> = None;
        while let Some(&Reverse((step, rule))) = agenda.peek()
            && first.is_none_or(|first| first.0 == step)
        {
            agenda.pop();
            if sparse.is_enabled(rule, 0, state, scratch) && self.first_step(rule, sparse, state) == step {
                first = Some((step, rule));
                touched.push(rule);
            }
        }
        let (step, mut rule) = first?;
        touched.dedup();
        if touched.len() > 1 {
            // They start with the same step, so the later ones decide.
            rule = *touched.iter().min_by_key(|&&rule| (self.steps(rule, sparse, state), rule))?;
        }
        agenda.extend(touched.drain(..).filter(|&other| other != rule).map(|other| Reverse((step, other))));
        Some(rule)
    }

    #[inline(always)]
    fn fire(
        &self,
        rule: RuleId,
        sparse: &Sparse,
        source: &[u64],
        state: &mut [u64],
        scratch: &mut sparse::Scratch,
    ) {
        for participant in sparse.participants(rule) {
            let target = match sparse.targets.target(participant, source) {
                MANY => self.step(participant, sparse, source).2.0,
                target => target,
            };
            participant.column.field.set(state, target);
        }
        for rider in sparse.riders(rule) {
            sparse.affect(rider, source, state, scratch);
        }
    }

    /// The lowest-ranked step of a party that is ready.
    fn step(&self, participant: &Participant, sparse: &Sparse, state: &[u64]) -> Step {
        let component = participant.party.component;
        let source = participant.column.field.state(state);
        let lts = sparse.targets.graph(component);
        let skipped = lts.edges(source).partition_point(|edge| edge.event < participant.party.event);
        let ranks = &self.ranks[component.index()][lts.first_edge(source) + skipped..];
        let edges =
            lts.edges(source)[skipped..].iter().take_while(|edge| edge.event == participant.party.event);
        edges
            .zip(ranks)
            .map(|(edge, &rank)| (component, rank, edge.target))
            .min()
            .expect("the party is ready")
    }

    /// The step of the leftmost party.
    fn first_step(&self, rule: RuleId, sparse: &Sparse, state: &[u64]) -> Step {
        let participant =
            sparse.participants(rule).iter().min_by_key(|participant| participant.party.component);
        self.step(participant.expect("a chased rule has parties"), sparse, state)
    }

    /// Each party's step, from left to right, and then one that sorts last.
    fn steps(&self, rule: RuleId, sparse: &Sparse, state: &[u64]) -> SmallVec<[Step; 8]> {
        let mut steps: SmallVec<_> = sparse
            .participants(rule)
            .iter()
            .map(|participant| self.step(participant, sparse, state))
            .collect();
        steps.sort_unstable();
        steps.push((ComponentId(u32::MAX), 0, Lts::INITIAL));
        steps
    }
}
