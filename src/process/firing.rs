//! The operational semantics, one arm for each operator. Termination is FDR's: ✓ is a refusable event on
//! which parallel operands synchronise, and after which comes `STOP`.

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::{Definitions, Edges, Halt, Operator, Processes, Term, TermId};
use crate::event::Event;
use crate::stack::deeper;

/// Remembered steps are dropped past this many, since they can be worked out again.
const MEMORY_LIMIT: usize = 1 << 16;

/// A transition whose target is built only on demand.
#[derive(Clone, Debug)]
pub struct Step {
    pub event: Event,
    /// The event before it was hidden, or τ if it never had a name.
    pub shown: Event,
    /// The operands that take part, in order, each with the index of its own step.
    pub moves: SmallVec<[(u32, u32); 2]>,
    pub then: Then,
    /// It is a τ that stands for an acceptance or for divergence, and `chase` does not follow it.
    pub is_label: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Then {
    /// The operator stays, over the moved operands.
    Stay,
    /// Only the operand that moved is left.
    Resolve,
    Start(TermId),
}

impl Step {
    pub fn own(event: Event, next: TermId) -> Step {
        Step { event, shown: event, moves: SmallVec::new(), then: Then::Start(next), is_label: false }
    }

    pub(super) fn label(next: TermId) -> Step {
        Step { is_label: true, ..Step::own(Event::TAU, next) }
    }

    fn hidden(self) -> Step {
        Step { event: Event::TAU, ..self }
    }

    fn then(self, then: Then) -> Step {
        Step { then, ..self }
    }

    /// Nothing that an operator could react to.
    fn is_silent(&self) -> bool {
        matches!(self.event, Event::TAU | Event::FAULT)
    }
}

impl<D: Definitions> Processes<D> {
    /// The transitions of a state, in the order of its steps.
    pub fn edges(&mut self, state: TermId) -> Result<Edges, Halt> {
        Ok(self.edges_within(state, u64::MAX)?.expect("there is no limit"))
    }

    /// `None` if their targets take more than so much work.
    pub fn edges_within(&mut self, state: TermId, limit: u64) -> Result<Option<Edges>, Halt> {
        if let Some(edges) = &self.facts(state).edges {
            return Ok(Some(edges.clone()));
        }
        if self.focus.is_some() {
            return self.focused(None, |this| this.edges_within(state, limit));
        }
        let steps = self.fire(state)?;
        let before = self.terms.work();
        let mut edges = Vec::with_capacity(steps.len());
        for step in &steps {
            if self.terms.work() - before > limit {
                return Ok(None);
            }
            edges.push((step.event, self.target(state, step)?));
        }
        Ok(Some(self.facts(state).edges.insert(edges.into()).clone()))
    }

    pub fn steps(&mut self, state: TermId) -> Result<Rc<[Step]>, Halt> {
        if let Some(steps) = self.steps.get(&state) {
            return Ok(steps.clone());
        }
        let steps: Rc<[Step]> = deeper(|| self.fire(state))?.into();
        self.remembered += steps.len() + 1;
        if self.remembered > MEMORY_LIMIT.max(64 * steps.len()) {
            self.steps.clear();
            self.remembered = 0;
        }
        self.steps.insert(state, steps.clone());
        Ok(steps)
    }

    pub fn target(&mut self, state: TermId, step: &Step) -> Result<TermId, Halt> {
        if step.event == Event::TICK {
            return Ok(self.state(Operator::Stop, &[]));
        }
        let Term { operator, operands } = self.terms[state].clone();
        let mut moved = |&(position, index): &(u32, u32)| {
            let operand = operands[position as usize];
            if self.focus.is_none()
                && let Some(edges) = &self.facts(operand).edges
            {
                return Ok(edges[index as usize].1);
            }
            let steps = self.steps(operand)?;
            deeper(|| self.target(operand, &steps[index as usize]))
        };
        match step.then {
            Then::Start(next) => self.normal(next),
            Then::Resolve => moved(&step.moves[0]),
            Then::Stay => {
                let mut operands = SmallVec::<[TermId; 4]>::from_slice(&operands);
                for entry in &step.moves {
                    operands[entry.0 as usize] = moved(entry)?;
                }
                self.build(operator, &operands)
            }
        }
    }

