//! Compiled expressions to words.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::code::{Clause, ClauseIndex, Code, Compound, Entry, Items, Operation, Slot, Statement, Unit};
use super::store::{Node, mix};
use super::word::{Header, Kind, Sort, Word};
use super::{CACHE_SIZE, Worker};
use crate::cspm::builtin::Builtin;
use crate::cspm::program::{Binary, Collection, ExprId, Unary};
use crate::stack::deeper;

// Eager evaluation may run into work that the interpreter would never start. Past these limits, it takes over.
const DEPTH_LIMIT: u32 = 2000;
const FUEL: u64 = 3_000_000;
/// The interpreter keeps a longer range symbolic.
const RANGE_LIMIT: i64 = 4096;
/// An expression that has run out of fuel this often is not tried again.
const ATTEMPTS: u32 = 4;

/// Where the slots of a unit start on the stack.
#[derive(Clone, Copy)]
pub struct Frame(pub usize);

#[inline(always)]
fn arithmetic(operator: Binary, left: i64, right: i64) -> Option<Word> {
    let result = match operator {
        Binary::Add => left + right,
        Binary::Subtract => left - right,
        Binary::Multiply => left.checked_mul(right)?,
        _ if right == 0 => return None,
        // Narrow division is several times faster.
        Binary::Divide if (left | right) >> 32 == 0 => (left as u32 / right as u32).into(),
        Binary::Modulo if (left | right) >> 32 == 0 => (left as u32 % right as u32).into(),
        _ => {
            let quotient = left / right - i64::from(left % right != 0 && (left < 0) != (right < 0));
            if operator == Binary::Divide { quotient } else { left - quotient * right }
        }
    };
    Word::int(result)
}

impl<'r> Worker<'r> {
    #[inline(always)]
    pub(super) fn slot(&mut self, frame: Frame, slot: Slot) -> &mut Word {
        &mut self.stack[frame.0 + slot.index()]
    }

    #[inline(always)]
    pub(super) fn value(&mut self, code: &'r Code, frame: Frame) -> Option<Word> {
        // Tests in a row, since a jump through a table is mispredicted more often.
        if let Code::Slot(slot) = code {
            return Some(*self.slot(frame, *slot));
        }
        if let Code::Compound(compound) = code {
            return self.compound(compound, frame);
        }
        match code {
            Code::Closed(expr) => match Word(self.runtime.constants[expr.index()].load(Acquire)) {
                Word::UNSET => self.closed(*expr),
                known => Some(known),
            },
            Code::Constant(word) => Some(*word),
            Code::Slot(_) | Code::Compound(_) => unreachable!("these were dealt with"),
        }
    }

    #[inline(always)]
    pub(super) fn holds(&mut self, condition: &'r Code, frame: Frame) -> Option<bool> {
        self.value(condition, frame)?.as_bool()
    }

    #[inline(always)]
    fn int(&mut self, code: &'r Code, frame: Frame) -> Option<i64> {
        self.value(code, frame)?.as_int()
    }

    #[inline(always)]
    fn data(&mut self, code: &'r Code, frame: Frame) -> Option<Word> {
        self.value(code, frame).filter(|word| word.is_data())
    }

    #[cold]
    fn closed(&mut self, expr: ExprId) -> Option<Word> {
        let word = self.ask_closed(expr)?;
        self.runtime.constants[expr.index()].store(word.0, Release);
        Some(word)
    }

    /// The commonest operations, in a function small enough to be cheap to call.
    #[inline(never)]
    fn compound(&mut self, compound: &'r Compound, frame: Frame) -> Option<Word> {
        let result = match &compound.operation {
            Operation::Arithmetic(operator, left, right) => self.calculate(*operator, left, right, frame),
            Operation::Compare(operator, left, right) => self.compare(*operator, left, right, frame),
            Operation::Singleton(member) => {
                self.value(member, frame).and_then(|member| self.singleton(member))
            }
            Operation::WithMember(builtin, set, member) => self.with_member(*builtin, set, member, frame),
            Operation::Builtin2(builtin, left, right) => match self.value(left, frame) {
                Some(left) => self.value(right, frame).and_then(|right| self.binary(*builtin, left, right)),
                _ => None,
            },
            _ => return self.rarer(compound, frame),
        };
        result.or_else(|| self.recover(compound, frame))
    }

