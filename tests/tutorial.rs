//! The tutorial works word for word. In its output, `…` stands for any text.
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

#[test]
fn every_command_prints_what_the_tutorial_shows() {
    let folder = Folder::with(&[]);
    let mut commands = 0;
    let binaries = Path::new(env!("CARGO_BIN_EXE_cspcheck")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    for block in include_str!("../docs/tutorial.md").split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        if language != "console" {
            folder.write(text.split_whitespace().nth(1).unwrap(), text);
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
    assert_eq!(commands, 8);
    assert!(
        folder.read("results.xml").contains(r#"tests="5" "#)
            && folder.read("report.html").contains("link is a buffer")
    );
}
