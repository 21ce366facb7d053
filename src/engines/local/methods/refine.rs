//! Candidates by SAT over pair views, after Antonino, Gibson-Robinson and Roscoe. Each candidate is refuted
//! by a trap, a linear invariant or the view of a larger group, or else the search is directed at it.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::certificate::{Certificate, Fact, Reason};
use super::formula::Formula;
use super::linear::{Firings, Weights, cuts};
use super::net::Net;
use super::topology::Topology;
use super::traps::Traps;
use super::view::Blocked;
use super::{Answer, Method, Options, Proof, directed, partial};
use crate::budget::{Allowance, GaveUp};
use crate::lts::StateId;
use crate::network::ComponentId;

/// Pairs with at most this many states go into the formula at once. Others wait for a candidate.
const SMALL_PAIR: usize = 4096;
/// After this many candidates, the other pairs are worked out too.
const LARGE_PAIR_ROUND: u64 = 48;
const GROUP_SIZES: [usize; 6] = [3, 4, 5, 6, 8, 12];
/// The candidates that may be neither refuted nor reached before the search gives up.
const SURVIVOR_LIMIT: usize = 6;
/// The most linear invariants that are taken from one candidate.
const COUNT_TRIALS: usize = 3;

struct Refiner<'a> {
    net: &'a Net,
    options: &'a Options,
    formula: Formula<'a>,
    traps: Option<Traps<'a>>,
    /// The inner `None` means that elimination was too costly.
    firings: Option<Option<Firings<'a>>>,
    invariants: Vec<(Weights, Reason)>,
    views: Vec<(Blocked, Option<Reason>)>,
    /// Groups whose views have not been worked out, the next last.
    large_pairs: Vec<Vec<ComponentId>>,
    groups: Vec<Vec<ComponentId>>,
    group_units: u64,
}

/// `survivor` gets the first candidate that could be neither refuted nor reached.
pub fn settle(
    real: &Net,
    topology: &Topology,
    options: &Options,
    allowance: &Allowance,
    survivor: &mut Option<Vec<StateId>>,
) -> Result<Option<Answer>, GaveUp> {
    let mut marked = None;
    if real.resting.is_some() {
        allowance.spend(partial::marked_size(real).saturating_mul(20))?;
        marked = Some(partial::marked(real));
    }
    let net = marked.as_ref().unwrap_or(real);
    let in_real =
        |candidate: &[StateId]| marked.as_ref().map_or(candidate.to_vec(), |it| it.origins_of(candidate));
    let mut refiner = Refiner {
        net,
        options,
        formula: Formula::new(net, allowance)?,
        traps: None,
        firings: None,
        invariants: Vec::new(),
        views: Vec::new(),
        large_pairs: Vec::new(),
        groups: if options.allows(Method::Groups) {
            groups(net, topology, options.largest_group)
        } else {
            Vec::new()
        },
        group_units: allowance.left() / 2,
    };
    for (pair, _) in topology.links() {
        if net[pair[0]].lts.state_count() * net[pair[1]].lts.state_count() <= SMALL_PAIR {
            refiner.add_pair(&Blocked::new(net, &pair, allowance)?);
        } else {
            refiner.large_pairs.push(pair.to_vec());
        }
    }
    let mut survivors = 0;
    let mut search_units = allowance.left() / 2;
    for round in 1u64.. {
        let Some(candidate) = refiner.formula.candidate(allowance)? else { break };
        let mut is_refuted = refiner.refute(&candidate, round, allowance)?;
        if options.allows(Method::DirectedSearch) && (!is_refuted || round > 8 && round.is_power_of_two()) {
            // A refuted candidate may still lie near a real one.
            let units =
                if is_refuted { (round * net.size()).min(allowance.left() / 16) } else { search_units };
            search_units /= if is_refuted { 1 } else { 4 };
            if let Some(trace) = allowance.lend(units.max(8 * net.size()), |allowance| {
                directed::towards(real, &in_real(&candidate), round, allowance)
            })? {
                return Ok(Some(Answer::Stuck(trace)));
            }
        }
        is_refuted = is_refuted || refiner.refute_by_group(&candidate, allowance)?;
        if !is_refuted {
            survivor.get_or_insert_with(|| in_real(&candidate));
            survivors += 1;
            if survivors == SURVIVOR_LIMIT || !options.allows(Method::DirectedSearch) {
                break;
            }
            // Nothing justifies this clause, so from here on only a trace can settle the question.
            refiner.formula.add_states(
                &Vec::from_iter(net.components().zip(candidate)),
                &[],
                Reason::Derived,
            );
        }
    }
    let refutation = refiner.formula.into_refutation();
    let method_of = |fact: &Fact| match fact {
        Fact::View(members) if members.len() > 2 => Method::Groups,
        Fact::View(_) => Method::Pair,
        Fact::Trap(_) => Method::PairTrap,
        Fact::Weights(_) => Method::PairLinear,
    };
    let method = refutation.facts.iter().map(method_of).fold(Method::Pair, Method::max);
    Ok((survivors == 0)
        .then(|| Answer::Free(Proof { method, certificate: Certificate::Refutation(refutation) })))
}

