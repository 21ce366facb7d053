//! Partial deadlock: the exact search for a stuck part, and the note on a plain pass that may hide one.

use std::rc::Rc;

use super::methods::net::Net;
use super::methods::partial::has_stuck_part;
use super::methods::walk::{self, Firing};
use super::subject::Subject;
use crate::budget::{Allowance, Phase, Spent};
use crate::check::{Account, Answer, Engine, Problem, Stop, Turn};
use crate::lts::StateId;
use crate::network::ComponentId;
use crate::network::expander::Layout;
use crate::process::Halt;
use crate::search::{Batch, Portable, Search, Space};

/// The work of the quick walk: for each part of the net, and at least.
const WALK_WORK: u64 = 20;
const LEAST_WALK_WORK: u64 = 100_000;

pub struct PartSearch<'p, 's> {
    problem: Problem<'p, 's>,
    subject: Rc<Subject>,
}

struct States<'a> {
    net: &'a Net,
    layout: Layout,
    faults: Vec<(ComponentId, StateId)>,
}

impl States<'_> {
    fn unpack(&self, packed: &[u64]) -> Vec<StateId> {
        self.layout.fields.iter().map(|field| field.state(packed)).collect()
    }

    fn after(&self, packed: &[u64], firing: &Firing, out: &mut Vec<u64>) {
        let start = out.len();
        out.extend_from_slice(packed);
        for (party, target) in self.net[firing.rule].parties.iter().zip(&firing.targets) {
            self.layout.fields[party.component.index()].set(&mut out[start..], target.0);
        }
    }

    fn trace_to(&self, search: &Search, packed: &[u64], depth: usize) -> Result<Vec<Firing>, Stop> {
        let path = search.path_to(self, packed, depth)?;
        let states = Vec::from_iter(path.chunks_exact(packed.len()));
        let step = |pair: &[&[u64]]| {
            let leads_there = |firing: &Firing| {
                let mut next = Vec::new();
                self.after(pair[0], firing, &mut next);
                next == pair[1]
            };
            walk::firings(self.net, &self.unpack(pair[0])).into_iter().find(leads_there)
        };
        states
            .windows(2)
            .map(step)
            .collect::<Option<_>>()
            .ok_or(Stop::Unconfirmed("a step of the path was lost"))
    }
}

impl Portable for States<'_> {}

impl Space for States<'_> {
    fn check(&self) -> Result<(), Spent> {
        Ok(())
    }

    fn expand(&self, states: &[u64], out: &mut Batch) {
        for packed in states.chunks_exact(self.layout.words) {
            let state = self.unpack(packed);
            let is_faulty = self.faults.iter().any(|fault| state[fault.0.index()] == fault.1);
            if is_faulty || has_stuck_part(self.net, &state) {
                out.flagged.extend_from_slice(packed);
            }
            for firing in walk::firings(self.net, &state) {
                self.after(packed, &firing, &mut out.successors);
                out.transitions += 1;
            }
        }
    }
}

impl<'p, 's> PartSearch<'p, 's> {
    pub fn new(problem: Problem<'p, 's>, subject: Rc<Subject>) -> Self {
        PartSearch { problem, subject }
    }
}

impl Engine for PartSearch<'_, '_> {
    fn name(&self) -> &'static str {
        "explicit"
    }

    fn run(&mut self, turn: &Turn, account: &mut Account) -> Result<Answer<'_>, Stop> {
        let Problem { session, budget, .. } = self.problem;
        if turn.counterexamples > 0 {
            return Ok(Answer::Settled);
        }
        budget.enter(Phase::Searching);
        let subject = &*self.subject;
        let layout = Layout::new(&subject.parts.network, 0);
        let options = session.settings.search_options();
        let mut search = Search::new(layout.bits, &vec![0; layout.words], &options, budget)?;
        let space = States { net: &subject.net, layout, faults: subject.faults() };
        let mut fault = None;
        while !search.is_done() {
            let flagged = search.advance(&space)?;
            account.count(&search);
            let flagged = || flagged.chunks_exact(space.layout.words);
            if let Some(stuck) = flagged().filter(|it| has_stuck_part(space.net, &space.unpack(it))).min() {
                let trace = space.trace_to(&search, stuck, search.depth() - 1)?;
                return Ok(subject.witness(self.problem, &trace, None)?.into());
            }
            if let (None, Some(faulty)) = (&fault, flagged().min()) {
                fault = Some(space.trace_to(&search, faulty, search.depth() - 1)?);
            }
        }
        match fault.map(|trace| subject.error_at_end(session, &trace)) {
            None => Ok(Answer::Settled),
            Some(Some(error)) => Err(error.into()),
            Some(None) => Ok(Answer::GaveUp("a component has more states than can be listed".to_owned())),
        }
    }
}

/// For a network that cannot deadlock as a whole.
pub fn note(problem: Problem, subject: &Subject) -> Result<Option<String>, Halt> {
    let Subject { parts, net, .. } = subject;
    if net.nodes.len() < 2 || parts.wiring.is_none() {
        return Ok(None);
    }
    let advice = "`--partial` asks whether some components can be stuck for ever";
    if let Some(restless) = net.components().find(|&component| net[component].waiting().next().is_none()) {
        let name = &parts.names[restless.index()];
        return Ok(Some(format!(
            "{name} can always move, so this pass says nothing of the others; {advice}"
        )));
    }
    let net = parts.partial_net(problem.budget)?;
    let allowance = Allowance::unlimited(problem.budget);
    let found = allowance.lend(LEAST_WALK_WORK + WALK_WORK * net.size(), |allowance| {
        walk::at_random(&net, 8 * net.nodes.len(), allowance)
    })?;
    Ok(found.map(|_| {
        format!("a random walk has left part of the network stuck while the rest went on; {advice}")
    }))
}
