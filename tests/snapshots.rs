//! What a user reads, beside the input that gives it. To add a case, put a file in a folder of `tests/scripts`
//! and run `cargo insta review`.
//!
//! A comment such as `-- $ cspcheck lts FILE P` names a command. Without any, the file's ending chooses one.
//! Files in `support` are only read by others.

mod common;

use std::path::Path;

use common::{command, finish};

/// What differs from one run or release to the next.
const FILTERS: [(&str, &str); 7] = [
    (r"\d+\.\d\d s(: [^)<]*)?([)<])", "… s$2"),
    (r#"time="[\d.]+""#, r#"time="…""#),
    (r#""seconds": ?[\d.e-]+"#, r#""seconds": …"#),
    (r#"(?s)"phases": ?\{.*?\}"#, r#""phases": …"#),
    (r"(?s)<style>.*?</style>", "<style>…</style>"),
    (r"(?s)<script>.*?</script>", "<script>…</script>"),
    (env!("CARGO_PKG_VERSION"), "…"),
];

fn commands(path: &Path, text: &str) -> Vec<String> {
    let comments =
        text.lines().filter_map(|line| ["-- ", "# ", "// "].iter().find_map(|mark| line.strip_prefix(mark)));
    let mut commands: Vec<String> =
        comments.filter_map(|comment| comment.strip_prefix("$ cspcheck ")).map(str::to_owned).collect();
    if commands.is_empty() {
        let usual = match path.extension().unwrap().to_str() {
            Some("occ") => "deadlock",
            Some("yaml") => "suite",
            _ => "check",
        };
        commands.push(format!("{usual} {}", path.file_name().unwrap().display()));
    }
    commands
}

#[test]
fn scripts() {
    let mut settings = insta::Settings::clone_current();
    for (pattern, replacement) in FILTERS {
        settings.add_filter(pattern, replacement);
    }
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| {
        insta::glob!("scripts/*/*.{csp,occ,tasks,yaml}", |path| {
            let folder = path.parent().unwrap();
            if folder.ends_with("support") {
                return;
            }
            let mut transcript = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
            for line in commands(path, &transcript) {
                let ran = finish(command().current_dir(folder).args(shlex::split(&line).unwrap()));
                transcript +=
                    &format!("\n$ cspcheck {line}\n{}{}exit status {}\n", ran.out, ran.err, ran.status);
            }
            insta::assert_snapshot!(transcript);
        });
    });
}
