//! A run of the model, told as statements of the program and the values that they give.

mod state;

use super::ir::{FaultKind, Sort, Variable};
use super::model::Model;
use super::model::names::Thread;
use crate::cspm::program::ExprId;
use crate::diagnostic::Span;
use crate::outcome::{Component, Counterexample, Place, Step, Violation, Wait};
use crate::process::Halt;
use crate::session::Session;
use crate::source::Sources;
use state::{Record, State};

pub struct Narrator<'a> {
    pub model: &'a Model,
    pub sources: &'a Sources,
}

impl Narrator<'_> {
    /// For a counterexample that the session has found.
    pub fn tell(
        &self,
        session: &Session,
        process: ExprId,
        found: &Counterexample,
        is_deadlock: bool,
    ) -> Result<Counterexample, Halt> {
        let states = state::states(session, process, found)?;
        let steps = Vec::from_iter(
            found.steps.iter().zip(states.windows(2)).map(|(step, pair)| self.step(step, &pair[0], &pair[1])),
        );
        let last = &states[states.len() - 1];
        let mut waits = Vec::new();
        let violation = match &found.violation {
            _ if is_deadlock => {
                Violation::Fault { kind: "deadlock", sentences: self.deadlock(last, &mut waits) }
            }
            Violation::Trace { .. } => self.fault(last, &steps),
            other => other.clone(),
        };
        let component = |thread: &Thread| Component {
            name: thread.in_source.clone(),
            start: self.place(thread, &states[0]),
            end: Some(self.place(thread, last)),
        };
        let components = self.model.threads.iter().map(component).collect();
        Ok(Counterexample { components, waits, ..Counterexample::of_trace(steps, violation) })
    }

    fn statement(&self, record: &Record) -> Span {
        self.model.program.nodes[record.place.index()].statement
    }

    fn quoted(&self, span: Span) -> String {
        format!("{} ({})", self.sources.first_line(span), self.sources.place(span))
    }

    fn line(&self, span: Span) -> String {
        format!("{} ({})", self.sources.line_text(span), self.sources.place(span))
    }

    /// Those that have names.
    fn locals(&self, thread: &Thread, record: &Record) -> Vec<(String, String)> {
        let program = &self.model.program;
        let id = program.routines[thread.routine.index()].instances.map(|instances| instances.1);
        let live = self.model.live[record.place.index()]
            .iter()
            .zip(&record.locals)
            .filter(|entry| Some(*entry.0) != id);
        live.filter_map(|(local, &value)| {
            let local = &program.locals[local.index()];
            Some((local.name.clone()?, local.ty.show(value)))
        })
        .collect()
    }

    fn place(&self, thread: &Thread, state: &State) -> Place {
        let record = &state.threads[&thread.in_model];
        let call = thread.in_source.clone();
        if record.has_ended() {
            return Place {
                call,
                span: Some(self.model.program.routines[thread.routine.index()].span),
                ..Place::default()
            };
        }
        let statement = self.statement(record);
        let offers = vec![self.sources.first_line(statement).to_owned()];
        Place { call, variables: self.locals(thread, record), span: Some(statement), offers, state: None }
    }

    /// With its name in the source, unless it is the kernel's own.
    fn variable(&self, cell: &str) -> Option<(&Variable, String)> {
        let (name, index) =
            cell.split_once('.').map_or((cell, None), |(name, index)| (name, index.parse::<i64>().ok()));
        let variable = &self.model.program.variables
            [self.model.names.variables.iter().position(|known| known == name)?];
        let index =
            index.map(|index| if let Sort::Private(length) = variable.sort { index % length } else { index });
        Some((variable, index.map_or(variable.name.clone(), |index| format!("{}[{index}]", variable.name))))
    }

    fn cell(&self, cell: &str) -> String {
        self.variable(cell).map_or_else(|| cell.to_owned(), |found| found.1)
    }

    fn changes(&self, before: &State, after: &State) -> Vec<(String, String)> {
        let changed = after.memory.iter().filter(|&(cell, value)| before.memory.get(cell) != Some(value));
        changed
            .filter_map(|(cell, &value)| {
                let (variable, name) = self.variable(cell)?;
                let is_data = !matches!(variable.sort, Sort::Mutex { .. });
                is_data.then(|| (name, variable.ty.show(value)))
            })
            .collect()
    }

    fn step(&self, step: &Step, before: &State, after: &State) -> Step {
        let threads = &self.model.threads;
        let event = step.event.split_once(".{").map_or(step.event.as_str(), |parts| parts.0);
        let Some((channel, name)) = event.split_once('.') else { return Step::visible(event) };
        let position =
            threads.iter().position(|thread| thread.in_model == name).expect("the event names a thread");
        let thread = &threads[position];
        let mut parties = vec![(position, self.place(thread, after))];
        let named = Step { has_exact_spans: true, ..Step::visible(&thread.in_source) };
        if channel == "interrupt" {
            let statements = vec![self.model.program.routines[thread.routine.index()].span];
            return Step { parties, statements, ..named };
        }
        let [old, new] = [before, after].map(|state| &state.threads[name]);
        let known = self.locals(thread, old);
        let mut values = self.changes(before, after);
        values.extend(self.locals(thread, new).into_iter().filter(|local| !known.contains(local)));
        for (position, other) in threads.iter().enumerate().filter(|entry| entry.0 != position) {
            if before.threads[&other.in_model].wait != after.threads[&other.in_model].wait {
                parties.push((position, self.place(other, after)));
            }
        }
        Step { parties, statements: vec![self.statement(old)], values, blocks: new.is_waiting(), ..named }
    }

    fn fault(&self, state: &State, steps: &[Step]) -> Violation {
        let last = &steps[steps.len() - 1];
        let Ok(number) = usize::try_from(state.memory["Fault"] - 1) else {
            return Violation::Fault { kind: "race", sentences: self.race(state, steps) };
        };
        let fault = &self.model.program.faults[number];
        let message = fault.message.replace("{}", &state.memory["Culprit"].to_string());
        let kind = if fault.kind == FaultKind::Assertion { "assertion" } else { "overflow" };
        Violation::Fault {
            kind,
            sentences: vec![format!("In {}, {message}:", last.event), format!("  {}", self.line(fault.span))],
        }
    }

    fn race(&self, state: &State, steps: &[Step]) -> Vec<String> {
        let threads = &self.model.threads;
        let second = steps[steps.len() - 1].parties[0].0;
        // Of a statement that reads and writes a variable, the write tells more.
        let uses = |thread: usize| state.threads[&threads[thread].in_model].uses.iter().rev();
        let access = |thread: usize, (cell, writes): &(String, bool)| {
            let step = steps.iter().rfind(|step| step.parties.first().is_some_and(|party| party.0 == thread));
            let statement = step.expect("the thread has moved").statements[0];
            let verb = if *writes { "writes" } else { "reads" };
            format!("  {} {verb} {}: {}", threads[thread].in_source, self.cell(cell), self.quoted(statement))
        };
        for first in (0..threads.len()).filter(|&first| first != second) {
            for earlier in uses(first) {
                if let Some(later) = uses(second).find(|later| later.0 == earlier.0 && (later.1 || earlier.1))
                {
                    return vec![
                        format!("Two threads can use {} at once:", self.cell(&later.0)),
                        access(first, earlier),
                        access(second, later),
                    ];
                }
            }
        }
        unreachable!("the kernel has found two accesses")
    }

    fn deadlock(&self, state: &State, waits: &mut Vec<Wait>) -> Vec<String> {
        let threads = &self.model.threads;
        let mut sentences = vec!["Tasks can wait for ever:".to_owned()];
        for (component, thread) in threads.iter().enumerate() {
            let record = &state.threads[&thread.in_model];
            if !record.is_waiting() || record.has_timeout {
                continue;
            }
            let mut what =
                self.variable(&record.awaited).map_or_else(String::new, |found| format!(" for {}", found.1));
            if record.wait == "Locking"
                && let Ok(partner) = usize::try_from(state.memory[&record.awaited] - 1)
            {
                let has_ended = state.threads[&threads[partner].in_model].has_ended();
                what += &format!(
                    ", which {} {}",
                    threads[partner].in_source,
                    if has_ended { "held when it ended" } else { "holds" }
                );
                waits.push(Wait { component, partner, event: self.cell(&record.awaited) });
            }
            sentences.push(format!(
                "  {} waits{what}: {}",
                thread.in_source,
                self.quoted(self.statement(record))
            ));
        }
        if sentences.len() == 1 {
            sentences.push("  an interrupt handler never returns".to_owned());
        }
        sentences
    }
}
