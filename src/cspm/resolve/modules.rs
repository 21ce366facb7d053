//! The top level, modules and instances. Each instance gets its own copy of its module's declarations.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::Resolver;
use super::scope::{Meaning, Scope, ScopeId, Target};
use crate::cspm::outline::{Item, Module};
use crate::cspm::program::{Declaration, ExprId, Instance, SymbolKind, Variant};
use crate::cspm::syntax::{Rule, Tree};
use crate::diagnostic::{Diagnostic, Span};

/// Instances can multiply without end, or exponentially.
const SYMBOL_LIMIT: usize = 5_000_000;

/// Work left until more names are known.
#[derive(Default)]
struct Pending<'a> {
    instances: VecDeque<(ScopeId, &'a Tree, Target)>,
    /// Patterns can mention the constructors of instances.
    patterns: Vec<(ScopeId, &'a Tree, Target)>,
    /// The module of each instance, and the scope of that module's own copy.
    modules: FxHashMap<ScopeId, (&'a Module, ScopeId)>,
}

const PRIVATE: Target = Target::Global { exported: false };

impl<'a> Resolver<'a> {
    pub fn script(&mut self) {
        let items = &self.outline.items;
        let mut pending = Pending::default();
        self.scopes.push(Scope::default());
        for item in items {
            self.declare_global(item, PRIVATE, &mut pending);
        }
        let mut waiting = 0;
        while let Some((scope, instance, target)) = pending.instances.pop_front() {
            self.scope = scope;
            // Its module may lie in an instance further down.
            if self.find(self.text(&instance.children[1])).is_none() && waiting < pending.instances.len() {
                pending.instances.push_back((scope, instance, target));
                waiting += 1;
            } else if self.program.symbols.len() + self.scopes.len() > SYMBOL_LIMIT {
                return self
                    .error(instance.span, format!("instances declare more than {SYMBOL_LIMIT} names"));
            } else {
                self.instantiate(instance, target, &mut pending);
                waiting = 0;
            }
        }
        for &(scope, pattern, target) in &pending.patterns {
            self.scope = scope;
            self.declare_variables(pattern, target);
        }
        self.scope = ScopeId(0);
        self.declare_bare_names();
        for (name, value) in &self.outline.defines {
            let is_constant = |item: &Item| matches!(item, Item::Declaration(tree) if matches!(tree.rule, Rule::binding | Rule::nametype) && self.text(&tree.children[0]) == name);
            if !flatten(items).any(is_constant) {
                self.error(value.span, format!("the script has no top-level constant `{name}` to override"));
            }
        }
        self.define_globals(items, &pending);
    }

    fn declare_global(&mut self, item: &'a Item, target: Target, pending: &mut Pending<'a>) {
        match item {
            Item::Timed(_, items) => {
                for item in items {
                    self.declare_global(item, target, pending);
                }
            }
            Item::Module(module) => {
                let name = &module.head.children[0];
                if let Some(none) =
                    module.head.child(Rule::parameters).filter(|list| list.children.is_empty())
                {
                    self.error(none.span, "a module without parameters has no parentheses");
                }
                let here = &self.scopes[self.scope.index()];
                let scope = Scope {
                    parent: Some(self.scope),
                    prefix: format!("{}{}::", here.prefix, self.text(name)),
                    name: name.span,
                    is_template: here.is_template || !parameters(module).is_empty(),
                    origins: here.origins.clone(),
                    ..Scope::default()
                };
                let scope = self.copy(module, scope, pending);
                self.declare(name, Meaning::Module(module, scope), target);
            }
            Item::Declaration(tree) if tree.rule == Rule::instance => {
                pending.instances.push_back((self.scope, tree, target))
            }
            Item::Declaration(tree) if tree.rule == Rule::binding && tree.children[0].rule != Rule::name => {
                pending.patterns.push((self.scope, &tree.children[0], target));
            }
            _ => self.declare_item(item, target),
        }
    }

    /// Declares a module's names in a new scope.
    fn copy(&mut self, module: &'a Module, scope: Scope<'a>, pending: &mut Pending<'a>) -> ScopeId {
        let id = ScopeId::new(self.scopes.len());
        self.scopes.push(scope);
        let outer = std::mem::replace(&mut self.scope, id);
        let first = self.program.symbols.len();
        pending.patterns.extend(parameters(module).iter().map(|parameter| (id, parameter, PRIVATE)));
        for (position, item) in module.items.iter().enumerate() {
            self.declare_global(item, Target::Global { exported: position >= module.private }, pending);
        }
        self.scopes[id.index()].symbols = first..self.program.symbols.len();
        self.scope = outer;
        id
    }

    fn instantiate(&mut self, instance: &'a Tree, target: Target, pending: &mut Pending<'a>) {
        let name = &instance.children[0];
        let module_name = &instance.children[1];
        let (module, original) = match self.look_up(module_name) {
            Some(Meaning::Module(module, original)) => (module, original),
            Some(_) => {
                return self.error(module_name.span, format!("`{}` is not a module", self.text(module_name)));
            }
            None => return,
        };
        let wanted = parameters(module).len();
        let given = instance.child(Rule::arguments).map(|list| list.children.len());
        if given != Some(wanted).filter(|&wanted| wanted > 0) {
            let error = Diagnostic::at(
                instance.span,
                format!("the module takes {wanted} argument{}", if wanted == 1 { "" } else { "s" }),
            );
            return self.errors.push(error.label(module.head.span, "as declared here"));
        }
        let here = &self.scopes[self.scope.index()];
        if here.origins.contains(&module.head.span) {
            return self.error(instance.span, "this instance contains an instance of its own module");
        }
        let parent = self.scopes[original.index()].parent;
        let scope = Scope {
            parent,
            prefix: format!("{}{}::", here.prefix, self.text(name)),
            name: name.span,
            is_template: here.is_template,
            origins: here.origins.iter().copied().chain([module.head.span]).collect(),
            ..Scope::default()
        };
        let scope = self.copy(module, scope, pending);
        pending.modules.insert(scope, (module, original));
        self.declare(name, Meaning::Instance(scope), target);
    }

    fn define_globals(&mut self, items: &'a [Item], pending: &Pending<'a>) {
        for item in items {
            match item {
                Item::Timed(head, items) => {
                    self.in_timed_section(head, |this| this.define_globals(items, pending))
                }
                Item::Module(module) => {
                    if let Some((Meaning::Module(_, scope), _)) = self.declared_by(&module.head.children[0]) {
                        self.define_module(module, scope, &[], pending);
                    }
                }
                Item::Declaration(tree) if tree.rule == Rule::instance => {
                    if let Some((Meaning::Instance(scope), _)) = self.declared_by(&tree.children[0]) {
                        self.define_instance(tree, scope, pending);
                    } else if let Some(arguments) = tree.child(Rule::arguments) {
                        self.only_for_index(|this| this.exprs(&arguments.children));
                    }
                }
                Item::Declaration(tree) if matches!(tree.rule, Rule::claim | Rule::print) => {
                    if self.scope != ScopeId(0) {
                        self.error(tree.span, "a module cannot hold an `assert` or a `print`");
                        if tree.rule == Rule::claim {
                            self.only_for_index(|this| this.assertion(tree));
                        }
                    } else if tree.rule == Rule::print {
                        self.print(tree);
                    } else if self.outline.assertions.is_empty() {
                        self.assertion(tree);
                    }
                }
                _ => {
                    let declaration = self.define_item(item, PRIVATE);
                    self.emit(declaration);
                }
            }
        }
    }

    /// What this very occurrence of a name declared, unless it was a duplicate.
    fn declared_by(&self, name: &Tree) -> Option<(Meaning<'a>, Option<Span>)> {
        self.declared(self.text(name), PRIVATE).filter(|found| found.1 == Some(name.span))
    }

    fn define_instance(&mut self, instance: &Tree, scope: ScopeId, pending: &Pending<'a>) {
        let (module, original) = pending.modules[&scope];
        let [symbols, module_symbols] =
            [scope, original].map(|scope| self.scopes[scope.index()].symbols.clone());
        self.program.instances.push(Instance { symbols, module_symbols, span: instance.span });
        let arguments =
            instance.child(Rule::arguments).map_or_else(Vec::new, |list| self.exprs(&list.children));
        let timed = self.timed.take();
        self.define_module(module, scope, &arguments, pending);
        self.timed = timed;
    }

    fn define_module(
        &mut self,
        module: &'a Module,
        scope: ScopeId,
        arguments: &[ExprId],
        pending: &Pending<'a>,
    ) {
        let outer = std::mem::replace(&mut self.scope, scope);
        for (position, parameter) in parameters(module).iter().enumerate() {
            let pattern = self.declared_pattern(parameter, PRIVATE);
            self.emit(Some(match arguments.get(position) {
                Some(&value) => Declaration::Binding { pattern, value },
                None => Declaration::Parameter(pattern),
            }));
        }
        self.define_globals(&module.items, pending);
        self.scope = outer;
    }

    fn emit(&mut self, declaration: Option<Declaration>) {
        let is_template = self.scopes[self.scope.index()].is_template;
        if is_template { &mut self.program.templates } else { &mut self.program.declarations }
            .extend(declaration);
    }

    /// In FDR1, the undeclared names in the type of a channel are constants. They become one datatype.
    fn declare_bare_names(&mut self) {
        let declarations = |rule| {
            flatten(&self.outline.items).filter_map(move |item| match item {
                Item::Declaration(tree) if tree.rule == rule => Some(tree),
                _ => None,
            })
        };
        let Some(first) = declarations(Rule::old_channel).next() else { return };
        let mut constants: FxHashMap<&str, &Tree> =
            declarations(Rule::binding).map(|tree| (self.text(&tree.children[0]), tree.last())).collect();
        let mut open: Vec<&Tree> =
            declarations(Rule::old_channel).flat_map(|tree| tree.children.get(1)).collect();
        open.reverse();
        let mut variants = Vec::new();
        while let Some(tree) = open.pop() {
            for member in
                tree.children.iter().filter(|member| tree.rule == Rule::set && member.rule == Rule::name)
            {
                if self.find(self.text(member)).is_none() && tree.child(Rule::statements).is_none() {
                    let constructor = self.declare_symbol(member, SymbolKind::Constructor, PRIVATE);
                    variants.push(Variant { constructor, fields: Vec::new(), span: member.span });
                }
            }
            open.extend(tree.children.iter().rev());
            open.extend(constants.remove(self.text(tree)));
        }
        let mut note = Diagnostic::at(first.span, "`pragma channel` is FDR1's spelling of `channel`");
        if !variants.is_empty() {
            let names: Vec<_> = variants.iter().map(|variant| self.sources.text(variant.span)).collect();
            note = note
                .help(format!("today its values are declared too: `datatype Value = {}`", names.join(" | ")));
            let name = self.hidden_symbol("Value", first.span);
            self.program.declarations.push(Declaration::Datatype { name, variants });
        }
        self.program.notes.push(note);
    }
}

fn parameters(module: &Module) -> &[Tree] {
    module.head.child(Rule::parameters).map_or(&[], |list| &list.children)
}

/// The items, with those of `Timed` sections in their place.
pub fn flatten(items: &[Item]) -> Box<dyn Iterator<Item = &Item> + '_> {
    Box::new(items.iter().flat_map(|item| match item {
        Item::Timed(_, inner) => flatten(inner),
        _ => Box::new(std::iter::once(item)),
    }))
}
