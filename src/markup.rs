//! Keeps users' text as text on a terminal, and in XML, SVG and HTML.

use std::fmt;

/// On one line, with control characters shown as escapes.
pub fn plain(text: &str) -> String {
    text.chars()
        .flat_map(|letter| if letter.is_control() { letter.escape_default().collect() } else { vec![letter] })
        .collect()
}

/// Shows the characters that XML forbids as escapes.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\n' | '\t' => shown.push(letter),
            _ if letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}') => {
                shown.extend(letter.escape_default())
            }
            _ => shown.push(letter),
        }
    }
    shown
}

/// What the templates pass every value through. `askama.toml` names it.
#[derive(Clone, Copy)]
pub struct Escaper;

impl askama::filters::Escaper for Escaper {
    fn write_escaped_str<W: fmt::Write>(&self, mut out: W, text: &str) -> fmt::Result {
        out.write_str(&quick_xml::escape::escape(printable(text)))
    }
}
