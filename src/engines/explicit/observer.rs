//! The product of an implementation and the nodes of a specification, as the search sees it.

use std::borrow::Cow;
use std::ops::Range;

use super::renumbering::Renumbering;
use super::specification::{Description, Mode, Specification};
use crate::budget::{GaveUp, Phase, Spent};
use crate::check::Problem;
use crate::event::Event;
use crate::lts::normal::NodeId;
use crate::network::expander::{Expander, Layout, Moves, Sleepers};
use crate::process::Halt;
use crate::search::{Batch, Codec, Portable, Space};

/// The most cells in all columns. They only pay while they stay in the cache.
const COLUMN_LIMIT: usize = 1 << 17;

/// The bits for a node when the specification is too large to be worked out in advance.
const OPEN_NODE_BITS: u32 = 27;
/// A normal form explodes once it has a node for each state of its process, times `Thresholds::patience` over this.
/// That is tenfold, unless a test has shrunk the patience.
const EXPLOSION: u64 = 2000;

/// A specification, with the nodes of it that have been worked out.
pub struct Observer<'c> {
    pub specification: Specification<'c>,
    pub table: Table,
    pub is_complete: bool,
    renumbering: Renumbering,
}

impl<'c> Observer<'c> {
    /// Works out all of a small one.
    pub fn new(specification: Specification<'c>, problem: Problem) -> Result<Self, GaveUp<Halt>> {
        let mut observer = Observer {
            specification,
            table: Table::default(),
            is_complete: false,
            renumbering: Renumbering::default(),
        };
        problem.budget.enter(Phase::Normalising);
        let limit = problem.session.settings.thresholds.flat;
        let mut next = NodeId::INITIAL;
        while next.index() < observer.specification.node_count()
            && (next == NodeId::INITIAL || observer.specification.work() <= limit)
        {
            observer.describe(next, problem)?;
            next.0 += 1;
        }
        observer.is_complete = next.index() == observer.specification.node_count();
        Ok(observer)
    }

    pub fn describe(&mut self, node: NodeId, problem: Problem) -> Result<(), GaveUp<Halt>> {
        let first_new = NodeId::new(self.specification.node_count());
        let own = self.renumbering.original(node);
        let mut description = self.specification.describe(own, problem.question.model, problem.budget)?;
        self.renumbering.apply(&mut description.edges, first_new, problem.session);
        self.table.add(node, description);
        if self.specification.node_count() >> OPEN_NODE_BITS == 0 {
            Ok(())
        } else {
            Err(Spent::Numbers.into())
        }
    }

    pub fn bits(&self) -> u32 {
        if self.is_complete { Layout::bits_for(self.specification.node_count()) } else { OPEN_NODE_BITS }
    }

    /// Whether the normal form has far more nodes than its process has states.
    pub fn is_exploding(&self, patience: u64) -> bool {
        let Specification::Normal(normaliser) = &self.specification else { return false };
        let nodes = normaliser.node_count() as u64;
        nodes > patience && nodes > patience / EXPLOSION * normaliser.graph().state_count() as u64
    }
}

#[derive(Clone)]
struct Row {
    mode: Mode,
    edges: Range<u32>,
    /// If the events are many and close together, the node after each one from `first` on.
    column: Range<u32>,
    first: Event,
    acceptances: Option<Range<u32>>,
}

/// The nodes that have been described, on flat arrays that all threads read.
#[derive(Default)]
pub struct Table {
    rows: Vec<Option<Row>>,
    edges: Vec<(Event, NodeId)>,
    columns: Vec<Option<NodeId>>,
    acceptances: Vec<Range<u32>>,
    events: Vec<Event>,
    /// Whether some node ends the search there, so that even hidden steps must not be followed.
    has_ends: bool,
    has_acceptances: bool,
}

fn slice<'a, T>(items: &'a [T], range: &Range<u32>) -> &'a [T] {
    &items[range.start as usize..range.end as usize]
}

fn append<T>(items: &mut Vec<T>, more: impl IntoIterator<Item = T>) -> Range<u32> {
    let start = items.len() as u32;
    items.extend(more);
    start..items.len() as u32
}

impl Table {
    #[inline]
    pub fn has(&self, node: NodeId) -> bool {
        self.rows.get(node.index()).is_some_and(Option::is_some)
    }

    pub fn add(&mut self, node: NodeId, description: Description) {
        self.has_ends |= matches!(description.mode, Mode::Done | Mode::Faulty);
        self.has_acceptances |= description.acceptances.is_some();
        let first = description.edges.first().map_or(Event::TAU, |edge| edge.0);
        let span = description.edges.last().map_or(0, |edge| edge.0.index() + 1 - first.index());
        let mut column = 0..0;
        if description.edges.len() > 2
            && span <= 2 * description.edges.len()
            && self.columns.len() < COLUMN_LIMIT
        {
            column = append(&mut self.columns, std::iter::repeat_n(None, span));
            for &(event, next) in &description.edges {
                self.columns[(column.start + event.0 - first.0) as usize] = Some(next);
            }
        }
        let edges = append(&mut self.edges, description.edges);
        let acceptances = description.acceptances.map(|sets| {
            append(&mut self.acceptances, sets.into_iter().map(|set| append(&mut self.events, set)))
        });
        self.rows.resize(self.rows.len().max(node.index() + 1), None);
        self.rows[node.index()] = Some(Row { mode: description.mode, edges, column, first, acceptances });
    }

