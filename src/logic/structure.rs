//! What the branching logics need of a graph, however it is held.
//!
//! A *position* is a state with the visible step taken from it, or with idling if a fair run can idle there.

use std::hash::Hash;

use super::Atom;
use super::formula::SetId;

#[derive(Clone, Copy)]
pub enum Connective {
    And,
    Or,
    ButNot,
}

/// All the states have been explored, and none is in error. There is one walk, which starts at the initial state.
pub trait Structure {
    type Error;
    type State: Clone + Eq + Hash;
    type States: Clone + Eq + Hash;
    type Positions: Clone;
    /// A position that is not idle, whose step is the last of the walk.
    type Step;

    fn constant(&mut self, value: bool) -> Self::States;

    /// Where an atom about the state is true.
    fn satisfying(&mut self, atom: Atom) -> Result<Self::States, Self::Error>;

    fn combine(
        &mut self,
        connective: Connective,
        one: &Self::States,
        other: &Self::States,
    ) -> Result<Self::States, Self::Error>;

    /// The positions whose event is in the set.
    fn doing(&mut self, set: SetId) -> Result<Self::Positions, Self::Error>;

    /// The positions of these states.
    fn leaving(&mut self, states: &Self::States) -> Result<Self::Positions, Self::Error>;

    /// The positions whose step leads to one of the targets, and the idle ones of some states.
    fn entering(&mut self, targets: &Self::States, idle: &Self::States) -> Self::Positions;

    fn combine_positions(
        &mut self,
        connective: Connective,
        one: &Self::Positions,
        other: &Self::Positions,
    ) -> Result<Self::Positions, Self::Error>;

    /// The states whose idle position is among these, or would be if they had one.
    fn idle_part(&self, positions: &Self::Positions) -> Self::States;

    /// The states that have one of the positions.
    fn sources(&mut self, positions: &Self::Positions) -> Result<Self::States, Self::Error>;

    /// The states that reach the goal by hidden steps and, if any are given, the steps of some positions.
    fn reaching(
        &mut self,
        goal: &Self::States,
        through: Option<&Self::Positions>,
    ) -> Result<Self::States, Self::Error>;

    /// The states that start a fair run with only these positions.
    fn lasting(&mut self, through: &Self::Positions) -> Result<Self::States, Self::Error>;

    /// The number of steps in the walk, and where it has come to.
    fn end(&self) -> (usize, Self::State);

    fn ends_in(&self, states: &Self::States) -> bool;

    fn has(&self, positions: &Self::Positions, step: &Self::Step) -> bool;

    /// Walks on to the goal, as [`Structure::reaching`] says that it can.
    fn go(&mut self, goal: &Self::States, through: Option<&Self::Positions>) -> Result<(), Self::Error>;

    /// Takes the step of one of the positions, unless only an idle one is here.
    fn step(&mut self, positions: &Self::Positions) -> Result<Option<Self::Step>, Self::Error>;

    /// Makes the walk a lasso, as [`Structure::lasting`] says that it can. Gives the step at which the loop starts.
    fn last(&mut self, through: &Self::Positions) -> Result<usize, Self::Error>;

    /// The same by idling here.
    fn idle(&mut self) -> Result<usize, Self::Error>;

    fn complement(&mut self, states: &Self::States) -> Result<Self::States, Self::Error> {
        let all = self.constant(true);
        self.combine(Connective::ButNot, &all, states)
    }

    /// Walks on to one of the positions, and takes its step if it has one.
    fn take(
        &mut self,
        goal: &Self::Positions,
        through: Option<&Self::Positions>,
    ) -> Result<Option<Self::Step>, Self::Error> {
        let sources = self.sources(goal)?;
        self.go(&sources, through)?;
        self.step(goal)
    }
}

pub struct Judgement {
    pub holds: bool,
    /// Whether the walk shows why. It always does for a formula that is false.
    pub is_shown: bool,
    pub loop_start: Option<usize>,
}
