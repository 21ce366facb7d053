//! Deadlock freedom of a network without its product. This is the engine, `methods` has the proofs and the directed
//! search, and `request` is the `deadlock` command.

mod abstraction;
mod account;
mod for_all;
mod livelock;
mod methods;
mod partial;
mod reading;
mod request;
mod subject;
#[cfg(test)]
mod tests;
mod vital;

use std::cell::OnceCell;
use std::rc::Rc;

pub use for_all::{EverySize, Sizes};
pub use livelock::who_loops;
pub use methods::Method;
pub use request::{Property, Request};

use crate::budget::Phase;
use crate::check::{Account, Answer, Claim, Ending, Engine, Opening, Problem, Stop, Turn};
use crate::network::Origin;
use crate::network::compile::Compiled;
use crate::network::divergence::cyclic_part;
use crate::outcome::Analysis;
use crate::process::{Definitions, Halt, Operator, TermId};
use crate::session::{Care, Session};
use methods::Options;
use methods::walk::Firing;
use reading::{Folding, Reading};
use subject::Subject;

/// With more components than this, a plain check makes its whole local effort before it searches.
const MANY_COMPONENTS: usize = 64;
/// First it tries with this part of that, since even so many may have few states between them.
const TRIAL_PART: u64 = 10;
/// With fewer, the product is no larger than what a local proof looks at.
const FEW_COMPONENTS: usize = 3;

pub struct Local<'p, 's> {
    problem: Problem<'p, 's>,
    /// It is taken apart in the first turn, if that is costly.
    subject: Option<Rc<Subject>>,
    opening: Opening,
    purpose: Purpose,
    /// The subject's hubs are folded once, for all turns.
    folding: OnceCell<Option<Folding>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// A plain check, which hears only of what settles it.
    Check,
    /// The `deadlock` command, perhaps with the one method that it allows.
    Analysis(Option<Method>),
}

enum Conclusion {
    Free,
    /// It cannot deadlock, but has an error that is already known.
    Faulty,
    Stuck(Vec<Firing>),
    Unknown,
}

/// The left side of `NET ; RUN(A)`, which is free just if `NET` is with termination allowed.
fn before_run(state: TermId, session: &Session) -> Result<Option<TermId>, Halt> {
    let processes = &mut *session.processes_mut();
    let term = processes.terms[state].clone();
    if term.operator != Operator::Sequence || !processes.is_composite(state) {
        return Ok(None);
    }
    let next = processes.normal(term.operands[1])?;
    let Operator::Run(set) = processes.terms[next].operator else { return Ok(None) };
    let members = processes.definitions.members(set, 1 << 16)?;
    Ok(members.is_some_and(|members| !members.is_empty()).then_some(term.operands[0]))
}

/// The process that a plain check is really about.
fn network_in(problem: Problem) -> Result<(TermId, Ending), Halt> {
    Ok(match before_run(problem.question.process, problem.session)? {
        Some(network) => (network, Ending::Allowed),
        None => (problem.question.process, Ending::Deadlock),
    })
}

/// `None` if local analysis has nothing to offer.
fn subject_of_check(problem: Problem, compiled: Compiled) -> Result<Option<Rc<Subject>>, Stop> {
    let (process, ending) = network_in(problem)?;
    let Some(parts) = subject::Parts::new(problem, process, compiled)? else { return Ok(None) };
    let subject = Subject::new(problem, parts, ending, None)?;
    Ok((subject.net.nodes.len() >= FEW_COMPONENTS).then(|| Rc::new(subject)))
}

