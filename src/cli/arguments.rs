//! Every command and flag, with its default and its help.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::budget::Limits;
use crate::compress::Compression;
use crate::cspm::LIBRARIES;
use crate::engines::local::Method;
use crate::event::Model;
use crate::session::EngineChoice;
use crate::{conformance, occam};

const EXAMPLES: &str = "Examples:
  cspcheck check model.csp
  cspcheck check model.csp --assert 'SPEC [T= IMPL' --define N=8
  cspcheck deadlock network.csp SYSTEM --report html=report.html
  cspcheck suite checks.yaml --report junit=results.xml

Exit status: 0 all pass, 1 some assertion fails, 2 an error, 3 some verdict is unknown.";

/// A fast CSP refinement checker for CSPm scripts written for FDR4.
#[derive(Parser)]
#[command(
    name = "cspcheck",
    version,
    after_help = EXAMPLES
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Write the result to this file
    #[arg(long, short, global = true, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Override a top-level constant
    #[arg(long, short = 'D', global = true, value_name = "NAME=VALUE", value_parser = definition)]
    pub define: Vec<(String, String)>,
    /// [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Visit every reachable state: apply no reduction that the script does not ask for
    #[arg(long, global = true)]
    pub no_reduce: bool,
    /// How to hold the states
    #[arg(long, global = true, value_enum, default_value_t, value_name = "ENGINE")]
    pub engine: EngineChoice,
    /// Give up on an assertion after this long
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Give up on an assertion after this many states
    #[arg(long, global = true, value_name = "N")]
    pub max_states: Option<u64>,
    /// Such as 4GiB [default: four fifths of what the machine and its cgroup allow]
    #[arg(long, global = true, value_name = "SIZE", value_parser = size)]
    pub max_memory: Option<u64>,
    /// Past the memory limit, keep the visited states in this folder
    #[arg(long, global = true, value_name = "DIR")]
    pub spill: Option<PathBuf>,
    /// Keep results in this folder, and reuse those whose meaning has not changed
    #[arg(long, global = true, value_name = "DIR")]
    pub cache: Option<PathBuf>,
    /// The most that the cache may hold
    #[arg(long, global = true, value_name = "SIZE", value_parser = size, default_value = "256MiB")]
    pub cache_size: u64,
    /// Save long searches in this folder, and go on from what it has
    #[arg(long, global = true, value_name = "DIR")]
    pub checkpoint: Option<PathBuf>,
    /// Under mpirun or srun, share each search among the ranks
    #[arg(long, global = true)]
    pub cluster: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run every assertion of each script, or check a program of tasks
    #[command(
        after_help = "Examples:\n  cspcheck check *.csp --timeout 60 --report junit=results.xml\n  cspcheck check model.csp --only 2 --watch"
    )]
    Check(Check),
    /// Prove that a network or an occam program cannot deadlock, or find the way into the deadlock
    #[command(
        after_help = "Examples:\n  cspcheck deadlock ring.csp SYSTEM --define N=1000 --local-only\n  cspcheck deadlock farm.occ"
    )]
    Deadlock(Deadlock),
    /// Run suites of scripts, with their expected verdicts
    #[command(after_help = "Example:\n  cspcheck suite checks.yaml --only buffer --report html=report.html")]
    Suite {
        #[arg(required = true, value_name = "FILE.yaml")]
        files: Vec<PathBuf>,
        /// Run only the entries whose name contains the text
        #[arg(long, visible_alias = "filter", value_name = "TEXT")]
        only: Vec<String>,
        #[command(flatten)]
        reporting: Reporting,
    },
    /// Find the least and greatest number of ticks from one event to the next of another
    #[command(after_help = "Example:\n  cspcheck bounds trip.csp SYSTEM --from alarm --to relay.open")]
    Bounds {
        file: PathBuf,
        process: String,
        #[arg(long, value_name = "EVENT")]
        from: String,
        #[arg(long, value_name = "EVENT")]
        to: String,
        #[arg(long, value_name = "EVENT", default_value = "tock")]
        tick: String,
        #[command(flatten)]
        reporting: Reporting,
    },
    /// Count the reachable states of a process exactly, however many they are
    #[command(after_help = "Example:\n  cspcheck count philosophers.csp TABLE --define N=1000")]
    Count {
        file: PathBuf,
        process: String,
        #[command(flatten)]
        reporting: Reporting,
    },
    /// Test a running program against a specification, or write the tests as JSON
    #[command(
        after_help = "Examples:\n  cspcheck test buffer.csp SPEC --run 'python3 buffer.py' --extra-states 2\n  cspcheck test buffer.csp SPEC -o tests.json"
    )]
    Test(Test),
    /// Hold a log, with one event a line, against the traces of a specification
    #[command(
        after_help = "Example:\n  tail -f server.log | cspcheck monitor server.csp SPEC --skip-unknown"
    )]
    Monitor {
        file: PathBuf,
        #[arg(value_name = "SPEC")]
        specification: String,
        /// `-` is standard input
        #[arg(default_value = "-")]
        log: PathBuf,
        /// Pass over the lines that are no events of the script
        #[arg(long)]
        skip_unknown: bool,
        #[command(flatten)]
        reporting: Reporting,
    },
    /// Step through a process at the terminal
    #[command(
        after_help = "Examples:\n  cspcheck explore model.csp SYSTEM\n  cspcheck explore model.csp --counterexample 2"
    )]
    Explore {
        file: PathBuf,
        #[arg(required_unless_present = "counterexample")]
        process: Option<String>,
        /// Start at the end of the counterexample to this assertion
        #[arg(long, value_name = "N|TEXT", conflicts_with = "process")]
        counterexample: Option<String>,
    },
    /// Print the CSPm model of an occam program, or of a program of tasks
    Translate {
        #[arg(value_name = "FILE.occ|FILE.tasks")]
        file: PathBuf,
        /// [default: the last one]
        #[arg(value_name = "PROC")]
        process: Option<String>,
        #[command(flatten)]
        occam: Occam,
    },
    /// Stand in for FDR's `refines`, with its flags, output and exit status
    Refines,
    /// Print a built-in library
    Templates {
        #[arg(default_value = "templates", value_parser = PossibleValuesParser::new(LIBRARIES.map(|library| library.name)))]
        library: String,
    },
    /// Print the JSON Schema of suites, for editors
    Schema,
    /// Serve an editor by the Language Server Protocol, on standard input and output
    Lsp {
        /// Accepted because many editors pass it
        #[arg(long)]
        stdio: bool,
        /// Look here too for what occam's #INCLUDE and #USE name
        #[arg(long, short = 'I', value_name = "DIR")]
        include: Vec<PathBuf>,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Parse, resolve and type check each script
    Typecheck {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        reporting: Reporting,
    },
    /// Print the value of an expression in a script's scope
    Eval {
        file: PathBuf,
        #[arg(allow_hyphen_values = true, value_name = "EXPR")]
        expression: String,
    },
    /// Write the transition system of a process
    Lts {
        file: PathBuf,
        process: String,
        #[arg(long, value_enum, default_value_t)]
        format: GraphFormat,
        #[arg(long, value_name = "NAME", value_parser = compression())]
        compress: Option<Compression>,
        #[command(flatten)]
        hidden: Hidden,
    },
    /// Check refinement between two Aldebaran files
    Compare {
        #[arg(value_name = "SPEC.aut")]
        specification: PathBuf,
        #[arg(value_name = "IMPL.aut")]
        implementation: PathBuf,
        #[arg(long, default_value = "FD", value_parser = model())]
        model: Model,
        #[command(flatten)]
        hidden: Hidden,
        #[command(flatten)]
        reporting: Reporting,
    },
    /// Compress an Aldebaran file
    #[command(alias = "minimize")]
    Minimise {
        #[arg(value_name = "FILE.aut")]
        file: PathBuf,
        #[arg(long, value_name = "NAME", default_value = "sbisim", value_parser = compression())]
        compress: Compression,
        #[arg(long, value_enum, default_value_t)]
        format: GraphFormat,
        #[command(flatten)]
        hidden: Hidden,
    },
}

