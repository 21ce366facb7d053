//! The one evaluator, for abstract and concrete runs. `None` is a certain run-time error.

use std::cmp::Ordering;

use super::expr::{Expr, Operator};
use super::interval::Interval;
use super::ir::{CellId, NodeId, Program};

pub trait Store {
    /// `None` if nothing is known.
    fn get(&self, cell: CellId) -> Option<Interval>;
    fn set(&mut self, cell: CellId, value: Interval);
}

/// Something assumed for the length of one decision.
#[derive(Clone)]
pub enum Fact<'e> {
    Within(&'e Expr, Interval),
    Order(&'e [Expr; 2], Ordering),
}

pub struct Evaluator<'e, S> {
    pub program: &'e Program,
    pub store: &'e S,
    pub facts: &'e [Fact<'e>],
}

impl<'e, S: Store> Evaluator<'e, S> {
    pub fn new(program: &'e Program, store: &'e S) -> Self {
        Evaluator { program, store, facts: &[] }
    }

    pub fn value(&self, expr: &Expr) -> Option<Interval> {
        let plain = match expr {
            Expr::Constant(value) => return Some(Interval::point(*value)),
            Expr::Cell(cell) => self.store.get(*cell).unwrap_or_else(|| self.program[*cell].scalar.range()),
            Expr::Unknown | Expr::Guess => Interval::ALL,
            Expr::Opaque { scalar, .. } => scalar.range(),
            Expr::Dyadic { operator, scalar, operands } => match (operator, self.order(operands)) {
                (Operator::Less, Some(order)) => Interval::point(order.is_lt().into()),
                (Operator::Equal, Some(order)) => Interval::point(order.is_eq().into()),
                _ => self.value(&operands[0])?.apply(*operator, *scalar, self.value(&operands[1])?)?,
            },
            Expr::Select { index, options } => {
                self.selected(index, options).iter().filter_map(|it| self.value(it)).reduce(Interval::hull)?
            }
        };
        self.facts.iter().try_fold(plain, |value, fact| match fact {
            Fact::Within(subject, bounds) if *subject == expr => value.meet(*bounds),
            _ => Some(value),
        })
    }

    pub fn exactly(&self, expr: &Expr) -> Option<i64> {
        self.value(expr)?.single()
    }

    /// `None` if that is not certain.
    pub fn arm_taken(&self, arms: &[(Expr, NodeId)], otherwise: NodeId) -> Option<NodeId> {
        for (condition, next) in arms {
            if self.exactly(condition)? != 0 {
                return Some(*next);
            }
        }
        Some(otherwise)
    }

    fn order(&self, operands: &[Expr; 2]) -> Option<Ordering> {
        self.facts.iter().find_map(|fact| match fact {
            Fact::Order(known, order) if *known == operands => Some(*order),
            Fact::Order([left, right], order) if (right, left) == (&operands[0], &operands[1]) => {
                Some(order.reverse())
            }
            _ => None,
        })
    }

