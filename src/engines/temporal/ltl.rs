//! LTL on the fly: a fair cycle in the product of the system with the tableau of the negation.
//!
//! The product grows in rounds that double, and is searched for cycles after each. Half of a round is breadth
//! first, which keeps counterexamples short, and half is depth first, which closes long cycles early.
//!
//! If the product takes in all of a large system, most of the work goes to exploring that in bulk instead, after which
//! `dense` decides.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::cycles::{self, Link, Regions, Runs};
use super::dense::{self, Outcome};
use super::kripke::{Kripke, Run};
use super::overlay::{NodeId, Overlay, Step};
use crate::budget::{Allowance, Budget, GaveUp, Spent};
use crate::logic::formula::{FormulaId, Formulas};
use crate::logic::tableau::{GoalId, GoalsId, Tableau};
use crate::lts::{Lts, StateId};
use crate::process::Halt;

/// The nodes that each half of the first round expands.
const FIRST_ROUND: usize = if cfg!(test) { 2 } else { 1 << 12 };
/// The links that may be added for the sake of a shorter counterexample.
const POLISH: usize = 64 * FIRST_ROUND;
/// The work for one link, against a transition of a plain search.
const LINK_COST: u64 = 16;
/// Exploring in bulk gets this many times the work of a round.
const BULK_SHARE: u64 = if cfg!(test) { 1 } else { 32 };

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pair {
    state: StateId,
    goals: GoalsId,
    /// A run that has begun to idle does nothing else.
    is_idle: bool,
}

/// The search for a fair run on which a formula is false.
pub struct Refutation<'b> {
    tableau: Tableau<'b>,
    overlay: Overlay,
    pairs: IndexSet<Pair, FxBuildHasher>,
    is_expanded: Vec<bool>,
    /// For each link.
    promises: Vec<GoalsId>,
    values: Vec<bool>,
    /// The nodes before this one have all been expanded.
    oldest: usize,
    /// The nodes that each half of the next round expands.
    round: usize,
    /// The work that is due to exploring in bulk before that. There is none once that has proved of no use.
    bulk: Option<Allowance>,
}

struct Product<'a, 'k>(&'a Refutation<'a>, &'a Kripke<'k>);

impl<'k> Runs<'k> for Product<'_, 'k> {
    fn kripke(&self) -> &Kripke<'k> {
        self.1
    }

    fn node_count(&self) -> usize {
        self.0.overlay.node_count()
    }

    fn state(&self, node: NodeId) -> StateId {
        self.0.overlay.state(node)
    }

    fn links(&self, node: NodeId, mut visit: impl FnMut(Link)) {
        let Refutation { overlay, promises, .. } = self.0;
        for link in overlay.links(node) {
            visit(Link {
                step: overlay[link].step,
                target: overlay.target(link),
                promises: promises[link.index()],
            });
        }
    }

    fn promised(&self, promises: GoalsId) -> &[GoalId] {
        self.0.tableau.members(promises)
    }
}

impl<'b> Refutation<'b> {
    pub fn new(formulas: &Formulas, root: FormulaId, budget: &'b Budget) -> Self {
        let tableau = Tableau::refuting(formulas, root, budget);
        let mut refutation = Refutation {
            bulk: tableau.can_wait_for_ever().then(|| Allowance::new(0, budget)),
            tableau,
            overlay: Overlay::default(),
            pairs: IndexSet::default(),
            is_expanded: Vec::new(),
            promises: Vec::new(),
            values: Vec::new(),
            oldest: 0,
            round: FIRST_ROUND,
        };
        refutation.node(Pair { state: Lts::INITIAL, goals: Tableau::INITIAL, is_idle: false });
        refutation
    }

    /// It can be run again after it is out of allowance.
    pub fn run(&mut self, kripke: &mut Kripke, allowance: &Allowance) -> Result<Option<Run>, GaveUp<Halt>> {
        while self.oldest < self.pairs.len() {
            if allowance.left() == 0 {
                return Err(GaveUp::OutOfAllowance);
            }
            if let Some(bulk) = self.bulk.as_ref().filter(|bulk| bulk.left() > 0) {
                let units = bulk.left().min(allowance.left());
                let part = Allowance::new(units, kripke.budget);
                let explored = kripke.explore(&part);
                bulk.charge(units - part.left());
                allowance.charge(units - part.left());
                match explored {
                    Err(GaveUp::OutOfAllowance) => continue,
                    Ok(()) if kripke.has_fault() => {}
                    Ok(()) => match dense::refute(&mut self.tableau, kripke)? {
                        Outcome::Holds => return Ok(None),
                        Outcome::Refuted(run) => return Ok(Some(run)),
                        Outcome::Unfit => {}
                    },
                    Err(halted) => return Err(halted),
                }
                self.bulk = None;
            }
            let before = self.promises.len();
            if let Some(run) = self.one_round(kripke)? {
                return Ok(Some(run));
            }
            let work = LINK_COST * (self.promises.len() - before) as u64;
            allowance.charge(work);
            if let Some(bulk) = &self.bulk {
                bulk.grant(BULK_SHARE * work);
            }
        }
        Ok(None)
    }

