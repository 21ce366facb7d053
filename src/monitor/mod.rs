//! Holds a log of events against the traces of a specification, in memory that does not grow with the log.

mod follower;
mod log;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Instant;

use rustc_hash::FxHashMap;

use crate::budget::{Budget, Phase, Spent};
use crate::cspm::Script;
use crate::cspm::eval::Vocabulary;
use crate::cspm::program::ExprId;
use crate::diagnostic::{Diagnostic, excerpt};
use crate::event::{Event, Model};
use crate::outcome::{Counterexample, Doubt, Observed, Outcome, Step, Verdict, Violation};
use crate::process::Halt;
use crate::search::Portable;
use crate::session::{Session, Settings};
use follower::Follower;
use log::Log;

/// The most events before the bad one that a counterexample has.
const TRACE_LIMIT: usize = 1000;
/// The follower remembers its steps itself, so programs should keep few enough offers to stay in the cache.
const GRAIN: usize = 16;
/// Longer lines are read afresh each time.
const SHORT_LINE: usize = 256;

#[derive(Clone, Debug)]
pub struct Request {
    /// `-` is standard input.
    pub log: PathBuf,
    pub skips_unknown: bool,
}

/// How much is kept. Tests shrink it.
#[derive(Clone, Copy)]
struct Memory {
    /// The entries of each table.
    entries: usize,
    /// The bytes of values that a session may gather before a new one takes over.
    values: usize,
    /// The events between two looks at that.
    interval: u64,
}

const USUAL: Memory = Memory { entries: 1 << 18, values: 32 << 20, interval: 256 };

/// Where the specification is, in a form that another session can read.
struct Handover {
    /// Of what both sessions must have numbered alike.
    digest: u64,
    count: usize,
    message: Vec<u64>,
}

enum End {
    OfLog,
    Forbidden(Violation),
    OfSession(Handover),
}

struct Monitor<'a> {
    request: &'a Request,
    memory: Memory,
    budget: &'a Budget,
    log: Log,
    events: u64,
    skipped: u64,
    nodes: u64,
    /// The last events of earlier sessions, and those of this one.
    earlier: Vec<String>,
    recent: VecDeque<Event>,
}

/// The events that lines have stood for.
struct Lines<'s> {
    vocabulary: Vocabulary<'s>,
    known: FxHashMap<Box<[u8]>, Option<Event>>,
    capacity: usize,
}

impl<'s> Lines<'s> {
    #[inline]
    fn event(&mut self, line: &[u8], session: &Session<'s>) -> Result<Option<Event>, Halt> {
        if let Some(&known) = self.known.get(line) {
            return Ok(known);
        }
        let event = match str::from_utf8(line) {
            Ok(text) => session.processes_mut().definitions.read_event(text, &self.vocabulary)?,
            Err(_) => None,
        };
        if self.known.len() >= self.capacity {
            self.known.clear();
        }
        if line.len() <= SHORT_LINE {
            self.known.insert(line.into(), event);
        }
        Ok(event)
    }
}

impl Request {
    /// Of the log.
    pub fn name(&self) -> String {
        if self.log.as_os_str() == "-" { "standard input".to_owned() } else { self.log.display().to_string() }
    }

    pub fn answer(
        &self,
        script: &Script,
        specification: ExprId,
        settings: &Settings,
        budget: &Budget,
    ) -> Outcome {
        self.answer_within(USUAL, script, specification, settings, budget)
    }

    fn answer_within(
        &self,
        memory: Memory,
        script: &Script,
        specification: ExprId,
        settings: &Settings,
        budget: &Budget,
    ) -> Outcome {
        let started = Instant::now();
        let mut monitor = Monitor {
            request: self,
            memory,
            budget,
            log: Log::open(&self.log),
            events: 0,
            skipped: 0,
            nodes: 0,
            earlier: Vec::new(),
            recent: VecDeque::new(),
        };
        // A reduction would look at states that the log never comes to.
        let mut settings = Settings { reduce: false, ..settings.clone() };
        settings.thresholds.grain = settings.thresholds.grain.min(GRAIN);
        let mut handover = None;
        let mut outcome = loop {
            let session = Session::new(script, &settings);
            session.processes_mut().set_budget(budget);
            match monitor.run(&session, specification, handover) {
                Ok(End::OfSession(next)) => handover = Some(next),
                Ok(End::OfLog) => break Outcome { verdict: Verdict::Pass, ..Outcome::default() },
                Ok(End::Forbidden(violation)) => break monitor.failure(violation),
                Err(Halt::Spent(spent)) => {
                    break Doubt::limit(spent, budget.progress().phase).into();
                }
                Err(halt) => break session.failed(halt, budget),
            }
        };
        let Monitor { events, skipped, nodes, .. } = monitor;
        if events == 0 && matches!(outcome.verdict, Verdict::Pass) {
            outcome.warnings.push("the log has no events".to_owned());
        }
        let observed = Some(Observed::Log { events, skipped, lines: monitor.log.line });
        Outcome { states: nodes, transitions: events, observed, elapsed: started.elapsed(), ..outcome }
    }
}

