//! Cyclic components: each uses each of its channels once in a round, as soon as its predecessors are done.
//! If the orders fit together, the least pending channel of the earliest round can always go.

use bitvec::BitArr;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;

use super::{Breach, Design, Finding, Found, NEAR, abridged};
use crate::budget::GaveUp;
use crate::engines::local::methods::Method;
use crate::engines::local::methods::topology::ChannelId;
use crate::lts::shortest_cycle;
use crate::lts::{Lts, StateId};
use crate::network::ComponentId;

/// Some of a component's channels, by position.
type Channels = BitArr!(for 64, in u64);

/// For each of a component's channels, those that must be done first, and a state that offers it.
type Order = Vec<(Channels, StateId)>;

impl Design<'_> {
    fn order(
        &self,
        component: ComponentId,
        channels: &[ChannelId],
    ) -> Result<Result<Order, (StateId, String)>, GaveUp> {
        if channels.len() > 64 {
            return Ok(Err((Lts::INITIAL, "has more than 64 channels".to_owned())));
        }
        let mut all = Channels::ZERO;
        all[..channels.len()].fill(true);
        let mut order = vec![(all, Lts::INITIAL); channels.len()];
        let mut pending = vec![Lts::INITIAL];
        let mut rounds = FxHashMap::from_iter([(Lts::INITIAL, Channels::ZERO)]);
        let mut offers = Vec::new();
        while let Some(state) = pending.pop() {
            let done = rounds[&state];
            let mut offered = Channels::ZERO;
            for (channel, next) in self.moves(component, state)? {
                let position = channel.and_then(|channel| channels.binary_search(&channel).ok());
                let mut bit = Channels::ZERO;
                if let Some(position) = position {
                    bit.set(position, true);
                    order[position] = (order[position].0 & done, state);
                }
                offered |= bit;
                let after = if done | bit == all { Channels::ZERO } else { done | bit };
                pending.extend((!rounds.contains_key(&next)).then_some(next));
                if (done & bit).any() || *rounds.entry(next).or_insert(after) != after {
                    return Ok(Err((state, "does not use each of its channels once in a round".to_owned())));
                }
            }
            offers.extend(self.net[component].is_waiting[state.index()].then_some((state, done, offered)));
        }
        for (state, done, offered) in offers {
            if let Some(due) = (0..channels.len())
                .find(|&position| (order[position].0 & !done).not_any() && !(done | offered)[position])
            {
                return Ok(Err((
                    state,
                    format!("may refuse {} when it is due", self.channel_name(channels[due])),
                )));
            }
        }
        Ok(Ok(order))
    }

    pub(super) fn cyclic_order(&self, wanted: Option<Method>) -> Found {
        let mut breaches = Vec::new();
        let mut before = FxHashMap::default();
        let mut method = Method::IoPar;
        for component in self.net.components() {
            let channels = self.topology.channels_at(component);
            let order = match self.order(component, &channels)? {
                Ok(order) => order,
                Err((state, why)) => {
                    breaches.push((component, state, why));
                    continue;
                }
            };
            let mut first = Channels::ZERO;
            for (position, (earlier, _)) in order.iter().enumerate() {
                first.set(position, earlier.not_any());
            }
            for (&channel, &(earlier, state)) in channels.iter().zip(&order).filter(|entry| entry.1.0.any()) {
                method = method.max(if earlier == first { Method::IoSeq } else { Method::CyclicOrder });
                if wanted.is_some_and(|wanted| wanted < method) && breaches.is_empty() {
                    breaches.push((
                        component,
                        state,
                        format!("leaves {} until later in its round", self.channel_name(channel)),
                    ));
                }
                for position in earlier.iter_ones() {
                    before.insert((channels[position].0, channel.0), (component, state));
                }
            }
        }
        let is_near = breaches.len() <= NEAR && 4 * breaches.len() <= self.net.nodes.len();
        let mut arcs: Vec<(u32, u32)> = before.keys().copied().collect();
        arcs.sort_unstable();
        let graph = DiGraph::<(), ()>::from_edges(arcs);
        let classes = kosaraju_scc(&graph);
        let name = |vertex: &petgraph::graph::NodeIndex| self.channel_name(ChannelId::new(vertex.index()));
        if let Some(cycle) = classes
            .iter()
            .filter(|class| class.len() > 1)
            .flatten()
            .min()
            .and_then(|&start| shortest_cycle(start, |vertex| graph.neighbors(vertex).collect()))
        {
            let last = cycle[cycle.len() - 1];
            let first = cycle[0];
            let (component, state) = before[&(last.index() as u32, first.index() as u32)];
            breaches.push((
                component,
                state,
                format!(
                    "puts {} before {}, though others need the order {}",
                    name(&last),
                    name(&first),
                    abridged(&cycle, name)
                ),
            ));
        }
        if let Some((component, state, why)) = breaches.into_iter().next() {
            return Ok(Some(Finding::Broken(Breach {
                method: wanted.unwrap_or(method),
                component,
                state,
                why,
                is_near,
            })));
        }
        let order: Vec<_> = classes
            .into_iter()
            .rev()
            .flatten()
            .filter(|&vertex| graph.neighbors_undirected(vertex).next().is_some())
            .collect();
        let why = match method {
            Method::IoPar => "Each round, every component uses all of its channels in parallel, so one that is furthest behind can always go on.".to_owned(),
            _ => format!("Each round, every component uses each of its channels once, and all agree with this order: {}.", abridged(&order, name)),
        };
        Ok((!self.topology.channels.is_empty()).then_some(Finding::Kept(wanted.unwrap_or(method), why)))
    }
}