    #[inline(never)]
    fn rarer(&mut self, compound: &'r Compound, frame: Frame) -> Option<Word> {
        let height = self.stack.len();
        self.operate(compound, frame).or_else(|| {
            self.stack.truncate(height);
            self.recover(compound, frame)
        })
    }

    /// A failure deep in a recursion is put to the interpreter once, from outside, and not at every level.
    /// Without fuel, this part may be just as costly there, and only the whole expression may not need it.
    #[cold]
    fn recover(&mut self, compound: &'r Compound, frame: Frame) -> Option<Word> {
        if self.fuel == 0 || self.is_failing && self.depth > 0 {
            return None;
        }
        self.is_failing = false;
        self.ask_value(&compound.question, frame)
    }

    fn attempt(&mut self, code: &'r Code, exhaustions: &AtomicU32, frame: Frame) -> Option<Word> {
        if exhaustions.load(Relaxed) >= ATTEMPTS {
            return None;
        }
        self.fuelled(|this| {
            let result = this.value(code, frame);
            if this.fuel == 0 {
                exhaustions.fetch_add(1, Relaxed);
            }
            result
        })
    }

    #[inline(always)]
    pub(super) fn fuelled(&mut self, work: impl FnOnce(&mut Self) -> Option<Word>) -> Option<Word> {
        self.fuel = FUEL;
        let result = work(self);
        self.fuel = u64::MAX;
        result
    }

    fn exhaust<T>(&mut self) -> Option<T> {
        self.fuel = 0;
        None
    }

    #[inline(always)]
    fn with_member(
        &mut self,
        builtin: Builtin,
        set: &'r Code,
        member: &'r Code,
        frame: Frame,
    ) -> Option<Word> {
        let set = self.value(set, frame)?;
        let member = self.value(member, frame)?;
        let singleton = self.singleton(member)?;
        self.combine(builtin, set, singleton)
    }

    #[inline(always)]
    fn calculate(&mut self, operator: Binary, left: &'r Code, right: &'r Code, frame: Frame) -> Option<Word> {
        arithmetic(operator, self.int(left, frame)?, self.int(right, frame)?)
    }

    #[inline(always)]
    fn compare(&mut self, operator: Binary, left: &'r Code, right: &'r Code, frame: Frame) -> Option<Word> {
        let left = self.data(left, frame)?;
        let right = self.data(right, frame)?;
        Some(Word::bool(match operator {
            Binary::Equal => left == right,
            Binary::NotEqual => left != right,
            Binary::Less => left != right && self.is_at_most(left, right)?,
            Binary::Greater => left != right && self.is_at_most(right, left)?,
            Binary::LessOrEqual => self.is_at_most(left, right)?,
            _ => self.is_at_most(right, left)?,
        }))
    }

