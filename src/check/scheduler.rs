//! Shares the work on a question among engines.
//!
//! One engine leads: given time, it settles the question. The others may settle it far sooner, or never. Each has an
//! [`Opening`], and after that a [`SHARE`] of the lead's work, until it gives up.
//!
//! - One that begins anew has a turn whenever the lead's work has grown by [`GROWTH`].
//! - One that keeps its work has its share in small instalments. It takes over if the lead runs out of memory.
//!
//! One of them may take the lead. The one that had it goes on as a [`Rival`], and has it back if the other gives up.
//!
//! The lead can pause only between levels, so a turn comes just before the level that earns it.
//!
//! Work is counted, not timed, so that every run makes the same choices.

use super::confirm::confirm;
use super::{Account, Answer, Engine, Findings, Opening, Problem, Stop, Turn};
use crate::budget::{Allowance, Spent};
use crate::process::Halt;

/// The lead does this many units for each that another gets, so one that never helps costs at most a tenth.
const SHARE: u64 = 16;
const GROWTH: u64 = 3;
/// An instalment is due when the lead's work has grown by this part.
const INSTALMENT: u64 = 4;
/// After a favoured engine's trial, the lead gets this part of that work.
const AFTER_TRIAL: u64 = 16;

// These are in units of `Thresholds::patience`, the work that is over before anyone would notice.

/// A brief opening. It is enough for the cheap proofs, and costs a few milliseconds.
const BRIEF_OPENING: u64 = 5;
/// The lead's work before the turn after a brief opening. Most checks have ended by then.
const SECOND_TURN: u64 = 50;
/// The lead's work, some tenths of a second's, after which any counterexample is better than waiting for a shortest one.
const WAIT_FOR_SHORTEST: u64 = 800;

/// The lead does this many units for each of a rival's at first, and one more whenever the rival has done [`RIVAL_DECAY`].
/// A rival's reductions may still win early on, and later it would mostly take memory.
const RIVAL_SHARE: u64 = 4;
const RIVAL_DECAY: u64 = 100;

/// How a turn ended.
enum Status {
    Settled,
    OutOfAllowance,
    Restarted,
    TakesLead,
    GaveUp(String),
}

/// An engine that has lost the lead.
struct Rival<'e> {
    engine: Box<dyn Engine + 'e>,
    account: Account,
    /// The lead's work when that happened, and its own since.
    since: u64,
    work: u64,
}

impl Rival<'_> {
    /// The lead's work that earns it its next level.
    fn due(&self, patience: u64) -> u64 {
        let work = self.work + self.account.upcoming + BRIEF_OPENING * patience;
        self.since.saturating_add(work.saturating_mul(RIVAL_SHARE + work / (RIVAL_DECAY * patience).max(1)))
    }
}

/// The engines at work on one question.
struct Schedule<'e> {
    lead: Box<dyn Engine + 'e>,
    rival: Option<Rival<'e>>,
    waiting: Vec<Waiting<'e>>,
    /// The work of all leads, and that on the searches which they have abandoned.
    work: u64,
    abandoned: u64,
}

struct Waiting<'e> {
    engine: Box<dyn Engine + 'e>,
    /// The lead's work at which its next turn is due, and that for which it has had its share.
    due: u64,
    paid: u64,
    /// Whether that turn has no limit.
    is_favoured: bool,
}

