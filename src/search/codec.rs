//! States in a form that means the same to another rank, or to a later run.

use crate::budget::Spent;

/// What has states.
pub trait Portable {
    /// For states of so many words.
    fn codec(&self, words: usize) -> Box<dyn Codec + '_> {
        Box::new(Verbatim(words))
    }
}

/// One thread's translator.
pub trait Codec {
    /// Appends a hash of each state, which is the same on every rank.
    fn hash(&mut self, states: &[u64], hashes: &mut Vec<u64>) -> Result<(), Spent>;

    /// Appends a message that stands by itself.
    fn write(&mut self, states: &[u64], message: &mut Vec<u64>) -> Result<(), Spent>;

    /// Replaces the states by the `count` that a message has.
    fn read(&mut self, count: usize, message: &[u64], states: &mut Vec<u64>) -> Result<(), Spent>;
}

/// For states of so many words, which mean the same everywhere as they are.
pub struct Verbatim(pub usize);

impl Verbatim {
    /// It has nothing in common with a key, so the states of one rank fill its tables evenly.
    #[inline(always)]
    pub fn hash_of(state: &[u64]) -> u64 {
        state.iter().fold(0, |hash: u64, word| {
            let product = u128::from(hash ^ word ^ 0x1319_8a2e_0370_7344) * 0xa076_1d64_78bd_642f;
            product as u64 ^ (product >> 64) as u64
        })
    }
}

impl Codec for Verbatim {
    fn hash(&mut self, states: &[u64], hashes: &mut Vec<u64>) -> Result<(), Spent> {
        match self.0 {
            1 => hashes.extend(states.iter().map(|&state| Verbatim::hash_of(&[state]))),
            words => hashes.extend(states.chunks_exact(words).map(Verbatim::hash_of)),
        }
        Ok(())
    }

    fn write(&mut self, states: &[u64], message: &mut Vec<u64>) -> Result<(), Spent> {
        message.extend_from_slice(states);
        Ok(())
    }

    fn read(&mut self, _: usize, message: &[u64], states: &mut Vec<u64>) -> Result<(), Spent> {
        message.clone_into(states);
        Ok(())
    }
}
