//! Nothing is reported until the plain firing rules have confirmed it: the implementation's side always,
//! and the specification's when it is small.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::replay::Replay;
use super::{Checker, Claim, Counterexample, Job, Stop, Violation};
use crate::budget::{Budget, Phase};
use crate::cspm::eval::Bridge;
use crate::diagnostic::Diagnostic;
use crate::event::{Event, Model};
use crate::lts::follow::{Want, follow};
use crate::lts::is_subset;
use crate::lts::normal::{Node, NodeId, Normaliser};
use crate::network::expander::Expander;
use crate::network::lift::{Lifter, Path};
use crate::network::{Network, Shape};
use crate::process::{Halt, TermGraph, TermId};

/// The work for which a process is followed through the plain rules along a trace.
const SECOND_OPINION: u64 = 100_000;
/// The most steps into which a compressed cycle is unrolled.
const UNROLL_LIMIT: usize = 1 << 22;

pub struct Evidence<'e, 'r> {
    pub network: &'e Network,
    pub shape: &'e Shape,
    pub expander: &'e Expander<'r>,
    pub path: Path,
    pub hides_events: bool,
}

/// What is wrong at the end of a path.
pub enum Wrong {
    /// The last event is not among these.
    Event(Vec<Event>),
    /// The last state is stable, and offers none of these sets.
    Refusal(Vec<Vec<Event>>),
    /// The last event cannot follow the refusal before it.
    Revival,
    /// The steps from this position on are a hidden cycle.
    Divergence(usize),
    /// The trace that was asked for goes no further.
    Impossible,
    /// The last state offers only these inputs.
    Starvation(Rc<FxHashSet<Event>>, Violation),
    /// The last event is [`Event::FAULT`].
    Fault,
    SpecificationFault,
}

pub fn require(holds: bool, otherwise: &'static str) -> Result<(), Stop> {
    if holds { Ok(()) } else { Err(Stop::Unconfirmed(otherwise)) }
}

impl Job<'_, '_> {
    pub(super) fn replay(&self, evidence: &Evidence, path: &Path, laps: usize) -> Result<Replay, Stop> {
        self.budget.enter(Phase::Explaining);
        let thresholds = &self.checker.settings.thresholds;
        let lifter = Lifter { reference: self.checker.reference(), thresholds, budget: self.budget, laps };
        let stages = lifter.lift(evidence.network, evidence.expander, path)?.ok_or(Stop::NotLifted)?;
        let events = (!evidence.hides_events).then_some(&path.events[..]);
        let replay = Replay::new(
            Bridge {
                processes: &mut self.checker.processes.borrow_mut(),
                store: &self.checker.runtime.store,
            },
            evidence.shape,
            self.process,
            &evidence.network.start,
            &stages,
            events,
        )?;
        replay.ok_or(Stop::Unconfirmed("the firing rules do not allow a step of a counterexample"))
    }

    /// Goes round the cycle until a state of the user's own repeats, and gives where it first was.
    fn replay_lasso(&self, evidence: &Evidence, start: usize) -> Result<(Replay, usize), Stop> {
        for laps in (0..16)
            .map(|power| (1 << power) - 1)
            .take_while(|laps| laps * (evidence.path.events.len() - start) < UNROLL_LIMIT)
        {
            let mut replay = self.replay(evidence, &evidence.path.unrolled(start, laps), laps)?;
            let hidden_from =
                replay.events.iter().rposition(|&event| event != Event::TAU).map_or(0, |last| last + 1);
            let mut seen = FxHashMap::default();
            let repeat = (hidden_from..replay.states.len())
                .find_map(|position| Some((seen.insert(replay.states[position], position)?, position)));
            if let Some((first, again)) = repeat {
                replay.truncate(again);
                return Ok((replay, first));
            }
        }
        Err(Stop::Unconfirmed("a hidden cycle did not close"))
    }

    /// Sorted, τ included.
    pub(super) fn offers(&self, state: TermId) -> Result<Vec<Event>, Halt> {
        let mut events: Vec<Event> = self.checker.steps_shown(state)?.iter().map(|step| step.event).collect();
        events.sort_unstable();
        events.dedup();
        Ok(events)
    }

