//! The files of a script as they were when it was loaded.
//!
//! An expression can only be added to a script by loading it again. By then its files may have been edited or
//! removed, or the working directory changed.

use std::hash::Hash;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use rustc_hash::FxHashMap;

use crate::parallel::lock;
use crate::source::{Disk, Files};

#[derive(Default)]
pub struct Snapshot {
    /// Texts that stand in for files, by their tidied paths.
    given: FxHashMap<PathBuf, String>,
    texts: Mutex<FxHashMap<PathBuf, String>>,
    present: Mutex<FxHashMap<PathBuf, bool>>,
    identities: Mutex<FxHashMap<PathBuf, PathBuf>>,
}

/// Without `.` and `..`. The disk cannot be asked about a file that is not on it.
fn tidied(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => _ = tidy.pop(),
            part => tidy.push(part),
        }
    }
    tidy
}

fn first_answer<K: Hash + Eq, V: Clone>(
    known: &Mutex<FxHashMap<K, V>>,
    key: K,
    ask: impl FnOnce() -> V,
) -> V {
    lock(known).entry(key).or_insert_with(ask).clone()
}

impl Snapshot {
    pub fn new(given: Vec<(PathBuf, String)>) -> Snapshot {
        let given =
            given.iter().map(|(path, text)| (tidied(path), text.trim_start_matches('\u{feff}').into()));
        Snapshot { given: given.collect(), ..Snapshot::default() }
    }
}

impl Files for Snapshot {
    fn read(&self, path: &Path) -> io::Result<String> {
        let known = self.given.get(&tidied(path)).cloned().or_else(|| lock(&self.texts).get(path).cloned());
        if let Some(text) = known {
            return Ok(text);
        }
        let text = Disk.read(path)?;
        Ok(first_answer(&self.texts, path.to_owned(), || text))
    }

    fn has(&self, path: &Path) -> bool {
        self.given.contains_key(&tidied(path))
            || first_answer(&self.present, path.to_owned(), || Disk.has(path))
    }

    fn identity(&self, path: &Path) -> PathBuf {
        let tidy = tidied(path);
        if self.given.contains_key(&tidy) {
            return tidy;
        }
        first_answer(&self.identities, path.to_owned(), || Disk.identity(path))
    }
}
