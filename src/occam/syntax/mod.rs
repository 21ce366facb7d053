//! Files to a tree of lines, with the directives carried out.

mod layout;
mod parse;
pub mod tree;

use std::iter::Peekable;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use crate::diagnostic::{Diagnostic, FileId, Span};
use crate::source::{NOT_UTF_8, Sources};
use parse::LineParser;
use tree::{Form, Line, Shape, Specification, Term};

const COURSE: &str = include_str!("../course.occ");
/// Under these names, a file that is not found is the built-in course library.
const COURSE_NAMES: [&str; 9] =
    ["course", "file_in", "float_io", "random", "consts", "utils", "string", "demo_cycles", "demo_nets"];
const NESTING_LIMIT: usize = 200;
const INCLUDE_LIMIT: usize = 1000;
const LINE_LIMIT: usize = 1 << 18;

pub struct Unit {
    pub lines: Vec<Line>,
    pub main: FileId,
    pub library: Option<FileId>,
}

struct Loader<'l> {
    sources: &'l mut Sources,
    search_path: &'l [PathBuf],
    open: Vec<PathBuf>,
    includes: usize,
    defined: FxHashSet<String>,
    library: Option<FileId>,
    /// Every line so far, with its indentation and no children yet.
    lines: Vec<(usize, Line)>,
}

pub fn load(path: &Path, search_path: &[PathBuf], sources: &mut Sources) -> Result<Unit, Diagnostic> {
    let mut loader = Loader {
        sources,
        search_path,
        open: Default::default(),
        includes: 0,
        defined: Default::default(),
        library: None,
        lines: Default::default(),
    };
    let main = loader.read(path, 0, None)?;
    let lines = nest(&mut loader.lines.into_iter().peekable(), 0)?;
    Ok(Unit { lines, main, library: loader.library })
}

/// Parses a value given on the command line.
pub fn expression(origin: &str, text: &str, sources: &mut Sources) -> Result<Term, Diagnostic> {
    let file = sources.add(origin, text.to_owned());
    LineParser { text, span: sources.whole(file) }.expression()
}

fn nest(
    flat: &mut Peekable<impl Iterator<Item = (usize, Line)>>,
    indent: usize,
) -> Result<Vec<Line>, Diagnostic> {
    let mut lines = Vec::new();
    while let Some((found, mut line)) = flat.next_if(|next| next.0 >= indent) {
        if found != indent {
            return Err(Diagnostic::at(line.span, format!("this line is indented by {found}, not {indent}"))
                .help("each level is two spaces"));
        }
        if indent > 2 * NESTING_LIMIT {
            return Err(Diagnostic::at(line.span, format!("lines nest more than {NESTING_LIMIT} deep")));
        }
        line.children = nest(flat, indent + 2)?;
        if !matches!(line.form, Form::Nothing) || !line.children.is_empty() {
            lines.push(line);
        }
    }
    Ok(lines)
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

    fn scan(&mut self, file: FileId, folder: &Path, margin: usize) -> Result<(), Diagnostic> {
        let (text, logical) = layout::lines(self.sources.text(self.sources.whole(file)));
        let mut conditions: Vec<(Span, bool)> = Vec::new();
        // The indentation of a protocol's CASE, or of a line whose children are not in the grammar.
        let mut tags = None;
        let mut skipped = None;
        for line in logical {
            let span = Span { file, start: line.bytes.start as u32, end: line.bytes.end as u32 };
            let text = &text[line.bytes];
            let indent = margin + line.indent;
            if line.depth > NESTING_LIMIT || text.len() > LINE_LIMIT {
                let limits =
                    format!("a line has at most {LINE_LIMIT} bytes and {NESTING_LIMIT} open brackets");
                return Err(Diagnostic::at(Span { end: span.start, ..span }, limits));
            }
            let is_active = conditions.iter().all(|condition| condition.1);
            if is_active && text.contains(char::REPLACEMENT_CHARACTER) {
                return Err(Diagnostic::at(span, NOT_UTF_8).help("save the file as UTF-8"));
            }
            let word = text.strip_prefix('#').and_then(|rest| rest.split(|it| !layout::is_letter(it)).next());
            let Some(word) = word.filter(|word| !word.bytes().all(|byte| byte.is_ascii_hexdigit())) else {
                tags = tags.filter(|&at| at < indent);
                skipped = skipped.filter(|&at| at < indent);
                if is_active && skipped.is_none() {
                    let form = LineParser { text, span }.form(tags.is_some())?;
                    match form {
                        Form::Tags => tags = Some(indent),
                        Form::Specification(Specification::Unsupported { .. }) => skipped = Some(indent),
                        _ => {}
                    }
                    self.lines.push((indent, Line { span, form, children: Vec::new() }));
                }
                continue;
            };
            let rest = text[1 + word.len()..].trim_start();
            let stray = || Diagnostic::at(span, format!("#{word} has no #IF"));
            match word {
                "IF" => {
                    let parser =
                        LineParser { text: rest, span: Span { start: span.end - rest.len() as u32, ..span } };
                    conditions.push((span, is_active && self.value(&parser.expression()?)? != 0));
                }
                "ELSE" => conditions.last_mut().ok_or_else(stray)?.1 ^= true,
                "ENDIF" => drop(conditions.pop().ok_or_else(stray)?),
                _ if !is_active => {}
                "DEFINE" => self.defined.extend(rest.split_whitespace().next().map(str::to_owned)),
                "UNDEF" => drop(self.defined.remove(rest)),
                "INCLUDE" | "USE" => self.include(rest.trim_matches('"'), folder, indent, span)?,
                "PRAGMA" | "COMMENT" | "OPTION" | "WARNING" => {}
                _ => return Err(Diagnostic::at(span, format!("the directive #{word} is not supported"))),
            }
        }
        conditions.pop().map_or(Ok(()), |open| Err(Diagnostic::at(open.0, "this #IF has no #ENDIF")))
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
            self.read(&path, indent, Some(span))?;
        } else if name.split('.').next().is_some_and(|stem| COURSE_NAMES.contains(&stem)) {
            let file = *self.library.get_or_insert_with(|| self.sources.add("<course>", COURSE.to_owned()));
            self.scan(file, folder, indent)?;
        } else {
            let form = Form::Specification(Specification::Missing(name.to_owned()));
            self.lines.push((indent, Line { span, form, children: Vec::new() }));
        }
        Ok(())
    }

    /// Of an `#IF`'s condition.
    fn value(&self, term: &Term) -> Result<u64, Diagnostic> {
        let refusal = || Diagnostic::at(term.span, "this is not supported in the condition of an #IF");
        Ok(match &*term.shape {
            Shape::Truth(truth) => u64::from(*truth),
            Shape::Integer { value, .. } => *value,
            Shape::Name(name) if name == "TARGET.BITS.PER.WORD" => 32,
            Shape::Name(name) if name == "TARGET.BYTES.PER.WORD" => 4,
            Shape::Call { name, arguments } if name.text == "DEFINED" => {
                u64::from(self.defined.contains(arguments.first().and_then(Term::name).ok_or_else(refusal)?))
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
                    _ => return Err(refusal()),
                })
            }
            _ => return Err(refusal()),
        })
    }
}