/// Succeeds once some engine has settled the question.
pub fn run<'e>(
    problem: Problem,
    lead: Box<dyn Engine + 'e>,
    others: Vec<Box<dyn Engine + 'e>>,
    findings: &mut Findings,
) -> Result<(), Stop> {
    let patience = problem.session.settings.thresholds.patience;
    let mut schedule = Schedule { lead, rival: None, waiting: Vec::new(), work: 0, abandoned: 0 };
    if schedule.open(problem, others, findings)? {
        return Ok(());
    }
    loop {
        let dues = schedule.waiting.iter().map(|other| other.due);
        let due = dues.chain(schedule.rival.iter().map(|rival| rival.due(patience))).min();
        let units = due.map_or(u64::MAX, |due| due.saturating_sub(schedule.work).max(1));
        match turn(problem, &mut *schedule.lead, units, true, findings) {
            Ok(Status::Settled) => return Ok(()),
            Ok(Status::GaveUp(why)) | Err(Stop::Unproved(why)) => {
                schedule.reinstate(findings).ok_or(Stop::Unproved(why))?
            }
            Ok(Status::Restarted | Status::TakesLead) => schedule.abandon(findings),
            Ok(Status::OutOfAllowance) => {
                schedule.work = schedule.abandoned + findings.account.work;
                if schedule.pay_rival(problem, findings)? || schedule.pay_others(problem, findings)? {
                    return Ok(());
                }
            }
            Err(stop @ Stop::Halt(Halt::Spent(Spent::Memory | Spent::Numbers)))
                if !findings.has_counterexample() =>
            {
                let waiting = std::mem::take(&mut schedule.waiting);
                drop(schedule);
                return take_over(problem, waiting, findings).unwrap_or(Err(stop));
            }
            Err(stop) => return Err(stop),
        }
    }
}

// A method that gives turns says whether one of them has settled the question.
impl<'e> Schedule<'e> {
    fn open(
        &mut self,
        problem: Problem,
        others: Vec<Box<dyn Engine + 'e>>,
        findings: &mut Findings,
    ) -> Result<bool, Stop> {
        let patience = problem.session.settings.thresholds.patience;
        for mut engine in others {
            let (units, due, is_favoured) = match engine.opening() {
                Opening::Favoured { trial } => (trial, trial / AFTER_TRIAL, true),
                Opening::Brief { setup } => (BRIEF_OPENING * patience + setup, SECOND_TURN * patience, false),
                Opening::After(due) => {
                    self.waiting.push(Waiting { engine, due, paid: 0, is_favoured: false });
                    continue;
                }
            };
            match side_turn(problem, &mut *engine, units, is_favoured, findings)? {
                Status::Settled => return Ok(true),
                Status::GaveUp(_) => {}
                Status::TakesLead => self.promote(engine, findings),
                _ => self.waiting.push(Waiting { engine, due, paid: 0, is_favoured }),
            }
        }
        Ok(false)
    }

    fn pay_others(&mut self, problem: Problem, findings: &mut Findings) -> Result<bool, Stop> {
        let patience = problem.session.settings.thresholds.patience;
        let promised = self.work + findings.account.upcoming;
        let mut position = 0;
        while let Some(Waiting { engine, due, paid, is_favoured }) = self.waiting.get_mut(position) {
            position += 1;
            if *due > promised {
                continue;
            }
            let units = if *is_favoured { u64::MAX } else { (promised - *paid) / SHARE };
            let takes_any_witness = *is_favoured || promised >= WAIT_FOR_SHORTEST * patience;
            match side_turn(problem, &mut **engine, units, takes_any_witness, findings)? {
                Status::Settled => return Ok(true),
                Status::GaveUp(_) => {
                    position -= 1;
                    self.waiting.remove(position);
                }
                Status::TakesLead => {
                    let engine = self.waiting.remove(position - 1).engine;
                    self.promote(engine, findings);
                    break;
                }
                _ if engine.keeps_its_work() => {
                    *due = promised + promised / INSTALMENT + 1;
                    *paid = promised;
                }
                _ => *due = GROWTH * promised,
            }
        }
        Ok(false)
    }

