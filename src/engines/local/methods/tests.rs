//! Holds each method, alone, against exhaustive search.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::design::{Finding, Names, recognise};
use super::net::{Role, Rule, RuleId};
use super::*;
use crate::event::Event;
use crate::lts::random::{config, graph};
use crate::network::Party;

struct Numbers;

impl Names for Numbers {
    fn component(&self, component: ComponentId) -> String {
        component.0.to_string()
    }

    fn event(&self, rule: RuleId) -> String {
        rule.0.to_string()
    }
}

/// Components that mostly go round their rules in some order, with a few further edges.
fn nets() -> impl Strategy<Value = Net> {
    (2..6usize, any::<u64>(), 0..4u32, 0..8u32).prop_map(|(count, seed, noise, flavour)| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut groups: Vec<BTreeSet<usize>> =
            (1..count).map(|member| BTreeSet::from([member, random.usize(..member)])).collect();
        for _ in 0..random.usize(..=count) {
            let size = if flavour == 0 { 3 } else { 2 };
            groups.push((0..size).map(|_| random.usize(..count)).collect());
        }
        groups.extend(groups.clone().into_iter().filter(|_| flavour >= 6));
        let component = |member: usize| {
            let mut own: Vec<u32> = (0..groups.len())
                .filter(|&rule| groups[rule].contains(&member))
                .map(|rule| rule as u32)
                .collect();
            if flavour >= 6 && random.bool() {
                // A server, with a request and a reply for each partner.
                let half = own.len() / 2;
                return graph(&Vec::from_iter((1..).zip(own.iter().zip(&own[half..])).flat_map(
                    |(state, (&ask, &answer))| [(0, Event(ask), state), (state, Event(answer), 0)],
                )));
            }
            if flavour % 2 == 0 {
                random.shuffle(&mut own);
            }
            let length = own.len() as u32;
            let mut edges: Vec<_> =
                (0..).zip(&own).map(|(state, &rule)| (state, Event(rule), (state + 1) % length)).collect();
            edges.extend((0..random.u32(..=noise)).map(|_| {
                (
                    random.u32(..length),
                    Event(own[random.usize(..own.len())]),
                    random.u32(..length + noise / 3),
                )
            }));
            graph(&edges)
        };
        let graphs = (0..count).map(component).collect();
        let rule = |(source, members): (usize, &BTreeSet<usize>)| Rule {
            parties: members
                .iter()
                .map(|&member| Party { component: ComponentId::new(member), event: Event::new(source) })
                .collect(),
            role: if flavour == 1 && source % 3 == 0 { Role::Input } else { Role::Progress },
            source,
        };
        Net::new(graphs, groups.iter().enumerate().map(rule).collect())
    })
}

fn successors(net: &Net, state: &[StateId]) -> Vec<(RuleId, Vec<StateId>)> {
    let fire = |rule: RuleId| {
        net[rule].parties.iter().fold(vec![(rule, state.to_vec())], |states, party| {
            let edges = net[party.component].lts.after(state[party.component.index()], party.event);
            let moved = |(rule, mut next): (RuleId, Vec<StateId>), target| {
                next[party.component.index()] = target;
                (rule, next)
            };
            states
                .iter()
                .flat_map(|state| edges.iter().map(|edge| moved(state.clone(), edge.target)))
                .collect()
        })
    };
    net.rule_ids().flat_map(fire).collect()
}

fn is_stuck(net: &Net, state: &[StateId]) -> bool {
    net.is_suspect(state) && successors(net, state).iter().all(|step| !net[step.0].is_way_out())
}

fn can_get_stuck(net: &Net) -> bool {
    let mut pending = vec![vec![StateId(0); net.nodes.len()]];
    let mut seen = BTreeSet::from_iter(pending.clone());
    while let Some(state) = pending.pop() {
        pending.extend(
            successors(net, &state).into_iter().map(|step| step.1).filter(|next| seen.insert(next.clone())),
        );
    }
    seen.iter().any(|state| is_stuck(net, state))
}

fn answer(net: &Net, only: Option<Method>) -> Option<Answer> {
    let options = Options { only, seeks_trace: true, largest_group: net.nodes.len() - 1 };
    settle(net, &Topology::new(net), &options, 200_000, &Budget::unlimited()).unwrap().0
}

