//! Process terms and their plain firing rules.

mod definitions;
mod term;

pub use definitions::{CallSite, Definitions, Halt};
pub use term::*;
