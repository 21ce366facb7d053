//! Patterns and literals.

use super::Resolver;
use super::scope::{Meaning, Target};
use crate::cspm::program::{Literal, Pattern, PatternKind, SymbolId, SymbolKind};
use crate::cspm::syntax::{Rule, Tree};
use crate::stack::deeper;

impl Resolver<'_> {
    pub fn pattern(&mut self, tree: &Tree, target: Target) -> Pattern {
        self.declare_variables(tree, target);
        self.declared_pattern(tree, target)
    }

    pub fn patterns(&mut self, trees: &[Tree], target: Target) -> Vec<Pattern> {
        trees.iter().map(|tree| self.pattern(tree, target)).collect()
    }

    fn constant(&self, name: &Tree) -> Option<SymbolId> {
        match self.find(self.text(name))? {
            Meaning::Symbol(symbol)
                if matches!(self.program[symbol].kind, SymbolKind::Channel | SymbolKind::Constructor) =>
            {
                Some(symbol)
            }
            _ => None,
        }
    }

    pub fn declare_variables(&mut self, tree: &Tree, target: Target) {
        if tree.rule == Rule::name && self.constant(tree).is_none() {
            self.declare_symbol(tree, SymbolKind::Global, target);
        }
        for child in &tree.children {
            deeper(|| self.declare_variables(child, target));
        }
    }

    /// Lowers a pattern whose variables have been declared.
    pub fn declared_pattern(&mut self, tree: &Tree, target: Target) -> Pattern {
        let mut parts: Vec<Pattern> = match tree.rule {
            Rule::negative => Vec::new(),
            _ => tree.children.iter().map(|child| deeper(|| self.declared_pattern(child, target))).collect(),
        };
        let kind = match tree.rule {
            Rule::wildcard => PatternKind::Wildcard,
            Rule::name => match self.constant(tree) {
                Some(constant) => {
                    self.note_use(tree, Some(Meaning::Symbol(constant)));
                    PatternKind::Constant(constant)
                }
                None => PatternKind::Variable(self.symbol(tree, target)),
            },
            Rule::negative => PatternKind::Literal(Literal::Int(-self.integer(tree.last()))),
            Rule::pattern_tuple => PatternKind::Tuple(parts),
            Rule::pattern_sequence => PatternKind::Seq { front: parts, middle: None, back: Vec::new() },
            Rule::pattern_concat => self.concatenation(parts),
            Rule::pattern_set => {
                if parts.len() > 1 {
                    self.error(tree.span, "a set pattern is `{}` or has one member");
                }
                PatternKind::Set(parts.pop().map(Box::new))
            }
            Rule::pattern_dots => PatternKind::Dot(
                parts
                    .into_iter()
                    .flat_map(|part| if let PatternKind::Dot(inner) = part.kind { inner } else { vec![part] })
                    .collect(),
            ),
            Rule::pattern => {
                let both = |left, right| Pattern {
                    kind: PatternKind::Both(Box::new(left), Box::new(right)),
                    span: tree.span,
                };
                parts.into_iter().reduce(both).map_or(PatternKind::Wildcard, |pattern| pattern.kind)
            }
            _ => PatternKind::Literal(self.literal(tree)),
        };
        Pattern { kind, span: tree.span }
    }

    fn concatenation(&mut self, parts: Vec<Pattern>) -> PatternKind {
        let mut front = Vec::new();
        let mut middle = None;
        let mut back = Vec::new();
        for part in parts {
            let span = part.span;
            let (before, unknown, after) = match part.kind {
                PatternKind::Seq { front, middle, back } => (front, middle, back),
                PatternKind::Literal(Literal::String(text)) => {
                    let letters = text
                        .chars()
                        .map(|letter| Pattern { kind: PatternKind::Literal(Literal::Char(letter)), span });
                    (letters.collect(), None, Vec::new())
                }
                _ => (Vec::new(), Some(Box::new(part)), Vec::new()),
            };
            if middle.is_none() { &mut front } else { &mut back }.extend(before);
            if middle.is_some() && unknown.is_some() {
                self.error(span, "only one part of a `^` pattern can have an unknown length");
            }
            middle = middle.or(unknown);
            back.extend(after);
        }
        PatternKind::Seq { front, middle, back }
    }

    fn integer(&mut self, tree: &Tree) -> i64 {
        self.text(tree).parse().unwrap_or_else(|_| {
            self.error(tree.span, "this number does not fit in 64 bits");
            0
        })
    }

    pub fn literal(&mut self, tree: &Tree) -> Literal {
        let text = self.text(tree);
        match tree.rule {
            Rule::integer => Literal::Int(self.integer(tree)),
            Rule::boolean => Literal::Bool(text == "true"),
            Rule::character => Literal::Char(unquote(text).next().unwrap_or('\\')),
            _ => Literal::String(unquote(text).collect()),
        }
    }
}

fn unquote(text: &str) -> impl Iterator<Item = char> {
    let mut characters = text[1..text.len() - 1].chars();
    std::iter::from_fn(move || match characters.next()? {
        '\\' => Some(match characters.next()? {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            other => other,
        }),
        plain => Some(plain),
    })
}
