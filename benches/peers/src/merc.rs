//! Minimisation and comparison of Aldebaran files, against MERC. Both read the files; only cspcheck also
//! pays for starting a process and writing its result.

use std::fs::{self, File};
use std::time::Instant;

use merc_lts::{LTS, read_mcrl2_aut};
use merc_reduction::{Equivalence, reduce_lts};
use merc_refinement::{ExplorationStrategy, RefinementType, refines};
use merc_utilities::Timing;

use super::{Outcome, cspcheck};

/// The fastest of these many runs counts.
const RUNS: usize = 2;

/// `theirs` is run both with and without MERC's preprocessing.
fn race(name: &str, ours: &[&str], theirs: impl Fn(bool) -> Outcome<()>) -> Outcome<()> {
    let (mut our_best, mut their_best) = (f64::INFINITY, f64::INFINITY);
    for run in 0..2 * RUNS {
        our_best = our_best.min(cspcheck(ours)?.0);
        let started = Instant::now();
        theirs(run % 2 == 0)?;
        their_best = their_best.min(started.elapsed().as_secs_f64());
    }
    println!("{name:8} cspcheck {our_best:5.2} s  MERC {their_best:5.2} s  {:.1}x", their_best / our_best);
    Ok(())
}

pub fn compare(size: &str) -> Outcome<()> {
    let folder = tempfile::tempdir()?;
    let [chain, buffer, result] = ["chain.aut", "buffer.aut", "result.aut"]
        .map(|name| folder.path().join(name).to_string_lossy().into_owned());
    for (process, file) in [("CHAIN", &chain), ("BUFFER(<>)", &buffer)] {
        cspcheck(&[
            "lts",
            "benches/models/buffers.csp",
            process,
            "-D",
            &format!("N={size}"),
            "--output",
            file,
        ])?;
    }
    let read = |path: &str| -> Outcome<_> {
        Ok(read_mcrl2_aut(File::open(path)?).map_err(|error| error.to_string())?)
    };
    for (name, equivalence) in [("sbisim", Equivalence::StrongBisim), ("bbisim", Equivalence::BranchingBisim)]
    {
        let states = std::cell::Cell::new(0);
        race(name, &["minimise", &chain, "--compress", name, "--output", &result], |preprocess| {
            states.set(reduce_lts(read(&chain)?, equivalence, preprocess, &Timing::new()).num_of_states());
            Ok(())
        })?;
        if !fs::read_to_string(&result)?
            .lines()
            .next()
            .is_some_and(|header| header.ends_with(&format!(",{})", states.get())))
        {
            return Err(format!("the two results of {name} differ in size").into());
        }
    }
    for (name, refinement) in [("T", RefinementType::Weaktrace), ("FD", RefinementType::FailuresDivergences)]
    {
        race(name, &["compare", &buffer, &chain, "--model", name], |preprocess| {
            let strategy = ExplorationStrategy::BFS;
            let (holds, _) = refines(
                read(&chain)?,
                read(&buffer)?,
                refinement,
                strategy,
                // Without it, MERC takes many minutes in this model.
                preprocess || name == "FD",
                false,
                &mut Timing::new(),
            );
            if holds { Ok(()) } else { Err("MERC finds that the refinement fails".into()) }
        })?;
    }
    Ok(())
}
