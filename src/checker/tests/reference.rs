//! Verdicts from the plain rules alone.

use std::collections::BTreeSet;

use super::*;
use crate::lts::naive::{self, Events, States};
use crate::lts::{Graph, StateId};

/// The naive checks take time exponential in this. Larger processes are held against each other instead.
const STATE_LIMIT: usize = 300;

/// `None` if the process is large, or runs into an error.
fn graph(checker: &Checker, state: TermId) -> Option<Lts> {
    let mut graph = checker.session.term_graph(state);
    let mut lts = Lts::default();
    while lts.state_count() < graph.state_count() && graph.state_count() <= STATE_LIMIT {
        lts.push_state(&mut graph.edges(StateId::new(lts.state_count())).unwrap().to_vec());
    }
    (graph.state_count() <= STATE_LIMIT && !lts.events().contains(&Event::FAULT)).then_some(lts)
}

fn acceptances(lts: &Lts, states: &States) -> Vec<Events> {
    states.iter().filter(|&&state| lts.is_stable(state)).map(|&state| naive::initials(lts, state)).collect()
}

pub fn holds(checker: &Checker, assertion: &Assertion) -> Option<bool> {
    let Question { claim, model, process, .. } = Question::of(assertion, &checker.session).unwrap();
    let lts = graph(checker, process)?;
    let is_calm = |states: &States| !(model.sees_divergence() && naive::diverges(&lts, states));
    let possible = |states: &States| -> Events {
        states
            .iter()
            .flat_map(|&state| naive::initials(&lts, state))
            .filter(|&event| event != Event::TAU)
            .collect()
    };
    let after_every_trace = |test: &dyn Fn(&States) -> bool| {
        let mut seen = BTreeSet::new();
        let mut pending = vec![naive::start(&lts)];
        while let Some(states) = pending.pop() {
            if seen.insert(states.clone()) {
                pending.extend(possible(&states).into_iter().map(|event| naive::after(&lts, &states, event)));
            }
        }
        seen.iter().all(|states| is_calm(states) && test(states))
    };
    Some(match claim {
        Claim::Refines(spec) => naive::refines(&graph(checker, spec)?, &lts, model),
        Claim::DeadlockFree => {
            after_every_trace(&|states| !acceptances(&lts, states).contains(&Events::new()))
        }
        Claim::Satisfies(_) | Claim::Bounds(_) | Claim::Monitored(_) | Claim::Count => return None,
        Claim::DivergenceFree => after_every_trace(&|_| true),
        Claim::Deterministic => after_every_trace(&|states| {
            acceptances(&lts, states).iter().all(|offers| *offers == possible(states))
        }),
        Claim::HasTrace(events) => {
            let step = |states: States, event: Event| {
                let is_certain = model == Model::Traces
                    || acceptances(&lts, &states).iter().all(|offers| offers.contains(&event));
                Some(naive::after(&lts, &states, event))
                    .filter(|next| is_certain && is_calm(&states) && !next.is_empty())
            };
            events.into_iter().try_fold(naive::start(&lts), step).is_some()
        }
    })
}
