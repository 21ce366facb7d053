//! `cspcheck._native`, beneath the Python package in `python/`. Its types are in `_native.pyi` there.

mod call;
mod failure;
mod graph;
mod run;
mod script;
mod session;
mod snapshot;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;
    use std::io::Write;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::run::Run;
    #[pymodule_export]
    use super::script::Script;
    #[pymodule_export]
    use super::session::Session;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const FDR_NOTICE: &str = crate::report::fdr::NOTICE;

    /// What a Rust program exits with. Python's 1 would say that an assertion had failed.
    const PANIC_STATUS: u8 = 101;

    /// Runs the command line, and gives its exit status.
    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| {
            let status = crate::checker::guarded(|| crate::run(arguments)).unwrap_or(PANIC_STATUS);
            // Only a Rust program does this by itself.
            _ = std::io::stdout().flush();
            status
        })
    }
}
