//! A counterexample as text. Long lists are cut short here; the JSON report has them whole.

use super::{counted, grouped};
use crate::outcome::{Component, Counterexample, Place, Step, Violation};
use crate::source::Sources;

const MOST_EVENTS: usize = 12;
const LONGEST_BLOCK: usize = 12;
const MOST_STEPS: usize = 60;
/// After one step.
const MOST_CHASED: usize = 8;
const MOST_COMPONENTS: usize = 24;

pub fn list(items: &[String], most: usize) -> String {
    let more = (items.len() > most).then(|| format!("and {} more", grouped((items.len() - most) as u64)));
    items.iter().take(most).cloned().chain(more).collect::<Vec<_>>().join(", ")
}

fn set(events: &[String]) -> String {
    format!("{{{}}}", list(events, MOST_EVENTS))
}

pub fn label(step: &Step) -> String {
    if step.hidden && step.event != "τ" { format!("τ ({})", step.event) } else { step.event.clone() }
}

/// The length and count of the block at the start that covers most by repeating.
fn repeat(events: &[String]) -> (usize, usize) {
    let count =
        |length: usize| events.chunks_exact(length).take_while(|block| **block == events[..length]).count();
    let repeats =
        (1..=LONGEST_BLOCK).rev().map(|length| (length, count(length))).filter(|entry| entry.1 >= 4);
    repeats.max_by_key(|(length, count)| length * count).unwrap_or((1, 1))
}

pub fn sequence(mut events: &[String]) -> String {
    let mut pieces = Vec::new();
    while !events.is_empty() {
        let (length, count) = repeat(events);
        let block = events[..length].join(", ");
        let text = match (length, count) {
            (_, 1) => block,
            (1, _) => format!("{block} ×{count}"),
            _ => format!("({block}) ×{count}"),
        };
        pieces.push((text, length * count));
        events = &events[length * count..];
    }
    let (skipped, shown) = pieces.split_at(pieces.len().saturating_sub(MOST_STEPS));
    let gap = match skipped.iter().map(|piece| piece.1 as u64).sum() {
        0 => String::new(),
        count => format!("{}, then ", counted(count, "earlier event")),
    };
    format!("<{gap}{}>", shown.iter().map(|piece| piece.0.as_str()).collect::<Vec<_>>().join(", "))
}

fn visible(steps: &[Step]) -> String {
    sequence(&steps.iter().filter(|step| !step.hidden).map(|step| step.event.clone()).collect::<Vec<_>>())
}

/// Pads all columns but the last to a common width.
pub(super) fn table<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(48);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        row.iter()
            .zip(widths)
            .filter(|column| column.1 > 0)
            .map(|(cell, width)| format!("  {cell:width$}"))
            .collect::<String>()
    };
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect()
}

pub fn whereabouts(place: &Place) -> String {
    let variables: Vec<String> =
        place.variables.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    if variables.is_empty() {
        place.call.clone()
    } else {
        format!("{} with {}", place.call, list(&variables, 6))
    }
}

pub fn lines(found: &Counterexample, sources: &Sources) -> Vec<String> {
    // The end is of no interest where the steps are shown only in part, or the summary tells of it.
    let is_cut = matches!(found.violation, Violation::Run { decided: Some(_), .. } | Violation::Fault { .. });
    let end = if is_cut {
        Vec::new()
    } else {
        [components(&found.components, &found.steps, sources), waits(found)].concat()
    };
    [summary(found), steps(found, sources), end].concat()
}

