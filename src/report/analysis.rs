//! The findings of deadlock analysis as text.

use super::counted;
use super::counterexample::{list, whereabouts};
use crate::outcome::{Analysis, Verdict};
use crate::source::Sources;

pub fn lines(analysis: &Analysis, sources: &Sources) -> Vec<String> {
    let met = analysis
        .obligations
        .iter()
        .filter(|obligation| matches!(obligation.outcome.verdict, Verdict::Pass))
        .count();
    let mut lines = Vec::from_iter((met > 0).then(|| {
        format!("Templates stand in for {}, each checked to refine its own.", counted(met as u64, "part"))
    }));
    lines.extend_from_slice(&analysis.explanation);
    for miss in &analysis.near_misses {
        let state = Some(whereabouts(&miss.place))
            .filter(|state| *state != miss.component)
            .map_or_else(String::new, |state| format!(", in {state},"));
        let source = miss.place.span.map_or_else(String::new, |span| format!(" ({})", sources.place(span)));
        lines.push(format!("Breaks the {} rule: {}{state} {}{source}.", miss.rule, miss.component, miss.why));
    }
    if !analysis.cycles.is_empty() {
        let count = counted(analysis.independent_cycles as u64, "independent cycle");
        lines.push(format!(
            "The communication graph has {count}. {}:",
            if analysis.largest_group.is_some() {
                "None can hold a deadlock"
            } else {
                "These could hold a deadlock"
            }
        ));
        lines.extend(
            analysis.cycles.iter().take(4).map(|(kind, cycle)| format!("  {kind}: {}", list(cycle, 8))),
        );
    }
    lines
}
