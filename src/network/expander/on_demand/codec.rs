//! Packed states with programs, as other ranks can read them.
//!
//! A message has the states, in which the bits of a program are blank unless they are sealed. Records follow. Each spells a
//! value, or fills one of those blanks.

use super::{Bits, OnDemand, Program};
use crate::budget::Spent;
use crate::cspm::compiled::spelling::VALUE;
use crate::cspm::compiled::store::mix;
use crate::cspm::compiled::{Speller, Word};
use crate::digest::Digest;
use crate::search::{Codec, Verbatim};

/// In the first word of a record that fills a blank, below its number. One word follows, or else a header and items.
const BY_WORD: u64 = 1;
const BY_ITEMS: u64 = 2;
const BLANK_SHIFT: u32 = 2;

struct ProgramCodec<'a> {
    programs: &'a [Program],
    speller: Speller<'a>,
    /// Those of a state of the network, and of one of the search, which may be a pair.
    words: usize,
    whole: usize,
    items: Vec<Word>,
    blanked: Vec<u64>,
}

impl OnDemand<'_> {
    pub fn codec(&self, words: usize, whole: usize) -> Box<dyn Codec + '_> {
        let speller = Speller::new(self.reference);
        let programs = &self.programs;
        Box::new(ProgramCodec { programs, speller, words, whole, items: Vec::new(), blanked: Vec::new() })
    }

    /// Of what gives sealed bits their meaning.
    pub fn digest(&self) -> u64 {
        let mut digest = Digest::default();
        digest.add(self.reference.seal().digest);
        for program in &self.programs {
            digest.add((program.word, program.shift, program.initial, program.packing.digest()));
        }
        digest.finish()
    }
}

impl ProgramCodec<'_> {
    fn hash_of(&mut self, state: &[u64]) -> Result<u64, Spent> {
        let ProgramCodec { programs, speller, items, blanked, .. } = self;
        let mut unsealed = None;
        for start in (0..state.len()).step_by(self.words) {
            for program in programs.iter() {
                let bits = program.get(&state[start..]);
                if program.packing.is_sealed(&bits, speller) {
                    continue;
                }
                let hash = match program.packing.interned(&bits, speller.store) {
                    Some(word) => speller.hash(word)?,
                    None => {
                        let header = program.packing.unpack(&bits, speller.store, items);
                        speller.hash_parts(header, items)?
                    }
                };
                if unsealed.is_none() {
                    state.clone_into(blanked);
                }
                program.set(&mut blanked[start..], &program.initial);
                unsealed = Some(mix(unsealed.unwrap_or(0), hash));
            }
        }
        Ok(match unsealed {
            None => Verbatim::hash_of(state),
            Some(hash) => mix(Verbatim::hash_of(blanked), hash),
        })
    }
}

impl Codec for ProgramCodec<'_> {
    fn hash(&mut self, states: &[u64], hashes: &mut Vec<u64>) -> Result<(), Spent> {
        self.speller.begin();
        for state in states.chunks_exact(self.whole) {
            hashes.push(self.hash_of(state)?);
        }
        Ok(())
    }

    fn write(&mut self, states: &[u64], message: &mut Vec<u64>) -> Result<(), Spent> {
        let ProgramCodec { programs, speller, items, .. } = self;
        speller.begin();
        let start = message.len();
        message.extend_from_slice(states);
        for (number, state) in states.chunks_exact(self.words).enumerate() {
            for (position, program) in programs.iter().enumerate() {
                let bits = program.get(state);
                if program.packing.is_sealed(&bits, speller) {
                    continue;
                }
                program.set(&mut message[start + number * self.words..], &program.initial);
                let blank = ((number * programs.len() + position) as u64) << BLANK_SHIFT;
                if let Some(word) = program.packing.interned(&bits, speller.store) {
                    let word = speller.spell(word, message)?;
                    message.extend([blank | BY_WORD, word.0]);
                } else {
                    let header = program.packing.unpack(&bits, speller.store, items);
                    speller.write_record(blank | BY_ITEMS, header, items, message)?;
                }
            }
        }
        Ok(())
    }

    fn read(&mut self, count: usize, message: &[u64], states: &mut Vec<u64>) -> Result<(), Spent> {
        let ProgramCodec { programs, speller, items, .. } = self;
        speller.begin();
        let (blanked, mut records) = message.split_at(count * self.whole);
        blanked.clone_into(states);
        while let Some(&first) = records.split_off_first() {
            if first == VALUE {
                speller.read_value(&mut records, items)?;
                continue;
            }
            let blank = (first >> BLANK_SHIFT) as usize;
            let program = &programs[blank % programs.len()];
            let mut bits = Bits::default();
            let packed = &mut bits[..program.packing.words];
            if first & BY_WORD != 0 {
                let word = speller.resolve(Word(records[0]));
                records = &records[1..];
                program.packing.pack_word(word, speller.store, packed);
            } else {
                let header = speller.read_record(&mut records, items);
                program.packing.pack_items(header, items, speller.store, packed).ok_or(Spent::Memory)?;
            }
            program.set(&mut states[blank / programs.len() * self.words..], &bits);
        }
        Ok(())
    }
}
