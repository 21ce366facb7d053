//! The finished levels of searches, on disk. `docs/cluster.md` gives the format.
//!
//! A run that resumes takes the same steps as the first did, but reads each level in place of expanding the one above.
//! So nothing else has to be saved: not the network, the specification, nor what the other engines have done.

mod journal;
mod manifest;
mod records;

use std::path::{Path, PathBuf};

pub use journal::{Block, Journal, SavedLevel};

use crate::diagnostic::Diagnostic;
use crate::digest::Digest;
use crate::source::Sources;

/// Where the searches for one question are kept.
pub struct Checkpoint {
    /// That of the script.
    folder: PathBuf,
    question: u64,
}

impl Checkpoint {
    /// `question` is a digest of its text, and of all the script's.
    pub fn new(root: &Path, script: &Path, defines: &[(String, String)], question: u64) -> Checkpoint {
        let named = script.components().filter(|part| *part != std::path::Component::CurDir);
        let parts = Vec::from_iter(named.map(|part| part.as_os_str().to_string_lossy()));
        let stem = script.file_stem().unwrap_or_default().to_string_lossy();
        let stem: String = stem.chars().take(40).collect();
        Checkpoint { folder: root.join(format!("{stem}-{:016x}", Digest::of((parts, defines)))), question }
    }

    /// Starts the folder, or else makes sure that it is of these very files.
    pub fn open(&self, sources: &Sources) -> Result<(), Diagnostic> {
        manifest::open(&self.folder, sources)
    }

    pub(super) fn journal(&self, search: u64) -> Journal {
        Journal::new(self.folder.join(format!("{:016x}", Digest::of([self.question, search]))))
    }
}
