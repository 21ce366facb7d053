//! A script's declarations, with includes spliced in and sections nested.

use std::path::{Path, PathBuf};

use super::program::Expected;
use super::syntax::{self, Pragma, Rule, Tree};
use super::{Additions, LIBRARIES, TEMPLATES};
use crate::diagnostic::{Diagnostic, FileId, Span};
use crate::source::{Files, SIZE_LIMIT, Sources};

/// The deepest nesting of includes, and of modules and `Timed` sections.
const DEPTH_LIMIT: usize = 200;
const INCLUDE_LIMIT: usize = 20_000;

pub enum Item {
    Declaration(Tree),
    /// Adjacent clauses of one function.
    Function(Vec<Tree>),
    Module(Module),
    Timed(Tree, Vec<Item>),
}

pub struct Module {
    pub head: Tree,
    pub items: Vec<Item>,
    /// How many of the items come before `exports`.
    pub private: usize,
    /// Its `endmodule`, or else the last thing in the script.
    pub end: Span,
}

pub struct Outline {
    pub items: Vec<Item>,
    pub defines: Vec<(String, Tree)>,
    pub assertions: Vec<Tree>,
    pub pragmas: Vec<Pragma>,
    pub queries: Vec<(Tree, Expected)>,
}

/// What is learnt in reading a script past its errors.
#[derive(Default)]
pub struct Recovery {
    /// The declarations with syntax errors. Their trees are guesses.
    pub mended: Vec<Span>,
    /// An include or the end of a section is missing, so a name may be unknown for that reason alone.
    pub lacks_names: bool,
    /// The quoted name of each file that was included.
    pub includes: Vec<(Span, FileId)>,
}

pub fn read(
    path: &Path,
    text: String,
    additions: &Additions,
    sources: &mut Sources,
) -> Result<Outline, Vec<Diagnostic>> {
    let (outline, errors) = gather(path, text, additions, sources, None);
    if errors.is_empty() { Ok(outline) } else { Err(Diagnostic::first_few(errors)) }
}

/// Without a recovery, the outline lacks every declaration that has an error.
pub fn gather(
    path: &Path,
    text: String,
    additions: &Additions,
    sources: &mut Sources,
    mut recovery: Option<&mut Recovery>,
) -> (Outline, Vec<Diagnostic>) {
    let mut reader = Reader {
        sources,
        recovery: recovery.as_deref_mut(),
        root: path,
        including: Vec::new(),
        includes: 0,
        trees: Vec::new(),
        pragmas: Vec::new(),
        errors: Vec::new(),
    };
    reader.splice(path, text);
    let mut given = additions.queries.iter().map(|query| &query.text).chain(&additions.assertions);
    let is_library =
        |tree: &Tree| tree.rule == Rule::module && reader.sources.text(tree.children[0].span) == "Template";
    if given.any(|text| text.contains("Template::")) && !reader.trees.iter().any(is_library) {
        reader.splice(Path::new(TEMPLATES.file), TEMPLATES.text.to_owned());
    }
    let Reader { trees, pragmas, mut errors, .. } = reader;
    let mut argument = |flag: &str, text: &str, parse: fn(&str, Span) -> Result<Tree, Diagnostic>| {
        let file = sources.add(flag, text.to_owned());
        parse(text, sources.whole(file)).map_err(|error| errors.push(error)).ok()
    };
    let defines = additions.defines.iter();
    let defines = defines
        .filter_map(|(name, value)| {
            Some((name.clone(), argument("--define", value, syntax::parse_expression)?))
        })
        .collect();
    let claims =
        additions.assertions.iter().map(|text| text.trim_start().strip_prefix("assert ").unwrap_or(text));
    let assertions = claims.filter_map(|text| argument("--assert", text, syntax::parse_assertion)).collect();
    let queries = additions
        .queries
        .iter()
        .filter_map(|query| {
            Some((argument(query.origin, &query.text, syntax::parse_expression)?, query.expected))
        })
        .collect();
    let (items, mismatch) = nest(trees, sources);
    if let Some(recovery) = recovery {
        recovery.lacks_names |= mismatch.is_some();
    }
    // A line that does not parse may be the missing end of a section.
    if errors.is_empty() {
        errors.extend(mismatch);
    }
    (Outline { items, defines, assertions, pragmas, queries }, errors)
}

struct Reader<'a> {
    sources: &'a mut Sources,
    recovery: Option<&'a mut Recovery>,
    root: &'a Path,
    including: Vec<PathBuf>,
    includes: usize,
    trees: Vec<Tree>,
    pragmas: Vec<Pragma>,
    errors: Vec<Diagnostic>,
}

