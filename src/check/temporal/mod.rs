//! Temporal properties and time bounds.

use super::{Checker, Doubt, Outcome};
use crate::budget::Budget;
use crate::cspm::program::ExprId;

impl Checker<'_> {
    pub fn bounds(&self, _process: ExprId, _events: [ExprId; 3], _budget: &Budget) -> Outcome {
        Doubt::Unproved("bounds are not available yet".to_owned()).into()
    }
}
