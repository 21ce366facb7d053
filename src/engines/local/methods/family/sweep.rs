//! Chooses a waiting state for each component from one end of a family to the other, and keeps of each choice only what
//! bears on the later ones. That is finite, so the middle block can be repeated until nothing new comes of it.

use std::collections::BTreeSet;
use std::ops::Range;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::layout::{Family, Place};
use crate::budget::{Allowance, GaveUp};
use crate::engines::local::methods::linear::Weights;
use crate::engines::local::methods::view::Blocked;
use crate::lts::StateId;
use crate::network::{ComponentId, Party};

/// A component of the quotient, and its state.
type Local = (ComponentId, StateId);

/// What a stuck state must keep. It is looked at when the last of its components is chosen.
enum Constraint {
    Pair([ComponentId; 2], FxHashSet<[StateId; 2]>),
    Refused(Vec<Party>),
}

/// A sum over all components, with a weight for each state of the quotient.
struct Total {
    weights: Vec<Vec<i64>>,
    /// For each position, the least that those after it can add. Without, the total must be positive; with, zero.
    least_rest: Option<Vec<i64>>,
}

/// The states of the components that later ones depend on, and the totals so far.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Summary {
    states: Vec<StateId>,
    totals: Vec<i64>,
}

/// Each with its last choice, as a position in the trail.
type Summaries = IndexMap<Summary, Option<usize>, FxBuildHasher>;

pub struct Sweep<'f> {
    family: &'f Family,
    /// By position in the family's order.
    constraints: Vec<Vec<Constraint>>,
    /// Before each position and after the last, the components that a summary has.
    frontiers: Vec<Vec<ComponentId>>,
    middle: Range<usize>,
    totals: Vec<Total>,
    /// Every choice, with the one before it.
    trail: Vec<(Option<usize>, Local)>,
}

impl Constraint {
    fn scope(&self) -> Vec<ComponentId> {
        match self {
            Constraint::Pair(pair, _) => pair.to_vec(),
            Constraint::Refused(parties) => parties.iter().map(|party| party.component).collect(),
        }
    }
}

impl<'f> Sweep<'f> {
    /// It gives up if the middle block does not end as it begins.
    pub fn new(family: &'f Family, allowance: &Allowance) -> Result<Self, GaveUp> {
        let net = &family.net;
        let mut all = Vec::new();
        let mut pairs = BTreeSet::new();
        for (rule, _) in net.rules.iter().zip(&family.is_wide).filter(|entry| !entry.1) {
            for (position, one) in rule.parties.iter().enumerate() {
                pairs.extend(
                    rule.parties[position + 1..].iter().map(|other| [one.component, other.component]),
                );
            }
            if rule.is_way_out() && rule.parties.len() > 2 {
                all.push(Constraint::Refused(rule.parties.to_vec()));
            }
        }
        for pair in pairs {
            let blocked = Blocked::new(net, &pair, allowance)?;
            all.push(Constraint::Pair(pair, blocked.iter().map(|tuple| [tuple[0], tuple[1]]).collect()));
        }
        let mut positions = vec![0; family.order.len()];
        for (position, component) in family.order.iter().enumerate() {
            positions[component.index()] = position;
        }
        let mut constraints = Vec::from_iter(positions.iter().map(|_| Vec::new()));
        let mut last_needed = positions.clone();
        for constraint in all {
            let scope = constraint.scope();
            let last = scope.iter().map(|member| positions[member.index()]).fold(0, usize::max);
            for member in scope {
                last_needed[member.index()] = last_needed[member.index()].max(last);
            }
            constraints[last].push(constraint);
        }
        let mut frontiers = vec![Vec::new()];
        for (position, &component) in family.order.iter().enumerate() {
            let earlier = frontiers[position].iter().copied().chain([component]);
            frontiers.push(earlier.filter(|member| last_needed[member.index()] > position).collect());
        }

        let place = |component: &ComponentId| family.places[component.index()];
        let start = family.order.iter().position(|it| place(it) == Place::Row(family.middle(), 0));
        let start = start.expect("every block has a component");
        let middle = start..start + family.block_size();
        let moved_on = |component: &ComponentId| match place(component) {
            Place::Row(block, position) => Place::Row(block + 1, position),
            fixed => fixed,
        };
        if !frontiers[middle.start].iter().map(moved_on).eq(frontiers[middle.end].iter().map(place)) {
            return Err(GaveUp::OutOfAllowance);
        }
        let mut sweep =
            Sweep { family, constraints, frontiers, middle, totals: Vec::new(), trail: Vec::new() };
        sweep.add_wide_conditions();
        Ok(sweep)
    }

    fn add_wide_conditions(&mut self) {
        let net = &self.family.net;
        let wide =
            net.rules.iter().zip(&self.family.is_wide).filter(|entry| *entry.1 && entry.0.is_way_out());
        for (rule, _) in wide {
            let mut refusing = Vec::new();
            for &Party { component, event } in &rule.parties {
                let states =
                    net[component].lts.states().filter(|&state| !net[component].offers(state, event));
                refusing.extend(states.map(|state| (self.image(component), state)));
            }
            self.add_some_of(&refusing);
        }
        if let Some(suspects) = &net.suspects {
            let suspects =
                Vec::from_iter(suspects.iter().map(|&(component, state)| (self.image(component), state)));
            self.add_some_of(&suspects);
        }
    }

