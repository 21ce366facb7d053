//! The enabled rules of one state, and their targets.

use std::ops::Range;

use smallvec::SmallVec;

use super::filing::{ByTables, Filing, Role};
use super::{Instance, OnDemand, ProgramId, Session};
use crate::budget::Spent;
use crate::cspm::compiled::{Input, Word};
use crate::event::Event;
use crate::network::expander::{RuleId, Sparse};
use crate::network::{GroupId, Party, Rider, Rule};

pub struct Firing<'a, 'r> {
    expander: &'a OnDemand<'r>,
    sparse: &'a Sparse,
    state: &'a [u64],
    pub session: &'a mut Session<'r>,
}

impl Instance {
    #[inline(always)]
    fn word(self, role: Role) -> Word {
        self.event.map_or(role.word, |event| event.0)
    }
}

impl<'r> OnDemand<'r> {
    #[inline]
    pub(super) fn firing<'a>(
        &'a self,
        sparse: &'a Sparse,
        state: &'a [u64],
        session: &'a mut Session<'r>,
    ) -> Result<Firing<'a, 'r>, Spent> {
        session.instances.clear();
        if !session.groups.is_empty() {
            session.groups.fill(None);
        }
        for (program, offers) in self.programs.iter().zip(&mut session.offers) {
            offers.visit(program, state, self.memory, &mut session.worker, &mut session.items)?;
        }
        Ok(Firing { expander: self, sparse, state, session })
    }
}

