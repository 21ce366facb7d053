//! The exact search for a starved reader, for when no local method settles it.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::Vital;
use super::readers::refused;
use crate::budget::{Phase, Spent};
use crate::check::{Account, Answer, Engine, Problem, Stop, Turn, Witness};
use crate::engines::local::subject::Subject;
use crate::event::Event;
use crate::lts::StateId;
use crate::network::Network;
use crate::network::expander::{Expander, Field, Moves};
use crate::network::lift::Path;
use crate::search::{Batch, Portable, Search, Space};

pub struct Starvation<'p, 's> {
    problem: Problem<'p, 's>,
    subject: Rc<Subject>,
    expander: Option<Expander<'static>>,
}

impl<'p, 's> Starvation<'p, 's> {
    pub fn new(problem: Problem<'p, 's>, subject: Rc<Subject>) -> Self {
        Starvation { problem, subject, expander: None }
    }
}

impl Engine for Starvation<'_, '_> {
    fn name(&self) -> &'static str {
        "explicit"
    }

    fn run(&mut self, turn: &Turn, account: &mut Account) -> Result<Answer<'_>, Stop> {
        let Problem { session, budget, .. } = self.problem;
        let subject = &*self.subject;
        let (Some(vital), 0) = (&subject.vital, turn.counterexamples) else { return Ok(Answer::Settled) };
        let network = &subject.parts.network;
        budget.enter(Phase::Searching);
        let expander =
            &*self.expander.insert(Expander::new(network, 0, &session.settings.thresholds, budget)?);
        let space = Starving::new(expander, network, vital);
        let options = session.settings.search_options();
        let mut search = Search::new(expander.layout.bits, &expander.initial(), &options, budget)?;
        let mut flagged = Vec::new();
        while flagged.is_empty() && !search.is_done() {
            flagged = search.advance(&space)?;
            account.count(&search);
        }
        let Some(state) = flagged.get(..expander.layout.words) else { return Ok(Answer::Settled) };
        let mut moves = Moves::default();
        let states = search.path_to(&space, state, search.depth() - 1)?;
        let mut path = Path::through(&states, state.len(), |source, target| {
            expander.expand(source, &mut moves);
            let step = moves.iter(state.len()).find(|step| step.1 == target);
            step.map(|step| step.0).ok_or(Stop::Unconfirmed("a step of the path was lost"))
        })?;
        expander.expand(state, &mut moves);
        if moves.events.contains(&Event::FAULT) && moves.iter(state.len()).any(|step| step.1 == state) {
            if network.is_partial() {
                return Ok(Answer::GaveUp("a component has more states than can be listed".to_owned()));
            }
            path.events.retain(|&event| event != Event::TAU);
            return Err(session.error_after(subject.parts.process, &path.events, budget)?.into());
        }
        path.rests.push(path.events.len());
        let last: Vec<StateId> = expander.layout.fields.iter().map(|field| field.state(state)).collect();
        Ok(Witness::Path(subject.evidence(expander, path), subject.wrong_at(session, &last)?).into())
    }
}

struct Starving<'a> {
    expander: &'a Expander<'static>,
    inputs: &'a FxHashSet<Event>,
    /// Each reader, with the states in which it refuses. `None` if some vital event is always refused.
    readers: Option<Vec<(Field, Vec<bool>)>>,
}

impl<'a> Starving<'a> {
    fn new(expander: &'a Expander<'static>, network: &Network, vital: &'a Vital) -> Self {
        let mut readers = Vec::new();
        for (reader, duties) in &vital.readers {
            let lts = network.components[reader.index()].lts();
            let refuses = lts.states().map(|state| refused(lts, state, duties).is_some()).collect();
            readers.push((expander.layout.fields[reader.index()], refuses));
        }
        Starving { expander, inputs: &vital.inputs, readers: vital.unread.is_none().then_some(readers) }
    }

    fn refuses(&self, state: &[u64]) -> bool {
        let Some(readers) = &self.readers else { return true };
        readers.iter().any(|(field, refuses)| refuses[field.get(state) as usize])
    }
}

impl Portable for Starving<'_> {}

impl Space for Starving<'_> {
    fn check(&self) -> Result<(), Spent> {
        self.expander.check_limits()
    }

    fn expand(&self, states: &[u64], out: &mut Batch) {
        let mut moves = Moves::default();
        let words = self.expander.layout.words;
        self.expander.expand(states, &mut moves);
        for (state, range) in states.chunks_exact(words).zip(moves.ranges()) {
            let events = &moves.events[range];
            let is_quiescent = events.iter().all(|event| self.inputs.contains(event));
            if events.contains(&Event::FAULT) || is_quiescent && self.refuses(state) {
                out.flagged.extend_from_slice(state);
            }
        }
        out.transitions += moves.events.len() as u64;
        out.successors.extend(moves.iter(words).filter(|step| step.0 != Event::TICK).flat_map(|step| step.1));
    }
}
