//! Finds the scripts that include a file, open or not.
//!
//! It looks only at lines that start with `include`. Loading a script then shows whether it was right.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};
use walkdir::{DirEntry, WalkDir};

use crate::cspm::included_path;
use crate::source::Files;

/// The workspace may be a whole home folder.
const ENTRY_LIMIT: usize = 20_000;
const ENDINGS: [&str; 3] = ["csp", "cspm", "fdr2"];

pub struct Includers {
    /// Each script, with the identities of all that it includes, directly or not.
    scripts: Vec<(PathBuf, FxHashSet<PathBuf>)>,
}

impl Includers {
    /// Searches the file's own folder, and the folders of the workspace that hold it.
    pub fn around(identity: &Path, folders: &[PathBuf], files: &dyn Files) -> Includers {
        let beside = identity.parent().map(|folder| WalkDir::new(folder).max_depth(1));
        let above = folders.iter().map(|folder| files.identity(folder)).filter(|it| identity.starts_with(it));
        let walks = beside.into_iter().chain(above.map(WalkDir::new));
        let entries = walks.flat_map(|walk| walk.into_iter().filter_entry(is_worth_a_look).take(ENTRY_LIMIT));
        let is_script =
            |path: &PathBuf| path.extension().is_some_and(|it| ENDINGS.iter().any(|&end| it == end));
        let mut paths: Vec<PathBuf> = entries.flatten().map(DirEntry::into_path).filter(is_script).collect();
        paths.sort();
        paths.dedup();
        let mut names = FxHashMap::default();
        let script = |root: PathBuf| {
            let included = reached(&root, files, &mut names);
            (root, included)
        };
        Includers { scripts: paths.into_iter().map(script).collect() }
    }

    /// Only those that no other includes in turn.
    pub fn of(&self, identity: &Path) -> impl Iterator<Item = &Path> {
        let all: Vec<_> = self.scripts.iter().filter(|script| script.1.contains(identity)).collect();
        let is_outermost = |root: &&Path| all.iter().all(|other| !other.1.contains(*root));
        let roots: Vec<&Path> = all.iter().map(|script| script.0.as_path()).filter(is_outermost).collect();
        roots.into_iter()
    }
}

fn is_worth_a_look(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules" || name == "target")
}

/// `names` remembers what each file says it includes.
fn reached(
    root: &Path,
    files: &dyn Files,
    names: &mut FxHashMap<PathBuf, Vec<String>>,
) -> FxHashSet<PathBuf> {
    let mut found = FxHashSet::default();
    let mut pending = vec![root.to_owned()];
    while let Some(from) = pending.pop() {
        let read = || included_names(&files.read(&from).unwrap_or_default());
        for name in names.entry(from.clone()).or_insert_with(read) {
            let identity = files.identity(&included_path(name, &from, root, files));
            if found.insert(identity.clone()) {
                pending.push(identity);
            }
        }
    }
    found
}

fn included_names(text: &str) -> Vec<String> {
    let name = |line: &str| {
        let quoted = line.trim_start().strip_prefix("include")?.trim_start().strip_prefix('"')?;
        Some(quoted.split_once('"')?.0.replace('\\', "/"))
    };
    text.lines().filter_map(name).collect()
}
