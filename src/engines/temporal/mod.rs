//! Temporal properties and time bounds, on the explicit graph of a network.
//!
//! `system` makes a graph of the network, and the rest works on any graph that implements [`kripke::System`].

mod bounds;
mod bulk;
mod claims;
mod cycles;
mod dense;
mod fairness;
mod game;
mod kripke;
mod letters;
mod ltl;
mod monitor;
mod overlay;
mod parity;
mod reduced;
mod sets;
mod structure;
mod system;
#[cfg(test)]
mod tests;
mod valuations;

use std::collections::VecDeque;

pub use monitor::{Monitored, as_traces};
pub use reduced::Reduced;

use crate::budget::{Allowance, GaveUp, Phase};
use crate::check::{
    self, Account, Claim, Delay, Engine, Evidence, Formula, Opening, Problem, Purpose, STALLING, Stop, Turn,
    Witness,
};
use crate::logic::formula::{FormulaId, Formulas};
use crate::logic::{Fairness, Logic, Property, UNFINISHED_VACUITY, ctl, mu};
use crate::network::compile::Compiled;
use crate::network::lift::Path;
use crate::network::movers::Credits;
use crate::outcome::Bounds;
use crate::process::Halt;
use kripke::{Kripke, Run, Table};
use ltl::Refutation;
use structure::Explored;
use system::Packed;

pub struct Temporal<'p, 's> {
    problem: Problem<'p, 's>,
    compiled: &'p Compiled,
    system: Packed<'p, 's>,
    table: Table,
    refutation: Option<Refutation<'p>>,
    /// The work of all its turns.
    work: u64,
    /// Once the graph has been searched.
    findings: Option<Findings>,
}

#[derive(Default)]
struct Findings {
    /// Those that are yet to be confirmed. The rest is told only after them.
    runs: VecDeque<(Run, Purpose)>,
    warnings: Vec<String>,
    note: Option<String>,
    bounds: Option<Bounds>,
}

/// A verdict, which stands only if the graph met no faulty state or `run` refutes an LTL formula.
struct Answer {
    holds: bool,
    /// The counterexample, which is always there, or a witness.
    run: Option<Run>,
}

fn check_within(
    logic: Logic,
    formulas: &Formulas,
    root: FormulaId,
    kripke: &mut Kripke,
    allowance: &Allowance,
) -> Result<Answer, GaveUp<Halt>> {
    if logic == Logic::Ltl {
        let run = Refutation::new(formulas, root, kripke.budget).run(kripke, allowance)?;
        return Ok(Answer { holds: run.is_none(), run });
    }
    kripke.explore(allowance)?;
    if kripke.has_fault() {
        return Ok(Answer { holds: true, run: None });
    }
    if logic == Logic::Mu && mu::needs_iteration(formulas, root) {
        return Ok(game::check(formulas, root, kripke)?);
    }
    let mut explored = Explored::new(kripke);
    let check = if logic == Logic::Mu { mu::check } else { ctl::check };
    let judgement = check(&mut explored, formulas, root, true)?;
    let run = judgement.is_shown.then_some(Run { loop_start: judgement.loop_start, ..explored.run });
    Ok(Answer { holds: judgement.holds, run })
}

fn check_formula(
    logic: Logic,
    formulas: &Formulas,
    root: FormulaId,
    kripke: &mut Kripke,
) -> Result<Answer, Halt> {
    check_within(logic, formulas, root, kripke, &Allowance::unlimited(kripke.budget))
        .map_err(GaveUp::into_halt)
}

/// Adds a warning for each trigger that never happens.
fn warn(property: &Property, kripke: &mut Kripke, warnings: &mut Vec<String>) -> Result<(), Halt> {
    property.warn(warnings, |formulas, root| {
        Ok(check_formula(property.logic, formulas, root, kripke)?.holds && !kripke.has_fault())
    })
}

impl Findings {
    fn of_fault(path: Run) -> Findings {
        Findings { runs: VecDeque::from([(path, Purpose::Fault)]), ..Findings::default() }
    }
}

impl<'p, 's> Temporal<'p, 's> {
    pub fn new(problem: Problem<'p, 's>, compiled: &'p Compiled) -> Result<Self, Halt> {
        let (sets, wants_movers) = match &problem.question.claim {
            Claim::Satisfies(formula) => (&formula.sets[..], formula.property.fairness.components.is_some()),
            Claim::Bounds(sets) => (&sets[..], false),
            _ => unreachable!("the claim is temporal"),
        };
        let system = Packed::new(problem, &compiled.network, sets, wants_movers)?;
        Ok(Temporal {
            problem,
            compiled,
            system,
            table: Table::default(),
            refutation: None,
            work: 0,
            findings: None,
        })
    }

    /// `None` if the allowance runs out.
    fn search<T>(
        &mut self,
        fairness: &Fairness,
        account: &mut Account,
        work: impl FnOnce(&mut Kripke) -> Result<T, GaveUp<Halt>>,
    ) -> Result<Option<T>, Halt> {
        self.problem.budget.enter(Phase::Searching);
        let mut kripke = Kripke::new(&mut self.system, fairness, self.problem.budget);
        kripke.table = std::mem::take(&mut self.table);
        let found = work(&mut kripke);
        account.states = kripke.state_count() as u64;
        account.transitions = kripke.transition_count() as u64;
        match found {
            Ok(found) => Ok(Some(found)),
            Err(GaveUp::Halted(halt)) => Err(halt),
            Err(GaveUp::OutOfAllowance) => {
                self.table = kripke.table;
                Ok(None)
            }
        }
    }

