//! Every method here is incomplete, so each gets an allowance. Work is counted, not timed, so that every
//! run gives the same answer.

use std::cell::Cell;

use crate::budget::{Budget, Spent};

/// One unit is about one transition looked at.
pub struct Effort<'b> {
    left: Cell<u64>,
    pub budget: &'b Budget,
}

#[derive(Debug)]
pub enum GaveUp {
    /// The method's allowance is used up. Another may still succeed.
    OutOfAllowance,
    Spent(Spent),
}

impl<'b> Effort<'b> {
    pub fn new(units: u64, budget: &'b Budget) -> Self {
        Effort { left: Cell::new(units), budget }
    }

    #[inline]
    pub fn spend(&self, units: usize) -> Result<(), GaveUp> {
        self.left.set(self.left.get().saturating_sub(units as u64));
        self.budget.poll().map_err(GaveUp::Spent)?;
        if self.left.get() == 0 { Err(GaveUp::OutOfAllowance) } else { Ok(()) }
    }

    pub fn left(&self) -> u64 {
        self.left.get()
    }

    /// Runs some work on at most `units` of this allowance. Running out gives `None`.
    pub fn lend<T>(
        &self,
        units: u64,
        work: impl FnOnce(&Effort) -> Result<Option<T>, GaveUp>,
    ) -> Result<Option<T>, Spent> {
        let lent = units.min(self.left());
        let part = Effort::new(lent, self.budget);
        let result = work(&part);
        self.left.set(self.left() - (lent - part.left()));
        result.or_else(|gave_up| if let GaveUp::Spent(spent) = gave_up { Err(spent) } else { Ok(None) })
    }
}

impl From<Spent> for GaveUp {
    fn from(spent: Spent) -> Self {
        GaveUp::Spent(spent)
    }
}