    #[inline]
    fn row(&self, node: NodeId) -> &Row {
        self.rows[node.index()].as_ref().expect("a node is described before its pairs are expanded")
    }

    #[inline(always)]
    fn after(&self, row: &Row, event: Event) -> Option<NodeId> {
        if row.column.is_empty() {
            let edges = slice(&self.edges, &row.edges);
            return edges.binary_search_by_key(&event, |edge| edge.0).ok().map(|found| edges[found].1);
        }
        *slice(&self.columns, &row.column).get(event.0.wrapping_sub(row.first.0) as usize)?
    }

    pub fn mode(&self, node: NodeId) -> Mode {
        self.row(node).mode
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        (0..self.rows.len()).map(NodeId::new).filter(|&node| self.has(node))
    }

    pub fn edges(&self, node: NodeId) -> &[(Event, NodeId)] {
        slice(&self.edges, &self.row(node).edges)
    }

    pub fn allowed(&self, node: NodeId) -> impl Iterator<Item = Event> {
        self.edges(node).iter().map(|edge| edge.0)
    }

    pub fn acceptances(&self, node: NodeId) -> impl Iterator<Item = &[Event]> {
        self.row(node)
            .acceptances
            .iter()
            .flat_map(|range| slice(&self.acceptances, range))
            .map(|set| slice(&self.events, set))
    }
}

/// What is wrong with a pair, the most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    /// The transition at this position.
    Forbidden(usize),
    Refusal,
    Fault,
    SpecificationFault,
}

#[derive(Default)]
pub struct Scratch {
    pub moves: Moves,
    offered: Vec<Event>,
    /// The position of each visible step of a batch, and the node after it.
    visible: Vec<(u32, NodeId)>,
}

pub struct Product<'a, 'r> {
    pub expander: &'a Expander<'r>,
    pub table: &'a Table,
    pub forbids_deadlock: bool,
    /// Whether a state may still offer [`Event::FAULT`] unreported.
    pub seeks_fault: bool,
    /// Whether the search has followed every transition so far.
    pub is_whole: bool,
}

impl Product<'_, '_> {
    /// The plain way, one state at a time. Moves the node of each of its successors along.
    /// One that is not followed becomes the state itself.
    /// `asleep` counts its hidden steps that are not among the moves.
    #[inline(always)]
    pub fn judge(
        &self,
        state: &[u64],
        moves: Range<usize>,
        asleep: u32,
        scratch: &mut Scratch,
    ) -> Option<Finding> {
        let spare = self.expander.layout.spare;
        let words = state.len();
        let row = self.table.row(NodeId(spare.get(state)));
        let events = &scratch.moves.events[moves.clone()];
        let successors = &mut scratch.moves.successors[moves.start * words..moves.end * words];
        if matches!(row.mode, Mode::Done | Mode::Faulty) {
            for next in successors.chunks_exact_mut(words) {
                next.copy_from_slice(state);
            }
            return (row.mode == Mode::Faulty).then_some(Finding::SpecificationFault);
        }
        let mut finding = None;
        let mut is_faulty = false;
        let mut visible = 0;
        for (position, &event) in events.iter().enumerate().filter(|step| *step.1 != Event::TAU) {
            visible += 1;
            let next = &mut successors[position * words..][..words];
            match self.table.after(row, event) {
                _ if event == Event::FAULT => {
                    is_faulty = true;
                    next.copy_from_slice(state);
                }
                Some(node) => spare.set(next, node.0),
                None if row.mode == Mode::Allow => {}
                None if row.mode == Mode::Ignore => next.copy_from_slice(state),
                // The first such successor is left for the counterexample.
                None if finding.is_none() => finding = Some(Finding::Forbidden(position)),
                None => next.copy_from_slice(state),
            }
        }
        let is_stable = visible == events.len() && asleep == 0 && !is_faulty;
        if finding.is_none() && is_stable && self.refuses_too_much(state, events, &mut scratch.offered) {
            return Some(Finding::Refusal);
        }
        finding.or((is_faulty && self.seeks_fault).then_some(Finding::Fault))
    }

    /// The state must be stable.
    #[inline(always)]
    fn refuses_too_much(&self, state: &[u64], events: &[Event], offered: &mut Vec<Event>) -> bool {
        let row = self.table.row(NodeId(self.expander.layout.spare.get(state)));
        self.forbids_deadlock && events.is_empty()
            || row.acceptances.is_some() && !self.accepts(state, events, offered)
    }