    fn one_round(&mut self, kripke: &mut Kripke) -> Result<Option<Run>, Halt> {
        for _ in 0..self.round {
            if self.oldest < self.pairs.len() {
                self.expand(NodeId::new(self.oldest), kripke)?;
                self.oldest += 1;
            }
        }
        self.dive(kripke)?;
        if let Some(run) = self.counterexample(kripke)? {
            // The dives make detours, which a little more breadth removes. The lasso stands if the budget runs out.
            return Ok(Some(self.shorter(kripke).ok().flatten().unwrap_or(run)));
        }
        self.oldest += self.is_expanded[self.oldest..].iter().take_while(|&&is_expanded| is_expanded).count();
        self.round *= 2;
        Ok(None)
    }

    fn node(&mut self, pair: Pair) -> NodeId {
        let (index, is_new) = self.pairs.insert_full(pair);
        if is_new {
            self.overlay.add_node(pair.state);
            self.is_expanded.push(false);
        }
        NodeId::new(index)
    }

    fn link(&mut self, source: NodeId, step: Step, target: Pair, promises: GoalsId) -> Result<(), Spent> {
        let target = self.node(target);
        self.promises.push(promises);
        self.overlay.add_link(source, step, target)
    }

    fn expand(&mut self, node: NodeId, kripke: &mut Kripke) -> Result<(), Halt> {
        if std::mem::replace(&mut self.is_expanded[node.index()], true) {
            return Ok(());
        }
        kripke.budget.poll()?;
        let Pair { state, goals, is_idle } = self.pairs[node.index()];
        kripke.expand(state)?;
        let idling = kripke.can_idle(state)?.then_some(Step::Idle);
        for step in kripke.ids(state).filter(|_| !is_idle).map(Step::Take).chain(idling) {
            let mut target = Pair { state, goals, is_idle: step == Step::Idle };
            if let Step::Take(id) = step {
                target.state = kripke.transition(id).target;
                if kripke.transition(id).is_hidden() {
                    self.link(node, step, target, Tableau::NO_GOALS)?;
                    continue;
                }
            }
            self.values.clear();
            self.values.extend(self.tableau.atoms.iter().map(|&atom| kripke.holds(atom, state, step)));
            let letter = self.tableau.letter(&self.values);
            for choice in self.tableau.moves(goals, letter)?.iter() {
                self.link(node, step, Pair { goals: choice.next, ..target }, choice.promises)?;
            }
        }
        Ok(kripke.budget.count_states(self.pairs.len().max(kripke.state_count()) as u64)?)
    }

    /// Expands some nodes depth first, starting with those where the formula is already broken.
    fn dive(&mut self, kripke: &mut Kripke) -> Result<(), Halt> {
        let mut stack: Vec<NodeId> = (self.oldest..self.pairs.len()).rev().map(NodeId::new).collect();
        stack.sort_by_key(|&node| self.is_decided(node));
        let allowance = Allowance::new(self.round as u64, kripke.budget);
        while let Some(node) = stack.pop() {
            if !self.is_expanded[node.index()] && allowance.take(1) {
                self.expand(node, kripke)?;
                stack.extend(self.overlay.links(node).map(|link| self.overlay.target(link)));
            }
        }
        Ok(())
    }

    fn shorter(&mut self, kripke: &mut Kripke) -> Result<Option<Run>, Halt> {
        let links = self.promises.len();
        while self.oldest < self.pairs.len() && self.promises.len() < links + POLISH && links < 8 * POLISH {
            self.expand(NodeId::new(self.oldest), kripke)?;
            self.oldest += 1;
        }
        if self.promises.len() > links { self.counterexample(kripke) } else { Ok(None) }
    }

    fn is_decided(&self, node: NodeId) -> bool {
        self.pairs[node.index()].goals == Tableau::NO_GOALS
    }

    fn counterexample(&self, kripke: &mut Kripke) -> Result<Option<Run>, Halt> {
        let overlay = &self.overlay;
        let budget = kripke.budget;
        let graph = &Product(self, kripke);
        let regions = Regions::find(graph, |_| true)?;
        if regions.is_empty() {
            return Ok(None);
        }
        let mut leads_on: Vec<bool> = overlay.nodes().map(|node| regions.is_fair(node)).collect();
        overlay.arrivals(budget)?.close(overlay, &mut leads_on, |_| true, budget)?;
        let is_broken = |node: NodeId| self.is_decided(node) && leads_on[node.index()];
        let broken = cycles::path(graph, NodeId(0), |_, _| true, is_broken)?;
        // What idling breaks is not broken by the steps before it, which other runs share.
        let steps = broken.as_deref().map(cycles::steps);
        let decided = steps.filter(|steps| !steps.contains(&Step::Idle)).map(|steps| steps.len());
        let mut stem = broken.unwrap_or_default();
        let rest =
            cycles::path(graph, cycles::end(NodeId(0), &stem), |_, _| true, |node| regions.is_fair(node))?;
        stem.extend(rest.expect("every node can be reached"));
        let cycle = regions.cycle(graph, cycles::end(NodeId(0), &stem))?;
        kripke.lasso(kripke.taken(&cycles::steps(&stem)), &cycle, decided).map(Some)
    }
}
