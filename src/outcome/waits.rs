//! Who waits for whom in a deadlock, as a graph.

use super::{Counterexample, Wait};
use crate::event::Event;
use crate::lts::{Edge, Lts, StateId, shortest_cycle};
use crate::picture::{Arc, Picture, Vertex};

impl Counterexample {
    /// Positions in `waits` that form a cycle, if there is one. It lies among components that wait for no other
    /// cycle, since the rest are only held up by those. There, a longer cycle says more than a mutual wait.
    pub fn wait_cycle(&self) -> Vec<usize> {
        let arc = |(position, wait): (usize, &Wait)| {
            (
                StateId::new(wait.component),
                Edge { event: Event::new(position), target: StateId::new(wait.partner) },
            )
        };
        let mut arcs: Vec<(StateId, Edge)> = self.waits.iter().enumerate().map(arc).collect();
        let cycle = |arcs: &[(StateId, Edge)]| {
            let (sources, edges): (Vec<_>, Vec<_>) = arcs.iter().copied().unzip();
            let graph = Lts::from_edges(self.components.len(), &sources, edges);
            let classes = graph.components(|_| true);
            let start = graph
                .states()
                .filter(|&state| classes.is_on_cycle(state))
                .min_by_key(|&state| classes.of(state))?;
            let cycle =
                shortest_cycle(start, |state| graph.edges(state).iter().map(|edge| edge.target).collect())?;
            let between = |(from, to): (&StateId, &StateId)| {
                Some(graph.edges(*from).iter().find(|edge| edge.target == *to)?.event.index())
            };
            let positions =
                cycle.iter().zip(cycle.iter().cycle().skip(1)).map(between).collect::<Option<Vec<_>>>()?;
            Some((
                positions,
                Vec::from_iter(graph.states().map(|state| classes.of(state) == classes.of(start))),
            ))
        };
        let Some((shortest, is_inside)) = cycle(&arcs) else { return Vec::new() };
        let pairs: rustc_hash::FxHashSet<_> = arcs.iter().map(|(from, edge)| (*from, edge.target)).collect();
        arcs.retain(|(from, edge)| is_inside[from.index()] && !pairs.contains(&(edge.target, *from)));
        cycle(&arcs).map_or(shortest, |longer| longer.0)
    }

    /// Who waits for whom, with a cycle marked. Of a large network, the cycle and those nearest to it.
    pub fn wait_graph(&self, most: usize) -> Picture {
        let cycle: indexmap::IndexSet<usize> = self.wait_cycle().into_iter().collect();
        let mut shown: indexmap::IndexSet<usize> =
            cycle.iter().map(|&position| self.waits[position].component).take(most).collect();
        let on_cycle = shown.len();
        for only_partners in [true, true, false] {
            for wait in &self.waits {
                if shown.len() < most && (!only_partners || shown.contains(&wait.partner)) {
                    shown.extend([wait.component, wait.partner]);
                }
            }
        }
        let vertex = |(position, &component): (usize, &usize)| Vertex {
            label: self.components[component].name.clone(),
            stands_out: position < on_cycle,
        };
        let arc = |(position, wait): (usize, &Wait)| {
            let from = shown.get_index_of(&wait.component)?;
            let to = shown.get_index_of(&wait.partner)?;
            Some(Arc {
                from,
                to,
                label: wait.event.clone(),
                is_directed: true,
                is_dashed: false,
                stands_out: cycle.contains(&position),
            })
        };
        Picture {
            vertices: shown.iter().enumerate().map(vertex).collect(),
            arcs: self.waits.iter().enumerate().filter_map(arc).collect(),
        }
    }
}
