//! The names that could stand at the cursor.
//!
//! A copy of the script gets a marked name there, and the resolver says what is in scope when it meets that.

use lsp_types::{CompletionItem, CompletionItemKind};

use super::workspace::{View, Workspace};
use crate::cspm::survey::{PROBE, Referent, Role, Survey};
use crate::cspm::{KEYWORDS, Lexeme, is_name_part, lexemes};

/// `is_after_colon` if the editor asks only because a colon was typed.
pub fn complete(workspace: &Workspace, view: View, offset: u32, is_after_colon: bool) -> Vec<CompletionItem> {
    let (before, after) = view.text().split_at(offset as usize);
    let is_letter = |letter| is_name_part(letter) && letter != '\'';
    let mut stem = before.trim_end_matches('\'').trim_end_matches(is_letter);
    if !before[stem.len()..].starts_with(is_letter) {
        stem = before;
    }
    let is_qualified = stem.strip_suffix("::").is_some_and(|module| module.ends_with(is_name_part));
    if before[stem.len()..].starts_with(|first: char| first.is_ascii_digit())
        || is_after_colon && !is_qualified
    {
        return Vec::new();
    }
    let text = format!("{stem}{PROBE}{}", after.trim_start_matches(is_letter));
    let files = workspace.documents.snapshot_with([(view.file.identity.as_path(), text.as_str())]);
    let survey = workspace.load(&view.project.root, files).survey;

    let is_in_prose = || {
        let lexeme = lexemes(&text).into_iter().find(|lexeme| lexeme.0.contains(&stem.len()));
        matches!(lexeme, Some((_, Lexeme::Comment | Lexeme::Quoted)))
    };
    let mut items: Vec<CompletionItem> = match &survey.index.at_probe {
        Some(names) => names.iter().map(|(name, referent)| item(&survey, name, *referent)).collect(),
        None if is_qualified || is_in_prose() => return Vec::new(),
        None => survey.index.at_top.iter().map(|(name, referent)| item(&survey, name, *referent)).collect(),
    };
    items.extend(KEYWORDS.iter().filter(|_| !is_qualified).map(|keyword| CompletionItem {
        label: (*keyword).to_owned(),
        kind: Some(CompletionItemKind::KEYWORD),
        sort_text: Some(format!("3{keyword}")),
        ..Default::default()
    }));
    items
}

fn item(survey: &Survey, name: &str, referent: Referent) -> CompletionItem {
    let kind = survey.role(referent).map(|role| match role {
        Role::Module => CompletionItemKind::MODULE,
        Role::Type => CompletionItemKind::ENUM,
        Role::Constructor => CompletionItemKind::ENUM_MEMBER,
        Role::Channel => CompletionItemKind::EVENT,
        Role::Process | Role::Function => CompletionItemKind::FUNCTION,
        Role::Constant => CompletionItemKind::CONSTANT,
        Role::Variable => CompletionItemKind::VARIABLE,
    });
    let rank = match referent {
        _ if survey.is_local(referent) => 0,
        Referent::Builtin(_) => 2,
        _ => 1,
    };
    CompletionItem {
        label: name.to_owned(),
        kind,
        detail: survey.type_of(referent),
        sort_text: Some(format!("{rank}{name}")),
        ..Default::default()
    }
}
