//! The product of a few components, in which rules with other parties need only their consent. It holds
//! the projection of every reachable state of the whole.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::net::Net;
use crate::budget::{Allowance, GaveUp};
use crate::event::Event;
use crate::lts::{Lts, StateId};
use crate::network::ComponentId;

pub type Tuple = SmallVec<[StateId; 4]>;

/// Members by their positions, each with an action.
type Parties = SmallVec<[(usize, Event); 2]>;

/// What the rules that look alike from inside the group have in common.
#[derive(Clone, Copy)]
pub struct Kind {
    /// One is a way out that needs nobody else.
    pub is_way_out: bool,
    /// None needs anybody else.
    pub is_inner: bool,
    /// One has just two parties.
    pub is_binary: bool,
}

pub struct Firing<'a> {
    pub kind: Kind,
    /// The members that move, each with the position of its edge among all of that member's.
    pub edges: &'a [(usize, usize)],
    pub target: &'a [StateId],
}

pub struct View<'n> {
    net: &'n Net,
    members: Vec<ComponentId>,
    rules: IndexMap<Parties, Kind, FxBuildHasher>,
    /// For each member and action, the rules in which it is the first party.
    leads: Vec<Vec<SmallVec<[u32; 2]>>>,
}

/// The tuples found so far, numbered from the initial one.
pub struct Tuples {
    radices: Vec<u64>,
    numbers: FxHashMap<u64, u32>,
    flat: Vec<StateId>,
}

impl Tuples {
    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    pub fn get(&self, number: usize) -> Tuple {
        Tuple::from_slice(&self.flat[number * self.radices.len()..][..self.radices.len()])
    }

    #[inline]
    pub fn number(&mut self, tuple: &[StateId]) -> usize {
        let key =
            tuple.iter().zip(&self.radices).fold(0, |key, (state, radix)| key * radix + u64::from(state.0));
        let next = self.numbers.len() as u32;
        *self.numbers.entry(key).or_insert_with(|| {
            self.flat.extend_from_slice(tuple);
            next
        }) as usize
    }
}

impl<'n> View<'n> {
    /// The members are sorted.
    pub fn new(
        net: &'n Net,
        members: &[ComponentId],
        allowance: &Allowance,
    ) -> Result<(Self, Tuples), GaveUp> {
        let mut rules: IndexMap<Parties, Kind, FxBuildHasher> = IndexMap::default();
        for rule in net.rules_seen_by(members) {
            allowance.spend(members.len())?;
            let parties: Parties = members
                .iter()
                .enumerate()
                .filter_map(|(position, &member)| Some((position, rule.action_of(member)?)))
                .collect();
            let is_inner = parties.len() == rule.parties.len();
            let kind = rules.entry(parties).or_insert(Kind { is_way_out: false, is_inner, is_binary: false });
            kind.is_way_out |= is_inner && rule.is_way_out();
            kind.is_inner &= is_inner;
            kind.is_binary |= rule.parties.len() == 2;
        }
        let mut leads: Vec<Vec<SmallVec<_>>> =
            members.iter().map(|&member| vec![SmallVec::new(); net[member].rules.len()]).collect();
        for (number, parties) in (0..).zip(rules.keys()) {
            leads[parties[0].0][parties[0].1.index()].push(number);
        }
        let radices: Vec<u64> = members.iter().map(|&member| net[member].lts.state_count() as u64).collect();
        radices
            .iter()
            .try_fold(1u64, |product, &radix| product.checked_mul(radix))
            .ok_or(GaveUp::OutOfAllowance)?;
        let mut tuples = Tuples { radices, numbers: FxHashMap::default(), flat: Vec::new() };
        tuples.number(&vec![Lts::INITIAL; members.len()]);
        Ok((View { net, members: members.to_vec(), rules, leads }, tuples))
    }

    /// Gives the work done.
    #[inline]
    pub fn fire_all(&self, tuple: &[StateId], visit: &mut impl FnMut(Firing)) -> usize {
        let mut target = Tuple::from_slice(tuple);
        let mut edges = SmallVec::new();
        let mut work = 1;
        for (position, &member) in self.members.iter().enumerate() {
            let lts = &self.net[member].lts;
            for (number, edge) in (lts.first_edge(tuple[position])..).zip(lts.edges(tuple[position])) {
                target[position] = edge.target;
                edges.push((position, number));
                for &rule in &self.leads[position][edge.event.index()] {
                    let (parties, &kind) =
                        self.rules.get_index(rule as usize).expect("the rule was numbered");
                    work += self.complete(&parties[1..], kind, &mut target, &mut edges, visit);
                }
                edges.clear();
            }
            target[position] = tuple[position];
        }
        work
    }

    fn complete(
        &self,
        rest: &[(usize, Event)],
        kind: Kind,
        target: &mut Tuple,
        edges: &mut SmallVec<[(usize, usize); 4]>,
        visit: &mut impl FnMut(Firing),
    ) -> usize {
        let Some((&(position, action), rest)) = rest.split_first() else {
            visit(Firing { kind, edges, target });
            return 1;
        };
        let lts = &self.net[self.members[position]].lts;
        let source = target[position];
        let mut work = 1;
        let first = lts.first_edge(source) + lts.edges(source).partition_point(|edge| edge.event < action);
        for (number, edge) in (first..).zip(lts.after(source, action)) {
            target[position] = edge.target;
            edges.push((position, number));
            work += self.complete(rest, kind, target, edges, visit);
            edges.pop();
        }
        target[position] = source;
        work
    }
}

/// The reachable tuples of a group from which it has no way out on its own.
pub struct Blocked {
    pub members: Vec<ComponentId>,
    pub tuples: Vec<StateId>,
}

impl Blocked {
    pub fn new(net: &Net, members: &[ComponentId], allowance: &Allowance) -> Result<Blocked, GaveUp> {
        let (view, mut tuples) = View::new(net, members, allowance)?;
        let mut blocked = Vec::new();
        let mut next = 0;
        while next < tuples.len() {
            let tuple = tuples.get(next);
            let mut can_move = false;
            let work = view.fire_all(&tuple, &mut |firing| {
                can_move |= firing.kind.is_way_out;
                tuples.number(firing.target);
            });
            allowance.spend(work * members.len() / 2)?;
            blocked.extend(tuple.into_iter().filter(|_| !can_move));
            next += 1;
        }
        Ok(Blocked { members: members.to_vec(), tuples: blocked })
    }

    pub fn iter(&self) -> impl Iterator<Item = &[StateId]> {
        self.tuples.chunks_exact(self.members.len())
    }
}

/// For each state of a component, whether it offers something that needs just it and the partner.
pub fn requests(net: &Net, component: ComponentId, partner: ComponentId) -> Vec<bool> {
    let node = &net[component];
    let mut shared = vec![false; node.rules.len()];
    for rule in net.rules_seen_by(&[component, partner]) {
        if let Some(action) = rule.action_of(component) {
            shared[action.index()] |= rule.is_way_out() && rule.partner_of(component) == Some(partner);
        }
    }
    node.lts
        .states()
        .map(|state| node.lts.edges(state).iter().any(|edge| shared[edge.event.index()]))
        .collect()
}
