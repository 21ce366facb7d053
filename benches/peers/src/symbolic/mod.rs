//! Counting reachable states with decision diagrams, against MERC and OxiDD. Each tool runs in a process of
//! its own, because neither peer can be stopped midway, and each pays for starting and for reading the net.

mod merc;
mod models;
mod net;
mod oxidd;
mod run;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use super::{CSPCHECK, Outcome};
use net::Net;
use run::Run;

/// The hidden subcommand that runs one peer on one net.
pub const CHILD: &str = "symbolic-child";

/// Both libraries recurse along the diagram.
const STACK_BYTES: usize = 1 << 30;

pub fn child(peer: &str, file: &str) -> Outcome<()> {
    let count = match peer {
        "merc" => merc::count,
        "oxidd" => oxidd::count,
        _ => return Err(format!("no peer is called `{peer}`").into()),
    };
    let net = Net::read(Path::new(file))?;
    let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || count(&net))?;
    println!("{}", worker.join().map_err(|_| "the peer panicked")??);
    Ok(())
}

fn peer(name: &str, file: &Path, limit: Duration) -> Outcome<Run> {
    let mut command = Command::new(env::current_exe()?);
    Ok(Run::of(command.args([CHILD, name]).arg(file), limit, |output| Some(output.trim().to_owned())))
}

fn ours(file: &Path, limit: Duration) -> Run {
    let mut command = Command::new(CSPCHECK);
    command.arg("count").arg(file).args(["SYSTEM", "--format", "json", "--threads", "1"]);
    command.args(["--engine", "symbolic", "--timeout", &limit.as_secs_f64().ceil().to_string()]);
    Run::of(&mut command, limit, |output| {
        let report: serde_json::Value = serde_json::from_str(output).ok()?;
        Some(report["files"][0]["count"]["states"].as_str()?.to_owned())
    })
}

/// MERC counts in a `usize`, which wraps in a release build.
fn wrapped(count: &str) -> usize {
    count.bytes().fold(0, |sum, digit| sum.wrapping_mul(10).wrapping_add(usize::from(digit - b'0')))
}

fn abbreviated(count: &str) -> String {
    match count.len() {
        ..=12 => count.to_owned(),
        digits => format!("{}.{}e{}", &count[..1], &count[1..3], digits - 1),
    }
}

/// Prints the net's line, and tells whether the counts agree.
fn race(file: &Path, limit: Duration) -> Outcome<bool> {
    let name = file.file_stem().unwrap_or_default().to_string_lossy();
    let (ours, merc, oxidd) = (ours(file, limit), peer("merc", file, limit)?, peer("oxidd", file, limit)?);
    let exact = oxidd.count().or(ours.count());
    let states = exact.map_or("?".to_owned(), abbreviated);
    println!("{name:32} {states:>12} states  cspcheck {ours:>9}  MERC {merc:>9}  OxiDD {oxidd:>9}");
    let runs = [("cspcheck", &ours), ("MERC", &merc), ("OxiDD", &oxidd)];
    let agree = exact.is_none_or(|exact| {
        ours.count().is_none_or(|count| count == exact)
            && merc.count().is_none_or(|count| wrapped(count) == wrapped(exact))
    });
    for (tool, run) in runs {
        match run {
            Run::Failed(reason) => eprintln!("  {tool}: {reason}"),
            Run::Counted { states, .. } if !agree => eprintln!("  {tool} counts {states}"),
            _ => {}
        }
    }
    Ok(agree)
}

/// Without `files`, it compares on generated models.
pub fn compare(seconds: &str, files: &[String]) -> Outcome<()> {
    let limit = seconds.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let limit = limit.filter(|limit| !limit.is_zero()).ok_or("SECONDS must be a positive number")?;
    let folder = tempfile::tempdir()?;
    let mut files: Vec<PathBuf> = files.iter().map(PathBuf::from).collect();
    if files.is_empty() {
        for (name, text) in models::all() {
            let file = folder.path().join(name).with_extension("csp");
            fs::write(&file, text)?;
            files.push(file);
        }
    }
    // A file that the peers cannot read must not look like a defeat for them.
    for file in &files {
        Net::read(file)?;
    }
    let mut disputed = 0;
    for file in &files {
        disputed += usize::from(!race(file, limit)?);
    }
    if disputed == 0 { Ok(()) } else { Err(format!("the counts differ on {disputed} of the nets").into()) }
}
