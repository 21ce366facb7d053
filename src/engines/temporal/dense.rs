//! LTL on a graph that has been explored: the product with a small automaton, whose links are never stored.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::cycles::{self, Lasso, Link, Regions, Runs};
use super::kripke::{Kripke, Run, Transition, TransitionId};
use super::overlay::{NodeId, Step};
use super::sets::{BLOCK, Bits, SharedBits, has};
use crate::budget::Spent;
use crate::logic::Atom;
use crate::logic::automaton::Automaton;
use crate::logic::tableau::{GoalId, GoalsId, Tableau};
use crate::lts::StateId;
use crate::lts::rows::Rows;
use crate::parallel;
use crate::process::Halt;

/// The most states of the automaton, and the most atoms about the state.
const STATE_LIMIT: usize = 32;
const ATOM_LIMIT: usize = 8;
/// After so many sweeps forward, the rest is done with a stack.
const SWEEPS: usize = if cfg!(test) { 1 } else { 4 };

pub enum Outcome {
    Holds,
    Refuted(Run),
    /// The automaton is too large for this method.
    Unfit,
}

/// A node is a state of the automaton times the number of the system's states, plus one of those.
struct Product<'a> {
    rows: &'a Rows<Transition>,
    states: usize,
    /// For each of the system's states, its values of the atoms about states.
    valuations: Vec<u8>,
    /// For each label, its class.
    classes: Vec<usize>,
    class_count: usize,
    /// By state of the automaton, valuation and class: where the nodes of each next state start, and what it promises.
    moves: Vec<Vec<(u32, GoalsId)>>,
    valuation_count: usize,
}

struct WithKripke<'a, 'k> {
    product: &'a Product<'a>,
    kripke: &'a Kripke<'k>,
    tableau: &'a Tableau<'a>,
    nodes: usize,
}

impl Product<'_> {
    #[inline(always)]
    fn links(&self, node: NodeId, mut visit: impl FnMut(Link)) {
        let automaton = node.0 / self.states as u32;
        let first = automaton * self.states as u32;
        let state = StateId(node.0 - first);
        let row = automaton as usize * self.valuation_count + usize::from(self.valuations[state.index()]);
        let moves = &self.moves[row * self.class_count..];
        for (id, transition) in self.rows.range(state).zip(self.rows.row(state)) {
            let step = Step::Take(TransitionId(id));
            if transition.is_hidden() {
                visit(Link::plain(step, NodeId(first + transition.target.0)));
                continue;
            }
            for &(first, promises) in &moves[self.classes[transition.label.index()]] {
                visit(Link { step, target: NodeId(first + transition.target.0), promises });
            }
        }
    }

    /// The nodes that the first one reaches, by sweeps in order, which most steps follow.
    fn reached(&self, nodes: usize, kripke: &Kripke) -> Result<Bits, Spent> {
        let budget = kripke.budget;
        let none = Bits::repeat(false, nodes);
        let [reached, expanded] = [&none; 2].map(SharedBits::new);
        reached.insert(0);
        for _ in 0..SWEEPS {
            let added = AtomicUsize::new(0);
            parallel::for_each(kripke.threads(), parallel::blocks(nodes, BLOCK), |block| {
                let mut new = 0;
                for node in block.filter(|&node| reached.has(node) && expanded.insert(node)) {
                    self.links(NodeId::new(node), |link| {
                        new += usize::from(reached.insert(link.target.index()))
                    });
                }
                added.fetch_add(new, Relaxed);
                budget.poll()
            })?;
            if added.into_inner() == 0 {
                return Ok(reached.into_bits(nodes));
            }
        }
        let mut pending = Vec::from_iter(
            (0..nodes).filter(|&node| reached.has(node) && !expanded.has(node)).map(NodeId::new),
        );
        while let Some(node) = pending.pop() {
            budget.poll()?;
            self.links(node, |link| {
                pending.extend(reached.insert(link.target.index()).then_some(link.target))
            });
        }
        Ok(reached.into_bits(nodes))
    }
}

impl<'k> Runs<'k> for WithKripke<'_, 'k> {
    fn kripke(&self) -> &Kripke<'k> {
        self.kripke
    }

    fn node_count(&self) -> usize {
        self.nodes
    }

    fn state(&self, node: NodeId) -> StateId {
        StateId(node.0 % self.product.states as u32)
    }

    #[inline]
    fn links(&self, node: NodeId, visit: impl FnMut(Link)) {
        self.product.links(node, visit);
    }

    fn promised(&self, promises: GoalsId) -> &[GoalId] {
        self.tableau.members(promises)
    }
}

