//! From a compiled network to a search under its group.

use super::normal_form::NormalForm;
use super::search::OrbitSearch;
use crate::budget::{Allowance, GaveUp, Phase};
use crate::check::{Account, Claim, Ending, Problem};
use crate::cspm::compiled::Worker;
use crate::cspm::program::ExprId;
use crate::cspm::types::Sorts;
use crate::engines::explicit::go_on_after_termination;
use crate::network::compile::{Compiled, Remarks};
use crate::network::{Network, Origin, Shape};
use crate::process::Halt;
use crate::symmetry::{EXPRESSION_WORK, Finder, Naming, rough_order};

/// A smaller group cannot make up for the cost of representatives.
const LEAST_ORDER: f64 = 4.0;
/// The work on the normal form, in units of `Thresholds::patience`: at first, and at most unless the search has done more.
const FIRST_NORMAL_FORM: u64 = 2;
const LARGEST_NORMAL_FORM: u64 = 50_000;
/// The factor by which it grows whenever the search comes to its edge.
const GROWTH: u64 = 4;

pub struct Setup<'p> {
    pub network: Network,
    pub shape: Shape,
    pub remarks: Remarks,
    finder: Finder,
    normal_form: NormalForm<'p>,
    /// The work for which the normal form is to be explored, and the most that this may grow to.
    wanted: u64,
    limit: u64,
}

/// A network, with the order of its own group.
struct Candidate {
    compiled: Compiled,
    finder: Finder,
    order: f64,
}

/// What is needed to try one network with some sorts.
#[derive(Clone, Copy)]
struct Attempt<'a, 'p, 's> {
    problem: Problem<'p, 's>,
    least_order: f64,
    bonus: u64,
    allowance: &'a Allowance,
}

impl Attempt<'_, '_, '_> {
    /// As the plain search has, but with all its compressions or else none.
    fn compile(self, limit: u64) -> Result<Compiled, GaveUp<Halt>> {
        let Problem { session, question, budget } = self.problem;
        let compiled = session.compile(question.process, question.model, limit, budget)?;
        self.allowance.spend(16 * compiled.network.rules.len())?;
        Ok(compiled)
    }

    fn naming(self, network: &Network, sorts: &Sorts) -> Result<Naming, GaveUp<Halt>> {
        let session = self.problem.session;
        let store = &session.reference().runtime.store;
        let evaluator = &mut session.processes_mut().definitions;
        Naming::new(network, &session.script.program, sorts.clone(), evaluator, store, self.allowance)
    }

    /// Of components that are alike, some may have been left as programs only because others used up the patience.
    fn with_tables(self, compiled: &Compiled) -> Result<Compiled, GaveUp<Halt>> {
        let Problem { session, budget, .. } = self.problem;
        let limit = session.settings.thresholds.eager;
        let mut worker = Worker::new(session.reference(), limit / 32, budget);
        let mut has_changed = false;
        for program in compiled.network.components.iter().filter(|component| component.machine.is_program()) {
            self.allowance.spend(limit as usize / 4)?;
            has_changed |=
                session.machines_mut().leaves.tabulate(program.machine.start()[0], limit, &mut worker)?;
        }
        if has_changed { self.compile(0) } else { Ok(compiled.clone()) }
    }

    fn candidate(self, compiled: &Compiled, sorts: &Sorts) -> Result<Option<Candidate>, GaveUp<Halt>> {
        let Problem { session, question, .. } = self.problem;
        let mut naming = self.naming(&compiled.network, sorts)?;
        let mut compiled = compiled.clone();
        if compiled.network.has_programs() {
            if naming.greatest_order() < self.least_order {
                return Ok(None);
            }
            compiled = self.with_tables(&compiled)?;
            naming = self.naming(&compiled.network, sorts)?;
            if naming.close_labels(
                &compiled.network,
                &mut session.processes_mut().definitions,
                self.allowance,
            )? {
                compiled = self.compile(0)?;
                naming = self.naming(&compiled.network, sorts)?;
            }
        }
        if compiled.network.has_chase() {
            return Ok(None);
        }
        if question.ending == Ending::Allowed {
            go_on_after_termination(&mut compiled.network, question.process);
        }
        let evaluator = &session.processes().definitions;
        let mut finder = Finder::new(&compiled.network, naming, evaluator, self.bonus, self.allowance)?;
        let order =
            rough_order(finder.own_classes(evaluator, self.allowance)?.iter().map(|class| class.size));
        Ok((order >= self.least_order).then_some(Candidate { compiled, finder, order }))
    }

    /// The script's compressions may have hidden a symmetry, and numbers that were kept apart may be of one kind after all.
    fn best(self, compiled: &Compiled) -> Result<Option<Candidate>, GaveUp<Halt>> {
        let program = &self.problem.session.script.program;
        self.allowance.spend(EXPRESSION_WORK * program.exprs.len())?;
        let mut sortings = vec![Sorts::infer(program)];
        let mut tied = sortings[0].clone();
        if tied.tie_repeats((0..program.exprs.len()).map(ExprId::new)) {
            sortings.push(tied);
        }
        let mut networks = vec![compiled.clone()];
        if compiled
            .network
            .components
            .iter()
            .any(|component| matches!(component.machine.origin, Origin::Compressed { .. }))
        {
            networks.push(self.compile(0)?);
        }
        let mut best: Option<Candidate> = None;
        for compiled in &networks {
            for sorts in &sortings {
                let attempt = Attempt { bonus: if best.is_some() { 0 } else { self.bonus }, ..self };
                let Some(found) = attempt.candidate(compiled, sorts)? else { continue };
                // It has every symmetry that its sorts allow, and tied sorts allow no more.
                let is_whole = found.order >= found.finder.naming.greatest_order();
                best = best.filter(|best| best.order >= found.order).or(Some(found));
                if is_whole {
                    break;
                }
            }
        }
        Ok(best)
    }
}

