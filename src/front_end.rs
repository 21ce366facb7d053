//! What a language must give in order to be checked: a CSPm script, and a map back to its own source.

use std::path::Path;

use crate::cspm::{self, Additions, Script};
use crate::diagnostic::{Diagnostic, Span};
use crate::source::Sources;

pub trait FrontEnd {
    fn script(&self, additions: &Additions, sources: &mut Sources) -> Result<Script, Vec<Diagnostic>>;

    /// `None` unless the components of the script stand for parts of another source.
    fn source_map(&self) -> Option<&dyn SourceMap>;
}

/// Processes of the script are given by their calls, as CSPm prints them.
pub trait SourceMap {
    /// The source's name for a component.
    fn component(&self, call: &str) -> Option<&str>;

    /// The source's name for a state of a component, and the statement that it stands for.
    fn statement(&self, component: &str, state: &str) -> Option<(&str, Span)>;
}

pub struct Cspm<'a> {
    pub path: &'a Path,
    pub text: &'a str,
}

impl FrontEnd for Cspm<'_> {
    fn script(&self, additions: &Additions, sources: &mut Sources) -> Result<Script, Vec<Diagnostic>> {
        cspm::load(self.path, self.text.to_owned(), additions, sources)
    }

    fn source_map(&self) -> Option<&dyn SourceMap> {
        None
    }
}
