//! Nothing is reported until the plain firing rules have confirmed it: the implementation's side always,
//! and the specification's when it is small.

mod firings;
mod lasso;
mod replay;
mod waits;

use rustc_hash::FxHashMap;

use super::{Claim, Delay, Evidence, Findings, Problem, Purpose, Question, Stop, Witness, Wrong};
use crate::budget::{Allowance, Budget, GaveUp, Phase};
use crate::diagnostic::Diagnostic;
use crate::event::{Event, Model};
use crate::lts::is_subset;
use crate::lts::normal::{Node, NodeId, Normaliser};
use crate::network::lift::{Lifter, Path};
use crate::outcome::{Counterexample, Step, Violation};
use crate::process::TermId;
use crate::session::Session;
use replay::Replay;

/// The work for which a process is followed through the plain rules along a trace.
const SECOND_OPINION: u64 = 100_000;
/// The most steps into which a compressed cycle is unrolled.
const UNROLL_LIMIT: usize = 1 << 22;

const REFUSED: Stop = Stop::Unconfirmed("the firing rules do not allow a step of a counterexample");
const UNFIT: Stop = Stop::Unconfirmed("a witness does not fit the claim");
const LOST: Stop = Stop::Unconfirmed("an error in the script was lost");

struct Confirmer<'p, 's> {
    session: &'p Session<'s>,
    question: &'p Question,
    budget: &'p Budget,
    /// The events that the witness shows as τ.
    hidden: &'p [Event],
}

/// Adds what the witness shows to the findings, or fails if it does not stand up.
pub fn confirm(problem: Problem, witness: Witness, findings: &mut Findings) -> Result<(), Stop> {
    let Problem { session, question, budget } = problem;
    let hidden = if let Witness::Prefix(_, hidden) = witness { hidden } else { &[] };
    let confirmer = Confirmer { session, question, budget, hidden };
    budget.enter(Phase::Explaining);
    match witness {
        Witness::Path(evidence, Wrong::Fault) => {
            findings.fault.get_or_insert(confirmer.fault(&evidence)?);
        }
        Witness::Prefix(evidence, _) if evidence.path.events.last() == Some(&Event::FAULT) => {
            findings.fault.get_or_insert(confirmer.fault(&evidence)?);
        }
        Witness::Prefix(evidence, _) => findings.counterexamples.push(confirmer.prefix(&evidence)?),
        Witness::Path(evidence, Wrong::SpecificationFault) => {
            findings.fault = Some(confirmer.specification_fault(&evidence)?);
        }
        Witness::Path(evidence, wrong) => findings.counterexamples.push(confirmer.path(&evidence, wrong)?),
        Witness::Nondeterminism { refusing, accepting, event } => {
            findings.counterexamples.push(confirmer.nondeterminism(&refusing, &accepting, event)?);
        }
        Witness::Firings(firings, wrong) => {
            findings.counterexamples.push(confirmer.firings(&firings, wrong)?)
        }
        Witness::Run(evidence, run) => match &run.purpose {
            Purpose::Counterexample => findings.counterexamples.push(confirmer.run(&evidence, &run)?),
            Purpose::Witness => {
                findings.illustrations.push(("Witness".to_owned(), confirmer.run(&evidence, &run)?))
            }
            Purpose::Delay { kind, ticks, .. } => {
                let title = match (kind, ticks) {
                    (Delay::Least, _) => "Least",
                    (Delay::Greatest, Some(_)) => "Greatest",
                    (Delay::Greatest, None) => "Unbounded",
                };
                findings.illustrations.push((title.to_owned(), confirmer.run(&evidence, &run)?));
            }
            Purpose::Fault => {
                findings.fault.get_or_insert(confirmer.fault_at_end(&evidence)?);
            }
        },
    }
    Ok(())
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), Stop> {
    if holds { Ok(()) } else { Err(Stop::Unconfirmed(otherwise)) }
}

