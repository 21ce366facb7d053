//! Chaining over OxiDD's binary decision diagrams. The library has no reachability algorithm of its own, so
//! the loop is ours. Units are coded in binary, with each bit beside its copy for the next state.

use std::hash::RandomState;
use std::mem::ManuallyDrop;

use oxidd::bcdd::{BCDDFunction as Bdd, new_manager};
use oxidd::util::num::Natural;
use oxidd::util::{AllocResult, SatCountCache};
use oxidd::{
    BooleanFunction, BooleanFunctionQuant, BooleanOperator, HasWorkers, Manager, ManagerRef, WorkerPool,
};

use super::net::{Group, Net};

/// Only reserved: a page costs nothing until it is used.
const NODES: usize = 1 << 27;
const CACHE_ENTRIES: usize = 1 << 22;

/// A unit's variables, from the most significant bit down.
struct Bits {
    now: Vec<Bdd>,
    next: Vec<Bdd>,
}

/// Restricts `rest` to where `bits` spell `value`.
fn spell(bits: &[Bdd], value: u32, rest: &Bdd) -> AllocResult<Bdd> {
    bits.iter().rev().enumerate().try_fold(rest.clone(), |rest, (place, bit)| {
        if value >> place & 1 == 1 { bit.and(&rest) } else { bit.not()?.and(&rest) }
    })
}

/// A group's relation. `now`, `next` and `same` cover only the bits that it writes.
struct Relation {
    steps: Bdd,
    now: Bdd,
    next: Bdd,
    same: Bdd,
}

impl Relation {
    fn new(group: &Group, units: &[Bits], all: &Bdd) -> AllocResult<Relation> {
        let writes: Vec<bool> = (0..group.units.len()).map(|position| group.writes(position)).collect();
        let parts = || group.units.iter().map(|&unit| &units[unit]).zip(&writes);
        let none = all.not()?;
        let mut steps = none.clone();
        for event in &group.events {
            let mut below = all.clone();
            for ((bits, &writes), local) in parts().zip(event).rev() {
                below = local.iter().try_fold(none.clone(), |level, &(from, to)| {
                    let target = if writes { spell(&bits.next, to, &below)? } else { below.clone() };
                    level.or(&spell(&bits.now, from, &target)?)
                })?;
            }
            steps = steps.or(&below)?;
        }
        let (mut now, mut next, mut same) = (all.clone(), all.clone(), all.clone());
        for (bits, _) in parts().rev().filter(|(_, writes)| **writes) {
            for (old, new) in bits.now.iter().zip(&bits.next).rev() {
                (now, next, same) = (now.and(old)?, next.and(new)?, same.and(&old.equiv(new)?)?);
            }
        }
        Ok(Relation { steps, now, next, same })
    }

    fn image(&self, states: &Bdd) -> AllocResult<Bdd> {
        let successors = states.apply_exists(BooleanOperator::And, &self.steps, &self.now)?;
        // This renames `next` to `now`, and measures faster than `substitute`.
        successors.apply_exists(BooleanOperator::And, &self.same, &self.next)
    }
}

fn reachable(net: &Net, units: &[Bits], all: &Bdd) -> AllocResult<Bdd> {
    let relations = net.groups.iter().rev().map(|group| Relation::new(group, units, all));
    let mut relations = relations.collect::<AllocResult<Vec<_>>>()?;
    let mut states = units.iter().rev().try_fold(all.clone(), |rest, bits| spell(&bits.now, 0, &rest))?;
    loop {
        let before = states.clone();
        for relation in &relations {
            states = states.or(&relation.image(&states)?)?;
        }
        if states == before {
            return Ok(states);
        }
        // Sweeping both ways in turn avoids the worst case of either, when work flows against the sweep.
        relations.reverse();
    }
}

pub fn count(net: &Net) -> Result<String, String> {
    // The process is about to end, so freeing the tables would only add to the time.
    let manager = ManuallyDrop::new(new_manager(NODES, CACHE_ENTRIES, 1));
    let mut units = Vec::new();
    let declared: AllocResult<Bdd> = manager.with_manager_exclusive(|manager| {
        for size in &net.sizes {
            let variables = manager.add_vars(2 * size.next_power_of_two().ilog2());
            let bits = |skip| -> AllocResult<Vec<Bdd>> {
                variables.clone().skip(skip).step_by(2).map(|variable| Bdd::var(manager, variable)).collect()
            };
            units.push(Bits { now: bits(0)?, next: bits(1)? });
        }
        Ok(Bdd::t(manager))
    });
    // The manager's own worker keeps its free list between operations, which other threads do not.
    let states = declared
        .and_then(|all| {
            manager.with_manager_shared(|manager| manager.workers().install(|| reachable(net, &units, &all)))
        })
        .map_err(|_| "out of nodes")?;
    let bits = units.iter().map(|bits| bits.now.len() as u32).sum();
    Ok(states.sat_count(bits, &mut SatCountCache::<Natural, RandomState>::default()).to_string())
}
