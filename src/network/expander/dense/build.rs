//! The tables of the bit-parallel expander, from a network's rules.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use bitvec::order::Lsb0;
use bitvec::view::BitView;
use rustc_hash::FxHashMap;

use super::flatten::flatten;
use super::{Dense, Variant, horn};
use crate::event::Event;
use crate::lts::StateId;
use crate::network::expander::footprint::footprint;
use crate::network::expander::{Field, Layout};
use crate::network::{ComponentId, GroupId, Network, Party, Rider, Rule};

const CHUNK_BITS: u32 = 8;
/// Beyond this many words the masks would fall out of the cache.
const TABLE_LIMIT: usize = 1 << 19;
/// Every state pays for each group that can block a rule.
const BLOCKER_LIMIT: usize = 64;

/// Sources and their targets, by source.
pub type Edges = Vec<(StateId, StateId)>;

/// For each party, the edges that come first for its event in their state, those that come second, and so on.
pub type Choices = FxHashMap<Party, Vec<Edges>>;

fn choices(network: &Network) -> Choices {
    let mut choices = Choices::default();
    for (number, component) in network.components.iter().enumerate() {
        for state in component.lts().states() {
            for run in component.lts().edges(state).chunk_by(|a, b| a.event == b.event) {
                let lists = choices
                    .entry(Party { component: ComponentId::new(number), event: run[0].event })
                    .or_default();
                lists.resize(lists.len().max(run.len()), Vec::new());
                for (list, edge) in lists.iter_mut().zip(run) {
                    list.push((state, edge.target));
                }
            }
        }
    }
    choices
}

/// The number of a rule's variants.
fn ways(parties: &[Party], choices: &Choices) -> usize {
    parties.iter().fold(1, |ways, party| ways.saturating_mul(choices.get(party).map_or(0, Vec::len)))
}

fn first_bits(count: usize, width: usize) -> Vec<u64> {
    let mut mask = vec![0; width];
    mask.view_bits_mut::<Lsb0>()[..count].fill(true);
    mask
}

fn set_bit(mask: &mut [u64], bit: usize) {
    mask.view_bits_mut::<Lsb0>().set(bit, true);
}

fn clear_bits(mask: &mut [u64], bits: &[u64]) {
    for (word, bits) in mask.iter_mut().zip(bits) {
        *word &= !bits;
    }
}

/// All that decides whether a rule is enabled.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Guard {
    parties: Vec<Party>,
    unless: Vec<GroupId>,
}

impl Guard {
    fn of(rule: &Rule) -> Guard {
        let mut parties = rule.parties.to_vec();
        parties.sort_unstable();
        let unless = rule.riders.iter().filter_map(|rider| match *rider {
            Rider::Unless(group) => Some(group),
            _ => None,
        });
        Guard { parties, unless: unless.collect() }
    }
}

/// What each bit of a mask stands for.
struct Plan {
    /// In the order of their variants.
    rules: Vec<Rule>,
    variants: usize,
    /// For the bits after those of the variants.
    guards: Vec<Guard>,
    /// The bits of the members of each group that blocks a rule. A group's members mention only earlier groups.
    blockers: BTreeMap<GroupId, Vec<usize>>,
}

