//! GitHub's workflow commands, which put findings beside the lines that they concern.

use super::{FileReport, Status, findings};

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

pub fn annotations(files: &[FileReport]) -> String {
    let workspace = std::env::var_os("GITHUB_WORKSPACE").unwrap_or_default();
    let command = |finding: findings::Finding| {
        let level = if finding.status.is_none() { "warning" } else { "error" };
        // GitHub knows files by their paths from the top of the repository.
        let whole = std::fs::canonicalize(&finding.path).ok().filter(|_| !workspace.is_empty());
        let path = whole
            .as_ref()
            .and_then(|whole| whole.strip_prefix(&workspace).ok()?.to_str())
            .unwrap_or(&finding.path);
        let title = format!("{} {}", finding.status.map_or("warning", Status::word), finding.title);
        format!(
            "::{level} file={},line={},title={}::{}\n",
            property(path),
            finding.line,
            property(&title),
            data(&finding.message)
        )
    };
    findings::all(files).into_iter().map(command).collect()
}

/// Text for the log, in which nothing from a script reads as a command.
pub fn defused(text: &str) -> String {
    let line =
        |line: &str| if line.trim_start().starts_with("::") { format!("|{line}") } else { line.to_owned() };
    text.split_inclusive('\n').map(line).collect::<String>().replace("##[", "## [")
}
