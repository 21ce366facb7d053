//! Lazy sequences.

use super::environment::Env;
use super::value::{Suspension, Value};
use super::{Evaluator, Outcome, check_length};
use crate::cspm::program::{ExprId, ExprKind, Items, Statement};

/// How many members of a range are made at once.
const CHUNK: i64 = 256;

/// Where a comprehension has got to. Each entry has the next statement, its environment, and, if that
/// statement is a generator under way, the items that it has left.
#[derive(Clone)]
pub struct Generation(Vec<(usize, Env, Option<Value>)>);

impl Generation {
    pub fn start(env: &Env) -> Generation {
        Generation(vec![(0, env.clone(), None)])
    }
}

fn range(from: i64, to: i64) -> Value {
    let end = to.min(from.saturating_add(CHUNK));
    Value::chain(
        (from..=end).map(Value::Int).collect(),
        (end < to).then(|| Value::later(Suspension::Range(end + 1, to))),
    )
}

impl Evaluator<'_> {
    pub fn resume_sequence(&mut self, suspension: &Suspension) -> Outcome<Value> {
        match suspension {
            Suspension::Append(left, right) => self.append(left, right),
            Suspension::Concat(sequences) => self.concat(sequences),
            Suspension::Range(from, to) => Ok(range(*from, *to)),
            Suspension::Comprehension(expr, generation) => self.comprehend(*expr, generation.clone()),
            _ => unreachable!("the other suspensions are not sequences"),
        }
    }

    pub fn sequence_items(&mut self, items: &Items, env: &Env) -> Outcome<Value> {
        match items {
            Items::Listed(exprs) => {
                Ok(Value::list(exprs.iter().map(|&expr| self.delay(expr, env)).collect()))
            }
            Items::Range(from, to) => self.bounds(*from, *to, env).map(|(from, to)| range(from, to)),
        }
    }

    pub fn split_first(&mut self, sequence: &Value) -> Outcome<Option<(Value, Value)>> {
        self.budget.poll()?;
        let sequence = self.force(sequence)?.seq();
        Ok(sequence.items().first().map(|first| (first.clone(), sequence.skip(1))))
    }

    /// Visits the items, a chunk at a time, until `visit` returns false.
    pub fn chunks(
        &mut self,
        sequence: &Value,
        mut visit: impl FnMut(&mut Self, &[Value]) -> Outcome<bool>,
    ) -> Outcome<()> {
        let mut next = Some(sequence.clone());
        let mut length = 0;
        while let Some(rest) = next {
            self.budget.poll()?;
            let sequence = self.force(&rest)?.seq();
            length += sequence.items().len();
            check_length(length)?;
            let goes_on = visit(self, sequence.items())?;
            next = sequence.chunk.rest.clone().filter(|_| goes_on);
        }
        Ok(())
    }

    /// The items, which may not have been evaluated.
    pub fn items(&mut self, sequence: &Value) -> Outcome<Vec<Value>> {
        let mut items = Vec::new();
        self.chunks(sequence, |_, chunk| {
            items.extend_from_slice(chunk);
            Ok(true)
        })?;
        Ok(items)
    }

    pub fn length(&mut self, sequence: &Value) -> Outcome<Value> {
        let mut length = 0;
        self.chunks(sequence, |_, chunk| {
            length += chunk.len() as i64;
            Ok(true)
        })?;
        Ok(Value::Int(length))
    }

    pub fn append(&mut self, left: &Value, right: &Value) -> Outcome<Value> {
        let left = self.force(left)?.seq();
        if left.items().is_empty() {
            return self.force(right);
        }
        let rest = match &left.chunk.rest {
            Some(rest) => Value::later(Suspension::Append(rest.clone(), right.clone())),
            None => right.clone(),
        };
        Ok(Value::chain(left.items().to_vec(), Some(rest)))
    }

    pub fn concat(&mut self, sequences: &Value) -> Outcome<Value> {
        let mut sequences = sequences.clone();
        for skipped in 0.. {
            check_length(skipped)?;
            let Some((first, rest)) = self.split_first(&sequences)? else { break };
            if self.split_first(&first)?.is_some() {
                return self.append(&first, &Value::later(Suspension::Concat(rest)));
            }
            sequences = rest;
        }
        Ok(Value::list(Vec::new()))
    }

    /// Runs a comprehension as far as its next items.
    pub fn comprehend(&mut self, expr: ExprId, mut generation: Generation) -> Outcome<Value> {
        let ExprKind::Collection(_, items, statements) = &self.program[expr].kind else {
            unreachable!("it is a comprehension")
        };
        for tried in 0.. {
            check_length(tried)?;
            let Some((position, env, left)) = generation.0.pop() else { break };
            match statements.get(position) {
                None => {
                    let items = self.sequence_items(items, &env)?;
                    if !items.seq().items().is_empty() {
                        return self
                            .append(&items, &Value::later(Suspension::Comprehension(expr, generation)));
                    }
                }
                Some(Statement::Condition(condition)) => {
                    if self.holds(*condition, &env)? {
                        generation.0.push((position + 1, env, None));
                    }
                }
                Some(Statement::Generator(pattern, source)) => {
                    let left = left.map_or_else(|| self.eval(*source, &env), Ok)?;
                    let Some((item, rest)) = self.split_first(&left)? else { continue };
                    let mut inner = env.clone();
                    generation.0.push((position, env, Some(rest)));
                    if self.matches(pattern, &item, &mut inner)? {
                        generation.0.push((position + 1, inner, None));
                    }
                }
            }
        }
        Ok(Value::list(Vec::new()))
    }
}
