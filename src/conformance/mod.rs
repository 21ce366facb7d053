//! Tests a running program against a specification.

mod complete;
mod export;
mod minimal;
mod observer;
mod program;
mod random;
mod shrink;
mod tester;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use crate::budget::{Budget, Phase};
use crate::cspm::Query;
use crate::cspm::program::Expected;
use crate::diagnostic::{counted, grouped};
use crate::event::{Event, Model};
use crate::outcome::{Counterexample, Coverage, Doubt, Observed, Outcome, Step, Verdict, Violation};
use crate::process::{Definitions, Halt};
use crate::session::Session;
use complete::Suite;
use minimal::{Minimal, NODE_LIMIT, initials};
use program::Program;
use random::Walker;
use tester::{Failure, Specification, Stop, System, Tester};

/// The most events that are offered although the specification never performs them.
const ALPHABET_LIMIT: usize = 10_000;
/// The random runs that stand in for a complete suite which is out of reach.
const SPARE_RUNS: u64 = 200;

/// The defaults of a [`Request`].
pub const REPEATS: u32 = 30;
pub const MOST_OFFERS: u64 = 2_000_000;
pub const LENGTH: u64 = 200;

#[derive(Clone, Debug)]
pub struct Request {
    pub specification: String,
    /// For the shell.
    pub command: String,
    /// In which it runs.
    pub folder: PathBuf,
    /// Traces or failures.
    pub model: Model,
    pub extra_states: usize,
    /// A set of events to offer besides the specification's, in place of all the script's.
    pub alphabet: Option<String>,
    /// How many tries are taken to show all the choices that a program makes by itself.
    pub repeats: u32,
    /// For the complete suite.
    pub most_offers: u64,
    /// So many random runs take its place.
    pub random_runs: Option<u64>,
    pub seed: u64,
    pub length: u64,
    pub reply_timeout: Duration,
}

impl Default for Request {
    fn default() -> Self {
        Request {
            specification: String::new(),
            command: String::new(),
            folder: PathBuf::new(),
            model: Model::Failures,
            extra_states: 0,
            alphabet: None,
            repeats: REPEATS,
            most_offers: MOST_OFFERS,
            random_runs: None,
            seed: 0,
            length: LENGTH,
            reply_timeout: Duration::from_secs(10),
        }
    }
}

/// What the tests have shown, short of a failure.
#[derive(Default)]
struct Account {
    notes: Vec<String>,
    complete_for: Option<usize>,
    coverage: Option<Coverage>,
    /// Why passing them is no pass.
    doubt: Option<String>,
    /// Whether the system has been seen to make choices of its own.
    chooses: bool,
}

/// The events to offer besides the specification's own, unless they are too many.
fn further_events(session: &Session) -> Result<Option<Rc<[Event]>>, Halt> {
    let definitions = &mut session.processes_mut().definitions;
    let set = definitions.event_set(session.script.program.queries[1].0)?;
    definitions.members(set, ALPHABET_LIMIT)
}

/// Why passing the tests may mean little.
pub fn warning(session: &Session) -> Result<Option<String>, Halt> {
    let limit = grouped(ALPHABET_LIMIT as u64);
    Ok(further_events(session)?.is_none().then(|| {
        format!("only the specification's own events are offered, since there are more than {limit} in all; --alphabet names others")
    }))
}

/// Sorted.
fn alphabet(session: &Session, minimal: Option<&Minimal>) -> Result<Vec<Event>, Halt> {
    let listed = further_events(session)?.unwrap_or_default();
    let own = minimal.iter().flat_map(|minimal| &minimal.nodes).flat_map(initials);
    let mut events = Vec::from_iter(listed.iter().copied().chain(own));
    events.sort_unstable();
    events.dedup();
    Ok(events)
}

impl Request {
    pub fn queries(&self) -> Vec<Query> {
        vec![
            Query::new("<specification>", &self.specification, Expected::Process),
            Query::new("--alphabet", self.alphabet.as_deref().unwrap_or("Events"), Expected::Events),
        ]
    }

    pub fn title(&self) -> String {
        format!("{} [{}= `{}`", self.specification, self.model.letters(), self.command)
    }

    pub fn answer(&self, session: &Session, budget: &Budget) -> Outcome {
        session.timed(budget, || {
            let start = || Program::start(&self.command, &self.folder, self.reply_timeout, session, budget);
            self.test(session, start, budget)
        })
    }

