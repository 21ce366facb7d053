//! Operators above a network, such as `;`, `[]` and `/\`, as one more component that enables and resets
//! the others.
//!
//! Its states are terms with a slot for each running network. To the plain rules a slot is a process that
//! can always do any of its network's events, so they yield the control's edges.

use std::ops::Range;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::{Compiler, Context, Draft, Fragment};
use crate::event::Event;
use crate::lts::{Edge, Lts, StateId};
use crate::network::{Machine, Origin, Rider, Rule, Shape};
use crate::process::{Halt, Operator, Step, TermId};
use crate::stack::deeper;

const NESTING_LIMIT: usize = 40;
const SLOT_LIMIT: usize = 300;
const EDGE_LIMIT: usize = 3_000_000;
const STATE_LIMIT: usize = 100_000;

struct Slot {
    fragment: Fragment,
    shape: Shape,
    components: Range<u32>,
}

type Slots = IndexMap<TermId, Slot, FxBuildHasher>;

/// What one kind of edge of the control means.
#[derive(PartialEq, Eq, Hash)]
struct Label {
    /// The slots that move, with their events.
    moves: Vec<(TermId, Event)>,
    /// Whether the operator or a sequential operand takes part too.
    is_own: bool,
    discarded: Vec<TermId>,
    event: Event,
}

impl Compiler<'_, '_> {
    /// `None` if the recursion really changes the shape of the network.
    pub(super) fn control(
        &mut self,
        root: TermId,
        context: Context,
        draft: &mut Draft,
    ) -> Result<Option<(Fragment, Shape)>, Halt> {
        if draft.controls.contains(&root) || draft.controls.len() >= NESTING_LIMIT {
            draft.refused.extend(&draft.controls);
            return Ok(None);
        }
        let sizes = (
            draft.network.components.len(),
            draft.network.groups.len(),
            draft.network.start.len(),
            draft.remarks.reductions.len(),
        );
        draft.controls.push(root);
        let part = self.explore_control(root, context, draft);
        draft.controls.pop();
        if let Ok(None) = part {
            draft.network.components.truncate(sizes.0);
            draft.network.groups.truncate(sizes.1);
            draft.network.start.truncate(sizes.2);
            draft.remarks.reductions.truncate(sizes.3);
        }
        part
    }

    fn explore_control(
        &mut self,
        root: TermId,
        context: Context,
        draft: &mut Draft,
    ) -> Result<Option<(Fragment, Shape)>, Halt> {
        self.machines.controls += 1;
        let owner = self.machines.controls;
        let mut states: IndexSet<TermId, FxBuildHasher> =
            IndexSet::from_iter([self.with_slots(root, owner)?]);
        let mut labels: IndexSet<Label, FxBuildHasher> = IndexSet::default();
        let mut slots = Slots::default();
        let mut lts = Lts::default();
        let mut row = Vec::new();
        let work = self.processes.terms.work();
        while let Some(&state) = states.get_index(lts.state_count()) {
            let running = self.slots_in(state);
            for &slot in &running {
                if !slots.contains_key(&slot) {
                    slots.insert(slot, self.slot(slot, context, draft)?);
                }
            }
            let is_too_large =
                slots.len() > SLOT_LIMIT || lts.edge_count() > EDGE_LIMIT || states.len() > STATE_LIMIT;
            if is_too_large
                || self.processes.unlisted(state) > EDGE_LIMIT as u64
                || draft.refused.contains(&root)
                || self.processes.terms.work() - work > 20 * EDGE_LIMIT as u64
            {
                return Ok(None);
            }
            for step in self.processes.steps(state)?.iter() {
                let target = self.processes.target(state, step)?;
                let mut moves = Vec::new();
                let kept = self.slots_in(target);
                let is_own = self.slot_moves(state, step, &mut moves)?;
                let discarded = running.iter().copied().filter(|slot| !kept.contains(slot)).collect();
                let label = labels.insert_full(Label { moves, is_own, discarded, event: step.event }).0;
                let target = StateId::new(states.insert_full(self.with_slots(target, owner)?).0);
                row.push(Edge { event: Event::new(Event::FIRST.index() + label), target });
            }
            lts.push_state(&mut row);
        }

        let origin = Origin::Terms {
            aliases: Default::default(),
            states: states.iter().copied().collect(),
            open: Vec::new(),
            ranks: Arc::from([]),
        };
        let (control, leaf) = draft.add(Arc::new(Machine { lts: Arc::new(lts), origin }), context);
        draft.network.components[control.index()].is_pinned = true;
        let passive = (Event::FIRST.0..).zip(&labels).filter(|(_, label)| !label.is_own);
        draft.network.components[control.index()].passive =
            passive.map(|(number, _)| Event(number)).collect();
        let running: Vec<Vec<TermId>> = states.iter().map(|&state| self.slots_in(state)).collect();
        for (term, slot) in &slots {
            let gate: Arc<[bool]> = running.iter().map(|running| running.contains(term)).collect();
            for component in
                &mut draft.network.components[slot.components.start as usize..slot.components.end as usize]
            {
                component.gate.get_or_insert((control, gate.clone()));
                component.is_pinned = true;
            }
        }
        let mut fragment = Fragment::default();
        for (number, label) in labels.iter().enumerate() {
            let mut alternatives: Vec<Vec<Rule>> =
                label.moves.iter().map(|(slot, event)| slots[slot].fragment[event].clone()).collect();
            let mut own = Rule::alone(control, Event::new(Event::FIRST.index() + number));
            own.riders
                .extend(label.discarded.iter().map(|slot| Rider::Reset(slots[slot].components.clone())));
            alternatives.push(vec![own]);
            fragment.entry(label.event).or_default().extend(self.product(alternatives, context, draft)?);
        }
        Ok(Some((
            fragment,
            Shape::Control(leaf, slots.into_iter().map(|(term, slot)| (term, slot.shape)).collect()),
        )))
    }

