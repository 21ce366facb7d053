//! Finds the fields in which two packed states differ, a word at a time.

use std::collections::BTreeMap;

use super::Field;

/// The watched fields of one word.
struct Word {
    position: usize,
    /// The top bit of each field, and its other bits.
    tops: u64,
    others: u64,
    /// By the place of a field's top bit.
    labels: [u32; 64],
}

#[derive(Default)]
pub struct Watch {
    words: Vec<Word>,
}

impl Watch {
    /// Each field comes with the label by which it is reported.
    pub fn new(fields: impl IntoIterator<Item = (Field, u32)>) -> Watch {
        let mut words = BTreeMap::new();
        for (field, label) in fields.into_iter().filter(|(field, _)| field.mask != 0) {
            let position = field.word as usize;
            let word =
                words.entry(position).or_insert(Word { position, tops: 0, others: 0, labels: [0; 64] });
            let top = field.bits().ilog2();
            word.tops |= 1 << top;
            word.others |= field.bits() ^ 1 << top;
            word.labels[top as usize] = label;
        }
        Watch { words: words.into_values().collect() }
    }

    /// The position of each word that has watched fields, with their bits.
    #[inline(always)]
    pub fn masks(&self) -> impl ExactSizeIterator<Item = (usize, u64)> {
        self.words.iter().map(|word| (word.position, word.tops | word.others))
    }

    #[inline(always)]
    pub fn differs(&self, one: &[u64], other: &[u64]) -> bool {
        self.masks().any(|(position, mask)| (one[position] ^ other[position]) & mask != 0)
    }

    /// Shows `visit` the label of each field that differs, until it returns true.
    #[inline(always)]
    pub fn any_difference(&self, one: &[u64], other: &[u64], mut visit: impl FnMut(u32) -> bool) -> bool {
        for word in &self.words {
            let bits = one[word.position] ^ other[word.position];
            // The sum carries into a field's top bit if any of its other bits differs, and no further.
            let mut tops = (((bits & word.others) + word.others) | bits) & word.tops;
            while tops != 0 {
                if visit(word.labels[tops.trailing_zeros() as usize]) {
                    return true;
                }
                tops &= tops - 1;
            }
        }
        false
    }
}
