//! What the group does to local states, and which names each of them holds.
//!
//! Nothing is read off a state's values. The names that it *mentions* are those that a permutation must fix in order to
//! fix it. Two mentions have the same *role* if some permutation takes one to the other.

use std::sync::Arc;

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::labelling::Mention;
use super::{LocalId, NameId, Permutation, scramble};
use crate::budget::{Allowance, GaveUp};

type Range = std::ops::Range<usize>;

/// An orbit has a table by names if that is no longer than this, or than this many times its members.
const SMALL_TABLE: usize = 1 << 12;
const SPARSEST_TABLE: usize = 8;

pub struct Action {
    name_count: usize,
    /// For each local state and name, the state with that name and the first of its class exchanged.
    images: Vec<LocalId>,
    entries: Vec<Entry>,
    /// Blanks make the lists of one component equally long. Loops over them then end where the processor expects.
    mentions: Vec<Mention>,
    /// For each mention, how far one step of its name goes in `by_names`.
    strides: Vec<u32>,
    /// For most orbits, the member that mentions each list of names.
    by_names: Vec<LocalId>,
    /// Where roles do not say which mention goes with which, as in a map, pairs of them do.
    links: Vec<[Mention; 2]>,
}

/// A local state's parts of the lists.
#[derive(Clone, Default)]
struct Entry {
    mentions: std::ops::Range<u32>,
    links: std::ops::Range<u32>,
    /// The place in `by_names` that names numbered 0 would have.
    origin: Option<u32>,
}

fn part<'a, T>(items: &'a [T], range: &std::ops::Range<u32>) -> &'a [T] {
    &items[range.start as usize..range.end as usize]
}

/// The states that the group takes one to. Each has the names that the first mentions, permuted, in its *slots*.
struct Orbit {
    members: Vec<LocalId>,
    names: Vec<NameId>,
    /// For each slot, the first that it can be exchanged with alone.
    twins: Vec<usize>,
    /// Permutations of the slots that leave a state as it is, beyond those of twins.
    rearrangements: FxHashSet<Vec<usize>>,
}

impl Action {
    /// Each class has a generator for every name but its first, and the last is the blank alone. `counts` are those of the local
    /// states of each component. `None` if the generators do not act as exchanges would.
    pub fn new(
        generators: &[Vec<Arc<[LocalId]>>],
        classes: &[Range],
        counts: &[usize],
        allowance: &Allowance,
    ) -> Result<Option<Action>, GaveUp> {
        let name_count = classes.last().map_or(0, |class| class.end);
        let locals: usize = counts.iter().sum();
        allowance.spend(locals * name_count / 4)?;
        allowance.budget.reserve(locals * name_count * size_of::<LocalId>())?;
        let mut images = Vec::with_capacity(locals * name_count);
        for local in 0..locals {
            for class in generators {
                images.push(LocalId::new(local));
                images.extend(class.iter().map(|generator| generator[local]));
            }
            images.push(LocalId::new(local));
        }
        let mut action = Action {
            name_count,
            images,
            entries: vec![Entry::default(); locals],
            mentions: Vec::new(),
            strides: Vec::new(),
            by_names: Vec::new(),
            links: Vec::new(),
        };
        let mut positions = vec![None; locals];
        for local in (0..locals).map(LocalId::new) {
            if positions[local.index()].is_none() {
                let Some(orbit) = action.orbit(local, classes, &mut positions, allowance)? else {
                    return Ok(None);
                };
                action.add(&orbit, allowance)?;
                action.tabulate(&orbit, classes, allowance)?;
            }
        }
        action.pad(counts);
        Ok(Some(action))
    }

    fn pad(&mut self, counts: &[usize]) {
        let blank = Mention { name: NameId::new(self.name_count - 1), role: 0 };
        let mentions = std::mem::take(&mut self.mentions);
        let strides = std::mem::take(&mut self.strides);
        let mut entries = &mut self.entries[..];
        for &count in counts {
            let own = entries.split_off_mut(..count).unwrap_or_default();
            let width = own.iter().map(|entry| entry.mentions.len()).max().unwrap_or(0);
            for entry in own {
                let start = self.mentions.len();
                self.mentions.extend(part(&mentions, &entry.mentions));
                self.strides.extend(part(&strides, &entry.mentions));
                self.mentions.resize(start + width, blank);
                self.strides.resize(start + width, 0);
                entry.mentions = start as u32..(start + width) as u32;
            }
        }
    }