    /// The node of the process after the trace, if finding it is cheap.
    fn node_after(&self, process: TermId, trace: &[Event]) -> Result<Option<Node>, Stop> {
        let graph = TermGraph::new(&self.checker.processes, process)
            .within(crate::budget::Allowance::new(SECOND_OPINION, self.budget));
        let mut normaliser = Normaliser::new(graph, Model::Failures, self.budget.clone());
        let mut id = NodeId::INITIAL;
        let mut events = trace.iter();
        loop {
            let node = match normaliser.expand(id) {
                Err(crate::budget::GaveUp::OutOfAllowance) => return Ok(None),
                Err(crate::budget::GaveUp::Halted(halt)) => return Err(halt.into()),
                Ok(node) => node,
            };
            require(
                !(node.divergent && self.model.sees_divergence()),
                "the specification diverges on the way to a counterexample",
            )?;
            let Some(&event) = events.next() else { return Ok(Some(node.clone())) };
            id = node
                .after(event)
                .ok_or(Stop::Unconfirmed("the specification lacks the trace of a counterexample"))?;
        }
    }

    pub(super) fn confirm(&mut self, evidence: &Evidence, wrong: Wrong) -> Result<(), Stop> {
        let checker = self.checker;
        let (mut replay, loop_start) = match wrong {
            Wrong::Divergence(start) => self.replay_lasso(evidence, start)?,
            _ => (self.replay(evidence, &evidence.path, 0)?, 0),
        };
        let last = replay.events.last().copied().unwrap_or(Event::TAU);
        if matches!(wrong, Wrong::Event(_) | Wrong::Revival | Wrong::Fault) {
            replay.truncate(replay.events.len().saturating_sub(1));
        }
        let trace = replay.trace();
        let offers = self.offers(replay.last())?;
        let spec = match (&self.claim, &wrong) {
            (_, Wrong::Fault) => {
                let error = checker
                    .processes
                    .borrow()
                    .error_in(replay.last())
                    .ok_or(Stop::Unconfirmed("an error in the script was lost"))?;
                self.fault.get_or_insert_with(|| checker.after_trace((*error).clone(), &trace));
                return Ok(());
            }
            (&Claim::Refines(spec), Wrong::SpecificationFault) => {
                self.fault = Some(checker.error_after(spec, &trace, self.budget)?);
                return Ok(());
            }
            // Refusal testing looks at fewer of the specification's states than a trace leads to.
            (&Claim::Refines(spec), _) if !self.model.is_finer_than_failures() => {
                self.node_after(spec, &trace)?
            }
            _ => None,
        };
        let is_stable = !offers.contains(&Event::TAU);
        let violation = match (wrong, &self.claim) {
            (Wrong::Event(allowed), _) => {
                require(
                    spec.is_none_or(|node| node.after(last).is_none()),
                    "the specification allows a forbidden event",
                )?;
                Violation::Trace { event: checker.name(last), allowed: checker.names(allowed) }
            }
            (Wrong::Refusal(_), Claim::DeadlockFree) => {
                require(offers.is_empty(), "a deadlocked state can move")?;
                Violation::Deadlock { terminated: last == Event::TICK }
            }
            (Wrong::Refusal(demanded), claim) => {
                require(
                    is_stable && !demanded.iter().any(|set| is_subset(set, &offers)),
                    "a state does not refuse what it seemed to",
                )?;
                require(
                    spec.is_none_or(|node| !node.allows(&offers)),
                    "the specification allows a forbidden refusal",
                )?;
                match claim {
                    Claim::HasTrace(events) => {
                        Violation::Missing { event: checker.name(events[trace.len()]), possible: None }
                    }
                    _ => Violation::Refusal {
                        demanded: demanded.into_iter().map(|set| checker.names(set)).collect(),
                    },
                }
            }
            (Wrong::Impossible, Claim::HasTrace(events)) => {
                let next = events[trace.len()];
                let node = self.node_after(self.process, &trace)?;
                let possible =
                    node.map_or(offers.clone(), |node| node.edges.iter().map(|edge| edge.0).collect());
                require(!possible.contains(&next), "an impossible event is possible")?;
                Violation::Missing { event: checker.name(next), possible: Some(checker.names(possible)) }
            }
            (Wrong::Starvation(inputs, violation), _) => {
                require(offers.iter().all(|event| inputs.contains(event)), "a quiescent state can move")?;
                violation
            }
            (Wrong::Revival, _) => {
                require(is_stable, "a state does not refuse what it seemed to")?;
                Violation::Revival { event: checker.name(last) }
            }
            _ => Violation::Divergence { loop_start },
        };
        let (mut steps, tracker) = replay.narrate(checker)?;
        let running = tracker.running();
        let components = tracker.finish()?;
        let waits = match violation {
            // The counterexample stands without them, should the budget run out here.
            Violation::Deadlock { terminated: false } | Violation::Starvation { .. } => {
                self.waits_in(replay.last(), &running, &components).unwrap_or_default()
            }
            _ => Vec::new(),
        };
        for position in evidence
            .path
            .rests
            .iter()
            .map(|&rest| replay.arrivals[rest])
            .filter(|&position| position < replay.events.len())
        {
            let offers = self.offers(replay.states[position])?;
            require(!offers.contains(&Event::TAU), "a state does not refuse what it seemed to")?;
            steps[position].stable_offers = Some(checker.names(offers));
        }
        self.outcome.counterexamples.push(Counterexample {
            steps,
            violation,
            offers: checker.names(offers),
            components,
            waits,
            division: replay.divide(checker)?,
        });
        Ok(())
    }

