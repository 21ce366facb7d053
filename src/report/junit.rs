//! JUnit XML: a test suite for each file, and a test case for each assertion.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::text::{Text, plain};
use super::{Checked, FileReport, Status, findings};

/// XML forbids these two, besides control characters.
fn legal(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn trouble(kind: NonSuccessKind, word: &str, details: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status
        .set_type(word)
        .set_message(legal(details.lines().next().unwrap_or(word)))
        .set_description(legal(details));
    status
}

fn case(checked: &Checked, file: &FileReport) -> TestCase {
    let details = Text { colour: false }.judgement(checked, file);
    let status = match checked.status() {
        None => TestCaseStatus::skipped(),
        Some(Status::Pass) => TestCaseStatus::success(),
        Some(Status::Fail) => trouble(NonSuccessKind::Failure, "fail", &details),
        Some(status) => trouble(NonSuccessKind::Error, status.word(), &details),
    };
    let mut case = TestCase::new(legal(&plain(&format!("{}. {}", checked.index, checked.text))), status);
    case.set_classname(legal(&file.title()))
        .set_time(checked.outcome.as_ref().map(|outcome| outcome.elapsed).unwrap_or_default());
    let (path, line) = findings::place(checked, file);
    let passing = if checked.status() == Some(Status::Pass) { details.as_str() } else { "" };
    case.set_system_out(legal(format!("{path}:{line}\n{passing}").trim_end()));
    case
}

pub fn document(files: &[FileReport]) -> Report {
    let mut report = Report::new("cspcheck");
    for file in files {
        let mut suite = TestSuite::new(legal(&file.title()));
        if !file.errors.is_empty() {
            let mut case = TestCase::new(
                "loading",
                trouble(NonSuccessKind::Error, "error", &Text { colour: false }.diagnostics(file)),
            );
            case.set_classname(legal(&file.title()));
            suite.add_test_case(case);
        }
        suite.add_test_cases(file.assertions.iter().map(|checked| case(checked, file)));
        suite.set_time(suite.test_cases.iter().filter_map(|case| case.time).sum());
        report.add_test_suite(suite);
    }
    report
}
