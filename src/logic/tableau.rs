//! The tableau of an LTL formula's negation, built only for the letters that a search meets.
//!
//! A state is a set of goals for the rest of the run. Acceptance is on transitions, after Couvreur: each lists
//! the eventualities that it puts off, and a run must not put one off for ever.

use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::formula::{Atom, Formula, FormulaId, Formulas};
use crate::budget::{Budget, Spent};
use crate::lts::is_subset;
use crate::stack::deeper;

id!(GoalId);
id!(
    /// A set of goals.
    GoalsId
);
id!(
    /// The values of all atoms at one position.
    LetterId
);

type Interner<T> = IndexSet<T, FxBuildHasher>;

/// A formula with negations only on atoms, which are given by their index in a letter.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Goal {
    Constant(bool),
    Literal {
        atom: usize,
        value: bool,
    },
    And(GoalId, GoalId),
    Or(GoalId, GoalId),
    Next(GoalId),
    Until(GoalId, GoalId),
    Release(GoalId, GoalId),
    /// At some, or else every, position with at most `count` ticks before it.
    Timed {
        is_some: bool,
        count: u64,
        tick: usize,
        goal: GoalId,
    },
}

/// One way to meet some goals at a position. Both lists are sorted.
#[derive(Clone, Default)]
struct Way {
    next: Vec<GoalId>,
    promises: Vec<GoalId>,
}

#[derive(Clone, Copy)]
pub struct Move {
    pub next: GoalsId,
    pub promises: GoalsId,
}

pub struct Tableau<'a> {
    pub atoms: Interner<Atom>,
    goals: Interner<Goal>,
    sets: Interner<Vec<GoalId>>,
    letters: Interner<Vec<bool>>,
    ways: FxHashMap<(GoalId, LetterId), Rc<[Way]>>,
    moves: FxHashMap<(GoalsId, LetterId), Rc<[Move]>>,
    budget: &'a Budget,
}

impl<'a> Tableau<'a> {
    /// The state in which every continuation refutes the formula.
    pub const NO_GOALS: GoalsId = GoalsId(0);
    pub const INITIAL: GoalsId = GoalsId(1);

    pub fn refuting(formulas: &Formulas, root: FormulaId, budget: &'a Budget) -> Self {
        let mut tableau = Tableau {
            atoms: Default::default(),
            goals: Default::default(),
            sets: Default::default(),
            letters: Default::default(),
            ways: Default::default(),
            moves: Default::default(),
            budget,
        };
        let mut lowered = FxHashMap::default();
        for id in formulas.parts(root) {
            for value in [false, true] {
                let goal = tableau.lower(formulas[id], value, |id, value| lowered[&(id, value)]);
                lowered.insert((id, value), goal);
            }
        }
        tableau.sets.extend([Vec::new(), vec![lowered[&(root, false)]]]);
        tableau
    }

    fn goal(&mut self, goal: Goal) -> GoalId {
        GoalId::new(self.goals.insert_full(goal).0)
    }

    /// The goal that the formula have this value.
    fn lower(
        &mut self,
        formula: Formula,
        value: bool,
        lowered: impl Fn(FormulaId, bool) -> GoalId,
    ) -> GoalId {
        let same = |id| lowered(id, value);
        let [and, or] = if value { [Goal::And, Goal::Or] } else { [Goal::Or, Goal::And] };
        let [until, release] =
            if value { [Goal::Until, Goal::Release] } else { [Goal::Release, Goal::Until] };
        let goal = match formula {
            Formula::Constant(constant) => Goal::Constant(constant == value),
            Formula::Atom(atom) => Goal::Literal { atom: self.atoms.insert_full(atom).0, value },
            Formula::Not(a) => return lowered(a, !value),
            Formula::And(a, b) => and(same(a), same(b)),
            Formula::Or(a, b) => or(same(a), same(b)),
            Formula::Implies(a, b) => or(lowered(a, !value), same(b)),
            Formula::Next(a) => Goal::Next(same(a)),
            Formula::Finally(a) => until(self.goal(Goal::Constant(value)), same(a)),
            Formula::Globally(a) => release(self.goal(Goal::Constant(!value)), same(a)),
            Formula::Until(a, b) => until(same(a), same(b)),
            Formula::Release(a, b) => release(same(a), same(b)),
            Formula::WeakUntil(a, b) => release(same(b), self.goal(or(same(a), same(b)))),
            Formula::Within(deadline, a) | Formula::Throughout(deadline, a) => Goal::Timed {
                is_some: matches!(formula, Formula::Within(..)) == value,
                count: deadline.count,
                tick: self.atoms.insert_full(Atom::Does(deadline.ticks)).0,
                goal: same(a),
            },
            _ => unreachable!("the parser allows only LTL here"),
        };
        self.goal(goal)
    }

    /// Whether it has some move on every word, so that a product with it takes in the whole of a system.
    pub fn can_wait_for_ever(&self) -> bool {
        self.never_fails(self.members(Tableau::INITIAL)[0])
    }

    fn never_fails(&self, goal: GoalId) -> bool {
        deeper(|| match self.goals[goal.index()] {
            Goal::Constant(holds) => holds,
            Goal::Literal { .. } | Goal::Timed { .. } => false,
            Goal::And(a, b) => self.never_fails(a) && self.never_fails(b),
            Goal::Or(a, b) => self.never_fails(a) || self.never_fails(b),
            Goal::Next(a) | Goal::Until(a, _) | Goal::Release(_, a) => self.never_fails(a),
        })
    }

