//! Arguments, the terminal and the exit status. Nothing else in the crate prints.

mod arguments;
mod deadlock;
mod graphs;
mod output;
mod progress;
mod scripts;

use std::ffi::OsString;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Parser;

use crate::budget::{self, Budget, Limits};
use crate::check::Settings;
use crate::network::Thresholds;
use crate::report::Status;
use crate::stack::roomy;
use arguments::{Arguments, Command};
use output::Output;
use progress::Progress;

/// Runs the command line, whose first argument is the program's name, and gives the exit status.
///
/// It takes over Ctrl-C and `SIGTERM`, unless the caller has set a handler through the `ctrlc` crate.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(error) => {
            _ = error.print();
            return if error.use_stderr() { Status::Error.code() } else { 0 };
        }
    };
    let was_interrupted = AtomicBool::new(false);
    _ = ctrlc::set_handler(move || {
        // The first signal lets the report be written. The second does not wait.
        if was_interrupted.swap(true, Ordering::Relaxed) {
            std::process::exit(Status::Unknown.code().into());
        }
        budget::interrupt();
    });
    let status = roomy(|| dispatch(&arguments)).unwrap_or_else(|error| {
        complain(&format!("error: {error}\n"));
        Status::Error
    });
    status.code()
}

/// What every command works with.
struct Session<'a> {
    arguments: &'a Arguments,
    limits: Limits,
    output: Output,
    progress: Progress,
}

fn dispatch(arguments: &Arguments) -> io::Result<Status> {
    if let Some(folder) = arguments.spill.as_ref().filter(|folder| !folder.is_dir()) {
        std::fs::create_dir_all(folder)
            .map_err(|error| io::Error::other(format!("cannot spill to {}: {error}", folder.display())))?;
    }
    let mut session = Session {
        arguments,
        limits: arguments.limits(),
        output: Output::new(arguments.output.as_deref()),
        progress: Progress::new(),
    };
    let status = match &arguments.command {
        Command::Check(check) => session.check(check),
        Command::Deadlock(deadlock) => session.deadlock(deadlock),
        Command::Templates => {
            session.output.write_all(crate::cspm::TEMPLATES.1.as_bytes()).map(|()| Status::Pass)
        }
        Command::Typecheck { files, format } => session.typecheck(files, *format),
        Command::Eval { file, expression } => session.eval(file, expression),
        Command::Lts { file, process, format, compress } => session.lts(file, process, *format, *compress),
        Command::Compare { specification, implementation, model, format } => {
            session.compare(specification, implementation, *model, *format)
        }
        Command::Minimise { file, compress, format } => session.minimise(file, *compress, *format),
    }?;
    session.output.flush()?;
    Ok(status)
}

impl Session<'_> {
    fn settings(&self, counterexamples: usize) -> Settings {
        Settings {
            threads: self.limits.threads.unwrap_or(1),
            reduce: !self.arguments.no_reduce,
            counterexamples,
            spill: self.arguments.spill.clone(),
            thresholds: Thresholds::default(),
        }
    }

    /// Runs one piece of work under a new budget, showing its progress.
    fn within_limits<T>(&self, title: &str, work: impl FnOnce(&Budget) -> T) -> T {
        let budget = Budget::new(&self.limits);
        self.progress.during(title, &budget, || work(&budget))
    }
}

fn complain(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}
