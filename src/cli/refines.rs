//! The stand-in for FDR's `refines`.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use clap::{Arg, ArgAction, CommandFactory, FromArgMatches, Parser, ValueEnum};
use serde_json::Value;

use super::output::Output;
use super::{complain, progress};
use crate::budget::{Budget, Limits};
use crate::report::fdr::{self, Document, EventNumbers, Style};
use crate::report::{Checked, FileReport, Printed, Status};
use crate::session::Settings;
use crate::task::{Listener, Selection, Task, Work};

/// Each takes a value, which changes no verdict here.
const TUNING: [&str; 17] = [
    "compiler-leaf-compression",
    "compiler-check-for-immediate-recursions",
    "compiler-recursive-high-level",
    "compiler-reuse-machines",
    "cspm-runtime-range-checks",
    "cspm-evaluator-heap-size",
    "cspm-profiling-active",
    "cspm-profiling-flatten-recursive",
    "refinement-track-history",
    "refinement-explorer-storage-type",
    "refinement-storage-compressor",
    "refinement-storage-file-path",
    "refinement-storage-file-cache-size",
    "refinement-storage-file-checksum",
    "refinement-storage-file-compressor",
    "refinement-cluster-homogeneous",
    "remote-path",
];

/// Checks every assertion of each file, with the flags, output and exit status of FDR's `refines`.
#[derive(Parser)]
#[command(name = "refines", infer_long_args = true, args_override_self = true, version = fdr::NOTICE, disable_version_flag = true)]
struct Arguments {
    /// `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[arg(long, short, value_enum, default_value_t = Format::Colour)]
    format: Format,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
    /// Leave out counterexamples
    #[arg(long, short)]
    brief: bool,
    /// Add the behaviour of each component
    #[arg(long, short)]
    divide: bool,
    /// Add the trace with its hidden events restored
    #[arg(long)]
    reveal_taus: bool,
    /// Only load the files
    #[arg(long, short)]
    typecheck: bool,
    /// [default: all cores]
    #[arg(long, value_name = "N")]
    refinement_bfs_workers: Option<usize>,
    #[arg(long, value_name = "N", default_value_t = 1)]
    refinement_desired_counterexample_count: usize,
    #[arg(long, hide = true)]
    archive: Option<String>,
    #[arg(long, hide = true)]
    remote: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Format {
    #[value(alias = "color")]
    Colour,
    Plain,
    Json,
    FramedJson,
    Xml,
    Yaml,
}

struct Writer<'a> {
    arguments: &'a Arguments,
    output: Output,
    numbers: EventNumbers,
    trouble: io::Result<()>,
}

impl Writer<'_> {
    fn is_text(&self) -> bool {
        matches!(self.arguments.format, Format::Colour | Format::Plain)
    }

    /// Whether each result is written as soon as it is known.
    fn streams(&self) -> bool {
        self.is_text() || self.arguments.format == Format::FramedJson
    }

    fn write(&mut self, file: &FileReport, assertions: &[Checked], prints: Option<&[Printed]>) {
        let Arguments { format, brief, divide, reveal_taus, .. } = *self.arguments;
        let document: Value = Document::new(
            file,
            Style { is_brief: brief, divides: divide, reveals_taus: reveal_taus },
            &mut self.numbers,
        )
        .finish(assertions, prints);
        let text = match format {
            Format::Colour | Format::Plain => {
                Ok(fdr::text::page(&document, brief, format == Format::Colour && self.output.has_colour()))
            }
            Format::Json | Format::FramedJson => Ok(format!("{document}\n")),
            Format::Xml => fdr::xml::document(&document),
            Format::Yaml => {
                yaml_serde::to_string(&document).map(|text| format!("---\n{text}")).map_err(io::Error::other)
            }
        };
        self.trouble = std::mem::replace(&mut self.trouble, Ok(())).and_then(|()| self.output.show(&text?));
    }
}

impl Listener for Writer<'_> {
    fn printed(&mut self, print: &Printed, file: &FileReport) {
        if self.streams() {
            self.write(file, &[], Some(std::slice::from_ref(print)));
        }
    }

    fn checked(&mut self, checked: &Checked, file: &FileReport) {
        if self.streams() {
            self.write(file, std::slice::from_ref(checked), None);
        }
    }

    fn during(&mut self, title: &str, budget: &Budget, work: &mut dyn FnMut()) {
        if self.arguments.quiet { work() } else { progress::during(title, budget, work) }
    }
}

pub fn run(arguments: &[OsString]) -> u8 {
    let version =
        Arg::new("version").long("version").short('v').action(ArgAction::Version).help("Print version");
    let command =
        Arguments::command().arg(version).args(TUNING.map(|name| Arg::new(name).long(name).hide(true)));
    let arguments = match command
        .try_get_matches_from(arguments)
        .and_then(|matches| Arguments::from_arg_matches(&matches))
    {
        Ok(arguments) => arguments,
        Err(error) => {
            _ = error.print();
            return error.use_stderr().into();
        }
    };
    check(&arguments).unwrap_or_else(|error| {
        complain(&format!("error: {error}\n"));
        1
    })
}

fn check(arguments: &Arguments) -> io::Result<u8> {
    if arguments.archive.is_some() || arguments.remote.is_some() {
        return Err(io::Error::other(
            "--archive and --remote are not supported; copy the script and run cspcheck there",
        ));
    }
    let mut limits = Limits::of_machine();
    limits.threads = arguments
        .refinement_bfs_workers
        .filter(|&count| count > 0)
        .map(|count| count.min(1024))
        .or(limits.threads);
    let settings = Settings {
        threads: limits.threads.unwrap_or(1),
        counterexamples: arguments.refinement_desired_counterexample_count.max(1),
        divides: arguments.divide,
        ..Settings::default()
    };
    let work = if arguments.typecheck {
        Work::Load
    } else {
        Work::Check(Selection { skips_pragmas: true, ..Selection::default() })
    };
    let task = Task { limits, settings, work, ..Task::default() };
    let mut status = 0;
    let mut writer =
        Writer { arguments, output: Output::new(None), numbers: EventNumbers::default(), trouble: Ok(()) };
    if writer.is_text() {
        writer.output.show(fdr::BANNER)?;
    }
    for path in &arguments.files {
        let file = Task { path: path.clone(), ..task.clone() }.run(&mut writer);
        if writer.is_text() {
            for error in &file.errors {
                complain(&(fdr::message(error, &file) + "\n"));
            }
            status |= u8::from(
                file.status() == Status::Error || file.statuses().any(|status| status == Status::Unknown),
            );
        } else if !writer.streams() || file.assertions.is_empty() && file.prints.is_empty() {
            writer.write(&file, &file.assertions, Some(&file.prints));
        }
    }
    writer.trouble.map(|()| status)
}
