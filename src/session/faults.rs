//! Errors that a process runs into, told with the trace that leads to them.

use super::Session;
use crate::budget::Budget;
use crate::diagnostic::Diagnostic;
use crate::event::Event;
use crate::lts::follow::{Want, follow};
use crate::process::{Halt, TermId};

/// The most events of a trace that are shown.
const TRACE_LIMIT: usize = 20;

impl Session<'_> {
    /// The error that a process runs into after a trace.
    pub fn error_after(&self, process: TermId, trace: &[Event], budget: &Budget) -> Result<Diagnostic, Halt> {
        let mut graph = self.term_graph(process);
        let wants: Vec<Want> = trace.iter().chain([&Event::FAULT]).map(|&event| Want::Event(event)).collect();
        let last = follow(&mut graph, &wants, budget)?.and_then(|walk| walk.edges.last().copied());
        let error = last.and_then(|edge| self.error_in(graph.term(edge.target), trace));
        Ok(error.unwrap_or_else(|| self.after_trace(Diagnostic::new("the process fails to evaluate"), trace)))
    }

    /// The error of the state that a trace has led to, if it has one.
    pub fn error_in(&self, state: TermId, trace: &[Event]) -> Option<Diagnostic> {
        let error = self.processes().error_in(state)?;
        Some(self.after_trace((*error).clone(), trace))
    }

    fn after_trace(&self, error: Diagnostic, trace: &[Event]) -> Diagnostic {
        if trace.is_empty() {
            return error;
        }
        let skipped = trace.len().saturating_sub(TRACE_LIMIT);
        let names: Vec<String> = trace[skipped..].iter().map(|&event| self.name(event)).collect();
        error.note(format!("after the trace <{}{}>", if skipped > 0 { "…, " } else { "" }, names.join(", ")))
    }
}