impl Plan {
    fn new(mut rules: Vec<Rule>, network: &Network, choices: &Choices, limit: usize) -> Option<Plan> {
        rules.retain(|rule| ways(&rule.parties, choices) > 0);
        // The most can sleep when each component's rules are together, and the hidden ones come first.
        rules.sort_by_key(|rule| {
            (rule.event != Event::TAU, Reverse(rule.parties.iter().map(|party| party.component).min()))
        });
        // A rule's first variant is enabled whenever the rule is, so a member with the same guard shares its bit.
        let mut bits = FxHashMap::default();
        let mut variants: usize = 0;
        let mut pending = BTreeSet::new();
        for rule in &rules {
            let guard = Guard::of(rule);
            pending.extend(guard.unless.iter().copied());
            bits.insert(guard, variants);
            variants = variants.checked_add(ways(&rule.parties, choices)).filter(|&count| count <= limit)?;
        }
        let mut guards = Vec::new();
        let mut blockers = BTreeMap::new();
        while let Some(group) = pending.pop_last() {
            let mut members = Vec::new();
            for member in flatten(&network.groups[group.index()], network, limit)? {
                if ways(&member.parties, choices) == 0 {
                    continue;
                }
                let guard = Guard::of(&member);
                debug_assert!(guard.unless.iter().all(|&inner| inner < group));
                pending.extend(guard.unless.iter().copied());
                members.push(*bits.entry(guard).or_insert_with_key(|guard| {
                    guards.push(guard.clone());
                    variants + guards.len() - 1
                }));
            }
            blockers.insert(group, members);
            if variants + guards.len() > limit || blockers.len() > BLOCKER_LIMIT {
                return None;
            }
        }
        Some(Plan { rules, variants, guards, blockers })
    }
}

struct Builder<'a> {
    network: &'a Network,
    layout: &'a Layout,
    choices: &'a Choices,
    dense: Dense,
    /// For each component and each of its states, the mask of the bits that it allows.
    allowed: Vec<Vec<u64>>,
    /// For each component, the variants so far that look at it, and those that move it.
    readers: Vec<Vec<u64>>,
    writers: Vec<Vec<u64>>,
    /// Those of the writers that do nothing to it but add to a Horn closure.
    learners: Vec<Vec<u64>>,
    /// The variants that change nothing.
    idle: Vec<u64>,
    /// The bits that each group blocks.
    blocked: FxHashMap<GroupId, Vec<u64>>,
    footprints: FxHashMap<GroupId, Vec<ComponentId>>,
}

