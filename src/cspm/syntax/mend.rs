//! Makes a broken declaration parse, by inserting and deleting tokens where the parser stops.
//!
//! The repair is greedy, and seldom what the user meant. But it keeps the declaration's names and scopes, which
//! is all that an editor needs. What is inserted has an empty span.

use std::ops::Range;

use pest::Parser;
use pest::error::{ErrorVariant, InputLocation};

use super::layout::starts_definition;
use super::lexeme::DECLARATION_KEYWORDS;
use super::{Grammar, Rule, Tree, build_all, expected, is_name, is_name_part};
use crate::diagnostic::Span;

const EDIT_LIMIT: usize = 60;
/// The bytes that may be parsed in mending one file.
const WORK_LIMIT: usize = 1 << 20;
/// Stands for a missing expression, pattern, type or name.
const HOLE: &str = "hole";
/// Goes between two operands. Unlike other operators, it keeps the variables of an input in scope.
const GLUE: &str = "->";

pub struct Mender {
    work_left: usize,
}

#[derive(Clone)]
struct Draft {
    text: String,
    /// The parts of the text that the source lacks, in order.
    inserted: Vec<Range<usize>>,
}

enum Attempt {
    Parsed(Vec<Tree>),
    Stopped {
        at: usize,
        expected: Vec<Rule>,
    },
    /// An operator that cannot be chained is.
    Chained(Range<usize>),
    Hopeless,
}

impl Draft {
    fn with(&self, at: usize, token: &str) -> Draft {
        let mut draft = self.clone();
        let token = format!(" {token} ");
        draft.text.insert_str(at, &token);
        let position = draft.inserted.partition_point(|range| range.start < at);
        for later in &mut draft.inserted[position..] {
            *later = later.start + token.len()..later.end + token.len();
        }
        draft.inserted.insert(position, at..at + token.len());
        draft
    }

    fn blank(&mut self, range: Range<usize>) {
        self.text.replace_range(range.clone(), &" ".repeat(range.len()));
    }

    /// Deletes the word or character at the place, or the last one if that is the end.
    fn delete(&mut self, at: usize) {
        let range = match self.text[at..].chars().next() {
            Some(first) => {
                let word = self.text[at..].find(|letter| !is_name_part(letter));
                at..at + word.unwrap_or(self.text.len() - at).max(first.len_utf8())
            }
            None => {
                let kept = self.text.trim_end();
                let last = kept.char_indices().next_back().map_or(0, |last| last.0);
                kept.trim_end_matches(is_name_part).len().min(last)..kept.len()
            }
        };
        self.blank(range);
    }

    /// Gives the trees their places in the source.
    fn place(&self, trees: &mut [Tree], within: Span) {
        let original = |at: u32| {
            let added =
                self.inserted.iter().map(|range| range.end.min(at as usize).saturating_sub(range.start));
            within.start + at - added.sum::<usize>() as u32
        };
        let mut pending: Vec<&mut Tree> = trees.iter_mut().collect();
        while let Some(tree) = pending.pop() {
            tree.span = Span { start: original(tree.span.start), end: original(tree.span.end), ..within };
            pending.extend(&mut tree.children);
        }
    }
}

impl Mender {
    pub fn new() -> Mender {
        Mender { work_left: WORK_LIMIT }
    }

    /// Also says whether the line is a mere fragment of an expression, which has become `_ = fragment`.
    pub fn mend(&mut self, line: &str, span: Span) -> (Vec<Tree>, bool) {
        let first_word = line.split(|letter| !is_name_part(letter)).next().unwrap_or_default();
        let declares = DECLARATION_KEYWORDS.contains(&first_word)
            || starts_definition(line)
            || is_name(first_word) && line.contains(" = ");
        let draft = Draft { text: line.to_owned(), inserted: Vec::new() };
        let draft = if declares { draft } else { draft.with(0, "_ =") };
        let trees = self.repair(draft, span).or_else(|| {
            // The name at least stays defined.
            let draft = Draft { text: first_word.to_owned(), inserted: Vec::new() };
            let draft = draft.with(first_word.len(), &format!("= {HOLE}"));
            Mender::new().repair(draft, span).filter(|_| declares && is_name(first_word))
        });
        (trees.unwrap_or_default(), !declares)
    }

