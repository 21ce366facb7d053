//! The general engine. Each rule is filed under the states in which one of its parties, the leader, is
//! ready for it, so the cost of a state follows what its components offer and not the number of rules.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Field, Layout, RuleId};
use crate::budget::{Budget, Spent};
use crate::event::Event;
use crate::lts::{Lts, StateId, offers};
use crate::network::{ComponentId, GroupId, Network, Origin, Party, Rider, Rule};

/// In a column: no edge has the event, or several do.
const NONE: u32 = u32::MAX;
const MANY: u32 = u32::MAX - 1;

/// A party, ready for use on packed states.
#[derive(Clone, Copy)]
pub struct Seat {
    pub field: Field,
    /// Where its targets start in `columns`, or [`NONE`] if they are looked up in the graph.
    column: u32,
    pub party: Party,
}

struct Packed {
    /// The leader is last.
    seats: Range<u32>,
    riders: Box<[Rider]>,
    event: Event,
}

/// Rules, by the states of components that are ready for them.
#[derive(Default)]
pub struct Index {
    /// Each with where its states start in `starts`.
    pub components: Vec<(ComponentId, Field, u32)>,
    starts: Vec<u32>,
    rules: Vec<RuleId>,
    unfiled: Vec<RuleId>,
}

impl Index {
    /// `filed` must be sorted.
    pub fn new(
        filed: &[(Party, RuleId)],
        network: &Network,
        layout: &Layout,
        budget: &Budget,
    ) -> Result<Index, Spent> {
        let mut index = Index { starts: vec![0], ..Index::default() };
        for run in filed.chunk_by(|a, b| a.0.component == b.0.component) {
            let component = run[0].0.component;
            let lts = network.components[component.index()].lts();
            let by_event: FxHashMap<Event, _> =
                run.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0.event, run)).collect();
            index.components.push((
                component,
                layout.fields[component.index()],
                index.starts.len() as u32 - 1,
            ));
            for state in lts.states() {
                budget.poll()?;
                index.rules.extend(
                    offers(lts.edges(state))
                        .filter_map(|event| by_event.get(&event).copied())
                        .flatten()
                        .map(|entry| entry.1),
                );
                index.starts.push(u32::try_from(index.rules.len()).map_err(|_| Spent::Memory)?);
            }
        }
        Ok(index)
    }

    #[inline(always)]
    pub fn at(&self, &(_, field, first): &(ComponentId, Field, u32), state: &[u64]) -> &[RuleId] {
        let position = (first + field.get(state)) as usize;
        &self.rules[self.starts[position] as usize..self.starts[position + 1] as usize]
    }
}

#[derive(Default)]
pub struct Scratch {
    /// Counts the states looked at, so that `groups` never needs clearing.
    epoch: u64,
    groups: Vec<(u64, bool)>,
    candidates: Vec<RuleId>,
}

pub struct Sparse {
    fields: Vec<Field>,
    words: usize,
    graphs: Vec<Arc<Lts>>,
    ranks: Vec<Arc<[u32]>>,
    seats: Vec<Seat>,
    columns: Vec<u32>,
    /// The network's rules, and then those of each group.
    rules: Vec<Packed>,
    /// For each rule, the field and column of the party most likely to refuse it, the leader apart.
    probes: Vec<(Field, u32)>,
    main: Index,
    groups: Vec<Index>,
    has_endless_chase: AtomicBool,
}

impl Sparse {
    pub fn new(network: &Network, layout: &Layout, budget: &Budget) -> Result<Sparse, Spent> {
        let ranks = network.components.iter().map(|component| match &component.machine.origin {
            Origin::Terms { ranks, .. } => ranks.clone(),
            Origin::Compressed { .. } => Arc::from([]),
        });
        let mut sparse = Sparse {
            fields: layout.fields.clone(),
            words: layout.words,
            graphs: network.components.iter().map(|component| component.machine.lts.clone()).collect(),
            ranks: ranks.collect(),
            seats: Vec::new(),
            // The first column belongs to no party, and never refuses.
            columns: vec![0],
            rules: Vec::new(),
            probes: Vec::new(),
            main: Index::default(),
            groups: Vec::new(),
            has_endless_chase: false.into(),
        };
        let parties = sparse.tabulate(budget)?;
        sparse.main = sparse.pack(&network.rules, &parties, network, layout, budget)?;
        sparse.groups = network
            .groups
            .iter()
            .map(|rules| sparse.pack(rules, &parties, network, layout, budget))
            .collect::<Result<_, _>>()?;
        Ok(sparse)
    }

