//! Times cspcheck's release build beside other tools, in one run. From the project's root:
//!
//!     cargo build --release
//!     cargo run --release --manifest-path benches/peers/Cargo.toml -- spin [SIZE [THREADS [FOLDER]]]
//!     cargo run --release --manifest-path benches/peers/Cargo.toml -- merc [N]
//!     cargo run --release --manifest-path benches/peers/Cargo.toml -- symbolic [SECONDS [FILE.csp ...]]
//!
//! `FOLDER` is `benches/models` by default. The models with data are in `benches/models/data`.

mod merc;
mod spin;
mod symbolic;

use std::error::Error;
use std::process::Command;
use std::time::Instant;

type Outcome<T> = Result<T, Box<dyn Error>>;

const CSPCHECK: &str = "target/release/cspcheck";

/// The seconds that a command took, and what it printed.
fn timed(command: &mut Command) -> Outcome<(f64, String)> {
    let started = Instant::now();
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok((started.elapsed().as_secs_f64(), String::from_utf8(output.stdout)?))
}

fn cspcheck(arguments: &[&str]) -> Outcome<(f64, String)> {
    timed(Command::new(CSPCHECK).args(arguments))
}

fn main() -> Outcome<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let argument = |position: usize, default| arguments.get(position).map_or(default, String::as_str);
    match argument(0, "") {
        "spin" => spin::compare(argument(1, "medium"), argument(2, "1"), argument(3, "benches/models")),
        "merc" => merc::compare(argument(1, "13")),
        "symbolic" => symbolic::compare(argument(1, "10"), arguments.get(2..).unwrap_or_default()),
        symbolic::CHILD => symbolic::child(argument(1, ""), argument(2, "")),
        _ => Err(
            "expected `spin [SIZE [THREADS [FOLDER]]]`, `merc [N]` or `symbolic [SECONDS [FILE.csp ...]]`"
                .into(),
        ),
    }
}
