//! The parts of CSPm that a grammar handles badly: nested comments, which newlines separate declarations,
//! and whether `<` and `>` compare or enclose a sequence.
//!
//! The result has the length of the input, so offsets into one are offsets into the other.

mod lenient;

use std::ops::Range;

use super::Pragma;
use super::lookalike::ascii_form;
use crate::diagnostic::{Diagnostic, Span};
use crate::source::NOT_UTF_8;
pub use lenient::{Hints, lenient_layout, pieces, starts_definition};

/// The deepest nesting of brackets and `let`.
const NESTING_LIMIT: usize = 1_000;
/// The most `if`s, `within`s, `@`s and prefix operators that may be open at once.
const OPEN_FORM_LIMIT: usize = 20_000;

pub struct Layout {
    pub text: String,
    /// The top-level lines that have no error.
    pub lines: Vec<Range<usize>>,
    pub pragmas: Vec<Pragma>,
    pub errors: Vec<Diagnostic>,
    /// Where each `let` without a `within` starts.
    pub open_lets: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Bracket {
    Plain,
    Sequence,
    Let,
    Timed,
}

/// What a token does to the newlines and operands around it.
#[derive(Clone, Copy, Default)]
struct Role {
    /// It continues the line above.
    joins: bool,
    /// It cannot end a declaration, and an operand may follow it.
    continues: bool,
}

const OPERAND: Role = Role { joins: false, continues: false };
const SUFFIX: Role = Role { joins: true, continues: false };
const PREFIX: Role = Role { joins: false, continues: true };
const INFIX: Role = Role { joins: true, continues: true };

/// Longest first. The number is the change in bracket depth.
#[rustfmt::skip]
const SYMBOLS: &[(&str, Role, i8)] = &[
    ("[FD=", INFIX, 0), ("[RD=", INFIX, 0), ("[VD=", INFIX, 0), ("[T=", INFIX, 0), ("[F=", INFIX, 0),
    ("[R=", INFIX, 0), ("[V=", INFIX, 0), ("|~|", INFIX, 0), ("|||", INFIX, 0), ("<->", INFIX, 0),
    ("->", INFIX, 0), ("<-", INFIX, 0), ("<=", INFIX, 0), (">=", INFIX, 0), ("=>", INFIX, 0), ("==", INFIX, 0),
    ("[]", INFIX, 0), ("[>", INFIX, 0), ("||", INFIX, 0), ("[[", INFIX, 1), ("]]", SUFFIX, -1),
    ("|>", INFIX, -1), ("/+", INFIX, 1), ("+\\", INFIX, -1), ("[", INFIX, 1), ("]", INFIX, -1),
    ("(", PREFIX, 1), (")", SUFFIX, -1), ("{", PREFIX, 1), ("}", SUFFIX, -1), ("-", PREFIX, 0),
    ("#", PREFIX, 0), ("_", SUFFIX, 0),
];

pub fn layout(source: &str, span: Span) -> Layout {
    Scanner::new(source, span).finish()
}

/// Whether the list after a colon is empty. It could begin on that line, or on an indented one.
fn lists_nothing(rest: &str) -> bool {
    let is_blank = |line: &&str| line.trim().is_empty() || line.trim_start().starts_with("--");
    let mut lines = rest.lines();
    lines.next().is_none_or(|line| is_blank(&line))
        && lines.find(|line| !is_blank(line)).is_none_or(|line| {
            !line.starts_with([' ', '\t']) || line.contains('=') || line.contains("assert")
        })
}

#[derive(Default)]
struct Scanner<'a> {
    source: &'a str,
    span: Span,
    text: Vec<u8>,
    at: usize,
    /// Each with the count of open forms outside it.
    brackets: Vec<(Bracket, usize)>,
    open_forms: usize,
    last: Role,
    /// The first newline since the last token.
    newline: Option<usize>,
    line: Option<Range<usize>>,
    line_is_sound: bool,
    /// The next brace at the level of declarations opens a `Timed` section.
    awaits_section: bool,
    lines: Vec<Range<usize>>,
    pragmas: Vec<Pragma>,
    errors: Vec<Diagnostic>,
    open_lets: Vec<usize>,
    /// Present in the second look at a file that has errors.
    hints: Option<&'a Hints>,
    /// Every token and comment, if they are wanted.
    pieces: Option<Vec<Range<usize>>>,
}