    fn selected<'x>(&self, index: &Expr, options: &'x [Expr]) -> &'x [Expr] {
        let range = self.value(index).and_then(|index| index.within(0, options.len() as i128 - 1));
        range.map_or(&[], |range| &options[range.low as usize..=range.high as usize])
    }

    /// What a target or a channel may be.
    pub fn options<'x>(&self, expr: &'x Expr, found: &mut Vec<&'x Expr>) {
        match expr {
            Expr::Select { index, options } => {
                for option in self.selected(index, options) {
                    self.options(option, found);
                }
            }
            _ => found.push(expr),
        }
    }

    /// Facts, one of which must hold, that bring an undecided expression nearer to a single value.
    pub fn cases<'x>(&self, expr: &'x Expr) -> Vec<Fact<'x>> {
        let pieces = |subject: &'x Expr, cuts: &[i128]| {
            let whole = self.value(subject).unwrap_or(Interval::ALL);
            let lows = std::iter::once(i128::MIN).chain(cuts.iter().copied());
            let highs = cuts.iter().map(|cut| cut - 1).chain([i128::MAX]);
            let parts = lows.zip(highs).filter_map(|(low, high)| whole.within(low, high));
            parts.map(|part| Fact::Within(subject, part)).collect()
        };
        match expr {
            Expr::Select { index, options } if options.len() <= 2 => match self.selected(index, options) {
                [only] => self.cases(only),
                _ => self.cases(index),
            },
            Expr::Dyadic { operator: operator @ (Operator::Less | Operator::Equal), operands, .. } => {
                let [left, right] = &**operands;
                match (operator, self.exactly(left).map(i128::from), self.exactly(right).map(i128::from)) {
                    (Operator::Less, _, Some(bound)) => pieces(left, &[bound]),
                    (Operator::Less, Some(bound), _) => pieces(right, &[bound + 1]),
                    (_, _, Some(value)) => pieces(left, &[value, value + 1]),
                    (_, Some(value), _) => pieces(right, &[value, value + 1]),
                    _ => [Ordering::Less, Ordering::Equal, Ordering::Greater]
                        .map(|order| Fact::Order(operands, order))
                        .into(),
                }
            }
            _ => {
                let whole = self.value(expr).unwrap_or(Interval::ALL);
                pieces(expr, &[(i128::from(whole.low) + i128::from(whole.high)).div_euclid(2) + 1])
            }
        }
    }

    /// The first subscript that leaves a target or a channel in doubt.
    pub fn doubtful_subscript<'x>(&self, expr: &'x Expr) -> Option<&'x Expr> {
        let Expr::Select { index, options } = expr else { return None };
        match self.selected(index, options) {
            [] => None,
            [only] => self.doubtful_subscript(only),
            _ => Some(index),
        }
    }

    /// What storing a value does to each cell. Where the target is uncertain, each may keep its old value.
    pub fn updates(&self, target: &Expr, value: Interval, all: &mut Vec<(CellId, Interval)>) -> Option<()> {
        let mut options = Vec::new();
        self.options(target, &mut options);
        for option in &options {
            if let Expr::Cell(cell) = option {
                let new = value.meet(self.program[*cell].scalar.range())?;
                let old = || self.value(option).unwrap_or(new);
                all.push((*cell, if options.len() == 1 { new } else { new.hull(old()) }));
            }
        }
        (!options.is_empty()).then_some(())
    }
}

pub fn store_in(program: &Program, store: &mut impl Store, target: &Expr, value: Interval) -> Option<()> {
    let mut updates = Vec::new();
    Evaluator::new(program, store).updates(target, value, &mut updates)?;
    for (cell, value) in updates {
        store.set(cell, value);
    }
    Some(())
}

pub fn assign(program: &Program, store: &mut impl Store, pairs: &[(Expr, Expr)]) -> Option<()> {
    let evaluator = Evaluator::new(program, store);
    let mut updates = Vec::new();
    for (target, value) in pairs {
        evaluator.updates(target, evaluator.value(value)?, &mut updates)?;
    }
    // Uncertain targets may name a cell twice, and then either value may be the one that it gets.
    updates.sort_unstable();
    for same in updates.chunk_by(|a, b| a.0 == b.0) {
        store.set(same[0].0, same.iter().fold(same[0].1, |all, update| all.hull(update.1)));
    }
    Some(())
}

/// The known cells, in order.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Sparse(pub Vec<(CellId, Interval)>);

impl Store for Sparse {
    fn get(&self, cell: CellId) -> Option<Interval> {
        self.0.binary_search_by_key(&cell, |entry| entry.0).ok().map(|at| self.0[at].1)
    }

    fn set(&mut self, cell: CellId, value: Interval) {
        match self.0.binary_search_by_key(&cell, |entry| entry.0) {
            Ok(at) => self.0[at].1 = value,
            Err(at) => self.0.insert(at, (cell, value)),
        }
    }
}
