//! Pattern matching on words, and taking dotted values apart.

use smallvec::SmallVec;

use super::Worker;
use super::code::Pattern;
use super::evaluate::Frame;
use super::word::{Kind, Sort, Word};

/// The pieces of a dotted value that are still to be matched, the next one last.
pub type Pieces = SmallVec<[Word; 8]>;

impl<'r> Worker<'r> {
    #[inline(always)]
    pub(super) fn matches(&mut self, pattern: &'r Pattern, word: Word, frame: Frame) -> Option<bool> {
        match pattern {
            Pattern::Bind(slot) => {
                *self.slot(frame, *slot) = word;
                Some(true)
            }
            _ => self.takes_apart(pattern, word, frame),
        }
    }

    fn takes_apart(&mut self, pattern: &'r Pattern, word: Word, frame: Frame) -> Option<bool> {
        match pattern {
            Pattern::Any => Some(true),
            Pattern::Bind(_) => unreachable!("it takes nothing apart"),
            _ if !word.is_data() => None,
            Pattern::Equal(expected) => expected.is_data().then_some(word == *expected),
            Pattern::Tuple(members) => self.match_all(members, self.items_of(word, Kind::Tuple)?, frame),
            Pattern::Seq { front, middle, back } => {
                let sequence = self.sequence(word)?;
                let fixed = front.len() + back.len();
                if sequence.len() < fixed || middle.is_none() && sequence.len() > fixed {
                    return Some(false);
                }
                let end = sequence.len() - back.len();
                for (start, patterns) in [(0, front), (end, back)] {
                    for (offset, pattern) in patterns.iter().enumerate() {
                        if !self.matches(pattern, sequence.at(start + offset), frame)? {
                            return Some(false);
                        }
                    }
                }
                let Some(middle) = middle.as_deref().filter(|middle| !matches!(middle, Pattern::Any)) else {
                    return Some(true);
                };
                let between = self.slice(word, sequence, front.len()..end)?;
                self.matches(middle, between, frame)
            }
            Pattern::Set(None) => Some(word == Word::EMPTY_SET),
            Pattern::Set(Some(only)) => {
                Some(self.size(word)? == 1 && self.matches(only, self.members(word)?.next()?, frame)?)
            }
            Pattern::Dot(pieces) => self.match_dots(pieces, word, frame),
            Pattern::Both(both) => self.match_all(&**both, &[word; 2], frame),
        }
    }

    fn match_all(&mut self, patterns: &'r [Pattern], words: &[Word], frame: Frame) -> Option<bool> {
        for (pattern, &word) in patterns.iter().zip(words) {
            if !self.matches(pattern, word, frame)? {
                return Some(false);
            }
        }
        Some(true)
    }

    /// A constant opens the value that it heads; the last piece takes all that is left.
    fn match_dots(&mut self, patterns: &'r [(Pattern, usize)], word: Word, frame: Frame) -> Option<bool> {
        let mut pieces = Pieces::new();
        match self.items_of(word, Kind::Dot) {
            Some(dotted) => pieces.extend(dotted.iter().rev().copied()),
            None if matches!(patterns[0].0, Pattern::Equal(_)) => pieces.push(word),
            // In `row.n`, a variable can stand for the constructor.
            None => {
                pieces.extend(self.fields_of(word).iter().rev().copied());
                pieces.push(self.tag_of(word)?);
            }
        }
        for (position, (pattern, width)) in patterns.iter().enumerate() {
            let is_last = position + 1 == patterns.len();
            if let Pattern::Equal(tag) = *pattern
                && tag.sort() == Sort::Tag
                && !is_last
            {
                if !self.opens(tag, &mut pieces) {
                    return Some(false);
                }
                continue;
            }
            let count = if is_last { pieces.len().max(1) } else { *width };
            if count > pieces.len() {
                return Some(false);
            }
            let taken = self.take(count, &mut pieces)?;
            if !self.matches(pattern, taken, frame)? {
                return Some(false);
            }
        }
        Some(true)
    }

    /// If the next piece has the tag, puts its fields in its place.
    pub(super) fn opens(&self, tag: Word, pieces: &mut Pieces) -> bool {
        let Some(piece) = pieces.pop().filter(|&piece| self.tag_of(piece) == Some(tag)) else { return false };
        pieces.extend(self.fields_of(piece).iter().rev().copied());
        true
    }

    /// The next pieces, dotted together.
    pub(super) fn take(&mut self, count: usize, pieces: &mut Pieces) -> Option<Word> {
        if count == 1 {
            return pieces.pop();
        }
        let taken: Pieces = pieces.drain(pieces.len() - count..).rev().collect();
        self.make(Kind::Dot, &[&taken])
    }

    /// Whether `whole` starts as `partial` does. If so, the pieces that make up the difference are added.
    pub(super) fn remainder(&self, whole: Word, partial: Word, pieces: &mut Pieces) -> bool {
        if whole == partial {
            return true;
        }
        if self.tag_of(partial).is_none_or(|tag| self.tag_of(whole) != Some(tag)) {
            return false;
        }
        let given = self.fields_of(partial);
        let Some((shared, further)) = self.fields_of(whole).split_at_checked(given.len()) else {
            return false;
        };
        // Quicker than `extend` for the usual one or two.
        for &piece in further.iter().rev() {
            pieces.push(piece);
        }
        match given.split_last() {
            Some((&last, init)) => {
                shared.starts_with(init) && self.remainder(shared[init.len()], last, pieces)
            }
            None => true,
        }
    }

    pub fn extends(&self, whole: Word, partial: Word) -> bool {
        self.remainder(whole, partial, &mut Pieces::new())
    }
}
