//! The work on one script that shares its evaluated terms. Those cannot leave their thread, so a session has one,
//! which takes the calls in turn and ends when the session is dropped.

use std::sync::mpsc::{self, Sender};

use pyo3::prelude::*;

use super::call::{Call, Heed, refuse_fork, spawn, wait};
use super::failure::Failure;
use super::graph::{Graph, NodeId, Part, Root, Transition};
use super::run::{Operand, Run};
use super::script::{Loaded, Options, Report, Script};
use crate::budget::{Budget, Phase, Spent};
use crate::checker::Checker;
use crate::cspm::program::Claim;
use crate::diagnostic::Diagnostic;
use crate::event::Model;
use crate::outcome::{Doubt, Verdict};
use crate::process::Halt;
use crate::report::FileReport;
use crate::session;
use crate::task::{Selection, Task};

type Job = Box<dyn for<'s> FnOnce(&mut Worker<'s>) + Send>;

#[pyclass(frozen, module = "cspcheck._native")]
pub struct Session {
    jobs: Sender<Job>,
}

/// What the session's thread holds.
struct Worker<'s> {
    loaded: &'s Loaded,
    task: Task,
    checker: Checker<'s>,
    /// `None` once the terms that it refers to have been dropped, or cannot be trusted.
    graph: Option<Graph>,
}

/// After these, [`Task::check`] starts a new checker.
fn ends_checker(verdict: &Verdict) -> bool {
    matches!(
        verdict,
        Verdict::Unknown(
            Doubt::Internal(_) | Doubt::Limit { spent: Spent::Memory | Spent::Component(_), .. }
        )
    )
}

impl Worker<'_> {
    fn check(&mut self, mut call: &Call, only: Vec<String>) -> (Report, Vec<Vec<Run>>) {
        let task = call.task(&self.task);
        let mut file = FileReport { sources: self.loaded.sources.clone(), ..task.new_report() };
        let selection = Selection { only, ..Selection::default() };
        task.check(self.loaded.script(), &mut self.checker, &selection, &mut file, &mut call);
        let report = Report::of(&file);
        let mut runs = Vec::new();
        for checked in file.assertions {
            let outcome = checked.outcome.expect("it was not only listed");
            if ends_checker(&outcome.verdict) {
                self.graph = None;
            }
            let run = |found| Run::new(checked.index - 1, found);
            runs.push(outcome.counterexamples.into_iter().map(run).collect());
        }
        (report, runs)
    }

    fn explore<T>(
        &mut self,
        mut call: &Call,
        title: &str,
        work: impl FnOnce(&mut Graph, &session::Session, &Budget) -> Result<T, Halt>,
    ) -> Result<T, Failure> {
        let Worker { loaded, task, checker: Checker { session }, graph } = self;
        let lost = || Failure::other("these states were dropped after a memory limit or an internal error");
        let known = graph.as_mut().ok_or_else(lost)?;
        let result = call.task(task).within_limits(title, &mut call, |budget| {
            session.processes_mut().set_budget(budget);
            budget.enter(Phase::Compiling);
            work(known, session, budget).map_err(|halt| match halt {
                Halt::Error(error) => Failure::evaluating(&error, &loaded.sources),
                Halt::Spent(spent) => Doubt::limit(spent, budget.progress().phase).into(),
            })
        });
        result.inspect_err(|_| *graph = None)?
    }
}

impl Session {
    fn ask<T: Send + 'static>(
        &self,
        py: Python,
        heed: &Heed,
        work: impl FnOnce(&mut Worker, &Call) -> Result<T, Failure> + Send + 'static,
    ) -> PyResult<T> {
        refuse_fork(py)?;
        wait(py, heed, |request| {
            // If the thread has ended, the request is dropped, and the wait says so.
            _ = self.jobs.send(Box::new(|worker| request.answer(|call| work(worker, call))));
            Ok(())
        })
    }

    fn explore<T: Send + 'static>(
        &self,
        py: Python,
        heed: &Heed,
        title: &'static str,
        work: impl FnOnce(&mut Graph, &session::Session, &Budget) -> Result<T, Halt> + Send + 'static,
    ) -> PyResult<T> {
        self.ask(py, heed, move |worker, call| worker.explore(call, title, work))
    }
}

