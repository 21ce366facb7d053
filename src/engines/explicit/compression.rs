//! How hard to try to compress. A table that is too large is left out, and tried again with a higher limit once
//! the search has shown that it is needed.

use super::specification::SpecGraph;
use crate::budget::Allowance;
use crate::check::{Account, Claim, Problem};
use crate::compress::Compression;
use crate::event::Model;
use crate::network::compile::{Compiled, Remarks};
use crate::network::minimise::{EFFORT_LIMIT, Minimised, Minimiser, Tabulation};
use crate::network::{Network, Reduction, Size};
use crate::process::{Halt, TermId};
use crate::session::Settings;

/// The first limit, in units of `Thresholds::patience`. It is enough for most compressions that scripts ask for.
const FIRST_LIMIT: u64 = 25;
/// The edges beyond which a part that the script compresses may well be smaller in its context.
const TRUSTED_LIMIT: u64 = 8_000_000;

pub struct Effort<'p> {
    /// The most edges to tabulate in order to compress a process.
    limit: u64,
    /// Whether the specification has had its share of the effort. A tiny check never asks for that.
    needs_specification: bool,
    /// The table of a specification that was too large.
    unfinished: Option<Box<Tabulation<'p>>>,
}

impl<'p> Effort<'p> {
    pub fn new(settings: &Settings) -> Self {
        let limit =
            if settings.reduce { 1 + FIRST_LIMIT * settings.thresholds.patience } else { EFFORT_LIMIT };
        Effort { limit, needs_specification: false, unfinished: None }
    }

    pub fn compile(&self, problem: Problem, state: TermId) -> Result<Compiled, Halt> {
        problem.session.compile(state, problem.question.model, self.limit, problem.budget)
    }

    /// Whether the specification is being read on demand, although it may be small enough to minimise.
    fn has_put_off_specification(&self) -> bool {
        self.unfinished.is_some() && !self.needs_specification
    }

    pub fn increase(&mut self) {
        if !self.has_put_off_specification() {
            self.limit = EFFORT_LIMIT.min(4 * self.limit);
        }
        self.needs_specification = true;
    }

    /// Whether a search of so many transitions, without some compression, deserves a greater effort.
    pub fn is_outgrown_by(&self, transitions: u64, claim: &Claim, remarks: &Remarks) -> bool {
        if self.has_put_off_specification() && transitions > self.limit {
            return true;
        }
        // With no observer to multiply its states, a search has nothing to gain from compressing the whole.
        if matches!(claim, Claim::DeadlockFree | Claim::DivergenceFree) && !remarks.has_skipped_part {
            return false;
        }
        // The author of a script compressed a part because the whole needs it, so the search is only a quick
        // look for an early answer. To compress the whole is to search it, more slowly.
        let share = match remarks.has_skipped_part {
            true if self.limit < TRUSTED_LIMIT => self.limit / 4,
            true => 10 * self.limit,
            false => 40 * self.limit,
        };
        remarks.has_skipped_compression && self.limit < EFFORT_LIMIT && transitions > share
    }

    /// Minimised if that is cheap enough. Otherwise it can be read only so far before the effort must grow.
    pub fn specification(
        &mut self,
        problem: Problem<'p, '_>,
        spec: TermId,
        account: &mut Account,
    ) -> Result<SpecGraph<'p>, Halt> {
        let Problem { session, question, budget } = problem;
        let model = question.model;
        let key = (spec, if model == Model::FailuresDivergences { Model::Failures } else { model });
        let known = session.minimised(key);
        let is_new = known.is_none();
        let (mut network, mut remarks) = match known {
            Some(known) => known,
            None => self.compile(problem, spec).map(|compiled| (compiled.network, compiled.remarks))?,
        };
        account.signs.see_specification(&network);
        // It has already been too large for one table, and may have no end.
        let is_one_program = network.has_programs() && network.components.len() == 1;
        let mut allowance = Allowance::unlimited(budget);
        if session.settings.reduce && is_new && !is_one_program {
            let thresholds = &session.settings.thresholds;
            let is_settled = !remarks.has_skipped_compression || self.limit >= EFFORT_LIMIT;
            let limit = match (is_settled, self.needs_specification) {
                (true, true) => self.limit,
                (true, false) => thresholds.patience,
                // The script's own compression has just spent the effort.
                (false, _) => self.limit / 16,
            };
            let reference = session.reference();
            let minimiser = Minimiser {
                method: Compression::Bbisim,
                model,
                reduce: true,
                limit,
                reference,
                thresholds,
                budget,
            };
            let minimised = match self.unfinished.take() {
                Some(tabulation) => minimiser.resume(tabulation)?,
                None => minimiser.run(network)?,
            };
            match minimised {
                Minimised::Whole(machine, before) => {
                    if before.states > 1000.max(machine.lts.state_count() as u64) {
                        let reduction = Reduction::new("bbisim", "the specification", true);
                        remarks.reductions.push(reduction.sized(before, Size::of(&machine.lts)));
                    }
                    network = Network::of(machine);
                    remarks.has_skipped_compression = false;
                    remarks.has_skipped_part = false;
                    session.remember_minimised(key, &network, &remarks);
                }
                Minimised::TooLarge(tabulation) => {
                    network = tabulation.network.clone();
                    if limit < EFFORT_LIMIT {
                        allowance =
                            Allowance::new(if is_settled { self.limit } else { 1 + self.limit / 8 }, budget);
                        self.unfinished = is_settled.then_some(tabulation);
                    }
                }
            }
        }
        account.remarks.extend(&remarks);
        Ok(SpecGraph::new(session.graph_of(&network, budget)?, allowance))
    }
}
