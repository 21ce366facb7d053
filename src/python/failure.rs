//! Why a call gave no result, on its way to becoming an exception.

use pyo3::prelude::*;

use crate::diagnostic::Diagnostic;
use crate::outcome::Doubt;
use crate::report::reason;
use crate::source::Sources;

/// A message with its path, line and column, if it has a place.
pub type Problem = (String, Option<(String, usize, usize)>);

pub struct Failure {
    /// The name of its class in `cspcheck._errors`.
    class: &'static str,
    text: String,
    problems: Vec<Problem>,
}

pub fn problem(diagnostic: &Diagnostic, sources: &Sources) -> Problem {
    let place = diagnostic.span().map(|span| {
        let position = sources.position(span);
        (sources.path(span.file).to_owned(), position.line, position.column)
    });
    (diagnostic.message.clone(), place)
}

impl Failure {
    pub fn loading(errors: &[Diagnostic], sources: &Sources) -> Failure {
        let blocks: Vec<String> = errors.iter().map(|error| sources.render_error(error, false)).collect();
        Failure {
            class: "LoadError",
            text: blocks.join("\n\n"),
            problems: errors.iter().map(|error| problem(error, sources)).collect(),
        }
    }

    pub fn evaluating(error: &Diagnostic, sources: &Sources) -> Failure {
        Failure { class: "EvaluationError", ..Failure::loading(std::slice::from_ref(error), sources) }
    }

    pub fn other(text: &str) -> Failure {
        Failure { class: "Error", text: text.to_owned(), problems: Vec::new() }
    }

    pub fn raise(self, py: Python) -> PyErr {
        let made = py
            .import("cspcheck._errors")
            .and_then(|errors| errors.call_method1("from_native", (self.class, self.text, self.problems)));
        made.map_or_else(|error| error, PyErr::from_value)
    }
}

impl From<Doubt> for Failure {
    fn from(doubt: Doubt) -> Failure {
        Failure { class: "UnknownError", ..Failure::other(&reason(&doubt)) }
    }
}
