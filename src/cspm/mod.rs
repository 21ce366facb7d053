//! The CSPm front end: text to a typed program, and that to values and process terms.

pub mod builtin;
pub mod compiled;
pub mod eval;
pub mod meter;
mod outline;
pub mod program;
#[cfg(test)]
pub mod random;
mod resolve;
pub mod survey;
mod syntax;
pub mod types;
pub mod visit;

use std::path::Path;

use crate::diagnostic::Diagnostic;
use crate::source::Sources;
use crate::stack::roomy;
pub use outline::included_path;
use program::{Expected, Program};
pub use syntax::{KEYWORDS, Lexeme, is_name, is_name_part, lexemes, with_line_feeds};
use types::Types;

/// What the command line adds to a script.
#[derive(Clone, Debug, Default)]
pub struct Additions {
    /// New values for top-level constants, by name.
    pub defines: Vec<(String, String)>,
    /// If there are any, they replace the script's own.
    pub assertions: Vec<String>,
    /// Expressions to resolve and type check in the script's scope.
    pub queries: Vec<Query>,
}

#[derive(Clone, Debug)]
pub struct Query {
    /// Stands in for a file name in messages.
    pub origin: &'static str,
    pub text: String,
    pub expected: Expected,
}

impl Query {
    pub fn new(origin: &'static str, text: &str, expected: Expected) -> Query {
        Query { origin, text: text.to_owned(), expected }
    }
}

/// A built-in module, which `include` finds if there is no such file.
pub struct Library {
    pub name: &'static str,
    pub file: &'static str,
    pub text: &'static str,
}

pub const TEMPLATES: Library = Library {
    name: "templates",
    file: "cspcheck-templates.csp",
    text: include_str!("libraries/templates.csp"),
};
pub const LIBRARIES: [Library; 3] = [
    TEMPLATES,
    Library { name: "lockstep", file: "cspcheck-lockstep.csp", text: include_str!("libraries/lockstep.csp") },
    Library { name: "automata", file: "cspcheck-automata.csp", text: include_str!("libraries/automata.csp") },
];

pub struct Script {
    pub program: Program,
    pub types: Types,
}

/// Parses, resolves and type checks. Each phase reports all its errors, and the next runs only without any.
pub fn load(
    path: &Path,
    text: String,
    additions: &Additions,
    sources: &mut Sources,
) -> Result<Script, Vec<Diagnostic>> {
    roomy(|| {
        let outline = outline::read(path, text, additions, sources)?;
        let mut program = resolve::resolve(&outline, sources)?;
        let types = types::check(&mut program)?;
        Ok(Script { program, types })
    })
}
