//! Takes one assertion to its outcome.

#[cfg(test)]
pub mod tests;

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::budget::Budget;
use crate::check::{Claim, Events, Problem, Question};
use crate::cspm::Script;
use crate::cspm::program::{self, Assertion, ExprId};
use crate::engines;
use crate::event::Model;
use crate::outcome::{Bounds, Doubt, Outcome, Verdict};
use crate::session::{Session, Settings};

/// A panic is a fault of cspcheck's, and must cost no more than the one result.
pub fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, Doubt> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let message = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or_else(|| panic.downcast_ref::<&str>().copied());
        Doubt::Internal(message.unwrap_or("a panic").to_owned())
    })
}

/// Checks the assertions of one script, which share a session.
pub struct Checker<'s> {
    pub session: Session<'s>,
}

impl<'s> Checker<'s> {
    pub fn new(script: &'s Script, settings: &Settings) -> Checker<'s> {
        Checker { session: Session::new(script, settings) }
    }

    /// A checker whose own terms are those in the assertion's counterexample.
    pub fn for_assertion(script: &'s Script, settings: &Settings, assertion: &Assertion) -> Checker<'s> {
        match &assertion.claim {
            program::Claim::Satisfies(temporal) => {
                Checker { session: Session::for_property(script, settings, temporal) }
            }
            _ => Checker::new(script, settings),
        }
    }

    pub fn check(&self, assertion: &Assertion, budget: &Budget) -> Outcome {
        let session = &self.session;
        if let program::Claim::Satisfies(temporal) = &assertion.claim
            && !session.suits(temporal)
        {
            return Checker::for_assertion(session.script, &session.settings, assertion)
                .check(assertion, budget);
        }
        let mut outcome = session.timed(budget, || {
            let question = &Question::of(assertion, session)?;
            Ok(engines::decide(Problem { session, question, budget }))
        });
        if let program::Claim::Satisfies(temporal) = &assertion.claim {
            outcome.warnings.extend(temporal.property.ambiguity());
            outcome.formula = temporal.property.is_pattern.then(|| temporal.property.formula());
        }
        outcome
    }

    /// It passes once all the states that a search without reductions would visit have been counted.
    pub fn count(script: &Script, settings: &Settings, process: ExprId, budget: &Budget) -> Outcome {
        let session = &Session::new(script, &Settings { reduce: false, ..settings.clone() });
        session.timed(budget, || {
            let question = &Question::new(Claim::Count, Model::Failures, session.state(process, None)?);
            Ok(engines::decide(Problem { session, question, budget }))
        })
    }

    /// The events are the sets to measure from, to and by. It fails if nothing in the first ever happens.
    pub fn bounds(&self, process: ExprId, [from, to, tick]: [ExprId; 3], budget: &Budget) -> Outcome {
        let session = &self.session;
        let mut outcome = session.timed(budget, || {
            let process = session.state(process, None)?;
            let events = |set| Events::new(set, false, session);
            let claim = Claim::Bounds([events(from)?, events(to)?, events(tick)?]);
            let question = &Question::new(claim, Model::Failures, process);
            Ok(engines::decide(Problem { session, question, budget }))
        });
        if let (Verdict::Pass, None) = (&outcome.verdict, outcome.bounds) {
            outcome.verdict = Verdict::Fail;
            outcome.bounds = Some(Bounds { least: None, greatest: None });
            outcome.notes.push("the first event never happens".to_owned());
        }
        outcome
    }
}
