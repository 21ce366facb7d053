//! The `deadlock` command: freedom in the failures model, with termination allowed.

use std::rc::Rc;

use super::abstraction::stand_in_templates;
use super::subject::{Parts, Subject};
use super::vital::{Starvation, Vital};
use super::{Local, Method, account, before_run};
use crate::budget::Budget;
use crate::check::{self, Claim, Ending, Findings, Problem, Question, Stop, scheduler};
use crate::cspm::program::{Expected, ExprId};
use crate::cspm::{Additions, Query};
use crate::diagnostic::Diagnostic;
use crate::engines;
use crate::event::Model;
use crate::front_end::FrontEnd;
use crate::network::compile::Remarks;
use crate::outcome::Outcome;
use crate::session::{Session, Settings};
use crate::source::Sources;

/// As the user wrote it.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub is_local_only: bool,
    pub rule: Option<Method>,
    pub vital: Option<String>,
    pub inputs: Option<String>,
    /// Each like `NODE(i) = TEMPLATE`.
    pub abstractions: Vec<String>,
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

    /// The script was loaded with [`Request::queries`].
    pub fn answer(&self, session: &Session, budget: &Budget) -> Outcome {
        let mut exprs = session.script.program.queries.iter().map(|query| query.0);
        let operands = Operands {
            process: exprs.next().unwrap_or_default(),
            vital: self.vital.as_ref().and_then(|_| exprs.next()),
            inputs: self.inputs.as_ref().and_then(|_| exprs.next()),
            abstractions: std::iter::from_fn(|| exprs.next().zip(exprs.next())).collect(),
        };
        session.timed(budget, || {
            let whole = session.state(operands.process, None)?;
            let process = before_run(whole, session)?.unwrap_or(whole);
            let question = &Question {
                ending: Ending::Allowed,
                ..Question::new(Claim::DeadlockFree, Model::Failures, process)
            };
            let problem = Problem { session, question, budget };
            let outcome = check::conclude(problem, |findings| {
                let result = match self.settle(problem, &operands, findings) {
                    Err(Stop::NotLifted) if !operands.abstractions.is_empty() => {
                        search_components(problem, &operands, findings)
                    }
                    result => result,
                };
                // Warnings are for assertions.
                findings.account.signs = Default::default();
                result
            });
            session.machines_mut().set_stand_ins(Vec::new());
            Ok(outcome)
        })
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

    fn settle(&self, problem: Problem, operands: &Operands, findings: &mut Findings) -> Result<(), Stop> {
        if operands.vital.is_some() && self.rule.is_some_and(Method::is_design_rule) {
            let error = Diagnostic::new("a design rule says nothing about vital channels");
            return Err(error.help("leave out --rule, or name one such as `pair+linear`").into());
        }
        let mut real = None;
        if !operands.abstractions.is_empty() {
            real = real_readers(problem, operands, &mut findings.account.remarks)?;
            stand_in_templates(problem, operands, &mut findings.account)?;
        }
        let may_search = !self.is_local_only && self.rule.is_none();
        let Some(subject) = subject(problem, operands, real.as_ref(), &mut findings.account.remarks)? else {
            if may_search && operands.vital.is_none() {
                return engines::search(problem, findings);
            }
            let why = "local analysis cannot read `prioritise` or `chase` over a network";
            return Err(Stop::Unproved(why.to_owned()));
        };
        account::describe(problem.session, &subject, findings.account.analysis.get_or_insert_default());
        let local = Box::new(Local::for_analysis(problem, subject.clone(), self.rule));
        if !may_search {
            return scheduler::run(problem, local, Vec::new(), findings);
        }
        if subject.vital.is_some() {
            return scheduler::run(
                problem,
                Box::new(Starvation::new(problem, subject)),
                vec![local],
                findings,
            );
        }
        match scheduler::run(problem, local, Vec::new(), findings) {
            Err(Stop::Unproved(_)) => engines::search(problem, findings),
            result => result,
        }
    }
}

fn parts(problem: Problem) -> Result<Option<Parts>, Stop> {
    let process = problem.question.process;
    Ok(Parts::new(problem, process, problem.session.compile_flat(process, true, problem.budget)?)?)
}

/// Templates must not change who reads what, so that is settled before they stand in.
fn real_readers(
    problem: Problem,
    operands: &Operands,
    remarks: &mut Remarks,
) -> Result<Option<(Parts, Vital)>, Stop> {
    let Some(set) = operands.vital else { return Ok(None) };
    let Some(parts) = parts(problem)?.filter(|parts| parts.wiring.is_some()) else { return Ok(None) };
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
    let Some(parts) = parts(problem)? else { return Ok(None) };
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
