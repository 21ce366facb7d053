//! Linear invariants: weights on local states whose total no firing changes. One refutes a candidate just
//! when that is not the initial state plus a rational combination of firings.
//!
//! Elimination is modulo a prime, so nothing overflows; weights are kept only if they lift to small integers.

use std::collections::BTreeMap;

use super::net::Net;
use crate::budget::{Allowance, GaveUp};
use crate::lts::{Lts, StateId};
use crate::network::ComponentId;

const PRIME: u64 = (1 << 61) - 1;
const WEIGHT_LIMIT: u64 = 1 << 28;

pub type Weights = Vec<(ComponentId, Vec<i64>)>;
type Vector = BTreeMap<u32, u64>;

fn times(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    ((product as u64 & PRIME) + (product >> 61) as u64) % PRIME
}

/// By Fermat's little theorem.
fn inverse(a: u64) -> u64 {
    if a == 1 || a == PRIME - 1 {
        return a;
    }
    (0..61)
        .rev()
        .fold(1, |power, bit| times(times(power, power), if (PRIME - 2) >> bit & 1 == 1 { a } else { 1 }))
}

fn small(residue: u64) -> Option<i64> {
    (residue.min(PRIME - residue) <= WEIGHT_LIMIT)
        .then(|| if residue <= WEIGHT_LIMIT { residue as i64 } else { -((PRIME - residue) as i64) })
}

/// The denominator of the small fraction with this residue, by Euclid's algorithm.
fn denominator(residue: u64) -> u64 {
    let mut remainders = (PRIME, residue);
    let mut factors = (0i128, 1i128);
    while remainders.1 > WEIGHT_LIMIT {
        factors = (factors.1, factors.0 - i128::from(remainders.0 / remainders.1) * factors.1);
        remainders = (remainders.1, remainders.0 % remainders.1);
    }
    factors.1.unsigned_abs() as u64
}

fn add(vector: &mut Vector, column: u32, amount: u64) {
    let sum = (vector.get(&column).unwrap_or(&0) + amount) % PRIME;
    if sum == 0 {
        vector.remove(&column)
    } else {
        vector.insert(column, sum)
    };
}

/// The span of all firings, in echelon form. Initial states weigh nothing, so their columns are unused.
pub struct Firings<'n> {
    net: &'n Net,
    /// Where each component's columns start.
    starts: Vec<u32>,
    /// By its last column, whose coefficient is 1 and is left out.
    rows: Vec<Option<Vec<(u32, u64)>>>,
}

impl<'n> Firings<'n> {
    pub fn new(net: &'n Net, allowance: &Allowance) -> Result<Self, GaveUp> {
        // Hubs come first, and so are eliminated last, which keeps the rows short.
        let mut order: Vec<ComponentId> = net.components().collect();
        order.sort_by_cached_key(|&component| {
            std::cmp::Reverse(net[component].rules.iter().map(Vec::len).sum::<usize>())
        });
        let mut starts = vec![0; order.len()];
        let mut columns = 0;
        for component in order {
            starts[component.index()] = columns as u32;
            columns += net[component].lts.state_count();
        }
        let mut firings = Firings { net, starts, rows: vec![None; columns] };
        let edges: Vec<_> = net.nodes.iter().map(|node| node.edges_by_action()).collect();
        for (component, edges) in net.components().zip(&edges) {
            for pair in edges.iter().flat_map(|edges| edges.windows(2)) {
                firings.insert(
                    firings.change([(component, pair[0]), (component, (pair[1].1, pair[1].0))]),
                    allowance,
                )?;
            }
        }
        for rule in &net.rules {
            let firsts = rule.parties.iter().map(|party| {
                Some((party.component, *edges[party.component.index()][party.event.index()].first()?))
            });
            if let Some(firsts) = firsts.collect::<Option<Vec<_>>>() {
                firings.insert(firings.change(firsts), allowance)?;
            }
        }
        Ok(firings)
    }

    fn change(&self, moves: impl IntoIterator<Item = (ComponentId, (StateId, StateId))>) -> Vector {
        let mut vector = Vector::new();
        for (component, (source, target)) in moves {
            for (state, amount) in
                [(source, PRIME - 1), (target, 1)].into_iter().filter(|entry| entry.0 != Lts::INITIAL)
            {
                add(&mut vector, self.starts[component.index()] + state.0, amount);
            }
        }
        vector
    }

