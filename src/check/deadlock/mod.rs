//! Deadlock freedom of a network without its product: the `deadlock` command, and what a plain check tries
//! before and while it searches.

mod abstraction;
mod account;
mod request;
mod subject;
mod trace;
mod vital;
mod waits;
mod wiring;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use super::{Analysis, Checker, Claim, Job, Outcome, Stop};
use crate::budget::{Budget, Phase};
use crate::cspm::program::ExprId;
use crate::deadlock::{self, Answer, Method, Options};
use crate::diagnostic::Diagnostic;
use crate::event::{Event, Model};
use crate::lts::{Edge, Lts, StateId};
use crate::network::compile::Compiled;
use crate::network::divergence::cyclic_part;
use crate::network::{Component, ComponentId, LeafId, Machine, Network, Origin, Party, Rule};
use crate::process::{Definitions, Halt, Operator, TermId};
pub use request::Request;
use subject::{Ending, Subject};

/// With more components than this, a plain check makes its whole local effort before it searches.
const MANY_COMPONENTS: usize = 64;

/// A [`Request`] once its expressions are resolved.
#[derive(Default)]
pub struct Question {
    pub process: ExprId,
    pub is_local_only: bool,
    pub rule: Option<Method>,
    pub vital: Option<ExprId>,
    pub inputs: Option<ExprId>,
    /// Each is the name of a definition, and its template.
    pub abstractions: Vec<(ExprId, ExprId)>,
}

/// How far local analysis has come in a job.
#[derive(Default)]
pub struct Local {
    has_started: bool,
    /// A plain check tries again once its search has made this many transitions.
    next_try: Option<(Rc<Subject>, u64)>,
    /// Or it makes its first try then, for this process.
    first_try: Option<(TermId, Ending, u64)>,
    /// The network before abstraction, with the readers of its vital channels.
    real: Option<(Network, vital::Vital)>,
}

impl Checker<'_> {
    /// Deadlock freedom in the failures model, with termination allowed.
    pub fn analyse(&self, question: &Question, budget: &Budget) -> Outcome {
        let started = Instant::now();
        self.processes.borrow_mut().set_budget(budget);
        budget.enter(Phase::Compiling);
        let outcome = match self.state(question.process, None) {
            Ok(process) => self
                .job_on(Claim::DeadlockFree, Model::Failures, process, budget)
                .run(false, |job| job.answer(question)),
            Err(halt) => Outcome { verdict: self.halted(halt, budget), ..Outcome::default() },
        };
        self.machines.borrow_mut().set_stand_ins(Vec::new());
        Outcome { elapsed: started.elapsed(), ..outcome }
    }

    /// The left side of `NET ; RUN(A)`, which is free just if `NET` is with termination allowed.
    fn before_run(&self, state: TermId) -> Result<Option<TermId>, Halt> {
        let processes = &mut *self.processes.borrow_mut();
        let term = processes.terms[state].clone();
        if term.operator != Operator::Sequence || !processes.is_composite(state) {
            return Ok(None);
        }
        let next = processes.normal(term.operands[1])?;
        let Operator::Run(set) = processes.terms[next].operator else { return Ok(None) };
        Ok(processes
            .definitions
            .members(set, 1 << 16)?
            .is_some_and(|members| !members.is_empty())
            .then_some(term.operands[0]))
    }
}

impl Job<'_, '_> {
    fn analysis(&mut self) -> &mut Analysis {
        self.outcome.analysis.get_or_insert_default()
    }

    fn answer(&mut self, question: &Question) -> Result<(), Stop> {
        match self.answer_on_templates(question) {
            Err(Stop::NotLifted) if !question.abstractions.is_empty() => {
                // The templates may only have chosen data that the components would not.
                self.checker.machines.borrow_mut().set_stand_ins(Vec::new());
                let real = self.subject_of(question)?;
                match real
                    .as_ref()
                    .map(|real| self.settle_locally(real, Some(Method::DirectedSearch), None, true))
                    .transpose()?
                {
                    Some(true) if !self.outcome.counterexamples.is_empty() => Ok(()),
                    _ => {
                        (self.analysis().method, self.analysis().largest_group) = (None, None);
                        self.analysis().explanation.clear();
                        Err(Stop::Unproved("abstraction too coarse: the templates can deadlock in a way that the components cannot follow".to_owned()))
                    }
                }
            }
            result => result,
        }
    }

    fn subject_of(&mut self, question: &Question) -> Result<Option<Subject>, Stop> {
        let compiled = self.flattened(self.process, true)?;
        self.subject(
            self.process,
            compiled,
            Ending::Allowed,
            question.vital.map(|vital| (vital, question.inputs)),
        )
    }

