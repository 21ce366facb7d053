//! Replays a trace of a large network without building its states. Each component's steps go through the plain
//! firing rules, each rule through the wiring, and the last state through the plain firing rules whole.

use rustc_hash::FxHashMap;

use super::{Confirmer, REFUSED, require};
use crate::check::{Firings, Stop, Wrong};
use crate::cspm::eval::Evaluator;
use crate::event::Event;
use crate::lts::Lts;
use crate::network::{Party, Rule};
use crate::outcome::{Component, Counterexample, Place, Step, Violation};
use crate::process::{Halt, Processes, TermId};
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
        let mut before_loop = None;
        for firing in &firings.steps {
            self.budget.poll()?;
            if matches!(wrong, Wrong::Divergence(start) if start == steps.len()) {
                before_loop = Some(terms.clone());
            }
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
                let own = shown_step(&mut processes, terms[number], party.event, next)?.ok_or(REFUSED)?;
                if party.event == Event::TAU {
                    shown = own;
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
        let mut is_waiting = vec![true; terms.len()];
        let violation = match wrong {
            Wrong::Divergence(loop_start) => {
                let is_hidden = steps.iter().skip(loop_start).all(|step| step.hidden);
                require(is_hidden && before_loop.as_ref() == Some(&terms), "a hidden loop does not close")?;
                is_waiting.fill(false);
                Violation::Divergence { loop_start }
            }
            Wrong::Frozen(frozen) => {
                is_waiting.fill(false);
                for component in frozen {
                    is_waiting[component.index()] = true;
                }
                Violation::Stuck { members: self.stuck_among(&is_waiting, &terms, rules)? }
            }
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
        let waits =
            self.waits(network, rules, wiring, &states, &is_waiting, |component, _| component.index());
        Ok(Counterexample {
            steps,
            violation,
            offers: session.names(offers),
            components,
            waits,
            division: None,
        })
    }

    /// Those that have not terminated, if some of these refuse every rule that any of them offers.
    fn stuck_among(&self, is_frozen: &[bool], terms: &[TermId], rules: &[Rule]) -> Result<Vec<usize>, Stop> {
        let offers = terms.iter().map(|&term| self.session.offers(term)).collect::<Result<Vec<_>, _>>()?;
        let is_ready = |party: &Party| offers[party.component.index()].binary_search(&party.event).is_ok();
        for rule in rules.iter().filter(|rule| rule.event != Event::TICK) {
            let frozen = || rule.parties.iter().filter(|party| is_frozen[party.component.index()]);
            require(!frozen().any(is_ready) || !frozen().all(is_ready), "a stuck component can move")?;
        }
        let members = Vec::from_iter(
            (0..terms.len()).filter(|&it| is_frozen[it] && !offers[it].contains(&Event::TICK)),
        );
        require(!members.is_empty(), "all the stuck components have terminated")?;
        Ok(members)
    }
}

/// The name to show for a step of one component, if it has that step.
fn shown_step(
    processes: &mut Processes<Evaluator>,
    source: TermId,
    event: Event,
    target: TermId,
) -> Result<Option<Event>, Halt> {
    let focus = (processes.unlisted(source) > 0).then(|| [event].into());
    processes.focused(focus, |processes| {
        for step in processes.steps(source)?.iter().filter(|step| step.event == event) {
            if processes.target(source, step)? == target {
                return Ok(Some(step.shown));
            }
        }
        Ok(None)
    })
}
