//! Trees for all of a file, its broken declarations included.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::layout::{Hints, Layout, layout, lenient_layout};
use super::mend::Mender;
use super::{Pragma, Rule, Tree, parse};
use crate::diagnostic::{Diagnostic, Span};

/// With a line feed for each carriage return that stands alone, and so of the same length.
pub fn with_line_feeds(text: &str) -> Cow<'_, str> {
    let mut changed = Cow::Borrowed(text);
    for at in memchr::memchr_iter(b'\r', text.as_bytes()).filter(|at| !text[at + 1..].starts_with('\n')) {
        changed.to_mut().replace_range(at..=at, "\n");
    }
    changed
}

/// Like [`super::parse_file`], and it finds an error just if that does. `mended` gets the lines that are guesses.
pub fn recover_file(
    text: &str,
    file: Span,
    pragmas: &mut Vec<Pragma>,
    errors: &mut Vec<Diagnostic>,
    mended: &mut Vec<Span>,
) -> Vec<Tree> {
    let span = |line: &Range<usize>| Span { start: line.start as u32, end: line.end as u32, ..file };
    let parse_line = |laid_out: &str, line: &Range<usize>| {
        parse(Rule::line, &text[line.clone()], &laid_out[line.clone()], span(line))
    };
    let Layout { text: laid_out, lines, errors: mut strict_errors, open_lets, pragmas: found } =
        layout(text, file);
    pragmas.extend(found);
    let mut parsed = Vec::new();
    for line in lines {
        match parse_line(&laid_out, &line) {
            Ok(trees) => parsed.push((line, trees)),
            Err(error) => strict_errors.push(error),
        }
    }
    if strict_errors.is_empty() {
        return parsed.into_iter().flat_map(|line| line.1).collect();
    }

    let hints = Hints { sound: parsed.iter().map(|line| line.0.clone()).collect(), open_lets };
    let mut parsed: FxHashMap<_, _> = parsed.into_iter().collect();
    let Layout { text: laid_out, lines, errors: mut found, .. } =
        lenient_layout(&with_line_feeds(text), file, &hints);
    let unreadable: Vec<u32> = found.iter().filter_map(|error| Some(error.span()?.start)).collect();
    let mut mender = Mender::new();
    let mut items = Vec::new();
    let mut fragments = Vec::new();
    for line in lines {
        let trees = match parsed.remove(&line).map_or_else(|| parse_line(&laid_out, &line), Ok) {
            Ok(trees) => trees,
            Err(error) => {
                let next = unreadable.partition_point(|&at| (at as usize) < line.start);
                if unreadable.get(next).is_none_or(|&at| at as usize > line.end + 1) {
                    found.push(error);
                }
                mended.push(span(&line));
                let (trees, is_fragment) = mender.mend(&laid_out[line.clone()], span(&line));
                if is_fragment {
                    fragments.extend(trees);
                    continue;
                }
                trees
            }
        };
        // A fragment must not part the clauses of a function.
        if trees.first().is_some_and(|tree| tree.rule != Rule::function) {
            items.append(&mut fragments);
        }
        items.extend(trees);
    }
    items.append(&mut fragments);
    errors.extend(if found.is_empty() { strict_errors } else { found });
    items
}
