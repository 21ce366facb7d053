//! Formulas of all the logics, in one arena in which equal formulas have equal ids.

use std::ops::Index;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::{SmallVec, smallvec};

use super::data::{BinderId, CallId, ConditionId};

id!(
    /// Operands have smaller ids than their operators.
    FormulaId
);
id!(
    /// A set of events that a property names.
    SetId
);
id!(
    /// A named state of a component, with a condition on its arguments.
    PlaceId
);
id!(VariableId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    /// `[a]`
    Does(SetId),
    /// `e(a)`
    Offers(SetId),
    /// `e(not a)`
    OffersOther(SetId),
    Deadlock,
    At(PlaceId),
}

/// `{20 tock}`
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Deadline {
    pub count: u64,
    pub ticks: SetId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    Constant(bool),
    Atom(Atom),
    Not(FormulaId),
    And(FormulaId, FormulaId),
    Or(FormulaId, FormulaId),
    Implies(FormulaId, FormulaId),

    Next(FormulaId),
    Finally(FormulaId),
    Globally(FormulaId),
    Until(FormulaId, FormulaId),
    WeakUntil(FormulaId, FormulaId),
    Release(FormulaId, FormulaId),
    Within(Deadline, FormulaId),
    Throughout(Deadline, FormulaId),

    // CTL. The operand is one of LTL's operators without a deadline.
    Exists(FormulaId),
    All(FormulaId),

    /// `<steps> then`. In CTL, which writes `EX[a] then`, the steps are one atom.
    Possibly(FormulaId, FormulaId),
    /// `[steps] then`
    Necessarily(FormulaId, FormulaId),
    Least(VariableId, FormulaId),
    Greatest(VariableId, FormulaId),
    Variable(VariableId),

    // Data. The first three may also be about events.
    Condition(ConditionId),
    ForAll(BinderId, FormulaId),
    ForSome(BinderId, FormulaId),
    /// Of a fixpoint with parameters, or of its variable.
    Call(CallId, FormulaId),

    // Regular formulas, over Boolean combinations of `Atom::Does`.
    Sequence(FormulaId, FormulaId),
    Choice(FormulaId, FormulaId),
    Star(FormulaId),
    Plus(FormulaId),
}

impl Formula {
    pub fn operands(self) -> SmallVec<[FormulaId; 2]> {
        use Formula::*;
        match self {
            Constant(_) | Atom(_) | Variable(_) | Condition(_) => smallvec![],
            ForAll(_, a) | ForSome(_, a) | Call(_, a) => smallvec![a],
            Not(a) | Next(a) | Finally(a) | Globally(a) | Exists(a) | All(a) | Star(a) | Plus(a) => {
                smallvec![a]
            }
            Within(_, a) | Throughout(_, a) | Least(_, a) | Greatest(_, a) => smallvec![a],
            And(a, b) | Or(a, b) | Implies(a, b) | Until(a, b) | WeakUntil(a, b) | Release(a, b) => {
                smallvec![a, b]
            }
            Possibly(a, b) | Necessarily(a, b) | Sequence(a, b) | Choice(a, b) => smallvec![a, b],
        }
    }

    pub fn is_boolean(self) -> bool {
        matches!(self, Formula::Not(_) | Formula::And(..) | Formula::Or(..) | Formula::Implies(..))
    }

    /// The value of a constant or a Boolean operator, from those of its operands.
    pub fn combine(self, value: impl Fn(FormulaId) -> bool) -> Option<bool> {
        Some(match self {
            Formula::Constant(constant) => constant,
            Formula::Not(a) => !value(a),
            Formula::And(a, b) => value(a) && value(b),
            Formula::Or(a, b) => value(a) || value(b),
            Formula::Implies(a, b) => !value(a) || value(b),
            _ => return None,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Formulas(IndexSet<Formula, FxBuildHasher>);

impl Formulas {
    pub fn add(&mut self, formula: Formula) -> FormulaId {
        FormulaId::new(self.0.insert_full(formula).0)
    }

    pub fn not(&mut self, formula: FormulaId) -> FormulaId {
        match self[formula] {
            Formula::Not(inner) => inner,
            _ => self.add(Formula::Not(formula)),
        }
    }

    /// Those in the formula. The ticks of a deadline are not among them.
    pub fn atoms(&self, root: FormulaId) -> impl Iterator<Item = Atom> {
        self.parts(root)
            .into_iter()
            .filter_map(|id| if let Formula::Atom(atom) = self[id] { Some(atom) } else { None })
    }

    /// The formula and all that are in it, operands first.
    pub fn parts(&self, root: FormulaId) -> Vec<FormulaId> {
        let mut is_part = vec![false; root.index() + 1];
        is_part[root.index()] = true;
        for id in (0..=root.0).rev().map(FormulaId) {
            if is_part[id.index()] {
                for operand in &self[id].operands() {
                    is_part[operand.index()] = true;
                }
            }
        }
        (0..=root.0).map(FormulaId).filter(|id| is_part[id.index()]).collect()
    }
}

impl Index<FormulaId> for Formulas {
    type Output = Formula;

    fn index(&self, id: FormulaId) -> &Formula {
        &self.0[id.index()]
    }
}
