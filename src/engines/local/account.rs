//! What local analysis has to say, in the user's terms.

use std::collections::BTreeSet;

use super::methods::design::{Finding, Names, recognise};
use super::methods::{Doubts, Method};
use super::reading::Reading;
use super::subject::Subject;
use crate::check::Problem;
use crate::network::ComponentId;
use crate::outcome::{Analysis, NearMiss};
use crate::picture::{Arc, Picture, Vertex};
use crate::process::Halt;
use crate::session::Session;

/// The most cycles of each kind that are listed.
const CYCLE_LIMIT: usize = 5;
/// The most components whose states are listed.
const STATE_LIMIT: usize = 8;

fn named(subject: &Subject, cycle: &[ComponentId]) -> Vec<String> {
    cycle.iter().map(|component| subject.parts.names[component.index()].clone()).collect()
}

/// The communication graph and its cycles.
pub fn describe(session: &Session, subject: &Subject, analysis: &mut Analysis) {
    let topology = &subject.topology;
    let names = subject.names(session, None);
    let arc = |[from, to]: [ComponentId; 2], rule| Arc {
        from: from.index(),
        to: to.index(),
        label: names.event(rule),
        is_directed: false,
        is_dashed: false,
        stands_out: false,
    };
    let mut arcs = Vec::new();
    for channel in &topology.channels {
        let ends = channel.reader.map_or(channel.ends, |reader| [channel.other(reader), reader]);
        arcs.push(Arc { is_directed: channel.reader.is_some(), ..arc(ends, channel.rules[0]) });
    }
    let linked: BTreeSet<_> = topology.channels.iter().map(|channel| channel.ends).collect();
    for (ends, barrier) in topology.links().filter(|link| !linked.contains(&link.0)) {
        arcs.push(Arc { is_dashed: true, ..arc(ends, barrier) });
    }
    let vertex = |name: &String| Vertex { label: name.clone(), stands_out: false };
    analysis.graph = Picture { vertices: subject.parts.names.iter().map(vertex).collect(), arcs };
    analysis.cycles.clear();
    for cycle in topology.data_cycles(CYCLE_LIMIT) {
        analysis.cycles.push(("data flow", named(subject, &cycle)));
    }
    for cycle in topology.cycles(CYCLE_LIMIT) {
        analysis.cycles.push(("communication", named(subject, &cycle)));
    }
    analysis.independent_cycles = topology.independent_cycles();
}

/// The design rule that the network keeps, with its explanation. Near misses go into the analysis.
pub fn design(
    problem: Problem,
    reading: &Reading,
    wanted: Option<Method>,
    units: u64,
    analysis: &mut Analysis,
) -> Result<Option<(Method, String)>, Halt> {
    let Problem { session, budget, .. } = problem;
    let subject = reading.subject;
    let findings =
        recognise(reading.net(), reading.topology(), &reading.names(session), wanted, units, budget)?;
    analysis.near_misses.clear();
    for finding in findings {
        match finding {
            Finding::Kept(method, why) => return Ok(Some((method, why))),
            Finding::Broken(breach) if breach.is_near || wanted.is_some() => {
                analysis.near_misses.push(NearMiss {
                    rule: breach.method.name(),
                    component: subject.parts.names[breach.component.index()].clone(),
                    place: subject.source_place(
                        session,
                        breach.component,
                        reading.state(breach.component, breach.state),
                    ),
                    why: breach.why,
                })
            }
            Finding::Broken(_) => {}
        }
    }
    Ok(None)
}

pub fn explain_doubts(session: &Session, reading: &Reading, doubts: &Doubts, analysis: &mut Analysis) {
    let subject = reading.subject;
    let whereabouts = |(component, state): (ComponentId, _)| {
        let state = reading.state(component, state);
        let call = subject.place(session, component, state).call;
        match subject.term(component, state) {
            Some(_) => format!("{} in {call}", subject.parts.names[component.index()]),
            None => call,
        }
    };
    analysis.explanation.clear();
    if let (Some(waiting), None) = (doubts.without_request, &subject.vital) {
        let waiting = whereabouts(waiting);
        analysis
            .explanation
            .push(format!("The digraphs do not apply: {waiting} waits for no single partner."));
    }
    if let Some(candidate) = &doubts.candidate {
        let states = subject.net.components().zip(candidate.iter().copied());
        analysis.explanation.push(format!(
            "A blocked state was neither ruled out nor reached: {}{}.",
            Vec::from_iter(states.take(STATE_LIMIT).map(whereabouts)).join("; "),
            if candidate.len() > STATE_LIMIT { "; …" } else { "" }
        ));
    }
    if !doubts.cycle.is_empty() {
        analysis.cycles.insert(0, ("requests", named(subject, &doubts.cycle)));
    }
}
