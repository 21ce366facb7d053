//! Signs that a pass means little, where they are cheap to see.

use rustc_hash::FxHashSet;

use super::{Claim, Job};
use crate::event::Event;
use crate::network::Network;
use crate::network::compile::Compiled;
use crate::network::graph::NetworkGraph;
use crate::process::Operator;

/// The most edges of a process that are tabulated in order to see which events it really performs.
const EDGE_LIMIT: u64 = 4000;
const MOST_NAMED: usize = 5;

#[derive(Default)]
pub struct Signs {
    /// Unless some component is a program.
    implementation: Option<Events>,
    specification: Option<Events>,
    unmatched: Vec<Event>,
}

/// Those that a network has rules for, and the network itself if it may be small.
struct Events(FxHashSet<Event>, Option<Network>);

impl Events {
    fn of(network: &Network) -> Option<Events> {
        let events = || network.rules.iter().map(|rule| rule.event).collect();
        let is_small = network.components.len() <= 32 && network.rules.len() <= 1000;
        (!network.has_programs()).then(|| Events(events(), is_small.then(|| network.clone())))
    }
}

impl Signs {
    pub fn see_implementation(&mut self, compiled: &Compiled) {
        self.implementation = Events::of(&compiled.network);
        self.unmatched.clone_from(&compiled.remarks.unmatched);
    }

    pub fn see_specification(&mut self, network: &Network) {
        self.specification = Events::of(network);
    }
}

impl Job<'_, '_> {
    /// The visible events that a process may perform, and whether it does perform them all.
    fn performed(&self, Events(mut events, network): Events) -> (FxHashSet<Event>, bool) {
        let mut is_exact = false;
        if let Some(network) = network {
            if let [_] = network.components[..] {
                is_exact = true;
            } else if let Ok(mut graph) =
                NetworkGraph::new(&network, &self.checker.settings.thresholds, self.budget)
                && graph.tabulate(EDGE_LIMIT).unwrap_or(false)
            {
                (events, is_exact) = (graph.table().events().into_iter().collect(), true);
            }
        }
        events.remove(&Event::TAU);
        (events, is_exact)
    }

    fn listed(&self, events: impl IntoIterator<Item = Event>) -> String {
        let mut names = self.checker.names(events);
        if names.len() > MOST_NAMED {
            let more = format!("and {} more", names.len() - MOST_NAMED);
            names.splice(MOST_NAMED.., [more]);
        }
        names.join(", ")
    }

    pub(super) fn warn(&mut self) {
        let Signs { implementation, specification, unmatched } = std::mem::take(&mut self.signs);
        let Some(implementation) = implementation else { return };
        if !unmatched.is_empty() {
            let events = self.listed(unmatched);
            self.outcome.warnings.push(format!(
                "one side of a parallel operator never offers what the other waits for: {events}"
            ));
        }
        let (&Claim::Refines(spec), Some(specification)) = (&self.claim, specification) else { return };
        let (performed, _) = self.performed(implementation);
        let (allowed, is_exact) = self.performed(specification);
        // `CHAOS` and `RUN` only say what else must not happen.
        let asks_nothing = matches!(
            self.checker.processes.borrow().terms[spec].operator,
            Operator::Chaos(_) | Operator::Run(_)
        );
        let missing: Vec<Event> =
            allowed.difference(&performed).copied().filter(|event| event.is_named()).collect();
        if performed.is_empty() && !allowed.is_empty() {
            self.outcome.warnings.push("the implementation does nothing that can be seen".to_owned());
        } else if !missing.is_empty() && is_exact && !asks_nothing {
            let events = self.listed(missing);
            self.outcome
                .warnings
                .push(format!("the implementation never performs what the specification can: {events}"));
        }
    }
}
