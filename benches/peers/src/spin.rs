//! Exhaustive search, against Spin's fastest exact settings. It needs `spin` and `gcc`.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{Outcome, cspcheck, timed};

const GCC: [&str; 7] =
    ["-O2", "-w", "-DSAFETY", "-DNOREDUCE", "-DNOFAIR", "-DNOBOUNDCHECK", "-DMEMLIM=16000"];

fn spin(models: &str, row: &[&str], threads: &str) -> Outcome<f64> {
    let &[family, _, size, states, _, hash_bits, depth] = row else { return Err("a malformed row".into()) };
    let (mode, flag) = match (threads, depth) {
        ("1", "bfs") => (Some("-DBFS"), None),
        ("1", _) => (None, Some(format!("-m{depth}"))),
        _ => (Some("-DBFS_PAR"), Some(format!("-u{threads}"))),
    };
    let folder = tempfile::tempdir()?;
    let model = Path::new(models).join(family).with_extension("pml").canonicalize()?;
    timed(Command::new("spin").arg(format!("-DN={size}")).arg("-a").arg(model).current_dir(&folder))?;
    timed(Command::new("gcc").args(GCC).args(mode).args(["-o", "pan", "pan.c"]).current_dir(&folder))?;
    let mut pan = Command::new(folder.path().join("pan"));
    pan.env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=8388608");
    let (seconds, output) =
        timed(pan.args(["-n", &format!("-w{hash_bits}")]).args(flag).current_dir(&folder))?;
    let stored = output
        .lines()
        .rev()
        .find_map(|line| line.split_once(" states, stored")?.0.trim().parse::<f64>().ok());
    if (stored.unwrap_or(0.0) / states.parse::<f64>()? - 1.0).abs() > 0.01 {
        return Err(format!("Spin did not explore the {states} states of {family}").into());
    }
    Ok(seconds)
}

/// `models` is a folder of twins in CSPm and Promela, with their `sizes.tsv`.
pub fn compare(size: &str, threads: &str, models: &str) -> Outcome<()> {
    let table = fs::read_to_string(format!("{models}/sizes.tsv"))?;
    let mut ratios = Vec::new();
    for row in table.lines().map(|row| row.split('\t').collect::<Vec<_>>()).filter(|row| row[1] == size) {
        let (model, define) = (format!("{models}/{}.csp", row[0]), format!("N={}", row[2]));
        let (ours, report) = cspcheck(&[
            "check",
            &model,
            "-D",
            &define,
            "--no-reduce",
            "--threads",
            threads,
            "--format",
            "json",
        ])?;
        if !report.contains(&format!("\"states\":{},", row[3])) {
            return Err(format!("cspcheck did not explore the {} states of {}", row[3], row[0]).into());
        }
        // Spin's parallel mode is not always its faster one.
        let theirs = spin(models, &row, "1")?.min(if threads == "1" {
            f64::INFINITY
        } else {
            spin(models, &row, threads)?
        });
        println!(
            "{:8} {:>9} states  cspcheck {ours:6.2} s  Spin {theirs:6.2} s  {:.1}x",
            row[0],
            row[3],
            theirs / ours
        );
        ratios.push(theirs / ours);
    }
    println!("geometric mean {:.1}x", ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64));
    Ok(())
}