    fn repair(&mut self, mut draft: Draft, span: Span) -> Option<Vec<Tree>> {
        let mut attempt = self.attempt(&draft);
        for _ in 0..EDIT_LIMIT {
            match attempt {
                Attempt::Parsed(mut trees) => {
                    draft.place(&mut trees, span);
                    return Some(trees);
                }
                Attempt::Hopeless => return None,
                Attempt::Chained(operator) => {
                    draft.blank(operator.clone());
                    draft.text.replace_range(operator.start..=operator.start, ";");
                }
                Attempt::Stopped { at, expected } => match self.insertion(&draft, at, &expected) {
                    Some(better) => {
                        (draft, attempt) = better;
                        continue;
                    }
                    None => draft.delete(at),
                },
            }
            attempt = self.attempt(&draft);
        }
        None
    }

    /// One that takes the parser past the token at which it stopped. If that token ends something, several may be
    /// needed, so any that the parser accepts will do.
    fn insertion(&mut self, draft: &Draft, at: usize, expected: &[Rule]) -> Option<(Draft, Attempt)> {
        let rest = &draft.text[at..];
        let word = rest.split(|letter| !is_name_part(letter)).next().unwrap_or_default();
        let is_at_end = rest.is_empty()
            || rest.starts_with(['\n', ')', '}', ']', '\x02', '\x04'])
            || matches!(word, "then" | "else" | "within");
        let mut accepted = None;
        for token in candidates(expected) {
            let draft = draft.with(at, token);
            let attempt = self.attempt(&draft);
            let after = draft.text.len() - rest.len();
            match attempt {
                Attempt::Stopped { at, .. } if at > after => return Some((draft, attempt)),
                Attempt::Stopped { at, .. } if at == after && is_at_end && token != GLUE => {
                    accepted.get_or_insert((draft, attempt));
                }
                Attempt::Stopped { .. } => {}
                _ => return Some((draft, attempt)),
            }
        }
        accepted
    }

    fn attempt(&mut self, draft: &Draft) -> Attempt {
        let Some(left) = self.work_left.checked_sub(draft.text.len()) else { return Attempt::Hopeless };
        self.work_left = left;
        match Grammar::parse(Rule::line, &draft.text).map(|pairs| build_all(pairs, Span::default())) {
            Ok(Ok(trees)) => Attempt::Parsed(trees),
            Ok(Err(error)) => error
                .span()
                .map_or(Attempt::Hopeless, |at| Attempt::Chained(at.start as usize..at.end as usize)),
            Err(error) => {
                let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
                let at = draft.text.len() - draft.text[at..].trim_start_matches(' ').len();
                match error.variant {
                    ErrorVariant::ParsingError { positives, .. } => {
                        Attempt::Stopped { at, expected: positives }
                    }
                    ErrorVariant::CustomError { .. } => Attempt::Hopeless,
                }
            }
        }
    }
}

/// Only tokens that bring the declaration nearer to its end, so no commas.
fn candidates(expected: &[Rule]) -> Vec<&'static str> {
    let token = |&rule: &Rule| match rule {
        Rule::comma | Rule::colon | Rule::bar => None,
        Rule::close_sequence => Some("\x02"),
        Rule::refines => Some("[T="),
        Rule::alphabet => Some("||"),
        Rule::deadlock_free => Some("deterministic"),
        Rule::symmetry => Some("symmetry reduce"),
        _ => expected::punctuation(rule).map(|quoted| quoted.trim_matches('`')),
    };
    [HOLE].into_iter().chain(expected.iter().filter_map(token)).chain([GLUE]).collect()
}