impl<'a> Firing<'a, '_> {
    /// Pushes the enabled instances of some rules, or at least one if that is enough.
    pub fn find(&mut self, filing: &'a Filing, one_will_do: bool) -> Result<(), Spent> {
        let enough = if one_will_do { self.session.instances.len() + 1 } else { usize::MAX };
        if let Some(rules) = &filing.without_programs {
            self.by_tables(rules, enough)?;
        }
        for &program in &filing.programs {
            for number in 0..self.session.offers[program.index()].listed().len() {
                let names = self.session.offers[program.index()].listed()[number].names;
                for &rule in filing.by_label.get(&(program, names.label)).into_iter().flatten() {
                    if self.session.instances.len() >= enough {
                        return Ok(());
                    }
                    let event = (names.label != names.event).then_some((names.word, names.event));
                    let instance = Instance { rule, event };
                    if self.tables_are_ready(rule, 0)
                        && self.programs_are_ready(instance, Some(program))?
                        && self.riders_allow(rule)?
                    {
                        self.session.instances.push(instance);
                    }
                }
            }
            let mut last = None;
            for number in 0..self.session.offers[program.index()].inputs().len() {
                let channel = self.session.offers[program.index()].inputs()[number].channel;
                if last.replace(channel) == Some(channel) {
                    continue;
                }
                for cohort in filing.cohorts.get(&(program, channel)).into_iter().flatten() {
                    let inputs_there = |&(other, channel): &(ProgramId, Word)| {
                        self.session.offers[other.index()].inputs().iter().any(|open| open.channel == channel)
                    };
                    if cohort.others.iter().all(inputs_there) {
                        self.by_tables(&cohort.rules, enough)?;
                    }
                }
            }
        }
        Ok(())
    }

    pub(super) fn is_enabled(&mut self, instance: Instance) -> Result<bool, Spent> {
        if !self.tables_are_ready(instance.rule, 0) {
            return Ok(false);
        }
        for &role in &self.expander.demands[instance.rule.index()].parties {
            let event = instance.word(role);
            let is_listed = !self.session.offers[role.program.index()].listed_targets(event).is_empty();
            if !is_listed && self.answered(role.program, event)?.is_empty() {
                return Ok(false);
            }
        }
        self.riders_allow(instance.rule)
    }

    /// Adds the beginnings that all the parties take, if their completions cannot be listed.
    pub(super) fn unlisted(
        &mut self,
        rule: RuleId,
        class: Event,
        beginnings: &mut Vec<Word>,
    ) -> Result<(), Spent> {
        if !self.tables_are_ready(rule, 0) || !self.riders_allow(rule)? {
            return Ok(());
        }
        for (program, input) in self.sources(rule) {
            let Session { offers, worker, .. } = &mut *self.session;
            let lister = &self.expander.programs[program.index()];
            if offers[program.index()].completions(input, class, lister, worker)?.is_none() {
                beginnings.push(input.partial);
            }
        }
        Ok(())
    }

    /// For rules whose events no program lists.
    #[inline]
    fn by_tables(&mut self, rules: &'a ByTables, enough: usize) -> Result<(), Spent> {
        let mut outcome = Ok(());
        let state = self.state;
        let mut visit = |rules: &[RuleId], known: usize| {
            for &rule in rules {
                if self.session.instances.len() >= enough {
                    return true;
                }
                if self.tables_are_ready(rule, known)
                    && let Err(spent) = self.try_unlisted(rule, enough)
                {
                    outcome = Err(spent);
                    return true;
                }
            }
            false
        };
        if !rules.leaders.any(state, |led| !led.is_empty() && visit(led, 1)) && !rules.unfiled.is_empty() {
            visit(&rules.unfiled, 0);
        }
        outcome
    }

    #[inline(always)]
    fn try_unlisted(&mut self, rule: RuleId, enough: usize) -> Result<(), Spent> {
        if let Some(class) = self.expander.demands[rule.index()].class {
            return self.try_class(rule, class, enough);
        }
        let instance = Instance { rule, event: None };
        if self.programs_are_ready(instance, None)? && self.riders_allow(rule)? {
            self.session.instances.push(instance);
        }
        Ok(())
    }

    /// All the parties are inputting, so the values have to be listed.
    #[inline(never)]
    fn try_class(&mut self, rule: RuleId, class: Event, enough: usize) -> Result<(), Spent> {
        let start = self.session.instances.len();
        let sources = self.sources(rule);
        for &(program, input) in &sources {
            if !self.riders_allow(rule)? {
                break;
            }
            let Session { offers, worker, .. } = &mut *self.session;
            let lister = &self.expander.programs[program.index()];
            let Some(events) = offers[program.index()].completions(input, class, lister, worker)? else {
                self.session.is_faulty = true;
                continue;
            };
            for names in events.iter() {
                if self.session.instances.len() >= enough {
                    return Ok(());
                }
                self.expander.budget.poll()?;
                let instance = Instance { rule, event: Some((names.word, names.event)) };
                if self.programs_are_ready(instance, None)? {
                    self.session.instances.push(instance);
                }
            }
        }
        if sources.iter().any(|source| source.1.restriction.is_some()) {
            let mut found = self.session.instances.split_off(start);
            found.sort_unstable_by_key(|instance| instance.event);
            found.dedup();
            self.session.instances.append(&mut found);
        }
        Ok(())
    }

    /// Inputs that between them have every event that the parties can agree on: those with a restriction, and
    /// the beginnings that all the parties take without one. None of the latter extends another.
    fn sources(&self, rule: RuleId) -> SmallVec<[(ProgramId, Input); 4]> {
        let Session { offers, worker, .. } = &*self.session;
        let parties = &self.expander.demands[rule.index()].parties;
        let class = parties[0].word;
        let common = |one, other| match (worker.extends(one, other), worker.extends(other, one)) {
            (true, _) => Some(one),
            (_, true) => Some(other),
            _ => None,
        };
        let mut sources = SmallVec::new();
        let mut shared = SmallVec::<[Word; 4]>::from_slice(&[class]);
        for role in parties {
            let mut narrower = SmallVec::<[Word; 4]>::new();
            for input in offers[role.program.index()].inputs().iter().map(|open| open.input) {
                if input.restriction.is_some() {
                    sources.extend(common(class, input.partial).map(|_| (role.program, input)));
                    continue;
                }
                for longer in shared.iter().filter_map(|&known| common(known, input.partial)) {
                    if !narrower.iter().any(|&other| worker.extends(longer, other)) {
                        narrower.retain(|other| !worker.extends(*other, longer));
                        narrower.push(longer);
                    }
                }
            }
            shared = narrower;
        }
        sources.extend(
            shared.into_iter().map(|partial| (parties[0].program, Input { partial, restriction: None })),
        );
        sources
    }

    /// The last `known` are known to be ready.
    #[inline(always)]
    fn tables_are_ready(&self, rule: RuleId, known: usize) -> bool {
        let participants = &self.expander.demands[rule.index()].participants;
        participants[..participants.len() - known]
            .iter()
            .rev()
            .all(|participant| self.sparse.targets.is_ready(participant, self.state))
    }

    #[inline]
    fn answered(&mut self, program: ProgramId, event: Word) -> Result<Range<u32>, Spent> {
        let Session { offers, worker, items, .. } = &mut *self.session;
        offers[program.index()].answered_targets(
            &self.expander.programs[program.index()],
            event,
            worker,
            items,
        )
    }

    /// So that each instance is found once, it also fails unless `lister` is the first party to list its event.
    #[inline(always)]
    fn programs_are_ready(&mut self, instance: Instance, lister: Option<ProgramId>) -> Result<bool, Spent> {
        let mut may_list = false;
        for &role in &self.expander.demands[instance.rule.index()].parties {
            if Some(role.program) == lister {
                may_list = true;
                continue;
            }
            let event = instance.word(role);
            let is_listed = !self.session.offers[role.program.index()].listed_targets(event).is_empty();
            let is_ready = if is_listed { may_list } else { !self.answered(role.program, event)?.is_empty() };
            if !is_ready {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline(always)]
    fn riders_allow(&mut self, rule: RuleId) -> Result<bool, Spent> {
        if !self.expander.demands[rule.index()].has_riders {
            return Ok(true);
        }
        for rider in self.sparse.riders(rule) {
            let allows = match *rider {
                Rider::AnyOf(group) => self.has_enabled(group)?,
                Rider::Unless(group) => !self.has_enabled(group)?,
                Rider::Reset(_) | Rider::Chase(_) => true,
            };
            if !allows {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline(never)]
    fn has_enabled(&mut self, group: GroupId) -> Result<bool, Spent> {
        if let Some(known) = self.session.groups[group.index()] {
            return Ok(known);
        }
        let start = self.session.instances.len();
        let was_faulty = std::mem::take(&mut self.session.is_faulty);
        self.find(&self.expander.groups[group.index()], true)?;
        // Nobody knows whether an input that cannot be listed has a value, so its error stands.
        let found = self.session.instances.len() > start || self.session.is_faulty;
        self.session.is_faulty |= was_faulty;
        self.session.instances.truncate(start);
        self.session.groups[group.index()] = Some(found);
        Ok(found)
    }

    fn members(&mut self, group: GroupId) -> Result<SmallVec<[Instance; 8]>, Spent> {
        let start = self.session.instances.len();
        self.find(&self.expander.groups[group.index()], false)?;
        Ok(self.session.instances.drain(start..).collect())
    }

    /// Adds the effects to each of the successors from `start` on, multiplying them where there is a choice.
    #[inline(always)]
    pub fn fire(&mut self, instance: Instance, out: &mut Vec<u64>, start: usize) -> Result<(), Spent> {
        self.move_parties(instance, out, start)?;
        if self.expander.demands[instance.rule.index()].has_riders {
            self.apply_riders(instance, out, start)?;
        }
        Ok(())
    }

    fn apply_riders(&mut self, instance: Instance, out: &mut Vec<u64>, start: usize) -> Result<(), Spent> {
        for rider in self.sparse.riders(instance.rule) {
            let Rider::AnyOf(group) = *rider else {
                self.affect(rider, &mut out[start..]);
                continue;
            };
            let end = out.len();
            for member in self.members(group)? {
                if !self.sparse.may_multiply(out, start) {
                    return Ok(());
                }
                let copy = out.len();
                out.extend_from_within(start..end);
                self.fire(member, out, copy)?;
            }
            out.drain(start..end);
        }
        Ok(())
    }

    #[inline(always)]
    fn move_parties(&mut self, instance: Instance, out: &mut Vec<u64>, start: usize) -> Result<(), Spent> {
        self.sparse.move_participants(
            &self.expander.demands[instance.rule.index()].participants,
            self.state,
            out,
            start,
        );
        for &role in &self.expander.demands[instance.rule.index()].parties {
            let event = instance.word(role);
            let mut targets = self.session.offers[role.program.index()].listed_targets(event);
            if targets.is_empty() {
                targets = self.answered(role.program, event)?;
            }
            let program = &self.expander.programs[role.program.index()];
            let offers = &self.session.offers[role.program.index()];
            let mut targets = &offers.targets[targets.start as usize..targets.end as usize];
            let length = out.len() - start;
            let mut copy = start;
            while let Some(target) = targets.split_off(..program.packing.words) {
                if copy > start {
                    if !self.sparse.may_multiply(out, start) {
                        return Ok(());
                    }
                    out.extend_from_within(start..start + length);
                }
                while copy < out.len() {
                    program.set(&mut out[copy..], target);
                    copy += self.state.len();
                }
            }
        }
        Ok(())
    }

    fn affect(&mut self, rider: &Rider, successors: &mut [u64]) {
        for next in successors.chunks_exact_mut(self.state.len()) {
            self.sparse.affect(rider, self.state, next, &mut self.session.sparse);
            if let Rider::Reset(components) = rider {
                for program in
                    self.expander.programs.iter().filter(|program| components.contains(&program.component.0))
                {
                    program.set(next, &program.initial);
                }
            }
        }
    }

    pub fn explain(&mut self, event: Event, target: &[u64]) -> Result<Option<Rule>, Spent> {
        self.find(&self.expander.main, false)?;
        for instance in self.session.instances.clone() {
            if self.expander.event(instance) != event {
                continue;
            }
            for way in self.ways(instance)? {
                let mut rule = Rule { event, ..Rule::default() };
                let mut out = self.state.to_vec();
                for member in way {
                    self.move_parties(member, &mut out, 0)?;
                    rule.riders.extend_from_slice(self.sparse.riders(member.rule));
                    rule.parties.extend(
                        self.sparse.participants(member.rule).iter().map(|participant| participant.party),
                    );
                    for role in &self.expander.demands[member.rule.index()].parties {
                        let component = self.expander.programs[role.program.index()].component;
                        rule.parties.push(Party {
                            component,
                            event: member.event.map_or(role.label, |event| event.1),
                        });
                    }
                }
                for rider in &rule.riders {
                    self.affect(rider, &mut out);
                }
                if out.chunks_exact(target.len()).any(|next| next == target) {
                    return Ok(Some(rule));
                }
            }
        }
        // An input that cannot be listed is an error without a rule.
        Ok((event == Event::FAULT).then(|| Rule { event, ..Rule::default() }))
    }

    /// Each choice of members for the `AnyOf`s of the instance, followed by it.
    fn ways(&mut self, instance: Instance) -> Result<Vec<Vec<Instance>>, Spent> {
        let mut ways = vec![vec![instance]];
        for rider in self.sparse.riders(instance.rule) {
            let Rider::AnyOf(group) = *rider else { continue };
            let mut inner = Vec::new();
            for member in self.members(group)? {
                inner.extend(self.ways(member)?);
            }
            ways = ways
                .iter()
                .flat_map(|way| inner.iter().map(move |members| [&members[..], way].concat()))
                .collect();
        }
        Ok(ways)
    }
}
