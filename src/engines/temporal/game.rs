//! The modal mu-calculus, as a parity game between a prover and a refuter on pairs of a state and a claim. Unlike
//! iteration, its time does not grow with the depth of the graph.
//!
//! A modality takes hidden steps and then one event. It is thus a fixpoint of its own, inside all others.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Answer;
use super::kripke::{Kripke, Run, Transition};
use super::overlay::{LinkId, NodeId, Step};
use super::parity::{Game, Player, Solution};
use crate::budget::Spent;
use crate::logic::formula::{Atom, Formula, FormulaId, Formulas, VariableId};
use crate::lts::{Lts, StateId};
use crate::stack::deeper;

id!(ClaimId);

/// A formula without negations. A variable is the claim of its fixpoint.
#[derive(Clone, Copy)]
enum Claim {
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
}

const PROVED: ClaimId = ClaimId(0);
const REFUTED: ClaimId = ClaimId(1);
/// The priorities below this one are those of modalities.
const FIRST_FIXPOINT: u32 = 2;

struct Lowering<'a> {
    formulas: &'a Formulas,
    claims: Vec<Claim>,
    /// Innermost last.
    bound: Vec<(VariableId, ClaimId)>,
}

/// The least priority from `least` up on which the player wins.
fn priority_for(player: Player, least: u32) -> u32 {
    least + u32::from(Player::favoured_by(least) != player)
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

pub(super) fn matches(
    formulas: &Formulas,
    action: FormulaId,
    kripke: &Kripke,
    transition: Transition,
) -> bool {
    match formulas[action] {
        Formula::Atom(Atom::Does(set)) => kripke.is_in(transition, set),
        other => other.combine(|a| deeper(|| matches(formulas, a, kripke, transition))) == Some(true),
    }
}

pub(super) fn check(formulas: &Formulas, root: FormulaId, kripke: &Kripke) -> Result<Answer, Spent> {
    let ends = [Player::Prover, Player::Refuter].map(Claim::Won);
    let mut lowering = Lowering { formulas, claims: ends.into(), bound: Vec::new() };
    let root = lowering.lower(root, true);
    let (game, start) = game(formulas, &lowering.claims, root, kripke)?;
    let solution = game.solve(kripke.budget)?;
    let holds = solution.winners[start.index()] == Player::Prover;
    let run = play(&game, &solution, start, kripke);
    Ok(Answer { holds, run: (!holds || !run.steps.is_empty()).then_some(run) })
}

/// Its first two nodes are the ends [`PROVED`] and [`REFUTED`].
fn game(
    formulas: &Formulas,
    claims: &[Claim],
    root: ClaimId,
    kripke: &Kripke,
) -> Result<(Game, NodeId), Spent> {
    let mut pairs = IndexSet::<_, FxBuildHasher>::from_iter([PROVED, REFUTED].map(|end| (Lts::INITIAL, end)));
    let number = |pairs: &mut IndexSet<_, _>, state: StateId, claim: ClaimId| match claims[claim.index()] {
        Claim::Won(_) => NodeId(claim.0),
        Claim::Atom(atom, value) => NodeId(u32::from(kripke.holds(atom, state, Step::Pass) != value)),
        _ => NodeId::new(pairs.insert_full((state, claim)).0),
    };
    let mut game = Game::default();
    let start = number(&mut pairs, Lts::INITIAL, root);
    let mut moves = Vec::new();
    while let Some(&(state, id)) = pairs.get_index(game.overlay.node_count()) {
        kripke.budget.poll()?;
        let (owner, priority) = match claims[id.index()] {
            Claim::Won(player) => {
                moves.push((Step::Pass, state, id));
                (player, priority_for(player, 0))
            }
            Claim::Atom(..) => unreachable!("an atom is one of the ends"),
            Claim::Choice(player, sides) => {
                moves.extend(sides.map(|side| (Step::Pass, state, side)));
                (player, 0)
            }
            Claim::Fixpoint { priority, body } => {
                moves.push((Step::Pass, state, body));
                (Player::Prover, priority)
            }
            Claim::Stops(chooser) => {
                let hidden = kripke.ids(state).zip(kripke.row(state)).filter(|entry| entry.1.is_hidden());
                moves.extend(hidden.map(|(number, transition)| (Step::Take(number), transition.target, id)));
                let end = if kripke.row(state).is_empty() == (chooser == Player::Prover) {
                    PROVED
                } else {
                    REFUTED
                };
                moves.extend(moves.is_empty().then_some((Step::Pass, state, end)));
                (chooser, priority_for(chooser.other(), 0))
            }
            Claim::Step { chooser, action, then } => {
                for (number, &transition) in kripke.ids(state).zip(kripke.row(state)) {
                    if transition.is_hidden() || matches(formulas, action, kripke, transition) {
                        let next = if transition.is_hidden() { id } else { then };
                        moves.push((Step::Take(number), transition.target, next));
                    }
                }
                let stuck = if chooser == Player::Prover { REFUTED } else { PROVED };
                moves.extend(moves.is_empty().then_some((Step::Pass, state, stuck)));
                (chooser, priority_for(chooser.other(), 0))
            }
        };
        let node = game.overlay.add_node(state);
        game.owners.push(owner);
        game.priorities.push(priority);
        for (step, state, claim) in moves.drain(..) {
            game.overlay.add_link(node, step, number(&mut pairs, state, claim))?;
        }
    }
    Ok((game, start))
}

/// Follows the winner's strategy until the loser has a real choice, since one run cannot show every answer.
fn play(game: &Game, solution: &Solution, mut node: NodeId, kripke: &Kripke) -> Run {
    let overlay = &game.overlay;
    let winner = solution.winners[node.index()];
    let ends = |link: LinkId| overlay[link].step == Step::Pass && overlay.target(link).0 <= REFUTED.0;
    let is_futile =
        |link: LinkId| overlay[link].step == Step::Pass && overlay.links(overlay.target(link)).all(ends);
    let mut run = Run::default();
    let mut seen = FxHashMap::default();
    loop {
        if let Some(start) = seen.insert(node, run.steps.len()) {
            return Run { loop_start: (start < run.steps.len()).then_some(start), ..run };
        }
        let mut choices = overlay.links(node).filter(|&link| !is_futile(link));
        let link = match (choices.next(), choices.next()) {
            _ if game.owners[node.index()] == winner => solution.strategy[node.index()],
            (Some(only), None) => only,
            _ => return run,
        };
        run.steps.extend(kripke.taken(&[overlay[link].step]));
        node = overlay.target(link);
    }
}
