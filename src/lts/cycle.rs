//! Cycles in small graphs of any kind.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

/// A shortest cycle through `start`, which comes first.
pub fn shortest_cycle<T: Copy + Eq + std::hash::Hash>(
    start: T,
    successors: impl Fn(T) -> Vec<T>,
) -> Option<Vec<T>> {
    let mut parents = FxHashMap::default();
    let mut queue = VecDeque::from([start]);
    while !parents.contains_key(&start) {
        let at = queue.pop_front()?;
        for next in successors(at) {
            parents.entry(next).or_insert_with(|| {
                queue.push_back(next);
                at
            });
        }
    }
    let mut cycle: Vec<T> =
        std::iter::successors(Some(parents[&start]), |at| (*at != start).then(|| parents[at])).collect();
    cycle.reverse();
    Some(cycle)
}
