//! The CSPm front end: text to a typed program, and that to values and process terms.

pub mod builtin;
pub mod eval;
pub mod program;
pub mod types;
