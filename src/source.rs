//! The text of a script's files, and diagnostics drawn against it.

mod files;

use std::hash::BuildHasher;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

pub use files::{Buffers, Disk, Files, awaiting, is_reading, read_up_to};

use crate::diagnostic::{Diagnostic, FileId, Span};

/// The most that one script may hold, its includes counted each time.
pub const SIZE_LIMIT: usize = 64 << 20;

/// What every reader says of U+FFFD outside a comment. Different bytes have all become that one character.
pub const NOT_UTF_8: &str = "this holds a byte that is not UTF-8";

#[derive(Clone, Default)]
pub struct Sources {
    /// If not the disk.
    origin: Option<Arc<dyn Files>>,
    files: Vec<Arc<Source>>,
    size: usize,
    /// Every file that was asked for, with a hash of its text if it could be read.
    consulted: Vec<(PathBuf, Option<u64>)>,
}

struct Source {
    path: String,
    text: String,
    line_starts: Vec<usize>,
}

/// A line and a column in characters, both from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

fn fingerprint(text: &io::Result<String>) -> Option<u64> {
    text.as_ref().ok().map(|text| rustc_hash::FxBuildHasher.hash_one(text))
}

impl Sources {
    pub fn reading(origin: Option<Arc<dyn Files>>) -> Sources {
        Sources { origin, ..Sources::default() }
    }

    pub fn origin(&self) -> &dyn Files {
        self.origin.as_deref().unwrap_or(&Disk)
    }

    pub fn read(&mut self, path: &Path) -> io::Result<String> {
        let text = self.origin().read(path);
        self.consulted.push((path.to_owned(), fingerprint(&text)));
        text
    }

    /// Takes a copy of a file that others have read.
    pub fn adopt(&mut self, others: &Sources, file: FileId) -> FileId {
        self.consulted.extend_from_slice(&others.consulted);
        self.add(others.path(file), others.text(others.whole(file)).to_owned())
    }

    /// Every file that was asked for.
    pub fn consulted(&self) -> impl Iterator<Item = &Path> {
        self.consulted.iter().map(|entry| entry.0.as_path())
    }

    /// Every text, also those of flags.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|source| source.text.as_str())
    }

    /// The path and text of those that came from files.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        let ids = (0..self.files.len()).map(FileId::new).filter(|&file| self.is_file(file));
        ids.map(|file| (self.path(file), self.files[file.index()].text.as_str()))
    }

    /// Whether reading the files again would give something else.
    pub fn is_stale(&self) -> bool {
        self.consulted.iter().any(|(path, known)| fingerprint(&self.origin().read(path)) != *known)
    }

    /// Whether the text came from a file, rather than from a flag or from cspcheck itself.
    pub fn is_file(&self, file: FileId) -> bool {
        self.consulted.iter().any(|entry| entry.1.is_some() && entry.0 == Path::new(self.path(file)))
    }

    /// The line in which a span starts, without its indentation.
    pub fn line_text(&self, span: Span) -> &str {
        self.text(self.line(span.file, self.position(span).line)).trim()
    }

    /// As much of a span as lies in one line.
    pub fn first_line(&self, span: Span) -> &str {
        self.text(span).lines().next().unwrap_or_default().trim_end()
    }

    pub fn add(&mut self, path: &str, text: String) -> FileId {
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
        let line_starts = std::iter::once(0).chain(breaks).collect();
        self.size += text.len();
        self.files.push(Arc::new(Source { path: path.to_owned(), text, line_starts }));
        FileId::new(self.files.len() - 1)
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn path(&self, file: FileId) -> &str {
        &self.files[file.index()].path
    }

    pub fn whole(&self, file: FileId) -> Span {
        Span { file, start: 0, end: self.files[file.index()].text.len() as u32 }
    }

    /// Counted from 1.
    pub fn line(&self, file: FileId, line: usize) -> Span {
        let source = &self.files[file.index()];
        let start = source.line_starts[line - 1];
        Span {
            file,
            start: start as u32,
            end: (start + source.text[start..].lines().next().map_or(0, str::len)) as u32,
        }
    }

    pub fn text(&self, span: Span) -> &str {
        &self.files[span.file.index()].text[span.start as usize..span.end as usize]
    }

    pub fn position(&self, span: Span) -> Position {
        let source = &self.files[span.file.index()];
        let line = source.line_starts.partition_point(|&start| start <= span.start as usize);
        let column = source.text[source.line_starts[line - 1]..span.start as usize].chars().count() + 1;
        Position { line, column }
    }

    /// The column after a line of the file with this path, in UTF-16 units.
    pub fn end_column(&self, path: &str, line: usize) -> usize {
        let file =
            self.files.iter().position(|source| source.path == path && line <= source.line_starts.len());
        1 + file.map_or(0, |file| self.text(self.line(FileId::new(file), line)).encode_utf16().count())
    }

    /// `path:line`
    pub fn place(&self, span: Span) -> String {
        format!("{}:{}", self.path(span.file), self.position(span).line)
    }

    pub fn render_error(&self, diagnostic: &Diagnostic, colour: bool) -> String {
        self.render(Level::ERROR, diagnostic, colour)
    }

    pub fn render_note(&self, diagnostic: &Diagnostic, colour: bool) -> String {
        self.render(Level::NOTE, diagnostic, colour)
    }

    fn render(&self, level: Level, diagnostic: &Diagnostic, colour: bool) -> String {
        let mut group = Group::with_title(level.primary_title(&diagnostic.message));
        let mut kind = AnnotationKind::Primary;
        for labels in diagnostic.labels.chunk_by(|a, b| a.0.file == b.0.file) {
            let source = &self.files[labels[0].0.file.index()];
            // Only the lines concerned, so that many errors in a large file stay cheap.
            let lines = || labels.iter().map(|label| self.position(label.0).line);
            let first = lines().min().unwrap_or(1);
            let last = lines().max().unwrap_or(1);
            let line_end =
                |line: usize| source.line_starts.get(line).map_or(source.text.len(), |next| next - 1);
            let start = source.line_starts[first - 1];
            let mut snippet =
                Snippet::source(&source.text[start..line_end(last)]).line_start(first).path(&source.path);
            for (span, caption) in labels {
                let end = (span.end as usize).min(line_end(self.position(*span).line));
                let annotation = kind.span(span.start as usize - start..end - start);
                snippet = snippet.annotation(annotation.label(Some(caption).filter(|text| !text.is_empty())));
                kind = AnnotationKind::Context;
            }
            group = group.element(snippet);
        }
        let notes = diagnostic.notes.iter().map(|note| Level::NOTE.message(note));
        let group =
            group.elements(notes).elements(diagnostic.help.iter().map(|help| Level::HELP.message(help)));
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}
