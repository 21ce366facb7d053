//! Small random systems, and the plain meaning of a fair run in one.

use proptest::collection::vec;
use proptest::prelude::*;

use crate::engines::temporal::kripke::*;
use crate::event::Event;
use crate::logic::lasso::Word;
use crate::logic::*;
use crate::lts::StateId;
use crate::lts::random::event;
use crate::process::Halt;

const NAMES: [&str; 3] = ["a", "b", "c"];

/// A source, and a transition whose label is its own position in the model.
pub type Arc = (StateId, Transition);

#[derive(Clone, Debug)]
pub struct Model {
    pub arcs: Vec<Arc>,
    labels: Vec<Label>,
    /// A bit for each state in which `at(P)` holds.
    places: u32,
}

/// Up to five states and nine transitions, of two components.
pub fn model() -> impl Strategy<Value = Model> {
    let label = prop_oneof![1 => Just(Event::TAU), 3 => (0..3u32).prop_map(event)];
    let movers = prop::sample::select(vec![vec![0], vec![1], vec![0], vec![1], vec![0, 1]]);
    (1..6u32, vec((0..60u32, label, 0..60u32, movers), 0..10), any::<u32>()).prop_map(
        |(most, rows, places)| {
            let mut model = Model { arcs: Vec::new(), labels: Vec::new(), places };
            let mut count = 1;
            for (label, (source, event, target, movers)) in (0..).map(LabelId).zip(rows) {
                let source = StateId(source % count);
                let target = StateId(target % most.min(count + 1));
                count = count.max(target.0 + 1);
                model.arcs.push((source, Transition { event, target, label }));
                model.labels.push(Label { sets: Vec::new(), movers });
            }
            model
        },
    )
}

impl System for Model {
    fn transitions(&mut self, state: StateId, found: &mut Vec<Transition>) -> Result<(), Halt> {
        found.extend(self.row(state));
        Ok(())
    }

    fn labels(&self) -> &[Label] {
        &self.labels
    }

    fn is_at(&self, state: StateId, _: PlaceId) -> bool {
        self.places >> state.0 & 1 == 1
    }
}

impl Model {
    /// Each set is written as the letters of its events.
    pub fn with_sets<'a>(mut self, sets: impl Iterator<Item = &'a str> + Clone) -> Model {
        for (label, (_, step)) in self.labels.iter_mut().zip(&self.arcs) {
            let is_in = |set: &str| {
                !step.is_hidden() && set.contains(NAMES[step.event.index() - Event::FIRST.index()])
            };
            label.sets = sets.clone().map(is_in).collect();
        }
        self
    }

    pub fn states(&self) -> impl Iterator<Item = StateId> + use<> {
        (0..=self.arcs.iter().map(|arc| arc.1.target.0).max().unwrap_or(0)).map(StateId)
    }

    pub fn row(&self, state: StateId) -> impl Iterator<Item = Transition> + Clone {
        self.arcs.iter().filter(move |arc| arc.0 == state).map(|arc| arc.1)
    }

    pub fn is_in(&self, step: Transition, set: formula::SetId) -> bool {
        self.labels[step.label.index()].sets[set.index()]
    }

    /// The states that some hidden steps, or none, lead to.
    pub fn closure(&self, state: StateId) -> Vec<StateId> {
        reach(state, |state| self.row(state).filter(Transition::is_hidden).map(|step| step.target).collect())
    }

    pub fn holds(&self, atom: Atom, state: StateId, step: Option<Transition>) -> bool {
        let mut visible = self.row(state).filter(|step| !step.is_hidden());
        match atom {
            Atom::Does(set) => step.is_some_and(|step| self.is_in(step, set)),
            Atom::Offers(set) => visible.any(|step| self.is_in(step, set)),
            Atom::OffersOther(set) => visible.any(|step| !self.is_in(step, set)),
            Atom::Deadlock => self.row(state).next().is_none(),
            Atom::At(place) => self.is_at(state, place),
        }
    }

    /// Whether it is fair to take just these arcs again and again. If none is visible, the run idles at `start`.
    pub fn is_fair(&self, fairness: &Fairness, start: StateId, cycle: &[Arc]) -> bool {
        let keeps = |strength, states: &[StateId], is_wanted: &dyn Fn(Transition) -> bool| {
            let enabled = states.iter().filter(|&&state| self.row(state).any(is_wanted)).count();
            let is_owed = enabled > 0 && (strength == Strength::Strong || enabled == states.len());
            !is_owed || cycle.iter().any(|arc| is_wanted(arc.1))
        };
        let all: Vec<StateId> = cycle.iter().map(|arc| arc.0).collect();
        let mut positions: Vec<StateId> =
            cycle.iter().filter(|arc| !arc.1.is_hidden()).map(|arc| arc.0).collect();
        positions.extend(positions.is_empty().then_some(start));
        fairness
            .sets
            .iter()
            .all(|&(strength, set)| keeps(strength, &positions, &|step| self.is_in(step, set)))
            && fairness.events.is_none_or(|strength| {
                (0..3).all(|number| keeps(strength, &positions, &|step| step.event == event(number)))
            })
            && fairness.components.is_none_or(|strength| {
                (0..2).all(|mover| {
                    keeps(strength, &all, &|step| self.labels[step.label.index()].movers.contains(&mover))
                })
            })
    }

    /// Whether the model can take the steps and, for a lasso, repeat the loop fairly.
    pub fn allows(&self, fairness: &Fairness, run: &Run) -> bool {
        let arcs: Vec<Arc> =
            run.steps.iter().enumerate().map(|(before, &step)| (run.state(before), step)).collect();
        let end = run.state(arcs.len());
        arcs.iter().all(|arc| self.arcs.contains(arc))
            && run.loop_start.is_none_or(|start| {
                run.state(start) == end
                    && (start < arcs.len() || self.row(end).next().is_none())
                    && self.is_fair(fairness, end, &arcs[start..])
            })
    }

    pub fn satisfies(&self, property: &Property, run: &Run) -> bool {
        let word = Word::new(&run.events(), run.loop_start.expect("a lasso"));
        property.holds_on(&word, |atom, position| {
            let (steps, has_event) = word.positions[position];
            self.holds(atom, run.state(steps), has_event.then(|| run.steps[steps]))
        })
    }

    /// The fair lassos that start with `steps` and have at most `more` steps beyond them.
    pub fn lassos(&self, fairness: &Fairness, steps: &[Transition], more: usize) -> Vec<Run> {
        let lasso = |start| Run { steps: steps.to_vec(), loop_start: Some(start), decided: None };
        let mut found: Vec<Run> =
            (0..=steps.len()).map(lasso).filter(|run| self.allows(fairness, run)).collect();
        for step in self.row(lasso(0).state(steps.len())).filter(|_| more > 0) {
            if found.len() < 300 {
                found.extend(self.lassos(fairness, &[steps, &[step]].concat(), more - 1));
            }
        }
        found
    }
}

pub fn reach<T: Copy + PartialEq>(start: T, next: impl Fn(T) -> Vec<T>) -> Vec<T> {
    let mut found = vec![start];
    let mut done = 0;
    while let Some(&item) = found.get(done) {
        for other in next(item) {
            if !found.contains(&other) {
                found.push(other);
            }
        }
        done += 1;
    }
    found
}
