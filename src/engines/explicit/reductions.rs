//! When to reduce. The plain search goes first; each time its work has doubled, reductions get a small
//! share of that, and the search starts again only if they have gained much. Work is counted, not timed,
//! so that every run makes the same choices.

use crate::budget::Phase;
use crate::check::{Claim, Problem};
use crate::cspm::compiled::Worker;
use crate::event::{Event, Model};
use crate::network::expander::{Expander, Stubborn};
use crate::network::reduce::{Observed, Reducer};
use crate::network::{Network, Reduction};
use crate::process::Halt;
use crate::search::Search;

/// The transitions that a search is expected to reach if the script asks for partial order reduction.
const ASKED_EFFORT: u64 = 10_000_000;

pub struct Reductions {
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
    /// What has been done to the network, and what the search of it leaves out.
    pub of_network: Option<Reduction>,
    of_search: Option<Reduction>,
}

/// A part of a search that is as long as all before it.
pub struct Round {
    work: u64,
    /// The work for which the next will last.
    pub next_length: u64,
    /// Whether the frontier has shrunk to under half, so that the end is near.
    is_waning: bool,
}

/// All but the first start the search again.
pub enum Decision {
    GoOn,
    UseTables,
    UseNetwork(Network),
    UseStubbornSets,
}

impl Reductions {
    pub fn new(problem: Problem) -> Reductions {
        let settings = &problem.session.settings;
        let observed = match (&problem.question.claim, problem.question.model) {
            (Claim::DeadlockFree, Model::Failures) => Observed::Deadlocks,
            (_, Model::Traces) => Observed::Traces,
            _ => Observed::Everything,
        };
        let length = if settings.reduce { settings.thresholds.patience } else { u64::MAX };
        let uses_partial_order = settings.reduce && problem.question.wants_partial_order;
        Reductions {
            observed,
            reducer: None,
            length,
            started: 0,
            frontier: 0,
            rounds: 0,
            tabulating: 0,
            uses_partial_order,
            of_network: None,
            of_search: None,
        }
    }

    /// Whether the events of the network's rules have all been replaced by τ.
    pub fn hides_events(&self) -> bool {
        self.observed == Observed::Deadlocks && self.of_network.is_some()
    }

    pub fn reports(&self) -> impl Iterator<Item = Reduction> {
        self.of_network.iter().chain(&self.of_search).cloned()
    }

    fn stubborn(
        &self,
        problem: Problem,
        network: &Network,
        expander: &Expander,
        can_diverge: bool,
    ) -> Result<Option<Stubborn>, Halt> {
        Ok(Stubborn::new(
            network,
            &expander.layout,
            matches!(problem.question.claim, Claim::DeadlockFree) && !can_diverge,
            problem.budget,
        )?)
    }

    pub fn start(
        &mut self,
        problem: Problem,
        network: &Network,
        expander: &mut Expander,
        can_diverge: bool,
    ) -> Result<(), Halt> {
        self.started = 0;
        self.frontier = 0;
        // A request for partial order reduction waits, like the automatic one, if it would be costly to set up.
        let thresholds = &problem.session.settings.thresholds;
        self.uses_partial_order &= thresholds.repays_stubborn_sets(self.length.max(ASKED_EFFORT), network);
        if self.uses_partial_order {
            expander.stubborn = self.stubborn(problem, network, expander, can_diverge)?;
        }
        let is_automatic = !problem.question.wants_partial_order;
        self.of_search = expander
            .stubborn
            .is_some()
            .then(|| Reduction::new("partial order", "the implementation", is_automatic));
        Ok(())
    }

    /// Goes on with their tables, and says whether all are finished.
    fn tabulates_programs(&self, problem: Problem, network: &Network) -> Result<bool, Halt> {
        problem.budget.enter(Phase::Compiling);
        let programs = || network.components.iter().filter(|component| component.machine.is_program());
        let limit = self.tabulating / programs().count() as u64;
        let mut worker = Worker::new(problem.session.reference(), limit / 32, problem.budget);
        for program in programs() {
            if !problem.session.machines_mut().leaves.tabulate(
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
    pub fn end_round(&mut self, search: &Search, extra: u64) -> Option<Round> {
        let work = search.transitions() + extra - self.started;
        if work < self.length || search.is_done() {
            return None;
        }
        let is_waning = self.frontier > 2 * search.frontier();
        self.frontier = search.frontier();
        self.started += work;
        self.length = 2 * self.length + 1;
        self.rounds += 1;
        Some(Round { work, next_length: self.length, is_waning })
    }

    /// Whether the rules alone show that the claim holds.
    pub fn proves(&mut self, problem: Problem, network: &Network, can_diverge: bool) -> bool {
        let is_proved = matches!(problem.question.claim, Claim::DivergenceFree)
            && !can_diverge
            && !network.has_chase()
            && !network.can_do(Event::FAULT);
        if is_proved {
            let subject = "the rules, none of which can lie on a hidden cycle";
            self.of_search = Some(Reduction::new("cycle analysis", subject, true));
        }
        is_proved
    }

    /// Gives each reduction its share of a round.
    pub fn review(
        &mut self,
        problem: Problem,
        round: Round,
        network: &Network,
        expander: &mut Expander,
        can_diverge: bool,
        search: &Search,
    ) -> Result<Decision, Halt> {
        let thresholds = &problem.session.settings.thresholds;
        let spent = round.work;
        if round.is_waning && !thresholds.force_reductions || !thresholds.repays_analysis(spent, network) {
            return Ok(Decision::GoOn);
        }
        self.tabulating += spent / 20;
        if network.components.len() > 1
            && network.has_programs()
            && self.tabulates_programs(problem, network)?
        {
            return Ok(Decision::UseTables);
        }
        let reducer =
            self.reducer.get_or_insert_with(|| Reducer::new(network, self.observed, problem.budget));
        reducer.work(expander.cost_of(spent), thresholds, problem.budget)?;
        if let Some(reduced) = reducer.take(thresholds) {
            self.of_network = Some(reducer.report());
            return Ok(Decision::UseNetwork(reduced));
        }
        let was_on = expander.stubborn.is_some();
        if self.rounds < 2 || !was_on && !thresholds.repays_stubborn_sets(spent, network) {
            return Ok(Decision::GoOn);
        }
        let stubborn = expander.stubborn.take().map_or_else(
            || self.stubborn(problem, network, expander, can_diverge),
            |stubborn| Ok(Some(stubborn)),
        )?;
        let sample = sample(search, expander.layout.words)?;
        let bound = if was_on { Stubborn::WORTH_KEEPING } else { Stubborn::WORTH_STARTING };
        expander.stubborn = stubborn
            .filter(|stubborn| thresholds.force_reductions || expander.share_kept(stubborn, &sample) < bound);
        self.uses_partial_order = expander.stubborn.is_some();
        Ok(if self.uses_partial_order && !was_on { Decision::UseStubbornSets } else { Decision::GoOn })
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
    // Stubborn sets are for tables, whose states mean the same on every rank.
    Ok(search.gather("sample", sample)?.concat())
}
