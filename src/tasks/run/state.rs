//! The states that a counterexample passes, read back from the arguments of the kernel's `State`.

use std::collections::BTreeMap;

use crate::cspm::eval::Value;
use crate::cspm::program::ExprId;
use crate::diagnostic::Diagnostic;
use crate::outcome::Counterexample;
use crate::process::{Definitions, Halt, Operator, TermId};
use crate::session::Session;
use crate::session::tracker::started;
use crate::tasks::ir::NodeId;

/// Cells, threads and constructors go by their names in the model.
pub struct State {
    pub memory: BTreeMap<String, i64>,
    pub threads: BTreeMap<String, Record>,
}

pub struct Record {
    pub place: NodeId,
    pub locals: Vec<i64>,
    /// A constructor of the kernel's `Wait`.
    pub wait: String,
    pub awaited: String,
    pub has_timeout: bool,
    /// Each cell, and whether it is written.
    pub uses: Vec<(String, bool)>,
}

impl Record {
    pub fn has_ended(&self) -> bool {
        self.wait == "Ended"
    }

    pub fn is_waiting(&self) -> bool {
        !matches!(self.wait.as_str(), "Running" | "Ended" | "Woken")
    }
}

/// Unfolds a process until it is a call of `State`.
fn state_of(session: &Session, mut term: TermId) -> Result<State, Halt> {
    let processes = &mut *session.processes_mut();
    let arguments = loop {
        let Operator::Call(call) = processes.terms[term].operator else { return Err(lost()) };
        if processes.definitions.describe(call).name.is_some_and(|name| name.starts_with("State(")) {
            break processes.definitions.site(call).1.to_vec();
        }
        term = processes.definitions.unfold(call, &mut processes.terms)?;
    };
    let show = |value: &Value| processes.definitions.show(value, usize::MAX);
    let record = |value: &Value| {
        let parts = value.tuple();
        let wait = parts[2].tuple();
        let uses = parts[4].set();
        Record {
            place: NodeId(parts[0].int() as u32),
            locals: parts[1].seq().items().iter().map(Value::int).collect(),
            wait: show(&wait[0]),
            awaited: show(&wait[1]),
            has_timeout: parts[3].int() >= 0,
            uses: uses
                .members()
                .iter()
                .map(|pair| (show(&pair.tuple()[0]), show(&pair.tuple()[1]) == "Write"))
                .collect(),
        }
    };
    Ok(State {
        memory: arguments[0].map().iter().map(|(cell, value)| (show(cell), value.int())).collect(),
        threads: arguments[1].map().iter().map(|(thread, value)| (show(thread), record(value))).collect(),
    })
}

fn lost() -> Halt {
    Diagnostic::new("a run of the model could not be followed; this is a fault of cspcheck's").into()
}

/// The first state, and that after each step. The session must have found the counterexample.
pub fn states(session: &Session, process: ExprId, found: &Counterexample) -> Result<Vec<State>, Halt> {
    let call = session.processes_mut().definitions.process(process)?;
    let first = session.processes_mut().terms.call(call);
    let mut states = vec![state_of(session, first)?];
    let mut term = session.state(process, None)?;
    for told in &found.steps {
        let arrival = told.parties.first().and_then(|party| party.1.state).ok_or_else(lost)?;
        let steps = session.processes_mut().steps(term)?;
        let mut next = None;
        for step in steps.iter().filter(|step| session.name(step.event) == told.event) {
            let processes = &mut *session.processes_mut();
            if next.is_none() && processes.target(term, step)? == arrival {
                next = started(processes, term, step)?;
            }
        }
        states.push(state_of(session, next.ok_or_else(lost)?)?);
        term = arrival;
    }
    Ok(states)
}
