//! The general expander. Each rule is filed under the states in which one of its parties, the leader, is
//! ready for it, so the cost of a state follows what its components offer and not the number of rules.

use std::ops::Range;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::chase::{self, Chases};
use super::index::{Index, Leaders};
use super::targets::{Column, MANY, Participant, Profile, Profiles, Targets};
use super::{Field, Layout, RuleId};
use crate::budget::{Budget, Spent};
use crate::cpu::prefetch;
use crate::event::Event;
use crate::network::{GroupId, Network, Party, Rider, Rule, Thresholds};

/// So few rules are quicker to try one by one than to find in an index.
const FEW_RULES: usize = 4;

/// The most successors of one state by one rule.
const SUCCESSOR_LIMIT: usize = 1 << 24;

struct Packed {
    /// The leader is last.
    participants: Range<u32>,
    riders: Box<[Rider]>,
    event: Event,
}

/// The rules of the network, or of one of its groups.
#[derive(Default)]
struct RuleSet {
    leaders: Leaders,
    unfiled: Vec<RuleId>,
}

/// A rule whose leader is ready in the gathered state with this number.
#[derive(Clone, Copy)]
struct Candidate {
    state: u32,
    rule: RuleId,
}

#[derive(Default)]
pub struct Scratch {
    /// Counts the states looked at, so that `groups` never needs clearing.
    epoch: u64,
    /// Whether each group has an enabled rule, and in which epoch that was found.
    groups: Vec<(u64, bool)>,
    candidates: Vec<Candidate>,
    next_candidate: usize,
    next_state: u32,
    pub(super) chases: chase::Scratch,
}

impl Scratch {
    /// Must come between questions about different states.
    #[inline(always)]
    pub(super) fn forget_state(&mut self) {
        self.epoch += 1;
    }
}

pub struct Sparse {
    fields: Vec<Field>,
    words: usize,
    pub(super) targets: Targets,
    participants: Vec<Participant>,
    /// The network's rules, and then those of each group.
    rules: Vec<Packed>,
    /// For each rule, the column of the party most likely to refuse it, the leader apart.
    probes: Vec<Column>,
    main: RuleSet,
    groups: Vec<RuleSet>,
    chases: Chases,
    budget: Budget,
    failure: OnceLock<Spent>,
}

impl Sparse {
    pub fn new(
        network: &Network,
        layout: &Layout,
        thresholds: &Thresholds,
        budget: &Budget,
    ) -> Result<Sparse, Spent> {
        // With the small grain of tests, small components get every kind of lookup.
        let (targets, profiles) = Targets::new(network, layout, thresholds.grain.div_ceil(8), budget)?;
        let mut sparse = Sparse {
            fields: layout.fields.clone(),
            words: layout.words,
            targets,
            participants: Vec::new(),
            rules: Vec::new(),
            probes: Vec::new(),
            main: RuleSet::default(),
            groups: Vec::new(),
            chases: Chases::new(network, layout, budget)?,
            budget: budget.clone(),
            failure: OnceLock::new(),
        };
        sparse.main = sparse.add_rules(&network.rules, &profiles, network, layout, budget)?;
        for rules in network.groups_in_use() {
            let group = sparse.add_rules(rules, &profiles, network, layout, budget)?;
            sparse.groups.push(group);
        }
        Ok(sparse)
    }

    fn add_rules(
        &mut self,
        rules: &[Rule],
        profiles: &Profiles,
        network: &Network,
        layout: &Layout,
        budget: &Budget,
    ) -> Result<RuleSet, Spent> {
        let mut filed = Vec::new();
        let mut unfiled = Vec::new();
        for rule in rules {
            budget.poll()?;
            let id = self.add_rule(rule, profiles, network);
            match self.participants(id).last() {
                Some(leader) if rules.len() > FEW_RULES => filed.push((leader.party, id)),
                _ => unfiled.push(id),
            }
        }
        let index = Index::new(filed, network, layout, budget)?;
        Ok(RuleSet { leaders: Leaders::new(index, network, layout), unfiled })
    }

    /// Programs get no participants, since `on_demand` deals with them.
    fn add_rule(&mut self, rule: &Rule, profiles: &Profiles, network: &Network) -> RuleId {
        let mut order = SmallVec::<[(Party, Profile); 4]>::new();
        for &party in &rule.parties {
            if network.components[party.component.index()].machine.is_program() {
                continue;
            }
            let mut profile = profiles.get(&party).copied().unwrap_or_default();
            profile.column.field = self.fields[party.component.index()];
            order.push((party, profile));
        }
        // The rarest party leads, and the next rarest is asked first.
        order.sort_by(|a, b| a.1.readiness.total_cmp(&b.1.readiness));
        self.probes.push(order.get(1).map_or(Column::default(), |next| next.1.column));
        if !order.is_empty() {
            order.rotate_left(1);
        }
        let first = self.participants.len() as u32;
        self.participants
            .extend(order.iter().map(|&(party, profile)| Participant { column: profile.column, party }));
        self.rules.push(Packed {
            participants: first..self.participants.len() as u32,
            riders: rule.riders.as_slice().into(),
            event: rule.event,
        });
        RuleId::new(self.rules.len() - 1)
    }

