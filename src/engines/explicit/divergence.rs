//! Looks for hidden cycles beside the breadth-first search, one level at a time.
//!
//! A depth-first search settles the question for any state, but it runs on one thread and stores all that it
//! visits. So a sieve spares it nearly every state. Under a [`Potential`] each cycle has a lowest state, from
//! which some endless path never leads lower. The search comes to that state in its turn, so a state from
//! which all paths soon lead lower needs no closer look. That test stores nothing, and runs on every thread.
//!
//! The lowest state of a cycle may lie deep. To find a divergence as soon as it can begin, the depth-first
//! search also scouts ahead: from every state while the search is small, and then from a sample.
//!
//! Work is counted and states are taken in order, so nothing depends on the number of threads. In a cluster the first
//! rank scouts, and each sifts its own states.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::potential::{Potential, Sample};
use crate::budget::{Allowance, Budget, Spent};
use crate::check::Problem;
use crate::cspm::compiled::Reference;
use crate::event::Event;
use crate::network::expander::{Expander, Moves};
use crate::network::{Network, Thresholds};
use crate::process::Halt;
use crate::search::{Cycles, Lasso, Search};

/// The most states that the sieve follows from one state before it leaves that one in doubt.
const SIEVE_REACH: usize = 64;
/// The sieve is given up once it has followed this many states for each one of the search.
const SIEVE_WORK: u64 = 4;
/// Scouting may expand one state for this many of the search.
const SCOUTING_SHARE: u64 = 256;
/// But no more than this in one level, since one rank does it all.
const MOST_SCOUTING: u64 = 1 << 16;
/// The first scouting, and the random walks, each get this part of `Thresholds::patience`: they expand states, and
/// it counts transitions.
const PREPARATION: u64 = 4;
/// The states that the sieve expands at once.
const BATCH: usize = 128;
/// A random walk starts again after this many steps.
const WALK_LENGTH: u64 = 1000;

/// A state of the frontier, and a way from it round a hidden cycle.
pub type Divergent = (Vec<u64>, Lasso);

/// Whether a divergence in this pair would be a fault.
pub type Matters<'a> = &'a (dyn Fn(&[u64]) -> bool + Sync);

pub struct Divergences<'c> {
    reference: Reference<'c>,
    thresholds: &'c Thresholds,
    budget: &'c Budget,
    /// For the rules that a hidden cycle could use.
    expander: Expander<'c>,
    /// Scouting has its own, so that how far it comes does not depend on which states the sieve has left to this rank.
    scouted: Cycles,
    cycles: Cycles,
    moves: Moves,
    /// Fitted when it is first needed. It must not change, or a cycle could slip between two of them.
    potential: Option<Potential>,
    /// The states that scouting may still expand.
    allowance: Allowance,
    /// The states that the sieve has followed, beyond those of the search.
    followed: u64,
}

/// One thread's share of a level.
#[derive(Default)]
struct Sieve {
    doubtful: Vec<u64>,
    followed: u64,
    moves: Moves,
    further: Moves,
    ahead: Vec<u64>,
}

impl<'c> Divergences<'c> {
    pub fn new(expander: Expander<'c>, problem: Problem<'c, '_>) -> Self {
        let Problem { session, budget, .. } = problem;
        let thresholds = &session.settings.thresholds;
        Divergences {
            reference: session.reference(),
            thresholds,
            budget,
            scouted: Cycles::new(expander.layout.words),
            cycles: Cycles::new(expander.layout.words),
            expander,
            moves: Moves::default(),
            potential: None,
            allowance: Allowance::new(thresholds.patience / PREPARATION, budget),
            followed: 0,
        }
    }

    /// As [`Expander::check`].
    pub fn check(&self) -> Result<(), Halt> {
        self.expander.check()
    }

