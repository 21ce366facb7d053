//! Sequential components, explored through the plain rules.
//!
//! One that is huge or infinite alone may be small in its context, so exploration stops after a while and
//! leaves states open. If a search reaches any, the component grows from there and the check starts again.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::budget::Spent;
use crate::diagnostic::Diagnostic;
use crate::event::Event;
use crate::lts::{Edge, Lts, StateId};
use crate::network::{Machine, Network, Origin, Thresholds};
use crate::process::{Definitions, Halt, Processes, TermId};

/// The most states of one sequential process.
pub const STATE_LIMIT: usize = 5_000_000;
/// The work for which a process is explored further because the script compresses it.
const COMPLETION_WORK: u64 = 10_000_000;

#[derive(Default)]
pub struct Leaves {
    explorations: FxHashMap<TermId, Exploration>,
    /// The states of networks that are cheaper to keep flat.
    small: FxHashSet<TermId>,
    /// How many components have been left open. Each halves the patience for the next.
    left_open: u32,
}

#[derive(Default)]
struct Exploration {
    states: IndexSet<TermId, FxBuildHasher>,
    /// The state from which each was first reached.
    parents: Vec<StateId>,
    is_expanded: Vec<bool>,
    /// Open states, most wanted first. It may hold some that have been expanded since.
    queue: VecDeque<StateId>,
    work: u64,
    is_composite: bool,
    is_settled: bool,
    was_completed: bool,
    /// Without and with ranks.
    machines: [Option<Rc<Machine>>; 2],
}

impl Exploration {
    fn add(&mut self, term: TermId, parent: StateId) {
        if self.states.insert(term) {
            self.queue.push_back(StateId::new(self.parents.len()));
            self.parents.push(parent);
            self.is_expanded.push(false);
        }
    }

    /// Expands states while `goes_on` allows, and says whether none is left.
    fn run<D: Definitions>(
        &mut self,
        processes: &mut Processes<D>,
        mut goes_on: impl FnMut(&Self) -> bool,
    ) -> Result<bool, Halt> {
        while let Some(&state) = self.queue.front() {
            if !self.is_expanded[state.index()] {
                let term = self.states[state.index()];
                self.is_composite |= processes.is_composite(term);
                if !goes_on(self) {
                    return Ok(false);
                }
                if self.states.len() > STATE_LIMIT {
                    return Err(Spent::Component(STATE_LIMIT).into());
                }
                processes.budget.count_states(self.states.len() as u64)?;
                let before = processes.terms.work();
                let edges = processes.edges(term)?;
                self.work += 1 + edges.len() as u64 + (processes.terms.work() - before) / 4;
                edges.iter().for_each(|edge| self.add(edge.1, state));
                self.is_expanded[state.index()] = true;
                self.machines = [None, None];
            }
            self.queue.pop_front();
        }
        Ok(true)
    }

    fn machine<D: Definitions>(
        &self,
        is_ranked: bool,
        processes: &mut Processes<D>,
    ) -> Result<Machine, Halt> {
        let (mut lts, mut open, mut ranks, mut row) = (Lts::default(), Vec::new(), Vec::new(), Vec::new());
        for (state, &term) in (0..).map(StateId).zip(&self.states) {
            processes.budget.poll()?;
            let edges = if self.is_expanded[state.index()] {
                processes.edges(term)?
            } else {
                open.push(state);
                Rc::from([(Event::FAULT, term)])
            };
            let number = |term| {
                StateId::new(self.states.get_index_of(&term).expect("targets are added with their source"))
            };
            row.extend(edges.iter().map(|&(event, target)| Edge { event, target: number(target) }));
            if is_ranked {
                let order = if self.is_expanded[state.index()] { processes.ranks(term)? } else { vec![0] };
                let mut ranked: Vec<(Edge, u32)> = row.iter().copied().zip(order).collect();
                ranked.sort_unstable();
                ranked.dedup_by_key(|entry| entry.0);
                ranks.extend(ranked.iter().map(|entry| entry.1));
            }
            lts.push_state(&mut row);
        }
        Ok(Machine {
            lts: Arc::new(lts),
            origin: Origin::Terms {
                states: self.states.iter().copied().collect(),
                open,
                ranks: ranks.into(),
            },
        })
    }
}

impl Leaves {
    fn exploration(&mut self, root: TermId) -> &mut Exploration {
        let exploration = self.explorations.entry(root).or_default();
        exploration.add(root, Lts::INITIAL);
        exploration
    }

    /// Whether the process runs networks, and is too large to flatten.
    pub(super) fn needs_control<D: Definitions>(
        &mut self,
        root: TermId,
        processes: &mut Processes<D>,
        thresholds: &Thresholds,
    ) -> Result<bool, Halt> {
        let eager = thresholds.eager >> self.left_open.min(7);
        let exploration = self.exploration(root);
        let is_whole = exploration
            .run(processes, |this| this.work < if this.is_composite { thresholds.flat } else { eager })?;
        Ok(!is_whole && exploration.is_composite)
    }

