//! Entries as files, in a folder that several runs may share.
//!
//! An entry is a line with a checksum of its key and the rest, and then JSON. It appears whole, by a rename.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use crate::digest::Digest;
use crate::parallel::lock;

const ENDING: &str = ".result";
/// What even an empty file costs.
const BLOCK: u64 = 4096;
/// The folder is looked over whenever a run has added this part of its limit, and that much room is made.
const SLACK: u64 = 8;
/// The digits of a key.
const DIGITS: usize = 32;

pub struct Folder {
    path: PathBuf,
    limit: u64,
    /// The bytes that this run may add before it looks over the folder again.
    room: Mutex<u64>,
}

fn checksum(key: u128, json: &[u8]) -> String {
    format!("{:016x}\n", Digest::of((key, json)))
}

/// Of an entry, or of a draft that a run has left behind. No other file is ever removed.
fn is_own(name: &str) -> bool {
    name.split_at_checked(DIGITS).is_some_and(|(key, rest)| {
        key.bytes().all(|digit| digit.is_ascii_hexdigit()) && rest.starts_with(ENDING)
    })
}

impl Folder {
    pub fn open(path: &Path, limit: u64) -> io::Result<Folder> {
        fs::create_dir_all(path)?;
        Ok(Folder { path: path.to_owned(), limit, room: Mutex::new(0) })
    }

    fn name(key: u128) -> String {
        format!("{key:0DIGITS$x}{ENDING}")
    }

    pub fn read(&self, key: u128) -> Option<Vec<u8>> {
        let path = self.path.join(Folder::name(key));
        fs::metadata(&path).ok().filter(|found| found.is_file() && found.len() <= self.limit)?;
        let mut bytes = fs::read(&path).ok()?;
        let json = bytes.split_off(bytes.iter().position(|&byte| byte == b'\n')? + 1);
        if bytes != checksum(key, &json).as_bytes() {
            return None;
        }
        // Those that have gone unused for longest are removed first.
        _ = File::options().write(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        Some(json)
    }

    pub fn write(&self, key: u128, json: &[u8]) -> io::Result<()> {
        let checksum = checksum(key, json);
        let size = ((checksum.len() + json.len()) as u64).next_multiple_of(BLOCK);
        if size > self.limit {
            return Ok(());
        }
        let mut room = lock(&self.room);
        if *room < size {
            *room = size.max(self.limit / SLACK);
            self.shrink_to(self.limit - *room)?;
        }
        *room -= size;
        let name = Folder::name(key);
        let mut draft =
            tempfile::Builder::new().prefix(&name).make_in(&self.path, |path| File::create_new(path))?;
        draft.write_all(checksum.as_bytes())?;
        draft.write_all(json)?;
        draft.persist(self.path.join(name))?;
        Ok(())
    }

    fn shrink_to(&self, bytes: u64) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in self.path.read_dir()?.flatten() {
            if entry.file_name().to_str().is_some_and(is_own)
                && let Ok(metadata) = entry.metadata()
            {
                entries.push((
                    metadata.modified()?,
                    metadata.len().max(1).next_multiple_of(BLOCK),
                    entry.path(),
                ));
            }
        }
        entries.sort_unstable();
        let mut kept = 0;
        for (_, size, path) in entries.into_iter().rev() {
            kept += size;
            if kept > bytes {
                // Another run may have removed it already.
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
