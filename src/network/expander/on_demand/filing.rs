//! Where each rule is looked for.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::super::index::{Index, Leaders};
use super::super::targets::Participant;
use super::{OnDemand, ProgramId};
use crate::budget::Spent;
use crate::cspm::compiled::Word;
use crate::cspm::compiled::word::Sort;
use crate::cspm::eval::Bridge;
use crate::event::Event;
use crate::network::expander::{Layout, RuleId, Sparse};
use crate::network::{Network, Rule};
use crate::process::Definitions;

/// A program's part in a rule.
#[derive(Clone, Copy)]
pub struct Role {
    pub program: ProgramId,
    pub label: Event,
    /// The label, as compiled code has it.
    pub word: Word,
}

/// What a rule asks of programs, and a copy of what else is needed to fire it, which saves two cache misses.
pub struct Demand {
    /// Of its tables, with the leader last.
    pub participants: SmallVec<[Participant; 1]>,
    pub event: Event,
    pub has_riders: bool,
    pub parties: SmallVec<[Role; 2]>,
    /// The label that they all have, if it is a class. No operator pairs a class with anything else.
    pub class: Option<Event>,
}

/// Rules, by a party that is a table if they have one.
#[derive(Default)]
pub struct ByTables {
    pub leaders: Leaders,
    pub unfiled: Vec<RuleId>,
}

/// The rules in which the same programs use the same channels.
pub struct Cohort {
    /// Each with its channel, apart from the first.
    pub others: Vec<(ProgramId, Word)>,
    pub rules: ByTables,
}

/// The rules of the network, or of one of its groups.
#[derive(Default)]
pub struct Filing {
    pub without_programs: Option<ByTables>,
    pub by_label: FxHashMap<(ProgramId, Event), SmallVec<[RuleId; 2]>>,
    /// By their first program and its channel.
    pub cohorts: FxHashMap<(ProgramId, Word), Vec<Cohort>>,
    /// Those that are a party to any.
    pub programs: Vec<ProgramId>,
}

impl OnDemand<'_> {
    /// The rules must come in the order in which the sparse expander numbers them.
    pub(super) fn file(
        &mut self,
        rules: &[Rule],
        sparse: &Sparse,
        network: &Network,
        layout: &Layout,
    ) -> Result<Filing, Spent> {
        let mut filing = Filing::default();
        let mut without_programs = Vec::new();
        let mut cohorts = IndexMap::<Vec<(ProgramId, Word)>, Vec<_>, FxBuildHasher>::default();
        for rule in rules {
            self.budget.poll()?;
            let id = RuleId::new(self.demands.len());
            let (demand, channels) = self.demand(rule, sparse.participants(id));
            for role in &demand.parties {
                filing.by_label.entry((role.program, role.label)).or_default().push(id);
                filing.programs.push(role.program);
            }
            match channels {
                Some(channels) if channels.is_empty() => without_programs.push(id),
                Some(channels) => cohorts.entry(channels).or_default().push(id),
                None => {}
            }
            self.demands.push(demand);
        }
        filing.programs.sort_unstable();
        filing.programs.dedup();
        if !without_programs.is_empty() {
            filing.without_programs = Some(self.by_tables(&without_programs, sparse, network, layout)?);
        }
        for (channels, rules) in cohorts {
            let rules = self.by_tables(&rules, sparse, network, layout)?;
            filing
                .cohorts
                .entry(channels[0])
                .or_default()
                .push(Cohort { others: channels[1..].to_vec(), rules });
        }
        Ok(filing)
    }

    /// With each program's channel, unless one has an event without.
    fn demand(&self, rule: &Rule, participants: &[Participant]) -> (Demand, Option<Vec<(ProgramId, Word)>>) {
        let programs =
            rule.parties.iter().filter_map(|party| Some((self.program_of(party.component)?, party.event)));
        let programs: SmallVec<[(ProgramId, Event); 2]> = programs.collect();
        let store = &self.reference.runtime.store;
        let (parties, class, channels) = self.reference.with(|processes| {
            let definitions = &processes.definitions;
            let channel = |&(program, label): &(ProgramId, Event)| {
                Some((program, Word::new(Sort::Tag, definitions.channel(label)? as u64)))
            };
            let channels = programs.iter().map(channel).collect();
            let class = programs.iter().map(|party| party.1).find(|&label| definitions.is_class(label));
            let mut bridge = Bridge { processes, store };
            let role = |&(program, label)| Role { program, label, word: bridge.word_of(label) };
            (programs.iter().map(role).collect(), class, channels)
        });
        let has_riders = !rule.riders.is_empty();
        (
            Demand { participants: participants.into(), event: rule.event, has_riders, parties, class },
            channels,
        )
    }

    fn by_tables(
        &self,
        rules: &[RuleId],
        sparse: &Sparse,
        network: &Network,
        layout: &Layout,
    ) -> Result<ByTables, Spent> {
        let mut filed = Vec::new();
        let mut unfiled = Vec::new();
        for &rule in rules {
            // The last is the one most seldom ready.
            match sparse.participants(rule).last().map(|participant| participant.party) {
                Some(leader) if rules.len() > 2 => filed.push((leader, rule)),
                _ => unfiled.push(rule),
            }
        }
        let index = Index::new(filed, network, layout, &self.budget)?;
        Ok(ByTables { leaders: Leaders::new(index, network, layout), unfiled })
    }
}
