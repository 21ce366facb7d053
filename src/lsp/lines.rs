//! Between offsets in a text and the client's positions.

use line_index::{LineCol, LineIndex, WideEncoding, WideLineCol};
use lsp_types::{Position, PositionEncodingKind, Range};

use crate::cspm::with_line_feeds;

/// What a column counts.
#[derive(Clone, Copy, Default)]
pub enum Encoding {
    Utf8,
    #[default]
    Utf16,
    Utf32,
}

impl Encoding {
    pub fn named(name: &PositionEncodingKind) -> Option<Encoding> {
        [Encoding::Utf8, Encoding::Utf16, Encoding::Utf32].into_iter().find(|it| it.name() == *name)
    }

    pub fn name(self) -> PositionEncodingKind {
        match self {
            Encoding::Utf8 => PositionEncodingKind::UTF8,
            Encoding::Utf16 => PositionEncodingKind::UTF16,
            Encoding::Utf32 => PositionEncodingKind::UTF32,
        }
    }

    fn wide(self) -> Option<WideEncoding> {
        match self {
            Encoding::Utf8 => None,
            Encoding::Utf16 => Some(WideEncoding::Utf16),
            Encoding::Utf32 => Some(WideEncoding::Utf32),
        }
    }
}

pub struct Lines {
    text: String,
    index: LineIndex,
    encoding: Encoding,
    /// The bytes before offset 0.
    skipped: u32,
}

impl Lines {
    pub fn new(text: &str, encoding: Encoding) -> Lines {
        let text = with_line_feeds(text).into_owned();
        Lines { index: LineIndex::new(&text), text, encoding, skipped: 0 }
    }

    /// A byte order mark in a buffer takes a column, but the front end never sees it.
    pub fn after_mark(text: &str, encoding: Encoding) -> Lines {
        let skipped = text.len() - text.trim_start_matches('\u{feff}').len();
        Lines { skipped: skipped as u32, ..Lines::new(text, encoding) }
    }

    /// A position past the end of a line or of the text means that end.
    pub fn offset(&self, Position { line, character }: Position) -> u32 {
        let Some(range) = self.index.line(line) else { return self.text.len() as u32 - self.skipped };
        let text = self.text[range].trim_end_matches(['\r', '\n']);
        let col = character.min(text.len() as u32);
        let bytes = self.encoding.wide().and_then(|wide| self.index.to_utf8(wide, WideLineCol { line, col }));
        let column = bytes.map_or(col, |it| it.col) as usize;
        let column = (0..=column.min(text.len())).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0);
        (u32::from(range.start()) + column as u32).saturating_sub(self.skipped)
    }

    pub fn position(&self, offset: u32) -> Position {
        let offset = (offset + self.skipped).min(self.text.len() as u32);
        let place @ LineCol { line, col } = self.index.line_col(offset.into());
        let wide = self.encoding.wide().and_then(|wide| self.index.to_wide(wide, place));
        Position { line, character: wide.map_or(col, |it| it.col) }
    }

    pub fn range(&self, start: u32, end: u32) -> Range {
        Range { start: self.position(start), end: self.position(end) }
    }

    /// The part of the range on each of its lines.
    pub fn split(&self, start: u32, end: u32) -> impl Iterator<Item = Range> {
        let text = &self.text[(start + self.skipped) as usize..(end + self.skipped) as usize];
        let mut next = start;
        text.split_inclusive('\n').map(move |line| {
            let start = next;
            next += line.len() as u32;
            self.range(start, start + line.trim_end_matches(['\r', '\n']).len() as u32)
        })
    }
}
