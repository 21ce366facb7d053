//! Client-server, after Welch, Justo and Willcock. A blocked client's server is itself a blocked client, which
//! cannot go on for ever if nobody serves its own server.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::{Breach, Design, Finding, Found, NEAR};
use crate::budget::GaveUp;
use crate::engines::local::methods::Method;
use crate::engines::local::methods::topology::ChannelId;
use crate::lts::{Lts, StateId};
use crate::network::ComponentId;

/// The most channels between two components among which requests and replies are matched.
const LINK_LIMIT: usize = 16;

/// A request, whether or not it has a reply.
struct Bundle {
    request: ChannelId,
    /// For each end of the channel, whether it would do as the client.
    can_ask: [bool; 2],
}

impl Design<'_> {
    /// `None` unless the two channels alternate in the component. Then, whether it is always ready for the reply.
    fn awaits(
        &self,
        component: ComponentId,
        request: ChannelId,
        reply: ChannelId,
    ) -> Result<Option<bool>, GaveUp> {
        let node = &self.net[component];
        let channels = &self.topology.channels_of[component.index()];
        let mut pending = vec![(Lts::INITIAL, false)];
        let mut is_ready = true;
        let mut seen = FxHashSet::from_iter(pending.clone());
        while let Some((state, is_open)) = pending.pop() {
            self.allowance.spend(1 + node.lts.edges(state).len())?;
            is_ready &= !is_open || !node.is_waiting[state.index()] || self.accepts(component, state, reply);
            for edge in node.lts.edges(state) {
                let [asks, answers] = [request, reply]
                    .map(|channel| channels[edge.event.index()].binary_search(&channel).is_ok());
                if if is_open { asks } else { answers } {
                    return Ok(None);
                }
                let next = (edge.target, is_open != (asks || answers));
                pending.extend(seen.insert(next).then_some(next));
            }
        }
        Ok(Some(is_ready))
    }

    fn bundles(&self) -> Result<Vec<Bundle>, GaveUp> {
        let mut links: BTreeMap<[ComponentId; 2], Vec<ChannelId>> = BTreeMap::new();
        for (id, channel) in (0..).map(ChannelId).zip(&self.topology.channels) {
            links.entry(channel.ends).or_default().push(id);
        }
        let mut bundles = Vec::new();
        for (ends, channels) in links {
            let mut single = BTreeSet::from_iter(channels.iter().copied());
            for (&request, &reply) in channels
                .iter()
                .flat_map(|request| channels.iter().map(move |reply| (request, reply)))
                .take_while(|_| channels.len() <= LINK_LIMIT)
            {
                if request != reply
                    && single.contains(&request)
                    && single.contains(&reply)
                    && let Some(first) = self.awaits(ends[0], request, reply)?
                    && let Some(second) = self.awaits(ends[1], request, reply)?
                    && (first || second)
                {
                    single.retain(|channel| ![request, reply].contains(channel));
                    bundles.push(Bundle { request, can_ask: [first, second] });
                }
            }
            bundles.extend(single.into_iter().map(|request| Bundle { request, can_ask: [true; 2] }));
        }
        Ok(bundles)
    }

    /// If the component cannot serve all the bundles: the share that it can, a state, and a request that it fails.
    fn fails_to_serve(
        &self,
        server: ComponentId,
        bundles: &[&Bundle],
    ) -> Result<Option<(f64, StateId, ChannelId)>, GaveUp> {
        let has_client = |bundle: &Bundle| {
            bundle.can_ask[usize::from(self.topology.channels[bundle.request.index()].ends[0] == server)]
        };
        let requests: FxHashSet<ChannelId> = bundles.iter().map(|bundle| bundle.request).collect();
        let mut worst = bundles
            .iter()
            .find(|bundle| !has_client(bundle))
            .map(|bundle| (0.0, Lts::INITIAL, bundle.request));
        for state in self.net[server].waiting() {
            let offered = self
                .moves(server, state)?
                .into_iter()
                .filter_map(|step| step.0)
                .filter(|channel| requests.contains(channel));
            let offered: FxHashSet<ChannelId> = offered.collect();
            self.allowance.spend(8 * offered.len())?;
            let is_served = |bundle: &&&Bundle| {
                has_client(bundle)
                    && offered.contains(&bundle.request)
                    && self.accepts(server, state, bundle.request)
            };
            if let Some(missed) =
                bundles.iter().take_while(|_| !offered.is_empty()).find(|bundle| !is_served(bundle))
            {
                let share = offered.len() as f64 / bundles.len() as f64;
                worst = worst.filter(|worst| worst.0 >= share).or(Some((share, state, missed.request)));
            }
        }
        Ok(worst)
    }

    /// Takes away servers one by one, each serving all the bundles that it has left.
    pub(super) fn client_server(&self) -> Found {
        let bundles = self.bundles()?;
        let mut own: Vec<Vec<&Bundle>> = vec![Vec::new(); self.net.nodes.len()];
        for bundle in &bundles {
            for end in self.topology.channels[bundle.request.index()].ends.iter() {
                own[end.index()].push(bundle);
            }
        }
        let mut order = Vec::new();
        let mut is_placed = vec![false; own.len()];
        let mut breaches = Vec::new();
        let mut pending = BTreeSet::from_iter(self.net.components());
        let mut failed = BTreeMap::new();
        while order.len() < own.len() && breaches.len() <= NEAR {
            let mut servers = Vec::new();
            for component in std::mem::take(&mut pending) {
                own[component.index()]
                    .retain(|bundle| !is_placed[self.partner(component, bundle.request).index()]);
                match self.fails_to_serve(component, &own[component.index()])? {
                    Some(failure) => _ = failed.insert(component, failure),
                    None => {
                        is_placed[component.index()] = true;
                        servers.push(component);
                    }
                }
            }
            if let Some((&component, &(_, state, request))) =
                failed.iter().take_while(|_| servers.is_empty()).max_by(|a, b| a.1.0.total_cmp(&b.1.0))
            {
                breaches.push((component, state, request));
                is_placed[component.index()] = true;
                servers.push(component);
            }
            for &server in &servers {
                failed.remove(&server);
                pending.extend(self.topology.neighbours(server).filter(|client| !is_placed[client.index()]));
            }
            order.extend(servers);
        }
        let Some(&(component, state, request)) = breaches.first() else {
            let why = format!(
                "Every server is ready for all of its clients or none, and each component is a client only of earlier ones in this order: {}.",
                self.names.some(&order)
            );
            return Ok((!bundles.is_empty()).then_some(Finding::Kept(Method::ClientServer, why)));
        };
        let why = format!(
            "serves others but not {} with {}, so each can be the other's client",
            self.channel_name(request),
            self.names.component(self.partner(component, request))
        );
        let is_near = breaches.len() <= NEAR
            && 4 * breaches.len() <= own.len()
            && bundles
                .iter()
                .any(|bundle| bundle.can_ask != [true; 2] || self.topology.channels.len() > bundles.len());
        Ok(Some(Finding::Broken(Breach { method: Method::ClientServer, component, state, why, is_near })))
    }
}
