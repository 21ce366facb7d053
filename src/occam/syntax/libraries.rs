//! Finds the libraries of a source tree that has not been built.
//!
//! KRoC's build generates each `.module` file from a `--library` command in a `Makefile.am`. These are reached from
//! the folders above the program and those of `-I`, by way of `SUBDIRS`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::source::Files;

const MAKEFILE_LIMIT: usize = 1000;
const CONFIGURED_DEPTH: usize = 3;
/// On variables that name variables.
const EXPANSION_LIMIT: usize = 10_000;
/// Where Plumbing keeps its modules, and the folders inside that suit an Arduino with an ATmega328P.
const PLUMBING_HOMES: [&str; 3] = ["", "include", "occam/include"];
const PLUMBING_FOLDERS: [&str; 4] = ["", "arch/common", "arch/m328p", "platforms/arduino"];

#[derive(Clone, Default)]
pub struct Library {
    pub name: String,
    pub folder: PathBuf,
    /// The `.module` files of the libraries that it needs.
    pub needs: Vec<String>,
    pub includes: Vec<String>,
    /// Its source files.
    pub objects: Vec<String>,
    /// The names that its objects are compiled with, by `-D`.
    pub settings: Vec<String>,
}

pub struct Libraries {
    program: PathBuf,
    /// The nearest first.
    roots: Vec<PathBuf>,
    /// `None` until one is wanted.
    all: Option<Vec<Library>>,
    pub assumptions: BTreeSet<String>,
}

impl Libraries {
    pub fn around(program: &Path, search_path: &[PathBuf]) -> Self {
        let above = program.ancestors().skip(1).map(Path::to_owned);
        Libraries {
            program: program.to_owned(),
            roots: search_path.iter().cloned().chain(above).collect(),
            all: None,
            assumptions: BTreeSet::new(),
        }
    }

    pub fn library(&mut self, name: &str, files: &dyn Files) -> Option<Library> {
        let library = self.all(files).iter().find(|library| library.name == name)?.clone();
        if !library.settings.is_empty() {
            self.assumptions
                .insert(format!("{name}.lib is taken to be built with {}", library.settings.join(", ")));
        }
        Some(library)
    }

    /// A header that a library installs, or a module that is not generated.
    pub fn file(&mut self, name: &str, files: &dyn Files) -> Option<PathBuf> {
        let owners = self.all(files).iter().filter(|library| library.includes.iter().any(|it| it == name));
        let header = owners.map(|library| library.folder.join(name)).find(|path| files.has(path));
        header.or_else(|| self.plumbing(name, files)).or_else(|| self.neighbour(name, files))
    }

    /// A module that just one of the folders beside the program's has.
    fn neighbour(&mut self, name: &str, files: &dyn Files) -> Option<PathBuf> {
        let parent = self.program.ancestors().nth(2).filter(|_| name.ends_with(".module"))?;
        let mut found = files.folders(parent).into_iter().filter(|folder| files.has(&folder.join(name)));
        let folder = found.next().filter(|_| found.next().is_none())?;
        self.assumptions.insert(format!("modules are taken from ../{}", folder.file_name()?.display()));
        Some(folder.join(name))
    }

    fn plumbing(&mut self, name: &str, files: &dyn Files) -> Option<PathBuf> {
        let mut homes = self.roots.iter().flat_map(|root| PLUMBING_HOMES.map(|home| root.join(home)));
        let home = homes.find(|home| files.has(&home.join("plumbing.module")))?;
        let folder = PLUMBING_FOLDERS.iter().find(|folder| files.has(&home.join(folder).join(name)))?;
        if PLUMBING_FOLDERS[2..].contains(folder) {
            self.assumptions.insert(
                "the board is taken to be an Arduino with an ATmega328P, and INT to have 32 bits".to_owned(),
            );
        }
        Some(home.join(folder).join(name))
    }

    fn all(&mut self, files: &dyn Files) -> &[Library] {
        self.all.get_or_insert_with(|| {
            let mut all = Vec::new();
            let mut seen = FxHashSet::default();
            let mut waiting: Vec<PathBuf> = self.roots.iter().rev().cloned().collect();
            while let Some(folder) = waiting.pop().filter(|_| seen.len() < MAKEFILE_LIMIT) {
                let path = folder.join("Makefile.am");
                if files.has(&path)
                    && seen.insert(files.identity(&path))
                    && let Ok(text) = files.read(&path)
                {
                    let text = text.replace("\\\n", " ");
                    let makefile = Makefile::of(&text);
                    for name in makefile.expand("$(SUBDIRS)").iter().rev() {
                        waiting.extend(subfolders(&folder, name, files));
                    }
                    all.extend(text.lines().filter_map(|line| makefile.library(line, &folder)));
                }
            }
            all
        })
    }
}

/// A name that `configure` would fill in may be any folder a few levels down.
fn subfolders(folder: &Path, name: &str, files: &dyn Files) -> Vec<PathBuf> {
    if !name.starts_with('@') {
        return vec![folder.join(name)];
    }
    let mut all = Vec::new();
    let mut level = vec![folder.to_owned()];
    for _ in 0..CONFIGURED_DEPTH {
        level = level.iter().flat_map(|parent| files.folders(parent)).take(MAKEFILE_LIMIT).collect();
        all.extend(level.clone());
    }
    all.reverse();
    all
}

/// Its variables, each with the words of all its assignments, whatever their conditions.
struct Makefile<'t>(FxHashMap<&'t str, Vec<&'t str>>);

impl<'t> Makefile<'t> {
    fn of(text: &'t str) -> Self {
        let mut variables = FxHashMap::<_, Vec<_>>::default();
        for (name, value) in text.lines().filter_map(|line| line.split_once('=')) {
            variables
                .entry(name.trim_end_matches(['+', ':']).trim())
                .or_default()
                .extend(value.split_whitespace());
        }
        Makefile(variables)
    }

    fn expand(&self, text: &'t str) -> Vec<&'t str> {
        let mut words = Vec::new();
        let mut waiting: Vec<&str> = text.split_whitespace().rev().collect();
        let mut room = EXPANSION_LIMIT;
        while let Some(word) = waiting.pop() {
            match word.strip_prefix("$(").and_then(|rest| rest.strip_suffix(')')) {
                Some(name) => {
                    let value = self.0.get(name).map_or(&[][..], |value| &value[..value.len().min(room)]);
                    room -= value.len();
                    waiting.extend(value.iter().rev());
                }
                None => words.push(word),
            }
        }
        words
    }

    fn library(&self, line: &'t str, folder: &Path) -> Option<Library> {
        let command = line.split('#').next()?.split_once("--library")?.1;
        let mut words = self.expand(command).into_iter();
        let name = words.next()?.strip_suffix(".lib")?.to_owned();
        let mut library = Library { name, folder: folder.to_owned(), ..Library::default() };
        for flag in self.expand("$(OCCBUILD)") {
            library
                .settings
                .extend(flag.strip_prefix("-D").and_then(|it| it.split('=').next()).map(str::to_owned));
        }
        while let Some(word) = words.next() {
            match word {
                "--need" => library.needs.push(format!("{}.module", words.next()?)),
                "--include" => library.includes.push(words.next()?.to_owned()),
                _ => library.objects.extend(word.strip_suffix(".tce").map(|stem| format!("{stem}.occ"))),
            }
        }
        Some(library)
    }
}
