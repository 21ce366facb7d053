//! Compositional deadlock analysis: a proof that a network is never stuck, or the way to a state in which it
//! is, without building its product. docs/deadlock.md explains the methods.

mod bridges;
mod certificate;
pub mod design;
mod digraph;
mod directed;
pub mod family;
pub mod flatten;
mod formula;
pub mod hubs;
mod linear;
pub mod livelock;
pub mod net;
pub mod partial;
pub mod recheck;
mod refine;
#[cfg(test)]
mod tests;
pub mod topology;
mod traps;
mod view;
pub mod walk;

use crate::budget::{Allowance, Budget, Spent};
use crate::lts::StateId;
use crate::network::ComponentId;
use certificate::{Certificate, Fact};
use digraph::Digraph;
use net::Net;
use topology::Topology;
use walk::Firing;

/// The steps for each component in the first random walk.
const FIRST_WALK: usize = 60;
/// Pairs are costly if together they are so many times the net.
const HEAVY_PAIRS: u64 = 20;

/// From the simplest to the most elaborate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    Tree,
    ResourceOrder,
    ClientServer,
    IoPar,
    IoSeq,
    CyclicOrder,
    Sdd,
    FlashingSdd,
    WeightedSdd,
    Pair,
    PairTrap,
    PairLinear,
    Groups,
    Bridges,
    DirectedSearch,
}

impl Method {
    pub const NAMES: [(&str, Method); 15] = [
        ("tree", Method::Tree),
        ("resource-order", Method::ResourceOrder),
        ("client-server", Method::ClientServer),
        ("io-par", Method::IoPar),
        ("io-seq", Method::IoSeq),
        ("cyclic-order", Method::CyclicOrder),
        ("sdd", Method::Sdd),
        ("flashing-sdd", Method::FlashingSdd),
        ("weighted-sdd", Method::WeightedSdd),
        ("pair", Method::Pair),
        ("pair+trap", Method::PairTrap),
        ("pair+linear", Method::PairLinear),
        ("groups", Method::Groups),
        ("bridges", Method::Bridges),
        ("directed-search", Method::DirectedSearch),
    ];

    pub fn name(self) -> &'static str {
        Method::NAMES[self as usize].0
    }

    pub fn named(name: &str) -> Option<Method> {
        Method::NAMES.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    pub fn is_design_rule(self) -> bool {
        self <= Method::CyclicOrder
    }
}

pub struct Options {
    /// A design rule only explains, so with one of those any method may supply the certificate.
    pub only: Option<Method>,
    pub seeks_trace: bool,
    /// The most components to compose at once. Pairs are always allowed.
    pub largest_group: usize,
}

impl Options {
    fn allows(&self, method: Method) -> bool {
        match self.only {
            _ if method == Method::DirectedSearch && !self.seeks_trace => false,
            None => true,
            Some(only) if only.is_design_rule() => method != Method::DirectedSearch,
            // The search needs candidates, and the better they are the sooner it arrives.
            Some(Method::DirectedSearch) => matches!(
                method,
                Method::Pair | Method::PairTrap | Method::PairLinear | Method::DirectedSearch
            ),
            Some(only @ (Method::FlashingSdd | Method::WeightedSdd)) => {
                method == only || method == Method::Sdd
            }
            Some(only @ (Method::PairTrap | Method::PairLinear | Method::Groups)) => {
                method == only || method == Method::Pair
            }
            Some(only) => method == only,
        }
    }
}

pub struct Proof {
    pub method: Method,
    certificate: Certificate,
}

