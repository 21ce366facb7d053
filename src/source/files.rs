//! Where the text of scripts and programs comes from.

use std::fs::File;
use std::io::{self, Read};
use std::panic::RefUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::SIZE_LIMIT;

pub trait Files: Send + Sync + RefUnwindSafe {
    fn read(&self, path: &Path) -> io::Result<String>;

    /// Whether there is something there that may be read.
    fn has(&self, path: &Path) -> bool;

    /// The folders directly inside one, in order, if they can be listed.
    fn folders(&self, _path: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The same for all the paths of one file.
    fn identity(&self, path: &Path) -> PathBuf {
        path.canonicalize().unwrap_or_else(|_| path.to_owned())
    }
}

/// With standard input for `-`.
pub struct Disk;

impl Files for Disk {
    fn folders(&self, path: &Path) -> Vec<PathBuf> {
        let entries = path.read_dir().into_iter().flatten().flatten();
        let mut all: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
        all.sort();
        all
    }

    fn read(&self, path: &Path) -> io::Result<String> {
        read_up_to(path, SIZE_LIMIT)
    }

    fn has(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|metadata| !metadata.is_dir())
    }
}

/// Texts in memory, which stand in for the files with their paths. The rest are on the disk.
#[derive(Default)]
pub struct Buffers(FxHashMap<PathBuf, String>);

impl Buffers {
    pub fn insert(&mut self, path: &Path, text: &str) {
        self.0.insert(Disk.identity(path), text.trim_start_matches('\u{feff}').to_owned());
    }
}

impl Files for Buffers {
    fn read(&self, path: &Path) -> io::Result<String> {
        self.0.get(&self.identity(path)).cloned().map_or_else(|| Disk.read(path), Ok)
    }

    fn has(&self, path: &Path) -> bool {
        self.0.contains_key(&self.identity(path)) || Disk.has(path)
    }
}

static IS_READING: AtomicBool = AtomicBool::new(false);

/// Whether the process is waiting for a file, which may be a terminal or a pipe, and so heeds no budget.
pub fn is_reading() -> bool {
    IS_READING.load(Relaxed)
}

pub fn awaiting<T>(read: impl FnOnce() -> T) -> T {
    IS_READING.store(true, Relaxed);
    let result = read();
    IS_READING.store(false, Relaxed);
    result
}

/// UTF-16 needs its byte order mark.
pub fn read_up_to(path: &Path, limit: usize) -> io::Result<String> {
    let read = || read_bytes(path, limit);
    let bytes = if path == Path::new("-") || !path.is_file() { awaiting(read) } else { read() };
    Ok(encoding_rs::UTF_8.decode(&bytes?).0.into_owned())
}

fn read_bytes(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let reader: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes =
        Vec::with_capacity(path.metadata().map_or(0, |metadata| metadata.len() as usize).min(limit));
    if reader.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit {
        let message = format!("it is larger than the limit of {} MiB", limit >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}
