//! Hashes by which two processes, or two runs, see that they have the same thing.

use std::hash::{Hash, Hasher};

use xxhash_rust::xxh3::Xxh3Default;

/// The version, and a hash of the source.
pub const BUILD: &str = env!("CSPCHECK_BUILD");

#[derive(Default)]
pub struct Digest(Xxh3Default);

impl Digest {
    pub fn of(value: impl Hash) -> u64 {
        let mut digest = Digest::default();
        digest.add(value);
        digest.finish()
    }

    pub fn add(&mut self, value: impl Hash) {
        value.hash(&mut self.0);
    }

    pub fn finish(&self) -> u64 {
        self.0.finish()
    }

    /// For a name that must be unique among very many.
    pub fn finish_wide(&self) -> u128 {
        self.0.digest128()
    }
}
