//! The modal mu-calculus, by iterating each fixpoint on sets. The repetition of one action is a single closure.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::Atom;
use super::formula::{Formula, FormulaId, Formulas, VariableId};
use super::structure::{Connective, Judgement, Structure};
use crate::stack::deeper;

/// The most times that an explanation unfolds a fixpoint that may go on for ever.
const UNFOLDING_LIMIT: usize = 200;

/// A fixpoint that is being evaluated or explained, with the present value of its variable.
struct Binding<States> {
    variable: VariableId,
    fixpoint: FormulaId,
    value: States,
}

struct Evaluation<'a, S: Structure> {
    structure: &'a mut S,
    formulas: &'a Formulas,
    free: FxHashMap<FormulaId, BTreeSet<VariableId>>,
    /// Innermost last.
    bound: Vec<Binding<S::States>>,
    /// By formula and the values of its free variables.
    known: FxHashMap<(FormulaId, Vec<S::States>), S::States>,
    actions: FxHashMap<FormulaId, S::Positions>,
}

fn is_action(formula: Formula) -> bool {
    !matches!(formula, Formula::Sequence(..) | Formula::Choice(..) | Formula::Star(_) | Formula::Plus(_))
}

/// Whether it has a fixpoint that may take a round for each level of the graph.
pub fn needs_iteration(formulas: &Formulas, root: FormulaId) -> bool {
    formulas.parts(root).into_iter().any(|id| match formulas[id] {
        Formula::Least(..) | Formula::Greatest(..) => true,
        Formula::Star(steps) | Formula::Plus(steps) => !is_action(formulas[steps]),
        _ => false,
    })
}

pub fn check<S: Structure>(
    structure: &mut S,
    formulas: &Formulas,
    root: FormulaId,
    explains: bool,
) -> Result<Judgement, S::Error> {
    let mut free: FxHashMap<FormulaId, BTreeSet<VariableId>> = FxHashMap::default();
    for id in formulas.parts(root) {
        let mut own: BTreeSet<_> =
            formulas[id].operands().iter().flat_map(|operand| &free[operand]).copied().collect();
        match formulas[id] {
            Formula::Variable(variable) => _ = own.insert(variable),
            Formula::Least(variable, _) | Formula::Greatest(variable, _) => _ = own.remove(&variable),
            _ => {}
        }
        free.insert(id, own);
    }
    let mut evaluation = Evaluation {
        structure,
        formulas,
        free,
        bound: Vec::new(),
        known: FxHashMap::default(),
        actions: FxHashMap::default(),
    };
    let holds = evaluation.holds(root)?;
    let loop_start = if explains { evaluation.explain(root)? } else { None };
    Ok(Judgement { holds, is_shown: explains && (!holds || structure.end().0 > 0), loop_start })
}