/// The number of each state's valuation, and the values of those atoms in each valuation.
fn valuations(kripke: &Kripke, atoms: &[Atom]) -> Result<(Vec<u8>, Vec<u8>), Spent> {
    let mut masks = vec![0u8; kripke.state_count()];
    for (position, &atom) in atoms.iter().enumerate() {
        for state in kripke.satisfying(atom)?.iter_ones() {
            masks[state] |= 1 << position;
        }
    }
    let mut numbers = [None; 1 << ATOM_LIMIT];
    let mut distinct = Vec::new();
    for mask in &mut masks {
        *mask = *numbers[usize::from(*mask)].get_or_insert_with(|| {
            distinct.push(*mask);
            (distinct.len() - 1) as u8
        });
    }
    Ok((masks, distinct))
}

/// No state of the graph is in error.
pub fn refute(tableau: &mut Tableau, kripke: &mut Kripke) -> Result<Outcome, Halt> {
    let atoms = Vec::from_iter(tableau.atoms.iter().copied());
    let of_states = Vec::from_iter(atoms.iter().copied().filter(|atom| !matches!(atom, Atom::Does(_))));
    if of_states.len() > ATOM_LIMIT {
        return Ok(Outcome::Unfit);
    }
    let (valuations, masks) = valuations(kripke, &of_states)?;
    // Idling is like an event that is in no set.
    let set_count = kripke.labels().first().map_or(0, |label| label.sets.len());
    let mut kinds = IndexSet::<_, FxBuildHasher>::from_iter([vec![false; set_count]]);
    let classes = kripke.labels().iter().map(|label| kinds.insert_full(label.sets.clone()).0).collect();
    let mut letters = Vec::new();
    for mask in &masks {
        for sets in &kinds {
            let value = |atom: &Atom| match atom {
                Atom::Does(set) => sets.get(set.index()) == Some(&true),
                _ => of_states
                    .iter()
                    .position(|other| other == atom)
                    .is_some_and(|position| mask >> position & 1 == 1),
            };
            letters.push(Vec::from_iter(atoms.iter().map(value)));
        }
    }
    let mut automaton = Automaton::new(tableau, &letters);
    while !automaton.is_complete() && automaton.states.len() <= STATE_LIMIT {
        automaton.extend(tableau)?;
    }
    let states = kripke.state_count();
    let nodes = states * automaton.states.len();
    if !automaton.is_complete() || nodes >= 1 << 31 {
        return Ok(Outcome::Unfit);
    }
    let mut moves = vec![Vec::new(); automaton.states.len() * letters.len()];
    for transition in &automaton.transitions {
        let next = (transition.target.0 * states as u32, transition.promises);
        moves[transition.source.index() * letters.len() + transition.letter].push(next);
    }
    let rows = kripke.rows();
    let product = Product {
        rows,
        states,
        valuations,
        classes,
        class_count: kinds.len(),
        moves,
        valuation_count: masks.len(),
    };
    let reached = product.reached(nodes, kripke)?;

    let graph = WithKripke { product: &product, kripke, tableau, nodes };
    let idle = kripke.idle_states()?;
    let accepts_idling = Vec::from_iter(
        (0..masks.len()).map(|valuation| automaton.accepting_for_ever(valuation * kinds.len(), tableau)),
    );
    let can_idle = |node: NodeId| {
        let state = node.index() % states;
        has(&idle, state) && accepts_idling[usize::from(product.valuations[state])][node.index() / states]
    };
    let mut stem = Vec::new();
    let mut decided = None;
    if let Some(broken) = automaton.states.get_index_of(&Tableau::NO_GOALS)
        && reached[broken * states..][..states].any()
    {
        stem = cycles::path(&graph, NodeId(0), |_, _| true, |node| node.index() / states == broken)?
            .expect("it is reached");
        decided = Some(stem.len());
    } else if !(idle.any() && reached.iter_ones().any(|node| can_idle(NodeId::new(node)))) {
        let mut suspects = reached;
        for state in automaton.on_accepting_cycles(|_| true, tableau).iter_zeros() {
            suspects[state * states..][..states].fill(false);
        }
        if Regions::among(&graph, suspects)?.is_empty() {
            return Ok(Outcome::Holds);
        }
    }
    let Lasso { stem: rest, cycle } =
        cycles::nearest_lasso(&graph, cycles::end(NodeId(0), &stem), can_idle)?.expect("a run is accepted");
    let steps = kripke.taken(&[cycles::steps(&stem), rest].concat());
    Ok(Outcome::Refuted(kripke.lasso(steps, &cycle, decided)?))
}