    /// Enters an orbit in `by_names`, unless that would be mostly empty.
    fn tabulate(&mut self, orbit: &Orbit, classes: &[Range], allowance: &Allowance) -> Result<(), GaveUp> {
        let first = orbit.members[0];
        let names = &orbit.names[..orbit.twins.len()];
        let class_of = |name: &NameId| &classes[classes.partition_point(|class| class.end <= name.index())];
        let ranges = Vec::from_iter(names.iter().map(class_of));
        let size = ranges.iter().map(|range| range.len()).fold(1, usize::saturating_mul);
        let is_small = size <= SMALL_TABLE && self.by_names.len() < SMALL_TABLE * SMALL_TABLE
            || size <= SPARSEST_TABLE * orbit.members.len();
        self.strides.resize(self.mentions.len(), 0);
        if !is_small {
            return Ok(());
        }
        allowance.spend(size * (1 + names.len()) / 4)?;
        let mut strides = Vec::new();
        let mut origin = self.by_names.len() as u32;
        let mut stride = 1;
        for range in &ranges {
            strides.push(stride as u32);
            origin = origin.wrapping_sub((range.start as u32).wrapping_mul(stride as u32));
            stride *= range.len();
        }
        let mut permutation = Vec::from_iter((0..self.name_count).map(NameId::new));
        let mut now = Vec::new();
        for position in 0..size {
            for ((name, range), &stride) in names.iter().zip(&ranges).zip(&strides) {
                permutation[name.index()] =
                    NameId::new(range.start + position / stride as usize % range.len());
            }
            // Where a name repeats, the entry is never read.
            let member = self.by_exchanges(first, &permutation, &mut now);
            self.by_names.push(member);
        }
        for member in &orbit.members {
            let entry = &mut self.entries[member.index()];
            entry.origin = Some(origin);
            self.strides[entry.mentions.start as usize..entry.mentions.end as usize]
                .copy_from_slice(&strides);
        }
        Ok(())
    }

    #[inline(always)]
    fn with_first(&self, local: LocalId, name: NameId) -> LocalId {
        self.images[local.index() * self.name_count + name.index()]
    }

    /// The names are of one class.
    #[inline(always)]
    fn exchange(&self, local: LocalId, one: NameId, other: NameId) -> LocalId {
        let [low, high] = [one.min(other), one.max(other)];
        self.with_first(self.with_first(self.with_first(local, low), high), low)
    }

    #[inline(always)]
    pub fn mentions(&self, local: LocalId) -> &[Mention] {
        part(&self.mentions, &self.entries[local.index()].mentions)
    }

    #[inline(always)]
    pub fn links(&self, local: LocalId) -> &[[Mention; 2]] {
        part(&self.links, &self.entries[local.index()].links)
    }

    /// `now` is working memory.
    #[inline(always)]
    pub fn apply(&self, local: LocalId, permutation: &Permutation, now: &mut Vec<NameId>) -> LocalId {
        let entry = &self.entries[local.index()];
        let Some(mut position) = entry.origin else { return self.by_exchanges(local, permutation, now) };
        for (mention, &stride) in self.mentions(local).iter().zip(part(&self.strides, &entry.mentions)) {
            position = position.wrapping_add(permutation[mention.name.index()].0.wrapping_mul(stride));
        }
        self.by_names[position as usize]
    }

    /// Only the names that it mentions have to be put in place.
    fn by_exchanges(&self, local: LocalId, permutation: &Permutation, now: &mut Vec<NameId>) -> LocalId {
        let mentions = self.mentions(local);
        now.clear();
        now.extend(mentions.iter().map(|mention| mention.name));
        let mut image = local;
        for (slot, mention) in mentions.iter().enumerate() {
            let [from, to] = [now[slot], permutation[mention.name.index()]];
            if from != to {
                image = self.exchange(image, from, to);
                for later in &mut now[slot + 1..] {
                    *later = if *later == to { from } else { *later };
                }
            }
        }
        image
    }

    /// The sets of names that a state does not tell apart, without the largest of each class, which it does not mention.
    fn twin_sets(&self, local: LocalId, classes: &[Range]) -> Vec<Vec<NameId>> {
        let mut mentioned = Vec::new();
        for class in classes {
            let mut sets: Vec<Vec<NameId>> = Vec::new();
            for name in class.clone().map(NameId::new) {
                match sets.iter_mut().find(|set| self.exchange(local, set[0], name) == local) {
                    Some(set) => set.push(name),
                    None => sets.push(vec![name]),
                }
            }
            sets.sort_by_key(Vec::len);
            // Between two of one size there is no choice that permutations respect.
            if !matches!(&sets[..], [.., second, largest] if second.len() == largest.len()) {
                sets.pop();
            }
            mentioned.extend(sets);
        }
        mentioned
    }

