//! Shares the work on a question among engines.
//!
//! One engine leads: given time, it settles the question. The others may settle it far sooner, or never. Each has
//! an [`Opening`], and after that a turn whenever the lead's work has grown by [`GROWTH`], with a [`SHARE`] of that
//! work, until it gives up. Work is counted, not timed, so that every run makes the same choices.

use super::confirm::confirm;
use super::{Answer, Engine, Findings, Opening, Problem, Stop, Turn};
use crate::budget::Allowance;

/// The lead does this many units for each that another gets, so one that never helps costs a twelfth in all.
const SHARE: u64 = 16;
const GROWTH: u64 = 4;

// These are in units of `Thresholds::patience`, the work that is over before anyone would notice.

/// A brief opening. It is enough for the cheap proofs, and costs a few milliseconds.
const BRIEF_OPENING: u64 = 5;
/// The lead's work before the turn after a brief opening. Most checks have ended by then.
const SECOND_TURN: u64 = 50;
/// The lead's work, about a second's, after which any counterexample is better than waiting for a shortest one.
const WAIT_FOR_SHORTEST: u64 = 500;

/// How a turn ended.
enum Status {
    Settled,
    OutOfAllowance,
    Restarted,
    GaveUp(String),
}

/// Succeeds once some engine has settled the question.
pub fn run(
    problem: Problem,
    lead: &mut dyn Engine,
    others: Vec<&mut dyn Engine>,
    findings: &mut Findings,
) -> Result<(), Stop> {
    let patience = problem.session.settings.thresholds.patience;
    // Each with the lead's work at which its next turn is due.
    let mut waiting = Vec::new();
    for engine in others {
        let (units, takes_any_witness) = match engine.opening() {
            Opening::Whole => (u64::MAX, true),
            Opening::Brief { setup } => (BRIEF_OPENING * patience + setup, false),
            Opening::After(due) => {
                waiting.push((due, engine));
                continue;
            }
        };
        match turn(problem, engine, units, takes_any_witness, findings)? {
            Status::Settled => return Ok(()),
            Status::GaveUp(_) => {}
            Status::OutOfAllowance | Status::Restarted => waiting.push((SECOND_TURN * patience, engine)),
        }
    }
    let mut work = 0;
    loop {
        let units = waiting.iter().map(|entry| entry.0.saturating_sub(work)).min().unwrap_or(u64::MAX);
        match turn(problem, lead, units, true, findings)? {
            Status::Settled => return Ok(()),
            Status::GaveUp(why) => return Err(Stop::Unproved(why)),
            Status::OutOfAllowance => work = findings.account.transitions,
            Status::Restarted => {
                work = 0;
                continue;
            }
        }
        for (due, engine) in waiting.iter_mut().filter(|entry| entry.0 <= work) {
            match turn(problem, *engine, work / SHARE, work >= WAIT_FOR_SHORTEST * patience, findings)? {
                Status::Settled => return Ok(()),
                Status::GaveUp(_) => *due = u64::MAX,
                Status::OutOfAllowance | Status::Restarted => *due = GROWTH * work,
            }
        }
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
    loop {
        let counterexamples = findings.counterexamples.len();
        let turn =
            Turn { allowance, counterexamples, has_fault: findings.fault.is_some(), takes_any_witness };
        match engine.run(&turn, &mut findings.account)? {
            Answer::Witness(witness) => confirm(problem, *witness, findings)?,
            Answer::Settled => return Ok(Status::Settled),
            Answer::HoldsDespiteFaults => {
                findings.fault = None;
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
