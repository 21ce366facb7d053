//! Arguments, the terminal and the exit status. Nothing else in the crate prints.

mod arguments;
mod deadlock;
mod explore;
mod graphs;
mod output;
mod progress;
mod refines;
mod reporter;
mod scripts;
mod suites;
mod systems;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::{CommandFactory, Parser};

use crate::budget::{self, Budget, Limits};
use crate::cache::Cache;
use crate::cluster::Cluster;
use crate::report::text::Text;
use crate::report::{FileReport, Status};
use crate::session::Settings;
use crate::source;
use crate::stack::roomy;
use crate::task::{Task, Work};
use arguments::{Arguments, Command, Reporting};
use output::{Output, Targets};
use reporter::Reporter;

/// Runs the command line, whose first argument is the program's name, and gives the exit status.
///
/// It takes over Ctrl-C and `SIGTERM`, unless the caller has set a handler through the `ctrlc` crate.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    budget::spare_addresses();
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let is_refines =
        |argument: &OsString| Path::new(argument).file_stem().is_some_and(|name| name == "refines");
    match &arguments[..] {
        [program, ..] if is_refines(program) => return roomy(|| refines::run(&arguments)),
        [_, command, ..] if command == "refines" => return roomy(|| refines::run(&arguments[1..])),
        _ => {}
    }
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(error) => {
            _ = error.print();
            return if error.use_stderr() { Status::Error.code() } else { 0 };
        }
    };
    let was_interrupted = AtomicBool::new(false);
    _ = ctrlc::set_handler(move || {
        // The first signal lets the report be written. The second does not wait, and nor does one that
        // comes while input is awaited.
        if was_interrupted.swap(true, Ordering::Relaxed) || source::is_reading() {
            let _hold = output::hold_replacements();
            std::process::exit(Status::Unknown.code().into());
        }
        budget::interrupt();
    });
    if arguments.cluster {
        output::forgo_colour();
    }
    let cluster = match arguments.cluster {
        true => Cluster::join().map(Some),
        false => Ok(arguments.checkpoint.is_some().then(Cluster::alone)),
    };
    let cluster = match cluster {
        Ok(cluster) => cluster.map(Arc::new),
        Err(why) => {
            complain(&format!("error: {why}\n"));
            return Status::Error.code();
        }
    };
    let result = roomy(|| dispatch(&arguments, cluster.clone()));
    let status = match result {
        // The launcher gives the status of any rank that fails, so it is left to the first.
        _ if cluster.as_ref().is_some_and(|cluster| !cluster.is_first()) => Status::Pass,
        Ok(status) => status,
        Err(error) => {
            complain(&format!("error: {error}\n"));
            Status::Error
        }
    };
    cluster.inspect(|cluster| cluster.close());
    status.code()
}

/// What every command works with.
struct Invocation<'a> {
    arguments: &'a Arguments,
    /// For a result that is not a report.
    output: Output,
    targets: Targets,
    cluster: Option<Arc<Cluster>>,
    cache: Arc<Cache>,
}

fn dispatch(arguments: &Arguments, cluster: Option<Arc<Cluster>>) -> io::Result<Status> {
    let (inputs, outputs) = arguments.files();
    let targets = Targets::new(outputs)?;
    targets.spare(inputs)?;
    if let Some(folder) = arguments.spill.as_ref().filter(|folder| !folder.is_dir()) {
        std::fs::create_dir_all(folder)
            .map_err(|error| io::Error::other(format!("cannot spill to {}: {error}", folder.display())))?;
    }
    let output = Output::new(arguments.output.as_deref());
    let mut invocation =
        Invocation { arguments, output, targets, cluster, cache: Arc::new(cache(arguments)?) };
    if !invocation.is_heard() && !arguments.command.has_jobs() {
        return Ok(Status::Pass);
    }
    let status = match &arguments.command {
        Command::Check(check) => invocation.check(check),
        Command::Deadlock(deadlock) => invocation.deadlock(deadlock),
        Command::Suite { files, only, reporting } => invocation.suite(files, only, reporting),
        Command::Bounds { file, process, from, to, tick, reporting } => {
            let [process, from, to, tick] = [process, from, to, tick].map(String::clone);
            invocation.report_on(file, Work::Bounds { process, from, to, tick }, reporting)
        }
        Command::Count { file, process, reporting } => {
            invocation.report_on(file, Work::Count { process: process.clone() }, reporting)
        }
        Command::Test(test) => invocation.test(test),
        Command::Monitor { file, specification, log, skip_unknown, reporting } => {
            let request = crate::monitor::Request { log: log.clone(), skips_unknown: *skip_unknown };
            invocation.monitor(file, specification, request, reporting)
        }
        Command::Explore { file, process, counterexample } => {
            invocation.explore(file, process.as_deref(), counterexample.as_deref())
        }
        Command::Translate { file, process, occam } => invocation.translate(file, process.as_deref(), occam),
        Command::Refines => Err(io::Error::other("`refines` must be the first argument")),
        Command::Templates { library } => {
            let found = crate::cspm::LIBRARIES.iter().find(|known| known.name == library);
            invocation.print(found.expect("the name has been checked").text.as_bytes())
        }
        Command::Schema => invocation.print(crate::suite::SCHEMA.as_bytes()),
        Command::Lsp { .. } if invocation.cluster.is_some() || arguments.output.is_some() => {
            Err(io::Error::other("`lsp` does not go with --cluster, --checkpoint or --output"))
        }
        Command::Lsp { include, .. } => {
            crate::lsp::serve(io::stdin(), io::stdout(), invocation.task(Path::new("")), include)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "cspcheck", &mut script);
            invocation.print(&script)
        }
        Command::Typecheck { files, reporting } => invocation.typecheck(files, reporting),
        Command::Eval { file, expression } => invocation.eval(file, expression),
        Command::Lts { file, process, format, compress, hidden } => {
            invocation.lts(file, process, *format, *compress, hidden)
        }
        Command::Compare { specification, implementation, model, hidden, reporting } => {
            invocation.compare(specification, implementation, *model, hidden, reporting)
        }
        Command::Minimise { file, compress, format, hidden } => {
            invocation.minimise(file, *compress, *format, hidden)
        }
    }?;
    invocation.output.finish()?;
    Ok(status)
}

