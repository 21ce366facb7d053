//! LTL on the fly: a fair cycle in the product of the system with the tableau of the negation.
//!
//! The product grows in rounds that double, and is searched for cycles after each. Half of a round is breadth
//! first, which keeps counterexamples short, and half is depth first, which closes long cycles early.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::cycles::Regions;
use super::fairness::Judge;
use super::kripke::{Kripke, Run};
use super::overlay::{LinkId, NodeId, Overlay, Step};
use crate::budget::Allowance;
use crate::budget::Spent;
use crate::logic::formula::{FormulaId, Formulas};
use crate::logic::tableau::{GoalsId, Tableau};
use crate::lts::{Lts, StateId};
use crate::process::Halt;

/// The nodes that each half of the first round expands.
const FIRST_ROUND: usize = if cfg!(test) { 2 } else { 1 << 13 };

/// The links that may be added for the sake of a shorter counterexample.
const POLISH: usize = 32 * FIRST_ROUND;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pair {
    state: StateId,
    goals: GoalsId,
    /// A run that has begun to idle does nothing else.
    is_idle: bool,
}

struct Product<'a> {
    tableau: Tableau<'a>,
    overlay: Overlay,
    pairs: IndexSet<Pair, FxBuildHasher>,
    is_expanded: Vec<bool>,
    /// For each link.
    promises: Vec<GoalsId>,
    values: Vec<bool>,
}

/// A fair run on which the formula is false.
pub fn refute(formulas: &Formulas, root: FormulaId, kripke: &mut Kripke) -> Result<Option<Run>, Halt> {
    let tableau = Tableau::refuting(formulas, root, kripke.budget);
    let mut product = Product {
        tableau,
        overlay: Default::default(),
        pairs: Default::default(),
        is_expanded: Default::default(),
        promises: Default::default(),
        values: Default::default(),
    };
    product.node(Pair { state: Lts::INITIAL, goals: Tableau::INITIAL, is_idle: false });
    let mut oldest = 0;
    let mut round = FIRST_ROUND;
    while oldest < product.pairs.len() {
        for _ in 0..round {
            if oldest < product.pairs.len() {
                product.expand(NodeId::new(oldest), kripke)?;
                oldest += 1;
            }
        }
        product.dive(oldest, round, kripke)?;
        if let Some(run) = product.counterexample(kripke)? {
            // The dives make detours, which a little more breadth removes. The lasso stands if the budget runs out.
            return Ok(Some(product.shorter(oldest, kripke).ok().flatten().unwrap_or(run)));
        }
        oldest += product.is_expanded[oldest..].iter().take_while(|&&is_expanded| is_expanded).count();
        round *= 2;
    }
    Ok(None)
}

impl Product<'_> {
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
    fn dive(&mut self, oldest: usize, units: usize, kripke: &mut Kripke) -> Result<(), Halt> {
        let mut stack: Vec<NodeId> = (oldest..self.pairs.len()).rev().map(NodeId::new).collect();
        stack.sort_by_key(|&node| self.is_decided(node));
        let allowance = Allowance::new(units as u64, kripke.budget);
        while let Some(node) = stack.pop() {
            if !self.is_expanded[node.index()] && allowance.take(1) {
                self.expand(node, kripke)?;
                stack.extend(self.overlay.links(node).map(|link| self.overlay.target(link)));
            }
        }
        Ok(())
    }

    fn shorter(&mut self, mut oldest: usize, kripke: &mut Kripke) -> Result<Option<Run>, Halt> {
        let links = self.promises.len();
        while oldest < self.pairs.len() && self.promises.len() < links + POLISH && links < 8 * POLISH {
            self.expand(NodeId::new(oldest), kripke)?;
            oldest += 1;
        }
        if self.promises.len() > links { self.counterexample(kripke) } else { Ok(None) }
    }

    fn is_decided(&self, node: NodeId) -> bool {
        self.pairs[node.index()].goals == Tableau::NO_GOALS
    }

    fn counterexample(&self, kripke: &mut Kripke) -> Result<Option<Run>, Halt> {
        let overlay = &self.overlay;
        let budget = kripke.budget;
        let promises = |link: LinkId| self.tableau.members(self.promises[link.index()]);
        let judge = Judge::of_runs(kripke, Some(&promises));
        let regions = Regions::find(overlay, &judge, |_| true)?;
        if !overlay.nodes().any(|node| regions.is_fair(node)) {
            return Ok(None);
        }
        let mut leads_on: Vec<bool> = overlay.nodes().map(|node| regions.is_fair(node)).collect();
        overlay.arrivals(budget)?.close(overlay, &mut leads_on, |_| true, budget)?;
        let is_broken = |node: NodeId| self.is_decided(node) && leads_on[node.index()];
        let broken = overlay.path(NodeId(0), |_| true, is_broken, budget)?;
        // What idling breaks is not broken by the steps before it, which other runs share.
        let steps = broken.as_ref().map(|path| overlay.steps(path));
        let decided = steps.filter(|steps| !steps.contains(&Step::Idle)).map(|steps| steps.len());
        let mut stem = broken.unwrap_or_default();
        let rest =
            overlay.path(overlay.end(NodeId(0), &stem), |_| true, |node| regions.is_fair(node), budget)?;
        stem.extend(rest.expect("every node can be reached"));
        let cycle = regions.cycle(overlay, &judge, overlay.end(NodeId(0), &stem))?;
        kripke.lasso(&overlay.steps(&stem), &overlay.steps(&cycle), decided).map(Some)
    }
}
