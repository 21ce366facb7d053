//! A safety formula over events, as a deterministic monitor. That makes it a check of traces, which gets the explicit
//! engine's search and all its reductions.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::letters::Letters;
use crate::budget::Allowance;
use crate::check::{
    Account, Answer, Claim, Engine, Formula, Monitor, Problem, Question, Stop, Turn, Witness,
};
use crate::engines::explicit::Explicit;
use crate::event::Model;
use crate::logic::formula::{FormulaId, Formulas};
use crate::logic::tableau::Tableau;
use crate::logic::{Atom, Logic, UNFINISHED_VACUITY};
use crate::lts::StateId;
use crate::lts::normal::NodeId;
use crate::network::Network;
use crate::process::Halt;

/// The most edges of a monitor.
const EDGE_LIMIT: usize = 1 << 20;
const NODE_LIMIT: usize = 10_000;

pub struct Monitored<'p, 's> {
    problem: Problem<'p, 's>,
    formula: &'p Formula,
    network: &'p Network,
    monitor: &'p Monitor,
    search: Explicit<'p, 's>,
    /// Whether the search has settled it, and vacuity is still to be looked at.
    is_settled: bool,
}

/// The same question in the traces model, if the formula can only be broken by some finite trace of events.
pub fn as_traces(
    problem: Problem,
    formula: &Formula,
    (formulas, root): (&Formulas, FormulaId),
    network: &Network,
) -> Result<Option<Question>, Halt> {
    let speaks_of_events = formulas.atoms(root).all(|atom| matches!(atom, Atom::Does(_)));
    if formula.property.logic != Logic::Ltl || !speaks_of_events || network.has_programs() {
        return Ok(None);
    }
    let mut tableau = Tableau::refuting(formulas, root, problem.budget);
    let letters = Letters::new(problem, formula, network, &tableau)?;
    let Some(automaton) = letters.automaton(&mut tableau)? else { return Ok(None) };
    let broken = automaton.states.get_index_of(&Tableau::NO_GOALS);
    let mut accepting = automaton.on_accepting_cycles(|_| true, &tableau);
    accepting |= automaton.accepting_for_ever(Letters::UNNAMED, &tableau);
    if accepting.iter_ones().any(|state| Some(state) != broken) {
        return Ok(None);
    }

    // By subsets. For each node and letter, the next node unless the formula is then broken.
    let mut subsets = IndexSet::<_, FxBuildHasher>::from_iter([BTreeSet::from([StateId(0)])]);
    let mut rows: Vec<Vec<Option<NodeId>>> = Vec::new();
    while let Some(subset) = subsets.get_index(rows.len()) {
        problem.budget.poll()?;
        let mut targets = vec![BTreeSet::new(); letters.0.len()];
        for transition in subset.iter().flat_map(|&state| automaton.leaving(state)) {
            targets[transition.letter].insert(transition.target);
        }
        let is_broken =
            |next: &BTreeSet<StateId>| broken.is_some_and(|broken| next.contains(&StateId::new(broken)));
        rows.push(
            targets
                .into_iter()
                .map(|next| (!is_broken(&next)).then(|| NodeId::new(subsets.insert_full(next).0)))
                .collect(),
        );
        if subsets.len() > NODE_LIMIT {
            return Ok(None);
        }
    }
    let mut monitor = Monitor { nodes: vec![Vec::new(); rows.len()], hidden: Vec::new() };
    let mut edge_count = 0;
    for (letter, events) in letters.0.values().enumerate() {
        if (0..).zip(&rows).all(|(node, row)| row[letter] == Some(NodeId(node))) {
            monitor.hidden.extend(events);
            continue;
        }
        edge_count += events.len() * rows.len();
        if edge_count > EDGE_LIMIT {
            return Ok(None);
        }
        for (edges, next) in monitor.nodes.iter_mut().zip(rows.iter().map(|row| row[letter])) {
            edges.extend(events.iter().filter_map(|&event| Some((event, next?))));
        }
    }
    monitor.hidden.sort_unstable();
    for edges in &mut monitor.nodes {
        edges.sort_unstable();
    }
    Ok(Some(Question::new(Claim::Monitored(monitor), Model::Traces, problem.question.process)))
}

impl<'p, 's> Monitored<'p, 's> {
    /// `traces` is what [`as_traces`] gave.
    pub fn new(
        problem: Problem<'p, 's>,
        formula: &'p Formula,
        network: &'p Network,
        traces: &'p Question,
    ) -> Self {
        let Claim::Monitored(monitor) = &traces.claim else { unreachable!("it has a monitor") };
        let search = Explicit::new(Problem { question: traces, ..problem }, None);
        Monitored { problem, formula, network, monitor, search, is_settled: false }
    }

    /// `None` if the formula has no monitor.
    fn holds(&self, formulas: &Formulas, root: FormulaId) -> Result<Option<bool>, Stop> {
        let Some(question) = &as_traces(self.problem, self.formula, (formulas, root), self.network)? else {
            return Ok(None);
        };
        let mut search = Explicit::new(Problem { question, ..self.problem }, None);
        let allowance = &Allowance::unlimited(self.problem.budget);
        let turn = Turn { allowance, counterexamples: 0, has_fault: false, takes_any_witness: true };
        let mut account = Account::default();
        loop {
            match search.run(&turn, &mut account)? {
                Answer::Settled => return Ok(Some(true)),
                Answer::Witness(_) => return Ok(Some(false)),
                _ => {}
            }
        }
    }

    fn warn(&self, account: &mut Account) {
        let mut is_unfinished = false;
        let result = self.formula.property.warn(&mut account.warnings, |formulas, root| {
            let holds = self.holds(formulas, root)?;
            is_unfinished |= holds.is_none();
            Ok::<_, Stop>(holds == Some(true))
        });
        if result.is_err() || is_unfinished {
            account.remarks.note(UNFINISHED_VACUITY.to_owned());
        }
    }
}

impl Engine for Monitored<'_, '_> {
    fn name(&self) -> &'static str {
        self.search.name()
    }

    fn run(&mut self, turn: &Turn, account: &mut Account) -> Result<Answer<'_>, Stop> {
        if self.is_settled {
            self.warn(account);
        }
        if self.is_settled || turn.counterexamples > 0 {
            return Ok(Answer::Settled);
        }
        Ok(match self.search.run(turn, account)? {
            Answer::Witness(witness) => match *witness {
                Witness::Path(evidence, _) => Witness::Prefix(evidence, &self.monitor.hidden).into(),
                _ => unreachable!("a check of traces gives a path"),
            },
            Answer::Settled if !turn.has_fault && !self.problem.question.is_negated => {
                self.is_settled = true;
                Answer::OutOfAllowance
            }
            answer => answer,
        })
    }
}