#[derive(Args)]
pub struct Hidden {
    /// A label that is hidden in Aldebaran files; the first is the one written [default: tau and i]
    #[arg(long = "hidden", value_name = "LABEL", value_parser = label)]
    pub labels: Vec<String>,
}

#[derive(Args)]
pub struct Check {
    /// `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub reporting: Reporting,
    /// Check only the Nth assertion, or those that contain the text
    #[arg(long, value_name = "N|TEXT")]
    pub only: Vec<String>,
    /// Print the assertions with their numbers, and check nothing
    #[arg(long)]
    pub list: bool,
    /// Check this instead of the script's own assertions
    #[arg(long = "assert", value_name = "ASSERTION")]
    pub assertions: Vec<String>,
    /// Find up to N for each assertion
    #[arg(long, value_name = "N", default_value = "1")]
    pub counterexamples: NonZero<usize>,
    /// Run again whenever a script or one of its includes changes
    #[arg(long)]
    pub watch: bool,
}

#[derive(Args)]
pub struct Test {
    pub file: PathBuf,
    #[arg(value_name = "SPEC")]
    pub specification: String,
    /// The program, as a command for the shell [default: write the tests as JSON]
    #[arg(long, value_name = "COMMAND")]
    pub run: Option<String>,
    #[arg(long, default_value = "F", value_parser = PossibleValuesParser::new(["T", "F"]))]
    pub model: String,
    /// How many more states than the specification's normal form the program may have
    #[arg(long, value_name = "K", default_value_t = 0)]
    pub extra_states: usize,
    /// The events to offer besides the specification's own [default: all]
    #[arg(long, value_name = "SET")]
    pub alphabet: Option<String>,
    /// So many tries show all the choices that the program makes by itself
    #[arg(long, value_name = "N", default_value_t = conformance::REPEATS, value_parser = clap::value_parser!(u32).range(1..))]
    pub repeat: u32,
    /// Give up the complete suite after so many offers
    #[arg(long, value_name = "N", default_value_t = conformance::MOST_OFFERS)]
    pub max_offers: u64,
    /// Make so many random runs in place of the complete suite
    #[arg(long, value_name = "RUNS", requires = "run", conflicts_with = "extra_states", value_parser = clap::value_parser!(u64).range(1..))]
    pub random: Option<u64>,
    /// For random runs
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// The most events in a random run
    #[arg(long, value_name = "N", default_value_t = conformance::LENGTH, value_parser = clap::value_parser!(u64).range(1..))]
    pub length: u64,
    /// End the program if one answer takes longer [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub reply_timeout: Option<Duration>,
    #[command(flatten)]
    pub reporting: Reporting,
}

