//! The report for people, a piece at a time so that it can be shown as the work goes.

use anstyle::{AnsiColor, Style};

use super::{
    Checked, Expectation, FileReport, Printed, Status, analysis, counted, counterexample, extent, profile,
    reason,
};
use crate::budget::Spent;
use crate::markup::plain;
use crate::network::{Reduction, Size};
use crate::outcome::{Bounds, Doubt, Outcome, Verdict};

const INDENT: &str = "    ";

#[derive(Clone, Copy)]
pub struct Text {
    pub colour: bool,
}

fn indented(block: &str) -> String {
    block.lines().map(|line| format!("{INDENT}{line}\n")).collect()
}

impl Text {
    fn paint(self, style: Style, text: &str) -> String {
        if self.colour { format!("{style}{text}{style:#}") } else { text.to_owned() }
    }

    pub fn heading(self, file: &FileReport) -> String {
        format!("{}\n", self.paint(Style::new().bold(), &plain(&file.title())))
    }

    pub fn loaded(self, file: &FileReport) -> String {
        let verdict =
            if file.errors.is_empty() { "ok".to_owned() } else { counted(file.errors.len() as u64, "error") };
        format!("{}: {verdict}\n", plain(&file.path))
    }

    pub fn diagnostics(self, file: &FileReport) -> String {
        let errors = file.errors.iter().map(|error| file.sources.render_error(error, self.colour));
        errors
            .chain(file.notes.iter().map(|note| file.sources.render_note(note, self.colour)))
            .map(|block| block + "\n\n")
            .collect()
    }

    pub fn print(self, print: &Printed, file: &FileReport) -> String {
        match &print.value {
            Ok(value) => format!("print {} = {}\n", plain(&print.text), plain(value)),
            Err(error) => format!(
                "print {}\n{}",
                plain(&print.text),
                indented(&file.sources.render_error(error, self.colour))
            ),
        }
    }

    pub fn assertion(self, checked: &Checked, file: &FileReport) -> String {
        let title = format!("{}. {}", checked.index, plain(&checked.text));
        let (Some(outcome), Some(status)) = (&checked.outcome, checked.status()) else {
            return format!("{title}  (line {})\n", checked.line);
        };
        let figures = format!("({}, {})", extent(outcome), profile::time(outcome));
        let verdict = self.status(status, 7);
        format!(
            "{verdict} {title}  {}\n{}{}",
            self.paint(Style::new().dimmed(), &figures),
            indented(&self.judgement(checked, file)),
            indented(&self.profile(outcome, file))
        )
    }

    /// Empty, unless it was asked for.
    pub fn profile(self, outcome: &Outcome, file: &FileReport) -> String {
        let lines = if file.shows_profile { profile::lines(outcome, &file.sources) } else { Vec::new() };
        lines.iter().map(|line| plain(line) + "\n").collect()
    }

    pub fn status(self, status: Status, width: usize) -> String {
        let colour = match status {
            Status::Pass => AnsiColor::Green,
            Status::Unknown => AnsiColor::Yellow,
            Status::Fail | Status::Error => AnsiColor::Red,
        };
        self.paint(colour.on_default().bold(), &format!("{:width$}", status.word()))
    }

    /// All that follows the title of an assertion.
    pub fn judgement(self, checked: &Checked, file: &FileReport) -> String {
        let details =
            || checked.outcome.as_ref().map_or_else(String::new, |outcome| self.details(outcome, file));
        match &checked.expectation {
            None | Some(Expectation { expected: Status::Pass, surprise: None }) => details(),
            Some(Expectation { expected, surprise: None }) => {
                format!("The verdict is `{}`, as expected.", expected.word())
            }
            Some(Expectation { surprise: Some(surprise), .. }) => {
                format!("{}\n{}", plain(surprise), details())
            }
        }
    }