    /// Gives each party its column, and the share of its component's states in which it is ready.
    fn tabulate(&mut self, budget: &Budget) -> Result<FxHashMap<Party, (u32, f32)>, Spent> {
        let mut parties = FxHashMap::default();
        for (component, lts) in (0..).map(ComponentId).zip(&self.graphs) {
            let (events, states) = (lts.events(), lts.state_count());
            let has_columns = events.len() * states <= 4096 + 32 * lts.edge_count()
                && self.columns.len() + events.len() * states < 1 << 26;
            for &event in &events {
                parties.insert(
                    Party { component, event },
                    (if has_columns { self.columns.len() as u32 } else { NONE }, 0.0),
                );
                self.columns.extend(std::iter::repeat_n(NONE, if has_columns { states } else { 0 }));
            }
            for state in lts.states() {
                budget.poll()?;
                for run in lts.edges(state).chunk_by(|a, b| a.event == b.event) {
                    let (column, share) =
                        parties.entry(Party { component, event: run[0].event }).or_insert((NONE, 0.0));
                    *share += 1.0 / states as f32;
                    if has_columns {
                        self.columns[*column as usize + state.index()] =
                            if run.len() == 1 { run[0].target.0 } else { MANY };
                    }
                }
            }
        }
        Ok(parties)
    }

    fn pack(
        &mut self,
        rules: &[Rule],
        parties: &FxHashMap<Party, (u32, f32)>,
        network: &Network,
        layout: &Layout,
        budget: &Budget,
    ) -> Result<Index, Spent> {
        let (mut filed, mut unfiled) = (Vec::new(), Vec::new());
        let facts = |party: &Party| parties.get(party).copied().unwrap_or((NONE, 0.0));
        for rule in rules {
            budget.poll()?;
            // The rarest party leads, and the next rarest is asked first.
            let mut order = rule.parties.clone();
            order.sort_by(|a, b| facts(a).1.total_cmp(&facts(b).1));
            let leaders = order.len().min(1);
            order.rotate_left(leaders);
            let (id, first) = (RuleId::new(self.rules.len()), self.seats.len() as u32);
            self.seats.extend(order.iter().map(|&party| Seat {
                field: self.fields[party.component.index()],
                column: facts(&party).0,
                party,
            }));
            self.rules.push(Packed {
                seats: first..self.seats.len() as u32,
                riders: rule.riders.clone().into(),
                event: rule.event,
            });
            let probe = self.seats[first as usize..].first().filter(|seat| seat.column != NONE);
            self.probes.push(probe.map_or((Field::default(), 0), |seat| (seat.field, seat.column)));
            match order.last() {
                Some(&leader) if rules.len() > 4 => filed.push((leader, id)),
                _ => unfiled.push(id),
            }
        }
        filed.sort_unstable();
        Ok(Index { unfiled, ..Index::new(&filed, network, layout, budget)? })
    }

    #[inline(always)]
    pub fn event(&self, rule: RuleId) -> Event {
        self.rules[rule.index()].event
    }

    #[inline(always)]
    pub fn seats(&self, rule: RuleId) -> &[Seat] {
        let seats = &self.rules[rule.index()].seats;
        &self.seats[seats.start as usize..seats.end as usize]
    }

    /// Whether a `chase` has ever failed to end. Nothing that was found since then can be trusted.
    pub fn has_endless_chase(&self) -> bool {
        self.has_endless_chase.load(Relaxed)
    }

    /// The one target, [`NONE`] or [`MANY`].
    #[inline(always)]
    fn target(&self, seat: &Seat, state: &[u64]) -> u32 {
        if seat.column != NONE {
            return self.columns[(seat.column + seat.field.get(state)) as usize];
        }
        match self.graphs[seat.party.component.index()].after(seat.field.state(state), seat.party.event) {
            [] => NONE,
            [only] => only.target.0,
            _ => MANY,
        }
    }

    #[inline(always)]
    pub fn is_ready(&self, seat: &Seat, state: &[u64]) -> bool {
        self.target(seat, state) != NONE
    }

    /// Whether all that the party would do is stay where it is.
    #[inline(always)]
    pub fn only_reads(&self, seat: &Seat, state: &[u64]) -> bool {
        self.target(seat, state) == seat.field.get(state)
    }

