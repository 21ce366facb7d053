//! Places in source files, and messages about them.

id!(
    /// A file among the sources of one script.
    #[derive(serde::Serialize, serde::Deserialize)]
    FileId
);

/// A range of bytes in a decoded source file.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

/// An error or a note, as data until it is rendered.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostic {
    pub message: String,
    /// The places concerned, each with a caption that may be empty. The first is the main one.
    pub labels: Vec<(Span, String)>,
    /// Facts that explain it, such as the chain of calls.
    pub notes: Vec<String>,
    /// What to write instead.
    pub help: Option<String>,
}

impl Diagnostic {
    pub const MOST: usize = 100;

    pub fn new(message: impl Into<String>) -> Self {
        Diagnostic { message: message.into(), ..Diagnostic::default() }
    }

    pub fn unreadable(path: &std::path::Path, cause: &std::io::Error) -> Diagnostic {
        Diagnostic::new(format!("cannot read {}: {cause}", path.display()))
    }

    pub fn at(span: Span, message: impl Into<String>) -> Self {
        Diagnostic::new(message).label(span, "")
    }

    pub fn label(mut self, span: Span, caption: impl Into<String>) -> Self {
        self.labels.push((span, caption.into()));
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Sorts by place and keeps one for each place, since every instance of a module repeats its errors.
    pub fn in_order(mut all: Vec<Diagnostic>) -> Vec<Diagnostic> {
        all.sort_by_key(Diagnostic::span);
        all.dedup_by(|a, b| a.span().is_some() && a.span() == b.span());
        Diagnostic::first_few(all)
    }

    /// Each costs as much to show as its line is long, and nobody reads thousands.
    pub fn first_few(mut all: Vec<Diagnostic>) -> Vec<Diagnostic> {
        if all.len() > Diagnostic::MOST + 1 {
            let more = all.len() - Diagnostic::MOST;
            all.truncate(Diagnostic::MOST);
            all.push(Diagnostic::new(format!("there are {more} more errors")));
        }
        all
    }

    pub fn span(&self) -> Option<Span> {
        self.labels.first().map(|label| label.0)
    }
}

/// With commas between the thousands.
pub fn grouped(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// The start of a line from outside, which may have any length.
pub fn excerpt(line: &str) -> String {
    let mut shown = String::from_iter(line.chars().take(100));
    shown.extend((shown.len() < line.len()).then_some('…'));
    shown
}
