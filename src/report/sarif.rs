//! SARIF 2.1.0, for code scanning: a result for each finding.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::findings::{self, Finding};
use super::{FileReport, Status};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Each with a short description, a full one, and what to do.
const RULES: [[&str; 4]; 4] = [
    [
        "fail",
        "An assertion fails",
        "An assertion does not hold, or its verdict is not the one that its suite expects.",
        "The message has a counterexample. `cspcheck explore FILE --counterexample N` steps through it.",
    ],
    [
        "unknown",
        "An assertion has no verdict",
        "A limit was reached, or the methods that were allowed do not settle the assertion.",
        "Raise the limit that the message names, or check a smaller instance with --define.",
    ],
    [
        "error",
        "A script has an error",
        "A script does not load, or a process runs into an error while it is checked.",
        "Correct the script at the place that the message shows.",
    ],
    [
        "warning",
        "A pass may mean little",
        "An assertion holds, but perhaps not for the reason that its author meant.",
        "Look for an event that never happens, or a formula that needs parentheses.",
    ],
];

/// Code scanning looks a path up from the root of the repository. Outside one, the working directory stands in.
fn root() -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?.canonicalize().ok()?;
    let repository = here.ancestors().find(|folder| folder.join(".git").exists());
    Some(repository.unwrap_or(&here).to_owned())
}

fn uri(path: &str, root: Option<&Path>) -> String {
    let whole = Path::new(path).canonicalize().unwrap_or_else(|_| PathBuf::from(path));
    let shortest = root.and_then(|root| whole.strip_prefix(root).ok()).unwrap_or(&whole);
    let slashed = shortest.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    let encoded = utf8_percent_encode(slashed.trim_start_matches("./"), ESCAPED).to_string();
    if shortest.is_absolute() { format!("file:///{}", encoded.trim_start_matches('/')) } else { encoded }
}

fn result(finding: Finding, root: Option<&Path>) -> Value {
    // Brackets would make a link of a script's text, and braces a placeholder.
    let text = format!("{}\n{}", finding.title, finding.message)
        .replace("](", "] (")
        .replace('{', "{{")
        .replace('}', "}}");
    let rule = finding.status.map_or("warning", Status::word);
    let uri = uri(&finding.path, root);
    // It leaves the line out, so that an alert outlives an edit above it. One script can have several errors.
    let detail =
        finding.message.lines().next().filter(|_| matches!(rule, "error" | "warning")).unwrap_or_default();
    let fingerprint = [rule, &uri, &finding.title, detail].concat().bytes().fold(0xcbf2_9ce4_8422_2325, fnv);
    json!({
        "ruleId": rule,
        "level": if matches!(finding.status, Some(Status::Fail | Status::Error)) { "error" } else { "warning" },
        "message": { "text": text },
        "locations": [{ "physicalLocation": {
            "artifactLocation": { "uri": uri },
            "region": { "startLine": finding.line, "startColumn": 1, "endLine": finding.line, "endColumn": finding.end_column },
        } }],
        "partialFingerprints": { "primaryLocationLineHash": format!("{fingerprint:016x}") },
    })
}

/// A hash that no new release of a library can change.
fn fnv(hash: u64, byte: u8) -> u64 {
    (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
}

pub fn document(files: &[FileReport]) -> Value {
    let rules = RULES.map(|[id, short, full, help]| {
        json!({
            "id": id,
            "shortDescription": { "text": short },
            "fullDescription": { "text": full },
            "help": { "text": help },
        })
    });
    let root = root();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "cspcheck", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "results": findings::all(files).into_iter().map(|finding| result(finding, root.as_deref())).collect::<Value>(),
        }],
    })
}
