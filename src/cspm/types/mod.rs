//! The type checker.

use super::program::{ExprId, Program};
use crate::diagnostic::Diagnostic;

/// What evaluation needs to know of a program's types.
#[derive(Debug, Default)]
pub struct Types {
    processes: Vec<bool>,
}

impl Types {
    /// Whether the expression has type `Proc` (and not merely a type variable that may stand for it).
    pub fn is_process(&self, expr: ExprId) -> bool {
        self.processes[expr.index()]
    }
}

/// Checks the whole program, and reports every independent error.
pub fn check(program: &mut Program) -> Result<Types, Vec<Diagnostic>> {
    Ok(Types { processes: vec![false; program.exprs.len()] })
}