impl<'p, 's> Local<'p, 's> {
    /// For a plain check, if it can help with that.
    pub fn beside_search(problem: Problem<'p, 's>, compiled: &Compiled) -> Result<Option<Self>, Stop> {
        let Problem { session, question, budget } = problem;
        if !matches!(question.claim, Claim::DeadlockFree) || !session.settings.reduce {
            return Ok(None);
        }
        let (process, ending) = network_in(problem)?;
        let count = compiled.network.start.len();
        if count < FEW_COMPONENTS && ending == Ending::Deadlock {
            return Ok(None);
        }
        let local = |subject, opening| Local {
            problem,
            subject,
            opening,
            purpose: Purpose::Check,
            folding: OnceCell::new(),
        };
        // The plain rules would take long over a large component, so the search has to earn that first.
        if compiled.remarks.has_compiled_leaves && count <= MANY_COMPONENTS {
            return Ok(Some(local(None, Opening::After(10 * session.settings.thresholds.eager))));
        }
        let mut components = compiled.network.components.iter();
        let is_flat = components.all(|component| matches!(component.machine.origin, Origin::Terms { .. }));
        let flat = match is_flat && process == question.process {
            true => compiled.clone(),
            false if count > MANY_COMPONENTS => session.compile_flat(process, Care::Thorough, budget)?,
            false => session.compile_flat(process, Care::Quick, budget)?,
        };
        let Some(subject) = subject_of_check(problem, flat)? else { return Ok(None) };
        let is_large = subject.net.nodes.len() > MANY_COMPONENTS && subject.parts.wiring.is_some();
        let opening = match is_large {
            true => Opening::Favoured { trial: methods::full_allowance(&subject.net) / TRIAL_PART },
            false => Opening::Brief { setup: 4 * subject.net.size() },
        };
        Ok(Some(local(Some(subject), opening)))
    }

    /// For the `deadlock` command.
    fn for_analysis(problem: Problem<'p, 's>, subject: Rc<Subject>, rule: Option<Method>) -> Self {
        let purpose = Purpose::Analysis(rule);
        let opening = Opening::Favoured { trial: u64::MAX };
        Local { problem, subject: Some(subject), opening, purpose, folding: OnceCell::new() }
    }

    fn subject(&mut self) -> Result<Option<Rc<Subject>>, Stop> {
        if self.subject.is_none() {
            let Problem { session, budget, .. } = self.problem;
            let flat = session.compile_flat(network_in(self.problem)?.0, Care::Quick, budget)?;
            self.subject = subject_of_check(self.problem, flat)?;
        }
        Ok(self.subject.clone())
    }

    /// A proof of deadlock freedom settles a plain check only if that cannot fail by divergence.
    fn for_check(
        &self,
        subject: &Subject,
        units: u64,
        turn: &Turn,
        account: &mut Account,
    ) -> Result<Conclusion, Stop> {
        let Problem { session, question, budget } = self.problem;
        let accepts_trace = turn.takes_any_witness && session.settings.counterexamples == 1;
        let may_diverge =
            question.model.sees_divergence() && cyclic_part(&subject.parts.network, budget)?.is_some();
        if may_diverge && !accepts_trace {
            return Ok(Conclusion::Unknown);
        }
        let analysis = account.analysis.get_or_insert_default();
        match self.conclude(subject, None, units, accepts_trace, turn, analysis)? {
            Conclusion::Free if turn.has_fault => return Ok(Conclusion::Faulty),
            Conclusion::Free if may_diverge => {}
            Conclusion::Free if question.model.sees_divergence() => {
                analysis.explanation.push(
                    "It cannot diverge, since no hidden events can go round a cycle in all of their components."
                        .to_owned(),
                );
                return Ok(Conclusion::Free);
            }
            Conclusion::Unknown => {}
            settled => return Ok(settled),
        }
        account.analysis = None;
        Ok(Conclusion::Unknown)
    }

    fn conclude(
        &self,
        subject: &Subject,
        rule: Option<Method>,
        units: u64,
        accepts_trace: bool,
        turn: &Turn,
        analysis: &mut Analysis,
    ) -> Result<Conclusion, Stop> {
        // A rule that was asked for is about the components as they are written.
        let partners = match rule {
            Some(rule) if !rule.is_design_rule() => usize::MAX,
            _ => self.problem.session.settings.thresholds.hub,
        };
        self.problem.budget.enter(Phase::Proving);
        let folding = self.folding.get_or_init(|| Folding::new(&subject.net, partners));
        let reading = Reading::new(subject, folding.as_ref());
        match self.conclude_on(&reading, rule, units, accepts_trace, turn, analysis)? {
            Conclusion::Unknown if reading.is_folded() && self.purpose != Purpose::Check => {
                self.conclude_on(&Reading::new(subject, None), rule, units, accepts_trace, turn, analysis)
            }
            conclusion => Ok(conclusion),
        }
    }

