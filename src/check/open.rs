//! Watches a search for states of components that have not been explored yet.

use std::rc::Rc;

use super::Checker;
use crate::lts::StateId;
use crate::network::engine::{Field, Layout};
use crate::network::graph::NetworkGraph;
use crate::network::{Component, Machine, Network, Origin};
use crate::process::Halt;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Unseen,
    Open,
    Seen,
}

struct Watched {
    machine: Rc<Machine>,
    field: Field,
    marks: Vec<Mark>,
    reached: Vec<StateId>,
    /// The edges of the states seen.
    used: u64,
}

pub struct OpenStates(Vec<Watched>);

impl OpenStates {
    pub fn new(network: &Network, layout: &Layout) -> OpenStates {
        let partial =
            network.components.iter().zip(&layout.fields).filter(|entry| entry.0.machine.is_partial());
        let watch = |(component, &field): (&Component, &Field)| {
            let mut marks = vec![Mark::Unseen; component.lts().state_count()];
            if let Origin::Terms { open, .. } = &component.machine.origin {
                open.iter().for_each(|state| marks[state.index()] = Mark::Open);
            }
            Watched { machine: component.machine.clone(), field, marks, reached: Vec::new(), used: 0 }
        };
        OpenStates(partial.map(watch).collect())
    }

    /// Having seen every state that the graph has found.
    pub fn within(network: &Network, graph: &NetworkGraph) -> OpenStates {
        let mut open = OpenStates::new(network, &graph.engine.layout);
        graph.states.iter().for_each(|state| open.see(state));
        open
    }

    pub fn is_watching(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn see(&mut self, state: &[u64]) {
        for watched in &mut self.0 {
            let state = watched.field.state(state);
            match std::mem::replace(&mut watched.marks[state.index()], Mark::Seen) {
                Mark::Open => watched.reached.push(state),
                Mark::Unseen => watched.used += watched.machine.lts.edges(state).len() as u64,
                Mark::Seen => {}
            }
        }
    }

    pub fn is_any_reached(&self) -> bool {
        self.0.iter().any(|watched| !watched.reached.is_empty())
    }

    /// Says whether any component grew. Each gains about as much as was used of it, so that one which is
    /// needed whole doubles, and one of which little is needed stays small.
    pub fn grow(&mut self, checker: &Checker, transitions: u64) -> Result<bool, Halt> {
        for watched in self.0.iter_mut().filter(|watched| !watched.reached.is_empty()) {
            watched.reached.sort_unstable();
            let work = checker.settings.thresholds.eager / 40 + 4 * watched.used + transitions / 20;
            checker.machines.borrow_mut().leaves.grow(
                watched.machine.start()[0],
                &watched.reached,
                work,
                &mut checker.processes.borrow_mut(),
            )?;
        }
        Ok(self.is_any_reached())
    }
}
