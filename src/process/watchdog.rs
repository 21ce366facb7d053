//! Watchdogs (Goldsmith and others, *Watchdog transformations for property-oriented model-checking*).
//! A state holds every state that the watched process could be in, so it follows the normal form.

use indexmap::{IndexMap, IndexSet};

use super::{Definitions, EventSetId, Halt, Operator, Processes, Step, TermId};
use crate::event::Event;
use crate::lts::normal::minimal_sets;

impl<D: Definitions> Processes<D> {
    pub(super) fn watch(
        &mut self,
        state: TermId,
        alphabet: EventSetId,
        bark: Event,
    ) -> Result<Vec<Step>, Halt> {
        let operator = self.terms[state].operator.clone();
        let mut members: IndexSet<TermId> = self.terms[state].operands.iter().copied().collect();
        let mut after = IndexMap::<Event, Vec<TermId>>::new();
        let mut acceptances = Vec::new();
        let mut next = 0;
        while let Some(&member) = members.get_index(next) {
            next += 1;
            let edges = self.edges(member)?;
            for &(event, target) in edges.iter() {
                if event == Event::TAU {
                    _ = members.insert(target)
                } else {
                    after.entry(event).or_default().push(target)
                }
            }
            if edges.iter().all(|edge| edge.0 != Event::TAU) {
                acceptances.push(edges.iter().map(|edge| edge.0).collect());
            }
        }
        let mut steps = Vec::new();
        for (&event, targets) in &mut after {
            targets.sort_unstable();
            targets.dedup();
            steps.push(Step::own(event, self.terms.make(operator.clone(), targets)));
        }
        let stop = self.terms.make(Operator::Stop, &[]);
        let barking = self.terms.make(Operator::Prefix([bark].into()), &[stop]);
        steps.extend(
            self.members(alphabet)?
                .iter()
                .filter(|event| !after.contains_key(*event))
                .map(|&event| Step::own(event, barking)),
        );
        if let Operator::FailureWatchdog(..) = operator {
            // It can offer just a set that the process may not refuse. Elsewhere it is never stable.
            let div = self.terms.make(Operator::Div, &[]);
            steps.push(Step::own(Event::TAU, state));
            for set in self.unrefusable(acceptances)? {
                let next = vec![div; set.len()];
                steps.push(Step::own(Event::TAU, self.terms.make(Operator::Prefix(set.into()), &next)));
            }
        }
        Ok(steps)
    }

    /// The minimal sets that meet every acceptance.
    fn unrefusable(&self, acceptances: Vec<Vec<Event>>) -> Result<Vec<Vec<Event>>, Halt> {
        let mut sets = vec![Vec::new()];
        for acceptance in acceptances {
            let with = |set: &Vec<Event>, event: Event| {
                let mut set = set.clone();
                set.binary_search(&event).map(drop).unwrap_or_else(|position| set.insert(position, event));
                set
            };
            sets = minimal_sets(
                sets.iter().flat_map(|set| acceptance.iter().map(|&event| with(set, event))).collect(),
                &self.budget,
            )?;
        }
        Ok(sets)
    }
}
