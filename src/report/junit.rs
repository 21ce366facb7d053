//! JUnit XML, within Jenkins's schema: a test suite for each file, and a test case for each assertion.

use std::time::Duration;

use super::text::{Text, plain};
use super::{Checked, FileReport, Status, findings};
use crate::markup::escape;

struct Case {
    name: String,
    /// `None` if it was only listed.
    status: Option<Status>,
    time: Duration,
    details: String,
    place: String,
}

fn cases(file: &FileReport) -> Vec<Case> {
    let text = Text { colour: false };
    let case = |checked: &Checked| {
        let (path, line) = findings::place(checked, file);
        Case {
            name: format!("{}. {}", checked.index, checked.text),
            status: checked.status(),
            time: checked.outcome.as_ref().map(|outcome| outcome.elapsed).unwrap_or_default(),
            details: text.judgement(checked, file),
            place: format!("{path}:{line}"),
        }
    };
    let loading = (!file.errors.is_empty()).then(|| Case {
        name: "loading".to_owned(),
        status: Some(Status::Error),
        time: Duration::ZERO,
        details: text.diagnostics(file),
        place: file.path.clone(),
    });
    loading.into_iter().chain(file.assertions.iter().map(case)).collect()
}

fn totals<'c>(cases: impl Iterator<Item = &'c Case> + Clone) -> String {
    let count = |status| cases.clone().filter(|case| case.status == Some(status)).count();
    let failures = count(Status::Fail);
    let errors = count(Status::Error) + count(Status::Unknown);
    let tests = cases.clone().count();
    let time = cases.map(|case| case.time).sum::<Duration>().as_secs_f64();
    format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" time="{time:.3}""#)
}

fn element(case: &Case, class: &str) -> String {
    let details = escape(case.details.trim_end());
    let message = escape(case.details.lines().next().unwrap_or_default());
    let (result, remarks) = match case.status {
        None => ("<skipped/>".to_owned(), ""),
        Some(Status::Pass) => (String::new(), details.as_str()),
        Some(status) => {
            let tag = if status == Status::Fail { "failure" } else { "error" };
            (format!(r#"<{tag} type="{}" message="{message}">{details}</{tag}>"#, status.word()), "")
        }
    };
    let name = escape(&plain(&case.name));
    let time = case.time.as_secs_f64();
    let place = escape(&case.place);
    format!(
        "    <testcase name=\"{name}\" classname=\"{class}\" time=\"{time:.3}\">{result}<system-out>{place}\n{remarks}</system-out></testcase>\n"
    )
}

pub fn document(files: &[FileReport]) -> String {
    let all: Vec<Vec<Case>> = files.iter().map(cases).collect();
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"cspcheck\" {}>\n",
        totals(all.iter().flatten())
    );
    for (file, cases) in files.iter().zip(&all) {
        let title = escape(&plain(&file.title()));
        let skipped = cases.iter().filter(|case| case.status.is_none()).count();
        xml += &format!("  <testsuite name=\"{title}\" {} skipped=\"{skipped}\">\n", totals(cases.iter()));
        xml.extend(cases.iter().map(|case| element(case, &title)));
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}
