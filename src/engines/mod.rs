//! The engines, each in a folder, and which of them a question goes to.

pub mod explicit;
pub mod local;
mod symbolic;
mod symmetric;
mod temporal;

use crate::check::{self, Claim, Engine, Findings, Problem, Stop, scheduler};
use crate::network::compile::Compiled;
use crate::outcome::Outcome;
use crate::session::EngineChoice;
use explicit::Explicit;
use local::Local;
use symbolic::Symbolic;
use symmetric::Symmetric;
use temporal::{Monitored, Reduced, Temporal, as_traces};

pub fn decide(problem: Problem) -> Outcome {
    check::conclude(problem, |findings| {
        let Problem { session, question, budget } = problem;
        let is_temporal = matches!(question.claim, Claim::Satisfies(_) | Claim::Bounds(_));
        let compiled = match is_temporal {
            // A compression would have to preserve every atom, so none is applied.
            true => session.compile(question.process, question.model, 0, budget)?,
            false => explicit::compile(problem)?,
        };
        findings.account.signs.see_implementation(&compiled);
        let symmetric = Symmetric::beside_search(problem, &compiled, &mut findings.account);
        if session.settings.engine == EngineChoice::Symbolic {
            scheduler::run(problem, Box::new(Symbolic::new(problem, compiled)), Vec::new(), findings)
        } else if is_temporal {
            settle_temporal(problem, &compiled, findings)
        } else {
            let mut others = Vec::from_iter(symmetric.map(|engine| Box::new(engine) as Box<dyn Engine>));
            if let Some(local) = Local::beside_search(problem, &compiled)? {
                others.push(Box::new(local));
            }
            others.extend(symbolic_beside(problem, &compiled));
            scheduler::run(problem, Box::new(Explicit::new(problem, Some(compiled))), others, findings)
        }
    })
}

/// Settles a question on which local analysis has failed.
fn search(problem: Problem, findings: &mut Findings) -> Result<(), Stop> {
    let compiled = explicit::compile(problem)?;
    if problem.session.settings.engine == EngineChoice::Symbolic {
        return scheduler::run(problem, Box::new(Symbolic::new(problem, compiled)), Vec::new(), findings);
    }
    let symmetric = Symmetric::beside_search(problem, &compiled, &mut findings.account);
    let mut others = Vec::from_iter(symmetric.map(|engine| Box::new(engine) as Box<dyn Engine>));
    others.extend(symbolic_beside(problem, &compiled));
    scheduler::run(problem, Box::new(Explicit::new(problem, Some(compiled))), others, findings)
}

/// The symbolic engine, if it is to have a share. It goes last, as the one that takes over from the lead.
fn symbolic_beside<'p>(problem: Problem<'p, '_>, compiled: &Compiled) -> Option<Box<dyn Engine + 'p>> {
    let settings = &problem.session.settings;
    let is_wanted = settings.engine == EngineChoice::Auto
        && (settings.reduce || matches!(problem.question.claim, Claim::Count));
    Some(Box::new(is_wanted.then(|| Symbolic::beside_search(problem, compiled))??))
}

fn settle_temporal(problem: Problem, compiled: &Compiled, findings: &mut Findings) -> Result<(), Stop> {
    let traces;
    let mut lead: Box<dyn Engine> = Box::new(Temporal::new(problem, compiled)?);
    let mut others: Vec<Box<dyn Engine>> = Vec::new();
    if let Claim::Satisfies(formula) = &problem.question.claim {
        let property = &formula.property;
        traces = as_traces(problem, formula, (&property.formulas, property.root), &compiled.network)?;
        if let Some(traces) = &traces {
            let monitored = Monitored::new(problem, formula, &compiled.network, traces);
            others.push(std::mem::replace(&mut lead, Box::new(monitored)));
        } else if problem.session.settings.reduce
            && let Some(reduced) = Reduced::beside_search(problem, formula, compiled)
        {
            others.push(Box::new(reduced));
        }
    }
    others.extend(symbolic_beside(problem, compiled));
    scheduler::run(problem, lead, others, findings)
}
