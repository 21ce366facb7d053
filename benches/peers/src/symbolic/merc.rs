//! MERC's reachability on list decision diagrams, with a level for each unit. Its only strategy is breadth
//! first.

use std::mem::ManuallyDrop;

use merc_ldd::{Ldd, Storage, compute_meta, singleton, union};
use merc_symbolic::{SylvanLts, SylvanTransitionGroup, reachability};
use merc_utilities::Timing;

use super::net::{Group, Net, Steps};

/// Each operation's cache gets a quarter of this. Left alone, it would stay at 1,024 entries.
const CACHE_ENTRIES: usize = 1 << 22;

fn relation(storage: &mut Storage, event: &[Steps], writes: &[bool]) -> Ldd {
    let empty = storage.empty_set().clone();
    let mut below = storage.empty_vector().clone();
    for (steps, &writes) in event.iter().zip(writes).rev() {
        let mut level = empty.clone();
        for &(from, to) in steps.iter().rev() {
            let down = if writes { storage.insert(to, &below, &empty) } else { below.clone() };
            let step = storage.insert(from, &down, &empty);
            level = union(storage, &level, &step);
        }
        below = level;
    }
    below
}

fn transition_group(storage: &mut Storage, group: &Group) -> SylvanTransitionGroup {
    let writes: Vec<bool> = (0..group.units.len()).map(|position| group.writes(position)).collect();
    let read: Vec<u32> = group.units.iter().map(|&unit| unit as u32).collect();
    let written: Vec<u32> =
        read.iter().zip(&writes).filter_map(|(&unit, writes)| writes.then_some(unit)).collect();
    let mut all = storage.empty_set().clone();
    for event in &group.events {
        let one = relation(storage, event, &writes);
        all = union(storage, &all, &one);
    }
    SylvanTransitionGroup::new(all, compute_meta(storage, &read, &written).0, read, written)
}

/// The number of states, modulo the range of `usize`.
pub fn count(net: &Net) -> Result<String, String> {
    // The process is about to end, so freeing the tables would only add to the time.
    let storage = &mut *ManuallyDrop::new(Storage::new());
    storage.operation_cache().limit(CACHE_ENTRIES);
    let initial = singleton(storage, &vec![0; net.sizes.len()]);
    // From the bottom up, which measures faster than from the top down.
    let groups = net.groups.iter().rev().map(|group| transition_group(storage, group)).collect();
    let mut lts = SylvanLts::new(storage.empty_set().clone(), initial, groups);
    let states = reachability(storage, &mut lts, &Timing::new()).map_err(|error| error.to_string())?;
    Ok(states.to_string())
}
