//! The modal mu-calculus, as a parity game between a prover and a refuter on a state, a claim and the values of its
//! variables. Unlike iteration, its time does not grow with the depth of the graph, and only values that the process
//! leads to are met.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Answer;
use super::claims::{self, Claim, ClaimId, PROVED, REFUTED, priority_for};
use super::kripke::{Kripke, Run, Transition};
use super::overlay::{LinkId, NodeId, Step};
use super::parity::{Game, Player, Solution};
use super::valuations::{ValuationId, Valuations};
use crate::cspm::program::Temporal;
use crate::logic::formula::{Atom, Formula, FormulaId, Formulas};
use crate::lts::{Lts, StateId};
use crate::process::Halt;
use crate::session::Session;
use crate::stack::deeper;

/// The nodes for each state in the first part of a game that may be infinite, and how fast the parts grow.
const FIRST_PART: usize = 64;
const GROWTH: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Position {
    state: StateId,
    claim: ClaimId,
    valuation: ValuationId,
}

struct Arena<'a, 'k, 's> {
    formulas: &'a Formulas,
    claims: &'a [Claim],
    kripke: &'a Kripke<'k>,
    /// If the formula has data.
    valuations: Option<Valuations<'a, 's>>,
    /// The first two are the ends [`PROVED`] and [`REFUTED`].
    positions: IndexSet<Position, FxBuildHasher>,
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

pub(super) fn check(formulas: &Formulas, root: FormulaId, kripke: &Kripke) -> Result<Answer, Halt> {
    let (claims, root) = claims::lower(formulas, root);
    let mut arena =
        Arena { formulas, claims: &claims, kripke, valuations: None, positions: IndexSet::default() };
    let (game, start) = arena.game(root, usize::MAX, PROVED)?;
    Ok(play(&game, &game.solve(kripke.budget)?, start, kripke).0)
}

/// Also gives the values of the variables where its run ends.
///
/// Parameters can make the game infinite. A player who wins a part of it, although the other is given all that lies
/// beyond, wins the whole.
pub(super) fn check_with_data(
    temporal: &Temporal,
    session: &Session,
    kripke: &Kripke,
) -> Result<(Answer, String), Halt> {
    let formulas = &temporal.property.formulas;
    let (claims, root) = claims::lower(formulas, temporal.property.root);
    let valuations = Some(Valuations::new(session, temporal, &claims));
    let mut arena = Arena { formulas, claims: &claims, kripke, valuations, positions: IndexSet::default() };
    let mut limit =
        if temporal.arguments.is_empty() { usize::MAX } else { FIRST_PART * kripke.state_count() };
    loop {
        for (beyond, proves) in [(PROVED, false), (REFUTED, true)] {
            let (game, start) = arena.game(root, limit, beyond)?;
            let (answer, last) = play(&game, &game.solve(kripke.budget)?, start, kripke);
            if arena.positions.len() <= limit || answer.holds == proves {
                let valuation = arena.positions[last.index()].valuation;
                return Ok((answer, arena.data().show(valuation)));
            }
        }
        limit = limit.saturating_mul(GROWTH);
    }
}

fn end(is_proved: bool) -> ClaimId {
    if is_proved { PROVED } else { REFUTED }
}