    pub fn letter(&mut self, values: &[bool]) -> LetterId {
        let known = self.letters.get_index_of(values);
        LetterId::new(known.unwrap_or_else(|| self.letters.insert_full(values.to_vec()).0))
    }

    pub fn members(&self, goals: GoalsId) -> &[GoalId] {
        &self.sets[goals.index()]
    }

    pub fn moves(&mut self, state: GoalsId, letter: LetterId) -> Result<Rc<[Move]>, Spent> {
        if let Some(moves) = self.moves.get(&(state, letter)) {
            return Ok(moves.clone());
        }
        let mut ways = vec![Way::default()];
        for goal in self.members(state).to_vec() {
            let others = self.ways(goal, letter)?;
            ways = self.both(&ways, &others)?;
        }
        let mut moves = Vec::new();
        for way in ways {
            let sets = [self.strictest(&way.next), way.promises];
            let [next, promises] = sets.map(|set| GoalsId::new(self.sets.insert_full(set).0));
            moves.push(Move { next, promises });
        }
        Ok(self.moves.entry((state, letter)).or_insert(moves.into()).clone())
    }

    /// Leaves out deadlines that others imply, or else overlapping ones would give a state for each subset.
    fn strictest(&self, goals: &[GoalId]) -> Vec<GoalId> {
        let implies = |one: GoalId, other: GoalId| match (self.goals[one.index()], self.goals[other.index()])
        {
            (Goal::Timed { is_some, count, tick, goal }, other @ Goal::Timed { count: looser, .. }) => {
                other == Goal::Timed { is_some, count: looser, tick, goal }
                    && if is_some { count < looser } else { count > looser }
            }
            _ => false,
        };
        goals.iter().copied().filter(|&goal| !goals.iter().any(|&other| implies(other, goal))).collect()
    }

    fn ways(&mut self, id: GoalId, letter: LetterId) -> Result<Rc<[Way]>, Spent> {
        if let Some(ways) = self.ways.get(&(id, letter)) {
            return Ok(ways.clone());
        }
        let ways = deeper(|| self.unfold(id, letter))?;
        Ok(self.ways.entry((id, letter)).or_insert(ways.into()).clone())
    }

    fn unfold(&mut self, id: GoalId, letter: LetterId) -> Result<Vec<Way>, Spent> {
        let now = |holds: bool| Vec::from_iter(holds.then(Way::default));
        let later = |goal| vec![Way { next: vec![goal], promises: Vec::new() }];
        let promised = vec![Way { next: vec![id], promises: vec![id] }];
        match self.goals[id.index()] {
            Goal::Constant(holds) => Ok(now(holds)),
            Goal::Literal { atom, value } => Ok(now(self.letters[letter.index()][atom] == value)),
            Goal::Next(goal) => Ok(later(goal)),
            goal @ (Goal::And(a, b) | Goal::Or(a, b) | Goal::Until(a, b) | Goal::Release(a, b)) => {
                let a = self.ways(a, letter)?;
                let b = self.ways(b, letter)?;
                match goal {
                    Goal::And(..) => self.both(&a, &b),
                    Goal::Or(..) => self.either(&a, &b),
                    Goal::Until(..) => self.either(&b, &self.both(&a, &promised)?),
                    _ => self.both(&b, &self.either(&a, &later(id))?),
                }
            }
            Goal::Timed { is_some, count, tick, goal } => {
                let rest = match (self.letters[letter.index()][tick], count) {
                    (false, _) if is_some => promised,
                    (false, _) => later(id),
                    (true, 0) => now(!is_some),
                    (true, _) => later(self.goal(Goal::Timed { is_some, count: count - 1, tick, goal })),
                };
                let here = self.ways(goal, letter)?;
                if is_some { self.either(&here, &rest) } else { self.both(&here, &rest) }
            }
        }
    }

    fn either(&self, some: &[Way], others: &[Way]) -> Result<Vec<Way>, Spent> {
        self.easiest(some.iter().chain(others).cloned())
    }

    fn both(&self, some: &[Way], others: &[Way]) -> Result<Vec<Way>, Spent> {
        let union = |a: &[GoalId], b: &[GoalId]| {
            let mut all = [a, b].concat();
            all.sort_unstable();
            all.dedup();
            all
        };
        let join = |a: &Way, b: &Way| Way {
            next: union(&a.next, &b.next),
            promises: union(&a.promises, &b.promises),
        };
        self.easiest(some.iter().flat_map(|a| others.iter().map(move |b| join(a, b))))
    }

    /// Without the ways that ask more than another does.
    fn easiest(&self, ways: impl Iterator<Item = Way>) -> Result<Vec<Way>, Spent> {
        let asks_less = |a: &Way, b: &Way| is_subset(&a.next, &b.next) && is_subset(&a.promises, &b.promises);
        let mut kept: Vec<Way> = Vec::new();
        for way in ways {
            self.budget.poll()?;
            if !kept.iter().any(|other| asks_less(other, &way)) {
                kept.retain(|other| !asks_less(&way, other));
                kept.push(way);
            }
        }
        Ok(kept)
    }
}
