//! Process operators.

use super::Resolver;
use super::expression::ERRONEOUS;
use super::scope::Target;
use crate::cspm::program::*;
use crate::cspm::syntax::{Rule, Tree};
use crate::diagnostic::{Diagnostic, Span};

fn is_field(tree: &Tree) -> bool {
    matches!(tree.rule, Rule::output | Rule::input | Rule::restricted_input)
}

impl Resolver<'_> {
    pub fn process(&mut self, tree: &Tree) -> ExprKind {
        let parts = &tree.children[..];
        let composition = match tree.rule {
            _ if is_field(tree) => {
                self.errors.push(
                    Diagnostic::at(tree.span, "`?`, `!` and `$` belong before a `->`")
                        .help("elsewhere, join an event's fields with `.`"),
                );
                self.only_for_index(|this| this.locally(|this, target| this.event(tree, target)));
                return ERRONEOUS;
            }
            Rule::arrow => return self.locally(|this, target| this.prefix(tree, target)),
            Rule::guard => return ExprKind::Guard(self.expr(&parts[0]), self.expr(&parts[1])),
            Rule::hide => return ExprKind::Hide(self.expr(&parts[0]), self.expr(&parts[1])),
            Rule::project => return ExprKind::Project(self.expr(&parts[0]), self.expr(&parts[1])),
            Rule::renaming => return ExprKind::Rename(self.expr(&parts[0]), self.pairs(None, &parts[1..])),
            Rule::replicated => return self.replicated(&parts[0], &parts[1], &parts[2]),
            Rule::alphabetised_over => {
                return self.locally(|this, target| {
                    let statements = this.statements(&parts[1], target);
                    ExprKind::Replicated(
                        Replication::Alphabetised(this.expr(&parts[2])),
                        statements,
                        this.expr(&parts[0]),
                    )
                });
            }
            Rule::external_choice => Composition::External,
            Rule::internal_choice => Composition::Internal,
            Rule::slide => Composition::Slide,
            Rule::interrupt => Composition::Interrupt,
            Rule::semicolon => Composition::Sequence,
            Rule::interleave => Composition::Interleave,
            Rule::synchronising_choice => Composition::SynchronisingExternal(self.expr(&parts[2])),
            Rule::synchronising_interrupt => Composition::SynchronisingInterrupt(self.expr(&parts[2])),
            Rule::shared if tree.last().rule == Rule::throw => Composition::Throw(self.expr(&parts[2])),
            Rule::shared => Composition::Shared(self.expr(&parts[2])),
            _ if parts[3].rule == Rule::links => Composition::Linked(self.links(&parts[2], &parts[3])),
            _ => Composition::Alphabetised(self.expr(&parts[2]), self.expr(parts[3].last())),
        };
        ExprKind::Compose(composition, self.expr(&parts[0]), self.expr(&parts[1]))
    }

    fn prefix(&mut self, arrow: &Tree, target: Target) -> ExprKind {
        let (event, fields) = self.event(&arrow.children[0], target);
        ExprKind::Prefix { event, fields, then: self.expr(&arrow.children[1]) }
    }

    fn event(&mut self, mut head: &Tree, target: Target) -> (ExprId, Vec<Field>) {
        let mut trees = Vec::new();
        loop {
            match &head.children[..] {
                [inner, ..] if is_field(head) => trees.push(std::mem::replace(&mut head, inner)),
                [inner] if head.rule == Rule::tuple => head = inner,
                _ => break,
            }
        }
        let event = self.expr(head);
        let mut fields: Vec<Field> = Vec::new();
        for tree in trees.into_iter().rev() {
            if tree.rule == Rule::output {
                fields.push(Field::Output(self.expr(&tree.children[1])));
                continue;
            }
            let internal = tree.child(Rule::choose).map(|dollar| dollar.span);
            if let Some(dollar) = internal {
                self.forbid_if_timed(dollar, "`$`");
                if fields.iter().any(|field| !matches!(field, Field::Input { internal: true, .. })) {
                    self.error(dollar, "a `$` field must come before every `?` and `!`");
                }
            }
            let restriction = (tree.rule == Rule::restricted_input).then(|| self.expr(&tree.children[1]));
            let pattern = self.pattern(tree.last(), target);
            if matches!(pattern.kind, PatternKind::Both(..)) {
                self.error(pattern.span, "`@@` cannot be used in an input");
            }
            fields.push(Field::Input { pattern, restriction, internal: internal.is_some() });
        }
        (event, fields)
    }

    fn pairs(&mut self, first: Option<&Tree>, parts: &[Tree]) -> Pairs {
        self.comprehension(parts, |this, members, statements| Pairs {
            pairs: this.expr_pairs(first.into_iter().chain(members)),
            statements,
        })
    }

    fn links(&mut self, first: &Tree, rest: &Tree) -> Pairs {
        self.forbid_if_timed(rest.span, "linked parallel");
        self.pairs(Some(first), &rest.children)
    }

    fn forbid_if_timed(&mut self, span: Span, what: &str) {
        if self.timed.is_some() {
            self.error(span, format!("{what} has no meaning in a `Timed` section"));
        }
    }

    fn replicated(&mut self, operator: &Tree, statements: &Tree, body: &Tree) -> ExprKind {
        let parts = &operator.children[..];
        let outside = match operator.rule {
            Rule::external_choice => Some(Replication::External),
            Rule::internal_choice => Some(Replication::Internal),
            Rule::interleave => Some(Replication::Interleave),
            Rule::semicolon => Some(Replication::Sequence),
            Rule::synchronising_choice => Some(Replication::SynchronisingExternal(self.expr(&parts[0]))),
            Rule::shared if parts.len() == 1 => Some(Replication::Shared(self.expr(&parts[0]))),
            _ if operator.last().rule == Rule::links => None,
            _ => {
                self.error(operator.span, "this operator has no replicated form");
                return ERRONEOUS;
            }
        };
        self.locally(|this, target| {
            let statements = this.statements(statements, target);
            let replication =
                outside.unwrap_or_else(|| Replication::Linked(this.links(&parts[0], &parts[1])));
            ExprKind::Replicated(replication, statements, this.expr(body))
        })
    }
}
