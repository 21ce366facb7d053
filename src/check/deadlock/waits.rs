//! Who waits for whom in a state that is stuck.

use rustc_hash::FxHashSet;

use super::subject::shown;
use super::wiring::Wiring;
use crate::check::{Component, Job, Wait, tracker};
use crate::deadlock::flatten::plain_rules;
use crate::event::Event;
use crate::lts::{Lts, StateId};
use crate::network::{ComponentId, Network, Party, Rule};
use crate::process::{Operator, TermId};

impl Job<'_, '_> {
    /// `number` gives a component's index in the counterexample, and is told the event that it offers or refuses.
    pub(super) fn waits(
        &self,
        network: &Network,
        rules: &[Rule],
        wiring: &Wiring,
        state: &[StateId],
        number: impl Fn(ComponentId, Event) -> usize,
    ) -> Vec<Wait> {
        let is_ready = |party: &&Party| {
            !network.components[party.component.index()]
                .lts()
                .after(state[party.component.index()], party.event)
                .is_empty()
        };
        let mut waits = Vec::new();
        let mut seen = FxHashSet::default();
        for rule in rules {
            let Some(absent) = rule.parties.iter().find(|party| !is_ready(party)) else { continue };
            let mut name = None;
            for party in rule.parties.iter().filter(is_ready) {
                let [component, partner] = [party, absent].map(|party| number(party.component, party.event));
                if seen.insert((component, partner)) {
                    let event = *name.get_or_insert_with(|| {
                        shown(&mut self.checker.processes.borrow_mut(), Some(wiring), rule)
                    });
                    waits.push(Wait { component, partner, event: self.checker.name(event) });
                }
            }
        }
        waits.sort_by_key(|wait| (wait.component, wait.partner));
        waits
    }

    /// For the last state of any counterexample. `running` has the component of each of its sequential parts.
    pub(in crate::check) fn waits_in(
        &self,
        mut state: TermId,
        running: &[usize],
        components: &[Component],
    ) -> Option<Vec<Wait>> {
        let processes = &self.checker.processes;
        while processes.borrow().terms[state].operator == Operator::Sequence {
            state = processes.borrow().terms[state].operands[0];
        }
        if running.len() < 2 {
            return None;
        }
        let compiled = self.flattened(state, false).ok()?;
        let network = &compiled.network;
        let mut rest = running;
        let is_unexplored = |component: &crate::network::Component| {
            component.machine.is_partial() && component.lts().state_count() == 1
        };
        if network.components.iter().any(is_unexplored) {
            return None;
        }
        let wiring = Wiring::new(&compiled.shape, network)?;
        let rules = plain_rules(network, self.budget).ok()??;
        let mut parts = Vec::new();
        for component in &network.components {
            let count = component
                .machine
                .start()
                .iter()
                .map(|&leaf| tracker::parts(&processes.borrow(), leaf).len())
                .sum();
            parts.push(rest.split_off(..count)?);
        }
        let number = |component: ComponentId, event: Event| {
            let own = parts[component.index()];
            let name = self.checker.name(event);
            *own.iter()
                .find(|&&part| components[part].end.as_ref().is_some_and(|end| end.offers.contains(&name)))
                .unwrap_or(&own[0])
        };
        Some(self.waits(network, &rules, &wiring, &vec![Lts::INITIAL; parts.len()], number))
    }
}