    pub(super) fn is_small<D: Definitions>(
        &mut self,
        root: TermId,
        processes: &mut Processes<D>,
        thresholds: &Thresholds,
    ) -> Result<bool, Halt> {
        if !self.small.contains(&root)
            && self.exploration(root).run(processes, |this| this.work < thresholds.flat / 50)?
        {
            self.small.extend(&self.explorations[&root].states);
        }
        Ok(self.small.contains(&root))
    }

    pub(super) fn machine<D: Definitions>(
        &mut self,
        root: TermId,
        is_ranked: bool,
        processes: &mut Processes<D>,
        thresholds: &Thresholds,
    ) -> Result<Rc<Machine>, Halt> {
        let eager = thresholds.eager >> self.left_open.min(7);
        let exploration = self.exploration(root);
        let is_left_open =
            !exploration.is_settled && !exploration.run(processes, |this| this.work < eager)?;
        exploration.is_settled = true;
        let machine = match exploration.machines[usize::from(is_ranked)].clone() {
            Some(machine) => machine,
            None => Rc::new(exploration.machine(is_ranked, processes)?),
        };
        exploration.machines[usize::from(is_ranked)] = Some(machine.clone());
        self.left_open += u32::from(is_left_open);
        Ok(machine)
    }

    /// Makes one larger effort to finish the network's open components, and says whether it tried any.
    pub fn complete<D: Definitions>(
        &mut self,
        network: &Network,
        processes: &mut Processes<D>,
    ) -> Result<bool, Halt> {
        let mut has_tried = false;
        for component in network.components.iter().filter(|component| component.machine.is_partial()) {
            let exploration = self.exploration(component.machine.start()[0]);
            let is_first = !std::mem::replace(&mut exploration.was_completed, true);
            has_tried |= is_first;
            if !exploration.run(processes, |this| {
                is_first && this.work < COMPLETION_WORK && this.states.len() < STATE_LIMIT / 5
            })? {
                break;
            }
        }
        Ok(has_tried)
    }

    /// Expands the open states that a search has reached, and goes on from them for about `work` more.
    pub fn grow<D: Definitions>(
        &mut self,
        root: TermId,
        reached: &[StateId],
        work: u64,
        processes: &mut Processes<D>,
    ) -> Result<(), Halt> {
        let exploration = self.exploration(root);
        let others = std::mem::replace(&mut exploration.queue, reached.iter().copied().collect());
        let limit = exploration.work + work;
        let mut wanted = reached.iter().filter(|state| !exploration.is_expanded[state.index()]).count();
        let result = exploration.run(processes, |this| {
            let is_wanted = wanted > 0;
            wanted = wanted.saturating_sub(1);
            is_wanted || this.work < limit
        });
        exploration.queue.extend(others);
        result.map(drop)
    }

    /// Points at the largest unfinished process, and at the parameter of it that keeps changing.
    pub fn runaway<D: Definitions>(&self, processes: &Processes<D>) -> Option<Diagnostic> {
        let unfinished = self.explorations.values().filter(|exploration| {
            !exploration.queue.is_empty() && (exploration.is_settled || !exploration.is_composite)
        });
        let exploration = unfinished.max_by_key(|exploration| exploration.states.len())?;
        let last = StateId::new(exploration.states.len() - 1);
        let path = std::iter::successors(Some(last), |state| {
            (*state != Lts::INITIAL).then(|| exploration.parents[state.index()])
        });
        let mut values: indexmap::IndexMap<_, (IndexSet<String>, Option<String>)> = indexmap::IndexMap::new();
        for state in path.take(200) {
            let parts = processes.sequential_parts(exploration.states[state.index()], |_| true);
            for site in parts
                .iter()
                .take(8)
                .filter_map(|&part| processes.calls_of(part))
                .map(|calls| processes.definitions.describe(calls.0))
            {
                for (variable, value) in site.variables {
                    values
                        .entry((site.span, variable))
                        .or_insert_with(|| (IndexSet::new(), site.name.clone()))
                        .0
                        .insert(value);
                }
            }
        }
        let count = exploration.states.len();
        let growing = values
            .into_iter()
            .rev()
            .max_by_key(|(_, (seen, name))| (seen.len() + 2 * usize::from(name.is_some()), seen[0].len()));
        Some(match growing.filter(|(_, (seen, _))| seen.len() > 2 || seen[0].contains('…')) {
            Some(((span, variable), (seen, name))) => {
                let name = name.map_or_else(String::new, |call| {
                    format!(" of `{}`", call.split('(').next().unwrap_or_default())
                });
                let message = format!(
                    "the parameter `{variable}`{name} keeps growing: after {count} states it has reached {}",
                    seen[0]
                );
                Diagnostic {
                    labels: Vec::from_iter(span.map(|span| (span, String::new()))),
                    ..Diagnostic::new(message)
                }
                .help("bound it with a guard, or take it modulo a constant")
            }
            None => {
                let name = processes.name_of(exploration.states[0]).unwrap_or_else(|| "a process".to_owned());
                let message = format!("{name} has {count} states so far, and its operators keep piling up");
                Diagnostic::new(message)
                    .help("look for recursion through parallel, renaming, interrupt or the left of `;`")
            }
        })
    }
}
