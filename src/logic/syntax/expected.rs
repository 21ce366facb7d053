//! Syntax errors in the user's terms.

use pest::error::{Error, ErrorVariant, InputLocation};

use super::Rule;
use crate::diagnostic::{Diagnostic, Span};
use crate::logic::Logic;

pub fn punctuation(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::close_paren => "`)`",
        Rule::close_bracket => "`]`",
        Rule::close_brace => "`}`",
        Rule::close_angle => "`>`",
        Rule::dot => "`.`",
        Rule::colon => "`:`",
        Rule::equals => "`=`",
        Rule::k_never => "`never`",
        Rule::k_never_stops => "`never stops`",
        Rule::k_never_only => "`never only`",
        Rule::k_eventually => "`eventually`",
        Rule::k_precedes => "`precedes`",
        Rule::k_responds => "`responds to`",
        Rule::k_to => "`to`",
        Rule::k_between => "`between`",
        Rule::k_and => "`and`",
        Rule::k_after => "`after`",
        Rule::k_until => "`until`",
        Rule::k_within => "`within`",
        Rule::k_of => "`of`",
        Rule::k_at_least => "`at least`",
        _ => return None,
    })
}

fn expectation(rules: &[Rule], logic: Option<Logic>) -> String {
    let has = |some: &[Rule]| some.iter().any(|rule| rules.contains(rule));
    let phrases = [
        (has(&[Rule::never, Rule::never_stops, Rule::worded]) && logic.is_none(), "a pattern"),
        (has(&[Rule::action, Rule::steps, Rule::events, Rule::termination]), "an event"),
        (has(&[Rule::formula, Rule::state, Rule::constant, Rule::temporal, Rule::modal]), "a formula"),
        (has(&[Rule::fair_to_all]), "`WF(a)`, `SF(a)`, `WEF`, `SEF`, `WCF` or `SCF`"),
        (has(&[Rule::count]), "a number"),
        (has(&[Rule::name, Rule::variable]), "a name"),
        (has(&[Rule::argument, Rule::condition, Rule::initial]), "an expression"),
        (has(&[Rule::domain]), "a set"),
        (has(&[Rule::or]), "an operator"),
        (has(&[Rule::implies]), "`=>`"),
        (has(&[Rule::globally]), "`globally`"),
    ];
    let mut wanted = Vec::from_iter(phrases.iter().find(|phrase| phrase.0).map(|phrase| phrase.1));
    wanted.extend(rules.iter().filter_map(|&rule| punctuation(rule)));
    match wanted.split_last() {
        None => "the end of the formula".to_owned(),
        Some((only, [])) => (*only).to_owned(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
    }
}

pub fn explain(error: &Error<Rule>, logic: Option<Logic>, text: &str, span: Span) -> Diagnostic {
    let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
    let ErrorVariant::ParsingError { positives, .. } = &error.variant else {
        return Diagnostic::at(span, "this is nested too deeply to parse");
    };
    let rest = text[at..].trim_start();
    let word = rest.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap_or(rest.len());
    let token = &rest[..word.max(rest.chars().next().map_or(0, char::len_utf8))];
    let found = if token.is_empty() { "the end of the formula".to_owned() } else { format!("`{token}`") };
    let start = span.start + (text.len() - rest.len()) as u32;
    let place = Span { start, end: start + token.len() as u32, ..span };
    let error = Diagnostic::at(place, format!("expected {}, found {found}", expectation(positives, logic)));
    Diagnostic { help: hint(logic, text, token, positives), ..error }
}

fn hint(logic: Option<Logic>, text: &str, token: &str, expected: &[Rule]) -> Option<String> {
    let is_fairness = |word: &str| ["WF", "SF", "WEF", "SEF", "WCF", "SCF"].contains(&word);
    let has_fairness = text.split(|letter: char| !letter.is_alphanumeric()).any(is_fairness);
    Some(match logic {
        Some(Logic::Mu) if has_fairness => "fairness applies to LTL, CTL and patterns".to_owned(),
        Some(Logic::Mu) => return None,
        _ if is_fairness(token) || expected.contains(&Rule::fair_to_all) && has_fairness => {
            "fairness comes first, as in `WF(a) & SF(b) => G F [c]`".to_owned()
        }
        None => "patterns read like `never a between b and c`, `b responds to a` or `b within 20 tock of a`"
            .to_owned(),
        _ if expected.contains(&Rule::or) => return None,
        _ if token.starts_with(char::is_lowercase) => {
            format!("write `[{token}]` if the event happens, or `e({token})` if it is offered")
        }
        _ => return None,
    })
}
