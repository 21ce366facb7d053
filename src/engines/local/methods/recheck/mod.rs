//! Checks a certificate against a net. It uses nothing of the provers', and is written to be read.

mod clauses;
mod ranking;
mod strikes;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub use clauses::is_invariant;

use super::certificate::Certificate;
use super::livelock::Strike;
use super::net::Net;
use crate::budget::{Budget, Spent};
use crate::event::Event;
use crate::lts::{Lts, StateId};
use crate::network::ComponentId;

enum Flaw {
    Wrong(&'static str),
    Spent(Spent),
}

impl From<Spent> for Flaw {
    fn from(spent: Spent) -> Self {
        Flaw::Spent(spent)
    }
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(Flaw::Wrong(otherwise)) }
}

/// The inner error says what is wrong with the certificate.
pub fn recheck(
    net: &Net,
    certificate: &Certificate,
    budget: &Budget,
) -> Result<Result<(), &'static str>, Spent> {
    told(check(net, certificate, budget))
}

/// The same for a proof that there is no livelock.
pub fn strikes(net: &Net, strikes: &[Strike], budget: &Budget) -> Result<Result<(), &'static str>, Spent> {
    told(strikes::check(net, strikes, budget))
}

fn told(result: Result<(), Flaw>) -> Result<Result<(), &'static str>, Spent> {
    match result {
        Ok(()) => Ok(Ok(())),
        Err(Flaw::Wrong(why)) => Ok(Err(why)),
        Err(Flaw::Spent(spent)) => Err(spent),
    }
}

fn check(net: &Net, certificate: &Certificate, budget: &Budget) -> Result<(), Flaw> {
    match certificate {
        // A stuck part holds a cycle of requests too.
        Certificate::Ranking(ranking) => ranking::check(net, ranking, budget),
        Certificate::Refutation(refutation) if net.resting.is_some() => {
            clauses::check(&super::partial::marked(net), refutation, budget)
        }
        Certificate::Refutation(refutation) => clauses::check(net, refutation, budget),
        Certificate::Pieces(pieces) => check_pieces(net, pieces, budget),
    }
}

/// In a stuck state each piece could move but for a link to another. In a forest, some two ask each other.
fn check_pieces(net: &Net, pieces: &[(Vec<ComponentId>, Certificate)], budget: &Budget) -> Result<(), Flaw> {
    require(net.suspects.is_none() && net.resting.is_none(), "pieces answer no question but deadlock")?;
    let mut owners = vec![None; net.nodes.len()];
    for (number, (members, certificate)) in pieces.iter().enumerate() {
        require(
            members.iter().all(|member| owners[member.index()].replace(number).is_none()),
            "pieces overlap",
        )?;
        check(&net.piece(members), certificate, budget)?;
    }
    let owners: Vec<usize> =
        owners.into_iter().collect::<Option<_>>().ok_or(Flaw::Wrong("a component is in no piece"))?;
    let mut links = BTreeSet::new();
    for rule in &net.rules {
        if rule
            .parties
            .iter()
            .any(|party| owners[party.component.index()] != owners[rule.parties[0].component.index()])
        {
            require(rule.parties.len() == 2, "a link between pieces has many parties")?;
            links.insert([rule.parties[0].component, rule.parties[1].component]);
        }
    }
    let mut forest = petgraph::unionfind::UnionFind::new(pieces.len());
    for pair in links {
        require(forest.union(owners[pair[0].index()], owners[pair[1].index()]), "the pieces form a cycle")?;
        let group = Group::new(net, &pair);
        require(
            !group.blocked(budget)?.iter().any(|tuple| group.asks(0, tuple[0]) && group.asks(1, tuple[1])),
            "a bridge has a conflict",
        )?;
    }
    Ok(())
}

type Tuple = SmallVec<[StateId; 2]>;

/// A rule as a group sees it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Seen {
    /// For each member, its action if it takes part.
    actions: SmallVec<[Option<Event>; 2]>,
    is_binary: bool,
    /// Whether it is a way out that needs only members.
    frees: bool,
}

/// Some components, whose other partners always agree.
struct Group<'n> {
    graphs: Vec<&'n Lts>,
    /// By their first member and its action.
    rules: FxHashMap<(usize, Event), Vec<Seen>>,
    /// The actions by which each member of a pair asks the other for something.
    requests: FxHashSet<(usize, Event)>,
}

impl<'n> Group<'n> {
    fn new(net: &'n Net, members: &[ComponentId]) -> Self {
        let mut group = Group {
            graphs: members.iter().map(|&member| &net[member].lts).collect(),
            rules: FxHashMap::default(),
            requests: FxHashSet::default(),
        };
        let mut known = FxHashSet::default();
        for rule in net.rules_seen_by(members) {
            let actions: SmallVec<_> = members.iter().map(|&member| rule.action_of(member)).collect();
            let parties: SmallVec<[_; 2]> = actions
                .iter()
                .enumerate()
                .filter_map(|(member, action)| Some((member, (*action)?)))
                .collect();
            let seen = Seen {
                actions,
                is_binary: rule.parties.len() == 2,
                frees: rule.is_way_out() && parties.len() == rule.parties.len(),
            };
            if known.insert(seen.clone()) {
                group.requests.extend(parties.iter().filter(|_| seen.frees && seen.is_binary));
                group.rules.entry(parties[0]).or_default().push(seen);
            }
        }
        group
    }

    fn asks(&self, member: usize, state: StateId) -> bool {
        self.graphs[member].edges(state).iter().any(|edge| self.requests.contains(&(member, edge.event)))
    }

    /// Visits each rule that can fire, with each tuple that it can lead to.
    fn successors(&self, tuple: &Tuple, mut visit: impl FnMut(&Seen, &Tuple)) {
        for (member, graph) in self.graphs.iter().enumerate() {
            for rule in crate::lts::offers(graph.edges(tuple[member]))
                .filter_map(|action| self.rules.get(&(member, action)))
                .flatten()
            {
                self.targets(rule, member, &mut tuple.clone(), &mut visit);
            }
        }
    }

    fn targets(&self, rule: &Seen, member: usize, tuple: &mut Tuple, visit: &mut impl FnMut(&Seen, &Tuple)) {
        match rule.actions.get(member) {
            None => visit(rule, tuple),
            Some(None) => self.targets(rule, member + 1, tuple, visit),
            Some(&Some(action)) => {
                let source = tuple[member];
                for edge in self.graphs[member].after(source, action) {
                    tuple[member] = edge.target;
                    self.targets(rule, member + 1, tuple, visit);
                }
                tuple[member] = source;
            }
        }
    }

    /// The reachable tuples from which the group has no way out on its own.
    fn blocked(&self, budget: &Budget) -> Result<Vec<Tuple>, Spent> {
        let mut pending = vec![Tuple::from_elem(Lts::INITIAL, self.graphs.len())];
        let mut seen = FxHashSet::from_iter(pending.clone());
        let mut blocked = Vec::new();
        while let Some(tuple) = pending.pop() {
            budget.poll()?;
            let mut is_free = false;
            self.successors(&tuple, |rule, next| {
                is_free |= rule.frees;
                pending.extend(seen.insert(next.clone()).then(|| next.clone()));
            });
            blocked.extend((!is_free).then_some(tuple));
        }
        Ok(blocked)
    }
}