impl Reader<'_> {
    fn splice(&mut self, path: &Path, text: String) -> FileId {
        let file = self.sources.add(&path.to_string_lossy(), text);
        let whole = self.sources.whole(file);
        self.including.push(self.sources.origin().identity(path));
        let text = self.sources.text(whole);
        let trees = match &mut self.recovery {
            Some(recovery) => {
                syntax::recover_file(text, whole, &mut self.pragmas, &mut self.errors, &mut recovery.mended)
            }
            None => syntax::parse_file(text, whole, &mut self.pragmas, &mut self.errors),
        };
        for tree in trees {
            if tree.rule != Rule::include {
                self.trees.push(tree);
            } else if let Err(cause) = self.include(path, tree.last().span) {
                let name = self.sources.text(tree.last().span);
                self.errors.push(Diagnostic::at(tree.span, format!("cannot include {name}: {cause}")));
                if let Some(recovery) = &mut self.recovery {
                    recovery.lacks_names = true;
                }
            }
        }
        self.including.pop();
        file
    }

    fn include(&mut self, from: &Path, quoted: Span) -> Result<(), String> {
        let name = self.sources.text(quoted).trim_matches('"').replace('\\', "/");
        let files = self.sources.origin();
        let path = included_path(&name, from, self.root, files);
        if files.has(&path) && self.including.contains(&files.identity(&path)) {
            return Err("the file includes itself, directly or through others".to_owned());
        }
        self.includes += 1;
        if self.including.len() >= DEPTH_LIMIT
            || self.includes > INCLUDE_LIMIT
            || self.sources.size() > SIZE_LIMIT
        {
            return Err(format!(
                "the limits are {INCLUDE_LIMIT} includes, {DEPTH_LIMIT} deep, of {} MiB in all",
                SIZE_LIMIT >> 20
            ));
        }
        let file = if let Some(library) =
            LIBRARIES.iter().find(|library| library.file == name && !files.has(&path))
        {
            self.splice(Path::new(library.file), library.text.to_owned())
        } else {
            let text = self.sources.read(&path).map_err(|error| error.to_string())?;
            self.splice(&path, text)
        };
        if let Some(recovery) = &mut self.recovery {
            recovery.includes.push((quoted, file));
        }
        Ok(())
    }
}

/// FDR's manual resolves a name against the including file, and its front end against the first one.
pub fn included_path(name: &str, from: &Path, root: &Path, files: &dyn Files) -> PathBuf {
    let [near, far] = [from, root].map(|file| file.with_file_name("").join(name));
    if files.has(&near) || !files.has(&far) { near } else { far }
}

/// A section's head, how many of its items are private, and the items before it.
type Section = (Tree, Option<usize>, Vec<Item>);

/// Matches each section's opening with its end, and groups the clauses of functions. It gives the first mismatch,
/// and goes on past it.
pub fn nest(trees: impl IntoIterator<Item = Tree>, sources: &Sources) -> (Vec<Item>, Option<Diagnostic>) {
    let mut open: Vec<Section> = Vec::new();
    let mut items = Vec::new();
    let mut mismatch = None;
    let mut end = Span::default();
    for tree in trees {
        end = tree.span;
        let misplaced = |why: &str| Diagnostic::at(end, format!("`{}` {why}", sources.text(end)));
        let is_too_deep = open.len() >= DEPTH_LIMIT;
        match (tree.rule, open.last_mut()) {
            (Rule::module | Rule::timed, _) if is_too_deep => {
                let message = format!("sections are nested more than {DEPTH_LIMIT} deep");
                mismatch.get_or_insert(Diagnostic::at(tree.span, message));
            }
            (Rule::module | Rule::timed, _) => open.push((tree, None, std::mem::take(&mut items))),
            (Rule::exports, Some((Tree { rule: Rule::module, .. }, private @ None, _))) => {
                *private = Some(items.len())
            }
            (Rule::endmodule, Some((Tree { rule: Rule::module, .. }, ..)))
            | (Rule::endtimed, Some((Tree { rule: Rule::timed, .. }, ..))) => {
                let section = open.pop().expect("a section is open");
                if tree.rule == Rule::endmodule && section.1.is_none() {
                    mismatch.get_or_insert(misplaced("needs an `exports` before it"));
                }
                close(section, end, &mut items);
            }
            (Rule::exports | Rule::endmodule | Rule::endtimed, _) => {
                mismatch.get_or_insert(misplaced("does not match the section that is open"));
            }
            (Rule::function, section) => {
                let name = |clause: &Tree| (clause.span.file, sources.text(clause.children[0].span));
                let first_export = section.is_some_and(|section| section.1 == Some(items.len()));
                match items.last_mut() {
                    Some(Item::Function(clauses)) if name(&clauses[0]) == name(&tree) && !first_export => {
                        clauses.push(tree)
                    }
                    _ => items.push(Item::Function(vec![tree])),
                }
            }
            _ => items.push(Item::Declaration(tree)),
        }
    }
    while let Some(section) = open.pop() {
        let message = match section.0.rule {
            Rule::module => "this module has no `endmodule`",
            _ => "this `Timed` section has no closing `}`",
        };
        mismatch.get_or_insert(Diagnostic::at(section.0.span, message));
        close(section, end, &mut items);
    }
    (items, mismatch)
}

fn close((head, private, outer): Section, end: Span, items: &mut Vec<Item>) {
    let inner = std::mem::replace(items, outer);
    items.push(match head.rule {
        Rule::module => Item::Module(Module { head, items: inner, private: private.unwrap_or(0), end }),
        _ => Item::Timed(head, inner),
    });
}