/// Neighbourhoods of growing size, the first to try last.
fn groups(net: &Net, topology: &Topology, largest: usize) -> Vec<Vec<ComponentId>> {
    let mut groups = BTreeSet::new();
    for (size, centre) in
        GROUP_SIZES.into_iter().flat_map(|size| net.components().map(move |centre| (size, centre)))
    {
        let mut ball = topology.ball(centre, size.min(largest));
        ball.sort_unstable();
        groups.insert((ball.len(), ball));
    }
    // In a small net: all but one, and all.
    let without =
        |left_out: usize| Vec::from_iter(net.components().filter(|component| component.index() != left_out));
    groups.extend(
        (0..=net.nodes.len())
            .take_while(|_| net.nodes.len() <= 24)
            .map(without)
            .map(|group| (group.len(), group)),
    );
    groups.into_iter().rev().filter(|group| (3..=largest).contains(&group.0)).map(|group| group.1).collect()
}

impl Refiner<'_> {
    fn add_pair(&mut self, blocked: &Blocked) {
        let reason = self.formula.state_fact(Fact::View(blocked.members.clone()));
        for (one, other) in [(0, 1), (1, 0)] {
            let component = blocked.members[one];
            let partner = blocked.members[other];
            let mut partners = vec![Vec::new(); self.net[component].lts.state_count()];
            for tuple in blocked.iter() {
                partners[tuple[one].index()].push((partner, tuple[other]));
            }
            let all = self.net[partner].waiting().count();
            for state in self.net[component].waiting().filter(|state| partners[state.index()].len() < all) {
                self.formula.add_states(&[(component, state)], &partners[state.index()], reason);
            }
        }
    }

    /// A hub may have a state for each partner in which that partner is sure to answer. One candidate each would
    /// take too long.
    fn rule_out_unblocked(&mut self, blocked: &Blocked) -> Option<Reason> {
        let mut reason = None;
        for (position, &component) in blocked.members.iter().enumerate() {
            let mut is_blocked = vec![false; self.net[component].lts.state_count()];
            for tuple in blocked.iter() {
                is_blocked[tuple[position].index()] = true;
            }
            for state in self.net[component].waiting().filter(|state| !is_blocked[state.index()]) {
                let reason = *reason
                    .get_or_insert_with(|| self.formula.state_fact(Fact::View(blocked.members.clone())));
                self.formula.add_states(&[(component, state)], &[], reason);
            }
        }
        reason
    }

    fn refute(&mut self, candidate: &[StateId], round: u64, allowance: &Allowance) -> Result<bool, GaveUp> {
        let net = self.net;
        let mut is_refuted = self.refute_by_known_views(candidate, 0, allowance)?;
        if !is_refuted
            && self.options.allows(Method::PairTrap)
            && let Some(trap) =
                self.traps.get_or_insert_with(|| Traps::new(net)).refuting(candidate, allowance)?
        {
            let reason = self.formula.state_fact(Fact::Trap(trap.clone()));
            self.formula.add_states(&[], &trap, reason);
            is_refuted = true;
        }
        // Traps cannot count, so where they keep coming they get help.
        if self.options.allows(Method::PairLinear) && (!is_refuted || round > 4) {
            is_refuted |= self.refute_by_weights(candidate, allowance)?;
        }
        let known = self.views.len();
        while (!is_refuted || round == LARGE_PAIR_ROUND)
            && let Some(pair) = self.large_pairs.pop()
        {
            if let Some(blocked) = allowance
                .lend(allowance.left() / 4, |allowance| Blocked::new(net, &pair, allowance).map(Some))?
            {
                let reason = self.rule_out_unblocked(&blocked);
                self.views.push((blocked, reason));
            }
        }
        Ok(is_refuted || self.refute_by_known_views(candidate, known, allowance)?)
    }

    fn refute_by_weights(&mut self, candidate: &[StateId], allowance: &Allowance) -> Result<bool, GaveUp> {
        let net = self.net;
        let mut found = Vec::new();
        for (weights, reason) in &self.invariants {
            allowance.spend(weights.len())?;
            found.extend(cuts(net, weights, candidate).into_iter().map(|cut| (cut, *reason)));
        }
        if self.firings.is_none() {
            self.firings = Some(
                allowance.lend(allowance.left() / 3, |allowance| Firings::new(net, allowance).map(Some))?,
            );
        }
        if let (Some(Some(firings)), true) = (&self.firings, found.is_empty()) {
            for weights in
                firings.refuting(net.components().zip(candidate.iter().copied()), COUNT_TRIALS, allowance)?
            {
                let reason = self.formula.state_fact(Fact::Weights(weights.clone()));
                found.extend(cuts(net, &weights, candidate).into_iter().map(|cut| (cut, reason)));
                self.invariants.push((weights, reason));
            }
        }
        for (cut, reason) in &found {
            self.formula.add_states(&[], cut, *reason);
        }
        Ok(!found.is_empty())
    }

    fn refute_by_group(&mut self, candidate: &[StateId], allowance: &Allowance) -> Result<bool, GaveUp> {
        while self.group_units > 0
            && let Some(group) = self.groups.pop()
        {
            let before = allowance.left();
            let known = self.views.len();
            let blocked = allowance.lend(self.group_units.div_ceil(2).min(20_000_000), |allowance| {
                Blocked::new(self.net, &group, allowance).map(Some)
            })?;
            self.group_units = self.group_units.saturating_sub(before - allowance.left());
            self.views.extend(blocked.map(|blocked| (blocked, None)));
            if self.refute_by_known_views(candidate, known, allowance)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn refute_by_known_views(
        &mut self,
        candidate: &[StateId],
        first: usize,
        allowance: &Allowance,
    ) -> Result<bool, GaveUp> {
        let mut is_refuted = false;
        for (blocked, reason) in &mut self.views[first..] {
            allowance.spend(1 + blocked.tuples.len() / 8)?;
            let own =
                |position: usize| (blocked.members[position], candidate[blocked.members[position].index()]);
            let agrees = |tuple: &[StateId], kept: &[usize]| {
                kept.iter().all(|&position| tuple[position] == own(position).1)
            };
            let mut kept: Vec<usize> = (0..blocked.members.len()).collect();
            if blocked.iter().any(|tuple| agrees(tuple, &kept)) {
                continue;
            }
            // Blame as few members as possible, and say which states the last of them could be in instead.
            for position in 0..blocked.members.len() {
                let fewer: Vec<usize> = kept.iter().copied().filter(|&other| other != position).collect();
                if !blocked.iter().any(|tuple| agrees(tuple, &fewer)) {
                    kept = fewer;
                }
            }
            let last = kept.pop();
            let others: FxHashSet<_> = blocked
                .iter()
                .filter(|tuple| agrees(tuple, &kept))
                .filter_map(|tuple| Some((blocked.members[last?], tuple[last?])))
                .collect();
            let reason =
                *reason.get_or_insert_with(|| self.formula.state_fact(Fact::View(blocked.members.clone())));
            self.formula.add_states(
                &Vec::from_iter(kept.into_iter().map(own)),
                &Vec::from_iter(others),
                reason,
            );
            is_refuted = true;
        }
        Ok(is_refuted)
    }
}
