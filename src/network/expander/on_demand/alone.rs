//! A network that is one program. Nobody else can fix an input, and each state is met once, so its offers are
//! not kept. What is kept are the steps of each branch of a choice, by the part of the state that it reads.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::branch_cache::BranchCache;
use super::{Bits, Instance, OnDemand, ProgramId, Session};
use crate::budget::Spent;
use crate::cspm::compiled::store::mix;
use crate::cspm::compiled::{Listing, Word, Worker};
use crate::event::Event;
use crate::network::expander::{Moves, Sparse};

const RECENT_RESULTS: usize = 1 << 10;

/// What one thread remembers of the program's events.
pub struct Results {
    /// The events that the rules make of each of its own.
    all: FxHashMap<Word, SmallVec<[Event; 2]>>,
    /// Direct-mapped, for those with one result.
    recent: Box<[(Word, Event); RECENT_RESULTS]>,
    /// Whether the rules want every value of an input.
    wanted: FxHashMap<Word, bool>,
}

impl Default for Results {
    fn default() -> Self {
        Results {
            all: FxHashMap::default(),
            recent: Box::new([(Word::UNSET, Event::TAU); RECENT_RESULTS]),
            wanted: FxHashMap::default(),
        }
    }
}

/// The branches of one kind of state.
#[derive(Default)]
pub struct Branches {
    cached: Vec<BranchCache>,
    /// The numbers of the others.
    uncached: Vec<usize>,
}

fn recent_place(word: Word) -> usize {
    mix(0, word.0) as usize % RECENT_RESULTS
}

impl<'r> OnDemand<'r> {
    #[inline(always)]
    pub(super) fn expand_alone(
        &self,
        sparse: &Sparse,
        state: &[u64],
        session: &mut Session<'r>,
        moves: &mut Moves,
    ) -> Result<(), Spent> {
        let program = &self.programs[0];
        let bits = program.get(state);
        session.worker.component = program.root;
        if let Some(plan) = program.packing.plan_of(&bits)
            && session.branches[plan].as_ref().is_none_or(|branches| !branches.cached.is_empty())
            && session.worker.may_go_unmeasured(self.warm_up)
        {
            let first = moves.events.len();
            let mut branches = session.branches[plan]
                .take()
                .unwrap_or_else(|| self.branches(plan, state.len(), &session.worker));
            let is_done = match *state {
                [word] => self.expand_by_branches(&[word], &mut branches, session, moves),
                _ => self.expand_by_branches(state, &mut branches, session, moves),
            };
            session.branches[plan] = Some(branches);
            if is_done? {
                session.worker.count_expansion();
                return Ok(());
            }
            moves.events.truncate(first);
            moves.successors.truncate(first * state.len());
        }
        let Session { worker, items, results, .. } = session;
        let header = program.packing.unpack(&bits, &self.reference.runtime.store, items);
        worker.expand(header, items, Listing::Narrow)?;
        if !worker.inputs.is_empty() {
            if !self.lists_inputs(results, worker)? {
                return self.expand_by_rules(sparse, state, session, moves, None);
            }
            worker.expand(header, items, Listing::Everything)?;
        }
        self.add_steps(state, session, moves)
    }

    fn branches(&self, plan: usize, words: usize, worker: &Worker) -> Box<Branches> {
        let program = &self.programs[0];
        let mask = |items| {
            let mut bits = program.initial;
            program.packing.flip_lanes(plan, items, &mut bits);
            let mut mask = vec![0; words];
            program.set(&mut mask, &bits);
            mask
        };
        let header = program.packing.header(plan);
        let footprints = worker.footprints(header);
        let mut branches = Branches::default();
        for (number, footprint) in footprints.iter().enumerate() {
            match footprint {
                Some(footprint) if (footprint.reads.count_ones() as usize) < header.length() => {
                    let limit = 64 * self.memory / footprints.len();
                    branches.cached.push(BranchCache::new(
                        number,
                        mask(footprint.reads),
                        mask(footprint.writes),
                        limit,
                    ));
                }
                _ => branches.uncached.push(number),
            }
        }
        Box::new(branches)
    }

