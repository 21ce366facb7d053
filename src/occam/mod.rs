//! The occam front end.

use std::path::{Path, PathBuf};

use crate::budget::Budget;
use crate::check::{Outcome, Request, Settings};
use crate::diagnostic::{Diagnostic, Span};
use crate::source::Sources;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub track: Vec<String>,
    pub search_path: Vec<PathBuf>,
    pub stand_ins: Option<PathBuf>,
    pub defines: Vec<(String, String)>,
}

pub fn translate(
    _: &Path,
    _: Option<&str>,
    _: &Options,
    _: &mut Sources,
    _: &Budget,
) -> Result<String, Vec<Diagnostic>> {
    Err(vec![Diagnostic::new("occam is not available yet")])
}

pub fn analyse(
    _: &Path,
    _: Option<&str>,
    _: &Options,
    _: &Request,
    _: &Settings,
    _: &mut Sources,
    _: &Budget,
) -> Result<(Span, Outcome), Vec<Diagnostic>> {
    Err(vec![Diagnostic::new("occam is not available yet")])
}
