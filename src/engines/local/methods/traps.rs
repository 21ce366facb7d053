//! Traps, as in D-Finder: sets of local states such that a firing which takes some party out of the set puts
//! some party into it. One that holds an initial state is never empty.

use super::directed::alternatives;
use super::net::Net;
use crate::budget::{Allowance, GaveUp};
use crate::lts::{Lts, StateId};
use crate::network::{ComponentId, Party};

type Local = (ComponentId, StateId);

pub struct Traps<'n> {
    net: &'n Net,
    reversed: Vec<Lts>,
    edges: Vec<Vec<Vec<(StateId, StateId)>>>,
}

impl<'n> Traps<'n> {
    pub fn new(net: &'n Net) -> Self {
        Traps {
            net,
            reversed: net.nodes.iter().map(|node| node.reversed()).collect(),
            edges: net.nodes.iter().map(|node| node.edges_by_action()).collect(),
        }
    }

    fn for_states(&self) -> Vec<Vec<bool>> {
        self.net.nodes.iter().map(|node| vec![false; node.lts.state_count()]).collect()
    }

    fn for_actions(&self) -> Vec<Vec<bool>> {
        self.net.nodes.iter().map(|node| vec![false; node.rules.len()]).collect()
    }

    fn edges(&self, party: &Party) -> &[(StateId, StateId)] {
        &self.edges[party.component.index()][party.event.index()]
    }

    /// A trap that the candidate has emptied, though the initial state has not.
    pub fn refuting(
        &self,
        candidate: &[StateId],
        allowance: &Allowance,
    ) -> Result<Option<Vec<Local>>, GaveUp> {
        // One that also avoids the candidate's like rules it out whatever its data, and not value by value.
        let alike = self.net.components().flat_map(|component| {
            alternatives(self.net, candidate, component).into_iter().map(move |state| (component, state))
        });
        let alike = Vec::from_iter(alike);
        if alike.len() > candidate.len()
            && let Some(trap) = self.avoiding(alike, allowance)?
        {
            return Ok(Some(trap));
        }
        self.avoiding(self.net.components().zip(candidate.iter().copied()).collect(), allowance)
    }

    /// A trap that holds an initial state, and none of these.
    pub fn avoiding(&self, states: Vec<Local>, allowance: &Allowance) -> Result<Option<Vec<Local>>, GaveUp> {
        allowance.spend(self.net.size() as usize)?;
        let (outside, leads_out) = self.largest(states);
        let mut starts: Vec<ComponentId> =
            self.net.components().filter(|component| !outside[component.index()][0]).collect();
        // The states of a component that has gone least far are likely to give a small trap.
        starts.sort_by_key(|component| outside[component.index()].iter().filter(|&&is_out| !is_out).count());
        Ok(starts.first().map(|&start| self.grown(start, &outside, &leads_out)))
    }

    /// The states outside the largest trap that avoids the given ones, and the actions that lead to them.
    fn largest(&self, mut pending: Vec<Local>) -> (Vec<Vec<bool>>, Vec<Vec<bool>>) {
        let net = self.net;
        let mut outside = self.for_states();
        let mut leads_out = self.for_actions();
        let mut escapes = self.for_actions();
        let mut holding: Vec<usize> = net.rules.iter().map(|rule| rule.parties.len()).collect();
        while let Some((component, state)) = pending.pop() {
            if std::mem::replace(&mut outside[component.index()][state.index()], true) {
                continue;
            }
            for edge in self.reversed[component.index()].edges(state) {
                pending.extend(
                    escapes[component.index()][edge.event.index()].then_some((component, edge.target)),
                );
                if std::mem::replace(&mut leads_out[component.index()][edge.event.index()], true) {
                    continue;
                }
                for &rule in &net[component].rules[edge.event.index()] {
                    holding[rule.index()] -= 1;
                    for party in net[rule].parties.iter().take_while(|_| holding[rule.index()] == 0) {
                        if !std::mem::replace(
                            &mut escapes[party.component.index()][party.event.index()],
                            true,
                        ) {
                            let leaving = self
                                .edges(party)
                                .iter()
                                .filter(|edge| outside[party.component.index()][edge.1.index()]);
                            pending.extend(leaving.map(|edge| (party.component, edge.0)));
                        }
                    }
                }
            }
        }
        (outside, leads_out)
    }

    /// A small trap inside the largest one, since a large one rules out few other candidates.
    fn grown(&self, start: ComponentId, outside: &[Vec<bool>], leads_out: &[Vec<bool>]) -> Vec<Local> {
        let net = self.net;
        let mut is_in = self.for_states();
        let mut is_covered = self.for_actions();
        let mut trap = Vec::new();
        let mut pending = vec![(start, Lts::INITIAL)];
        let mut is_safe = self.for_actions();
        while let Some((component, state)) = pending.pop() {
            if std::mem::replace(&mut is_in[component.index()][state.index()], true) {
                continue;
            }
            trap.push((component, state));
            for edge in net[component].lts.edges(state) {
                if is_in[component.index()][edge.target.index()]
                    || is_safe[component.index()][edge.event.index()]
                {
                    continue;
                }
                if !outside[component.index()][edge.target.index()] {
                    pending.push((component, edge.target));
                    continue;
                }
                is_safe[component.index()][edge.event.index()] = true;
                for &rule in &net[component].rules[edge.event.index()] {
                    let catchers = net[rule]
                        .parties
                        .iter()
                        .filter(|party| !leads_out[party.component.index()][party.event.index()]);
                    let catcher = catchers.min_by_key(|party| {
                        (!is_covered[party.component.index()][party.event.index()], self.edges(party).len())
                    });
                    let party = catcher.expect("the state is in the largest trap");
                    if !std::mem::replace(&mut is_covered[party.component.index()][party.event.index()], true)
                    {
                        pending.extend(self.edges(party).iter().map(|edge| (party.component, edge.1)));
                    }
                }
            }
        }
        trap
    }
}
