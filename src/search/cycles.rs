//! Finds cycles by depth-first search.

use rustc_hash::FxHashSet;

use crate::budget::{Budget, Spent};

/// A path whose last state steps back to the state at index `loop_start`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lasso {
    pub states: Vec<u64>,
    pub loop_start: usize,
}

pub struct Cycles {
    words: usize,
    safe: FxHashSet<Vec<u64>>,
}

impl Cycles {
    pub fn new(words: usize) -> Cycles {
        Cycles { words, safe: FxHashSet::default() }
    }

    /// `successors` appends to its second argument.
    pub fn reaches_cycle<E: From<Spent>>(
        &mut self,
        start: &[u64],
        budget: &Budget,
        mut successors: impl FnMut(&[u64], &mut Vec<u64>) -> Result<(), E>,
    ) -> Result<Option<Lasso>, E> {
        let mut path = indexmap::IndexSet::<Vec<u64>>::new();
        let mut pending = vec![start.to_vec()];
        while let Some(rest) = pending.last_mut() {
            budget.poll()?;
            if rest.is_empty() {
                pending.pop();
                self.safe.extend(path.pop());
                continue;
            }
            let state = rest.split_off(rest.len() - self.words);
            if let Some(loop_start) = path.get_index_of(&state) {
                return Ok(Some(Lasso { states: path.into_iter().flatten().collect(), loop_start }));
            }
            if !self.safe.contains(&state) {
                let mut next = Vec::new();
                successors(&state, &mut next)?;
                pending.push(next);
                path.insert(state);
            }
        }
        Ok(None)
    }
}
