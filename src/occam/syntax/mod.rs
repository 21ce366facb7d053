//! Files to a tree of lines, with the directives carried out.

mod block;
mod layout;
mod libraries;
mod parse;
pub mod tree;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::diagnostic::{Diagnostic, FileId, Span};
use crate::source::{NOT_UTF_8, Sources};
use block::Block;
use libraries::{Libraries, Library};
use parse::{LineParser, Settings};
use tree::{Form, Line, Shape, Specification, Term};

const PREDEFINED: &str = include_str!("../predefined.occ");
const COURSE: &str = include_str!("../course.occ");
const COMMAND_LINE: &str = include_str!("../command_line.occ");
/// The header of the library whose option parser that replaces.
const FILE_HEADER: &str = "filelib.inc";
/// Under these names, a file that is not found is the built-in course library.
const COURSE_NAMES: [&str; 9] =
    ["course", "file_in", "float_io", "random", "consts", "utils", "string", "demo_cycles", "demo_nets"];
const NESTING_LIMIT: usize = 200;
const INCLUDE_LIMIT: usize = 1000;
const SETTING_LIMIT: usize = 256;
const LINE_LIMIT: usize = 1 << 18;

pub struct Unit {
    pub lines: Vec<Line>,
    /// The names that every file has.
    pub predefined: Vec<Line>,
    /// The separately compiled files of libraries, each after those that it uses.
    pub objects: Vec<Vec<Line>>,
    pub main: FileId,
    /// The files that are part of cspcheck.
    pub built_in: Vec<FileId>,
    /// What was assumed in finding files.
    pub assumptions: Vec<String>,
    /// Every name in a `#PRAGMA SHARED`.
    pub shared_names: Vec<String>,
}

struct Loader<'l> {
    sources: &'l mut Sources,
    search_path: &'l [PathBuf],
    libraries: Libraries,
    open: Vec<PathBuf>,
    includes: usize,
    /// By name.
    built_in: BTreeMap<&'static str, FileId>,
    objects: Vec<Vec<Line>>,
    /// By source file. It is `None` while the file is being read.
    positions: FxHashMap<PathBuf, Option<usize>>,
    compilation: Compilation,
    shared_names: Vec<String>,
}

/// What a separately compiled file starts afresh.
#[derive(Default)]
struct Compilation {
    settings: Settings,
    block: Block,
    /// The libraries in scope, each with the indentation of its `#INCLUDE`.
    modules: Vec<(usize, String)>,
}

/// An open `#IF`.
struct Condition {
    span: Span,
    holds: bool,
    /// No later branch of it is to be read.
    is_decided: bool,
    indent: usize,
    /// How far `#RELAX` lets the lines inside it be indented for show.
    excess: usize,
}

pub fn load(path: &Path, search_path: &[PathBuf], sources: &mut Sources) -> Result<Unit, Diagnostic> {
    let mut loader = Loader {
        libraries: Libraries::around(&sources.origin().identity(path), search_path),
        sources,
        search_path,
        open: Vec::new(),
        includes: 0,
        built_in: BTreeMap::new(),
        objects: Vec::new(),
        positions: FxHashMap::default(),
        compilation: Compilation::default(),
        shared_names: Vec::new(),
    };
    let main = loader.read(path, 0, None)?;
    let lines = std::mem::take(&mut loader.compilation).block.tree(0)?;
    loader.scan_built_in("<predefined>", PREDEFINED, 0)?;
    Ok(Unit {
        lines,
        predefined: loader.compilation.block.tree(0)?,
        objects: loader.objects,
        main,
        shared_names: loader.shared_names,
        built_in: loader.built_in.into_values().collect(),
        assumptions: loader.libraries.assumptions.into_iter().collect(),
    })
}

/// Parses a value given on the command line.
pub fn expression(origin: &str, text: &str, sources: &mut Sources) -> Result<Term, Diagnostic> {
    let file = sources.add(origin, text.to_owned());
    LineParser { text, span: sources.whole(file), settings: &Settings::default() }.expression()
}

