//! The values that are tried for the environment's inputs and for the clock.

use std::collections::BTreeSet;

use crate::occam::abstraction::Relevance;
use crate::occam::expr::{Expr, Scalar};
use crate::occam::ir::Program;

/// How many of the program's constants are tried besides those that a variable is compared with.
const POOL_LIMIT: usize = 12;
/// How many mixtures are tried for a message with several values that matter.
const MIXTURES: usize = 200;

pub struct Inputs<'p> {
    program: &'p Program,
    /// By variable. Empty if its value reaches no test.
    candidates: Vec<Vec<i64>>,
}

impl<'p> Inputs<'p> {
    pub fn new(program: &'p Program, relevance: &Relevance) -> Self {
        let mut pool = BTreeSet::new();
        for node in &program.nodes {
            node.action.visit(&mut |expr, is_target| match expr {
                Expr::Constant(value) if !is_target && node.action.tests().is_empty() => {
                    _ = pool.insert(*value)
                }
                _ => {}
            });
        }
        let around = |(solved, own): (Vec<i64>, &BTreeSet<i64>)| {
            let pool = pool.iter().take(if own.is_empty() { 0 } else { POOL_LIMIT });
            let near = own.iter().flat_map(|value| [value.saturating_sub(1), value.saturating_add(1)]);
            let all: indexmap::IndexSet<i64> =
                own.iter().copied().chain(solved).chain(near).chain(pool.copied()).collect();
            all.into_iter().collect()
        };
        let mut solved = super::solve::telling_inputs(program);
        // A register is mostly tested by its bits, so it is tried with all of them set.
        for node in program.readings.keys() {
            program[*node].action.visit(&mut |expr, _| {
                expr.cells(&mut |cell| {
                    let variable = program[cell].variable.index();
                    let matters = !relevance.constants[variable].is_empty();
                    solved[variable].extend(matters.then(|| program[cell].scalar.wrap(-1)));
                });
            });
        }
        Inputs { program, candidates: solved.into_iter().zip(&relevance.constants).map(around).collect() }
    }

    /// Whether its value may reach a test.
    pub fn matters(&self, target: &Expr) -> bool {
        let mut matters = false;
        target
            .targets(&mut |cell| matters |= !self.candidates[self.program[cell].variable.index()].is_empty());
        matters
    }

    /// Never empty. A real is never given a value.
    pub fn for_target(&self, target: &Expr) -> Vec<i64> {
        let mut first = None;
        let mut values = Vec::new();
        target.targets(&mut |cell| _ = first.get_or_insert(cell));
        if let Some(cell) = first.map(|cell| &self.program[cell]).filter(|cell| cell.scalar != Scalar::Real) {
            let fits = |value: &&i64| cell.scalar.wrap((**value).into()) == **value;
            values.extend(self.candidates[cell.variable.index()].iter().filter(fits));
        }
        if values.is_empty() { vec![0] } else { values }
    }

    /// Rows of values, one for each target: every row if they are few, and otherwise a fixed sample.
    pub fn rows<'e>(&self, targets: impl Iterator<Item = &'e Expr>) -> Vec<Vec<i64>> {
        let lists: Vec<Vec<i64>> = targets.map(|target| self.for_target(target)).collect();
        let count = lists.iter().fold(1, |count: usize, list| count.saturating_mul(list.len()));
        if count <= MIXTURES {
            let row = |mut number: usize| {
                let digit = |list: &Vec<i64>| {
                    let value = list[number % list.len()];
                    number /= list.len();
                    value
                };
                lists.iter().map(digit).collect()
            };
            return (0..count).map(row).collect();
        }
        let mut random = fastrand::Rng::with_seed(0);
        let longest = lists.iter().map(Vec::len).max().unwrap_or(0);
        let level = (0..longest).map(|at| lists.iter().map(|list| list[at % list.len()]).collect());
        let mixed =
            (0..MIXTURES).map(|_| lists.iter().map(|list| list[random.usize(..list.len())]).collect());
        level.chain(mixed).collect()
    }
}
