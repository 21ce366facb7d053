//! CTL in the operators that a single run can witness: `EX[a]`, `EU` and `EG`.

use rustc_hash::{FxHashMap, FxHashSet};

use super::formula::{Atom, Formula, FormulaId, Formulas};

pub struct Existential {
    pub formulas: Formulas,
    /// It is about a state.
    pub root: FormulaId,
    /// Those with `[a]` outside every temporal operator, which only a position can make true or false.
    pub positional: FxHashSet<FormulaId>,
}

impl Existential {
    pub fn new(original: &Formulas, root: FormulaId) -> Existential {
        let (mut formulas, mut root) = existential(original, root);
        if positional(&formulas, root).contains(&root) {
            let never = formulas.add(Formula::Constant(false));
            let broken = formulas.not(root);
            let at_once = exists(&mut formulas, Formula::Until(never, broken));
            root = formulas.not(at_once);
        }
        Existential { positional: positional(&formulas, root), formulas, root }
    }
}

fn exists(formulas: &mut Formulas, path: Formula) -> FormulaId {
    let path = formulas.add(path);
    formulas.add(Formula::Exists(path))
}

/// The same formula with no temporal operators but `Possibly`, and `Exists` over `Until` or `Globally`.
fn existential(original: &Formulas, root: FormulaId) -> (Formulas, FormulaId) {
    use Formula::*;
    let mut formulas = Formulas::default();
    let mut new = FxHashMap::default();
    let always = formulas.add(Constant(true));
    for id in original.parts(root) {
        let f = &mut formulas;
        let rewritten = match original[id] {
            plain @ (Constant(_) | Atom(_)) => f.add(plain),
            Not(a) => f.not(new[&a]),
            And(a, b) => f.add(And(new[&a], new[&b])),
            Or(a, b) => f.add(Or(new[&a], new[&b])),
            Implies(a, b) => {
                let unless = f.not(new[&a]);
                f.add(Or(unless, new[&b]))
            }
            Possibly(event, a) => f.add(Possibly(new[&event], new[&a])),
            Necessarily(event, a) => {
                let broken = f.not(new[&a]);
                let broken = f.add(Possibly(new[&event], broken));
                f.not(broken)
            }
            quantified @ (Exists(path) | All(path)) => {
                // `A path` is `not E not path`, and the negation turns each operator into its dual.
                let is_some = quantified == Exists(path);
                let mut operand = |id: FormulaId| if is_some { new[&id] } else { f.not(new[&id]) };
                let operands: Vec<FormulaId> =
                    original[path].operands().into_iter().map(&mut operand).collect();
                let a = operands[0];
                let b = operands[operands.len() - 1];
                let some = match (original[path], is_some) {
                    (Next(_), _) => f.add(Possibly(always, a)),
                    (Finally(_), true) | (Globally(_), false) => exists(f, Until(always, a)),
                    (Finally(_), false) | (Globally(_), true) => exists(f, Globally(a)),
                    (Until(..), true) | (Release(..), false) => exists(f, Until(a, b)),
                    (WeakUntil(..), true) => weak_until(f, a, b),
                    (other, _) => {
                        let both = f.add(And(a, b));
                        if let WeakUntil(..) = other {
                            exists(f, Until(b, both))
                        } else {
                            weak_until(f, b, both)
                        }
                    }
                };
                if is_some { some } else { f.not(some) }
            }
            _ => continue,
        };
        new.insert(id, rewritten);
    }
    (formulas, new[&root])
}

/// `b` is mentioned in both halves, so that they are evaluated at the same level.
fn weak_until(formulas: &mut Formulas, a: FormulaId, b: FormulaId) -> FormulaId {
    let not_yet = formulas.not(b);
    let waiting = formulas.add(Formula::And(a, not_yet));
    let ends = exists(formulas, Formula::Until(a, b));
    let lasts = exists(formulas, Formula::Globally(waiting));
    formulas.add(Formula::Or(ends, lasts))
}

fn positional(formulas: &Formulas, root: FormulaId) -> FxHashSet<FormulaId> {
    let mut found = FxHashSet::default();
    for id in formulas.parts(root) {
        let is_inherited =
            formulas[id].is_boolean() && formulas[id].operands().iter().any(|a| found.contains(a));
        if is_inherited || matches!(formulas[id], Formula::Atom(Atom::Does(_))) {
            found.insert(id);
        }
    }
    found
}