    #[inline(always)]
    pub fn event(&self, rule: RuleId) -> Event {
        self.rules[rule.index()].event
    }

    #[inline(always)]
    pub(super) fn participants(&self, rule: RuleId) -> &[Participant] {
        let participants = &self.rules[rule.index()].participants;
        &self.participants[participants.start as usize..participants.end as usize]
    }

    #[inline(always)]
    pub(super) fn riders(&self, rule: RuleId) -> &[Rider] {
        &self.rules[rule.index()].riders
    }

    /// Whether a `chase` has ever failed to end. Nothing that was found since then can be trusted.
    pub fn has_endless_chase(&self) -> bool {
        self.chases.has_endless()
    }

    pub fn enabled(&self, state: &[u64], rules: &mut Vec<RuleId>, scratch: &mut Scratch) {
        self.gather(state, scratch);
        self.next_enabled(state, rules, scratch);
    }

    /// Finds the rules that may be enabled in some states, for [`Sparse::next_enabled`].
    ///
    /// With many rules, each table that leads to one misses the cache. So there is a pass for each table, in
    /// which nothing waits for a load.
    pub fn gather(&self, states: &[u64], scratch: &mut Scratch) {
        let candidates = &mut scratch.candidates;
        candidates.clear();
        for (number, state) in (0..).zip(states.chunks_exact(self.words)) {
            self.main.leaders.any(
                state,
                #[inline(always)]
                |rules| {
                    candidates.extend(rules.iter().map(|&rule| Candidate { state: number, rule }));
                    false
                },
            );
        }
        // Most candidates are refused, and unpredictably, so the first test takes no branch.
        let mut count = 0;
        for position in 0..candidates.len() {
            let candidate = candidates[position];
            let state = &states[candidate.state as usize * self.words..];
            candidates[count] = candidate;
            count += usize::from(self.targets.may_be_ready(&self.probes[candidate.rule.index()], state));
        }
        candidates.truncate(count);
        for candidate in candidates.iter() {
            prefetch(&self.rules[candidate.rule.index()]);
        }
        for candidate in candidates.iter() {
            prefetch(self.participants(candidate.rule).as_ptr());
        }
        for candidate in candidates.iter() {
            if let Some(leader) = self.participants(candidate.rule).last() {
                self.targets.prefetch(&leader.column);
            }
        }
        scratch.next_state = 0;
        scratch.next_candidate = 0;
    }

    /// The enabled rules of `state`, which must be the next of those gathered.
    #[inline(always)]
    pub fn next_enabled(&self, state: &[u64], rules: &mut Vec<RuleId>, scratch: &mut Scratch) {
        rules.clear();
        scratch.forget_state();
        while let Some(&candidate) = scratch.candidates.get(scratch.next_candidate)
            && candidate.state == scratch.next_state
        {
            scratch.next_candidate += 1;
            if self.is_enabled(candidate.rule, 1, state, scratch) {
                rules.push(candidate.rule);
            }
        }
        scratch.next_state += 1;
        rules.extend(self.main.unfiled.iter().filter(|&&rule| self.is_enabled(rule, 0, state, scratch)));
    }

    /// The last `known` parties are known to be ready.
    #[inline(always)]
    pub(super) fn is_enabled(
        &self,
        rule: RuleId,
        known: usize,
        state: &[u64],
        scratch: &mut Scratch,
    ) -> bool {
        let participants = self.participants(rule);
        for participant in &participants[..participants.len() - known] {
            if !self.targets.is_ready(participant, state) {
                return false;
            }
        }
        let riders = self.riders(rule);
        riders.is_empty() || self.allow(riders, state, scratch)
    }

    fn allow(&self, riders: &[Rider], state: &[u64], scratch: &mut Scratch) -> bool {
        riders.iter().all(|rider| match *rider {
            Rider::AnyOf(group) => self.has_enabled(group, state, scratch),
            Rider::Unless(group) => !self.has_enabled(group, state, scratch),
            Rider::Reset(_) | Rider::Chase(_) => true,
        })
    }

    /// Shows `found` the enabled rules of a group, until it returns true.
    #[inline(always)]
    pub(super) fn any_member(
        &self,
        group: GroupId,
        state: &[u64],
        scratch: &mut Scratch,
        mut found: impl FnMut(RuleId) -> bool,
    ) -> bool {
        let RuleSet { leaders, unfiled } = &self.groups[group.index()];
        let mut visit =
            |rule: RuleId, known: usize| self.is_enabled(rule, known, state, scratch) && found(rule);
        leaders.any(state, |rules| rules.iter().any(|&rule| visit(rule, 1)))
            || unfiled.iter().any(|&rule| visit(rule, 0))
    }

