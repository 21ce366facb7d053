//! Takes one assertion, chooses a strategy, and returns an outcome.

mod outcome;

use std::path::PathBuf;

pub use outcome::*;

use crate::budget::Budget;
use crate::compress::Compression;
use crate::cspm::program::{Assertion, ExprId, Program};
use crate::cspm::types::Types;
use crate::lts::Lts;
use crate::process::Halt;

#[derive(Clone, Debug)]
pub struct Settings {
    pub threads: usize,
    /// Whether to apply reductions that the script did not ask for.
    pub reduce: bool,
    /// The most to find for one assertion.
    pub counterexamples: usize,
    pub spill: Option<PathBuf>,
}

/// Checks the assertions of one script, which share evaluated and compiled processes.
pub struct Checker<'s> {
    program: &'s Program,
}

impl<'s> Checker<'s> {
    pub fn new(program: &'s Program, _types: &'s Types, _settings: &Settings) -> Checker<'s> {
        Checker { program }
    }

    pub fn check(&mut self, _assertion: &Assertion, _budget: &Budget) -> Outcome {
        unimplemented!()
    }

    /// The value of a closed expression, as FDR prints it.
    pub fn show(&mut self, _expr: ExprId, _budget: &Budget) -> Result<String, Halt> {
        unimplemented!()
    }

    /// The transition system of a process, with the name of each event by its index.
    pub fn graph(
        &mut self,
        _process: ExprId,
        _compression: Option<Compression>,
        _budget: &Budget,
    ) -> Result<(Lts, Vec<String>), Halt> {
        unimplemented!()
    }
}
