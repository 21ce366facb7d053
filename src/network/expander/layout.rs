//! Where each component's state lies in a packed state. No field straddles two words.

use crate::lts::StateId;
use crate::network::Network;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Field {
    pub word: u32,
    pub shift: u32,
    pub mask: u32,
}

impl Field {
    /// Its bits, in their place in its word.
    #[inline(always)]
    pub fn bits(self) -> u64 {
        u64::from(self.mask) << self.shift
    }

    #[inline(always)]
    pub fn get(self, state: &[u64]) -> u32 {
        (state[self.word as usize] >> self.shift) as u32 & self.mask
    }

    #[inline(always)]
    pub fn state(self, state: &[u64]) -> StateId {
        StateId(self.get(state))
    }

    #[inline(always)]
    pub fn set(self, state: &mut [u64], value: u32) {
        let word = &mut state[self.word as usize];
        *word = *word & !self.bits() | u64::from(value) << self.shift;
    }
}

#[derive(Clone)]
pub struct Layout {
    pub fields: Vec<Field>,
    pub spare: Field,
    pub bits: usize,
    pub words: usize,
}

impl Layout {
    pub fn new(network: &Network, spare: u32) -> Layout {
        let mut used = vec![0];
        let mut place = |width: u32| {
            if width == 0 {
                return Field::default();
            }
            // Looking at the last few words fills most gaps, and keeps this linear.
            let word = (used.len().saturating_sub(8)..used.len())
                .find(|&word| used[word] + width <= 64)
                .unwrap_or(used.len());
            used.resize(used.len().max(word + 1), 0);
            used[word] += width;
            Field { word: word as u32, shift: used[word] - width, mask: u32::MAX >> (32 - width) }
        };
        let spare = place(spare);
        let fields = network
            .components
            .iter()
            .map(|component| place(Layout::bits_for(component.lts().state_count())))
            .collect();
        Layout {
            fields,
            spare,
            bits: 64 * (used.len() - 1) + used[used.len() - 1] as usize,
            words: used.len(),
        }
    }

    /// The bits that are free in the last word.
    pub fn room(&self) -> u32 {
        (64 * self.words - self.bits) as u32
    }

    /// Adds some bits within one word, and then some whole words. Gives the word and shift of the first.
    pub fn append(&mut self, bits: u32, words: usize) -> (usize, u32) {
        let start = if bits <= self.room() { self.bits } else { 64 * self.words };
        self.words = start / 64 + 1 + words;
        self.bits = if words == 0 { start + bits as usize } else { 64 * self.words };
        (start / 64, (start % 64) as u32)
    }

    pub fn bits_for(count: usize) -> u32 {
        count.next_power_of_two().trailing_zeros()
    }
}
