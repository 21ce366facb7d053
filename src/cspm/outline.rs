//! A script's declarations, with includes spliced in and sections nested.

use std::path::{Path, PathBuf};

use super::program::Expected;
use super::syntax::{self, Pragma, Rule, Tree};
use super::{Additions, TEMPLATES};
use crate::diagnostic::{Diagnostic, Span};
use crate::source::{SIZE_LIMIT, Sources};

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
}

pub struct Outline {
    pub items: Vec<Item>,
    pub defines: Vec<(String, Tree)>,
    pub assertions: Vec<Tree>,
    pub pragmas: Vec<Pragma>,
    pub queries: Vec<(Tree, Expected)>,
}

pub fn read(
    path: &Path,
    text: String,
    additions: &Additions,
    sources: &mut Sources,
) -> Result<Outline, Vec<Diagnostic>> {
    let mut reader = Reader {
        sources,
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
        reader.splice(Path::new(TEMPLATES.0), TEMPLATES.1.to_owned());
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
    if !errors.is_empty() {
        return Err(Diagnostic::first_few(errors));
    }
    let items = nest(trees, sources).map_err(|error| vec![error])?;
    Ok(Outline { items, defines, assertions, pragmas, queries })
}

struct Reader<'a> {
    sources: &'a mut Sources,
    root: &'a Path,
    including: Vec<PathBuf>,
    includes: usize,
    trees: Vec<Tree>,
    pragmas: Vec<Pragma>,
    errors: Vec<Diagnostic>,
}

impl Reader<'_> {
    fn splice(&mut self, path: &Path, text: String) {
        let file = self.sources.add(&path.to_string_lossy(), text);
        let whole = self.sources.whole(file);
        self.including.push(self.sources.origin().identity(path));
        for tree in syntax::parse_file(self.sources.text(whole), whole, &mut self.pragmas, &mut self.errors) {
            if tree.rule != Rule::include {
                self.trees.push(tree);
            } else if let Err(cause) = self.include(path, tree.last().span) {
                let name = self.sources.text(tree.last().span);
                self.errors.push(Diagnostic::at(tree.span, format!("cannot include {name}: {cause}")));
            }
        }
        self.including.pop();
    }

    fn include(&mut self, from: &Path, name: Span) -> Result<(), String> {
        let name = self.sources.text(name).trim_matches('"').replace('\\', "/");
        // FDR's manual resolves against the including file, and its front end against the first one.
        let [near, far] = [from, self.root].map(|file| file.with_file_name("").join(&name));
        let files = self.sources.origin();
        let path = if files.has(&near) || !files.has(&far) { near } else { far };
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
        if name == TEMPLATES.0 && !files.has(&path) {
            self.splice(Path::new(TEMPLATES.0), TEMPLATES.1.to_owned());
        } else {
            let text = self.sources.read(&path).map_err(|error| error.to_string())?;
            self.splice(&path, text);
        }
        Ok(())
    }
}

/// Matches each section's opening with its end, and groups the clauses of functions.
pub fn nest(trees: impl IntoIterator<Item = Tree>, sources: &Sources) -> Result<Vec<Item>, Diagnostic> {
    let mut open: Vec<(Tree, Option<usize>, Vec<Item>)> = Vec::new();
    let mut items = Vec::new();
    for tree in trees {
        let misplaced =
            |why: &str| Err(Diagnostic::at(tree.span, format!("`{}` {why}", sources.text(tree.span))));
        match (tree.rule, open.last_mut()) {
            (Rule::module | Rule::timed, _) => {
                if open.len() >= DEPTH_LIMIT {
                    return Err(Diagnostic::at(
                        tree.span,
                        format!("sections are nested more than {DEPTH_LIMIT} deep"),
                    ));
                }
                open.push((tree, None, std::mem::take(&mut items)));
            }
            (Rule::exports, Some((Tree { rule: Rule::module, .. }, private @ None, _))) => {
                *private = Some(items.len())
            }
            (Rule::endmodule, Some((Tree { rule: Rule::module, .. }, None, _))) => {
                return misplaced("needs an `exports` before it");
            }
            (Rule::endmodule, Some((Tree { rule: Rule::module, .. }, ..)))
            | (Rule::endtimed, Some((Tree { rule: Rule::timed, .. }, ..))) => {
                let (head, private, outer) = open.pop().expect("a section is open");
                let inner = std::mem::replace(&mut items, outer);
                items.push(match private {
                    Some(private) => Item::Module(Module { head, items: inner, private }),
                    None => Item::Timed(head, inner),
                });
            }
            (Rule::exports | Rule::endmodule | Rule::endtimed, _) => {
                return misplaced("does not match the section that is open");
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
    match open.pop() {
        Some((head, ..)) if head.rule == Rule::module => {
            Err(Diagnostic::at(head.span, "this module has no `endmodule`"))
        }
        Some((head, ..)) => Err(Diagnostic::at(head.span, "this `Timed` section has no closing `}`")),
        None => Ok(items),
    }
}