    /// If a hidden cycle can be reached, this finds one at some level. `is_whole` promises that the search
    /// follows every hidden step from this level on.
    pub fn at_frontier(
        &mut self,
        network: &Network,
        search: &Search,
        matters: Matters,
        is_whole: bool,
    ) -> Result<Option<Divergent>, Spent> {
        if !is_whole || self.followed > SIEVE_WORK * search.states() {
            let found = self.least_of_all(search, matters)?;
            return self.least(search, found);
        }
        self.allowance.grant(MOST_SCOUTING.min(search.frontier() / SCOUTING_SHARE));
        let takes_all = search.frontier() <= self.allowance.left();
        let scouted = self.scout(search, matters, takes_all)?;
        if scouted.is_some() || takes_all && self.allowance.left() > 0 {
            return Ok(scouted);
        }
        let doubtful = self.sift(network, search, matters)?;
        let found = self.first_of(&doubtful, false)?;
        self.least(search, found)
    }

    /// Among all ranks.
    fn least(&self, search: &Search, found: Option<Divergent>) -> Result<Option<Divergent>, Spent> {
        let expander = &self.expander;
        search.least_lasso(expander, found, expander.layout.words, |state| expander.canonical(state).into())
    }

    fn scout(
        &mut self,
        search: &Search,
        matters: Matters,
        takes_all: bool,
    ) -> Result<Option<Divergent>, Spent> {
        if self.allowance.left() == 0 {
            return Ok(None);
        }
        let starts = self.scouting_starts(search, matters, takes_all)?;
        let found = if search.is_first() { self.first_of(&starts, true)? } else { None };
        let left = search.gather("scouting", vec![self.allowance.left()])?[0][0];
        self.allowance.charge(self.allowance.left() - left);
        self.least(search, found)
    }

    fn lasso_from(&mut self, state: &[u64], is_scouting: bool) -> Result<Option<Lasso>, Spent> {
        let mut bare = SmallVec::<[u64; 8]>::from_slice(state);
        self.expander.layout.spare.set(&mut bare, 0);
        let cycles = if is_scouting { &mut self.scouted } else { &mut self.cycles };
        cycles.reaches_cycle(&bare, self.budget, |state, out| {
            // Once the allowance is spent, the rest of the way is unknown.
            if is_scouting && !self.allowance.take(1) {
                return false;
            }
            self.expander.expand(state, &mut self.moves);
            // An input that cannot be listed leaves a loop, which the search reports as an error.
            for (_, target) in self.moves.iter(state.len()).filter(|step| step.0 != Event::FAULT) {
                out.extend_from_slice(target);
            }
            true
        })
    }

    /// The least of these states that is found to reach a cycle. Scouting keeps within its allowance.
    fn first_of(&mut self, states: &[u64], is_scouting: bool) -> Result<Option<Divergent>, Spent> {
        let mut states: Vec<&[u64]> = states.chunks_exact(self.expander.layout.words).collect();
        states.sort_by_cached_key(|state| self.expander.canonical(state));
        for state in states {
            if is_scouting && self.allowance.left() == 0 {
                break;
            }
            if let Some(lasso) = self.lasso_from(state, is_scouting)? {
                return Ok(Some((state.to_vec(), lasso)));
            }
        }
        Ok(None)
    }

    /// The least state of the frontier that reaches a cycle, by depth-first search alone.
    fn least_of_all(&mut self, search: &Search, matters: Matters) -> Result<Option<Divergent>, Spent> {
        // There is no way back to the sieve.
        self.followed = u64::MAX;
        let mut least: Option<Divergent> = None;
        search.visit_frontier(|states| {
            for state in states.chunks_exact(self.expander.layout.words) {
                if matters(state)
                    && least.as_ref().is_none_or(|least| {
                        self.expander.canonical(state) < self.expander.canonical(&least.0)
                    })
                    && let Some(lasso) = self.lasso_from(state, false)?
                {
                    least = Some((state.to_vec(), lasso));
                }
            }
            Ok::<_, Spent>(())
        })?;
        Ok(least)
    }

    /// A sample is chosen by hash, and is small enough to leave each of its states some of the allowance.
    fn scouting_starts(&self, search: &Search, matters: Matters, takes_all: bool) -> Result<Vec<u64>, Spent> {
        let mut starts = Vec::new();
        let wanted = if takes_all { u64::MAX } else { self.allowance.left().isqrt() };
        let bound = (u64::MAX / search.frontier()).saturating_mul(wanted);
        search.visit_frontier(|states| {
            for state in states.chunks_exact(self.expander.layout.words) {
                if FxBuildHasher.hash_one(self.expander.canonical(state)) <= bound && matters(state) {
                    starts.extend_from_slice(state);
                }
            }
            Ok::<_, Spent>(())
        })?;
        search.gather_states("starts", &self.expander, starts)
    }

