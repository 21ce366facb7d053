//! Resource order: users claim resources in one strict order, so whoever holds the highest can go on.

use std::collections::BTreeSet;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Breach, Design, Finding, Found};
use crate::budget::GaveUp;
use crate::engines::local::methods::Method;
use crate::engines::local::methods::topology::ChannelId;
use crate::lts::Lts;
use crate::lts::shortest_cycle;
use crate::network::ComponentId;

impl Design<'_> {
    /// The channels by which a component is claimed, if it then waits for that user's release and nothing else.
    fn claims(&self, component: ComponentId) -> Result<Option<Vec<ChannelId>>, GaveUp> {
        let mut claims = Vec::new();
        for (claim, held) in self.moves(component, Lts::INITIAL)? {
            let Some(claim) = claim.filter(|_| held != Lts::INITIAL) else { return Ok(None) };
            let is_release = |&(channel, next): &(Option<ChannelId>, _)| {
                next == Lts::INITIAL
                    && channel.is_some_and(|channel| {
                        channel != claim && self.partner(component, channel) == self.partner(component, claim)
                    })
            };
            if !self.moves(component, held)?.iter().all(is_release) {
                return Ok(None);
            }
            claims.push(claim);
        }
        Ok(Some(claims))
    }

    pub(super) fn resource_order(&self) -> Found {
        let broken = |component, state, why, is_near| {
            Ok(Some(Finding::Broken(Breach {
                method: Method::ResourceOrder,
                component,
                state,
                why,
                is_near,
            })))
        };
        let mut resources = FxHashSet::default();
        let mut claims = FxHashSet::default();
        for component in self.net.components() {
            if let Some(own) = self
                .claims(component)?
                .filter(|_| !self.topology.neighbours(component).any(|other| resources.contains(&other)))
            {
                resources.insert(component);
                claims.extend(own);
            }
        }
        if let Some(([one, other], _)) =
            self.topology.links().find(|(ends, _)| !ends.iter().any(|end| resources.contains(end)))
        {
            return broken(
                one,
                Lts::INITIAL,
                format!("talks to {}, and neither is a resource", self.names.component(other)),
                false,
            );
        }
        if resources.is_empty() {
            return Ok(None);
        }
        // For a resource held and one then claimed, a user and its state that do so.
        let mut before = FxHashMap::default();
        for user in self.net.components().filter(|component| !resources.contains(component)) {
            let mut pending = vec![(Lts::INITIAL, BTreeSet::new())];
            let mut seen = FxHashSet::from_iter(pending.clone());
            while let Some((state, held)) = pending.pop() {
                for (channel, next) in self.moves(user, state)? {
                    let mut after = held.clone();
                    if let Some((channel, resource)) =
                        channel.map(|channel| (channel, self.partner(user, channel)))
                    {
                        let is_claim = claims.contains(&channel);
                        let name = || self.names.component(resource);
                        if !if is_claim { after.insert(resource) } else { after.remove(&resource) } {
                            return broken(
                                user,
                                state,
                                if is_claim {
                                    format!("claims {} again", name())
                                } else {
                                    format!("releases {} without holding it", name())
                                },
                                resources.len() > 1,
                            );
                        }
                        for &lower in held.iter().filter(|_| is_claim) {
                            before.entry((lower, resource)).or_insert((user, state));
                        }
                    }
                    pending.extend(seen.insert((next, after.clone())).then_some((next, after)));
                }
            }
        }
        let mut arcs: Vec<(u32, u32)> = before.keys().map(|(lower, higher)| (lower.0, higher.0)).collect();
        arcs.extend(resources.iter().map(|resource| (self.net.nodes.len() as u32, resource.0)));
        arcs.sort_unstable();
        let graph = DiGraph::<(), ()>::from_edges(arcs);
        let classes = kosaraju_scc(&graph);
        let component = |vertex: NodeIndex| ComponentId::new(vertex.index());
        if let Some(&start) = classes.iter().filter(|class| class.len() > 1).flatten().min() {
            let cycle: Vec<ComponentId> = shortest_cycle(start, |vertex| graph.neighbors(vertex).collect())
                .into_iter()
                .flatten()
                .map(component)
                .collect();
            let last = cycle[cycle.len() - 1];
            let first = cycle[0];
            let (user, state) = before[&(last, first)];
            let [first, last] = [first, last].map(|resource| self.names.component(resource));
            return broken(
                user,
                state,
                format!(
                    "claims {first} while it holds {last}, against the order {}",
                    self.names.some(&cycle)
                ),
                true,
            );
        }
        let order: Vec<ComponentId> = classes
            .into_iter()
            .rev()
            .flatten()
            .map(component)
            .filter(|component| resources.contains(component))
            .collect();
        let why = format!(
            "Resources are claimed in this order, so whoever holds the highest can go on: {}.",
            self.names.some(&order)
        );
        Ok(Some(Finding::Kept(Method::ResourceOrder, why)))
    }
}