    fn details(self, outcome: &Outcome, file: &FileReport) -> String {
        let mut lines = Vec::from_iter(
            outcome.formula.iter().map(|formula| format!("This stands for {}", plain(formula))),
        );
        lines.extend(super::exact_count(outcome).filter(|_| file.is_count));
        lines.extend(outcome.bounds.filter(|_| matches!(outcome.verdict, Verdict::Pass)).map(bounds));
        match &outcome.verdict {
            Verdict::Error(error) => lines.push(file.sources.render_error(error, self.colour)),
            Verdict::Unknown(doubt) => {
                lines.push(format!("No verdict: {}.", plain(&reason(doubt))));
                lines.extend((outcome.depth > 0).then(|| {
                    format!(
                        "Nothing is wrong within {} of the search.",
                        counted(outcome.depth as u64, "level")
                    )
                }));
                match doubt {
                    Doubt::Limit { runaway: Some(runaway), .. } => {
                        lines.push(file.sources.render_note(runaway, self.colour))
                    }
                    Doubt::Limit { spent, .. } => lines.extend(advice(spent).map(str::to_owned)),
                    Doubt::Internal(_) | Doubt::Unproved(_) => {}
                }
            }
            Verdict::Fail if outcome.counterexamples.is_empty() && outcome.bounds.is_none() => {
                lines.push("The claim after `not` holds.".to_owned())
            }
            Verdict::Pass | Verdict::Fail => {}
        }
        for found in &outcome.counterexamples {
            lines.extend(counterexample::lines(found, &file.sources).iter().map(|line| plain(line)));
        }
        for (title, run) in &outcome.witnesses {
            lines.push(format!("{}:", plain(title)));
            lines.extend(counterexample::summary(run).iter().map(|line| format!("  {}", plain(line))));
        }
        if let Some(found) = &outcome.analysis {
            lines.extend(analysis::lines(found, &file.sources).iter().map(|line| plain(line)));
            for unmet in found
                .obligations
                .iter()
                .filter(|obligation| !matches!(obligation.outcome.verdict, Verdict::Pass))
            {
                lines.push(format!(
                    "{}:\n{}",
                    plain(&unmet.text),
                    indented(&self.details(&unmet.outcome, file)).trim_end()
                ));
            }
        }
        // A script may compress hundreds of small processes.
        let mut reductions: Vec<&Reduction> = outcome.reductions.iter().collect();
        reductions.sort_by_key(|reduction| {
            (!reduction.automatic, std::cmp::Reverse(reduction.sizes.map(|sizes| sizes.0.states)))
        });
        lines.extend(
            reductions
                .iter()
                .take(6)
                .map(|entry| self.paint(Style::new().dimmed(), &plain(&reduction(entry)))),
        );
        lines.extend((reductions.len() > 6).then(|| {
            self.paint(
                Style::new().dimmed(),
                &format!("and {}", counted(reductions.len() as u64 - 6, "smaller compression")),
            )
        }));
        lines.extend(outcome.notes.iter().map(|note| format!("note: {}", plain(note))));
        let label = self.paint(AnsiColor::Yellow.on_default().bold(), "warning:");
        lines.extend(outcome.warnings.iter().map(|warning| format!("{label} {}", plain(warning))));
        lines.join("\n")
    }

    pub fn summary(self, files: &[FileReport]) -> String {
        let count =
            |status| files.iter().flat_map(FileReport::statuses).filter(|&found| found == status).count();
        let counts = [
            (count(Status::Pass), "passed"),
            (count(Status::Fail), "failed"),
            (count(Status::Unknown), "unknown"),
            (count(Status::Error), "in error"),
        ];
        let mut parts: Vec<String> = counts
            .iter()
            .filter(|entry| entry.0 > 0)
            .map(|(count, what)| format!("{count} {what}"))
            .collect();
        let broken = files.iter().filter(|file| !file.errors.is_empty()).count() as u64;
        parts.extend((broken > 0).then(|| format!("{} did not load", counted(broken, "file"))));
        if parts.is_empty() { "no assertions\n".to_owned() } else { parts.join(", ") + "\n" }
    }
}

pub fn bounds(bounds: Bounds) -> String {
    match bounds {
        Bounds { least: None, .. } => "The second event never follows the first.".to_owned(),
        Bounds { least: Some(least), greatest: None } => {
            format!("At least {}; unbounded.", counted(least, "tick"))
        }
        Bounds { least: Some(least), greatest: Some(greatest) } => {
            format!("At least {}, and at most {greatest}.", counted(least, "tick"))
        }
    }
}

fn advice(spent: &Spent) -> Option<&'static str> {
    match spent {
        Spent::Time => Some("Try a longer --timeout, or a smaller instance with --define."),
        Spent::States => Some("Try a higher --max-states, or a smaller instance with --define."),
        Spent::Memory => Some("Try --spill DIR, a higher --max-memory, or a smaller instance with --define."),
        Spent::Value(_) | Spent::Successors(_) | Spent::Numbers => {
            Some("Try a smaller instance with --define.")
        }
        Spent::OnRank(_, spent) => advice(spent),
        Spent::Interrupt | Spent::Component(_) | Spent::Disk(_) | Spent::Silence | Spent::Unshared(_) => None,
    }
}

fn reduction(reduction: &Reduction) -> String {
    let size = |size: Size| {
        format!("{} and {}", counted(size.states, "state"), counted(size.transitions, "transition"))
    };
    let sizes = reduction
        .sizes
        .map_or_else(String::new, |(before, after)| format!(": {} to {}", size(before), size(after)));
    let group = reduction
        .symmetry
        .as_ref()
        .map(|symmetry| format!(": {}", super::roughly(&symmetry.order, "permutation")));
    let group = group.unwrap_or_default();
    format!(
        "{}{} on {}{sizes}{group}",
        if reduction.automatic { "automatic " } else { "" },
        reduction.method,
        reduction.subject
    )
}
