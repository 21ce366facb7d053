//! When to reduce. The plain search goes first; each time its work has doubled, reductions get a small
//! share of that, and the search starts again only if they have gained much. Work is counted, not timed,
//! so that every run makes the same choices.

use super::{Claim, EFFORT_LIMIT, Job};
use crate::budget::Phase;
use crate::cspm::compiled::Worker;
use crate::event::{Event, Model};
use crate::network::expander::{Expander, Stubborn};
use crate::network::reduce::{Observed, Reducer};
use crate::network::{Network, Reduction, Rider};
use crate::process::Halt;
use crate::search::Search;

/// The edges beyond which a part that the script compresses may well be smaller in its context.
const TRUSTED_EFFORT: u64 = 8_000_000;

/// The transitions that a search is expected to reach if the script asks for partial order reduction.
const ASKED_EFFORT: u64 = 10_000_000;

pub struct Schedule {
    observed: Observed,
    reducer: Option<Reducer>,
    /// The transitions in this round, and the count at which it started.
    length: u64,
    started: u64,
    /// The size of the frontier when it started.
    frontier: u64,
    rounds: u32,
    /// The work that each program has earned for its table.
    tabulating: u64,
    uses_partial_order: bool,
    reports: [Option<Reduction>; 2],
}

pub enum Decision {
    GoOn,
    /// The rules alone show that the claim holds.
    Proved,
    UseTables,
    Compress,
    StartAgain(Option<Network>),
}

impl Schedule {
    pub fn new(job: &Job) -> Schedule {
        let settings = &job.checker.settings;
        let observed = match (&job.claim, job.model) {
            (Claim::DeadlockFree, Model::Failures) => Observed::Deadlocks,
            (_, Model::Traces) => Observed::Traces,
            _ => Observed::Everything,
        };
        let length = if settings.reduce { settings.thresholds.patience } else { u64::MAX };
        let uses_partial_order = settings.reduce && job.wants_partial_order;
        Schedule {
            observed,
            reducer: None,
            length,
            started: 0,
            frontier: 0,
            rounds: 0,
            tabulating: 0,
            uses_partial_order,
            reports: [None, None],
        }
    }

    /// Whether the events of the network's rules have all been replaced by τ.
    pub fn hides_events(&self) -> bool {
        self.observed == Observed::Deadlocks && self.reports[0].is_some()
    }

    pub fn reports(&self) -> impl Iterator<Item = Reduction> {
        self.reports.iter().flatten().cloned()
    }

    fn stubborn(
        &self,
        job: &Job,
        network: &Network,
        expander: &Expander,
        can_diverge: bool,
    ) -> Result<Option<Stubborn>, Halt> {
        Ok(Stubborn::new(
            network,
            &expander.layout,
            matches!(job.claim, Claim::DeadlockFree) && !can_diverge,
            job.budget,
        )?)
    }

    pub fn start(
        &mut self,
        job: &Job,
        network: &Network,
        expander: &mut Expander,
        can_diverge: bool,
    ) -> Result<(), Halt> {
        (self.started, self.frontier) = (0, 0);
        // A request for partial order reduction waits, like the automatic one, if it would be costly to set up.
        let thresholds = &job.checker.settings.thresholds;
        self.uses_partial_order &= thresholds.repays_stubborn_sets(self.length.max(ASKED_EFFORT), network);
        if self.uses_partial_order {
            expander.stubborn = self.stubborn(job, network, expander, can_diverge)?;
        }
        let subject = "the implementation".to_owned();
        self.reports[1] = expander.stubborn.is_some().then_some(Reduction {
            method: "partial order",
            subject,
            automatic: !job.wants_partial_order,
            sizes: None,
        });
        Ok(())
    }

    /// Whether the search has gone on long enough without a compression for that to deserve a greater effort.
    fn has_outgrown_effort(&self, job: &Job) -> bool {
        if job.has_put_off_specification() && self.length > job.effort {
            return true;
        }
        // With no observer to multiply its states, a search has nothing to gain from compressing the whole.
        if matches!(job.claim, Claim::DeadlockFree | Claim::DivergenceFree) && !job.remarks.has_skipped_part {
            return false;
        }
        // The author of a script compressed a part because the whole needs it, so the search is only a quick
        // look for an early answer. To compress the whole is to search it, more slowly.
        let share = match job.remarks.has_skipped_part {
            true if job.effort < TRUSTED_EFFORT => job.effort / 4,
            true => 10 * job.effort,
            false => 40 * job.effort,
        };
        job.remarks.has_skipped_compression && job.effort < EFFORT_LIMIT && self.length > share
    }

