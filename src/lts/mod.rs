//! Explicit transition systems, on flat arrays.

mod antichain;
pub mod aut;
pub mod components;
mod cycle;
pub mod follow;
#[cfg(test)]
pub mod naive;
pub mod normal;
#[cfg(test)]
pub mod random;
pub mod refine;
pub mod rows;
pub mod sets;
#[cfg(test)]
mod tests;

pub use cycle::shortest_cycle;

use crate::budget::Spent;
use crate::event::Event;
use components::Components;

id!(StateId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Edge {
    pub event: Event,
    pub target: StateId,
}

impl Edge {
    #[inline]
    pub fn is_hidden(&self) -> bool {
        self.event == Event::TAU
    }
}

/// A transition system that may be explored on demand. States are numbered densely from the initial one, 0.
pub trait Graph {
    type Error: From<Spent>;

    /// The edges of a state, sorted and distinct.
    fn edges(&mut self, state: StateId) -> Result<&[Edge], Self::Error>;
}

impl Graph for &Lts {
    type Error = Spent;

    #[inline]
    fn edges(&mut self, state: StateId) -> Result<&[Edge], Spent> {
        Ok(Lts::edges(self, state))
    }
}

impl<G: Graph> Graph for &mut G {
    type Error = G::Error;

    #[inline]
    fn edges(&mut self, state: StateId) -> Result<&[Edge], G::Error> {
        G::edges(self, state)
    }
}

/// Whether a state with these sorted edges has no hidden one.
#[inline]
pub fn is_stable(edges: &[Edge]) -> bool {
    !edges.first().is_some_and(Edge::is_hidden)
}

/// The distinct events of sorted edges.
#[inline]
pub fn offers(edges: &[Edge]) -> impl Iterator<Item = Event> + '_ {
    edges.chunk_by(|a, b| a.event == b.event).map(|run| run[0].event)
}

/// Inclusion of sorted lists without repeats.
#[inline]
pub fn is_subset<T: Ord>(small: &[T], large: &[T]) -> bool {
    if small.len() > large.len() {
        return false;
    }
    if small.len() * 16 < large.len() {
        return small.iter().all(|item| large.binary_search(item).is_ok());
    }
    let mut rest = large.iter();
    small.iter().all(|item| rest.find(|other| *other >= item) == Some(item))
}

/// State 0 is the initial one. Each state's edges are sorted and distinct, so hidden ones come first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lts {
    starts: Vec<u32>,
    edges: Vec<Edge>,
}

impl Default for Lts {
    fn default() -> Self {
        Lts { starts: vec![0], edges: Vec::new() }
    }
}

impl Lts {
    pub const INITIAL: StateId = StateId(0);

    /// The graph with these edges, each from the source in the same position.
    pub fn from_edges(states: usize, sources: &[StateId], mut edges: Vec<Edge>) -> Lts {
        let mut starts = vec![0; states + 1];
        for source in sources {
            starts[source.index() + 1] += 1;
        }
        for state in 0..states {
            starts[state + 1] += starts[state];
        }
        if !sources.is_sorted() {
            let mut next = starts.clone();
            for (source, edge) in sources.iter().zip(edges.clone()) {
                edges[next[source.index()] as usize] = edge;
                next[source.index()] += 1;
            }
        }
        let mut kept = 0;
        for state in 0..states {
            let row = std::mem::replace(&mut starts[state], kept as u32) as usize..starts[state + 1] as usize;
            edges[row.clone()].sort_unstable();
            for position in row {
                if kept == starts[state] as usize || edges[kept - 1] != edges[position] {
                    edges[kept] = edges[position];
                    kept += 1;
                }
            }
        }
        starts[states] = kept as u32;
        edges.truncate(kept);
        Lts { starts, edges }
    }

