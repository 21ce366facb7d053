//! Warnings about properties that hold for a reason which their author is unlikely to have meant.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::formula::{Atom, Formula, FormulaId, Formulas};
use super::{Logic, Property};

pub const UNFINISHED_VACUITY: &str = "the search for triggers that never happen did not finish";

/// Where a formula stands in a property.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Context {
    is_positive: bool,
    /// Beneath Boolean operators only.
    is_initial: bool,
}

impl Property {
    /// For a property that holds. Each trigger costs one more check.
    pub fn warn<E>(
        &self,
        warnings: &mut Vec<String>,
        mut holds: impl FnMut(&Formulas, FormulaId) -> Result<bool, E>,
    ) -> Result<(), E> {
        let mut formulas = self.formulas.clone();
        for (trigger, is_initial) in self.conditions() {
            let [never, any] = [false, true].map(|value| formulas.add(Formula::Constant(value)));
            let (absent, shown) = match self.logic {
                Logic::Mu => (formulas.add(Formula::Necessarily(trigger, never)), self.show_steps(trigger)),
                _ => (formulas.not(trigger), self.show(trigger)),
            };
            let always = formulas.add(Formula::Globally(absent));
            let many = formulas.add(Formula::Star(any));
            let claim = match self.logic {
                _ if is_initial => absent,
                Logic::Ltl => always,
                Logic::Ctl => formulas.add(Formula::All(always)),
                Logic::Mu => formulas.add(Formula::Necessarily(many, absent)),
            };
            if holds(&formulas, claim)? {
                let when = if is_initial { " at the start" } else { "" };
                warnings
                    .push(format!("`{shown}` never happens{when}, so what depends on it holds vacuously"));
            }
        }
        Ok(())
    }

    /// The antecedents and boxes that the property asserts, each with whether it is about the initial state.
    fn conditions(&self) -> IndexSet<(FormulaId, bool)> {
        let mut found = IndexSet::new();
        let mut seen = FxHashSet::default();
        let mut pending = vec![(self.root, Context { is_positive: true, is_initial: true })];
        while let Some((id, context)) = pending.pop() {
            let formula = self.formulas[id];
            if !seen.insert((id, context)) {
                continue;
            }
            match (formula, self.logic) {
                _ if !context.is_positive => {}
                (Formula::Implies(trigger, _), Logic::Ltl | Logic::Ctl) => {
                    _ = found.insert((trigger, context.is_initial))
                }
                (Formula::Necessarily(event, _), Logic::Ctl) => _ = found.insert((event, context.is_initial)),
                (Formula::Necessarily(steps, then), _) if self.formulas[then] != Formula::Constant(false) => {
                    found.insert((steps, context.is_initial));
                }
                _ => {}
            }
            for (position, operand) in formula.operands().into_iter().enumerate().rev() {
                let flips = position == 0 && matches!(formula, Formula::Not(_) | Formula::Implies(..));
                let is_initial = context.is_initial && formula.is_boolean();
                pending.push((operand, Context { is_positive: context.is_positive != flips, is_initial }));
            }
        }
        found.extend(self.triggers.iter().map(|&trigger| (trigger, false)));
        found
    }

    /// The branching logics look at states just after events, so they can miss what a hidden step brings about.
    /// `is_missed` says whether one makes an atom true.
    pub fn blind_spots<E>(
        &self,
        mut is_missed: impl FnMut(Atom) -> Result<bool, E>,
    ) -> Result<Vec<String>, E> {
        let mut warnings = Vec::new();
        for id in self.formulas.parts(self.root).into_iter().filter(|_| self.logic != Logic::Ltl) {
            if let Formula::Atom(atom @ Atom::At(_)) = self.formulas[id]
                && is_missed(atom)?
            {
                warnings.push(format!(
                    "a hidden step can make `{}` true, and this logic sees a state only just after an event; LTL sees it before the next",
                    self.show(id)
                ));
            }
        }
        Ok(warnings)
    }
}
