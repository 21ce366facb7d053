//! Livelock without the product: a proof that hidden steps always end, or a walk into a loop of them.

use super::methods::livelock::{Lasso, Striker};
use super::methods::{full_allowance, recheck};
use super::subject::Subject;
use crate::budget::{Allowance, Phase};
use crate::check::{Account, Answer, Engine, Problem, Stop, Turn};
use crate::outcome::Counterexample;

/// The walks get this part of the full allowance before pairs are tried, and this part after.
const FIRST_WALKS: u64 = 400;
const LAST_WALKS: u64 = 8;
/// The most components of a loop that are named.
const NAME_LIMIT: usize = 12;

pub struct Livelock<'p, 's> {
    problem: Problem<'p, 's>,
    subject: Subject,
}

impl<'p, 's> Livelock<'p, 's> {
    pub fn new(problem: Problem<'p, 's>, subject: Subject) -> Self {
        Livelock { problem, subject }
    }
}

impl Engine for Livelock<'_, '_> {
    fn name(&self) -> &'static str {
        "local"
    }

    fn run(&mut self, turn: &Turn, account: &mut Account) -> Result<Answer<'_>, Stop> {
        let budget = self.problem.budget;
        let Subject { net, topology, parts, .. } = &self.subject;
        let analysis = account.analysis.get_or_insert_default();
        analysis.components = net.nodes.len();
        if turn.counterexamples > 0 {
            analysis.method = Some("directed-search");
            return Ok(Answer::Settled);
        }
        budget.enter(Phase::Proving);
        let units = full_allowance(net);
        let allowance = Allowance::new(units, budget);
        let mut striker = Striker::new(net);
        for (pairs, walks) in [(None, units / FIRST_WALKS), (Some(topology), units / LAST_WALKS)] {
            allowance.lend(allowance.left() / 2, |allowance| striker.strike(pairs, allowance).map(Some))?;
            if striker.is_done() {
                break;
            }
            if parts.wiring.is_some()
                && let Some(Lasso { trace, start }) =
                    allowance.lend(walks, |allowance| striker.lasso(allowance).map(Some))?
            {
                return Ok(self.subject.witness(self.problem, &trace, Some(start))?.into());
            }
        }
        if !striker.is_done() || !self.subject.faults().is_empty() {
            return Ok(Answer::GaveUp("no local method settles it".to_owned()));
        }
        recheck::strikes(net, &striker.strikes, budget)?.map_err(Stop::Unconfirmed)?;
        let largest = striker.strikes.iter().map(|strike| strike.0.len()).fold(1, usize::max);
        let group = if largest == 1 { "one component" } else { "one component, or a pair of neighbours," };
        analysis.method = Some("hidden-cycles");
        analysis.largest_group = Some(largest);
        analysis.explanation = vec![format!(
            "The hidden steps can be ruled out one after another: for each, {group} has no cycle through it of those that are left."
        )];
        Ok(Answer::Settled)
    }
}

/// Names the components that move in the loop of a counterexample.
pub fn who_loops(found: &Counterexample) -> Option<String> {
    let steps = &found.steps[found.violation.loop_start()?..];
    let movers =
        std::collections::BTreeSet::from_iter(steps.iter().flat_map(|step| &step.parties).map(|it| it.0));
    let mut names =
        Vec::from_iter(movers.iter().take(NAME_LIMIT).map(|&it| found.components[it].name.clone()));
    names.extend((movers.len() > NAME_LIMIT).then(|| format!("and {} more", movers.len() - NAME_LIMIT)));
    Some(format!("In the loop: {}.", names.join(", ")))
}
