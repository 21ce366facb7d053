//! Checks one assertion, and puts the outcome in words.

use std::path::{MAIN_SEPARATOR, Path};

use crate::budget::{Budget, Progress};
use crate::checker::guarded;
use crate::diagnostic::counted;
use crate::outcome::{Outcome, Verdict};
use crate::report::text::Text;
use crate::report::{FileReport, Status, counterexample, extent, reason, reason_undecided};
use crate::stack::roomy;
use crate::task::{Listener, Selection, Task, Work};

const HEADLINE_LIMIT: usize = 160;

pub struct Conclusion {
    pub status: Status,
    /// The verdict and its main reason, on one line.
    pub headline: String,
    /// What the `check` command prints under the assertion.
    pub details: String,
    pub has_warnings: bool,
}

struct Reporter<'a>(&'a (dyn Fn(String) + Sync));

impl Listener for Reporter<'_> {
    fn during(&mut self, _title: &str, budget: &Budget, work: &mut dyn FnMut()) {
        let report =
            |Progress { phase, states, .. }| self.0(format!("{phase}, {}", counted(states, "state")));
        budget.reporting(report, work);
    }
}

impl Conclusion {
    /// The position is among the script's assertions, from 0.
    pub fn reach(task: Task, position: usize, progress: &(dyn Fn(String) + Sync)) -> Conclusion {
        let selection = Selection { only: vec![(position + 1).to_string()], ..Selection::default() };
        let task = Task { work: Work::Check(selection), ..task };
        guarded(|| roomy(|| Conclusion::of(&task.run(&mut Reporter(progress)))))
            .unwrap_or_else(|doubt| Conclusion::new(Status::Unknown, &reason(&doubt), reason(&doubt)))
    }

    fn new(status: Status, why: &str, details: String) -> Conclusion {
        let verdict = match status {
            Status::Pass => "✓ Passed",
            Status::Fail => "✗ Failed",
            Status::Error => "✗ Error",
            Status::Unknown => "? Unknown",
        };
        let cut = if why.chars().count() > HEADLINE_LIMIT { "…" } else { "" };
        let headline = format!("{verdict}: {why:.HEADLINE_LIMIT$}{cut}");
        Conclusion { status, headline, details, has_warnings: false }
    }

    fn of(file: &FileReport) -> Conclusion {
        let text = Text { colour: false };
        let folder = Path::new(&file.path).parent().filter(|folder| folder.parent().is_some());
        let shorten = |report: String| match folder {
            Some(folder) => report.replace(&format!("{}{MAIN_SEPARATOR}", folder.display()), ""),
            None => report,
        };
        let Some((checked, outcome)) =
            file.assertions.first().and_then(|it| Some((it, it.outcome.as_ref()?)))
        else {
            let cause = file.errors.first().map_or("it has changed on the disk", |error| &error.message);
            let why = format!("the script does not load: {cause}");
            return Conclusion::new(Status::Error, &why, shorten(text.diagnostics(file)));
        };
        let details = shorten(text.judgement(checked, file));
        let conclusion = Conclusion::new(Status::of(&outcome.verdict), &why(outcome), details);
        Conclusion { has_warnings: !outcome.warnings.is_empty(), ..conclusion }
    }
}

fn why(outcome: &Outcome) -> String {
    match (&outcome.verdict, outcome.counterexamples.first()) {
        (Verdict::Pass, _) => extent(outcome),
        (Verdict::Fail, Some(found)) => counterexample::summary(found).join(" "),
        (Verdict::Fail, None) => "the claim after `not` holds".to_owned(),
        (undecided, _) => reason_undecided(undecided).unwrap_or_default(),
    }
}
