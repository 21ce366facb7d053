//! The texts that are open in the editor.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use lsp_types::{TextDocumentContentChangeEvent, TextDocumentItem, Url};

use super::lines::{Encoding, Lines};
use crate::source::{Buffers, Disk, Files};
use crate::task::is_occam;

pub struct Document {
    /// Made up, if the URI is not a file's.
    pub path: PathBuf,
    /// As [`Files::identity`] gives it.
    pub identity: PathBuf,
    pub text: String,
    pub version: i32,
    pub is_occam: bool,
}

pub struct Documents {
    pub open: IndexMap<Url, Document>,
    pub folders: Vec<PathBuf>,
    pub encoding: Encoding,
}

pub fn path_of(uri: &Url) -> Option<PathBuf> {
    uri.to_file_path().ok().filter(|_| uri.scheme() == "file")
}

impl Documents {
    pub fn add(&mut self, item: TextDocumentItem) {
        // The includes of an untitled text are sought in the workspace.
        let path = path_of(&item.uri).unwrap_or_else(|| {
            let folder = self.folders.first().cloned().or_else(|| std::env::current_dir().ok());
            folder.unwrap_or_default().join(item.uri.as_str().replace(['/', '\\', ':'], "-"))
        });
        let document = Document {
            identity: Disk.identity(&path),
            is_occam: item.language_id == "occam" || is_occam(&path),
            path,
            text: item.text,
            version: item.version,
        };
        self.open.insert(item.uri, document);
    }

    pub fn edit(&mut self, uri: &Url, version: i32, changes: Vec<TextDocumentContentChangeEvent>) {
        let Some(document) = self.open.get_mut(uri) else { return };
        document.version = version;
        for change in changes {
            match change.range {
                Some(range) => {
                    let lines = Lines::new(&document.text, self.encoding);
                    let [start, end] = [range.start, range.end].map(|it| lines.offset(it) as usize);
                    document.text.replace_range(start.min(end)..start.max(end), &change.text);
                }
                None => document.text = change.text,
            }
        }
    }

    /// If one file is open under two names, the later stands for it.
    pub fn with_identity(&self, identity: &Path) -> Option<(&Url, &Document)> {
        self.open.iter().rfind(|entry| entry.1.identity == identity)
    }

    pub fn scripts(&self) -> impl Iterator<Item = &Document> {
        self.open.values().filter(|document| !document.is_occam)
    }

    /// The files as the editor has them now.
    pub fn snapshot(&self) -> Arc<dyn Files> {
        self.snapshot_with([])
    }

    /// The same, but for some other texts.
    pub fn snapshot_with<'t>(&self, others: impl IntoIterator<Item = (&'t Path, &'t str)>) -> Arc<dyn Files> {
        let mut buffers = Buffers::default();
        for document in self.open.values() {
            buffers.insert(&document.path, &document.text);
        }
        for (path, text) in others {
            buffers.insert(path, text);
        }
        Arc::new(Snapshot(buffers))
    }
}

struct Snapshot(Buffers);

impl Files for Snapshot {
    /// A pipe would block the server, and standard input is the protocol's.
    fn read(&self, path: &Path) -> io::Result<String> {
        if path == Path::new("-") || path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        self.0.read(path)
    }

    fn has(&self, path: &Path) -> bool {
        self.0.has(path)
    }

    fn folders(&self, path: &Path) -> Vec<PathBuf> {
        Disk.folders(path)
    }
}
