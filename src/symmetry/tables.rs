//! Tables without bisimilar states. Between two of those, a permutation of labels leaves at most one isomorphism, so no
//! state has to be read in order to know its image.

use super::graph::EventMap;
use crate::budget::{Allowance, GaveUp};
use crate::compress::bisimilar_classes;
use crate::lts::{Edge, Lts, StateId};

/// The work of a bisimulation, for each state and edge.
const BISIMULATION_WORK: usize = 3;

pub struct Minimal {
    pub lts: Lts,
    /// For each state of the original, the one here. The initial state stays first.
    pub classes: Vec<StateId>,
    /// For each state here, the least of the original.
    pub members: Vec<StateId>,
}

fn classes(lts: &Lts, allowance: &Allowance) -> Result<Vec<usize>, GaveUp> {
    allowance.spend(BISIMULATION_WORK * (lts.state_count() + lts.edge_count()))?;
    Ok(bisimilar_classes(lts, &allowance.budget)?)
}

impl Minimal {
    pub fn new(original: &Lts, allowance: &Allowance) -> Result<Minimal, GaveUp> {
        let mut numbers = vec![None; original.state_count()];
        let mut minimal = Minimal { lts: Lts::default(), classes: Vec::new(), members: Vec::new() };
        for (state, class) in original.states().zip(classes(original, allowance)?) {
            minimal.classes.push(*numbers[class].get_or_insert_with(|| {
                minimal.members.push(state);
                StateId::new(minimal.members.len() - 1)
            }));
        }
        let mut row = Vec::new();
        for &member in &minimal.members {
            let edges = original.edges(member).iter();
            row.extend(
                edges.map(|edge| Edge { event: edge.event, target: minimal.classes[edge.target.index()] }),
            );
            minimal.lts.push_state(&mut row);
        }
        Ok(minimal)
    }

    /// For each state, that of the other table which does the same under the new labels. These must be distinct.
    pub fn isomorphism(
        &self,
        labels: &EventMap,
        other: &Minimal,
        allowance: &Allowance,
    ) -> Result<Option<Vec<StateId>>, GaveUp> {
        let count = self.lts.state_count();
        if labels.is_empty() && std::ptr::eq(self, other) {
            return Ok(Some(self.lts.states().collect()));
        }
        if count != other.lts.state_count() {
            return Ok(None);
        }
        let mut both = other.lts.clone();
        let mut row = Vec::new();
        for state in self.lts.states() {
            row.extend(self.lts.edges(state).iter().map(|edge| Edge {
                event: *labels.get(&edge.event).unwrap_or(&edge.event),
                target: StateId::new(count + edge.target.index()),
            }));
            both.push_state(&mut row);
        }
        let classes = classes(&both, allowance)?;
        let mut images = vec![None; 2 * count];
        for state in other.lts.states() {
            images[classes[state.index()]] = Some(state);
        }
        Ok(classes[count..].iter().map(|&class| images[class]).collect())
    }
}
