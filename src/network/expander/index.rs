//! Rules, filed under the states in which a party is ready for them.

use rustc_hash::FxHashMap;

use super::watch::Watch;
use super::{Field, Layout, RuleId};
use crate::budget::{Budget, Spent};
use crate::event::Event;
use crate::lts::offers;
use crate::network::{ComponentId, Network, Party};

/// The part of an index for one component.
#[derive(Clone, Copy)]
pub struct Shelf {
    pub component: ComponentId,
    field: Field,
    /// Where its states start in `starts`.
    first: u32,
}

#[derive(Default)]
pub struct Index {
    pub shelves: Vec<Shelf>,
    starts: Vec<u32>,
    rules: Vec<RuleId>,
}

impl Index {
    pub fn new(
        mut filed: Vec<(Party, RuleId)>,
        network: &Network,
        layout: &Layout,
        budget: &Budget,
    ) -> Result<Index, Spent> {
        filed.sort_unstable();
        let mut index = Index { starts: vec![0], ..Index::default() };
        for run in filed.chunk_by(|a, b| a.0.component == b.0.component) {
            let component = run[0].0.component;
            let lts = network.components[component.index()].lts();
            let by_event: FxHashMap<Event, _> =
                run.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0.event, run)).collect();
            let first = index.starts.len() as u32 - 1;
            index.shelves.push(Shelf { component, field: layout.fields[component.index()], first });
            for state in lts.states() {
                budget.poll()?;
                for entries in offers(lts.edges(state)).filter_map(|event| by_event.get(&event)) {
                    index.rules.extend(entries.iter().map(|entry| entry.1));
                }
                index.starts.push(u32::try_from(index.rules.len()).map_err(|_| Spent::Memory)?);
            }
        }
        Ok(index)
    }

    /// The component's place among the shelves.
    pub fn place(&self, component: ComponentId) -> Option<usize> {
        self.shelves.binary_search_by_key(&component, |shelf| shelf.component).ok()
    }

    #[inline(always)]
    pub fn at(&self, shelf: &Shelf, state: &[u64]) -> &[RuleId] {
        self.row(shelf, shelf.field.get(state))
    }

    #[inline(always)]
    fn row(&self, shelf: &Shelf, local: u32) -> &[RuleId] {
        let position = (shelf.first + local) as usize;
        &self.rules[self.starts[position] as usize..self.starts[position + 1] as usize]
    }
}

/// An index that has each rule under one party, its leader.
///
/// In a large network most components are waiting for others. Those that rest in a state in which they lead
/// no rule are passed over a word at a time.
#[derive(Default)]
pub struct Leaders {
    index: Index,
    /// A packed state in which every component that can is resting.
    rest: Vec<u64>,
    resting: Watch,
    restless: Vec<Shelf>,
}

impl Leaders {
    pub fn new(index: Index, network: &Network, layout: &Layout) -> Leaders {
        let mut rest = vec![0; layout.words];
        let mut resting = Vec::new();
        let mut restless = Vec::new();
        for (place, shelf) in (0..).zip(&index.shelves) {
            let lts = network.components[shelf.component.index()].lts();
            let idle = lts.states().filter(|state| index.row(shelf, state.0).is_empty());
            // Going backwards, so that the earliest of the widest wins.
            match idle.rev().max_by_key(|&state| lts.edges(state).len()) {
                Some(state) => {
                    shelf.field.set(&mut rest, state.0);
                    resting.push((shelf.field, place));
                }
                None => restless.push(*shelf),
            }
        }
        Leaders { index, rest, resting: Watch::new(resting), restless }
    }

    /// Shows `visit` the rules whose leaders are ready, some at a time, until it returns true.
    #[inline(always)]
    pub fn any(&self, state: &[u64], mut visit: impl FnMut(&[RuleId]) -> bool) -> bool {
        let index = &self.index;
        self.restless.iter().any(|shelf| visit(index.at(shelf, state)))
            || self.resting.any_difference(&self.rest, state, |place| {
                visit(index.at(&index.shelves[place as usize], state))
            })
    }
}
