//! Fair CTL by labelling, after Clarke, Emerson and Sistla.
//!
//! A formula has a value at each *arrival*, which is the initial state or one just after an event, and at each position.
//! An operator whose operands speak of states is the same as one on positions, if each operand is asked of the target
//! of the step.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Atom;
use super::existential::Existential;
use super::formula::{Formula, FormulaId, Formulas};
use super::structure::{Connective, Judgement, Structure};
use crate::stack::deeper;

const REWRITTEN: &str = "other operators have been rewritten";

/// Where on the walk a formula is being explained.
enum Point<Step> {
    Arrival,
    Step(Step),
    Idle,
}

struct Labelling<'a, S: Structure> {
    structure: &'a mut S,
    formulas: &'a Formulas,
    positional: &'a FxHashSet<FormulaId>,
    arrivals: FxHashMap<FormulaId, S::States>,
    positions: FxHashMap<FormulaId, S::Positions>,
}

pub fn check<S: Structure>(
    structure: &mut S,
    formulas: &Formulas,
    root: FormulaId,
    explains: bool,
) -> Result<Judgement, S::Error> {
    let Existential { formulas, root, positional } = &Existential::new(formulas, root);
    let mut labelling = Labelling {
        structure,
        formulas,
        positional,
        arrivals: FxHashMap::default(),
        positions: FxHashMap::default(),
    };
    let holds = labelling.value(*root, &Point::Arrival)?;
    let is_shown = explains && (!holds || labelling.reason(*root, &Point::Arrival)?.is_some());
    let loop_start = if is_shown { labelling.explain(*root)? } else { None };
    Ok(Judgement { holds, is_shown, loop_start })
}

fn connective(formula: Formula) -> Connective {
    if let Formula::And(..) = formula { Connective::And } else { Connective::Or }
}

