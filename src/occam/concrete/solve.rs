//! Inputs that make a test go each way. The test is rewritten back through the assignments and messages that feed it,
//! until it reads an input, and is then solved by halving that input's range.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::occam::evaluate::{Evaluator, Sparse};
use crate::occam::expr::{Expr, Scalar};
use crate::occam::interval::Interval;
use crate::occam::ir::{Action, CellId, ChannelId, Program};

/// The most forms of tests that are looked at, the most for one test, and the most parts of one.
const FORM_LIMIT: usize = 3000;
const FORMS_OF_A_TEST: usize = 40;
const SIZE_LIMIT: usize = 200;
/// The most intervals on which one form is evaluated.
const INTERVAL_LIMIT: usize = 600;
/// The most values that are kept for a variable.
const VALUE_LIMIT: usize = 24;

#[derive(Default)]
struct Flow<'p> {
    /// What each cell may be given.
    values: FxHashMap<CellId, Vec<&'p Expr>>,
    inputs: FxHashSet<CellId>,
}

impl<'p> Flow<'p> {
    fn of(program: &'p Program) -> Self {
        let mut flow = Flow::default();
        let mut slots = indexmap::IndexMap::<_, [Vec<&Expr>; 2]>::new();
        for node in &program.nodes {
            match &node.action {
                Action::Assign { pairs, .. } => {
                    pairs.iter().for_each(|(target, value)| flow.give(target, value))
                }
                Action::Clock { target, .. } => flow.give(target, &Expr::Guess),
                _ => {}
            }
            for offer in node.action.guards().iter().map(|guard| &guard.offer) {
                let Some(&channel) = offer.channel().map(ChannelId::all_of).unwrap_or_default().first()
                else {
                    continue;
                };
                for message in offer.messages() {
                    for (slot, expr) in &message.fields {
                        match program.is_environment(channel) {
                            true if !offer.is_send() => flow.give(expr, &Expr::Guess),
                            _ => slots.entry((channel, message.tag, *slot)).or_default()
                                [usize::from(offer.is_send())]
                            .push(expr),
                        }
                    }
                }
            }
        }
        for [targets, values] in slots.into_values() {
            for target in targets {
                for value in values.iter().take(FORMS_OF_A_TEST) {
                    flow.give(target, value);
                }
            }
        }
        flow
    }

    fn give(&mut self, target: &Expr, value: &'p Expr) {
        target.targets(&mut |cell| match value {
            Expr::Guess => _ = self.inputs.insert(cell),
            Expr::Unknown => {}
            _ => self.values.entry(cell).or_default().push(value),
        });
    }
}

fn replaced(expr: &Expr, cell: CellId, value: &Expr) -> Expr {
    let each = |part: &Expr| replaced(part, cell, value);
    match expr {
        Expr::Cell(own) if *own == cell => value.clone(),
        Expr::Dyadic { operator, scalar, operands } => {
            Expr::dyadic(*operator, *scalar, each(&operands[0]), each(&operands[1]))
        }
        Expr::Select { index, options } => Expr::select(each(index), options.iter().map(each).collect()),
        _ => expr.clone(),
    }
}

/// The values nearest to zero that make a test true and false, with every other cell at zero.
fn solutions(program: &Program, test: &Expr, input: CellId, cells: &BTreeSet<CellId>) -> [Option<i64>; 2] {
    let range = program[input].scalar.range();
    let mut found = [None; 2];
    let mut pending =
        Vec::from_iter([range.within(i128::MIN, -1), range.within(0, i128::MAX)].into_iter().flatten());
    for _ in 0..INTERVAL_LIMIT {
        let Some(part) = pending.pop().filter(|_| found.contains(&None)) else { break };
        let store = Sparse(
            cells.iter().map(|&cell| (cell, if cell == input { part } else { Interval::point(0) })).collect(),
        );
        let Some(value) = Evaluator::new(program, &store).value(test) else { continue };
        if let Some(truth) = value.single() {
            found[usize::from(truth != 0)].get_or_insert(if part.low < 0 { part.high } else { part.low });
        } else if part.low < part.high {
            let middle = part.low + (part.high - part.low) / 2;
            let halves = [Interval { low: middle + 1, ..part }, Interval { high: middle, ..part }];
            pending.extend(if part.low < 0 { [halves[1], halves[0]] } else { halves });
        }
    }
    found
}

/// For each variable, the inputs that are worth trying.
pub fn telling_inputs(program: &Program) -> Vec<Vec<i64>> {
    let flow = Flow::of(program);
    let mut all = vec![Vec::new(); program.variables.len()];
    let mut seen = FxHashSet::default();
    let tests = program.nodes.iter().flat_map(|node| node.action.tests());
    for test in tests.filter(|test| !flow.inputs.is_empty() && test.fits(&mut { SIZE_LIMIT })) {
        let mut pending = VecDeque::from([test.clone()]);
        for _ in 0..FORMS_OF_A_TEST {
            let Some(form) = pending.pop_front().filter(|_| seen.len() < FORM_LIMIT) else { break };
            if !form.fits(&mut { SIZE_LIMIT }) || form.constant().is_some() || !seen.insert(form.clone()) {
                continue;
            }
            let mut cells = BTreeSet::new();
            form.cells(&mut |cell| _ = cells.insert(cell));
            for &cell in &cells {
                let known = &mut all[program[cell].variable.index()];
                if flow.inputs.contains(&cell)
                    && program[cell].scalar != Scalar::Real
                    && known.len() < VALUE_LIMIT
                {
                    let values = solutions(program, &form, cell, &cells).into_iter().rev().flatten();
                    known.extend(Vec::from_iter(values.filter(|value| !known.contains(value))));
                }
                let values = flow.values.get(&cell).into_iter().flatten().take(FORMS_OF_A_TEST);
                let small = values.filter(|value| value.fits(&mut { SIZE_LIMIT }));
                pending.extend(small.map(|value| replaced(&form, cell, value)));
            }
        }
    }
    all
}
