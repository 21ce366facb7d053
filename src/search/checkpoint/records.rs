//! A file of records, each of which shows whether it is whole and in its place.
//!
//! A record is words: its kind, its length, a checksum, and that many more. The checksum is seeded with the first two,
//! with the record's offset, and with a number that is the file's own.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use bytemuck::{cast_slice, cast_slice_mut};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// How much work a failure of the whole machine may lose.
const SYNC_INTERVAL: Duration = Duration::from_secs(10);
const HEAD_BYTES: u64 = 24;

fn checksum(seed: u64, offset: u64, kind: u64, words: &[u64]) -> u64 {
    xxh3_64_with_seed(cast_slice(words), xxh3_64(cast_slice(&[seed, offset, kind, words.len() as u64])))
}

pub struct Writer {
    file: BufWriter<File>,
    seed: u64,
    offset: u64,
    synced: Instant,
}

impl Writer {
    pub fn create(path: &Path, seed: u64) -> io::Result<Writer> {
        let file = BufWriter::with_capacity(1 << 18, File::create_new(path)?);
        Ok(Writer { file, seed, offset: 0, synced: Instant::now() })
    }

    pub fn append(&mut self, kind: u64, words: &[u64]) -> io::Result<()> {
        let head = [kind, words.len() as u64, checksum(self.seed, self.offset, kind, words)];
        self.file.write_all(cast_slice(&head))?;
        self.file.write_all(cast_slice(words))?;
        self.offset += HEAD_BYTES + size_of_val(words) as u64;
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.file.flush()?;
        if self.synced.elapsed() >= SYNC_INTERVAL {
            self.file.get_ref().sync_data()?;
            self.synced = Instant::now();
        }
        Ok(())
    }
}

/// Why a record cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Unreadable,
    CutShort,
    Damaged,
}

impl From<io::Error> for Flaw {
    fn from(_: io::Error) -> Flaw {
        Flaw::Unreadable
    }
}

pub struct Reader {
    file: BufReader<File>,
    seed: u64,
    pub offset: u64,
    pub size: u64,
}

impl Reader {
    pub fn open(path: &Path, seed: u64, offset: u64) -> Result<Reader, Flaw> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(Reader { size: file.metadata()?.len(), file: BufReader::new(file), seed, offset })
    }

    /// The kind and the words of the next record.
    pub fn read(&mut self) -> Result<(u64, Vec<u64>), Flaw> {
        let room = self.size.checked_sub(self.offset + HEAD_BYTES).ok_or(Flaw::CutShort)?;
        let mut head = [0u64; 3];
        self.file.read_exact(cast_slice_mut(&mut head))?;
        let [kind, length, expected] = head;
        if length > room / 8 {
            return Err(Flaw::CutShort);
        }
        let mut words = vec![0; length as usize];
        self.file.read_exact(cast_slice_mut(&mut words))?;
        if checksum(self.seed, self.offset, kind, &words) != expected {
            return Err(Flaw::Damaged);
        }
        self.offset += HEAD_BYTES + 8 * length;
        Ok((kind, words))
    }
}
