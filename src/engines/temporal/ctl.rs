//! Fair CTL by labelling, after Clarke, Emerson and Sistla: one pass over the graph for each operator.
//!
//! Formulas are first rewritten to `EX[a]`, `EU` and `EG`, each of which a single run can witness.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Answer;
use super::cycles::Regions;
use super::fairness::Judge;
use super::kripke::{Kripke, Run};
use super::overlay::{LinkId, NodeId, Step};
use super::positions::{Kind, Level, Positions};
use crate::budget::Spent;
use crate::logic::formula::{Atom, Formula, FormulaId, Formulas};
use crate::lts::Lts;
use crate::process::Halt;

const WITNESSED: &str = "a true existential formula has a witness";

struct Labelling<'a, 'k> {
    kripke: &'a Kripke<'k>,
    graph: Positions,
    formulas: Formulas,
    /// Those with `[a]` outside every temporal operator, which only a position can make true or false.
    positional: FxHashSet<FormulaId>,
    /// For each node.
    values: FxHashMap<FormulaId, Vec<bool>>,
}

pub(super) fn check(formulas: &Formulas, root: FormulaId, kripke: &mut Kripke) -> Result<Answer, Halt> {
    let graph = Positions::new(kripke)?;
    let (mut formulas, mut root) = existential(formulas, root);
    if positional(&formulas, root).contains(&root) {
        let never = formulas.add(Formula::Constant(false));
        let broken = formulas.not(root);
        let at_once = exists(&mut formulas, Formula::Until(never, broken));
        root = formulas.not(at_once);
    }
    let positional = positional(&formulas, root);
    let mut labelling = Labelling { kripke, graph, formulas, positional, values: FxHashMap::default() };
    for id in labelling.formulas.parts(root) {
        let values = labelling.evaluate(id)?;
        labelling.values.insert(id, values);
    }
    let start = Positions::arrival(Lts::INITIAL);
    let holds = labelling.value(root, start);
    if holds && labelling.reason(root, start).is_none() {
        return Ok(Answer { holds, run: None });
    }
    let (stem, cycle) = labelling.explain(root, start)?;
    let run = match &cycle[..] {
        [] => Run { steps: kripke.taken(&stem), ..Run::default() },
        _ => kripke.lasso(&stem, &cycle, None)?,
    };
    Ok(Answer { holds, run: Some(run) })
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

impl Labelling<'_, '_> {
    fn value(&self, formula: FormulaId, node: NodeId) -> bool {
        self.values[&formula][self.graph.viewpoint(node).index()]
    }

    fn level(&self, operands: &[FormulaId]) -> Level {
        if operands.iter().any(|id| self.positional.contains(id)) { Level::Positions } else { Level::States }
    }

    fn tabulate(&self, value: impl Fn(NodeId) -> bool) -> Result<Vec<bool>, Spent> {
        self.graph.overlay.nodes().map(|node| self.kripke.budget.poll().map(|()| value(node))).collect()
    }

    /// The nodes that reach a goal through nodes that pass.
    fn reaching(
        &self,
        goal: impl Fn(NodeId) -> bool,
        passes: impl Fn(NodeId) -> bool,
    ) -> Result<Vec<bool>, Spent> {
        let mut members = self.tabulate(goal)?;
        self.graph.arrivals.close(&self.graph.overlay, &mut members, passes, self.kripke.budget)?;
        Ok(members)
    }

    /// The nodes whose next node of the level can be a goal.
    fn first(&self, level: Level, goal: impl Fn(NodeId) -> bool) -> Result<Vec<bool>, Spent> {
        self.reaching(
            |node| self.graph.is_at(level, node) && goal(node),
            |node| !self.graph.is_at(level, node),
        )
    }

    fn passes(&self, level: Level, formula: FormulaId) -> impl Fn(NodeId) -> bool {
        move |node| !self.graph.is_at(level, node) || self.value(formula, node)
    }

    fn meets(&self, level: Level, formula: FormulaId) -> impl Fn(NodeId) -> bool {
        move |node| self.graph.is_at(level, node) && self.value(formula, node)
    }

    /// The only link of a position.
    fn exit(&self, position: NodeId) -> LinkId {
        self.graph.overlay.links(position).next().expect("a position has a link")
    }

    fn regions(&self, level: Level, formula: FormulaId) -> Result<Regions, Spent> {
        Regions::find(&self.graph.overlay, &Judge::of_runs(self.kripke, None), self.passes(level, formula))
    }

    /// Says whether a position has the event and is followed by the formula.
    fn steps_to(&self, event: FormulaId, then: FormulaId) -> Result<impl Fn(NodeId) -> bool, Spent> {
        let after = self.first(self.level(&[then]), |node| self.value(then, node))?;
        Ok(move |position| {
            self.value(event, position) && after[self.graph.overlay.target(self.exit(position)).index()]
        })
    }

    /// At a position, an operator looks first at that position, whatever its level.
    fn evaluate(&self, id: FormulaId) -> Result<Vec<bool>, Spent> {
        let graph = &self.graph;
        let formula = self.formulas[id];
        match formula {
            Formula::Atom(atom) => {
                let holds = |node| {
                    let step = if let Kind::Position(step) = graph.kind(node) { step } else { Step::Pass };
                    self.kripke.holds(atom, graph.overlay.state(node), step)
                };
                match atom {
                    Atom::Offers(_) | Atom::OffersOther(_) => self.first(Level::Positions, holds),
                    _ => self.tabulate(holds),
                }
            }
            Formula::Possibly(event, then) => self.first(Level::Positions, self.steps_to(event, then)?),
            Formula::Exists(path) => match self.formulas[path] {
                Formula::Until(a, b) => {
                    let level = self.level(&[a, b]);
                    let later = self.reaching(self.meets(level, b), self.passes(level, a))?;
                    self.tabulate(|node| match graph.kind(node) {
                        Kind::Position(_) => {
                            self.value(b, node) || self.value(a, node) && later[node.index()]
                        }
                        _ => later[node.index()],
                    })
                }
                Formula::Globally(a) => {
                    let level = self.level(&[a]);
                    let regions = self.regions(level, a)?;
                    let later = self.reaching(|node| regions.is_fair(node), self.passes(level, a))?;
                    self.tabulate(|node| later[node.index()] && self.passes(Level::Positions, a)(node))
                }
                _ => unreachable!("other operators have been rewritten"),
            },
            Formula::Until(..) | Formula::Globally(_) => Ok(Vec::new()),
            _ => self.tabulate(|node| formula.combine(|a| self.value(a, node)) == Some(true)),
        }
    }

    /// A true existential formula on which the value of this one rests.
    fn reason(&self, formula: FormulaId, node: NodeId) -> Option<FormulaId> {
        let mut pending = vec![formula];
        let mut seen = FxHashSet::default();
        while let Some(id) = pending.pop() {
            let value = self.value(id, node);
            match self.formulas[id] {
                _ if !seen.insert(id) => {}
                Formula::Exists(_) | Formula::Possibly(..) if value => return Some(id),
                Formula::Not(a) => pending.push(a),
                Formula::And(a, b) | Formula::Or(a, b) => {
                    pending.extend([b, a].into_iter().filter(|&operand| self.value(operand, node) == value))
                }
                _ => {}
            }
        }
        None
    }

    /// Extends a path from the start, through nodes that pass, to a goal.
    fn extend(
        &self,
        stem: &mut Vec<Step>,
        start: NodeId,
        passes: impl Fn(NodeId) -> bool,
        goal: impl Fn(NodeId) -> bool,
    ) -> Result<NodeId, Spent> {
        let overlay = &self.graph.overlay;
        let path = overlay
            .path(start, |link| passes(overlay[link].source), goal, self.kripke.budget)?
            .expect(WITNESSED);
        stem.extend(overlay.steps(&path));
        Ok(overlay.end(start, &path))
    }

    /// One run that shows as much as a run can of why the formula has its value: a stem, and perhaps a cycle.
    fn explain(&self, mut formula: FormulaId, mut node: NodeId) -> Result<(Vec<Step>, Vec<Step>), Spent> {
        let graph = &self.graph;
        let mut stem = Vec::new();
        let is_off = |level| move |node| !graph.is_at(level, node);
        while let Some(reason) = self.reason(formula, node) {
            node = graph.viewpoint(node);
            let path = if let Formula::Exists(path) = self.formulas[reason] { path } else { reason };
            match self.formulas[path] {
                Formula::Possibly(event, then) => {
                    let fits = self.steps_to(event, then)?;
                    let level = self.level(&[then]);
                    let goal = |node| graph.is_at(Level::Positions, node) && fits(node);
                    let exit = self.exit(self.extend(&mut stem, node, is_off(Level::Positions), goal)?);
                    stem.push(graph.overlay[exit].step);
                    node = self.extend(
                        &mut stem,
                        graph.overlay.target(exit),
                        is_off(level),
                        self.meets(level, then),
                    )?;
                    formula = then;
                }
                Formula::Until(a, b) => {
                    let level = self.level(&[a, b]);
                    if !self.meets(Level::Positions, b)(node) {
                        node = self.extend(&mut stem, node, self.passes(level, a), self.meets(level, b))?;
                    }
                    formula = b;
                }
                Formula::Globally(a) => {
                    let level = self.level(&[a]);
                    let regions = self.regions(level, a)?;
                    node =
                        self.extend(&mut stem, node, self.passes(level, a), |node| regions.is_fair(node))?;
                    let cycle = regions.cycle(&graph.overlay, &Judge::of_runs(self.kripke, None), node)?;
                    return Ok((stem, graph.overlay.steps(&cycle)));
                }
                _ => unreachable!("other operators have been rewritten"),
            }
        }
        Ok(match graph.kind(node) {
            Kind::Position(Step::Idle) => (stem, vec![Step::Idle]),
            Kind::Position(step) => ([stem, vec![step]].concat(), Vec::new()),
            _ => (stem, Vec::new()),
        })
    }
}
