//! What local analysis has to say, in the user's terms.

use std::collections::BTreeSet;

use super::subject::Subject;
use crate::check::{Job, NearMiss};
use crate::deadlock::design::{Finding, Names, recognise};
use crate::deadlock::{Doubts, Method};
use crate::network::ComponentId;
use crate::picture::{Arc, Picture, Vertex};
use crate::process::Halt;

/// The most cycles of each kind that are listed.
const CYCLE_LIMIT: usize = 5;

fn named(subject: &Subject, cycle: &[ComponentId]) -> Vec<String> {
    cycle.iter().map(|component| subject.names[component.index()].clone()).collect()
}

impl Job<'_, '_> {
    /// The communication graph and its cycles.
    pub(super) fn describe(&mut self, subject: &Subject) {
        let topology = &subject.topology;
        let names = self.names(subject);
        let arc = |[from, to]: [ComponentId; 2], rule, is_directed, is_dashed| Arc {
            from: from.index(),
            to: to.index(),
            label: names.event(rule),
            is_directed,
            is_dashed,
            stands_out: false,
        };
        let linked: BTreeSet<_> = topology.channels.iter().map(|channel| channel.ends).collect();
        let channels = topology.channels.iter().map(|channel| {
            arc(
                channel.reader.map_or(channel.ends, |reader| [channel.other(reader), reader]),
                channel.rules[0],
                channel.reader.is_some(),
                false,
            )
        });
        let barriers = topology
            .links()
            .filter(|link| !linked.contains(&link.0))
            .map(|(ends, rule)| arc(ends, rule, false, true));
        let vertices =
            subject.names.iter().map(|name| Vertex { label: name.clone(), stands_out: false }).collect();
        let graph = Picture { vertices, arcs: channels.chain(barriers).collect() };
        let data =
            topology.data_cycles(CYCLE_LIMIT).into_iter().map(|cycle| ("data flow", named(subject, &cycle)));
        let cycles = data
            .chain(
                topology
                    .cycles(CYCLE_LIMIT)
                    .into_iter()
                    .map(|cycle| ("communication", named(subject, &cycle))),
            )
            .collect();
        let analysis = self.analysis();
        (analysis.graph, analysis.cycles, analysis.independent_cycles) =
            (graph, cycles, topology.independent_cycles());
    }

    /// The design rule that the network keeps, with its explanation. Near misses go into the analysis.
    pub(super) fn design(
        &mut self,
        subject: &Subject,
        wanted: Option<Method>,
        effort: u64,
    ) -> Result<Option<(Method, String)>, Halt> {
        let findings =
            recognise(&subject.net, &subject.topology, &self.names(subject), wanted, effort, self.budget)?;
        self.analysis().near_misses.clear();
        for finding in findings {
            match finding {
                Finding::Kept(method, why) => return Ok(Some((method, why))),
                Finding::Broken(breach) if breach.is_near || wanted.is_some() => {
                    let component = subject.names[breach.component.index()].clone();
                    let place = subject.place(self.checker, breach.component, breach.state);
                    self.analysis().near_misses.push(NearMiss {
                        rule: breach.method.name(),
                        component,
                        place,
                        why: breach.why,
                    });
                }
                Finding::Broken(_) => {}
            }
        }
        Ok(None)
    }

    pub(super) fn explain_doubts(&mut self, subject: &Subject, doubts: &Doubts) {
        let whereabouts = |(component, state): (ComponentId, _)| {
            let call = subject.place(self.checker, component, state).call;
            match subject.term(component, state) {
                Some(_) => format!("{} in {call}", subject.names[component.index()]),
                None => call,
            }
        };
        let mut lines =
            Vec::from_iter(doubts.without_request.filter(|_| subject.vital.is_none()).map(|local| {
                format!("The digraphs do not apply: {} waits for no single partner.", whereabouts(local))
            }));
        if let Some(candidate) = &doubts.candidate {
            let shown: Vec<String> =
                subject.net.components().zip(candidate.iter().copied()).take(8).map(whereabouts).collect();
            lines.push(format!(
                "A blocked state was neither ruled out nor reached: {}{}.",
                shown.join("; "),
                if candidate.len() > 8 { "; …" } else { "" }
            ));
        }
        let analysis = self.analysis();
        analysis.explanation = lines;
        analysis
            .cycles
            .splice(..0, (!doubts.cycle.is_empty()).then(|| ("requests", named(subject, &doubts.cycle))));
    }
}