    /// The states of the frontier that might be the lowest of a cycle.
    fn sift(&mut self, network: &Network, search: &Search, matters: Matters) -> Result<Vec<u64>, Spent> {
        let potential = match self.potential.take() {
            Some(potential) => potential,
            None => self.fit_potential(network, search)?,
        };
        let potential = &*self.potential.insert(potential);
        let expander = &self.expander;
        let budget = self.budget;
        let sieves = search.share_frontier(|sieve: &mut Sieve, states| {
            for batch in states.chunks(BATCH * expander.layout.words) {
                budget.poll()?;
                match expander.layout.words {
                    1 => sieve.sift(1, batch, expander, potential, matters),
                    words => sieve.sift(words, batch, expander, potential, matters),
                }
            }
            Ok(())
        })?;
        let followed = search.gather("sieve", sieves.iter().map(|sieve| sieve.followed).collect())?;
        self.followed += followed.iter().flatten().sum::<u64>();
        Ok(sieves.into_iter().flat_map(|sieve| sieve.doubtful).collect())
    }

    /// Random walks meet the steps of deep levels, which the search has yet to reach.
    fn fit_potential(&mut self, network: &Network, search: &Search) -> Result<Potential, Spent> {
        let layout = &self.expander.layout;
        // An expander remembers an endless chase, and the search may never come to where a walk does.
        let whole = Expander::with_programs(
            network,
            layout.spare.mask.count_ones(),
            self.reference,
            self.thresholds,
            self.budget,
        )?;
        let mut potential = Potential::new(layout);
        let mut sample = Sample::default();
        let mut random = fastrand::Rng::with_seed(0);
        let mut state = whole.initial();
        for step in 1..=self.thresholds.patience / PREPARATION {
            self.budget.poll()?;
            whole.expand(&state, &mut self.moves);
            for (event, target) in self.moves.iter(layout.words) {
                if event == Event::TAU {
                    potential.observe(&state, target, &mut sample);
                }
            }
            match random.choice(self.moves.successors.chunks_exact(layout.words)) {
                Some(target) if step % WALK_LENGTH != 0 => state.copy_from_slice(target),
                _ => state = whole.initial(),
            }
        }
        potential.fit(&sample);
        // The order of a program's steps, and so the walk, may differ among ranks.
        let weights =
            search.gather("potential", potential.weights().filter(|_| search.is_first()).collect())?;
        potential.set_weights(&weights[0]);
        Ok(potential)
    }
}

impl Sieve {
    #[inline(always)]
    fn sift(
        &mut self,
        words: usize,
        states: &[u64],
        expander: &Expander,
        potential: &Potential,
        matters: Matters,
    ) {
        expander.expand(states, &mut self.moves);
        let mut start = 0;
        for (number, state) in states.chunks_exact(words).enumerate() {
            let end = self.moves.ends[number] as usize * words;
            potential.keep_no_lower(state, &self.moves.successors[start..end], &mut self.ahead);
            start = end;
            if !self.ahead.is_empty() && matters(state) && !self.soon_falls(state, expander, potential) {
                self.doubtful.extend_from_slice(state);
            }
        }
    }

    /// Whether every path from the states ahead soon ends, or leads below `floor`. A cycle never does, so
    /// there is no need to remember states.
    fn soon_falls(&mut self, floor: &[u64], expander: &Expander, potential: &Potential) -> bool {
        let mut followed = 0;
        while !self.ahead.is_empty() {
            followed += self.ahead.len() / floor.len();
            if followed > SIEVE_REACH {
                break;
            }
            expander.expand(&self.ahead, &mut self.further);
            potential.keep_no_lower(floor, &self.further.successors, &mut self.ahead);
        }
        self.followed += followed.min(SIEVE_REACH) as u64;
        self.ahead.is_empty()
    }
}
