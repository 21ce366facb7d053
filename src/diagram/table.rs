//! The hash tables of a forest.

use crate::cpu::prefer_huge_pages;

#[inline(always)]
pub fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// Finds nodes by their contents. A slot has half of the hash, so that few probes need to look at a node.
pub struct Unique {
    /// A hash and a node. No node is 0.
    slots: Vec<[u32; 2]>,
    count: usize,
}

impl Default for Unique {
    fn default() -> Self {
        Unique { slots: vec![[0; 2]; 1 << 8], count: 0 }
    }
}

impl Unique {
    pub fn len(&self) -> usize {
        self.count
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    /// The node that `is_same` accepts, or else `new`, which is then in the table.
    #[inline(always)]
    pub fn intern(&mut self, hash: u32, new: u32, is_same: impl Fn(u32) -> bool) -> u32 {
        let mask = self.slots.len() - 1;
        let mut position = hash as usize & mask;
        loop {
            match self.slots[position] {
                [_, 0] => break,
                [known, node] if known == hash && is_same(node) => return node,
                _ => position = (position + 1) & mask,
            }
        }
        self.slots[position] = [hash, new];
        self.count += 1;
        if 3 * self.count > 2 * mask {
            self.grow();
        }
        new
    }

    #[cold]
    fn grow(&mut self) {
        let mut slots = vec![[0; 2]; 2 * self.slots.len()];
        prefer_huge_pages(&slots);
        let mask = slots.len() - 1;
        for &slot in self.slots.iter().filter(|slot| slot[1] != 0) {
            let mut position = slot[0] as usize & mask;
            while slots[position][1] != 0 {
                position = (position + 1) & mask;
            }
            slots[position] = slot;
        }
        self.slots = slots;
    }
}

/// Remembers the results of operations, two to a bucket. It grows as it fills, so few are ever forgotten. The first
/// word of a key is never 0.
pub struct Cache<const N: usize> {
    buckets: Vec<[([u32; N], u32); 2]>,
    /// The results that have been put in since it last grew, and those that it had then.
    count: usize,
}

impl<const N: usize> Default for Cache<N> {
    fn default() -> Self {
        Cache { buckets: vec![[([0; N], 0); 2]; 1 << 7], count: 0 }
    }
}

impl<const N: usize> Cache<N> {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.buckets[..])
    }

    #[inline(always)]
    fn position(&self, key: [u32; N]) -> usize {
        let word = |first: usize| {
            u64::from(key[first]) << 32 | key.get(first + 1).map_or(0, |&second| u64::from(second))
        };
        mix(mix(0, word(0)), word(2)) as usize & (self.buckets.len() - 1)
    }

    #[inline(always)]
    pub fn get(&self, key: [u32; N]) -> Option<u32> {
        self.buckets[self.position(key)].iter().find(|entry| entry.0 == key).map(|entry| entry.1)
    }

    #[inline(always)]
    pub fn insert(&mut self, key: [u32; N], result: u32) {
        self.place((key, result));
        self.count += 1;
        if self.count > self.buckets.len() {
            self.grow();
        }
    }

    #[inline(always)]
    fn place(&mut self, entry: ([u32; N], u32)) {
        let position = self.position(entry.0);
        let bucket = &mut self.buckets[position];
        *bucket = [entry, bucket[0]];
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![[([0; N], 0); 2]; 2 * self.buckets.len()];
        prefer_huge_pages(&larger);
        for bucket in std::mem::replace(&mut self.buckets, larger) {
            for entry in bucket.into_iter().rev().filter(|entry| entry.0[0] != 0) {
                self.place(entry);
            }
        }
    }
}
