//! One run of a net, with its enabled rules kept up to date, so that a step costs only what it touches.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::net::{Net, Role, RuleId};
use super::partial::{frozen, has_stuck_part};
use crate::budget::{Allowance, GaveUp};
use crate::lts::{Lts, StateId};
use crate::network::ComponentId;

#[derive(Clone, Debug)]
pub struct Firing {
    pub rule: RuleId,
    /// Where each party goes.
    pub targets: SmallVec<[StateId; 2]>,
}

pub struct Walk<'n> {
    net: &'n Net,
    pub state: Vec<StateId>,
    /// For each rule, the parties that do not offer it.
    missing: Vec<u32>,
    /// The enabled inputs, then the other enabled rules that change something, and each one's position there.
    enabled: [Vec<RuleId>; 2],
    positions: Vec<u32>,
    ways_out: usize,
    /// A stuck part stays so, and is costly to see. So it is looked for only after so much work.
    has_stuck_part: bool,
    unchecked: usize,
    pub hash: u64,
    /// Without loops: on coming back to a state, what was done since is dropped.
    trace: Vec<(Firing, u64)>,
    /// Every state seen, by hash, with the length that the trace then had. A collision can only spoil the
    /// trace, and no trace is believed until it has been replayed.
    seen: FxHashMap<u64, usize>,
}

fn hash(component: ComponentId, state: StateId) -> u64 {
    // After one round, neighbouring components' hashes still cancel.
    let mix = |seed| fastrand::Rng::with_seed(seed).u64(..);
    mix(mix(u64::from(component.0) << 32 | u64::from(state.0)))
}

impl<'n> Walk<'n> {
    pub fn new(net: &'n Net) -> Self {
        let mut walk = Walk {
            net,
            state: vec![Lts::INITIAL; net.nodes.len()],
            missing: net.rules.iter().map(|rule| rule.parties.len() as u32).collect(),
            enabled: Default::default(),
            positions: vec![0; net.rules.len()],
            ways_out: 0,
            has_stuck_part: has_stuck_part(net, &vec![Lts::INITIAL; net.nodes.len()]),
            unchecked: 0,
            hash: 0,
            trace: Vec::new(),
            seen: FxHashMap::from_iter([(0, 0)]),
        };
        for node in &net.nodes {
            for &rule in node.actions(Lts::INITIAL).flat_map(|action| &node.rules[action.index()]) {
                walk.offer(rule);
            }
        }
        walk
    }

    fn offer(&mut self, rule: RuleId) {
        self.missing[rule.index()] -= 1;
        if self.missing[rule.index()] == 0 {
            self.ways_out += usize::from(self.net[rule].is_way_out());
            let enabled = &mut self.enabled[usize::from(self.net[rule].is_way_out())];
            self.positions[rule.index()] = enabled.len() as u32;
            enabled.extend((self.net[rule].role != Role::Idle).then_some(rule));
        }
    }

    fn withdraw(&mut self, rule: RuleId) {
        if self.is_enabled(rule) {
            let position = self.positions[rule.index()];
            let enabled = &mut self.enabled[usize::from(self.net[rule].is_way_out())];
            enabled.swap_remove(position as usize);
            for moved in enabled.get(position as usize).into_iter() {
                self.positions[moved.index()] = position;
            }
        }
        self.ways_out -= usize::from(self.missing[rule.index()] == 0 && self.net[rule].is_way_out());
        self.missing[rule.index()] += 1;
    }

    pub fn enabled(&self) -> impl Iterator<Item = RuleId> {
        self.enabled.iter().flatten().copied()
    }

    pub fn is_enabled(&self, rule: RuleId) -> bool {
        self.missing[rule.index()] == 0 && self.net[rule].role != Role::Idle
    }

    /// It may be late to say so of a part.
    pub fn is_stuck(&self) -> bool {
        match self.net.resting {
            Some(_) => self.has_stuck_part,
            None => self.ways_out == 0 && self.net.is_suspect(&self.state),
        }
    }

    pub fn hash_after(&self, firing: &Firing) -> u64 {
        let moves = self.net[firing.rule].parties.iter().zip(&firing.targets);
        moves.fold(self.hash, |sum, (party, &target)| {
            sum ^ hash(party.component, self.state[party.component.index()]) ^ hash(party.component, target)
        })
    }

    pub fn is_new(&self, firing: &Firing) -> bool {
        !self.seen.contains_key(&self.hash_after(firing))
    }

    /// To withhold inputs is to take one only when there is nothing else to do.
    pub fn any_firing(&self, withholds: bool, random: &mut fastrand::Rng) -> Option<Firing> {
        let [inputs, others] = &self.enabled;
        let inputs = if withholds && !others.is_empty() { &[] } else { &inputs[..] };
        let pick = random.choice(0..others.len() + inputs.len())?;
        let rule = others.get(pick).copied().unwrap_or_else(|| inputs[pick - others.len()]);
        let target = |party: &crate::network::Party| {
            let edges = self.net[party.component].lts.after(self.state[party.component.index()], party.event);
            edges[random.usize(..edges.len())].target
        };
        Some(Firing { rule, targets: self.net[rule].parties.iter().map(target).collect() })
    }

