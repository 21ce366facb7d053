//! A refutation: each clause is true of every reachable stuck state, and together they have no model.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Flaw, Group, Tuple, require};
use crate::budget::Budget;
use crate::engines::local::methods::certificate::{Atom, Fact, Literal, Reason, Refutation};
use crate::engines::local::methods::net::Net;
use crate::lts::{Lts, StateId};
use crate::network::{ComponentId, Party};

pub fn check(net: &Net, refutation: &Refutation, budget: &Budget) -> Result<(), Flaw> {
    let mut views: Vec<Vec<Tuple>> = Vec::new();
    for fact in &refutation.facts {
        budget.poll()?;
        views.push(if let Fact::View(members) = fact {
            Group::new(net, members).blocked(budget)?
        } else {
            Vec::new()
        });
        require(is_invariant(net, fact), "a rule breaks an invariant")?;
    }
    let mut units = Units::new(refutation.atoms.len());
    for (clause, reason) in &refutation.clauses {
        budget.poll()?;
        let denial = || Denial::new(net, clause, &refutation.atoms);
        let holds = match *reason {
            Reason::Derived => units.implies(clause),
            Reason::Local(component) => denial().states(component).next().is_none(),
            Reason::Blocked(rule) => {
                let denial = denial();
                net[rule].is_way_out()
                    && net[rule].parties.iter().all(|party| {
                        denial.said(party.component).contains(&(Atom::Offers(party.event), true))
                    })
            }
            Reason::Suspects => net.suspects.as_ref().is_some_and(|suspects| denial().excludes(suspects)),
            Reason::Fact(fact) => match (&refutation.facts[fact], denial()) {
                (Fact::View(members), denial) => {
                    let allowed: Vec<FxHashSet<StateId>> =
                        members.iter().map(|&member| denial.states(member).collect()).collect();
                    !views[fact].iter().any(|tuple| {
                        tuple.iter().zip(&allowed).all(|(state, allowed)| allowed.contains(state))
                    })
                }
                (Fact::Trap(states), denial) => denial.excludes(states),
                (Fact::Weights(weights), denial) => [1, -1].into_iter().any(|sign| {
                    let least = |(component, own): &(ComponentId, Vec<i64>)| {
                        denial.states(*component).map(|state| sign * i128::from(own[state.index()])).min()
                    };
                    weights.iter().map(least).sum::<Option<i128>>().is_none_or(|least| least > 0)
                }),
            },
        };
        require(holds, "a clause does not follow")?;
        units.add(clause);
    }
    require(units.implies(&[]), "the clauses do not contradict each other")
}

pub fn is_invariant(net: &Net, fact: &Fact) -> bool {
    let rules_of = |components: FxHashSet<ComponentId>| -> FxHashSet<_> {
        components.into_iter().flat_map(|component| net[component].rules.concat()).collect()
    };
    match fact {
        Fact::View(_) => true,
        Fact::Trap(states) => {
            let (trap, members): (FxHashSet<_>, FxHashSet<_>) =
                states.iter().map(|&state| (state, state.0)).unzip();
            // The actions that can end outside the trap, and whether they can start inside it then.
            let mut exits: FxHashMap<Party, bool> = FxHashMap::default();
            for &component in &members {
                for (source, edge) in
                    net[component].all_edges().filter(|entry| !trap.contains(&(component, entry.1.target)))
                {
                    *exits.entry(Party { component, event: edge.event }).or_default() |=
                        trap.contains(&(component, source));
                }
            }
            let catches = |party: &Party| members.contains(&party.component) && !exits.contains_key(party);
            states.iter().any(|state| state.1 == Lts::INITIAL)
                && rules_of(members.clone()).into_iter().all(|rule| {
                    net[rule].parties.iter().any(catches)
                        || !net[rule].parties.iter().any(|party| exits.get(party) == Some(&true))
                })
        }
        Fact::Weights(weights) => {
            let mut changes: FxHashMap<Party, i128> = FxHashMap::default();
            let members: FxHashSet<ComponentId> = weights.iter().map(|entry| entry.0).collect();
            let is_uniform = weights.iter().all(|(component, own)| {
                own[0] == 0
                    && net[*component].all_edges().all(|(source, edge)| {
                        let change = i128::from(own[edge.target.index()]) - i128::from(own[source.index()]);
                        *changes.entry(Party { component: *component, event: edge.event }).or_insert(change)
                            == change
                    })
            });
            is_uniform
                && members.len() == weights.len()
                && rules_of(members).into_iter().all(|rule| {
                    net[rule].parties.iter().filter_map(|party| changes.get(party)).sum::<i128>() == 0
                })
        }
    }
}