    fn fire(&mut self, state: TermId) -> Result<Vec<Step>, Halt> {
        use Operator::*;
        self.budget.poll()?;
        let term = self.terms[state].clone();
        // Each step of a running operand, as a step of the whole that keeps the operator.
        let mut inner = Vec::new();
        for (position, operand) in term.running() {
            let lift = |(index, step): (u32, &Step)| Step {
                moves: smallvec![(position as u32, index)],
                then: Then::Stay,
                ..*step
            };
            inner.extend((0..).zip(self.steps(operand)?.iter()).map(lift));
        }
        let operands = &term.operands;
        let count = term.operands.len();
        let resolving = |step: Step| {
            if step.is_silent() || step.moves.len() > 1 { step } else { step.then(Then::Resolve) }
        };
        let interrupting = |step: Step| if step.moves[0].0 == 1 { resolving(step) } else { step };
        Ok(match term.operator {
            Stop | Mark(_) => Vec::new(),
            Call(_) => unreachable!("no call runs in a state"),
            Skip => vec![Step::own(Event::TICK, state)],
            Div => vec![Step::own(Event::TAU, state)],
            Fault(_) => vec![Step::own(Event::FAULT, state)],
            Slot(..) => self.slot_events[&state].iter().map(|&event| Step::own(event, state)).collect(),
            Run(set) => self.members(set)?.iter().map(|&event| Step::own(event, state)).collect(),
            Chaos(set) => {
                let events = self.members(set)?;
                let next = vec![state; events.len()];
                [self.terms.make(Stop, &[]), self.terms.make(Prefix(events), &next)]
                    .map(|choice| Step::own(Event::TAU, choice))
                    .into()
            }
            Prefix(ref events) => {
                events.iter().zip(operands.iter()).map(|(&event, &next)| Step::own(event, next)).collect()
            }
            Input(input, _) => {
                let listed = self.listed(input)?;
                self.fire(listed)?
            }
            Internal => operands.iter().map(|&next| Step::own(Event::TAU, next)).collect(),
            External => inner.into_iter().map(resolving).collect(),
            Slide => inner.into_iter().map(resolving).chain([Step::own(Event::TAU, operands[1])]).collect(),
            Interrupt => inner.into_iter().map(interrupting).collect(),
            SynchronisingExternal(set) | SynchronisingInterrupt(set) => {
                let (alone, joint) = self.split(inner, |this, step| this.contains(set, step.event))?;
                let alone = alone.into_iter().map(|step| {
                    if term.operator == SynchronisingExternal(set) {
                        resolving(step)
                    } else {
                        interrupting(step)
                    }
                });
                alone.chain(self.synchronise(joint, |_, _| Ok(count))?).collect()
            }
            Sequence => {
                let next = |step: Step| {
                    if step.event == Event::TICK {
                        Step { shown: Event::TAU, ..step }.hidden().then(Then::Start(operands[1]))
                    } else {
                        step
                    }
                };
                inner.into_iter().map(next).collect()
            }
            Throw(set) => {
                let (others, thrown) = self.split(inner, |this, step| this.contains(set, step.event))?;
                others
                    .into_iter()
                    .chain(thrown.into_iter().map(|step| step.then(Then::Start(operands[1]))))
                    .collect()
            }
            Interleave | Shared(_) => {
                let is_joint = |this: &mut Self, step: &Step| match term.operator {
                    Shared(set) if step.event.is_named() => this.contains(set, step.event),
                    _ => Ok(step.event == Event::TICK),
                };
                let (alone, joint) = self.split(inner, is_joint)?;
                [alone, self.synchronise(joint, |_, _| Ok(count))?].concat()
            }
            Alphabetised(alphabets) => {
                let sets = self.terms[alphabets].clone();
                let (visible, silent) = self.split(inner, |_, step| Ok(step.is_silent()))?;
                let (_, allowed) = self.split(visible, |this, step| {
                    Ok(step.event == Event::TICK
                        || this.contains(sets[step.moves[0].0 as usize], step.event)?)
                })?;
                let needed = |this: &mut Self, event| {
                    if event == Event::TICK { Ok(count) } else { this.owner_count(alphabets, event) }
                };
                [silent, self.synchronise(allowed, needed)?].concat()
            }
            Linked(links) => {
                let links = self.terms[links].clone();
                // A linked step goes by the name of its left end.
                let left_end = |step: &Step| {
                    links
                        .iter()
                        .find(|link| step.event == if step.moves[0].0 == 0 { link.0 } else { link.1 })
                        .map(|link| link.0)
                };
                let (alone, joint) =
                    self.split(inner, |_, step| Ok(step.event == Event::TICK || left_end(step).is_some()))?;
                let joint = joint
                    .into_iter()
                    .map(|step| Step { event: left_end(&step).unwrap_or(step.event), ..step })
                    .collect();
                let joint = self.synchronise(joint, |_, _| Ok(2))?;
                alone
                    .into_iter()
                    .chain(
                        joint
                            .into_iter()
                            .map(|step| if step.event == Event::TICK { step } else { step.hidden() }),
                    )
                    .collect()
            }
            Hide(set) | Project(set) => {
                let hides = term.operator == Hide(set);
                let each = |step: Step| {
                    Ok(if step.event.is_named() && self.contains(set, step.event)? == hides {
                        step.hidden()
                    } else {
                        step
                    })
                };
                inner.into_iter().map(each).collect::<Result<_, Halt>>()?
            }
            Rename(relation) => {
                let mut steps = Vec::new();
                for step in inner {
                    let before = steps.len();
                    steps.extend(self.terms.images(relation, step.event).map(|event| Step {
                        event,
                        shown: event,
                        ..step.clone()
                    }));
                    steps.extend((steps.len() == before).then_some(step));
                }
                steps
            }
            Prioritise(priority) => {
                let offered: FxHashSet<Event> = inner.iter().map(|step| step.event).collect();
                let is_blocked = |this: &mut Self, step: &Step| {
                    offered.iter().try_fold(false, |blocked, &upper| {
                        Ok(blocked || this.outranks(priority, upper, step.event)?)
                    })
                };
                self.split(inner, is_blocked)?.0
            }
            Compress(_) | Chase => inner,
            Labelled { is_normal } => self.fire_labelled(state, is_normal)?,
            Deter => self.one_of_each(operands[0], inner)?,
            TraceWatchdog(alphabet, bark) | FailureWatchdog(alphabet, bark) => {
                self.watch(state, alphabet, bark)?
            }
        })
    }