    #[inline(always)]
    fn operate(&mut self, compound: &'r Compound, frame: Frame) -> Option<Word> {
        let start = self.stack.len();
        match &compound.operation {
            Operation::And(left, right) => {
                Some(Word::bool(self.holds(left, frame)? && self.holds(right, frame)?))
            }
            Operation::Or(left, right) => {
                Some(Word::bool(self.holds(left, frame)? || self.holds(right, frame)?))
            }
            Operation::Unary(Unary::Not, operand) => Some(Word::bool(!self.holds(operand, frame)?)),
            Operation::Unary(Unary::Negate, operand) => Word::int(-self.int(operand, frame)?),
            Operation::Unary(Unary::Length, operand) => {
                let sequence = self.value(operand, frame)?;
                Some(Word::count(self.sequence(sequence)?.len()))
            }
            Operation::If(condition, yes, no) => {
                let branch = if self.holds(condition, frame)? { yes } else { no };
                self.value(branch, frame)
            }
            Operation::Let(slots, body) => {
                self.unset(slots, frame);
                self.value(body, frame)
            }
            Operation::Lazy(slot, _) | Operation::Shared(slot, _)
                if *self.slot(frame, *slot) != Word::UNSET =>
            {
                Some(*self.slot(frame, *slot))
            }
            Operation::Lazy(slot, definition) => {
                let word = self.value(definition, frame)?;
                *self.slot(frame, *slot) = word;
                Some(word)
            }
            Operation::Shared(slot, definition) => {
                let word = self.shared(compound, definition, frame)?;
                *self.slot(frame, *slot) = word;
                Some(word)
            }
            Operation::Select(whole, pattern, slot) => {
                let whole = self.value(whole, frame)?;
                self.matches(pattern, whole, frame)?.then(|| *self.slot(frame, *slot))
            }
            Operation::Dot(first, pieces) => {
                let mut word = self.value(first, frame)?;
                for piece in pieces {
                    let piece = self.value(piece, frame)?;
                    word = self.dot(word, piece)?;
                }
                Some(word)
            }
            Operation::Tuple(members) => {
                self.push_data(members, frame)?;
                self.pop_node(Header::new(Kind::Tuple, 0, members.len()), start)
            }
            Operation::Collection(collection, items, statements) => {
                let solved = self.solve(statements, frame, false, &mut |this| this.push_items(items, frame));
                match collection {
                    Collection::Set => solved.and_then(|()| self.pop_set(start)),
                    // It may be very long, or have an error in an item that nobody needs.
                    Collection::Seq if !statements.is_empty() || matches!(items, Items::Range(..)) => {
                        solved.and_then(|()| self.pop_sequence(start)).or_else(|| self.exhaust())
                    }
                    Collection::Seq => solved.and_then(|()| self.pop_sequence(start)),
                }
            }
            Operation::Within(member, from, to) => {
                let member = self.int(member, frame)?;
                Some(Word::bool((self.int(from, frame)?..=self.int(to, frame)?).contains(&member)))
            }
            Operation::SequenceOfOne(item) => {
                let item = self.data(item, frame)?;
                self.sequence_of_one(item)
            }
            Operation::Map(entries) => {
                self.push_data(entries, frame)?;
                self.pop_map(start)
            }
            Operation::Append(left, right) => {
                let left = self.value(left, frame)?;
                let right = self.value(right, frame)?;
                self.append(left, right)
            }
            Operation::Builtin1(builtin, argument) => {
                let argument = self.value(argument, frame)?;
                self.unary(*builtin, argument)
            }
            Operation::MapUpdate(map, key, value) => {
                let map = self.value(map, frame)?;
                let key = self.data(key, frame)?;
                let value = self.data(value, frame)?;
                self.updated(map, key, value)
            }
            Operation::Call(entry, inputs) => {
                self.push_values(inputs, frame)?;
                self.call(*entry, Frame(start))
            }
            Operation::Suspend(header, inputs) => {
                self.push_values(inputs, frame)?;
                self.pop_node(*header, start)
            }
            Operation::Apply(function, arguments) => {
                let function = self.value(function, frame).filter(|word| word.sort() == Sort::Process)?;
                let Node { header, items } = self.node(function);
                self.stack.extend_from_slice(items);
                self.push_values(arguments, frame)?;
                let entry = Entry(header.detail());
                if self.function(entry).names_process {
                    self.pop_node(Header::new(Kind::Call, entry.0, self.stack.len() - start), start)
                } else {
                    self.call(entry, Frame(start))
                }
            }
            Operation::Attempt(code, exhaustions) => self.attempt(code, exhaustions, frame),
            Operation::Endless => self.exhaust(),
            Operation::Interpret => None,
            Operation::Arithmetic(..)
            | Operation::Compare(..)
            | Operation::Singleton(_)
            | Operation::WithMember(..)
            | Operation::Builtin2(..) => {
                unreachable!("these are the commonest")
            }
        }
    }

