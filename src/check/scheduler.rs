//! Shares the work on a question among engines.
//!
//! One engine leads: given time, it settles the question. The others may settle it far sooner, or never. Each has an
//! [`Opening`], and after that a [`SHARE`] of the lead's work, until it gives up.
//!
//! - One that begins anew has a turn whenever the lead's work has grown by [`GROWTH`].
//! - One that keeps its work has its share in small instalments. It takes over if the lead runs out of memory.
//!
//! The lead can pause only between levels, so a turn comes just before the level that earns it.
//!
//! Work is counted, not timed, so that every run makes the same choices.

use super::confirm::confirm;
use super::{Answer, Engine, Findings, Opening, Problem, Stop, Turn};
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

/// How a turn ended.
enum Status {
    Settled,
    OutOfAllowance,
    Restarted,
    GaveUp(String),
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
    mut lead: Box<dyn Engine + 'e>,
    others: Vec<Box<dyn Engine + 'e>>,
    findings: &mut Findings,
) -> Result<(), Stop> {
    let patience = problem.session.settings.thresholds.patience;
    let mut waiting = Vec::new();
    for mut engine in others {
        let (units, due, is_favoured) = match engine.opening() {
            Opening::Favoured { trial } => (trial, trial / AFTER_TRIAL, true),
            Opening::Brief { setup } => (BRIEF_OPENING * patience + setup, SECOND_TURN * patience, false),
            Opening::After(due) => {
                waiting.push(Waiting { engine, due, paid: 0, is_favoured: false });
                continue;
            }
        };
        match side_turn(problem, &mut *engine, units, is_favoured, findings)? {
            Status::Settled => return Ok(()),
            Status::GaveUp(_) => {}
            _ => waiting.push(Waiting { engine, due, paid: 0, is_favoured }),
        }
    }
    // The lead's work in all, and on the searches that it has abandoned.
    let mut work = 0;
    let mut abandoned = 0;
    loop {
        let units =
            waiting.iter().map(|other| other.due.saturating_sub(work).max(1)).min().unwrap_or(u64::MAX);
        match turn(problem, &mut *lead, units, true, findings) {
            Ok(Status::Settled) => return Ok(()),
            Ok(Status::GaveUp(why)) => return Err(Stop::Unproved(why)),
            Ok(Status::OutOfAllowance) => work = abandoned + findings.account.work,
            Ok(Status::Restarted) => {
                abandoned += std::mem::take(&mut findings.account.work);
                work = abandoned;
                continue;
            }
            Err(stop @ Stop::Halt(Halt::Spent(Spent::Memory | Spent::Numbers)))
                if !findings.has_counterexample() =>
            {
                drop(lead);
                return take_over(problem, waiting, findings).unwrap_or(Err(stop));
            }
            Err(stop) => return Err(stop),
        }
        let promised = work + findings.account.upcoming;
        let mut position = 0;
        while let Some(Waiting { engine, due, paid, is_favoured }) = waiting.get_mut(position) {
            position += 1;
            if *due > promised {
                continue;
            }
            let units = if *is_favoured { u64::MAX } else { (promised - *paid) / SHARE };
            let takes_any_witness = *is_favoured || promised >= WAIT_FOR_SHORTEST * patience;
            match side_turn(problem, &mut **engine, units, takes_any_witness, findings)? {
                Status::Settled => return Ok(()),
                Status::GaveUp(_) => {
                    position -= 1;
                    waiting.remove(position);
                }
                _ if engine.keeps_its_work() => {
                    *due = promised + promised / INSTALMENT + 1;
                    *paid = promised;
                }
                _ => *due = GROWTH * promised,
            }
        }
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
            Answer::GaveUp(why) => return Ok(Status::GaveUp(why)),
        }
    }
}
