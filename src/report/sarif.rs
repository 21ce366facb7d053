//! SARIF 2.1.0, for code scanning: a result for each finding.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::findings::{self, Finding};
use super::{FileReport, Status};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

const RULES: [(&str, &str); 4] = [
    ("fail", "An assertion fails"),
    ("unknown", "An assertion has no verdict"),
    ("error", "A script has an error"),
    ("warning", "A pass may mean little"),
];

fn uri(path: &str) -> String {
    let slashed = path.replace(std::path::MAIN_SEPARATOR, "/");
    let encoded = utf8_percent_encode(slashed.trim_start_matches("./"), ESCAPED).to_string();
    if Path::new(path).is_absolute() {
        format!("file:///{}", encoded.trim_start_matches('/'))
    } else {
        encoded
    }
}

fn result(finding: Finding) -> Value {
    // Brackets would make a link of a script's text.
    let text = format!("{}\n{}", finding.title, finding.message).replace("](", "] (");
    json!({
        "ruleId": finding.status.map_or("warning", Status::word),
        "level": if matches!(finding.status, Some(Status::Fail | Status::Error)) { "error" } else { "warning" },
        "message": { "text": text },
        "locations": [{ "physicalLocation": {
            "artifactLocation": { "uri": uri(&finding.path) },
            "region": { "startLine": finding.line },
        } }],
    })
}

pub fn document(files: &[FileReport]) -> Value {
    let rules = RULES.map(|(id, text)| json!({ "id": id, "shortDescription": { "text": text } }));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "cspcheck", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "results": findings::all(files).into_iter().map(result).collect::<Value>(),
        }],
    })
}
