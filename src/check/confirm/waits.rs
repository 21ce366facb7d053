//! Who waits for whom in a state that is stuck.

use rustc_hash::FxHashSet;

use super::Confirmer;
use crate::event::Event;
use crate::lts::{Lts, StateId};
use crate::network::wiring::{Wiring, shown};
use crate::network::{ComponentId, Network, Party, Rule};
use crate::outcome::{Component, Wait};
use crate::process::{Operator, TermId};
use crate::session::{Care, tracker};

impl Confirmer<'_, '_> {
    /// `number` gives a component's index in the counterexample, and is told the event that it offers or refuses.
    /// Only those that `is_waiting` are looked at.
    pub(super) fn waits(
        &self,
        network: &Network,
        rules: &[Rule],
        wiring: &Wiring,
        state: &[StateId],
        is_waiting: &[bool],
        number: impl Fn(ComponentId, Event) -> usize,
    ) -> Vec<Wait> {
        let is_ready = |party: &&Party| {
            let machine = &network.components[party.component.index()].machine;
            !machine.lts.after(state[party.component.index()], machine.label(party.event)).is_empty()
        };
        let mut waits = Vec::new();
        let mut seen = FxHashSet::default();
        for rule in rules {
            let parties = || rule.parties.iter().filter(|party| is_waiting[party.component.index()]);
            let Some(absent) = parties().find(|party| !is_ready(party)) else { continue };
            let mut name = None;
            for party in parties().filter(is_ready) {
                let [component, partner] = [party, absent].map(|party| number(party.component, party.event));
                if seen.insert((component, partner)) {
                    let event = *name
                        .get_or_insert_with(|| shown(&mut self.session.processes_mut(), Some(wiring), rule));
                    waits.push(Wait { component, partner, event: self.session.name(event) });
                }
            }
        }
        waits.sort_by_key(|wait| (wait.component, wait.partner));
        waits
    }

    /// For the last state of any counterexample. `running` has the component of each of its sequential parts.
    pub(super) fn waits_in(
        &self,
        mut state: TermId,
        running: &[usize],
        components: &[Component],
    ) -> Option<Vec<Wait>> {
        while self.session.processes().terms[state].operator == Operator::Sequence {
            state = self.session.processes().terms[state].operands[0];
        }
        if running.len() < 2 {
            return None;
        }
        let compiled = self.session.compile_flat(state, Care::Quick, self.budget).ok()?;
        let network = &compiled.network;
        let mut rest = running;
        let is_unexplored = |component: &crate::network::Component| {
            component.machine.is_partial() && component.lts().state_count() == 1
        };
        if network.components.iter().any(is_unexplored) {
            return None;
        }
        let wiring = Wiring::new(&compiled.shape, network)?;
        let rules = network.plain_rules(self.budget).ok()??;
        let mut parts = Vec::new();
        for component in &network.components {
            let count = component
                .machine
                .start()
                .iter()
                .map(|&leaf| tracker::parts(&self.session.processes(), leaf).len())
                .sum();
            parts.push(rest.split_off(..count)?);
        }
        let number = |component: ComponentId, event: Event| {
            let own = parts[component.index()];
            let name = self.session.name(event);
            *own.iter()
                .find(|&&part| components[part].end.as_ref().is_some_and(|end| end.offers.contains(&name)))
                .unwrap_or(&own[0])
        };
        Some(self.waits(
            network,
            &rules,
            &wiring,
            &vec![Lts::INITIAL; parts.len()],
            &vec![true; parts.len()],
            number,
        ))
    }
}
