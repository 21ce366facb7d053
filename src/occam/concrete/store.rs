//! The values of all cells. A search copies them at each step and changes few, so copies share their pages.

use std::rc::Rc;

use crate::occam::evaluate::Store;
use crate::occam::interval::Interval;
use crate::occam::ir::{CellId, Program};

const PAGE: usize = 128;

#[derive(Clone, Hash)]
pub struct Paged(Vec<Rc<[Interval]>>);

impl Paged {
    /// With nothing known.
    pub fn of(program: &Program) -> Paged {
        let pages = program.cells.chunks(PAGE);
        Paged(pages.map(|cells| cells.iter().map(|cell| cell.scalar.range()).collect()).collect())
    }

    pub fn value(&self, cell: CellId) -> Interval {
        self.0[cell.index() / PAGE][cell.index() % PAGE]
    }

    pub fn pages(&self) -> usize {
        self.0.len()
    }
}

impl Store for Paged {
    fn get(&self, cell: CellId) -> Option<Interval> {
        Some(self.value(cell))
    }

    fn set(&mut self, cell: CellId, value: Interval) {
        if self.value(cell) != value {
            Rc::make_mut(&mut self.0[cell.index() / PAGE])[cell.index() % PAGE] = value;
        }
    }
}