    fn has_enabled(&self, group: GroupId, state: &[u64], scratch: &mut Scratch) -> bool {
        scratch.groups.resize(self.groups.len(), (0, false));
        if scratch.groups[group.index()].0 != scratch.epoch {
            let found = self.any_member(group, state, scratch, |_| true);
            scratch.groups[group.index()] = (scratch.epoch, found);
        }
        scratch.groups[group.index()].1
    }

    /// The enabled rules of a group.
    pub(super) fn members(
        &self,
        group: GroupId,
        state: &[u64],
        scratch: &mut Scratch,
    ) -> SmallVec<[RuleId; 16]> {
        let mut rules = SmallVec::new();
        scratch.forget_state();
        self.any_member(group, state, scratch, |rule| {
            rules.push(rule);
            false
        });
        rules
    }

    /// Appends the successors by an enabled rule, and counts them.
    #[inline(always)]
    pub fn fire(&self, rule: RuleId, state: &[u64], out: &mut Vec<u64>, scratch: &mut Scratch) -> usize {
        let start = out.len();
        if let [word] = state {
            out.push(*word)
        } else {
            out.extend_from_slice(state)
        }
        self.move_parties(rule, state, out, start);
        if !self.riders(rule).is_empty() {
            self.apply_riders(rule, state, out, start, scratch);
        }
        if out.len() - start == self.words { 1 } else { (out.len() - start) / self.words }
    }

    /// Moves the parties in each of the successors from `start` on, multiplying them where there is a choice.
    #[inline(always)]
    pub(super) fn move_parties(&self, rule: RuleId, source: &[u64], out: &mut Vec<u64>, start: usize) {
        self.move_participants(self.participants(rule), source, out, start);
    }

    #[inline(always)]
    pub(super) fn move_participants(
        &self,
        participants: &[Participant],
        source: &[u64],
        out: &mut Vec<u64>,
        start: usize,
    ) {
        for participant in participants {
            let target = self.targets.target(participant, source);
            if target != MANY && out.len() - start == self.words {
                participant.column.field.set(&mut out[start..], target);
            } else {
                self.branch(participant, source, out, start);
            }
        }
    }

    /// Whether the successors from `start` on may grow. With several choices they do so exponentially.
    #[inline]
    pub(super) fn may_multiply(&self, out: &Vec<u64>, start: usize) -> bool {
        if out.len() < 1 << 16 {
            return true;
        }
        let outcome = if out.len() - start > SUCCESSOR_LIMIT * self.words {
            Err(Spent::Successors(SUCCESSOR_LIMIT))
        } else if out.len() + (out.len() - start) > out.capacity() && self.failure.get().is_none() {
            self.budget.reserve(size_of_val(&out[..]))
        } else {
            self.budget.poll()
        };
        outcome.map_err(|spent| self.failure.set(spent)).is_ok() && self.failure.get().is_none()
    }

    /// Why nothing that was found since can be trusted.
    pub fn failure(&self) -> Option<&Spent> {
        self.failure.get()
    }

    fn branch(&self, participant: &Participant, source: &[u64], out: &mut Vec<u64>, start: usize) {
        let length = out.len() - start;
        for (position, edge) in self.targets.edges(participant, source).iter().enumerate() {
            if position > 0 {
                if !self.may_multiply(out, start) {
                    return;
                }
                out.extend_from_within(start..start + length);
            }
            for next in out[start + position * length..].chunks_exact_mut(self.words) {
                participant.column.field.set(next, edge.target.0);
            }
        }
    }

    fn apply_riders(
        &self,
        rule: RuleId,
        source: &[u64],
        out: &mut Vec<u64>,
        start: usize,
        scratch: &mut Scratch,
    ) {
        for rider in self.riders(rule) {
            match *rider {
                Rider::Unless(_) => {}
                Rider::AnyOf(group) => {
                    let end = out.len();
                    for member in self.members(group, source, scratch) {
                        if !self.may_multiply(out, start) {
                            return;
                        }
                        let copy = out.len();
                        out.extend_from_within(start..end);
                        self.move_parties(member, source, out, copy);
                        self.apply_riders(member, source, out, copy, scratch);
                    }
                    out.drain(start..end);
                }
                Rider::Reset(_) | Rider::Chase(_) => {
                    for next in out[start..].chunks_exact_mut(self.words) {
                        self.affect(rider, source, next, scratch);
                    }
                }
            }
        }
    }

    /// Adds a rider's effect, if it has one, to a successor of `source`.
    #[inline]
    pub(super) fn affect(&self, rider: &Rider, source: &[u64], next: &mut [u64], scratch: &mut Scratch) {
        match *rider {
            Rider::Reset(ref components) => {
                for field in &self.fields[components.start as usize..components.end as usize] {
                    field.set(next, 0);
                }
            }
            Rider::Chase(group) => self.chases.settle(group, self, source, next, scratch),
            Rider::AnyOf(_) | Rider::Unless(_) => {}
        }
    }
}