impl Builder<'_> {
    /// Makes the bit depend on the component being at the source of one of the edges.
    fn require(&mut self, bit: usize, component: ComponentId, edges: &Edges) {
        let width = self.dense.width;
        let allowed = &mut self.allowed[component.index()];
        for mask in allowed.chunks_exact_mut(width) {
            mask.view_bits_mut::<Lsb0>().set(bit, false);
        }
        for (source, _) in edges {
            set_bit(&mut allowed[source.index() * width..], bit);
        }
    }

    fn block(&mut self, bit: usize, group: GroupId) {
        set_bit(self.blocked.entry(group).or_insert_with(|| vec![0; self.dense.width]), bit);
    }

    fn footprint(&mut self, group: GroupId) -> &[ComponentId] {
        self.footprints.entry(group).or_insert_with(|| footprint(group, self.network))
    }

    fn add_guard(&mut self, bit: usize, guard: &Guard) {
        for party in &guard.parties {
            self.require(bit, party.component, &self.choices[party][0]);
        }
        for &group in &guard.unless {
            self.block(bit, group);
        }
    }

    fn add_variant(&mut self, rule: &Rule, mut way: usize) {
        let bit = self.dense.variants.len();
        let mut moves = Vec::new();
        let mut reads = Vec::new();
        // The components whose states make a difference to what it does.
        let mut tests = Vec::new();
        for party in &rule.parties {
            let lists = &self.choices[party];
            let edges = &lists[way % lists.len()];
            way /= lists.len();
            self.require(bit, party.component, edges);
            reads.push(party.component);
            if !horn::only_learns(party, edges, self.network) {
                tests.push(party.component);
            }
            if edges.iter().any(|(source, target)| source != target) {
                moves.push((party.component, edges));
            }
        }
        let mut writes: BTreeSet<ComponentId> = moves.iter().map(|step| step.0).collect();
        let mut effects = Vec::new();
        let mut resets = BTreeSet::new();
        for rider in &rule.riders {
            match *rider {
                Rider::Unless(group) => {
                    self.block(bit, group);
                    reads.extend(self.footprint(group));
                    tests.extend(self.footprint(group));
                }
                Rider::Reset(ref range) => {
                    writes.extend(range.clone().map(ComponentId));
                    // The write comes first, so it cannot hold a reset that follows a chase.
                    if effects.is_empty() {
                        resets.extend(range.clone().map(ComponentId));
                    } else {
                        effects.push(rider.clone());
                    }
                }
                Rider::Chase(group) => {
                    let footprint = self.footprint(group);
                    if footprint.iter().any(|component| writes.contains(component)) {
                        writes.extend(footprint);
                        effects.push(rider.clone());
                    }
                }
                Rider::AnyOf(_) => unreachable!("the rules have been flattened"),
            }
        }
        let learnt = if resets.is_empty() { self.learnt(&effects, &tests) } else { Vec::new() };
        self.add_sleep_set(bit, &reads, &writes, &learnt);

        let dense = &mut self.dense;
        let first_lookup = dense.lookups.len() as u32;
        dense.writes.extend(std::iter::repeat_n([u64::MAX, 0], dense.words));
        for (component, edges) in moves.into_iter().filter(|step| !resets.contains(&step.0)) {
            dense.add_move(self.layout.fields[component.index()], edges);
        }
        for component in resets {
            dense.add_write(self.layout.fields[component.index()], 0);
        }
        if rule.event == Event::TAU {
            set_bit(&mut dense.hidden, bit);
        }
        dense.has_effects |= !effects.is_empty();
        dense.effects.push(effects);
        dense.variants.push(Variant { event: rule.event, lookups: first_lookup..dense.lookups.len() as u32 });
    }

    /// The facts of a Horn closure, if a variant's effect is to add to it without looking at them.
    fn learnt(&mut self, effects: &[Rider], tests: &[ComponentId]) -> Vec<ComponentId> {
        let [Rider::Chase(group)] = *effects else { return Vec::new() };
        let is_clause = |rule| horn::is_clause(rule, self.network, self.choices);
        let is_closure = self.network.groups[group.index()].iter().all(is_clause);
        let facts = self.footprint(group);
        if is_closure && !tests.iter().any(|tested| facts.contains(tested)) {
            facts.to_vec()
        } else {
            Vec::new()
        }
    }

    /// Two variants commute if neither moves a component that the other looks at or moves, unless both learn it.
    fn add_sleep_set(
        &mut self,
        bit: usize,
        reads: &[ComponentId],
        writes: &BTreeSet<ComponentId>,
        learnt: &[ComponentId],
    ) {
        let mut commuting = first_bits(bit, self.dense.width);
        for component in reads.iter().filter(|component| !writes.contains(component)) {
            clear_bits(&mut commuting, &self.writers[component.index()]);
            set_bit(&mut self.readers[component.index()], bit);
        }
        for component in writes {
            let mut rivals = self.readers[component.index()].clone();
            if learnt.binary_search(component).is_ok() {
                clear_bits(&mut rivals, &self.learners[component.index()]);
                set_bit(&mut self.learners[component.index()], bit);
            }
            clear_bits(&mut commuting, &rivals);
            set_bit(&mut self.readers[component.index()], bit);
            set_bit(&mut self.writers[component.index()], bit);
        }
        if writes.is_empty() {
            set_bit(&mut self.idle, bit);
        }
        self.dense.sleep_sets.extend(commuting);
    }

    fn finish(self, plan: &Plan) -> Dense {
        let mut dense = self.dense;
        for (group, members) in &plan.blockers {
            let mut blockers = vec![0; dense.width];
            for &bit in members {
                set_bit(&mut blockers, bit);
            }
            dense.blocks.extend(blockers);
            dense.blocks.extend(&self.blocked[group]);
        }
        for (word, idle) in dense.sleep_sets.iter_mut().zip(self.idle.iter().cycle()) {
            *word |= idle;
        }
        dense.add_chunks(&self.layout.fields, &self.allowed);
        dense
    }
}