impl<'p> Setup<'p> {
    /// `None` if the network has no symmetry to speak of.
    pub fn new(
        problem: Problem<'p, '_>,
        compiled: &Compiled,
        is_asked: bool,
        bonus: u64,
        allowance: &Allowance,
        account: &mut Account,
    ) -> Result<Option<Setup<'p>>, GaveUp<Halt>> {
        let least_order = if is_asked { 2.0 } else { LEAST_ORDER };
        let Some(Candidate { compiled, finder, .. }) =
            (Attempt { problem, least_order, bonus, allowance }).best(compiled)?
        else {
            return Ok(None);
        };
        let thresholds = &problem.session.settings.thresholds;
        let Compiled { network, shape, remarks } = compiled;
        Ok(Some(Setup {
            network,
            shape,
            remarks,
            finder,
            normal_form: NormalForm::new(problem, account)?,
            wanted: FIRST_NORMAL_FORM * thresholds.patience,
            limit: LARGEST_NORMAL_FORM * thresholds.patience.max(1),
        }))
    }

    /// `None` if the specification shares no symmetry with the network.
    pub fn search<'s>(
        &mut self,
        problem: Problem<'p, 's>,
        allowance: &Allowance,
    ) -> Result<Option<OrbitSearch<'p, 's>>, GaveUp<Halt>> {
        self.normal_form.explore(problem, self.wanted, allowance)?;
        self.under_group(problem, allowance)
    }

    fn under_group<'s>(
        &mut self,
        problem: Problem<'p, 's>,
        allowance: &Allowance,
    ) -> Result<Option<OrbitSearch<'p, 's>>, GaveUp<Halt>> {
        problem.budget.enter(Phase::Compiling);
        let graph = matches!(problem.question.claim, Claim::Refines(_)).then(|| self.normal_form.graph());
        let group = self.finder.group(graph.as_ref(), &problem.session.processes().definitions, allowance)?;
        let Some(group) = group else { return Ok(None) };
        Ok(OrbitSearch::new(problem, &self.network, group, self.normal_form.nodes())?)
    }

    /// A search of so much work has come to the edge of the normal form.
    pub fn earn(&mut self, work: u64) {
        self.wanted = work.max(GROWTH * self.normal_form.work());
        self.limit = self.limit.max(GROWTH * work);
    }

    /// Goes on with the normal form, for as many turns as that takes.
    pub fn extend<'s>(
        &mut self,
        problem: Problem<'p, 's>,
        allowance: &Allowance,
    ) -> Result<Option<OrbitSearch<'p, 's>>, GaveUp<Halt>> {
        let left = self.limit.saturating_sub(self.normal_form.work());
        let part = Allowance::new(left.min(allowance.left()), problem.budget);
        let lent = part.left();
        let explored = self.normal_form.explore(problem, self.wanted, &part);
        allowance.charge(lent - part.left());
        match explored {
            Ok(()) => self.under_group(problem, &Allowance::unlimited(problem.budget)),
            Err(GaveUp::OutOfAllowance) if lent == left => Ok(None),
            Err(gave_up) => Err(gave_up),
        }
    }
}