    fn answer_on_templates(&mut self, question: &Question) -> Result<(), Stop> {
        if !std::mem::replace(&mut self.local.has_started, true) {
            if question.vital.is_some() && question.rule.is_some_and(Method::is_design_rule) {
                let error = Diagnostic::new("a design rule says nothing about vital channels");
                return Err(error.help("leave out --rule, or name one such as `pair+linear`").into());
            }
            self.process = self.checker.before_run(self.process)?.unwrap_or(self.process);
            if let Some(vital) = question.vital.filter(|_| !question.abstractions.is_empty()) {
                self.find_real_readers(vital, question.inputs)?;
            }
            self.abstracted(question)?;
            let subject = self.subject_of(question)?;
            if let Some(subject) = &subject {
                self.describe(subject);
                if self.settle_locally(subject, question.rule, None, true)? {
                    return Ok(());
                }
            }
            let is_last = question.is_local_only || question.rule.is_some();
            let unfit = "local analysis cannot read `prioritise` or `chase` over a network";
            match (subject, question.rule) {
                (None, _) if is_last || question.vital.is_some() => {
                    return Err(Stop::Unproved(unfit.to_owned()));
                }
                (_, Some(rule)) => {
                    return Err(Stop::Unproved(format!("the rule `{}` does not settle it", rule.name())));
                }
                _ if is_last => return Err(Stop::Unproved("no local method settles it".to_owned())),
                (Some(subject), _) if subject.vital.is_some() => return self.search_for_starvation(&subject),
                _ => {}
            }
        }
        let Compiled { network, shape, remarks } = self.compile(self.process)?;
        self.remarks.extend(&remarks);
        self.explore(going_on_after_termination(network, self.process), &shape)
    }

    /// For a plain check, before its search. Says whether that is no longer needed.
    pub(super) fn try_locally(&mut self, compiled: &Compiled) -> Result<bool, Stop> {
        if !matches!(self.claim, Claim::DeadlockFree)
            || !self.checker.settings.reduce
            || std::mem::replace(&mut self.local.has_started, true)
        {
            return Ok(false);
        }
        let (process, ending) = self
            .checker
            .before_run(self.process)?
            .map_or((self.process, Ending::Deadlock), |net| (net, Ending::Allowed));
        let count = compiled.network.start.len();
        if count < 3 && ending == Ending::Deadlock {
            return Ok(false);
        }
        // The plain rules would take long over a large component, so the search has to earn that first.
        if compiled.remarks.has_compiled_leaves && count <= MANY_COMPONENTS {
            self.local.first_try = Some((process, ending, 10 * self.checker.settings.thresholds.eager));
            return Ok(false);
        }
        let is_flat = compiled
            .network
            .components
            .iter()
            .all(|component| matches!(component.machine.origin, Origin::Terms { .. }));
        let can_reuse = is_flat && process == self.process;
        let compiled =
            if can_reuse { compiled.clone() } else { self.flattened(process, count > MANY_COMPONENTS)? };
        let Some(subject) =
            self.subject(process, compiled, ending, None)?.filter(|subject| subject.net.nodes.len() >= 3)
        else {
            return Ok(false);
        };
        // A search of a small network finds the shortest trace, so a local one is not wanted yet.
        let is_large = subject.net.nodes.len() > MANY_COMPONENTS && subject.wiring.is_some();
        let patience = self.checker.settings.thresholds.patience;
        let is_settled = self.settle_for_check(
            &subject,
            (!is_large).then_some(5 * patience + 4 * subject.net.size()),
            is_large,
        )?;
        self.local.next_try = (!is_large).then(|| (Rc::new(subject), 50 * patience));
        Ok(is_settled)
    }

    /// For a plain check, between levels of its search.
    pub(super) fn retry_locally(&mut self, transitions: u64) -> Result<bool, Stop> {
        if let Some((process, ending, _)) = self.local.first_try.take_if(|first| first.2 <= transitions) {
            let compiled = self.flattened(process, false)?;
            let subject = self.subject(process, compiled, ending, None)?;
            self.local.next_try =
                subject.filter(|subject| subject.net.nodes.len() >= 3).map(|subject| (Rc::new(subject), 0));
        }
        let Some((subject, _)) = self.local.next_try.take_if(|next| next.1 <= transitions) else {
            return Ok(false);
        };
        let effort = transitions / 16;
        // Small networks deserve a shortest trace for a while yet.
        let is_settled = self.settle_for_check(
            &subject,
            Some(effort),
            transitions >= 500 * self.checker.settings.thresholds.patience,
        )?;
        self.local.next_try =
            (effort < deadlock::full_allowance(&subject.net)).then_some((subject, 4 * transitions));
        Ok(is_settled)
    }

