//! Finds the smallest value of a constant at which a script's assertions stop passing:
//!
//!     cargo run --example smallest_failure -- csp_models/networks/phils_asym_bad.csp N
#![expect(clippy::print_stdout, reason = "an example has no reports")]

use std::error::Error;
use std::time::Duration;

use cspcheck::{Options, Script, Verdict};

fn main() -> Result<(), Box<dyn Error>> {
    let (path, constant) =
        std::env::args().nth(1).zip(std::env::args().nth(2)).ok_or("expected FILE CONSTANT")?;
    let mut options = Options::default();
    options.timeout = Some(Duration::from_secs(10));
    for value in 2..=10 {
        options.defines = vec![(constant.clone(), value.to_string())];
        let outcomes = Script::load(&path, &options)?.check();
        if let Some(outcome) = outcomes.iter().find(|outcome| outcome.verdict != Verdict::Pass) {
            println!("With {constant} = {value}:\n{outcome}");
            return Ok(());
        }
    }
    println!("All pass from 2 to 10.");
    Ok(())
}
