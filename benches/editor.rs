//! The time from an edit to its diagnostics: `cargo bench --bench editor -- FILE...`.

#[path = "../tests/lsp/client.rs"]
mod client;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use client::Client;
use serde_json::json;

const EDITS: usize = 20;

fn main() -> io::Result<()> {
    let mut paths =
        Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench").map(PathBuf::from));
    paths.extend(paths.is_empty().then(|| "csp_models/case_studies/pacemaker.csp".into()));
    for path in paths {
        let path = path.canonicalize()?;
        let text = String::from_utf8_lossy(&std::fs::read(&path)?).into_owned();
        let mut client = Client::start(&path.with_file_name(""), json!({}));
        client.open(&path, &text);
        let mut times = Vec::new();
        for edit in 0..EDITS {
            // Every other text has a syntax error.
            let change = json!({ "text": format!("{text}\nEdited{edit} = {}\n", ["1", "1 +"][edit % 2]) });
            let started = Instant::now();
            client.change(&path, change);
            times.push(started.elapsed());
        }
        times.sort();
        let (median, longest, lines) = (times[EDITS / 2], times[EDITS - 1], text.lines().count());
        writeln!(
            io::stdout(),
            "{median:>8.1?} median {longest:>8.1?} longest {lines:>7} lines  {}",
            path.display()
        )?;
    }
    Ok(())
}