impl<S: Structure> Labelling<'_, S> {
    fn is_positional(&self, operands: &[FormulaId]) -> bool {
        operands.iter().any(|operand| self.positional.contains(operand))
    }

    /// What a temporal operator asks of each position, for one of its operands. Idling leads back to the same state.
    fn operand(&mut self, id: FormulaId, is_positional: bool) -> Result<S::Positions, S::Error> {
        if is_positional {
            return self.at_positions(id);
        }
        let states = self.at_arrivals(id)?;
        Ok(self.structure.entering(&states, &states))
    }

    fn at_arrivals(&mut self, id: FormulaId) -> Result<S::States, S::Error> {
        if !self.arrivals.contains_key(&id) {
            let states = deeper(|| self.evaluate_at_arrivals(id))?;
            self.arrivals.insert(id, states);
        }
        Ok(self.arrivals[&id].clone())
    }

    fn at_positions(&mut self, id: FormulaId) -> Result<S::Positions, S::Error> {
        if !self.positions.contains_key(&id) {
            let positions = deeper(|| self.evaluate_at_positions(id))?;
            self.positions.insert(id, positions);
        }
        Ok(self.positions[&id].clone())
    }

    fn evaluate_at_arrivals(&mut self, id: FormulaId) -> Result<S::States, S::Error> {
        match self.formulas[id] {
            Formula::Constant(holds) => Ok(self.structure.constant(holds)),
            Formula::Atom(atom @ (Atom::Offers(_) | Atom::OffersOther(_))) => {
                let offering = self.structure.satisfying(atom)?;
                self.structure.reaching(&offering, None)
            }
            Formula::Atom(atom) => self.structure.satisfying(atom),
            Formula::Not(a) => {
                let a = self.at_arrivals(a)?;
                self.structure.complement(&a)
            }
            formula @ (Formula::And(a, b) | Formula::Or(a, b)) => {
                let one = self.at_arrivals(a)?;
                let other = self.at_arrivals(b)?;
                self.structure.combine(connective(formula), &one, &other)
            }
            Formula::Possibly(..) => {
                let positions = self.at_positions(id)?;
                let sources = self.structure.sources(&positions)?;
                self.structure.reaching(&sources, None)
            }
            Formula::Exists(path) => {
                let operands = self.formulas[path].operands();
                let is_positional = self.is_positional(&operands);
                let passing = self.operand(operands[0], is_positional)?;
                let mut states = match self.formulas[path] {
                    Formula::Until(_, b) => {
                        let goal = self.operand(b, is_positional)?;
                        let sources = self.structure.sources(&goal)?;
                        self.structure.reaching(&sources, Some(&passing))?
                    }
                    _ => self.structure.lasting(&passing)?,
                };
                // The operands are asked of this state too.
                for (operand, connective) in operands.iter().zip([Connective::And, Connective::Or]) {
                    if !is_positional {
                        states = self.structure.combine(connective, &states, &self.arrivals[operand])?;
                    }
                }
                Ok(states)
            }
            _ => unreachable!("{REWRITTEN}"),
        }
    }

    /// At a position, an operator looks first at that position, whatever its operands speak of.
    fn evaluate_at_positions(&mut self, id: FormulaId) -> Result<S::Positions, S::Error> {
        match self.formulas[id] {
            Formula::Constant(holds) => {
                let states = self.structure.constant(holds);
                Ok(self.structure.entering(&states, &states))
            }
            Formula::Atom(Atom::Does(set)) => self.structure.doing(set),
            Formula::Atom(atom) => {
                let states = self.structure.satisfying(atom)?;
                self.structure.leaving(&states)
            }
            Formula::Not(a) => {
                let a = self.at_positions(a)?;
                let all = self.structure.constant(true);
                let all = self.structure.entering(&all, &all);
                self.structure.combine_positions(Connective::ButNot, &all, &a)
            }
            formula @ (Formula::And(a, b) | Formula::Or(a, b)) => {
                let one = self.at_positions(a)?;
                let other = self.at_positions(b)?;
                self.structure.combine_positions(connective(formula), &one, &other)
            }
            Formula::Possibly(event, then) => {
                let is_positional = self.is_positional(&[then]);
                let mut followed = self.operand(then, is_positional)?;
                if is_positional {
                    let sources = self.structure.sources(&followed)?;
                    let targets = self.structure.reaching(&sources, None)?;
                    followed = self.structure.entering(&targets, &self.structure.idle_part(&followed));
                }
                let event = self.at_positions(event)?;
                self.structure.combine_positions(Connective::And, &event, &followed)
            }
            Formula::Exists(path) => {
                let operands = self.formulas[path].operands();
                // After an idle position there are only more of them, at which the last operand must hold.
                let last = self.operand(operands[operands.len() - 1], self.is_positional(&operands))?;
                let later = self.at_arrivals(id)?;
                let mut positions = self.structure.entering(&later, &self.structure.idle_part(&last));
                for (&operand, connective) in operands.iter().zip([Connective::And, Connective::Or]) {
                    let now = self.at_positions(operand)?;
                    positions = self.structure.combine_positions(connective, &positions, &now)?;
                }
                Ok(positions)
            }
            _ => unreachable!("{REWRITTEN}"),
        }
    }

    fn value(&mut self, id: FormulaId, point: &Point<S::Step>) -> Result<bool, S::Error> {
        if let Point::Arrival = point {
            let states = self.at_arrivals(id)?;
            return Ok(self.structure.ends_in(&states));
        }
        let positions = self.at_positions(id)?;
        Ok(match point {
            Point::Step(step) => self.structure.has(&positions, step),
            _ => self.structure.ends_in(&self.structure.idle_part(&positions)),
        })
    }

    /// A true existential formula on which the value of this one rests.
    fn reason(&mut self, formula: FormulaId, point: &Point<S::Step>) -> Result<Option<FormulaId>, S::Error> {
        let mut pending = vec![formula];
        let mut seen = FxHashSet::default();
        while let Some(id) = pending.pop() {
            let value = self.value(id, point)?;
            match self.formulas[id] {
                _ if !seen.insert(id) => {}
                Formula::Exists(_) | Formula::Possibly(..) if value => return Ok(Some(id)),
                Formula::Not(a) => pending.push(a),
                Formula::And(a, b) | Formula::Or(a, b) => {
                    for operand in [b, a] {
                        if self.value(operand, point)? == value {
                            pending.push(operand);
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Walks on to a position of the goal. An operand that speaks of states is then to be explained at its target.
    fn take(
        &mut self,
        goal: &S::Positions,
        through: Option<&S::Positions>,
        is_positional: bool,
    ) -> Result<Point<S::Step>, S::Error> {
        Ok(match self.structure.take(goal, through)? {
            None => Point::Idle,
            Some(step) if is_positional => Point::Step(step),
            Some(_) => Point::Arrival,
        })
    }

    /// Makes the walk show as much as one run can of why the formula has its value. Gives the start of its loop.
    fn explain(&mut self, mut formula: FormulaId) -> Result<Option<usize>, S::Error> {
        let mut point = Point::Arrival;
        while !matches!(point, Point::Idle) {
            let Some(reason) = self.reason(formula, &point)? else { return Ok(None) };
            let is_arrival = matches!(point, Point::Arrival);
            let path = if let Formula::Exists(path) = self.formulas[reason] { path } else { reason };
            match self.formulas[path] {
                Formula::Possibly(_, then) => {
                    formula = then;
                    point = Point::Arrival;
                    if is_arrival {
                        let fitting = self.at_positions(reason)?;
                        point = self.take(&fitting, None, false)?;
                    }
                    if matches!(point, Point::Arrival) && self.is_positional(&[then]) {
                        let next = self.at_positions(then)?;
                        point = self.take(&next, None, true)?;
                    }
                }
                Formula::Until(a, b) => {
                    let is_positional = self.is_positional(&[a, b]);
                    formula = b;
                    if !is_arrival && self.value(b, &point)? {
                        continue;
                    }
                    point = Point::Arrival;
                    if is_positional || !self.value(b, &point)? {
                        let passing = self.operand(a, is_positional)?;
                        let goal = self.operand(b, is_positional)?;
                        point = self.take(&goal, Some(&passing), is_positional)?;
                    }
                }
                Formula::Globally(a) => {
                    let passing = self.operand(a, self.is_positional(&[a]))?;
                    return self.structure.last(&passing).map(Some);
                }
                _ => unreachable!("{REWRITTEN}"),
            }
        }
        self.structure.idle().map(Some)
    }
}