    /// False if the state has to be expanded as a whole.
    #[inline(always)]
    fn expand_by_branches(
        &self,
        state: &[u64],
        branches: &mut Branches,
        session: &mut Session<'r>,
        moves: &mut Moves,
    ) -> Result<bool, Spent> {
        if branches.cached.is_empty() {
            return Ok(false);
        }
        for (position, cache) in branches.cached.iter_mut().enumerate() {
            if cache.replay(state, moves) {
                continue;
            }
            let first = moves.events.len();
            if !self.evaluate_branches(state, &[cache.number], session, moves)? {
                return Ok(false);
            }
            if !cache.remember(state, moves, first) {
                branches.uncached.push(branches.cached.remove(position).number);
                return Ok(false);
            }
        }
        Ok(branches.uncached.is_empty()
            || self.evaluate_branches(state, &branches.uncached, session, moves)?)
    }

    #[inline(never)]
    fn evaluate_branches(
        &self,
        state: &[u64],
        numbers: &[usize],
        session: &mut Session<'r>,
        moves: &mut Moves,
    ) -> Result<bool, Spent> {
        let program = &self.programs[0];
        let Session { worker, items, results, .. } = session;
        let header = program.packing.unpack(&program.get(state), &self.reference.runtime.store, items);
        let mut is_listed = worker.expand_branches(header, items, numbers, Listing::Narrow);
        if is_listed && !worker.inputs.is_empty() {
            is_listed = self.lists_inputs(results, worker)?
                && worker.expand_branches(header, items, numbers, Listing::Everything);
        }
        if is_listed {
            self.add_steps(state, session, moves)?;
        }
        Ok(is_listed)
    }

    /// Turns the worker's steps into moves.
    fn add_steps(&self, state: &[u64], session: &mut Session<'r>, moves: &mut Moves) -> Result<(), Spent> {
        let program = &self.programs[0];
        for number in 0..session.worker.steps.len() {
            let step = session.worker.steps[number];
            let (known, event) = session.results.recent[recent_place(step.event)];
            if let [word] = *state
                && known == step.event
            {
                let bits = program.packing.pack_one(step.target, &mut session.worker)?;
                moves.successors.push(program.placed(word, bits));
                moves.events.push(event);
                continue;
            }
            let mut bits = Bits::default();
            program.packing.pack(step.target, &mut session.worker, &mut bits[..program.packing.words])?;
            let events = if known == step.event { &[event] } else { self.results(step.event, session)? };
            for &event in events {
                let start = moves.successors.len();
                moves.successors.extend_from_slice(state);
                program.set(&mut moves.successors[start..], &bits);
                moves.events.push(event);
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn results<'s>(&self, word: Word, session: &'s mut Session<'r>) -> Result<&'s [Event], Spent> {
        let Session { worker, offers, results, .. } = session;
        let events = match results.all.entry(word) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let names = offers[0].names(word, &self.programs[0], worker)?;
                let rules = self.main.by_label.get(&(ProgramId(0), names.label)).into_iter().flatten();
                let event = (names.label != names.event).then_some((word, names.event));
                unknown.insert(rules.map(|&rule| self.event(Instance { rule, event })).collect())
            }
        };
        if let [only] = events[..] {
            results.recent[recent_place(word)] = (word, only);
        }
        Ok(events)
    }

    /// Whether it may as well list the worker's inputs. An alphabet can rule most out.
    fn lists_inputs(&self, results: &mut Results, worker: &mut Worker) -> Result<bool, Spent> {
        for number in 0..worker.inputs.len() {
            let partial = worker.inputs[number].partial;
            if let Entry::Vacant(unknown) = results.wanted.entry(partial) {
                let horizon = self.programs[0].horizon;
                let facts = worker.ask(|bridge| {
                    let event = bridge.event(partial);
                    Ok((bridge.width(partial)?, bridge.processes.definitions.label(event, horizon)))
                });
                worker.carry_on()?;
                let has_rule = |label| self.main.by_label.contains_key(&(ProgramId(0), label));
                let is_wanted =
                    facts.is_some_and(|(width, label)| width < 1 << 12 || label.is_some_and(has_rule));
                unknown.insert(is_wanted);
            }
            if !results.wanted[&partial] {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