    fn settle_for_check(
        &mut self,
        subject: &Subject,
        effort: Option<u64>,
        accepts_trace: bool,
    ) -> Result<bool, Stop> {
        let accepts_trace = accepts_trace && self.checker.settings.counterexamples == 1;
        let may_diverge =
            self.model.sees_divergence() && cyclic_part(&subject.network, self.budget)?.is_some();
        let is_settled =
            (accepts_trace || !may_diverge) && self.settle_locally(subject, None, effort, accepts_trace)?;
        let is_proved = is_settled && self.outcome.counterexamples.is_empty() && self.fault.is_none();
        if !is_settled || is_proved && may_diverge {
            self.outcome.analysis = None;
            return Ok(false);
        }
        if is_proved && self.model.sees_divergence() {
            self.analysis().explanation.push(
                "It cannot diverge, since no hidden events can go round a cycle in all of their components."
                    .to_owned(),
            );
        }
        Ok(true)
    }

    /// Says whether it has proved freedom, or confirmed a counterexample or an error.
    fn settle_locally(
        &mut self,
        subject: &Subject,
        rule: Option<Method>,
        effort: Option<u64>,
        accepts_trace: bool,
    ) -> Result<bool, Stop> {
        self.budget.enter(Phase::Proving);
        let net = &subject.net;
        let budget = self.budget;
        let effort = effort.unwrap_or_else(|| deadlock::full_allowance(net));
        let options = Options { only: rule, seeks_trace: true, largest_group: net.nodes.len() - 1 };
        self.analysis().components = net.nodes.len();
        let wanted = rule.filter(|rule| rule.is_design_rule());
        let mut design = None;
        if wanted.is_some() {
            design = self.design(subject, wanted, effort)?;
            if design.is_none() {
                return Ok(false);
            }
        }
        let (answer, doubts) = deadlock::settle(net, &subject.topology, &options, effort, budget)?;
        if rule.is_none()
            && subject.vital.is_none()
            && (accepts_trace || matches!(answer, Some(Answer::Free(_))))
        {
            design = self.design(subject, None, effort)?;
        }
        let proof = match answer {
            Some(Answer::Free(proof)) => proof,
            Some(Answer::Rejected(why)) => return Err(Stop::Unconfirmed(why)),
            Some(Answer::Stuck(trace)) if accepts_trace => {
                self.confirm_trace(subject, &trace)?;
                self.analysis().method = Some(Method::DirectedSearch.name());
                return Ok(true);
            }
            _ => {
                self.explain_doubts(subject, &doubts);
                return Ok(false);
            }
        };
        let mut largest_group = proof.largest_group();
        let faults = subject.faults();
        if !faults.is_empty() {
            match deadlock::settle(
                &net.reaching(faults),
                &subject.topology,
                &Options { only: None, ..options },
                effort,
                budget,
            )?
            .0
            {
                Some(Answer::Free(proof)) => largest_group = largest_group.max(proof.largest_group()),
                other => {
                    if let (Some(Answer::Stuck(trace)), true) = (other, accepts_trace) {
                        self.fault = self.error_at_end(subject, &trace);
                    }
                    self.analysis().explanation = vec![
                        "A component may run into an error, or into more states than can be listed."
                            .to_owned(),
                    ];
                    return Ok(self.fault.is_some());
                }
            }
        }
        let (method, explanation) = design.map_or_else(
            || (proof.method, proof.explanation(&self.names(subject), subject.vital.is_some())),
            |(method, why)| (method, vec![why]),
        );
        let analysis = self.analysis();
        (analysis.method, analysis.largest_group, analysis.explanation) =
            (Some(method.name()), Some(largest_group), explanation);
        analysis.near_misses.clear();
        Ok(true)
    }
}

/// With one more component, which joins in termination and then repeats it for ever.
fn going_on_after_termination(mut network: Network, any_term: TermId) -> Network {
    if network.can_do(Event::TICK) {
        let component = ComponentId::new(network.components.len());
        let again = Event::FIRST;
        let edges =
            vec![Edge { event: Event::TICK, target: StateId(1) }, Edge { event: again, target: StateId(1) }];
        let lts = Arc::new(Lts::from_edges(2, &[StateId(0), StateId(1)], edges));
        let machine = Machine {
            lts,
            origin: Origin::Terms { states: vec![any_term; 2], open: Vec::new(), ranks: Arc::from([]) },
        };
        network.components.push(Component {
            is_opaque: true,
            ..Component::new(Arc::new(machine), vec![LeafId::new(network.start.len())])
        });
        network.start.push(any_term);
        network
            .rules
            .iter_mut()
            .filter(|rule| rule.event == Event::TICK)
            .for_each(|rule| rule.parties.push(Party { component, event: Event::TICK }));
        network.rules.push(Rule { event: Event::TICK, ..Rule::alone(component, again) });
    }
    network
}
