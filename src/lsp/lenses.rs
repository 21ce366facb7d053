//! The command on each assertion: as a lens, and as a code action for editors that have no lenses.

use lsp_types::*;
use serde_json::json;

use super::checks::{CANCEL, CHECK, Checks};
use super::workspace::View;

/// An assertion in a document.
pub struct Target {
    /// Among those of the whole script, from 0.
    pub position: usize,
    pub start: u32,
    pub end: u32,
}

/// In order of place, which gives them their numbers in commands.
pub fn targets(view: View) -> Vec<Target> {
    let assertions = view.project.survey.program.assertions.iter().enumerate();
    let mut targets = Vec::new();
    for (position, assertion) in assertions.filter(|entry| entry.1.span.file == view.id) {
        let before = view.text()[..assertion.span.start as usize].trim_end().strip_suffix("assert");
        let start = before.map_or(assertion.span.start, |before| before.len() as u32);
        targets.push(Target { position, start, end: assertion.span.end });
    }
    targets.sort_by_key(|target| target.start);
    targets
}

fn commands(view: View, uri: &Url, checks: &Checks) -> impl Iterator<Item = (Target, Command)> {
    targets(view).into_iter().zip(1..).map(move |(target, number)| {
        let (title, command) = match checks.find(&view.project.root, target.position).map(|it| &it.conclusion)
        {
            None => ("▶ Check", CHECK),
            Some(None) => ("■ Checking… Cancel", CANCEL),
            Some(Some(conclusion)) => (conclusion.headline.as_str(), CHECK),
        };
        (target, Command::new(title.to_owned(), command.to_owned(), Some(vec![json!(uri), json!(number)])))
    })
}

pub fn lenses(view: View, uri: &Url, checks: &Checks) -> Vec<CodeLens> {
    let lens = |(target, command): (Target, Command)| {
        let range = view.file.lines.split(target.start, target.end).next()?;
        Some(CodeLens { range, command: Some(command), data: None })
    };
    commands(view, uri, checks).filter_map(lens).collect()
}

pub fn actions(
    view: View,
    params: &CodeActionParams,
    checks: &Checks,
    as_literals: bool,
) -> CodeActionResponse {
    // These are of no kind.
    if params.context.only.as_ref().is_some_and(|kinds| !kinds.contains(&CodeActionKind::EMPTY)) {
        return Vec::new();
    }
    let is_selected = |(target, _): &(Target, Command)| {
        let Range { start, end } = view.file.lines.range(target.start, target.end);
        start.line <= params.range.end.line && params.range.start.line <= end.line
    };
    let action = |(target, command): (Target, Command)| {
        let verb = if command.command == CANCEL { "Cancel the check of" } else { "Check" };
        let title = format!("{verb} {}", view.project.survey.program.assertions[target.position].text);
        let command = Command { title: title.clone(), ..command };
        if as_literals {
            CodeAction { title, command: Some(command), ..Default::default() }.into()
        } else {
            command.into()
        }
    };
    commands(view, &params.text_document.uri, checks).filter(is_selected).map(action).collect()
}