impl Confirmer<'_, '_> {
    fn replay(&self, evidence: &Evidence, path: &Path, laps: usize) -> Result<Replay, Stop> {
        let thresholds = &self.session.settings.thresholds;
        let lifter = Lifter { reference: self.session.reference(), thresholds, budget: self.budget, laps };
        let stages = lifter.lift(evidence.network, evidence.packing, path)?.ok_or(Stop::NotLifted)?;
        let events = (!evidence.hides_events).then_some(&path.events[..]);
        let replay = self.session.with_bridge(|bridge| {
            Replay::new(
                bridge,
                evidence.shape,
                evidence.process,
                &evidence.network.start,
                &stages,
                events,
                self.hidden,
            )
        })?;
        replay.ok_or(REFUSED)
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

    /// The node of the process after the trace, if finding it is cheap.
    fn node_after(&self, process: TermId, trace: &[Event]) -> Result<Option<Node>, Stop> {
        let graph = self.session.term_graph(process).within(Allowance::new(SECOND_OPINION, self.budget));
        let mut normaliser = Normaliser::new(graph, Model::Failures, self.budget.clone());
        let mut id = NodeId::INITIAL;
        let mut events = trace.iter();
        loop {
            let node = match normaliser.expand(id) {
                Err(GaveUp::OutOfAllowance) => return Ok(None),
                Err(GaveUp::Halted(halt)) => return Err(halt.into()),
                Ok(node) => node,
            };
            require(
                !(node.divergent && self.question.model.sees_divergence()),
                "the specification diverges on the way to a counterexample",
            )?;
            let Some(&event) = events.next() else { return Ok(Some(node.clone())) };
            id = node
                .after(event)
                .ok_or(Stop::Unconfirmed("the specification lacks the trace of a counterexample"))?;
        }
    }

    /// The path ends with [`Event::FAULT`].
    fn fault(&self, evidence: &Evidence) -> Result<Diagnostic, Stop> {
        let mut replay = self.replay(evidence, &evidence.path, 0)?;
        replay.truncate(replay.events.len().saturating_sub(1));
        // An input fails only once it is listed.
        self.session.offers(replay.last())?;
        self.session.error_in(replay.last(), &replay.trace()).ok_or(LOST)
    }

    /// The path stops just before it.
    fn fault_at_end(&self, evidence: &Evidence) -> Result<Diagnostic, Stop> {
        let replay = self.replay(evidence, &evidence.path, 0)?;
        self.session.processes_mut().steps(replay.last())?;
        self.session.error_in(replay.last(), &replay.trace()).ok_or(LOST)
    }

    fn specification_fault(&self, evidence: &Evidence) -> Result<Diagnostic, Stop> {
        let Claim::Refines(spec) = self.question.claim else { return Err(LOST) };
        let replay = self.replay(evidence, &evidence.path, 0)?;
        Ok(self.session.error_after(spec, &replay.trace(), self.budget)?)
    }

    fn path(&self, evidence: &Evidence, wrong: Wrong) -> Result<Counterexample, Stop> {
        let session = self.session;
        let (mut replay, loop_start) = match wrong {
            Wrong::Divergence(start) => self.replay_lasso(evidence, start)?,
            _ => (self.replay(evidence, &evidence.path, 0)?, 0),
        };
        let last = replay.events.last().copied().unwrap_or(Event::TAU);
        if matches!(wrong, Wrong::Event(_) | Wrong::Revival) {
            replay.truncate(replay.events.len().saturating_sub(1));
        }
        let trace = replay.trace();
        let offers = self.session.offers(replay.last())?;
        let spec = match self.question.claim {
            // Refusal testing looks at fewer of the specification's states than a trace leads to.
            Claim::Refines(spec) if !self.question.model.is_finer_than_failures() => {
                self.node_after(spec, &trace)?
            }
            _ => None,
        };
        let is_stable = !offers.contains(&Event::TAU);
        let violation = match (wrong, &self.question.claim) {
            (Wrong::Event(allowed), _) => {
                require(
                    spec.is_none_or(|node| node.after(last).is_none()),
                    "the specification allows a forbidden event",
                )?;
                Violation::Trace { event: session.name(last), allowed: session.names(allowed) }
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
                        Violation::Missing { event: session.name(events[trace.len()]), possible: None }
                    }
                    _ => Violation::Refusal {
                        demanded: demanded.into_iter().map(|set| session.names(set)).collect(),
                    },
                }
            }
            (Wrong::Impossible, Claim::HasTrace(events)) => {
                let next = events[trace.len()];
                let node = self.node_after(self.question.process, &trace)?;
                let possible =
                    node.map_or(offers.clone(), |node| node.edges.iter().map(|edge| edge.0).collect());
                require(!possible.contains(&next), "an impossible event is possible")?;
                Violation::Missing { event: session.name(next), possible: Some(session.names(possible)) }
            }
            (Wrong::Starvation(inputs, violation), _) => {
                require(offers.iter().all(|event| inputs.contains(event)), "a quiescent state can move")?;
                violation
            }
            (Wrong::Revival, _) => {
                require(is_stable, "a state does not refuse what it seemed to")?;
                Violation::Revival { event: session.name(last) }
            }
            (Wrong::Divergence(_), _) => Violation::Divergence { loop_start },
            (Wrong::Impossible | Wrong::Frozen(_) | Wrong::Fault | Wrong::SpecificationFault, _) => {
                return Err(UNFIT);
            }
        };
        let (mut steps, tracker) = replay.narrate(session)?;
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
            let offers = self.session.offers(replay.states[position])?;
            require(!offers.contains(&Event::TAU), "a state does not refuse what it seemed to")?;
            steps[position].stable_offers = Some(session.names(offers));
        }
        Ok(Counterexample {
            steps,
            violation,
            offers: session.names(offers),
            components,
            waits,
            division: replay.divide(session)?,
        })
    }

    fn nondeterminism(
        &self,
        refusing: &Evidence,
        accepting: &Evidence,
        event: Event,
    ) -> Result<Counterexample, Stop> {
        let refusing = self.replay(refusing, &refusing.path, 0)?;
        let accepting = self.replay(accepting, &accepting.path, 0)?;
        let offers = self.session.offers(refusing.last())?;
        require(
            !offers.contains(&Event::TAU) && !offers.contains(&event),
            "a state does not refuse what it seemed to",
        )?;
        require(
            accepting.trace().split_last() == Some((&event, &refusing.trace()[..])),
            "two behaviours differ in their traces",
        )?;
        let (steps, tracker) = refusing.narrate(self.session)?;
        let accepting = accepting
            .narrate(self.session)?
            .0
            .into_iter()
            .map(|step| Step { parties: Vec::new(), chased: Vec::new(), ..step })
            .collect();
        let violation = Violation::Nondeterminism { event: self.session.name(event), accepting };
        Ok(Counterexample {
            steps,
            violation,
            offers: self.session.names(offers),
            components: tracker.finish()?,
            waits: Vec::new(),
            division: refusing.divide(self.session)?,
        })
    }
}