impl<S: Structure> Evaluation<'_, S> {
    fn binding(&self, variable: VariableId) -> usize {
        self.bound
            .iter()
            .rposition(|binding| binding.variable == variable)
            .expect("the parser checks binding")
    }

    fn holds(&mut self, id: FormulaId) -> Result<bool, S::Error> {
        let states = self.states(id)?;
        Ok(self.structure.ends_in(&states))
    }

    /// The states in which the formula has this value.
    fn having(&mut self, id: FormulaId, value: bool) -> Result<S::States, S::Error> {
        let states = self.states(id)?;
        if value { Ok(states) } else { self.structure.complement(&states) }
    }

    fn states(&mut self, id: FormulaId) -> Result<S::States, S::Error> {
        let values = self.free[&id].iter().map(|&variable| self.bound[self.binding(variable)].value.clone());
        let key = (id, values.collect());
        if let Some(known) = self.known.get(&key) {
            return Ok(known.clone());
        }
        let states = deeper(|| self.evaluate(id))?;
        self.known.insert(key, states.clone());
        Ok(states)
    }

    fn evaluate(&mut self, id: FormulaId) -> Result<S::States, S::Error> {
        let formula = self.formulas[id];
        match formula {
            Formula::Constant(holds) => Ok(self.structure.constant(holds)),
            // Nothing idles here, so a deadlock behind hidden steps would otherwise go unseen.
            Formula::Atom(Atom::Deadlock) => {
                let stopped = self.structure.satisfying(Atom::Deadlock)?;
                self.structure.reaching(&stopped, None)
            }
            Formula::Atom(atom) => self.structure.satisfying(atom),
            Formula::Not(a) => self.having(a, false),
            Formula::And(a, b) | Formula::Or(a, b) | Formula::Implies(a, b) => {
                let one = self.having(a, formula != Formula::Implies(a, b))?;
                let other = self.states(b)?;
                let connective = if formula == Formula::And(a, b) { Connective::And } else { Connective::Or };
                self.structure.combine(connective, &one, &other)
            }
            Formula::Possibly(steps, a) | Formula::Necessarily(steps, a) => {
                let is_some = formula == Formula::Possibly(steps, a);
                let goal = self.having(a, is_some)?;
                let some = self.before(steps, &goal)?;
                if is_some { Ok(some) } else { self.structure.complement(&some) }
            }
            Formula::Least(..) | Formula::Greatest(..) => {
                Ok(self.approximations(id)?.pop().expect("there is a first approximation"))
            }
            Formula::Variable(variable) => Ok(self.bound[self.binding(variable)].value.clone()),
            _ => unreachable!("the parser allows only the mu-calculus here"),
        }
    }

    /// The last is the fixpoint.
    fn approximations(&mut self, fixpoint: FormulaId) -> Result<Vec<S::States>, S::Error> {
        let formula = self.formulas[fixpoint];
        let (Formula::Least(variable, body) | Formula::Greatest(variable, body)) = formula else {
            unreachable!("it is a fixpoint")
        };
        let mut value = self.structure.constant(formula == Formula::Greatest(variable, body));
        let mut values = Vec::new();
        while values.last() != Some(&value) {
            values.push(value.clone());
            self.bound.push(Binding { variable, fixpoint, value });
            value = self.states(body)?;
            self.bound.pop();
        }
        Ok(values)
    }

    /// The positions whose step leads to one of the states. None is idle.
    fn entering(&mut self, targets: &S::States) -> S::Positions {
        let none = self.structure.constant(false);
        self.structure.entering(targets, &none)
    }

    /// The positions whose event matches.
    fn matching(&mut self, action: FormulaId) -> Result<S::Positions, S::Error> {
        if let Some(known) = self.actions.get(&action) {
            return Ok(known.clone());
        }
        let formula = self.formulas[action];
        let all = self.structure.constant(formula != Formula::Constant(false));
        let all = self.entering(&all);
        let operands = formula.operands().into_iter().map(|operand| deeper(|| self.matching(operand)));
        let operands = operands.collect::<Result<Vec<_>, _>>()?;
        let structure = &mut *self.structure;
        let positions = match formula {
            Formula::Atom(Atom::Does(set)) => structure.doing(set)?,
            Formula::Not(_) => structure.combine_positions(Connective::ButNot, &all, &operands[0])?,
            Formula::And(..) => structure.combine_positions(Connective::And, &operands[0], &operands[1])?,
            Formula::Or(..) => structure.combine_positions(Connective::Or, &operands[0], &operands[1])?,
            Formula::Implies(..) => {
                let unless = structure.combine_positions(Connective::ButNot, &all, &operands[0])?;
                structure.combine_positions(Connective::Or, &unless, &operands[1])?
            }
            _ => all,
        };
        self.actions.insert(action, positions.clone());
        Ok(positions)
    }

    /// The positions whose event matches, and leads to the goal.
    fn last_steps(&mut self, action: FormulaId, goal: &S::States) -> Result<S::Positions, S::Error> {
        let matching = self.matching(action)?;
        let entering = self.entering(goal);
        self.structure.combine_positions(Connective::And, &matching, &entering)
    }

    /// The states from which some sequence that matches leads to the goal.
    fn before(&mut self, steps: FormulaId, goal: &S::States) -> Result<S::States, S::Error> {
        deeper(|| match self.formulas[steps] {
            Formula::Sequence(a, b) => {
                let middle = self.before(b, goal)?;
                self.before(a, &middle)
            }
            Formula::Choice(a, b) => {
                let one = self.before(a, goal)?;
                let other = self.before(b, goal)?;
                self.structure.combine(Connective::Or, &one, &other)
            }
            Formula::Star(a) => Ok(self.repetitions(a, goal)?.pop().expect("the goal comes first")),
            Formula::Plus(a) => {
                let last = self.before(a, goal)?;
                Ok(self.repetitions(a, &last)?.pop().expect("the goal comes first"))
            }
            _ => {
                let last = self.last_steps(steps, goal)?;
                let sources = self.structure.sources(&last)?;
                self.structure.reaching(&sources, None)
            }
        })
    }

    /// The goal, and then the states that reach it in ever more repetitions. For one action there is only one more.
    fn repetitions(&mut self, steps: FormulaId, goal: &S::States) -> Result<Vec<S::States>, S::Error> {
        if is_action(self.formulas[steps]) {
            let last = self.last_steps(steps, goal)?;
            let sources = self.structure.sources(&last)?;
            let earlier = self.structure.reaching(&sources, Some(&self.actions[&steps]))?;
            return Ok(vec![goal.clone(), self.structure.combine(Connective::Or, goal, &earlier)?]);
        }
        let mut sets = Vec::new();
        let mut set = goal.clone();
        while sets.last() != Some(&set) {
            sets.push(set.clone());
            let earlier = self.before(steps, &set)?;
            set = self.structure.combine(Connective::Or, &set, &earlier)?;
        }
        Ok(sets)
    }

    /// Walks on with a sequence that matches, to the goal.
    fn follow(&mut self, steps: FormulaId, goal: &S::States) -> Result<(), S::Error> {
        deeper(|| match self.formulas[steps] {
            Formula::Sequence(a, b) => {
                let middle = self.before(b, goal)?;
                self.follow(a, &middle)?;
                self.follow(b, goal)
            }
            Formula::Choice(a, b) => {
                let by_first = self.before(a, goal)?;
                self.follow(if self.structure.ends_in(&by_first) { a } else { b }, goal)
            }
            Formula::Star(a) => self.repeat(a, goal),
            Formula::Plus(a) => {
                let last = self.before(a, goal)?;
                self.repeat(a, &last)?;
                self.follow(a, goal)
            }
            _ => {
                let last = self.last_steps(steps, goal)?;
                self.structure.take(&last, None).map(drop)
            }
        })
    }

    fn repeat(&mut self, steps: FormulaId, goal: &S::States) -> Result<(), S::Error> {
        if self.structure.ends_in(goal) {
            return Ok(());
        }
        if is_action(self.formulas[steps]) {
            let last = self.last_steps(steps, goal)?;
            return self.structure.take(&last, Some(&self.actions[&steps])).map(drop);
        }
        let sets = self.repetitions(steps, goal)?;
        while let Some(nearer) = sets.partition_point(|set| !self.structure.ends_in(set)).checked_sub(1) {
            self.follow(steps, &sets[nearer])?;
        }
        Ok(())
    }

    /// Whether a formula asks nothing of any other state.
    fn is_local(&self, id: FormulaId) -> bool {
        let mut parts = self.formulas.parts(id).into_iter().map(|part| self.formulas[part]);
        parts.all(|part| part.is_boolean() || matches!(part, Formula::Atom(_) | Formula::Constant(_)))
    }

    /// Walks on for as long as one run shows why the formula has its value. Gives the start of its loop.
    fn explain(&mut self, mut id: FormulaId) -> Result<Option<usize>, S::Error> {
        let mut visits = FxHashMap::default();
        loop {
            let value = self.holds(id)?;
            let formula = self.formulas[id];
            id = match formula {
                Formula::Not(a) => a,
                Formula::And(a, b) | Formula::Or(a, b) | Formula::Implies(a, b) => {
                    let needs_both = value == (formula == Formula::And(a, b));
                    match needs_both {
                        false if self.holds(b)? == value => b,
                        false => a,
                        true if self.is_local(a) => b,
                        true if self.is_local(b) => a,
                        true => return Ok(None),
                    }
                }
                Formula::Possibly(steps, a) | Formula::Necessarily(steps, a) => {
                    if value != (formula == Formula::Possibly(steps, a)) {
                        return Ok(None);
                    }
                    let goal = self.having(a, value)?;
                    self.follow(steps, &goal)?;
                    a
                }
                Formula::Atom(Atom::Deadlock) if value => {
                    let stopped = self.structure.satisfying(Atom::Deadlock)?;
                    return self.structure.go(&stopped, None).map(|()| None);
                }
                Formula::Least(variable, body) | Formula::Greatest(variable, body) => {
                    let (steps, state) = self.structure.end();
                    if let Some(start) = visits.insert((id, state), steps) {
                        return Ok((start < steps).then_some(start));
                    }
                    // The approximation before the first that has the final value here, so that the walk gets nearer.
                    let mut values = self.approximations(id)?;
                    let chosen = match values.iter().position(|set| self.structure.ends_in(set) == value) {
                        Some(first @ 1..) => first - 1,
                        _ if visits.len() > UNFOLDING_LIMIT => return Ok(None),
                        _ => values.len() - 1,
                    };
                    self.bound.push(Binding { variable, fixpoint: id, value: values.swap_remove(chosen) });
                    body
                }
                Formula::Variable(variable) => {
                    let position = self.binding(variable);
                    let fixpoint = self.bound[position].fixpoint;
                    self.bound.truncate(position);
                    fixpoint
                }
                _ => return Ok(None),
            };
        }
    }
}