impl<'a, 's> Arena<'a, '_, 's> {
    fn data(&mut self) -> &mut Valuations<'a, 's> {
        self.valuations.as_mut().expect("the formula has data")
    }

    fn matches(
        &mut self,
        action: FormulaId,
        valuation: ValuationId,
        transition: Transition,
    ) -> Result<bool, Halt> {
        if self.valuations.is_none() {
            return Ok(matches(self.formulas, action, self.kripke, transition));
        }
        let formula = self.formulas[action];
        deeper(|| {
            Ok(match formula {
                Formula::Atom(Atom::Does(set)) => {
                    let is_in = self.data().contains(set, valuation, transition.event)?;
                    is_in.unwrap_or_else(|| self.kripke.is_in(transition, set))
                }
                Formula::Condition(condition) => self.data().holds(condition, valuation)?,
                Formula::Not(a) => !self.matches(a, valuation, transition)?,
                Formula::And(a, b) => {
                    self.matches(a, valuation, transition)? && self.matches(b, valuation, transition)?
                }
                Formula::Or(a, b) => {
                    self.matches(a, valuation, transition)? || self.matches(b, valuation, transition)?
                }
                Formula::Implies(a, b) => {
                    !self.matches(a, valuation, transition)? || self.matches(b, valuation, transition)?
                }
                Formula::ForAll(binder, a) | Formula::ForSome(binder, a) => {
                    let is_some = formula == Formula::ForSome(binder, a);
                    for &choice in self.data().choices(binder, valuation)?.iter() {
                        self.kripke.budget.poll()?;
                        if self.matches(a, choice, transition)? == is_some {
                            return Ok(is_some);
                        }
                    }
                    !is_some
                }
                _ => formula == Formula::Constant(true),
            })
        })
    }

    /// Whether the claim holds, if that can be seen without a step. A guard must spare what it guards, which may be an
    /// error, or a call with ever larger arguments.
    fn at_once(&mut self, Position { state, claim, valuation }: Position) -> Result<Option<bool>, Halt> {
        Ok(match self.claims[claim.index()] {
            Claim::Won(player) => Some(player == Player::Prover),
            Claim::Atom(atom, value) => Some(self.kripke.holds(atom, state, Step::Pass) == value),
            _ if self.valuations.is_none() => None,
            Claim::Condition(condition, value) => Some(self.data().holds(condition, valuation)? == value),
            Claim::Choice(player, [a, b]) => {
                let win = Some(player == Player::Prover);
                let first = deeper(|| self.at_once(Position { state, claim: a, valuation }))?;
                if first == win {
                    return Ok(win);
                }
                let second = deeper(|| self.at_once(Position { state, claim: b, valuation }))?;
                second.filter(|_| second == win || first.is_some())
            }
            // Of the many values of a quantifier, few have an event that is possible.
            Claim::Step { chooser, action, .. } => {
                for &transition in self.kripke.row(state) {
                    if transition.is_hidden() || self.matches(action, valuation, transition)? {
                        return Ok(None);
                    }
                }
                Some(chooser != Player::Prover)
            }
            _ => None,
        })
    }

    fn number(&mut self, mut position: Position) -> Result<NodeId, Halt> {
        if let Some(holds) = self.at_once(position)? {
            return Ok(NodeId(end(holds).0));
        }
        if let Claim::Call(call, fixpoint) = self.claims[position.claim.index()] {
            position.valuation = self.data().call(call, position.valuation)?;
            position.claim = fixpoint;
        }
        if let Some(valuations) = &mut self.valuations {
            position.valuation = valuations.narrow(position.claim, position.valuation);
        }
        Ok(NodeId::new(self.positions.insert_full(position).0))
    }

    /// Gives the position's owner and priority. It may have no moves, and then its owner has lost.
    fn moves(
        &mut self,
        position: Position,
        moves: &mut Vec<(Step, Position)>,
    ) -> Result<(Player, u32), Halt> {
        let Position { state, claim: own, valuation } = position;
        let kripke = self.kripke;
        let pass = |claim| (Step::Pass, Position { claim, ..position });
        let transitions = || kripke.ids(state).zip(kripke.row(state));
        Ok(match self.claims[own.index()] {
            Claim::Won(player) => {
                moves.push(pass(own));
                (player, priority_for(player, 0))
            }
            Claim::Atom(..) | Claim::Condition(..) | Claim::Call(..) => {
                unreachable!("such a claim gets no node")
            }
            Claim::Choice(player, sides) => {
                moves.extend(sides.map(pass));
                (player, 0)
            }
            Claim::Quantified(player, binder, claim) => {
                let choices = self.data().choices(binder, valuation)?;
                moves.extend(
                    choices.iter().map(|&valuation| (Step::Pass, Position { state, claim, valuation })),
                );
                (player, 0)
            }
            Claim::Fixpoint { priority, body } => {
                moves.push(pass(body));
                (Player::Prover, priority)
            }
            Claim::Stops(chooser) => {
                for (number, transition) in transitions().filter(|entry| entry.1.is_hidden()) {
                    moves.push((Step::Take(number), Position { state: transition.target, ..position }));
                }
                moves.extend(kripke.row(state).is_empty().then(|| pass(end(chooser == Player::Prover))));
                (chooser, priority_for(chooser.other(), 0))
            }
            Claim::Step { chooser, action, then } => {
                for (number, &transition) in transitions() {
                    if transition.is_hidden() || self.matches(action, valuation, transition)? {
                        let claim = if transition.is_hidden() { own } else { then };
                        moves.push((
                            Step::Take(number),
                            Position { state: transition.target, claim, valuation },
                        ));
                    }
                }
                (chooser, priority_for(chooser.other(), 0))
            }
        })
    }

    /// With the node at which it starts. The nodes from `limit` on only lead to the end `beyond`.
    fn game(&mut self, root: ClaimId, limit: usize, beyond: ClaimId) -> Result<(Game, NodeId), Halt> {
        let initial = |claim| Position { state: Lts::INITIAL, claim, valuation: ValuationId::EMPTY };
        self.positions = IndexSet::from_iter([PROVED, REFUTED].map(initial));
        let mut game = Game::default();
        let start = self.number(initial(root))?;
        let mut moves = Vec::new();
        while let Some(&position) = self.positions.get_index(game.overlay.node_count()) {
            self.kripke.budget.poll()?;
            let node = game.overlay.add_node(position.state);
            let (owner, priority) = match node.index() < limit {
                true => self.moves(position, &mut moves)?,
                false => (if beyond == PROVED { Player::Refuter } else { Player::Prover }, 0),
            };
            game.owners.push(owner);
            game.priorities.push(priority);
            let lost = NodeId(end(owner != Player::Prover).0);
            let mut has_link = false;
            for (step, target) in moves.drain(..) {
                let target = self.number(target)?;
                if step != Step::Pass || target != lost {
                    game.overlay.add_link(node, step, target)?;
                    has_link = true;
                }
            }
            if !has_link {
                game.overlay.add_link(node, Step::Pass, lost)?;
            }
            if self.valuations.is_some() {
                self.kripke.budget.count_states(self.positions.len() as u64)?;
            }
        }
        Ok((game, start))
    }
}

