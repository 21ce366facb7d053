//! Cuts some components out of a network, as a network of their own.
//!
//! Each rule that involves a member splits into a move inside and a rest outside. Rests that go with the same
//! moves share an event. A move becomes a τ, which pushes hiding inward, when it is *silent*:
//!
//! - its rule is hidden, and waits for nothing but the controls that run the members anyway; and
//! - it holds back every event that a `prioritise` above the members holds back for a τ.
//!
//! So a priority never sees the offers of an unstable state, and those of stable states are what
//! divergence-preserving branching bisimulation keeps.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::event::Event;
use crate::lts::Edge;
use crate::network::{Component, ComponentId, GroupId, LeafId, Network, Party, Rider, Rule};

/// Where a rule is: in a group, or else among the network's own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub group: Option<GroupId>,
    pub position: usize,
}

impl Place {
    /// Every rule. Those of a group come after those of the groups that they refer to.
    pub fn all(network: &Network) -> impl Iterator<Item = (Place, &Rule)> {
        let groups = network.groups.iter().zip(0..).map(|(rules, group)| (Some(GroupId(group)), rules));
        groups.chain([(None, &network.rules)]).flat_map(|(group, rules)| {
            rules.iter().enumerate().map(move |(position, rule)| (Place { group, position }, rule))
        })
    }

    pub fn rule(self, network: &Network) -> &Rule {
        match self.group {
            Some(group) => &network.groups[group.index()][self.position],
            None => &network.rules[self.position],
        }
    }

    pub fn rule_mut(self, network: &mut Network) -> &mut Rule {
        match self.group {
            Some(group) => &mut network.groups[group.index()][self.position],
            None => &mut network.rules[self.position],
        }
    }
}

pub struct Cut {
    pub inner: Network,
    pub rests: Vec<Rest>,
    /// The groups of priority that the inner network has not taken over.
    pub priorities: Vec<GroupId>,
}

/// What remains of some rules, to be joined by one event of the inner network.
pub struct Rest {
    pub rule: Rule,
    pub event: Event,
    /// That of the first of those rules.
    pub place: Place,
}

struct Split {
    place: Place,
    inside: Rule,
    outside: Rule,
    /// Whether the outside is always ready while the members run, and changes nothing.
    is_free: bool,
}

/// A group of priority above the members.
struct Priority {
    /// The inner group, of those rules that the members can enable by themselves.
    local: GroupId,
    /// Whether that is all there is to it.
    is_enclosed: bool,
}

struct Cutter<'a> {
    network: &'a Network,
    members: &'a [ComponentId],
    inner: Network,
    priorities: IndexMap<GroupId, Priority, FxBuildHasher>,
    is_idle: FxHashMap<Party, bool>,
}

/// The members are sorted, and beneath the same priorities. They are run by the same control, or else the last
/// is a control and the others are all that it runs. `places` has the rules that involve them, in the order of
/// [`Place::all`]. `None` means that no one component can take their place.
pub fn cut(network: &Network, members: &[ComponentId], places: &[Place]) -> Option<Cut> {
    if members.len() > 1 && can_move_twice(network, members) {
        return None;
    }
    let mut cutter = Cutter::new(network, members);
    let splits = cutter.split_all(places);
    cutter.label(splits)
}

/// Whether one step could move one member as a party and another through a group, or two through two groups.
fn can_move_twice(network: &Network, members: &[ComponentId]) -> bool {
    let mut has_member = vec![false; network.groups.len()];
    for (place, rule) in Place::all(network) {
        let mut ways = usize::from(rule.parties.iter().any(|party| members.contains(&party.component)));
        for rider in &rule.riders {
            ways += usize::from(matches!(rider, Rider::AnyOf(group) if has_member[group.index()]));
        }
        if ways > 1 {
            return true;
        }
        if let Some(group) = place.group {
            has_member[group.index()] |= ways == 1;
        }
    }
    false
}