    /// Adds the next state. Its edges may be in any order, repeat, and lead to states yet to be added.
    pub fn push_state(&mut self, edges: &mut Vec<Edge>) {
        edges.sort_unstable();
        edges.dedup();
        self.edges.append(edges);
        self.starts.push(self.edges.len() as u32);
    }

    pub fn state_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn edge_count(&self) -> usize {
        self.edges.len()
    }

    pub fn states(&self) -> impl DoubleEndedIterator<Item = StateId> + use<> {
        (0..self.state_count()).map(StateId::new)
    }

    #[inline]
    pub fn edges(&self, state: StateId) -> &[Edge] {
        &self.edges[self.starts[state.index()] as usize..self.starts[state.index() + 1] as usize]
    }

    /// Where a state's edges start among those of all states.
    pub fn first_edge(&self, state: StateId) -> usize {
        self.starts[state.index()] as usize
    }

    /// The edges of a state that bear one event.
    #[inline]
    pub fn after(&self, state: StateId, event: Event) -> &[Edge] {
        let edges = self.edges(state);
        let edges = &edges[edges.partition_point(|edge| edge.event < event)..];
        &edges[..edges.partition_point(|edge| edge.event == event)]
    }

    #[inline]
    pub fn is_stable(&self, state: StateId) -> bool {
        is_stable(self.edges(state))
    }

    /// Whether it has no hidden edge, and no state has two edges with one event.
    pub fn is_deterministic(&self) -> bool {
        self.states().all(|state| {
            self.is_stable(state) && offers(self.edges(state)).count() == self.edges(state).len()
        })
    }

    /// The events on any edge, sorted, τ included.
    pub fn events(&self) -> Vec<Event> {
        let last = self.edges.iter().map(|edge| edge.event.index()).max().unwrap_or(0);
        // A small graph may have events with high numbers.
        if last < self.edges.len() {
            let mut is_used = vec![false; last + 1];
            for edge in &self.edges {
                is_used[edge.event.index()] = true;
            }
            return (0..=last).filter(|&event| is_used[event]).map(Event::new).collect();
        }
        let events: rustc_hash::FxHashSet<Event> = self.edges.iter().map(|edge| edge.event).collect();
        let mut events = Vec::from_iter(events);
        events.sort_unstable();
        events
    }

    /// The visible events on a shortest way to a state that offers `wanted`.
    pub fn trace_to(&self, wanted: Event) -> Vec<Event> {
        let mut parents = indexmap::IndexMap::from([(Lts::INITIAL, None)]);
        let mut next = 0;
        while let Some((&state, _)) =
            parents.get_index(next).filter(|entry| self.after(*entry.0, wanted).is_empty())
        {
            for edge in self.edges(state) {
                parents.entry(edge.target).or_insert(Some((next, edge.event)));
            }
            next += 1;
        }
        let backwards =
            std::iter::successors(parents.get_index(next).and_then(|entry| *entry.1), |step| parents[step.0]);
        let mut trace: Vec<Event> =
            backwards.map(|step| step.1).filter(|&event| event != Event::TAU).collect();
        trace.reverse();
        trace
    }

    /// The strongly connected components of all states, under the edges that `keep` accepts.
    pub fn components(&self, keep: impl Fn(&Edge) -> bool) -> Components {
        let mut components = Components::with_states(self.state_count());
        for state in self.states() {
            let visited = components.visit(&mut &*self, state, &keep, || Ok(()));
            debug_assert!(visited.is_ok(), "an explicit graph cannot fail");
        }
        components
    }

    /// For each state, whether hidden steps lead from it to a hidden cycle.
    pub fn divergent_states(&self) -> Vec<bool> {
        let components = self.components(Edge::is_hidden);
        let mut divergent = vec![false; self.state_count()];
        for &state in components.states() {
            divergent[state.index()] = components.is_on_cycle(state)
                || self.after(state, Event::TAU).iter().any(|edge| divergent[edge.target.index()]);
        }
        divergent
    }
}
