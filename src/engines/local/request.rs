//! The `deadlock` command: freedom in the failures model, with termination allowed, and the questions beside it.

use std::rc::Rc;

use super::abstraction::stand_in_templates;
use super::livelock::{Livelock, who_loops};
use super::partial::{self, PartSearch};
use super::subject::{Parts, Subject};
use super::vital::{Starvation, Vital};
use super::{Local, Method, Sizes, account, before_run};
use crate::budget::Budget;
use crate::check::{self, Account, Claim, Ending, Findings, Problem, Question, Stop, scheduler};
use crate::cspm::program::{Expected, ExprId};
use crate::cspm::{Additions, Query};
use crate::diagnostic::Diagnostic;
use crate::engines;
use crate::event::Model;
use crate::front_end::FrontEnd;
use crate::network::compile::Remarks;
use crate::outcome::Outcome;
use crate::process::Halt;
use crate::session::{Care, Session, Settings};
use crate::source::Sources;

const NO_PLAIN_RULES: &str = "local analysis cannot read `prioritise` or `chase` over a network";

/// As the user wrote it.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub property: Property,
    pub for_all: Option<Sizes>,
    pub is_local_only: bool,
    pub rule: Option<Method>,
    pub vital: Option<String>,
    pub inputs: Option<String>,
    /// Each like `NODE(i) = TEMPLATE`.
    pub abstractions: Vec<String>,
}

/// What must not happen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Property {
    #[default]
    Deadlock,
    Partial,
    Livelock,
}

impl Property {
    /// From the flags, of which at most one is set.
    pub fn of(is_partial: bool, is_livelock: bool) -> Property {
        match (is_partial, is_livelock) {
            (true, _) => Property::Partial,
            (_, true) => Property::Livelock,
            _ => Property::Deadlock,
        }
    }
}

/// The expressions of a [`Request`], once they are resolved.
pub struct Operands {
    pub process: ExprId,
    vital: Option<ExprId>,
    inputs: Option<ExprId>,
    /// Each is the name of a definition, and its template.
    pub abstractions: Vec<(ExprId, ExprId)>,
}

impl Request {
    /// What a script must be loaded with.
    pub fn queries(&self, process: &str) -> Result<Vec<Query>, Diagnostic> {
        self.validate()?;
        let mut queries = vec![Query::new("<process>", process, Expected::Process)];
        queries.extend(self.vital.iter().map(|set| Query::new("--vital", set, Expected::Events)));
        queries.extend(self.inputs.iter().map(|set| Query::new("--inputs", set, Expected::Events)));
        for abstraction in &self.abstractions {
            let (head, template) = abstraction.split_once('=').ok_or_else(|| {
                Diagnostic::new(format!(
                    "the abstraction `{abstraction}` is not of the form NODE(i) = TEMPLATE"
                ))
            })?;
            let (name, template) = match head.trim().strip_suffix(')').and_then(|head| head.split_once('(')) {
                Some((name, parameters)) => (name, format!("\\ {parameters} @{template}")),
                None => (head, template.to_owned()),
            };
            queries.extend([
                Query::new("--abstract", name, Expected::Any),
                Query::new("--abstract", &template, Expected::Alike),
            ]);
        }
        Ok(queries)
    }

    fn validate(&self) -> Result<(), Diagnostic> {
        let (flag, refuses_rule) = match self.property {
            Property::Deadlock => return Ok(()),
            Property::Partial => ("partial", false),
            Property::Livelock => ("livelock", true),
        };
        let others = [
            ("vital", self.vital.is_some()),
            ("abstract", !self.abstractions.is_empty()),
            ("rule", refuses_rule && self.rule.is_some()),
        ];
        match others.into_iter().find(|other| other.1) {
            Some((other, _)) => Err(Diagnostic::new(format!("`{flag}` does not go with `{other}`"))),
            None => Ok(()),
        }
    }

    /// What is claimed of a process.
    pub fn title(&self, process: &str) -> String {
        let claim = match (&self.vital, self.property) {
            (Some(vital), _) => format!("{process} stays ready for {vital}"),
            (_, Property::Deadlock) => format!("{process} :[deadlock free [F]]"),
            (_, Property::Partial) => format!("no part of {process} gets stuck"),
            (_, Property::Livelock) => format!("{process} :[divergence free]"),
        };
        match &self.for_all {
            Some(Sizes { name, least }) => format!("{claim} for every {name} >= {least}"),
            None => claim,
        }
    }

    fn operands(&self, session: &Session) -> Operands {
        let mut exprs = session.script.program.queries.iter().map(|query| query.0);
        Operands {
            process: exprs.next().unwrap_or_default(),
            vital: self.vital.as_ref().and_then(|_| exprs.next()),
            inputs: self.inputs.as_ref().and_then(|_| exprs.next()),
            abstractions: std::iter::from_fn(|| exprs.next().zip(exprs.next())).collect(),
        }
    }

