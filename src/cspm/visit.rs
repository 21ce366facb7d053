//! The direct parts of expressions, declarations and patterns, for walks that treat most of them alike.

use super::program::*;
use crate::stack::deeper;

#[derive(Clone, Copy)]
pub enum Part<'p> {
    Expr(ExprId),
    /// Its variables are bound here.
    Pattern(&'p Pattern),
    Declaration(&'p Declaration),
}

type Visit<'v, 'p> = &'v mut dyn FnMut(Part<'p>);

impl Program {
    pub fn parts<'p>(&'p self, expr: ExprId, visit: Visit<'_, 'p>) {
        let exprs = |visit: Visit<'_, 'p>, ids: &[ExprId]| ids.iter().for_each(|&id| visit(Part::Expr(id)));
        match &self[expr].kind {
            ExprKind::Literal(_) | ExprKind::Name(_) | ExprKind::Builtin(_) => {}
            ExprKind::Apply(function, arguments) => {
                visit(Part::Expr(*function));
                exprs(visit, arguments);
            }
            ExprKind::Lambda(parameters, body) => {
                for pattern in parameters {
                    visit(Part::Pattern(pattern));
                }
                visit(Part::Expr(*body));
            }
            ExprKind::Let(declarations, body) => {
                for declaration in declarations {
                    visit(Part::Declaration(declaration));
                }
                visit(Part::Expr(*body));
            }
            &ExprKind::If(condition, yes, no) => exprs(visit, &[condition, yes, no]),
            &ExprKind::Unary(_, operand) => visit(Part::Expr(operand)),
            &(ExprKind::Binary(_, left, right)
            | ExprKind::Guard(left, right)
            | ExprKind::Hide(left, right)
            | ExprKind::Project(left, right)) => {
                exprs(visit, &[left, right]);
            }
            ExprKind::Dot(members) | ExprKind::Tuple(members) => exprs(visit, members),
            ExprKind::Collection(_, Items::Listed(members), list) | ExprKind::Productions(members, list) => {
                statements(list, visit);
                exprs(visit, members);
            }
            ExprKind::Collection(_, Items::Range(from, to), list) => {
                statements(list, visit);
                visit(Part::Expr(*from));
                exprs(visit, to.as_slice());
            }
            ExprKind::Map(entries) => entries.iter().for_each(|&(key, value)| exprs(visit, &[key, value])),
            ExprKind::Prefix { event, fields, then } => {
                for field in fields {
                    match field {
                        Field::Output(value) => visit(Part::Expr(*value)),
                        Field::Input { pattern, restriction, .. } => {
                            exprs(visit, restriction.as_slice());
                            visit(Part::Pattern(pattern));
                        }
                    }
                }
                exprs(visit, &[*event, *then]);
                exprs(
                    visit,
                    self[expr].timed.and_then(|section| self.timed[section.index()].duration).as_slice(),
                );
            }
            ExprKind::Compose(composition, left, right) => {
                exprs(visit, &[*left, *right]);
                match *composition {
                    Composition::Throw(set)
                    | Composition::Shared(set)
                    | Composition::SynchronisingExternal(set)
                    | Composition::SynchronisingInterrupt(set) => {
                        visit(Part::Expr(set));
                    }
                    Composition::Alphabetised(left, right) => exprs(visit, &[left, right]),
                    Composition::Linked(ref links) => links.parts(visit),
                    _ => {}
                }
            }
            ExprKind::Rename(process, renaming) => {
                visit(Part::Expr(*process));
                renaming.parts(visit);
            }
            ExprKind::Replicated(replication, list, body) => {
                statements(list, visit);
                visit(Part::Expr(*body));
                match *replication {
                    Replication::Shared(set)
                    | Replication::SynchronisingExternal(set)
                    | Replication::Alphabetised(set) => visit(Part::Expr(set)),
                    Replication::Linked(ref links) => links.parts(visit),
                    _ => {}
                }
            }
        }
    }

    /// For each expression, the innermost definition that it is written in.
    pub fn owners(&self) -> Vec<Option<SymbolId>> {
        let mut owners = vec![None; self.exprs.len()];
        let mut pending: Vec<_> =
            self.declarations.iter().map(|top| (Part::Declaration(top), None)).collect();
        while let Some((part, owner)) = pending.pop() {
            match part {
                Part::Declaration(declaration) => {
                    let owner = declaration.symbols().last().copied().or(owner);
                    declaration.parts(&mut |part| pending.push((part, owner)));
                }
                Part::Expr(expr) => {
                    owners[expr.index()] = owner;
                    self.parts(expr, &mut |part| pending.push((part, owner)));
                }
                Part::Pattern(_) => {}
            }
        }
        owners
    }

    /// Those of a composition. A chain of `[]` or of `|||` counts as one.
    pub fn operands(&self, expr: ExprId) -> Vec<ExprId> {
        let ExprKind::Compose(composition, left, right) = &self[expr].kind else { return Vec::new() };
        let mut operands = vec![*right];
        let mut left = *left;
        while let ExprKind::Compose(inner @ (Composition::External | Composition::Interleave), first, second) =
            &self[left].kind
            && std::mem::discriminant(inner) == std::mem::discriminant(composition)
        {
            operands.push(*second);
            left = *first;
        }
        operands.push(left);
        operands.reverse();
        operands
    }

    /// Calls `found` for each use of a symbol in or beneath `part`, in patterns and annotations too.
    pub fn mentions(&self, part: Part, found: &mut dyn FnMut(SymbolId)) {
        match part {
            Part::Expr(expr) => match self[expr].kind {
                ExprKind::Name(symbol) => found(symbol),
                _ => deeper(|| self.parts(expr, &mut |part| self.mentions(part, found))),
            },
            Part::Pattern(pattern) => pattern.walk(&mut |part| {
                if let PatternKind::Constant(symbol) = part.kind {
                    found(symbol);
                }
            }),
            Part::Declaration(Declaration::Annotation { scheme, .. }) => scheme.body.names(found),
            Part::Declaration(declaration) => {
                if let Declaration::Subtype { variants, .. } = declaration {
                    for variant in variants {
                        found(variant.constructor);
                    }
                }
                declaration.parts(&mut |part| self.mentions(part, found));
            }
        }
    }
}

