//! Temporal properties and time bounds, on the explicit graph of a network.
//!
//! `system` makes a graph of the network, and the rest works on any graph that implements [`kripke::System`].

mod bounds;
mod ctl;
mod cycles;
mod fairness;
mod kripke;
mod ltl;
mod movers;
mod mu;
mod overlay;
mod parity;
mod positions;
mod system;
#[cfg(test)]
mod tests;
mod vacuity;

use std::collections::VecDeque;

use crate::budget::Phase;
use crate::check::{self, Account, Claim, Engine, Evidence, Problem, Purpose, Stop, Turn, Witness};
use crate::logic::formula::{FormulaId, Formulas};
use crate::logic::{Fairness, Logic, Property};
use crate::network::compile::Compiled;
use crate::network::lift::Path;
use crate::outcome::Bounds;
use crate::process::Halt;
use kripke::{Kripke, Run};
use movers::Credits;
use system::Packed;

pub struct Temporal<'p, 's> {
    problem: Problem<'p, 's>,
    system: Packed<'p, 's>,
    /// Once the graph has been searched.
    findings: Option<Findings>,
}

#[derive(Default)]
struct Findings {
    /// Those that are yet to be confirmed. The rest is told only after them.
    runs: VecDeque<(Run, Purpose)>,
    warnings: Vec<String>,
    note: Option<&'static str>,
    bounds: Option<Bounds>,
}

/// A verdict, which stands only if the graph met no faulty state or `run` refutes an LTL formula.
struct Answer {
    holds: bool,
    /// The counterexample, which is always there, or a witness.
    run: Option<Run>,
}

impl Property {
    fn check(&self, kripke: &mut Kripke) -> Result<Answer, Halt> {
        check_formula(self.logic, &self.formulas, self.root, kripke)
    }
}

fn check_formula(
    logic: Logic,
    formulas: &Formulas,
    root: FormulaId,
    kripke: &mut Kripke,
) -> Result<Answer, Halt> {
    if logic != Logic::Ltl {
        kripke.explore()?;
        if kripke.fault().is_some() {
            return Ok(Answer { holds: true, run: None });
        }
    }
    match logic {
        Logic::Ltl => ltl::refute(formulas, root, kripke).map(|run| Answer { holds: run.is_none(), run }),
        Logic::Ctl => ctl::check(formulas, root, kripke),
        Logic::Mu => Ok(mu::check(formulas, root, kripke)?),
    }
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
        Ok(Temporal { problem, system: Packed::new(problem, compiled, sets, wants_movers)?, findings: None })
    }

    fn search<T>(
        &mut self,
        fairness: &Fairness,
        account: &mut Account,
        work: impl FnOnce(&mut Kripke) -> Result<T, Halt>,
    ) -> Result<T, Halt> {
        self.problem.budget.enter(Phase::Searching);
        let mut kripke = Kripke::new(&mut self.system, fairness, self.problem.budget);
        let found = work(&mut kripke);
        account.states = kripke.state_count() as u64;
        account.transitions = kripke.transition_count() as u64;
        found
    }

    fn decide(&mut self, property: &Property, account: &mut Account) -> Result<Findings, Stop> {
        let is_negated = self.problem.question.is_negated;
        let mut findings = Findings::default();
        let (answer, fault) = self.search(&property.fairness, account, |kripke| {
            let answer = property.check(kripke)?;
            let fault = kripke.fault();
            if fault.is_none() {
                findings.warnings = property.blind_spots(kripke);
                // The verdict stands, whatever becomes of these further checks.
                if answer.holds && !is_negated && property.warn(kripke, &mut findings.warnings).is_err() {
                    findings.note = Some("the search for triggers that never happen did not finish");
                }
            }
            Ok((answer, fault))
        })?;
        if answer.holds
            && let Some(path) = fault
        {
            return Ok(Findings::of_fault(path));
        }
        let is_sound = match self.system.movers.as_ref().map_or(Credits::Exact, |movers| movers.credits) {
            Credits::Exact => true,
            // What holds of more runs than the fair ones holds of those too.
            Credits::TooFew => answer.holds && property.logic == Logic::Ltl,
            Credits::Merged => false,
        };
        if !is_sound {
            let why = "fairness to components needs a fixed set of them, outside `chase`";
            return Err(Stop::Unproved(why.to_owned()));
        }
        let purpose = match answer.holds {
            true => Purpose::Illustration { title: "Witness", sentences: Vec::new() },
            false => Purpose::Counterexample,
        };
        findings.runs.extend(answer.run.map(|run| (run, purpose)));
        Ok(findings)
    }

    fn measure(&mut self, account: &mut Account) -> Result<Findings, Halt> {
        let (delays, fault) = self
            .search(&Fairness::default(), account, |kripke| Ok((bounds::measure(kripke)?, kripke.fault())))?;
        if let Some(path) = fault {
            return Ok(Findings::of_fault(path));
        }
        let mut findings = Findings::default();
        let Some(delays) = delays else { return Ok(findings) };
        let least = delays.least.as_ref().and_then(|least| least.ticks);
        findings.bounds = Some(Bounds { least, greatest: delays.greatest.ticks });
        if let Some(least) = delays.least {
            findings.runs.push_back(self.illustrate("Least", least));
        }
        let title = if delays.greatest.ticks.is_some() { "Greatest" } else { "Unbounded" };
        findings.runs.push_back(self.illustrate(title, delays.greatest));
        if delays.can_stall {
            findings.warnings.push("a cycle without a tick can put the second event off for ever".to_owned());
        }
        Ok(findings)
    }

    fn illustrate(&self, title: &'static str, delay: bounds::Witness) -> (Run, Purpose) {
        let before = &delay.run.steps[..delay.start];
        let place = before.iter().filter(|step| !step.is_hidden()).count();
        let first = format!("{} (event {place})", self.problem.session.name(before[delay.start - 1].event));
        let sentence = match delay.ticks {
            Some(1) => format!("From {first} to the end is 1 tick."),
            Some(ticks) => format!("From {first} to the end is {ticks} ticks."),
            None => format!("The second event does not follow {first}."),
        };
        (delay.run, Purpose::Illustration { title, sentences: vec![sentence] })
    }

    fn witness(&self, run: &Run, purpose: Purpose) -> Witness<'_> {
        let Packed { compiled, expander, states, .. } = &self.system;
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
    fn run(&mut self, _: &Turn, account: &mut Account) -> Result<check::Answer<'_>, Stop> {
        let mut findings = match (self.findings.take(), &self.problem.question.claim) {
            (Some(findings), _) => findings,
            (None, Claim::Satisfies(formula)) => self.decide(&formula.property, account)?,
            (None, _) => self.measure(account)?,
        };
        if let Some((run, purpose)) = findings.runs.pop_front() {
            self.findings = Some(findings);
            return Ok(self.witness(&run, purpose).into());
        }
        if let Some(note) = findings.note {
            account.remarks.note(note.to_owned());
        }
        account.warnings = findings.warnings;
        account.bounds = findings.bounds;
        Ok(check::Answer::Settled)
    }
}