    fn question(&self, session: &Session, operands: &Operands) -> Result<Question, Halt> {
        let whole = session.state(operands.process, None)?;
        let process = before_run(whole, session)?.unwrap_or(whole);
        Ok(match self.property {
            Property::Livelock => Question::new(Claim::DivergenceFree, Model::FailuresDivergences, process),
            _ => Question {
                ending: Ending::Allowed,
                ..Question::new(Claim::DeadlockFree, Model::Failures, process)
            },
        })
    }

    /// The script was loaded with [`Request::queries`].
    pub fn answer(&self, session: &Session, budget: &Budget) -> Outcome {
        self.answer_once(session, budget, true)
    }

    /// For the constants as they are. If it `advises`, a plain pass is looked into for stuck parts.
    pub(super) fn answer_once(&self, session: &Session, budget: &Budget, advises: bool) -> Outcome {
        let operands = self.operands(session);
        session.timed(budget, || {
            let problem = Problem { session, question: &self.question(session, &operands)?, budget };
            let mut outcome = check::conclude(problem, |findings| {
                let result = match self.property {
                    Property::Deadlock => match self.settle(problem, &operands, advises, findings) {
                        Err(Stop::NotLifted) if !operands.abstractions.is_empty() => {
                            search_components(problem, &operands, findings)
                        }
                        result => result,
                    },
                    Property::Partial => self.settle_parts(problem, findings),
                    Property::Livelock => self.settle_livelock(problem, findings),
                };
                // Warnings are for assertions.
                findings.account.signs = Default::default();
                result
            });
            if let Some(line) = outcome.counterexamples.first().and_then(who_loops) {
                outcome.analysis.get_or_insert_default().explanation = vec![line];
            }
            session.machines_mut().set_stand_ins(Vec::new());
            Ok(outcome)
        })
    }

    /// The network that the question is about, once its obligations have been met.
    pub(super) fn subject_alone(
        &self,
        session: &Session,
        budget: &Budget,
    ) -> Result<Option<Rc<Subject>>, Stop> {
        session.processes_mut().set_budget(budget);
        let operands = self.operands(session);
        let problem = Problem { session, question: &self.question(session, &operands)?, budget };
        match self.property {
            Property::Deadlock => abstracted_subject(problem, &operands, &mut Account::default()),
            _ => partial_subject(problem).map(Some),
        }
    }

    /// Loads a model and answers.
    pub fn ask(
        &self,
        front_end: &dyn FrontEnd,
        process: &str,
        settings: &Settings,
        sources: &mut Sources,
        budget: &Budget,
    ) -> Result<Outcome, Vec<Diagnostic>> {
        let queries = self.queries(process).map_err(|error| vec![error])?;
        let script = front_end.script(&Additions { queries, ..Additions::default() }, sources)?;
        Ok(self.answer(&Session::new(&script, settings).with_source_map(front_end.source_map()), budget))
    }

    pub fn may_search(&self) -> bool {
        !self.is_local_only && self.rule.is_none()
    }

    fn settle(
        &self,
        problem: Problem,
        operands: &Operands,
        advises: bool,
        findings: &mut Findings,
    ) -> Result<(), Stop> {
        if operands.vital.is_some() && self.rule.is_some_and(Method::is_design_rule) {
            let error = Diagnostic::new("a design rule says nothing about vital channels");
            return Err(error.help("leave out --rule, or name one such as `pair+linear`").into());
        }
        let may_search = self.may_search();
        let Some(subject) = abstracted_subject(problem, operands, &mut findings.account)? else {
            if may_search && operands.vital.is_none() {
                return engines::search(problem, findings);
            }
            return Err(Stop::Unproved(NO_PLAIN_RULES.to_owned()));
        };
        account::describe(problem.session, &subject, findings.account.analysis.get_or_insert_default());
        let local = Box::new(Local::for_analysis(problem, subject.clone(), self.rule));
        if may_search && subject.vital.is_some() {
            return scheduler::run(
                problem,
                Box::new(Starvation::new(problem, subject)),
                vec![local],
                findings,
            );
        }
        match scheduler::run(problem, local, Vec::new(), findings) {
            Err(Stop::Unproved(_)) if may_search => engines::search(problem, findings)?,
            result => result?,
        }
        if advises && subject.vital.is_none() && !findings.has_counterexample() {
            // The verdict stands, should the budget run out here.
            let note = partial::note(problem, &subject).unwrap_or_default();
            findings.account.remarks.notes.extend(note);
        }
        Ok(())
    }

