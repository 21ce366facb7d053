//! The letters that a network's events give, for a formula that speaks only of events and deadlock.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::budget::Spent;
use crate::check::{Formula, Problem};
use crate::event::Event;
use crate::logic::Atom;
use crate::logic::automaton::Automaton;
use crate::logic::tableau::Tableau;
use crate::network::Network;
use crate::process::Halt;

/// The most states of an automaton that is written out.
const STATE_LIMIT: usize = 2000;

/// Each has a value for each atom, and the events that give it.
pub struct Letters(pub IndexMap<Vec<bool>, Vec<Event>, FxBuildHasher>);

impl Letters {
    /// That of divergence, and of the events that the formula does not name.
    pub const UNNAMED: usize = 0;

    pub fn new(
        problem: Problem,
        formula: &Formula,
        network: &Network,
        tableau: &Tableau,
    ) -> Result<Letters, Halt> {
        let mut letters: IndexMap<Vec<bool>, Vec<Event>, FxBuildHasher> = IndexMap::default();
        letters.insert(vec![false; tableau.atoms.len()], Vec::new());
        letters.insert(tableau.atoms.iter().map(|&atom| atom == Atom::Deadlock).collect(), Vec::new());
        for event in network.visible_events() {
            let value = |atom: &Atom| match atom {
                Atom::Does(set) => formula.sets[set.index()].contains(event, problem.session),
                _ => Ok(false),
            };
            letters
                .entry(tableau.atoms.iter().map(value).collect::<Result<_, _>>()?)
                .or_default()
                .push(event);
        }
        Ok(Letters(letters))
    }

    /// The events in none of the property's sets, in order.
    pub fn unnamed(problem: Problem, formula: &Formula, network: &Network) -> Result<Vec<Event>, Halt> {
        let mut unnamed = Vec::new();
        'events: for event in network.visible_events() {
            for set in &formula.sets {
                if set.contains(event, problem.session)? {
                    continue 'events;
                }
            }
            unnamed.push(event);
        }
        Ok(unnamed)
    }

    /// Unless it is too large.
    pub fn automaton(&self, tableau: &mut Tableau) -> Result<Option<Automaton>, Spent> {
        let mut automaton = Automaton::new(tableau, &Vec::from_iter(self.0.keys().cloned()));
        while !automaton.is_complete() && automaton.states.len() <= STATE_LIMIT {
            automaton.extend(tableau)?;
        }
        Ok(automaton.is_complete().then_some(automaton))
    }
}
