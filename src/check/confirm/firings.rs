//! Replays a trace of a large network without building its states. Each component's steps go through the plain
//! firing rules, each rule through the wiring, and the last state through the plain firing rules whole.

use rustc_hash::FxHashMap;

use super::{Confirmer, REFUSED, require};
use crate::check::{Firings, Stop, Wrong};
use crate::event::Event;
use crate::lts::Lts;
use crate::outcome::{Component, Counterexample, Place, Step, Violation};
use crate::process::TermId;
use crate::session::tracker;

impl Confirmer<'_, '_> {
    pub(super) fn firings(&self, firings: &Firings, wrong: Wrong) -> Result<Counterexample, Stop> {
        let session = self.session;
        let Firings { network, shape, wiring, rules, names, .. } = *firings;
        let term = |component: usize, state| network.components[component].machine.term(state).ok_or(REFUSED);
        let mut states = vec![Lts::INITIAL; network.components.len()];
        let mut terms: Vec<TermId> =
            (0..states.len()).map(|component| term(component, Lts::INITIAL)).collect::<Result<_, _>>()?;
        let starts: Vec<Place> = terms
            .iter()
            .zip(names)
            .map(|(&term, name)| tracker::place(&session.processes(), term, name))
            .collect();
        let mut places = starts.clone();
        let mut steps = Vec::new();
        let mut shown_for = FxHashMap::default();
        for firing in &firings.steps {
            self.budget.poll()?;
            let mut processes = session.processes_mut();
            let rule = &rules[firing.rule];
            let mut shown = match shown_for.get(&firing.rule) {
                Some(&shown) => shown,
                None => *shown_for
                    .entry(firing.rule)
                    .or_insert(wiring.shown(&mut processes, rule)?.ok_or(REFUSED)?),
            };
            let mut parties = Vec::new();
            for (party, &target) in rule.parties.iter().zip(&firing.targets) {
                let number = party.component.index();
                let next = term(number, target)?;
                let edges = processes.edges(terms[number])?;
                let position = edges.iter().position(|&edge| edge == (party.event, next)).ok_or(REFUSED)?;
                if party.event == Event::TAU {
                    shown = processes.steps(terms[number])?[position].shown;
                }
                states[number] = target;
                terms[number] = next;
                places[number] = tracker::place(&processes, next, &places[number].call);
                parties.push((number, places[number].clone()));
            }
            drop(processes);
            let hidden = rule.event == Event::TAU;
            steps.push(Step { event: session.name(shown), hidden, parties, ..Step::default() });
        }
        let last = shape.term(&terms, &mut session.processes_mut())?;
        let offers = session.offers(last)?;
        let violation = match wrong {
            Wrong::Starvation(inputs, violation) => {
                require(offers.iter().all(|event| inputs.contains(event)), "a quiescent state can move")?;
                violation
            }
            _ => {
                require(offers.is_empty(), "a deadlocked state can move")?;
                let terminated =
                    firings.steps.last().is_some_and(|firing| rules[firing.rule].event == Event::TICK);
                Violation::Deadlock { terminated }
            }
        };
        let mut components = Vec::new();
        for (((name, start), place), term) in names.iter().zip(starts).zip(places).zip(terms) {
            let end = Place { offers: session.names(session.offers(term)?), ..place };
            components.push(Component { name: name.clone(), start, end: Some(end) });
        }
        let waits = self.waits(network, rules, wiring, &states, |component, _| component.index());
        Ok(Counterexample {
            steps,
            violation,
            offers: session.names(offers),
            components,
            waits,
            division: None,
        })
    }
}
