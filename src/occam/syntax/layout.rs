//! Logical lines: comments blanked, continuations joined and indentation measured.

use std::ops::Range;

const TAB_STOP: usize = 8;
const CONTINUING_WORDS: [&str; 14] = [
    "IS", "RETYPES", "RESHAPES", "FROM", "FOR", "AND", "OR", "REM", "PLUS", "MINUS", "TIMES", "AFTER",
    "BITAND", "BITOR",
];

pub struct Logical {
    pub indent: usize,
    pub bytes: Range<usize>,
    /// How deep its brackets go.
    pub depth: usize,
}

pub fn is_letter(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '.' | '_')
}

/// What a line leaves open for the next.
#[derive(Default)]
struct Open {
    brackets: usize,
    is_in_string: bool,
}

/// Returns the text with comments blanked, so that offsets are unchanged, and its logical lines.
pub fn lines(text: &str) -> (String, Vec<Logical>) {
    let mut blanked = String::with_capacity(text.len());
    let mut all = Vec::<Logical>::new();
    let mut open = Open::default();
    let mut is_continued = false;
    for physical in text.split_inclusive('\n') {
        let start = blanked.len();
        let code = physical.trim_start();
        let margin = physical.len() - code.len();
        let (length, depth) = scan(code, &mut open);
        let code = code[..length].trim_end();
        blanked.extend(physical[..margin].bytes().map(|byte| if byte == b'\t' { '\t' } else { ' ' }));
        blanked.push_str(code);
        if let Some(rest) = (physical.len() - margin - code.len()).checked_sub(1) {
            blanked.extend(std::iter::repeat_n(' ', rest).chain(['\n']));
        }
        if code.is_empty() {
            continue;
        }
        let end = start + margin + code.len();
        match all.last_mut() {
            Some(last) if is_continued => (last.bytes.end, last.depth) = (end, last.depth.max(depth)),
            _ => all.push(Logical { indent: width(&physical[..margin]), bytes: start + margin..end, depth }),
        }
        if code.starts_with('#') && !is_continued && !code.ends_with(',') {
            open = Open::default();
        }
        is_continued = open.is_in_string || open.brackets > 0 || asks_for_more(code);
    }
    (blanked, all)
}

fn width(margin: &str) -> usize {
    margin
        .chars()
        .fold(0, |column, blank| column + if blank == '\t' { TAB_STOP - column % TAB_STOP } else { 1 })
}

/// The length before any comment, and the deepest nesting.
fn scan(code: &str, open: &mut Open) -> (usize, usize) {
    let bytes = code.trim_end().as_bytes();
    let was_in_string = std::mem::take(&mut open.is_in_string);
    let mut quote = was_in_string.then_some(b'"');
    let mut at = usize::from(was_in_string);
    let mut depth = 0;
    while let Some(&byte) = bytes.get(at) {
        match (quote, byte) {
            (Some(_), b'*') => {
                at += 1;
                open.is_in_string = at == bytes.len();
            }
            (Some(closing), _) => quote = quote.filter(|_| byte != closing),
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'-') if bytes.get(at + 1) == Some(&b'-') => return (at, depth),
            // These are operators, not brackets.
            (None, _) if bytes[at..].starts_with(b"[>") || bytes[at..].starts_with(b"<]") => at += 1,
            (None, b'(' | b'[') => open.brackets += 1,
            (None, b')' | b']') => open.brackets = open.brackets.saturating_sub(1),
            (None, _) => {}
        }
        depth = depth.max(open.brackets);
        at += 1;
    }
    (code.len(), depth)
}

fn asks_for_more(code: &str) -> bool {
    let last_word = code.rsplit(|character| !is_letter(character)).next().unwrap_or_default();
    code.ends_with([',', ';', '+', '-', '*', '/', '\\', '=', '<', '>', '&', '|', '%', '^'])
        || code.ends_with("::")
        || CONTINUING_WORDS.contains(&last_word)
}