    pub fn enabled(&self, state: &[u64], rules: &mut Vec<RuleId>, scratch: &mut Scratch) {
        rules.clear();
        scratch.epoch += 1;
        // Most candidates are refused, and unpredictably, so the first test takes no branch.
        let mut count = 0;
        for component in &self.main.components {
            let candidates = self.main.at(component, state);
            if scratch.candidates.len() < count + candidates.len() {
                scratch.candidates.resize(2 * (count + candidates.len()), RuleId(0));
            }
            for &rule in candidates {
                let (field, column) = self.probes[rule.index()];
                scratch.candidates[count] = rule;
                count += usize::from(self.columns[(column + field.get(state)) as usize] != NONE);
            }
        }
        rules.extend_from_slice(&scratch.candidates[..count]);
        rules.retain(|&rule| self.is_enabled(rule, 1, state, scratch));
        rules.extend(self.main.unfiled.iter().filter(|&&rule| self.is_enabled(rule, 0, state, scratch)));
    }

    /// The last `known` parties are known to be ready.
    #[inline(always)]
    fn is_enabled(&self, rule: RuleId, known: usize, state: &[u64], scratch: &mut Scratch) -> bool {
        let (seats, riders) = (self.seats(rule), &self.rules[rule.index()].riders);
        seats[..seats.len() - known].iter().all(|seat| self.is_ready(seat, state))
            && (riders.is_empty() || self.allow(riders, state, scratch))
    }

    /// Shows `found` the enabled rules, until it returns true.
    #[inline(always)]
    fn scan(
        &self,
        index: &Index,
        state: &[u64],
        scratch: &mut Scratch,
        mut found: impl FnMut(RuleId) -> bool,
    ) -> bool {
        let mut visit =
            |rule: RuleId, known: usize| self.is_enabled(rule, known, state, scratch) && found(rule);
        index.components.iter().any(|component| index.at(component, state).iter().any(|&rule| visit(rule, 1)))
            || index.unfiled.iter().any(|&rule| visit(rule, 0))
    }

    fn allow(&self, riders: &[Rider], state: &[u64], scratch: &mut Scratch) -> bool {
        riders.iter().all(|rider| match *rider {
            Rider::AnyOf(group) => self.has_enabled(group, state, scratch),
            Rider::Unless(group) => !self.has_enabled(group, state, scratch),
            Rider::Reset(_) | Rider::Chase(_) => true,
        })
    }

    fn has_enabled(&self, group: GroupId, state: &[u64], scratch: &mut Scratch) -> bool {
        scratch.groups.resize(self.groups.len(), (0, false));
        if scratch.groups[group.index()].0 != scratch.epoch {
            let found = self.scan(&self.groups[group.index()], state, scratch, |_| true);
            scratch.groups[group.index()] = (scratch.epoch, found);
        }
        scratch.groups[group.index()].1
    }

    fn members(&self, group: GroupId, state: &[u64], scratch: &mut Scratch) -> SmallVec<[RuleId; 16]> {
        let mut rules = SmallVec::new();
        scratch.epoch += 1;
        self.scan(&self.groups[group.index()], state, scratch, |rule| {
            rules.push(rule);
            false
        });
        rules
    }

    /// Appends the successors by an enabled rule, and counts them.
    #[inline(always)]
    pub fn fire(&self, rule: RuleId, state: &[u64], out: &mut Vec<u64>, scratch: &mut Scratch) -> usize {
        let start = out.len();
        if let [word] = state {
            out.push(*word)
        } else {
            out.extend_from_slice(state)
        }
        self.apply(rule, state, out, start, scratch);
        if out.len() - start == self.words { 1 } else { (out.len() - start) / self.words }
    }

    /// Adds the rule's effects to each of the successors from `start` on, multiplying them where it has a choice.
    #[inline]
    fn apply(&self, rule: RuleId, source: &[u64], out: &mut Vec<u64>, start: usize, scratch: &mut Scratch) {
        self.move_parties(rule, source, out, start);
        for rider in &self.rules[rule.index()].riders {
            if let Rider::AnyOf(group) = *rider {
                let end = out.len();
                for member in self.members(group, source, scratch) {
                    let copy = out.len();
                    out.extend_from_within(start..end);
                    self.apply(member, source, out, copy, scratch);
                }
                out.drain(start..end);
            } else {
                out[start..].chunks_exact_mut(self.words).for_each(|next| self.affect(rider, next, scratch));
            }
        }
    }