    fn conclude_on(
        &self,
        reading: &Reading,
        rule: Option<Method>,
        units: u64,
        accepts_trace: bool,
        turn: &Turn,
        analysis: &mut Analysis,
    ) -> Result<Conclusion, Stop> {
        let Problem { session, budget, .. } = self.problem;
        let subject = reading.subject;
        let net = reading.net();
        let options = Options { only: rule, seeks_trace: true, largest_group: net.nodes.len() - 1 };
        analysis.components = net.nodes.len();
        let mut design = None;
        if rule.is_some_and(Method::is_design_rule) {
            design = account::design(self.problem, reading, rule, units, analysis)?;
            if design.is_none() {
                return Ok(Conclusion::Unknown);
            }
        }
        let (answer, doubts) = methods::settle(net, reading.topology(), &options, units, budget)?;
        let is_free = matches!(answer, Some(methods::Answer::Free(_)));
        if rule.is_none() && subject.vital.is_none() && (accepts_trace || is_free) {
            design = account::design(self.problem, reading, None, units, analysis)?;
        }
        let proof = match answer {
            Some(methods::Answer::Free(proof)) => proof,
            Some(methods::Answer::Rejected(why)) => return Err(Stop::Unconfirmed(why)),
            Some(methods::Answer::Stuck(trace)) if accepts_trace => {
                return Ok(Conclusion::Stuck(reading.trace(trace)?));
            }
            _ => {
                account::explain_doubts(session, reading, &doubts, analysis);
                return Ok(Conclusion::Unknown);
            }
        };
        let mut largest_group = proof.largest_group();
        let faults = subject.faults();
        if !faults.is_empty() {
            let options = Options { only: None, ..options };
            match methods::settle(&subject.net.reaching(faults), &subject.topology, &options, units, budget)?
                .0
            {
                Some(methods::Answer::Free(proof)) => {
                    largest_group = largest_group.max(proof.largest_group())
                }
                other => {
                    analysis.explanation = vec![
                        "A component may run into an error, or into more states than can be listed."
                            .to_owned(),
                    ];
                    if accepts_trace
                        && let Some(methods::Answer::Stuck(trace)) = other
                        && let Some(error) = subject.error_at_end(session, &trace)
                    {
                        return Err(error.into());
                    }
                    let is_settled = turn.has_fault && subject.is_explored(session)?;
                    return Ok(if is_settled { Conclusion::Faulty } else { Conclusion::Unknown });
                }
            }
        }
        let (method, explanation) = match design {
            Some((method, why)) => (method, vec![why]),
            None => (proof.method, proof.explanation(&reading.names(session), subject.stuck_state())),
        };
        analysis.method = Some(method.name());
        analysis.largest_group = Some(largest_group);
        analysis.explanation = explanation;
        analysis.near_misses.clear();
        Ok(Conclusion::Free)
    }

    fn gave_up(&self) -> Answer<'static> {
        Answer::GaveUp(match self.purpose {
            Purpose::Analysis(Some(rule)) => format!("the rule `{}` does not settle it", rule.name()),
            _ => "no local method settles it".to_owned(),
        })
    }
}

impl Engine for Local<'_, '_> {
    fn name(&self) -> &'static str {
        "local"
    }

    fn opening(&self) -> Opening {
        self.opening
    }

    fn run(&mut self, turn: &Turn, account: &mut Account) -> Result<Answer<'_>, Stop> {
        if turn.counterexamples > 0 {
            account.analysis.get_or_insert_default().method = Some(Method::DirectedSearch.name());
            return Ok(Answer::Settled);
        }
        let Some(subject) = self.subject()? else { return Ok(self.gave_up()) };
        let most = methods::full_allowance(&subject.net);
        let units = if turn.allowance.is_unlimited() { most } else { turn.allowance.left() };
        let conclusion = match self.purpose {
            Purpose::Check => self.for_check(&subject, units, turn, account)?,
            Purpose::Analysis(rule) => {
                self.conclude(&subject, rule, units, true, turn, account.analysis.get_or_insert_default())?
            }
        };
        match conclusion {
            Conclusion::Free | Conclusion::Faulty => Ok(Answer::Settled),
            Conclusion::Stuck(trace) => {
                self.subject.insert(subject).witness(self.problem, &trace, None).map(Answer::from)
            }
            Conclusion::Unknown if units < most => Ok(Answer::OutOfAllowance),
            Conclusion::Unknown => Ok(self.gave_up()),
        }
    }
}
