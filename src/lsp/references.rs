//! Every mention of a name, in all the scripts that share its files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;

use lsp_types::Location;
use rustc_hash::FxHashSet;

use super::includers::Includers;
use super::project::Project;
use super::workspace::{View, Workspace};
use crate::cspm::survey::Occurrence;

pub struct Mention {
    pub location: Location,
    pub is_defining: bool,
}

pub struct References {
    /// All that hold a file with a mention, open or not.
    pub projects: Vec<Rc<Project>>,
    /// By the identity of the file, and then by offset.
    pub mentions: BTreeMap<PathBuf, BTreeMap<u32, Mention>>,
}

impl References {
    /// A use in a shared file may have a definition in each includer. All of those count as one name.
    pub fn of(workspace: &Workspace, view: View, name: &Occurrence) -> References {
        let mut references = References { projects: workspace.projects.clone(), mentions: BTreeMap::new() };
        references.add(view.project, name);
        let mut searched = BTreeSet::new();
        loop {
            let count = references.count();
            for identity in Vec::from_iter(references.mentions.keys().cloned()) {
                // A local name is seen only within its declaration.
                if !view.project.survey.is_local(name.referent) && searched.insert(identity.clone()) {
                    references.load_includers(workspace, identity);
                }
            }
            for project in references.projects.clone() {
                references.spread(&project);
            }
            if references.count() == count {
                break;
            }
        }
        let References { projects, mentions } = &mut references;
        projects.retain(|project| mentions.keys().any(|identity| project.atlas.holds(identity)));
        references
    }

    fn count(&self) -> usize {
        self.mentions.values().map(BTreeMap::len).sum()
    }

    fn add(&mut self, project: &Project, name: &Occurrence) {
        let Some((file, location)) =
            project.atlas.file(name.span.file).zip(project.atlas.location(name.span))
        else {
            return;
        };
        let mention = Mention { location, is_defining: name.is_defining };
        self.mentions.entry(file.identity.clone()).or_default().entry(name.span.start).or_insert(mention);
    }

    fn load_includers(&mut self, workspace: &Workspace, identity: PathBuf) {
        let files = workspace.documents.snapshot();
        for root in Includers::around(&identity, &workspace.documents.folders, &*files).of(&identity) {
            let root_identity = files.identity(root);
            if !self.projects.iter().any(|project| project.atlas.holds(&root_identity)) {
                self.projects.push(Rc::new(workspace.load(root, files.clone())));
            }
        }
    }

    /// Adds whatever means the same in this script as some known mention.
    fn spread(&mut self, project: &Project) {
        let mut definitions = FxHashSet::default();
        for (id, file) in project.atlas.files() {
            for &offset in self.mentions.get(&file.identity).into_iter().flat_map(BTreeMap::keys) {
                definitions
                    .extend(project.survey.occurrences_at(id, offset).iter().filter_map(|it| it.definition));
            }
        }
        for name in &project.survey.index.occurrences {
            if name.definition.is_some_and(|definition| definitions.contains(&definition)) {
                self.add(project, name);
            }
        }
    }
}

pub fn references(
    workspace: &Workspace,
    view: View,
    offset: u32,
    with_definitions: bool,
) -> Option<Vec<Location>> {
    let name = view.occurrences_at(offset).first()?;
    let Project { atlas, survey, .. } = &**view.project;
    if name.definition.is_none() {
        // It is built in or unknown, so only its spelling can tell.
        let is_same = |other: &&Occurrence| {
            other.referent == name.referent && atlas.sources.text(other.span) == atlas.sources.text(name.span)
        };
        return Some(
            survey
                .index
                .occurrences
                .iter()
                .filter(is_same)
                .filter_map(|it| atlas.location(it.span))
                .collect(),
        );
    }
    let mentions =
        References::of(workspace, view, name).mentions.into_values().flat_map(BTreeMap::into_values);
    Some(mentions.filter(|it| with_definitions || !it.is_defining).map(|it| it.location).collect())
}
