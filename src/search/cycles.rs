//! Finds cycles by depth-first search, and remembers the states that reach none.

use super::Numbering;
use crate::budget::{Budget, Spent};

/// A path whose last state steps back to the state at index `loop_start`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lasso {
    pub states: Vec<u64>,
    pub loop_start: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Unknown,
    OnPath,
    Safe,
}

pub struct Cycles {
    words: usize,
    /// Only states that have successors.
    numbers: Numbering,
    marks: Vec<Mark>,
    /// The states yet to be tried, for all of the path.
    pending: Vec<u64>,
    /// Each state of the path, with the length that `pending` had before its successors.
    path: Vec<(u32, usize)>,
    current: Vec<u64>,
}

impl Cycles {
    pub fn new(words: usize) -> Cycles {
        Cycles {
            words,
            numbers: Numbering::new(words),
            marks: Vec::new(),
            pending: Vec::new(),
            path: Vec::new(),
            current: Vec::new(),
        }
    }

    /// `successors` appends to its second argument, or returns false to give up.
    /// The lasso depends on `start` alone, not on earlier calls.
    pub fn reaches_cycle(
        &mut self,
        start: &[u64],
        budget: &Budget,
        mut successors: impl FnMut(&[u64], &mut Vec<u64>) -> bool,
    ) -> Result<Option<Lasso>, Spent> {
        for (number, _) in self.path.drain(..) {
            self.marks[number as usize] = Mark::Unknown;
        }
        self.pending.clear();
        self.pending.extend_from_slice(start);
        loop {
            while let Some((number, _)) = self.path.pop_if(|entry| entry.1 == self.pending.len()) {
                self.marks[number as usize] = Mark::Safe;
            }
            let Some(base) = self.pending.len().checked_sub(self.words) else { return Ok(None) };
            budget.poll()?;
            self.current.clear();
            self.current.extend(self.pending.drain(base..));
            let known = self.numbers.find(&self.current);
            match known.map(|number| self.marks[number as usize]) {
                Some(Mark::Safe) => continue,
                Some(Mark::OnPath) => {
                    let states =
                        self.path.iter().flat_map(|entry| self.numbers.get(entry.0)).copied().collect();
                    return Ok(self
                        .path
                        .iter()
                        .position(|entry| Some(entry.0) == known)
                        .map(|loop_start| Lasso { states, loop_start }));
                }
                _ => {}
            }
            if !successors(&self.current, &mut self.pending) {
                return Ok(None);
            }
            if self.pending.len() > base {
                if self.numbers.len() >= u32::MAX as usize {
                    return Err(Spent::Numbers);
                }
                let number = self.numbers.insert(&self.current).0;
                self.marks.resize(self.numbers.len(), Mark::Unknown);
                self.marks[number as usize] = Mark::OnPath;
                self.path.push((number, base));
            }
        }
    }
}
