//! Signs that a pass means little, where they are cheap to see.

use rustc_hash::FxHashSet;

use super::{Claim, Problem};
use crate::event::Event;
use crate::network::Network;
use crate::network::compile::Compiled;
use crate::network::graph::NetworkGraph;
use crate::process::Operator;
use crate::session::Session;

/// The most edges of a process that are tabulated in order to see which events it really performs.
const EDGE_LIMIT: u64 = 4000;
const MOST_NAMED: usize = 5;

pub const STALLING: &str = "a cycle without a tick can put the second event off for ever";

#[derive(Clone, Default)]
pub struct Signs {
    /// Unless some component is a program.
    implementation: Option<Events>,
    specification: Option<Events>,
    unmatched: Vec<Event>,
}

/// Those that a network has rules for, and the network itself if it may be small.
#[derive(Clone)]
struct Events(FxHashSet<Event>, Option<Network>);

impl Events {
    fn of(network: &Network) -> Option<Events> {
        let events = || network.rules.iter().map(|rule| rule.event).collect();
        let is_small = network.components.len() <= 32 && network.rules.len() <= 1000;
        (!network.has_programs()).then(|| Events(events(), is_small.then(|| network.clone())))
    }

    /// The visible events that the process may perform, and whether it does perform them all.
    fn performed(self, problem: Problem) -> (FxHashSet<Event>, bool) {
        let Events(mut events, network) = self;
        let mut is_exact = false;
        if let Some(network) = network {
            if let [_] = network.components[..] {
                is_exact = true;
            } else if let Ok(mut graph) =
                NetworkGraph::new(&network, &problem.session.settings.thresholds, problem.budget)
                && graph.tabulate(EDGE_LIMIT).unwrap_or(false)
            {
                events = graph.table().events().into_iter().collect();
                is_exact = true;
            }
        }
        events.remove(&Event::TAU);
        (events, is_exact)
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

    pub(super) fn warnings(self, problem: Problem) -> Vec<String> {
        let session = problem.session;
        let mut warnings = Vec::new();
        let Some(implementation) = self.implementation else { return warnings };
        if !self.unmatched.is_empty() {
            let events = listed(self.unmatched, session);
            warnings.push(format!(
                "one side of a parallel operator never offers what the other waits for: {events}"
            ));
        }
        let (&Claim::Refines(spec), Some(specification)) = (&problem.question.claim, self.specification)
        else {
            return warnings;
        };
        let (performed, _) = implementation.performed(problem);
        let (allowed, is_exact) = specification.performed(problem);
        // `CHAOS` and `RUN` only say what else must not happen.
        let asks_nothing =
            matches!(session.processes().terms[spec].operator, Operator::Chaos(_) | Operator::Run(_));
        let missing: Vec<Event> =
            allowed.difference(&performed).copied().filter(|event| event.is_named()).collect();
        if performed.is_empty() && !allowed.is_empty() {
            warnings.push("the implementation does nothing that can be seen".to_owned());
        } else if !missing.is_empty() && is_exact && !asks_nothing {
            let events = listed(missing, session);
            warnings.push(format!("the implementation never performs what the specification can: {events}"));
        }
        warnings
    }
}

fn listed(events: Vec<Event>, session: &Session) -> String {
    let mut names = session.names(events);
    if names.len() > MOST_NAMED {
        let more = format!("and {} more", names.len() - MOST_NAMED);
        names.splice(MOST_NAMED.., [more]);
    }
    names.join(", ")
}
