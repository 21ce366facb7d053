//! Values in messages between ranks. A sealed word stands for itself. Any other is spelled out, once in each message,
//! and then referred to by its position there.

use rustc_hash::FxHashMap;

use super::Reference;
use super::dictionary::Family;
use super::inline::Items;
use super::seal::Seal;
use super::store::{Store, mix};
use super::word::{Header, Kind, Sort, Word};
use crate::budget::Spent;
use crate::stack::deeper;

/// In the payload of a foreign word, this marks a position in the message.
const POSITION: u64 = 1 << 59;
/// The most hashes that it remembers.
const MEMORY: usize = 1 << 16;

/// The first word of a record that spells a value. Its header and items follow.
pub const VALUE: u64 = 0;

fn unspellable() -> Spent {
    Spent::Unshared(
        "its states come to hold values or operators that only the interpreter can number".to_owned(),
    )
}

/// One thread's.
pub struct Speller<'r> {
    pub store: &'r Store,
    seal: &'r Seal,
    /// Whether no code has been given out since the seal.
    has_only_sealed_codes: bool,
    /// For recent collections that fit in a word.
    sealed: FxHashMap<Word, bool>,
    hashes: FxHashMap<Word, u64>,
    /// The values in the message that it is writing, and in the one that it is reading.
    written: FxHashMap<Word, Word>,
    read: Vec<Word>,
}

impl<'r> Speller<'r> {
    pub fn new(reference: Reference<'r>) -> Speller<'r> {
        Speller {
            store: &reference.runtime.store,
            seal: reference.seal(),
            has_only_sealed_codes: false,
            sealed: FxHashMap::default(),
            hashes: FxHashMap::default(),
            written: FxHashMap::default(),
            read: Vec::new(),
        }
    }

    /// Before each message, or batch of states that have been made since the last.
    pub fn begin(&mut self) {
        self.has_only_sealed_codes = self.store.dictionary.counts() == self.seal.codes;
        if self.sealed.len() + self.hashes.len() > MEMORY {
            self.sealed.clear();
            self.hashes.clear();
        }
        self.written.clear();
        self.read.clear();
    }

    #[inline]
    pub fn is_sealed_header(&self, header: Header) -> bool {
        self.seal.has_detail(header)
    }

    /// The answer for a value is the same on every rank. It need not have its hash bits.
    #[inline(always)]
    pub fn is_sealed(&mut self, word: Word) -> bool {
        match word.sort() {
            Sort::Int | Sort::Small | Sort::Scalar | Sort::Tag => true,
            Sort::Node | Sort::Process => (word.offset() as usize) < self.seal.offset,
            Sort::Foreign => word == Word::UNSET || (word.payload() as usize) < self.seal.foreign,
            Sort::Inline => self.has_only_sealed_codes || self.has_sealed_codes(word),
        }
    }

    fn has_sealed_codes(&mut self, collection: Word) -> bool {
        let Speller { store, seal, .. } = *self;
        let is_sealed = |(family, code): (Family, u64)| {
            family == Family::NUMBERS || code < seal.codes[family.0 as usize].into()
        };
        *self.sealed.entry(collection).or_insert_with(|| {
            let (_, items) = store.spelled_out(collection).expect("it is a collection");
            items.iter().all(|&item| store.code(item).is_some_and(is_sealed))
        })
    }

    /// Of a value that is not sealed.
    fn parts(&self, word: Word) -> Result<(Header, Items), Spent> {
        if word.is_interned() {
            let node = self.store.node(word);
            return Ok((node.header, Items::from_slice(node.items)));
        }
        let (kind, items) = self.store.spelled_out(word).ok_or_else(unspellable)?;
        Ok((Header::new(kind, 0, items.len()), items))
    }

    /// The same on every rank, though a collection may fit in a word on only some.
    #[inline]
    pub fn hash(&mut self, word: Word) -> Result<u64, Spent> {
        if self.is_sealed(word) {
            return Ok(word.0);
        }
        if let Some(&known) = self.hashes.get(&word) {
            return Ok(known);
        }
        let (header, items) = self.parts(word)?;
        let hash = deeper(|| self.hash_parts(header, &items))?;
        self.hashes.insert(word, hash);
        Ok(hash)
    }

    pub fn hash_parts(&mut self, header: Header, items: &[Word]) -> Result<u64, Spent> {
        if !self.is_sealed_header(header) {
            return Err(unspellable());
        }
        let mut sum = header.0;
        for group in items.chunks(header.unordered_group()) {
            let mut hash = header.0;
            for &item in group {
                hash = mix(hash, self.hash(item)?);
            }
            sum = sum.wrapping_add(hash);
        }
        Ok(sum)
    }

    /// What stands for a value, once the message has been given any records that it needs.
    #[inline]
    pub fn spell(&mut self, word: Word, message: &mut Vec<u64>) -> Result<Word, Spent> {
        if self.is_sealed(word) {
            return Ok(word);
        }
        if let Some(&position) = self.written.get(&word) {
            return Ok(position);
        }
        let (header, mut items) = self.parts(word)?;
        deeper(|| self.write_record(VALUE, header, &mut items, message))?;
        let position = Word::new(Sort::Foreign, POSITION | self.written.len() as u64);
        self.written.insert(word, position);
        Ok(position)
    }

    /// It changes the items.
    pub fn write_record(
        &mut self,
        first: u64,
        header: Header,
        items: &mut [Word],
        message: &mut Vec<u64>,
    ) -> Result<(), Spent> {
        if !self.is_sealed_header(header) {
            return Err(unspellable());
        }
        for item in items.iter_mut() {
            *item = self.spell(*item, message)?;
        }
        message.extend([first, header.0]);
        message.extend(items.iter().map(|item| item.0));
        Ok(())
    }

    #[inline]
    pub fn resolve(&self, word: Word) -> Word {
        match word.sort() == Sort::Foreign && word.payload() / POSITION == 1 {
            true => self.read[(word.payload() - POSITION) as usize],
            false => word,
        }
    }

    /// Takes what follows the first word of a record. It replaces the items.
    pub fn read_record(&self, message: &mut &[u64], items: &mut Vec<Word>) -> Header {
        let header = Header(message[0]);
        let spelled;
        (spelled, *message) = message[1..].split_at(header.length());
        items.clear();
        items.extend(spelled.iter().map(|&item| self.resolve(Word(item))));
        header
    }

    /// The same for a record of a value.
    pub fn read_value(&mut self, message: &mut &[u64], items: &mut Vec<Word>) -> Result<(), Spent> {
        let header = self.read_record(message, items);
        match header.kind() {
            Kind::Set => items.sort_unstable(),
            Kind::Map => items.as_chunks_mut::<2>().0.sort_unstable(),
            _ => {}
        }
        self.read.push(self.store.intern(header, items).ok_or(Spent::Memory)?);
        Ok(())
    }
}
