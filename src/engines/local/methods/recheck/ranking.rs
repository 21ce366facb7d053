//! A ranking rules out every cycle of ungranted requests. Such a cycle stays within one class, and there:
//!
//! - with a scale, each request goes down in `height + scale * rounds`, which cannot go on all the way round;
//! - without, the component asked met the asker last and does not ask back, so its meeting with the next one
//!   was earlier, which cannot go on all the way round either.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Flaw, Group, Tuple, require};
use crate::budget::Budget;
use crate::engines::local::methods::certificate::Ranking;
use crate::engines::local::methods::net::Net;
use crate::lts::{Edge, Lts};
use crate::network::ComponentId;

pub fn check(net: &Net, ranking: &Ranking, budget: &Budget) -> Result<(), Flaw> {
    let mut pairs = BTreeSet::new();
    let mut asks: Vec<Vec<bool>> = net.nodes.iter().map(|node| vec![false; node.rules.len()]).collect();
    for rule in net.rules.iter().filter(|rule| rule.is_way_out() && rule.parties.len() <= 2) {
        for party in &rule.parties {
            asks[party.component.index()][party.event.index()] = true;
        }
        pairs.extend(rule.parties.get(1).map(|second| [rule.parties[0].component, second.component]));
    }
    for (node, asks) in net.nodes.iter().zip(asks) {
        require(
            node.lts.states().all(|state| node.lts.edges(state).iter().any(|edge| asks[edge.event.index()])),
            "a state makes no request",
        )?;
    }
    pairs.into_iter().try_for_each(|pair| check_pair(net, pair, ranking, budget))
}

fn check_pair(net: &Net, pair: [ComponentId; 2], ranking: &Ranking, budget: &Budget) -> Result<(), Flaw> {
    let group = Group::new(net, &pair);
    // For each tuple: the first member's rounds less the second's, and whether each last met the other,
    // as far as all paths agree.
    let start = Tuple::from_elem(Lts::INITIAL, 2);
    let mut known = FxHashMap::from_iter([([start[0], start[1]], (Some(0i64), [false; 2]))]);
    let mut pending = std::collections::VecDeque::from([start]);
    let mut blocked = Vec::new();
    while let Some(tuple) = pending.pop_front() {
        budget.poll()?;
        let before = known[&[tuple[0], tuple[1]]];
        let mut is_free = false;
        group.successors(&tuple, |rule, next| {
            is_free |= rule.frees;
            let (mut lead, mut met_last) = before;
            for (member, event) in
                rule.actions.iter().enumerate().filter_map(|(member, action)| Some((member, (*action)?)))
            {
                let lts = group.graphs[member];
                let edge = Edge { event, target: next[member] };
                let position = lts.first_edge(tuple[member])
                    + lts.edges(tuple[member]).partition_point(|other| *other < edge);
                lead = lead.map(|lead| {
                    lead + [1, -1][member] * i64::from(ranking.markers[pair[member].index()][position])
                });
                met_last[member] =
                    if rule.is_binary { rule.actions[1 - member].is_some() } else { met_last[member] };
            }
            let old = known.get(&[next[0], next[1]]).copied();
            let new = old.map_or((lead, met_last), |old| {
                (lead.filter(|_| lead == old.0), [0, 1].map(|member| met_last[member] && old.1[member]))
            });
            if old != Some(new) {
                known.insert([next[0], next[1]], new);
                pending.push_back(next.clone());
            }
        });
        blocked.extend((!is_free).then_some([tuple[0], tuple[1]]));
    }
    for tuple in blocked {
        let (lead, met_last) = known[&tuple];
        let asking = [0, 1].map(|member| group.asks(member, tuple[member]));
        let ranks = [0, 1].map(|member| ranking.ranks[pair[member].index()][tuple[member].index()]);
        for (from, to, sign) in [(0, 1, 1), (1, 0, -1)]
            .into_iter()
            .filter(|arc| asking[arc.0] && ranks[arc.1].class >= ranks[arc.0].class)
        {
            require(
                ranks[to].class == ranks[from].class && ranks[to].scale == ranks[from].scale,
                "a request leads to a higher class",
            )?;
            let descends = match ranks[from].scale {
                Some(scale) => lead.is_some_and(|lead| {
                    i128::from(ranks[to].height)
                        < i128::from(ranks[from].height) + i128::from(scale) * i128::from(sign * lead)
                }),
                None => met_last[to] && !asking[to],
            };
            require(descends, "a request does not lead downwards")?;
        }
    }
    Ok(())
}
