//! One self-contained page. All of it is written here but the diagrams, which report.js draws from data.

use std::fmt::Write;

use indexmap::IndexSet;
use serde_json::json;

use super::counterexample::{summary, whereabouts};
use super::sweep::Sweep;
use super::text::Text;
use super::{Checked, FileReport, Status, extent, findings, profile};
use crate::markup::escape;
use crate::outcome::{Counterexample, Place, Step, Violation};
use crate::source::Sources;

const PLAIN: Text = Text { colour: false };
/// The most steps of a diagram. Earlier ones only set the scene.
const STEP_LIMIT: usize = 20_000;
/// The most components in a picture.
const VERTEX_LIMIT: usize = 40;

fn badge(status: Status) -> String {
    format!("<span class=\"badge {0}\">{0}</span>", status.word())
}

fn preformatted(text: &str) -> String {
    if text.trim().is_empty() { String::new() } else { format!("<pre>{}</pre>", escape(text.trim_end())) }
}

fn folded(title: &str, is_open: bool, inner: &str) -> String {
    format!("<details{}><summary>{title}</summary>{inner}</details>\n", if is_open { " open" } else { "" })
}

pub fn document(files: &[FileReport]) -> String {
    let status = files.iter().map(FileReport::status).max().unwrap_or(Status::Pass);
    let mut body = format!(
        "<h1>cspcheck {}</h1><p id=\"summary\">{}</p>\n",
        badge(status),
        escape(&PLAIN.summary(files))
    );
    body.extend(Sweep::all(files).iter().map(table));
    let mut last_title = None;
    for file in files {
        if last_title.replace(file.title()) != Some(file.title()) {
            _ = writeln!(body, "<h2>{}</h2>", escape(&file.title()));
        }
        body += &preformatted(
            &file.prints.iter().fold(PLAIN.diagnostics(file), |text, print| text + &PLAIN.print(print, file)),
        );
        body.extend(file.assertions.iter().map(|checked| assertion(checked, file)));
    }
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\n\
         <title>cspcheck: {}</title><style>\n{}</style></head>\n<body>{body}<script>\n{}</script></body></html>\n",
        status.word(),
        include_str!("report.css"),
        include_str!("report.js"),
    )
}

fn table(sweep: &Sweep) -> String {
    let columns = sweep.columns();
    let heads: String =
        columns.iter().map(|column| format!("<th><code>{}</code></th>", escape(column))).collect();
    let mut html = format!("<h2>{}</h2><table><tr><th>Setting</th>{heads}</tr>", escape(sweep.name()));
    for row in &sweep.rows {
        let cells: String =
            columns.iter().map(|column| format!("<td>{}</td>", badge(row.status_of(column)))).collect();
        _ = writeln!(html, "<tr><td>{}</td>{cells}</tr>", escape(&row.entry.setting_text()));
    }
    let smallest = sweep
        .smallest_failing()
        .map(|row| format!("<p>The smallest failing setting is {}.</p>", escape(&row.entry.setting_text())));
    html + "</table>" + &smallest.unwrap_or_default()
}

fn assertion(checked: &Checked, file: &FileReport) -> String {
    let text = escape(&checked.text);
    let (path, line) = findings::place(checked, file);
    let (Some(outcome), Some(status)) = (&checked.outcome, checked.status()) else {
        return format!("<p><code>{text}</code></p>");
    };
    let figures = format!("{path}:{line} · {} · {}", extent(outcome), profile::time(outcome));
    let title = format!("{} <code>{text}</code> <small>{}</small>", badge(status), escape(&figures));
    let obligations = outcome
        .analysis
        .iter()
        .flat_map(|analysis| &analysis.obligations)
        .map(|obligation| (&obligation.text, &obligation.outcome));
    let mut runs: Vec<(&str, &Counterexample)> =
        outcome.counterexamples.iter().map(|found| ("", found)).collect();
    runs.extend(outcome.witnesses.iter().map(|(title, run)| (title.as_str(), run)));
    runs.extend(
        obligations
            .flat_map(|(text, outcome)| outcome.counterexamples.iter().map(|found| (text.as_str(), found))),
    );
    let mut inner: String = runs.iter().map(|(title, run)| diagram(title, run, &file.sources)).collect();
    let words = preformatted(&PLAIN.judgement(checked, file));
    let needs_words = outcome.counterexamples.is_empty() || checked.expectation.is_some();
    inner = if needs_words { words + &inner } else { inner + &folded("As text", false, &words) };
    inner += &preformatted(&PLAIN.profile(outcome, file));
    if let Some(analysis) = outcome
        .analysis
        .as_ref()
        .filter(|analysis| (2..=VERTEX_LIMIT).contains(&analysis.graph.vertices.len()))
    {
        inner +=
            &folded("The communication graph", false, &format!("<figure>{}</figure>", analysis.graph.svg()));
    }
    folded(&title, status != Status::Pass || !outcome.warnings.is_empty(), &inner)
}

fn diagram(title: &str, found: &Counterexample, sources: &Sources) -> String {
    let mut places = IndexSet::new();
    let mut number = |place: &Place| {
        let source = place
            .span
            .map(|span| (sources.place(span), sources.line_text(span).chars().take(160).collect::<String>()));
        places.insert_full((whereabouts(place), place.offers.clone(), source.unwrap_or_default())).0
    };
    let (skipped, shown) = found.steps.split_at(found.steps.len().saturating_sub(STEP_LIMIT));
    let mut starts: Vec<&Place> = found.components.iter().map(|component| &component.start).collect();
    for (component, place) in skipped.iter().flat_map(Step::with_chased).flat_map(|step| &step.parties) {
        starts[*component] = place;
    }
    let components = found.components.iter().zip(starts);
    let components: Vec<_> = components.map(|(component, start)| json!({ "name": component.name, "start": number(start), "end": component.end.as_ref().map(&mut number) })).collect();
    let mut steps = Vec::new();
    for (position, step) in (skipped.len()..).zip(shown) {
        let repeats = found.violation.loop_start().is_some_and(|start| position >= start);
        for (count, step) in step.with_chased().enumerate() {
            let parties: Vec<_> =
                step.parties.iter().map(|(component, place)| [*component, number(place)]).collect();
            steps.push(json!({
                "number": position + 1,
                "event": step.event,
                "hidden": step.hidden,
                "chased": count > 0,
                "repeats": repeats,
                "parties": parties,
            }));
        }
    }
    let data = json!({
        "components": components,
        "steps": steps,
        "places": places.iter().map(|(state, offers, (source, line))| json!({ "state": state, "offers": offers, "source": source, "line": line })).collect::<Vec<_>>(),
        "skipped": skipped.len(),
        "length": found.steps.len(),
        "forbidden": found.violation.event().filter(|_| matches!(found.violation, Violation::Trace { .. })),
    });
    let heading = if title.is_empty() { String::new() } else { format!("<h3>{}</h3>", escape(title)) };
    let waits = Some(found.wait_graph(VERTEX_LIMIT)).filter(|graph| !graph.arcs.is_empty());
    format!(
        "{heading}<p class=\"story\">{}</p><div class=\"run\"><script type=\"application/json\">{}</script></div>{}",
        escape(&summary(found).join("\n")),
        // In JSON a `<` can only be inside a string.
        data.to_string().replace('<', "\\u003c"),
        waits.map_or_else(String::new, |graph| folded(
            "Who waits for whom",
            true,
            &format!("<figure class=\"waits\">{}</figure>", graph.svg())
        )),
    )
}