impl Loader<'_> {
    fn read(&mut self, path: &Path, margin: usize, from: Option<Span>) -> Result<FileId, Diagnostic> {
        let error = |message| Diagnostic {
            labels: from.map(|span| (span, String::new())).into_iter().collect(),
            ..Diagnostic::new(message)
        };
        let identity = self.sources.origin().identity(path);
        if self.open.contains(&identity) {
            return Err(error(format!("{} includes itself", path.display())));
        }
        let text =
            self.sources.read(path).map_err(|cause| error(Diagnostic::unreadable(path, &cause).message))?;
        let file = self.sources.add(&path.to_string_lossy(), text);
        self.open.push(identity);
        self.scan(file, path.parent().unwrap_or(path), margin)?;
        self.open.pop();
        Ok(file)
    }

    fn scan_built_in(&mut self, name: &'static str, text: &str, margin: usize) -> Result<(), Diagnostic> {
        let file = *self.built_in.entry(name).or_insert_with(|| self.sources.add(name, text.to_owned()));
        self.scan(file, Path::new(""), margin)
    }

    fn scan(&mut self, file: FileId, folder: &Path, margin: usize) -> Result<(), Diagnostic> {
        let (text, logical) = layout::lines(self.sources.text(self.sources.whole(file)));
        let mut conditions: Vec<Condition> = Vec::new();
        for line in logical {
            let span = Span { file, start: line.bytes.start as u32, end: line.bytes.end as u32 };
            let text = &text[line.bytes];
            let excess: usize = conditions.iter().map(|condition| condition.excess).sum();
            let indent = margin + line.indent.saturating_sub(excess);
            if line.depth > NESTING_LIMIT || text.len() > LINE_LIMIT {
                let limits =
                    format!("a line has at most {LINE_LIMIT} bytes and {NESTING_LIMIT} open brackets");
                return Err(Diagnostic::at(Span { end: span.start, ..span }, limits));
            }
            let is_active = conditions.iter().all(|condition| condition.holds);
            if is_active && text.contains(char::REPLACEMENT_CHARACTER) {
                return Err(Diagnostic::at(span, NOT_UTF_8).help("save the file as UTF-8"));
            }
            let word = text.strip_prefix('#').and_then(|rest| rest.split(|it| !layout::is_letter(it)).next());
            let Some(word) = word.filter(|word| !word.bytes().all(|byte| byte.is_ascii_hexdigit())) else {
                if is_active {
                    let Compilation { settings, block, modules } = &mut self.compilation;
                    modules.retain(|module| module.0 <= indent);
                    block.parse(indent, &LineParser { text, span, settings }, self.open.len() > 1)?;
                }
                continue;
            };
            let rest = text[1 + word.len()..].trim_start();
            let stray = || Diagnostic::at(span, format!("#{word} has no #IF"));
            match word {
                "IF" => {
                    let holds = is_active && self.value(&self.tail(rest, span).expression()?)? != 0;
                    let is_decided = holds || !is_active;
                    conditions.push(Condition { span, holds, is_decided, indent: line.indent, excess: 0 });
                }
                "ELIF" | "ELSE" => {
                    let last = conditions.last_mut().ok_or_else(stray)?;
                    last.holds = !last.is_decided
                        && (word == "ELSE" || self.value(&self.tail(rest, span).expression()?)? != 0);
                    last.is_decided |= last.holds;
                }
                "ENDIF" => _ = conditions.pop().ok_or_else(stray)?,
                _ if !is_active => {}
                "DEFINE" => {
                    let (name, value) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
                    // Each use copies the value, so it is kept small.
                    let is_small = value.len() <= SETTING_LIMIT && !value.contains("##");
                    let value = self.tail(value.trim_start(), span).expression().ok().filter(|_| is_small);
                    self.compilation.settings.insert(name.to_owned(), value);
                }
                "UNDEF" => drop(self.compilation.settings.remove(rest)),
                "INCLUDE" | "USE" => self.include(rest.trim_matches('"'), folder, indent, span)?,
                "PRAGMA" => self.pragma(rest, indent, span),
                "RELAX" => {
                    if let Some(last) = conditions.last_mut() {
                        last.excess = line.indent.saturating_sub(last.indent);
                    }
                }
                "COMMENT" | "OPTION" | "WARNING" => {}
                "ERROR" => return Err(Diagnostic::at(span, format!("#ERROR {rest}"))),
                _ => return Err(Diagnostic::at(span, format!("the directive #{word} is not supported"))),
            }
        }
        conditions.pop().map_or(Ok(()), |open| Err(Diagnostic::at(open.span, "this #IF has no #ENDIF")))
    }

    /// For the text that ends a span.
    fn tail<'t>(&'t self, text: &'t str, span: Span) -> LineParser<'t> {
        let span = Span { start: span.end - text.len() as u32, ..span };
        LineParser { text, span, settings: &self.compilation.settings }
    }

    fn pragma(&mut self, text: &str, indent: usize, span: Span) {
        if let Some(names) = text.strip_prefix("SHARED") {
            self.shared_names.extend(names.split(',').map(|name| name.trim().to_owned()));
        }
        let Some(("EXTERNAL" | "DEXTERNAL", quoted)) = text.split_once('"').map(|it| (it.0.trim(), it.1))
        else {
            return;
        };
        let Some(heading) = quoted.strip_suffix('"') else { return };
        // A `*` is left only where the string is continued.
        let heading = heading.replace('*', " ");
        let parser = self.tail(&heading, Span { end: span.end - 1, ..span });
        let form = parser.external().unwrap_or_else(|error| parser.invalid(error));
        self.compilation.block.push(indent, span, form);
    }

    fn include(&mut self, name: &str, folder: &Path, indent: usize, span: Span) -> Result<(), Diagnostic> {
        self.includes += 1;
        if self.includes > INCLUDE_LIMIT || self.sources.size() > crate::source::SIZE_LIMIT {
            return Err(Diagnostic::at(
                span,
                format!("more than {INCLUDE_LIMIT} files or 64 MiB are included"),
            ));
        }
        // #USE names compiled code, whose source is wanted.
        let compiled = [".lib", ".tce", ".tco"].iter().find_map(|ending| name.strip_suffix(ending));
        let names = [compiled.unwrap_or(name).to_owned(), format!("{}.occ", compiled.unwrap_or(name))];
        let folders = std::iter::once(folder).chain(self.search_path.iter().map(PathBuf::as_path));
        let found = folders
            .flat_map(|it| names.iter().map(|name| it.join(name)))
            .find(|path| self.sources.origin().has(path));
        if let Some(path) = found {
            return self.read(&path, indent, Some(span)).map(drop);
        }
        let stem = name.split('.').next().unwrap_or(name);
        let module = name.strip_suffix(".module").or(compiled).unwrap_or(name);
        let is_course = COURSE_NAMES.contains(&stem);
        if stem != "course"
            && let Some(library) = self.libraries.library(module, self.sources.origin())
        {
            self.module(&library, indent, span)?;
        } else if is_course {
            self.scan_built_in("<course>", COURSE, indent)?;
        } else if let Some(path) = self.libraries.file(name, self.sources.origin()) {
            self.read(&path, indent, Some(span))?;
        } else {
            let form = Form::Specification(Specification::Missing(name.to_owned()));
            self.compilation.block.push(indent, span, form);
        }
        Ok(())
    }

    /// Does what the library's generated `.module` file would.
    fn module(&mut self, library: &Library, indent: usize, span: Span) -> Result<(), Diagnostic> {
        if self.compilation.modules.iter().any(|module| module.1 == library.name) {
            return Ok(());
        }
        self.compilation.modules.push((indent, library.name.clone()));
        for name in library.needs.iter().chain(&library.includes) {
            self.include(name, &library.folder, indent, span)?;
        }
        for name in &library.objects {
            let path = library.folder.join(name);
            let specification = match self.sources.origin().has(&path) {
                true => self.object(path, library, span)?.map(Specification::Use),
                false => Some(Specification::Missing(name.clone())),
            };
            if let Some(specification) = specification {
                self.compilation.block.push(indent, span, Form::Specification(specification));
            }
        }
        if library.includes.iter().any(|name| name == FILE_HEADER) {
            self.scan_built_in("<command line>", COMMAND_LINE, indent)?;
        }
        Ok(())
    }

    /// Reads a separately compiled file, once, and gives its position among the objects.
    fn object(&mut self, path: PathBuf, library: &Library, span: Span) -> Result<Option<usize>, Diagnostic> {
        if let Some(position) = self.positions.get(&path) {
            return Ok(*position);
        }
        self.positions.insert(path.clone(), None);
        let outer = std::mem::take(&mut self.compilation);
        self.compilation.settings.insert("OCCBUILD.KROC".to_owned(), None);
        self.compilation.settings.extend(library.settings.iter().map(|name| (name.clone(), None)));
        // It may include a file that is open in another compilation.
        let open = std::mem::replace(&mut self.open, vec![PathBuf::new()]);
        self.read(&path, 0, Some(span))?;
        self.open = open;
        self.objects.push(std::mem::replace(&mut self.compilation, outer).block.tree(0)?);
        self.positions.insert(path, Some(self.objects.len() - 1));
        Ok(Some(self.objects.len() - 1))
    }

    /// A compiler that reads `??` as an extended input, as this one does, says so by a setting.
    fn is_defined(&self, name: &str) -> bool {
        name == "EXTENDED.RENDEZVOUS" || self.compilation.settings.contains_key(name)
    }

    /// Of an `#IF`'s condition.
    fn value(&self, term: &Term) -> Result<u64, Diagnostic> {
        let refusal = || Diagnostic::at(term.span, "this is not supported in the condition of an #IF");
        Ok(match &*term.shape {
            Shape::Truth(truth) => u64::from(*truth),
            Shape::Integer { value, .. } => *value,
            Shape::Name(name) if name == "TARGET.BITS.PER.WORD" => 32,
            Shape::Name(name) if name == "TARGET.BYTES.PER.WORD" => 4,
            // How deep in included files it is. An object's list starts with a blank.
            Shape::Name(name) if name == "FILESTACK" => {
                self.open.iter().filter(|path| !path.as_os_str().is_empty()).skip(1).count() as u64
            }
            // The target is no vendor's in particular.
            Shape::Dyadic { operator, left, .. }
                if operator == "=" && left.name() == Some("TARGET.VENDOR") =>
            {
                0
            }
            Shape::Name(name) => match self.compilation.settings.get(name) {
                Some(Some(value)) if matches!(*value.shape, Shape::Integer { .. } | Shape::Truth(_)) => {
                    self.value(value)?
                }
                _ => return Err(refusal()),
            },
            Shape::Monadic { operator, operand } if operator == "DEFINED" => {
                u64::from(self.is_defined(operand.name().ok_or_else(refusal)?))
            }
            Shape::Call { name, arguments } if name.text == "DEFINED" => {
                let name = arguments.first().and_then(Term::name).ok_or_else(refusal)?;
                u64::from(self.is_defined(name))
            }
            Shape::Monadic { operator, operand } if operator == "NOT" => u64::from(self.value(operand)? == 0),
            Shape::Dyadic { operator, left, right } => {
                let left = self.value(left)?;
                let right = self.value(right)?;
                u64::from(match operator.as_str() {
                    "AND" => left != 0 && right != 0,
                    "OR" => left != 0 || right != 0,
                    "=" => left == right,
                    "<>" => left != right,
                    "<" => left < right,
                    ">" => left > right,
                    "<=" => left <= right,
                    ">=" => left >= right,
                    _ => return Err(refusal()),
                })
            }
            _ => return Err(refusal()),
        })
    }
}
