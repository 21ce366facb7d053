//! Where a party's event leads from each state of its component.
//!
//! Most parties have a column of targets, which runs from the first state in which they are ready to the last.
//! One whose states are few and far apart looks in the graph, or in a hash table where the state is wide.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Field, Layout};
use crate::budget::{Budget, Spent};
use crate::cpu::prefetch;
use crate::event::Event;
use crate::lts::{Edge, Lts, StateId};
use crate::network::{ComponentId, Network, Party};

/// In place of a target: no edge has the event, or several do.
pub const NONE: u32 = u32::MAX;
pub const MANY: u32 = u32::MAX - 1;
/// The column does not say.
const UNLISTED: u32 = u32::MAX - 2;

/// The most cells in all columns together.
const CELL_LIMIT: usize = 1 << 26;

/// Some consecutive cells for the states from `first` on, and then one for all other states.
#[derive(Clone, Copy, Default)]
pub struct Column {
    pub field: Field,
    first: u32,
    length: u32,
    start: u32,
}

/// A party, ready for use on packed states.
#[derive(Clone, Copy)]
pub struct Participant {
    pub column: Column,
    pub party: Party,
}

/// What is known of a party while rules are being packed.
#[derive(Clone, Copy, Default)]
pub struct Profile {
    pub column: Column,
    /// A guess at the share of the time for which it is ready.
    pub readiness: f32,
}

pub type Profiles = FxHashMap<Party, Profile>;

/// The states that offer one event.
struct Extent {
    first: u32,
    last: u32,
    count: usize,
    weight: usize,
}

impl Extent {
    fn length(&self) -> usize {
        (self.last - self.first) as usize + 1
    }
}

pub struct Targets {
    graphs: Vec<Arc<Lts>>,
    cells: Vec<u32>,
    /// A state with more edges than this is wide.
    narrow: usize,
    wide: FxHashMap<(Party, StateId), u32>,
}

fn runs(edges: &[Edge]) -> impl Iterator<Item = &[Edge]> {
    edges.chunk_by(|a, b| a.event == b.event)
}

fn cell(edges: &[Edge]) -> u32 {
    match edges {
        [] => NONE,
        [only] => only.target.0,
        _ => MANY,
    }
}

/// The extent of each event, and the weight of all states.
///
/// A state weighs as much as it has ways out. A process waits in its wide inputs and hurries through the
/// many states that follow them, so counting states alone would make an input seem as rare as an output.
fn extents(lts: &Lts, budget: &Budget) -> Result<(FxHashMap<Event, Extent>, usize), Spent> {
    let mut extents = FxHashMap::default();
    let mut total = 0;
    for state in lts.states() {
        budget.poll()?;
        let weight = 1 + lts.edges(state).iter().filter(|edge| edge.target != state).count();
        total += weight;
        for run in runs(lts.edges(state)) {
            let empty = Extent { first: state.0, last: state.0, count: 0, weight: 0 };
            let extent = extents.entry(run[0].event).or_insert(empty);
            extent.last = state.0;
            extent.count += 1;
            extent.weight += weight;
        }
    }
    Ok((extents, total))
}

impl Targets {
    /// Columns may have about `spread` cells for each edge.
    pub fn new(
        network: &Network,
        layout: &Layout,
        spread: usize,
        budget: &Budget,
    ) -> Result<(Targets, Profiles), Spent> {
        let mut targets = Targets {
            graphs: network.components.iter().map(|component| component.machine.lts.clone()).collect(),
            // The first cell is the whole of the default column.
            cells: vec![UNLISTED],
            narrow: spread.div_ceil(4),
            wide: FxHashMap::default(),
        };
        let mut profiles = Profiles::default();
        for (number, component) in network.components.iter().enumerate() {
            let id = ComponentId::new(number);
            let lts = component.lts();
            let (extents, total_weight) = extents(lts, budget)?;
            let all_fit = extents.values().map(Extent::length).sum::<usize>() < spread * lts.edge_count();
            for (&event, extent) in &extents {
                let mut column = Column { field: layout.fields[number], ..Column::default() };
                if (all_fit || extent.length() <= spread * extent.count)
                    && targets.cells.len() + extent.length() < CELL_LIMIT
                {
                    column.first = extent.first;
                    column.length = extent.length() as u32;
                    column.start = targets.cells.len() as u32;
                    targets.cells.extend(std::iter::repeat_n(NONE, extent.length() + 1));
                }
                let readiness = extent.weight as f32 / total_weight as f32;
                profiles.insert(Party { component: id, event }, Profile { column, readiness });
            }
            targets.fill(id, lts, &profiles, budget)?;
        }
        Ok((targets, profiles))
    }

    fn fill(
        &mut self,
        component: ComponentId,
        lts: &Lts,
        profiles: &Profiles,
        budget: &Budget,
    ) -> Result<(), Spent> {
        for state in lts.states() {
            budget.poll()?;
            for run in runs(lts.edges(state)) {
                let party = Party { component, event: run[0].event };
                let column = profiles[&party].column;
                if column.length > 0 {
                    self.cells[(column.start + (state.0 - column.first)) as usize] = cell(run);
                } else if lts.edges(state).len() > self.narrow {
                    self.wide.insert((party, state), cell(run));
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn cell(&self, column: &Column, state: &[u64]) -> u32 {
        let offset = column.field.get(state).wrapping_sub(column.first).min(column.length);
        self.cells[(column.start + offset) as usize]
    }

    /// Asks for the start of the column, which for most leaders is all of it.
    #[inline(always)]
    pub fn prefetch(&self, column: &Column) {
        prefetch(&self.cells[column.start as usize]);
    }

    /// False only if the column's party is not ready. It takes no branch.
    #[inline(always)]
    pub fn may_be_ready(&self, column: &Column, state: &[u64]) -> bool {
        self.cell(column, state) != NONE
    }

    /// The one target, [`NONE`] or [`MANY`].
    #[inline(always)]
    pub fn target(&self, participant: &Participant, state: &[u64]) -> u32 {
        match self.cell(&participant.column, state) {
            UNLISTED => self.look_up(participant.party, participant.column.field.state(state)),
            target => target,
        }
    }

    #[inline(never)]
    fn look_up(&self, party: Party, source: StateId) -> u32 {
        let lts = self.graph(party.component);
        if lts.edges(source).len() > self.narrow {
            self.wide.get(&(party, source)).copied().unwrap_or(NONE)
        } else {
            cell(lts.after(source, party.event))
        }
    }

    #[inline(always)]
    pub fn graph(&self, component: ComponentId) -> &Lts {
        &self.graphs[component.index()]
    }

    /// All the edges that the party may take.
    pub fn edges(&self, participant: &Participant, state: &[u64]) -> &[Edge] {
        self.graph(participant.party.component)
            .after(participant.column.field.state(state), participant.party.event)
    }

    #[inline(always)]
    pub fn is_ready(&self, participant: &Participant, state: &[u64]) -> bool {
        self.target(participant, state) != NONE
    }

    /// Whether all that the party would do is stay where it is.
    #[inline(always)]
    pub fn only_reads(&self, participant: &Participant, state: &[u64]) -> bool {
        self.target(participant, state) == participant.column.field.get(state)
    }
}
