//! Logical lines to a tree, by their indentation.

use std::iter::Peekable;

use super::parse::{LineParser, Place, Settings};
use super::tree::{Form, Line, Specification};
use super::{NESTING_LIMIT, layout};
use crate::diagnostic::{Diagnostic, Span};

/// Parses lines one after another.
#[derive(Default)]
pub struct Block {
    /// Every line so far, with its indentation and no children yet.
    lines: Vec<(usize, Line)>,
    /// The indentation of a line whose children have a grammar of their own, or none.
    special: Option<(usize, Option<Place>)>,
}

impl Block {
    /// If it is lenient, a syntax error matters only when the line is reached.
    pub fn parse(&mut self, indent: usize, parser: &LineParser, is_lenient: bool) -> Result<(), Diagnostic> {
        self.special = self.special.filter(|special| special.0 < indent);
        let Some(place) = self.special.map_or(Some(Place::Ordinary), |it| it.1) else { return Ok(()) };
        let form = match parser.form(place) {
            Err(error) if is_lenient => parser.invalid(error),
            result => result?,
        };
        self.special = self.special.or(match form {
            Form::Tags => Some((indent, Some(Place::Tag))),
            Form::Assembly => Some((indent, Some(Place::Instruction))),
            Form::Specification(Specification::Unsupported { .. } | Specification::Invalid { .. }) => {
                Some((indent, None))
            }
            _ => None,
        });
        self.push(indent, parser.span, form);
        Ok(())
    }

    pub fn push(&mut self, indent: usize, span: Span, form: Form) {
        if !matches!(self.special, Some((at, None)) if at < indent) {
            self.lines.push((indent, Line { span, form, children: Vec::new() }));
        }
    }

    pub fn tree(self, indent: usize) -> Result<Vec<Line>, Diagnostic> {
        let mut flat = self.lines.into_iter().peekable();
        let lines = nest(&mut flat, indent)?;
        flat.next()
            .map_or(Ok(lines), |(_, line)| Err(Diagnostic::at(line.span, "this line is indented too little")))
    }
}

/// What is between the brackets of a VALOF in an expression.
pub fn value_process(text: &str, span: Span, settings: &Settings) -> Result<Vec<Line>, Diagnostic> {
    let (text, logical) = layout::lines(text);
    // The first line has lost its margin, but the last is the RESULT, one level further in.
    let margin = logical.last().map_or(0, |result| result.indent.saturating_sub(2));
    let mut block = Block::default();
    for (position, line) in logical.into_iter().enumerate() {
        let span = Span {
            start: span.start + line.bytes.start as u32,
            end: span.start + line.bytes.end as u32,
            ..span
        };
        let parser = LineParser { text: &text[line.bytes], span, settings };
        block.parse(if position == 0 { margin } else { line.indent }, &parser, false)?;
    }
    block.tree(margin)
}

fn nest(
    flat: &mut Peekable<impl Iterator<Item = (usize, Line)>>,
    indent: usize,
) -> Result<Vec<Line>, Diagnostic> {
    let mut lines = Vec::new();
    while let Some((found, mut line)) = flat.next_if(|next| next.0 >= indent) {
        if found != indent {
            return Err(Diagnostic::at(line.span, format!("this line is indented by {found}, not {indent}"))
                .help("each level is two spaces"));
        }
        if indent > 2 * NESTING_LIMIT {
            return Err(Diagnostic::at(line.span, format!("lines nest more than {NESTING_LIMIT} deep")));
        }
        line.children = nest(flat, indent + 2)?;
        if !matches!(line.form, Form::Nothing) || !line.children.is_empty() {
            lines.push(line);
        }
    }
    Ok(lines)
}
