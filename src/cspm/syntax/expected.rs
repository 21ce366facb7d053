//! Syntax errors in the user's terms.

use pest::error::{Error, ErrorVariant, InputLocation};

use super::Rule;
use crate::diagnostic::{Diagnostic, Span};

pub fn punctuation(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::then => "`then`",
        Rule::otherwise => "`else`",
        Rule::within => "`within`",
        Rule::comma => "`,`",
        Rule::colon => "`:`",
        Rule::equals => "`=`",
        Rule::bar => "`|`",
        Rule::at => "`@`",
        Rule::becomes => "`<-`",
        Rule::link => "`<->`",
        Rule::maps_to => "`=>`",
        Rule::close_paren => "`)`",
        Rule::close_brace => "`}`",
        Rule::close_bracket => "`]`",
        Rule::close_sequence => "`>`",
        Rule::close_productions => "`|}`",
        Rule::close_map => "`|)`",
        Rule::close_renaming => "`]]`",
        Rule::close_shared => "`|]`",
        Rule::close_choice => "`+]`",
        Rule::close_interrupt => "`+\\`",
        _ => return None,
    })
}

pub fn is_punctuation(rule: Rule) -> bool {
    use Rule::*;
    punctuation(rule).is_some()
        || matches!(
            rule,
            k_module | k_timed | k_channel | k_pragma | k_datatype | k_subtype | k_nametype | k_transparent
        )
        || matches!(rule, k_external | k_instance | k_include | k_assert | k_if | k_let | EOI)
}

fn expectation(rules: &[Rule]) -> String {
    let has = |rule| rules.contains(&rule);
    let mut wanted = Vec::new();
    let phrases = [
        (has(Rule::k_datatype), "a declaration"),
        (
            has(Rule::expression) || has(Rule::k_if) || has(Rule::statements) || has(Rule::claim),
            "an expression",
        ),
        (
            has(Rule::pattern) || has(Rule::pattern_concat) || has(Rule::pattern_dots) || has(Rule::wildcard),
            "a pattern",
        ),
        (has(Rule::type_expression) || has(Rule::type_set) || has(Rule::type_dots), "a type"),
        (has(Rule::name) || has(Rule::names) || has(Rule::variant), "a name"),
        (has(Rule::logic), "`LTL`, `CTL`, `MU` or `PATTERN`"),
        (has(Rule::formula), "a formula in quotes"),
        (has(Rule::string), "a file name in quotes"),
        (has(Rule::sequence), "a sequence"),
        (has(Rule::deadlock_free), "`deadlock free`, `divergence free`, `deterministic` or `has trace`"),
        (has(Rule::tau_priority), "`tau priority`, `partial order reduce` or `symmetry reduce`"),
        (has(Rule::refines), "a refinement such as `[T=` or a property such as `:[deadlock free]`"),
        (has(Rule::alphabet), "`||`"),
        (has(Rule::model), "a model such as `[F]`"),
    ];
    wanted.extend(phrases.iter().find(|phrase| phrase.0).map(|phrase| phrase.1));
    wanted.extend(rules.iter().filter_map(|&rule| punctuation(rule)));
    match wanted.split_last() {
        None => "an operator or the end of the declaration".to_owned(),
        Some((only, [])) => (*only).to_owned(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
    }
}

pub fn explain(error: &Error<Rule>, source: &str, laid_out: &str, span: Span) -> Diagnostic {
    let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
    let ErrorVariant::ParsingError { positives, .. } = &error.variant else {
        return Diagnostic::at(span, "this is nested too deeply to parse");
    };
    let at = laid_out.len() - laid_out[at..].trim_start_matches(' ').len();
    let before = laid_out[..at].trim_end();
    let rest = &source[at..];
    let is_word = |character: char| character.is_ascii_alphanumeric() || "_'".contains(character);
    let length = match rest.chars().next() {
        Some(first) if is_word(first) => rest.find(|character| !is_word(character)).unwrap_or(rest.len()),
        Some(first) if "()[]{},\"".contains(first) => 1,
        _ => rest.find(|character| !"<>-=|~&!?:;.+*/\\@^%#$".contains(character)).unwrap_or(rest.len()),
    };
    let (start, found) = match &rest[..length] {
        "" => (before.len(), "the end of the line".to_owned()),
        _ if positives.contains(&Rule::deadlock_free) || positives.contains(&Rule::tau_priority) => {
            (at, format!("`{}`", rest.split([']', '[', '\n']).next().unwrap_or_default().trim()))
        }
        token => (at, format!("`{token}`")),
    };
    let place = Span { start: span.start + start as u32, end: span.start + (start + length) as u32, ..span };
    let error = Diagnostic::at(place, format!("expected {}, found {found}", expectation(positives)));
    Diagnostic { help: hint(&source[..at], before, &rest[..length], positives).map(str::to_owned), ..error }
}

fn hint(source_before: &str, before: &str, found: &str, expected: &[Rule]) -> Option<&'static str> {
    let starts_operand = found.starts_with(|first: char| first.is_ascii_alphanumeric());
    let opens_comment =
        |(at, _): (usize, &str)| source_before[at + 2..].starts_with(|next: char| next.is_ascii_digit());
    Some(if before.ends_with('\x02') && starts_operand {
        "inside a sequence `>` closes it: put the comparison in parentheses, as in `<x | x <- s, (x > 5)>`"
    } else if found.starts_with("<-") {
        "`<-` is one token: to compare with or list a negative number, write `< -1`"
    } else if source_before.match_indices("{-").any(opens_comment) {
        "`{-` always opens a comment: for a set, put a space after the brace, as in `{ -1, 1}`"
    } else if found == "=" && !expected.contains(&Rule::k_datatype) {
        "equality is `==`; if a new declaration starts on this line, the one above is unfinished"
    } else if found == "&&" || found == "||" {
        "the boolean operators are `and` and `or`; processes in parallel need alphabets, as in `P [A || B] Q`"
    } else if found == "//" || found == "/*" {
        "a comment starts with `--`, or lies between `{-` and `-}`"
    } else if expected.contains(&Rule::otherwise) {
        "every `if` needs an `else`; for a process, `b & P` means `if b then P else STOP`"
    } else if found.is_empty() && expected.contains(&Rule::close_paren) {
        "a line that starts with a name, `(`, `{`, `<`, `-` or `#` begins a new declaration, even inside brackets"
    } else {
        return None;
    })
}