    pub(super) fn unset(&mut self, slots: &[Slot], frame: Frame) {
        for &slot in slots {
            *self.slot(frame, slot) = Word::UNSET;
        }
    }

    fn shared(&mut self, compound: &'r Compound, definition: &'r Code, frame: Frame) -> Option<Word> {
        let start = self.stack.len();
        for &(_, slot) in &compound.question.variables {
            let word = *self.slot(frame, slot);
            self.stack.push(word);
        }
        let variables = match self.stack[start..] {
            [only] => [only, only],
            [first, second] => [first, second],
            _ => [self.pop_node(Header::new(Kind::Tuple, 0, self.stack.len() - start), start)?; 2],
        };
        self.stack.truncate(start);
        let operation = Word::new(Sort::Foreign, compound.question.expr.0.into());
        self.cached(operation, variables[0], variables[1], |this| this.value(definition, frame))
    }

    /// The result of `work`, which depends only on the three words. The first is never zero.
    #[inline(always)]
    pub(super) fn cached(
        &mut self,
        operation: Word,
        left: Word,
        right: Word,
        work: impl FnOnce(&mut Self) -> Option<Word>,
    ) -> Option<Word> {
        let position = mix(operation.0 ^ left.0.rotate_left(29), right.0) as usize % CACHE_SIZE;
        let [known_operation, known_left, known_right, known] = self.recent_results[position];
        if (known_operation == operation) & (known_left == left) & (known_right == right) {
            return Some(known);
        }
        let result = work(self)?;
        self.recent_results[position] = [operation, left, right, result];
        Some(result)
    }

    #[inline(always)]
    pub(super) fn push_values(&mut self, codes: &'r [Code], frame: Frame) -> Option<()> {
        for code in codes {
            let word = self.value(code, frame)?;
            self.stack.push(word);
        }
        Some(())
    }

    fn push_data(&mut self, codes: &'r [Code], frame: Frame) -> Option<()> {
        for code in codes {
            let word = self.data(code, frame)?;
            self.stack.push(word);
        }
        Some(())
    }

    fn push_items(&mut self, items: &'r Items, frame: Frame) -> Option<()> {
        match items {
            Items::Listed(members) => self.push_data(members, frame)?,
            Items::Range(from, to) => {
                let range = self.range(from, to, frame)?;
                if range.end - range.start > RANGE_LIMIT {
                    return self.exhaust();
                }
                self.fuel = self.fuel.saturating_sub(range.clone().count() as u64);
                self.stack.extend(range.filter_map(Word::int));
            }
        }
        Some(())
    }

    fn range(&mut self, from: &'r Code, to: &'r Code, frame: Frame) -> Option<std::ops::Range<i64>> {
        let from = self.int(from, frame)?;
        let to = self.int(to, frame)?;
        Some(from..to + 1)
    }