/// Follows the winner's strategy until the loser has a real choice, since one run cannot show every answer. Also gives
/// the last node on the way that is no end.
fn play(game: &Game, solution: &Solution, mut node: NodeId, kripke: &Kripke) -> (Answer, NodeId) {
    let overlay = &game.overlay;
    let winner = solution.winners[node.index()];
    let ends = |link: LinkId| overlay[link].step == Step::Pass && overlay.target(link).0 <= REFUTED.0;
    let is_futile =
        |link: LinkId| overlay[link].step == Step::Pass && overlay.links(overlay.target(link)).all(ends);
    let mut run = Run::default();
    let mut seen = FxHashMap::default();
    let mut last = node;
    loop {
        if let Some(start) = seen.insert(node, run.steps.len()) {
            run.loop_start = (start < run.steps.len()).then_some(start);
            break;
        }
        if node.0 > REFUTED.0 {
            last = node;
        }
        let mut choices = overlay.links(node).filter(|&link| !is_futile(link));
        let link = match (choices.next(), choices.next()) {
            _ if game.owners[node.index()] == winner => solution.strategy[node.index()],
            (Some(only), None) => only,
            _ => break,
        };
        run.steps.extend(kripke.taken(&[overlay[link].step]));
        node = overlay.target(link);
    }
    let holds = winner == Player::Prover;
    (Answer { holds, run: (!holds || !run.steps.is_empty()).then_some(run) }, last)
}
