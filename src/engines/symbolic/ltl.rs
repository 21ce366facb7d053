//! LTL: a fair cycle in the product with the tableau of the negation, whose state is the lowest level.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::cycles::{Duty, Hull};
use super::encoding::OBSERVER;
use super::graph::{Graph, Walk};
use super::kripke::{Answer, ClassId, Kripke};
use crate::diagram::{Cause, Forest, Relation, Set, Stopped};
use crate::logic::Atom;
use crate::logic::automaton::{Automaton, Transition};
use crate::logic::formula::{FormulaId, Formulas};
use crate::logic::tableau::{GoalsId, Tableau};

/// The reachable states in which each atom about the state has some value.
struct Valuation {
    values: Vec<bool>,
    states: Set,
}

/// What a position shows: the class of its event unless it idles, and its valuation.
type Letter = (Option<ClassId>, usize);

struct Product {
    graph: Graph,
    duties: Vec<Duty>,
    /// The pairs that may lie on an accepting cycle.
    accepting: Relation,
    /// Those from which idling is accepted.
    idle: Set,
    /// Those whose state of the tableau asks nothing more.
    decided: Relation,
}

pub fn check(
    kripke: &Kripke,
    formulas: &Formulas,
    root: FormulaId,
    explains: bool,
    forest: &mut Forest,
) -> Result<Answer, Stopped> {
    let product = Product::new(kripke, formulas, root, forest)?;
    let graph = &product.graph;
    let reached = graph.reached_from(kripke.encoding.initial(forest), forest)?;
    let mut walk = Walk::at(kripke.encoding.initial_state());
    let broken = forest.enabled(reached, product.decided)?;
    // Every state starts some fair run, unless all lead into an error.
    if !broken.is_empty() && kripke.healthy == kripke.reached {
        if !explains {
            return Ok(Answer::bare(false));
        }
        walk.go(graph, broken, forest)?;
        let decided = walk.events.len();
        let here = forest.single(walk.end());
        let ahead = graph.reached_from(here, forest)?;
        let loop_start = product.lasso(kripke, ahead, Some(&mut walk), forest)?;
        assert!(loop_start.is_some(), "every state starts a fair run");
        return Ok(Answer::shown_by(false, walk, loop_start, Some(decided)));
    }
    Ok(match product.lasso(kripke, reached, explains.then_some(&mut walk), forest)? {
        Some(loop_start) if explains => Answer::shown_by(false, walk, Some(loop_start), None),
        found => Answer::bare(found.is_none()),
    })
}

fn valuations(kripke: &Kripke, atoms: &[Atom], forest: &mut Forest) -> Result<Vec<Valuation>, Stopped> {
    let mut valuations = vec![Valuation { values: vec![false; atoms.len()], states: kripke.healthy }];
    for (position, &atom) in atoms.iter().enumerate() {
        let inside = kripke.satisfying(atom, kripke.healthy, forest)?;
        for number in 0..valuations.len() {
            let Valuation { values, states } = &mut valuations[number];
            let mut with =
                Valuation { values: values.clone(), states: forest.intersection(*states, inside)? };
            with.values[position] = true;
            *states = forest.difference(*states, inside)?;
            valuations.push(with);
        }
        valuations.retain(|valuation| !valuation.states.is_empty());
        forest.spend(valuations.len())?;
    }
    Ok(valuations)
}

