//! The table of contents of a script.

use crate::cspm::outline::Item;
use crate::cspm::syntax::{Rule, Tree};
use crate::diagnostic::Span;

pub struct Heading {
    /// In a pattern, it may turn out to be a constant that is only matched.
    pub name: Span,
    pub whole: Span,
    pub children: Vec<Heading>,
}

pub fn headings(items: &[Item]) -> Vec<Heading> {
    let mut found = Vec::new();
    for item in items {
        match item {
            Item::Timed(_, items) => found.extend(headings(items)),
            Item::Module(module) => {
                let head = module.head.span;
                let end = if module.end.file == head.file { module.end.end } else { head.end };
                let name = module.head.children[0].span;
                found.push(Heading { name, whole: Span { end, ..head }, children: headings(&module.items) });
            }
            Item::Function(clauses) => {
                let whole = Span { end: clauses[clauses.len() - 1].span.end, ..clauses[0].span };
                found.push(leaf(&clauses[0].children[0], whole));
            }
            Item::Declaration(tree) => found.extend(declared(tree)),
        }
    }
    found
}

fn leaf(name: &Tree, whole: Span) -> Heading {
    Heading { name: name.span, whole, children: Vec::new() }
}

fn declared(tree: &Tree) -> Vec<Heading> {
    match tree.rule {
        Rule::datatype => {
            let variants = tree.children[1..].iter().map(|variant| leaf(&variant.children[0], variant.span));
            vec![Heading { children: variants.collect(), ..leaf(&tree.children[0], tree.span) }]
        }
        Rule::binding
        | Rule::channel
        | Rule::old_channel
        | Rule::subtype
        | Rule::nametype
        | Rule::instance => {
            let mut names = Vec::new();
            let mut pending = vec![&tree.children[0]];
            while let Some(part) = pending.pop() {
                names.extend((part.rule == Rule::name).then(|| leaf(part, tree.span)));
                pending.extend(part.children.iter().rev());
            }
            names
        }
        _ => Vec::new(),
    }
}

/// The span of each declaration and clause, and of the head of each section.
pub fn declarations(items: &[Item], found: &mut Vec<Span>) {
    for item in items {
        match item {
            Item::Timed(head, items) => {
                found.push(head.span);
                declarations(items, found);
            }
            Item::Module(module) => {
                found.push(module.head.span);
                declarations(&module.items, found);
            }
            Item::Function(clauses) => found.extend(clauses.iter().map(|clause| clause.span)),
            Item::Declaration(tree) => found.push(tree.span),
        }
    }
}
