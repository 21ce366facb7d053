//! Every run is replayed through the plain firing rules. A lasso must close and be fair to events there, and one
//! that refutes an LTL formula must do so by the naive evaluator.

use rustc_hash::FxHashSet;

use super::replay::Replay;
use super::{Confirmer, UNFIT, require};
use crate::check::{Claim, Evidence, Formula, Purpose, Run, Stop};
use crate::event::Event;
use crate::logic::formula::SetId;
use crate::logic::lasso::Word;
use crate::logic::{Atom, Logic, Strength};
use crate::outcome::{Counterexample, Violation};

const DECIDED: &str = "Every run that begins like this breaks the formula.";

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
            Purpose::Witness => Vec::new(),
            &Purpose::Delay { start, ticks, .. } => vec![self.delay(events, start, ticks)?],
            _ if decided.is_some() => vec![DECIDED.to_owned()],
            _ if loop_start.is_some() => vec!["This run breaks the formula.".to_owned()],
            _ if events.is_empty() => {
                vec!["The formula is false at the start, and no single run shows why.".to_owned()]
            }
            _ => vec!["The formula breaks down there.".to_owned()],
        };
        let kind = if loop_start.is_some() { "lasso" } else { "path" };
        self.present(&replay, Violation::Run { kind, loop_start, decided, sentences })
    }

    /// One way to go on from the prefix, that of doing nothing more, must break the formula by the naive evaluator.
    pub(super) fn prefix(&self, evidence: &Evidence) -> Result<Counterexample, Stop> {
        let Claim::Satisfies(formula) = &self.question.claim else { return Err(UNFIT) };
        let replay = self.replay(evidence, &evidence.path, 0)?;
        let length = replay.events.len();
        let word = Word::new(&replay.events, length);
        let mut members = FxHashSet::default();
        for (position, &(steps, _)) in word.positions[..word.repeat].iter().enumerate() {
            for (number, set) in formula.sets.iter().enumerate() {
                if set.contains(replay.events[steps], self.session)? {
                    members.insert((Atom::Does(SetId::new(number)), position));
                }
            }
        }
        let holds = formula.property.holds_on(&word, |atom, position| members.contains(&(atom, position)));
        require(!holds, "a prefix satisfies the formula that it seemed to refute")?;
        let sentences = vec![DECIDED.to_owned()];
        self.present(
            &replay,
            Violation::Run { kind: "path", loop_start: None, decided: Some(length), sentences },
        )
    }

    fn present(&self, replay: &Replay, violation: Violation) -> Result<Counterexample, Stop> {
        let session = self.session;
        let (steps, tracker) = replay.narrate(session)?;
        Ok(Counterexample {
            division: replay.divide(session)?,
            steps,
            violation,
            offers: session.names(session.offers(replay.last())?),
            components: tracker.finish()?,
            waits: Vec::new(),
        })
    }

    /// Counts the ticks again, and tells of them.
    fn delay(&self, events: &[Event], start: usize, ticks: Option<u64>) -> Result<String, Stop> {
        let Claim::Bounds([from, to, tick]) = self.question.claim else { return Err(UNFIT) };
        let session = self.session;
        require(from.contains(events[start - 1], session)?, "a delay does not start with the first event")?;
        let mut counted = 0;
        let mut found = None;
        for &event in &events[start..] {
            if to.contains(event, session)? {
                found = found.or(Some(counted));
            }
            counted += u64::from(tick.contains(event, session)?);
        }
        require(found == ticks, "a delay has another number of ticks")?;
        let place = events[..start].iter().filter(|&&event| event != Event::TAU).count();
        let first = format!("{} (event {place})", session.name(events[start - 1]));
        Ok(match ticks {
            Some(1) => format!("From {first} to the end is 1 tick."),
            Some(ticks) => format!("From {first} to the end is {ticks} ticks."),
            None => format!("The second event does not follow {first}."),
        })
    }

    fn lasso(&self, replay: &Replay, word: &Word, formula: &Formula) -> Result<(), Stop> {
        let Formula { property, sets, .. } = formula;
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
