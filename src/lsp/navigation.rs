//! What the name under the cursor is, and where it comes from.

use lsp_types::*;

use super::checks::Checks;
use super::lenses::targets;
use super::project::Project;
use super::workspace::{View, Workspace};
use crate::cspm::survey::{Occurrence, Referent, Role};
use crate::diagnostic::Span;

pub fn hover(view: View, offset: u32, checks: &Checks, has_markdown: bool) -> Option<Hover> {
    let (language, code, remark, range) = match view.occurrences_at(offset).first() {
        Some(name) => {
            let range = view.file.lines.range(name.span.start, name.span.end);
            ("cspm", signature(view.project, name)?, comment(view.project, name), range)
        }
        None => {
            let target = targets(view).into_iter().find(|it| (it.start..=it.end).contains(&offset))?;
            let conclusion = checks.find(&view.project.root, target.position)?.conclusion.as_ref()?;
            let report = format!("{}\n\n{}", conclusion.headline, conclusion.details);
            ("text", report, String::new(), view.file.lines.range(target.start, target.end))
        }
    };
    let (kind, value) = match has_markdown {
        true => (MarkupKind::Markdown, format!("```{language}\n{}\n```\n\n{remark}", code.trim_end())),
        false => (MarkupKind::PlainText, format!("{code}\n\n{remark}")),
    };
    let contents = HoverContents::Markup(MarkupContent { kind, value: value.trim_end().to_owned() });
    Some(Hover { contents, range: Some(range) })
}

fn signature(Project { atlas, survey, .. }: &Project, occurrence: &Occurrence) -> Option<String> {
    let name = match occurrence.referent {
        Referent::Symbol(symbol) => &survey.program[symbol].name,
        _ => atlas.sources.text(occurrence.span),
    };
    match survey.role(occurrence.referent)? {
        Role::Module => Some(format!("module {name}")),
        _ => Some(format!("{name} :: {}", survey.type_of(occurrence.referent)?)),
    }
}

/// The line comments just above a definition that is outside any expression.
fn comment(Project { atlas, survey, .. }: &Project, occurrence: &Occurrence) -> String {
    let Some(definition) = occurrence.definition.filter(|_| !survey.is_local(occurrence.referent)) else {
        return String::new();
    };
    let before = &atlas.text(definition.file)[..definition.start as usize];
    let above = before.rsplit('\n').skip(1).map(str::trim);
    let annotation = format!("{} ::", atlas.sources.text(definition));
    let comments =
        above.skip_while(|line| line.starts_with(&annotation)).map_while(|it| it.strip_prefix("--"));
    let mut lines: Vec<&str> = comments.map(|line| line.trim_start_matches('-').trim()).collect();
    lines.reverse();
    lines.join("\n").trim().to_owned()
}

/// A name in a file that several scripts include may have a definition in each.
pub fn definitions(workspace: &Workspace, at: &TextDocumentPositionParams) -> Vec<Location> {
    let mut found = Vec::new();
    for view in workspace.views(&at.text_document.uri) {
        let offset = view.file.lines.offset(at.position);
        let names = view.occurrences_at(offset).iter().filter_map(|name| name.definition);
        let includes = view.project.survey.includes.iter();
        let here =
            includes.filter(|(name, _)| name.file == view.id && (name.start..name.end).contains(&offset));
        for span in names.chain(here.map(|&(_, file)| Span { file, start: 0, end: 0 })) {
            found.extend(view.project.atlas.location(span).filter(|location| !found.contains(location)));
        }
    }
    found
}

pub fn highlights(view: View, offset: u32) -> Option<Vec<DocumentHighlight>> {
    let wanted = view.occurrences_at(offset).first()?;
    let is_same = |other: &&Occurrence| match wanted.referent {
        Referent::Builtin(_) => other.referent == wanted.referent,
        _ => other.definition.is_some() && other.definition == wanted.definition,
    };
    let highlight = |name: &Occurrence| DocumentHighlight {
        range: view.file.lines.range(name.span.start, name.span.end),
        kind: Some(if name.is_defining { DocumentHighlightKind::WRITE } else { DocumentHighlightKind::READ }),
    };
    Some(view.occurrences().filter(is_same).map(highlight).collect())
}