    fn decide(
        &mut self,
        formula: &Formula,
        allowance: &Allowance,
        account: &mut Account,
    ) -> Result<Option<Findings>, Stop> {
        let Problem { session, question, budget } = self.problem;
        let property = &formula.property;
        let Property { logic, ref formulas, root, .. } = *property;
        let mut findings = Findings::default();
        let mut refutation = self.refutation.take();
        let searched = self.search(&property.fairness, account, |kripke| {
            let answer = if logic == Logic::Ltl {
                let refutation = refutation.get_or_insert_with(|| Refutation::new(formulas, root, budget));
                let run = refutation.run(kripke, allowance)?;
                Answer { holds: run.is_none(), run }
            } else if let Some(open) = &formula.open {
                kripke.explore(allowance)?;
                if kripke.has_fault() {
                    return Ok((Answer { holds: true, run: None }, kripke.fault()?));
                }
                let (answer, values) = game::check_with_data(open, session, kripke)?;
                let is_told = answer.run.is_some() && !values.is_empty();
                findings.note = is_told.then(|| format!("towards the end of the run, {values}"));
                answer
            } else {
                check_within(logic, formulas, root, kripke, allowance)?
            };
            refutation = None;
            if kripke.has_fault() {
                let fault = if answer.holds { kripke.fault()? } else { None };
                return Ok((answer, fault));
            }
            findings.warnings = property.blind_spots(|atom| Ok::<_, Halt>(kripke.is_entered_unseen(atom)))?;
            // The verdict stands, whatever becomes of these further checks.
            if answer.holds
                && !question.is_negated
                && formula.open.is_none()
                && warn(property, kripke, &mut findings.warnings).is_err()
            {
                findings.note = Some(UNFINISHED_VACUITY.to_owned());
            }
            Ok((answer, None))
        })?;
        self.refutation = refutation;
        let Some((answer, fault)) = searched else { return Ok(None) };
        if let Some(path) = fault {
            return Ok(Some(Findings::of_fault(path)));
        }
        let credits = self.system.movers.as_ref().map_or(Credits::Exact, |movers| movers.credits);
        if let Some(why) = credits.doubt(answer.holds && property.logic == Logic::Ltl) {
            return Err(Stop::Unproved(why.to_owned()));
        }
        let purpose = if answer.holds { Purpose::Witness } else { Purpose::Counterexample };
        findings.runs.extend(answer.run.map(|run| (run, purpose)));
        Ok(Some(findings))
    }

    fn measure(&mut self, allowance: &Allowance, account: &mut Account) -> Result<Option<Findings>, Halt> {
        let measure = |kripke: &mut Kripke| Ok((bounds::measure(kripke, allowance)?, kripke.fault()?));
        let Some((delays, fault)) = self.search(&Fairness::default(), account, measure)? else {
            return Ok(None);
        };
        if let Some(path) = fault {
            return Ok(Some(Findings::of_fault(path)));
        }
        let mut findings = Findings::default();
        let Some(delays) = delays else { return Ok(Some(findings)) };
        let least = delays.least.as_ref().and_then(|least| least.ticks);
        findings.bounds = Some(Bounds { least, greatest: delays.greatest.ticks });
        let least = delays.least.map(|least| (Delay::Least, least));
        for (kind, bounds::Witness { run, start, ticks }) in
            least.into_iter().chain([(Delay::Greatest, delays.greatest)])
        {
            findings.runs.push_back((run, Purpose::Delay { kind, start, ticks }));
        }
        if delays.can_stall {
            findings.warnings.push(STALLING.to_owned());
        }
        Ok(Some(findings))
    }

    fn witness(&self, run: &Run, purpose: Purpose) -> Witness<'_> {
        let Packed { expander, states, .. } = &self.system;
        let compiled = self.compiled;
        let path = Path {
            states: (0..=run.steps.len()).map(|steps| states.get(run.state(steps).0).to_vec()).collect(),
            events: run.events(),
            ..Path::default()
        };
        let evidence = Evidence {
            process: self.problem.question.process,
            network: &compiled.network,
            shape: &compiled.shape,
            packing: expander,
            path,
            hides_events: false,
        };
        Witness::Run(evidence, check::Run { loop_start: run.loop_start, decided: run.decided, purpose })
    }
}

impl Engine for Temporal<'_, '_> {
    fn name(&self) -> &'static str {
        "explicit"
    }

    /// Beside a monitor, it settles what is small, and goes on looking for a lasso.
    fn opening(&self) -> Opening {
        Opening::Brief { setup: 0 }
    }

    fn keeps_its_work(&self) -> bool {
        true
    }

    fn run(&mut self, turn: &Turn, account: &mut Account) -> Result<check::Answer<'_>, Stop> {
        let granted = turn.allowance.left();
        let findings = match (self.findings.take(), &self.problem.question.claim) {
            (Some(findings), _) => Some(findings),
            (None, Claim::Satisfies(formula)) => self.decide(formula, turn.allowance, account)?,
            (None, _) => self.measure(turn.allowance, account)?,
        };
        self.work += granted - turn.allowance.left();
        account.work = self.work;
        let Some(mut findings) = findings else { return Ok(check::Answer::OutOfAllowance) };
        if let Some((run, purpose)) = findings.runs.pop_front() {
            self.findings = Some(findings);
            return Ok(self.witness(&run, purpose).into());
        }
        account.remarks = Default::default();
        if let Some(note) = findings.note {
            account.remarks.note(note);
        }
        account.warnings = findings.warnings;
        account.bounds = findings.bounds;
        Ok(check::Answer::Settled)
    }
}
