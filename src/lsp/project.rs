//! One script with its includes, as it was at one moment.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lsp_types::{Location, Range, Url};
use rustc_hash::FxHashSet;

use super::documents::Documents;
use super::lines::Lines;
use crate::checker::guarded;
use crate::cspm::Additions;
use crate::cspm::survey::{Survey, survey};
use crate::diagnostic::{Diagnostic, FileId, Span};
use crate::report::reason;
use crate::source::{Files, Sources};

/// Sources, and where the editor finds them.
pub struct Atlas {
    pub sources: Sources,
    /// By [`FileId`]. There is none for the text of a flag or a built-in library.
    files: Vec<Option<File>>,
    /// The identity of every file that was asked for, found or not.
    inputs: FxHashSet<PathBuf>,
}

pub struct File {
    pub identity: PathBuf,
    pub uri: Url,
    pub lines: Lines,
}

impl Atlas {
    pub fn new(sources: Sources, documents: &Documents) -> Atlas {
        let read: FxHashSet<&str> = sources.files().map(|file| file.0).collect();
        let file = |(position, text)| {
            let path = read.get(sources.path(FileId::new(position)))?;
            let identity = sources.origin().identity(Path::new(path));
            let (uri, text) = match documents.with_identity(&identity) {
                Some((uri, open)) if open.text.trim_start_matches('\u{feff}') == text => {
                    (uri.clone(), &*open.text)
                }
                Some((uri, _)) => (uri.clone(), text),
                None => (Url::from_file_path(&identity).ok()?, text),
            };
            Some(File { identity, uri, lines: Lines::after_mark(text, documents.encoding) })
        };
        let files = sources.texts().enumerate().map(file).collect();
        let inputs = sources.consulted().map(|path| sources.origin().identity(path)).collect();
        Atlas { sources, files, inputs }
    }

    pub fn file(&self, file: FileId) -> Option<&File> {
        self.files.get(file.index())?.as_ref()
    }

    pub fn files(&self) -> impl Iterator<Item = (FileId, &File)> {
        self.files
            .iter()
            .enumerate()
            .filter_map(|(position, file)| Some((FileId::new(position), file.as_ref()?)))
    }

    /// A file that is included twice has two.
    pub fn ids(&self, identity: &Path) -> impl Iterator<Item = FileId> {
        self.files().filter(move |file| file.1.identity == identity).map(|file| file.0)
    }

    pub fn holds(&self, identity: &Path) -> bool {
        self.ids(identity).next().is_some()
    }

    pub fn depends_on(&self, identity: &Path) -> bool {
        self.inputs.contains(identity)
    }

    pub fn text(&self, file: FileId) -> &str {
        self.sources.text(self.sources.whole(file))
    }

    pub fn range(&self, span: Span) -> Option<Range> {
        Some(self.file(span.file)?.lines.range(span.start, span.end))
    }

    pub fn location(&self, span: Span) -> Option<Location> {
        Some(Location { uri: self.file(span.file)?.uri.clone(), range: self.range(span)? })
    }

    /// Such as `library.csp:12`.
    pub fn place(&self, span: Span) -> String {
        let name = Path::new(self.sources.path(span.file)).file_name().unwrap_or_default();
        let line = self.range(span).map_or(self.sources.position(span).line, |it| it.start.line as usize + 1);
        format!("{}:{line}", name.display())
    }
}

pub struct Project {
    /// The script that includes the rest.
    pub root: PathBuf,
    pub atlas: Atlas,
    pub survey: Survey,
}

impl Project {
    pub fn load(root: &Path, files: Arc<dyn Files>, additions: &Additions, documents: &Documents) -> Project {
        let mut sources = Sources::reading(Some(files));
        let survey = match sources.read(root) {
            Ok(text) => guarded(|| survey(root, text, additions, &mut sources))
                .unwrap_or_else(|doubt| Survey::failed(Diagnostic::new(reason(&doubt)))),
            Err(error) => Survey::failed(Diagnostic::unreadable(root, &error)),
        };
        Project { root: root.to_owned(), atlas: Atlas::new(sources, documents), survey }
    }

    pub fn root_file(&self) -> Option<&File> {
        self.atlas.file(FileId(0))
    }
}