    fn accepts(&self, state: &[u64], events: &[Event], offered: &mut Vec<Event>) -> bool {
        offered.clear();
        offered.extend_from_slice(events);
        offered.sort_unstable();
        offered.dedup();
        self.table
            .acceptances(NodeId(self.expander.layout.spare.get(state)))
            .any(|set| crate::lts::is_subset(set, offered))
    }

    /// Moves the nodes of a whole batch along, if every step is allowed. Otherwise it changes nothing.
    /// Most steps are hidden, and it passes those by without a branch.
    #[inline(always)]
    fn advance_all(&self, words: usize, scratch: &mut Scratch) -> bool {
        let Scratch { moves, visible, .. } = scratch;
        let spare = self.expander.layout.spare;
        visible.resize(visible.len().max(moves.events.len()), (0, NodeId::INITIAL));
        let mut count = 0;
        for (position, &event) in (0..).zip(&moves.events) {
            visible[count].0 = position;
            count += usize::from(event != Event::TAU);
        }
        for (position, after) in &mut visible[..count] {
            let event = moves.events[*position as usize];
            // A successor still has the node of its source.
            let node = NodeId(spare.get(&moves.successors[*position as usize * words..]));
            let row = self.table.row(node);
            *after = match self.table.after(row, event) {
                _ if event == Event::FAULT => return false,
                Some(next) => next,
                None if row.mode == Mode::Allow => node,
                None => return false,
            };
        }
        for &(position, after) in &visible[..count] {
            spare.set(&mut moves.successors[position as usize * words..], after.0);
        }
        true
    }

    #[inline(always)]
    fn flag_refusals(&self, words: usize, states: &[u64], scratch: &mut Scratch, flagged: &mut Vec<u64>) {
        let Scratch { moves, offered, .. } = scratch;
        for ((state, range), &asleep) in states.chunks_exact(words).zip(moves.ranges()).zip(&moves.asleep) {
            let events = &moves.events[range];
            if asleep == 0 && !events.contains(&Event::TAU) && self.refuses_too_much(state, events, offered) {
                flagged.extend_from_slice(state);
            }
        }
    }

    #[inline(always)]
    fn judge_all(&self, words: usize, states: &[u64], scratch: &mut Scratch, flagged: &mut Vec<u64>) {
        if !self.table.has_ends && self.advance_all(words, scratch) {
            if self.forbids_deadlock || self.table.has_acceptances {
                self.flag_refusals(words, states, scratch, flagged);
            }
            return;
        }
        let mut start = 0;
        for (number, state) in states.chunks_exact(words).enumerate() {
            let end = scratch.moves.ends[number] as usize;
            if let Some(finding) = self.judge(state, start..end, scratch.moves.asleep[number], scratch) {
                flagged.extend_from_slice(state);
                if let Finding::Forbidden(position) = finding {
                    scratch.moves.successors[(start + position) * words..][..words].copy_from_slice(state);
                }
            }
            start = end;
        }
    }
}

impl Portable for Product<'_, '_> {
    fn codec(&self, words: usize) -> Box<dyn Codec + '_> {
        self.expander.codec(words)
    }
}

impl Space for Product<'_, '_> {
    fn canonical<'s>(&self, state: &'s [u64]) -> Cow<'s, [u64]> {
        self.expander.canonical(state)
    }

    fn check(&self) -> Result<(), Spent> {
        self.expander.check_limits()
    }

    fn expand(&self, states: &[u64], out: &mut Batch) {
        let scratch = out
            .scratch
            .get_or_insert_with(|| Box::new(Scratch::default()))
            .downcast_mut::<Scratch>()
            .expect("a search has one space");
        let words = self.expander.layout.words;
        let allows_all = self.table.mode(NodeId::INITIAL) == Mode::Allow && !self.seeks_fault;
        let sleepers = if allows_all { Sleepers::All } else { Sleepers::Hidden };
        self.expander.expand_awake(
            states,
            if self.is_whole { &out.arrivals } else { &[] },
            sleepers,
            &mut scratch.moves,
        );
        if allows_all {
            let counts = scratch
                .moves
                .ranges()
                .zip(&scratch.moves.asleep)
                .map(|(moves, &asleep)| moves.len() + asleep as usize);
            let stuck =
                states.chunks_exact(words).zip(counts).filter(|entry| self.forbids_deadlock && entry.1 == 0);
            out.flagged.extend(stuck.flat_map(|entry| entry.0));
        } else if words == 1 {
            self.judge_all(1, states, scratch, &mut out.flagged);
        } else {
            self.judge_all(words, states, scratch, &mut out.flagged);
        }
        out.transitions += scratch.moves.events.len() as u64
            + scratch.moves.asleep.iter().map(|&count| u64::from(count)).sum::<u64>();
        std::mem::swap(&mut out.hints, &mut scratch.moves.hints);
        std::mem::swap(&mut out.successors, &mut scratch.moves.successors);
    }
}