    fn slot(&mut self, slot: TermId, context: Context, draft: &mut Draft) -> Result<Slot, Halt> {
        let Operator::Slot(network, _) = self.processes.terms[slot].operator else {
            unreachable!("it is a slot")
        };
        let first = draft.network.components.len() as u32;
        let (fragment, shape) = deeper(|| self.part(network, context, draft))?;
        let mut events: Vec<Event> = fragment.keys().copied().collect();
        events.sort_unstable();
        self.processes.slot_events.insert(slot, events);
        Ok(Slot { fragment, shape, components: first..draft.network.components.len() as u32 })
    }

    fn slots_in(&self, state: TermId) -> Vec<TermId> {
        let mut parts = self
            .processes
            .sequential_parts(state, |part| !self.processes.terms[part].operator.roots_network());
        parts.retain(|&part| matches!(self.processes.terms[part].operator, Operator::Slot(..)));
        parts
    }

    /// Puts a slot that is not in use in place of each large network that has started to run.
    fn with_slots(&mut self, state: TermId, owner: u32) -> Result<TermId, Halt> {
        if !self.processes.is_composite(state) {
            return Ok(state);
        }
        let mut used = self.slots_in(state);
        let leaves = &mut self.machines.leaves;
        let thresholds = self.thresholds;
        self.processes.rewrite(state, &mut |processes, part| {
            let mut core = part;
            while let Operator::Hide(_) | Operator::Project(_) | Operator::Rename(_) =
                processes.terms[core].operator
            {
                core = processes.terms[core].operands[0];
            }
            if !processes.terms[core].operator.roots_network() {
                return Ok((!processes.is_composite(part)).then_some(part));
            }
            if leaves.is_small(core, processes, thresholds)? {
                return Ok(Some(part));
            }
            let mut slots = (0..).map(|copy| processes.state(Operator::Slot(part, [owner, copy]), &[]));
            used.extend(slots.find(|slot| !used.contains(slot)));
            Ok(used.last().copied())
        })
    }

    /// Says whether anything but slots moves.
    fn slot_moves(
        &mut self,
        state: TermId,
        step: &Step,
        moves: &mut Vec<(TermId, Event)>,
    ) -> Result<bool, Halt> {
        if let Operator::Slot(..) = self.processes.terms[state].operator {
            moves.push((state, step.event));
            return Ok(false);
        }
        let mut is_own = step.moves.is_empty();
        for &(position, index) in &step.moves {
            let operand = self.processes.terms[state].operands[position as usize];
            let steps = self.processes.steps(operand)?;
            is_own |= deeper(|| self.slot_moves(operand, &steps[index as usize], moves))?;
        }
        Ok(is_own)
    }
}
