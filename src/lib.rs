//! A fast CSP refinement checker for CSPm scripts written for FDR4.
//!
//! ```
//! use cspcheck::{Options, Script, Verdict};
//!
//! let text = "channel a, b  \n  assert a -> STOP [T= a -> b -> STOP";
//! let outcomes = Script::from_text(text, &Options::default())?.check();
//! assert_eq!(outcomes[0].verdict, Verdict::Fail);
//! assert_eq!(outcomes[0].counterexample.as_ref().unwrap().trace, ["a"]);
//! # Ok::<(), cspcheck::LoadError>(())
//! ```
//!
//! [`run`] gives the whole command line.

#![warn(missing_docs)]

#[macro_use]
mod id;

mod api;
mod budget;
mod cache;
mod check;
mod checker;
mod cli;
mod cluster;
mod compress;
mod conformance;
mod cpu;
mod cspm;
mod diagnostic;
mod diagram;
mod digest;
mod engines;
mod event;
mod front_end;
mod label;
mod logic;
mod lsp;
mod lts;
mod markup;
mod monitor;
mod network;
mod occam;
mod outcome;
mod parallel;
mod picture;
mod process;
#[cfg(feature = "python")]
mod python;
mod report;
mod search;
mod session;
mod source;
mod stack;
mod suite;
mod symmetry;
mod task;
mod tasks;

pub use api::{Counterexample, Kind, LoadError, Options, Outcome, Problem, Progress, Script, Verdict};
pub use budget::Canceller;
pub use cli::run;