    /// The system is started once the specification is ready.
    fn test<S: System>(
        &self,
        session: &Session,
        start: impl FnOnce() -> Result<S, Halt>,
        budget: &Budget,
    ) -> Result<Outcome, Halt> {
        let state = session.state(session.script.program.queries[0].0, None)?;
        let mut specification = Specification::new(session, state, self.model, budget)?;
        budget.enter(Phase::Normalising);
        let minimal = if self.random_runs.is_some() { None } else { Minimal::of(&mut specification)? };
        let alphabet = alphabet(session, minimal.as_ref())?;
        budget.enter(Phase::Searching);
        let mut system = start()?;
        let mut tester = Tester::new(&mut specification, &mut system, alphabet);
        let mut account = Account::default();
        let mut outcome = match self.run(&mut tester, minimal.as_ref(), &mut account) {
            Ok(()) => {
                let verdict =
                    account.doubt.map_or(Verdict::Pass, |why| Verdict::Unknown(Doubt::Unproved(why)));
                Outcome { verdict, notes: account.notes, ..Outcome::default() }
            }
            Err(Stop::Failed(failure)) => {
                budget.enter(Phase::Explaining);
                account.complete_for = None;
                let failure = shrink::shrink(&mut tester, failure, self.repeats, account.chooses);
                let counterexamples = vec![counterexample(&mut tester, &failure)?];
                Outcome { verdict: Verdict::Fail, counterexamples, ..Outcome::default() }
            }
            Err(Stop::Halted(Halt::Spent(spent))) => {
                Outcome { notes: account.notes, ..Doubt::limit(spent, Phase::Searching).into() }
            }
            Err(Stop::Halted(error)) => return Err(error),
            Err(Stop::OutOfOffers | Stop::Inconsistent(_)) => {
                unreachable!("only the complete suite stops so")
            }
        };
        outcome.states =
            minimal.map_or(tester.specification.node_count(), |minimal| minimal.nodes.len()) as u64;
        outcome.transitions = tester.offers;
        if matches!(outcome.verdict, Verdict::Pass) {
            outcome.warnings.extend(warning(session)?);
        }
        outcome.observed = Some(Observed::Tests {
            runs: tester.runs,
            offers: tester.offers,
            complete_for: account.complete_for.map(|states| states as u64),
            coverage: account.coverage,
        });
        Ok(outcome)
    }

    fn run(&self, tester: &mut Tester, minimal: Option<&Minimal>, account: &mut Account) -> Result<(), Stop> {
        if let Some(minimal) = minimal {
            tester.most_offers = self.most_offers;
            let ended = self.run_complete(tester, minimal, account);
            tester.most_offers = u64::MAX;
            account.doubt = Some(match ended {
                Err(Stop::OutOfOffers) => format!(
                    "the complete suite needs more than {} offers (--max-offers)",
                    grouped(self.most_offers)
                ),
                Err(Stop::Inconsistent(trace)) => {
                    format!(
                        "the program answers in more than one way, and {} could not be tested in full (--repeat)",
                        tester.show(&trace)
                    )
                }
                other => return other,
            });
        } else if self.random_runs.is_none() {
            let limit = grouped(NODE_LIMIT as u64);
            account.doubt = Some(format!(
                "the normal form has more than {limit} nodes, too many for a complete suite; --random does without"
            ));
        }
        let runs = self.random_runs.unwrap_or(SPARE_RUNS);
        let mut walker = Walker::new(self.seed);
        let ended = walker.run(tester, runs, self.length);
        let coverage = *account.coverage.insert(walker.coverage());
        account.notes.push(format!(
            "{} of up to {} (seed {}) found nothing, which proves nothing; of the normal form as far as it is known, they \
             visited {} of {}, and took {} of {}",
            counted(runs, "random run"),
            counted(self.length, "event"),
            self.seed,
            grouped(coverage.nodes_visited),
            counted(coverage.nodes_known, "node"),
            grouped(coverage.transitions_taken),
            counted(coverage.transitions_known, "transition"),
        ));
        ended
    }

    /// Takes each transition about as often as a test is repeated, for a choice of where it leads.
    fn wander(&self, tester: &mut Tester, minimal: &Minimal) -> Result<(), Stop> {
        let nodes = minimal.nodes.len() as u64;
        let transitions: u64 = minimal.nodes.iter().map(|node| node.edges.len() as u64).sum();
        let runs = u64::from(self.repeats - 1) * transitions.div_ceil(nodes);
        tester.most_offers = u64::MAX;
        Walker::new(self.seed).run(tester, runs, 2 * nodes + 10)
    }

    fn run_complete(
        &self,
        tester: &mut Tester,
        minimal: &Minimal,
        account: &mut Account,
    ) -> Result<(), Stop> {
        let mut suite = Suite::new(minimal, self.extra_states, None);
        let mut ended = suite.run(tester).and_then(|()| suite.repeat(tester, self.repeats - 1));
        account.chooses = matches!(ended, Err(Stop::Inconsistent(_)));
        if ended.is_ok() {
            ended = self.wander(tester, minimal);
        }
        if account.chooses && self.repeats > 1 {
            suite = Suite::new(minimal, self.extra_states, Some(self.repeats));
            ended = suite.run(tester);
        }
        account.complete_for = suite.complete_for().filter(|_| !matches!(ended, Err(Stop::Inconsistent(_))));
        let Some(states) = account.complete_for else { return ended };
        let behaviour = match account.chooses {
            true => format!("shows all its choices in {} tries", self.repeats),
            false => "makes no choices of its own".to_owned(),
        };
        account.notes.push(format!(
            "these tests are complete for {} if the program has at most {} and {behaviour}; the specification's normal form \
             has {}, and the program has shown {}",
            self.model.letters(),
            counted(states as u64, "state"),
            grouped(minimal.nodes.len() as u64),
            grouped(suite.states_seen() as u64),
        ));
        ended
    }
}

fn counterexample(tester: &mut Tester, failure: &Failure) -> Result<Counterexample, Halt> {
    let session = tester.specification.session;
    let node = tester.specification.expand(failure.node)?;
    let violation = match failure.performed {
        Some(event) => {
            Violation::Trace { event: session.name(event), allowed: session.names(initials(node)) }
        }
        None => Violation::Refusal {
            demanded: node.acceptances.iter().map(|set| session.names(set.iter().copied())).collect(),
        },
    };
    let offers = failure.performed.map_or_else(|| tester.all_but(&failure.offered), |event| vec![event]);
    let steps = failure.trace.iter().map(|&event| Step::visible(&session.name(event))).collect();
    Ok(Counterexample { offers: session.names(offers), ..Counterexample::of_trace(steps, violation) })
}
