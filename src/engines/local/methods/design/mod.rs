//! Design rules, recognised without annotations. They say why a network is free in its designer's terms, or
//! what breaks the pattern. No verdict rests on them: the certificate comes from the general methods.

mod client_server;
mod cyclic;
mod resources;
mod tree;

use super::Method;
use super::digraph::without_request;
use super::net::{Net, RuleId};
use super::topology::{ChannelId, Topology};
use crate::budget::{Allowance, GaveUp};
use crate::budget::{Budget, Spent};
use crate::lts::StateId;
use crate::network::ComponentId;

/// The most components that may break a rule for that to be worth telling.
const NEAR: usize = 2;

pub trait Names {
    fn component(&self, component: ComponentId) -> String;
    fn event(&self, rule: RuleId) -> String;

    fn some(&self, components: &[ComponentId]) -> String {
        abridged(components, |&component| self.component(component))
    }
}

fn abridged<T>(items: &[T], name: impl Fn(&T) -> String) -> String {
    let join = |items: &[T]| items.iter().map(&name).collect::<Vec<_>>().join(", ");
    match items.len() {
        0..=8 => join(items),
        count => format!("{}, … ({} more) …, {}", join(&items[..4]), count - 6, join(&items[count - 2..])),
    }
}

pub struct Breach {
    pub method: Method,
    pub component: ComponentId,
    pub state: StateId,
    /// What the component does there, as a predicate.
    pub why: String,
    /// Whether the rest of the network keeps the rule.
    pub is_near: bool,
}

pub enum Finding {
    /// With the explanation.
    Kept(Method, String),
    Broken(Breach),
}

struct Design<'a> {
    net: &'a Net,
    topology: &'a Topology,
    names: &'a dyn Names,
    allowance: &'a Allowance,
}

/// Tries the rules in turn until one is kept, or only the one that is wanted.
pub fn recognise(
    net: &Net,
    topology: &Topology,
    names: &dyn Names,
    wanted: Option<Method>,
    units: u64,
    budget: &Budget,
) -> Result<Vec<Finding>, Spent> {
    let mut findings = Vec::new();
    let many = net.rule_ids().find(|&rule| net[rule].parties.len() > 2);
    let unfit = match (many, without_request(net)) {
        (Some(rule), _) => {
            let party = net[rule].parties[0];
            let state = net[party.component]
                .lts
                .states()
                .find(|&state| net[party.component].offers(state, party.event));
            Some((
                party.component,
                state.unwrap_or_default(),
                format!("takes part in {}, which needs more than two components", names.event(rule)),
            ))
        }
        (None, stopped) => stopped.map(|(component, state)| (component, state, "can stop".to_owned())),
    };
    if let Some((component, state, why)) = unfit {
        return Ok(Vec::from_iter(
            wanted.map(|method| Finding::Broken(Breach { method, component, state, why, is_near: false })),
        ));
    }
    for method in [Method::ResourceOrder, Method::ClientServer, Method::CyclicOrder, Method::Tree] {
        let is_cyclic =
            method == Method::CyclicOrder && matches!(wanted, Some(Method::IoPar | Method::IoSeq));
        if wanted.is_some_and(|wanted| wanted != method && !is_cyclic)
            || matches!(findings.last(), Some(Finding::Kept(..)))
        {
            continue;
        }
        findings.extend(Allowance::new(units, budget).lend(units / 16, |allowance| {
            let design = Design { net, topology, names, allowance };
            match method {
                Method::ResourceOrder => design.resource_order(),
                Method::ClientServer => design.client_server(),
                Method::CyclicOrder => design.cyclic_order(wanted),
                _ => design.tree(),
            }
        })?);
    }
    Ok(findings)
}

type Found = Result<Option<Finding>, GaveUp>;

impl Design<'_> {
    /// Each way in which a component can move from a state, with the channel unless it moves alone.
    fn moves(
        &self,
        component: ComponentId,
        state: StateId,
    ) -> Result<Vec<(Option<ChannelId>, StateId)>, GaveUp> {
        let node = &self.net[component];
        let mut moves = Vec::new();
        for edge in node.lts.edges(state) {
            let channels = &self.topology.channels_of[component.index()][edge.event.index()];
            moves.extend(channels.iter().map(|&channel| (Some(channel), edge.target)));
            moves.extend(
                node.rules[edge.event.index()]
                    .iter()
                    .any(|&rule| self.net[rule].parties.len() == 1)
                    .then_some((None, edge.target)),
            );
        }
        self.allowance.spend(1 + moves.len())?;
        Ok(moves)
    }

    /// Whether a state offers the channel with all of its values.
    fn accepts(&self, component: ComponentId, state: StateId, channel: ChannelId) -> bool {
        let offers = |rule: &RuleId| {
            self.net[*rule]
                .action_of(component)
                .is_some_and(|action| self.net[component].offers(state, action))
        };
        self.topology.channels[channel.index()].rules.iter().all(offers)
    }

    fn partner(&self, component: ComponentId, channel: ChannelId) -> ComponentId {
        self.topology.channels[channel.index()].other(component)
    }

    fn channel_name(&self, channel: ChannelId) -> String {
        self.names.event(self.topology.channels[channel.index()].rules[0])
    }
}
