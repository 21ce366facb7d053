//! Warnings about properties that hold for a reason which their author is unlikely to have meant.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::check_formula;
use super::kripke::Kripke;
use super::overlay::Step;
use crate::logic::formula::{Atom, Formula, FormulaId};
use crate::logic::{Logic, Property};
use crate::process::Halt;

/// Where a formula stands in a property.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Context {
    is_positive: bool,
    /// Beneath Boolean operators only.
    is_initial: bool,
}

impl Property {
    /// For a property that holds. Each trigger costs one more check.
    pub(super) fn warn(&self, kripke: &mut Kripke, warnings: &mut Vec<String>) -> Result<(), Halt> {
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
            if check_formula(self.logic, &formulas, claim, kripke)?.holds && kripke.fault().is_none() {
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
    pub(super) fn blind_spots(&self, kripke: &Kripke) -> Vec<String> {
        let is_missed = |atom: Atom| {
            let holds = |state| kripke.holds(atom, state, Step::Pass);
            kripke.states().any(|state| {
                let mut hidden = kripke.row(state).iter().take_while(|transition| transition.is_hidden());
                hidden.any(|transition| holds(transition.target) && !holds(state))
            })
        };
        let is_blind = |id: &FormulaId| match (self.formulas[*id], self.logic) {
            (Formula::Atom(atom @ Atom::At(_)), Logic::Ctl | Logic::Mu) => is_missed(atom),

            _ => false,
        };
        let warn = |id| {
            format!(
                "a hidden step can make `{}` true, and this logic sees a state only just after an event; LTL sees it before the next",
                self.show(id)
            )
        };
        self.formulas.parts(self.root).into_iter().filter(is_blind).map(warn).collect()
    }
}
