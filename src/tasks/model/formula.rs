//! A program's formulas in the terms of its model, and back.

use super::expression::literal;
use super::{ALARMS, Model, joined};
use crate::source::Sources;
use crate::tasks::ir::{Claim, Routine};
use crate::tasks::syntax::is_word_part;

/// How a formula refers to one of the conditions of all formulas.
fn atom(number: usize) -> String {
    format!("e({{x | x <- showing({number})}})")
}

/// A task's steps, or a handler's start.
fn events(routine: &Routine, name: &str) -> String {
    format!("{}.{name}", if routine.is_handler { "interrupt" } else { "step" })
}

/// A task may be named like an operator, but no operand follows it.
fn is_operator(word: &str, rest: &str) -> bool {
    let is_capital = |letter| "AEFGRUWX".contains(letter);
    let rest = rest.trim_start();
    let starts_operand = rest.starts_with(['(', '[', '{', '!'])
        || rest.starts_with(is_capital)
        || ["not", "true", "false", "deadlock", "e("].iter().any(|word| rest.starts_with(word));
    starts_operand && (word.chars().all(is_capital) || matches!(word, "e" | "not" | "WF" | "SF"))
}

impl Model {
    /// Those of all the formulas, numbered from 0.
    pub(super) fn conditions(&self) -> String {
        let mut holds = String::new();
        let mut lists = String::new();
        let mut first = 0;
        for (mode, claim) in (1..).zip(&self.program.claims) {
            for (number, (_, checks, value)) in (first..).zip(&claim.conditions) {
                let parts = checks
                    .iter()
                    .map(|check| format!("not ({})", self.fails(check)))
                    .chain([self.condition(value)]);
                holds += &format!("holds({number}, m) = {}\n", joined(parts, " and "));
            }
            let end = first + claim.conditions.len();
            lists += &format!(
                "conditions({mode}) = {{{}}}\n",
                joined((first..end).map(|number| number.to_string()), ", ")
            );
            first = end;
        }
        let last = self.program.claims.len();
        format!(
            "{holds}holds(_, _) = false\nconditions :: (Int) -> {{Int}}\n{lists}conditions(_) = {{}}\n\
             Truths = {{truths | mode <- {{0..{last}}}, truths <- Set(conditions(mode))}}\n"
        )
    }

    /// `first` is the number of its first condition.
    pub(super) fn formula(&self, claim: &Claim, first: usize) -> String {
        let mut formula = String::new();
        for (position, text) in claim.texts.iter().enumerate() {
            let condition = claim.slots.get(position).map_or_else(String::new, |slot| atom(first + slot));
            let whole = text.replace(char::is_control, " ") + &condition;
            let mut rest = whole.as_str();
            while let Some(letter) = rest.chars().next().filter(|_| rest.len() > condition.len()) {
                let length = rest[..rest.len() - condition.len()].find(|letter| !is_word_part(letter));
                let word;
                (word, rest) =
                    rest.split_at(length.unwrap_or(rest.len() - condition.len()).max(letter.len_utf8()));
                formula += &self.word(word, &mut rest);
            }
            formula += &condition;
        }
        formula
    }

    fn constant(&self, word: &str) -> Option<String> {
        self.program.constants.iter().find(|constant| constant.0 == word).map(|constant| literal(constant.1))
    }

    /// It takes the index of a task from the rest.
    fn word(&self, word: &str, rest: &mut &str) -> String {
        let found = self.program.routines.iter().zip(&self.names.routines).find(|entry| entry.0.name == word);
        if let Some((routine, name)) = found {
            let index = rest
                .strip_prefix('[')
                .and_then(|inside| inside.split_once(']'))
                .filter(|_| routine.instances.is_some());
            if let Some((index, after)) = index.filter(|parts| parts.0.chars().all(is_word_part)) {
                *rest = after;
                return format!(
                    "{}.{}",
                    events(routine, name),
                    self.constant(index).unwrap_or(index.to_owned())
                );
            }
            if !is_operator(word, rest) {
                return events(routine, name);
            }
        }
        let fair = |events: Vec<String>| {
            joined(events.iter().map(|event| format!("{}F({event})", &word[..1])), " & ")
        };
        let steps = self.threads.iter().map(|thread| format!("step.{}", thread.in_model));
        match word {
            "WCF" | "SCF" => fair(steps.collect()),
            // The field for the conditions must not tell events apart.
            "WEF" | "SEF" => {
                let handlers =
                    self.program.routines.iter().zip(&self.names.routines).filter(|entry| entry.0.is_handler);
                let others = ["tock", "finished", "stuck"].into_iter().chain(ALARMS).map(str::to_owned);
                fair(
                    steps
                        .chain(handlers.map(|(routine, name)| events(routine, name)))
                        .chain(others)
                        .collect(),
                )
            }
            "deadlock" => "e(stuck)".to_owned(),
            _ => self.constant(word).filter(|_| !is_operator(word, rest)).unwrap_or(word.to_owned()),
        }
    }

    /// A message about a formula of the model, in the program's terms.
    pub fn in_source_terms(&self, message: &str, sources: &Sources) -> String {
        let mut message = message.replace("e(stuck)", "deadlock");
        for (number, condition) in self.program.claims.iter().flat_map(|claim| &claim.conditions).enumerate()
        {
            message = message.replace(&atom(number), &format!("{{{}}}", sources.text(condition.0)));
        }
        for (routine, name) in self.program.routines.iter().zip(&self.names.routines) {
            message = message.replace(&events(routine, name), &routine.name).replace(name, &routine.name);
        }
        message
    }
}
