//! The outline of a file, and the search for a definition by name.
#![expect(deprecated, reason = "the protocol's structs have a field `deprecated`, and no default")]

use lsp_types::{DocumentSymbol, DocumentSymbolResponse, Location, SymbolInformation, SymbolKind, Url};
use rustc_hash::FxHashSet;

use super::project::Project;
use super::workspace::{View, Workspace};
use crate::cspm::survey::{Heading, Role};
use crate::diagnostic::FileId;

pub fn of_document(view: View, uri: &Url, are_nested: bool) -> DocumentSymbolResponse {
    let symbols = outline(view.project, view.id, &view.project.survey.headings);
    if are_nested { symbols.into() } else { flatten(symbols, uri, None).into() }
}

/// Those of the open scripts and their includes, whose names hold the letters of the query in order.
pub fn of_workspace(workspace: &Workspace, query: &str) -> Vec<SymbolInformation> {
    let is_match = |symbol: &SymbolInformation| {
        let mut letters = symbol.name.chars();
        query.chars().all(|wanted| letters.any(|letter| letter.eq_ignore_ascii_case(&wanted)))
    };
    let mut seen = FxHashSet::default();
    let mut found = Vec::new();
    for project in &workspace.projects {
        for (id, file) in project.atlas.files().filter(|file| seen.insert(&file.1.identity)) {
            let symbols = outline(project, id, &project.survey.headings);
            found.extend(flatten(symbols, &file.uri, None).into_iter().filter(is_match));
        }
    }
    found
}

fn outline(project: &Project, file: FileId, headings: &[Heading]) -> Vec<DocumentSymbol> {
    let mut symbols = Vec::new();
    for heading in headings {
        // The file may be included inside a module of another.
        let children = outline(project, file, &heading.children);
        match (heading.name.file == file).then(|| symbol(project, heading)).flatten() {
            Some(symbol) => symbols.push(DocumentSymbol { children: Some(children), ..symbol }),
            None => symbols.extend(children),
        }
    }
    symbols
}

fn symbol(Project { atlas, survey, .. }: &Project, heading: &Heading) -> Option<DocumentSymbol> {
    let names = survey.occurrences_at(heading.name.file, heading.name.start);
    let name = names.iter().find(|name| name.is_defining && name.span == heading.name)?;
    let kind = match survey.role(name.referent)? {
        Role::Module => SymbolKind::MODULE,
        Role::Type => SymbolKind::ENUM,
        Role::Constructor => SymbolKind::ENUM_MEMBER,
        Role::Channel => SymbolKind::EVENT,
        Role::Process | Role::Function => SymbolKind::FUNCTION,
        Role::Constant | Role::Variable => SymbolKind::CONSTANT,
    };
    Some(DocumentSymbol {
        name: atlas.sources.text(heading.name).to_owned(),
        detail: survey.type_of(name.referent),
        kind,
        tags: None,
        deprecated: None,
        range: atlas.range(heading.whole)?,
        selection_range: atlas.range(heading.name)?,
        children: None,
    })
}

fn flatten(symbols: Vec<DocumentSymbol>, uri: &Url, container: Option<&str>) -> Vec<SymbolInformation> {
    let mut flat = Vec::new();
    for DocumentSymbol { name, kind, range, children, .. } in symbols {
        let children = flatten(children.unwrap_or_default(), uri, Some(&name));
        let location = Location { uri: uri.clone(), range };
        let container_name = container.map(str::to_owned);
        flat.push(SymbolInformation { name, kind, tags: None, deprecated: None, location, container_name });
        flat.extend(children);
    }
    flat
}
