//! Single declarations, at the top level or in a `let`.

use super::Resolver;
use super::modules::flatten;
use super::scope::{Meaning, ScopeId, Target, nearest};
use crate::cspm::builtin::{Builtin, Origin};
use crate::cspm::outline::{Item, nest};
use crate::cspm::program::*;
use crate::cspm::syntax::{Rule, Tree};
use crate::diagnostic::{Diagnostic, Span};
use crate::stack::deeper;

impl Resolver<'_> {
    pub fn declare_item(&mut self, item: &Item, target: Target) {
        let tree = match item {
            Item::Function(clauses) => &clauses[0],
            Item::Declaration(tree) => tree,
            Item::Module(_) | Item::Timed(..) => return,
        };
        match tree.rule {
            Rule::binding if tree.children[0].rule != Rule::name => {
                self.declare_variables(&tree.children[0], target)
            }
            Rule::function | Rule::binding => {
                _ = self.declare_symbol(&tree.children[0], SymbolKind::Global, target)
            }
            Rule::channel | Rule::old_channel => {
                for name in &tree.children[0].children {
                    self.declare_symbol(name, SymbolKind::Channel, target);
                }
            }
            Rule::datatype | Rule::subtype | Rule::nametype => {
                let name = self.declare_symbol(&tree.children[0], SymbolKind::Global, target);
                self.type_names.insert(name);
                for variant in tree.children[1..].iter().filter(|_| tree.rule == Rule::datatype) {
                    self.declare_symbol(&variant.children[0], SymbolKind::Constructor, target);
                }
            }
            Rule::transparent => {
                for name in &tree.last().children {
                    self.import(name, Origin::Transparent, target);
                }
            }
            Rule::external => {
                for name in &tree.last().children {
                    self.import(name, Origin::External, target);
                }
            }
            _ => {}
        }
    }

    fn import(&mut self, name: &Tree, origin: Origin, target: Target) {
        let text = self.text(name);
        let builtin = if matches!(text, "normalise" | "normalize") {
            Some(Builtin::Normal)
        } else {
            Builtin::named(text)
        };
        let allowed = |builtin: &Builtin| {
            builtin.origin() == origin || matches!(builtin, Builtin::Chase | Builtin::ChaseNocache)
        };
        let Some(builtin) = builtin.filter(allowed) else {
            let keyword = if origin == Origin::External { "external" } else { "transparent" };
            let help = match builtin.map(Builtin::origin) {
                Some(Origin::External) => Some(format!("write `external {text}`")),
                Some(Origin::Transparent) => Some(format!("write `transparent {text}`")),
                Some(_) => Some("it needs no import".to_owned()),
                None => nearest(text, Builtin::ALL.iter().copied().filter(allowed).map(Builtin::name))
                    .map(|near| format!("did you mean `{near}`?")),
            };
            return self.errors.push(Diagnostic {
                help,
                ..Diagnostic::at(name.span, format!("there is no {keyword} function `{text}`"))
            });
        };
        if builtin.name() != text {
            self.program
                .notes
                .push(Diagnostic::at(name.span, format!("`{text}` is FDR2's spelling of `normal`")));
        } else if builtin == Builtin::ModelCompress {
            self.program.notes.push(Diagnostic::at(
                name.span,
                "`model_compress` is from FDR2; today it is written `sbisim(diamond(P))`",
            ));
        }
        self.declare(name, Meaning::Builtin(builtin), target);
    }

    /// A symbol that no name refers to.
    pub fn hidden_symbol(&mut self, name: &str, span: Span) -> SymbolId {
        self.program.symbols.push(Symbol { name: name.to_owned(), span, kind: SymbolKind::Global });
        SymbolId::new(self.program.symbols.len() - 1)
    }

    /// The symbol that the name was declared as. An error has been reported if there is none.
    pub fn symbol(&mut self, name: &Tree, target: Target) -> SymbolId {
        match self.declared(self.text(name), target) {
            Some((Meaning::Symbol(symbol), _)) => symbol,
            _ => self.hidden_symbol("", name.span),
        }
    }

    pub fn define_item(&mut self, item: &Item, target: Target) -> Option<Declaration> {
        let tree = match item {
            Item::Function(clauses) => {
                let name = self.symbol(&clauses[0].children[0], target);
                for clause in &clauses[1..] {
                    self.note_definition(&clause.children[0], Meaning::Symbol(name));
                }
                return Some(Declaration::Function { name, clauses: self.clauses(clauses) });
            }
            Item::Declaration(tree) => tree,
            Item::Module(_) | Item::Timed(..) => return None,
        };
        let head = &tree.children[0];
        let span = tree.span;
        let at_top = self.scope == ScopeId(0) && matches!(target, Target::Global { .. });
        let define = self.outline.defines.iter().rfind(|define| at_top && define.0 == self.text(head));
        let value = define.map_or(tree.last(), |define| &define.1);
        if define.is_some() && matches!(tree.rule, Rule::binding | Rule::nametype) {
            self.only_for_index(|this| this.expr(tree.last()));
        }
        Some(match tree.rule {
            Rule::binding => {
                let pattern = match head.rule {
                    Rule::name => {
                        Pattern { kind: PatternKind::Variable(self.symbol(head, target)), span: head.span }
                    }
                    _ => self.declared_pattern(head, target),
                };
                Declaration::Binding { pattern, value: self.expr(value) }
            }
            Rule::channel | Rule::old_channel => {
                let names = head.children.iter().map(|name| self.symbol(name, target)).collect();
                Declaration::Channel { names, fields: self.fields(tree.children.get(1)), span }
            }
            Rule::datatype => {
                Declaration::Datatype { name: self.symbol(head, target), variants: self.variants(tree) }
            }
            Rule::subtype => {
                Declaration::Subtype { name: self.symbol(head, target), variants: self.variants(tree) }
            }
            Rule::nametype => {
                Declaration::Nametype { name: self.symbol(head, target), set: self.type_set(value) }
            }
            Rule::annotation => self.annotation(tree, target),
            _ => return None,
        })
    }

    fn clauses(&mut self, trees: &[Tree]) -> Vec<Clause> {
        let groups = |tree: &'_ Tree| tree.children.len() - 1;
        let shape = |tree: &Tree| {
            tree.children[1..groups(tree)].iter().map(|group| group.children.len()).collect::<Vec<_>>()
        };
        if let Some(odd) = trees.iter().find(|tree| shape(tree) != shape(&trees[0])) {
            let error =
                Diagnostic::at(odd.children[0].span, "this clause has a different number of parameters");
            self.errors.push(error.label(trees[0].children[0].span, "from the first"));
        }
        let clause = |tree: &Tree| {
            self.locally(|this, target| {
                let parameters = tree.children[1..groups(tree)]
                    .iter()
                    .map(|group| this.patterns(&group.children, target))
                    .collect();
                Clause { parameters, body: this.expr(tree.last()), span: tree.span }
            })
        };
        trees.iter().map(clause).collect()
    }

    fn variants(&mut self, declaration: &Tree) -> Vec<Variant> {
        let variant = |tree: &Tree| {
            let name = &tree.children[0];
            let constructor = match self.look_up(name)? {
                Meaning::Symbol(symbol) if self.program[symbol].kind == SymbolKind::Constructor => symbol,
                _ if declaration.rule == Rule::datatype => return None,
                Meaning::Symbol(symbol) if self.program[symbol].kind == SymbolKind::Channel => symbol,
                _ => {
                    self.error(name.span, format!("`{}` is not a constructor", self.text(name)));
                    return None;
                }
            };
            Some(Variant { constructor, fields: self.fields(tree.children.get(1)), span: tree.span })
        };
        declaration.children[1..].iter().filter_map(variant).collect()
    }

    fn fields(&mut self, tree: Option<&Tree>) -> Vec<TypeSet> {
        tree.map_or_else(Vec::new, |tree| {
            super::expression::dotted(tree).into_iter().map(|piece| self.type_set(piece)).collect()
        })
    }

    fn type_set(&mut self, tree: &Tree) -> TypeSet {
        match (tree.rule, &tree.children[..]) {
            (Rule::dot, _) => TypeSet::Dotted(self.fields(Some(tree))),
            (Rule::tuple, [inner]) => self.type_set(inner),
            (Rule::tuple, members) => {
                TypeSet::Tuple(members.iter().map(|member| self.type_set(member)).collect())
            }
            _ => TypeSet::Set(self.expr(tree)),
        }
    }

    pub fn in_timed_section(&mut self, head: &Tree, work: impl FnOnce(&mut Self)) {
        let duration = head.children.first().map(|duration| self.expr(duration));
        let tock = match self.find("tock") {
            Some(Meaning::Symbol(tock)) if self.program[tock].kind == SymbolKind::Channel => tock,
            _ => {
                self.errors.push(
                    Diagnostic::at(head.span, "a `Timed` section needs the event `tock`")
                        .help("declare `channel tock`"),
                );
                self.hidden_symbol("tock", head.span)
            }
        };
        let outer = self.timed.replace(TimedId::new(self.program.timed.len()));
        self.program.timed.push(TimedSection { tock, duration, span: head.span });
        work(self);
        self.timed = outer;
    }

    pub fn local(&mut self, tree: &Tree) -> ExprKind {
        let trees = tree.children[..tree.children.len() - 1].iter().cloned();
        let (mut items, mismatch) = nest(trees, self.sources);
        if let Some(error) = mismatch {
            self.errors.push(error);
            items.clear();
        }
        self.locally(|this, target| {
            let mut declarations = Vec::new();
            for item in flatten(&items).filter(|item| misplaced_in_let(item).is_none()) {
                this.declare_item(item, target);
            }
            this.define_locals(&items, target, &mut declarations);
            ExprKind::Let(declarations, this.expr(tree.last()))
        })
    }

    fn define_locals(&mut self, items: &[Item], target: Target, declarations: &mut Vec<Declaration>) {
        for item in items {
            if let Some(span) = misplaced_in_let(item) {
                self.error(
                    span,
                    "a `let` can hold only definitions, annotations, imports and `Timed` sections of those",
                );
            } else if let Item::Timed(head, items) = item {
                self.in_timed_section(head, |this| this.define_locals(items, target, declarations));
            } else {
                declarations.extend(self.define_item(item, target));
            }
        }
    }

    fn annotation(&mut self, tree: &Tree, target: Target) -> Declaration {
        let mut names = Vec::new();
        for name in &tree.children[0].children {
            let text = self.text(name);
            let meaning = self.declared(text, target).map(|found| found.0);
            self.note_use(name, meaning);
            match meaning {
                Some(Meaning::Symbol(symbol)) if self.annotated.insert(symbol) => names.push(symbol),
                Some(Meaning::Symbol(_)) => {
                    self.error(name.span, format!("`{text}` has two type annotations"))
                }
                _ => self
                    .error(name.span, format!("`{text}` has a type annotation but no definition beside it")),
            }
        }
        let constraints = tree.child(Rule::constraints).map_or(&[][..], |list| &list.children);
        let constraints = constraints.iter().filter_map(|constraint| self.constraint(constraint)).collect();
        Declaration::Annotation {
            names,
            scheme: TypeScheme { constraints, body: self.type_expr(tree.last()) },
            span: tree.span,
        }
    }

    fn constraint(&mut self, tree: &Tree) -> Option<(Constraint, String, Span)> {
        let constraint = match self.text(&tree.children[0]) {
            "Eq" => Constraint::Eq,
            "Ord" => Constraint::Ord,
            "Set" => Constraint::Set,
            "Complete" | "Inputable" => Constraint::Complete,
            "Yieldable" => Constraint::Yieldable,
            _ => {
                self.error(tree.span, "a constraint is `Eq`, `Ord`, `Set`, `Complete` or `Yieldable`");
                return None;
            }
        };
        Some((constraint, self.text(tree.last()).to_owned(), tree.span))
    }

    fn type_expr(&mut self, tree: &Tree) -> TypeExpr {
        let mut boxed = |tree: &Tree| Box::new(deeper(|| self.type_expr(tree)));
        match (tree.rule, &tree.children[..]) {
            (Rule::type_expression, [fields, arrow, result]) if arrow.rule == Rule::dotable => {
                TypeExpr::Dotable(boxed(fields), boxed(result))
            }
            (Rule::type_expression, [fields, _, result]) => {
                TypeExpr::Extendable(boxed(fields), boxed(result))
            }
            (Rule::type_dots, [init @ .., last]) => {
                *init.iter().rfold(boxed(last), |rest, first| Box::new(TypeExpr::Dot(boxed(first), rest)))
            }
            (Rule::type_set, [member]) => TypeExpr::Set(boxed(member)),
            (Rule::type_sequence, [member]) => TypeExpr::Seq(boxed(member)),
            (Rule::type_map, [key, value]) => TypeExpr::Map(boxed(key), boxed(value)),
            (Rule::type_parens, [parameters @ .., result]) if result.rule == Rule::type_result => {
                TypeExpr::Function(
                    parameters.iter().map(|parameter| *boxed(parameter)).collect(),
                    boxed(result.last()),
                )
            }
            (Rule::type_parens, [inner]) => *boxed(inner),
            (Rule::type_parens, members) => {
                TypeExpr::Tuple(members.iter().map(|member| *boxed(member)).collect())
            }
            _ => self.type_name(tree),
        }
    }

    fn type_name(&mut self, name: &Tree) -> TypeExpr {
        let text = self.text(name);
        let meaning = if text.contains("::") { self.look_up(name) } else { self.find(text) };
        self.note_type_name(name, meaning);
        match (text, meaning) {
            (_, Some(Meaning::Symbol(symbol))) if self.type_names.contains(&symbol) => {
                TypeExpr::Named(symbol, name.span)
            }
            ("Int", _) => TypeExpr::Int,
            ("Bool", _) => TypeExpr::Bool,
            ("Char", _) => TypeExpr::Char,
            ("Event", _) => TypeExpr::Event,
            ("Proc", _) => TypeExpr::Proc,
            _ => TypeExpr::Variable(text.to_owned()),
        }
    }
}

fn misplaced_in_let(item: &Item) -> Option<Span> {
    match item {
        Item::Module(module) => Some(module.head.span),
        Item::Declaration(tree)
            if !matches!(
                tree.rule,
                Rule::binding | Rule::annotation | Rule::transparent | Rule::external
            ) =>
        {
            Some(tree.span)
        }
        _ => None,
    }
}
