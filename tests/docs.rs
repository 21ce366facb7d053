//! The sessions in the docs work word for word. In their output, `…` stands for any text. A block whose first line is a
//! comment with the name of a file is that file.
#![cfg(unix)]

mod common;

use std::path::Path;

use common::{Folder, finish};

fn is_like(pattern: &str, text: &str) -> bool {
    let pieces: Vec<&str> =
        pattern.split('…').map(|piece| piece.strip_suffix('\n').unwrap_or(piece)).collect();
    let after = |rest: &'_ str, piece: &&str| rest.find(piece).map(|start| start + piece.len());
    let mut rest = text.trim_end();
    text.starts_with(pieces[0])
        && pieces.iter().all(|piece| after(rest, piece).map(|end| rest = &rest[end..]).is_some())
        && (rest.is_empty() || pattern.trim_end().ends_with('…'))
}

/// Gives the number of commands.
fn follow(page: &str, folder: &Folder) -> usize {
    let mut commands = 0;
    let binaries = Path::new(env!("CARGO_BIN_EXE_cspcheck")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    for block in page.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        if language != "console" {
            if let ["--" | "//" | "#", name, ..] = Vec::from_iter(text.split_whitespace().take(2))[..] {
                folder.write(name, text);
            }
            continue;
        }
        let (typed, shown): (Vec<&str>, Vec<&str>) =
            text.split_inclusive('\n').partition(|line| line.starts_with("$ "));
        let script: String = typed.iter().map(|line| &line[2..]).collect();
        let mut shell = assert_cmd::Command::new("sh");
        let ran = finish(
            shell
                .args(["-c", &script])
                .current_dir(folder.path())
                .env("PATH", &path)
                .env_remove("GITHUB_ACTIONS"),
        );
        assert!(is_like(&shown.concat(), &ran.out) && ran.err.is_empty(), "{script}{}{}", ran.out, ran.err);
        commands += typed.len();
    }
    commands
}

#[test]
fn tutorial() {
    let folder = Folder::with(&[]);
    assert_eq!(follow(include_str!("../docs/tutorial.md"), &folder), 8);
    assert!(
        folder.read("results.xml").contains(r#"tests="5" "#)
            && folder.read("report.html").contains("link is a buffer")
    );
}

#[test]
fn other_pages() {
    let pages = [
        include_str!("../docs/cache.md"),
        include_str!("../docs/modules.md"),
        include_str!("../docs/monitoring.md"),
        include_str!("../docs/tasks.md"),
        include_str!("../docs/temporal.md"),
    ];
    for page in pages {
        assert!(follow(page, &Folder::with(&[])) > 0);
    }
}

#[test]
#[ignore = "needs Python; .ci/adapters runs it"]
fn testing() {
    let folder = Folder::with(&[("cspcheck_adapter.py", include_str!("../adapters/cspcheck_adapter.py"))]);
    assert_eq!(follow(include_str!("../docs/testing.md"), &folder), 3);
}
