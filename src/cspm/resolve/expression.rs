//! Expressions of the functional language.

use super::Resolver;
use super::scope::{Meaning, Target};
use crate::cspm::builtin::Builtin;
use crate::cspm::program::*;
use crate::cspm::syntax::{Rule, Tree};
use crate::stack::deeper;

/// Stands for an expression that has an error.
pub const ERRONEOUS: ExprKind = ExprKind::Builtin(Builtin::Stop);

/// The pieces of `a.b.c`.
pub fn dotted(mut tree: &Tree) -> Vec<&Tree> {
    let mut pieces = Vec::new();
    while tree.rule == Rule::dot {
        pieces.push(&tree.children[1]);
        tree = &tree.children[0];
    }
    pieces.push(tree);
    pieces.reverse();
    pieces
}

fn binary(rule: Rule) -> Option<Binary> {
    Some(match rule {
        Rule::add => Binary::Add,
        Rule::subtract => Binary::Subtract,
        Rule::multiply => Binary::Multiply,
        Rule::divide => Binary::Divide,
        Rule::modulo => Binary::Modulo,
        Rule::concat => Binary::Concat,
        Rule::and => Binary::And,
        Rule::or => Binary::Or,
        Rule::equal => Binary::Equal,
        Rule::not_equal => Binary::NotEqual,
        Rule::less => Binary::Less,
        Rule::at_most => Binary::LessOrEqual,
        Rule::greater => Binary::Greater,
        Rule::at_least => Binary::GreaterOrEqual,
        _ => return None,
    })
}

impl Resolver<'_> {
    pub fn expr(&mut self, tree: &Tree) -> ExprId {
        if let (Rule::tuple, [inner]) = (tree.rule, &tree.children[..]) {
            return self.expr(inner);
        }
        let kind = deeper(|| self.expr_kind(tree));
        self.add(kind, tree.span)
    }

    pub fn exprs<'t>(&mut self, trees: impl IntoIterator<Item = &'t Tree>) -> Vec<ExprId> {
        trees.into_iter().map(|tree| self.expr(tree)).collect()
    }

    fn expr_kind(&mut self, tree: &Tree) -> ExprKind {
        let parts = &tree.children[..];
        if let Some(operator) = binary(tree.rule) {
            return ExprKind::Binary(operator, self.expr(&parts[0]), self.expr(&parts[1]));
        }
        match tree.rule {
            Rule::name => match self.look_up(tree) {
                Some(Meaning::Symbol(symbol)) => ExprKind::Name(symbol),
                Some(Meaning::Builtin(builtin)) => ExprKind::Builtin(builtin),
                Some(_) => {
                    self.error(tree.span, format!("`{}` is a module, not a value", self.text(tree)));
                    self.unknown_value(tree.span)
                }
                None => self.unknown_value(tree.span),
            },
            Rule::integer | Rule::boolean | Rule::character | Rule::string => {
                ExprKind::Literal(self.literal(tree))
            }
            Rule::arguments => ExprKind::Apply(self.expr(&parts[0]), self.exprs(&parts[1..])),
            Rule::lambda => self.locally(|this, target| {
                ExprKind::Lambda(this.patterns(&parts[..parts.len() - 1], target), this.expr(tree.last()))
            }),
            Rule::local => self.local(tree),
            Rule::conditional => {
                ExprKind::If(self.expr(&parts[0]), self.expr(&parts[1]), self.expr(&parts[2]))
            }
            Rule::negate => ExprKind::Unary(Unary::Negate, self.expr(&parts[0])),
            Rule::not => ExprKind::Unary(Unary::Not, self.expr(&parts[0])),
            Rule::length => ExprKind::Unary(Unary::Length, self.expr(&parts[0])),
            Rule::dot => ExprKind::Dot(self.exprs(dotted(tree))),
            Rule::tuple => ExprKind::Tuple(self.exprs(parts)),
            Rule::map => ExprKind::Map(self.expr_pairs(parts)),
            Rule::set | Rule::sequence => self.comprehension(parts, |this, members, statements| {
                let items = match members {
                    [from, range] if range.rule == Rule::range => {
                        Items::Range(this.expr(from), range.children.first().map(|to| this.expr(to)))
                    }
                    _ => Items::Listed(this.exprs(members)),
                };
                ExprKind::Collection(
                    if tree.rule == Rule::set { Collection::Set } else { Collection::Seq },
                    items,
                    statements,
                )
            }),
            Rule::productions => self.comprehension(parts, |this, members, statements| {
                ExprKind::Productions(this.exprs(members), statements)
            }),
            _ => self.process(tree),
        }
    }

    pub fn expr_pairs<'t>(&mut self, trees: impl IntoIterator<Item = &'t Tree>) -> Vec<(ExprId, ExprId)> {
        self.exprs(trees).chunks(2).map(|pair| (pair[0], pair[1])).collect()
    }

    /// Resolves the statements that may end `parts`, and then the other parts in their scope.
    pub fn comprehension<T>(
        &mut self,
        parts: &[Tree],
        build: impl FnOnce(&mut Self, &[Tree], Vec<Statement>) -> T,
    ) -> T {
        self.locally(|this, target| match parts {
            [members @ .., last] if last.rule == Rule::statements => {
                let statements = this.statements(last, target);
                build(this, members, statements)
            }
            _ => build(this, parts, Vec::new()),
        })
    }

    pub fn statements(&mut self, list: &Tree, target: Target) -> Vec<Statement> {
        let statement = |tree: &Tree| match tree.rule {
            Rule::generator => {
                let source = self.expr(&tree.children[1]);
                Statement::Generator(self.pattern(&tree.children[0], target), source)
            }
            _ => Statement::Condition(self.expr(tree)),
        };
        list.children.iter().map(statement).collect()
    }
}
