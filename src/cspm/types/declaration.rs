//! Groups of declarations. Only top-level and annotated definitions are polymorphic.

use rustc_hash::{FxHashMap, FxHashSet};

use super::order::Dependencies;
use super::table::*;
use super::{Checker, Scheme};
use crate::cspm::program::{Clause, Declaration, SymbolId, SymbolKind, TypeScheme, TypeSet, Variant};
use crate::cspm::survey::lies_in;
use crate::diagnostic::{Diagnostic, Span};

type Annotations<'p> = FxHashMap<SymbolId, (&'p TypeScheme, Span)>;

impl<'p> Checker<'p> {
    pub fn globals(&mut self) {
        let program = self.program;
        let dependencies =
            Dependencies::new(program, program.declarations.iter().chain(&program.templates).collect());
        for instance in dependencies.circular(&program.instances) {
            self.errors.push(Diagnostic::at(instance.span, "the module depends on this instance of itself"));
        }
        for group in dependencies.groups() {
            let errors = self.errors.len();
            self.constants.clear();
            let annotations = self.group(&group);
            let symbols = || group.iter().flat_map(|declaration| declaration.symbols());
            // A field has one sort, wherever it is used.
            for symbol in symbols().filter(|&symbol| program[symbol].kind != SymbolKind::Global) {
                if self.table.has_sorts {
                    let ty = self.symbol(symbol);
                    self.attempt(program[symbol].span, |table| table.mark(ty, FIXED));
                }
            }
            let is_damaged = symbols().any(|symbol| lies_in(program[symbol].span, self.damaged));
            for symbol in symbols() {
                let has_errors = is_damaged || self.errors.len() > errors;
                self.generalise(symbol, annotations.contains_key(&symbol), has_errors);
            }
        }
        // Durations are checked with the prefixes that use them; this reaches the other ones.
        for duration in program.timed.iter().filter_map(|section| section.duration) {
            self.duration(duration);
        }
    }

    pub fn locals(&mut self, declarations: &'p [Declaration]) {
        for group in Dependencies::new(self.program, declarations.iter().collect()).groups() {
            self.group(&group);
        }
    }

    fn generalise(&mut self, symbol: SymbolId, is_annotated: bool, has_errors: bool) {
        let declared = &self.program[symbol];
        let ty = self.symbol(symbol);
        let is_constant = declared.kind != SymbolKind::Global;
        if is_annotated && !is_constant {
            return;
        }
        if has_errors {
            self.guesses.insert(symbol, ty);
        }
        // What failed to check fits anywhere, so that one mistake gives one message.
        let ty = if has_errors && !is_constant { self.table.fresh(0) } else { ty };
        let is_generic = self.attempt(declared.span, |table| table.mark(ty, GENERIC)).unwrap_or_default();
        if is_generic && is_constant && !has_errors {
            let error =
                Diagnostic::at(declared.span, format!("a field of `{}` has no definite type", declared.name));
            self.errors.push(error.help("give its set an annotation, as in `S :: {Int}`"));
        }
        self.symbols[symbol.index()] = Some(Scheme { ty, is_generic });
    }

