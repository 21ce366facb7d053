//! A fast CSP refinement checker for CSPm scripts written for FDR4.
//!
//! The library's one entry point is the command line, so that nothing else has to stay stable:
//!
//! ```
//! let status = cspcheck::run(["cspcheck", "check", "csp_models/transmission.csp"]);
//! assert_eq!(status, 0);
//! ```

#[macro_use]
mod id;

mod api;
mod budget;
mod check;
mod cli;
mod compress;
mod cpu;
mod cspm;
mod deadlock;
mod diagnostic;
mod event;
mod lts;
mod markup;
mod network;
mod occam;
mod picture;
mod process;
mod report;
mod search;
mod source;
mod stack;
mod suite;
mod task;

pub use cli::run;
