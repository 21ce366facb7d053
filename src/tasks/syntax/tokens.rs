//! Words, numbers, strings and symbols, and a cursor over them.

use crate::diagnostic::{Diagnostic, Span};
use crate::source::NOT_UTF_8;

/// Longest first.
const SYMBOLS: [&str; 33] = [
    "..", "++", "--", "+=", "-=", "*=", "/=", "%=", "==", "!=", "<=", ">=", "&&", "||", "+", "-", "*", "/",
    "%", "<", ">", "=", "!", "?", ":", ";", ",", "(", ")", "[", "]", "{", "}",
];
const NESTING_LIMIT: usize = 200;

pub type Parsed<T> = Result<T, Diagnostic>;

#[derive(Clone, Copy)]
pub struct Token<'t> {
    /// Empty at the end.
    pub text: &'t str,
    pub span: Span,
}

pub struct Tokens<'t> {
    tokens: Vec<Token<'t>>,
    position: usize,
    /// Of the tree that is being built.
    pub depth: usize,
}

pub fn is_word_part(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// The length of the comment or token with which the text starts, and whether it is a token.
fn measure(text: &str) -> Result<(usize, bool), String> {
    let first = text.chars().next().expect("there is more text");
    let line = || text.find(['\n', '\r']).unwrap_or(text.len());
    if first.is_whitespace() {
        Ok((first.len_utf8(), false))
    } else if text.starts_with("//") {
        Ok((line(), false))
    } else if let Some(comment) = text.strip_prefix("/*") {
        Ok((comment.find("*/").ok_or("this comment has no end")? + 4, false))
    } else if first == '"' {
        Ok((text[1..].find('"').ok_or("this string has no end")? + 2, true))
    } else if is_word_part(first) {
        Ok((text.find(|letter| !is_word_part(letter)).unwrap_or(text.len()), true))
    } else if let Some(symbol) = SYMBOLS.iter().find(|&symbol| text.starts_with(symbol)) {
        Ok((symbol.len(), true))
    } else {
        Err(match first {
            char::REPLACEMENT_CHARACTER => NOT_UTF_8.to_owned(),
            '#' => "there is no preprocessor; a constant is written `const N = 3;`".to_owned(),
            '&' | '|' | '^' | '~' => "there are no pointers, and no operators on bits".to_owned(),
            _ => format!("`{}` has no meaning here", first.escape_debug()),
        })
    }
}

impl<'t> Tokens<'t> {
    pub fn new(text: &'t str, whole: Span) -> Parsed<Tokens<'t>> {
        let span = |start: usize, length: usize| Span {
            start: whole.start + start as u32,
            end: whole.start + (start + length) as u32,
            ..whole
        };
        let mut tokens = Vec::new();
        let mut start = 0;
        while start < text.len() {
            let (length, is_token) =
                measure(&text[start..]).map_err(|why| Diagnostic::at(span(start, 0), why))?;
            if is_token {
                tokens.push(Token { text: &text[start..start + length], span: span(start, length) });
            }
            start += length;
        }
        tokens.push(Token { text: "", span: span(text.trim_end().len(), 0) });
        Ok(Tokens { tokens, position: 0, depth: 0 })
    }

    pub fn peek(&self) -> Token<'t> {
        self.ahead(0)
    }

    pub fn ahead(&self, count: usize) -> Token<'t> {
        self.tokens[(self.position + count).min(self.tokens.len() - 1)]
    }

    pub fn take(&mut self) -> Token<'t> {
        let token = self.peek();
        self.position += usize::from(!token.text.is_empty());
        token
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let is_next = self.peek().text == text;
        if is_next {
            self.take();
        }
        is_next
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        match self.eat(text) {
            true => Ok(()),
            // What is missing belongs to the line before.
            false if text == ";" => {
                let last = self.since(self.peek().span);
                Err(Diagnostic::at(Span { start: last.end, ..last }, "expected `;`"))
            }
            false => Err(self.unexpected(&format!("`{text}`"))),
        }
    }

    pub fn unexpected(&self, wanted: &str) -> Diagnostic {
        let Token { text, span } = self.peek();
        let found = if text.is_empty() { "the end".to_owned() } else { format!("`{text:.40}`") };
        Diagnostic::at(span, format!("expected {wanted}, and found {found}"))
    }

    /// From there to the last token that was taken.
    pub fn since(&self, start: Span) -> Span {
        Span { end: self.tokens[self.position.saturating_sub(1)].span.end, ..start }
    }

    pub fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > NESTING_LIMIT {
            return Err(Diagnostic::at(
                self.peek().span,
                format!("this is nested more than {NESTING_LIMIT} deep"),
            ));
        }
        Ok(())
    }
}
