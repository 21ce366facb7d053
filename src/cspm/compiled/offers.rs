//! The steps of a choice. A wide input is a question: its values are listed only if no partner fixes them.

use super::code::{Entry, Field, Offers, Prefix};
use super::evaluate::Frame;
use super::firing::{Listing, Step};
use super::pattern::Pieces;
use super::word::{Header, Kind, Sort, Word};
use super::{Draft, Worker};

/// An input that was not listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Input {
    /// The beginning of its events.
    pub partial: Word,
    /// The set that the rest of them comes from.
    pub restriction: Option<Word>,
}

impl<'r> Worker<'r> {
    /// The events of an input with a restriction.
    pub fn restricted_events(&mut self, partial: Word, restriction: Word) -> Option<Vec<Word>> {
        self.members(restriction)?.map(|member| self.dot(partial, member)).collect()
    }

    #[inline]
    pub(super) fn fire_choice(&mut self, header: Header, items: &[Word], listing: Listing) -> Option<()> {
        let frame = Frame(self.stack.len());
        let first = self.steps.len();
        self.stack.extend_from_slice(items);
        let choice = self.select(self.choice(Entry(header.detail())), frame)?;
        self.offer(&choice.offers, frame, listing)?;
        self.stack.truncate(frame.0);
        if let Some(tock) = choice.tock.filter(|_| listing.has_own_steps()) {
            let target = self.draft(header, items);
            self.steps.push(Step { event: tock, target });
        }
        // An internal choice needs something to choose from.
        let is_empty = self.steps.len() == first && !matches!(listing, Listing::Answers(_));
        (!is_empty || header.kind() != Kind::Internal).then_some(())
    }

    #[inline(always)]
    pub(super) fn offer(&mut self, offers: &'r Offers, frame: Frame, listing: Listing) -> Option<()> {
        match offers {
            Offers::Prefix(prefix) => self.prefix(prefix, frame, listing),
            _ => self.offer_among(offers, frame, listing),
        }
    }

    fn offer_among(&mut self, offers: &'r Offers, frame: Frame, listing: Listing) -> Option<()> {
        match offers {
            Offers::Prefix(_) => unreachable!("it is a single offer"),
            Offers::All(branches) => {
                for branch in branches {
                    match branch {
                        Offers::Guard(condition, _) if !self.holds(condition, frame)? => {}
                        Offers::Guard(_, offers) => self.offer(offers, frame, listing)?,
                        _ => self.offer(branch, frame, listing)?,
                    }
                }
            }
            Offers::Guard(condition, offers) => {
                if self.holds(condition, frame)? {
                    self.offer(offers, frame, listing)?;
                }
            }
            Offers::If(parts) => {
                let (condition, yes, no) = &**parts;
                let branch = if self.holds(condition, frame)? { yes } else { no };
                self.offer(branch, frame, listing)?;
            }
            Offers::Let(slots, offers) => {
                self.unset(slots, frame);
                self.offer(offers, frame, listing)?;
            }
            Offers::Each(statements, offers) => {
                self.solve(statements, frame, false, &mut |this| this.offer(offers, frame, listing))?;
            }
            Offers::Call(entry, inputs) => {
                let callee = Frame(self.stack.len());
                self.push_values(inputs, frame)?;
                let choice = self.select(self.choice(*entry), callee)?;
                self.nested(|this| this.offer(&choice.offers, callee, listing))?;
                self.stack.truncate(callee.0);
            }
            Offers::Skip if listing.has_own_steps() => self.terminate(),
            Offers::Hidden(successor) if listing.has_own_steps() => {
                let target = self.successor(successor, frame)?;
                self.steps.push(Step { event: Word::TAU, target });
            }
            Offers::Hidden(_) if listing == Listing::Nothing => self.terminate(),
            Offers::Skip | Offers::Hidden(_) => {}
        }
        Some(())
    }

    #[inline(always)]
    fn prefix(&mut self, prefix: &'r Prefix, frame: Frame, listing: Listing) -> Option<()> {
        if matches!(listing, Listing::Answers(_)) && prefix.open_from == prefix.fields.len() {
            return Some(());
        }
        let event = self.value(&prefix.event, frame)?;
        self.fill(prefix, 0, event, frame, listing)
    }

    /// Goes on from an event whose fields before `position` have been given.
    #[inline(always)]
    fn fill(
        &mut self,
        prefix: &'r Prefix,
        position: usize,
        event: Word,
        frame: Frame,
        listing: Listing,
    ) -> Option<()> {
        if position < prefix.fields.len() {
            self.fill_field(prefix, position, event, frame, listing)
        } else if listing == Listing::Nothing {
            event.is_data().then_some(())
        } else {
            self.perform(prefix, event, frame)
        }
    }

