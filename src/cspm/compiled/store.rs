//! Hash-consing for all threads. A node never moves or changes, so reading one takes no lock.

use std::sync::{Mutex, OnceLock};

use hashbrown::HashTable;
use memmap2::{MmapMut, MmapRaw};

use super::dictionary::Dictionary;
use super::word::{Header, Word};
use crate::cspm::program::Program;
use crate::digest::Digest;
use crate::parallel::lock;

const BLOCK_BITS: u32 = 20;
const BLOCK_WORDS: usize = 1 << BLOCK_BITS;
/// A shard takes this much of a block at a time.
const PAGE_WORDS: usize = 256;
const SHARDS: usize = 64;
/// Each node starts with its own word and its header.
const PREFIX: usize = 2;
/// The most items of a node.
pub const LENGTH_LIMIT: usize = BLOCK_WORDS - PREFIX;

#[derive(Clone, Copy)]
pub struct Node<'s> {
    pub header: Header,
    pub items: &'s [Word],
}

#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<Index>);

#[derive(Default)]
struct Index {
    words: HashTable<Word>,
    /// The offsets that it has yet to use.
    free: std::ops::Range<usize>,
}

pub struct Store {
    pub dictionary: Dictionary,
    blocks: Box<[OnceLock<MmapRaw>]>,
    shards: Box<[Shard]>,
    /// The first offset that no shard has taken.
    end: Mutex<usize>,
}

#[inline(always)]
pub fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

#[inline]
pub fn hash(header: Header, items: &[Word]) -> u64 {
    items.iter().fold(mix(0, header.0), |hash, item| mix(hash, item.content()))
}

/// What a table can recover from the word alone.
fn table_hash(word: Word) -> u64 {
    mix(0, word.content())
}

impl Store {
    pub fn new(program: &Program) -> Store {
        Store {
            dictionary: Dictionary::new(program),
            blocks: (0..1 << (32 - BLOCK_BITS)).map(|_| OnceLock::new()).collect(),
            shards: (0..SHARDS).map(|_| Shard::default()).collect(),
            end: Mutex::new(0),
        }
    }

    #[inline(always)]
    fn address(&self, offset: usize, length: usize) -> *mut Word {
        let block = self.blocks[offset >> BLOCK_BITS].get().expect("the word is from this store");
        let start = offset % BLOCK_WORDS;
        assert!(start + length <= BLOCK_WORDS);
        block.as_mut_ptr().cast::<Word>().wrapping_add(start)
    }

    #[inline(always)]
    fn words(&self, offset: usize, length: usize) -> &[Word] {
        // SAFETY: `address` has checked that the range is inside a block, which lives as long as the store.
        // It belongs to a node, which was written before its offset was given out and is never written again.
        unsafe { std::slice::from_raw_parts(self.address(offset, length), length) }
    }

    #[inline(always)]
    pub fn node(&self, word: Word) -> Node<'_> {
        debug_assert!(word.is_interned());
        let offset = word.offset() as usize;
        let header = Header(self.words(offset, PREFIX)[1].0);
        Node { header, items: self.words(offset + PREFIX - 1, header.length() + 1).split_at(1).1 }
    }

    #[inline(always)]
    pub fn word_at(&self, offset: u32) -> Word {
        self.words(offset as usize, 1)[0]
    }

    #[inline(always)]
    pub fn is(&self, word: Word, header: Header, items: &[Word]) -> bool {
        let node = self.node(word);
        node.header == header && node.items.iter().zip(items).all(|(one, other)| one == other)
    }

    /// `None` if the node is too long, or there is no memory for it.
    pub fn intern(&self, header: Header, items: &[Word]) -> Option<Word> {
        self.inline(header.kind(), items).or_else(|| self.intern_hashed(hash(header, items), header, items))
    }

    /// For what does not fit in a word.
    pub fn intern_hashed(&self, hash: u64, header: Header, items: &[Word]) -> Option<Word> {
        if items.len() > LENGTH_LIMIT {
            return None;
        }
        let mut index = lock(&self.shards[hash as usize % SHARDS].0);
        let key = table_hash(Word::interned(header.sort(), 0, hash));
        if let Some(&word) =
            index.words.find(key, |&word| word.has_hash(hash) && self.is(word, header, items))
        {
            return Some(word);
        }
        let size = PREFIX + items.len();
        let offset = if size > PAGE_WORDS / 4 {
            self.allocate(size)?
        } else {
            if index.free.len() < size {
                let start = self.allocate(PAGE_WORDS)?;
                index.free = start..start + PAGE_WORDS;
            }
            index.free.start += size;
            index.free.start - size
        };
        let word = Word::interned(header.sort(), offset as u32, hash);
        // SAFETY: `address` has checked the range. It has just been allocated, so nobody else refers to it.
        let node = unsafe { std::slice::from_raw_parts_mut(self.address(offset, size), size) };
        node[0] = word;
        node[1] = Word(header.0);
        node[PREFIX..].copy_from_slice(items);
        index.words.insert_unique(key, word, |&word| table_hash(word));
        Some(word)
    }

    pub fn bytes(&self) -> usize {
        *lock(&self.end) * size_of::<Word>()
    }

    /// Gives an offset above all nodes so far and below all later ones, and adds those so far to the digest.
    /// No other thread may be using the store.
    pub(super) fn seal(&self, digest: &mut Digest) -> usize {
        for shard in &self.shards {
            let mut index = lock(&shard.0);
            index.free = 0..0;
            let of_node = |&word: &Word| {
                let node = self.node(word);
                node.items.iter().fold(mix(word.0, node.header.0), |hash, item| mix(hash, item.0))
            };
            digest.add(index.words.iter().map(of_node).fold(0, u64::wrapping_add));
        }
        *lock(&self.end)
    }

    fn allocate(&self, size: usize) -> Option<usize> {
        let mut end = lock(&self.end);
        let mut start = *end;
        if start % BLOCK_WORDS + size > BLOCK_WORDS {
            start = start.next_multiple_of(BLOCK_WORDS);
        }
        let block = self.blocks.get(start >> BLOCK_BITS)?;
        if block.get().is_none() {
            let memory = MmapMut::map_anon(BLOCK_WORDS * size_of::<Word>()).ok()?;
            #[cfg(target_os = "linux")]
            if start > 0 {
                _ = memory.advise(memmap2::Advice::HugePage);
            }
            _ = block.set(memory.into());
        }
        *end = start + size;
        Some(start)
    }
}