    /// It goes on with its own account, a level at a time.
    fn pay_rival(&mut self, problem: Problem, findings: &mut Findings) -> Result<bool, Stop> {
        let patience = problem.session.settings.thresholds.patience;
        let promised = self.work + findings.account.upcoming;
        while let Some(rival) = self.rival.as_mut().filter(|rival| rival.due(patience) <= promised) {
            std::mem::swap(&mut findings.account, &mut rival.account);
            let before = findings.account.work;
            let status = side_turn(problem, &mut *rival.engine, 1, true, findings);
            findings.account.notes.clone_from(&rival.account.notes);
            if let Ok(Status::Settled) = status {
                return Ok(true);
            }
            rival.work += findings.account.work.saturating_sub(before).max(1);
            if let Ok(Status::Restarted) = status {
                findings.account.work = 0;
                findings.account.upcoming = 0;
            }
            std::mem::swap(&mut findings.account, &mut rival.account);
            if let Status::GaveUp(_) = status? {
                self.rival = None;
            }
        }
        Ok(false)
    }

    fn abandon(&mut self, findings: &mut Findings) {
        self.abandoned += std::mem::take(&mut findings.account.work);
        self.work = self.abandoned;
    }

    fn promote(&mut self, engine: Box<dyn Engine + 'e>, findings: &mut Findings) {
        let account = findings.account.clone();
        self.abandon(findings);
        let engine = std::mem::replace(&mut self.lead, engine);
        self.rival = Some(Rival { engine, account, since: self.work, work: 0 });
    }

    /// `None` if there is no rival.
    fn reinstate(&mut self, findings: &mut Findings) -> Option<()> {
        let Rival { engine, account, .. } = self.rival.take()?;
        self.abandon(findings);
        self.lead = engine;
        findings.account = Account { notes: std::mem::take(&mut findings.account.notes), ..account };
        Some(())
    }
}

/// The lead has no more room. `None` means that no other engine could do better.
fn take_over(
    problem: Problem,
    mut waiting: Vec<Waiting>,
    findings: &mut Findings,
) -> Option<Result<(), Stop>> {
    let mut heir = waiting.pop().filter(|last| last.engine.keeps_its_work())?.engine;
    drop(waiting);
    if !problem.budget.has_room_again() {
        return None;
    }
    match turn(problem, &mut *heir, u64::MAX, true, findings) {
        Ok(Status::Settled) => Some(Ok(())),
        Ok(_) | Err(Stop::Unproved(_)) => None,
        Err(stop) => Some(Err(stop)),
    }
}

/// The turn of one that does not lead. What it runs out of may still be enough for the lead.
fn side_turn(
    problem: Problem,
    engine: &mut dyn Engine,
    units: u64,
    takes_any_witness: bool,
    findings: &mut Findings,
) -> Result<Status, Stop> {
    match turn(problem, engine, units, takes_any_witness, findings) {
        Err(Stop::Unproved(why)) => Ok(Status::GaveUp(why)),
        Err(Stop::Halt(Halt::Spent(spent))) if problem.budget.poll().is_ok() => {
            Ok(Status::GaveUp(spent.to_string()))
        }
        result => result,
    }
}

/// Runs one engine on an allowance, and has each of its witnesses confirmed.
fn turn(
    problem: Problem,
    engine: &mut dyn Engine,
    units: u64,
    takes_any_witness: bool,
    findings: &mut Findings,
) -> Result<Status, Stop> {
    let allowance = &Allowance::new(units, problem.budget);
    let name = engine.name();
    loop {
        let counterexamples = findings.counterexamples.len();
        let turn =
            Turn { allowance, counterexamples, has_fault: findings.fault.is_some(), takes_any_witness };
        match engine.run(&turn, &mut findings.account)? {
            Answer::Witness(witness) => confirm(problem, *witness, findings)?,
            Answer::Settled => {
                findings.engine = Some(name);
                return Ok(Status::Settled);
            }
            Answer::HoldsDespiteFaults => {
                findings.fault = None;
                findings.engine = Some(name);
                return Ok(Status::Settled);
            }
            Answer::OutOfAllowance => return Ok(Status::OutOfAllowance),
            Answer::Restarted => {
                findings.counterexamples.clear();
                return Ok(Status::Restarted);
            }
            Answer::TakesLead => return Ok(Status::TakesLead),
            Answer::GaveUp(why) => return Ok(Status::GaveUp(why)),
        }
    }
}