    /// The body of the first clause that matches the inputs, which start the frame and end the stack.
    #[inline(always)]
    pub(super) fn select<Body>(&mut self, unit: &'r Unit<Body>, frame: Frame) -> Option<&'r Body> {
        while self.stack.len() < frame.0 + unit.frame {
            self.stack.push(Word::UNSET);
        }
        if let Some(index) = &unit.index {
            return self.select_by_index(unit, index, frame);
        }
        for clause in &unit.clauses {
            if self.fits(clause, frame)? {
                return Some(&clause.body);
            }
        }
        None
    }

    #[inline(never)]
    fn select_by_index<Body>(
        &mut self,
        unit: &'r Unit<Body>,
        index: &ClauseIndex,
        frame: Frame,
    ) -> Option<&'r Body> {
        let input = Some(*self.slot(frame, index.slot)).filter(|input| input.is_data())?;
        let constant = if index.is_by_tag {
            self.tag_of(self.items_of(input, Kind::Dot).map_or(input, |pieces| pieces[0]))
        } else {
            Some(input)
        };
        let mut fixed = constant.and_then(|it| index.by_constant.get(&it)).map_or(&[][..], Vec::as_slice);
        let mut others = &index.others[..];
        loop {
            let is_fixed_first =
                fixed.first().is_some_and(|fixed| others.first().is_none_or(|other| fixed < other));
            let clause =
                &unit.clauses[*if is_fixed_first { &mut fixed } else { &mut others }.split_off_first()?];
            if self.fits(clause, frame)? {
                return Some(&clause.body);
            }
        }
    }

    #[inline(always)]
    fn fits<Body>(&mut self, clause: &'r Clause<Body>, frame: Frame) -> Option<bool> {
        for (slot, pattern) in &clause.patterns {
            let input = *self.slot(frame, *slot);
            if !self.matches(pattern, input, frame)? {
                return Some(false);
            }
        }
        Some(true)
    }

    /// Pops the inputs, unless it fails.
    pub(super) fn call(&mut self, entry: Entry, frame: Frame) -> Option<Word> {
        if self.depth == DEPTH_LIMIT {
            return self.exhaust();
        }
        self.burn()?;
        let body = self.select(self.function(entry), frame)?;
        self.depth += 1;
        let result = self.metered(entry, |this| {
            if this.depth.is_multiple_of(2) {
                deeper(|| this.value(body, frame))
            } else {
                this.value(body, frame)
            }
        });
        self.depth -= 1;
        self.stack.truncate(frame.0);
        result
    }

    #[inline(always)]
    fn burn(&mut self) -> Option<()> {
        self.fuel = self.fuel.checked_sub(1)?;
        Some(())
    }

    /// Calls `found` for each way to satisfy the statements. It may leave words on the stack.
    #[inline(always)]
    pub(super) fn solve<Found: FnMut(&mut Self) -> Option<()>>(
        &mut self,
        statements: &'r [Statement],
        frame: Frame,
        is_ordered: bool,
        found: &mut Found,
    ) -> Option<()> {
        if statements.is_empty() { found(self) } else { self.generate(statements, frame, is_ordered, found) }
    }

    fn generate<Found: FnMut(&mut Self) -> Option<()>>(
        &mut self,
        statements: &'r [Statement],
        frame: Frame,
        is_ordered: bool,
        found: &mut Found,
    ) -> Option<()> {
        let rest = &statements[1..];
        let mut each = |this: &mut Self, pattern, member| {
            this.burn()?;
            if this.matches(pattern, member, frame)? {
                this.solve(rest, frame, is_ordered, found)
            } else {
                Some(())
            }
        };
        match &statements[0] {
            Statement::Condition(condition) => {
                if self.holds(condition, frame)? {
                    self.solve(rest, frame, is_ordered, found)?;
                }
            }
            Statement::Range(pattern, from, to) => {
                self.poll()?;
                let range = self.range(from, to, frame)?;
                // Outside any attempt, this is what leaves a set that is too large to the interpreter.
                if range.end - range.start > FUEL as i64 {
                    return None;
                }
                for number in range {
                    each(self, pattern, Word::int(number)?)?;
                }
            }
            Statement::Generator(pattern, source) => {
                self.poll()?;
                let source = self.value(source, frame)?;
                if let Some(sequence) = self.sequence(source) {
                    for item in sequence.items() {
                        each(self, pattern, item)?;
                    }
                } else if is_ordered {
                    for member in self.ascending(source)? {
                        each(self, pattern, member)?;
                    }
                } else {
                    for member in self.members(source)? {
                        each(self, pattern, member)?;
                    }
                }
            }
        }
        Some(())
    }
}