fn statements<'p>(list: &'p [Statement], visit: Visit<'_, 'p>) {
    for statement in list {
        match statement {
            Statement::Generator(pattern, source) => {
                visit(Part::Expr(*source));
                visit(Part::Pattern(pattern));
            }
            Statement::Condition(condition) => visit(Part::Expr(*condition)),
        }
    }
}

impl Pairs {
    pub fn parts<'p>(&'p self, visit: Visit<'_, 'p>) {
        statements(&self.statements, visit);
        for side in self.pairs.iter().flat_map(|&(left, right)| [left, right]) {
            visit(Part::Expr(side));
        }
    }
}

impl TypeSet {
    pub fn parts(&self, visit: Visit) {
        match self {
            TypeSet::Set(expr) => visit(Part::Expr(*expr)),
            TypeSet::Dotted(members) | TypeSet::Tuple(members) => {
                for member in members {
                    member.parts(visit);
                }
            }
        }
    }
}

impl Declaration {
    pub fn parts<'p>(&'p self, visit: Visit<'_, 'p>) {
        match self {
            Declaration::Function { clauses, .. } => {
                for clause in clauses {
                    for pattern in clause.parameters.iter().flatten() {
                        visit(Part::Pattern(pattern));
                    }
                    visit(Part::Expr(clause.body));
                }
            }
            Declaration::Binding { pattern, value, .. } => {
                visit(Part::Pattern(pattern));
                visit(Part::Expr(*value));
            }
            Declaration::Parameter(pattern) => visit(Part::Pattern(pattern)),
            Declaration::Channel { fields, .. } => fields.iter().for_each(|field| field.parts(visit)),
            Declaration::Datatype { variants, .. } | Declaration::Subtype { variants, .. } => {
                for field in variants.iter().flat_map(|variant| &variant.fields) {
                    field.parts(visit);
                }
            }
            Declaration::Nametype { set, .. } => set.parts(visit),
            Declaration::Annotation { .. } => {}
        }
    }

    /// The symbols that it defines.
    pub fn symbols(&self) -> Vec<SymbolId> {
        match self {
            Declaration::Function { name, .. }
            | Declaration::Subtype { name, .. }
            | Declaration::Nametype { name, .. } => vec![*name],
            Declaration::Binding { pattern, .. } | Declaration::Parameter(pattern) => pattern.variables(),
            Declaration::Channel { names, .. } => names.clone(),
            Declaration::Datatype { name, variants } => {
                variants.iter().map(|variant| variant.constructor).chain([*name]).collect()
            }
            Declaration::Annotation { .. } => Vec::new(),
        }
    }
}

impl Pattern {
    pub fn walk<'p>(&'p self, visit: &mut dyn FnMut(&'p Pattern)) {
        visit(self);
        let mut each = |pattern: &'p Pattern| deeper(|| pattern.walk(visit));
        match &self.kind {
            PatternKind::Tuple(parts) | PatternKind::Dot(parts) => parts.iter().for_each(each),
            PatternKind::Seq { front, middle, back } => {
                front.iter().chain(middle.as_deref()).chain(back).for_each(each)
            }
            PatternKind::Set(Some(member)) => each(member),
            PatternKind::Both(left, right) => [&**left, right].into_iter().for_each(each),
            _ => {}
        }
    }

    pub fn variables(&self) -> Vec<SymbolId> {
        let mut variables = Vec::new();
        self.walk(&mut |part| {
            if let PatternKind::Variable(symbol) = part.kind {
                variables.push(symbol);
            }
        });
        variables
    }

    /// The pieces between its dots.
    pub fn pieces(&self) -> &[Pattern] {
        if let PatternKind::Dot(pieces) = &self.kind { pieces } else { std::slice::from_ref(self) }
    }
}

impl TypeExpr {
    fn names(&self, found: &mut dyn FnMut(SymbolId)) {
        let mut each = |part: &TypeExpr| deeper(|| part.names(found));
        match self {
            TypeExpr::Named(symbol, _) => found(*symbol),
            TypeExpr::Set(member) | TypeExpr::Seq(member) => each(member),
            TypeExpr::Tuple(members) => members.iter().for_each(each),
            TypeExpr::Map(left, right)
            | TypeExpr::Dot(left, right)
            | TypeExpr::Dotable(left, right)
            | TypeExpr::Extendable(left, right) => {
                [&**left, right].into_iter().for_each(each);
            }
            TypeExpr::Function(parameters, result) => parameters.iter().chain([&**result]).for_each(each),
            _ => {}
        }
    }
}
