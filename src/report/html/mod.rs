//! One self-contained page. `page.html` lays out all of it but the diagrams, which report.js draws from data.

use askama::Template;
use indexmap::IndexSet;
use serde_json::json;

use super::counterexample::{summary, whereabouts};
use super::sweep::Sweep;
use super::text::Text;
use super::{Checked, FileReport, Status, extent, findings, profile};
use crate::outcome::{Counterexample, Place, Step, Violation};
use crate::picture::Picture;
use crate::source::Sources;

const PLAIN: Text = Text { colour: false };
/// The most steps of a diagram. Earlier ones only set the scene.
const STEP_LIMIT: usize = 20_000;
/// The most components in a picture.
const VERTEX_LIMIT: usize = 40;

const STYLE: &str = include_str!("report.css");
const SCRIPT: &str = include_str!("report.js");

#[derive(Template)]
#[template(path = "report/html/page.html")]
struct Page<'r> {
    status: Status,
    summary: String,
    sweeps: Vec<Sweep<'r>>,
    files: Vec<Section<'r>>,
}

struct Section<'r> {
    /// Unless the one before has the same.
    title: Option<String>,
    messages: String,
    assertions: Vec<Assertion<'r>>,
}

struct Assertion<'r> {
    text: &'r str,
    /// Unless it was only listed.
    result: Option<Judgement<'r>>,
}

struct Judgement<'r> {
    status: Status,
    is_open: bool,
    figures: String,
    words: String,
    leads_with_words: bool,
    diagrams: Vec<Diagram<'r>>,
    profile: String,
    /// As SVG.
    graph: Option<String>,
}

struct Diagram<'r> {
    title: &'r str,
    story: String,
    /// As JSON that is safe inside a script element.
    data: String,
    /// As SVG.
    waits: Option<String>,
}

pub fn document(files: &[FileReport]) -> String {
    let mut sections = Vec::new();
    let mut last_title = None;
    for file in files {
        let is_new = last_title.replace(file.title()) != Some(file.title());
        let mut messages = PLAIN.diagnostics(file);
        messages.extend(file.prints.iter().map(|print| PLAIN.print(print, file)));
        let assertions = file.assertions.iter();
        let assertions =
            assertions.map(|checked| Assertion { text: &checked.text, result: judgement(checked, file) });
        sections.push(Section {
            title: is_new.then(|| file.title()),
            messages,
            assertions: assertions.collect(),
        });
    }
    let status = files.iter().map(FileReport::status).max().unwrap_or(Status::Pass);
    Page { status, summary: PLAIN.summary(files), sweeps: Sweep::all(files), files: sections }.to_string()
}

fn judgement<'r>(checked: &'r Checked, file: &FileReport) -> Option<Judgement<'r>> {
    let outcome = checked.outcome.as_ref()?;
    let status = checked.status()?;
    let (path, line) = findings::place(checked, file);
    let mut diagrams = Vec::new();
    for found in &outcome.counterexamples {
        diagrams.push(diagram("", found, &file.sources));
    }
    for (title, run) in &outcome.witnesses {
        diagrams.push(diagram(title, run, &file.sources));
    }
    for obligation in outcome.analysis.iter().flat_map(|analysis| &analysis.obligations) {
        for found in &obligation.outcome.counterexamples {
            diagrams.push(diagram(&obligation.text, found, &file.sources));
        }
    }
    let graph = outcome.analysis.as_ref().map(|analysis| &analysis.graph);
    Some(Judgement {
        status,
        is_open: status != Status::Pass || !outcome.warnings.is_empty(),
        figures: format!("{path}:{line} · {} · {}", extent(outcome), profile::time(outcome)),
        words: PLAIN.judgement(checked, file),
        leads_with_words: outcome.counterexamples.is_empty() || checked.expectation.is_some(),
        diagrams,
        profile: PLAIN.profile(outcome, file),
        graph: graph.filter(|graph| (2..=VERTEX_LIMIT).contains(&graph.vertices.len())).map(Picture::svg),
    })
}

fn diagram<'r>(title: &'r str, found: &Counterexample, sources: &Sources) -> Diagram<'r> {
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
    let mut components = Vec::new();
    for (component, start) in found.components.iter().zip(starts) {
        let start = number(start);
        let end = component.end.as_ref().map(&mut number);
        components.push(json!({ "name": component.name, "start": start, "end": end }));
    }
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
    let mut known = Vec::new();
    for (state, offers, (source, line)) in places {
        known.push(json!({ "state": state, "offers": offers, "source": source, "line": line }));
    }
    let data = json!({
        "components": components,
        "steps": steps,
        "places": known,
        "skipped": skipped.len(),
        "length": found.steps.len(),
        "forbidden": found.violation.event().filter(|_| matches!(found.violation, Violation::Trace { .. } | Violation::Logged { .. })),
    });
    let waits = found.wait_graph(VERTEX_LIMIT);
    Diagram {
        title,
        story: summary(found).join("\n"),
        // In JSON a `<` can only be inside a string.
        data: data.to_string().replace('<', "\\u003c"),
        waits: (!waits.arcs.is_empty()).then(|| waits.svg()),
    }
}