#[derive(Args)]
pub struct Reporting {
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Write a further report, such as junit=results.xml
    #[arg(long = "report", value_name = "FORMAT=FILE", value_parser = report)]
    pub reports: Vec<(Format, PathBuf)>,
    /// Fail an assertion that passes with a warning
    #[arg(long)]
    pub deny_warnings: bool,
    /// Say where the time went: in which phases, and on which definitions and components
    #[arg(long)]
    pub profile: bool,
}

#[derive(Args)]
#[command(next_help_heading = "For occam")]
pub struct Occam {
    /// Keep this variable in the model
    #[arg(long, value_name = "VAR")]
    pub track: Vec<String>,
    /// Look here too for what #INCLUDE and #USE name
    #[arg(long, short = 'I', value_name = "DIR")]
    pub include: Vec<PathBuf>,
    /// A script with stand-ins for library PROCs whose source is missing
    #[arg(long, value_name = "FILE.csp")]
    pub stand_ins: Option<PathBuf>,
}

#[derive(Args)]
pub struct Deadlock {
    pub file: PathBuf,
    /// For an occam program, by default the last PROC
    pub process: Option<String>,
    #[command(flatten)]
    pub reporting: Reporting,
    /// Ask instead whether some components can be stuck for ever while others go on
    #[arg(long, conflicts_with_all = ["livelock", "vital", "abstractions"])]
    pub partial: bool,
    /// Ask instead whether hidden events can run for ever
    #[arg(long, conflicts_with_all = ["vital", "abstractions", "rule"])]
    pub livelock: bool,
    /// Give one verdict for every value of a constant from that one up
    #[arg(long, value_name = "'N>=2'")]
    pub for_all: Option<crate::engines::local::Sizes>,
    /// Never search the whole network: answer `unknown` instead
    #[arg(long)]
    pub local_only: bool,
    /// Use only this method
    #[arg(long, value_name = "NAME", value_parser = method())]
    pub rule: Option<Method>,
    /// Check instead that the readers of these events are ready whenever only inputs can happen
    #[arg(long, value_name = "SET")]
    pub vital: Option<String>,
    /// The events that the environment may withhold [default: the vital ones]
    #[arg(long, value_name = "SET", requires = "vital")]
    pub inputs: Option<String>,
    /// Check that each matching part refines its template, and analyse the templates
    #[arg(long = "abstract", value_name = "NODE(i) = TEMPLATE")]
    pub abstractions: Vec<String>,
    /// Draw the communication graph, as SVG or DOT by the file's ending
    #[arg(long, value_name = "FILE", value_parser = picture)]
    pub graph: Option<PathBuf>,
    /// Draw who waits for whom in a deadlock, likewise
    #[arg(long, value_name = "FILE", value_parser = picture)]
    pub wait_graph: Option<PathBuf>,
    #[command(flatten)]
    pub occam: Occam,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Junit,
    Sarif,
    Html,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum GraphFormat {
    #[default]
    Aut,
    Dot,
    Svg,
}

impl Occam {
    pub fn options(&self) -> occam::Options {
        occam::Options {
            track: self.track.clone(),
            search_path: self.include.clone(),
            stand_ins: self.stand_ins.clone(),
            ..Default::default()
        }
    }
}

impl Command {
    /// Whether all ranks of a cluster take part.
    pub fn has_jobs(&self) -> bool {
        matches!(
            self,
            Command::Check(_)
                | Command::Deadlock(_)
                | Command::Suite { .. }
                | Command::Bounds { .. }
                | Command::Count { .. }
                | Command::Monitor { .. }
                | Command::Test(Test { run: Some(_), .. })
        )
    }
}

impl Arguments {
    /// The files that the command is told to read, and those that it is told to write.
    pub fn files(&self) -> (Vec<&Path>, Vec<&Path>) {
        let (inputs, reporting): (Vec<&PathBuf>, _) = match &self.command {
            Command::Check(check) => (check.files.iter().collect(), Some(&check.reporting)),
            Command::Deadlock(deadlock) => (vec![&deadlock.file], Some(&deadlock.reporting)),
            Command::Suite { files, reporting, .. } | Command::Typecheck { files, reporting } => {
                (files.iter().collect(), Some(reporting))
            }
            Command::Bounds { file, reporting, .. } | Command::Count { file, reporting, .. } => {
                (vec![file], Some(reporting))
            }
            Command::Test(test) => (vec![&test.file], Some(&test.reporting)),
            Command::Monitor { file, log, reporting, .. } => (vec![file, log], Some(reporting)),
            Command::Compare { specification, implementation, reporting, .. } => {
                (vec![specification, implementation], Some(reporting))
            }
            Command::Explore { file, .. }
            | Command::Translate { file, .. }
            | Command::Eval { file, .. }
            | Command::Lts { file, .. }
            | Command::Minimise { file, .. } => (vec![file], None),
            Command::Refines
            | Command::Templates { .. }
            | Command::Schema
            | Command::Lsp { .. }
            | Command::Completions { .. } => (Vec::new(), None),
        };
        let mut outputs: Vec<&PathBuf> = self.output.iter().collect();
        outputs.extend(reporting.iter().flat_map(|reporting| &reporting.reports).map(|report| &report.1));
        if let Command::Deadlock(deadlock) = &self.command {
            outputs.extend(deadlock.graph.iter().chain(&deadlock.wait_graph));
        }
        (
            inputs.into_iter().map(PathBuf::as_path).collect(),
            outputs.into_iter().map(PathBuf::as_path).collect(),
        )
    }

