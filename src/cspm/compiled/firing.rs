//! The firing rules of `process::firing`, on compiled states.

use std::time::Instant;

use smallvec::SmallVec;

use super::code::Entry;
use super::enter::Operands;
use super::word::{Header, Kind, Word};
use super::{Draft, Worker};
use crate::budget::Spent;
use crate::cspm::meter::{EXACT, PERIOD, Tally};
use crate::process::{EventSetId, RelationId, TermId};

#[derive(Clone, Copy)]
pub struct Step {
    pub event: Word,
    pub target: Draft,
}

/// Which steps of a state are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    Everything,
    /// All but those of wide inputs, which are only noted.
    Narrow,
    /// Those that its wide inputs make of this event.
    Answers(Word),
    /// None: the question is only whether it has an error.
    Nothing,
}

impl Listing {
    pub(super) fn has_own_steps(self) -> bool {
        matches!(self, Listing::Everything | Listing::Narrow)
    }
}

/// A step of the operand in some position.
type Move = (usize, Step);

impl Worker<'_> {
    /// Replaces [`Worker::steps`] and [`Worker::inputs`] by those of a state.
    #[inline]
    pub fn expand(&mut self, header: Header, items: &[Word], listing: Listing) -> Result<(), Spent> {
        self.clear();
        self.count_expansion();
        let is_sampled = self.expansions <= EXACT || self.expansions.is_multiple_of(PERIOD.into());
        let outcome = if is_sampled {
            self.fire_timed(header, items, listing)
        } else {
            self.fire(header, items, listing)
        };
        outcome.or_else(|| self.interpret(header, items, listing)).ok_or_else(|| self.cause())
    }

    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.steps.clear();
        self.inputs.clear();
        self.drafts.clear();
        self.stack.clear();
    }

    #[inline(always)]
    pub fn count_expansion(&mut self) {
        self.expansions += 1;
    }

    /// Whether the profile can do without the next state, given that it wants the first `warm_up`.
    #[inline(always)]
    pub fn may_go_unmeasured(&self, warm_up: u64) -> bool {
        self.expansions >= warm_up && !(self.expansions + 1).is_multiple_of(PERIOD.into())
    }

    #[cold]
    fn fire_timed(&mut self, header: Header, items: &[Word], listing: Listing) -> Option<()> {
        let weight = if self.expansions <= EXACT { 1 } else { PERIOD };
        let started = Instant::now();
        self.meter.unmeasured = weight - 1;
        self.is_metered = true;
        let outcome = self.fire(header, items, listing);
        self.is_metered = false;
        let count = if listing.has_own_steps() { weight.into() } else { 0 };
        self.meter
            .components
            .entry(self.component)
            .or_default()
            .add(Tally { count, time: started.elapsed() * weight });
        self.note_growth(header, items);
        outcome
    }

    #[inline(always)]
    pub(super) fn metered<T>(&mut self, entry: Entry, work: impl FnOnce(&mut Self) -> T) -> T {
        let caller = self.is_metered.then(|| self.meter.enter(entry));
        let result = work(self);
        if let Some(caller) = caller {
            self.meter.leave(caller);
        }
        result
    }

    /// Leaves the whole state to the plain rules.
    #[cold]
    fn interpret(&mut self, header: Header, items: &[Word], listing: Listing) -> Option<()> {
        self.steps.clear();
        self.inputs.clear();
        self.is_failing = false;
        let draft = self.draft(header, items);
        let state = self.intern(draft)?;
        let term = self.term_of(state)?;
        self.fire_term(term)?;
        if let Listing::Answers(event) = listing {
            // An error that only this event shows comes after it.
            self.steps.retain(|step| step.event == event || step.event == Word::FAULT);
            for step in &mut self.steps {
                step.event = event;
            }
        }
        Some(())
    }

    pub(super) fn fire_word(&mut self, state: Word, listing: Listing) -> Option<()> {
        let node = self.node(state);
        self.nested(|this| this.fire(node.header, node.items, listing))
    }

    #[inline]
    fn fire(&mut self, header: Header, items: &[Word], listing: Listing) -> Option<()> {
        match header.kind() {
            Kind::Choice | Kind::Internal => {
                self.metered(Entry(header.detail()), |this| this.fire_choice(header, items, listing))?
            }
            Kind::Stop => {}
            Kind::Skip | Kind::Term | Kind::Delay if !listing.has_own_steps() => {}
            Kind::Skip => self.terminate(),
            Kind::Term => self.fire_term(TermId(header.detail()))?,
            Kind::Delay => {
                let target = match items[1].as_int()? {
                    1 => self.started(items[2])?,
                    tocks => self.draft(header, &[items[0], Word::int(tocks - 1)?, items[2]]),
                };
                self.steps.push(Step { event: items[0], target });
            }
            _ => self.fire_operator(header, items, listing)?,
        }
        Some(())
    }

    pub(super) fn terminate(&mut self) {
        let target = self.draft(Header::STOP, &[]);
        self.steps.push(Step { event: Word::TICK, target });
    }

    fn fire_term(&mut self, term: TermId) -> Option<()> {
        for number in self.edges_of(term)? {
            let [event, target] = self.continuation(number);
            let node = self.node(target);
            let target = self.draft(node.header, node.items);
            self.steps.push(Step { event, target });
        }
        Some(())
    }

    fn fire_operator(&mut self, header: Header, operands: &[Word], listing: Listing) -> Option<()> {
        let kind = header.kind();
        let set = EventSetId(header.detail());
        // An input can go unlisted only if the operator treats all its values alike, and lets them by.
        let ignores_inputs = match kind {
            Kind::External | Kind::Interleave | Kind::Sequence | Kind::Slide | Kind::Interrupt => true,
            Kind::Project | Kind::Rename => false,
            _ => self.has_no_fields(set)?,
        };
        let inner = match listing {
            _ if ignores_inputs => listing,
            Listing::Answers(_) => return Some(()),
            _ => Listing::Everything,
        };
        let first = self.steps.len();
        let mut moves = SmallVec::<[Move; 16]>::new();
        for (position, &operand) in operands.iter().enumerate().filter(|entry| kind.runs(entry.0)) {
            self.fire_word(operand, inner)?;
            moves.extend(self.steps.drain(first..).map(|step| (position, step)));
        }
        let mut joint = Vec::new();
        for (position, Step { event, target }) in moves {
            if event == Word::FAULT {
                return None;
            }
            let has_set = !matches!(
                kind,
                Kind::External
                    | Kind::Interleave
                    | Kind::Sequence
                    | Kind::Slide
                    | Kind::Interrupt
                    | Kind::Rename
            );
            let is_in_set = has_set && event.is_named() && self.contains(set, event)?;
            let resolves = event != Word::TAU
                && match kind {
                    Kind::External | Kind::Slide | Kind::SynchronisingExternal => true,
                    Kind::Interrupt | Kind::SynchronisingInterrupt => position == 1,
                    _ => false,
                };
            let step = match kind {
                Kind::Interleave | Kind::Shared if event == Word::TICK => None,
                Kind::Shared | Kind::SynchronisingExternal | Kind::SynchronisingInterrupt if is_in_set => {
                    None
                }
                Kind::Sequence if event == Word::TICK => {
                    Some(Step { event: Word::TAU, target: self.started(operands[1])? })
                }
                Kind::Throw if is_in_set => Some(Step { event, target: self.started(operands[1])? }),
                _ if resolves || event == Word::TICK => Some(Step { event, target }),
                _ => {
                    let is_hidden =
                        event.is_named() && kind == if is_in_set { Kind::Hide } else { Kind::Project };
                    let target = self.moved(header, operands, &[(position, Step { event, target })])?;
                    Some(Step { event: if is_hidden { Word::TAU } else { event }, target })
                }
            };
            match step {
                Some(step) if kind == Kind::Rename && event.is_named() => {
                    for number in self.images(RelationId(header.detail()), event)? {
                        self.steps.push(Step { event: self.continuation(number)[0], target: step.target });
                    }
                }
                Some(step) => self.steps.push(step),
                None => joint.push((position, Step { event, target })),
            }
        }
        joint.sort_by_key(|(position, step)| (step.event, *position));
        for moves in joint.chunk_by(|one, other| one.1.event == other.1.event) {
            self.synchronise(header, operands, moves)?;
        }
        if kind == Kind::Slide && listing.has_own_steps() {
            let target = self.started(operands[1])?;
            self.steps.push(Step { event: Word::TAU, target });
        }
        Some(())
    }

    fn moved(&mut self, operator: Header, operands: &[Word], moves: &[Move]) -> Option<Draft> {
        let mut operands = Operands::from_slice(operands);
        for (position, step) in moves {
            operands[*position] = self.intern(step.target)?;
        }
        self.build(operator, &operands)
    }

    /// Each way to take one move from every operand. All the moves have the same event.
    fn synchronise(&mut self, operator: Header, operands: &[Word], moves: &[Move]) -> Option<()> {
        let by_operand = || moves.chunk_by(|one, other| one.0 == other.0);
        let event = moves[0].1.event;
        if by_operand().count() < operands.len() {
            return Some(());
        }
        if event == Word::TICK {
            self.terminate();
            return Some(());
        }
        let combinations =
            by_operand().try_fold(1, |count: usize, choices| count.checked_mul(choices.len()))?;
        for mut number in 0..combinations {
            self.poll()?;
            let mut chosen = SmallVec::<[Move; 4]>::new();
            for choices in by_operand() {
                chosen.push(choices[number % choices.len()]);
                number /= choices.len();
            }
            let target = self.moved(operator, operands, &chosen)?;
            self.steps.push(Step { event, target });
        }
        Some(())
    }
}
