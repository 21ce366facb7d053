//! A formula of the mu-calculus as the claims of a game, without negations or regular formulas.
//!
//! A modality takes hidden steps and then one event. It is thus a fixpoint of its own, inside all others.

use super::parity::Player;
use crate::logic::data::{BinderId, CallId, ConditionId};
use crate::logic::formula::{Atom, Formula, FormulaId, Formulas, VariableId};
use crate::stack::deeper;

id!(ClaimId);

/// A formula without negations. A variable is the claim of its fixpoint.
#[derive(Clone, Copy)]
pub enum Claim {
    Won(Player),
    Atom(Atom, bool),
    Choice(Player, [ClaimId; 2]),
    Step {
        chooser: Player,
        action: FormulaId,
        then: ClaimId,
    },
    /// The player can reach a deadlock by hidden steps. Nothing idles here, so it would otherwise go unseen.
    Stops(Player),
    Fixpoint {
        priority: u32,
        body: ClaimId,
    },
    Condition(ConditionId, bool),
    /// The player picks a value.
    Quantified(Player, BinderId, ClaimId),
    /// Of a fixpoint.
    Call(CallId, ClaimId),
}

pub const PROVED: ClaimId = ClaimId(0);
pub const REFUTED: ClaimId = ClaimId(1);
/// The priorities below this one are those of modalities.
const FIRST_FIXPOINT: u32 = 2;

struct Lowering<'a> {
    formulas: &'a Formulas,
    claims: Vec<Claim>,
    /// Innermost last.
    bound: Vec<(VariableId, ClaimId)>,
}

/// The least priority from `least` up on which the player wins.
pub fn priority_for(player: Player, least: u32) -> u32 {
    least + u32::from(Player::favoured_by(least) != player)
}

/// All the claims, and that of the whole formula.
pub fn lower(formulas: &Formulas, root: FormulaId) -> (Vec<Claim>, ClaimId) {
    let ends = [Player::Prover, Player::Refuter].map(Claim::Won);
    let mut lowering = Lowering { formulas, claims: ends.into(), bound: Vec::new() };
    let root = lowering.lower(root, true);
    (lowering.claims, root)
}

impl Lowering<'_> {
    fn add(&mut self, claim: Claim) -> ClaimId {
        self.claims.push(claim);
        ClaimId::new(self.claims.len() - 1)
    }

    /// The claim that the formula has this value.
    fn lower(&mut self, id: FormulaId, value: bool) -> ClaimId {
        let some = if value { Player::Prover } else { Player::Refuter };
        let formula = self.formulas[id];
        deeper(|| match formula {
            Formula::Constant(constant) => [REFUTED, PROVED][usize::from(constant == value)],
            Formula::Atom(Atom::Deadlock) => self.add(Claim::Stops(some)),
            Formula::Atom(atom) => self.add(Claim::Atom(atom, value)),
            Formula::Not(a) => self.lower(a, !value),
            Formula::And(a, b) | Formula::Or(a, b) | Formula::Implies(a, b) => {
                let sides =
                    [self.lower(a, value != (formula == Formula::Implies(a, b))), self.lower(b, value)];
                self.add(Claim::Choice(
                    if formula == Formula::And(a, b) { some.other() } else { some },
                    sides,
                ))
            }
            Formula::Possibly(steps, a) | Formula::Necessarily(steps, a) => {
                let then = self.lower(a, value);
                self.regular(
                    steps,
                    if formula == Formula::Possibly(steps, a) { some } else { some.other() },
                    then,
                )
            }
            Formula::Least(variable, a) | Formula::Greatest(variable, a) => {
                let own = self.add(Claim::Won(some));
                self.bound.push((variable, own));
                let body = self.lower(a, value);
                self.bound.pop();
                let inner = self.claims[own.index()..].iter().map(|claim| match *claim {
                    Claim::Fixpoint { priority, .. } => priority,
                    _ => FIRST_FIXPOINT,
                });
                let winner = if formula == Formula::Greatest(variable, a) { some } else { some.other() };
                let priority = priority_for(winner, inner.max().unwrap_or(FIRST_FIXPOINT));
                self.claims[own.index()] = Claim::Fixpoint { priority, body };
                own
            }
            Formula::Variable(variable) => {
                self.bound.iter().rfind(|entry| entry.0 == variable).expect("the parser checks binding").1
            }
            Formula::Condition(condition) => self.add(Claim::Condition(condition, value)),
            Formula::ForAll(binder, a) | Formula::ForSome(binder, a) => {
                let chooser = if formula == Formula::ForSome(binder, a) { some } else { some.other() };
                let body = self.lower(a, value);
                self.add(Claim::Quantified(chooser, binder, body))
            }
            Formula::Call(call, a) => {
                let fixpoint = self.lower(a, value);
                self.add(Claim::Call(call, fixpoint))
            }
            _ => unreachable!("the parser allows only the mu-calculus here"),
        })
    }

    fn regular(&mut self, steps: FormulaId, chooser: Player, then: ClaimId) -> ClaimId {
        let formula = self.formulas[steps];
        deeper(|| match formula {
            Formula::Sequence(a, b) => {
                let second = self.regular(b, chooser, then);
                self.regular(a, chooser, second)
            }
            Formula::Choice(a, b) => {
                let sides = [a, b].map(|side| self.regular(side, chooser, then));
                self.add(Claim::Choice(chooser, sides))
            }
            Formula::Star(a) | Formula::Plus(a) => {
                let own = self.add(Claim::Won(chooser));
                let again = self.regular(a, chooser, own);
                let body = self.add(Claim::Choice(chooser, [then, again]));
                // A play that leaves the repetition comes back only through a named fixpoint, which outranks it.
                let priority = priority_for(chooser.other(), FIRST_FIXPOINT);
                self.claims[own.index()] = Claim::Fixpoint { priority, body };
                if formula == Formula::Star(a) { own } else { again }
            }
            _ => self.add(Claim::Step { chooser, action: steps, then }),
        })
    }
}