impl Product {
    fn new(
        kripke: &Kripke,
        formulas: &Formulas,
        root: FormulaId,
        forest: &mut Forest,
    ) -> Result<Product, Stopped> {
        let budget = forest.budget().clone();
        let mut tableau = Tableau::refuting(formulas, root, &budget);
        let atoms = Vec::from_iter(tableau.atoms.iter().copied());
        let valuations = valuations(kripke, &atoms, forest)?;
        let idle = kripke.idle(forest)?;
        // Only the letters that some reachable position has.
        let mut letters: Vec<Letter> = Vec::new();
        let mut values = Vec::new();
        for (number, valuation) in valuations.iter().enumerate() {
            for class in kripke.class_ids().map(Some).chain([None]) {
                let sources = match class {
                    Some(class) => {
                        forest.enabled(valuation.states, kripke.classes[class.index()].relation)?
                    }
                    None => forest.intersection(valuation.states, idle)?,
                };
                if !sources.is_empty() {
                    let value = |(&atom, &value)| match (atom, class) {
                        (Atom::Does(set), Some(class)) => kripke.is_in(class, set),
                        _ => value,
                    };
                    values.push(Vec::from_iter(atoms.iter().zip(&valuation.values).map(value)));
                    letters.push((class, number));
                }
            }
        }
        let mut automaton = Automaton::new(&mut tableau, &values);
        while !automaton.is_complete() {
            forest.spend(8 * letters.len())?;
            automaton.extend(&mut tableau).map_err(|spent| forest.stop(Cause::Spent(spent)))?;
        }
        let count = automaton.states.len() as u32;
        let to_any = forest.local(
            OBSERVER,
            &Vec::from_iter((0..count).map(|state| (0, state))),
            Relation::IDENTITY,
        )?;
        let anywhere = |set: Set, forest: &mut Forest| match set {
            Set::ALL => Ok(set),
            _ => forest.image(set, to_any, Set::ALL),
        };

        let mut graph =
            Graph::of([kripke.hidden.between(anywhere(kripke.bound(), forest)?, Set::ALL, forest)?]);
        let mut kinds = vec![None];
        let mut promises = vec![Tableau::NO_GOALS];
        for ((class, promised, numbers), pairs) in by_condition(&automaton.transitions, &letters) {
            let mut sources = kripke.bound();
            if numbers.len() < letters.iter().filter(|letter| letter.0 == Some(class)).count() {
                sources = Set::EMPTY;
                for number in numbers {
                    sources = forest.union(sources, valuations[number].states)?;
                }
            }
            let effect = forest.local(OBSERVER, &pairs, Relation::IDENTITY)?;
            let edges = kripke.classes[class.index()].with_effect(effect, forest)?;
            graph.edges.push(edges.between(anywhere(sources, forest)?, Set::ALL, forest)?);
            kinds.push(Some(class));
            promises.push(promised);
        }
        let mut duties = kripke.duties(&kinds);
        let goals: IndexSet<_> = promises.iter().flat_map(|&promised| tableau.members(promised)).collect();
        for goal in goals {
            duties.push(Duty::to_take(
                (1..kinds.len()).filter(|&edges| !tableau.members(promises[edges]).contains(goal)),
            ));
        }

        let mut idling = Set::EMPTY;
        for (letter, &(_, number)) in letters.iter().enumerate().filter(|entry| entry.1.0.is_none()) {
            let accepted = automaton.accepting_for_ever(letter, &tableau);
            let pairs = Vec::from_iter(accepted.iter_ones().map(|state| (0, state as u32)));
            let to_accepted = forest.local(OBSERVER, &pairs, Relation::IDENTITY)?;
            let states = forest.intersection(valuations[number].states, idle)?;
            let more = forest.image(states, to_accepted, Set::ALL)?;
            idling = forest.union(idling, more)?;
        }
        let on_cycles = automaton.on_accepting_cycles(|letter| letters[letter].0.is_some(), &tableau);
        let decided = automaton.states.get_index_of(&Tableau::NO_GOALS);
        Ok(Product {
            graph,
            duties,
            accepting: forest.guard(OBSERVER, on_cycles.iter_ones().map(|state| state as u32))?,
            idle: idling,
            decided: forest.guard(OBSERVER, decided.map(|state| state as u32))?,
        })
    }

    /// Whether an accepted run stays among the pairs, which are all that some pair reaches. If there is a walk to
    /// that one, it goes on with such a run, and the result is where its loop starts.
    fn lasso(
        &self,
        kripke: &Kripke,
        pairs: Set,
        walk: Option<&mut Walk>,
        forest: &mut Forest,
    ) -> Result<Option<usize>, Stopped> {
        let idle = forest.intersection(pairs, self.idle)?;
        if !idle.is_empty() {
            let Some(walk) = walk else { return Ok(Some(0)) };
            walk.go(&self.graph, idle, forest)?;
            return kripke.go_idle(walk, forest).map(Some);
        }
        let suspects = forest.enabled(pairs, self.accepting)?;
        let hull = Hull::new(&self.graph, &self.duties, suspects, forest)?;
        match walk {
            _ if hull.states.is_empty() => Ok(None),
            None => Ok(Some(0)),
            Some(walk) => hull.lasso(walk, &self.graph, &self.duties, forest).map(Some),
        }
    }
}

type Condition = (ClassId, GoalsId, Vec<usize>);

/// The moves of the automaton that go with one class, make the same promises, and need one of the same valuations.
fn by_condition(
    transitions: &[Transition],
    letters: &[Letter],
) -> IndexMap<Condition, Vec<(u32, u32)>, FxBuildHasher> {
    let mut valuations: IndexMap<_, Vec<usize>, FxBuildHasher> = IndexMap::default();
    for &Transition { source, letter, target, promises } in transitions {
        if let (Some(class), valuation) = letters[letter] {
            valuations.entry((class, promises, source.0, target.0)).or_default().push(valuation);
        }
    }
    let mut moves: IndexMap<Condition, Vec<(u32, u32)>, FxBuildHasher> = IndexMap::default();
    for ((class, promises, source, target), mut numbers) in valuations {
        numbers.dedup();
        moves.entry((class, promises, numbers)).or_default().push((source, target));
    }
    moves
}