    /// Takes off multiples of rows until the last column has none, and removes and gives that entry.
    fn reduce(&self, vector: &mut Vector, allowance: &Allowance) -> Result<Option<(u32, u64)>, GaveUp> {
        while let Some((column, amount)) = vector.pop_last() {
            let Some(row) = &self.rows[column as usize] else { return Ok(Some((column, amount))) };
            allowance.spend(2 + 2 * row.len())?;
            for &(other, coefficient) in row {
                add(vector, other, PRIME - times(amount, coefficient));
            }
        }
        Ok(None)
    }

    fn insert(&mut self, mut vector: Vector, allowance: &Allowance) -> Result<(), GaveUp> {
        if let Some((column, amount)) = self.reduce(&mut vector, allowance)? {
            let factor = inverse(amount);
            self.rows[column as usize] =
                Some(vector.into_iter().map(|(other, amount)| (other, times(amount, factor))).collect());
        }
        Ok(())
    }

    /// Up to `most` invariants that the candidate breaks.
    pub fn refuting(
        &self,
        candidate: impl Iterator<Item = (ComponentId, StateId)>,
        most: usize,
        allowance: &Allowance,
    ) -> Result<Vec<Weights>, GaveUp> {
        let mut vector = self.change(candidate.map(|(component, state)| (component, (Lts::INITIAL, state))));
        let mut free = Vec::new();
        while let Some((column, _)) = self.reduce(&mut vector, allowance)? {
            free.push(column as usize);
        }
        let mut found = Vec::new();
        for &column in free.iter().rev().take(most) {
            let mut residues = vec![0; self.rows.len()];
            residues[column] = 1;
            for (pivot, row) in self
                .rows
                .iter()
                .enumerate()
                .skip(column)
                .filter_map(|(pivot, row)| Some((pivot, row.as_ref()?)))
            {
                allowance.spend(1 + row.len() / 4)?;
                residues[pivot] = row.iter().fold(0, |sum, &(other, coefficient)| {
                    (sum + PRIME - times(coefficient, residues[other as usize])) % PRIME
                });
            }
            found.extend(self.lift(&residues));
        }
        Ok(found)
    }

    fn lift(&self, residues: &[u64]) -> Option<Weights> {
        let scale =
            residues.iter().try_fold(1, |scale: u64, &residue| match small(times(residue, scale)) {
                Some(_) => Some(scale),
                None => scale
                    .checked_mul(denominator(times(residue, scale)))
                    .filter(|&scale| scale <= WEIGHT_LIMIT),
            })?;
        let mut weights = Weights::new();
        for component in self.net.components() {
            let own =
                &residues[self.starts[component.index()] as usize..][..self.net[component].lts.state_count()];
            if own.iter().any(|&residue| residue != 0) {
                weights.push((
                    component,
                    own.iter().map(|&residue| small(times(residue, scale))).collect::<Option<_>>()?,
                ));
            }
        }
        Some(weights)
    }
}

/// If the candidate's total is not 0: sets of waiting states, in each of which some component must be for the
/// total to come back to 0. They leave out as many components as the excess allows, so they rule out much more
/// than the candidate.
pub fn cuts(net: &Net, weights: &Weights, candidate: &[StateId]) -> Vec<Vec<(ComponentId, StateId)>> {
    let total: i64 = weights.iter().map(|(component, own)| own[candidate[component.index()].index()]).sum();
    if total == 0 {
        return Vec::new();
    }
    let weigh = |own: &[i64], state: StateId| total.signum() * own[state.index()];
    let gain = |(component, own): &(ComponentId, Vec<i64>)| {
        weigh(own, candidate[component.index()])
            - net[*component].waiting().map(|state| weigh(own, state)).min().unwrap_or_default()
    };
    let mut gains: Vec<_> = weights.iter().map(|entry| (gain(entry), entry)).collect();
    gains.sort_by_key(|entry| entry.0);
    let cut = |order: &mut dyn Iterator<Item = &(i64, &(ComponentId, Vec<i64>))>| {
        let mut slack = total.abs() - 1;
        let mut kept = Vec::new();
        let mut cut = Vec::new();
        for &(gain, entry) in order {
            if gain <= slack {
                slack -= gain
            } else {
                kept.push(entry)
            };
        }
        for (component, own) in kept {
            let bound = weigh(own, candidate[component.index()]) - std::mem::take(&mut slack);
            cut.extend(
                net[*component]
                    .waiting()
                    .filter(|&state| weigh(own, state) < bound)
                    .map(|state| (*component, state)),
            );
        }
        cut.sort_unstable();
        cut
    };
    let mut cuts = vec![cut(&mut gains.iter().rev()), cut(&mut gains.iter())];
    cuts.dedup();
    cuts
}
