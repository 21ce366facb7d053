//! JUnit XML, within Jenkins's schema: a test suite for each file, and a test case for each assertion.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::text::Text;
use super::{FileReport, Status, findings};
use crate::markup::{plain, printable};

const PLAIN: Text = Text { colour: false };

/// The library drops control characters, tabs among them.
fn kept(text: &str) -> String {
    printable(text).replace('\t', " ")
}

/// It has no status if it was only listed.
fn case(name: &str, status: Option<Status>, time: Duration, details: &str, place: &str) -> TestCase {
    let details = details.trim_end();
    let mut remarks = "";
    let result = match status {
        None => TestCaseStatus::skipped(),
        Some(Status::Pass) => {
            remarks = details;
            TestCaseStatus::success()
        }
        Some(status) => {
            let kind = if status == Status::Fail { NonSuccessKind::Failure } else { NonSuccessKind::Error };
            let mut result = TestCaseStatus::non_success(kind);
            result.set_type(status.word());
            result.set_message(kept(details.lines().next().unwrap_or_default()));
            result.set_description(kept(details));
            result
        }
    };
    let mut case = TestCase::new(kept(&plain(name)), result);
    case.set_time(time).set_system_out(kept(&format!("{place}\n{remarks}")));
    case
}

fn suite(file: &FileReport) -> TestSuite {
    let mut cases = Vec::new();
    if !file.errors.is_empty() {
        cases.push(case(
            "loading",
            Some(Status::Error),
            Duration::ZERO,
            &PLAIN.diagnostics(file),
            &file.path,
        ));
    }
    for checked in &file.assertions {
        let (path, line) = findings::place(checked, file);
        let name = format!("{}. {}", checked.index, checked.text);
        let time = checked.outcome.as_ref().map(|outcome| outcome.elapsed).unwrap_or_default();
        cases.push(case(
            &name,
            checked.status(),
            time,
            &PLAIN.judgement(checked, file),
            &format!("{path}:{line}"),
        ));
    }
    let title = kept(&plain(&file.title()));
    for case in &mut cases {
        case.set_classname(&title);
    }
    let mut suite = TestSuite::new(title);
    suite.set_time(cases.iter().filter_map(|case| case.time).sum()).add_test_cases(cases);
    suite
}

pub fn document(files: &[FileReport]) -> String {
    let mut report = Report::new("cspcheck");
    report.add_test_suites(files.iter().map(suite));
    report.set_time(report.test_suites.iter().filter_map(|suite| suite.time).sum());
    let xml = report.to_string().expect("writing to memory cannot fail");
    // Jenkins's schema has this count for a suite, but not for the root.
    xml.replacen(&format!(" skipped=\"{}\"", report.skipped), "", 1)
}
