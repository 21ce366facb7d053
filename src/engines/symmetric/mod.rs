//! Explicit search of one state from each orbit of a symmetry.
//!
//! It begins beside the plain search, and looks for a group (`setup`). If a sample of states shows that one would pay, it
//! takes the lead.

mod declaration;
mod lift;
mod normal_form;
mod pairs;
mod search;
mod setup;

use crate::budget::GaveUp;
use crate::check::{Account, Answer, Claim, Engine, Opening, Problem, Stop, Turn};
use crate::network::compile::Compiled;
use crate::session::EngineChoice;
use search::{OrbitSearch, Progress};
use setup::Setup;

// These are in units of `Thresholds::patience`.

/// The lead's work before the first turn.
const FIRST_TURN: u64 = 20;
/// The work for which it looks at once, if the script asks.
const ASKED_EFFORT: u64 = 5000;
/// Of the work that it is offered it takes this part, so that a vain search for a group costs under a twentieth.
const THRIFT: u64 = 2;
/// Once one exchange has been confirmed, it takes this many times that work.
const BONUS: u64 = 8;

pub struct Symmetric<'p, 's> {
    problem: Problem<'p, 's>,
    compiled: Compiled,
    /// Whether the script asks for it, or a test does.
    is_asked: bool,
    /// Whether the script's declaration has been looked into.
    has_reported: bool,
    setup: Option<Setup<'p>>,
    search: Option<OrbitSearch<'p, 's>>,
}

/// Why it cannot take a question, if it cannot.
fn obstacle(problem: Problem) -> Option<&'static str> {
    let Problem { session, question, .. } = problem;
    match question.claim {
        _ if !session.settings.reduce => Some("with `--no-reduce`"),
        _ if session.settings.engine == EngineChoice::Symbolic => Some("by the symbolic engine"),
        _ if session.settings.counterexamples > 1 => Some("when several counterexamples are wanted"),
        _ if question.model.is_finer_than_failures() => Some("in this model"),
        Claim::Refines(_) | Claim::DeadlockFree | Claim::DivergenceFree | Claim::Deterministic => None,
        _ => Some("to this kind of assertion"),
    }
}

impl<'p, 's> Symmetric<'p, 's> {
    /// Unless it cannot take the question.
    pub fn beside_search(
        problem: Problem<'p, 's>,
        compiled: &Compiled,
        account: &mut Account,
    ) -> Option<Self> {
        let is_declared = problem.question.symmetry.is_some();
        if let Some(when) = obstacle(problem) {
            account
                .notes
                .extend(is_declared.then(|| (format!("symmetry reduction is not applied {when}"), None)));
            return None;
        }
        let is_asked = is_declared || problem.session.settings.thresholds.force_symmetry;
        Some(Symmetric {
            problem,
            compiled: compiled.clone(),
            is_asked,
            has_reported: !is_declared,
            setup: None,
            search: None,
        })
    }

    /// Before it leads.
    fn seek(&mut self, turn: &Turn, account: &mut Account) -> Result<Answer<'static>, Stop> {
        let problem = self.problem;
        let offered = turn.allowance.left();
        let bonus = offered.saturating_mul(BONUS);
        turn.allowance.charge(offered - offered / THRIFT);
        let found = Setup::new(problem, &self.compiled, self.is_asked, bonus, turn.allowance, account)
            .and_then(|mut setup| {
                let search =
                    setup.as_mut().map(|setup| setup.search(problem, turn.allowance)).transpose()?.flatten();
                Ok((setup, search))
            });
        let (setup, search) = match found {
            Ok(found) => found,
            Err(GaveUp::OutOfAllowance) => return Ok(Answer::OutOfAllowance),
            // An error in the script is for the plain search to find and tell.
            Err(GaveUp::Halted(crate::process::Halt::Error(_))) => (None, None),
            Err(GaveUp::Halted(spent)) => return Err(spent.into()),
        };
        if !std::mem::replace(&mut self.has_reported, true) {
            let classes = search.as_ref().map_or(&[][..], |search| &search.group().classes);
            account.notes.extend(declaration::notes(problem, classes)?);
        }
        let Some(mut search) = search else { return Ok(Answer::GaveUp("there is no symmetry".to_owned())) };
        if !search.pays()? && !self.is_asked {
            return Ok(Answer::GaveUp("the symmetry does not pay".to_owned()));
        }
        self.setup = setup;
        self.search = Some(search);
        Ok(Answer::TakesLead)
    }

    fn lead(&mut self, turn: &Turn, account: &mut Account) -> Result<Progress, Stop> {
        let problem = self.problem;
        let setup = self.setup.as_mut().expect("it leads");
        if self.search.is_none() {
            let before = turn.allowance.left();
            let search = setup.extend(problem, turn.allowance);
            account.work += before - turn.allowance.left();
            account.upcoming = 0;
            return Ok(Progress::Answer(match search {
                Ok(Some(mut search)) => {
                    search.pays()?;
                    self.search = Some(search);
                    Answer::Restarted
                }
                Ok(None) => Answer::GaveUp("the specification is too large, or not symmetric".to_owned()),
                Err(GaveUp::OutOfAllowance) => Answer::OutOfAllowance,
                Err(GaveUp::Halted(halt)) => return Err(halt.into()),
            }));
        }
        let search = self.search.as_mut().expect("there is one");
        let progress = search.advance(&setup.network, turn);
        account.remarks = setup.remarks.clone();
        search.report(account);
        if let Ok(Progress::Outgrown) = progress {
            setup.earn(account.work);
            self.search = None;
            return Ok(Progress::Answer(Answer::Restarted));
        }
        progress
    }
}

impl Engine for Symmetric<'_, '_> {
    fn name(&self) -> &'static str {
        "explicit"
    }

    fn opening(&self) -> Opening {
        let patience = self.problem.session.settings.thresholds.patience;
        match self.is_asked {
            true => Opening::Brief { setup: ASKED_EFFORT * crate::network::Thresholds::default().patience },
            false => Opening::After(FIRST_TURN * patience + 32 * self.compiled.network.edge_count()),
        }
    }

    fn run(&mut self, turn: &Turn, account: &mut Account) -> Result<Answer<'_>, Stop> {
        if self.setup.is_none() {
            return self.seek(turn, account);
        }
        Ok(match self.lead(turn, account)? {
            Progress::Answer(answer) => answer,
            Progress::Found(found) => {
                let (setup, search) =
                    self.setup.as_ref().zip(self.search.as_ref()).expect("a search has found it");
                search.witness(found, &setup.network, &setup.shape).into()
            }
            Progress::Outgrown => unreachable!("it has begun again"),
        })
    }
}
