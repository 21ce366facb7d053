//! A tableau, written out in full for some letters.

use bitvec::bitvec;
use bitvec::vec::BitVec;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::tableau::{GoalId, GoalsId, LetterId, Tableau};
use crate::budget::Spent;
use crate::event::Event;
use crate::lts::{Edge, Lts, StateId, is_subset};

#[derive(Clone, Copy)]
pub struct Transition {
    pub source: StateId,
    /// Its position among the automaton's.
    pub letter: usize,
    pub target: StateId,
    pub promises: GoalsId,
}

/// State 0 is the initial one.
pub struct Automaton {
    pub states: IndexSet<GoalsId, FxBuildHasher>,
    /// In order of source and letter.
    pub transitions: Vec<Transition>,
    letters: Vec<LetterId>,
    expanded: usize,
}

impl Automaton {
    /// Each letter has a value for each of the tableau's atoms.
    pub fn new(tableau: &mut Tableau, letters: &[Vec<bool>]) -> Automaton {
        Automaton {
            states: IndexSet::from_iter([Tableau::INITIAL]),
            transitions: Vec::new(),
            letters: letters.iter().map(|values| tableau.letter(values)).collect(),
            expanded: 0,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.expanded == self.states.len()
    }

    /// Adds the transitions of one more state.
    pub fn extend(&mut self, tableau: &mut Tableau) -> Result<(), Spent> {
        let source = StateId::new(self.expanded);
        for (letter, &id) in self.letters.iter().enumerate() {
            for choice in tableau.moves(self.states[source.index()], id)?.iter() {
                let target = StateId::new(self.states.insert_full(choice.next).0);
                self.transitions.push(Transition { source, letter, target, promises: choice.promises });
            }
        }
        self.expanded += 1;
        Ok(())
    }

    pub fn leaving(&self, state: StateId) -> &[Transition] {
        let later =
            &self.transitions[self.transitions.partition_point(|transition| transition.source < state)..];
        &later[..later.partition_point(|transition| transition.source == state)]
    }

    /// Whether a word that it accepts is still accepted when finite stretches of one letter are left out. That is so if
    /// a step by the letter and then any other can always be replaced by the other alone, promising no more than either.
    pub fn can_skip(&self, letter: usize, tableau: &Tableau) -> bool {
        let promises_no_more = |one: &Transition, other: &Transition| {
            is_subset(tableau.members(one.promises), tableau.members(other.promises))
        };
        self.transitions.iter().filter(|skipped| skipped.letter == letter).all(|skipped| {
            self.leaving(skipped.target).iter().all(|next| {
                self.leaving(skipped.source).iter().any(|direct| {
                    (direct.letter, direct.target) == (next.letter, next.target)
                        && promises_no_more(direct, skipped)
                        && promises_no_more(direct, next)
                })
            })
        })
    }

    /// Its events are positions among the transitions.
    fn graph(&self, is_kept: impl Fn(usize) -> bool) -> Lts {
        let kept = (0..).map(Event).zip(&self.transitions).filter(|entry| is_kept(entry.1.letter));
        let (sources, edges): (Vec<_>, Vec<_>) = kept
            .map(|(event, transition)| (transition.source, Edge { event, target: transition.target }))
            .unzip();
        Lts::from_edges(self.states.len(), &sources, edges)
    }

    /// The states of the strongly connected components, under some letters, in which no goal is always put off.
    pub fn on_accepting_cycles(&self, is_kept: impl Fn(usize) -> bool, tableau: &Tableau) -> BitVec {
        let components = self.graph(&is_kept).components(|_| true);
        let mut put_off: FxHashMap<_, Vec<GoalId>> = FxHashMap::default();
        for transition in self.transitions.iter().filter(|transition| is_kept(transition.letter)) {
            if components.of(transition.source) == components.of(transition.target) {
                let promises = tableau.members(transition.promises);
                let always =
                    put_off.entry(components.of(transition.source)).or_insert_with(|| promises.to_vec());
                always.retain(|goal| promises.contains(goal));
            }
        }
        let states = (0..self.states.len()).map(StateId::new);
        states.map(|state| put_off.get(&components.of(state)).is_some_and(Vec::is_empty)).collect()
    }

    /// The states from which one letter, repeated for ever, is accepted.
    pub fn accepting_for_ever(&self, letter: usize, tableau: &Tableau) -> BitVec {
        let on_cycles = self.on_accepting_cycles(|other| other == letter, tableau);
        let graph = self.graph(|other| other == letter);
        let components = graph.components(|_| true);
        let mut accepts = bitvec![0; self.states.len()];
        for members in components.states().chunk_by(|&a, &b| components.of(a) == components.of(b)) {
            let mut edges = members.iter().flat_map(|&state| graph.edges(state));
            let is_accepting =
                on_cycles[members[0].index()] || edges.any(|edge| accepts[edge.target.index()]);
            for state in members {
                accepts.set(state.index(), is_accepting);
            }
        }
        accepts
    }
}