    #[inline(always)]
    fn move_parties(&self, rule: RuleId, source: &[u64], out: &mut Vec<u64>, start: usize) {
        for seat in self.seats(rule) {
            let (target, end) = (self.target(seat, source), out.len());
            if target != MANY && end - start == self.words {
                seat.field.set(&mut out[start..], target);
                continue;
            }
            for (position, edge) in self.graphs[seat.party.component.index()]
                .after(seat.field.state(source), seat.party.event)
                .iter()
                .enumerate()
            {
                let copy = if position == 0 { start } else { out.len() };
                out.extend_from_within(start..if position == 0 { start } else { end });
                out[copy..copy + end - start]
                    .chunks_exact_mut(self.words)
                    .for_each(|next| seat.field.set(next, edge.target.0));
            }
        }
    }

    fn affect(&self, rider: &Rider, state: &mut [u64], scratch: &mut Scratch) {
        match *rider {
            Rider::Reset(ref components) => {
                components.clone().for_each(|component| self.fields[component as usize].set(state, 0))
            }
            Rider::Chase(group) => self.chase(group, state, scratch),
            Rider::AnyOf(_) | Rider::Unless(_) => {}
        }
    }

    /// Follows the order of `process::choice`, and notices a cycle by Brent's method.
    fn chase(&self, group: GroupId, state: &mut [u64], scratch: &mut Scratch) {
        let mut landmark = SmallVec::<[u64; 8]>::new();
        for steps in 1u64.. {
            let choices = self
                .members(group, state, scratch)
                .into_iter()
                .map(|rule| (self.first_edges(rule, state), rule));
            let Some((edges, rule)) = choices.min() else { break };
            edges
                .iter()
                .filter(|edge| edge.0 != ComponentId(NONE))
                .for_each(|&(component, _, target)| self.fields[component.index()].set(state, target.0));
            self.rules[rule.index()].riders.iter().for_each(|rider| self.affect(rider, state, scratch));
            if *landmark == *state {
                self.has_endless_chase.store(true, Relaxed);
                break;
            } else if steps.is_power_of_two() {
                landmark = SmallVec::from_slice(state);
            }
        }
    }

    /// Each party's lowest-ranked edge, from left to right, and then an entry that sorts last.
    fn first_edges(&self, rule: RuleId, state: &[u64]) -> SmallVec<[(ComponentId, u32, StateId); 4]> {
        let first = |seat: &Seat| {
            let (Party { component, event }, source) = (seat.party, seat.field.state(state));
            let lts = &self.graphs[component.index()];
            let ranked =
                lts.edges(source).iter().zip(&self.ranks[component.index()][lts.first_edge(source)..]);
            ranked
                .filter(|(edge, _)| edge.event == event)
                .map(|(edge, &rank)| (component, rank, edge.target))
                .min()
        };
        let mut edges: SmallVec<_> = self.seats(rule).iter().filter_map(first).collect();
        edges.sort_unstable();
        edges.push((ComponentId(NONE), 0, Lts::INITIAL));
        edges
    }

    /// A rule that leads from `source` to `target`, with a member put in place of each `AnyOf`.
    pub fn explain(&self, source: &[u64], event: Event, target: &[u64]) -> Option<Rule> {
        let (mut rules, mut scratch) = (Vec::new(), Scratch::default());
        self.enabled(source, &mut rules, &mut scratch);
        let mut ways = rules
            .into_iter()
            .filter(|&rule| self.event(rule) == event)
            .flat_map(|rule| self.unfold(rule, source));
        let leads_there = |members: &Vec<RuleId>| {
            let mut out = source.to_vec();
            members.iter().for_each(|&member| self.move_parties(member, source, &mut out, 0));
            for rider in members.iter().flat_map(|member| &self.rules[member.index()].riders) {
                out.chunks_exact_mut(self.words).for_each(|next| self.affect(rider, next, &mut scratch));
            }
            out.chunks_exact(self.words).any(|next| next == target)
        };
        let members = ways.find(leads_there)?;
        let parties = members.iter().flat_map(|&member| self.seats(member)).map(|seat| seat.party).collect();
        Some(Rule {
            parties,
            riders: members.iter().flat_map(|member| self.rules[member.index()].riders.to_vec()).collect(),
            event,
        })
    }

    /// Each choice of members for the rule's `AnyOf`s, followed by the rule.
    fn unfold(&self, rule: RuleId, state: &[u64]) -> Vec<Vec<RuleId>> {
        self.rules[rule.index()].riders.iter().fold(vec![vec![rule]], |ways, rider| {
            let Rider::AnyOf(group) = *rider else { return ways };
            let inner: Vec<_> = self
                .members(group, state, &mut Scratch::default())
                .into_iter()
                .flat_map(|member| self.unfold(member, state))
                .collect();
            ways.iter()
                .flat_map(|way| inner.iter().map(move |members| [&members[..], way].concat()))
                .collect()
        })
    }
}