    fn group(&mut self, group: &[&'p Declaration]) -> Annotations<'p> {
        let dots = self.dots.len();
        let heads = self.heads.len();
        let mut annotations = Annotations::default();
        for declaration in group {
            self.announce(declaration);
        }
        for declaration in group {
            // An annotation says nothing of sorts, and would cut a definition off from its uses.
            if let Declaration::Annotation { names, scheme, span } = declaration
                && !self.table.has_sorts
            {
                for &name in names {
                    self.assume(name, scheme, *span);
                }
                annotations.extend(names.iter().map(|&name| (name, (scheme, *span))));
            }
        }
        // Types come first, since dots depend on the number of fields.
        let mut group = group.to_vec();
        group.sort_by_key(|declaration| {
            matches!(declaration, Declaration::Function { .. } | Declaration::Binding { .. })
        });
        for declaration in group {
            let outer = self.variables.len();
            self.define(declaration, &annotations);
            self.variables.truncate(outer);
        }
        let first_pieces =
            self.dots[dots..].iter().filter_map(|dot| self.table.parts(dot.0).first().copied());
        let dotted: FxHashSet<Type> = first_pieces.map(|piece| self.table.resolve(piece)).collect();
        let mut heads = self.heads.split_off(heads);
        heads.retain(|head| !dotted.contains(&self.table.resolve(head.0)));
        self.settle_dots(dots);
        for (head, span) in heads {
            if self.table.form(head).is_none() {
                self.attempt(span, |table| table.demand(head, COMPLETE));
            }
        }
        annotations
    }

    /// Gives channels, datatypes and constructors as much of their types as their syntax shows.
    fn announce(&mut self, declaration: &Declaration) {
        let mut announce =
            |name: SymbolId, ty| self.symbols[name.index()] = Some(Scheme { ty, is_generic: false });
        match declaration {
            Declaration::Channel { names, fields, .. } => {
                let fields: Vec<Type> = fields.iter().map(|_| self.table.fresh(EQ | COMPLETE)).collect();
                let ty = self.table.dotable(&fields, Type::EVENT);
                for &name in names {
                    announce(name, ty);
                }
                self.fields.insert(names[0], fields);
            }
            Declaration::Datatype { name, variants } => {
                let data = self.table.make(Form::Data(*name), &[]);
                announce(*name, self.table.set(data));
                for variant in variants {
                    let fields: Vec<Type> =
                        variant.fields.iter().map(|_| self.table.fresh(COMPLETE)).collect();
                    announce(variant.constructor, self.table.dotable(&fields, data));
                    self.fields.entry(*name).or_default().extend(fields);
                }
            }
            _ => {}
        }
    }

    fn assume(&mut self, name: SymbolId, scheme: &'p TypeScheme, span: Span) {
        let outer = self.variables.len();
        let ty = self.annotated(scheme, span);
        let own = self.variables.split_off(outer);
        if let Some(known) = self.symbols[name.index()] {
            return self.expect(span, ty, known.ty, |error| error);
        }
        for &(_, variable) in &own {
            self.attempt(span, |table| table.mark(variable, GENERIC));
        }
        self.symbols[name.index()] = Some(Scheme { ty, is_generic: !own.is_empty() });
    }

    /// The type that a definition must have. The variables of its annotation come into scope.
    fn required(&mut self, name: SymbolId, annotations: &Annotations<'p>) -> Type {
        match annotations.get(&name) {
            Some(&(scheme, span)) => self.annotated(scheme, span),
            None => self.symbol(name),
        }
    }

    fn define(&mut self, declaration: &'p Declaration, annotations: &Annotations<'p>) {
        match declaration {
            Declaration::Function { name, clauses } => {
                let ty = self.required(*name, annotations);
                self.is_in_clause = !annotations.contains_key(name);
                let results: Vec<Type> = clauses.iter().map(|clause| self.clause_head(clause, ty)).collect();
                self.is_in_clause = false;
                if self.table.has_sorts {
                    self.log_parameters(*name, &clauses[0], ty);
                }
                for (clause, result) in clauses.iter().zip(results) {
                    self.check(clause.body, result);
                }
            }
            Declaration::Binding { pattern, value, .. } => {
                let names: Vec<_> =
                    pattern.variables().into_iter().filter(|name| annotations.contains_key(name)).collect();
                let schemes: Vec<_> = names.iter().map(|name| self.symbols[name.index()]).collect();
                for &name in &names {
                    self.symbols[name.index()] =
                        Some(Scheme { ty: self.required(name, annotations), is_generic: false });
                }
                let ty = self.pattern(pattern);
                for (name, scheme) in names.iter().zip(schemes) {
                    self.symbols[name.index()] = scheme;
                }
                self.check(*value, ty);
            }
            Declaration::Parameter(pattern) => {
                let ty = self.pattern(pattern);
                self.attempt(pattern.span, |table| table.mark(ty, FIXED));
            }
            Declaration::Channel { names, fields, span } => {
                let spans: FxHashSet<Span> =
                    names.iter().filter_map(|name| Some(annotations.get(name)?.1)).collect();
                if spans.len() > 1 {
                    self.errors.push(Diagnostic::at(
                        *span,
                        "channels declared together can have only one annotation",
                    ));
                }
                self.field_sets(fields, &self.fields[&names[0]].clone(), *span);
            }
            Declaration::Datatype { name, variants } => {
                let types = self.fields.get(name).cloned().unwrap_or_default();
                let mut rest = &types[..];
                for variant in variants {
                    self.field_sets(&variant.fields, rest, variant.span);
                    rest = &rest[variant.fields.len()..];
                }
            }
            Declaration::Subtype { name, variants } => {
                let member = self.table.fresh(YIELDABLE);
                self.is_set_of(*name, member);
                for variant in variants {
                    self.subtype_variant(variant, member);
                }
            }
            Declaration::Nametype { name, set } => {
                let member = self.type_set(set);
                self.attempt(self.program[*name].span, |table| table.demand(member, COMPLETE));
                self.is_set_of(*name, member);
            }
            Declaration::Annotation { .. } => {}
        }
    }

    fn log_parameters(&mut self, function: SymbolId, clause: &Clause, mut ty: Type) {
        let mut parameters = Vec::new();
        for _ in &clause.parameters {
            parameters.extend(self.table.parts(ty));
            ty = parameters.pop().unwrap_or(ty);
        }
        self.log.parameters.insert(function, parameters);
    }

    fn is_set_of(&mut self, name: SymbolId, member: Type) {
        let found = self.table.set(member);
        let expected = self.symbol(name);
        self.expect(self.program[name].span, found, expected, |error| error);
    }

    /// Matches the parameters against the function's type, and gives the type of the body.
    fn clause_head(&mut self, clause: &'p Clause, function: Type) -> Type {
        clause.parameters.iter().fold(function, |function, patterns| {
            let parameters: Vec<Type> = patterns.iter().map(|_| self.table.fresh(0)).collect();
            let result = self.table.fresh(0);
            let found = self.table.function(&parameters, result);
            self.expect(clause.span, found, function, |error| error);
            for (pattern, ty) in patterns.iter().zip(parameters) {
                self.check_pattern(pattern, ty);
            }
            result
        })
    }

    fn field_sets(&mut self, sets: &[TypeSet], types: &[Type], span: Span) {
        for (set, &expected) in sets.iter().zip(types) {
            let found = self.type_set(set);
            let span = if let TypeSet::Set(expr) = set { self.program[*expr].span } else { span };
            self.expect(span, found, expected, |error| error);
        }
    }

    fn subtype_variant(&mut self, variant: &Variant, member: Type) {
        let mut pieces = vec![self.symbol(variant.constructor)];
        pieces.extend(variant.fields.iter().map(|field| self.type_set(field)));
        let found = self.table.dots(&pieces);
        let unstated = self.table.fresh(OPTIONAL);
        let expected = self.table.dotable(&[unstated], member);
        self.expect(variant.span, found, expected, |error| error);
    }

    /// The type of its members.
    fn type_set(&mut self, set: &TypeSet) -> Type {
        let (form, members) = match set {
            TypeSet::Set(expr) => return self.member_of(*expr, Form::Set),
            TypeSet::Dotted(members) => (Form::Dot, members),
            TypeSet::Tuple(members) => (Form::Tuple, members),
        };
        let members: Vec<Type> = members.iter().map(|member| self.type_set(member)).collect();
        self.table.make(form, &members)
    }
}