impl<'a> Cutter<'a> {
    fn new(network: &'a Network, members: &'a [ComponentId]) -> Cutter<'a> {
        let mut cutter = Cutter {
            network,
            members,
            inner: Network::default(),
            priorities: IndexMap::default(),
            is_idle: FxHashMap::default(),
        };
        for &group in &cutter.root().priorities {
            let beneath = network.components.iter().filter(|component| component.priorities.contains(&group));
            let is_enclosed = beneath.take(members.len() + 1).count() == members.len();
            let local = GroupId::new(cutter.priorities.len());
            cutter.priorities.insert(group, Priority { local, is_enclosed });
            cutter.inner.groups.push(Vec::new());
        }
        for member in members {
            let Component { machine, gate, .. } = &network.components[member.index()];
            let first = cutter.inner.start.len();
            cutter.inner.start.extend_from_slice(machine.start());
            let leaves = (first..cutter.inner.start.len()).map(LeafId::new).collect();
            let gate = gate.clone().and_then(|(control, running)| Some((cutter.number(control)?, running)));
            let priorities = cutter.priorities.values().map(|priority| priority.local).collect();
            let component = Component { gate, priorities, ..Component::new(machine.clone(), leaves) };
            cutter.inner.components.push(component);
        }
        cutter
    }

    /// The member whose place among the operators is that of them all.
    fn root(&self) -> &'a Component {
        &self.network.components[self.members[self.members.len() - 1].index()]
    }

    fn number(&self, component: ComponentId) -> Option<ComponentId> {
        self.members.binary_search(&component).ok().map(ComponentId::new)
    }

    /// Leaves out the rules of enclosed priorities.
    fn split_all(&mut self, places: &[Place]) -> Vec<Split> {
        let mut splits = Vec::new();
        for places in places.chunk_by(|a, b| a.group == b.group) {
            let first = splits.len();
            for &place in places {
                if !place.rule(self.network).is_spare() {
                    splits.push(self.split(place));
                }
            }
            if let Some(priority) = places[0].group.and_then(|group| self.priorities.get_mut(&group)) {
                let free = splits[first..].iter().filter(|split| split.is_free);
                self.inner.groups[priority.local.index()].extend(free.map(|split| split.inside.clone()));
                priority.is_enclosed &= splits[first..].iter().all(|split| split.is_free);
                if priority.is_enclosed {
                    splits.truncate(first);
                }
            }
        }
        splits
    }

    fn split(&mut self, place: Place) -> Split {
        let rule = place.rule(self.network);
        let mut inside = Rule::default();
        // The event of a rule in a group means nothing.
        let event = if place.group.is_none() { rule.event } else { Event::TAU };
        let mut outside = Rule { event, ..Rule::default() };
        for &party in &rule.parties {
            match self.number(party.component) {
                Some(component) => inside.parties.push(Party { component, ..party }),
                None => outside.parties.push(party),
            }
        }
        inside.parties.sort_unstable();
        outside.parties.sort_unstable();
        for rider in &rule.riders {
            self.split_rider(rider, &mut inside, &mut outside);
        }
        let is_free = event == Event::TAU
            && outside.riders.is_empty()
            && outside.parties.iter().all(|&party| self.is_idle(party));
        Split { place, inside, outside, is_free }
    }

    fn split_rider(&self, rider: &Rider, inside: &mut Rule, outside: &mut Rule) {
        match rider {
            Rider::Unless(group) if self.priorities.contains_key(group) => {
                // What the members hold back by themselves need not be explored: maximal progress, above all.
                let Priority { local, is_enclosed } = self.priorities[group];
                if is_enclosed || !self.inner.groups[local.index()].is_empty() {
                    inside.riders.push(Rider::Unless(local));
                }
                if is_enclosed {
                    return;
                }
            }
            Rider::Reset(range) => {
                let count_before = |end: u32| self.members.partition_point(|member| member.0 < end) as u32;
                let local = count_before(range.start)..count_before(range.end);
                if !local.is_empty() && local.len() < self.members.len() {
                    return inside.riders.push(Rider::Reset(local));
                }
            }
            Rider::Unless(_) | Rider::AnyOf(_) | Rider::Chase(_) => {}
        }
        outside.riders.push(rider.clone());
    }

    /// Whether the party is a control that stays as it is, in every state in which it runs the members.
    fn is_idle(&mut self, party: Party) -> bool {
        let components = &self.network.components;
        let mut gates =
            std::iter::successors(self.root().gate.as_ref(), |gate| components[gate.0.index()].gate.as_ref());
        let Some((control, running)) = gates.find(|gate| gate.0 == party.component) else { return false };
        let lts = components[control.index()].lts();
        *self.is_idle.entry(party).or_insert_with(|| {
            let mut states = lts.states().filter(|state| running[state.index()]);
            states.all(|state| lts.after(state, party.event) == [Edge { event: party.event, target: state }])
        })
    }

    fn silent_moves(&self, splits: &[Split], priorities: &[GroupId]) -> FxHashSet<Rule> {
        let mut free: FxHashMap<Option<GroupId>, FxHashSet<&Rule>> = FxHashMap::default();
        for split in splits.iter().filter(|split| split.is_free) {
            free.entry(split.place.group).or_default().insert(&split.inside);
        }
        let mut silent = free.remove(&None).unwrap_or_default();
        for &group in priorities {
            let urgent = free.remove(&Some(group)).unwrap_or_default();
            silent.retain(|inside| urgent.contains(inside));
        }
        silent.into_iter().cloned().collect()
    }

    fn label(mut self, splits: Vec<Split>) -> Option<Cut> {
        let open = self.priorities.iter().filter(|entry| !entry.1.is_enclosed);
        let priorities: Vec<GroupId> = open.map(|entry| *entry.0).collect();
        let silent = self.silent_moves(&splits, &priorities);

        let mut moves_of = IndexMap::<_, (Vec<Rule>, Place), FxBuildHasher>::default();
        for Split { place, inside, outside, is_free } in splits {
            let is_own = place.group.is_none();
            let may_be_silent = place.group.is_none_or(|group| priorities.contains(&group));
            let event = if is_free && may_be_silent && silent.contains(&inside) {
                Some(Event::TAU)
            } else if inside.parties.iter().any(|party| party.event == Event::TAU) {
                // A member's τ may stand for no real step, so an event could not be traced back through it.
                return None;
            } else if is_own && outside == (Rule { event: Event::FAULT, ..Rule::default() }) {
                Some(Event::FAULT)
            } else {
                None
            };
            moves_of.entry((place.group, outside, event)).or_insert((Vec::new(), place)).0.push(inside);
        }

        let mut events = IndexMap::<_, Event, FxBuildHasher>::default();
        let mut rests = Vec::new();
        for ((_, rule, event), (mut moves, place)) in moves_of {
            moves.sort_by(|a, b| a.parties.cmp(&b.parties));
            moves.dedup();
            let fresh = Event::new(Event::FIRST.index() + events.len());
            let event = *events.entry((moves, event)).or_insert(event.unwrap_or(fresh));
            rests.push(Rest { rule, event, place });
        }
        for ((moves, _), event) in events {
            self.inner.rules.extend(moves.into_iter().map(|inside| Rule { event, ..inside }));
        }
        Some(Cut { inner: self.inner, rests, priorities })
    }
}
