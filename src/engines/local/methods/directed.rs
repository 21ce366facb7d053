//! A greedy walk towards a candidate: always the firing that most reduces the sum of each component's
//! distance from its part of it, and never back to a state already seen. Any stuck state will do.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::net::{Net, RuleId};
use super::walk::{Firing, Walk, end};
use crate::budget::Spent;
use crate::budget::{Allowance, GaveUp};
use crate::lts::StateId;
use crate::network::{ComponentId, Party};

/// The distance of a state from which the goal cannot be reached.
const LOST: i64 = 1 << 24;
/// The best rules that are looked at for a new state before a random step is taken.
const LOOK_LIMIT: usize = 48;

/// For each component and state, the steps to its nearest goal.
type Distances = Vec<Vec<i64>>;

fn distances(net: &Net, goals: impl Fn(ComponentId) -> Vec<StateId>) -> Distances {
    let of = |component: ComponentId| {
        let reversed = net[component].reversed();
        let mut queue = VecDeque::from_iter(goals(component).into_iter().map(|goal| (goal, 0)));
        let mut distances = vec![LOST; reversed.state_count()];
        while let Some((state, distance)) = queue.pop_front() {
            if distance < distances[state.index()] {
                distances[state.index()] = distance;
                queue.extend(reversed.edges(state).iter().map(|edge| (edge.target, distance + 1)));
            }
        }
        distances
    };
    net.components().map(of).collect()
}

/// The states that a component could be in instead, with the candidate staying stuck. They often differ
/// only in their data.
pub fn alternatives(net: &Net, candidate: &[StateId], component: ComponentId) -> Vec<StateId> {
    let node = &net[component];
    let own = candidate[component.index()];
    if net.suspects.as_ref().is_some_and(|suspects| suspects.contains(&(component, own))) {
        return vec![own];
    }
    let is_ready = |party: &Party| {
        party.component == component
            || net[party.component].offers(candidate[party.component.index()], party.event)
    };
    let frees: Vec<bool> = node
        .rules
        .iter()
        .map(|rules| {
            rules.iter().any(|&rule| net[rule].is_way_out() && net[rule].parties.iter().all(is_ready))
        })
        .collect();
    node.lts.states().filter(|&state| !node.actions(state).any(|action| frees[action.index()])).collect()
}

/// To any state that is as stuck as the candidate.
fn relaxed_distances(net: &Net, candidate: &[StateId]) -> Distances {
    if net.resting.is_none() {
        return distances(net, |component| alternatives(net, candidate, component));
    }
    let is_frozen = super::partial::frozen(net, candidate);
    distances(net, |component| match is_frozen[component.index()] {
        true => vec![candidate[component.index()]],
        false => net[component].lts.states().collect(),
    })
}

pub fn towards(
    net: &Net,
    candidate: &[StateId],
    seed: u64,
    allowance: &Allowance,
) -> Result<Option<Vec<Firing>>, GaveUp> {
    allowance.spend(4 * net.size() as usize)?;
    let exact = distances(net, |component| vec![candidate[component.index()]]);
    let relaxed = relaxed_distances(net, candidate);
    let mut length = 100 + 4 * exact.iter().map(|own| own[0].min(own.len() as i64)).sum::<i64>() as usize;
    let mut random = fastrand::Rng::with_seed(seed);
    loop {
        for distances in [&exact, &relaxed] {
            if let Some(trace) = descend(net, distances, length, &mut random, allowance)? {
                return Ok(Some(trace));
            }
        }
        // Walks that all end early would otherwise make it overflow.
        length = length.saturating_mul(4);
    }
}

/// A trace that was found by chance is mostly detours, which a walk straight to its end leaves out.
pub fn shortened(net: &Net, mut trace: Vec<Firing>, allowance: &Allowance) -> Result<Vec<Firing>, Spent> {
    let goal = end(net, &trace);
    let choices = [distances(net, |component| vec![goal[component.index()]]), relaxed_distances(net, &goal)];
    let mut random = fastrand::Rng::with_seed(0);
    for distances in choices.iter().cycle().take(if trace.len() < 2000 { 16 } else { 2 }) {
        let shorter = allowance.lend(allowance.left(), |allowance| {
            descend(net, distances, trace.len().saturating_sub(1), &mut random, allowance)
        })?;
        trace = shorter.unwrap_or(trace);
    }
    Ok(trace)
}

fn descend(
    net: &Net,
    distances: &Distances,
    length: usize,
    random: &mut fastrand::Rng,
    allowance: &Allowance,
) -> Result<Option<Vec<Firing>>, GaveUp> {
    allowance.spend(10 + net.rules.len() + net.nodes.len())?;
    let mut walk = Walk::new(net);
    let gain = |walk: &Walk, rule: RuleId| -> i64 {
        let of = |party: &Party| {
            let own = &distances[party.component.index()];
            let state = walk.state[party.component.index()];
            let nearest = net[party.component]
                .lts
                .after(state, party.event)
                .iter()
                .map(|edge| own[edge.target.index()])
                .min();
            own[state.index()] - nearest.unwrap_or(LOST)
        };
        net[rule].parties.iter().map(of).sum()
    };
    // Among equals the latest comes first, so that the walk finishes what it has begun.
    let mut stamps = vec![0; net.rules.len()];
    let mut best: BinaryHeap<_> =
        walk.enabled().map(|rule| (gain(&walk, rule), 0, random.u32(..), Reverse(rule))).collect();
    let mut passed = Vec::new();
    for step in 1..=length {
        if walk.is_stuck() {
            break;
        }
        let mut chosen = None;
        while chosen.is_none()
            && passed.len() < LOOK_LIMIT
            && let Some(entry @ (_, stamp, _, Reverse(rule))) = best.pop()
        {
            if stamp == stamps[rule.index()] && walk.is_enabled(rule) {
                let target = |party: &Party| {
                    let edges =
                        net[party.component].lts.after(walk.state[party.component.index()], party.event);
                    let nearest = edges.iter().min_by_key(|edge| {
                        (distances[party.component.index()][edge.target.index()], random.u16(..))
                    });
                    nearest.expect("the rule is enabled").target
                };
                chosen = Some(Firing { rule, targets: net[rule].parties.iter().map(target).collect() })
                    .filter(|firing| walk.is_new(firing));
                passed.push(entry);
            }
        }
        let Some(firing) = chosen.or_else(|| walk.any_firing(false, random)) else { break };
        let parties = &net[firing.rule].parties;
        let mut work = 4 * passed.len();
        walk.fire(firing, allowance)?;
        best.extend(passed.drain(..));
        for party in parties {
            let node = &net[party.component];
            for &rule in node
                .actions(walk.state[party.component.index()])
                .flat_map(|action| &node.rules[action.index()])
            {
                work += 1;
                if walk.is_enabled(rule) && std::mem::replace(&mut stamps[rule.index()], step) != step {
                    best.push((gain(&walk, rule), step, random.u32(..), Reverse(rule)));
                    work += 2;
                }
            }
        }
        if best.len() > 4 * net.rules.len() {
            best.retain(|&(_, stamp, _, Reverse(rule))| stamp == stamps[rule.index()]);
        }
        allowance.spend(work)?;
    }
    Ok(walk.into_stuck_trace())
}
