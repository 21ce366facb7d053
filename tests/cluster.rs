//! `--checkpoint`, and with the feature `mpi`, `--cluster` under `mpirun`.
#![cfg(unix)]

mod common;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use common::{Folder, Ran};
use serde_json::Value;

const CSPCHECK: &str = env!("CARGO_BIN_EXE_cspcheck");

/// A refinement of tables, one of a process with data, and a deadlock that lies deep.
const MODEL: &str = "
N = 60
channel step : {0..2}
channel mark, halt
DIAL(i, n) = step.i -> DIAL(i, (n + 1) % N)
DIALS(a, b, c) = step.0 -> DIALS((a + 1) % N, b, c) [] step.1 -> DIALS(a, (b + 1) % N, c)
  [] step.2 -> DIALS(a, b, (c + 1) % N) [] a + b + c > 2 * N & mark -> TELL({(a, b)})
TELL(marks) = mark -> TELL(marks) [] step.0 -> DIALS(0, 0, 0)
UP(i, n) = n < N & step.i -> UP(i, n + 1)
assert RUN({| step |}) [FD= ||| i : {0..2} @ DIAL(i, 0)
assert RUN(Events) [T= DIALS(0, 0, 0)
assert ||| i : {0..2} @ UP(i, 0) :[deadlock free [F]]
";

const CHECK: [&str; 5] = ["check", "model.csp", "--no-reduce", "--format", "json"];
const SAVED: [&str; 2] = ["--checkpoint", "saved"];

fn assertions(ran: &Ran) -> Vec<Value> {
    let report: Value = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("no JSON: {}", ran.err));
    report["files"][0]["assertions"].as_array().unwrap().clone()
}

/// What must not depend on ranks or checkpoints.
fn results(ran: &Ran) -> (i32, Vec<[Value; 4]>) {
    let result =
        |it: &Value| ["verdict", "states", "transitions", "counterexample"].map(|key| it[key].clone());
    (ran.status, assertions(ran).iter().map(result).collect())
}

fn all_note(ran: &Ran, text: &str) -> bool {
    assertions(ran).iter().all(|assertion| assertion["notes"].to_string().contains(text))
}

fn files(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let all = glob::glob(&format!("{}/**/{pattern}", glob::Pattern::escape(folder.to_str().unwrap())));
    all.unwrap().flatten().filter(|path| path.is_file()).collect()
}

fn saved_bytes(folder: &Folder) -> u64 {
    files(folder.path(), "*.levels").iter().flat_map(|file| file.metadata()).map(|it| it.len()).sum()
}

/// Starts the command, and waits until it has saved so many more bytes or has ended. Then `kill` must end it.
fn interrupt(folder: &Folder, command: &mut Command, more: u64, kill: impl FnOnce(&mut std::process::Child)) {
    let goal = saved_bytes(folder) + more;
    let mut child =
        command.current_dir(folder.path()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while saved_bytes(folder) < goal && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
    kill(&mut child);
    child.wait().unwrap();
}

#[test]
fn a_search_that_is_killed_at_random_moments_ends_with_the_same_counts() {
    let folder = Folder::with(&[("model.csp", MODEL)]);
    let expected = results(&folder.run(&CHECK));
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..8 {
        let mut command = Command::new(CSPCHECK);
        command.args(CHECK).args(SAVED).args(["--threads", &random.u8(1..4).to_string()]);
        interrupt(&folder, &mut command, random.u64(1..600_000), |child| _ = child.kill());
    }
    let arguments = [&CHECK[..], &SAVED].concat();
    assert_eq!(results(&folder.run(&arguments)), expected);
    let again = folder.run(&arguments);
    assert_eq!(results(&again), expected);
    assert!(all_note(&again, "resumed from the checkpoint"), "{}", again.out);
}

#[test]
fn a_changed_include_and_a_damaged_or_later_manifest_are_named() {
    let folder =
        Folder::with(&[("model.csp", "include \"p.csp\"\nassert P [T= STOP"), ("p.csp", "P = STOP")]);
    let run = || folder.run(&["check", "model.csp", "--checkpoint", "saved"]);
    let is_refused = |text: &str| matches!(run(), Ran { status: 2, out, .. } if out.contains(text));
    assert_eq!(run().status, 0);
    folder.write("p.csp", "P = SKIP");
    assert!(is_refused("p.csp has changed since the checkpoint"));
    let manifest = &files(folder.path(), "manifest.json")[0];
    std::fs::write(manifest, r#"{"format": 2}"#).unwrap();
    assert!(is_refused("manifest.json has format 2"));
    std::fs::write(manifest, "{").unwrap();
    assert!(is_refused("manifest.json is damaged"));
}

/// If this fails, stored checkpoints would be searched again. See `docs/contributing.md`.
#[test]
fn a_checkpoint_of_format_1_is_read_whole() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/checkpoints/format-1");
    let folder = Folder::with(&[]);
    for file in files(&stored, "*") {
        let copy = folder.path().join(file.strip_prefix(&stored).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(file, copy).unwrap();
    }
    let before = saved_bytes(&folder);
    let resumed = folder.run(&[&CHECK[..], &SAVED].concat());
    assert!(all_note(&resumed, "resumed from the checkpoint"), "{}", resumed.out);
    assert_eq!(saved_bytes(&folder), before);
    assert_eq!(results(&resumed), results(&folder.run(&CHECK)));
}

#[cfg(not(feature = "mpi"))]
#[test]
fn a_build_without_mpi_says_how_to_get_one_with_it() {
    let ran = common::run(&["check", "-", "--cluster"], "");
    assert!(ran.status == 2 && ran.err.contains("--features mpi"), "{}", ran.err);
}

#[cfg(feature = "mpi")]
mod mpi {
    use super::*;

    /// Each rank writes its process number to a file, and gets the further arguments of its entry.
    fn mpirun(arguments: &[&str], ranks: &[&[&str]]) -> Command {
        let mut command = Command::new("mpirun");
        command.env_remove("GITHUB_ACTIONS").envs([
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
            ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
        ]);
        for (rank, own) in ranks.iter().enumerate() {
            command.args((rank > 0).then_some(":"));
            command.args(["-n", "1", "sh", "-c", &format!(r#"echo $$ > {rank}.pid; exec "$0" "$@""#)]);
            command.args([CSPCHECK, "--cluster"]).args(arguments).args(*own);
        }
        command
    }

    fn alike(ranks: usize) -> Vec<&'static [&'static str]> {
        vec![&[]; ranks]
    }

    fn run(folder: &Folder, arguments: &[&str], ranks: &[&[&str]]) -> Ran {
        let mut command = assert_cmd::Command::from_std(mpirun(arguments, ranks));
        common::finish(command.current_dir(folder.path()).timeout(Duration::from_secs(600)))
    }

    fn signal(folder: &Folder, name: &str, rank: usize) {
        let pid = folder.read(&format!("{rank}.pid"));
        Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).output().unwrap();
    }

    #[test]
    fn one_two_and_three_ranks_report_what_one_process_does() {
        let folder = Folder::with(&[("model.csp", MODEL)]);
        let expected = results(&folder.run(&CHECK));
        for ranks in 1..=3 {
            let ran = run(&folder, &[&CHECK[..], &["--threads", "2"]].concat(), &alike(ranks));
            assert_eq!(results(&ran), expected);
            assert_eq!(all_note(&ran, "ranks shared the search"), ranks > 1);
        }
    }

    #[test]
    fn a_suite_is_reported_once_with_what_ran_alone() {
        let script = "channel a\nP = a -> P\nassert P [T= P\nassert P [R= P";
        let folder =
            Folder::with(&[("p.csp", script), ("suite.yaml", "version: 1\nscripts:\n  - path: p.csp")]);
        let ran = run(&folder, &["suite", "suite.yaml"], &alike(2));
        assert_eq!(ran.status, 0, "{}{}", ran.out, ran.err);
        assert_eq!([" P [T= P", "on rank 0 alone"].map(|text| ran.out.matches(text).count()), [1, 1]);
    }

    #[test]
    fn a_rank_with_another_script_is_named() {
        let folder = Folder::with(&[("model.csp", MODEL)]);
        let ran = run(&folder, &CHECK, &[&[], &["-D", "N=61"]]);
        assert!(ran.status == 2 && ran.out.contains("rank 1 has another script"), "{}", ran.out);
    }

    /// No machine can finish it.
    const VAST: [&str; 4] = ["-D", "N=100000", "--only", "2"];

    #[test]
    fn the_limit_of_one_rank_is_the_cause_of_an_unknown_verdict() {
        let folder = Folder::with(&[("model.csp", MODEL)]);
        let ran = run(&folder, &[&CHECK[..], &VAST].concat(), &[&[], &[], &["--max-memory", "60MiB"]]);
        assert!(
            ran.status == 3 && ran.out.contains("on rank 2, the memory limit was reached"),
            "{}",
            ran.out
        );
    }

    fn signalled(name: &str, rank: usize) -> (Option<i32>, String) {
        let folder = Folder::with(&[("model.csp", MODEL)]);
        let mut command = mpirun(&[&CHECK[..], &VAST, &SAVED, &["-o", "report"]].concat(), &alike(3));
        let mut status = None;
        interrupt(&folder, &mut command, 1, |launcher| {
            signal(&folder, name, rank);
            status = launcher.wait().unwrap().code();
        });
        (status, std::fs::read_to_string(folder.path().join("report")).unwrap_or_default())
    }

    #[test]
    fn a_signal_to_one_rank_gives_an_unknown_verdict() {
        let (status, report) = signalled("TERM", 1);
        assert!(status == Some(3) && report.contains("on rank 1, the run was interrupted"), "{report}");
    }

    #[test]
    fn a_rank_that_dies_ends_the_job_with_a_failure() {
        for rank in [0, 2] {
            let (status, report) = signalled("KILL", rank);
            assert!(status != Some(0) && !report.contains(r#""pass""#), "{report}");
        }
    }

    #[test]
    fn a_search_goes_on_after_kills_on_any_number_of_ranks() {
        let folder = Folder::with(&[("model.csp", MODEL)]);
        let expected = results(&folder.run(&CHECK));
        let arguments = [&CHECK[..], &SAVED].concat();
        let mut random = fastrand::Rng::with_seed(2);
        for ranks in [3, 2, 1, 3, 2] {
            let more = random.u64(1..900_000);
            interrupt(&folder, &mut mpirun(&arguments, &alike(ranks)), more, |launcher| {
                if launcher.try_wait().unwrap().is_none() {
                    signal(&folder, "KILL", random.usize(..ranks));
                }
            });
        }
        let ran = run(&folder, &arguments, &alike(3));
        assert_eq!(results(&ran), expected);
        assert!(ran.out.contains("resumed from the checkpoint"));
        assert_eq!(results(&folder.run(&arguments)), expected);
    }
}
