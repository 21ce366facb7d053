//! The language's orders on words, which have nothing to do with the order of their bits.

use std::cmp::Ordering;

use super::Worker;
use super::word::{Kind, Sort, Word};
use crate::stack::deeper;

impl<'r> Worker<'r> {
    /// `<=`, on data.
    #[inline(always)]
    pub(super) fn is_at_most(&self, left: Word, right: Word) -> Option<bool> {
        match left.sort() {
            Sort::Int | Sort::Scalar => Some(left.0 as i64 <= right.0 as i64),
            _ => self.is_included(left, right),
        }
    }

    fn is_included(&self, left: Word, right: Word) -> Option<bool> {
        if let Some(prefix) = self.contents(left, Kind::Seq) {
            return Some(self.contents(right, Kind::Seq)?.starts_with(&prefix));
        }
        if self.items_of(left, Kind::Tuple).is_some() {
            return Some(self.order(left, right).is_le());
        }
        self.is_subset(left, right)
    }

    /// The members of a set, as the language lists them.
    pub(super) fn ascending(&self, set: Word) -> Option<Vec<Word>> {
        let mut members: Vec<Word> = self.members(set)?.collect();
        members.sort_unstable_by(|&one, &other| self.order(one, other));
        Some(members)
    }

    /// The total order on data of one type.
    pub(super) fn order(&self, left: Word, right: Word) -> Ordering {
        if left == right {
            return Ordering::Equal;
        }
        if matches!(left.sort(), Sort::Int | Sort::Scalar) {
            return (left.0 as i64).cmp(&(right.0 as i64));
        }
        self.tag_of(left).cmp(&self.tag_of(right)).then_with(|| {
            let ours = self.ordered_parts(left);
            let theirs = self.ordered_parts(right);
            match ours.iter().zip(&theirs).find(|(one, other)| one != other) {
                Some((&one, &other)) => deeper(|| self.order(one, other)),
                None => ours.len().cmp(&theirs.len()),
            }
        })
    }

    fn ordered_parts(&self, word: Word) -> Vec<Word> {
        if let Some(members) = self.ascending(word) {
            return members;
        }
        if let Some(entries) = self.contents(word, Kind::Map) {
            let mut entries = entries.as_chunks::<2>().0.to_vec();
            entries.sort_unstable_by(|one, other| self.order(one[0], other[0]));
            return entries.into_flattened();
        }
        if let Some(items) = self.contents(word, Kind::Seq) {
            return items.to_vec();
        }
        if word.is_interned() { self.node(word).items.to_vec() } else { Vec::new() }
    }

    /// The channel or constructor that heads a value.
    #[inline]
    pub fn tag_of(&self, word: Word) -> Option<Word> {
        match word.sort() {
            Sort::Tag => Some(word),
            Sort::Node => {
                let header = self.node(word).header;
                (header.kind() == Kind::Data).then(|| Word::new(Sort::Tag, header.detail().into()))
            }
            _ => None,
        }
    }

    #[inline]
    pub(super) fn fields_of(&self, word: Word) -> &'r [Word] {
        self.items_of(word, Kind::Data).unwrap_or_default()
    }
}