impl<'a> Scanner<'a> {
    fn new(source: &'a str, span: Span) -> Self {
        let text = source.as_bytes().to_vec();
        Scanner { source, span, text, last: PREFIX, line_is_sound: true, ..Scanner::default() }
    }

    fn finish(mut self) -> Layout {
        self.run();
        let Scanner { text, lines, pragmas, errors, open_lets, .. } = self;
        let text = String::from_utf8(text).expect("only whole characters are replaced");
        Layout { text, lines, pragmas, errors, open_lets }
    }

    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn rest_of_line(&self) -> &'a str {
        self.rest().split('\n').next().unwrap_or_default()
    }

    fn run(&mut self) {
        while let Some(next) = self.rest().chars().next() {
            let rest = self.rest();
            match next {
                '\n' => {
                    self.newline.get_or_insert(self.at);
                    self.blank(1);
                }
                ' ' | '\t' | '\r' | '\x0b' | '\x0c' => self.blank(1),
                '-' if rest.starts_with("--") => self.line_comment(),
                '{' if rest.starts_with("{-") && !self.is_brace_before_comment() => self.block_comment(),
                'a'..='z' | 'A'..='Z' => self.word(),
                '0'..='9' => self.token(rest.bytes().take_while(u8::is_ascii_digit).count(), SUFFIX),
                '"' | '\'' => self.quoted(next),
                ':' if rest.starts_with(":[") => self.property(),
                _ => self.symbol(next),
            }
            if self.brackets.len() > NESTING_LIMIT || self.open_forms > OPEN_FORM_LIMIT {
                let error = self.error(0, "this is nested too deeply").note(format!(
                    "the limits are {NESTING_LIMIT} brackets, and {OPEN_FORM_LIMIT} forms such as `if` in a row"
                ));
                return self.errors.push(error);
            }
        }
        self.end_line();
    }

    fn blank(&mut self, length: usize) {
        self.text[self.at..self.at + length].fill(b' ');
        self.at += length;
    }

    fn error(&mut self, length: usize, message: impl Into<String>) -> Diagnostic {
        self.line_is_sound = false;
        let start = self.span.start + self.at as u32;
        Diagnostic::at(Span { start, end: start + length as u32, ..self.span }, message)
    }

    fn line_comment(&mut self) {
        let comment = self.rest_of_line();
        // Otherwise one comment would silently swallow the rest of such a file.
        if comment.trim_end().contains('\r') && !self.source.trim_end().contains('\n') {
            let error = self.error(2, "the lines of this file end in a bare carriage return");
            self.errors.push(error.help("save it with LF or CRLF line ends"));
        }
        self.note_piece(comment.len());
        self.blank(comment.len());
    }

    /// FDR reads `{--` as a brace and a line comment. That is kept where a set could start.
    fn is_brace_before_comment(&self) -> bool {
        self.rest().starts_with("{--")
            && self.line.is_some()
            && (self.last.continues || self.awaits_section)
            && self.newline.is_none()
            && !self.rest_of_line().contains("-}")
    }

    fn block_comment(&mut self) {
        let rest = self.rest().as_bytes();
        let mut length = 2;
        let mut depth = 1;
        while depth > 0 && length < rest.len() {
            let change =
                i32::from(rest[length..].starts_with(b"{-")) - i32::from(rest[length..].starts_with(b"-}"));
            depth += change;
            length += if change == 0 { 1 } else { 2 };
        }
        if depth > 0 {
            let mut error = self.error(2, "this comment is never closed");
            if rest.get(2).is_some_and(u8::is_ascii_alphanumeric) {
                error = error.help(
                    "`{-` always opens a comment: for a set, put a space after the brace, as in `{ -1, 1}`",
                );
            }
            self.errors.push(error);
            if self.hints.is_some() {
                length = self.rest_of_line().len();
            }
        } else {
            let start = self.span.start + self.at as u32;
            let span = Span { start, end: start + length as u32, ..self.span };
            self.pragmas.extend(Pragma::parse(&self.rest()[..length], span));
        }
        self.note_piece(length);
        self.blank(length);
    }

    fn innermost(&self) -> Option<Bracket> {
        self.brackets.last().map(|open| open.0)
    }

    fn open(&mut self, bracket: Bracket) {
        self.brackets.push((bracket, self.open_forms));
    }

    fn close(&mut self) {
        self.open_forms = self.brackets.pop().map_or(0, |open| open.1);
    }

    fn end_line(&mut self) {
        let sound = std::mem::replace(&mut self.line_is_sound, true) || self.hints.is_some();
        self.lines.extend(self.line.take().filter(|_| sound));
        self.brackets.retain(|open| open.0 == Bracket::Timed);
        self.open_forms = 0;
    }

    fn token(&mut self, length: usize, role: Role) {
        if let Some(newline) = self.newline.take().filter(|_| !self.last.continues && !role.joins) {
            self.text[newline] = b'\n';
            match self.brackets.iter().rev().find(|open| open.0 == Bracket::Let) {
                Some(&(_, open_forms)) => self.open_forms = open_forms,
                None => self.end_line(),
            }
        }
        self.note_piece(length);
        self.line.get_or_insert(self.at..self.at).end = self.at + length;
        self.at += length;
        self.last = role;
    }

    fn word(&mut self) {
        let rest = self.rest();
        let letters = rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
        let length = letters + rest[letters..].bytes().take_while(|&byte| byte == b'\'').count();
        let word = &rest[..length];
        self.resume_at(word);
        let role = match word {
            "and" | "or" | "not" | "if" | "then" | "else" | "let" | "within" => INFIX,
            "true" | "false" => SUFFIX,
            "channel" | "datatype" | "subtype" | "nametype" | "assert" | "external" | "transparent"
            | "module" | "instance" | "Timed" | "include" => {
                // No expression goes on with one of these, so an unfinished line ends here.
                self.last.continues &= self.innermost() == Some(Bracket::Let);
                PREFIX
            }
            "print" => return self.token(self.rest_of_line().trim_end().len(), OPERAND),
            _ => OPERAND,
        };
        self.token(length, role);
        match word {
            "let" => {
                self.open_lets.push(self.at - length);
                self.open(Bracket::Let);
            }
            "within" if self.innermost() == Some(Bracket::Let) => {
                self.open_lets.pop();
                self.close();
            }
            "Timed" => self.awaits_section = true,
            _ => {}
        }
        self.open_forms += usize::from(matches!(word, "if" | "within" | "not"));
    }

    fn quoted(&mut self, quote: char) {
        let mut characters =
            self.rest().char_indices().skip(1).take_while(|&(_, character)| character != '\n');
        while let Some((offset, character)) = characters.next() {
            if character == '\\' {
                characters.next();
            } else if character == quote && (quote == '"' || offset > 1) {
                let is_damaged = self.rest()[..offset].contains(char::REPLACEMENT_CHARACTER);
                self.token(0, SUFFIX);
                if is_damaged {
                    let error = self.error(offset + 1, NOT_UTF_8);
                    self.errors.push(error.help("save the file as UTF-8"));
                }
                return self.token(offset + 1, SUFFIX);
            }
        }
        let error = self.error(1, format!("this `{quote}` is not closed on its line"));
        self.errors.push(error);
        self.token(self.rest_of_line().len(), SUFFIX);
    }

    /// `:[deadlock free [F]]` and the like end an assertion, although other `]`s continue a line.
    fn property(&mut self) {
        self.token(1, INFIX);
        let mut depth = 0;
        let length = self.rest().bytes().position(|byte| {
            depth += i32::from(byte == b'[') - i32::from(byte == b']');
            depth == 0 || byte == b'\n'
        });
        let mut length = length.map_or(self.rest().len(), |last| last + usize::from(depth == 0));
        let after = self.rest()[length..].trim_start_matches([' ', '\t']);
        if let Some(model) = ["[T]", "[F]", "[FD]"].iter().find(|model| after.starts_with(**model)) {
            length = self.rest().len() - after.len() + model.len();
        }
        let (words, after) = self.rest().split_at(length);
        // A colon may follow any property, though only some take an operand.
        if after.starts_with(':')
            && !after.starts_with(":[")
            && (words.contains("free")
                || words.contains("deterministic")
                || words.contains("symmetry") && lists_nothing(&after[1..]))
        {
            length += 1;
        }
        for byte in self.text[self.at..self.at + length].iter_mut().filter(|byte| byte.is_ascii_whitespace())
        {
            *byte = b' ';
        }
        self.token(length, SUFFIX);
    }

    fn mark(&mut self, mark: u8, role: Role) {
        self.text[self.at] = mark;
        self.token(1, role);
    }

    fn symbol(&mut self, next: char) {
        let rest = self.rest();
        let closes_sequence = self.innermost() == Some(Bracket::Sequence)
            && (!rest.starts_with(">=") || rest.starts_with(">=="));
        let among_declarations = matches!(self.innermost(), None | Some(Bracket::Let | Bracket::Timed));
        match next {
            '>' if closes_sequence => {
                self.mark(2, SUFFIX);
                return self.close();
            }
            '>' if !rest.starts_with(">=") => return self.token(1, INFIX),
            '<' if !rest.starts_with("<-") && !rest.starts_with("<=") => {
                if !self.last.continues
                    && self.newline.is_none()
                    && !self.source[..self.at].trim_end().ends_with(']')
                {
                    return self.token(1, INFIX);
                }
                self.mark(1, PREFIX);
                return self.open(Bracket::Sequence);
            }
            '{' if self.awaits_section && among_declarations => {
                self.awaits_section = false;
                self.mark(3, SUFFIX);
                return self.open(Bracket::Timed);
            }
            '}' if self.innermost() == Some(Bracket::Timed) => {
                self.mark(4, OPERAND);
                return self.close();
            }
            _ => {}
        }
        if let Some(&(symbol, role, change)) =
            SYMBOLS.iter().find(|entry| entry.0.as_bytes()[0] as char == next && rest.starts_with(entry.0))
        {
            self.token(symbol.len(), role);
            match change {
                1 => self.open(Bracket::Plain),
                -1 if self.innermost() == Some(Bracket::Plain) => self.close(),
                _ => self.open_forms += usize::from(matches!(symbol, "-" | "#" | "=>")),
            }
        } else if "+*/%^.,:;=@|&!?$\\".contains(next) {
            // FDR1 leaves the type of a plain event empty.
            let ends_pragma = next == ':'
                && self.line.as_ref().is_some_and(|line| self.source[line.start..].starts_with("pragma"))
                && rest[1..]
                    .lines()
                    .next()
                    .is_none_or(|after| after.trim().is_empty() || after.trim().starts_with("--"));
            self.token(1, if ends_pragma { SUFFIX } else { INFIX });
            match next {
                '@' => self.open_forms += 1,
                ',' => self.open_forms = self.brackets.last().map_or(self.open_forms, |open| open.1),
                _ => {}
            }
        } else {
            self.stray(next);
        }
    }

    fn stray(&mut self, character: char) {
        let length = character.len_utf8();
        self.token(0, OPERAND);
        if self.line_is_sound {
            let error = match character {
                '\0' => self
                    .error(length, "the file holds a NUL byte")
                    .help("if it is UTF-16, save it with a byte order mark, or as UTF-8"),
                '\u{fffd}' => {
                    self.error(length, "this byte is not UTF-8, and outside comments a script is ASCII")
                }
                _ => {
                    let shown = character.escape_debug();
                    let error = self
                        .error(length, format!("`{shown}` (U+{:04X}) is not part of CSPm", character as u32));
                    Diagnostic { help: ascii_form(character).map(|form| format!("write {form}")), ..error }
                }
            };
            self.errors.push(error);
        }
        self.token(length, INFIX);
    }
}