fn model_named(letters: &str) -> Option<Model> {
    Model::ALL.into_iter().find(|model| model.letters() == letters)
}

#[pymethods]
impl Session {
    #[new]
    fn new(py: Python, script: &Script, options: Options) -> PyResult<Session> {
        let loaded = script.0.clone();
        let task = loaded.task(py, &options)?;
        let (jobs, queue) = mpsc::channel::<Job>();
        spawn(move || {
            let checker = Checker::new(loaded.script(), &task.settings);
            let mut worker = Worker { loaded: &loaded, task, checker, graph: Some(Graph::default()) };
            for job in queue {
                job(&mut worker);
            }
        })?;
        Ok(Session { jobs })
    }

    /// With the counterexamples to each assertion.
    fn check(&self, py: Python, only: Vec<String>, heed: Heed) -> PyResult<(Report, Vec<Vec<Run>>)> {
        self.ask(py, &heed, |worker, call| Ok(worker.check(call, only)))
    }

    /// The value of the script's query.
    fn value(&self, py: Python, heed: Heed) -> PyResult<String> {
        self.explore(py, &heed, "a value", |_, session, budget| {
            session.show(session.script.program.queries[0].0, budget)
        })
    }

    /// The start of the script's query. Its compressions are applied if there is a model.
    fn root(&self, py: Python, model: Option<&str>, heed: Heed) -> PyResult<Root> {
        let model = model.and_then(model_named);
        self.explore(py, &heed, "a process", move |graph, session, budget| {
            let state = session.state(session.script.program.queries[0].0, None)?;
            graph.root(session, state, model, budget)
        })
    }

    /// The same for one side of the assertion in this position, from 0.
    fn side(
        &self,
        py: Python,
        assertion: usize,
        is_specification: bool,
        model: Option<&str>,
    ) -> PyResult<Root> {
        let model = model.and_then(model_named);
        self.explore(py, &None, "a process", move |graph, session, budget| {
            let assertion = &session.script.program.assertions[assertion];
            let process = match assertion.claim {
                Claim::Refines(specification) if is_specification => specification,
                _ => assertion.process,
            };
            graph.root(session, session.state(process, assertion.tau_priority)?, model, budget)
        })
    }

    fn transitions(&self, py: Python, node: u32, heed: Heed) -> PyResult<Vec<Transition>> {
        self.explore(py, &heed, "a state", move |graph, session, _| graph.transitions(session, NodeId(node)))
    }

    fn name(&self, py: Python, node: u32) -> PyResult<Option<String>> {
        self.explore(py, &None, "a state", move |graph, session, _| Ok(graph.name(session, NodeId(node))))
    }

    fn alphabet(&self, py: Python, node: u32) -> PyResult<Vec<String>> {
        self.explore(py, &None, "an alphabet", move |graph, session, budget| {
            graph.alphabet(session, NodeId(node), budget)
        })
    }

    /// Where each component is, after the transitions in these positions.
    fn components(&self, py: Python, start: u32, path: Vec<usize>) -> PyResult<Vec<Part>> {
        self.explore(py, &None, "a state", move |graph, session, _| {
            graph.components(session, NodeId(start), &path)
        })
    }

    /// The states of a counterexample, or of its accepting run. If it is divided, those of each operand follow.
    fn follow(
        &self,
        py: Python,
        run: &Run,
        is_accepting: bool,
        divides: bool,
        heed: Heed,
    ) -> PyResult<Vec<Operand>> {
        let run = run.clone();
        self.explore(py, &heed, "a counterexample", move |graph, session, budget| {
            budget.enter(Phase::Explaining);
            let path = run.path(session, is_accepting, budget)?;
            let path = path.ok_or_else(|| Diagnostic::new("the counterexample could not be followed"))?;
            if divides { path.divided(session, graph, budget) } else { Ok(vec![path.whole(session, graph)]) }
        })
    }
}
