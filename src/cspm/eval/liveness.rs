//! The variables that an expression depends on. They are all that identifies a suspended process.

use std::rc::Rc;

use indexmap::IndexMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::FxBuildHasher;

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

/// What a definition in a `let` depends on, through any others.
#[derive(Clone)]
pub struct Needs {
    variables: Variables,
    /// Those that hold the definitions, from the outside in.
    lets: Rc<[ExprId]>,
}

impl<'p> Evaluator<'p> {
    pub(super) fn free(&mut self, expr: ExprId) -> Variables {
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
        let mut used = Vec::new();
        let mut bound = Vec::new();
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
        self.needs_of(&names).variables
    }

    fn needs_of(&mut self, names: &[SymbolId]) -> Needs {
        self.find_needs(names);
        self.joined_needs(names)
    }

    fn joined_needs(&self, names: &[SymbolId]) -> Needs {
        let mut variables = Vec::new();
        let mut lets = Vec::new();
        for name in names {
            match self.definitions[name.index()] {
                Definition::Variable => variables.push(*name),
                Definition::Local(_, owner) => lets.push(owner),
                _ => {}
            }
            if let Some(needs) = self.needs.get(name) {
                variables.extend_from_slice(&needs.variables);
                lets.extend_from_slice(&needs.lets);
            }
        }
        variables.sort_unstable();
        variables.dedup();
        // An expression is numbered after its parts.
        lets.sort_unstable_by(|one, other| other.cmp(one));
        lets.dedup();
        Needs { variables: variables.into(), lets: lets.into() }
    }

    /// For the definitions among the names, and all that those use. Definitions that use one another need the same.
    fn find_needs(&mut self, names: &[SymbolId]) {
        let mut uses = IndexMap::<SymbolId, Vec<SymbolId>, FxBuildHasher>::default();
        let mut pending = names.to_vec();
        while let Some(name) = pending.pop() {
            if let Definition::Local(declaration, _) = self.definitions[name.index()]
                && !self.needs.contains_key(&name)
                && !uses.contains_key(&name)
            {
                let used = self.free_in(vec![Part::Declaration(declaration)]);
                pending.extend(&used);
                uses.insert(name, used);
            }
        }
        let mut graph = DiGraph::<(), (), usize>::default();
        let nodes = Vec::from_iter(uses.keys().map(|_| graph.add_node(())));
        for (&user, used) in nodes.iter().zip(uses.values()) {
            for position in used.iter().filter_map(|name| uses.get_index_of(name)) {
                graph.add_edge(user, nodes[position], ());
            }
        }
        // A group comes after those that it uses.
        for group in kosaraju_scc(&graph) {
            let used = Vec::from_iter(group.iter().flat_map(|member| &uses[member.index()]).copied());
            let needs = self.joined_needs(&used);
            for member in group {
                self.needs.insert(uses.keys()[member.index()], needs.clone());
            }
        }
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
        let lets = self.needs_of(&names).lets;
        self.enclosing_lets.entry(entry).or_insert(lets).clone()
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
        if !self.needs.contains_key(&symbol) {
            self.find_needs(&[symbol]);
        }
        self.needs[&symbol].variables.clone()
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