fn agrees(net: &Net, only: Option<Method>, can_get_stuck: bool) -> bool {
    match answer(net, only) {
        None => true,
        Some(Answer::Free(_)) => !can_get_stuck,
        Some(Answer::Rejected(_)) => false,
        Some(Answer::Stuck(trace)) => {
            let is_step = |length: usize| {
                successors(net, &walk::end(net, &trace[..length]))
                    .contains(&(trace[length].rule, walk::end(net, &trace[..=length])))
            };
            (0..trace.len()).all(is_step) && is_stuck(net, &walk::end(net, &trace))
        }
    }
}

/// Each alone, and then all together.
fn general_methods() -> impl Iterator<Item = Option<Method>> {
    let alone = Method::NAMES.into_iter().map(|entry| entry.1).filter(|method| !method.is_design_rule());
    alone.map(Some).chain([None])
}

fn keeps(net: &Net, rule: Method) -> bool {
    let findings = recognise(net, &Topology::new(net), &Numbers, Some(rule), 1_000_000, &Budget::unlimited());
    matches!(findings.unwrap()[..], [Finding::Kept(..)])
}

/// The properties below would hold of a method that never answered.
#[test]
fn the_random_nets_need_every_method() {
    let mut runner = TestRunner::new(config(1));
    let mut unused = Method::NAMES.map(|entry| entry.1).to_vec();
    for _ in 0..20_000 {
        let net = nets().new_tree(&mut runner).unwrap().current().pruned();
        unused.retain(|&method| match method {
            _ if method.is_design_rule() => !keeps(&net, method),
            Method::DirectedSearch => !matches!(answer(&net, Some(method)), Some(Answer::Stuck(_))),
            _ => !matches!(answer(&net, Some(method)), Some(Answer::Free(proof)) if proof.method == method),
        });
        if unused.is_empty() {
            return;
        }
    }
    panic!("no net needed {unused:?}");
}

proptest! {
    #![proptest_config(config(600))]

    #[test]
    fn each_method_agrees_with_exhaustive_search(net in nets()) {
        let (expected, net) = (can_get_stuck(&net), net.pruned());
        for only in general_methods() {
            prop_assert!(agrees(&net, only, expected), "{only:?}");
        }
    }

    #[test]
    fn suspects_are_never_wrongly_cleared(net in nets(), picks in vec((0..60usize, 0..60usize), 1..3), only_reach in any::<bool>()) {
        let net = net.pruned();
        let suspects = picks.iter().map(|&(component, state)| {
            let component = ComponentId::new(component % net.nodes.len());
            (component, StateId::new(state % net[component].lts.state_count()))
        });
        let net = if only_reach { net.reaching(suspects.collect()) } else { Net { suspects: Some(suspects.collect()), ..net.clone() } };
        let expected = can_get_stuck(&net);
        for only in general_methods() {
            prop_assert!(agrees(&net, only, expected), "{only:?}");
        }
    }

    #[test]
    fn a_net_that_keeps_a_design_rule_is_free_and_gets_a_certificate(net in nets()) {
        let net = net.pruned();
        for method in Method::NAMES.map(|entry| entry.1).into_iter().filter(|method| method.is_design_rule() && net.rules.iter().all(Rule::is_way_out)) {
            if keeps(&net, method) {
                prop_assert!(!can_get_stuck(&net), "{method:?}");
                prop_assert!(matches!(answer(&net, Some(method)), Some(Answer::Free(_))), "{method:?}");
            }
        }
    }

    /// The same components under fewer ways out: a certificate that is still accepted must still be right.
    #[test]
    fn a_certificate_does_not_pass_for_a_net_that_gets_stuck(net in nets(), withheld in 0..60usize) {
        let net = net.pruned();
        if net.rules.is_empty() {
            return Ok(());
        }
        let mut rules = net.rules.clone();
        rules[withheld % net.rules.len()].role = Role::Input;
        let other = Net::new(net.nodes.iter().map(|node| node.lts.clone()).collect(), rules);
        for method in [Method::WeightedSdd, Method::PairTrap, Method::PairLinear, Method::Bridges] {
            if let (Some(Answer::Free(proof)), true) = (answer(&net, Some(method)), can_get_stuck(&other)) {
                prop_assert!(recheck::recheck(&other, &proof.certificate, &Budget::unlimited()).unwrap().is_err());
            }
        }
    }
}
