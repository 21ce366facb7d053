//! The middle of the checker: a [`Question`] goes to some [`Engine`]s, the scheduler shares the work among them,
//! and the confirmer replays whatever they find. Nothing here knows of any particular engine.

mod confirm;
mod engine;
mod question;
pub mod scheduler;
mod warnings;
mod witness;

pub use engine::{Account, Answer, Engine, Opening, Stop, Turn};
pub use question::{Claim, Ending, Events, Formula, Monitor, Problem, Question};
pub use witness::{Delay, Evidence, Firing, Firings, Purpose, Run, Witness, Wrong};

pub use warnings::{STALLING, Signs};

use crate::diagnostic::Diagnostic;
use crate::outcome::{Counterexample, Doubt, Outcome, Verdict};

/// What has come of a question so far. Engines write only the account, and the confirmer the rest.
#[derive(Default)]
pub struct Findings {
    pub account: Account,
    counterexamples: Vec<Counterexample>,
    /// Runs that bear an answer out, each with a title.
    illustrations: Vec<(String, Counterexample)>,
    /// The first error that the processes can run into. A counterexample outranks it.
    fault: Option<Diagnostic>,
    /// The one that has settled it.
    engine: Option<&'static str>,
}

impl Findings {
    pub fn has_counterexample(&self) -> bool {
        !self.counterexamples.is_empty()
    }
}

/// The outcome of some work, which must succeed only once [`scheduler::run`] has settled the question.
pub fn conclude(problem: Problem, work: impl FnOnce(&mut Findings) -> Result<(), Stop>) -> Outcome {
    let Problem { session, question, budget } = problem;
    let mut findings = Findings::default();
    let result = work(&mut findings);
    let Findings { mut account, mut counterexamples, mut illustrations, fault, engine } = findings;
    session.machines_mut().drop_unfinished_tables();
    for note in session.processes().definitions.notes() {
        account.remarks.note(note.clone());
    }

    let mut profile = Vec::new();
    let verdict = match (result, fault) {
        _ if !counterexamples.is_empty() && question.is_negated => Verdict::Pass,
        _ if !counterexamples.is_empty() => Verdict::Fail,
        (_, Some(fault)) => Verdict::Error(fault),
        (Err(Stop::Halt(halt)), None) => {
            let failure = session.failed(halt, budget);
            profile = failure.profile;
            failure.verdict
        }
        (Err(Stop::Unconfirmed(why)), None) => Verdict::Unknown(Doubt::Internal(why.to_owned())),
        (Err(Stop::NotLifted), None) => Verdict::Unknown(Doubt::Internal(
            "a counterexample did not pass back through a compression".to_owned(),
        )),
        (Err(Stop::Unproved(why)), None) => Verdict::Unknown(Doubt::Unproved(why)),
        (Ok(()), None) if question.is_negated => Verdict::Fail,
        (Ok(()), None) => {
            account.warnings.extend(account.signs.warnings(problem));
            Verdict::Pass
        }
    };
    if session.settings.notes_offers {
        for found in counterexamples.iter_mut().chain(illustrations.iter_mut().map(|titled| &mut titled.1)) {
            if session.note_offers(found).is_err() {
                break;
            }
        }
    }
    profile.extend(session.costs(&session.take_meter()));
    Outcome {
        verdict,
        counterexamples,
        witnesses: illustrations,
        profile,
        states: account.states,
        transitions: account.transitions,
        depth: account.depth,
        reductions: account.remarks.reductions,
        notes: account.remarks.notes,
        placed_notes: account.notes,
        analysis: account.analysis,
        warnings: account.warnings,
        bounds: account.bounds,
        engine,
        diagram: account.diagram,
        ..Outcome::default()
    }
}
