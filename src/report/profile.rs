//! Where the time went, as text.

use std::cmp::Reverse;
use std::time::Duration;

use super::counted;
use super::counterexample::table;
use crate::outcome::{Cost, CostKind, Outcome};
use crate::source::Sources;

/// A check that is quicker than this gives only its total.
const WORTH_SPLITTING: Duration = Duration::from_millis(100);
/// Less than this would be shown as no time at all.
const NOTICEABLE: Duration = Duration::from_millis(5);
/// Of each kind. The JSON report has them all.
const MOST_COSTS: usize = 10;

/// Such as `2.31 s: 0.40 s compiling, 1.91 s searching`.
pub fn time(outcome: &Outcome) -> String {
    if outcome.is_cached {
        return "cached".to_owned();
    }
    let total = format!("{:.2} s", outcome.elapsed.as_secs_f64());
    let phases: Vec<String> = outcome
        .phases
        .iter()
        .filter(|(_, time)| *time >= NOTICEABLE)
        .map(|(phase, time)| format!("{:.2} s {phase}", time.as_secs_f64()))
        .collect();
    if outcome.elapsed < WORTH_SPLITTING || phases.is_empty() {
        total
    } else {
        format!("{total}: {}", phases.join(", "))
    }
}

pub fn costliest_first(outcome: &Outcome) -> Vec<&Cost> {
    let mut costs = Vec::from_iter(&outcome.profile);
    costs.sort_by_key(|cost| (Reverse(cost.time), Reverse(cost.count)));
    costs
}

pub fn lines(outcome: &Outcome, sources: &Sources) -> Vec<String> {
    let seconds = |time: Duration| format!("{:7.3} s", time.as_secs_f64());
    let mut lines = Vec::new();
    let phases: Vec<_> =
        outcome.phases.iter().map(|(phase, time)| [seconds(*time), phase.to_string()]).collect();
    if !phases.is_empty() {
        lines.push("Time by phase:".to_owned());
        lines.extend(table(&phases));
    }
    for kind in [CostKind::Definition, CostKind::Component] {
        let mut rows = Vec::new();
        for cost in costliest_first(outcome).into_iter().filter(|cost| cost.kind == kind).take(MOST_COSTS) {
            let source = cost.span.map_or_else(String::new, |span| sources.place(span));
            rows.push([seconds(cost.time), cost.name.clone(), counted(cost.count, kind.unit()), source]);
        }
        if !rows.is_empty() {
            lines.push(format!("The costliest {}s:", kind.word()));
            lines.extend(table(&rows));
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::budget::Phase;

    fn outcome(compiling: u64, searching: u64) -> Outcome {
        let phases = [(Phase::Compiling, compiling), (Phase::Normalising, 1), (Phase::Searching, searching)];
        Outcome {
            elapsed: Duration::from_millis(compiling + searching),
            phases: phases.map(|(phase, time)| (phase, Duration::from_millis(time))).into(),
            ..Outcome::default()
        }
    }

    #[test]
    fn only_a_slow_check_has_its_time_split() {
        assert_eq!(time(&outcome(10, 20)), "0.03 s");
        assert_eq!(time(&outcome(400, 1910)), "2.31 s: 0.40 s compiling, 1.91 s searching");
    }

    #[test]
    fn the_costliest_of_each_kind_come_first() {
        let cost = |kind, name: &str, count, time| Cost {
            kind,
            name: name.to_owned(),
            span: None,
            count,
            time: Duration::from_millis(time),
        };
        let profile = vec![
            cost(CostKind::Definition, "next", 7, 2),
            cost(CostKind::Component, "VAR(0)", 1, 30),
            cost(CostKind::Definition, "VAR", 5000, 250),
        ];
        assert_eq!(
            lines(&Outcome { profile, ..Outcome::default() }, &Sources::default()),
            [
                "The costliest definitions:",
                "    0.250 s  VAR   5,000 evaluations",
                "    0.002 s  next  7 evaluations",
                "The costliest components:",
                "    0.030 s  VAR(0)  1 state",
            ]
        );
    }
}
