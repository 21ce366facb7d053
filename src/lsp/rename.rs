//! Renaming. It is tried on a copy first, and refused unless every name keeps its meaning.

use std::collections::HashMap;
use std::path::Path;

use lsp_server::{ErrorCode, ResponseError};
use lsp_types::{Range, TextEdit, Url, WorkspaceEdit};

use super::project::Project;
use super::references::References;
use super::workspace::{View, Workspace};
use super::{Answer, failure};
use crate::cspm::builtin::Builtin;
use crate::cspm::survey::{Occurrence, Referent, lies_in};
use crate::cspm::{KEYWORDS, Lexeme, is_name, lexemes};
use crate::diagnostic::Span;

fn refusal(why: String) -> ResponseError {
    failure(ErrorCode::RequestFailed, why)
}

fn renamable<'w>(view: View<'w>, offset: u32) -> Answer<Option<&'w Occurrence>> {
    let Some(name) = view.occurrences_at(offset).first() else { return Ok(None) };
    let why = match (name.referent, name.definition) {
        (_, Some(definition)) if view.project.atlas.file(definition.file).is_some() => return Ok(Some(name)),
        (Referent::Unknown | Referent::Type, _) => "has no definition",
        _ => "is built in",
    };
    Err(refusal(format!("`{}` {why}", view.project.atlas.sources.text(name.span))))
}

pub fn prepare(view: View, offset: u32) -> Answer<Option<Range>> {
    Ok(renamable(view, offset)?.and_then(|name| view.project.atlas.range(name.span)))
}

pub fn rename(workspace: &Workspace, view: View, offset: u32, new: &str) -> Answer<Option<WorkspaceEdit>> {
    let Some(name) = renamable(view, offset)? else { return Ok(None) };
    let old = view.project.atlas.sources.text(name.span);
    if new != old {
        check_spelling(new)?;
    }
    let references = References::of(workspace, view, name);
    let texts = renamed_texts(&references, old, new);
    let files = workspace.documents.snapshot_with(texts.iter().map(|(path, text)| (*path, text.as_str())));
    for before in &references.projects {
        if let Some(span) = unread_mentions(before, old).find(|it| may_be_meant(view, name, before, *it)) {
            let place = before.atlas.place(span);
            return Err(refusal(format!(
                "`{old}` at {place} is in a declaration with an error: mend that first"
            )));
        }
        compare(before, &workspace.load(&before.root, files.clone()), new)?;
    }
    let mut changes: HashMap<Url, Vec<TextEdit>> = HashMap::new();
    for mention in references.mentions.values().flat_map(|mentions| mentions.values()) {
        let edit = TextEdit { range: mention.location.range, new_text: new.to_owned() };
        changes.entry(mention.location.uri.clone()).or_default().push(edit);
    }
    Ok(Some(WorkspaceEdit::new(changes)))
}

fn check_spelling(new: &str) -> Answer<()> {
    let why = if KEYWORDS.contains(&new) {
        "is a keyword"
    } else if Builtin::named(new).is_some() || new == "Event" {
        "is built in"
    } else if !is_name(new) {
        "is not a name, which is a letter, then letters, digits and underscores, and then primes"
    } else {
        return Ok(());
    };
    Err(refusal(format!("`{new}` {why}")))
}

fn renamed_texts<'r>(references: &'r References, old: &str, new: &str) -> Vec<(&'r Path, String)> {
    let mut texts = Vec::new();
    for (identity, mentions) in &references.mentions {
        let text_in = |project: &'r Project| Some(project.atlas.text(project.atlas.ids(identity).next()?));
        let mut text = references.projects.iter().find_map(|it| text_in(it)).unwrap_or_default().to_owned();
        for &start in mentions.keys().rev() {
            text.replace_range(start as usize..start as usize + old.len(), new);
        }
        texts.push((identity.as_path(), text));
    }
    texts
}

/// The words with this spelling that were lost in mending their declarations.
fn unread_mentions(Project { atlas, survey, .. }: &Project, name: &str) -> impl Iterator<Item = Span> {
    let words = |&declaration: &Span| {
        let names = lexemes(atlas.sources.text(declaration)).into_iter().filter(|it| it.1 == Lexeme::Name);
        names.map(move |(range, _)| {
            let [start, end] = [range.start, range.end].map(|offset| declaration.start + offset as u32);
            Span { start, end, ..declaration }
        })
    };
    let is_unread = |word: &Span| survey.occurrences_at(word.file, word.start).is_empty();
    survey
        .damaged
        .iter()
        .flat_map(words)
        .filter(move |word| atlas.sources.text(*word) == name)
        .filter(is_unread)
}

/// A local name cannot be meant outside its own declaration.
fn may_be_meant(view: View, name: &Occurrence, project: &Project, word: Span) -> bool {
    let own = Span { file: word.file, ..name.span };
    let is_beside = || {
        project.atlas.file(word.file).is_some_and(|file| file.identity == view.file.identity)
            && project.survey.damaged.iter().any(|&it| lies_in(word, &[it]) && lies_in(own, &[it]))
    };
    !view.project.survey.is_local(name.referent) || is_beside()
}

/// Renaming keeps the order of names, so each must lead to the definition with the same number as before.
fn compare(before: &Project, after: &Project, new: &str) -> Answer<()> {
    let meaning = |all: &[Occurrence], name: &Occurrence| match name.definition {
        Some(definition) => Ok(all.partition_point(|it| it.span < definition)),
        None => Err(name.referent),
    };
    let [old_names, new_names] = [before, after].map(|project| &project.survey.index.occurrences);
    let changed =
        old_names.iter().zip(new_names).find(|it| meaning(old_names, it.0) != meaning(new_names, it.1));
    if let Some((was, is)) = changed {
        let place = before.atlas.place(was.span);
        return Err(refusal(match was.is_defining && is.is_defining {
            true => format!("`{new}` would be defined twice, at {place}"),
            false => {
                format!("`{new}` would capture the `{}` at {place}", before.atlas.sources.text(was.span))
            }
        }));
    }
    // Some names are meant without being written, such as `tock` and `MAIN`.
    let [old_faults, new_faults] =
        [before, after].map(|project| [&project.survey.errors[..], &project.survey.warnings].concat());
    let is_new = |message: &&String| old_faults.iter().all(|old| old.message != **message);
    if new_faults.len() > old_faults.len() || new_names.len() != old_names.len() {
        let cause = new_faults.iter().map(|fault| &fault.message).find(is_new);
        let cause = cause.map_or_else(String::new, |message| format!(": {message}"));
        return Err(refusal(format!("`{new}` would break the script{cause}")));
    }
    Ok(())
}
