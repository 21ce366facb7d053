//! The variables that an expression depends on. They are all that identifies a suspended process.

use std::rc::Rc;

use super::environment::{Definition, Env};
use super::value::Value;
use super::{Evaluator, Outcome};
use crate::cspm::compiled::code::Source;
use crate::cspm::program::{ExprId, ExprKind, SymbolId, SymbolKind};
use crate::cspm::visit::Part;
use crate::stack::deeper;

pub type Variables = Rc<[SymbolId]>;

#[derive(Clone, Default)]
pub struct Liveness {
    /// The free local names, those of `let` definitions included.
    free: Option<Variables>,
    /// With each definition replaced by the variables that it depends on.
    live: Option<Variables>,
}

impl<'p> Evaluator<'p> {
    fn free(&mut self, expr: ExprId) -> Variables {
        if let Some(free) = &self.liveness[expr.index()].free {
            return free.clone();
        }
        let free: Variables = match self.program[expr].kind {
            ExprKind::Name(symbol) if self.program[symbol].kind == SymbolKind::Local => Rc::new([symbol]),
            _ => {
                let mut parts = Vec::new();
                self.program.parts(expr, &mut |part| parts.push(part));
                deeper(|| self.free_in(parts)).into()
            }
        };
        self.liveness[expr.index()].free.insert(free).clone()
    }

    fn free_in(&mut self, mut parts: Vec<Part<'p>>) -> Vec<SymbolId> {
        let (mut used, mut bound) = (Vec::new(), Vec::new());
        while let Some(part) = parts.pop() {
            match part {
                Part::Expr(expr) => used.extend_from_slice(&self.free(expr)),
                Part::Pattern(pattern) => bound.extend(pattern.variables()),
                Part::Declaration(declaration) => {
                    bound.extend(declaration.symbols());
                    declaration.parts(&mut |part| parts.push(part));
                }
            }
        }
        used.sort_unstable();
        used.dedup();
        bound.sort_unstable();
        used.retain(|symbol| bound.binary_search(symbol).is_err());
        used
    }

    pub fn live_in(&mut self, parts: Vec<Part<'p>>) -> Variables {
        let free = self.free_in(parts);
        self.expand_definitions(free)
    }

    fn expand_definitions(&mut self, names: Vec<SymbolId>) -> Variables {
        let mut names = self.with_dependencies(names);
        names.retain(|name| matches!(self.definitions[name.index()], Definition::Variable));
        names.sort_unstable();
        names.into()
    }

    /// With all the local names that the definitions among them use.
    fn with_dependencies(&mut self, mut names: Vec<SymbolId>) -> Vec<SymbolId> {
        let mut next = 0;
        while let Some(&name) = names.get(next) {
            next += 1;
            if let Definition::Local(declaration, _) = self.definitions[name.index()] {
                let more = self.free_in(vec![Part::Declaration(declaration)]);
                let more: Vec<_> = more.into_iter().filter(|name| !names.contains(name)).collect();
                names.extend(more);
            }
        }
        names
    }

    /// The `let` expressions around the source whose definitions it uses, from the outside in.
    pub fn enclosing_lets(&mut self, source: Source) -> Rc<[ExprId]> {
        let entry = self.program.entry(source);
        if let Some(known) = self.enclosing_lets.get(&entry) {
            return known.clone();
        }
        let names = match source {
            Source::Expr(expr) => self.free(expr).to_vec(),
            Source::Definition(symbol) => vec![symbol],
        };
        let mut owners = Vec::new();
        for name in self.with_dependencies(names) {
            if let Definition::Local(_, owner) = self.definitions[name.index()] {
                owners.push(owner);
            }
        }
        // An expression is numbered after its parts.
        owners.sort_unstable_by(|one, other| other.cmp(one));
        owners.dedup();
        self.enclosing_lets.entry(entry).or_insert(owners.into()).clone()
    }

    /// The variables whose values a call of the source holds, before any arguments.
    pub fn captured_by(&mut self, source: Source) -> Variables {
        let symbol = match source {
            Source::Expr(expr) => return self.live(expr).clone(),
            Source::Definition(symbol) => symbol,
        };
        if !matches!(self.definitions[symbol.index()], Definition::Local(..)) {
            return Variables::default();
        }
        if !self.live_in_functions.contains_key(&symbol) {
            let live = self.expand_definitions(vec![symbol]);
            self.live_in_functions.insert(symbol, live);
        }
        self.live_in_functions[&symbol].clone()
    }

    pub fn live(&mut self, expr: ExprId) -> &Variables {
        if self.liveness[expr.index()].live.is_none() {
            let free = self.free(expr).to_vec();
            self.liveness[expr.index()].live = Some(self.expand_definitions(free));
        }
        self.liveness[expr.index()].live.as_ref().expect("it was just computed")
    }

    pub fn known_live(&self, expr: ExprId) -> &[SymbolId] {
        self.liveness[expr.index()].live.as_deref().unwrap_or_default()
    }

    /// The values of the expression's live variables, as keys.
    pub fn capture(&mut self, expr: ExprId, env: &Env) -> Outcome<Vec<Value>> {
        let live = self.live(expr).clone();
        self.values_of(&live, env)
    }

    /// The same for a function.
    pub fn capture_function(&mut self, function: SymbolId, env: &Env) -> Outcome<Vec<Value>> {
        let captured = self.captured_by(Source::Definition(function));
        self.values_of(&captured, env)
    }

    pub fn values_of(&mut self, variables: &[SymbolId], env: &Env) -> Outcome<Vec<Value>> {
        variables.iter().map(|&variable| self.key(env.variable(variable))).collect()
    }
}
