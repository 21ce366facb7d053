//! Where each rule is looked for.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::super::index::{Index, Leaders};
use super::{OnDemand, ProgramId};
use crate::budget::Spent;
use crate::cspm::compiled::Word;
use crate::cspm::compiled::word::Sort;
use crate::event::Event;
use crate::network::engine::{Layout, RuleId, Sparse};
use crate::network::{Network, Rule};
use crate::process::Definitions;

/// What a rule asks of programs.
#[derive(Default)]
pub struct Demand {
    pub parties: SmallVec<[(ProgramId, Event); 2]>,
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
    pub without_programs: ByTables,
    pub by_label: FxHashMap<(ProgramId, Event), SmallVec<[RuleId; 2]>>,
    /// By their first program and its channel.
    pub cohorts: FxHashMap<(ProgramId, Word), Vec<Cohort>>,
    /// Those that are a party to any.
    pub programs: Vec<ProgramId>,
}

impl OnDemand<'_> {
    /// The rules must come in the order in which the sparse engine numbers them.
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
            let parties: SmallVec<[(ProgramId, Event); 2]> = rule
                .parties
                .iter()
                .filter_map(|party| Some((self.program_of(party.component)?, party.event)))
                .collect();
            let (class, channels) = self.reference.with(|processes| {
                let definitions = &processes.definitions;
                let channel = |&(program, label): &(ProgramId, Event)| {
                    Some((program, Word::new(Sort::Tag, definitions.channel(label)? as u64)))
                };
                let class = parties.iter().map(|party| party.1).find(|&label| definitions.is_class(label));
                (class, parties.iter().map(channel).collect::<Option<Vec<_>>>())
            });
            for &party in &parties {
                filing.by_label.entry(party).or_default().push(id);
                filing.programs.push(party.0);
            }
            match channels {
                Some(channels) if channels.is_empty() => without_programs.push(id),
                Some(channels) => cohorts.entry(channels).or_default().push(id),
                None => {}
            }
            self.demands.push(Demand { parties, class });
        }
        filing.programs.sort_unstable();
        filing.programs.dedup();
        filing.without_programs = self.by_tables(&without_programs, sparse, network, layout)?;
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
            match sparse.seats(rule).last().map(|seat| seat.party) {
                Some(leader) if rules.len() > 2 && self.program_of(leader.component).is_none() => {
                    filed.push((leader, rule))
                }
                _ => unfiled.push(rule),
            }
        }
        let index = Index::new(filed, network, layout, &self.budget)?;
        Ok(ByTables { leaders: Leaders::new(index, network, layout), unfiled })
    }
}
