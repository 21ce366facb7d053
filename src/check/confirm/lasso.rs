//! Every run is replayed through the plain firing rules. A lasso must close and be fair to events there, and one
//! that refutes an LTL formula must do so by the naive evaluator.

use rustc_hash::FxHashSet;

use super::replay::Replay;
use super::{Confirmer, require};
use crate::check::{Claim, Evidence, Formula, Purpose, Run, Stop};
use crate::event::Event;
use crate::logic::lasso::Word;
use crate::logic::{Atom, Logic, Strength};
use crate::outcome::{Counterexample, Violation};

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

impl Confirmer<'_, '_> {
    pub(super) fn run(&self, evidence: &Evidence, run: &Run) -> Result<Counterexample, Stop> {
        let session = self.session;
        let Run { loop_start, decided, .. } = *run;
        let events = &evidence.path.events;
        let replay = self.replay(evidence, &evidence.path, 0)?;
        if let Some(start) = loop_start {
            let goes_on = start < events.len() || session.offers(replay.last())?.is_empty();
            require(goes_on && replay.states[start] == replay.last(), "a lasso does not close")?;
            if let Claim::Satisfies(formula) = &self.question.claim {
                self.lasso(&replay, &Word::new(events, start), formula)?;
            }
        }
        let sentences = match &run.purpose {
            Purpose::Illustration { sentences, .. } => sentences.clone(),
            _ if decided.is_some() => vec!["Every run that begins like this breaks the formula.".to_owned()],
            _ if loop_start.is_some() => vec!["This run breaks the formula.".to_owned()],
            _ if events.is_empty() => {
                vec!["The formula is false at the start, and no single run shows why.".to_owned()]
            }
            _ => vec!["The formula breaks down there.".to_owned()],
        };
        let (steps, tracker) = replay.narrate(session)?;
        let kind = if loop_start.is_some() { "lasso" } else { "path" };
        Ok(Counterexample {
            division: replay.divide(session)?,
            steps,
            violation: Violation::Run { kind, loop_start, decided, sentences },
            offers: session.names(session.offers(replay.last())?),
            components: tracker.finish()?,
            waits: Vec::new(),
        })
    }

    fn lasso(&self, replay: &Replay, word: &Word, formula: &Formula) -> Result<(), Stop> {
        let Formula { property, sets } = formula;
        let mut positions = Vec::new();
        for &(steps, has_event) in &word.positions {
            self.budget.poll()?;
            let state = replay.states[steps];
            let event = has_event.then(|| replay.events[steps]);
            let offers = self.session.offers(state)?;
            positions.push(Position { event, offers, marks: self.session.processes().marks(state) });
        }
        let offered: FxHashSet<Event> =
            positions.iter().flat_map(|position| &position.offers).copied().collect();
        let mut members = vec![FxHashSet::default(); sets.len()];
        for (set, members) in sets.iter().zip(&mut members) {
            for &event in &offered {
                members.extend(set.contains(event, self.session)?.then_some(event));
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