    fn image(&self, component: ComponentId) -> ComponentId {
        self.family.image(self.family.places[component.index()])
    }

    fn no_weights(&self) -> Vec<Vec<i64>> {
        let mut weights = Vec::new();
        for component in self.family.net.components() {
            let image = self.image(component).index();
            weights.resize(weights.len().max(image + 1), Vec::new());
            weights[image] = vec![0; self.family.net[component].lts.state_count()];
        }
        weights
    }

    /// From now on, some component must be in one of these states.
    pub fn add_some_of(&mut self, states: &[Local]) {
        let mut weights = self.no_weights();
        for (component, state) in states {
            weights[component.index()][state.index()] = 1;
        }
        self.totals.push(Total { weights, least_rest: None });
    }

    /// From now on, the weights must add up to zero. Says whether it can keep track of that: the waiting states of a block
    /// must not weigh both ways.
    pub fn add_count(&mut self, count: &Weights) -> bool {
        let Family { net, order, places, .. } = self.family;
        'signs: for sign in [1, -1] {
            let mut weights = self.no_weights();
            for (component, own) in count {
                weights[component.index()] = own.iter().map(|weight| sign * weight).collect();
            }
            let mut least_rest = vec![0; order.len()];
            let mut rest = 0;
            for (position, &component) in order.iter().enumerate().rev() {
                least_rest[position] = rest;
                let own = &weights[self.image(component).index()];
                let least = net[component].waiting().map(|state| own[state.index()]).min().unwrap_or(0);
                match places[component.index()] {
                    Place::Fixed(_) => rest += least,
                    Place::Row(..) if least < 0 => continue 'signs,
                    Place::Row(..) => {}
                }
            }
            self.totals.push(Total { weights, least_rest: Some(least_rest) });
            return true;
        }
        false
    }

    /// A stuck state of some member of the family that nothing known rules out.
    pub fn candidate(&mut self, allowance: &Allowance) -> Result<Option<Vec<Local>>, GaveUp> {
        self.trail.clear();
        let start = Summary { states: Vec::new(), totals: vec![0; self.totals.len()] };
        let mut all = self.choose(Summaries::from_iter([(start, None)]), 0..self.middle.start, allowance)?;
        let mut fresh = all.clone();
        while !fresh.is_empty() {
            fresh = self.choose(fresh, self.middle.clone(), allowance)?;
            fresh.retain(|summary, _| !all.contains_key(summary));
            all.extend(fresh.clone());
        }
        let ends = self.choose(all, self.middle.start..self.family.order.len(), allowance)?;
        let is_kept = |(total, &sum): (&Total, &i64)| sum == i64::from(total.least_rest.is_none());
        let found = ends.into_iter().find(|end| self.totals.iter().zip(&end.0.totals).all(is_kept));
        Ok(found.map(|(_, last)| {
            std::iter::successors(last, |&choice| self.trail[choice].0)
                .map(|choice| self.trail[choice].1)
                .collect()
        }))
    }

    fn choose(
        &mut self,
        mut summaries: Summaries,
        positions: Range<usize>,
        allowance: &Allowance,
    ) -> Result<Summaries, GaveUp> {
        let Family { net, order, .. } = self.family;
        let mut chosen = vec![StateId(0); order.len()];
        for position in positions {
            let component = order[position];
            let image = self.image(component);
            for (summary, last) in std::mem::take(&mut summaries) {
                for (member, &state) in self.frontiers[position].iter().zip(&summary.states) {
                    chosen[member.index()] = state;
                }
                for state in net[component].waiting() {
                    allowance.spend(1 + self.constraints[position].len())?;
                    chosen[component.index()] = state;
                    let Some(next) = self.extended(&summary, position, &chosen) else { continue };
                    if let indexmap::map::Entry::Vacant(entry) = summaries.entry(next) {
                        allowance.spend(20)?;
                        entry.insert(Some(self.trail.len()));
                        self.trail.push((last, (image, state)));
                    }
                }
            }
        }
        Ok(summaries)
    }

    fn extended(&self, summary: &Summary, position: usize, chosen: &[StateId]) -> Option<Summary> {
        let Family { net, order, .. } = self.family;
        let holds = |constraint: &Constraint| match constraint {
            Constraint::Pair(pair, blocked) => blocked.contains(&pair.map(|member| chosen[member.index()])),
            Constraint::Refused(parties) => {
                parties.iter().any(|it| !net[it.component].offers(chosen[it.component.index()], it.event))
            }
        };
        if !self.constraints[position].iter().all(holds) {
            return None;
        }
        let component = order[position];
        let mut totals = Vec::new();
        for (total, before) in self.totals.iter().zip(&summary.totals) {
            let sum =
                before + total.weights[self.image(component).index()][chosen[component.index()].index()];
            totals.push(match &total.least_rest {
                None => sum.min(1),
                Some(least) if sum + least[position] > 0 => return None,
                Some(_) => sum,
            });
        }
        let states = self.frontiers[position + 1].iter().map(|member| chosen[member.index()]).collect();
        Some(Summary { states, totals })
    }
}