    pub fn fire(&mut self, firing: Firing, allowance: &Allowance) -> Result<(), GaveUp> {
        let net = self.net;
        let mut work = 40;
        self.hash = self.hash_after(&firing);
        for (party, &target) in net[firing.rule].parties.iter().zip(&firing.targets) {
            let node = &net[party.component];
            let source = std::mem::replace(&mut self.state[party.component.index()], target);
            for (from, to, change) in
                [(source, target, Self::withdraw as fn(&mut Self, RuleId)), (target, source, Self::offer)]
            {
                for action in node.actions(from).filter(|&action| !node.offers(to, action)) {
                    work += node.rules[action.index()].len();
                    for &rule in &node.rules[action.index()] {
                        change(self, rule);
                    }
                }
            }
        }
        let is_on_trace = |length: &usize| {
            length
                .checked_sub(1)
                .is_none_or(|last| self.trace.get(last).is_some_and(|step| step.1 == self.hash))
        };
        match self.seen.get(&self.hash).copied().filter(is_on_trace) {
            Some(length) => self.trace.truncate(length),
            None => {
                self.trace.push((firing, self.hash));
                self.seen.insert(self.hash, self.trace.len());
            }
        }
        self.unchecked += work;
        if net.resting.is_some() && self.unchecked > 4 * net.rules.len() {
            work += std::mem::take(&mut self.unchecked);
            self.has_stuck_part = has_stuck_part(net, &self.state);
        }
        allowance.spend(work / 4)
    }

    pub fn trace(&self) -> impl Iterator<Item = &Firing> {
        self.trace.iter().map(|step| &step.0)
    }

    /// Of a stuck part, only the steps that it depends on.
    pub fn into_stuck_trace(self) -> Option<Vec<Firing>> {
        let is_stuck = self.is_stuck() || has_stuck_part(self.net, &self.state);
        let trace = is_stuck.then(|| self.trace.into_iter().map(|step| step.0).collect())?;
        Some(match self.net.resting {
            Some(_) => causal_past(self.net, trace, frozen(self.net, &self.state)),
            None => trace,
        })
    }
}

/// Random walks of doubling length, from `length`, until one gets stuck or the allowance is spent.
pub fn at_random(net: &Net, mut length: usize, allowance: &Allowance) -> Result<Option<Vec<Firing>>, GaveUp> {
    let mut random = fastrand::Rng::with_seed(length as u64);
    // A net that is fed all the time never comes to rest, so each walk ends by withholding inputs.
    let mut fed_steps = 0;
    loop {
        allowance.spend(10 + net.rules.len() + net.nodes.len())?;
        let mut walk = Walk::new(net);
        let mut steps = 0;
        while steps < length
            && !walk.is_stuck()
            && let Some(firing) = walk.any_firing(steps >= fed_steps, &mut random)
        {
            walk.fire(firing, allowance)?;
            steps += 1;
        }
        if let Some(trace) = walk.into_stuck_trace() {
            return Ok(Some(trace));
        }
        length += steps;
        fed_steps = length / 2;
    }
}

/// The state at the end of a trace.
pub fn end(net: &Net, trace: &[Firing]) -> Vec<StateId> {
    let mut state = vec![Lts::INITIAL; net.nodes.len()];
    for firing in trace {
        for (party, &target) in net[firing.rule].parties.iter().zip(&firing.targets) {
            state[party.component.index()] = target;
        }
    }
    state
}

/// The steps of a trace on which the last states of some components depend.
pub fn causal_past(net: &Net, trace: Vec<Firing>, mut is_needed: Vec<bool>) -> Vec<Firing> {
    let mut past = Vec::new();
    for firing in trace.into_iter().rev() {
        let parties = &net[firing.rule].parties;
        if parties.iter().any(|party| is_needed[party.component.index()]) {
            for party in parties {
                is_needed[party.component.index()] = true;
            }
            past.push(firing);
        }
    }
    past.reverse();
    past
}

/// All that a state has.
pub fn firings(net: &Net, state: &[StateId]) -> Vec<Firing> {
    let mut all = Vec::new();
    let mut pending = Vec::new();
    for (component, &own) in net.components().zip(state) {
        for &rule in net[component].actions(own).flat_map(|action| &net[component].rules[action.index()]) {
            if net[rule].parties[0].component == component {
                pending.push(Firing { rule, targets: SmallVec::new() });
            }
        }
    }
    while let Some(firing) = pending.pop() {
        let Some(party) = net[firing.rule].parties.get(firing.targets.len()) else {
            all.push(firing);
            continue;
        };
        for edge in net[party.component].lts.after(state[party.component.index()], party.event) {
            let mut longer = firing.clone();
            longer.targets.push(edge.target);
            pending.push(longer);
        }
    }
    all
}