    /// The steps that fail the test, and those that pass.
    fn split(
        &mut self,
        steps: Vec<Step>,
        mut test: impl FnMut(&mut Self, &Step) -> Result<bool, Halt>,
    ) -> Result<(Vec<Step>, Vec<Step>), Halt> {
        let mut sides = (Vec::new(), Vec::new());
        for step in steps {
            if test(self, &step)? { &mut sides.1 } else { &mut sides.0 }.push(step);
        }
        Ok(sides)
    }

    /// Joins one step from each operand that offers an event, if as many do as it needs.
    fn synchronise(
        &mut self,
        steps: Vec<Step>,
        needed: impl Fn(&mut Self, Event) -> Result<usize, Halt>,
    ) -> Result<Vec<Step>, Halt> {
        let mut by_event: IndexMap<Event, SmallVec<[(u32, u32); 4]>, FxBuildHasher> = IndexMap::default();
        for step in &steps {
            by_event.entry(step.event).or_default().push(step.moves[0]);
        }
        let mut joint = Vec::new();
        for (event, moves) in by_event {
            let by_operand = || moves.chunk_by(|a, b| a.0 == b.0);
            if by_operand().count() != needed(self, event)? {
                continue;
            }
            let combinations =
                by_operand().fold(1, |count: usize, choices| count.saturating_mul(choices.len()));
            self.budget.reserve(combinations.saturating_mul(size_of::<Step>()))?;
            for mut number in 0..combinations {
                self.budget.poll()?;
                let pick = |choices: &[(u32, u32)]| {
                    let chosen = choices[number % choices.len()];
                    number /= choices.len();
                    chosen
                };
                joint.push(Step {
                    event,
                    shown: event,
                    moves: by_operand().map(pick).collect(),
                    then: Then::Stay,
                    is_label: false,
                });
            }
        }
        Ok(joint)
    }
}
