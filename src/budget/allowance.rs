//! A share of work for a method that may be given up, or taken up again later. Work is counted, not timed, so
//! that every run gives the same answer.

use std::cell::Cell;

use super::{Budget, Spent};

/// One unit is about one transition looked at.
pub struct Allowance {
    left: Cell<u64>,
    pub budget: Budget,
}

#[derive(Debug)]
pub enum GaveUp<E = Spent> {
    /// Another method may still succeed, or this one with more.
    OutOfAllowance,
    Halted(E),
}

impl Allowance {
    pub fn new(units: u64, budget: &Budget) -> Self {
        Allowance { left: Cell::new(units), budget: budget.clone() }
    }

    pub fn unlimited(budget: &Budget) -> Self {
        Allowance::new(u64::MAX, budget)
    }

    pub fn is_unlimited(&self) -> bool {
        self.left() > u64::MAX / 2
    }

    pub fn left(&self) -> u64 {
        self.left.get()
    }

    pub fn grant(&self, units: u64) {
        self.left.set(self.left().saturating_add(units));
    }

    /// For work that has been done. Says whether anything is left.
    #[inline]
    pub fn charge(&self, units: u64) -> bool {
        self.left.set(self.left().saturating_sub(units));
        self.left() > 0
    }

    /// The same, and it polls the budget.
    #[inline]
    pub fn spend(&self, units: usize) -> Result<(), GaveUp> {
        let has_more = self.charge(units as u64);
        self.budget.poll()?;
        if has_more { Ok(()) } else { Err(GaveUp::OutOfAllowance) }
    }

    /// For work that is yet to be done. It takes nothing unless there is enough.
    #[inline]
    pub fn take(&self, units: u64) -> bool {
        let is_enough = units <= self.left();
        if is_enough {
            self.charge(units);
        }
        is_enough
    }

    /// Runs some work on at most `units` of this allowance. Running out gives `None`.
    pub fn lend<T>(
        &self,
        units: u64,
        work: impl FnOnce(&Allowance) -> Result<Option<T>, GaveUp>,
    ) -> Result<Option<T>, Spent> {
        let lent = units.min(self.left());
        let part = Allowance::new(lent, &self.budget);
        let result = work(&part);
        self.charge(lent - part.left());
        match result {
            Ok(found) => Ok(found),
            Err(GaveUp::OutOfAllowance) => Ok(None),
            Err(GaveUp::Halted(spent)) => Err(spent),
        }
    }
}

impl<E> GaveUp<E> {
    /// For work whose allowance was unlimited.
    pub fn into_halt(self) -> E {
        match self {
            GaveUp::Halted(halt) => halt,
            GaveUp::OutOfAllowance => unreachable!("an unlimited allowance does not run out"),
        }
    }
}

impl<E: From<Spent>> From<Spent> for GaveUp<E> {
    fn from(spent: Spent) -> Self {
        GaveUp::Halted(spent.into())
    }
}
