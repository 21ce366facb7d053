//! Which script each open file is part of.
//!
//! An included file may use the names of its includer, so it is never surveyed alone while that one is open.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use lsp_types::{TextDocumentPositionParams, Url};

use super::documents::{Document, Documents};
use super::includers::Includers;
use super::project::{File, Project};
use crate::cspm::Additions;
use crate::cspm::survey::Occurrence;
use crate::diagnostic::FileId;
use crate::source::Files;

/// How many closed scripts are tried as the context of a file.
const CONTEXT_LIMIT: usize = 4;

pub struct Workspace {
    pub documents: Documents,
    /// Each holds an open file that no other does.
    pub projects: Vec<Rc<Project>>,
    additions: Additions,
    /// The identities of the files that were opened, edited or closed since the last refresh.
    touched: Vec<PathBuf>,
}

/// An open file, within one of its projects.
#[derive(Clone, Copy)]
pub struct View<'w> {
    pub project: &'w Rc<Project>,
    pub id: FileId,
    pub file: &'w File,
}

impl<'w> View<'w> {
    pub fn text(self) -> &'w str {
        self.project.atlas.text(self.id)
    }

    pub fn occurrences_at(self, offset: u32) -> &'w [Occurrence] {
        self.project.survey.occurrences_at(self.id, offset)
    }

    /// One for each name in the file.
    pub fn occurrences(self) -> impl Iterator<Item = &'w Occurrence> {
        let all = &self.project.survey.index.occurrences;
        let [start, end] = [self.id.0, self.id.0 + 1].map(|id| all.partition_point(|it| it.span.file.0 < id));
        all[start..end].chunk_by(|a, b| a.span == b.span).map(|same| &same[0])
    }
}

impl Workspace {
    pub fn new(documents: Documents, defines: Vec<(String, String)>) -> Workspace {
        let additions = Additions { defines, ..Additions::default() };
        Workspace { documents, projects: Vec::new(), additions, touched: Vec::new() }
    }

    pub fn load(&self, root: &Path, files: Arc<dyn Files>) -> Project {
        Project::load(root, files, &self.additions, &self.documents)
    }

    pub fn touch(&mut self, identity: &Path) {
        self.touched.push(identity.to_owned());
    }

    pub fn close(&mut self, identity: &Path) {
        self.touch(identity);
        self.projects.retain(|project| project.root_file().is_none_or(|root| root.identity != identity));
    }

    /// Surveys whatever has changed, in the editor or on the disk, and says whether anything had.
    pub fn refresh(&mut self) -> bool {
        let touched = std::mem::take(&mut self.touched);
        let is_outdated = |project: &Rc<Project>| {
            touched.iter().any(|it| project.atlas.depends_on(it)) || project.atlas.sources.is_stale()
        };
        let outdated: Vec<bool> = self.projects.iter().map(is_outdated).collect();
        if touched.is_empty() && !outdated.contains(&true) {
            return false;
        }
        let files = self.documents.snapshot();
        // Saving a new file can change its identity.
        for document in self.documents.open.values_mut() {
            document.identity = files.identity(&document.path);
        }
        for position in (0..outdated.len()).filter(|&position| outdated[position]) {
            self.projects[position] = Rc::new(self.load(&self.projects[position].root, files.clone()));
        }
        for document in self.documents.scripts() {
            if !self.projects.iter().any(|project| project.atlas.holds(&document.identity)) {
                self.projects.push(Rc::new(self.context_for(document, &files)));
            }
        }
        self.drop_needless_projects();
        true
    }

    /// The file by itself, unless it lacks names that a script on the disk gives it.
    fn context_for(&self, document: &Document, files: &Arc<dyn Files>) -> Project {
        let unknown = |project: &Project| {
            let id = project.atlas.ids(&document.identity).next()?;
            Some(project.survey.index.unknown.iter().filter(|span| span.file == id).count())
        };
        let mut best = self.load(&document.path, files.clone());
        if unknown(&best).unwrap_or(0) == 0 {
            return best;
        }
        let includers = Includers::around(&document.identity, &self.documents.folders, &**files);
        for root in includers.of(&document.identity).take(CONTEXT_LIMIT) {
            let project = self.load(root, files.clone());
            if unknown(&project).is_some() && unknown(&project) < unknown(&best) {
                best = project;
            }
            if unknown(&best) == Some(0) {
                break;
            }
        }
        best
    }

    fn drop_needless_projects(&mut self) {
        let mut projects = std::mem::take(&mut self.projects);
        projects.sort_by_key(|project| !self.is_open(project));
        for position in (0..projects.len()).rev() {
            let project = projects.remove(position);
            let is_only_here = |document: &Document| {
                project.atlas.holds(&document.identity)
                    && projects.iter().all(|other| !other.atlas.holds(&document.identity))
            };
            if self.documents.scripts().any(is_only_here) {
                projects.insert(position, project);
            }
        }
        self.projects = projects;
    }

    pub fn is_open(&self, project: &Project) -> bool {
        project.root_file().is_some_and(|root| self.documents.with_identity(&root.identity).is_some())
    }

    /// One for each time that a project includes the file.
    pub fn views(&self, uri: &Url) -> Vec<View<'_>> {
        let Some(document) = self.documents.open.get(uri) else { return Vec::new() };
        let mut views = Vec::new();
        for project in &self.projects {
            let files = project.atlas.files().filter(|file| file.1.identity == document.identity);
            views.extend(files.map(|(id, file)| View { project, id, file }));
        }
        views
    }

    pub fn view(&self, uri: &Url) -> Option<View<'_>> {
        self.views(uri).first().copied()
    }

    pub fn cursor(&self, at: &TextDocumentPositionParams) -> Option<(View<'_>, u32)> {
        self.view(&at.text_document.uri).map(|view| (view, view.file.lines.offset(at.position)))
    }
}
