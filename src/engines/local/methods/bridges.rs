//! Bridges, after Brookes and Roscoe. If the two ends of a link that lies on no cycle never each wait for the
//! other in vain, the net is stuck only if one of the two sides is stuck alone.

use std::collections::BTreeMap;

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashSet;

use super::certificate::Certificate;
use super::net::Net;
use super::topology::Topology;
use super::view::{Blocked, requests};
use super::{Answer, Doubts, Method, Options, Proof, settle_whole};
use crate::budget::{Allowance, GaveUp};
use crate::lts::StateId;
use crate::network::ComponentId;

/// The reachable states of a pair in which each asks the other for something, and they agree on nothing.
pub fn conflicts(
    net: &Net,
    pair: [ComponentId; 2],
    allowance: &Allowance,
) -> Result<Vec<[StateId; 2]>, GaveUp> {
    let asks = [requests(net, pair[0], pair[1]), requests(net, pair[1], pair[0])];
    let blocked = Blocked::new(net, &pair, allowance)?;
    Ok(blocked
        .iter()
        .map(|tuple| [tuple[0], tuple[1]])
        .filter(|states| asks[0][states[0].index()] && asks[1][states[1].index()])
        .collect())
}

pub fn prove(
    net: &Net,
    topology: &Topology,
    largest_group: usize,
    allowance: &Allowance,
) -> Result<Option<Proof>, GaveUp> {
    let mut cut = FxHashSet::default();
    for mut pair in topology.bridges() {
        pair.sort_unstable();
        cut.extend(conflicts(net, pair, allowance)?.is_empty().then_some(pair));
    }
    let mut joined = UnionFind::new(net.nodes.len());
    for ([one, other], _) in topology.links().filter(|link| !cut.contains(&link.0)) {
        joined.union(one.0, other.0);
    }
    let mut pieces: BTreeMap<u32, Vec<ComponentId>> = BTreeMap::new();
    for component in net.components() {
        pieces.entry(joined.find_mut(component.0)).or_default().push(component);
    }
    if pieces.len() < 2 {
        return Ok(None);
    }
    let mut proved = Vec::new();
    for members in pieces.into_values() {
        let piece = net.piece(&members);
        let options = Options { only: None, seeks_trace: false, largest_group };
        match settle_whole(&piece, &Topology::new(&piece), &options, allowance, &mut Doubts::default())? {
            Some(Answer::Free(proof)) => proved.push((members, proof.certificate)),
            _ => return Ok(None),
        }
    }
    Ok(Some(Proof { method: Method::Bridges, certificate: Certificate::Pieces(proved) }))
}
