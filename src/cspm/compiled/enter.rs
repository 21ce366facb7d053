//! From processes to states: calls are unfolded as far as a choice, and the laws of `process::normal` applied.

use smallvec::SmallVec;

use super::code::{Entry, Operand, Process, Successor};
use super::evaluate::Frame;
use super::firing::Listing;
use super::word::{Header, Kind, Sort, Word};
use super::{Draft, Worker};
use crate::budget::Spent;
use crate::process::TermId;
use crate::stack::deeper;

/// Past this many calls and operators without an event, the interpreter looks for unguarded recursion.
const NESTING_LIMIT: u32 = 5000;

pub type Operands = SmallVec<[Word; 8]>;

impl<'r> Worker<'r> {
    /// The state that stands for one of the interpreter's.
    pub fn start(&mut self, term: TermId) -> Result<Word, Spent> {
        let state = self.import(term).and_then(|process| self.started(process));
        state.and_then(|state| self.intern(state)).ok_or_else(|| self.cause())
    }

    pub(super) fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.nesting == NESTING_LIMIT {
            return self.fail();
        }
        self.poll()?;
        self.nesting += 1;
        let result = deeper(|| work(self));
        self.nesting -= 1;
        result
    }

    /// The state after an event. An error in it belongs to that state, not to the one before.
    #[inline(always)]
    pub(super) fn successor(&mut self, successor: &'r Successor, frame: Frame) -> Option<Draft> {
        let height = self.stack.len();
        self.enter(&successor.process, frame).or_else(|| {
            self.stack.truncate(height);
            self.is_failing = false;
            let process = self.ask_process(&successor.question, frame)?;
            self.started(process)
        })
    }

    /// The same for a process that is a value.
    pub(super) fn started(&mut self, process: Word) -> Option<Draft> {
        let height = self.stack.len();
        self.enter_word(process).or_else(|| {
            self.stack.truncate(height);
            self.is_failing = false;
            let term = self.term_of(process)?;
            Some(self.draft(Header::new(Kind::Term, term.0, 0), &[]))
        })
    }

    #[inline(always)]
    fn enter(&mut self, process: &'r Process, frame: Frame) -> Option<Draft> {
        let Process::State(header, items) = process else { return self.enter_further(process, frame) };
        let start = self.drafts.len();
        for item in items {
            let word = self.value(item, frame)?;
            self.drafts.push(word);
        }
        Some(Draft { header: *header, start })
    }

    fn enter_further(&mut self, process: &'r Process, frame: Frame) -> Option<Draft> {
        match process {
            Process::State(..) => unreachable!("it is a state already"),
            Process::If(parts) => {
                let (condition, yes, no) = &**parts;
                let branch = if self.holds(condition, frame)? { yes } else { no };
                self.enter(branch, frame)
            }
            Process::Let(slots, body) => {
                self.unset(slots, frame);
                self.enter(body, frame)
            }
            Process::Call(entry, inputs) => {
                let callee = Frame(self.stack.len());
                self.push_values(inputs, frame)?;
                self.unfold(*entry, callee)
            }
            Process::Value(code) => {
                let process = self.value(code, frame)?;
                self.enter_word(process)
            }
            Process::Operator(operator, written) => {
                let header = match operator {
                    Ok(header) => *header,
                    Err(question) => self.ask_operator(question, frame)?,
                };
                let mut operands = Operands::new();
                for operand in written {
                    operands.push(match operand {
                        Operand::Running(process) => self.operand(process, frame)?,
                        Operand::Waiting(code) => self.value(code, frame)?,
                    });
                }
                self.build(header, &operands)
            }
            Process::Replicated(kind, statements, body, question) => {
                let mut operands = Operands::new();
                self.solve(statements, frame, true, &mut |this| {
                    operands.push(this.operand(body, frame)?);
                    Some(())
                })?;
                if operands.is_empty() {
                    let process = self.ask_term(question, frame)?;
                    return self.enter_word(process);
                }
                self.build(Header::new(*kind, 0, 0), &operands)
            }
            Process::Interpret(question) => {
                let process = self.ask_term(question, frame)?;
                self.enter_word(process)
            }
        }
    }

    /// An error in an operand spoils the whole definition that it is written in, so it has to be seen now.
    fn operand(&mut self, process: &'r Process, frame: Frame) -> Option<Word> {
        let draft = self.enter(process, frame)?;
        let state = self.intern(draft)?;
        if matches!(draft.header.kind(), Kind::Choice | Kind::Internal) {
            let steps = self.steps.len();
            let outcome = self.fire_word(state, Listing::Nothing);
            self.steps.truncate(steps);
            outcome?;
        }
        Some(state)
    }

    fn unfold(&mut self, entry: Entry, frame: Frame) -> Option<Draft> {
        let body = self.select(self.process(entry), frame)?;
        let state = self.nested(|this| this.enter(body, frame));
        self.stack.truncate(frame.0);
        state
    }

    fn enter_word(&mut self, process: Word) -> Option<Draft> {
        if process.sort() != Sort::Process {
            let term = self.unfold_foreign(process)?;
            return self.nested(|this| this.enter_word(term));
        }
        let node = self.node(process);
        let kind = node.header.kind();
        if kind == Kind::Call {
            let frame = Frame(self.stack.len());
            self.stack.extend_from_slice(node.items);
            return self.unfold(Entry(node.header.detail()), frame);
        }
        if !kind.is_operator() {
            return Some(self.draft(node.header, node.items));
        }
        let mut operands = Operands::from_slice(node.items);
        for (position, operand) in operands.iter_mut().enumerate() {
            if kind.runs(position) {
                let state = self.nested(|this| this.enter_word(*operand))?;
                *operand = self.intern(state)?;
            }
        }
        self.build(node.header, &operands)
    }

    fn copy(&mut self, state: Word) -> Draft {
        let node = self.node(state);
        self.draft(node.header, node.items)
    }

    /// The state with this operator, whose running operands are states already.
    pub(super) fn build(&mut self, operator: Header, operands: &[Word]) -> Option<Draft> {
        let mut kept = Operands::new();
        match operator.kind() {
            Kind::Interleave | Kind::Shared | Kind::Hide | Kind::Project | Kind::Rename
                if operands.iter().all(|&operand| self.node(operand).header == Header::STOP) =>
            {
                return Some(self.draft(Header::STOP, &[]));
            }
            Kind::External => {
                for operand in operands {
                    self.add_branches(*operand, &mut kept);
                }
                if kept.is_empty() {
                    return Some(self.draft(Header::STOP, &[]));
                }
            }
            Kind::Interleave => {
                kept.extend(
                    operands.iter().copied().filter(|&state| self.node(state).header != Header::SKIP),
                );
                match kept[..] {
                    [] => return Some(self.draft(Header::SKIP, &[])),
                    [only]
                        if self.runtime.keeps_networks
                            && self.node(only).header.kind() != Kind::Interleave =>
                    {
                        kept = operands.into();
                    }
                    _ => {}
                }
            }
            Kind::Hide => kept.push(self.without(operator.with_length(1), operands[0])?),
            _ => return Some(self.draft(operator.with_length(operands.len()), operands)),
        }
        Some(match kept[..] {
            [only] if operator.kind() != Kind::Hide => self.copy(only),
            _ => self.draft(operator.with_length(kept.len()), &kept),
        })
    }

    fn add_branches(&self, state: Word, branches: &mut Operands) {
        let node = self.node(state);
        match node.header.kind() {
            Kind::Stop => {}
            Kind::External => {
                for &branch in node.items {
                    self.add_branches(branch, branches);
                }
            }
            Kind::Choice | Kind::Delay | Kind::Skip if branches.contains(&state) => {}
            _ => branches.push(state),
        }
    }

    /// Takes a repeat of `hiding` out of the run of hidings at the top of a state.
    fn without(&mut self, hiding: Header, state: Word) -> Option<Word> {
        let node = self.node(state);
        if node.header == hiding {
            return Some(node.items[0]);
        }
        if node.header.kind() != Kind::Hide {
            return Some(state);
        }
        let inner = self.nested(|this| this.without(hiding, node.items[0]))?;
        let draft = self.draft(node.header, &[inner]);
        self.intern(draft)
    }
}