fn cache(arguments: &Arguments) -> io::Result<Cache> {
    match (&arguments.cache, &arguments.command) {
        (Some(folder), _) => Cache::in_folder(folder, arguments.cache_size).map_err(|error| {
            io::Error::other(format!("cannot keep a cache in {}: {error}", folder.display()))
        }),
        (None, Command::Check(check)) if check.watch => Ok(Cache::in_memory()),
        (None, Command::Lsp { .. }) => Ok(Cache::in_memory()),
        (None, _) => Ok(Cache::for_one_run()),
    }
}

impl Invocation<'_> {
    /// In a cluster, only the first rank writes anything.
    fn is_heard(&self) -> bool {
        self.cluster.as_ref().is_none_or(|cluster| cluster.is_first())
    }

    fn limits(&self) -> Limits {
        self.arguments.limits(self.cluster.as_ref().map_or(1, |cluster| cluster.neighbours))
    }

    /// What the global flags say.
    fn task(&self, path: &Path) -> Task {
        let Arguments { define, no_reduce, spill, checkpoint, .. } = self.arguments;
        let limits = self.limits();
        let settings = Settings {
            threads: limits.threads.unwrap_or(1),
            reduce: !no_reduce,
            engine: self.arguments.engine,
            spill: spill.clone(),
            ..Settings::default()
        };
        Task {
            path: path.to_owned(),
            defines: define.clone(),
            limits,
            settings,
            cluster: self.cluster.clone(),
            checkpoint: checkpoint.clone(),
            cache: Some(self.cache.clone()),
            ..Task::default()
        }
    }

    /// With a task that gathers what the reports need.
    fn reporting(&self, reporting: &Reporting) -> io::Result<(Reporter, Task)> {
        let reporter = match self.is_heard() {
            true => Reporter::new(reporting, self.arguments.output.as_deref(), &self.targets)?,
            false => Reporter::silent(&self.targets),
        };
        let mut task = self.task(Path::new(""));
        task.settings.notes_offers = reporter.has_html();
        task.denies_warnings = reporting.deny_warnings;
        task.profiles = reporting.profile;
        Ok((reporter, task))
    }

    fn report_on(&self, path: &Path, work: Work, reporting: &Reporting) -> io::Result<Status> {
        let (mut reporter, task) = self.reporting(reporting)?;
        let file = Task { path: path.to_owned(), work, ..task }.run(&mut reporter);
        reporter.conclude(&[file])
    }

    /// Runs one piece of work under a new budget, showing its progress.
    fn within_limits<T>(&self, title: &str, work: impl FnOnce(&Budget) -> T) -> T {
        let budget = Budget::new(&self.limits());
        progress::during(title, &budget, || work(&budget))
    }

    fn print(&mut self, bytes: &[u8]) -> io::Result<Status> {
        self.output.write_all(bytes).map(|()| Status::Pass)
    }
}

/// Tells a report's errors and notes on standard error.
fn complain_of(file: &FileReport) {
    complain(&Text { colour: output::has_colour(io::stderr()) }.diagnostics(file));
}

fn complain(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}