/// What would be true of each component in a stuck state that broke a clause.
struct Denial<'n> {
    net: &'n Net,
    said: FxHashMap<ComponentId, Vec<(Atom, bool)>>,
}

impl<'n> Denial<'n> {
    fn new(net: &'n Net, clause: &[Literal], atoms: &[(ComponentId, Atom)]) -> Self {
        let mut said: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for literal in clause {
            let (component, atom) = atoms[literal.atom as usize];
            said.entry(component).or_default().push((atom, !literal.holds));
        }
        Denial { net, said }
    }

    fn said(&self, component: ComponentId) -> &[(Atom, bool)] {
        self.said.get(&component).map_or(&[], Vec::as_slice)
    }

    /// The waiting states that the component could be in.
    fn states(&self, component: ComponentId) -> impl Iterator<Item = StateId> {
        let node = &self.net[component];
        let said = self.said(component);
        let mut from = 0;
        let mut to = node.lts.state_count() as u32;
        let mut others = FxHashSet::default();
        let mut offers = Vec::new();
        for &entry in said {
            match entry {
                (Atom::In(state), true) => (from, to) = (from.max(state.0), to.min(state.0 + 1)),
                (Atom::In(state), false) => _ = others.insert(state),
                (Atom::UpTo(state), true) => to = to.min(state.0 + 1),
                (Atom::UpTo(state), false) => from = from.max(state.0 + 1),
                (Atom::Offers(action), holds) => offers.push((action, holds)),
            }
        }
        (from..to).map(StateId).filter(move |&state| {
            node.is_waiting[state.index()]
                && !others.contains(&state)
                && offers.iter().all(|&(action, holds)| node.offers(state, action) == holds)
        })
    }

    fn excludes(&self, states: &[(ComponentId, StateId)]) -> bool {
        let mut allowed: FxHashMap<ComponentId, FxHashSet<StateId>> = FxHashMap::default();
        !states.iter().any(|(component, state)| {
            allowed.entry(*component).or_insert_with(|| self.states(*component).collect()).contains(state)
        })
    }
}

/// Unit propagation, with two watched literals for each clause.
struct Units {
    values: Vec<Option<bool>>,
    trail: Vec<Literal>,
    clauses: Vec<Vec<Literal>>,
    watchers: Vec<[Vec<usize>; 2]>,
    is_contradictory: bool,
}

impl Units {
    fn new(atoms: usize) -> Units {
        Units {
            values: vec![None; atoms],
            trail: Vec::new(),
            clauses: Vec::new(),
            watchers: vec![Default::default(); atoms],
            is_contradictory: false,
        }
    }

    fn value(&self, literal: Literal) -> Option<bool> {
        self.values[literal.atom as usize].map(|value| value == literal.holds)
    }

    fn watchers(&mut self, literal: Literal) -> &mut Vec<usize> {
        &mut self.watchers[literal.atom as usize][usize::from(literal.holds)]
    }

    fn add(&mut self, clause: &[Literal]) {
        let mut open: Vec<Literal> =
            clause.iter().copied().filter(|&literal| self.value(literal) != Some(false)).collect();
        open.sort_unstable();
        open.dedup();
        match open[..] {
            [] => self.is_contradictory = true,
            [only] => self.is_contradictory |= !self.assume(only),
            [first, second, ..] => {
                let number = self.clauses.len();
                for literal in [first, second] {
                    self.watchers(literal).push(number);
                }
                self.clauses.push(open);
            }
        }
    }

    fn implies(&mut self, clause: &[Literal]) -> bool {
        let settled = self.trail.len();
        let clashes = self.is_contradictory || clause.iter().any(|&literal| !self.assume(!literal));
        for literal in self.trail.drain(settled..) {
            self.values[literal.atom as usize] = None;
        }
        clashes
    }

    /// Makes the literal true, with all that follows. False means a conflict.
    fn assume(&mut self, literal: Literal) -> bool {
        let mut pending = std::collections::VecDeque::from([literal]);
        while let Some(literal) = pending.pop_front() {
            match self.value(literal) {
                Some(true) => continue,
                Some(false) => return false,
                None => self.values[literal.atom as usize] = Some(literal.holds),
            }
            self.trail.push(literal);
            for number in std::mem::take(self.watchers(!literal)) {
                let mut clause = std::mem::take(&mut self.clauses[number]);
                if clause[0] == !literal {
                    clause.swap(0, 1);
                }
                if self.value(clause[0]) != Some(true) {
                    match (2..clause.len()).find(|&position| self.value(clause[position]) != Some(false)) {
                        Some(position) => clause.swap(1, position),
                        None => pending.push_back(clause[0]),
                    }
                }
                self.watchers(clause[1]).push(number);
                self.clauses[number] = clause;
            }
        }
        true
    }
}