pub enum Answer {
    Free(Proof),
    Stuck(Vec<Firing>),
    /// A fault of cspcheck's: the certificate of a proof did not stand up.
    Rejected(&'static str),
}

/// What the methods that failed came up against.
#[derive(Default)]
pub struct Doubts {
    /// A waiting state that asks no single partner for anything, which rules out the digraphs.
    pub without_request: Option<(ComponentId, StateId)>,
    /// A cycle of requests that the digraphs could not rule out.
    pub cycle: Vec<ComponentId>,
    /// A stuck state that was neither ruled out nor reached.
    pub candidate: Option<Vec<StateId>>,
}

/// An allowance that is generous for a net of this size, and still ends within a minute or so.
pub fn full_allowance(net: &Net) -> u64 {
    (5_000_000 + 20_000 * net.size()).min(800_000_000)
}

pub fn settle(
    net: &Net,
    topology: &Topology,
    options: &Options,
    units: u64,
    budget: &Budget,
) -> Result<(Option<Answer>, Doubts), Spent> {
    let allowance = Allowance::new(units, budget);
    let mut doubts = Doubts::default();
    let mut answer = allowance
        .lend(units / 4 * 3, |allowance| Ok(settle_whole(net, topology, options, allowance, &mut doubts)?))?;
    let is_plain =
        net.suspects.is_none() && net.resting.is_none() && net.rules.iter().all(net::Rule::is_way_out);
    if answer.is_none() && is_plain && options.allows(Method::Bridges) {
        answer = allowance
            .lend(units, |allowance| bridges::prove(net, topology, options.largest_group, allowance))?
            .map(Answer::Free);
    }
    let answer = match answer {
        Some(Answer::Free(proof)) => Some(
            recheck::recheck(net, &proof.certificate, budget)?
                .map_or_else(Answer::Rejected, |()| Answer::Free(proof)),
        ),
        Some(Answer::Stuck(trace)) => {
            Some(Answer::Stuck(directed::shortened(net, trace, &Allowance::new(units / 4, budget))?))
        }
        other => other,
    };
    Ok((answer, doubts))
}

/// Cheap methods first. Nothing here has been rechecked.
fn settle_whole(
    net: &Net,
    topology: &Topology,
    options: &Options,
    allowance: &Allowance,
    doubts: &mut Doubts,
) -> Result<Option<Answer>, Spent> {
    let wander = |steps: usize| {
        let wanted = (30 * steps * (net.nodes.len() + 2)) as u64;
        let units = if options.allows(Method::DirectedSearch) { wanted.min(allowance.left() / 8) } else { 0 };
        allowance.lend(units, |allowance| {
            Ok(walk::at_random(net, steps / 8 * net.nodes.len(), allowance)?.map(Answer::Stuck))
        })
    };
    if let Some(answer) = wander(FIRST_WALK)? {
        return Ok(Some(answer));
    }
    // Beside a large hub, the formula's few candidates cost less than all the pairs of a digraph.
    let pair_work = digraph::least_work(net, topology);
    if options.only.is_none() && pair_work > HEAVY_PAIRS * net.size() {
        let units = (allowance.left() / 2).min(20 * pair_work);
        let settle = |allowance: &Allowance| refine::settle(net, topology, options, allowance, &mut None);
        if let Some(answer) = allowance.lend(units, settle)? {
            return Ok(Some(answer));
        }
    }
    doubts.without_request = digraph::without_request(net);
    if doubts.without_request.is_none() && options.allows(Method::Sdd) {
        match allowance.lend(allowance.left() / 4, |allowance| {
            Digraph::new(net, topology, allowance)?.rank(|method| options.allows(method), allowance).map(Some)
        })? {
            Some(Ok((method, ranking))) => {
                return Ok(Some(Answer::Free(Proof { method, certificate: Certificate::Ranking(ranking) })));
            }
            Some(Err(cycle)) => doubts.cycle = cycle,
            None => {}
        }
    }
    if let Some(answer) = wander(10 * FIRST_WALK)? {
        return Ok(Some(answer));
    }
    let units = if options.allows(Method::Pair) { allowance.left() } else { 0 };
    allowance
        .lend(units, |allowance| refine::settle(net, topology, options, allowance, &mut doubts.candidate))
}

impl Proof {
    pub fn largest_group(&self) -> usize {
        self.certificate.largest_group()
    }

    /// Why it holds, for a reader who has not seen the method.
    /// `stuck` says what kind of state it rules out.
    pub fn explanation(&self, names: &dyn design::Names, stuck: &str) -> Vec<String> {
        let opening = match self.method {
            Method::Sdd => "A deadlock needs a cycle of components, each waiting for the next. No states of theirs form one.".to_owned(),
            Method::FlashingSdd => "A deadlock needs a cycle of components, each waiting for the next. On each such cycle, every link would have been used more recently than the next one, all the way round.".to_owned(),
            Method::WeightedSdd => "A deadlock needs a cycle of components, each waiting for the next. On each such cycle, a component would have to be whole rounds ahead of itself.".to_owned(),
            Method::Bridges => "The network falls into pieces that cannot deadlock alone, joined by links on no cycle whose ends never disagree.".to_owned(),
            _ => format!("Every state in which {stuck} contradicts what {} can reach together.", if self.method == Method::Groups { "small groups of neighbours" } else { "pairs of neighbours" }),
        };
        let mut lines = vec![opening];
        if let Certificate::Refutation(refutation) = &self.certificate {
            let invariant = |fact: &Fact| match fact {
                Fact::View(_) => None,
                Fact::Trap(states) => {
                    let members: std::collections::BTreeSet<ComponentId> =
                        states.iter().map(|state| state.0).collect();
                    Some(format!(
                        "These are never all out of a certain set of states: {}.",
                        names.some(&Vec::from_iter(members))
                    ))
                }
                Fact::Weights(weights) => Some(format!(
                    "A count is conserved among {}.",
                    names.some(&Vec::from_iter(weights.iter().map(|entry| entry.0)))
                )),
            };
            let invariants: indexmap::IndexSet<String> =
                refutation.facts.iter().rev().filter_map(invariant).take(20).collect();
            lines.extend(invariants.into_iter().take(4));
        }
        lines
    }
}