    fn fill_field(
        &mut self,
        prefix: &'r Prefix,
        position: usize,
        event: Word,
        frame: Frame,
        listing: Listing,
    ) -> Option<()> {
        let field = &prefix.fields[position];
        if position == prefix.open_from && listing != Listing::Everything {
            match (listing, self.is_wide(field, event, frame)?) {
                (Listing::Answers(whole), true) => return self.answer(prefix, event, whole, frame),
                (Listing::Answers(_), false) | (Listing::Nothing, true) => return Some(()),
                (_, true) => {
                    let restriction = match field {
                        Field::Restricted(_, set) => Some(self.value(set, frame)?),
                        _ => None,
                    };
                    self.inputs.push(Input { partial: event, restriction });
                    return Some(());
                }
                (_, false) => {}
            }
        }
        match field {
            Field::Output(code) => {
                let piece = self.value(code, frame)?;
                let longer = self.dot(event, piece)?;
                self.fill(prefix, position + 1, longer, frame, listing)?;
            }
            Field::Fixed(piece) => {
                if let Some(longer) = self.try_dot(event, *piece)? {
                    self.fill(prefix, position + 1, longer, frame, listing)?;
                }
            }
            Field::Restricted(pattern, set) => {
                let set = self.value(set, frame)?;
                for member in self.members(set)? {
                    if self.matches(pattern, member, frame)? {
                        let longer = self.dot(event, member)?;
                        self.fill(prefix, position + 1, longer, frame, listing)?;
                    }
                }
            }
            Field::Next(pattern) | Field::Rest(pattern) => {
                self.poll()?;
                for number in self.continuations(event, matches!(field, Field::Rest(_)))? {
                    let [piece, longer] = self.continuation(number);
                    if self.matches(pattern, piece, frame)? {
                        self.fill(prefix, position + 1, longer, frame, listing)?;
                    }
                }
            }
        }
        Some(())
    }

    /// A stray member of a restriction is an error, whatever the partner offers, so it has to be listed.
    fn is_wide(&mut self, field: &'r Field, event: Word, frame: Frame) -> Option<bool> {
        let Field::Restricted(_, set) = field else { return Some(self.width(event)? > self.narrow) };
        let set = self.value(set, frame)?;
        if self.size(set)? as u64 <= self.narrow {
            return Some(false);
        }
        let fits = self.cached(Word::new(Sort::Scalar, 0), event, set, |this| {
            for member in this.members(set)? {
                if this.try_dot(event, member)?.is_none() {
                    return Some(Word::bool(false));
                }
            }
            Some(Word::bool(true))
        });
        fits?.as_bool()
    }

    /// Performs `whole`, if the open fields can make it from `event`.
    fn answer(&mut self, prefix: &'r Prefix, event: Word, whole: Word, frame: Frame) -> Option<()> {
        if !whole.is_data() {
            return None;
        }
        let mut pieces = Pieces::new();
        if !self.remainder(whole, event, &mut pieces) {
            return Some(());
        }
        for field in &prefix.fields[prefix.open_from..] {
            let is_match = match field {
                Field::Fixed(tag) if tag.sort() == Sort::Tag => self.opens(*tag, &mut pieces),
                Field::Fixed(literal) => pieces.pop() == Some(*literal),
                Field::Next(pattern) => self.matches(pattern, pieces.pop()?, frame)?,
                Field::Rest(pattern) => {
                    let rest = self.take(pieces.len(), &mut pieces)?;
                    self.matches(pattern, rest, frame)?
                }
                Field::Restricted(pattern, set) => {
                    let set = self.value(set, frame)?;
                    let rest = self.take(pieces.len(), &mut pieces)?;
                    self.is_member(rest, set)? && self.matches(pattern, rest, frame)?
                }
                Field::Output(_) => unreachable!("an open field is an input"),
            };
            if !is_match {
                return Some(());
            }
        }
        self.perform(prefix, whole, frame)
    }

    #[inline(always)]
    fn perform(&mut self, prefix: &'r Prefix, event: Word, frame: Frame) -> Option<()> {
        if !event.is_data() {
            return None;
        }
        let target = match prefix.delay {
            None => self.successor(&prefix.then, frame)?,
            Some(_) => self.delayed(prefix, event, frame)?,
        };
        self.steps.push(Step { event, target });
        Some(())
    }

    fn delayed(&mut self, prefix: &'r Prefix, event: Word, frame: Frame) -> Option<Draft> {
        let delay = prefix.delay.as_ref()?;
        let tocks = match delay.duration {
            Some(duration) => {
                self.stack.push(event);
                self.fuelled(|this| this.call(duration, Frame(this.stack.len() - 1)))?
            }
            None => Word::count(1),
        };
        if tocks.as_int()? <= 0 {
            return self.successor(&prefix.then, frame);
        }
        let then =
            self.value(&delay.then, frame).filter(|then| then.sort() == Sort::Process).or_else(|| {
                self.is_failing = false;
                self.ask_process(&prefix.then.question, frame)
            })?;
        Some(self.draft(Header::new(Kind::Delay, 0, 3), &[delay.tock, tocks, then]))
    }
}
