//! Replays a trace of the net on the user's process, and tells it as a counterexample.

use rustc_hash::FxHashMap;

use super::subject::Subject;
use super::wiring::Wiring;
use crate::budget::Phase;
use crate::check::confirm::{Evidence, Wrong, require};
use crate::check::{Component, Counterexample, Job, Place, Step, Stop, Violation, tracker};
use crate::deadlock::walk::{Firing, end};
use crate::diagnostic::Diagnostic;
use crate::event::Event;
use crate::lts::{Lts, StateId};
use crate::network::expander::Expander;
use crate::network::lift::Path;
use crate::process::TermId;

const REFUSED: &str = "the firing rules do not allow a step of a counterexample";

impl Job<'_, '_> {
    pub(super) fn confirm_trace(&mut self, subject: &Subject, trace: &[Firing]) -> Result<(), Stop> {
        self.budget.enter(Phase::Explaining);
        let last: Vec<StateId> = subject
            .net
            .nodes
            .iter()
            .zip(end(&subject.net, trace))
            .map(|(node, state)| node.origins[state.index()])
            .collect();
        let terms: Option<Vec<TermId>> =
            subject.net.components().map(|component| subject.term(component, Lts::INITIAL)).collect();
        if let (Some(wiring), Some(terms)) = (&subject.wiring, terms) {
            return self.confirm_by_wiring(subject, wiring, terms, trace, &last);
        }
        let expander = Expander::new(&subject.network, 0, &self.checker.settings.thresholds, self.budget)?;
        self.budget.reserve(trace.len() * expander.layout.words * size_of::<u64>())?;
        let mut path = Path { states: vec![expander.initial()], rests: vec![trace.len()], ..Path::default() };
        for firing in trace {
            let rule = &subject.net[firing.rule];
            let mut state = path.states[path.events.len()].clone();
            for (party, target) in rule.parties.iter().zip(&firing.targets) {
                expander.layout.fields[party.component.index()]
                    .set(&mut state, subject.net[party.component].origins[target.index()].0);
            }
            path.events.push(subject.rules[rule.source].event);
            path.states.push(state);
        }
        self.confirm_path(subject, &expander, path, &last)
    }

    /// `last` has the compiled state of each component at the end of the path.
    pub(super) fn confirm_path(
        &mut self,
        subject: &Subject,
        expander: &Expander,
        path: Path,
        last: &[StateId],
    ) -> Result<(), Stop> {
        let wrong = match &subject.vital {
            Some(vital) => Wrong::Starvation(vital.inputs.clone(), self.starvation(subject, vital, last)?),
            None => Wrong::Refusal(Vec::new()),
        };
        let whole = std::mem::replace(&mut self.process, subject.process);
        let result = self.confirm(
            &Evidence {
                network: &subject.network,
                shape: &subject.shape,
                expander,
                path,
                hides_events: false,
            },
            wrong,
        );
        self.process = whole;
        result
    }

    /// Each component's steps go through the plain firing rules, each rule through the wiring, and the last
    /// state through the plain firing rules whole.
    fn confirm_by_wiring(
        &mut self,
        subject: &Subject,
        wiring: &Wiring,
        mut terms: Vec<TermId>,
        trace: &[Firing],
        last: &[StateId],
    ) -> Result<(), Stop> {
        let checker = self.checker;
        let starts: Vec<Place> = subject
            .net
            .components()
            .map(|component| subject.place(checker, component, Lts::INITIAL))
            .collect();
        let mut places = starts.clone();
        let mut steps = Vec::new();
        let mut shown_for = FxHashMap::default();
        for firing in trace {
            self.budget.poll()?;
            let source = subject.net[firing.rule].source;
            let mut processes = checker.processes.borrow_mut();
            let rule = &subject.rules[source];
            let mut shown = match shown_for.get(&source) {
                Some(&shown) => shown,
                None => *shown_for
                    .entry(source)
                    .or_insert(wiring.shown(&mut processes, rule)?.ok_or(Stop::Unconfirmed(REFUSED))?),
            };
            let mut parties = Vec::new();
            for (party, &target) in rule.parties.iter().zip(&firing.targets) {
                let number = party.component.index();
                let next = subject.term(party.component, target).ok_or(Stop::Unconfirmed(REFUSED))?;
                let position = processes
                    .edges(terms[number])?
                    .iter()
                    .position(|&edge| edge == (party.event, next))
                    .ok_or(Stop::Unconfirmed(REFUSED))?;
                if party.event == Event::TAU {
                    shown = processes.steps(terms[number])?[position].shown;
                }
                (terms[number], places[number]) =
                    (next, tracker::place(&processes, next, &places[number].call));
                parties.push((number, places[number].clone()));
            }
            drop(processes);
            steps.push(Step {
                event: checker.name(shown),
                hidden: rule.event == Event::TAU,
                parties,
                ..Step::default()
            });
        }
        let state = subject.shape.term(&terms, &mut checker.processes.borrow_mut())?;
        let offers = self.offers(state)?;
        require(
            offers
                .iter()
                .all(|event| subject.vital.as_ref().is_some_and(|vital| vital.inputs.contains(event))),
            "a deadlocked state can move",
        )?;
        let terminated = trace
            .last()
            .is_some_and(|firing| subject.rules[subject.net[firing.rule].source].event == Event::TICK);
        let violation = subject
            .vital
            .as_ref()
            .map_or(Ok(Violation::Deadlock { terminated }), |vital| self.starvation(subject, vital, last))?;
        let mut components = Vec::new();
        for (((name, start), place), term) in subject.names.iter().zip(starts).zip(places).zip(terms) {
            components.push(Component {
                name: name.clone(),
                start,
                end: Some(Place { offers: checker.names(self.offers(term)?), ..place }),
            });
        }
        let waits =
            self.waits(&subject.network, &subject.rules, wiring, last, |component, _| component.index());
        self.outcome.counterexamples.push(Counterexample {
            division: None,
            steps,
            violation,
            offers: checker.names(offers),
            components,
            waits,
        });
        Ok(())
    }

    /// The error of a component that has run into one by the end of a trace.
    pub(super) fn error_at_end(&self, subject: &Subject, trace: &[Firing]) -> Option<Diagnostic> {
        let terms: Vec<TermId> = subject
            .net
            .components()
            .zip(end(&subject.net, trace))
            .map(|(component, state)| subject.term(component, state))
            .collect::<Option<_>>()?;
        let state = subject.shape.term(&terms, &mut self.checker.processes.borrow_mut()).ok()?;
        let error = self.checker.processes.borrow().error_in(state)?;
        let events = trace
            .iter()
            .map(|firing| subject.rules[subject.net[firing.rule].source].event)
            .filter(|&event| event != Event::TAU);
        Some(self.checker.after_trace((*error).clone(), &Vec::from_iter(events)))
    }
}
