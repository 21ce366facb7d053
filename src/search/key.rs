//! An invertible hash. A store keeps the key in place of the state, and need not keep the bits of it that
//! its position implies.
//!
//! Only the first word changes. In a narrow key its low half is zero.

const FIRST: u64 = 0x9e37_79b9_7f4a_7c15;
const SECOND: u64 = 0xd6e8_feb8_6659_fd93;

/// The inverse modulo 2⁶⁴, by Newton's iteration. Its low half is the inverse modulo 2³².
const fn inverse(odd: u64) -> u64 {
    let mut inverse = odd;
    let mut round = 0;
    while round < 5 {
        inverse = inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse)));
        round += 1;
    }
    inverse
}

#[derive(Clone, Copy)]
pub struct Keys {
    pub words: usize,
    /// States have at most 32 bits.
    pub narrow: bool,
}

#[inline(always)]
fn fold(words: &[u64]) -> u64 {
    words.iter().fold(0, |hash: u64, &word| {
        let product = u128::from(hash ^ word ^ FIRST) * u128::from(SECOND);
        product as u64 ^ (product >> 64) as u64
    })
}

#[inline(always)]
fn scramble(word: u64, first: u64, second: u64) -> u64 {
    let word = (word ^ word >> 32).wrapping_mul(first);
    let word = (word ^ word >> 32).wrapping_mul(second);
    word ^ word >> 32
}

#[inline(always)]
fn scramble_half(half: u32, first: u64, second: u64) -> u32 {
    let half = (half ^ half >> 16).wrapping_mul(first as u32);
    let half = (half ^ half >> 16).wrapping_mul(second as u32);
    half ^ half >> 16
}

impl Keys {
    pub fn new(bits: usize) -> Keys {
        Keys { words: super::words_for(bits), narrow: bits <= 32 }
    }

    /// Turns states into keys.
    #[inline(always)]
    pub fn encode(self, states: &mut [u64]) {
        match (self.narrow, self.words) {
            (true, _) => states
                .iter_mut()
                .for_each(|state| *state = u64::from(scramble_half(*state as u32, FIRST, SECOND)) << 32),
            (_, 1) => states.iter_mut().for_each(|state| *state = scramble(*state, FIRST, SECOND)),
            (_, words) => states
                .chunks_exact_mut(words)
                .for_each(|state| state[0] = scramble(state[0] ^ fold(&state[1..]), FIRST, SECOND)),
        }
    }

    /// Turns keys back into states.
    pub fn decode(self, keys: &mut [u64]) {
        let (first, second) = const { (inverse(SECOND), inverse(FIRST)) };
        match (self.narrow, self.words) {
            (true, _) => keys
                .iter_mut()
                .for_each(|key| *key = scramble_half((*key >> 32) as u32, first, second).into()),
            (_, 1) => keys.iter_mut().for_each(|key| *key = scramble(*key, first, second)),
            (_, words) => keys
                .chunks_exact_mut(words)
                .for_each(|key| key[0] = scramble(key[0], first, second) ^ fold(&key[1..])),
        }
    }
}

/// Keys are dealt into this many shards by their top byte.
pub const SHARDS: usize = 256;

#[inline(always)]
pub fn shard(key: u64) -> usize {
    (key >> 56) as usize
}
