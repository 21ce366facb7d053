//! The words of a file, whether or not it parses.

use std::ops::Range;

use pest::Parser;

use super::{Grammar, Rule, layout, with_line_feeds};

#[rustfmt::skip]
pub const KEYWORDS: [&str; 24] = [
    "and", "or", "not", "if", "then", "else", "let", "within", "true", "false",
    "channel", "datatype", "subtype", "nametype", "assert", "external", "transparent", "module", "exports",
    "endmodule", "instance", "Timed", "include", "print",
];
pub(super) const DECLARATION_KEYWORDS: &[&str] = KEYWORDS.split_at(10).1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lexeme {
    Comment,
    /// A property such as `[deadlock free]` counts as one.
    Keyword,
    Name,
    Number,
    Quoted,
    Operator,
}

pub fn is_name_part(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_' || letter == '\''
}

/// Whether a declaration could have this name.
pub fn is_name(text: &str) -> bool {
    text.chars().all(is_name_part) && Grammar::parse(Rule::name, text).is_ok_and(|name| name.as_str() == text)
}

/// In order, and without brackets or commas.
pub fn lexemes(text: &str) -> Vec<(Range<usize>, Lexeme)> {
    let text = &*with_line_feeds(text);
    let classify = |range: Range<usize>| {
        let piece = &text[range.clone()];
        let lexeme = match piece.as_bytes() {
            [b'-', b'-', ..] | [b'{', b'-', ..] => Lexeme::Comment,
            [b'"' | b'\'', ..] => Lexeme::Quoted,
            [b'0'..=b'9', ..] => Lexeme::Number,
            [b'[', ..] if piece.contains(char::is_lowercase) => Lexeme::Keyword,
            [b'(' | b')' | b'{' | b'}' | b','] => return None,
            [b'a'..=b'z' | b'A'..=b'Z', ..] => {
                // The layout takes all of a `print` as one piece.
                let word = piece.split(|letter| !is_name_part(letter)).next()?;
                let lexeme = if KEYWORDS.contains(&word) { Lexeme::Keyword } else { Lexeme::Name };
                return Some((range.start..range.start + word.len(), lexeme));
            }
            _ => Lexeme::Operator,
        };
        Some((range, lexeme))
    };
    layout::pieces(text).into_iter().filter_map(classify).collect()
}
