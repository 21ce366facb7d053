//! Text to syntax trees. Each top-level line is parsed alone, so one error does not hide the next.

mod expected;
mod layout;
mod lexeme;
mod lookalike;
mod mend;
mod pragma;
mod precedence;
mod recover;

use pest::Parser;
use pest::iterators::Pair;

pub use lexeme::{KEYWORDS, Lexeme, is_name, is_name_part, lexemes};
pub use pragma::Pragma;
pub use recover::{recover_file, with_line_feeds};

use crate::diagnostic::{Diagnostic, Span};
use crate::stack::deeper;

#[derive(pest_derive::Parser)]
#[grammar = "cspm/syntax/cspm.pest"]
struct Grammar;

/// The deepest tree, which bounds a chain of operators too.
const DEPTH_LIMIT: u32 = 200_000;

/// A node of the grammar. An operator's children are its operands and then whatever it encloses.
#[derive(Clone, Debug)]
pub struct Tree {
    pub rule: Rule,
    pub span: Span,
    pub children: Vec<Tree>,
    depth: u32,
}

impl Tree {
    fn new(rule: Rule, span: Span, children: Vec<Tree>) -> Result<Tree, Diagnostic> {
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
        if depth > DEPTH_LIMIT {
            return Err(Diagnostic::at(
                span,
                format!("this expression is more than {DEPTH_LIMIT} operators deep"),
            ));
        }
        Ok(Tree { rule, span, children, depth })
    }

    pub fn child(&self, rule: Rule) -> Option<&Tree> {
        self.children.iter().find(|child| child.rule == rule)
    }

    pub fn last(&self) -> &Tree {
        &self.children[self.children.len() - 1]
    }
}

/// The items of a file, with sections not yet nested.
pub fn parse_file(
    text: &str,
    span: Span,
    pragmas: &mut Vec<Pragma>,
    errors: &mut Vec<Diagnostic>,
) -> Vec<Tree> {
    let layout = layout::layout(text, span);
    pragmas.extend(layout.pragmas);
    let first_error = errors.len();
    errors.extend(layout.errors);
    let mut items = Vec::new();
    for line in layout.lines {
        let span = Span { start: line.start as u32, end: line.end as u32, ..span };
        match parse(Rule::line, &text[line.clone()], &layout.text[line], span) {
            Ok(trees) => items.extend(trees),
            Err(error) => errors.push(error),
        }
    }
    errors[first_error..].sort_by_key(|error| error.labels[0].0);
    items
}

pub fn parse_expression(text: &str, span: Span) -> Result<Tree, Diagnostic> {
    parse_alone(Rule::lone_expression, text, span)
}

pub fn parse_pattern(text: &str, span: Span) -> Result<Tree, Diagnostic> {
    parse_alone(Rule::lone_pattern, text, span)
}

/// Parses what follows `assert`.
pub fn parse_assertion(text: &str, span: Span) -> Result<Tree, Diagnostic> {
    parse_alone(Rule::lone_assertion, text, span)
}

/// The text on one line, without comments.
pub fn one_line(text: &str) -> String {
    let blanked = layout::layout(text, Span::default()).text.replace('\x01', "<").replace('\x02', ">");
    blanked.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn parse_alone(rule: Rule, text: &str, span: Span) -> Result<Tree, Diagnostic> {
    let layout = layout::layout(text, span);
    match layout.errors.into_iter().next() {
        Some(error) => Err(error),
        None => Ok(parse(rule, text, &layout.text, span)?.remove(0)),
    }
}

fn parse(rule: Rule, source: &str, laid_out: &str, span: Span) -> Result<Vec<Tree>, Diagnostic> {
    let pairs =
        Grammar::parse(rule, laid_out).map_err(|error| expected::explain(&error, source, laid_out, span))?;
    build_all(pairs, span)
}

fn build_all<'a>(pairs: impl Iterator<Item = Pair<'a, Rule>>, within: Span) -> Result<Vec<Tree>, Diagnostic> {
    pairs
        .filter(|pair| !expected::is_punctuation(pair.as_rule()))
        .map(|pair| deeper(|| build(pair, within)))
        .collect()
}

fn build(pair: Pair<Rule>, within: Span) -> Result<Tree, Diagnostic> {
    let rule = pair.as_rule();
    let start = within.start + pair.as_span().start() as u32;
    let span = Span { start, end: start + pair.as_str().trim_end_matches(' ').len() as u32, ..within };
    let mut children = build_all(pair.into_inner(), within)?;
    match rule {
        Rule::expression => precedence::shape(children),
        Rule::pattern
        | Rule::pattern_dots
        | Rule::pattern_concat
        | Rule::pattern_tuple
        | Rule::type_dots
        | Rule::type_expression
            if children.len() == 1 =>
        {
            Ok(children.remove(0))
        }
        _ => Tree::new(rule, span, children),
    }
}