    /// Goes on with their tables, and says whether all are finished.
    fn tabulates_programs(&self, job: &Job, network: &Network) -> Result<bool, Halt> {
        job.budget.enter(Phase::Compiling);
        let programs = || network.components.iter().filter(|component| component.machine.is_program());
        let limit = self.tabulating / programs().count() as u64;
        let mut worker = Worker::new(job.checker.reference(), limit / 32, job.budget);
        for program in programs() {
            if !job.checker.machines.borrow_mut().leaves.tabulate(
                program.machine.start()[0],
                limit,
                &mut worker,
            )? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Called after each level. `extra` is other work that a smaller network would save, in transitions.
    pub fn review(
        &mut self,
        job: &Job,
        network: &Network,
        expander: &mut Expander,
        can_diverge: bool,
        search: &Search,
        extra: u64,
    ) -> Result<Decision, Halt> {
        let thresholds = &job.checker.settings.thresholds;
        let spent = search.transitions() + extra - self.started;
        if spent < self.length || search.is_done() {
            return Ok(Decision::GoOn);
        }
        let is_waning = std::mem::replace(&mut self.frontier, search.frontier()) > 2 * search.frontier()
            && !thresholds.force_reductions;
        (self.started, self.length, self.rounds) =
            (self.started + spent, 2 * self.length + 1, self.rounds + 1);
        let may_chase =
            network.rules.iter().flat_map(|rule| &rule.riders).any(|rider| matches!(rider, Rider::Chase(_)));
        if matches!(job.claim, Claim::DivergenceFree)
            && !can_diverge
            && !may_chase
            && !network.can_do(Event::FAULT)
        {
            let subject = "the rules, none of which can lie on a hidden cycle".to_owned();
            self.reports[1] =
                Some(Reduction { method: "cycle analysis", subject, automatic: true, sizes: None });
            return Ok(Decision::Proved);
        }
        if self.has_outgrown_effort(job) {
            return Ok(Decision::Compress);
        }
        if is_waning || !thresholds.repays_analysis(spent, network) {
            return Ok(Decision::GoOn);
        }
        self.tabulating += spent / 20;
        if network.components.len() > 1 && network.has_programs() && self.tabulates_programs(job, network)? {
            return Ok(Decision::UseTables);
        }
        let reducer = self.reducer.get_or_insert_with(|| Reducer::new(network, self.observed, job.budget));
        reducer.work(expander.cost_of(spent), thresholds, job.budget)?;
        if let Some(reduced) = reducer.take(thresholds) {
            self.reports[0] = Some(reducer.report());
            return Ok(Decision::StartAgain(Some(reduced)));
        }
        let was_on = expander.stubborn.is_some();
        if self.rounds < 2 || !was_on && !thresholds.repays_stubborn_sets(spent, network) {
            return Ok(Decision::GoOn);
        }
        let stubborn = expander.stubborn.take().map_or_else(
            || self.stubborn(job, network, expander, can_diverge),
            |stubborn| Ok(Some(stubborn)),
        )?;
        let sample = sample(search, expander.layout.words)?;
        let bound = if was_on { Stubborn::WORTH_KEEPING } else { Stubborn::WORTH_STARTING };
        expander.stubborn = stubborn
            .filter(|stubborn| thresholds.force_reductions || expander.share_kept(stubborn, &sample) < bound);
        self.uses_partial_order = expander.stubborn.is_some();
        Ok(if self.uses_partial_order && !was_on { Decision::StartAgain(None) } else { Decision::GoOn })
    }
}

/// Chosen by hash, since the order of the frontier depends on the threads.
fn sample(search: &Search, words: usize) -> Result<Vec<u64>, Halt> {
    let mut sample = Vec::new();
    let bound = (u64::MAX / search.frontier()).saturating_mul(Stubborn::SAMPLE as u64);
    let hash = |state: &[u64]| {
        state.iter().fold(0, |hash: u64, word| {
            (hash.rotate_left(23) ^ word ^ word >> 31).wrapping_mul(0xa076_1d64_78bd_642f)
        })
    };
    search.visit_frontier(|states| {
        sample.extend(states.chunks_exact(words).filter(|state| hash(state) <= bound).flatten());
        Ok::<_, Halt>(())
    })?;
    Ok(sample)
}