    /// `positions` has the place of each local state in its orbit.
    fn orbit(
        &self,
        first: LocalId,
        classes: &[Range],
        positions: &mut [Option<usize>],
        allowance: &Allowance,
    ) -> Result<Option<Orbit>, GaveUp> {
        let mut orbit = Orbit {
            members: vec![first],
            names: Vec::new(),
            twins: Vec::new(),
            rearrangements: FxHashSet::default(),
        };
        for set in self.twin_sets(first, classes) {
            orbit.twins.extend(std::iter::repeat_n(orbit.names.len(), set.len()));
            orbit.names.extend(set);
        }
        let slots = orbit.names.len();
        positions[first.index()] = Some(0);
        let mut next = 0;
        while let Some(&member) = orbit.members.get(next) {
            allowance.spend(self.name_count * (1 + slots) / 8)?;
            for (pivot, name) in classes.iter().flat_map(|class| {
                class.clone().skip(1).map(|name| (NameId::new(class.start), NameId::new(name)))
            }) {
                let moved = |&own: &NameId| {
                    if own == pivot {
                        name
                    } else if own == name {
                        pivot
                    } else {
                        own
                    }
                };
                let names: SmallVec<[NameId; 16]> =
                    orbit.names[next * slots..][..slots].iter().map(moved).collect();
                let image = self.with_first(member, name);
                let position = *positions[image.index()].get_or_insert_with(|| {
                    orbit.members.push(image);
                    orbit.names.extend_from_slice(&names);
                    orbit.members.len() - 1
                });
                let known = &orbit.names[position * slots..][..slots];
                if *known != *names {
                    let slot_of = |name| known.iter().position(|own| own == name);
                    let Some(places) = names.iter().map(slot_of).collect::<Option<SmallVec<[usize; 16]>>>()
                    else {
                        return Ok(None);
                    };
                    if places.iter().zip(&orbit.twins).any(|(&place, &twin)| orbit.twins[place] != twin) {
                        orbit.rearrangements.insert(places.into_vec());
                    }
                }
            }
            next += 1;
        }
        Ok(Some(orbit))
    }

    fn add(&mut self, orbit: &Orbit, allowance: &Allowance) -> Result<(), GaveUp> {
        let slots = orbit.twins.len();
        let role = |number: usize| scramble(u64::from(orbit.members[0].0) << 32 | number as u64) as u32 | 1;
        let roles = least_alike(slots, orbit.generators().map(|places| move |slot: usize| places[slot]));
        // The slots whose role has others than their twins.
        let is_ambiguous = |slot: &usize| {
            (0..slots).any(|other| roles[other] == roles[*slot] && orbit.twins[other] != orbit.twins[*slot])
        };
        let ambiguous = Vec::from_iter((0..slots).filter(is_ambiguous));
        let mut pair_roles = Vec::new();
        if !ambiguous.is_empty() {
            allowance.spend((orbit.members.len() + orbit.rearrangements.len()) * slots * slots / 4)?;
            let on_pairs = orbit
                .generators()
                .map(|places| move |pair: usize| places[pair / slots] * slots + places[pair % slots]);
            pair_roles = least_alike(slots * slots, on_pairs);
        }
        for (position, member) in orbit.members.iter().enumerate() {
            let names = &orbit.names[position * slots..][..slots];
            let starts = [self.mentions.len() as u32, self.links.len() as u32];
            self.mentions.extend(
                names.iter().zip(&roles).map(|(&name, &number)| Mention { name, role: role(number) }),
            );
            for (count, &one) in ambiguous.iter().enumerate() {
                for &other in &ambiguous[..count] {
                    let end = |one: usize, other: usize| Mention {
                        name: names[one],
                        role: role(slots + pair_roles[one * slots + other]),
                    };
                    self.links.push([end(one, other), end(other, one)]);
                }
            }
            let mentions = starts[0]..self.mentions.len() as u32;
            self.entries[member.index()] =
                Entry { mentions, links: starts[1]..self.links.len() as u32, origin: None };
        }
        Ok(())
    }
}

impl Orbit {
    /// Of all the permutations of slots that leave a state as it is.
    fn generators(&self) -> impl Iterator<Item = Vec<usize>> {
        let exchanges =
            self.twins.iter().enumerate().filter(|(slot, twin)| slot != *twin).map(|(slot, &twin)| {
                let mut places = Vec::from_iter(0..self.twins.len());
                places.swap(slot, twin);
                places
            });
        exchanges.chain(self.rearrangements.iter().cloned())
    }
}

/// For each item, the least that the maps can take it to.
fn least_alike(count: usize, maps: impl Iterator<Item = impl Fn(usize) -> usize>) -> Vec<usize> {
    let mut partition = UnionFind::new(count);
    for map in maps {
        for item in 0..count {
            partition.union(item, map(item));
        }
    }
    let mut least = vec![None; count];
    (0..count).map(|item| *least[partition.find_mut(item)].get_or_insert(item)).collect()
}