    pub(super) fn confirm_nondeterminism(
        &mut self,
        refusing: &Evidence,
        accepting: &Evidence,
        event: Event,
    ) -> Result<(), Stop> {
        let refusing = self.replay(refusing, &refusing.path, 0)?;
        let accepting = self.replay(accepting, &accepting.path, 0)?;
        let offers = self.offers(refusing.last())?;
        require(
            !offers.contains(&Event::TAU) && !offers.contains(&event),
            "a state does not refuse what it seemed to",
        )?;
        require(
            accepting.trace().split_last() == Some((&event, &refusing.trace()[..])),
            "two behaviours differ in their traces",
        )?;
        let (steps, tracker) = refusing.narrate(self.checker)?;
        let accepting = accepting
            .narrate(self.checker)?
            .0
            .into_iter()
            .map(|step| super::Step { parties: Vec::new(), chased: Vec::new(), ..step })
            .collect();
        let violation = Violation::Nondeterminism { event: self.checker.name(event), accepting };
        self.outcome.counterexamples.push(Counterexample {
            steps,
            violation,
            offers: self.checker.names(offers),
            components: tracker.finish()?,
            waits: Vec::new(),
            division: refusing.divide(self.checker)?,
        });
        Ok(())
    }
}

impl Checker<'_> {
    /// The error that a process runs into after a trace.
    pub(super) fn error_after(
        &self,
        process: TermId,
        trace: &[Event],
        budget: &Budget,
    ) -> Result<Diagnostic, Halt> {
        let mut graph = TermGraph::new(&self.processes, process);
        let wants: Vec<Want> = trace.iter().chain([&Event::FAULT]).map(|&event| Want::Event(event)).collect();
        let state = follow(&mut graph, &wants, budget)?
            .and_then(|walk| walk.edges.last().map(|edge| graph.term(edge.target)));
        let error = state.and_then(|state| self.processes.borrow().error_in(state));
        Ok(self.after_trace(
            error.map_or_else(|| Diagnostic::new("the process fails to evaluate"), |error| (*error).clone()),
            trace,
        ))
    }

    pub(super) fn after_trace(&self, error: Diagnostic, trace: &[Event]) -> Diagnostic {
        if trace.is_empty() {
            return error;
        }
        let skipped = trace.len().saturating_sub(20);
        let names: Vec<String> = trace[skipped..].iter().map(|&event| self.name(event)).collect();
        error.note(format!("after the trace <{}{}>", if skipped > 0 { "…, " } else { "" }, names.join(", ")))
    }
}