/// What is wrong, in a sentence or two.
pub fn summary(found: &Counterexample) -> Vec<String> {
    let trace = visible(&found.steps);
    let offers = set(&found.offers);
    match &found.violation {
        Violation::Run { loop_start, decided, sentences, .. } => {
            let run = match (*decided, loop_start.map(|start| found.steps.split_at(start))) {
                (Some(count), _) => {
                    format!("After {} it is decided, whatever follows.", visible(&found.steps[..count]))
                }
                (_, Some((_, []))) => format!("After {trace} the process stops."),
                (_, Some((stem, cycle))) if cycle.iter().all(|step| step.hidden) => {
                    format!("After {} the process diverges.", visible(stem))
                }
                (_, Some((stem, cycle))) => {
                    format!("After {} the process repeats {} for ever.", visible(stem), visible(cycle))
                }
                (_, None) => format!("The trace is {trace}."),
            };
            std::iter::once(run).chain(sentences.iter().cloned()).collect()
        }
        Violation::Trace { event, allowed } => {
            vec![
                format!("After {trace} the implementation can do {event}."),
                format!("The specification allows only {}.", set(allowed)),
            ]
        }
        Violation::Logged { event, allowed, log, line, .. } => {
            let last = visible(&found.steps[found.steps.len().saturating_sub(MOST_EVENTS)..]);
            let gap = if found.steps.len() > MOST_EVENTS { "<…, " } else { "<" };
            vec![
                format!("Line {line} of {log} has {event}, after {}.", last.replacen('<', gap, 1)),
                format!("The specification allows only {}.", set(allowed)),
            ]
        }
        Violation::Fault { sentences, .. } => sentences.clone(),
        Violation::Refusal { demanded } => vec![
            format!("After {trace} the implementation can settle and offer only {offers}."),
            match &demanded[..] {
                [] => "The specification never settles there.".to_owned(),
                [only] => format!("The specification demands all of {}.", set(only)),
                _ => format!(
                    "The specification demands all of one of {}.",
                    list(&demanded.iter().map(|each| set(each)).collect::<Vec<_>>(), 6)
                ),
            },
        ],
        Violation::Revival { event } => vec![
            format!("After {trace} the implementation can settle, offer only {offers}, and then do {event}."),
            format!("The specification cannot do {event} from a state that offers so little."),
        ],
        Violation::Missing { event, possible: None } => {
            vec![format!("After {trace} the process can refuse {event}: it may offer only {offers}.")]
        }
        Violation::Missing { event, possible: Some(possible) } => {
            vec![
                format!("The longest possible prefix is {trace}."),
                format!("After it {event} cannot happen; {} can.", set(possible)),
            ]
        }
        Violation::Divergence { loop_start } => {
            let cycle: Vec<String> =
                found.steps[*loop_start..].iter().map(|step| step.event.clone()).collect();
            vec![format!(
                "After {trace} the process can diverge: it can repeat the hidden {} for ever.",
                sequence(&cycle)
            )]
        }
        // In occam the hidden steps are the program's own, and the trace alone says little.
        Violation::Deadlock { .. }
            if found.steps.iter().any(|step| step.hidden && !step.statements.is_empty()) =>
        {
            vec![format!(
                "After {}, with the trace {trace}, the program can deadlock.",
                counted(found.steps.len() as u64, "step")
            )]
        }
        Violation::Deadlock { terminated: false } => vec![format!("After {trace} the process can deadlock.")],
        Violation::Deadlock { terminated: true } => vec![
            format!("After {trace} the process has terminated, which counts as deadlock, as in FDR."),
            "To allow termination, declare `channel done` and check `P ; RUN({done})` in place of `P`."
                .to_owned(),
        ],
        Violation::Stuck { members } => {
            let names = Vec::from_iter(members.iter().map(|&member| found.components[member].name.clone()));
            vec![
                format!("After {trace}, {} can never move again.", counted(names.len() as u64, "component")),
                format!("Stuck: {}.", list(&names, MOST_EVENTS)),
            ]
        }
        Violation::Starvation { reader, event } => vec![
            format!("After {trace} everything can be blocked, waiting for no input but {offers}."),
            reader.as_ref().map_or_else(
                || format!("No component ever offers the vital event {event}."),
                |reader| format!("{reader} is not ready for the vital event {event}."),
            ),
        ],
        Violation::Nondeterminism { event, accepting } => vec![
            format!("After {trace} the process can either do {event} or refuse it."),
            format!(
                "It does it by {}, and refuses it by offering only {offers}.",
                sequence(&accepting.iter().map(label).collect::<Vec<_>>())
            ),
        ],
    }
}

fn steps(found: &Counterexample, sources: &Sources) -> Vec<String> {
    let shown = match found.violation {
        Violation::Run { decided: Some(count), .. } => &found.steps[..count],
        _ => &found.steps,
    };
    // With one process and nothing hidden, the trace has said it all.
    if shown.iter().all(|step| {
        !step.hidden
            && step.stable_offers.is_none()
            && step.statements.is_empty()
            && step.chased.is_empty()
            && found.components.len() < 2
    }) {
        return Vec::new();
    }
    let related = shown.iter().enumerate().rev().filter(|step| !step.1.is_aside).nth(MOST_STEPS);
    let skipped = related.map_or(0, |step| step.0 + 1);
    let mut cast = Cast::new(found);
    for step in shown[..skipped].iter().flat_map(Step::with_chased) {
        cast.follow(step);
    }
    let mut rows = Vec::new();
    for (position, step) in shown.iter().enumerate().skip(skipped) {
        if step.is_aside {
            cast.follow(step);
            if shown.get(position + 1).is_none_or(|next| !next.is_aside) {
                let count = shown[skipped..=position].iter().rev().take_while(|step| step.is_aside).count();
                rows.push([
                    String::new(),
                    "…".to_owned(),
                    counted(count as u64, "unrelated step"),
                    String::new(),
                ]);
            }
            continue;
        }
        let repeats = found.violation.loop_start().is_some_and(|start| position >= start);
        let statements: Vec<String> = step
            .statements
            .iter()
            .map(|&span| format!("{} ({})", step.quote(span, sources), sources.place(span)))
            .collect();
        let settled = step
            .stable_offers
            .as_ref()
            .map_or_else(String::new, |offers| format!("  (from a stable offer of {})", set(offers)));
        rows.push([
            format!("{}{}", position + 1, if repeats { " loop" } else { "" }),
            label(step),
            // The step of a task bears its name.
            if step.parties.first().is_some_and(|party| found.components[party.0].name == step.event) {
                String::new()
            } else {
                cast.parties(step) + &settled
            },
            list(&statements, 4) + &effects(step),
        ]);
        cast.follow(step);
        for (count, chased) in step.chased.iter().enumerate() {
            if count < MOST_CHASED {
                rows.push([
                    String::new(),
                    format!("chased {}", label(chased)),
                    cast.parties(chased),
                    String::new(),
                ]);
            }
            cast.follow(chased);
        }
        if step.chased.len() > MOST_CHASED {
            let more = format!("and {} more chased", grouped((step.chased.len() - MOST_CHASED) as u64));
            rows.push([String::new(), more, String::new(), String::new()]);
        }
    }
    let title = if skipped > 0 { format!("The last {MOST_STEPS} steps:") } else { "Steps:".to_owned() };
    std::iter::once(title).chain(table(&rows)).collect()
}

