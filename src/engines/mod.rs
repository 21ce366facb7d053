//! The engines, each in a folder, and which of them a question goes to.

pub mod explicit;
pub mod local;
mod temporal;

use crate::check::{self, Claim, Engine, Findings, Problem, Stop, scheduler};
use crate::outcome::Outcome;
use explicit::Explicit;
use local::Local;
use temporal::Temporal;

pub fn decide(problem: Problem) -> Outcome {
    check::conclude(problem, |findings| match problem.question.claim {
        Claim::Satisfies(_) | Claim::Bounds(_) => settle_temporal(problem, findings),
        _ => settle_refinement(problem, findings),
    })
}

/// Also for the properties that are refinements in disguise, such as deadlock freedom.
fn settle_refinement(problem: Problem, findings: &mut Findings) -> Result<(), Stop> {
    let compiled = explicit::compile(problem)?;
    findings.account.signs.see_implementation(&compiled);
    let mut local = Local::beside_search(problem, &compiled)?;
    let mut others: Vec<&mut dyn Engine> = Vec::new();
    if let Some(local) = &mut local {
        others.push(local);
    }
    scheduler::run(problem, &mut Explicit::new(problem, Some(compiled)), others, findings)
}

fn settle_temporal(problem: Problem, findings: &mut Findings) -> Result<(), Stop> {
    let Problem { session, question, budget } = problem;
    // A compression would have to preserve every atom, so none is applied.
    let compiled = session.compile(question.process, question.model, 0, budget)?;
    findings.account.signs.see_implementation(&compiled);
    scheduler::run(problem, &mut Temporal::new(problem, &compiled)?, Vec::new(), findings)
}
