//! A second look at a file that has errors, so that an unfinished declaration does not swallow those below it.

use std::ops::Range;

use super::{Bracket, Layout, OPERAND, Scanner};
use crate::cspm::syntax::is_name_part;
use crate::cspm::syntax::lexeme::DECLARATION_KEYWORDS;
use crate::diagnostic::Span;

/// What the first look found.
#[derive(Default)]
pub struct Hints {
    /// The lines that parsed, in order. They are left as they were.
    pub sound: Vec<Range<usize>>,
    pub open_lets: Vec<usize>,
}

/// Its lines include those with errors.
pub fn lenient_layout(source: &str, span: Span, hints: &Hints) -> Layout {
    Scanner { hints: Some(hints), ..Scanner::new(source, span) }.finish()
}

/// Every token and comment, in order.
pub fn pieces(source: &str) -> Vec<Range<usize>> {
    let hints = Some(&Hints::default());
    let mut scanner = Scanner { hints, pieces: Some(Vec::new()), ..Scanner::new(source, Span::default()) };
    scanner.run();
    scanner.pieces.unwrap_or_default()
}

/// Whether the text starts like `f(x)(y) =` or `f :: `, which no expression does.
pub fn starts_definition(text: &str) -> bool {
    let mut depth = 0;
    let after_name = text.trim_start_matches(is_name_part);
    let after_parameters = after_name.trim_start_matches(|letter| {
        let is_inside = depth > 0 || letter == '(';
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter != '\n' && (is_inside || letter == ' ' || letter == '\t')
    });
    after_parameters.strip_prefix('=').is_some_and(|rest| !rest.starts_with(['=', '>']))
        || after_parameters.starts_with(":: ")
}

impl Scanner<'_> {
    pub(super) fn note_piece(&mut self, length: usize) {
        if let Some(pieces) = self.pieces.as_mut().filter(|_| length > 0) {
            pieces.push(self.at..self.at + length);
        }
    }

    /// Ends whatever is unfinished, if this word shows that something else begins.
    pub(super) fn resume_at(&mut self, word: &str) {
        let (Some(hints), Some(line)) = (self.hints, self.line.clone()) else { return };
        let next_sound = hints.sound.partition_point(|sound| sound.end <= self.at);
        if hints.sound.get(next_sound).is_some_and(|sound| sound.start <= self.at) {
            return;
        }
        if word == "within" {
            return self.close_inside_let();
        }
        if self.newline.is_none() || !(DECLARATION_KEYWORDS.contains(&word) || starts_definition(self.rest()))
        {
            return;
        }
        let is_indented = self.indentation(self.at) > self.indentation(line.start);
        let previous = self.source[line].rsplit(|letter| !is_name_part(letter)).next().unwrap_or_default();
        if !is_indented && self.open_lets.first().is_some_and(|start| hints.open_lets.contains(start)) {
            self.open_lets.clear();
            self.end_line();
        } else if previous == "let" || is_indented && DECLARATION_KEYWORDS.contains(&previous) {
            return;
        }
        self.close_inside_let();
        self.last = OPERAND;
    }

    fn close_inside_let(&mut self) {
        while !self.open_lets.is_empty()
            && matches!(self.innermost(), Some(Bracket::Plain | Bracket::Sequence))
        {
            self.close();
        }
    }

    fn indentation(&self, at: usize) -> usize {
        let start = self.source[..at].rfind('\n').map_or(0, |newline| newline + 1);
        self.source[start..].bytes().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
    }
}