    fn settle_parts(&self, problem: Problem, findings: &mut Findings) -> Result<(), Stop> {
        let subject = partial_subject(problem)?;
        account::describe(problem.session, &subject, findings.account.analysis.get_or_insert_default());
        let local = Box::new(Local::for_analysis(problem, subject.clone(), self.rule));
        match scheduler::run(problem, local, Vec::new(), findings) {
            Err(Stop::Unproved(_)) if self.may_search() => scheduler::run(
                problem,
                Box::new(PartSearch::new(problem, subject.clone())),
                Vec::new(),
                findings,
            )?,
            result => result?,
        }
        if !findings.has_counterexample() && subject.has_inner_networks(problem.session) {
            findings.account.analysis = None;
            return Err(Stop::Unproved(
                "a component starts a network of its own, whose parts are not looked at".to_owned(),
            ));
        }
        Ok(())
    }

    fn settle_livelock(&self, problem: Problem, findings: &mut Findings) -> Result<(), Stop> {
        let result = match parts(problem, Care::ThoroughWithAliases)? {
            Some(parts) => {
                let subject = Subject::for_livelock(parts, problem.budget)?;
                scheduler::run(problem, Box::new(Livelock::new(problem, subject)), Vec::new(), findings)
            }
            None => Err(Stop::Unproved(NO_PLAIN_RULES.to_owned())),
        };
        match result {
            Err(Stop::Unproved(_)) if self.may_search() => engines::search(problem, findings),
            result => result,
        }
    }
}

fn parts(problem: Problem, care: Care) -> Result<Option<Parts>, Stop> {
    let process = problem.question.process;
    let compiled = problem.session.compile_flat(process, care, problem.budget)?;
    let has_aliases = compiled.network.components.iter().any(|it| it.machine.aliases().is_some());
    match Parts::new(problem, process, compiled)? {
        // Without a wiring, a trace is replayed on the tables themselves.
        Some(Parts { wiring: None, .. }) if has_aliases => parts(problem, Care::Thorough),
        parts => Ok(parts),
    }
}

fn partial_subject(problem: Problem) -> Result<Rc<Subject>, Stop> {
    let Some(parts) = parts(problem, Care::ThoroughWithAliases)?.filter(|parts| parts.wiring.is_some())
    else {
        let why = "stuck parts are sought only in one fixed network, so name the parallel composition itself";
        return Err(Stop::Unproved(why.to_owned()));
    };
    Ok(Rc::new(Subject::for_partial_deadlock(parts, problem.budget)?))
}

/// With templates in place of the parts that refine them.
fn abstracted_subject(
    problem: Problem,
    operands: &Operands,
    account: &mut Account,
) -> Result<Option<Rc<Subject>>, Stop> {
    let mut real = None;
    if !operands.abstractions.is_empty() {
        real = real_readers(problem, operands, &mut account.remarks)?;
        stand_in_templates(problem, operands, account)?;
    }
    subject(problem, operands, real.as_ref(), &mut account.remarks)
}

/// Templates must not change who reads what, so that is settled before they stand in.
fn real_readers(
    problem: Problem,
    operands: &Operands,
    remarks: &mut Remarks,
) -> Result<Option<(Parts, Vital)>, Stop> {
    let Some(set) = operands.vital else { return Ok(None) };
    let Some(parts) = parts(problem, Care::Thorough)?.filter(|parts| parts.wiring.is_some()) else {
        return Ok(None);
    };
    let vital = Vital::new(problem, &parts, set, operands.inputs, None, remarks)?;
    Ok(Some((parts, vital)))
}

/// `real` is the network before abstraction, with the readers of its vital channels.
fn subject(
    problem: Problem,
    operands: &Operands,
    real: Option<&(Parts, Vital)>,
    remarks: &mut Remarks,
) -> Result<Option<Rc<Subject>>, Stop> {
    let is_plain = operands.vital.is_none() && operands.abstractions.is_empty();
    let care = if is_plain { Care::ThoroughWithAliases } else { Care::Thorough };
    let Some(parts) = parts(problem, care)? else { return Ok(None) };
    let vital = operands.vital.map(|set| Vital::new(problem, &parts, set, operands.inputs, real, remarks));
    Ok(Some(Rc::new(Subject::new(problem, parts, Ending::Allowed, vital.transpose()?)?)))
}

/// For when a deadlock of the templates is none of the components. They may only have chosen other data.
fn search_components(problem: Problem, operands: &Operands, findings: &mut Findings) -> Result<(), Stop> {
    problem.session.machines_mut().set_stand_ins(Vec::new());
    if let Some(subject) = subject(problem, operands, None, &mut findings.account.remarks)? {
        let local = Box::new(Local::for_analysis(problem, subject, Some(Method::DirectedSearch)));
        match scheduler::run(problem, local, Vec::new(), findings) {
            Ok(()) if findings.has_counterexample() => return Ok(()),
            Ok(()) | Err(Stop::Unproved(_)) => {}
            Err(stop) => return Err(stop),
        }
    }
    let analysis = findings.account.analysis.get_or_insert_default();
    analysis.method = None;
    analysis.largest_group = None;
    analysis.explanation.clear();
    let why = "abstraction too coarse: the templates can deadlock in a way that the components cannot follow";
    Err(Stop::Unproved(why.to_owned()))
}