impl Monitor<'_> {
    fn run(
        &mut self,
        session: &Session,
        specification: ExprId,
        handover: Option<Handover>,
    ) -> Result<End, Halt> {
        let state = session.state(specification, None)?;
        let network = session.compile(state, Model::Traces, u64::MAX, self.budget)?.network;
        self.budget.enter(Phase::Searching);
        let mut follower = Follower::new(session, &network, self.memory.entries, self.budget)?;
        let digest = follower.expander.digest();
        let mut states = follower.expander.initial();
        if let Some(handover) = handover {
            assert_eq!(handover.digest, digest, "the specification has compiled in two ways");
            follower.expander.codec(states.len()).read(handover.count, &handover.message, &mut states)?;
        }
        follower.start(&states)?;
        let end = self.follow(session, &mut follower, digest);
        self.nodes += follower.nodes;
        self.earlier.extend(self.recent.drain(..).map(|event| session.name(event)));
        self.earlier.drain(..self.earlier.len().saturating_sub(TRACE_LIMIT));
        end
    }

    fn follow(&mut self, session: &Session, follower: &mut Follower, digest: u64) -> Result<End, Halt> {
        let vocabulary = session.processes().definitions.vocabulary();
        let mut lines = Lines { vocabulary, known: FxHashMap::default(), capacity: self.memory.entries / 4 };
        let mut most_values = values(session) + self.memory.values;
        while let Some(line) = self.log.next_line(self.budget)? {
            let event = match lines.event(line, session) {
                Ok(Some(event)) => event,
                Ok(None) if self.request.skips_unknown => {
                    self.skipped += 1;
                    continue;
                }
                Ok(None) => {
                    let line = String::from_utf8_lossy(line).into_owned();
                    return Err(self.unknown(&line).into());
                }
                Err(halt) => return Err(self.placed(halt)),
            };
            if !follower.follow(event).map_err(|halt| self.placed(halt))? {
                return Ok(End::Forbidden(self.violation(session.name(event), follower)));
            }
            self.events += 1;
            if self.recent.len() == TRACE_LIMIT {
                self.recent.pop_front();
            }
            self.recent.push_back(event);
            if self.events.is_multiple_of(self.memory.interval) && values(session) > most_values {
                match hand_over(follower, digest) {
                    Ok(handover) => return Ok(End::OfSession(handover)),
                    // Later states may be simpler.
                    Err(Spent::Unshared(_)) => most_values = values(session) + self.memory.values / 8,
                    Err(spent) => return Err(spent.into()),
                }
            }
        }
        Ok(End::OfLog)
    }

    fn unknown(&self, line: &str) -> Diagnostic {
        let shown = excerpt(line);
        Diagnostic::new(format!(
            "line {} of {}: `{shown}` is no event of the script",
            self.log.line,
            self.request.name()
        ))
        .help("write events as CSPm prints them, or give --skip-unknown")
    }

    fn placed(&self, halt: Halt) -> Halt {
        halt.noted(|| format!("at line {} of {}", self.log.line, self.request.name()))
    }

    fn violation(&self, event: String, follower: &mut Follower) -> Violation {
        // The verdict stands even if a limit stops the listing.
        let allowed = follower.allowed().unwrap_or_else(|_| vec!["…".to_owned()]);
        let omitted = self.events.saturating_sub(TRACE_LIMIT as u64);
        Violation::Logged { event, allowed, log: self.request.name(), line: self.log.line, omitted }
    }

    fn failure(&self, violation: Violation) -> Outcome {
        let found = Counterexample::of_trace(
            self.earlier.iter().map(|event| Step::visible(event)).collect(),
            violation,
        );
        Outcome { verdict: Verdict::Fail, counterexamples: vec![found], ..Outcome::default() }
    }
}

/// About the bytes of what a session has interned, and can never drop.
fn values(session: &Session) -> usize {
    const EVENT_BYTES: usize = 200;
    let events = session.processes().definitions.horizon().index();
    session.reference().runtime.store.bytes() + EVENT_BYTES * events
}

fn hand_over(follower: &Follower, digest: u64) -> Result<Handover, Spent> {
    let words = follower.expander.layout.words;
    let states = follower.states();
    let mut message = Vec::new();
    follower.expander.codec(words).write(&states, &mut message)?;
    Ok(Handover { digest, count: states.len() / words, message })
}