    /// For one of so many processes on the machine.
    pub fn limits(&self, processes: usize) -> Limits {
        let usual = Limits::of_machine().shared_among(processes);
        Limits {
            time: self.timeout,
            states: self.max_states,
            memory: self.max_memory.or(usual.memory),
            threads: self.threads.map(usize::from).or(usual.threads),
            canceller: None,
        }
    }
}

fn definition(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().to_owned(), value.to_owned()))
        .ok_or("expected NAME=VALUE")
}

fn report(text: &str) -> Result<(Format, PathBuf), &'static str> {
    text.split_once('=')
        .filter(|parts| !parts.1.is_empty())
        .and_then(|(format, path)| Some((Format::from_str(format, true).ok()?, PathBuf::from(path))))
        .ok_or("expected FORMAT=FILE, where FORMAT is text, json, junit, sarif or html")
}

fn label(text: &str) -> Result<String, &'static str> {
    let is_writable = !text.is_empty() && !text.contains(['"', '\n']);
    is_writable.then(|| text.to_owned()).ok_or("expected a label without quotes")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("expected a number of seconds")
}

fn size(text: &str) -> Result<u64, &'static str> {
    text.parse().map(|size: bytesize::ByteSize| size.0).map_err(|_| "expected a size such as 512MiB or 4GB")
}

fn compression() -> impl TypedValueParser<Value = Compression> {
    PossibleValuesParser::new(Compression::NAMES.map(|entry| entry.0))
        .try_map(|name| Compression::named(&name).ok_or("no such compression"))
}

fn model() -> impl TypedValueParser<Value = Model> {
    PossibleValuesParser::new(Model::ALL.map(Model::letters))
        .try_map(|name| Model::ALL.into_iter().find(|model| model.letters() == name).ok_or("no such model"))
}

fn method() -> impl TypedValueParser<Value = Method> {
    PossibleValuesParser::new(Method::NAMES.map(|entry| entry.0))
        .try_map(|name| Method::named(&name).ok_or("no such rule"))
}

fn picture(text: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(text))
        .filter(|path| path.extension().is_some_and(|ending| ending == "svg" || ending == "dot"))
        .ok_or("expected a name that ends in .svg or .dot")
}