impl Dense {
    /// `None` if a mask would need more than `limit` bits, or the tables would be too large.
    pub fn new(network: &Network, layout: &Layout, limit: usize) -> Option<Dense> {
        let states: usize = network.components.iter().map(|component| component.lts().state_count()).sum();
        if layout.words > 8 || states * network.rules.len().div_ceil(64) > TABLE_LIMIT {
            return None;
        }
        let rules = flatten(&network.rules, network, limit)?;
        let choices = choices(network);
        let plan = Plan::new(rules, network, &choices, limit)?;
        let bits = plan.variants + plan.guards.len();
        let width = bits.div_ceil(64).next_power_of_two();
        if width > 32 || states * width > TABLE_LIMIT {
            return None;
        }
        let everything = first_bits(bits, width);
        let none = vec![0; width];
        let allowed =
            network.components.iter().map(|component| everything.repeat(component.lts().state_count()));
        let mut builder = Builder {
            network,
            layout,
            choices: &choices,
            allowed: allowed.collect(),
            readers: vec![none.clone(); network.components.len()],
            writers: vec![none.clone(); network.components.len()],
            learners: vec![none.clone(); network.components.len()],
            idle: none.clone(),
            blocked: FxHashMap::default(),
            footprints: FxHashMap::default(),
            dense: Dense {
                words: layout.words,
                width,
                everything,
                all: first_bits(plan.variants, width),
                hidden: none.clone(),
                none,
                ..Dense::default()
            },
        };
        for rule in &plan.rules {
            for way in 0..ways(&rule.parties, &choices) {
                builder.add_variant(rule, way);
                if builder.dense.targets.len() > 4 * TABLE_LIMIT {
                    return None;
                }
            }
        }
        for (bit, guard) in (plan.variants..).zip(&plan.guards) {
            builder.add_guard(bit, guard);
        }
        Some(builder.finish(&plan))
    }

    /// Makes the last variant set a field.
    fn add_write(&mut self, field: Field, value: u32) {
        let position = self.writes.len() - self.words + field.word as usize;
        let [keep, set] = &mut self.writes[position];
        *keep &= !field.bits();
        *set |= u64::from(value) << field.shift;
    }

    /// Makes the last variant follow the edges.
    fn add_move(&mut self, field: Field, edges: &Edges) {
        let (_, first_target) = edges[0];
        if edges.iter().all(|&(_, target)| target == first_target) {
            return self.add_write(field, first_target.0);
        }
        self.add_write(field, 0);
        let start = self.targets.len();
        self.lookups.push((field, start));
        self.targets.resize(start + edges[edges.len() - 1].0.index() + 1, 0);
        for (source, target) in edges {
            self.targets[start + source.index()] = target.0;
        }
    }

    /// Joins neighbouring fields, and tabulates the mask for each value of the result.
    fn add_chunks(&mut self, fields: &[Field], allowed: &[Vec<u64>]) {
        let mut order: Vec<usize> =
            (0..fields.len()).filter(|&component| fields[component].mask != 0).collect();
        order.sort_by_key(|&component| (fields[component].word, fields[component].shift));
        let mut rest = &order[..];
        while let Some(&first) = rest.first() {
            let start = fields[first];
            let span = |field: Field| field.shift + field.mask.count_ones() - start.shift;
            let count = rest
                .iter()
                .take_while(|&&next| {
                    next == first || fields[next].word == start.word && span(fields[next]) <= CHUNK_BITS
                })
                .count();
            let members;
            (members, rest) = rest.split_at(count);
            let chunk = Field { mask: u32::MAX >> (32 - span(fields[members[count - 1]])), ..start };
            self.chunks.push((chunk, self.masks.len()));
            let rows = if count == 1 { allowed[first].len() / self.width } else { chunk.mask as usize + 1 };
            for value in 0..rows {
                let state = |member: usize| {
                    value >> (fields[member].shift - start.shift) & fields[member].mask as usize
                };
                let word = |word: usize| {
                    members.iter().fold(u64::MAX, |mask, &member| {
                        mask & allowed[member].get(state(member) * self.width + word).unwrap_or(&0)
                    })
                };
                self.masks.extend((0..self.width).map(word));
            }
        }
    }
}
