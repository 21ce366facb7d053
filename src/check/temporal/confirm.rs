//! Every run is replayed through the plain firing rules. A lasso must close and be fair to events there, and one
//! that refutes an LTL formula must do so by the naive evaluator.

use rustc_hash::FxHashSet;

use super::system::{Events, Packed};
use crate::check::confirm::{Evidence, require};
use crate::check::replay::Replay;
use crate::check::{Counterexample, Job, Stop, Violation};
use crate::event::Event;
use crate::logic::lasso::Word;
use crate::logic::{Atom, Logic, Property, Run, Strength};
use crate::network::lift::Path;

/// A position of a lasso, by the plain rules.
struct Position {
    event: Option<Event>,
    /// With τ.
    offers: Vec<Event>,
    marks: Vec<usize>,
}

impl Position {
    fn offers(&self, wanted: impl Fn(Event) -> bool) -> bool {
        self.offers.iter().any(|&event| event != Event::TAU && wanted(event))
    }
}

fn is_fair(cycle: &[Position], strength: Strength, is_in: impl Fn(Event) -> bool) -> bool {
    let mut offered = cycle.iter().map(|position| position.offers(&is_in));
    let is_owed = if strength == Strength::Weak { offered.all(|is| is) } else { offered.any(|is| is) };
    !is_owed || cycle.iter().filter_map(|position| position.event).any(is_in)
}

impl Job<'_, '_> {
    pub(super) fn replay_run(&self, system: &Packed, run: &Run) -> Result<Replay, Stop> {
        let path = Path {
            states: (0..=run.steps.len())
                .map(|steps| system.states.get(run.state(steps).0).to_vec())
                .collect(),
            events: run.steps.iter().map(|step| step.event).collect(),
            ..Path::default()
        };
        let network = &system.compiled.network;
        let shape = &system.compiled.shape;
        let evidence = Evidence { network, shape, expander: &system.expander, path, hides_events: false };
        let replay = self.replay(&evidence, &evidence.path, 0)?;
        if let Some(start) = run.loop_start {
            let goes_on = start < run.steps.len() || self.offers(replay.last())?.is_empty();
            require(goes_on && replay.states[start] == replay.last(), "a lasso does not close")?;
        }
        Ok(replay)
    }

    pub(super) fn present(
        &self,
        replay: &Replay,
        run: &Run,
        sentences: Vec<String>,
    ) -> Result<Counterexample, Stop> {
        let (steps, tracker) = replay.narrate(self.checker)?;
        let Run { loop_start, decided, .. } = *run;
        let kind = if loop_start.is_some() { "lasso" } else { "path" };
        Ok(Counterexample {
            division: replay.divide(self.checker)?,
            steps,
            violation: Violation::Run { kind, loop_start, decided, sentences },
            offers: self.checker.names(self.offers(replay.last())?),
            components: tracker.finish()?,
            waits: Vec::new(),
        })
    }

    pub(super) fn confirm_answer(
        &self,
        system: &Packed,
        sets: &[Events],
        property: &Property,
        run: &Run,
        holds: bool,
    ) -> Result<Counterexample, Stop> {
        let replay = self.replay_run(system, run)?;
        if let Some(word) = Word::of(run) {
            self.confirm_lasso(&replay, &word, sets, property)?;
        }
        let sentence = match (holds, property.logic, run.loop_start) {
            (true, ..) => None,
            _ if run.decided.is_some() => Some("Every run that begins like this breaks the formula."),
            (.., Some(_)) => Some("This run breaks the formula."),
            _ if run.steps.is_empty() => {
                Some("The formula is false at the start, and no single run shows why.")
            }
            _ => Some("The formula breaks down there."),
        };
        self.present(&replay, run, Vec::from_iter(sentence.map(str::to_owned)))
    }

    fn confirm_lasso(
        &self,
        replay: &Replay,
        word: &Word,
        sets: &[Events],
        property: &Property,
    ) -> Result<(), Stop> {
        let mut positions = Vec::new();
        for &(steps, has_event) in &word.positions {
            self.budget.poll()?;
            let state = replay.states[steps];
            let event = has_event.then(|| replay.events[steps]);
            let offers = self.offers(state)?;
            positions.push(Position { event, offers, marks: self.checker.processes.borrow().marks(state) });
        }
        let offered: FxHashSet<Event> =
            positions.iter().flat_map(|position| &position.offers).copied().collect();
        let mut members = vec![FxHashSet::default(); sets.len()];
        for (set, members) in sets.iter().zip(&mut members) {
            for &event in &offered {
                members.extend(set.contains(event, self.checker)?.then_some(event));
            }
        }
        let fairness = &property.fairness;
        let cycle = &positions[word.repeat..];
        let is_fair_to_sets = fairness
            .sets
            .iter()
            .all(|&(strength, set)| is_fair(cycle, strength, |event| members[set.index()].contains(&event)));
        let is_fair_to_events = fairness
            .events
            .is_none_or(|strength| offered.iter().all(|&one| is_fair(cycle, strength, |event| event == one)));
        require(is_fair_to_sets && is_fair_to_events, "a lasso is not fair")?;
        let holds = |atom: Atom, index: usize| {
            let position = &positions[index];
            match atom {
                Atom::Does(set) => position.event.is_some_and(|event| members[set.index()].contains(&event)),
                Atom::Offers(set) => position.offers(|event| members[set.index()].contains(&event)),
                Atom::OffersOther(set) => position.offers(|event| !members[set.index()].contains(&event)),
                Atom::Deadlock => position.offers.is_empty(),
                Atom::At(place) => position.marks.contains(&place.index()),
            }
        };
        require(
            property.logic != Logic::Ltl || !property.holds_on(word, holds),
            "a lasso satisfies the formula that it seemed to refute",
        )
    }
}