fn effects(step: &Step) -> String {
    let mut effects = Vec::from_iter(step.values.iter().map(|(name, value)| format!("{name} = {value}")));
    effects.extend(step.blocks.then(|| "waits".to_owned()));
    if effects.is_empty() { String::new() } else { format!("  → {}", list(&effects, MOST_EVENTS)) }
}

/// Where each component is, as the steps go by.
struct Cast<'a> {
    components: &'a [Component],
    places: Vec<&'a Place>,
    /// The threads of an occam program keep their names, since each step shows its statements.
    keeps_names: bool,
}

impl<'a> Cast<'a> {
    fn new(found: &'a Counterexample) -> Self {
        Cast {
            components: &found.components,
            places: found.components.iter().map(|component| &component.start).collect(),
            keeps_names: found.steps.iter().any(|step| !step.statements.is_empty()),
        }
    }

    fn follow(&mut self, step: &'a Step) {
        for (component, place) in &step.parties {
            self.places[*component] = place;
        }
    }

    /// The calls in which the parties take the next step.
    fn parties(&self, step: &Step) -> String {
        let calls: Vec<String> = step.parties.iter().map(|party| self.call(party.0)).collect();
        list(&calls, 4)
    }

    /// With the component's name, if the call does not tell it from another.
    fn call(&self, component: usize) -> String {
        let name = &self.components[component].name;
        let Place { call, span, .. } = self.places[component];
        // A built-in process, such as `SKIP`, has no span, and says less than the name.
        if self.keeps_names || span.is_none() || call == name {
            name.clone()
        } else if self.places.iter().filter(|place| place.call == *call).nth(1).is_some() {
            format!("{name} in {call}")
        } else {
            call.clone()
        }
    }
}

pub fn components(all: &[Component], steps: &[Step], sources: &Sources) -> Vec<String> {
    let mut running: Vec<_> = all
        .iter()
        .enumerate()
        .filter_map(|(index, component)| Some((index, &component.name, component.end.as_ref()?)))
        .collect();
    let count = running.len();
    if count > MOST_COMPONENTS {
        let mut last_moved = vec![0; all.len()];
        for (position, step) in (1..).zip(steps.iter().flat_map(Step::with_chased)) {
            for party in &step.parties {
                last_moved[party.0] = position;
            }
        }
        running.sort_by_key(|entry| std::cmp::Reverse(last_moved[entry.0]));
        running.truncate(MOST_COMPONENTS);
        running.sort_by_key(|entry| entry.0);
    }
    let row = |&(_, name, place): &(usize, &String, &Place)| {
        let source = place.span.map_or_else(String::new, |span| sources.place(span));
        let moved = Some(whereabouts(place)).filter(|whereabouts| whereabouts != name);
        [
            name.clone(),
            moved.map_or_else(String::new, |moved| format!("in {moved}")),
            source,
            format!("ready for {}", set(&place.offers)),
        ]
    };
    let title = if count > MOST_COMPONENTS {
        format!("The {MOST_COMPONENTS} of {count} components that moved last:")
    } else {
        "Components at the end:".to_owned()
    };
    std::iter::once(title)
        .filter(|_| count > 0)
        .chain(table(&running.iter().map(row).collect::<Vec<_>>()))
        .collect()
}

fn waits(found: &Counterexample) -> Vec<String> {
    let cycle = found.wait_cycle();
    let name = |component: usize| found.components[component].name.clone();
    let row = |&position: &usize| {
        let wait = &found.waits[position];
        [name(wait.component), format!("waits for {}", name(wait.partner)), format!("on {}", wait.event)]
    };
    let rows = table(&cycle.iter().take(MOST_EVENTS).map(row).collect::<Vec<_>>());
    let more = (cycle.len() > MOST_EVENTS)
        .then(|| format!("  and {} more", grouped((cycle.len() - MOST_EVENTS) as u64)));
    (!cycle.is_empty())
        .then(|| "A cycle of waiting:".to_owned())
        .into_iter()
        .chain(rows)
        .chain(more)
        .collect()
}
